"""An erasure leaves room for chat, and misses nothing that is said meanwhile."""

import asyncio
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count

import pytest
from sqlalchemy import select

from clanka_client.errors import ClankaError
from clankad.doctor.erasure import archive_parts, large_parts, requests
from clankad.doctor.erasure.scans import Scans
from clankad.errors import VaultError
from clankad.vault.connection import make_engine, quote_key
from clankad.vault.schema import turns
from tests.pages import files_holding, plaintext
from tests.scripted import keep_everything

pytestmark = pytest.mark.long


def records(size, text="Emberwick lane", start=0):
    each = (
        {"conversation": n // 50, "id": n, "role": "user", "text": f"{text} {n}"} for n in range(start, size)
    )
    return ["".join(json.dumps(record) + "\n" for record in each).encode()]


def pages(world):
    world.stop()
    return plaintext(world.database, bytes.fromhex(world.key_file.read_text())).lower()


def test_no_message_is_lost_while_the_file_is_rewritten_again_and_again(empty, model):
    world, done, said = empty, threading.Event(), []
    model.default["reflect"] = keep_everything
    world.connect()
    world.client.create("Nova")
    world.nova.import_file(records(5000))

    def chat():
        for number in count():
            if done.is_set():
                return
            said.append(f"I own locker {number}.")
            response = world.post("messages", text=said[-1])
            assert response.status_code == 200 or "erased from while" in response.text

    with ThreadPoolExecutor(1) as pool:
        chatting = pool.submit(chat)
        try:
            for number in range(5):
                phrase = f"lane {number}"
                world.nova.forget(phrase, confirm=world.nova.forget(phrase)["confirm"])
        finally:
            done.set()
        chatting.result()
    world.settle()
    assert len(said) > 5
    assert [text for text in world.turns() if "locker" in text] == said
    assert world.nova.state()["counts"]["imported"] == 4995
    world.assert_sound()
    world.confirm(world.nova.delete_entries, store="imported")
    assert files_holding(world, "mberwick") == []


def test_the_phrase_said_again_between_the_search_and_the_erasure_is_noticed(world, monkeypatch):
    world.say("My word is quillfrost.")
    confirm, run_erasure = world.nova.forget("quillfrost")["confirm"], requests.run_erasure

    async def after_a_message(companion, write):
        await asyncio.to_thread(world.say, "Yes, quillfrost.")
        return await run_erasure(companion, write)

    monkeypatch.setattr(requests, "run_erasure", after_a_message)
    with pytest.raises(ClankaError, match="no longer what was shown"):
        world.nova.forget("quillfrost", confirm=confirm)
    assert {"My word is quillfrost.", "Yes, quillfrost."} <= set(world.turns())


@pytest.fixture
def interrupted(world, monkeypatch):
    """A function that makes a large deletion fail after one slice, and returns the patch to undo."""
    remove, calls = archive_parts.remove, count()

    def fail_later(*arguments):
        if next(calls) > 1:
            raise VaultError("The disk is full.")
        return remove(*arguments)

    def delete(chat=None, **which):
        patch.setattr(archive_parts, "remove", fail_later)
        act = partial(world.nova.delete_chat, chat) if chat else partial(world.nova.delete_entries, **which)
        act(confirm=act()["confirm"])
        assert [job["kind"] for job in world.nova.jobs()] == ["scrub"]
        return patch

    with monkeypatch.context() as patch:
        yield delete


def test_a_large_deletion_is_unsearchable_at_once_and_goes_on_after_a_restart(world, interrupted):
    world.nova.import_file(records(3500), "old")
    world.nova.import_file(records(3, "Harbour road"), "other")
    world.nova.set_store("old", auto_recall=True)
    world.nova.back_up()
    patch = interrupted(store="old")
    assert world.nova.state()["counts"]["imported"] == 3503 - large_parts.SLICE
    assert world.nova.search("Emberwick") == world.nova.recall("Emberwick lane") == []
    assert len(world.nova.search("Harbour")) == 3
    assert "2500 entries for now; not searched" in world.cli("stores").stdout
    world.nova.back_up()
    world.nova.forget(
        "road 2", confirm=world.nova.forget("road 2")["confirm"]
    )  # It replaces the scrub's job.
    world.stop()
    patch.undo()
    world.start()
    world.settle()
    assert "old" not in [store["name"] for store in world.nova.stores()]
    assert world.nova.state()["counts"]["imported"] == 2
    assert [each["action"] for each in world.nova.log()].count("erase") == 2
    world.assert_sound()
    assert b"mberwick" not in pages(world)
    assert files_holding(world, "mberwick") == []


def test_an_import_or_an_export_during_a_deletion_is_refused_and_works_afterwards(
    world, interrupted, tmp_path
):
    patch = interrupted(batch=world.nova.import_file(records(3500))["batch"])
    for act in (
        lambda: world.nova.import_file(records(100)),
        lambda: world.nova.export(tmp_path / "all.jsonl"),
    ):
        with pytest.raises(ClankaError, match="still being deleted"):
            act()
    patch.undo()
    world.settle()
    assert world.nova.import_file(records(100))["imported"] == 100
    world.assert_sound()


def test_a_chat_that_is_being_deleted_starts_afresh_and_keeps_what_is_said_then(
    world, model, interrupted, monkeypatch
):
    monkeypatch.setattr(large_parts, "SLICE", 2)
    for number in range(4):
        world.say(f"Emberwick lane {number}", conversation="moving")
    patch = interrupted(chat="moving")
    world.nova.say("Which lane was it?", "moving")
    assert "Emberwick" not in str(model.last_chat)
    patch.undo()
    world.settle()
    assert world.turns() == ["Which lane was it?", "I hear you."]
    world.assert_sound()


def test_a_scan_that_widens_after_its_first_run_reads_the_whole_table_again(world):
    world.say("one")

    def wanted(db, scans, text):
        query = select(turns.c.id).where(turns.c.text == text)
        return len(scans.matching(db, "texts", turns, query))

    scans, engine = (
        Scans(),
        make_engine(world.database, quote_key(world.key_file.read_text().strip()), "BEGIN"),
    )
    with engine.begin() as db:
        assert scans.prescan(db, lambda db: [wanted(db, scans, text) for text in ("two", "one")]) == [0, 1]
    world.say("two")
    with engine.begin() as db:
        assert [wanted(db, scans, text) for text in ("one", "two", "two")] == [1, 1, 1]
    engine.dispose()
