"""Second tries, many chats, reminders and pictures in the page, and how it keeps the reader's place."""

import json
import threading

import pytest
from playwright.sync_api import expect

from tests.browser import PLACE, WIDTHS, Tab, launch_options, signed_in
from tests.exports import picture
from tests.proactive.test_reminders import asked
from tests.scripted import DONE, HANG, Status, frame, keeps
from tests.world import eventually

pytestmark = pytest.mark.web


@pytest.fixture(params=WIDTHS)
def any_tab(request, browser, world):
    with signed_in(browser, world.client, request.param) as tab:
        yield tab


def by_key(control):
    """It can be reached with Tab, and works with Enter."""
    expect(control).to_be_visible()
    control.page.wait_for_function(
        "each => !each.closest('[inert]') && each.tabIndex >= 0", arg=control.element_handle()
    )
    control.press("Enter")


def change(tab, label, place=-1):
    exchange = tab.main.locator(".exchange:not(.live)").nth(place)
    if (opener := exchange.get_by_role("button", name="Change…")).get_attribute("aria-expanded") == "false":
        by_key(opener)
    by_key(exchange.get_by_role("button", name=label))


def replies(tab):
    return expect(tab.main.locator(".exchange:not(.live) .prose"))


def test_a_reply_is_asked_for_again_flipped_through_and_continued(any_tab, world, model):
    tab = any_tab
    model.will("chat", "One.", "Two.", [frame("Once upon"), HANG], "a time.")
    tab.say("Tell me something.")
    by_key(tab.button("Retry"))
    tab.shows("2 of 2")
    by_key(tab.button("Earlier try"))
    replies(tab).to_have_text(["One."])
    expect(tab.button("Earlier try")).to_be_focused()
    tab.assert_accessible()
    by_key(tab.button("Retry with a hint"))
    tab.field("What should be different?").fill("a fairy tale")
    tab.page.keyboard.press("Enter")
    tab.shows("Once upon")
    tab.main.locator(".scroller").press("Escape")
    by_key(tab.button("Continue"))
    replies(tab).to_have_text(["Once upon a time."])
    assert "a fairy tale" in model.everything
    assert world.turns() == ["Tell me something.", "Once upon a time."]


def test_messages_and_replies_are_edited_and_taken_back(any_tab, world):
    tab = any_tab
    world.tell("I keep bees.", "My daughter is called Mria.")
    tab.shows("Mria")
    change(tab, "Edit your message")
    tab.field("Your message").fill("  ")
    tab.confirm("Send")
    tab.shows("“Your message” can't be blank.")
    tab.field("Your message").fill("My daughter is called Maria.")
    tab.confirm("Send")
    expect(tab.button("Undo: My daughter is called Maria.")).to_be_visible()
    tab.lacks("Mria")
    change(tab, "Edit the reply")
    tab.field("Reply").fill("A fine name.")
    tab.confirm("Save")
    replies(tab).to_have_text(["I hear you.", "A fine name."])
    change(tab, "Take back")
    tab.lacks("Maria")
    by_key(tab.button("Bring it back"))
    tab.shows("A fine name.")
    change(tab, "Edit your message", 0)
    tab.shows("This starts a new branch")
    tab.field("Your message").fill("I keep wasps.")
    tab.confirm("Send")
    tab.shows("The old one has left this chat, but it is still remembered")
    replies(tab).to_have_count(1)


def test_a_message_without_a_reply_has_retry_after_a_reload(tab, world, model):
    model.will("chat", Status(500))
    world.post("messages", text="Are you there?")
    tab.page.reload()
    tab.press("Retry")
    replies(tab).to_have_text(["I hear you."])
    assert world.turns() == ["Are you there?", "I hear you."]


def test_chats_are_started_renamed_searched_and_deleted(any_tab, world):
    tab = any_tab
    tab.say("I keep bees.")
    replies(tab).to_have_count(1)
    bar, link = (tab.page.locator(each).first.bounding_box() for each in (".chat-bar", ".chat-bar a"))
    assert bar["height"] >= link["height"] >= 24
    by_key(tab.button("New chat"))
    tab.shows("Say hello")
    tab.say("I own a blue kayak.")
    replies(tab).to_have_count(1)
    by_key(tab.page.get_by_role("link", name="All chats"))
    by_key(tab.button("Rename I own a blue kayak."))
    tab.field("Title").fill("<b>Boats</b>")
    tab.confirm("Rename")
    expect(tab.main.locator(".entry a")).to_have_text(["<b>Boats</b>", "I keep bees."])
    tab.field("Search").fill("kayak")
    tab.shows("No chat has that in its title")
    expect(tab.main.locator(".opens")).to_have_count(1)
    tab.assert_accessible()
    tab.follow("I own a blue kayak.")
    expect(tab.main.locator(".found")).to_contain_text("blue kayak")
    tab.follow("All chats")
    tab.field("Search").fill("")
    by_key(tab.button("Delete <b>Boats</b>"))
    tab.confirm("Erase for good")
    expect(tab.main.locator(".entry a")).to_have_text(["I keep bees."])
    assert "kayak" not in world.decrypted()


def test_a_day_and_a_quote_open_at_their_place_and_the_place_is_kept(tab, world):
    for number in range(1, 46):
        world.clock.set(f"2026-05-{number // 2 + 1:02}T12:{number:02}:00+02:00")
        world.tell("I own a kayak.") if number == 5 else world.post("messages", text=f"ok {number}.")
    tab.shows("ok 45.")
    tab.button("Show earlier").scroll_into_view_if_needed()
    oldest = tab.page.get_by_text("You: ok 26.")
    top = oldest.bounding_box()["y"]
    tab.press("Show earlier")
    tab.shows("ok 6.")
    assert oldest.bounding_box()["y"] == pytest.approx(top, abs=3)
    tab.follow("Nights")
    tab.shows("Nights")
    tab.page.go_back()
    tab.shows("ok 6.")
    assert oldest.bounding_box()["y"] == pytest.approx(top, abs=3)

    tab.press("Go to a day")
    tab.field("Day").fill("2026-05-11")
    tab.confirm("Go")
    expect(tab.main.locator(".found").filter(has_text="ok 20.")).to_be_in_viewport()
    tab.press("Show later")
    tab.shows("ok 45.")
    expect(tab.page.get_by_text("You: ok 30.")).to_be_in_viewport()
    tab.open(f"memories/{world.id_of('kayak')}")
    tab.follow("Open in the chat")
    expect(tab.main.locator(".found").filter(has_text="kayak")).to_be_in_viewport()
    tab.say("Back to now.")
    expect(tab.page.get_by_text("You: Back to now.")).to_be_in_viewport()


def test_a_reminder_is_shown_as_understood_moved_given_and_cancelled(any_tab, world, model):
    tab = any_tab
    model.will("reflect", keeps(request="remind"))
    model.will("remind", json.dumps({"reminders": [asked(repeat="daily")]}))
    tab.say("Remind me at 5pm every day to call Mum.")
    expect(tab.main.locator(".reminder")).to_contain_text("5 March 2026 at 17:00 · every day: call Mum")
    by_key(tab.button("Move the reminder: call Mum"))
    tab.field("When").fill("2026-03-04T22:00")
    tab.confirm("Move")
    tab.shows("4 March 2026 at 22:00")
    model.will("chat", "Time to call your mum.")
    world.clock.set("2026-03-04T22:00:00+01:00")
    expect(tab.main.locator(".first")).to_contain_text("Time to call your mum.")
    eventually(lambda: not world.nova.state()["unread"])
    tab.assert_accessible()

    by_key(tab.page.get_by_role("link", name="Reminders"))
    by_key(tab.button("Cancel the reminder: call Mum"))
    by_key(tab.button("Set a reminder"))
    tab.field("Remind me of").fill("the beans")
    tab.field("When").fill("2026-03-04T23:00")
    tab.confirm("Set")
    expect(tab.main.locator(".entry .said")).to_have_text(["the beans"])
    tab.assert_accessible()
    world.clock.set("2026-03-04T23:00:00+01:00")
    tab.shows("Nova wrote:")
    expect(tab.page.get_by_role("img", name="unread")).to_be_visible()


def test_a_picture_is_attached_and_an_avatar_chosen(any_tab, world):
    tab, file = any_tab, {"name": "cat.png", "mimeType": "image/png", "buffer": picture()}

    def choose(label):
        with tab.page.expect_file_chooser() as chooser:
            by_key(tab.button(label))
        chooser.value.set_files(file)

    choose("Picture")
    expect(tab.page.get_by_alt_text("cat.png")).to_be_visible()
    tab.say("My cat.")
    expect(tab.page.get_by_alt_text("A green square.")).to_have_js_property("naturalWidth", 64)
    expect(tab.button("Remove the picture")).to_have_count(0)
    tab.assert_accessible()
    tab.open("soul")
    choose("Choose an avatar")
    expect(tab.page.locator(".who img.avatar")).to_have_js_property("naturalWidth", 64)


def test_the_page_can_be_installed_caches_nothing_and_takes_a_pasted_link(browser, world, tmp_path):
    options = launch_options(tmp_path) | PLACE
    with browser.browser_type.launch_persistent_context(tmp_path / "profile", **options) as context:
        tab = Tab(context, world.client.url)
        tab.open("chat")
        tab.field("Or paste that link").fill(world.client.sign_in_link()["url"])
        tab.press("Sign in")
        tab.say("I keep bees.")
        replies(tab).to_have_count(1)
        tools = context.new_cdp_session(tab.page)
        assert tools.send("Page.getAppManifest")["errors"] == []
        assert tools.send("Page.getInstallabilityErrors")["installabilityErrors"] == []
        assert tab.page.evaluate("caches.keys()") == []


def test_a_numbered_list_starts_at_one_and_a_double_click_does_not_stop_it(tab, world, model):
    rest = threading.Event()
    model.will("chat", [frame("1. one"), rest, frame("\n2. two", "stop"), DONE])
    tab.field("Message").fill("A list, please.")
    expect(tab.button("Send")).to_be_enabled()
    tab.button("Send").dblclick(delay=150)
    expect(tab.main.locator(".prose ol")).to_have_js_property("start", 1)
    rest.set()
    expect(tab.main.locator(".exchange:not(.live) .prose li")).to_have_count(2)
    tab.press("Sleep")
    tab.shows("Slept on")
    expect(tab.field("Message")).to_be_focused()
    tab.say("zz")
    tab.shows("nothing said aloud")


def test_a_changed_persona_is_settled_in_view_and_its_refusal_goes(any_tab, world):
    tab = any_tab
    world.say("Hello there.")
    tab.open("soul")
    tab.field("Persona").fill("You are Nova, a sailor.\n" * 30)
    tab.press("Save")
    expect(tab.button("Keep them")).to_be_in_viewport()
    tab.follow("Chat")
    tab.say("Hello again.")
    tab.shows("so nothing was recorded")
    world.nova.continue_soul()
    tab.lacks("persona has changed")


def test_a_note_covers_nothing_and_advice_names_the_pages_own_views(any_tab, world, model):
    tab = any_tab
    model.will("chat", Status(500))
    tab.say("Hello there.")
    expect(tab.page.get_by_role("alert").get_by_role("link")).to_have_text("Soul › Model")
    tab.lacks("clanka model")
    tab.open("soul")
    tab.press("Save")
    world.nova.freeze()
    toast = tab.page.locator(".toast").bounding_box()
    for other in (tab.button("Unfreeze"), tab.page.locator(".tabs")):
        assert other.bounding_box()["y"] + other.bounding_box()["height"] <= toast["y"]


def test_a_message_sent_in_one_tab_does_not_come_back_from_another(tab, world):
    tab.field("Message").fill("Only once")
    tab.page.wait_for_function("() => Object.keys(localStorage).some(key => key.startsWith('draft'))")
    second = Tab(tab.context, tab.url)
    second.open("chat")
    expect(second.field("Message")).to_have_value("Only once")
    tab.press("Send")
    expect(second.field("Message")).to_have_value("")
    replies(tab).to_have_count(1)
    second.page.close()
    tab.page.reload()
    expect(tab.field("Message")).to_have_value("")


def test_an_archived_companion_has_nothing_to_send_with(tab, world):
    old = world.soul.stem
    world.say("Hello there.")
    world.edit_soul("dry, gentle", "loud")
    world.nova.fork_soul()
    tab.page.goto(f"{tab.url}/#/{old}/chat")
    tab.shows("This companion is archived")
    tab.shows("Hello there.")
    expect(tab.button("Send").or_(tab.button("Retry"))).to_have_count(0)
