"""Reminders. The clock starts on Wednesday 4 March 2026 at 21:05 in Paris, where summer time starts on the 29th."""

import json
from datetime import datetime

import pytest

from clankad.errors import BadInput
from clankad.proactive.reminder_times import parse_future_time
from clankad.time_zones import choose_zone, parse_zone
from tests.scripted import HANG, Status, keeps, proposal
from tests.world import eventually

PARIS = "Europe/Paris"
EVENING = datetime(2026, 3, 4, 21, 5, tzinfo=parse_zone(PARIS))


def asked(what="call Mum", time="at 17:00", repeat="once", words="me"):
    """`words` are those that the model takes for the time, which need only be in the message."""
    return {"from": 1, "when": words, "in_english": time, "repeat": repeat, "what": what}


def ask(world, text, *reminders, kept=(), **body):
    world.model.will("reflect", keeps(*kept, request="remind"))
    world.model.will("remind", json.dumps({"reminders": reminders}))
    return world.say(text, time_zone=PARIS, **body)


def waiting(world):
    return [(each["text"], each["at"]) for each in world.nova.reminders()]


def written(world, count, chat=None):
    """What it wrote first, oldest first, once there are that many."""
    eventually(lambda: len(list(world.nova.unprompted(chat))) >= count)
    return [each["text"] for each in world.nova.unprompted(chat)][::-1]


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("5pm", "2026-03-05T17:00:00+01:00"),
        ("22:30", "2026-03-04T22:30:00+01:00"),
        ("Tomorrow", "2026-03-05T09:00:00+01:00"),
        ("wednesday 8am", "2026-03-11T08:00:00+01:00"),
        ("in twenty minutes", "2026-03-04T21:25:00+01:00"),
        ("2026-07-01 08:00", "2026-07-01T08:00:00+02:00"),
        ("2026-07-01T08:00:00.250-05:00", "2026-07-01T15:00:00.250000+02:00"),
        ("tomorrow at 8", "2026-03-05T08:00:00+01:00"),
        ("Friday at 9", "2026-03-06T09:00:00+01:00"),
        ("fri 17.30", "2026-03-06T17:30:00+01:00"),
        ("17h", "2026-03-05T17:00:00+01:00"),
        ("in 600 hours", "2026-03-29T22:05:00+02:00"),
        ("in 25 days", "2026-03-29T21:05:00+02:00"),
        ("on the 31st at 10:00", "2026-03-31T10:00:00+02:00"),
        ("on 1 March", "2027-03-01T09:00:00+01:00"),
        ("noon", "2026-03-05T12:00:00+01:00"),
        ("12am", "2026-03-05T00:00:00+01:00"),
        ("1 January 9am", "2027-01-01T09:00:00+01:00"),
        ("March 8", "2026-03-08T09:00:00+01:00"),
        ("in 1.5 hours", "2026-03-04T22:35:00+01:00"),
        ("in 1 hour 30 minutes", "2026-03-04T22:35:00+01:00"),
        ("in two days at 5pm", "2026-03-06T17:00:00+01:00"),
        ("in 1 month", "2026-04-04T21:05:00+02:00"),
        ("25/12/2026", "2026-12-25T09:00:00+01:00"),
    ],
)
def test_a_time_is_read_as_people_type_it(typed, expected):
    assert parse_future_time(typed, EVENING).astimezone(EVENING.tzinfo).isoformat() == expected


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("3/4/2027", "day or its month first"),
        ("next Friday", "either of two days"),
        *(
            (each, "not a time")
            for each in (
                "soon",
                "30 February",
                "in many minutes",
                "8",
                "-5 minutes",
                "5pm EST",
                "25:00",
                " ",
            )
        ),
    ],
)
def test_an_unclear_time_is_refused_with_its_cause(typed, cause):
    with pytest.raises(BadInput, match=cause):
        parse_future_time(typed, EVENING)


def test_a_zone_that_disagrees_with_the_users_clock_is_passed_over():
    in_delhi = datetime.fromisoformat("2026-03-04T10:00+05:31")
    assert [choose_zone(each, None, PARIS) for each in (EVENING, in_delhi)] == [PARIS, "331"]
    assert choose_zone(in_delhi, "Asia/Tokyo", PARIS) == "Asia/Tokyo"


@pytest.mark.long
def test_a_reminder_comes_at_its_time_and_not_before_and_its_thread_is_closed(world, model):
    said = "Remind me tomorrow at 5pm to call Mum."
    ask(
        world, said, asked(time="tomorrow at 17:00"), kept=[proposal(said, kind="thread")], conversation="day"
    )
    assert [each["at"] for each in next(world.nova.exchanges("day"))["reminders"]] == [
        "2026-03-05T17:00:00+01:00"
    ]
    world.clock.set("2026-03-05T10:30:00+01:00")
    world.say("Good morning.", conversation="day")
    assert "bring it up" not in str(model.last_chat).lower()
    model.will("chat", "Time to call your mum.")
    world.clock.set("2026-03-05T17:00:00+01:00")
    assert written(world, 1, "day") == ["Time to call your mum."]
    assert (waiting(world), list(world.nova.threads())) == ([], [])
    assert (world.turns()[-1], next(world.nova.chats())["unread"]) == ("Time to call your mum.", 1)
    world.assert_sound()


def test_a_repeat_keeps_its_hour_across_daylight_saving_and_a_missed_one_says_that_it_is_late(world, model):
    model.default["chat"] = "Bins out!"
    ask(
        world,
        "Recuérdame cada lunes a las 8 los bins.",
        asked("bins", "every Monday at 08:00", "weekly", "lunes a las 8"),
    )
    assert waiting(world) == [("bins", "2026-03-09T08:00:00+01:00")]
    world.clock.set("2026-03-24T12:00:00+01:00")
    assert written(world, 1) == ["Bins out!\n\n(This is late. It was meant for Monday 9 March 2026, 08:00.)"]
    assert waiting(world) == [("bins", "2026-03-30T08:00:00+02:00")]
    world.clock.set("2026-03-30T08:00:00+02:00")
    assert written(world, 2)[1:] == ["Bins out!"]


@pytest.mark.parametrize(
    ("first", "repeat", "following"),
    [
        ("2026-03-28 02:30", "daily", ["2026-03-29T03:30:00+02:00", "2026-03-30T02:30:00+02:00"]),
        ("2026-03-06 08:00", "weekdays", ["2026-03-09T08:00:00+01:00", "2026-03-10T08:00:00+01:00"]),
        ("2026-03-31 08:00", "monthly", ["2026-04-30T08:00:00+02:00", "2026-05-31T08:00:00+02:00"]),
    ],
)
def test_repeats_count_from_the_first_time(world, first, repeat, following):
    at = world.post("reminders", text="pills", at=first, repeat=repeat, time_zone=PARIS).json()["at"]
    for count, expected in enumerate(following, 1):
        world.clock.set(at)
        written(world, count)
        at = waiting(world)[0][1]
        assert at == expected


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (Status(503), "Reminder: take the pills"),
        ("Take 40 pills now.", "Reminder: take the pills"),
        ("Lovely weather.", "Lovely weather.\n\nReminder: take the pills"),
    ],
)
def test_a_reminder_arrives_in_plain_words_if_the_model_is_down_invents_or_strays(
    world, model, answer, expected
):
    model.will("chat", answer)
    world.nova.remind("take the pills", "in 1 minute")
    world.clock.advance(minutes=2)
    assert written(world, 1) == [expected]


def test_a_reminder_is_written_once_across_a_stop_in_the_middle(world, model):
    model.will("chat", [HANG], "Your pills.")
    world.nova.remind("pills", "in 1 minute")
    world.clock.advance(minutes=2)
    assert model.hanging.wait(30)
    world.restart()
    written(world, 1)
    world.restart()
    world.say("Thanks.")
    assert written(world, 1) == ["Your pills."]


def test_a_reminder_follows_its_message_through_retries_edits_and_erasure(world, model):
    turn = ask(world, "Remind me at 5pm to call Zorblat.", asked("call Zorblat"))["message_turn"]
    model.will("reflect", keeps(request="remind"))
    world.nova.regenerate(turn)
    world.settle()
    assert (len(waiting(world)), len(model.sent("remind"))) == (1, 1)
    world.nova.take_back(turn)
    assert waiting(world) == []
    world.nova.undo()
    world.nova.remind("Feed Zorblat", "5pm")
    assert len(waiting(world)) == 2
    world.confirm(world.nova.forget, "zorblat")
    assert (waiting(world), "orblat" in world.decrypted()) == ([], False)


def test_editing_an_earlier_request_leaves_only_the_new_reminder(world, model):
    turn = ask(world, "Remind me at 5pm to call Mum.", asked())["message_turn"]
    world.say("Thanks.")
    model.will("remind", json.dumps({"reminders": [asked(time="at 18:00")]}))
    world.nova.edit_message(turn, "Remind me at 6pm to call Mum.")
    world.settle()
    assert [at[11:16] for _, at in waiting(world)] == ["18:00"]
    world.nova.undo()
    assert [at[11:16] for _, at in waiting(world)] == ["17:00"]


@pytest.mark.long
def test_what_a_reminder_said_goes_with_the_words_that_it_came_from(world, model):
    world.tell("My oncologist is called Zorblat.")
    turn = ask(world, "Remind me daily to call him.", asked("call Zorblat", "every day at 17:00", "daily"))[
        "message_turn"
    ]
    model.will("chat", "Time to call the cancer doctor.")
    world.clock.set("2026-03-05T17:00:00+01:00")
    written(world, 1)
    world.nova.take_back(turn)
    assert "cancer" not in str(world.turns())
    world.nova.undo()
    world.settle()
    assert "cancer" in str(world.turns())
    world.confirm(world.nova.delete_memories, [world.id_of("oncologist")])
    assert not any(word in world.decrypted() for word in ("orblat", "cancer"))
    world.assert_sound()


def test_a_message_does_not_wait_for_a_reminders_wording_and_a_given_one_is_not_undone(world, model):
    world.nova.take_back(world.say("Hello there.")["message_turn"])
    model.will("chat", [HANG])
    world.nova.remind("pills", "in 1 minute")
    world.clock.advance(minutes=2)
    assert model.hanging.wait(30)
    assert world.say("Good evening.")["reply"] == "I hear you."
    assert written(world, 1) == ["Reminder: pills"]
    assert world.nova.undo()["action"] == "take-back"


def test_a_promise_in_the_reply_is_enough_to_ask_about_a_reminder(world, model):
    model.will("chat", "Te avisaré mañana.")
    model.will("reflect", keeps(own=[proposal("Te avisaré mañana.", kind="promise")]))
    model.will("remind", json.dumps({"reminders": [asked("la basura", "tomorrow", words="mañana")]}))
    world.say("Avísame mañana de la basura.")
    assert [text for text, _ in waiting(world)] == ["la basura"]


def test_invented_words_give_way_to_the_users_own_and_a_missing_time_is_shown(world):
    ask(world, "Remind me at 5pm to ring her.", asked("ring Olga on 0113"))
    assert waiting(world)[0][0] == "Remind me at 5pm to ring her."
    ask(world, "Remind me about the tax.", asked("the tax", time="not said"))
    assert "No reminder was set" in next(world.nova.exchanges())["remarks"][0]


@pytest.mark.parametrize(
    "wrong",
    [
        asked("stretch", "at 06:00", words="at 6am"),
        asked("stretch", "in 17 minutes", words="in 17 minutes"),
        asked("stretch", "at 00:00", words="at 00:00"),
        asked("stretch", words="at noon"),
    ],
)
def test_a_time_that_was_not_said_sets_no_reminder(world, wrong):
    ask(world, "Remind me at 5pm to call Mum.", wrong)
    assert waiting(world) == []


def test_a_model_that_only_picks_quotes_still_sets_reminders(world, model):
    world.configure(memory={"extractor": "quotes"})
    model.will("remind", json.dumps({"reminders": [asked()]}))
    world.say("Remind me at 5pm to call Mum.")
    assert waiting(world) == [("call Mum", "2026-03-05T17:00:00+01:00")]


def test_a_frozen_companion_holds_its_reminders_until_it_is_unfrozen(world):
    world.nova.remind("pills", "in 1 minute")
    world.client.create("Vega")
    (vega := world.client.companion("Vega")).remind("tea", "in 2 minutes")
    world.nova.freeze()
    world.clock.advance(minutes=3)
    eventually(lambda: list(vega.turns()))
    assert world.turns() == []
    world.nova.unfreeze()
    assert "pills" in written(world, 1)[0]


@pytest.mark.long
def test_the_command_sets_moves_and_cancels_and_the_doctor_undoes(world):
    world.configure(reminders={"time_zone": PARIS})
    added = world.data("reminders", "add", "Water the beans", "--at", "Friday 9am", "--repeat", "Weekly")
    assert "Friday 6 March 2026, 09:00" in (listed := world.cli("reminders").stdout)
    assert listed.endswith(", then weekly  Water the beans\n")
    moved = world.data("reminders", "move", added["id"], "--at", "2026-03-07 10:00")
    assert (moved["at"], moved["repeat"]) == ("2026-03-07T10:00:00+01:00", "weekly")
    assert "has passed" in world.cli("reminders", "add", "Late", "--at", "2020-01-01", status=1).stderr
    world.cli("reminders", "cancel", added["id"])
    assert waiting(world) == []
    world.cli("doctor", "undo", "Nova")
    assert list(world.nova.reminders()) == [moved]


@pytest.mark.parametrize(
    "message", ["Remind me at 5pm to call Mum.", "Recuérdame a las 5 de la tarde: call Mum."]
)
def test_a_time_that_the_model_rewrote_on_the_24_hour_clock_is_still_the_users(world, message):
    ask(world, message, asked("call Mum", "at 17:00", words="at 17:00"))
    [(text, at)] = waiting(world)
    assert (text, "17:00" in at) == ("call Mum", True)
