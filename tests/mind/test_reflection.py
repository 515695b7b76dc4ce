"""The model proposes, and code checks what it can prove."""

import json
import re
from datetime import UTC, datetime

import pytest

from clankad.mind.names_and_numbers import unsupported
from tests.scripted import (
    Status,
    asked_of,
    keep_everything,
    keeps,
    keeps_first,
    offered,
    proposal,
    stream,
)
from tests.world import eventually


def tell(world, text, note="", reply="I hear you.", quote=None, kind="fact", **more):
    world.model.will("chat", reply)
    world.model.will("reflect", keeps(proposal(quote or text, note, kind), **more))
    world.say(text)


def test_a_memory_has_its_quote_its_turn_and_a_log_entry(world, model):
    tell(
        world,
        "Hello! I don't eat “red meat”.",
        "The user doesn't eat red meat.",
        quote="I don't",
        kind="preference",
    )
    [memory] = world.nova.memories()
    assert (memory["kind"], memory["text"]) == ("preference", "The user doesn't eat red meat.")
    assert memory["evidence"] == [{"turn": 1, "quote": "I don't eat “red meat”.", "role": "statement"}]
    [write] = world.nova.log()
    assert (write["actor"], write["action"], write["before"], write["turn"]) == ("reflection", "add", None, 1)
    assert write["after"]["text"] == memory["text"]
    request = model.sent("reflect")[0]
    assert "You are Nova" in request["messages"][0]["content"]
    assert "tools" not in request


def test_the_schema_is_strict_and_offers_only_the_right_speakers_sentences(world, model):
    tell(world, 'I keep "bees". I sail.', 'The user keeps "bees".', reply="Good. So do I.")
    world.say("How are my bees?")
    first, second = map(asked_of, model.sent("reflect"))
    for branch in first["user"]["anyOf"]:
        assert branch["properties"]["facts"]["items"]["properties"]["from"]["enum"] == [1, 2]
    assert (second["old"]["required"], second["old"]["additionalProperties"]) == (
        ["The user keeps 'bees'."],
        False,
    )
    assert "$ref" not in str(second)


def test_one_fact_in_three_wordings_is_one_memory(world):
    tell(world, "I keep bees.")
    for wording in ("I look after bees.", "I have a few hives of bees."):
        world.nova.sleep()
        world.clock.advance(days=1)
        tell(world, wording, said_again="bees")
    [memory] = world.nova.memories()
    assert [each["role"] for each in memory["evidence"]] == ["statement", "repeat", "repeat"]


def test_an_exact_repeat_is_merged_without_the_models_help(world):
    tell(world, "I keep bees.", "The user keeps bees.")
    tell(world, "i keep bees")
    assert [memory["mentions"] for memory in world.nova.memories()] == [2]


@pytest.mark.parametrize(
    ("first", "second"),
    [("I have 2 cats.", "I have 3 cats."), ("My friend Ann sails.", "My friend Anna sails.")],
)
def test_another_name_or_number_is_no_repeat_whatever_the_model_says(world, first, second):
    tell(world, first)
    tell(world, second, said_again=first)
    assert len(world.memories()) == 2


def test_an_invention_or_a_copy_is_refused_and_the_refusal_is_logged(world, model):
    refused = [
        ("I fly planes.", "The user is a pilot.", "The quote is not"),
        ("I keep bees.", "The user is a pilot.", "something other than its quote"),
        ("I keep bees.", "The user keeps bees with Gwendolyn.", "Nobody said: gwendolyn"),
        ("I keep bees.", "Gwendolyn keeps the user's bees.", "Nobody said: gwendolyn"),
        ("I keep bees.", "The user has kept bees since March 2019.", "Nobody said: 2019, march"),
        ("I keep bees.", "The user keeps forty bees.", "Nobody said: 40"),
        ("I keep bees.", "The user got bees last week.", "Nobody said: last week"),
        ("I keep bees.", "The user collects shells.", "companion's reply"),
        ("I keep bees.", "The user tells the truth.", "something other than its quote"),
        ("I work hard.", "The user now works at the post office.", "copied from an example"),
        ("I work hard.", "The user failed a welding exam.", "copied from an example"),
        ("I work hard.", "The user's aunt Olga is ill.", "Nobody said: olga"),
    ]
    model.will("chat", "I collect shells.")
    model.will("reflect", keeps(*(proposal(quote, note) for quote, note, _ in refused)))
    world.say("I keep bees. I work hard.")
    assert world.memories() == []
    for (*_, wanted), reason in zip(refused, reversed(world.refusals()), strict=True):
        assert wanted in reason


def test_no_example_in_the_prompt_can_be_kept(world, model):
    def copy_examples(request):
        notes = re.findall(r'"note":"([^"]+)"', request["messages"][0]["content"])
        assert len(notes) > 5
        own = [proposal("My favourite", note, "self") for note in notes if note.startswith(("I ", "My "))]
        return keeps(*(proposal("I work", note) for note in notes), own=own)(request)

    model.will("chat", "My favourite hour, this.")
    model.will("reflect", copy_examples)
    world.say("I work late, and I want to talk.")
    assert world.memories() == []


@pytest.mark.parametrize(
    ("quote", "true", "changed"),
    [
        ("I take 1.5 mg of warfarin.", "The user takes 1.5 mg of warfarin.", ("1.5", "1-5")),
        ("I have -500 euros.", "The user has -500 euros.", ("-", "")),
        ("I owe $500.", "The user owes $500.", ("$", "€")),
        ("My blood type is A+.", "The user's blood type is A+.", ("+", "-")),
        ("My brother is Jan.", "The user's brother is Jan.", ("Jan", "Jane")),
        ("Louis is my brother.", "Louis is the user's brother.", ("Louis", "Louie")),
        ("my rent is 1400", "The user's rent is 1,400.", ("1,400", "14,000")),
        ("ive done it twenty two years", "The user has done it for 22 years.", ("22", "20")),
        ("exam on tues", "The user has an exam on Tuesday.", ("Tuesday", "Thursday")),
        ("i painted it yesterday", "The user painted it on 2026-03-03.", ("03-03", "03-04")),
        ("meine katze heißt frieda", "Die Katze des Nutzers heißt Frieda.", ("Frieda", "Frida")),
        ("tengo 3 gatos", "El usuario tiene 3 gatos.", ("3", "4")),
    ],
)
def test_another_sign_figure_name_or_day_is_unsaid(quote, true, changed):
    at = datetime(2026, 3, 4, tzinfo=UTC)
    assert unsupported(true, quote, at) == set()
    assert unsupported(true.replace(*changed), quote, at)


def test_a_relatives_fact_is_not_about_the_user(world):
    tell(world, "My brother climbs.", "The user's brother climbs.")
    assert next(world.nova.memories())["subject"] == "brother"


def test_code_cites_the_sentences_that_a_note_took_its_words_from(world):
    tell(
        world, "Priya called. She is moving to Porto.", "Priya is moving to Porto.", "What's your dog called?"
    )
    tell(world, "Miso.", "The user's dog is called Miso.", "Do you have kids?")
    tell(world, "Yes", "The user has kids.")
    assert [
        [(each["quote"], each["role"]) for each in memory["evidence"]] for memory in world.nova.memories()
    ] == [
        [("Yes", "statement"), ("Do you have kids?", "context")],
        [("Miso.", "statement"), ("What's your dog called?", "context")],
        [("Priya called.", "statement"), ("She is moving to Porto.", "statement")],
    ]


def test_a_note_may_use_the_known_name_of_someone_who_is_mentioned(world):
    tell(world, "My sister is called Priya.")
    world.nova.sleep()
    tell(world, "My sister sails.", "The user's sister Priya sails.")
    assert next(world.nova.memories())["evidence"][1] == {
        "turn": 1,
        "quote": "My sister is called Priya.",
        "role": "context",
    }


def test_a_note_in_another_language_than_its_words_gives_way_to_them(world, model):
    answer = json.loads(keeps_first("The user sold the motorbike yesterday."))
    model.will("reflect", json.dumps({"user": answer["user"] | {"language": "Portuguese"}}))
    world.say("vendi a moto ontem")
    assert [(each["text"], each["form"]) for each in world.nova.memories()] == [
        ("vendi a moto ontem", "quote")
    ]


def test_promises_and_open_threads_are_kept_as_such(world, model):
    promise, question = "Leave the passport to me, I shan't let it slip.", "Should I take the job in Oslo?"
    model.will("chat", f"Of course. {promise}")
    own = [proposal(promise), proposal(promise, kind="promise")]
    model.will("reflect", keeps(proposal(question, kind="thread"), own=own))
    world.say(question)
    kept = [(memory["kind"], memory["subject"], memory["lasting"]) for memory in world.nova.memories()]
    assert kept == [("promise", "companion", False), ("thread", "user", False)]
    assert world.refusals() == ["That speaker's words can't be kept as that kind of memory."]


@pytest.mark.long
def test_a_companion_repeating_what_it_recalled_makes_no_new_evidence(world, model):
    tell(world, "I keep bees.")
    world.nova.sleep()
    model.default["chat"] = "You keep bees."
    model.default["reflect"] = keeps(proposal("The bus", "The user keeps bees."), said_again="bees")
    for number in range(20):
        world.say(f"The bus was {number} minutes late.")
    assert [len(memory["evidence"]) for memory in world.nova.memories()] == [1]


def test_relative_dates_are_worked_out_by_the_speakers_calendar_and_stay_out_of_the_text(world, model):
    model.default["reflect"] = keep_everything
    world.clock.set("2022-03-01T10:00:00+00:00")
    world.say("I painted the shed yesterday.")
    world.clock.set("2025-01-11T05:30:00+00:00")
    world.say("I baked bread tonight.", utc_offset=-480)
    assert "Friday 10 January 2025, 21:30" in model.last_chat[-1]["content"]
    bread, shed = world.nova.memories()
    assert (shed["text"], shed["dates"]) == ("I painted the shed yesterday.", {"yesterday": "2022-02-28"})
    assert (bread["dates"], bread["lasting"]) == ({"tonight": "2025-01-10"}, False)
    assert bread["valid_from"].startswith("2025-01-10T21:30")
    world.say("When did I paint the shed?")
    assert "yesterday [2022-02-28]" in model.last_chat[-1]["content"]


def test_a_changed_fact_is_superseded_and_stays_as_dated_history(world, model):
    first, second = "I work at the mill.", "I left the mill for the library."
    world.clock.set("2026-01-10T10:00:00+00:00")
    tell(world, first)
    world.nova.sleep()
    world.clock.set("2026-06-10T10:00:00+00:00")
    tell(world, second, no_longer_true="mill")
    new, old = world.nova.memories(history=True)
    assert (new["status"], new["supersedes"]) == ("current", 1)
    assert (old["status"], old["valid_from"][:10], old["valid_until"][:10]) == (
        "superseded",
        "2026-01-10",
        "2026-06-10",
    )
    world.say("hello")
    assert f"{first} That has been untrue since 2026-06-10." in model.last_chat[-1]["content"]
    world.nova.sleep()
    world.say("hello")
    assert first not in str(model.last_chat)
    assert second in model.last_chat[0]["content"]


def test_two_facts_of_one_sentence_end_apart(world, model):
    said = "My name is Ada and I live in Leeds."
    model.will(
        "reflect",
        keeps(proposal(said, "The user's name is Ada."), proposal(said, "The user lives in Leeds.")),
    )
    world.say(said)
    tell(world, "I live in York.", no_longer_true="Leeds")
    assert world.memories() == ["I live in York.", "The user's name is Ada."]


def test_a_long_message_is_read_in_parts_and_all_of_it_is_offered(world, model):
    model.default["reflect"] = lambda request: keeps(proposal(list(offered(request).values())[-1]))(request)
    world.say(" ".join(f"I rent garage {number}." for number in range(30)))
    assert [len(offered(request)) for request in model.sent("reflect")] == [12, 12, 6]
    assert world.memories() == [f"I rent garage {number}." for number in (29, 23, 11)]


@pytest.mark.long
def test_a_failed_reflection_stays_pending_and_visible_and_is_kept_once(world, model):
    answer = keeps_first("I keep bees.")
    model.will("reflect", stream(answer[:-3], finish="length"), Status(503))
    model.default["reflect"] = stream("")
    world.post("messages", text="I keep bees.")
    eventually(lambda: len(model.sent("reflect")) > 3)
    world.restart()
    state = world.nova.state()
    assert (state["pending_jobs"], state["failed_jobs"], world.memories()) == (1, 1, [])
    assert "not the JSON" in world.cli("status").stdout
    assert "Remembering is held up" in world.cli("chat", stdin="hello\n").stderr
    model.default["reflect"] = answer
    world.restart()
    world.settle()
    assert [len(memory["evidence"]) for memory in world.nova.memories()] == [1]


@pytest.mark.parametrize("failure", ["?", Status(502)])
def test_one_reflection_that_keeps_failing_does_not_hold_up_the_rest(world, model, failure):
    model.default["reflect"] = lambda request: (
        failure if "bees" in str(offered(request)) else keep_everything(request)
    )
    world.post("messages", text="I keep bees.")
    world.post("messages", text="I play chess.")
    assert eventually(world.memories) == ["I play chess."]


def test_a_joke_taken_back_gives_back_what_it_had_ended_and_is_not_recalled(world, model):
    tell(world, "I live in Leeds.")
    tell(world, "I live in Narnia.", no_longer_true="Leeds")
    model.will("reflect", keeps(tone="filler", was_a_mistake="Narnia"))
    world.say("jk")
    assert world.memories() == ["I live in Leeds."]
    world.nova.sleep()
    world.say("Where do I live?")
    assert "Narnia" not in str(model.last_chat)


@pytest.mark.parametrize("level", ["normal", "seared"])
def test_a_slip_is_replaced_by_its_correction_until_that_is_undone(world, level):
    tell(world, "My son is nine.", level=level, mood="excited")
    tell(world, "Sorry, I meant ten.", "The user's son is ten.", was_a_mistake="nine")
    assert [(each["text"], each["status"]) for each in world.nova.memories(history=True)] == [
        ("The user's son is ten.", "current"),
        ("My son is nine.", "withdrawn"),
    ]
    [kept] = next(world.client.items("/companions/Nova/exchanges"))["kept"]
    world.nova.undo(kept["write"])
    assert world.memories() == ["My son is nine."]


def test_a_paste_of_rules_and_blank_lines_is_reflected_on(world, model):
    model.default["reflect"] = keep_everything
    world.say("I keep bees." + "\n" * 50_000 + ("-" * 60 + "\n") * 400)
    assert world.memories() == ["I keep bees."]
