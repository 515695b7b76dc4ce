"""Keeps what this version stores and offers, as tests/released/VERSION, for every later version to be held to.

Usage: python -m scripts.release
"""

import json
import shutil
import tempfile
from pathlib import Path

from clanka_common.home import Home
from clanka_common.version import __version__
from scripts.interface import facts
from tests.exports import as_json
from tests.released import EMBEDDER, ERASED, FOLDER, PASSPHRASE, embed, readings
from tests.scene import live_through
from tests.scripted import ScriptedModel, Status, keep_everything
from tests.world import World, eventually


def live(world: World) -> dict[str, str]:
    """A little of everything that is stored. Gives the tokens."""
    nova, model = world.nova, world.model
    model.embed = embed
    world.configure(embedder=EMBEDDER | {"base_url": model.url})
    world.client.create("Nova")
    live_through(world)
    world.confirm(nova.learn, [1])
    world.tell(*ERASED.values(), "Сова живёт в Kraków. 猫が好きです。")
    world.confirm(nova.forget, "Quillfrost")
    world.confirm(nova.delete_memories, [world.id_of("zeppelin")])
    before = world.last_write()
    world.tell("I own a kayak.")
    world.confirm(nova.rollback, before)
    nova.edit(world.id_of("hives", "fact"), "I keep three hives on the roof", level="seared")
    nova.retire(nova.remember("My boiler is broken")["id"])
    for reply in ("A first answer.", "A second answer."):  # A swipe.
        model.will("chat", reply)
        message = {"role": "user", "content": "Good evening."}
        world.http.post(
            "/v1/chat/completions",
            json={"model": "Nova", "messages": [message]},
            headers={"X-Clanka-Chat": "a"},
        ).raise_for_status()
        world.settle()
    nova.add_lore(as_json({"entries": [{"keys": ["weir"], "content": "The weir is deep."}]}))
    world.post("recall/cases", query="the hives", expect=["three hives"]).raise_for_status()
    world.client.use_model(model.url, "scripted", "open-sesame")
    model.default["reflect"] = Status(400)  # So that a job is left waiting.
    world.configure(jobs={"retry_seconds": 3600})
    nova.say("I play the oboe.")
    eventually(lambda: nova.state()["failed_jobs"] and not nova.state()["unembedded"])
    model.default["reflect"] = keep_everything
    return {"token": world.client.issue_token(["read"], "Nova", "a test")["token"], "model": model.url}


def keep(world: World, folder: Path) -> None:
    known = live(world)
    (project := folder / "project").mkdir(parents=True)
    notebook = world.client.notebook(shutil.copytree(project, world.home.logs / "project"))
    notebook.save("UUID keys", "decision", ["db"], "They merge well.")
    notebook.save("UUID v7 keys", "decision", ["db"], "They sort too.", supersedes=["UUID keys"])
    notebook.save("Quote variables", "lesson", book="global")
    shutil.copytree(notebook.place.folder, project / ".clanka")
    world.nova.back_up()
    world.nova.export(folder / "export.jsonl")
    (folder / "backup.clanka").write_bytes(b"".join(world.nova.portable_backup(PASSPHRASE)))
    known |= {"now": world.clock().isoformat(), "readings": readings(world)}
    (folder / "known.json").write_text(json.dumps(known, indent=1) + "\n")
    (folder / "interface.txt").write_text("\n".join(sorted(facts())) + "\n")
    world.stop()
    shutil.copytree(
        world.home.config_root,
        folder / "home",
        ignore=shutil.ignore_patterns("logs", "run", "personal", "*.lock"),
    )


if __name__ == "__main__":
    if (FOLDER / __version__).exists():
        raise SystemExit(f"{__version__} is kept already, and must not change. Raise the version first.")
    with tempfile.TemporaryDirectory() as home:
        world = World(Home.at(Path(home)), ScriptedModel())
        world.start()
        try:
            keep(world, FOLDER / __version__)
        finally:
            world.stop()
