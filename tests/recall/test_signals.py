"""Each signal changes the order, and stops doing so when it is switched off."""

import math
from datetime import datetime

import pytest

from clankad.text.periods import period_in
from tests.archive.test_archive import bring, message

pytestmark = pytest.mark.long

NOW = datetime.fromisoformat("2026-03-04T00:30:00+09:00")


@pytest.mark.parametrize(
    ("query", "start", "end"),
    [
        ("what did I say yesterday?", "2026-03-03", "2026-03-04"),
        ("last month", "2026-02-01", "2026-03-01"),
        ("three weeks ago", "2026-02-09", "2026-02-16"),
        ("last Wednesday", "2026-02-25", "2026-02-26"),
        ("on Thursday", "2026-02-26", "2026-02-27"),
        ("last weekend", "2026-02-28", "2026-03-02"),
        ("last March", "2025-03-01", "2025-04-01"),
        ("in March 2024", "2024-03-01", "2024-04-01"),
        ("in june", "2025-06-01", "2025-07-01"),
        ("on 8th May, 2023", "2023-05-08", "2023-05-09"),
        ("on May 8,2023", "2023-05-08", "2023-05-09"),
        ("2023-05-08", "2023-05-08", "2023-05-09"),
        ("in 2021", "2021-01-01", "2022-01-01"),
    ],
)
@pytest.mark.quick
def test_a_time_is_read_by_the_users_calendar(query, start, end):
    period = period_in(query, NOW)
    assert (period.start.isoformat(), period.end.isoformat()) == (
        f"{start}T00:00:00+09:00",
        f"{end}T00:00:00+09:00",
    )


@pytest.mark.parametrize("query", ["next June", "I may go", "31 February 2024", "in 2031", "2048 is a game"])
@pytest.mark.quick
def test_other_words_are_no_time(query):
    assert period_in(query, NOW) is None


def apart(*texts, **fields):
    return [message(text, conversation=text, **fields) for text in texts]


@pytest.mark.parametrize(
    ("signal", "query", "wanted", "others"),
    [
        ("speaker", "what do I bake?", apart("bake rye"), apart("bake oat cakes", role="assistant")),
        ("speaker", "what do you bake?", apart("bake rye", role="assistant"), apart("bake oat cakes")),
        (
            "speaker",
            "Bo's baking",
            apart("bake rye", speaker="Bo Lee"),
            apart("bake oat cakes", speaker="Al"),
        ),
        (
            "time",
            "baking last month",
            apart("bake rye", at="2026-02-10T10:00Z"),
            apart("bake oat cakes", at="2025-02-10T10:00Z"),
        ),
        ("telling", "baking", apart("I bake rye"), apart("they bake oats")),
        ("when", "when did I bake?", apart("bake rye yesterday"), apart("bake oat cakes")),
        ("length", "baking", apart("bake rye with seeds"), apart("bake")),
        (
            "neighbours",
            "baking on Sundays",
            [message("Sundays, you ask"), message("bake rye")],
            apart("bake oat cakes"),
        ),
    ],
)
def test_a_signal_lifts_the_right_turn(world, signal, query, wanted, others):
    def scores():
        by_text = {hit["text"]: hit["score"] for hit in world.nova.search(query)}
        return by_text[wanted[-1]["text"]], by_text[others[0]["text"]]

    bring(world, *wanted, *others)
    right, wrong = scores()
    assert right > wrong
    world.configure(recall={"signals_off": [signal]})
    right, wrong = scores()
    assert right <= wrong


@pytest.mark.quick
def test_a_question_that_is_only_a_time_finds_what_was_said_then(world):
    bring(world, *apart("rye", at="2026-03-03T23:30+01:00"), *apart("oats", at="2026-03-03T23:30Z"))
    for offset, wanted in ((60, ["rye"]), (0, ["oats", "rye"])):
        hits = world.post("archive/search", query="what did I say yesterday?", utc_offset=offset).json()[
            "items"
        ]
        assert [hit["text"] for hit in hits] == wanted


def test_hundreds_of_copies_of_one_text_do_not_hide_another(world):
    copies = [message("Baking bread again!", conversation=number) for number in range(2500)]
    bring(world, message("Baking with Bo"), *copies)
    assert [hit["text"] for hit in world.nova.search("baking bread", 2)] == [
        "Baking bread again!",
        "Baking with Bo",
    ]


@pytest.mark.quick
def test_an_irregular_verb_is_found_in_any_tense(world):
    bring(world, *apart("I bought a kayak", "I sold a canoe"))
    assert [hit["text"] for hit in world.nova.search("what did I buy?")] == ["I bought a kayak"]


def test_a_store_comes_up_in_chat_only_once_the_owner_lets_it(world):
    bring(world, message("The kayak is in the shed"), store="old/chats")
    assert world.nova.recall("kayak") == []
    assert world.data("stores", "--auto-recall", "Old/Chats")["items"][-1]["auto_recall"]
    assert len(world.nova.recall("kayak")) == 1
    world.cli("stores", "--no-auto-recall", "old/chats")
    assert world.nova.recall("kayak") == []


def test_the_message_before_still_brings_up_its_turns(world, model):
    world.say("The kayak is in the shed.")
    world.nova.sleep()
    world.say("Where is my kayak?")
    world.say("Is it heavy?")
    assert "in the shed" in model.last_chat[-1]["content"]


def test_an_old_question_sinks_in_recall_but_not_in_a_search(world):
    world.say("Where is the loft?")
    assert world.nova.search("loft")[0]["score"] > 0.5
    assert world.nova.recall("loft", all=True)[0]["factors"]["question"] == pytest.approx(0.3)


@pytest.mark.quick
def test_the_turn_with_the_word_comes_before_its_longer_neighbour(world):
    bring(world, message("rye"), message(" ".join(f"word{number}" for number in range(50))))
    assert world.nova.search("rye")[0]["text"] == "rye"


def test_a_diary_entry_gives_way_to_the_words_that_it_is_about(world, model):
    model.will("sleep", '{"diary": "I am glad about your wedding. It left me wistful."}')
    world.say("My sister's wedding is in June.")
    world.nova.sleep()
    assert [hit["kind"] for hit in world.nova.recall("the wedding")] == ["user"]
    assert [hit["kind"] for hit in world.nova.recall("wistful")] == ["episode"]


def test_the_companions_echo_does_not_push_out_what_the_user_said(world, model):
    world.nova.remember("The wedding is in Lisbon")
    model.will("chat", "A wedding with cake, music and flowers by the sea sounds grand.")
    world.say("hello")
    assert "The wedding is in Lisbon" in [hit["text"] for hit in world.nova.recall("wedding cake music")]


@pytest.mark.parametrize(
    "query", ["Nova, where is the wedding?", "hey Nova where is the wedding", "the wedding, Nova?"]
)
def test_calling_the_companion_by_name_does_not_favour_its_own_words(world, model, query):
    model.will("chat", "The wedding is in Paris.")
    world.say("The wedding is in Lisbon.")
    assert world.nova.recall(query)[0]["text"] == "The wedding is in Lisbon."


@pytest.mark.quick
def test_near_duplicates_do_not_fill_the_list(world):
    bring(
        world,
        *[message("I bake rye bread at home", conversation=number) for number in range(20)],
        *apart("bake oats"),
    )
    assert "bake oats" in [hit["text"] for hit in world.nova.search("bake", 2)]


def test_a_short_answer_is_recalled_through_the_question_before_it(world, model):
    model.will("chat", "What is your beagle called?")
    world.say("hello")
    world.say("Miso.")
    assert "Miso." in [hit["text"] for hit in world.nova.recall("my beagle")]


def test_level_age_mood_and_open_threads_weigh_on_memories(world):
    names = ["faint", "normal", "vivid", "seared"]
    for name in names:
        world.nova.remember(f"Heron {name}")
    world.nova.remember("Heron thread", kind="thread")
    with world.open_database() as db:
        for memory_id, name in enumerate(names, 1):
            db.execute("UPDATE memories SET level = ?, feeling = -1 WHERE id = ?", (name, memory_id))
        db.execute("INSERT INTO moods (at, valence, energy, warmth, why) VALUES (0, -1, 0, 0, '')")
    world.clock.advance(days=365)
    world.configure(recall={"seared_limit": 0})
    hits = {hit["text"][6:]: hit for hit in world.nova.recall("heron", all=True) if hit["source"] == "memory"}
    assert [round(hits[name]["factors"]["age"], 2) for name in names] == [0.5, 0.75, 0.85, 1]
    assert [hits[name]["factors"]["level"] for name in names] == [0.8, 1, 1.15, 1.3]
    assert (hits["normal"]["factors"]["mood"], hits["thread"]["factors"]["mood"]) == (1.15, 1)
    assert (hits["normal"]["factors"]["thread"], hits["thread"]["factors"]["thread"]) == (1, 1.2)
    assert hits["seared"]["missed"] == "over seared_limit"


def test_recall_explains_each_score_and_each_miss_and_changes_nothing(world):
    world.tell("I play the oboe in a wind quintet", "The wind took my shed roof")
    before = world.decrypted()
    hits = world.data("recall", "my oboe quintet wind", "--all")["items"]
    for hit in hits:
        assert hit["score"] == pytest.approx(hit["relevance"] * math.prod(hit["factors"].values()))
    assert [hit["missed"] is None for hit in hits] == [True] + [False] * (len(hits) - 1)
    shown = world.cli("recall", "my oboe quintet wind", "--all").stdout
    assert "relevance 1.00 (keywords 1.00) × speaker 1.40" in shown
    assert "missed: a memory tells it" in shown
    assert world.decrypted() == before
