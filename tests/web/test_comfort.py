"""Every view in both widths and themes, and by keyboard alone."""

import pytest
from playwright.sync_api import expect

from tests.browser import signed_in
from tests.scene import live_through, tour

pytestmark = pytest.mark.web


@pytest.mark.parametrize(
    ("width", "theme"), [("wide", "light"), ("wide", "dark"), ("phone", "light"), ("phone", "dark")]
)
def test_every_view_passes_axe_and_fits_its_width(browser, world, width, theme):
    live_through(world)
    with signed_in(browser, world.client, width, theme) as tab:
        for _ in tour(tab):
            tab.assert_accessible()


def test_every_empty_view_says_what_to_do(tab):
    for place in (
        "chat",
        "memories",
        "memories/cards",
        "memories/threads",
        "nights",
        "recall",
        "archive/search",
        "doctor",
    ):
        tab.open(place)
        expect(tab.main.locator(".empty")).to_be_visible()
        tab.assert_accessible()


def test_the_theme_follows_the_system_until_one_is_chosen(tab):
    def paper():
        return tab.page.evaluate("getComputedStyle(document.body).backgroundColor")

    light = paper()
    tab.page.emulate_media(color_scheme="dark")
    assert paper() != light
    tab.press("Options")
    tab.field("Theme").select_option("light")
    tab.page.reload()
    tab.shows("Say hello")
    assert paper() == light


def test_a_message_entered_before_the_conversation_has_loaded_is_sent(tab, world):
    held = []
    tab.page.route("**/exchanges*", lambda route: held.append(route))
    tab.page.reload()
    tab.field("Message").fill("Hello")
    tab.field("Message").press("Enter")
    assert world.turns() == []
    tab.page.unroute("**/exchanges*")  # Which lets the held requests go on.
    tab.shows_finished("I hear you.")
    assert world.turns() == ["Hello", "I hear you."]


def test_a_memory_is_made_and_mended_by_keyboard_alone(tab, world):
    keys = tab.page.keyboard

    def reach(target, key="Tab"):
        expect(target).to_be_visible()
        for _ in range(40):
            if target.evaluate("each => each === document.activeElement"):
                return keys.press("Enter")
            keys.press(key)
        raise AssertionError(f"{target} can't be reached")

    expect(tab.field("Message")).to_be_focused()
    keys.type("Hello")
    keys.press("Shift+Enter")
    keys.type("there\n")
    tab.shows("I hear you.")
    assert world.turns()[0] == "Hello\nthere"
    reach(tab.page.get_by_role("link", name="Memories"), "Shift+Tab")
    reach(tab.button("Add a memory"))
    expect(tab.field("In your own words")).to_be_focused()
    keys.type("My cat is Miso")
    reach(tab.button("Add"))
    expect(tab.button("Add a memory")).to_be_focused()
    reach(tab.page.get_by_role("link", name="My cat is Miso"))
    reach(tab.button("Pin"))
    expect(tab.button("Unpin")).to_be_focused()
    reach(tab.button("Delete"))
    expect(tab.dialog).to_be_visible()
    keys.press("Escape")
    expect(tab.button("Delete")).to_be_focused()
    assert next(world.nova.memories())["level"] == "seared"
