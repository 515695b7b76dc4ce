"""Forgotten means gone."""

import json
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from clankad.text.phrases import tokens
from tests.pages import files_holding
from tests.scripted import HANG, Status, keep_all_and, keeps, keeps_first, proposal, stream
from tests.world import eventually

pytestmark = pytest.mark.long
SECRET = "My locker word is Quillfrost."
# Without its start: an index stores only how each word differs from the one before.
TRACE = "illfrost"


def lines(*texts, **more):
    return [
        "".join(
            json.dumps({"conversation": "c", "role": "user", "text": text} | more) + "\n" for text in texts
        ).encode()
    ]


@pytest.fixture
def process(empty):
    empty.connect()
    empty.client.create("Nova")
    return empty


def confide(world):
    """The secret, in every place that it can get to."""
    model = world.model
    model.will("chat", "Noted.", "Quillfrost, got it.", "You said quillfrost.")
    world.tell("I keep bees.")
    model.will(
        "reflect",
        keeps(
            proposal(SECRET),
            proposal("I own a kayak."),
            proposal("Quillfrost is a pilot"),
            mood="glad",
        ),
    )
    world.say(f"{SECRET} I own a kayak.")
    model.will("sleep", '{"diary": "They trusted me with quillfrost."}')
    world.nova.sleep()
    world.nova.consolidate()
    world.settle()
    world.say("What is my word?", conversation="still open")
    model.will("wake", json.dumps({"fragments": [SECRET]}))
    world.say(f"~~ {SECRET}")
    world.nova.sleep()
    world.nova.import_file(lines("Morning", SECRET))
    world.nova.back_up()
    world.nova.retire(world.id_of("bees"))
    world.nova.undo()


ERASURES = {
    "forget": lambda world: (world.nova.forget, "QUILLFROST"),
    "delete": lambda world: (world.nova.delete_memories, [world.id_of("Quillfrost")]),
}


@pytest.mark.parametrize("how", ERASURES)
def test_it_is_in_no_page_afterwards_and_nothing_brings_it_back(process, model, tmp_path, how):
    world = process
    confide(world)
    entry, portable = world.last_write(), b"".join(world.nova.portable_backup("correct horse"))
    [backup] = [each["name"] for each in world.nova.backups()]
    eventually(lambda: world.nova.state()["recovery_taken"])
    assert {backup, f"{world.database.name}-wal"} <= set(files_holding(world, TRACE))
    world.nova.freeze()
    model.will("sleep", '{"diary": "They keep bees."}')
    world.confirm(*ERASURES[how](world))
    assert files_holding(world, TRACE) == []
    assert backup in files_holding(world, "I keep bees")
    assert world.memories(kind="episode") == ["They keep bees."]
    assert any("kayak" in text for text in world.memories()) == (how == "delete")
    world.assert_sound()
    world.nova.unfreeze()
    model.requests.clear()
    world.say("What is my locker word?", conversation="still open")
    world.nova.rotate_key()
    world.confirm(world.nova.rollback, entry)
    assert world.nova.import_file(lines(SECRET, f"Psst. {SECRET}", "Evening"), "again")[
        "skipped_because"
    ] == {"forgotten": 2}
    world.nova.restore(backup)
    world.settle()
    world.client.restore([portable], "correct horse", replace=True)
    world.settle()
    assert files_holding(world, TRACE) == []
    assert TRACE not in model.everything
    assert "I keep bees." in world.turns()
    world.assert_sound()


def test_a_reader_and_a_reflection_under_way_only_delay_it(process, model):
    world, release = process, threading.Event()
    confide(world)
    model.will("reflect", [release, *stream(keeps_first("My cat is called Quillfrost."))])
    asked = len(model.sent("reflect"))
    world.nova.say("My cat is called Quillfrost.")
    eventually(lambda: len(model.sent("reflect")) > asked)
    with world.open_database() as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT count(*) FROM turns").fetchall()
        assert "still reading" in world.cli("forget", "Nova", "quillfrost", "--yes").stderr
        release.set()
        assert "still reading" in world.cli("jobs").stdout
        world.cli("daemon", "restart")
    world.connect()
    world.settle()
    assert files_holding(world, TRACE) == []
    world.assert_sound()


def test_the_copies_that_page_splits_leave_behind_go_too(process):
    world, chance = process, random.Random(2)
    names = [f"{'zq' * 3}{number}" for number in range(3000)]
    world.nova.import_file(
        lines(
            *(
                f"{name} {'la ' * chance.randint(3, 150)}" + chance.choice(["Quillfrost", ""])
                for name in names
            )
        )
    )
    with world.open_database() as db:  # Rows that grow make pages split.
        for _ in range(3000):
            db.execute(
                "UPDATE turns SET speaker = ? WHERE id = ?",
                ("x" * chance.randint(0, 100), chance.randint(1, 3000)),
            )
    world.confirm(world.nova.forget, "quillfrost")
    assert files_holding(world, TRACE) == []


def test_the_preview_shows_what_will_go_and_only_a_yes_erases(world):
    confide(world)
    before = world.decrypted()
    for answer in ("", "no\n"):
        shown = world.cli("forget", "Nova", "quillfrost", stdin=answer, status=1).stderr
    for expected in (
        SECRET,
        "Quillfrost, got it.",
        "will be written anew",
        "only shares a turn",
        "1 backup will be scrubbed",
        "model's provider",
    ):
        assert expected in shown
    assert "I keep bees" not in shown
    assert world.data("forget", "Nova", "quillfrost", "--dry-run")["turns"] == 5
    assert world.decrypted() == before
    done = world.cli("forget", "Nova", "-", "--json", stdin="quillfrost\nyes\n")
    assert [json.loads(done.stdout)[name] for name in ("turns", "memories", "episodes", "fragments")] == [
        5,
        2,
        1,
        1,
    ]
    assert TRACE not in done.stdout + world.decrypted()
    assert (
        "gone for good"
        in world.cli(
            "doctor", "undo", next(w["id"] for w in world.nova.log() if w["action"] == "erase"), status=1
        ).stderr
    )


@pytest.mark.quick
def test_the_token_lapses_when_the_matches_change_and_only_then(world):
    world.tell(SECRET)
    token = world.nova.forget("quillfrost")["confirm"]
    world.tell("I keep bees.")
    assert world.nova.forget("quillfrost")["confirm"] == token
    world.say("quillfrost!")
    for bad in (token, "", "é"):
        assert world.post("forget", phrase="quillfrost", confirm=bad).json()["code"] == "preview_lapsed"
    assert SECRET in world.turns()


@pytest.mark.parametrize(
    ("phrase", "goes", "stays"),
    [
        ("ann", ["ANN!", "Ann's dog", "ann_99@example.org", "the two Anns", "ann2"], ["planning", "Anna"]),
        ("José  Núñez", ["jose nunez", "JOSÉ\nNÚÑEZ", "Jose\u0301-Nun\u0303ez"], ["José and Núñez"]),
        ("京都", ["週末は京都で猫と散歩した"], ["東京"]),
        ("555 0142", ["call 555-0142", "(555) 0142", "5550142"], ["1555 01420"]),
        ("12000", ["£12,000", "12000.50"], ["112,000"]),
        ("Don", ["Don's boat"], ["I don't eat meat", "I don’t"]),
        ("party", ["I hate parties"], ["partly"]),
        ("50% off'; --", ["50 % OFF"], ["50 people off"]),
    ],
)
def test_a_phrase_is_found_as_whole_words_however_they_are_written(world, phrase, goes, stays):
    world.nova.import_file(lines(*goes, *stays))
    preview = world.nova.forget(phrase)
    assert [turn["text"] for turn in preview["matches"]["turns"]] == goes
    assert ("anna, planning" in preview["notices"][0]) == (phrase == "ann")
    world.nova.forget(phrase, confirm=preview["confirm"])
    again = world.nova.import_file(lines(*goes, *stays), "again")
    assert (again["imported"], again["skipped"]) == (len(stays), len(goes))


def test_it_asks_even_when_only_a_backup_holds_the_phrase(world):
    backup = world.nova.back_up()["name"]
    world.tell(SECRET)
    world.nova.restore(backup)
    assert (
        "still erases it from backups"
        in world.cli("forget", "Nova", "quillfrost", stdin="n\n", status=1).stderr
    )
    world.nova.restore(next(each["name"] for each in world.nova.backups() if each["reason"] == "replaced"))
    assert SECRET in world.turns()


def test_a_short_quote_and_a_name_that_is_used_twice_go_too(world):
    world.tell("I have gout.")
    world.model.default["reflect"] = keeps()
    world.say("As I said, I have gout. It hurts.")
    world.confirm(world.nova.delete_memories, [1])
    assert "As I said, […] It hurts." in world.turns()
    for _ in range(2):
        world.say("hello", conversation="gout")
        world.confirm(world.nova.forget, "gout")
    assert "gout" not in world.decrypted()


def test_a_rewritten_diary_keeps_its_level_and_outlasts_a_rollback(world):
    world.tell(SECRET, "I keep bees.")
    world.nova.pin(world.nova.sleep()["episode"]["id"])
    entry = world.last_write()
    assert "(SEARED)" in world.cli("forget", "Nova", "quillfrost", stdin="y\n").stderr
    world.settle()
    world.confirm(world.nova.rollback, entry, include_seared=True)
    assert [diary["level"] for diary in world.nova.memories("episode")] == ["seared"]


def test_a_sleep_that_is_waited_for_ends_when_its_conversation_is_erased(world, model):
    model.will("sleep", [HANG])
    world.say("hello")
    with ThreadPoolExecutor() as pool:
        sleeping = pool.submit(world.post, "sleep")
        model.hanging.wait(60)
        world.confirm(world.nova.delete_all)
        assert "just been erased" in sleeping.result().json()["detail"]


@pytest.mark.quick
def test_a_phrase_without_a_word_is_refused(world):
    assert tokens("?! 🙂") == []
    assert "needs a letter" in world.cli("forget", "Nova", "?! 🙂", "--yes", status=1).stderr


def test_names_titles_and_a_memorys_past_are_erased_and_the_rest_stays(world):
    labelled = lines(
        "Morning", conversation="quillfrost", title="On Quillfrost", speaker="Quillfrost", id="quillfrost-1"
    )
    world.nova.import_file(labelled, "quillfrost")
    world.say("hello", conversation="quillfrost")
    memory, entry = world.nova.remember(SECRET)["id"], world.last_write()
    world.nova.edit(memory, "My locker word is private")
    world.confirm(world.nova.forget, "quillfrost")
    assert TRACE not in world.decrypted()
    assert world.memories() == ["My locker word is private"]
    assert world.nova.search("morning")
    assert world.nova.import_file(labelled, "quillfrost")["imported"] == 0
    edited = next(write["id"] for write in world.nova.log() if write["action"] == "edit")
    assert "has been erased" in world.cli("doctor", "undo", edited, status=1).stderr
    world.confirm(world.nova.rollback, entry)
    assert world.memories() == []
    assert TRACE not in world.decrypted()
    world.assert_sound()


def test_a_fact_said_again_outlives_the_turn_that_it_first_came_from(world):
    world.tell(f"I keep bees. {SECRET}", "I keep bees.")
    world.confirm(world.nova.forget, "quillfrost")
    assert [(memory["mentions"], len(memory["evidence"])) for memory in world.nova.memories()] == [(1, 1)]
    world.say("hello")
    assert [message["role"] for message in world.model.last_chat][:2] == ["system", "user"]
    world.assert_sound()


def test_it_can_be_said_again_and_is_then_kept_in_backups(world):
    world.tell(SECRET)
    world.confirm(world.nova.forget, "quillfrost")
    world.tell(SECRET)
    backup = world.nova.back_up()["name"]
    world.confirm(world.nova.forget, "something else")
    world.nova.restore(backup)
    assert SECRET in world.turns()


def test_a_diary_goes_at_once_though_the_model_is_down_and_one_that_is_deleted_is_not_rewritten(world, model):
    world.tell(SECRET, "I keep bees.")
    world.nova.sleep()
    model.default["sleep"], usual = Status(503), model.default["sleep"]
    assert "Erased 1 turn, 1 memory, 1 episode" in world.cli("forget", "Nova", "quillfrost", "-y").stdout
    assert world.memories(kind="episode") == []
    assert [job["kind"] for job in world.nova.jobs()] == ["rewrite"]
    model.default["sleep"] = usual
    world.settle()
    world.cli("doctor", "delete", world.id_of("glad", "episode"), "-y")
    world.settle()
    assert world.memories(kind="episode") == []
    assert "I keep bees." in world.turns()


@pytest.mark.quick
def test_a_backup_that_cannot_be_scrubbed_is_deleted(world):
    world.tell(SECRET)
    world.nova.back_up()
    [path] = world.home.backups.glob("*/*")
    path.write_bytes(path.read_bytes()[:50_000])
    path.with_name("left-by-a-crash.draft").touch()
    world.confirm(world.nova.forget, "quillfrost")
    assert list(world.home.backups.glob("*/*")) == []


def test_deleting_everything_leaves_a_blank_companion(process):
    world = process
    confide(world)
    world.nova.freeze()
    assert "1 backup will be deleted" in world.cli("doctor", "delete-all", "Nova", stdin="y\n").stderr
    assert files_holding(world, TRACE) == files_holding(world, "bees") == world.nova.backups() == []
    assert set(world.nova.state()["counts"].values()) == {0}
    world.nova.unfreeze()
    assert world.nova.import_file(lines(SECRET))["imported"] == 1
    world.tell("I keep bees.")
    world.assert_sound()


@pytest.mark.parametrize("key_is_lost", [False, True])
def test_removing_takes_every_file_and_token_of_one_companion(world, key_is_lost):
    world.tell(SECRET)
    world.nova.back_up()
    nova, vega = world.soul.stem, world.client.create("Vega")["id"]
    world.client.call("POST", "/tokens", {"scopes": ["chat"], "companion": "Nova"})
    if key_is_lost:
        world.key_file.unlink()
        world.restart()
    assert str(world.database) in world.cli("remove", "Nova", status=1).stderr
    world.cli("remove", "Nova", "--yes")
    assert [path for path in world.home.data_root.rglob("*") if nova in str(path)] == []
    assert [each["id"] for each in world.client.companions()] == [vega]
    assert list(world.client.items("/tokens")) == []
    assert world.client.companion(vega).say("hello")["reply"]


@pytest.mark.parametrize(
    "route", ["forget", "doctor/delete", "doctor/delete-all", "remove", "key/show", "backup"]
)
def test_a_token_for_chat_cannot_erase_or_carry_off(world, route):
    token = world.client.call("POST", "/tokens", {"scopes": ["chat", "read", "write"]})["token"]
    refused = world.http.post(
        f"/v1/companions/Nova/{route}", json={}, headers={"Authorization": f"Bearer {token}"}
    )
    assert refused.status_code == 403


@pytest.mark.quick
def test_deleting_two_memories_erases_no_more_than_deleting_each(world, model):
    model.will("chat", "A fine name for a cat.", "The harbour is calm.")
    world.tell("My cat is called Biscuit.", "How are things?")
    world.nova.remember("The harbour frightens me")
    ids = world.id_of("Biscuit"), world.id_of("harbour")

    def erased(*ids):
        return {turn["id"] for turn in world.nova.delete_memories(ids)["matches"]["turns"]}

    assert erased(*ids) == erased(ids[0]) | erased(ids[1])


@pytest.mark.quick
def test_a_word_that_two_deleted_memories_share_leaves_the_replies_to_either(world, model):
    model.default["reflect"] = keep_all_and(lasting=False)
    model.will("chat", "Poor Zorblat.", "Kind of you.", "Zorblat does.")
    world.say("My friend Zorblat has measles.", conversation="one")
    world.say("I lent Zorblat my bicycle.", conversation="two")
    model.default["reflect"] = keeps()
    world.say("Who has my bicycle?", conversation="three")
    world.confirm(world.nova.delete_memories, [2, 1])
    assert "orblat" not in world.decrypted()


def tell_of_raj(world):
    """A note that rests on two messages, and has no word of the first but "dad"."""
    world.model.will(
        "reflect",
        keeps(proposal("My dad drowned", "The user's dad drowned.")),
        keeps(proposal("He was called Rajendra.", "The user's dad was called Rajendra.")),
    )
    world.say("My dad drowned at Zennor.")
    world.say("He was called Rajendra.")
    world.nova.edit(2, level="vivid")  # A second version in the log.
    world.nova.back_up()


@pytest.mark.parametrize(
    ("phrase", "gone", "left"),
    [("Zennor", "dad was called", []), ("was called", "ajendra", ["The user's dad drowned."])],
)
def test_a_note_goes_with_any_of_its_sources_from_every_page(process, phrase, gone, left):
    tell_of_raj(process)
    assert files_holding(process, gone)
    process.confirm(process.nova.forget, phrase)
    assert files_holding(process, gone) == []
    assert process.memories() == left
    process.assert_sound()


def test_deleting_a_memory_leaves_the_words_that_were_only_its_context(world):
    tell_of_raj(world)
    world.confirm(world.nova.delete_memories, [2])
    assert world.memories() == ["The user's dad drowned."]
    assert "ajendra" not in world.decrypted()


def test_a_note_that_holds_the_phrase_is_written_again_from_a_repeat_without_it(world, model):
    world.tell("I keep bees with Quillfrost.")
    model.default["reflect"] = keeps(proposal("I keep bees on the roof."), said_again="bees")
    world.say("I keep bees on the roof.")
    assert world.memories() == ["I keep bees with Quillfrost."]
    world.confirm(world.nova.forget, "Quillfrost")
    assert world.memories() == ["I keep bees on the roof."]
    assert TRACE not in str([list(world.nova.log()), list(world.nova.memories(history=True))])
    world.assert_sound()


def test_a_note_whose_statement_is_erased_is_written_again_from_a_repeat(process, model):
    model.will(
        "reflect",
        keeps(proposal("I keep bees", "The user is an apiarist with bees.")),
        keeps(proposal("My bees", "The user has bees."), said_again="bees"),
    )
    process.say("I keep bees at Zennor.")
    process.say("My bees are well.")
    assert [each["mentions"] for each in process.nova.memories()] == [2]
    process.confirm(process.nova.forget, "Zennor")
    [memory] = process.nova.memories()
    assert (memory["text"], memory["form"], memory["mentions"]) == ("My bees are well.", "quote", 1)
    assert files_holding(process, "apiarist") == []
    process.assert_sound()


@pytest.mark.quick
def test_a_name_that_is_spelt_like_said_is_in_no_other_memory(world):
    world.configure(memory={"extractor": "quotes"})
    world.model.will("pick", '{"quotes": ["I keep bees."], "mood": "glad"}')
    world.say("I keep bees.")
    assert world.memories() == ["I keep bees."]
    assert not world.nova.forget("Saïd")["found"]


def test_deleting_a_memory_takes_a_later_note_that_had_its_word_from_nowhere_else(world, model):
    world.tell("I have lupus.", "Hello", "Hello again")
    model.will("reflect", keeps(proposal("flare", "The user had a lupus flare.")))
    world.say("I had a flare of it.")
    assert len(world.memories()) == 2
    world.confirm(world.nova.delete_memories, [1])
    assert "lupus" not in world.decrypted()


def test_the_owners_wording_outlasts_the_context_of_the_note_that_it_replaced(world):
    tell_of_raj(world)
    world.nova.edit(2, "Father's name is Ravi.")
    world.confirm(world.nova.forget, "Zennor")
    assert world.memories() == ["Father's name is Ravi."]
