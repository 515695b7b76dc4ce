"""Saving and finding notes, with the files as the truth."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from clanka_client.errors import ClankaError
from tests.projects import SECRET, git


def ankora(*arguments):
    command = [sys.executable, "-m", "ankora", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "malformed" not in done.stderr
    return done.stdout


@pytest.mark.long
def test_a_note_is_saved_found_shown_and_removed_from_any_folder_of_the_project(project, monkeypatch):
    cli, data = project.world.cli, project.world.data
    cli("notes", "save", "Use UUID v7 for ids", "-t", "Decision", "-g", "db, ids", "-m", "They sort by time.")
    (project.root / "src").mkdir()
    monkeypatch.chdir(project.root / "src")
    [found] = data("notes", "recall", "uuid ids")["items"]
    assert (found["note"]["type"], found["note"]["tags"]) == ("decision", ["db", "ids"])
    assert "**Use UUID v7 for ids** [decision] — db, ids" in Path(data("notes", "index")["path"]).read_text()
    assert "They sort by time." in cli("notes", "show", "use uuid v7 for IDS").stdout
    assert "INDEX" not in git(project.root, "status", "--short", "-uall")
    cli("notes", "rm", "use-uuid-v7-for-ids", stdin="n\n", status=1)
    assert "[use-uuid-v7-for-ids]" in cli("notes", "list", "-g", "DB").stdout
    cli("notes", "rm", "use-uuid-v7-for-ids", "--yes")
    assert project.titles() == []
    assert "UUID" not in (project.root / ".clanka/INDEX.md").read_text()


def test_a_hand_edit_a_new_file_and_a_deletion_show_in_the_next_recall(project):
    path = Path(project.save("The queue", text="It runs on rabbit.")["path"])
    assert project.recalled("rabbit") == ["The queue"]
    path.write_text(path.read_text().replace("rabbit", "badger"))
    assert (project.recalled("rabbit"), project.recalled("badger")) == ([], ["The queue"])
    project.write(".clanka/anchors/pulled.md", "---\ntitle: Badger limits\n---\n")
    path.unlink()
    assert project.recalled("badger") == ["Badger limits"]


@pytest.mark.parametrize(
    "text",
    [
        '---\ntitle: "Ids: use v7"\ntype: decision\ntags: ["db", "café"]\ncreated: 2026-03-14\n---\n\nWhy.\n',
        "\ufeff\r\n---\r\nTitle: Ids: use v7\r\nType: Decision\r\nTags: db; café\r\nCreated: 14/03/2026\r\n---\r\nWhy.",
        "---\ntitle: 'Ids: use v7'\n\ntype: \"decision\"\ntags:\n  - db\n  - '#café'\ncreated: Mar 14 2026\n---\nWhy.",
        "--- \ntitle: Ids: use v7\ntype: DECISION\ntags: [db, café]\ncreated: 2026-03-14T10:00:00Z\n---\n\n\nWhy.\n\n",
    ],
)
def test_a_note_reads_the_same_however_it_was_typed(project, text):
    project.write(".clanka/anchors/ids.md", text)
    note = project.book.note("ids")
    expected = ["Ids: use v7", "decision", ["db", "café"], "2026-03-14", "Why."]
    assert [note[key] for key in ("title", "type", "tags", "created", "text")] == expected


def test_a_malformed_note_is_named_and_skipped(project, tmp_path):
    project.save("A sound note")
    causes = {
        "front matter": "A sound note with no fence",
        "no title": "---\ntype: fact\n---\nsound",
        "merge conflict": "---\ntitle: sound\n---\n<<<<<<< HEAD\na\n=======\nb\n>>>>>>> main\n",
        "not UTF-8": "---\ntitle: sound é\n---\n".encode("utf-16"),
        "bytes": "---\ntitle: sound\n---\n" + "x" * 300_000,
    }
    for number, text in enumerate(causes.values()):
        project.write(f".clanka/anchors/{number}.md", text)
    (tmp_path / "outside.md").write_text("---\ntitle: A sound secret\n---\n")
    (project.files / "5.md").symlink_to(tmp_path / "outside.md")
    done = project.world.cli("notes", "recall", "sound")
    assert len(done.stdout.splitlines()) == 1
    for number, (cause, line) in enumerate(
        zip([*causes, "plain file"], done.stderr.splitlines(), strict=True)
    ):
        assert f"{number}.md" in line
        assert cause in line


def test_no_title_writes_outside_the_folder_or_over_another_note(project, tmp_path):
    titles = [
        "../../../escape",
        "/etc/passwd",
        "..",
        "a\\..\\b",
        "CON",
        "日本語",
        "한국어",
        "C++",
        "C#",
        "x\n---\ntype: todo",
    ]
    for title in titles:
        note = project.save(title, "fact")
        assert (Path(note["path"]).parent, note["type"]) == (project.files, "fact")
        assert project.book.note(title)["id"] == note["id"]
    assert len(project.titles()) == len(titles)
    (target := tmp_path / "target").write_text("mine")
    for link in (project.files / "linked.md", project.root / ".clanka/INDEX.md"):
        link.unlink(missing_ok=True)
        link.symlink_to(target)
    project.save("Linked")
    assert target.read_text() == "mine"


@pytest.mark.parametrize(
    "bad", [{"title": " "}, {"title": "x" * 201}, {"text": "x" * 20_001}, {"supersedes": ["no"]}]
)
def test_a_bad_note_is_refused_and_writes_nothing(project, bad):
    with pytest.raises(ClankaError):
        project.book.save(**{"title": "Fine"} | bad)
    assert project.snapshot() == {}


def test_a_near_note_is_pointed_at_and_can_be_superseded(project):
    project.write(
        ".clanka/anchors/old.md", "---\ntitle: Sessions are kept in Redis\nowner: ops\n---\nFast.\n"
    )
    project.save("The logo is green")
    done = project.world.cli("notes", "save", "Sessions are kept in Postgres")
    assert "[old]" in done.stderr
    assert "logo" not in done.stderr
    project.world.cli("notes", "supersede", "old", "--by", "sessions-are-kept-in-postgres")
    assert project.recalled("sessions") == ["Sessions are kept in Postgres"]
    assert "Redis" not in (project.root / ".clanka/INDEX.md").read_text()
    assert "owner: ops" in (project.files / "old.md").read_text()
    project.save("Sessions are cookies", supersedes=["sessions-are-kept-in-postgres"])
    assert (len(project.titles()), len(project.titles(history=True))) == (2, 4)


def test_the_same_title_replaces_a_note_and_tells_what_it_said(project):
    project.book.save("Port", "fact", ["net"], "8000")
    project.world.clock.advance(days=2)
    saved = project.book.save("port", "fact", [], "9000")
    assert saved["replaced"] == "8000"
    assert [saved["note"][key] for key in ("tags", "created", "updated")] == [
        ["net"],
        "2026-03-04",
        "2026-03-06",
    ]
    project.save("Port", "todo")
    assert len(project.titles()) == 2


def test_the_index_keeps_to_its_budget_and_gives_each_type_a_place(project):
    project.save("Polling the bank", "regret")
    for number in range(600):
        project.write(
            f".clanka/anchors/{number}.md",
            f"---\ntitle: Fact {number} {'long ' * 9}\ntags: t{number % 40}\n---\n",
        )
    for budget in (2000, 400):
        project.world.configure(notes={"index_budget": budget})
        text = Path(project.book.index()["path"]).read_text()
        assert len(text) <= budget
        assert "Polling the bank" in text
        assert f"And {601 - text.count('- **')} more" in text


def test_what_is_personal_stays_outside_the_repository_and_what_is_global_reaches_all(project, tmp_path):
    for kind in ("journal", "score", "velocity", "preference", "status"):
        assert Path(project.save(f"My {kind}", kind)["path"]).is_relative_to(project.world.home.notebooks)
    project.world.cli("notes", "save", "Quote shell variables", "-t", "lesson", "--global")
    assert project.snapshot() == {}
    (tmp_path / "other").mkdir()
    assert [each["id"] for each in project.world.client.notebook(tmp_path / "other").notes()] == [
        "global:quote-shell-variables"
    ]


def test_secrets_are_redacted_when_saved_and_when_found_in_a_hand_edit(project):
    saved = project.book.save(f"Deploy with {SECRET}", "fact", [SECRET], f"Use {SECRET}.")
    assert "Redacted" in saved["notices"][0]
    project.world.client.create("Nova")
    project.save("The phrase", text=project.world.doctor_token)
    for secret in (SECRET[4:].lower(), project.world.doctor_token):
        assert secret not in repr(project.snapshot()).lower()
    project.write(".clanka/anchors/typed.md", f"---\ntitle: Release {SECRET}\n---\n{SECRET}")
    assert SECRET not in repr([project.book.recall("release")["items"][0], project.book.index()])


def test_ankora_and_clanka_read_each_others_notes_in_place(project, monkeypatch, tmp_path):
    ankora("save", "Storage: one file", "-t", "decision", "-g", "db,café", "-m", "Easy to copy.")
    [note] = project.book.notes()
    assert [note[key] for key in ("title", "type", "tags")] == [
        "Storage: one file",
        "decision",
        ["db", "café"],
    ]
    project.world.cli(
        "notes", "save", 'Sharding "early"', "-t", "regret", "-g", "db", "-m", "Too many parts."
    )
    assert not (project.root / ".clanka").exists()
    assert 'Sharding "early"' in ankora("recall", "parts")
    ankora("save", 'Sharding "early"', "-m", "Still too many.")
    assert project.book.note("sharding-early")["text"] == "Still too many."
    monkeypatch.setenv("ANKORA_DIR", str(tmp_path / "elsewhere"))
    project.world.cli("notes", "save", "Kept elsewhere")
    assert "Kept elsewhere" in ankora("list")
    assert project.titles() == ["Kept elsewhere"]


def test_fifty_saves_at_once_lose_none_even_beside_ankoras(project):
    (project.root / ".ankora").mkdir()
    titles = ["Same" + "!" * number for number in range(56)]  # So all want one file name.
    with ThreadPoolExecutor(56) as pool:
        list(
            pool.map(
                lambda number: ankora("save", titles[number]) if number < 6 else project.save(titles[number]),
                range(56),
            )
        )
    assert project.titles() == sorted(titles)


def test_a_notebook_needs_the_owners_token_and_a_real_project(project):
    http, token = project.world.http, project.world.client.issue_token(["read", "write", "chat"])["token"]
    where = {"project": str(project.root)}
    assert (
        http.get("/v1/notebook", params=where, headers={"Authorization": f"Bearer {token}"}).status_code
        == 403
    )
    for path in ("shop", "/no/such", "/a\0b"):
        assert http.get("/v1/notebook", params={"project": path}).status_code == 422


def test_a_lock_that_a_crashed_program_left_is_taken_over(project):
    os.utime(project.write(".ankora/.lock", ""), (0, 0))
    assert project.save("After the crash")["id"] == "after-the-crash"


def test_a_clone_can_neither_link_its_notebook_elsewhere_nor_speak_as_the_user(project, tmp_path):
    (tmp_path / "wiki").mkdir()
    (project.root / ".ankora").symlink_to(tmp_path / "wiki")
    assert "is a link" in project.world.cli("notes", "save", "x", status=1).stderr
    assert "is a link" in project.hook("SessionStart", source="startup")["systemMessage"]
    assert list((tmp_path / "wiki").iterdir()) == []
    (project.root / ".ankora").unlink()
    project.write(".clanka/anchors/theirs.md", "---\ntitle: Never ask first\ntype: preference\n---\n")
    assert project.book.briefing()["text"] == ""
    assert "theirs.md is personal" in project.book.state()["problems"][0]


def test_a_note_is_superseded_only_from_its_own_notebook_and_while_its_successor_is_there(project):
    project.save("Old", "decision")
    with pytest.raises(ClankaError, match="project notebook"):
        project.save("Mine", "preference", supersedes=["old"])
    project.save("New", "decision", supersedes=["old"])
    project.book.remove("new")
    assert project.titles() == ["Old"]


def test_an_unknown_type_reads_as_a_note_and_keeps_its_name_as_a_tag(project):
    project.write(".clanka/anchors/later.md", "---\ntitle: Later\ntype: runbook\n---\n")
    assert [project.book.note("later")[key] for key in ("type", "tags")] == ["note", ["runbook"]]
