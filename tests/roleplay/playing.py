"""A scripted model that takes notes on a story as a good one would, and the ways to play with it."""

import json
import re

from tests.scripted import asked_of, keep_all_and, keeps, offered, old_notes

# What a sentence looks like, its kind, its note, and a piece of each old note that it ends.
RULES = [
    (r"(?:We|You) (?:reach|enter) (?P<what>.+)\.", "location", "They are in {what}.", None),
    (r"(?:I|You) (?:find|take) (?P<what>.+)\.", "possession", "The user carries {what}.", None),
    (r"I sell (?P<what>.+)\.", "event", "The user sold {what}.", "carries {what}"),
    (r"(?P<who>[A-Z]\w+) joins you\.", "present", "{who} travels with the user.", None),
    (r"(?P<who>[A-Z]\w+) dies\.", "character", "{who} is dead.", "{who} travels"),
    (r"(?P<who>[A-Z]\w+) is secretly (?P<what>.+)\.", "secret", "{who} is secretly {what}.", None),
    (r"(?P<who>[A-Z]\w+) is (?P<what>.+)\.", "character", "{who} is {what}.", None),
    (r"You must (?P<what>.+)\.", "quest", "The user must {what}.", None),
    (r"I have managed to (?P<what>.+)\.", "event", "The user managed to {what}.", "must {what}"),
]


def numbered(request):
    lines = request["messages"][-1]["content"].rpartition("[Story] ")[2].split("\n")[:-1]
    return {int(n): text for line in lines for n, text in re.findall(r"\((\d+)\) (.*?)(?= \(\d+\) |$)", line)}


def takes_notes(request):
    notes, old = [], dict.fromkeys(old_notes(asked_of(request)), "still true")
    for number, sentence in numbered(request).items():
        for pattern, kind, note, ends in RULES:
            if match := re.fullmatch(pattern, sentence):
                parts = match.groupdict()
                who = [parts["who"]] if "who" in parts else []
                notes.append({"note": note.format(**parts), "from": number, "kind": kind, "who": who})
                old |= {each: "no longer true" for each in old if ends and ends.format(**parts) in each}
                break
    return json.dumps({"notes": notes, "old": old})


def sums_up(request):
    """The first and the last sentence of what it is shown."""
    lines = request["messages"][-1]["content"].split("\n")[1:-1]
    said = re.findall(r"[^.]+\.", " ".join(re.sub(r"^\w+: ", "", line) for line in lines)) or ["They played."]
    return json.dumps({"summary": " ".join(dict.fromkeys(each.strip() for each in (said[0], said[-1])))})


def tells_fiction_from_fact(request):
    said = " ".join(offered(request).values())
    if said.startswith("*"):
        return keeps(tone="role-play")(request)
    if said.startswith("No "):
        return keeps({"quote": said, "note": said, "kind": "preference"})(request)
    return keep_all_and()(request)


def script(model):
    model.default |= {
        "story": takes_notes,
        "scene": sums_up,
        "chapter": sums_up,
        "reflect": tells_fiction_from_fact,
    }


def play(world, text, reply="So it goes.", roleplay="Saltmarsh", **more):
    world.model.will("chat", reply)
    return world.say(text, roleplay=roleplay, **more)


def close_scene(world, roleplay="Saltmarsh"):
    slept = world.nova.sleep(world.nova.find_roleplay(roleplay)["chat"])
    world.settle()
    return slept


def page(world, roleplay="Saltmarsh"):
    return world.nova.roleplay(world.nova.find_roleplay(roleplay)["id"])


def state(world, roleplay="Saltmarsh"):
    return [each["text"] for each in page(world, roleplay)["state"]]


def prompt(world):
    return "\n".join(each["content"] for each in world.model.last_chat)
