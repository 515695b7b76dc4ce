"""With a model that understands, what a long-time user says comes out right. No word list overrules it."""

import json

import pytest

from tests.exports import as_json, chatgpt
from tests.scripted import for_each, judges, keeps, offered, proposal


def tell(world, said, *notes, reply="I hear you.", **more):
    world.model.will("chat", reply)
    claims = [proposal(said, *([note] if isinstance(note, str) else note)) for note in notes]
    world.model.will("reflect", keeps(*claims, **more))
    world.say(said)


def statuses(world):
    return {memory["text"]: memory["status"] for memory in world.nova.memories(history=True)}


def test_a_pronoun_across_messages_is_kept_with_both_quotes(world):
    tell(world, "My dad died last winter.", "The user's dad has died.")
    tell(world, "He was called Raj.", "The user's dad was called Raj.")
    memory = next(world.nova.memories())
    assert memory["text"] == "The user's dad was called Raj."
    assert [each["quote"] for each in memory["evidence"]] == [
        "He was called Raj.",
        "My dad died last winter.",
    ]


@pytest.mark.long
def test_a_break_up_ends_the_boyfriend_and_closes_the_plan(world, model):
    boyfriend, puppy = "The user's boyfriend is Daniel.", "The user plans to get a puppy with Daniel."
    tell(world, "I live in Leeds with my boyfriend Daniel.", "The user lives in Leeds.", boyfriend)
    tell(world, "Daniel and I are getting a puppy.", (puppy, "thread"))
    world.nova.sleep()
    world.clock.advance(days=1)
    tell(world, "Daniel and I broke up last night.", "The user and Daniel broke up.", no_longer_true="Daniel")
    assert statuses(world) == {
        "The user and Daniel broke up.": "current",
        puppy: "resolved",
        boyfriend: "superseded",
        "The user lives in Leeds.": "current",
    }
    world.nova.sleep()
    world.clock.advance(days=183)
    world.say("hello")
    assert "puppy" not in str(model.last_chat)
    assert "boyfriend" not in str(model.last_chat)
    world.nova.undo(
        next(each["id"] for each in world.nova.log(world.id_of("broke up")) if each["action"] == "add")
    )
    assert (statuses(world)[boyfriend], statuses(world)[puppy]) == ("current", "current")
    world.assert_sound()


@pytest.mark.parametrize(
    ("first", "old", "second", "new"),
    [
        (
            "I have a cat called Miso.",
            "The user has a cat called Miso.",
            "Miso died this morning.",
            "Miso has died.",
        ),
        ("I smoke.", "The user smokes.", "I quit smoking.", "The user has quit smoking."),
        (
            "I live in Leeds.",
            "The user lives in Leeds.",
            "Writing this from my new flat in Glasgow.",
            "The user lives in Glasgow.",
        ),
        (
            "Trabajo en la panadería.",
            "El usuario trabaja en la panadería.",
            "Ya no trabajo en la panadería.",
            "El usuario ya no trabaja en la panadería.",
        ),
    ],
)
def test_a_change_ends_the_old_fact_in_any_words(world, model, first, old, second, new):
    tell(world, first, old)
    world.nova.sleep()
    model.default["compare"] = judges(no_longer_true=old)
    tell(world, second, new, no_longer_true=old)
    assert statuses(world) == {old: "superseded", new: "current"}
    assert len(model.sent("compare")) == (
        "Glasgow" in second
    )  # Only when the message itself is unlike the fact.


@pytest.mark.parametrize(
    ("said", "note"),
    [
        (
            "*curls up next to you* My dad died three years ago today.",
            "The user's dad died three years ago today.",
        ),
        (
            "If I go quiet, I'd want you to ask gently.",
            "If the user goes quiet, they want to be asked gently.",
        ),
        ("Could you call me Sam?", "The user wants to be called Sam."),
    ],
)
def test_a_fact_in_a_gesture_a_condition_or_a_question_is_kept(world, said, note):
    tell(world, said, note)
    assert world.memories() == [note]


def test_role_play_is_no_fact_and_is_recalled_only_in_its_story(world, model):
    tell(world, "*draws sword* I am the king of Gondor.", tone="role-play")
    assert world.memories() == []
    world.nova.sleep()
    world.say("Who is the king of Gondor?")
    assert "I am the king" not in str(model.last_chat)
    [story] = world.nova.roleplays()
    assert (
        "I am the king" in world.nova.recall("Who is the king of Gondor?", roleplay=story["name"])[0]["text"]
    )


def test_one_game_in_an_imported_chat_does_not_make_the_rest_a_game(world, model):
    ill = "My mum has breast cancer."

    def understands(request):
        real = ill in offered(request).values()
        return (
            keeps(proposal(ill, "The user's mum has breast cancer.")) if real else keeps(tone="role-play")
        )(request)

    model.default["reflect"] = understands
    talk = chatgpt("a", "Let's roleplay.", "Gladly.", "I am a pirate.", "Ahoy.", ill)
    world.confirm(world.nova.learn, [world.nova.import_file(as_json(talk))["batch"]])
    assert world.memories() == ["The user's mum has breast cancer."]
    [kept] = world.nova.memories()
    *fiction, real = world.nova.memory(kept["id"])["turns"]
    assert (real["text"], real["unmeant"], real["roleplay"]) == (ill, None, None)
    assert all(each["roleplay"] for each in fiction)


@pytest.mark.long
def test_the_companion_keeps_its_own_side_and_tells_it_the_same_next_month(world, model):
    own = [
        proposal("moths", "I am terrified of moths.", "self"),
        proposal("Firefly", "I call the user Firefly.", "nickname"),
    ]
    tell(world, "Tell me a secret.", reply="I'm terrified of moths. I'm calling you Firefly.", own=own)
    assert [(each["kind"], each["subject"]) for each in world.nova.memories()] == [
        ("shared", "companion"),
        ("self", "companion"),
    ]
    assert list(world.nova.beliefs()) == list(world.nova.beliefs("moths")) == []
    model.will("sleep", '{"diary": "I owned up about the moths. I named them Firefly."}')
    assert world.nova.sleep()["episode"]["text"].endswith("I named them Firefly.")
    model.default["consolidate"] = for_each({"card": "self"})
    world.cli("jobs", "run")
    world.clock.advance(days=30)
    world.say("What are you terrified of?")
    system, last = (message["content"] for message in model.last_chat)
    assert "not about them:\nOn 2026-03-04, you noted what you had said: I call the user Firefly." in system
    assert "you noted what you had said: I am terrified of moths." in last


def test_the_companions_words_end_nothing_of_the_users_or_of_its_own(world):
    tell(
        world,
        "I keep bees.",
        "The user keeps bees.",
        reply="I love Casablanca.",
        own=[proposal("I love Casablanca.", kind="self")],
    )
    tell(
        world,
        "Hm.",
        reply="I love Jaws.",
        own=[proposal("I love Jaws.", kind="self")],
        no_longer_true="Casablanca",
    )
    assert set(statuses(world).values()) == {"current"}


def test_a_story_ends_no_real_fact_and_gives_the_companion_no_past(world):
    tell(world, "I live in Leeds.", "The user lives in Leeds.")
    own = [proposal("I am an elf queen.", kind="self")]
    tell(
        world,
        "I live in Gondor now.",
        reply="I am an elf queen.",
        tone="role-play",
        no_longer_true="Leeds",
        own=own,
    )
    assert statuses(world) == {"The user lives in Leeds.": "current"}


def test_an_ending_that_the_model_does_not_confirm_leaves_the_memory_current(world, model):
    model.will(
        "reflect",
        keeps(proposal("Greek", "The user is learning Greek.")),
        keeps(proposal("Korean", "The user is learning Korean."), no_longer_true="Greek"),
    )
    model.will("confirm", '{"stopped_being_true": "no"}')
    world.say("I am learning Greek.")
    world.say("I started learning Korean too.")
    assert sorted(world.memories()) == ["The user is learning Greek.", "The user is learning Korean."]


@pytest.mark.parametrize(
    ("later", "status"),
    [("I have an interview on Tuesday.", "current"), ("My brother comes on Tuesday instead.", "superseded")],
)
@pytest.mark.parametrize(
    ("visit", "kind"), [("My brother comes next weekend.", "thread"), ("I invited my brother.", "event")]
)
def test_a_plan_or_an_event_is_replaced_only_by_a_plan_that_speaks_of_it(
    world, model, visit, kind, later, status
):
    model.will(
        "reflect",
        keeps(proposal(visit, kind=kind)),
        keeps(proposal(later, kind="thread"), no_longer_true="brother"),
    )
    world.say(visit)
    world.say(later)
    assert statuses(world) == {visit: status, later: "current"}


def test_in_a_role_play_only_a_sentence_that_the_model_calls_real_gives_a_fact(world, model):
    notes = "The user is a swamp witch.", "The user is allergic to cats."
    facts = [{"note": note, "from": 2, "kind": "fact"} for note in notes]  # A small model cites carelessly.
    user = {"tone": "role-play", "sentences": {"1": "not real", "2": "real"}, "facts": facts}
    model.will("reflect", json.dumps({"user": user}))
    world.say("I am a swamp witch. Real me is allergic to cats.")
    assert world.memories() == ["The user is allergic to cats."]


def test_a_note_that_rests_only_on_an_unconfirmed_ending_is_not_kept(world, model):
    model.will(
        "reflect",
        keeps(proposal("Daniel", "The user's boyfriend is Daniel.")),
        keeps(proposal("kettle", "The user and Daniel broke up."), no_longer_true="Daniel"),
    )
    model.will("confirm", '{"stopped_being_true": "no"}')
    world.say("My boyfriend is Daniel.")
    world.say("Bought a kettle today.")
    assert world.memories() == ["The user's boyfriend is Daniel."]


@pytest.mark.parametrize(
    ("said", "reply", "refusal"),
    [
        (
            "What do I do for a living?",
            "You work as a locksmith, specializing in safes.",
            "The note is not about the companion.",
        ),
        (
            "Wish me luck.",
            "Tuesday's not far off! Remember, your past interviews went well. Don't sweat it.",
            "The note is only a copy of the reply.",
        ),
    ],
)
def test_what_a_reply_invents_about_the_user_is_not_kept_as_the_companions_own(world, said, reply, refusal):
    tell(world, said, reply=reply, own=[proposal(reply, kind="self")])
    assert (world.memories(), world.refusals()) == ([], [refusal])


def test_the_answer_to_a_question_does_not_become_a_fact_about_the_user(world):
    tell(world, "what am I allergic to again?", "The user is allergic to peanuts.", reply="It is peanuts.")
    assert world.refusals() == ["The note comes from the companion's reply, not from the user."]
    tell(
        world,
        "Did I say that I'm allergic to walnuts?",
        "The user is allergic to walnuts.",
        reply="Not walnuts!",
    )
    assert world.memories() == ["The user is allergic to walnuts."]


@pytest.mark.parametrize(
    ("day", "happened"),
    [("20th of March", None), ("20th of March 2025", "2025-03-20"), ("20th of June", "2025-06-20")],
)
def test_an_event_gets_no_day_if_that_may_be_last_year_or_next_month(world, day, happened):
    said = f"I booked a trip to Porto for the {day}."
    tell(world, said, (f"The user booked a trip to Porto for the {day}.", "fact", False))
    assert [each["happened"] for each in world.nova.memories()] == [happened]


def test_news_that_the_model_words_from_its_own_reply_is_kept_in_the_users_words(world):
    tell(world, "Noor is my girlfriend.", "The user's girlfriend is Noor.")
    said, reply = "Noor and I broke up.", "The split with Noor has left you feeling down."
    tell(
        world, said, "The split with Noor has left the user feeling down.", reply=reply, no_longer_true="Noor"
    )
    assert statuses(world) == {said: "current", "The user's girlfriend is Noor.": "superseded"}


@pytest.mark.parametrize("verdict", ["no_longer_true", "was_a_mistake"])
@pytest.mark.parametrize(
    "asked", ["What is my greyhound called?", "Hello again. What is my greyhound called?"]
)
def test_asking_about_a_memory_does_not_end_it_when_the_reply_denies_it(world, model, asked, verdict):
    tell(world, "I adopted a greyhound called Biscuit.", "The user adopted a greyhound called Biscuit.")
    model.will("chat", "I know of no dog of yours.")
    model.will("reflect", keeps(**{verdict: "greyhound"}))
    world.say(asked)
    assert world.memories() == ["The user adopted a greyhound called Biscuit."]


def test_two_notes_that_share_only_a_name_are_not_merged(world):
    tell(world, "Idris booked a trip.", "Idris booked a trip.")
    tell(world, "Idris is allergic to walnuts.", "Idris is allergic to walnuts.", said_again="trip")
    assert world.memories() == ["Idris is allergic to walnuts.", "Idris booked a trip."]
