"""What the page shows and saves around a repair."""

import json

import pytest
from playwright.sync_api import expect

from tests.conversation.apps.test_apps import App
from tests.scripted import keeps
from tests.web.test_memories import listed

pytestmark = pytest.mark.web
NOVA = "/v1/companions/Nova"


def evening(world, diary, *messages):
    for message in messages:
        world.say(message)
    world.model.will("sleep", json.dumps({"diary": diary}))
    world.nova.sleep()
    world.settle()
    world.clock.advance(days=1)


def feel(world, *feelings):
    """One a day, slept on. Returns the log's entry for each day's last mood."""
    entries = []
    for feeling in feelings:
        world.model.default["reflect"] = keeps(mood=feeling)
        world.say("I have news about the harvest.")
        world.nova.sleep()
        world.settle()
        entries.append(next(write["id"] for write in world.nova.log() if write["action"] == "mood"))
        world.clock.advance(days=1)
    return entries


def means(world):
    days = world.http.get(f"{NOVA}/moods/daily", params={"utc_offset": 60}).json()["items"]
    return [(each["day"], each["valence"]) for each in days]


def test_edit_saves_only_what_was_changed_in_the_form(tab, world):
    cat = world.nova.remember("My cat is Miso")["id"]

    def kept():
        memory = world.nova.memory(cat)
        return memory["text"], memory["level"]

    tab.open(f"memories/{cat}")
    tab.press("Edit")
    world.nova.pin(cat)
    tab.field("Wording").fill("My cat is Tofu")
    tab.confirm("Save")
    expect(tab.main.locator("h1")).to_have_text("My cat is Tofu")
    assert kept() == ("My cat is Tofu", "seared")

    tab.press("Edit")
    world.nova.edit(cat, "My cat is Nori")
    tab.field("Level").select_option("faint")
    tab.confirm("Save")
    expect(tab.button("Pin")).to_be_visible()
    assert kept() == ("My cat is Nori", "faint")

    tab.press("Edit")
    world.nova.pin(cat)
    tab.confirm("Save")
    expect(tab.dialog).to_have_count(0)
    assert kept() == ("My cat is Nori", "seared")


def test_the_diary_stays_in_date_order_when_a_day_is_written_anew(tab, world):
    evening(world, "We talked of bees.", "I keep bees.")
    evening(world, "We talked of boats.", "The code is zanzibar.", "I like boats.")
    evening(world, "We talked of bread.", "I bake bread.")
    world.model.will("sleep", json.dumps({"diary": "We talked of boats again."}))
    world.confirm(world.nova.forget, "zanzibar")
    in_order = ["We talked of bread.", "We talked of boats again.", "We talked of bees."]
    tab.open("nights")
    expect(tab.main.locator(".diary-pages .said")).to_have_text(in_order)
    tab.open("memories")
    tab.field("Kind").select_option("episode")
    listed(tab, *in_order)
    assert [each["text"] for each in world.data("memories", "--kind", "diary")["items"]] == in_order
    assert world.memories(kind="episode")[0] == "We talked of boats again."


def test_pages_by_date_hold_each_memory_once_with_the_undated_last(world):
    for day, text in ((5, "kayak"), (2, "oboe"), (9, "piano"), (3, "tent"), (4, "drum")):
        world.clock.set(f"2026-04-0{day}T12:00:00+01:00")
        world.nova.remember(f"I own a {text}")
    with world.open_database() as db:
        db.execute("UPDATE memories SET valid_from = NULL WHERE id IN (3, 4)")

    def page(**after):
        return world.http.get(f"{NOVA}/memories", params={"sort": "date", "limit": 1, **after}).json()

    pages = [page()]
    while pages[-1]["next"]:
        pages.append(page(after=pages[-1]["next"]))
    assert [each["items"][0]["id"] for each in pages] == [1, 5, 2, 4, 3]
    world.confirm(world.nova.forget, "kayak")
    assert page(after=pages[0]["next"])["code"] == "history_changed"


def test_a_search_finds_the_diary_unless_another_kind_is_chosen(tab, world):
    world.nova.remember("My bees are calm")
    evening(world, "We talked of bees.", "Hello there.")
    tab.open("memories")
    listed(tab, "My bees are calm")
    tab.field("Search").fill("bees")
    listed(tab, "We talked of bees.", "My bees are calm")
    tab.field("Kind").select_option("fact")
    listed(tab, "My bees are calm")
    assert world.memories(query="bees") == ["My bees are calm"]


def test_rolled_back_moods_leave_the_daily_means_and_return_with_the_undo(tab, world):
    first, *_ = feel(world, "glad", "glad", "sad")
    lived = means(world)
    tab.open("nights")
    tab.field("Period").select_option("month")
    expect(tab.field("Point in time")).to_have_attribute("max", "2")
    world.confirm(world.nova.rollback, first)
    assert means(world) == lived[:1]
    expect(tab.field("Point in time")).to_have_attribute("max", "0")
    undo = world.nova.undo()["write"]
    assert means(world) == lived
    expect(tab.field("Point in time")).to_have_attribute("max", "2")
    world.nova.undo(undo)
    assert means(world) == lived[:1]


def test_daily_means_follow_repairs_of_repairs(world):
    first, second, third = feel(world, "glad", "glad", "glad")
    lived = means(world)
    world.nova.undo(third)
    less_one = means(world)
    assert less_one[:2] == lived[:2]
    assert less_one[2][1] > lived[2][1]  # Sleep had halved it.
    rollback = world.confirm(world.nova.rollback, first)["write"]
    feel(world, "sad")
    since = means(world)[1:]
    assert [day for day, _ in means(world)] == ["2026-03-04", "2026-03-07"]
    world.nova.undo(rollback)
    assert means(world) == less_one + since
    world.confirm(world.nova.rollback, third)
    assert means(world) == lived
    world.confirm(world.nova.rollback, "2026-03-06T12:00:00+01:00")
    assert means(world) == lived[:2]
    # As the entries of one reflection do, the one before the mood now shares its time.
    with world.open_database() as db:
        db.execute(
            "UPDATE writes SET at = (SELECT at FROM writes WHERE id = ?) WHERE id = ?", (second, second - 1)
        )
    world.confirm(world.nova.rollback, second - 1)
    assert means(world) == [lived[0], ("2026-03-05", 0.375)]


def test_a_swiped_exchange_leaves_the_daily_mean(world, model):
    app = App(world)
    app.say("hello", "Hello.")
    model.will("reflect", keeps(mood="angry"))
    app.say("I keep bees.", "How dull.")
    assert means(world) == [("2026-03-04", -0.25)]
    app.redo("Bees are fine.")
    assert means(world) == []


def test_recall_says_why_nothing_comes_to_mind(tab, world):
    boat = world.nova.remember("My boat is called Heron")["id"]
    world.nova.retire(boat)
    world.nova.edit(world.nova.remember("My sister lives in Lisbon")["id"], "My sister lives in Porto")
    world.nova.remember("I play the oboe")
    world.nova.undo()
    world.nova.remember("The kayak is red")
    tab.open("recall")
    for message, cause in (
        ("good morning", "Small talk recalls nothing"),
        ("volcanoes", "Nothing that it can recall matches"),
        ("Lisbon", "it has been corrected"),
        ("the oboe", "it has been undone or rolled back"),
        ("Was the heron near the volcano, the glacier or the lagoon?", "Nothing that it can recall matches"),
        ("What is my boat called?", "it is retired"),
    ):
        tab.field("Message").fill(message)
        expect(tab.main.locator(".empty")).to_contain_text(cause)
    tab.follow("Open that memory")
    expect(tab.button("Bring back")).to_be_visible()
    tab.open("recall")
    tab.field("Message").fill("kayak")
    tab.lacks("Nothing comes to mind")
    tab.field("Normal memories").fill("0.05")
    tab.shows("Nothing matches well enough")
    expect(tab.main.locator(".score.missed")).to_contain_text("The kayak is red")


def test_saving_a_second_case_for_a_message_asks_what_becomes_of_the_first(tab, world):
    def saved():
        cases = world.http.get(f"{NOVA}/recall/cases").json()["cases"]
        return [(each["expect"], each["reject"]) for each in cases]

    def save(wanted, unwanted=""):
        tab.press("Save as a case")
        tab.field("It should bring up").fill(wanted)
        tab.field("It should not bring up").fill(unwanted)
        tab.confirm("Save")

    tab.open("recall")
    # The secret is redacted, so the saved query is not the typed one.
    tab.field("Message").fill(f"kayak {world.doctor_token}")
    save("red\nleak")
    tab.shows("0 of 1 pass")
    save("blue")
    expect(tab.dialog).to_contain_text("has a case already. It should bring up “red”, “leak”.")
    tab.confirm("Cancel")
    assert saved() == [(["red", "leak"], [])]
    save("blue", "red")
    expect(tab.field("What to do")).to_have_value("add")
    tab.confirm("Save")
    tab.shows("misses “blue”")
    assert saved() == [(["leak", "blue"], ["red"])]
    save("green")
    tab.field("What to do").select_option("replace")
    tab.confirm("Save")
    tab.shows("misses “green”")
    assert saved() == [(["green"], [])]
    tab.allow("409")
