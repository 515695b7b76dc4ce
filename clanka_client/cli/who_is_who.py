"""Asks the user who is who in an imported history."""

import shlex
from typing import TYPE_CHECKING

import click

from clanka_client.cli.output import counted, flat, print_notice
from clanka_client.shapes import Speaker

if TYPE_CHECKING:
    from clanka_client.companion import Companion

_ROLES = {"user": "you", "assistant": "a companion", "other": "someone else"}


def speaker_lines(speakers: list[Speaker], *, has_name: bool = True) -> list[str]:
    found = [
        f"{flat(each['name'])} is {_ROLES[each['role']]} ({counted(each['count'], 'message')})."
        for each in speakers
    ]
    if speakers and not has_name and all(each["role"] != "user" for each in speakers):
        found.append("If one of them is you, import it with --me NAME. Only your own words are learnt from.")
    return found


def ask_user_name(speakers: list[Speaker]) -> str | None:
    if not speakers:
        return None
    print_notice(*speaker_lines(speakers))
    me = next((each["name"] for each in speakers if each["role"] == "user"), None)
    question = f"Which name is yours? Enter takes {flat(me) if me else 'none of them'}."
    names = [each["name"] for each in speakers]
    while answer := click.prompt(question, "", show_default=False, prompt_suffix=" ", err=True).strip():
        if any(f"{name} ".casefold().startswith(f"{answer} ".casefold()) for name in names):
            return str(answer)
        print_notice(f"There are: {flat(', '.join(names))}.")
    return me


def ask_whose_past(companion: "Companion", stores: list[str], *, may_ask: bool) -> None:
    """Asks whether each store is the companion's own past. The answer is saved, so later imports don't ask."""
    name = flat(companion.state()["name"]) if stores else ""
    for store in stores:
        question = f"Is the history in {flat(store)} {name}'s own past with you?"
        if not may_ask:
            command = flat(shlex.join(["clanka", "stores", companion.id, "--own", store]))
            print_notice(f"{question} Then `{command}` has it recalled in chat, in {name}'s own voice.")
        elif companion.set_store(store, own=click.confirm(question, default=None, err=True))["own"]:
            print_notice(f"{name} now recalls it in chat, as its own.")
