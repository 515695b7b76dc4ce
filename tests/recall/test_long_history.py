"""A history too long to score whole: the shortlist, the saved index, and what a change does to both."""

import json
import random
import zlib

import numpy as np
import pytest

from clankad.conversation.prompt import STILL_LOADING
from clankad.recall import catalog, ranking, search
from clankad.recall.search_index import SearchIndex
from tests.pages import plaintext
from tests.world import eventually

pytestmark = pytest.mark.long
SIZE = 4800
WORDS = [
    f"{start}{end}" for start in "bal cor dun fel gim hap jor kel".split() for end in "ak ed im os ul".split()
]
SYNONYMS = {"instrument": "oboe"}


def bag_of_words(texts):
    def vector(word):
        word = word.strip(".?")
        return np.random.default_rng(zlib.crc32(SYNONYMS.get(word, word).encode())).normal(size=200)

    known = {word: vector(word) for text in texts for word in text.split()}
    return [sum(known[word] for word in text.split()).round(2).tolist() for text in texts]


def import_history(world, **special):
    """Turns of random words. `special` has the texts of some, such as `at_7`. Half have the word "rain"."""
    chance = random.Random(1)
    texts = (" ".join([*chance.sample(WORDS, 4), "rain" * (number % 2)]) for number in range(SIZE))
    records = (
        {
            "conversation": number // 20,
            "id": number,
            "role": "user",
            "speaker": "Quillfrost" if number == 9 else "Sam",
        }
        | {"text": special.get(f"at_{number}", text)}
        for number, text in enumerate(texts)
    )
    world.nova.import_file(["".join(json.dumps(each) + "\n" for each in records).encode()])
    world.nova.set_store("imported", auto_recall=True)


def saved_blocks(world):
    with world.open_database() as db:
        return db.execute('SELECT number FROM search_blocks WHERE "rows" IS NOT NULL').fetchall()


def found(world, query, limit=10):
    return [hit["source_id"] for hit in world.nova.search(query, limit)]


def test_a_shortlist_finds_what_scoring_every_turn_does_also_after_a_restart(world, model, monkeypatch):
    model.embed = bag_of_words
    world.configure(embedder={"enabled": True, "base_url": model.url, "model": "words", "timeout": 30})
    import_history(world, at_7="oboe lessons")
    eventually(lambda: world.nova.state()["unembedded"] == 0 and saved_blocks(world), 200)
    queries = [" ".join(WORDS[start::13]) for start in range(12)]
    shortlisted = [found(world, query) for query in queries]
    assert found(world, "instrument")[0] == "7"
    world.restart()
    assert [found(world, query) for query in queries] == shortlisted
    world.assert_sound()
    monkeypatch.setattr(ranking, "SHORTLIST", SIZE)
    monkeypatch.setattr(ranking, "FINALISTS", SIZE)
    exact = [found(world, query) for query in queries]
    assert [each[0] for each in shortlisted] == [each[0] for each in exact]
    assert sum(len({*one} & {*other}) for one, other in zip(shortlisted, exact, strict=True)) >= 110


def test_thousands_of_copies_of_one_text_do_not_crowd_out_a_weaker_match(world):
    copies = {f"at_{number}": "kettle ladder" for number in range(100, 4000)}
    import_history(world, at_7="The kettle is broken", **copies)
    assert "7" in found(world, "kettle ladder", 3)


def test_a_common_word_is_found_in_new_turns_and_no_longer_in_erased_ones(world):
    import_history(world, at_7="rain upon the heather")
    assert found(world, "rain heather")[0] == "7"
    world.say("rain upon the gorse")
    [hit] = world.nova.search("rain gorse", 1)
    assert (hit["text"], hit["parts"]["keywords"]) == ("rain upon the gorse", pytest.approx(1))
    world.confirm(world.nova.forget, "heather")
    assert "7" not in found(world, "rain heather")


def test_an_erased_name_leaves_the_saved_index(world):
    import_history(world)
    eventually(lambda: (0,) in saved_blocks(world))
    with world.open_database() as db:
        assert "Quillfrost" in repr(db.execute("SELECT speakers FROM search_blocks").fetchall())
    world.confirm(world.nova.forget, "Quillfrost")
    world.stop()
    assert b"uillfrost" not in plaintext(world.database, bytes.fromhex(world.key_file.read_text()))


def test_the_doctor_finds_and_mends_a_saved_index_that_is_wrong(world):
    import_history(world, at_7="oboe lessons")
    eventually(lambda: (0,) in saved_blocks(world))
    world.stop()
    with world.open_database() as db:
        db.execute('UPDATE search_blocks SET "rows" = zeroblob(length("rows")) WHERE number = 0')
    world.start()
    assert found(world, "oboe") == []
    assert "out of date" in str(world.nova.check())
    assert world.nova.check(repair=True)["ok"]
    assert found(world, "oboe")[0] == "7"


def test_a_message_does_not_wait_for_a_long_history_to_load_and_a_search_does(world, model, monkeypatch):
    import_history(world, at_7="I keep the oboe in the attic", at_4790="I keep the harp in the cellar")
    world.stop()

    async def never(_):
        return False

    monkeypatch.setattr(SearchIndex, "load_some", never)
    monkeypatch.setattr(catalog, "READ_AT_ONCE", 2)
    monkeypatch.setattr(search, "LOAD_BUDGET", 1)
    world.start()
    assert STILL_LOADING in world.say("Where do I keep my oboe and my harp?")["notices"]
    assert "cellar" in str(model.last_chat)
    assert "attic" not in str(model.last_chat)
    assert found(world, "attic")[0] == "7"
    assert STILL_LOADING not in world.say("Where is the oboe?", conversation="later")["notices"]
    assert "attic" in str(model.last_chat)
