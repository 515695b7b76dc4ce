"""A companion's past from another app: whose it is, who is who, and what a newer export changes."""

import json

import pexpect
import pytest

from clanka_client import ClankaError
from tests.exports import as_json, as_lines, chatgpt, entries, exported, node
from tests.scripted import Status, keep_everything, keeps, proposal
from tests.world import CLANKA, eventually

pytestmark = pytest.mark.long
WEDDING = b"Ada: Will you marry me?\n\nMira: Yes! We got married on the harbour wall.\n"


def live(world, store=None):
    return [text for text, status, muted in marked(world, store) if status == "live" and not muted]


def marked(world, store):
    return [(each["text"], each["status"], each.get("muted")) for each in exported(world, store=store)[1:-1]]


def tavern(*said, **header):
    lines = [
        {
            "name": ("Mira", "Ada")[n % 2],
            "is_user": bool(n % 2),
            "send_date": f"2026-03-01T09:{at:02}:00Z",
            "mes": text,
        }
        for n, (at, text) in enumerate(said)
    ]
    return as_lines({"chat_metadata": header}, *lines)


def test_its_own_past_is_recalled_in_its_own_voice_and_learnt_from_on_both_sides(world, model, tmp_path):
    (path := tmp_path / "mira.txt").write_bytes(WEDDING)
    told = world.cli("import", "Nova", path, "--me", "ada").stderr
    assert "Mira is a companion (1 message)" in told
    assert "--own transcripts" in told
    world.say("Did we get married?", conversation="before")
    assert "harbour" not in json.dumps(model.last_chat)
    assert "its own past, in chat" in world.cli("stores", "Nova", "--own", "transcripts").stdout
    world.say("Where did we get married, on the harbour?", conversation="after")
    assert 'you said: "Yes! We got married on the harbour wall."' in model.last_chat[-1]["content"]
    assert world.nova.import_file(WEDDING, me="Ada")["undecided"] == []
    model.will("reflect", keeps(own=[proposal("", "I got married on the harbour wall.", "self")]))
    world.confirm(world.nova.learn, [1])
    assert world.memories() == ["I got married on the harbour wall."]
    world.nova.undo(next(each["id"] for each in world.nova.log() if each["action"] == "store"))
    assert [(each["own"], each["auto_recall"]) for each in world.nova.stores()][-1] == (None, False)


def test_a_terminal_shows_who_is_who_before_it_imports_and_asks_whose_past_once(world, tmp_path):
    (path := tmp_path / "mira.txt").write_bytes(WEDDING + b"Ada: Good.")
    with pexpect.spawn(CLANKA, ["import", "Nova", str(path)], encoding="utf-8", timeout=60) as screen:
        screen.expect_exact("Mira is someone else")
        screen.expect_exact("Which name is yours?")
        assert entries(world, "text") == []
        screen.sendline("ada")
        screen.expect_exact("Nova's own past with you?")
        screen.sendline("n")
        screen.expect(pexpect.EOF)
    assert entries(world, "role") == ["user", "assistant", "user"]
    assert world.nova.import_file(WEDDING, me="Ada")["undecided"] == []


@pytest.mark.quick
def test_nobody_is_taken_for_the_user_until_they_are_named(world):
    report = world.nova.import_file(WEDDING + b"Ada: Good.", name="chat.txt")
    assert [(each["name"], each["role"]) for each in report["speakers"]] == [
        ("Ada", "other"),
        ("Mira", "other"),
    ]
    assert world.nova.learn([report["batch"]])["messages"] == 0
    assert world.nova.import_file(WEDDING + b"Ada: Good.", name="renamed.txt", me="Ada")["imported"] == 0
    assert entries(world, "role") == ["user", "assistant", "user"]


@pytest.mark.parametrize("order", [("parent", "branch"), ("branch", "parent")])
def test_a_sillytavern_branch_is_a_conversation_of_its_own_and_doubles_nothing(world, order):
    start = (0, "Morning."), (1, "Hello.")
    files = {
        "parent": tavern(*start, (2, "Tea?")),
        "branch": tavern(*start, (5, "Coffee?"), main_chat="parent"),
    }
    world.nova.import_file(tavern(start[0]), name="parent.jsonl")
    for name in order * 2:
        world.nova.import_file(files[name], name=f"{name}.jsonl")
    assert sorted(live(world)) == ["Coffee?", "Hello.", "Morning.", "Tea?"]
    where = dict(entries(world, "text", "conversation"))
    assert where["Tea?"] != where["Coffee?"]


@pytest.mark.parametrize("order", [(1, 2, 3), (3, 2, 1)])
def test_a_claude_code_branch_of_a_branch_doubles_nothing(world, order):
    for size in order:
        lines = [
            {"uuid": f"u{n}", "parentUuid": f"u{n - 1}", "sessionId": f"s{size}", "type": "user"}
            | {"timestamp": f"2026-05-02T10:00:0{n}Z", "message": {"content": f"Line {n}"}}
            for n in range(size)
        ]
        world.nova.import_file(as_lines(*lines))
    assert live(world) == ["Line 0", "Line 1", "Line 2"]


def test_deleting_or_undoing_an_older_import_keeps_what_a_newer_one_has(world, model):
    model.default["reflect"] = keep_everything
    shared, dropped = chatgpt("a", "I keep bees.", "Nice."), chatgpt("b", "I own a zeppelin.")
    world.nova.import_file(as_json([shared, dropped]), name="march.json")
    world.confirm(world.nova.learn, [1])
    world.nova.import_file(as_json([shared, chatgpt("c", "Newer.")]), name="june.json")
    backup = world.nova.back_up()["name"]
    undone = world.nova.undo(next(each["id"] for each in world.nova.log() if each["after"] == {"batch": 1}))
    assert live(world) == ["I keep bees.", "Nice.", "Newer."]
    world.nova.undo(undone["write"])
    preview = world.cli("archive", "delete", "Nova", "--batch", 1, "--dry-run").stdout
    assert all(text in preview for text in ("1 entry in 1", "march.json", "On b", "has them too: 2 entries"))
    world.confirm(world.nova.delete_entries, batch=1)
    for _ in range(2):
        assert (live(world), world.memories()) == (["I keep bees.", "Nice.", "Newer."], ["I keep bees."])
        assert [(each["id"], each["count"], each["files"]) for each in world.nova.batches()] == [
            (2, 3, ["june.json"])
        ]
        assert not any(word in world.decrypted() for word in ("zeppelin", "march"))
        world.assert_sound()
        world.nova.restore(backup)
    world.confirm(world.nova.delete_entries, batch=2)
    assert live(world) == []


def test_an_import_that_added_nothing_keeps_nothing_and_a_store_goes_whole(world):
    old = as_json(chatgpt("a", "Hello"))
    for _ in range(2):
        world.nova.import_file(old)
    assert world.confirm(world.nova.delete_entries, batch=1)["entries"] == 1
    world.nova.import_file(old)
    batch = world.nova.import_file(b"A note.")["batch"]
    world.nova.import_file(old, batch=batch)
    world.confirm(world.nova.delete_entries, store="chatgpt")
    assert live(world) == ["A note."]


def test_a_files_name_is_forgotten_too(world):
    world.nova.import_file(as_json(chatgpt("a", "Quillfrost says hello.", "Hi")), name="to quillfrost.json")
    world.confirm(world.nova.forget, "quillfrost")
    assert "quillfrost" not in world.decrypted().lower()


def test_a_renamed_store_is_still_its_formats_store_after_a_move(world):
    export = as_json(chatgpt("a", "Hello", "Hi"))
    world.nova.import_file(export)
    world.confirm(world.nova.relabel, "old-work", store="chatgpt")
    vega = world.client.companion(world.client.create("Vega")["id"])
    assert vega.import_file(as_lines(*exported(world)))["stores"] == {"old-work": 2}
    assert vega.import_file(export)["imported"] == 0


def edited(talk):
    mapping = talk["mapping"] | node("new", "a-1", "user", "I own a kayak.", "2025-03-01T12:00:00Z")
    return talk | {"mapping": mapping, "current_node": "new", "title": "Boats"}


def test_a_newer_export_revises_what_changed_and_an_older_one_undoes_none_of_it(world, model):
    model.default["reflect"] = keep_everything
    old = chatgpt("a", "hello", "Hi.", "I own a zeppelin.", "Wow.")
    world.confirm(world.nova.learn, [world.nova.import_file(as_json(old))["batch"]])
    assert world.nova.import_file(as_json(edited(old)))["replaced"] == 2
    world.nova.import_file(as_json(old))
    assert (live(world), world.memories()) == (["hello", "Hi.", "I own a kayak."], [])
    assert set(entries(world, "title")) == {"Boats"}
    assert not [hit for hit in world.nova.search("zeppelin") if "zeppelin" in hit["text"]]
    world.assert_sound()
    world.nova.undo(next(each["id"] for each in world.nova.log() if each["after"] == {"batch": 2}))
    assert (live(world), world.memories()) == (
        ["hello", "Hi.", "I own a zeppelin.", "Wow."],
        ["I own a zeppelin."],
    )
    for talk in (edited(old), old):
        report = world.nova.import_file(as_json(talk), "other")
    assert "2 messages came in as taken back" in report["notices"][0]
    assert live(world, "other") == ["hello", "Hi.", "I own a kayak."]
    world.assert_sound()


def test_changed_words_replace_the_old_ones_until_that_import_is_deleted(world):
    for reply in ("Try .", "Try Varnier.", "Try ."):
        world.nova.import_file(as_json(chatgpt("a", "Whom?", reply, "Thanks")))
    assert sorted(live(world)) == ["Thanks", "Try Varnier.", "Whom?"]
    world.confirm(world.nova.delete_entries, batch=2)
    assert live(world) == ["Whom?", "Try .", "Thanks"]
    world.assert_sound()


def test_another_swipe_or_an_edited_note_is_revised_and_a_namesake_is_not(world):
    for reply in ("Tea?", "Coffee?"):
        world.nova.import_file(tavern((0, "Morning."), (1, "Hello."), (2, reply)), name="chat.jsonl")
    assert live(world) == ["Morning.", "Hello.", "Coffee?"]
    for text in (b"Sow the leeks in March.", b"Sow the leeks in April.", b"Call a plumber today."):
        world.nova.import_file(text, name="todo.md")
    assert live(world, "notes") == ["Sow the leeks in April.", "Call a plumber today."]


def test_what_is_left_of_a_message_with_erased_words_survives_a_newer_export(world):
    talk = "I keep bees. My word is quillfrost.", "Hi."
    world.nova.import_file(as_json(chatgpt("a", *talk)))
    world.confirm(world.nova.forget, "quillfrost")
    before = live(world)
    assert world.nova.import_file(as_json(chatgpt("a", *talk, "More.")))["replaced"] == 0
    assert live(world) == [*before, "More."]


def test_conversations_are_listed_by_date_page_by_page(world):
    world.nova.import_file(
        as_json([chatgpt(year, "Hi", at=f"{year}-01-01T12:00:00Z") for year in ("2023", "2021", "2022")])
    )
    for order, years in (("oldest", "123"), ("newest", "321")):
        listed = world.client.items("/companions/Nova/archive/conversations", order=order, limit=1)
        assert "".join(each["conversation"][-1] for each in listed) == years


def test_learning_that_the_model_holds_up_says_why(world, model):
    model.default["reflect"] = Status(503, "loading")
    batch = world.nova.import_file(as_json(chatgpt("a", "I keep bees.")))["batch"]
    world.nova.learn([batch], confirm=world.nova.learn([batch])["confirm"])
    eventually(lambda: next(world.nova.batches())["learning_error"])
    assert "held up. The model" in world.cli("archive", "batches").stdout


@pytest.mark.quick
def test_what_cannot_come_in_says_why(world):
    with pytest.raises(ClankaError, match="only messages can be imported"):
        world.nova.import_file(as_lines(*exported(world, what="beliefs")))
    for picture in (b"\x89PNG\r\n\x1a\n\0", b"\xff\xd8\xff\xe0abc"):
        with pytest.raises(ClankaError, match="This is a picture"):
            world.nova.import_file(picture)
    with pytest.raises(ClankaError, match="dots alone"):
        world.nova.import_file(b"A note.", "..")


def test_a_notes_latest_import_stands_and_deleting_a_middle_one_revives_nothing(world):
    def import_note(day):
        world.nova.import_file(f"We meet on {day} at the mill.".encode(), name="plan.md")

    for day in ("Monday", "Friday", "Sunday"):
        import_note(day)
    world.confirm(world.nova.delete_entries, batch=2)
    assert live(world) == ["We meet on Sunday at the mill."]
    import_note("Monday")
    assert live(world) == ["We meet on Monday at the mill."]


def test_namesakes_in_one_import_both_stay_and_a_deleted_ones_file_is_not_named(world):
    batch = None
    for name, who in (("w1/standup.md", "Ann"), ("standup.md", "Bob"), ("lawyer.md", "# Divorce\n\nCy")):
        batch = world.nova.import_file(f"{who} did the usual.".encode(), batch=batch, name=name)["batch"]
    world.confirm(world.nova.delete_entries, conversation="Divorce")
    assert live(world) == ["Ann did the usual.", "Bob did the usual."]
    assert "lawyer" not in world.decrypted()


def test_a_wrong_name_is_corrected_with_what_was_learnt_under_it(world, model):
    model.default["reflect"] = keep_everything
    world.confirm(world.nova.learn, [world.nova.import_file(WEDDING, me="Mira")["batch"]])
    assert world.memories()
    world.nova.import_file(WEDDING, me="Ada")
    assert (entries(world, "role"), world.memories()) == (["user", "assistant"], [])
    world.assert_sound()


@pytest.mark.quick
def test_transcripts_that_only_open_alike_or_overlap_lose_and_double_nothing(world):
    for said in ("I keep bees", "my mum died"):
        world.nova.import_file(f"Ada: hi\nNova: Hello!\nAda: {said}\nNova: oh".encode(), name="chat.txt")
    assert {"I keep bees", "my mum died"} < set(live(world))
    for days in ("1234", "3456"):
        lines = (f"[2026-03-0{day} 10:00] {('Ada', 'Nova')[int(day) % 2]}: {day}" for day in days)
        world.nova.import_file("\n".join(lines).encode(), "days", name="chat.txt")
    assert live(world, "days") == list("123456")
    world.nova.import_file(b"Pro: cheap\nCon: far\nPro: big\nCon: damp", "notes", name="flat.txt")
    assert entries(world, "role", store="notes") == ["user"]


def test_an_older_export_stands_again_once_the_newer_is_deleted(world):
    old = chatgpt("a", "hello", "Hi.", "I own a zeppelin.")
    for talk in (edited(old), old):
        world.nova.import_file(as_json(talk))
    world.confirm(world.nova.delete_entries, batch=1)
    world.nova.import_file(as_json(old))
    assert live(world) == ["hello", "Hi.", "I own a zeppelin."]
