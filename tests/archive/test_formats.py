"""Each format that Clanka imports, as its program writes it and as people save it again."""

import json
import time
import zipfile

import psutil
import pytest

from clanka_client.errors import ClankaError
from tests.exports import as_json, as_lines, chatgpt, entries, epoch, node, zipped
from tests.world import eventually

pytestmark = pytest.mark.long


@pytest.fixture(autouse=True)
def in_berlin(monkeypatch):
    monkeypatch.setenv("TZ", "Europe/Berlin")
    time.tzset()
    yield
    monkeypatch.undo()
    time.tzset()


@pytest.mark.quick
def test_chatgpt_gives_the_live_branch_and_counts_the_rest(world):
    spoken = {
        "content_type": "multimodal_text",
        "parts": [{"content_type": "image_asset_pointer"}, {"text": "Aloud"}],
    }
    mapping = (
        node("s", None, "system", "Be brief.")
        | node("h", "s", "user", "Hidden", metadata={"is_visually_hidden_from_conversation": True})
        | node("a", "h", "user", "Which ferry?", "2025-01-10T20:30:00Z")
        | node("old", "a", "assistant", "The abandoned one.", "2025-01-10T20:39:00Z")
        | node("bio", "a", "assistant", "Likes ferries", recipient="bio")
        | node("b", "bio", "assistant", "The \ue203early\ue204 one\ue200cite\ue202x\ue201【1†source】.\ud83d")
        | node("c", "b", "user", "", content=spoken)
        | node("d", "c", "assistant", "")
    )
    talk = {"id": "c1", "title": "Ferries", "gizmo_id": "g-p-7", "mapping": mapping, "current_node": "d"}
    report = world.nova.import_file(as_json([talk, chatgpt("c2", "Private", is_do_not_remember=True)]))
    assert entries(world, "text", "speaker", "at") == [
        ("Which ferry?", None, "2025-01-10T21:30:00+01:00"),
        ("The early one.?", "ChatGPT", None),
        ("Aloud", None, None),
    ]
    assert set(entries(world, "store", "title", "project")) == {("chatgpt", "Ferries", "g-p-7")}
    assert report["skipped_because"] == {
        "on another branch": 1,
        "system, tool or hidden": 3,
        "empty": 1,
        "marked not to be remembered": 1,
    }
    del talk["current_node"]
    world.nova.import_file(as_json(talk), "newest")
    assert entries(world, "text", store="newest") == ["Which ferry?", "The abandoned one."]


def test_an_export_is_the_same_however_it_is_packed_and_a_newer_one_adds_only_what_is_new(world):
    one, two = chatgpt("a", "Héllo", "Hi"), chatgpt("b", "Again")
    litter = {
        "chat.html": "<p>",
        "user.json": '{"id": 1}',
        "file-" + "a" * 22 + "-cv.txt": "Not mine",
        "a.png": b"\0",
    }
    parts = {"conversations-000.json": as_json([one]), "conversations-001.json": as_json([two])}
    report = world.nova.import_file(zipped(litter | {"__MACOSX/._a.json": b"\0", "inner.zip": zipped(parts)}))
    assert (report["imported"], report["files_ignored"], report["broken"]) == (3, 4, [])
    for same in (
        as_json({"conversations": [one, two]}),
        as_json({"user": 1, "conversations": [one, two]}),
        b"\xef\xbb\xbf" + as_json([one, two], indent=2, ensure_ascii=False).replace(b"\n", b"\r\n"),
        as_lines(one, two),
        zipped({"export/conversations.json": as_json([one, two])}, zipfile.ZIP_STORED),
    ):
        assert (
            world.nova.import_file(same[start : start + 5] for start in range(0, len(same), 5))["skipped"]
            == 3
        )
    assert world.nova.import_file(as_json([chatgpt("b", "Again", "Yes"), one]))["imported"] == 1
    world.assert_sound()


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (as_json(chatgpt("bad") | {"mapping": 5}), "mapping"),
        (as_json(chatgpt("bad") | {"mapping": node("x", "x", "user", "Loop"), "current_node": "x"}), "loop"),
        (as_json(chatgpt("bad", "Hello")).replace(b'"parts"', b"parts"), "not valid JSON"),
        (as_json(chatgpt("bad", "Hello")).replace(b"Hello", b"H\xe9llo"), "not UTF-8"),
        (b'{"title": "On bad", "mapping": ' + b"[" * 200_000 + b"]" * 200_000 + b"}", "nested too deeply"),
        (b'{"title": "On bad", "mapping": "' + b"x " * 20_000_000 + b'"}', "over 32,000,000"),
    ],
    ids=range(6),
)
def test_one_broken_conversation_is_named_and_the_rest_imports(world, tmp_path, bad, cause):
    path = tmp_path / "conversations.json"
    path.write_bytes(
        b"[" + b", ".join([as_json(chatgpt("a", "Before")), bad, as_json(chatgpt("b", "After"))]) + b"]"
    )
    done = world.cli("import", "Nova", path, status=1)
    assert 'the conversation "On bad": ' in done.stderr
    assert cause in done.stderr
    assert done.stdout == "Imported 2, skipped 1 (1 broken).\n"


@pytest.mark.quick
def test_claude_gives_text_blocks_or_else_the_text_and_follows_its_leaf(world):
    def said(key, parent, sender, text="", *blocks):
        when = {"created_at": "2025-07-01T10:00:00.5Z", "parent_message_uuid": parent}
        return {"uuid": key, "sender": sender, "text": text, "content": blocks, **when}

    thinking, text = {"type": "thinking", "text": "Hm"}, {"type": "text", "text": "Kept"}
    messages = [said("a", "0", "human", "Old style"), said("b", "a", "assistant", "Kept", thinking, text)]
    messages.append(said("c", "a", "assistant", "Abandoned"))
    talk = {"uuid": "u", "name": "", "chat_messages": messages, "current_leaf_message_uuid": "b"}
    damaged = as_json(talk | {"uuid": "v"}).replace(b'"Old style"', b"Old")
    files = {
        "conversations.json": b"[" + damaged + b"," + as_json(talk) + b"]",
        "users.json": b'[{"uuid": "1"}]',
    }
    report = world.nova.import_file(zipped(files))
    assert entries(world, "text", "store", "title") == [
        ("Old style", "claude", None),
        ("Kept", "claude", None),
    ]
    assert [(each["file"], each["reason"]) for each in report["broken"]] == [
        ("conversations.json", "not valid JSON")
    ]


def test_sillytavern_dates_are_read_in_every_spelling_and_a_renamed_or_pruned_chat_adds_nothing(world):
    moment = "2024-03-04T21:05:00+01:00"
    dates = [
        moment,
        epoch(moment) * 1000,
        str(int(epoch(moment) * 1000)),
        "March 4, 2024 9:05pm",
        "4 Mar 2024 21:05",
    ]
    dates += ["2024-3-4@21h05m00s", "2024-03-04 @21h 05m 00s 000ms", None, "03/04/2024"]
    said = [
        {"name": "Ada", "is_user": True, "send_date": at, "mes": f"Line {number}"}
        for number, at in enumerate(dates)
    ]
    said += [
        {"name": "Wren", "mes": {"message": "Hi"}, "swipes": ["No", "Hi"]},
        {"is_system": True, "mes": "Notice"},
    ]
    report = world.nova.import_file(
        as_lines({"chat_metadata": {}, "user_name": "unused"}, *said), name="Evenings.jsonl"
    )
    assert entries(world, "at") == [moment] * 7 + [None] * 3
    assert entries(world, "role", "speaker", "text", "title")[-1] == ("assistant", "Wren", "Hi", "Evenings")
    assert "could not be read" in report["notices"][0]
    assert world.nova.import_file(as_lines(*said[:3], *said[4:]), name="other.txt")["imported"] == 0


@pytest.mark.quick
def test_claude_code_gives_what_was_typed_and_answered_on_the_live_branch(world):
    def event(key, parent, kind, content, reply=None, **more):
        where = {"sessionId": "s", "cwd": "/home/ada/loom", "timestamp": "2025-06-14T12:00:00Z"}
        return (
            {"type": kind, "uuid": key, "parentUuid": parent, "message": {"id": reply, "content": content}}
            | where
            | more
        )

    world.nova.import_file(
        as_lines(
            {"type": "summary", "summary": "The shuttle", "leafUuid": "f"},
            event("a", None, "user", "Mend it<system-reminder>Recalled text</system-reminder>"),
            event("b", "a", "assistant", [{"type": "text", "text": "Looking."}], "r1"),
            event(
                "b2", "b", "assistant", [{"type": "text", "text": "Found it."}, {"type": "tool_use"}], "r1"
            ),
            event("c", "b2", "user", [{"type": "tool_result", "content": "Output"}]),
            event("side", "c", "user", "A subagent's task", isSidechain=True),
            event("rewound", "c", "user", "Abandoned"),
            event("d", "c", "user", "<command-name>/compact</command-name>"),
            event("e", None, "user", "A summary", isCompactSummary=True, logicalParentUuid="d"),
            event("f", "e", "user", "Thanks"),
        )
    )
    assert entries(world, "text") == ["Mend it", "Looking.\n\nFound it.", "Thanks"]
    assert set(entries(world, "store", "title", "project")) == {("claude-code", "The shuttle", "loom")}


@pytest.mark.quick
def test_a_meeting_keeps_its_speakers_and_has_a_time_only_with_a_year(world):
    talk = "0:00 - Ada Example (Acme)\n  Shall we?\n  ACTION ITEM: Start\n\n1:02:03 - Bo\n  Done.\n"
    report = world.nova.import_file(
        f"Seeds - March 04\nVIEW RECORDING - 63 mins: x.test/a\n\n---\n\n{talk}".encode()
    )
    assert entries(world, "role", "speaker", "text", "at", "title") == [
        ("other", "Ada Example", "Shall we?", None, "Seeds - March 04"),
        ("other", "Bo", "Done.", None, "Seeds - March 04"),
    ]
    assert "no year" in report["notices"][0]
    world.nova.import_file(b"Bulbs - March 04, 2025\n@0:00 - Bo\nHello\n@0:05 - Ada\nHi\n", "dated", me="ada")
    assert entries(world, "role", "at", store="dated")[1] == ("user", "2025-03-04T00:00:05+01:00")
    other = world.nova.import_file(
        b"Seeds - March 04\n0:00 - Ada Example\n  Shall we?\n0:09 - Bo\n  No.\n", me="Cy"
    )
    assert (other["imported"], other["notices"][-1]) == (
        2,
        "No speaker has your name. There are: Ada Example, Bo.",
    )
    said = [{"speaker": {"display_name": "Bo"}, "text": "Hi", "timestamp": "00:01:05"}]
    world.nova.import_file(
        as_json({"recording_start_time": "2025-03-04T09:00:00Z", "transcript": said}), "api"
    )
    assert entries(world, "speaker", "at", store="api") == [("Bo", "2025-03-04T10:01:05+01:00")]


def test_a_folder_of_notes_keeps_titles_and_real_dates_and_follows_no_link(world, tmp_path):
    folder = tmp_path / "vault"
    files = {
        "garden/seeds.md": '---\ntitle: "Seed list"\nDate: 4 March 2025\n---\nBeans.',
        "2025-01-10.txt": "9:00 - Gym\n10:00 - Work",
        "long.md": "# A long one\n\n"
        + "A paragraph of some words.\n\n" * 200
        + '{"role": "user", "text": "x"}',
        "unclear.md": "---\ndate: 03/04/2025\n---\n[x] Done",
        ".obsidian/hidden.md": "Hidden",
        "shed/unclear.md": "[ ] Buy twine",
        "video.md": "Chapters:\n0:00 - Intro\n2:30 - Bees\n",
        "session/tool-results/1.txt": "Output",
        "data.json": '{"theme": "dark"}',
        "../secret.md": "Outside",
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    (folder / "link.md").symlink_to(tmp_path / "secret.md")
    assert world.data("import", "Nova", folder)["files_ignored"] == 2
    assert set(entries(world, "store", "title", "project", "at")) == {
        ("notes", "Seed list", "garden", "2025-03-04T00:00:00+01:00"),
        ("notes", "2025-01-10", "vault", "2025-01-10T00:00:00+01:00"),
        ("notes", "A long one", "vault", None),
        ("notes", "unclear", "vault", None),
        ("notes", "unclear", "shed", None),
        ("notes", "video", "vault", None),
    }
    assert "".join(entries(world, "text")).count("A paragraph") == 200
    assert world.data("import", "Nova", folder, folder / "garden" / "seeds.md")["imported"] == 0


def test_a_dry_run_reports_the_same_and_writes_nothing(world, tmp_path):
    path = tmp_path / "export.zip"
    world.nova.import_file(as_json(chatgpt("a", "Known")))
    many = chatgpt("b", *(f"Line {number}" for number in range(450)))
    path.write_bytes(
        zipped({"c.json": as_json([chatgpt("a", "Known", "my password is hunter2"), many, many])})
    )
    before = world.decrypted()
    preview = world.data("import", "Nova", path, "--dry-run")
    assert world.decrypted() == before
    assert world.data("import", "Nova", path) == preview | {"batch": 2, "batches": [1, 2]}
    assert (preview["imported"], preview["skipped"], preview["redacted"]) == (451, 451, 1)


def test_what_is_past_a_limit_or_no_export_is_refused_with_its_cause(world):
    good = zipped({"conversations.json": as_json([chatgpt("a", "Hello")])})
    for data, name, cause in (
        (zipped({"a.zip": zipped({"b.zip": zipped({"c.zip": good})})}), "", "nested at most 3"),
        (zipped({"a.bin": bytes(100_000_000)}), "", "500 times its size"),
        (good[:-150], "", "damaged or cut short"),
        (b"%PDF\0\0", "", "no format"),
        (b"a,b\n1,2\n", "table.csv", "no format"),
        (as_json({"files": ["https://example.test/a.zip"]}), "", "only lists downloads"),
        (as_lines({"type": "header", "version": 2}), "", "newer Clanka"),
    ):
        with pytest.raises(ClankaError, match=cause):
            world.nova.import_file(data, name=name)
    for data, cause in (
        ("Héllo".encode("utf-16"), "UTF-8"),
        (b"H\xe9llo", "UTF-8"),
        (b'[{"mapping": {}}, {"map', "cut short"),
    ):
        assert cause in world.nova.import_file(data)["broken"][0]["reason"]
    assert entries(world, "text") == []


def test_a_zip_that_is_cut_short_reports_what_came_before(world):
    data = zipped(
        {"a.json": as_json(chatgpt("a", *map(str, range(500)))), "b.json": as_json(chatgpt("b", "Hi"))}
    )
    report = world.nova.import_file(data[: data.rindex(b"PK\x03\x04") + 60])
    assert (report["imported"], "cut short" in report["broken"][0]["reason"]) == (500, True)


def test_a_killed_import_resumes_without_duplicates_and_leaves_nothing_in_the_clear(
    empty, tmp_path, monkeypatch
):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    empty.cli("init", "Nova")
    empty.connect()
    talks = [
        chatgpt(f"c{talk}", *(f"quillfrost {talk} {line} " + "and so on " * 50 for line in range(20)))
        for talk in range(400)
    ]
    data = as_json(talks)

    def until_killed():
        yield data[: len(data) * 3 // 4]
        eventually(lambda: empty.nova.state()["counts"]["imported"])
        assert not any(b"quillfrost" in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
        (daemon := psutil.Process(json.loads(empty.home.runtime.read_text())["pid"])).kill()
        daemon.wait()
        yield data[len(data) * 3 // 4 :]

    with pytest.raises(ClankaError):
        empty.nova.import_file(until_killed())
    empty.connect()
    report = empty.nova.import_file(data)
    assert 0 < report["imported"] < 8000
    assert (empty.nova.state()["counts"]["imported"], report["batches"]) == (8000, [1, 2])
    empty.assert_sound()
