"""`clanka memories upgrade`: reading the past again with a better extractor."""

import pytest

from tests.mind.test_quote_fallback import picks_all
from tests.scripted import HANG, Status, keeps, offered, proposal
from tests.test_released import in_format_1, known, release, upgraded  # noqa: F401
from tests.world import eventually

pytestmark = pytest.mark.long
NOTES = {
    "I live in Leeds.": "The user lives in Leeds.",
    "My dad sailed.": "The user's dad sailed.",
    "Could you call me Sam?": "The user wants to be called Sam.",
    "I left Leeds for York.": "The user lives in York.",
    "I fear wasps.": "The user fears wasps.",
    "I am allergic to peanuts.": "The user is allergic to peanuts.",
}


def understands(request):
    said = offered(request).values()
    ended = ["Leeds", "kayak"] if "I left Leeds for York." in said else []
    return keeps(*(proposal(text, NOTES[text]) for text in said if text in NOTES), no_longer_true=ended)(
        request
    )


def held(world):
    return [(each["text"], each["status"], each["evidence"]) for each in world.nova.memories(history=True)]


@pytest.fixture
def quoted(world, model):
    """A past that a weak model kept as quotes, with one memory pinned, one retired and one typed."""
    world.configure(memory={"extractor": "quotes"})
    model.default["pick"] = picks_all
    world.nova.remember("I keep a kayak in Leeds")
    for text in (*NOTES, "I play the oboe."):
        world.say(text)
    world.nova.pin(world.id_of("wasps"))
    world.nova.retire(world.id_of("peanuts"))
    assert "only picks quotes" in world.cli("memories", "upgrade", status=1).stderr
    world.configure(memory={"extractor": "claims"})
    model.default["reflect"] = understands
    return world


@pytest.mark.parametrize("way_back", ["undo", "rollback"])
def test_it_is_previewed_rewords_adds_and_ends_and_is_taken_back_in_one_step(quoted, model, way_back):
    before, entry = held(quoted), quoted.last_write()
    assert (
        "7 messages of yours again, which takes about 6 model calls"
        in quoted.cli("memories", "upgrade", "--dry-run").stderr
    )
    assert model.sent("reflect") == []
    quoted.cli("memories", "upgrade", "Nova", "--yes")
    quoted.settle()
    assert {each["text"]: each["status"] for each in quoted.nova.memories(history=True)} == {
        "I keep a kayak in Leeds": "current",
        "The user lives in Leeds.": "superseded",
        "The user's dad sailed.": "current",
        "The user wants to be called Sam.": "current",
        "The user lives in York.": "current",
        "I fear wasps.": "current",
        "I am allergic to peanuts.": "retired",
        "I play the oboe.": "current",
    }
    assert "peanuts" not in str(model.sent("reflect"))
    quoted.assert_sound()
    quoted.nova.undo() if way_back == "undo" else quoted.confirm(quoted.nova.rollback, entry)
    assert held(quoted) == before
    assert quoted.nova.recall("Could you call me Sam?", all=True)[0]["text"] == "Could you call me Sam?"
    quoted.assert_sound()


def test_it_gives_way_to_chat_resumes_after_a_restart_and_an_undo_stops_it(quoted, model):
    before = held(quoted)
    model.will("reflect", understands, understands, [HANG])
    started = quoted.nova.upgrade(confirm=quoted.nova.upgrade()["confirm"])
    model.hanging.wait(60)
    model.default["reflect"] = [HANG]
    assert quoted.nova.say("hello")["reply"]
    quoted.restart()
    assert [(job["done"], job["left"]) for job in quoted.nova.jobs() if job["kind"] == "upgrade"] == [(2, 5)]
    assert "already" in quoted.post("memories/upgrade").json()["detail"]
    quoted.nova.undo(started["write"])
    assert "upgrade" not in [job["kind"] for job in quoted.nova.jobs()]
    assert held(quoted) == before


def test_it_waits_for_a_model_that_writes_notes_and_says_how_to_stop_it(quoted, model):
    model.default["reflect"] = [HANG]
    started = quoted.nova.upgrade(confirm=quoted.nova.upgrade()["confirm"])
    model.hanging.wait(60)
    quoted.configure(memory={"extractor": "quotes"})
    quoted.restart()
    eventually(lambda: any(job["error"] for job in quoted.nova.jobs()))
    listed = quoted.cli("jobs").stdout
    assert "0 of 7 messages" in listed
    assert f"`clanka doctor undo {quoted.nova.state()['id']} {started['write']}` stops it" in listed


def test_a_message_that_the_model_chokes_on_is_passed_over_and_logged(quoted, model):
    model.default["reflect"] = lambda request: (
        Status(400) if "My dad sailed." in offered(request).values() else understands(request)
    )
    quoted.confirm(quoted.nova.upgrade)
    assert "could not read this message" in " ".join(quoted.refusals())
    assert {"My dad sailed.", "The user lives in York."} <= set(quoted.memories())


@in_format_1
def test_the_wrapped_quotes_of_a_release_become_notes(upgraded, model):  # noqa: F811
    world = upgraded
    wrapped = [
        each for each in world.nova.memories() if each["form"] == "wrapped" and each["level"] != "seared"
    ]
    assert wrapped
    model.default["reflect"] = lambda request: keeps(*map(proposal, offered(request).values()))(request)
    world.nova.say("hello")  # It interrupts the reflection that was left hanging.
    eventually(lambda: not any(world.nova.jobs()))
    world.confirm(world.nova.upgrade)
    for memory in wrapped:
        now = world.nova.memory(memory["id"])
        assert (now["form"], now["text"]) == ("note", memory["evidence"][0]["quote"])
    world.assert_sound()


def test_a_quote_that_proves_to_be_role_play_is_withdrawn(quoted, model):
    model.default["reflect"] = lambda request: (
        keeps(tone="role-play") if "I play the oboe." in offered(request).values() else understands
    )(request)
    quoted.cli("memories", "upgrade", "Nova", "--yes")
    quoted.settle()
    assert quoted.nova.memory(quoted.id_of("oboe"))["status"] == "withdrawn"
