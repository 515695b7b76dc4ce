import json
import re

import pytest

from clanka_client.errors import ClankaError
from clankad.text.tokens import estimate
from tests.scripted import keep_everything, keeps, proposal


def line(world, *period):
    return [(each["when"], each["text"]) for each in world.nova.timeline(*period)]


def last_message(world, text, **body):
    world.say(text, **body)
    return world.model.last_chat[-1]["content"]


def test_the_timeline_is_in_the_order_in_which_things_happened(world):
    for text, happened in [
        ("I sailed.", "2025-07-14"),
        ("I moved.", "2019"),
        ("I rowed.", "2025/7"),
        ("I like tea.", None),
    ]:
        world.nova.remember(text, happened=happened)
    world.nova.remember("I camped last summer.")
    world.nova.remember("My dad was born on 29 February 1960.")
    assert line(world) == [
        ("1960-02-29", "My dad was born on 29 February 1960."),
        ("2019", "I moved."),
        ("2025-06/2025-08", "I camped last summer."),
        ("2025-07", "I rowed."),
        ("2025-07-14", "I sailed."),
    ]
    assert line(world, "2027", "2027") == [("2027-02-28", "My dad was born on 29 February 1960.")]
    assert line(world, "next year", "next year") == line(world, "2027", "2027")
    assert line(world, "2019-05", "2019-05") == [("2019", "I moved.")]
    world.nova.retire(world.id_of("moved"))
    assert line(world, "2019-05", "2019-05") == []
    for bad in ("soon", "2025-13", "2025-02-30", "2025/2019"):
        with pytest.raises(ClankaError, match=r"not a time|ends before"):
            world.nova.remember("I flew.", happened=bad)
    assert len(world.memories()) == 5


@pytest.mark.long
def test_the_command_adds_a_time_and_prints_the_timeline(world):
    world.cli("memories", "add", "We moved.", "--happened", "last summer", "--about", "Porto")
    assert re.search(r"2025-06 to 2025-08 +We moved\.\n +turn 1", world.cli("timeline", "--quotes").stdout)
    assert "nothing in that time" in world.cli("timeline", "--until", "2020").stderr


def test_a_week_has_its_plans_and_reminders_and_says_if_they_do_not_all_fit(world):
    world.nova.remind("Feed the cat", "2026-03-06 09:00")
    world.nova.remember("I will visit Japan.", kind="thread", happened="2026")
    for number in range(10):
        world.nova.remember(f"I meet client {number} of the brewery.", kind="thread", happened="2026-03-07")
    whole = last_message(world, "What have I got this week?")
    assert whole.count("brewery") == 10
    assert "Feed the cat" in whole
    assert "Japan" not in whole
    assert "There is more" not in whole
    cut = last_message(world, "What have I got this week?", conversation="other", budget=250)
    assert 0 < cut.count("brewery") < 10
    assert "There is more" in cut
    assert estimate(cut) < 250
    assert "You know of nothing" in last_message(world, "Anything on tomorrow?")
    assert "You know of nothing" not in last_message(world, "How are you today?")


def test_an_age_grows_and_a_count_does_not(world):
    world.nova.remember("My son Milo is four.")
    world.nova.remember("My son Milo has two rabbits.")
    assert "by now" not in json.dumps([last_message(world, "How old is Milo?"), world.model.last_chat])
    world.nova.sleep()
    world.clock.advance(days=3 * 365 + 10)
    world.say("How old is Milo?")
    assert re.findall(r'If "(\w+)" .*? about (\d) years by now', world.model.last_chat[0]["content"]) == [
        ("four", "7")
    ]


def test_a_conversation_opens_with_how_the_last_ended_until_that_is_taken_back(world, model):
    model.will("sleep", '{"diary": "I heard about the zeppelin."}')
    world.tell("I am off to buy a zeppelin.")
    world.nova.sleep()
    world.say("Morning.")
    system = model.last_chat[0]["content"]
    assert "I heard about the zeppelin." in system.partition("How your last conversation ended")[2]
    assert '"I am off to buy a zeppelin."' in system
    world.say("Still here.")
    assert model.last_chat[0]["content"] == system
    world.nova.retire(world.id_of("zeppelin"))
    world.say("Hello again.")
    assert "zeppelin" not in json.dumps(model.last_chat)


def test_deleting_a_memory_reaches_a_reply_that_had_it_only_from_the_last_conversation(world, model):
    world.tell("I am off to buy a zeppelin.")
    world.nova.sleep()
    model.will("chat", "How was the zeppelin?")
    world.say("Morning.")
    world.confirm(world.nova.delete_memories, [world.id_of("zeppelin")])
    assert "zeppelin" not in world.decrypted()


@pytest.mark.long
@pytest.mark.quick
def test_months_fold_into_a_year_and_are_written_again_without_what_was_erased(world, model):
    def retell(request):
        entries = re.findall(r"^Written [^:]*: (.*)$", request["messages"][-1]["content"], re.MULTILINE)
        return json.dumps({"diary": " ".join(entries) + " Then came Zorro."})

    def diary(request):
        things = re.findall(r"bought (.*?)[.]", str(request["messages"][1:]))
        return json.dumps({"diary": f"I heard of {' '.join(things) or 'nothing'}."})

    model.default |= {"summarize": retell, "sleep": diary, "reflect": keep_everything}
    world.configure(jobs={"poll_seconds": 3600})
    for day, thing in (("03-05", "kites"), ("03-20", "figs"), ("04-02", "oars"), ("04-09", "drums")):
        world.clock.set(f"2026-{day}T12:00:00+01:00")
        world.say(f"zz I bought {thing}.")

    def after_a_night(day):
        world.clock.set(f"{day}T12:00:00+01:00")
        world.nova.consolidate()
        world.settle()
        return summaries()

    def summaries():
        return {each["period"]: re.findall("of (\\w+)", each["text"]) for each in world.nova.summaries()}

    assert after_a_night("2026-04-20") == {"2026-03": ["kites", "figs"]}
    assert after_a_night("2027-01-02")["2026"] == ["kites", "figs", "oars", "drums"]
    assert sorted(next(world.nova.summaries())["sources"]) == sorted(
        each["id"] for each in world.nova.memories("episode")
    )
    assert "Zorro" not in json.dumps(list(world.nova.summaries()))
    calls = len(model.sent("summarize"))
    after_a_night("2027-01-03")
    assert len(model.sent("summarize")) == calls == 3

    assert world.nova.forget("figs")["matches"]["summaries"] == ["2026", "2026-03"]
    world.confirm(world.nova.forget, "figs")
    assert "figs" not in world.decrypted()
    assert "kites" in summaries()["2026"]
    world.nova.retire(world.id_of("oars"))
    world.settle()
    assert "drums" in summaries()["2026"]
    assert "oars" not in str(summaries()) + last_message(world, "What happened last year?")
    world.assert_sound()


def test_only_the_day_of_a_birthday_comes_round_each_year(world):
    said = [
        "My dad's birthday is on 3 May.",
        "I went to Sam's birthday party yesterday.",
        "I retire in 999 years.",
    ]
    assert [world.nova.remember(text)["yearly"] for text in said] == [True, False, False]
    assert world.nova.remember("I will wake in 999 years.", kind="thread")["happened"] is None


def test_news_leaves_the_system_message_alone_and_a_mistake_is_in_no_summary(world, model):
    world.configure(jobs={"poll_seconds": 3600})
    for thing in ("kayak", "llama"):
        model.will("sleep", json.dumps({"diary": f"I heard of a {thing}."}))
        world.tell(f"zz I own a {thing}.")
    world.say("Morning.")
    system = model.last_chat[0]["content"]
    model.will("reflect", keeps(proposal("I sold the llama."), no_longer_true="llama"))
    world.say("I sold the llama.")
    model.will("reflect", keeps(was_a_mistake="kayak"))
    world.say("The kayak was a joke.")
    assert model.last_chat[0]["content"] == system
    world.clock.advance(days=40)
    world.nova.consolidate()
    world.settle()
    asked = model.sent("summarize")[-1]["messages"][-1]["content"]
    assert "llama" in asked
    assert "kayak" not in asked


def test_a_period_is_not_denied_when_something_is_known_of_it(world):
    world.nova.remember("I got married.", happened="2015-06-20", yearly=True, lasting=False)
    world.nova.remember("I worked at the mill from 2008 to 2012.", lasting=False)
    world.nova.remember("I see the vet tomorrow.", kind="thread")
    for number, (question, wanted) in enumerate(
        [
            ("What happened in June 2015?", "married"),
            ("what did i do in 2010", "mill"),
            ("whats on tomorrow", "vet"),
            ("que tengo esta semana", "vet"),
            ("What happened in 2018?", "You know of nothing"),
            ("What happened in 2018?", "You know of nothing"),
        ]
    ):
        told = last_message(world, question, conversation=f"chat {number}")
        assert wanted in told
        assert ("You know of nothing" in told) == (wanted == "You know of nothing")
