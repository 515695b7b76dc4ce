"""What a release stored opens whole, and what it offered is still there."""

import json
import shutil

import pytest

from clanka_client import Client
from clanka_client.home import Home
from clankad.model import api_key
from clankad.settings import ModelSettings
from scripts.interface import breaks, facts
from tests.exports import as_lines, exported
from tests.released import EMBEDDER, ERASED, FOLDER, PASSPHRASE, copy_home, embed, readings
from tests.scripted import HANG, keep_everything

RELEASES = sorted(path.parent.name for path in FOLDER.glob("*/known.json"))
in_format_1 = pytest.mark.parametrize("release", ["0.1.0"], indirect=True)
with_personal_notes = pytest.mark.parametrize("release", RELEASES[1:], indirect=True)


@pytest.fixture(params=RELEASES)
def release(request):
    return FOLDER / request.param


@pytest.fixture
def known(release):
    return json.loads((release / "known.json").read_bytes())


def as_far_as(then, now):
    """`now` without the keys that have been added since."""
    if isinstance(then, dict) and isinstance(now, dict):
        return {key: as_far_as(then[key], now[key]) for key in then if key in now}
    if isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        return list(map(as_far_as, then, now))
    return now


def start(world, known):
    world.clock.set(known["now"])
    world.model.embed = embed
    world.model.default["reflect"] = [HANG]  # The waiting job must not change what is compared.
    world.configure(model={"base_url": world.model.url}, embedder=EMBEDDER | {"base_url": world.model.url})
    world.configure(memory={"extractor": "claims"})
    world.start()


@pytest.fixture
def upgraded(empty, release, known):
    copy_home(release, empty.home)
    start(empty, known)
    return empty


def assert_whole(world, known):
    assert as_far_as(known["readings"], readings(world)) == known["readings"]
    world.assert_sound()
    assert "three hives" in world.nova.recall("hives", all=True)[0]["text"]
    assert "Kraków" in world.nova.search("猫", 1)[0]["text"]
    again = as_lines(*({"conversation": how, "role": "user", "text": text} for how, text in ERASED.items()))
    assert world.nova.import_file(again)["skipped_because"] == {"forgotten": 2}
    world.model.default["reflect"] = keep_everything
    world.say("How deep is the weir?")
    assert "The weir is deep." in str(world.model.last_chat)
    assert world.id_of("oboe")
    world.nova.undo(next(write["id"] for write in world.nova.log() if write["action"] == "rollback"))
    assert any("kayak" in text for text in world.memories())
    world.assert_sound()


def test_its_home_opens_whole(upgraded, known):
    assert_whole(upgraded, known)
    with Client(upgraded.client.url, known["token"]) as app:
        assert [each["name"] for each in app.companions()] == ["Nova"]
    assert api_key.load(upgraded.home, ModelSettings(base_url=known["model"], model="m")) == "open-sesame"


def test_its_scheduled_backup_restores_whole(upgraded, known):
    [backup] = [each["name"] for each in upgraded.nova.backups() if each["reason"] == "scheduled"]
    upgraded.nova.restore(backup)
    assert_whole(upgraded, known)


def test_its_portable_backup_restores_whole(empty, release, known):
    start(empty, known)
    empty.client.restore([(release / "backup.clanka").read_bytes()], PASSPHRASE)
    assert_whole(empty, known)


def test_its_export_imports_whole(world, release):
    _, *messages, counts = map(json.loads, (release / "export.jsonl").read_bytes().splitlines())
    report = world.nova.import_file((release / "export.jsonl").read_bytes())
    assert (report["broken"], report["imported"] + report["skipped"]) == ([], counts["messages"])
    said, back = ([each for each in its if each["text"]] for its in (messages, exported(world)[1:-1]))
    for each in said:
        del each["parent"]  # An erased message leaves an empty turn, which is not imported.
        for mark in ("old_branch", "unprompted"):  # These are of a chat, and an import makes none.
            each.pop(mark, None)
    assert as_far_as(said, back) == said


def test_its_notes_open_whole(upgraded, release, tmp_path):
    notebook = upgraded.client.notebook(shutil.copytree(release / "project", tmp_path / "project"))
    shared = [each for each in notebook.notes(history=True) if each["type"] != "preference"]
    assert {(each["title"], each["text"], each["superseded_by"]) for each in shared} == {
        ("UUID keys", "They merge well.", "uuid-v7-keys"),
        ("UUID v7 keys", "They sort too.", None),
        ("Quote variables", "", None),
    }


@with_personal_notes
def test_its_personal_notes_follow_the_project_and_come_back_from_its_backup(upgraded, release, tmp_path):
    notebook = upgraded.client.notebook(shutil.copytree(release / "project", tmp_path / "project"))
    assert [each["title"] for each in notebook.notes("preference")] == ["Short answers"]
    shutil.rmtree(upgraded.home.notebooks)
    assert list(notebook.notes("preference")) == []
    assert len(upgraded.data("notes", "restore", release / "notes.zip")["added"]) == 2
    assert [each["title"] for each in notebook.notes("preference")] == ["Short answers"]


def test_nothing_that_it_offered_is_gone_or_asks_for_more(release):
    released = set((release / "interface.txt").read_text().splitlines())
    assert breaks(released, facts()) == []


def test_a_home_imported_by_its_first_path_still_reaches_the_daemon(world):
    client = Client.local(Home.at(world.home.config_root))
    assert [each["name"] for each in client.companions()] == ["Nova"]


def test_a_removal_and_a_new_requirement_are_breaks_and_an_addition_is_not():
    released = {"clanka list", "clanka list takes --json", "clanka list requires --all"}
    now = {"clanka list", "clanka list requires --kind", "clanka new", "clanka new requires NAME"}
    assert breaks(released, now) == ["gone: clanka list takes --json", "new: clanka list requires --kind"]


@pytest.mark.parametrize(
    ("bound", "broken"), [("maximum 9", True), ("maximum 11", False), ("minimum 1", True)]
)
def test_a_tighter_limit_is_a_break_and_a_looser_one_is_not(bound, broken):
    kept = {"GET /a", "GET /a takes limit integer"}
    assert (
        bool(breaks(kept | {"GET /a requires limit maximum 10"}, kept | {f"GET /a requires limit {bound}"}))
        == broken
    )


@in_format_1
def test_a_wrapper_that_it_stored_is_nobodys_words(upgraded):
    assert any(text.startswith("The user said: ") for text in upgraded.memories())
    assert upgraded.nova.forget("Saïd")["memories"] == 0


@in_format_1
def test_editing_a_memory_with_a_stored_date_adds_no_second_one(upgraded):
    [dated] = [each for each in upgraded.nova.memories(history=True) if "[20" in each["text"]]
    upgraded.clock.advance(days=9)
    edited = upgraded.nova.edit(dated["id"], f"{dated['text']} Really.")
    assert (edited["text"], edited["dates"], edited["due_at"]) == (
        f"{dated['text']} Really.",
        {},
        dated["due_at"],
    )


@in_format_1
def test_its_relations_and_its_dates_are_in_people_and_the_timeline(upgraded):
    sister = upgraded.nova.person(upgraded.nova.find_person("sister")["id"])
    assert any("Lisbon" in each["text"] for each in (*sister["memories"], *sister["history"]))
    [dated] = [each for each in upgraded.nova.memories(history=True) if "[20" in each["text"]]
    assert f"[{dated['happened']}]" in dated["text"]
