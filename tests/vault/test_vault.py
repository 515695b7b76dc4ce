import re
import shutil
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext

from clankad.errors import VaultError
from clankad.vault import backups, migrate
from clankad.vault.database import Vault
from clankad.vault.schema import metadata

KEY = "ab" * 32


@pytest.fixture
def vault(tmp_path):
    Vault.create(tmp_path / "odd ?#%name.db", KEY)
    vault = Vault(tmp_path / "odd ?#%name.db", KEY)
    yield vault
    vault.close()


def test_the_database_is_plain_sqlcipher_under_a_raw_key(world):
    world.say("hello")
    assert re.fullmatch(r"[0-9a-f]{64}\n", world.key_file.read_text())
    assert not world.database.read_bytes().startswith(b"SQLite")
    with world.open_database() as db:
        assert db.execute("SELECT text FROM turns").fetchall() == [("hello",), ("I hear you.",)]


@pytest.mark.parametrize("backend", ["fail", "null"])
def test_without_a_working_keychain_init_uses_a_key_file_and_says_so(empty, monkeypatch, backend):
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", f"keyring.backends.{backend}.Keyring")
    empty.configure(keys={"store": "keychain"})
    empty.start()
    assert "No keychain could be reached" in empty.cli("init", "Nova").stderr
    empty.restart()
    assert empty.say("hello")["reply"]


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("key_file", b"cd" * 32, "wrong key"),
        ("key_file", b"oops", "not 64 hex digits"),
        ("key_file", None, "can't be read"),
        ("database", None, "is missing"),
        ("database", b"", "is empty"),
        ("database", b"x" * 8192, "damaged"),
    ],
)
def test_a_vault_that_will_not_open_is_a_clear_error_and_the_next_request_tries_again(
    world, file, content, cause
):
    world.say("hello")
    world.stop()
    path = getattr(world, file)
    good = path.read_bytes()
    path.unlink() if content is None else path.write_bytes(content)
    world.start()
    response = world.post("messages", text="anyone there?")
    assert response.status_code == 503
    assert cause in response.json()["detail"]
    assert (path.read_bytes() if path.exists() else None) == content
    path.write_bytes(good)
    assert world.turns() == ["hello", "I hear you."]


def test_a_restore_that_lacks_the_key_is_told_where_it_belongs(world):
    world.stop()
    world.key_file.unlink()
    world.database.with_suffix(".json").unlink()
    world.start()
    assert (
        "`clanka key import` takes its recovery key" in world.post("messages", text="hello").json()["detail"]
    )


def test_a_database_deleted_under_a_running_daemon_is_not_written_to(world):
    world.say("hello")
    world.database.unlink()
    assert "is missing" in world.post("messages", text="hello").json()["detail"]
    assert not world.database.exists()


def test_a_newer_database_is_refused_untouched(world):
    world.stop()
    with world.open_database() as db:
        db.execute("UPDATE alembic_version SET version_num = '9999'")
    before = world.database.read_bytes()
    world.start()
    assert "newer Clanka" in world.post("messages", text="hello").json()["detail"]
    assert world.database.read_bytes() == before


def upgrade(world, tmp_path, monkeypatch, sql="SELECT 1"):
    """To a Clanka with one more migration."""
    world.stop()
    with world.open_database() as db:
        [(head,)] = db.execute("SELECT version_num FROM alembic_version")
    scripts = shutil.copytree(migrate.MIGRATIONS, tmp_path / "migrations")
    (scripts / "versions/next.py").write_text(
        f"from alembic import op\nrevision, down_revision = 'next', '{head}'\n"
        f"def upgrade():\n op.execute('CREATE TABLE extra (x)')\n op.execute('{sql}')\n"
    )
    monkeypatch.setattr(migrate, "MIGRATIONS", scripts)
    world.start()


def test_an_erasure_scrubs_backups_in_an_older_format_and_keeps_them(world, tmp_path, monkeypatch):
    world.tell("I keep bees.", "My word is quillfrost.")
    older = world.nova.back_up()["name"]
    upgrade(world, tmp_path, monkeypatch)
    world.confirm(world.nova.forget, "quillfrost")
    with world.open_database(world.home.backups / world.soul.stem / older) as db:
        said = [text for (text,) in db.execute("SELECT text FROM turns")]
    assert "I keep bees." in said
    assert "quillfrost" not in str(said)


@pytest.mark.long
def test_a_restore_heeds_the_erasures_that_only_a_backup_in_an_older_format_knows(
    world, tmp_path, monkeypatch
):
    world.tell("My word is quillfrost.")
    portable = b"".join(world.nova.portable_backup("seven slow herons"))
    world.confirm(world.nova.forget, "quillfrost")
    world.nova.back_up()
    upgrade(world, tmp_path, monkeypatch)
    world.stop()
    world.database.unlink()
    world.start()
    world.client.restore([portable], "seven slow herons")
    assert "quillfrost" not in world.decrypted()


@pytest.mark.parametrize("works", [True, False])
def test_a_migration_runs_whole_or_not_at_all_after_an_encrypted_backup(world, tmp_path, monkeypatch, works):
    world.say("hello")
    upgrade(world, tmp_path, monkeypatch, "SELECT 1" if works else "OOPS")
    assert world.http.get("/v1/companions/Nova").is_success == works
    for path, migrated in (
        (world.database, works),
        (next(world.home.backups.glob("*/*-migration.db")), False),
    ):
        with world.open_database(path) as db:
            assert db.execute("SELECT count(*) FROM turns").fetchone() == (2,)
            assert bool(db.execute("SELECT 1 FROM sqlite_master WHERE name = 'extra'").fetchall()) == migrated


async def test_the_migrations_give_the_schema_that_the_code_uses(vault):
    def differences(db):
        options = {"include_name": lambda name, kind, _: kind != "table" or "_terms" not in name}
        return compare_metadata(MigrationContext.configure(db, opts=options), metadata)

    assert await vault.read(differences) == []


async def test_readers_cannot_write(vault):
    with pytest.raises(VaultError, match="readonly"):
        await vault.read(lambda db: db.exec_driver_sql("UPDATE state SET frozen = 1"))


async def test_a_commit_waits_for_the_disk(vault):
    """A killed process can't show this; only a power cut would."""
    assert await vault.write(lambda db: db.exec_driver_sql("PRAGMA synchronous").scalar()) == 2


def test_a_backup_never_takes_the_name_of_another_from_the_same_second(tmp_path):
    paths, now = SimpleNamespace(backups=tmp_path), datetime(2026, 3, 4, 20, 5, tzinfo=UTC)
    (tmp_path / "20260304T200500Z-replaced-2.db").touch()  # The first has been deleted.
    assert backups.unused_path(paths, "replaced", now).name == "20260304T200500Z-replaced-3.db"
