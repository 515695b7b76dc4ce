"""Recall by keyword. test_real.py has the embedder."""

import itertools

import pytest

THINGS = "kettle ladder bicycle lantern wardrobe mirror teapot hammock compass anvil".split()
COLOURS = "red green blue yellow black white purple orange grey brown".split()


def hundred_facts(world):
    for colour, thing in itertools.islice(itertools.product(COLOURS, THINGS), 99):
        world.nova.remember(f"I own a {colour} {thing}", lasting=False)
    world.nova.remember("I play the oboe", lasting=False)


def recalled(world, query):
    return [hit["text"] for hit in world.nova.recall(query)]


@pytest.mark.long
def test_small_talk_recalls_nothing_and_a_question_recalls_its_answer(world, model):
    hundred_facts(world)
    world.say("morning!")
    assert "2026-03-04" not in str(model.last_chat)
    assert recalled(world, "what instrument do I play?") == ["I play the oboe"]


def test_something_said_is_found_dated_even_if_the_model_kept_nothing(world, model):
    world.say("I buried the spare key under the rosemary yesterday.")
    world.nova.sleep()
    world.clock.advance(days=30)
    reply = world.say("Where did I bury that key?")
    sent = model.last_chat[-1]["content"]
    assert "Friday 3 April 2026" in sent
    assert "2026-03-04" in sent
    assert "under the rosemary yesterday [2026-03-03]" in sent
    [hit] = world.nova.why(reply["turn"])["recalled"]
    assert (hit["source"], hit["id"]) == ("turn", 1)


@pytest.mark.long
def test_a_question_asked_often_does_not_crowd_out_its_answer(world):
    world.say("The wedding is going to be in Lisbon, down by the river.")
    for _ in range(45):
        world.nova.say("Where is the wedding?")
    assert "Lisbon" in recalled(world, "Where is the wedding?")[0]


def test_a_denial_is_not_a_duplicate_of_what_it_denies(world):
    world.say("I take insulin.")
    world.say("I don't take insulin.")
    assert len(recalled(world, "insulin")) == 2


@pytest.mark.long
def test_the_part_of_a_long_turn_that_matches_is_the_part_recalled(world, model):
    world.say("The walk was long and wet. " * 100 + "The key is under the rosemary.")
    world.nova.sleep()
    world.say("What was under the rosemary?")
    assert "The key is under the rosemary." in model.last_chat[-1]["content"]


def test_lasting_facts_are_in_view_whatever_is_said(world, model):
    world.nova.remember("My name is Ada")
    for colour, thing in itertools.product(COLOURS[:4], THINGS):
        world.nova.remember(f"I own a {colour} {thing}")
    world.nova.remember("I am allergic to walnuts")
    reply = world.say("morning!")
    assert "My name is Ada" in model.last_chat[0]["content"]
    assert "walnuts" in model.last_chat[0]["content"]
    assert world.nova.why(reply["turn"])["standing"][0]["text"] == "My name is Ada"


def test_the_recall_window_trait_applies_without_a_restart(world, model):
    world.nova.remember("The oboe needs a new reed")
    world.say("oboe reed?")
    world.say("how much would that cost?")
    assert "new reed" in model.last_chat[-1]["content"]
    world.edit_soul("recall_window = 2", "recall_window = 1")
    world.say("oboe reed?")
    world.say("how much would that cost?")
    assert "new reed" not in model.last_chat[-1]["content"]


@pytest.mark.parametrize(
    ("stored", "queries"),
    [
        ("週末は京都で猫と散歩した", ["京都", "猫"]),
        ("Zoë works at the Café Müller", ["zoe", "CAFE muller"]),
        ("मुझे किताबें पसंद हैं", ["किताबें"]),
        ("ฉันชอบกินข้าวผัด", ["ข้าวผัด"]),
    ],
)
def test_any_script_is_found_by_keyword(world, stored, queries):
    world.nova.remember(stored)
    world.nova.remember("東北で犬を見た")
    for query in queries:
        assert recalled(world, query) == [stored]


def test_punctuation_in_a_query_is_plain_words(world):
    world.nova.remember("My half-read book is by the tea")
    for query in ("where's my half-read book?", 'note: "tea', "book NEAR(tea"):
        assert recalled(world, query) == ["My half-read book is by the tea"]
    for query in ("(AND", "*waves*", "???", "", "\x00", "'); DROP TABLE turns; --"):
        assert recalled(world, query) == []


@pytest.mark.long
def test_without_the_embedding_model_keywords_work_and_status_says_so(world):
    world.configure(embedder={"enabled": True, "model": "nobody/nothing"})
    assert "Downloading the embedding model nobody/nothing" in world.say("I play the oboe.")["notices"][0]
    assert recalled(world, "oboe") == ["I play the oboe."]
    assert "keyword only" in world.cli("status").stdout


def test_an_answer_is_recalled_for_its_own_question_not_for_its_conversation(world, model):
    model.default["chat"] = "What did you have for lunch?"
    world.say("Volcanoes form over hot spots.")
    world.say("A cheese sandwich.")
    assert recalled(world, "How do volcanoes form?") == ["Volcanoes form over hot spots."]
    assert "A cheese sandwich." in recalled(world, "my lunch")


@pytest.mark.parametrize(
    ("stored", "query"),
    [
        ("In 2019 I moved to Lisbon.", "What happened in 2019?"),
        ("My surgery was on 3 March 2024.", "March 2024"),
        ("My back is better.", "How is my back?"),
        ("I fed the bees.", "What did we talk about today?"),
        ("أعيش مع أُمِّي", "أمي"),
    ],
)
def test_a_date_or_an_everyday_word_can_be_what_is_asked_after(world, stored, query):
    world.say(stored)
    assert stored in [hit["text"] for hit in world.post("recall", query=query).json()["items"]]


def test_small_talk_with_its_name_or_after_a_question_recalls_nothing(world, model):
    world.say("Nova, I went to the zoo and I love it.")
    world.nova.sleep()
    assert recalled(world, "Nova, how's it going?") == recalled(world, "thanks, I love you") == []
    world.say("The zoo?")
    world.say("ok")
    assert "zoo" not in model.last_chat[-1]["content"]


@pytest.mark.parametrize(
    "pair",
    [
        [
            f"My daughter {name} goes to the school on Mill Road and owes pounds to a friend."
            for name in ("Emma", "Lucy")
        ],
        ["Tom owes Sam fifty pounds.", "Sam owes Tom fifty pounds."],
    ],
)
def test_facts_that_differ_by_a_name_or_its_place_are_no_repeats(world, pair):
    for text in pair:
        world.say(text)
    assert sorted(recalled(world, "who owes pounds?")) == sorted(pair)


def test_news_told_as_a_question_does_not_sink(world):
    world.say("Can you believe Kofi got a job?")
    assert world.nova.recall("Kofi")[0]["factors"]["question"] == 1
