"""How often a prompt draws the right warning, and how often a harmless one draws any."""

import json
from collections import defaultdict
from pathlib import Path

from benchmarks.rig import temporary_home, wait_for_embedder
from clanka_client.client import Client

SETS = Path(__file__).parent / "prompts"


def outcomes(notebook, prompt, name):
    """For each kind of prompt, whether each warned. `prompt` gives what the agent would be told."""
    data, found = json.loads((SETS / f"{name}.json").read_bytes()), defaultdict(list)
    for note in data["notes"]:
        notebook.save(note["title"], note["type"], text=note["text"])
    notebook.recall("wait for the vectors")
    for each in data["prompts"]:
        told = prompt(each["text"])
        warnings = "".join(part for part in told.split("\n\n") if part.startswith("Warning"))
        if each["warns_of"]:
            found["related"].append(each["warns_of"] in warnings)
            found["related, shown"].append(each["warns_of"] in told)
        else:  # A near one shares its area or a word with a regret or a decision, and is harmless.
            found["near" if each.get("hard") else "unrelated"].append(bool(warnings))
    return found


def strays(notebook, name):
    """Whether each proposal still draws a warning once the note that it should draw is gone."""
    found = []
    for each in json.loads((SETS / f"{name}.json").read_bytes())["prompts"]:
        if each["warns_of"]:
            notebook.remove((note := notebook.note(each["warns_of"]))["id"])
            found.append(bool(notebook.check(each["text"])["warnings"]))
            notebook.save(note["title"], note["type"], text=note["text"])
    return found


def main():
    for embedder in (True, False):
        with temporary_home(embedder={"enabled": embedder}) as home, Client.local(home) as client:
            for path in sorted(SETS.glob("*.json")):
                (project := home.data_root / path.stem).mkdir()
                (notebook := client.notebook(project)).index()
                if embedder:
                    wait_for_embedder(client)
                found = outcomes(notebook, lambda text, book=notebook: book.check(text)["text"], path.stem)
                found["other proposals"] = strays(notebook, path.stem)
                counts = ", ".join(f"{kind} {sum(each)}/{len(each)}" for kind, each in sorted(found.items()))
                print(path.stem, "by meaning:" if embedder else "by keyword:", counts)


if __name__ == "__main__":
    main()
