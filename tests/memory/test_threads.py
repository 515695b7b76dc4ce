"""Open threads and promises. The clock starts on Wednesday 4 March 2026."""

from datetime import datetime

import pytest

from clankad.text.due_dates import due_in
from tests.scripted import keeps, proposal

pytestmark = pytest.mark.long

INTERVIEW = "My interview is on Friday."
CHOICE = "I can't decide whether to sell the piano."
ASK, BRING_UP = "ask how it went", "That is still open"


def open_thread(world, text, kind="thread"):
    world.model.will("reflect", keeps(proposal(text, kind=kind)))
    world.say(text)
    world.nova.sleep()
    return next(world.nova.threads())


def note_after(world, **wait):
    """What the model is told at the start of a later conversation."""
    world.clock.advance(**wait)
    world.say("hello")
    world.nova.sleep()
    return world.model.last_chat[-1]["content"]


@pytest.mark.parametrize(
    ("text", "day"),
    [
        (INTERVIEW, "2026-03-06"),
        ("I've got the dentist next Friday", "2026-03-13"),
        ("The exam is on Wednesday", "2026-03-11"),
        ("We fly on Tuesday next week", "2026-03-10"),
        ("exam tomorrow!", "2026-03-05"),
        ("I'm running a marathon this weekend", "2026-03-08"),
        ("The results come next week", "2026-03-15"),
        ("I'm moving in three days", "2026-03-07"),
        ("The hearing is on 2nd of March", "2027-03-02"),
        ("The hearing is on April 2", "2026-04-02"),
        ("My scan is on the 3rd", "2026-04-03"),
        ("I went swimming on Friday", None),
        ("I started on Monday", None),
        ("My recital is a week from Friday.", "2026-03-13"),
        ("I'm in Berlin from Friday until Tuesday.", "2026-03-10"),
        ("Big pitch Thursday, wish me luck!", "2026-03-05"),
        ("I get my results tmrw.", "2026-03-05"),
        ("I have a job fair fri.", "2026-03-06"),
        ("I have a scan in a fortnight.", "2026-03-18"),
        ("My thesis is due at the end of the month.", "2026-03-31"),
        ("My interview is on Friday, I was told.", "2026-03-06"),
        ("I'm getting married on Saturday", "2026-03-07"),
        ("I have yoga on Tuesday evenings.", None),
        ("My daughter Wednesday is six.", None),
        ("Grandma passed away on Monday morning.", None),
        ("Got engaged on Saturday!", None),
        ("I swim every Friday", None),
        ("I swim on Fridays", None),
        ("My birthday is on 3 May", None),
        ("My cat is called Tuesday", None),
        ("The hearing is on 31 April", None),
    ],
)
@pytest.mark.quick
def test_a_plan_is_due_at_the_end_of_its_day(text, day):
    due = due_in(text, datetime.fromisoformat("2026-03-04T23:30:00-08:00"))
    assert (due and due.isoformat()) == (day and f"{day}T23:59:59-08:00")


@pytest.mark.parametrize("kind", ["thread", "fact"])
def test_the_first_conversation_after_its_day_asks_how_it_went_once(world, kind):
    open_thread(world, INTERVIEW, kind)
    assert "interview" not in note_after(world, days=2)
    note = note_after(world, hours=12)
    assert INTERVIEW in note
    assert ASK in note
    assert all("interview" not in note_after(world, days=4) for _ in range(3))


@pytest.mark.parametrize(("persistence", "times"), [(0, 0), (0.5, 2), (1, 8)])
def test_persistence_sets_how_often_a_thread_is_brought_up(world, persistence, times):
    world.edit_soul("persistence = 0.5", f"persistence = {persistence}")
    open_thread(world, CHOICE)
    assert sum(BRING_UP in note_after(world, days=1) for _ in range(8)) == times


def test_a_thread_ranks_higher_until_a_quoted_turn_resolves_it(world, model):
    open_thread(world, CHOICE)
    assert world.nova.recall("piano")[0]["factors"]["thread"] == 1.2
    model.will("reflect", keeps(no_longer_true="piano"))
    world.say("Guess what. I sold the piano.")
    assert list(world.nova.threads()) == []
    assert 'turn 3: "I sold the piano."' in world.cli("threads", "--history").stdout
    world.nova.sleep()
    assert BRING_UP not in note_after(world, days=30)
    world.say("Whether to sell the piano?")
    assert 'That was settled on 2026-03-04: "I sold the piano."' in model.last_chat[-1]["content"]


@pytest.mark.quick
def test_a_short_answer_to_its_question_resolves_a_thread(world, model):
    open_thread(world, INTERVIEW)
    world.clock.advance(days=3)
    model.will("chat", "Hello! How did the interview go?")
    world.say("hello")
    model.will("reflect", keeps(no_longer_true="interview"))
    world.say("Really well!")
    assert list(world.nova.threads()) == []


@pytest.mark.parametrize(
    "answer",
    [
        keeps(tone="hypothetical", no_longer_true="piano"),
        keeps(proposal("piano", "The user sold the piano to Gwendolyn."), no_longer_true="piano"),
    ],
)
def test_a_what_if_or_an_invention_resolves_nothing(world, model, answer):
    thread = open_thread(world, CHOICE)
    model.will("reflect", answer)
    world.say("What if I sold the piano.")
    assert list(world.nova.threads()) == [thread]


@pytest.mark.quick
def test_its_own_promise_comes_due_and_is_kept(world, model):
    promise = "I'll remind you about the passport tomorrow."
    model.will("chat", promise, "Don't forget the passport.")
    model.will(
        "reflect",
        keeps(own=[proposal(promise, kind="promise")]),
        keeps(no_longer_true="passport"),
    )
    world.say("Passport?")
    world.nova.sleep()
    assert "bring it up now" in note_after(world, hours=12)
    assert [each["status"] for each in world.nova.threads(history=True)] == ["resolved"]


def test_a_thread_left_too_long_rises_in_sleep_but_never_to_seared(world):
    world.nova.remember(CHOICE, kind="thread", level="faint")
    found = []
    for days in (1, 7, 1, 7, 7, 7):
        note_after(world, days=days)
        found.append(next(world.nova.threads())["level"])
    assert found == ["faint", "normal", "normal", "vivid", "vivid", "vivid"]


def test_the_owner_lists_and_resolves_threads(world):
    thread = open_thread(world, INTERVIEW)
    assert "(due 2026-03-06)" in world.cli("threads", "Nova").stdout
    resolved = world.data("threads", "resolve", "Nova", thread["id"], "--outcome", "I got it")
    assert (resolved["status"], resolved["evidence"][-1]["quote"]) == ("resolved", "I got it")
    assert "no open thread" in world.cli("threads", "resolve", thread["id"], status=1).stderr
    world.cli("threads", "resolve", "Nova", status=2)


def test_several_that_are_due_are_not_asked_in_one_breath(world, model):
    for text in (INTERVIEW, "My exam is on Thursday."):
        open_thread(world, text)
    world.clock.advance(days=4)
    for _ in range(7):
        world.say("hello")
    assert [ASK in request["messages"][-1]["content"] for request in model.sent("chat")[2:]] == [
        1,
        0,
        0,
        0,
        1,
        0,
        0,
    ]


def test_a_joke_reopens_what_it_resolved(world, model):
    open_thread(world, CHOICE)
    model.will(
        "reflect", keeps(proposal("I sold the piano."), no_longer_true="piano"), keeps(was_a_mistake="sold")
    )
    world.say("I sold the piano.")
    assert list(world.nova.threads()) == []
    world.say("just kidding")
    assert len(list(world.nova.threads())) == 1


@pytest.mark.quick
def test_a_plan_that_is_put_off_is_asked_about_after_its_new_day(world, model):
    open_thread(world, INTERVIEW)
    moved = "My interview got moved to Monday."
    model.will("reflect", keeps(proposal(moved), no_longer_true="Friday"))
    world.say(moved)
    assert ASK not in note_after(world, days=3)
    assert moved in note_after(world, days=3)


@pytest.mark.quick
def test_resolving_without_an_outcome_puts_no_words_in_the_owners_mouth(world):
    thread = world.nova.remember("I am waiting for the plumber", kind="thread")["id"]
    assert world.nova.resolve(thread)["status"] == "resolved"
    assert world.turns() == ["I am waiting for the plumber"]
