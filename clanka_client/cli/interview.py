"""Makes a soul from answers to a few questions. They are fixed, since a small model can't lead an interview."""

import sys
from typing import TYPE_CHECKING

import click

from clanka_client.cli.connect import connect
from clanka_client.cli.output import json_option, print_notice, show, strip_controls
from clanka_client.errors import ClankaError

if TYPE_CHECKING:
    from clanka_client.client import Client

MAX_NAME_CHARS, MAX_ANSWER_CHARS, MAX_BRIEF_CHARS = 80, 500, 4000
_QUESTIONS = {
    "What will it be to you? An old friend, a sparring partner, a lodger from 1890?": "What it is to the user",
    "What makes it unlike anyone else? A past, a passion, an odd habit.": "What sets it apart",
    "How does it talk? Think of how long its replies are, and of what it would never say.": "How it talks",
    "What should it notice in your life? That decides what it remembers.": "What it cares about",
    "What won't it give up, even to please you?": "Its values",
}
_TRAITS = {
    "contrariness": "How readily does it disagree, from 1 (hardly ever) to 5 (with relish)?",
    "persistence": "How doggedly does it come back to unfinished matters, from 1 (lets them go) to 5 (always asks)?",
}
_SCALE = {"1": 0.1, "2": 0.3, "3": 0.5, "": 0.5, "4": 0.7, "5": 0.9}


def _ask(question: str) -> str:
    while True:
        click.echo(f"\n{question}\n> ", err=True, nl=False)
        if not (line := sys.stdin.readline()):
            raise ClankaError("The interview broke off, and nothing was created.")
        if len(answer := line.strip()) <= MAX_ANSWER_CHARS:
            return answer
        print_notice(f"Say it in at most {MAX_ANSWER_CHARS} characters, please.")


def _ask_unused_name(client: "Client", name: str | None) -> str:
    taken = {word.casefold() for each in client.companions() for word in (each["id"], each["name"])}
    while not name or name.casefold() in taken or len(name) > MAX_NAME_CHARS or not name.isprintable():
        if name:
            is_taken = name.casefold() in taken
            print_notice("There is a companion of that name already." if is_taken else "Give a short name.")
        name = _ask("What is its name?")
    return name


def _ask_trait(question: str) -> float:
    while (answer := _ask(question)) not in _SCALE:
        print_notice("Give a number from 1 to 5.")
    return _SCALE[answer]


def _draft_until_accepted(client: "Client", name: str, brief: str) -> str:
    from rich.console import Console

    from clanka_client.cli.model_download import wait_for_download

    while True:
        try:
            wait_for_download(client)
            with Console(stderr=True).status("Writing"):
                sketch = client.sketch(name, brief)
        except ClankaError as error:  # The answers took some thought, and exist only here.
            print_notice(str(error))
            if _ask("Try again? [Y/n]").lower() in ("n", "no"):
                raise
            continue
        click.echo(strip_controls(f"\n{sketch['persona']}"), err=True)
        print_notice(*sketch["notices"], *sketch["faults"])
        feedback = _ask(f"Press Enter to create {name}, say what to change, or type no to give up.")
        if feedback.lower().strip(".!") in ("", "y", "yes", "ok"):
            return sketch["persona"]
        if feedback.lower().strip(".!") in ("n", "no", "q", "quit"):
            raise ClankaError("Nothing was created.")
        brief = f"{brief}\nAbove all: {feedback}"[-MAX_BRIEF_CHARS:]


@click.command()
@click.argument("name", required=False)
@json_option
def interview(name: str | None, as_json: bool) -> None:
    """Answer a few questions, read the soul that the model writes, and create its companion.

    An empty answer skips a question. Piped input is one answer a line, then an empty line to accept the soul.
    """
    client = connect()
    client.load_model()
    name = _ask_unused_name(client, name.strip() if name else None)
    answers = [f"{topic}: {answer}" for question, topic in _QUESTIONS.items() if (answer := _ask(question))]
    front_matter = "".join(f"{trait} = {_ask_trait(question)}\n" for trait, question in _TRAITS.items())
    persona = _draft_until_accepted(client, name, "\n".join(["These are the user's wishes.", *answers]))
    created = client.create(name, f"+++\n{front_matter}+++\n{persona}")
    advice = "`clanka chat` starts your first conversation."
    print_notice(f"Created {created['name']} ({created['id']}). {advice}", *created["notices"])
    show(as_json, {"id": created["id"], "name": created["name"], "soul": created["soul"]}, [created["soul"]])
