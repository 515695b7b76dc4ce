"""A campaign of 2,000 turns, mixed with real life and a second story, on a window of 4,096 tokens."""

from itertools import pairwise

import pytest

from clankad.text.tokens import estimate
from tests.roleplay.playing import page, prompt, state

pytestmark = pytest.mark.long
EXCHANGES = 1000
TOWNS = "Tidewick Gullrock Reedham Eelby Mudford Brinemouth Weirside".split()
SET_PIECES = {
    5: ("I take the sword Dawnbiter.", "Mira joins you."),
    9: ("I ask about the ferry.", "Oswin is the ferryman who fears bells. You must return the bronze key."),
    301: ("I sell the sword Dawnbiter.", "Mira dies."),
    901: ("I take the whalebone flute.", "Tansy joins you."),
}
CAMPAIGN_WORDS = (*TOWNS, "Dawnbiter", "Mira", "Oswin", "Tansy", "flute", "marsh")
REAL_WORDS, OTHER_WORDS = ("Leeds", "Priya", "overtime"), ("Kepler", "plasma", "airlock")


def campaign_exchange(number):
    if number % 40 == 20:
        return f"We reach {TOWNS[number // 40 % len(TOWNS)]}.", "The gates open."
    filler = (
        f"I wade on for mile {number}, and watch the marsh.",
        f"Fog lies over pool {number}, and nothing stirs.",
    )
    return SET_PIECES.get(number, filler)


def test_a_long_campaign_remembers_its_start_knows_how_things_stand_and_mixes_with_nothing(world, model):
    world.configure(model={"context_window": 4096})
    sent = {"Saltmarsh": [], "Starfall": [], None: []}

    def say(roleplay, text, reply):
        model.will("chat", reply)
        world.nova.say(text, roleplay=roleplay)
        sent[roleplay].append(model.last_chat)

    say(None, "I live in Leeds with my sister Priya.", "I see.")
    say(None, "No torture in stories.", "I see.")
    for number in range(EXCHANGES - 6):
        say("Saltmarsh", *campaign_exchange(number))
        if number % 50 == 0:
            say(None, f"I did overtime on shift {number}, and wade through work.", "That sounds tiring.")
            say(
                "Starfall",
                f"We reach Kepler {number}. I take plasma cell {number}.",
                "The airlock hisses in fog.",
            )
        if number % 10 == 0 or number in SET_PIECES:
            world.settle()
        if number % 250 == 249:
            world.clock.advance(days=3)
    world.settle()
    say("Saltmarsh", "I look for Oswin and Mira, and feel for Dawnbiter.", "So it goes.")
    system, last = model.last_chat[0]["content"], model.last_chat[-1]["content"]
    assert "Oswin is the ferryman who fears bells." in last
    assert "Mira is dead." in last
    assert "The user sold the sword Dawnbiter." in last
    present = ["They are in Eelby.", "Tansy travels with the user.", "The user carries the whalebone flute."]
    assert state(world) == [*present, "The user must return the bronze key."]
    assert all(each in last for each in state(world)[1:])
    assert "Eelby" in prompt(world)
    assert "The story so far:\nI wade on for mile 0," in system
    assert "No torture" in system
    assert len(model.sent("chapter")) >= 3
    assert len(page(world)["recap"]) < 1500

    for roleplay, foreign in (
        ("Saltmarsh", REAL_WORDS + OTHER_WORDS),
        ("Starfall", REAL_WORDS + CAMPAIGN_WORDS),
        (None, CAMPAIGN_WORDS + OTHER_WORDS),
    ):
        assert [word for word in foreign if word in str(sent[roleplay])] == []
    assert not any(word in str(model.sent("scene") + model.sent("chapter")) for word in REAL_WORDS)
    assert max(estimate(str([each["content"] for each in messages])) for messages in sent["Saltmarsh"]) < 3072
    # A request extends the one before, other than when the window is full or a scene has closed.
    breaks = sum(after[: len(before) - 1] != before[:-1] for before, after in pairwise(sent["Saltmarsh"]))
    assert breaks < EXCHANGES / 8
    world.assert_sound()
