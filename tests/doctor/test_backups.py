"""Backups, moving to another machine, and keys."""

from pathlib import Path

import pytest

from clanka_client.errors import ClankaError
from clanka_common.home import Home
from clankad.vault import rotation
from clankad.vault.paths import VaultPaths
from tests.world import World, eventually

pytestmark = pytest.mark.long
PASSPHRASE = 'it\'s 100% "café" au lait'


def files(world):
    return {
        path: path.read_bytes()
        for folder in (world.home.keys, world.home.souls, world.home.backups)
        for path in folder.rglob("*")
        if path.is_file()
    }


def test_backups_are_taken_on_schedule_rotated_and_restored(world):
    world.configure(backup={"every_hours": 24, "keep": 2})
    seen = []
    for thing in ("kayak", "kite", "harp"):
        world.tell(f"I own a {thing}.")
        world.clock.advance(hours=25 * bool(seen))
        seen.append(
            eventually(lambda: [each for each in world.nova.backups() if each["name"] not in seen])[0]["name"]
        )
    eventually(lambda: [each["name"] for each in world.nova.backups()] == seen[:0:-1])
    older = Path(world.nova.backups()[1]["path"])
    assert b"kayak" not in older.read_bytes()
    world.cli("restore", older, stdin="n\n", status=1)
    assert "is kept as the backup" in world.cli("restore", older, stdin="y\n").stderr
    assert "I own a harp." not in world.turns()
    [replaced] = [each for each in world.data("backup", "list")["items"] if each["reason"] == "replaced"]
    world.nova.restore(replaced["name"])
    assert "I own a harp." in world.turns()
    world.assert_sound()


@pytest.mark.quick
def test_a_backup_that_fails_is_shown(world):
    (world.home.backups / world.soul.stem).write_text("in the way")
    world.configure(backup={"every_hours": 24})
    world.say("hello")
    assert "last backup failed" in eventually(lambda: world.nova.state()["problems"])[0]


def test_a_portable_backup_opens_on_a_machine_that_never_had_the_key(world, model, tmp_path, monkeypatch):
    world.tell("I keep bees.", "x" * 90_000)
    world.nova.import_file(
        [
            b'{"conversation": "c", "id": %d, "role": "user", "text": "%s"}\n' % (n, b"la " * 9000)
            for n in range(90)
        ]
    )
    assert "recovery key" in world.cli("status").stdout
    assert "at least 8" in world.cli("backup", "-o", tmp_path, stdin="short\n", status=1).stderr
    path = Path(world.data("backup", "Nova", "-o", tmp_path, stdin=f"{PASSPHRASE}\r\n")["path"])
    assert "there already" in world.cli("backup", "-o", path, status=1).stderr
    eventually(lambda: "recovery key" not in world.cli("status").stdout)
    assert b"bees" not in path.read_bytes()
    assert list(world.home.backups.glob("*/*")) == []

    monkeypatch.setenv("CLANKA_HOME", str(tmp_path / "elsewhere"))
    other = World(Home.find(), model)
    other.start()
    try:
        before = files(other)
        assert (
            "passphrase does not open" in other.cli("restore", path, stdin="wrong horse\n", status=1).stderr
        )
        for size in (0, 100_000):
            (tmp_path / "cut").write_bytes(path.read_bytes()[:size])
            assert "cut short" in other.cli("restore", tmp_path / "cut", stdin=PASSPHRASE, status=1).stderr
        assert files(other) == before
        other.cli("restore", path, stdin=PASSPHRASE.replace("é", "e\u0301"))
        assert (other.turns(), other.memories()) == (world.turns(), world.memories())
        assert other.soul.read_text() == world.soul.read_text()
        assert other.key_file.read_text() != world.key_file.read_text()
        other.say("hello")
        other.assert_sound()
        assert "here already" in other.cli("restore", path, stdin=PASSPHRASE, status=1).stderr
        assert "hello" in other.turns()
    finally:
        other.stop()


def test_a_restore_keeps_the_freeze_the_key_and_even_a_damaged_database(world):
    world.tell("I keep bees.")
    world.confirm(world.nova.forget, "wasps")
    backup, portable = world.nova.back_up()["name"], b"".join(world.nova.portable_backup(PASSPHRASE))
    world.nova.freeze()
    assert "It is frozen" in world.nova.restore(backup)["notices"][-1]
    assert world.nova.state()["frozen"]
    world.stop()
    world.database.write_bytes(damaged := world.database.read_bytes()[:50_000])
    kept = world.key_file.rename(world.key_file.with_suffix(".away"))
    world.key_file.mkdir()  # Out of reach, as in a locked keychain, but not known to be gone.
    world.start()
    with pytest.raises(ClankaError, match="can't be read"):
        world.client.restore([portable], PASSPHRASE, replace=True)
    world.key_file.rmdir()
    kept.rename(world.key_file)
    assert "may be back" in world.client.restore([portable], PASSPHRASE, replace=True)["notices"][-1]
    world.settle()
    assert damaged in [Path(each["path"]).read_bytes() for each in world.nova.backups()]


def test_the_recovery_key_opens_files_that_moved_without_it_and_a_wrong_one_changes_nothing(world):
    assert "clanka key show" in world.cli("init", "Vega").stderr
    world.say("hello")
    key = world.cli("key", "show", "Nova").stdout
    assert world.nova.state()["recovery_taken"]
    world.key_file.unlink()
    world.restart()
    before = files(world)
    for wrong, cause in (("ab" * 32, "does not open"), (key[:20], "64 of the characters")):
        assert cause in world.cli("key", "import", "Nova", stdin=wrong, status=1).stderr
    assert files(world) == before
    world.cli("key", "import", "Nova", stdin=key.upper().replace("-", " \r\n"))
    assert world.turns() == ["hello", "I hear you."]


def assert_all_opens(world):
    assert world.turns() == ["hello", "I hear you."]
    [backup] = world.home.backups.glob("*/*")
    with world.open_database(backup) as db:
        assert db.execute("SELECT count(*) FROM turns").fetchone() == (2,)
    assert list(world.home.data.glob("*.rekeyed*")) == []
    world.assert_sound()


def test_rotation_moves_the_memory_and_its_backups_to_a_new_key(world):
    world.say("hello")
    world.nova.back_up()
    old = world.nova.show_key()["key"]
    with world.open_database() as db:
        db.execute("SELECT 1 FROM turns").fetchall()
        assert "Another program" in world.cli("key", "rotate", status=1).stderr
    assert world.key_file.read_text().strip() == old
    world.cli("key", "rotate")
    assert not world.nova.state()["recovery_taken"]
    assert "does not open" in world.cli("key", "import", stdin=old, status=1).stderr
    assert sorted(path.name for path in world.home.keys.glob("*.key")) == [world.key_file.name]
    assert_all_opens(world)


@pytest.mark.parametrize("step", range(1, 7))
def test_a_rotation_that_stops_before_any_of_its_renames_is_all_or_nothing(world, monkeypatch, step):
    world.say("hello")
    world.nova.back_up()
    world.stop()
    old, renames, rename = world.key_file.read_text(), [], Path.replace

    def failing(path, target):
        renames.append(target)
        if len(renames) >= step:
            raise KeyboardInterrupt
        return rename(path, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", failing)
        rotation.rotate(VaultPaths(world.home, world.soul.stem))
    world.start()
    assert_all_opens(world)
    assert (world.key_file.read_text() != old) == (step > 2)


def test_a_restore_brings_the_saved_cases_and_says_that_it_undoes_a_delete_all(world):
    world.post("recall/cases", query="bees", expect=["hive"])
    portable = b"".join(world.nova.portable_backup(PASSPHRASE))
    world.post("recall/cases/remove", query="bees")
    world.confirm(world.nova.delete_all)
    assert "`doctor delete-all` erased" in str(
        world.client.restore([portable], PASSPHRASE, replace=True)["notices"]
    )
    assert "hive" in world.post("recall/cases", query="tea", expect=["pot"]).json()["text"]
    world.confirm(world.nova.forget, "hive")
    world.post("recall/cases/remove", query="bees")
    world.client.restore([portable], PASSPHRASE, replace=True)
    assert "hive" not in world.http.get("/v1/companions/Nova/recall/cases").json()["text"]


def test_a_damaged_file_of_tokens_is_named(world):
    world.stop()
    (world.home.keys / "tokens.json").write_text('{"version": 2}')
    assert "tokens.json is damaged, or from a newer Clanka" in world.cli("list", status=1).stderr
