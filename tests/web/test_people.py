import pytest
from playwright.sync_api import expect

from tests.browser import signed_in
from tests.scripted import keeps, proposal, someone

pytestmark = pytest.mark.web


def fill(world):
    world.nova.remember("My sister Priya moved to <b>Porto</b>.", happened="2021-09")
    world.nova.remember("Pri skis.", about=["Pri"])
    world.nova.remember("My dad Rafael taught Priya chess.", about=["Rafael", "Priya"], happened="1999")


def test_a_person_leads_to_the_quotes_and_can_be_merged_split_renamed_and_forgotten(tab, world):
    fill(world)
    tab.open("people")
    tab.follow("Priya")
    tab.shows("See also Rafael")
    tab.press("Merge")
    tab.field("The same as").select_option(label="Pri")
    tab.confirm("Make them one")
    tab.shows("Pri skis.")
    tab.press("Rename")
    tab.field("Name").fill("Piya")
    tab.confirm("Save")
    expect(tab.page.get_by_role("heading", level=1)).to_have_text("Piya")
    tab.press("Split")
    tab.field("Pri skis.").check()
    tab.field("That person's name").fill("Prisha")
    tab.confirm("Move them")
    tab.follow("Prisha")
    tab.press("Forget")
    tab.confirm("Erase for good")
    tab.shows("Erased")
    assert [each["name"] for each in world.nova.people()] == ["Piya", "Rafael"]
    tab.follow("Piya")
    tab.follow("moved to <b>Porto</b>")
    tab.shows("Where it came from")
    tab.errors[:] = [
        each for each in tab.errors if "404" not in each
    ]  # The page of someone just erased may reload.


def test_a_relation_that_may_have_ended_is_marked_in_the_list_and_on_the_map(tab, world):
    world.nova.remember("My girlfriend Noor paints.")
    break_up = proposal("Noor and I broke up.", about=[someone("Noor")])
    world.model.will("reflect", keeps(break_up, no_longer_true="girlfriend"))
    world.say("Noor and I broke up.")
    tab.open("people")
    tab.shows("girlfriend, from an older memory")
    tab.open("people/map")
    expect(tab.page.locator(".people-map text.relation")).to_have_text(["girlfriend?"])


@pytest.mark.parametrize(("width", "theme"), [("wide", "light"), ("phone", "dark")])
def test_the_map_and_the_timeline_lead_on_and_are_accessible(browser, world, width, theme):
    fill(world)
    with signed_in(browser, world.client, width, theme) as tab:
        tab.open("people/map")
        expect(tab.page.locator(".people-map line")).to_have_count(3)
        tab.assert_accessible()
        tab.page.get_by_role("link", name="Rafael, dad").locator("circle").click()
        tab.shows("taught Priya chess")
        tab.assert_accessible()
        tab.open("timeline")
        expect(tab.main.get_by_role("heading", level=2)).to_have_text(["2021", "1999"])
        tab.shows("September 2021")
        tab.assert_accessible()
        tab.field("To").fill("2000-01-01")
        tab.lacks("Porto")
        tab.follow("taught Priya chess")
        tab.shows("Where it came from")
