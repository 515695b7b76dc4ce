"""The model proposes, and code decides."""

import pytest

from clankad.mind.reading import restates
from tests.scripted import Status, keep_everything, keeps, offered, proposal, stream
from tests.world import eventually


def tell(world, text, note="", reply="I hear you.", **proposed):
    world.model.will("chat", reply)
    world.model.will("reflect", keeps(proposal(proposed.pop("quote", text), note, **proposed)))
    world.say(text)


def test_a_memory_has_its_quote_its_turn_and_a_log_entry(world, model):
    tell(
        world,
        "Hello! I don't eat “red meat”.",
        "The user doesn't eat red meat.",
        quote="eat 'RED meat'",
        kind="preference",
    )
    [memory] = world.nova.memories()
    assert (memory["kind"], memory["text"]) == ("preference", "The user doesn't eat red meat.")
    assert memory["evidence"] == [{"turn": 1, "quote": "I don't eat “red meat”."}]
    [write] = world.nova.log()
    assert (write["actor"], write["action"], write["before"], write["turn"]) == (
        "reflection",
        "add",
        None,
        1,
    )
    assert write["after"]["text"] == memory["text"]
    request = model.sent("reflect")[0]
    assert "You are Nova" in request["messages"][0]["content"]
    assert "tools" not in request


def test_one_fact_in_three_wordings_is_one_memory_and_filler_is_none(world, model):
    tell(world, "I keep bees.")
    for wording in ("I look after bees.", "I have a few hives of bees."):
        world.nova.sleep()
        world.clock.advance(days=1)
        tell(world, wording, same_as=1)
    model.default["reflect"] = keeps(proposal("ok"), proposal("brb"))
    for filler in ("ok", "brb", "hahaha, thanks!", "What do I keep?"):
        world.say(filler)
    [memory] = world.nova.memories()
    assert len(memory["evidence"]) == 3
    assert len(model.sent("reflect")) == 3


def test_an_exact_repeat_is_merged_without_the_models_help(world):
    tell(world, "I keep bees.", "The user keeps bees.")
    tell(world, "i keep bees")
    assert [memory["mentions"] for memory in world.nova.memories()] == [2]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("I like cats.", "I like dogs."),
        ("I like cats.", "I don't like cats."),
        ("My son has asthma.", "My daughter has asthma."),
        ("I have 2 cats.", "I have 3 cats."),
        ("I smoke.", "I used to smoke."),
        ("I love my job.", "I lost my job."),
        ("I'm on my medication.", "I'm off my medication."),
    ],
)
def test_different_facts_are_not_merged_whatever_the_model_says(world, first, second):
    tell(world, first)
    tell(world, second, same_as=1)
    assert len(world.memories()) == 2


@pytest.mark.parametrize(
    ("quote", "note", "reason"),
    [
        ("I fly planes.", "The user is a pilot.", "The quote is not"),
        ("I keep bees.", "The user is a pilot.", "something other than its quote"),
        ("I keep bees.", "The user keeps bees with Gwendolyn.", "Nobody said: gwendolyn"),
        ("I keep bees.", "The user has kept bees since March 2019.", "Nobody said: 2019, march"),
        ("I keep bees.", "The user keeps forty bees.", "Nobody said: forty"),
        ("I collect shells.", "The user collects shells.", "The quote is not"),
        ("You tell the truth, kindly", "The user tells the truth.", "The quote is not"),
        ("", "The user keeps bees.", "The quote is not"),
    ],
)
def test_an_invented_fact_is_refused_and_the_refusal_is_logged(world, quote, note, reason):
    tell(world, "I keep bees.", note, reply="I collect shells.", quote=quote)
    assert world.memories() == []
    [refusal] = world.refusals()
    assert reason in refusal


@pytest.mark.parametrize(
    ("said", "note"),
    [
        ("My brother climbs.", "The user climbs."),
        ("My brother loves that I climb.", "The user's brother climbs."),
        ("I don't like cats.", "The user likes cats."),
        ("I lived in Paris.", "The user lives in Paris."),
        ("I might move to York.", "The user is moving to York."),
        ("Tom owes me money.", "The user owes Tom money."),
        ("I moved from Leeds.", "The user moved to Leeds."),
        ("I have a cat.", "The user is a cat."),
        ("I got a cat.", "The user is a cat."),
        ("Their dog died.", "The user's dog died."),
        ("My ex tells everyone I am lazy and I am an alcoholic.", "The user is an alcoholic."),
        ("I keep bees.", "The user keeps bees and goats."),
    ],
)
def test_a_note_that_bends_its_quote_gives_way_to_the_quote(world, said, note):
    tell(world, said, note)
    assert world.memories() == [f'The user said: "{said}"']
    assert len(world.refusals()) == 1


def test_a_relatives_fact_is_not_about_the_user(world):
    tell(world, "My brother climbs.", "The user climbs.")
    assert next(world.nova.memories())["subject"] == "brother"


@pytest.mark.parametrize(
    "text",
    [
        "If I were a pilot, I'd fly home.",
        "I'm a pilot. Just kidding!",
        "Let's pretend. I am a pilot.",
        "Am I a pilot?",
        "I'm a pilot. Not really, no.",
        "I dreamt last night. I was a pilot.",
        "*I board my plane*",
        "Help translate this into French:\nI am a pilot.",
        "\n> I am a pilot.",
        '"Oh no. I am a pilot. Oh well."',
    ],
)
def test_what_was_not_meant_is_not_kept(world, model, text):
    model.default["reflect"] = keep_everything
    world.say(f"I keep bees. {text}")
    assert world.memories() == ['The user said: "I keep bees."']


def test_a_sentence_that_leans_on_another_keeps_its_context(world):
    tell(
        world,
        "Priya called. She is moving to Porto.",
        quote="She is moving to Porto.",
        reply="What's your dog called?",
    )
    tell(world, "Miso.")
    assert world.memories() == [
        'Asked "What\'s your dog called?", the user said: "Miso."',
        'The user said: "Priya called. She is moving to Porto."',
    ]


def test_promises_and_open_threads_are_kept_as_such(world, model):
    promise = "I'll remind you about the passport."
    model.will("chat", f"Of course. {promise}")
    question = "Should I take the job in Oslo?"
    model.will(
        "reflect",
        keeps(proposal(promise), proposal(promise, kind="promise"), proposal(question, kind="thread")),
    )
    world.say(question)
    kept = [(memory["kind"], memory["subject"], memory["lasting"]) for memory in world.nova.memories()]
    assert kept == [("thread", "user", False), ("promise", "companion", False)]
    assert world.refusals() == ["This sentence can only be a promise."]


def test_a_companion_repeating_what_it_recalled_makes_no_new_evidence(world, model):
    tell(world, "I keep bees.")
    world.nova.sleep()
    model.default["chat"] = "You keep bees. I promise that you keep bees."
    model.default["reflect"] = keeps(
        proposal("I keep bees."), proposal("I promise that you keep bees.", kind="promise")
    )
    for number in range(50):
        world.say(f"The bus was {number} minutes late.")
    assert [len(memory["evidence"]) for memory in world.nova.memories()] == [1]


def test_relative_dates_are_pinned_by_the_speakers_own_calendar(world, model):
    model.default["reflect"] = keep_everything
    world.clock.set("2022-03-01T10:00:00+00:00")
    world.say("I painted the shed yesterday.")
    world.clock.set("2025-01-11T05:30:00+00:00")
    world.say("I baked bread tonight.", utc_offset=-480)
    assert "Friday 10 January 2025, 21:30" in model.last_chat[-1]["content"]
    bread, shed = world.nova.memories()
    assert "yesterday [2022-02-28]" in shed["text"]
    assert "tonight [2025-01-10]" in bread["text"]
    assert bread["valid_from"].startswith("2025-01-10T21:30")
    assert not bread["lasting"]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("I work at the mill.", "I left the mill for the library."),
        ("I live in Leeds.", "I live in York."),
        ("I eat meat.", "I don't eat meat."),
        ("I have two cats.", "I have three cats now."),
        ("I work at the mill.", "I quit the mill, for good."),
        ("I live in Leeds.", "I moved from Leeds to York."),
        ("The wedding is in Lisbon.", "Actually the wedding is in Porto."),
    ],
)
def test_a_changed_fact_is_superseded_and_stays_as_dated_history(world, model, first, second):
    world.clock.set("2026-01-10T10:00:00+00:00")
    tell(world, first)
    world.nova.sleep()
    world.clock.set("2026-06-10T10:00:00+00:00")
    tell(world, second, replaces=1)
    assert offered(model.sent("reflect")[-1])["replaces"]["enum"] == [0, 1]
    new, old = world.nova.memories(history=True)
    assert (new["status"], new["supersedes"]) == ("current", 1)
    assert (old["status"], old["valid_from"][:10], old["valid_until"][:10]) == (
        "superseded",
        "2026-01-10",
        "2026-06-10",
    )
    supersession = next(write for write in world.nova.log() if write["action"] == "supersede")
    assert (supersession["before"]["status"], supersession["after"]["status"]) == ("current", "superseded")
    world.say("hello")
    assert f'"{first}" That has been untrue since 2026-06-10.' in model.last_chat[-1]["content"]
    world.nova.sleep()
    world.say("hello")
    assert first not in str(model.last_chat)
    assert second in model.last_chat[0]["content"]


def test_older_words_that_arrive_late_never_override_a_newer_fact(world):
    world.clock.set("2026-06-10T10:00:00+00:00")
    tell(world, "I left the mill for the library.")
    world.clock.set("2026-01-10T10:00:00+00:00")
    tell(world, "I work at the mill.", replaces=1)
    assert world.memories() == ['The user said: "I left the mill for the library."']
    assert len(world.memories(history=True)) == 2


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("I teach at the school.", "I also run the school's chess club."),
        ("I live in Leeds.", "I left my umbrella in Leeds."),
        ("I work at the mill.", "I will never quit the mill."),
        ("I work at the mill.", "I never quit the mill."),
        ("I work at the mill.", "I might quit the mill."),
        ("I work at the mill.", "I left the mill early today."),
        ("I have a dog called Rex.", "I lost Rex's leash."),
        ("I live in Porto.", "I left Porto for the weekend."),
        ("I drink coffee.", "I don't drink coffee after six."),
        ("I keep bees.", "I actually love my bees."),
        ("My name is Ada but I live in Leeds.", "I live in York."),
        ("I like cats.", "I like dogs."),
        ("I live in Leeds.", "My sister moved from Leeds."),
    ],
)
def test_a_true_fact_is_not_retired_whatever_the_model_says(world, first, second):
    tell(world, first)
    tell(world, second, replaces=1)
    assert len(world.memories()) == 2
    assert world.refusals() == ["Nothing said shows that the old memory has ended."]


def test_facts_joined_by_and_are_kept_apart_so_that_one_can_end(world):
    tell(world, "My name is Ada and I live in Leeds.")
    tell(world, "I live in York.", replaces=2)
    assert world.memories() == ['The user said: "I live in York."', 'The user said: "My name is Ada"']


@pytest.mark.parametrize(
    ("text", "statement"),
    [
        ("When I was ten my father died.", "When I was ten my father died."),
        ("Make sure you remember I'm allergic to peanuts.", "I'm allergic to peanuts."),
        ("My name is Ada, what's yours?", "My name is Ada"),
        ("I run a roleplay club. I'm diabetic.", "I'm diabetic."),
        ("A few things about me:\nI keep bees.", "I keep bees."),
    ],
)
def test_a_statement_in_disguise_is_still_offered(world, text, statement):
    tell(world, text, quote=statement)
    [memory] = world.memories()
    assert statement in memory


def test_a_failed_reflection_stays_pending_and_visible_and_is_kept_once(world, model):
    answer = keeps(proposal("I keep bees."))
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
    assert eventually(world.memories) == ['The user said: "I play chess."']


@pytest.mark.parametrize(
    "messages",
    [
        ["If I ran a zoo I'd free the wolves."],
        ["Say I'm a surgeon.", "In that scenario I hate blood."],
        ["Oh great, I just love being on hold all day."],
        ["sure, because i'm a famous tenor"],
        ["I adore Mondays 🙄"],
        ["Ah yes, queueing is my favourite sport."],
        ["With wings, I'd nest on the cathedral."],
        ["Suppose I'm a judge.", "Now I also take bribes."],
        ["Can we do a story where you're a dragon?", "I am the last knight of the realm."],
        ["Let's pretend we're spies.", "I live in Vienna.", "My name is Falcon."],
        ["*draws a sword and climbs the wall* I am the lost heir."],
        ["I'm a pilot.", "lol just kidding"],
        ['"I own this town!"'],
    ],
)
def test_what_is_not_meant_is_not_kept_even_by_a_model_that_keeps_everything(world, model, messages):
    model.default["reflect"] = keep_everything
    for text in messages:
        world.say(text)
    assert world.memories() == []


def test_a_game_ends_when_the_user_says_so(world, model):
    model.default["reflect"] = keep_everything
    for text in ("Let's pretend we're spies.", "I live in Vienna.", "Okay, back to reality.", "I keep bees."):
        world.say(text)
    assert world.memories()[0] == 'The user said: "I keep bees."'
    assert "Vienna" not in str(world.memories())


def test_a_joke_taken_back_gives_back_what_it_had_ended(world):
    tell(world, "I live in Leeds.")
    tell(world, "I live in Narnia.", replaces=1)
    world.say("jk")
    assert world.memories() == ['The user said: "I live in Leeds."']


def test_a_slip_is_replaced_by_its_correction_in_context(world, model):
    model.default["reflect"] = keep_everything
    world.say("I keep bees. My son is nine.")
    world.say("Sorry, I meant ten.")
    assert world.memories() == [
        'Correcting "My son is nine.", the user said: "Sorry, I meant ten."',
        'The user said: "I keep bees."',
    ]


@pytest.mark.parametrize("note", ["the user", "A true statement about the user.", "The user sails."])
def test_an_empty_or_misplaced_note_does_not_lose_its_quote(world, note):
    tell(world, "I keep bees. I sail.", note, quote="I keep bees.")
    assert world.memories() == ['The user said: "I keep bees."']


@pytest.mark.parametrize(
    "after",
    [
        ["My bad, I was making tea."],
        ["I meant to tell you, my sister got a dog."],
        ["My boss is a vampire.", "jk"],
    ],
)
def test_an_everyday_phrase_withdraws_nothing_true(world, model, after):
    model.default["reflect"] = keep_everything
    for text in ("I am allergic to peanuts.", *after):
        world.say(text)
    assert 'The user said: "I am allergic to peanuts."' in world.memories()
    assert "Correcting" not in str(world.memories())


@pytest.mark.parametrize(
    "before", ["My character in the game is an elf.", "You can be a real pain.", "Oh great, thanks."]
)
def test_an_everyday_phrase_starts_no_game(world, model, before):
    model.default["reflect"] = keep_everything
    world.say(before)
    world.say(f"{before} I keep bees.")
    assert 'The user said: "I keep bees."' in world.memories()


def test_a_joke_takes_back_only_the_last_thing_said_and_is_recalled_as_one(world, model):
    model.default["reflect"] = keep_everything
    world.say("I keep bees. My boss is a vampire.")
    world.say("jk")
    assert world.memories() == ['The user said: "I keep bees."']
    world.nova.sleep()
    world.say("Is my boss a vampire?")
    assert "was a joke" in model.last_chat[-1]["content"]


def test_a_slip_is_mended_even_if_it_was_seared_and_the_model_notes_nothing(world, model):
    model.will("reflect", keeps(proposal("My mother died.", level="seared"), mood="sad"))
    world.say("My mother died.")
    world.say("Sorry, I meant my grandmother died.")
    assert [text.partition(",")[0] for text in world.memories()] == ['Correcting "My mother died."']


def test_a_paste_of_rules_and_blank_lines_is_reflected_on(world, model):
    model.default["reflect"] = keep_everything
    world.say("I keep bees." + "\n" * 50_000 + ("-" * 60 + "\n") * 400)
    assert world.memories() == ['The user said: "I keep bees."']


def test_a_muddled_day_is_mended_and_a_parting_ends_a_courtship(world):
    tell(world, "I swim on Mondays.")
    tell(world, "oops, it's Fridays")
    tell(world, "I'm dating Sam.")
    tell(world, "Sam left, so I'm single again.", replaces=3)
    assert [memory["evidence"][0]["quote"] for memory in world.nova.memories()] == [
        "Sam left, so I'm single again.",
        "oops, it's Fridays",
    ]


@pytest.mark.parametrize(
    ("quote", "true", "changed"),
    [
        ("I take 1.5 mg of warfarin.", "The user takes 1.5 mg of warfarin.", ("1.5", "1-5")),
        ("I have -500 euros.", "The user has -500 euros.", ("-", "")),
        ("I owe $500.", "The user owes $500.", ("$", "€")),
        ("My blood type is A+.", "The user's blood type is A+.", ("+", "-")),
        ("My brother is Jan.", "The user's brother is Jan.", ("Jan", "Jane")),
        ("Louis is my brother.", "Louis is the user's brother.", ("Louis", "Louie")),
    ],
)
def test_a_note_with_another_sign_figure_or_name_is_no_restatement(quote, true, changed):
    assert restates(true, quote)
    assert not restates(true.replace(*changed), quote)
