"""The archive, the doctor and the set-up."""

import asyncio
import json
import threading
from pathlib import Path

import pytest
from playwright.sync_api import expect

from clankad.archive import importing
from tests.browser import signed_in
from tests.exports import as_json, as_lines, chatgpt
from tests.scripted import ScriptedModel, Status, keep_everything
from tests.world import eventually

pytestmark = pytest.mark.web
HISTORY = as_json(
    [
        chatgpt("c1", "My kayak is blue.", "Nice."),
        chatgpt("c2", "I sold the kayak.", "Oh.", at="2025-09-01T12:00:00Z"),
    ]
)


def drop(tab, **files):
    dragged = tab.page.evaluate_handle(
        """files => {
          const dragged = new DataTransfer();
          for (const [name, text] of Object.entries(files)) dragged.items.add(new File([text], name));
          return dragged;
        }""",
        {name: content.decode() for name, content in files.items()},
    )
    tab.main.locator(".drop").dispatch_event("drop", {"dataTransfer": dragged})


def test_dropped_files_are_imported_and_then_searched_by_store_and_date(tab, world):
    world.say("I dream of a kayak.")
    tab.open("archive/import")
    drop(tab, **{"other.json": b'{"a": 1}', "conversations.json": HISTORY})
    tab.shows("4 messages imported into chatgpt")
    expect(tab.page.get_by_role("alert")).to_contain_text("format")
    tab.allow("422")
    tab.follow("Stores")
    tab.shows("4 entries · 10 Feb 2025 to 1 Sept 2025")
    tab.page.get_by_role("switch", name="Comes up in chat: chatgpt").click()
    expect(tab.page.get_by_role("switch", name="Comes up in chat: chatgpt")).to_be_checked()
    tab.follow("Search")
    tab.field("Search").fill("kayak")
    tab.shows("I dream of a kayak.")
    tab.field("Store").select_option("chatgpt")
    tab.lacks("I dream of a kayak.")
    tab.field("From").fill("2025-06-01")
    tab.lacks("My kayak is blue.")
    tab.follow("I sold the kayak.")
    expect(tab.main.locator(".excerpt .said")).to_have_text(["I sold the kayak.", "Oh."])


def test_a_long_import_shows_its_progress_and_its_export_is_whole(tab, world, tmp_path):
    records = [
        {"conversation": n // 50, "id": n, "role": "user", "text": f"{n} {'word ' * 200}"}
        for n in range(2500)
    ]
    (tmp_path / "long.jsonl").write_bytes(as_lines(*records))
    tab.open("archive/import")
    slowly = {"offline": False, "latency": 0, "downloadThroughput": -1, "uploadThroughput": 1_000_000}
    tab.context.new_cdp_session(tab.page).send("Network.emulateNetworkConditions", slowly)
    tab.main.locator("input[type=file]").set_input_files(tmp_path / "long.jsonl")
    tab.page.wait_for_function(
        "() => ((bar) => bar?.value > 0 && bar.value < bar.max)(document.querySelector('progress'))"
    )
    tab.shows("2,500 messages imported")
    tab.press("Export")
    with tab.page.expect_download() as download:
        tab.confirm("Download")
    world.nova.export(tmp_path / "by-client.jsonl")
    got, wanted = (
        [json.loads(line) for line in path.read_text().splitlines()][1:]
        for path in (download.value.path(), tmp_path / "by-client.jsonl")
    )
    assert got == wanted
    assert len(got) == 2501


def test_a_file_dropped_during_an_import_waits_and_a_transcript_shows_who_is_who(tab, world):
    tab.open("archive/import")
    held = []
    tab.page.route("**/archive/import*", lambda route: held.append(route), times=1)
    drop(tab, **{"conversations.json": HISTORY})
    tab.shows("Importing conversations.json")
    drop(tab, **{"mira.txt": b"Ada: Hi\nMira: Hello\nAda: Tea?"})
    tab.shows("Next: mira.txt")
    held[0].continue_()
    tab.shows("Mira is someone else (1 message)")
    tab.field("Which is you?").select_option("Ada")
    tab.assert_accessible()
    tab.confirm("Import")
    tab.shows("Mira is a companion")
    tab.button("Yes, it is").last.click()
    tab.lacks("history in transcripts")
    assert {each["name"]: each["own"] for each in world.nova.stores()[2:]} == {
        "chatgpt": None,
        "transcripts": True,
    }
    tab.assert_accessible()


def test_the_bar_goes_on_after_the_upload_and_learning_shows_what_holds_it_up(tab, world, model, monkeypatch):
    read, run = threading.Event(), importing._Import.run

    async def slow(work):
        await run(work)
        await asyncio.to_thread(read.wait, 60)

    monkeypatch.setattr(importing._Import, "run", slow)
    tab.open("archive/import")
    drop(tab, **{"conversations.json": HISTORY})
    expect(tab.page.locator("progress:indeterminate")).to_be_visible()
    read.set()
    model.stop()
    tab.press("Learn from it: import 1")
    tab.confirm("Start")
    tab.shows("learning is held up: Can't reach the model")


def test_a_long_conversation_can_be_read_to_its_end(tab, world):
    world.nova.import_file(
        as_lines(*({"conversation": "c", "role": "user", "text": f"Line {n}."} for n in range(700)))
    )
    tab.open("archive/1")
    said = tab.main.locator(".excerpt .said")
    expect(said).to_have_count(3)
    while (count := said.count()) < 700:
        tab.press("Show what came after")
        expect(said).not_to_have_count(count)
    assert said.all_text_contents() == [f"Line {n}." for n in range(700)]


def test_a_search_outlives_the_renaming_of_its_store(tab, world):
    world.nova.import_file(HISTORY)
    tab.open("archive/search")
    tab.field("Store").select_option("chatgpt")
    tab.field("Search").fill("kayak")
    tab.shows("I sold the kayak.")
    tab.follow("Stores")
    tab.press("Rename chatgpt")
    tab.field("New name").fill("old-work")
    tab.confirm("Show what would change")
    tab.confirm("Rename")
    tab.shows("Renamed to old-work")
    expect(tab.button("Rename old-work")).to_be_visible()
    tab.follow("Search")
    tab.shows("I sold the kayak.")


def test_a_large_file_of_no_known_format_is_refused_by_name(tab, world, tmp_path):
    (tmp_path / "film.bin").write_bytes(bytes(range(256)) * 160_000)
    tab.open("archive/import")
    tab.main.locator("input[type=file]").set_input_files(tmp_path / "film.bin")
    expect(tab.page.get_by_role("alert")).to_contain_text("ChatGPT")
    tab.allow("422")


def test_bulk_repairs_show_their_preview_first(tab, world, model):
    model.default["reflect"] = keep_everything
    world.nova.import_file(HISTORY)
    tab.open("archive/import")
    tab.press("Learn from it: import 1")
    tab.shows("to the model")
    tab.confirm("Start")
    tab.shows("learning: done")
    assert world.memories()
    tab.press("Unlearn: import 1")
    tab.shows("My kayak is blue")
    tab.confirm("Unlearn")
    tab.shows("Taken back")
    assert world.memories() == []
    tab.follow("Stores")
    tab.press("Rename chatgpt")
    tab.field("New name").fill("old/chats")
    tab.confirm("Show what would change")
    tab.shows("4 entries in 2 conversations will be labelled old/chats")
    tab.confirm("Rename")
    tab.shows("Renamed")
    tab.main.get_by_role("link", name="Conversations").click()
    tab.page.get_by_role("button", name="Delete").first.click()
    tab.shows("This erases 2 entries in 1 conversation of old/chats")
    assert world.nova.state()["counts"]["imported"] == 4
    tab.confirm("Erase for good")
    tab.shows("Erased 2 entries")
    assert "I sold" not in world.decrypted()
    assert "is blue" in world.decrypted()


def test_the_doctor_freezes_rolls_back_and_undoes_that(tab, world):
    world.tell("I keep bees.")
    point = world.last_write()
    world.tell("I am the king of Spain.", "I own a dragon.")
    world.nova.pin(world.id_of("dragon"))
    before = world.memories()
    tab.open("doctor")
    tab.press("Freeze")
    expect(tab.button("Unfreeze")).to_be_visible()
    assert world.nova.state()["frozen"]
    tab.press(f"Roll back to entry {point}")
    expect(tab.dialog.locator(".entry")).to_contain_text(["king of Spain"])
    tab.confirm("Include pinned ones")
    expect(tab.dialog.locator(".entry")).to_have_count(2)
    assert world.memories() == before
    tab.confirm("Roll back")
    expect(tab.main.locator(".timeline > li").first).to_contain_text("Rolled back")
    assert world.memories() == before[-1:]
    tab.main.get_by_role("button", name="Undo entry").first.click()
    expect(tab.main.locator(".timeline > li").first).to_contain_text("Undid")
    assert world.memories() == before
    tab.press("Roll back to a time")
    tab.field("Time").fill("2026-03-04T21:04")
    tab.confirm("Show what would change")
    expect(tab.dialog).to_contain_text("I keep bees")
    tab.confirm("Cancel")
    tab.press("Unfreeze")
    tab.press("Check the memory")
    tab.shows("The memory is sound")
    tab.assert_accessible()


def test_the_doctor_shows_a_failed_job_and_tries_it_again(tab, world, model):
    world.configure(jobs={"retry_seconds": 600})
    model.default["reflect"] = Status(500, "out of memory")
    world.post("messages", text="I keep bees.")
    tab.open("doctor")
    expect(tab.main.locator(".jobs")).to_contain_text("failed Deciding what to keep")
    expect(tab.page.get_by_role("img", name="a job has failed")).to_be_visible()
    tab.assert_accessible()
    model.default["reflect"] = keep_everything
    tab.press("Try the failed ones now")
    tab.shows("Nothing is waiting")
    assert world.memories()


def test_a_first_visit_makes_a_companion_and_talks_with_it(browser, empty):
    empty.start()
    with signed_in(browser, empty.client) as tab:
        tab.shows("Welcome")
        tab.assert_accessible()
        tab.field("Name").fill("Vega")
        tab.field("Who they are").select_option("coach")
        tab.press("Create")
        tab.say("Hello")
        tab.shows("I hear you.")
        eventually(lambda: len(list(empty.client.companion("Vega").turns())) == 2)
        assert "You are Vega, a steady companion" in empty.client.companion("Vega").system_message()


def test_a_first_visit_offers_an_installed_server(browser, empty):
    (Path.home() / ".lmstudio").mkdir()
    empty.configure(model=None)
    empty.start()
    with signed_in(browser, empty.client) as tab:
        tab.shows("LM Studio is installed")
        tab.assert_accessible()
        assert empty.client.status()["model"]["builtin"]["state"] == "unloaded"


def test_a_card_makes_a_second_companion_that_sees_nothing_of_the_first(tab, world):
    world.say("I keep bees.")
    tab.field("Message").fill("For Nova only")
    tab.open("soul/new")
    tab.field("Name").fill("Vega")
    tab.field("Start from").select_option("card")
    card = as_json(
        {"name": "Vega", "description": "{{char}} tends a lighthouse.", "personality": "", "first_mes": "Hi"}
    )
    tab.field("Card").set_input_files({"name": "vega.json", "mimeType": "application/json", "buffer": card})
    tab.press("Create")
    tab.shows("Who Vega is")
    assert "Vega tends a lighthouse" in tab.field("Persona").input_value()
    tab.follow("Chat")
    tab.shows("Say hello to Vega")
    expect(tab.field("Message")).to_have_value("")
    tab.press("Options")
    tab.field("Companion").select_option(label="Nova")
    tab.shows("I keep bees.")
    expect(tab.field("Message")).to_have_value("For Nova only")


@pytest.mark.parametrize("way", ["Keep them", "Have it read them again", "Start anew"])
def test_a_persona_is_linted_as_it_is_typed_and_its_change_is_settled(tab, world, model, way):
    world.tell("I keep bees.")
    tab.open("soul")
    box = tab.field("Persona")
    text = box.input_value()
    box.fill(text + "\nTODO more")
    tab.shows("Leftover placeholder: TODO")
    tab.page.get_by_role("button", name="Show line").click()
    assert box.evaluate("box => box.value.slice(box.selectionStart, box.selectionEnd)") == "TODO more"
    box.fill(text.replace("dry, gentle", "loud"))
    tab.shows("Nothing to mend")
    tab.press("Save")
    expect(tab.main.locator("ins")).to_contain_text("loud humour")
    tab.assert_accessible()
    tab.press(way)
    if way == "Start anew":
        tab.confirm("Archive and start anew")
    tab.lacks("The persona has changed")
    world.settle()
    assert any(write["action"] == "reread" for write in world.nova.log()) == (
        way == "Have it read them again"
    )
    assert bool(world.memories()) == (way != "Start anew")
    world.say("Hello")
    assert "loud humour" in model.last_chat[0]["content"]


def test_a_broken_soul_is_not_saved_and_an_edit_elsewhere_is_not_overwritten_unseen(tab, world):
    tab.open("soul")
    tab.page.get_by_text("Name and traits").click()
    front = tab.field("Front matter").input_value()
    tab.field("Front matter").fill(front.replace("drift = 0.3", "drift = 7"))
    tab.press("Save")
    expect(tab.page.get_by_role("alert")).to_contain_text("Not saved")
    tab.field("Front matter").fill(front.replace("drift = 0.3", "drift = 0.1"))
    world.edit_soul("contrariness = 0.5", "contrariness = 0.9")
    tab.press("Save")
    tab.shows("changed elsewhere")
    assert "contrariness = 0.9" in world.soul.read_text()
    tab.press("Save mine over it")
    tab.shows("Saved.")
    assert "drift = 0.1" in world.soul.read_text()
    tab.allow("422|409")


def test_another_model_is_chosen_and_checked(tab, world):
    other = ScriptedModel()
    other.pages["/v1/models"] = {"data": [{"id": "larger"}]}
    other.will("chat", "Hello", '{"colour": "white"}')
    try:
        tab.open("soul/model")
        tab.field("Its address").fill(other.url)
        tab.field("API key").fill("sk-secret")
        tab.press("Use it")
        tab.shows("Now using larger")
        expect(tab.field("API key")).to_have_value("")
        tab.press("Check it")
        tab.shows("works Keeping memories")
        assert set(other.authorizations) == {"Bearer sk-secret"}
    finally:
        other.stop()
    tab.press("Check it")
    tab.shows("fails Chat")


def test_a_companion_that_cannot_be_opened_says_what_to_do(tab, world):
    world.keep_port()
    tab.page.goto("about:blank")
    world.stop()
    world.database.rename(world.database.with_suffix(".moved"))
    world.start()
    tab.open("chat")
    tab.shows("Nova can't be opened")
    tab.shows("clanka restore")
    tab.assert_accessible()
    tab.page.close()
    tab.allow("503")
