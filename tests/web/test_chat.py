import re
import threading

import pytest
from playwright.sync_api import expect

from tests.browser import Tab
from tests.exports import as_json, chatgpt
from tests.scripted import DONE, HANG, Status, frame, keep_everything, keeps_first
from tests.world import eventually

pytestmark = pytest.mark.web
AWAY = "ERR_CONNECTION|ERR_EMPTY_RESPONSE|WebSocket connection"


def test_a_reply_streams_as_markdown_and_what_is_kept_arrives_and_can_be_undone(tab, world, model):
    rest, decide = threading.Event(), threading.Event()
    model.will("chat", [frame("That is **lovely**"), rest, frame(":\n\n- one\n- two", "stop"), DONE])
    model.will("reflect", [decide, frame(keeps_first("The user keeps bees."), "stop"), DONE])
    tab.shows("Say hello to Nova")
    tab.say("I keep bees.")
    expect(tab.main.locator(".prose strong")).to_have_text("lovely")
    assert world.turns() == ["I keep bees."]
    rest.set()
    expect(tab.main.locator(".prose li")).to_have_text(["one", "two"])
    tab.shows("Deciding what to keep")
    decide.set()
    tab.press("Undo: The user keeps bees.")
    tab.shows("Undone")
    assert world.memories() == []
    tab.page.reload()
    tab.press("Redo: The user keeps bees.")
    expect(tab.button("Undo: The user keeps bees.")).to_be_visible()
    assert world.memories() == ["The user keeps bees."]
    expect(tab.main.locator(".exchange")).to_have_count(1)
    world.assert_sound()


def test_each_reply_shows_what_it_recalled(tab, world):
    world.nova.remember("The blue kayak is in the garage", lasting=False)
    world.nova.remember("My name is Ada", lasting=True)
    tab.say("Where is the kayak?")
    expect(tab.main.locator(".recalled")).to_contain_text("The blue kayak is in the garage")
    tab.press("1 more in mind")
    tab.follow("My name is Ada")
    tab.shows("Where it came from")


def test_an_aside_looks_different_and_is_gone_with_the_page(tab, world):
    box = tab.field("Message")
    box.fill("Hello there `a ||b|| c` whisper")
    box.evaluate("box => box.setSelectionRange(box.value.length - 7, box.value.length)")
    tab.press("Markers")
    tab.page.get_by_role("button", name="An aside").click()
    tab.press("Send")
    eventually(lambda: world.turns() == ["Hello there `a ||b|| c`", "I hear you."])
    expect(tab.main.locator(".live")).to_have_count(0)
    expect(tab.main.locator(".aside")).to_have_text("aside, not kept whisper")
    expect(tab.main.locator(".aside")).to_have_css("font-style", "italic")
    tab.assert_accessible()
    tab.page.reload()
    tab.shows("Hello there")
    tab.lacks("whisper")


def test_it_sleeps_dreams_and_wakes(tab, world):
    tab.say("I keep bees.")
    tab.press("Sleep")
    tab.shows("We talked, and I was glad.")
    tab.say("~~ The roof is a meadow.")
    expect(tab.button("Wake")).to_be_visible()
    expect(tab.main.locator(".dreamt .message")).to_have_text("You: The roof is a meadow.")
    colours = tab.main.locator(".prose").evaluate_all("all => all.map(each => getComputedStyle(each).color)")
    assert len(set(colours)) == 2
    tab.page.reload()
    tab.press("Wake")
    expect(tab.button("Wake")).to_have_count(0)
    assert world.nova.state()["open_conversations"] == []


def test_a_reply_goes_on_behind_another_view_and_stop_keeps_what_was_shown(tab, world, model):
    model.will("chat", [frame("Once upon"), HANG])
    tab.say("Tell me a story.")
    tab.shows("Once upon")
    tab.follow("Nights")
    tab.shows("The diary is blank")
    tab.follow("Chat")
    assert not model.hung_up.is_set()
    tab.press("Stop")
    tab.shows("stopped")
    assert world.turns() == ["Tell me a story.", "Once upon"]


def test_a_draft_outlasts_a_reload_and_a_daemon_that_goes_and_comes_back(tab, world):
    world.keep_port()
    tab.field("Message").fill("Half a thought 🐝")
    tab.page.wait_for_function("() => Object.keys(localStorage).some(key => key.startsWith('draft'))")
    tab.page.reload()
    expect(tab.field("Message")).to_have_value("Half a thought 🐝")
    world.stop()
    tab.shows("keeps trying")
    tab.field("Message").press("Enter")
    world.start()
    tab.lacks("keeps trying")
    assert world.turns() == []
    tab.field("Message").press("Enter")
    tab.shows("I hear you.")
    assert world.turns()[0] == "Half a thought 🐝"
    tab.allow(AWAY)


def test_a_message_that_never_arrived_goes_back_into_the_draft(tab, world):
    tab.page.route_web_socket("**/chat", lambda socket: socket.on_message(lambda _: socket.close()))
    tab.page.reload()
    tab.say("Did you get this?")
    tab.shows("The connection broke")
    expect(tab.field("Message")).to_have_value("Did you get this?")
    assert world.turns() == []


def test_a_message_that_did_arrive_is_not_offered_twice(tab, world, model):
    model.will("chat", Status(500), [frame("Well"), HANG])
    tab.say(">>2 Are you there? ||quietly||")
    expect(tab.page.get_by_role("alert")).to_be_visible()
    tab.shows("no reply")
    tab.say("And now?")
    tab.shows("Well")
    tab.page.reload()
    tab.shows("stopped")
    tab.lacks("Kept here until")
    expect(tab.field("Message")).to_have_value("")


def test_the_doctor_token_freezes_and_a_refused_message_is_not_lost(tab, world):
    tab.say(world.doctor_token)
    expect(tab.button("Unfreeze")).to_be_visible()
    tab.say("Is anyone there?")
    expect(tab.page.get_by_role("alert")).to_contain_text("frozen")
    expect(tab.field("Message")).to_have_value("Is anyone there?")
    tab.press("Unfreeze")
    tab.lacks("Frozen:")
    tab.press("Send")
    tab.shows("I hear you.")


def test_a_failed_reflection_is_shown_beside_its_reply(tab, world, model):
    world.configure(jobs={"retry_seconds": 600})
    model.default["reflect"] = "no JSON"
    tab.say("I keep bees.")
    tab.shows("Remembering is held up")


def test_commands_are_not_said_and_a_wish_to_delete_shows_its_preview(tab, world):
    world.nova.import_file(as_json([chatgpt("c1", "Hello", "Hi")]))
    tab.say("/slep")
    tab.shows("There is no /slep")
    tab.say("/threads")
    tab.shows("Nothing is open")
    assert world.turns() == []
    tab.follow("Chat")
    tab.say("Please delete the chatgpt store")
    tab.shows("This erases 2 entries")
    tab.press("Cancel")
    assert world.nova.state()["counts"]["imported"] == 2


def test_earlier_talk_comes_a_page_at_a_time_and_what_is_forgotten_elsewhere_leaves(tab, world, model):
    model.default["reflect"] = keep_everything
    world.say("My locker code is zanzibar.")
    for number in range(21):
        world.post("messages", text=f"ok {number}")
    expect(tab.main.locator(".exchange")).to_have_count(20)
    tab.shows("ok 20")
    tab.press("Show earlier")
    tab.shows("zanzibar")
    world.confirm(world.nova.forget, "zanzibar")
    tab.lacks("zanzibar")


def test_a_reply_that_ended_out_of_view_and_was_then_forgotten_does_not_come_back(tab, world, model):
    rest = threading.Event()
    model.will("chat", [frame("Zanzibar, noted."), rest, frame("", "stop"), DONE])
    tab.say("My locker code is zanzibar. ||keep it close||")
    tab.shows("Zanzibar, noted.")
    tab.follow("Nights")
    tab.shows("The diary is blank")
    rest.set()
    eventually(lambda: len(world.turns()) == 2)
    world.confirm(world.nova.forget, "zanzibar")
    tab.follow("Chat")
    expect(tab.main.locator(".loading")).to_have_count(0)
    tab.lacks(re.compile("zanzibar", re.IGNORECASE))


def test_a_second_tab_that_sends_leaves_the_first_its_draft(tab, world):
    tab.field("Message").fill("Mine")
    tab.page.wait_for_function("() => Object.keys(localStorage).some(key => key.startsWith('draft'))")
    second = Tab(tab.context, tab.url)
    second.open("chat")
    second.say("Theirs")
    second.shows("I hear you.")
    second.page.close()
    tab.page.reload()
    expect(tab.field("Message")).to_have_value("Mine")


def test_a_failed_reply_can_be_tried_again_and_a_recalled_memory_says_that_it_has_changed(tab, world, model):
    memory = world.nova.remember("The wedding is in Lisbon")
    with world.open_database() as db:
        db.execute("UPDATE memories SET filed = 1")
    model.will("chat", Status(500))
    tab.say("Where is the wedding?")
    tab.press("Try again")
    tab.shows("I hear you.")
    tab.lacks("changed since")
    world.nova.edit(memory["id"], "The wedding is in Porto")
    tab.shows("changed since")
