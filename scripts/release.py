"""Keeps what this version stores and offers, as tests/released/VERSION, for every later version to be held to.

Usage: python -m scripts.release
"""

import json
import shutil
import subprocess
import tempfile
from pathlib import Path

from clanka_common import notebook_backups
from clanka_common.home import Home
from clanka_common.version import __version__
from scripts.interface import facts
from scripts.sample_home import fill, take_notes
from tests.released import FOLDER, PASSPHRASE, readings
from tests.scripted import ScriptedModel
from tests.world import World


def keep(world: World, folder: Path) -> None:
    known = fill(world)
    notebook = take_notes(world)
    shutil.copytree(notebook.place.folder, folder / "project" / ".clanka")
    notebook_backups.write(world.home, folder / "notes.zip")
    world.nova.back_up()
    world.nova.export(folder / "export.jsonl")
    (folder / "backup.clanka").write_bytes(b"".join(world.nova.portable_backup(PASSPHRASE)))
    known |= {"now": world.clock().isoformat(), "readings": readings(world)}
    (folder / "known.json").write_text(json.dumps(known, indent=1) + "\n")
    (folder / "interface.txt").write_text("\n".join(sorted(facts())) + "\n")
    world.stop()
    ignored = shutil.ignore_patterns("logs", "run", "*.lock")
    shutil.copytree(world.home.config_root, folder / "home", ignore=ignored)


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
    # Git would otherwise leave out the project's id.
    subprocess.run(["git", "add", "--force", FOLDER / __version__], check=True)
