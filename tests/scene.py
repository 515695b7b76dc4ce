"""A few scripted evenings, and the way to every view of them."""

import json

from tests.scripted import for_each, keeps, proposal

NOTES = [
    ("user", "Which bees are calmest for a beginner?"),
    ("assistant", "Carniolans are known to be gentle, and they winter well."),
    ("user", "And when should the hive go in?"),
    ("assistant", "Mid spring, once the willows are out."),
]


def _exchange(world, said, reply, note=None, mood="neutral", kind="fact", lasting=True, **more):
    world.model.will("chat", reply)
    kept = [proposal(said, note, kind, lasting)] if note is not None else []
    world.model.default["reflect"] = keeps(*kept, mood=mood, **more)
    world.say(said)
    world.clock.advance(minutes=3)


def _night(world, diary, card, days):
    world.model.will("sleep", json.dumps({"diary": diary}))
    world.model.default["consolidate"] = for_each({"card": card})
    world.nova.sleep()
    world.nova.consolidate()
    world.settle()
    world.clock.advance(days=days)


def live_through(world):
    records = [
        {
            "conversation": "c1",
            "title": "Starting with bees",
            "role": role,
            "text": text,
            "at": "2025-05-02T18:00:00Z",
        }
        for role, text in NOTES
    ]
    world.nova.import_file("\n".join(map(json.dumps, records)).encode(), "old chats")
    _exchange(
        world, "I live in Leeds.", "Leeds it is. Do you like it there?", "The user lives in Leeds.", "curious"
    )
    _exchange(
        world, "I keep two hives of bees on the roof.", "On the roof! Do the neighbours know?",
        "The user keeps two hives of bees on the roof.", "glad", level="vivid",
    )  # fmt: skip
    _night(world, "We talked about the hives on the roof. I liked picturing them above the city.", "self", 2)
    _exchange(
        world, "My sister is getting married in Lisbon in June.", "That is lovely news. Will you have a part in it?",
        "The user's sister is getting married in Lisbon in June.", "excited", level="vivid", lasting=False,
    )  # fmt: skip
    _exchange(
        world,
        "I have a dentist's appointment next Friday.",
        "I'll ask you how it went.",
        "The user has a dentist's appointment next Friday.",
        "worried",
        "thread",
        lasting=False,
    )
    _night(
        world, "A wedding in Lisbon, and some nerves under the good news. I mean to ask again.", "people", 1
    )
    _exchange(world, "~~ The roof is a meadow.", "The hives drift over it like lanterns, humming.")
    _night(world, "", "self", 3)
    _exchange(
        world, "I live in York now.", "York! And did the bees come too?", "The user lives in York now.", "curious",
        no_longer_true="Leeds",
    )  # fmt: skip
    _exchange(
        world, "I promised to give the toast at the wedding in Lisbon.",
        "Then let's keep it short and true:\n\n- one story that only **you** could tell\n- one wish for them both\n\n"
        "You could bring a jar of your own honey, too.",
        "The user promised to give the toast at the wedding in Lisbon.", "tender",
    )  # fmt: skip


def tour(tab):
    """Yields the name of each view once it is on show."""

    def at(place, text):
        tab.open(place)
        tab.shows(text)

    at("chat", "one wish for them both")
    yield "chat"
    tab.page.get_by_text("like lanterns").scroll_into_view_if_needed()
    tab.press("Markers")
    yield "dream"
    tab.page.keyboard.press("Escape")
    at("memories", "The user keeps two hives")
    yield "memories"
    tab.follow("The user lives in York now.")
    tab.shows("did the bees come too")
    yield "story"
    tab.press("Delete")
    tab.shows("can't be undone")
    yield "erasing"
    at("memories/cards", "Who you are")
    yield "cards"
    at("memories/threads", "dentist")
    yield "threads"
    at("people", "sister")
    yield "people"
    at("people/map", "solid line")
    yield "map"
    at("timeline", "dentist")
    yield "timeline"
    at("nights", "Fondness")
    yield "nights"
    at("recall", "Least score")
    tab.field("Message").fill("the wedding in Lisbon last week")
    tab.shows("relevance 0.")
    yield "recall"
    at("archive", "old chats")
    yield "stores"
    at("archive/search", "Every store")
    tab.field("Search").fill("bees")
    tab.shows("calmest")
    yield "search"
    at("archive/conversations", "Starting with bees")
    yield "conversations"
    at("archive/import", "import 1")
    yield "import"
    at("doctor", "Kept")
    yield "doctor"
    tab.button("Roll back to entry 4").click()
    tab.shows("You can undo this")
    yield "rollback"
    at("soul", "Nothing to mend")
    yield "soul"
    at("soul/new", "Start from")
    yield "new"
    at("soul/model", "Choose another")
    tab.press("Check it")
    tab.shows("Chat")
    tab.page.get_by_text("scripted answers").wait_for()
    yield "model"
