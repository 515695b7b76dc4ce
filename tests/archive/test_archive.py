import json

import pytest

from tests.world import eventually


def message(text, **fields):
    return {"conversation": "c1", "role": "user", "text": text, **fields}


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def bring(world, *records, store=None):
    return world.nova.import_file([lines(*records)], store)


def found(world, query, **options):
    return [hit["text"] for hit in world.nova.search(query, **options)]


@pytest.fixture
def history(tmp_path):
    path = tmp_path / "history.jsonl"
    path.write_bytes(
        lines(
            {"type": "header", "version": 1},
            message("I painted the shed", id="m1", speaker="Ada", at="2022-03-01T21:05:00-08:00"),
            message("What colour?", role="assistant", at=None),
        )
    )
    return path


@pytest.mark.long
def test_an_import_is_searchable_at_once_and_a_second_adds_only_what_is_new(world, history):
    first = world.data("import", "Nova", history, "--wait")
    assert (first["batch"], first["imported"], first["skipped"]) == (1, 2, 0)
    hit = world.data("search", "Nova", "shed")["items"][0]
    assert (hit["source_id"], hit["store"], hit["speaker"]) == ("m1", "imported", "Ada")
    assert hit["at"] == "2022-03-01T21:05:00-08:00"
    assert world.nova.search("colour")[0]["at"] is None
    history.write_bytes(history.read_bytes() + lines(message("What colour?", role="assistant")))
    assert world.cli("import", "Nova", history).stdout == "Imported 1, skipped 2 (2 duplicate).\n"
    assert "imported  Ada: I painted the shed" in world.cli("search", "shed").stdout


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.replace(b"\n", b",\n"),
        lambda text: json.dumps(list(map(json.loads, text.splitlines())), indent=1).encode(),
        lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n\r\n"),
        lambda text: (
            text.strip().replace(b'"user"', b'"User"').replace(b"null", b'""').replace(b"01T21", b"01 21")
        ),
    ],
)
def test_a_file_gives_the_same_however_it_was_saved_or_split(world, history, resave):
    text = resave(history.read_bytes())
    assert (
        world.nova.import_file(text[place : place + 7] for place in range(0, len(text), 7))["imported"] == 2
    )
    assert world.data("import", "Nova", history)["imported"] == 0
    assert world.nova.search("shed")[0]["at"] == "2022-03-01T21:05:00-08:00"


def test_a_broken_line_is_named_and_the_rest_imports(world, history):
    bad = b"{oops\n\xff\n" + lines(message("x", role="cat"), message("x", at="03/04/22"), message("\ud800"))
    history.write_bytes(bad + history.read_bytes())
    done = world.cli("import", "Nova", history, status=1)
    for line, reason in enumerate(["not a JSON object", "not UTF-8", "role:", "at:", "text:"], 1):
        assert f"{history}:{line}: {reason}" in done.stderr
    assert done.stdout == "Imported 2, skipped 5 (5 broken).\n"


@pytest.mark.long
def test_an_upload_that_breaks_off_is_finished_by_sending_it_again(world):
    everything = lines(*(message(f"entry {number} " + "padding " * 1500) for number in range(600)))

    def breaking():
        yield everything[: len(everything) // 2]
        eventually(lambda: world.nova.state()["counts"]["imported"])
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        world.nova.import_file(breaking())
    assert 0 < world.nova.import_file([everything])["imported"] < 600
    assert world.nova.state()["counts"]["imported"] == 600


def test_imports_are_redacted_keep_their_markers_and_stay_out_of_chat(world, model):
    text = f"The zeppelin ||aside|| {world.doctor_token}"
    assert (
        bring(world, message(text), message("my password is hunter2"), message("zeppelin", status="dreamt"))[
            "redacted"
        ]
        == 2
    )
    assert found(world, "zeppelin")[0] == "The zeppelin ||aside|| [redacted doctor token]"
    assert "zeppelin" not in found(world, "zeppelin")
    assert "hunter2" not in world.decrypted()
    world.say("What about the zeppelin?")
    assert "aside" not in model.everything
    assert len(world.turns()) == 2


def test_a_search_can_be_held_to_one_store(world):
    world.say("I like owls")
    bring(world, message("owls at dusk"), store="Diary")
    assert found(world, "owls", store="diary") == ["owls at dusk"]
    assert found(world, "owls", store="conversations")[0] == "I like owls"
    assert "There are: " in world.post("archive/search", query="owls", store="nope").json()["detail"]


@pytest.mark.long
def test_an_import_is_refused_while_frozen_into_the_transcript_or_without_lines(world, history):
    assert (
        "own transcript" in world.cli("import", "Nova", history, "--store", "conversations", status=1).stderr
    )
    history.write_bytes(history.read_bytes() + b"x" * 33_000_000)
    assert "Line 4 is over" in world.cli("import", "Nova", history, status=1).stderr
    world.nova.freeze()
    assert "frozen" in world.cli("import", "Nova", history, status=1).stderr


@pytest.mark.parametrize("mended", [[message("second")], []])
def test_mending_or_dropping_a_broken_line_and_importing_again_doubles_nothing(world, mended):
    first, rest = message("first"), [message("third"), message("third")]
    assert world.nova.import_file([lines(first), b"{broken\n", lines(*rest)])["imported"] == 3
    assert bring(world, first, *mended, *rest)["imported"] == len(mended)


def test_a_text_of_another_type_is_counted(world):
    report = bring(world, message("one", type="Message"), message("two", type="user"), {"type": "header"})
    assert (report["imported"], report["skipped_because"]) == (1, {"not of type message": 1})


def test_neighbours_follow_parents_and_a_retracted_turn_lends_them_nothing(world):
    bring(
        world,
        message("zeppelin", id="a", status="retracted"),
        message("kettle", id="b"),
        *(message(f"filler {number}", id=number) for number in range(4)),
        message("anvil", id="c", parent="b"),
    )
    assert found(world, "zeppelin") == []
    assert "anvil" in found(world, "kettle")


@pytest.mark.long
def test_an_import_between_two_evenings_changes_nothing_that_is_recalled(world):
    world.say("The kayak is in the shed.")
    world.say("It is red.")
    bring(world, *(message(f"kayak {number}") for number in range(2100)))
    world.say("The kayak has a leak.")
    hits = world.nova.recall("kayak", all=True)
    assert {"The kayak is in the shed.", "The kayak has a leak."} <= {hit["text"] for hit in hits}
    world.confirm(lambda confirm=None: world.nova.delete_entries(confirm=confirm, store="imported"))
    assert world.nova.recall("kayak", all=True) == hits
