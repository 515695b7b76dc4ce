"""Listing, renaming, deleting and finding a place in chats."""

import pytest

from tests.scripted import keep_everything


def titles(world, **options):
    return [each["title"] for each in world.nova.chats(**options)]


def test_chats_are_listed_by_their_start_until_they_are_given_a_title(world):
    world.say("I keep bees. " * 10)
    world.say("Let's plan the trip.", conversation="trip")
    assert titles(world) == ["Let's plan the trip.", ("I keep bees. " * 5)[:58] + "…"]
    world.nova.rename_chat("Zanzibar", "trip")
    world.nova.sleep("trip")
    world.say("More on that.", conversation="trip")
    assert titles(world, query="ZANZ") == ["Zanzibar"]
    assert world.nova.rename_chat("", "trip")["title"] == "Let's plan the trip."
    assert world.post("chats/rename", conversation="none", title="A").status_code == 404


def test_forgetting_reaches_the_title_of_the_default_chat(world):
    world.say("Hello there.")
    world.nova.rename_chat("About Zanzibar")
    world.confirm(world.nova.forget, "zanzibar")
    assert "anzibar" not in world.decrypted()


@pytest.mark.long
def test_deleting_a_chat_erases_all_of_its_conversations_and_no_other(world, model):
    model.default["reflect"] = keep_everything
    world.say("I keep bees.")
    for text in ("I sail to Zanzibar.", "I dive off Zanzibar."):
        world.nova.regenerate(world.say(text, conversation="trip")["message_turn"])
        world.nova.sleep("trip")
    world.nova.rename_chat("Zanzibar", "trip")
    world.cli("archive", "delete", "Nova", "--chat", "trip", "--yes")
    assert (titles(world), world.memories()) == (["I keep bees."], ["I keep bees."])
    assert "anzibar" not in world.decrypted()
    world.assert_sound()


def test_a_chat_whose_messages_were_all_taken_back_can_still_be_deleted(world):
    world.nova.take_back(world.say("I sail to Zanzibar.", conversation="trip")["message_turn"])
    assert titles(world) == ["Untitled chat"]
    world.confirm(world.nova.delete_chat, "trip")
    assert (titles(world), "anzibar" in world.decrypted()) == ([], False)


def test_a_chat_opens_at_a_day_or_a_turn(world):
    for day in range(1, 7):
        world.clock.set(f"2026-05-{2 * day:02}T12:00:00+02:00")
        world.say(f"Entry {day}.")
    found = world.nova.find_day("2026-05-05")
    assert (found["text"], world.nova.find_day("2027-01-01")["text"]) == ("Entry 3.", "Entry 6.")
    page = world.http.get(
        "/v1/companions/Nova/exchanges", params={"at": found["id"] + 1, "later": 1, "limit": 3}
    )
    assert [each["message"]["text"] for each in page.json()["items"]] == ["Entry 4.", "Entry 3.", "Entry 2."]


@pytest.mark.long
def test_the_terminal_starts_lists_and_switches_chats(world):
    lines = "About bees.\n/new\nAbout boats.\n/title Boats\n/chats\n/chats 2\nMore bees."
    assert "Boats  [chat-" in world.cli("chat", stdin=lines).stdout
    assert [each["message"]["text"] for each in world.nova.exchanges()] == ["More bees.", "About bees."]
    assert [each["title"] for each in world.data("chats")["items"]] == ["About bees.", "Boats"]
