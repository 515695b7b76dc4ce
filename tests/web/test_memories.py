import pytest
from playwright.sync_api import expect

from tests.mind.test_drift import BLURRED, TOLD, keep, night
from tests.scene import live_through

pytestmark = pytest.mark.web


def listed(tab, *texts):
    expect(tab.main.locator(".rows .said")).to_contain_text(list(texts))
    expect(tab.main.locator(".rows .said")).to_have_count(len(texts))


def test_memories_are_searched_and_filtered(tab, world):
    live_through(world)
    tab.open("memories")
    tab.field("Search").fill("Lisbon")
    listed(tab, "toast", "A wedding in Lisbon", "sister")
    tab.field("Level").select_option("vivid")
    listed(tab, "sister")
    tab.follow("sister")
    tab.page.go_back()
    listed(tab, "sister")
    tab.field("Kind").select_option("thread")
    tab.press("clear the filters")
    tab.field("To").fill("2026-03-04")
    listed(tab, "hives")
    tab.field("Include what has ended").check()
    listed(tab, "hives", "Leeds")
    tab.field("To").fill("")
    tab.field("From").fill("2026-03-10")
    listed(tab, "toast", "York")
    assert "Lisbon" not in tab.page.url


def test_a_memory_opens_to_its_quote_in_its_conversation_and_to_what_it_replaced(tab, world):
    live_through(world)
    tab.open(f"memories/{world.id_of('York')}")
    expect(tab.main.locator("mark")).to_have_text("I live in York now.")
    tab.lacks("jar of your own honey")
    tab.press("Show what came after")
    tab.shows("jar of your own honey")
    tab.follow("The user lives in Leeds.")
    expect(tab.main.locator("mark")).to_have_text("I live in Leeds.")
    tab.shows("Replaced by")
    tab.shows("status: current → superseded")


def test_a_memory_is_added_edited_pinned_retired_and_deleted(tab, world):
    def memory():
        return next(world.nova.memories(history=True))

    tab.open("memories")
    tab.shows("Nothing kept yet")
    tab.press("Add a memory")
    tab.field("In your own words").fill("My cat is Miso" + "!" * 2000)
    tab.confirm("Add")
    expect(tab.dialog.get_by_role("alert")).to_contain_text("2,000")
    tab.allow("422")
    tab.field("In your own words").fill("My cat is Miso")
    tab.field("Level").select_option("faint")
    tab.confirm("Add")
    tab.follow("My cat is Miso")
    tab.press("Edit")
    tab.field("Wording").fill("My cat is Tofu")
    tab.confirm("Save")
    expect(tab.main.locator("del")).to_have_text("My cat is Miso")
    tab.press("Pin")
    expect(tab.button("Unpin")).to_be_visible()
    assert (memory()["text"], memory()["level"]) == ("My cat is Tofu", "seared")
    tab.press("Unpin")
    expect(tab.button("Pin")).to_be_visible()
    assert memory()["level"] == "faint"
    tab.press("Retire")
    expect(tab.button("Bring back")).to_be_visible()
    assert memory()["status"] == "retired"
    tab.press("Bring back")
    expect(tab.button("Retire")).to_be_visible()
    tab.press("Delete")
    tab.shows("can't be undone")
    tab.page.keyboard.press("Enter")
    assert memory()["status"] == "current"
    tab.confirm("Erase for good")
    tab.shows("Nothing kept yet")
    assert "Tofu" not in world.decrypted()


def test_a_preview_that_has_lapsed_is_shown_anew_before_anything_is_forgotten(tab, world):
    world.say("The code is zanzibar.")
    tab.open("memories")
    tab.press("Forget a phrase")
    tab.field("Phrase").fill("zanzibar")
    tab.confirm("Show what would go")
    tab.shows("The code is zanzibar.")
    world.say("I did say zanzibar.")
    tab.confirm("Erase for good")
    tab.shows("Something changed meanwhile")
    tab.shows("I did say zanzibar.")
    tab.allow("409")
    assert "zanzibar" in world.decrypted()
    tab.confirm("Erase for good")
    tab.shows("Erased")
    assert "zanzibar" not in world.decrypted()


def test_the_cards_are_shown_and_a_thread_is_closed(tab, world):
    live_through(world)
    tab.open("memories/cards")
    expect(tab.main.locator("section", has_text="Who you are")).to_contain_text("two hives")
    tab.follow("Open threads")
    tab.page.get_by_role("button", name="Close: ").click()
    tab.field("How did it turn out?").fill("No fillings.")
    tab.confirm("Close it")
    tab.shows("Nothing is open")
    assert list(world.nova.threads()) == []


def test_nights_has_the_diary_and_plots_the_mood(tab, world):
    live_through(world)
    moods = list(world.nova.moods())
    tab.open("nights")
    expect(tab.main.locator(".diary-pages h3")).to_have_text(
        ["Friday, 6 March 2026", "Wednesday, 4 March 2026"]
    )
    heights = [
        -float(point.split(",")[1])
        for point in tab.main.locator("polyline.valence").get_attribute("points").split()
    ]
    assert heights == [mood["valence"] for mood in reversed(moods)]
    tab.field("Point in time").press("Home")
    tab.field("Point in time").press("ArrowRight")
    tab.shows("bees on the roof")
    tab.field("Period").select_option("month")
    expect(tab.field("Point in time")).to_have_attribute("max", "2")
    tab.follow("4 turns")
    tab.shows("Will you have a part in it?")


def test_weights_change_the_order_of_recall_and_a_query_is_saved_as_a_case(tab, world):
    world.nova.remember("The kayak is red", level="faint", lasting=False)
    world.nova.remember("The kayak has a leak", level="vivid", lasting=False)
    tab.open("recall")
    tab.field("Message").fill("kayak")
    order = tab.main.locator(".score:not(.missed) .said")
    expect(order).to_have_text(["The kayak has a leak", "The kayak is red"])
    best = world.nova.recall("kayak")[0]
    expect(tab.main.locator(".score").first).to_contain_text(f"level ×{best['factors']['level']:.2f}")
    base, lift = (
        tab.main.locator(f".bar .{kind}").first.bounding_box()["width"] for kind in ("base", "lift")
    )
    assert 1 + lift / base == pytest.approx(best["factors"]["level"], abs=0.02)
    tab.field("Faint memories").fill("1.5")
    expect(order).to_have_text(["The kayak is red", "The kayak has a leak"])
    assert world.nova.recall("kayak")[0]["id"] == best["id"]
    tab.press("Save as a case")
    tab.confirm("Save")
    tab.shows("1 of 1 pass")
    tab.field("Faint memories").fill("0.05")
    tab.shows("misses “The kayak is red”")
    tab.field("Faint memories").fill("1.5")
    tab.press("Keep these")
    tab.shows("now hold")
    assert world.nova.recall("kayak")[0]["id"] != best["id"]
    assert world.data("eval", "Nova", world.soul.with_suffix(".cases.toml"))["hit_rate"] == 1
    tab.press("Remove: kayak")
    tab.lacks("pass with these")


def test_a_memory_that_has_drifted_shows_how_it_first_read(tab, world):
    keep(world)
    night(world, BLURRED)
    tab.open("memories")
    tab.follow(BLURRED)
    tab.shows(f"Before it drifted{TOLD}")
    expect(tab.main.locator(".timeline")).to_contain_text("Drifted")
