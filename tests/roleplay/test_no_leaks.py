"""Whatever was said where, and however it was moved, no route that reads gives the words of another scope."""

import json
import re
from itertools import count

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.world import ROOT, eventually

pytestmark = pytest.mark.long
SCOPES = None, "Saltmarsh", "Starfall"
SPEC = json.loads((ROOT / "openapi" / "openapi.json").read_bytes())
# These show the owner the record itself. Wherever they give a turn or a memory, it must name its role-play.
RECORD = "/turns", "/exchanges", "/archive/export", "/roleplays", "/chats"
LOG = "/doctor/log"  # Its entries hold rows as they are stored.
BY_POST = "/recall", "/archive/search"
STEPS = st.lists(
    st.tuples(
        st.sampled_from(["say", "say", "say", "note", "move", "undo", "sleep"]), st.sampled_from(SCOPES)
    ),
    min_size=4,
    max_size=14,
)
NUMBERS = count()


def reading_routes():
    """Every route of a companion that can be read with no other id, and whether it takes a role-play."""
    for path, operations in SPEC["paths"].items():
        route = path.removeprefix("/v1/companions/{id}")
        parameters = operations.get("get", {}).get("parameters", [])
        required = [each["name"] for each in parameters if each.get("required")]
        if route != path and "get" in operations and required == ["id"] and route != LOG:
            yield route, any(each["name"] == "roleplay" for each in parameters)


def labelled_texts(value):
    if isinstance(value, list):
        return [found for each in value for found in labelled_texts(each)]
    if not isinstance(value, dict):
        return []
    own = [(value.get("roleplay"), value["text"])] if {"text", "role"} <= value.keys() else []
    return own + labelled_texts(list(value.values()))


def markers(text):
    return set(re.findall(r"Zq[a-j]+", text))


def live(world, companion, steps):
    """Returns the scope that each marker word belongs to in the end."""
    belongs, movable, moved = {}, [], None
    for action, scope in steps:
        word = "Zq" + "".join(chr(ord("a") + int(digit)) for digit in str(next(NUMBERS)))
        if action == "say":
            world.model.will("chat", f"{word} joins you.")
            movable.append(
                (word, companion.say(f"My sister {word} moved yesterday. I take {word}.", roleplay=scope))
            )
            belongs[word] = scope
        elif action == "note":
            companion.remember(f"My sister {word} skis.", about=[word], roleplay=scope)
            belongs[word] = scope
        elif action == "move" and movable and belongs[movable[-1][0]] != scope:
            word, reply = movable[-1]
            moved = word, belongs[word], companion.move(reply["message_turn"], scope)["write"]
            belongs[word] = scope
        elif action == "undo" and moved:
            belongs[moved[0]] = moved[1]
            companion.undo(moved[2])
            moved = None
        elif action == "sleep":
            for chat in companion.state()["open_conversations"]:
                companion.sleep(chat)
            companion.consolidate()
        eventually(lambda: not any(companion.jobs()))
    return belongs


@settings(max_examples=8, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(steps=STEPS)
def test_no_route_gives_the_words_of_another_scope(world, steps):
    companion = world.client.companion(world.client.create(f"Vega {next(NUMBERS)}")["id"])
    belongs, base = live(world, companion, steps), f"/v1/companions/{companion.id}"
    query = f"What do I know of my sister {' '.join(belongs)}, and what did we talk about yesterday?"
    for chat in companion.state()["open_conversations"]:
        companion.sleep(chat)
    eventually(lambda: not any(companion.jobs()))
    for scope in SCOPES:
        own = {word for word, its in belongs.items() if its == scope}
        within = {"roleplay": scope} if scope else {}
        for route in BY_POST:
            found = markers(world.http.post(base + route, json={"query": query, "limit": 50} | within).text)
            assert found <= own, route
            assert found or not own, route
        for route, takes_roleplay in reading_routes():
            if scope and not takes_roleplay:
                continue
            answer = world.http.get(base + route, params=within)
            if route in RECORD:
                assert all(
                    belongs[word] == label
                    for label, text in labelled_texts(answer.json())
                    for word in markers(text)
                )
            else:
                assert markers(answer.text) <= own, route
        begun = companion.begin_turn(
            "Tell me of my sister. What do I take?", f"check {scope}", roleplay=scope
        )
        assert markers(str(begun["messages"])) <= own
    for roleplay in companion.roleplays():
        shown = str([companion.roleplay(roleplay["id"]), companion.world_info(roleplay["id"])])
        assert {belongs[word] for word in markers(shown)} <= {roleplay["name"]}
    assert companion.check()["ok"]
