"""A home of 100,000 turns that the real 0.1.0 wrote is upgraded, and killed meanwhile (make test-upgrade)."""

import json
import shutil
import subprocess
import time
from collections import Counter

import psutil
import pytest

from clanka_client import Client, daemon
from tests.exports import as_lines
from tests.pages import files_holding
from tests.released import EMBEDDER, FOLDER, PASSPHRASE, copy_home, embed
from tests.scripted import asked_of, keep_everything
from tests.test_released import as_far_as
from tests.world import ROOT, eventually

pytestmark = pytest.mark.upgrade
OLD_CLANKA = ROOT / ".cache/0.1.0/.venv/bin/clanka"
IMPORTED, DAYS, KILLS = 100_000, 20, 16


def keeps_everything_for_the_old_version(request):
    if memories := asked_of(request).get("memories"):
        quotes = memories["items"]["properties"]["quote"]["enum"]
        kept = [{"quote": each, "kind": "fact", "note": "", "lasting": True} for each in quotes]
        return json.dumps({"memories": kept})
    return None


def old_chats():
    for start in range(0, IMPORTED, 1000):
        yield as_lines(
            *(
                {
                    "conversation": n // 40,
                    "id": n,
                    "role": ("user", "assistant")[n % 2],
                    "text": f"On walk {n} we passed the mill at bridge{n % 997} and counted {n % 13} herons.",
                    "at": f"20{15 + n // 10_000}-05-{1 + n // 400 % 25:02}T12:00:00Z",
                }
                for n in range(start, start + 1000)
            )
        )


def live_with_the_old_version(world):
    """Weeks of talk, dreams, rollbacks, backups and erasures. Gives a portable backup from before the last erasure."""
    nova = world.nova

    def say(text):  # Today's client sends a field that 0.1.0 refuses.
        world.client.call("POST", "/companions/Nova/messages", {"text": text})

    nova.retry_jobs()
    assert nova.import_file(old_chats(), "walks")["imported"] == IMPORTED
    for day in range(DAYS):
        for number in range(10):
            say(f"I own locker {day}x{number}.")
        world.settle()
        nova.sleep()
        say(f"~~ Locker {day} is a lake.")
        nova.sleep()
        world.settle()
        if day % 5 == 0:
            before = world.last_write()
            nova.remember(f"I rent garage {day}")
            world.confirm(nova.rollback, before)
            world.confirm(nova.forget, f"bridge{500 + day}")
            nova.back_up()
    portable = b"".join(nova.portable_backup(PASSPHRASE))
    world.confirm(nova.forget, "bridge777")
    eventually(lambda: not nova.state()["unembedded"], 900)
    return portable


def contents(world):
    nova = world.nova
    _, *messages, _ = world.client.items("/companions/Nova/archive/export")
    return {
        "messages": messages,
        "turns": list(nova.turns()),
        "memories": list(nova.memories(history=True)),
        "episodes": list(nova.memories("episode")),
        "log": list(nova.log()),
        "stores": nova.stores(),
    }


def assert_holds(world, expected):
    found = as_far_as(expected, contents(world))
    assert [name for name in expected if found[name] != expected[name]] == []
    world.assert_sound()


def step_reached(world, scratch):
    """It looks at a copy, since opening the database would tidy up its journal before the daemon has to."""
    with world.open_database(shutil.copytree(world.home.data, scratch) / world.database.name) as db:
        if db.execute("SELECT version_num FROM alembic_version").fetchone() != ("0001",):
            return "migrated"
    folder = world.home.backups / world.soul.stem
    if any(folder.glob("*-migration.db")):
        return "migrating"
    return "backing up" if any(folder.glob("*.draft*")) else "opening"


@pytest.fixture
def old_home(empty, model, tmp_path):
    """Gives what 0.1.0 showed, its portable backup, and a function that puts the home back as 0.1.0 left it."""
    world, root = empty, empty.home.config_root
    copy_home(FOLDER / "0.1.0", world.home)
    model.embed, model.guard = embed, keeps_everything_for_the_old_version
    world.configure(
        model={"base_url": model.url},
        embedder=EMBEDDER | {"base_url": model.url},
        jobs={"retry_seconds": 0.02},
        backup={"keep": 10},
    )
    subprocess.run([OLD_CLANKA, "daemon", "start"], check=True, cwd=tmp_path)
    world.client = Client.local(world.home)
    world.nova = world.client.companion("Nova")
    portable = live_with_the_old_version(world)
    shown = contents(world)
    world.stop()
    assert step_reached(world, tmp_path / "at-first") == "opening"
    world.configure(memory={"extractor": "claims"})
    model.default["reflect"] = keep_everything
    saved = shutil.copytree(root, tmp_path / "as-it-was")

    def put_back():
        world.stop()
        shutil.rmtree(root)
        shutil.copytree(saved, root)

    return shown, portable, put_back


def test_it_upgrades_whole_through_kills_and_its_backups_and_log_still_work(empty, old_home, tmp_path):
    world, (shown, portable, put_back) = empty, old_home
    world.connect()
    started = time.monotonic()
    world.nova.state()
    seconds = time.monotonic() - started
    assert_holds(world, shown)

    reached = Counter()
    for number in range(KILLS):
        put_back()
        world.connect()
        time.sleep(1.5 * seconds * number / KILLS)
        psutil.Process(daemon.find(world.home).pid).kill()
        daemon.wait_until_stopped(world.home)
        reached[step_reached(world, tmp_path / f"killed-{number}")] += 1
        world.connect()
        assert_holds(world, shown)
    print(
        f"\n{len(shown['messages']):,} messages, upgraded in {seconds:.1f} s. Kills by step: {dict(reached)}"
    )
    assert reached.keys() >= {"backing up", "migrating", "migrated"}

    world.say("I own a canoe.")
    before_day_ten = (
        next(each["id"] for each in shown["log"][::-1] if "locker 10x0" in str(each["after"])) - 1
    )
    world.confirm(world.nova.rollback, before_day_ten)
    assert [any(words in each for each in world.memories()) for words in ("9x9", "10x0", "canoe")] == [
        1,
        0,
        0,
    ]
    world.assert_sound()
    world.nova.undo()
    assert [any(words in each for each in world.memories()) for words in ("10x0", "canoe")] == [1, 1]

    old_backups = [each for each in world.nova.backups() if each["reason"] in ("scheduled", "migration")]
    assert len(old_backups) == 6
    for backup in (*old_backups, None):
        if backup:
            world.nova.restore(backup["name"])
        else:
            world.client.restore([portable], PASSPHRASE, replace=True)
        world.settle(300)
        world.assert_sound()
        assert any("three hives" in each for each in world.memories())
        assert not any("canoe" in each for each in world.memories())
        assert files_holding(world, "bridge777") == []
    assert files_holding(world, "bridge778") != []
