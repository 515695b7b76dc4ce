import re

import pytest

from clankad.text.tokens import estimate
from tests.scripted import for_each, keep_all_and, kind_of, offered


@pytest.mark.long
def test_a_year_of_daily_conversations(world, model):
    colours = """red green blue yellow black white purple orange grey brown pink gold
        silver teal beige navy lime plum rust""".split()
    things = """kettle ladder bicycle lantern wardrobe mirror teapot hammock compass anvil
        rug vase clock drum sofa tent kite harp mop sled""".split()
    bees = ["I keep bees.", "I look after bees.", "I have a few hives of bees."]
    events = {0: "My name is Ada. I work at the mill.", 150: "I left the mill for the library."}
    world.configure(model={"context_window": 4096}, recall={"budget": 600}, jobs={"poll_seconds": 3600})

    def understands(request):
        ended = "at the mill" if "library" in str(offered(request)) else []
        return keep_all_and(said_again="bees", no_longer_true=ended)(request)

    model.default |= {"reflect": understands, "consolidate": for_each({"card": "self"})}
    for day in range(365):
        text = events.get(day, f"I own a {colours[day % 19]} {things[day % 20]}.")
        world.nova.say(f"zz {text} {bees[day % 3] * (day % 7 == 0)}")
        world.settle()
        world.clock.advance(days=1)
        world.nova.consolidate()
        world.settle()
    world.say("Did I ever work at the mill?")
    system, last = (message["content"] for message in model.last_chat)
    assert "My name is Ada" in system
    assert "mill." not in system
    assert re.search(r"work at the mill\. That has been untrue since 2026-08-01", last)
    [hive] = [memory for memory in world.nova.memories() if "bees" in memory["text"]]
    assert hive["mentions"] == 53
    assert len(world.memories(kind="episode")) == 365
    assert len(world.memories()) == 363 + 3  # Each thing, and the name, the job and the bees.
    sizes = {"chat": [], "consolidate": []}
    for request in model.requests:
        sizes.get(kind_of(request), []).append(
            sum(estimate(message["content"]) for message in request["messages"])
        )
    assert max(sizes["chat"]) <= sizes["chat"][0] + 600 + 40  # The budget, and the line on its absence.
    assert len(sizes["consolidate"]) == 365
    assert max(sizes["consolidate"][-60:]) <= 1.1 * max(sizes["consolidate"][30:90])
