"""The write log, rollback and undo."""

import json
import threading

import pytest

from clanka_client.errors import ClankaError
from tests.recall.test_recall import recalled
from tests.scripted import Status, keep_everything, keeps, keeps_first, proposal, stream
from tests.world import eventually

pytestmark = pytest.mark.long

MILL, LIBRARY = "I work at the mill.", "I left the mill for the library."


def held(world):
    memories = [*world.nova.memories(history=True), *world.nova.memories("episode", history=True)]
    return memories, world.nova.state()["mood"]


@pytest.fixture
def bad_evening(world, model):
    """With what it held before that evening, and the log's last entry then."""
    world.tell(MILL, "My interview is on Friday.")
    world.nova.sleep()
    world.nova.consolidate()
    world.settle()
    before, entry = held(world), world.last_write()
    world.clock.advance(hours=2)
    model.will("reflect", keeps(proposal(LIBRARY), no_longer_true="mill", mood="hurt"))
    world.tell(LIBRARY, "I own a zeppelin.")
    world.nova.resolve(world.id_of("interview"), "It went badly.")
    world.nova.sleep()
    assert held(world)[1] != before[1]
    return before, entry


@pytest.mark.parametrize("how", ["entry", "shown", "iso", "1h", "90m"])
def test_a_rollback_puts_all_back_and_undo_reverses_it(world, bad_evening, how, monkeypatch):
    monkeypatch.setenv("TZ", "America/St_Johns")
    (before, entry), after, turns = bad_evening, held(world), world.turns()
    line = next(
        each for each in world.cli("doctor", "log").stdout.splitlines() if each.split()[0] == str(entry)
    )
    at = next(write["at"] for write in world.nova.log() if write["id"] == entry)
    to = {"entry": entry, "shown": " ".join(line.split()[1:3]), "iso": at}.get(how, how)
    world.nova.freeze()
    refused = world.cli("doctor", "rollback", "--to", to, stdin="n\n", status=1)
    assert "goes     #" in refused.stderr
    assert "status: superseded -> current" in refused.stderr
    assert held(world) == after
    world.cli("doctor", "rollback", "--to", to, stdin="y\n")
    assert held(world) == before
    assert world.turns() == turns
    assert recalled(world, "zeppelin") == world.nova.search("zeppelin") == []
    assert world.nova.state()["frozen"]
    world.assert_sound()
    world.cli("doctor", "undo")
    assert held(world) == after
    assert "zeppelin" in recalled(world, "zeppelin")[0]
    world.assert_sound()


def test_the_log_shows_before_and_after_since_a_time(world, bad_evening):
    shown = world.cli("doctor", "log", "--since", "45m").stdout
    assert "status: current -> superseded" in shown
    assert "was: valence +0.00" in shown
    assert (
        min(write["id"] for write in world.data("doctor", "log", "--since", "1H")["items"])
        == bad_evening[1] + 1
    )
    assert len(world.data("doctor", "log", "--since", "2d")["items"]) == world.last_write()
    assert world.data("doctor", "log", "--since", "yesterday")["items"]
    for bad in ("some day", "6", "2026-13-01", "999999999w"):
        assert "not a time" in world.cli("doctor", "log", "--since", bad, status=1).stderr
    assert "still to come" in world.cli("doctor", "rollback", "--to", "2999-01-01", status=1).stderr
    assert "no entry 999" in world.cli("doctor", "rollback", "--to", "999", status=1).stderr


def test_seared_memories_stay_unless_they_are_included(world, bad_evening):
    world.nova.pin(zeppelin := world.id_of("zeppelin"))
    assert f"#{zeppelin}" in world.cli("doctor", "rollback", "--to", "1h", "--yes").stderr
    assert any("zeppelin" in text for text in world.memories())
    world.cli("doctor", "rollback", "--to", "1h", "--yes", "--include-seared")
    assert held(world) == bad_evening[0]


def test_the_token_lapses_when_what_would_change_does(world, bad_evening):
    token = world.nova.rollback("1h")["confirm"]
    world.tell("I keep bees.")
    assert world.post("doctor/rollback", to="1h", confirm=token).json()["code"] == "preview_lapsed"
    assert any("zeppelin" in text for text in world.memories())


def test_an_open_conversation_goes_on_without_what_was_rolled_back(world, model, bad_evening):
    world.say("My boat is called Marigold.")
    assert "zeppelin" in json.dumps(model.last_chat)
    world.confirm(world.nova.rollback, bad_evening[1])
    world.say("Where do I work? And the zeppelin?")
    *earlier, last = (message["content"] for message in model.last_chat)
    assert "work at the mill" in last
    assert not any(
        word in "".join(earlier) + last.partition("says to you")[0]
        for word in ("zeppelin", "Marigold", "library")
    )


def test_waiting_reflections_are_dropped_and_come_back_with_an_undo(world, model):
    start = world.clock().isoformat()
    model.default["reflect"] = Status(400)
    world.nova.say("I own a zeppelin.")
    assert world.confirm(world.nova.rollback, start)["jobs"] == 1
    model.default["reflect"] = keep_everything
    world.say("hello")
    assert world.memories() == []
    world.nova.undo()
    world.settle()
    assert "zeppelin" in world.memories()[0]


def test_neither_a_reflection_nor_a_reply_under_way_outlives_a_rollback(world, model):
    start, release = world.clock().isoformat(), threading.Event()
    model.will("reflect", [release, *stream(keeps_first("I own a zeppelin."))])
    world.nova.say("I own a zeppelin.")
    eventually(lambda: model.sent("reflect"))
    world.confirm(world.nova.rollback, start)
    model.will("chat", [release, *stream("A submarine!")])
    answers = []
    talking = threading.Thread(
        target=lambda: answers.append(world.post("messages", text="I own a submarine."))
    )
    talking.start()
    eventually(lambda: len(model.sent("chat")) == 2)
    world.confirm(world.nova.rollback, start)
    release.set()
    talking.join()
    assert "not stored" in answers[0].json()["detail"]
    world.say("hello")
    assert world.memories() == recalled(world, "zeppelin submarine") == []


def test_a_rollback_takes_dream_fragments_and_can_cross_another(world, model, bad_evening):
    model.default["wake"] = json.dumps({"fragments": ["The lighthouse floods."]})
    world.say("~~ The lighthouse floods.")
    world.nova.sleep()
    dreamt, entry = held(world), world.last_write()
    assert world.confirm(world.nova.rollback, bad_evening[1])["fragments"] == 1
    again = world.confirm(world.nova.rollback, entry)
    assert (again["fragments"], again["unmuted_turns"], held(world)) == (1, 7, dreamt)


def entry_of(world, action):
    return next(write["id"] for write in world.nova.log() if write["action"] == action)


def test_undoing_one_write_leaves_the_later_ones(world, bad_evening):
    added = next(write["id"] for write in world.nova.log(world.id_of("library")))
    world.cli("doctor", "undo", added)
    assert world.memories() == ["I own a zeppelin.", MILL]
    assert "undone already" in world.cli("doctor", "undo", "Nova", added, status=1).stderr
    world.nova.undo(entry_of(world, "resolve"))
    assert [len(thread["evidence"]) for thread in world.nova.threads()] == [1]
    world.assert_sound()


@pytest.mark.quick
def test_a_write_that_has_been_written_over_is_not_undone(world):
    memory = world.nova.remember("I live in Leeds")["id"]
    world.nova.edit(memory, "I live in York")
    first = world.last_write()
    world.nova.edit(memory, "I live in Hull")
    with pytest.raises(ClankaError, match="later write first"):
        world.nova.undo(first)
    for town in ("York", "Leeds"):
        world.nova.undo()
        assert world.memories() == recalled(world, "Where do I live?") == [f"I live in {town}"]


@pytest.mark.quick
def test_every_other_kind_of_write_can_be_undone_too(world):
    world.say("hello")
    world.nova.import_file([b'{"conversation": "c", "role": "user", "text": "I own a zeppelin"}'])
    world.nova.set_store("imported", auto_recall=True)
    world.edit_soul("dry, gentle", "loud")
    world.nova.continue_soul()
    world.nova.end_session()
    world.nova.freeze()
    for action in ("freeze", "store", "import", "continue", "end"):
        world.nova.undo(entry_of(world, action))
    world.settle()
    state = world.nova.state()
    assert (state["frozen"], state["persona_changed"], state["counts"]["episodes"]) == (False, True, 1)
    assert not world.nova.stores()[1]["auto_recall"]
    assert world.nova.search("zeppelin") == []


def test_undos_out_of_order_leave_one_truth(world, model):
    world.tell("I live in Leeds.")
    for move in ("I moved from Leeds to York.", "I moved from York to Hull."):
        model.will("reflect", keeps(proposal(move), no_longer_true="Leeds"))
        world.say(move)
    world.nova.undo(next(write["id"] for write in world.nova.log(2) if write["action"] == "add"))
    assert [memory["id"] for memory in world.nova.memories()] == [3]
    world.nova.edit(3, "I live in Bath")
    edit = world.last_write()
    world.nova.pin(3)
    world.nova.undo(edit)
    world.nova.undo()
    assert [source["quote"] for source in world.nova.memory(3)["evidence"]] == ["I moved from York to Hull."]


def test_what_a_seared_memory_ended_stays_ended(world, bad_evening):
    world.nova.pin(library := world.id_of("library"))
    world.confirm(world.nova.rollback, bad_evening[1])
    assert [memory["id"] for memory in world.nova.memories("fact")] == [library]


def test_dropped_jobs_come_back_once_however_the_rollback_is_reversed(world, model):
    start, usual = world.clock().isoformat(), dict(model.default, reflect=keep_everything)
    model.default |= {"reflect": Status(400), "sleep": Status(400)}
    world.nova.say("zz I own a zeppelin.")
    pending = world.clock().isoformat()
    rollback = world.confirm(world.nova.rollback, start)["write"]
    model.default = usual
    crossing = world.confirm(world.nova.rollback, pending)["write"]
    for entry in (crossing, rollback):
        world.nova.undo(entry)
        world.settle()
    assert (len(world.memories()), len(world.memories(kind="episode"))) == (1, 1)


def test_with_no_change_of_the_owners_there_is_nothing_to_undo(world):
    world.tell("I keep bees.")
    assert "no change" in world.cli("doctor", "undo", status=1).stderr
