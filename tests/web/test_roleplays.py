import json

import pytest
from playwright.sync_api import expect

from tests.browser import signed_in
from tests.roleplay.playing import close_scene, play, script, state

pytestmark = pytest.mark.web


def say(tab, world, text, reply):
    world.model.will("chat", reply)
    tab.say(text)
    tab.shows_finished(reply)
    world.settle()


def test_the_switch_goes_into_a_story_and_back_and_an_exchange_can_be_moved(tab, world):
    script(world.model)
    tab.open("chat")
    tab.press("Role-play")
    tab.field("Name").fill("Saltmarsh")
    tab.confirm("Start")
    tab.shows("Back to real life")
    say(tab, world, "I take the lantern.", "Mira joins you.")
    tab.page.reload()
    tab.shows("Back to real life")
    say(tab, world, "We reach Tidewick.", "The gates open.")
    tab.press("Back to real life")
    tab.shows("Say hello")
    say(tab, world, "I take the crown.", "Long may you reign.")
    assert world.memories() == ["I take the crown."]
    tab.press("Change…")
    tab.press("Move")
    tab.confirm("Move")
    tab.shows("Moved 2 turns to Saltmarsh.")
    world.settle()
    assert world.memories() == []
    assert len(state(world)) == 4


@pytest.mark.parametrize(("width", "theme"), [("wide", "light"), ("phone", "dark")])
def test_a_roleplay_is_shown_mended_exported_and_erased(browser, world, width, theme):
    script(world.model)
    play(world, "I take the <b>lantern</b>.", "Mira joins you.")
    close_scene(world)
    with signed_in(browser, world.client, width, theme) as tab:
        tab.open("roleplays")
        tab.shows("I take the <b>lantern</b>.")
        tab.assert_accessible()
        tab.follow("Saltmarsh")
        expect(tab.main.get_by_role("heading", level=3)).to_have_text(["Mira"])
        tab.assert_accessible()
        tab.press("Add a note")
        tab.field("What is so").fill("They are in Tidewick.")
        tab.field("What it is").select_option("location")
        tab.confirm("Add")
        tab.shows("They are in Tidewick.")
        with tab.page.expect_download() as download:
            tab.press("Export as World Info")
        assert "Tidewick" in json.loads(download.value.path().read_bytes())["entries"]["1"]["content"]
        tab.main.get_by_role("link", name="The user carries").first.click()
        tab.press("Edit")
        tab.field("Wording").fill("The user carries a torch.")
        tab.confirm("Save")
        tab.shows("Saved.")
        assert "The user carries a torch." in state(world)
        tab.open("roleplays/1")
        tab.press("Erase")
        tab.confirm("Erase for good")
        tab.shows("No role-plays yet")
