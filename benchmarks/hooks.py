"""How long each hook takes as a whole process, with many notes."""

import compileall
import json
import random
import statistics
import subprocess
import sys
import time
from pathlib import Path

import click
import psutil

from benchmarks.note_warnings import SETS
from benchmarks.rig import temporary_home, wait_for_embedder
from clanka_client import daemon
from clanka_client.client import Client

CLANKA = str(Path(sys.executable).with_name("clanka"))


def fill(folder, notes, count):
    """Each is one of the labelled notes, with the text of another added."""
    chance = random.Random(1)
    folder.mkdir(parents=True)
    for number in range(count):
        one, other = chance.sample(notes, 2)
        front = (
            f'title: {json.dumps(one["title"])[:-1]} {number}"\ntype: {one["type"]}\ntags: [t{number % 50}]'
        )
        (folder / f"{number}.md").write_text(f"---\n{front}\n---\n\n{one['text']}\n{other['title']}.\n")


@click.command()
@click.option("--notes", "count", default=5000, show_default=True)
def main(count):
    for package in ("clanka_client", "clanka_common"):  # As an installer does.
        compileall.compile_dir(Path(daemon.__file__).parent.with_name(package), quiet=1)
    sets = [json.loads(path.read_bytes()) for path in sorted(SETS.glob("*.json"))]
    prompts = [each["text"] for data in sets for each in data["prompts"]]
    with temporary_home() as home, Client.local(home) as client:
        project = home.data_root / "project"
        fill(project / ".clanka/anchors", [each for data in sets for each in data["notes"]], count)
        (project / "a.py").write_text("x = 1\n")

        def timed(label, event, payloads):
            times, sizes = [], []
            for fields in payloads:
                given = json.dumps(
                    {"hook_event_name": event, "session_id": "s", "cwd": str(project), **fields}
                )
                began = time.perf_counter()
                done = subprocess.run(
                    [CLANKA, "hook"], input=given, text=True, capture_output=True, env=home.environment()
                )
                times.append(1000 * (time.perf_counter() - began))
                output = json.loads(done.stdout or "{}")
                assert not done.stderr and "did not answer" not in output.get("systemMessage", ""), done
                sizes.append(len(output.get("hookSpecificOutput", {}).get("additionalContext", "")))
            p95 = sorted(times)[int(0.95 * len(times))]
            print(
                f"{label}: median {statistics.median(times):.0f} ms, p95 {p95:.0f} ms; {max(sizes)} characters at most"
            )

        notebook, began = client.notebook(project), time.perf_counter()
        timed("first start", "SessionStart", [{"source": "startup"}])
        notebook.index()
        wait_for_embedder(client)
        timed("prompt, while embedding", "UserPromptSubmit", [{"prompt": each} for each in prompts[:40]])
        while notebook.state()["unembedded"]:
            time.sleep(2)
        print(f"embedded after {time.perf_counter() - began:.0f} s")
        timed("prompt", "UserPromptSubmit", [{"prompt": each} for each in prompts[40:]])
        long = [{"prompt": " ".join(prompts[start : start + 40])} for start in range(20)]
        timed("prompt of 600 words", "UserPromptSubmit", long)
        timed("start", "SessionStart", [{"source": "startup"}] * 20)
        timed("edit", "PostToolUse", [{"tool_name": "Edit", "tool_input": {"file_path": "a.py"}}] * 20)
        timed("stop", "Stop", [{"last_assistant_message": each} for each in prompts[:20]])
        print(f"daemon: {psutil.Process(daemon.find(home).pid).memory_info().rss / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
