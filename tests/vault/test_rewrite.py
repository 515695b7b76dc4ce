"""Rewriting the file while it is in use."""

import asyncio
import threading
from contextlib import closing

import pytest

from clankad.errors import VaultError
from clankad.vault import connection
from clankad.vault.database import Vault
from clankad.vault.fresh_copy import FreshCopy

KEY = "ab" * 32


@pytest.fixture
def vault(tmp_path):
    Vault.create(tmp_path / "real.db", KEY)
    (tmp_path / "link.db").symlink_to(tmp_path / "real.db")
    vault = Vault(tmp_path / "link.db", KEY)
    yield vault
    vault.close()


def add(db, *texts):
    db.exec_driver_sql("INSERT INTO personas (text, at) VALUES (?, 0)", [(text,) for text in texts])


def add_and_fail(db):
    add(db, "rolled back")
    raise KeyError


def personas(db):
    return [tuple(row) for row in db.exec_driver_sql("SELECT id, text FROM personas")]


def rewrite_around(vault, monkeypatch, meanwhile):
    """Runs `meanwhile` after the snapshot is taken, and before its copy is built."""
    started, go_on, build = threading.Event(), threading.Event(), FreshCopy.build

    def held_up(*arguments):
        started.set()
        go_on.wait()
        build(*arguments)

    async def run():
        await vault.write(add, "before")
        rewriting = asyncio.create_task(vault.rewrite([]))
        await asyncio.to_thread(started.wait)
        try:
            await meanwhile()
        finally:
            go_on.set()
        await rewriting

    monkeypatch.setattr(FreshCopy, "build", held_up)
    asyncio.run(run())


def test_what_is_written_meanwhile_is_in_the_new_file_and_what_is_rolled_back_is_not(
    vault, monkeypatch, tmp_path
):
    inode = vault.path.stat().st_ino

    async def meanwhile():
        await vault.write(add, "one", "two")
        with pytest.raises(KeyError):
            await vault.write(add_and_fail)
        await vault.write(
            lambda db: db.exec_driver_sql("DELETE FROM personas WHERE id = 2 RETURNING id").all()
        )
        assert len(await vault.read(personas)) == 2

    rewrite_around(vault, monkeypatch, meanwhile)
    assert sorted(path.name for path in tmp_path.glob("*.db*")) == ["link.db", "real.db"]
    assert vault.path.is_symlink()
    assert vault.path.stat().st_ino != inode
    assert vault.is_same_file
    asyncio.run(vault.write(add, "after"))
    assert asyncio.run(vault.read(personas)) == [(1, "before"), (3, "two"), (4, "after")]
    assert asyncio.run(vault.read(lambda db: db.exec_driver_sql("PRAGMA journal_mode").scalar())) == "wal"


@pytest.mark.parametrize(
    "sql", ["INSERT INTO personas (text, at) VALUES ('outside', 0)", "UPDATE personas SET at = 1"]
)
def test_a_write_by_another_program_meanwhile_is_not_lost(vault, monkeypatch, tmp_path, sql):
    def everything(db):
        return db.exec_driver_sql("SELECT * FROM personas").all()

    expected = []

    async def meanwhile():
        other = connection.connect(vault.path, connection.quote_key(KEY))
        other.execute(sql)
        other.close()
        expected.extend(await vault.read(everything))

    with pytest.raises(VaultError, match="Another program"):
        rewrite_around(vault, monkeypatch, meanwhile)
    assert asyncio.run(vault.read(everything)) == expected
    assert list(tmp_path.glob("*-fresh*")) == []


def test_the_copies_that_a_crash_left_are_deleted_when_the_file_is_opened(vault, tmp_path):
    vault.close()
    for ending in ("-snapshot", "-fresh"):
        (tmp_path / f"real.db{ending}").write_bytes(b"old pages")
    Vault(vault.path, KEY).close()
    assert list(tmp_path.glob("real.db-*")) == []


def test_a_program_that_opens_the_file_just_before_it_is_replaced_keeps_it_from_that(vault, monkeypatch):
    finish, others = FreshCopy.finish, []

    def open_meanwhile(copy):
        finish(copy)
        others.append(connection.connect(vault.path, connection.quote_key(KEY)))
        others[0].execute("SELECT * FROM personas").fetchall()

    monkeypatch.setattr(FreshCopy, "finish", open_meanwhile)
    inode = vault.path.stat().st_ino
    with pytest.raises(VaultError, match="still reading"):
        asyncio.run(vault.rewrite([]))
    others[0].close()
    assert vault.path.stat().st_ino == inode


def test_a_page_that_is_so_far_only_in_the_journal_is_not_taken_for_damage(vault):
    asyncio.run(vault.write(add, *["a" * 3000] * 20))
    with closing(connection.connect(vault.path, connection.quote_key(KEY))) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT count(*) FROM personas").fetchall()

        def change_one(db):
            db.exec_driver_sql("UPDATE personas SET text = replace(text, 'a', 'b') WHERE id = 5")

        asyncio.run(vault.write(change_one))
        with closing(connection.connect(vault.path, connection.quote_key(KEY))) as db:
            db.execute("PRAGMA wal_checkpoint(PASSIVE)")  # It skips that page, and writes those after it.
            assert db.execute("PRAGMA cipher_integrity_check").fetchall() != []
        assert asyncio.run(vault.bad_pages()) == []
