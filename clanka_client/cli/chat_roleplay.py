"""Does the work of the chat's /roleplay and /move."""

import re
from itertools import islice

from clanka_client.cli.output import moved_line, print_notice
from clanka_client.companion import Companion
from clanka_client.errors import ClankaError
from clanka_client.shapes import ListedRoleplay

MAX_NAME_CHARS, SHOWN_RECAP_CHARS = 100, 1000


def name_in(typed: str) -> str:
    """Returns a typed name without its quotation marks."""
    if len(name := " ".join(typed.strip(" \"'“”").split())) > MAX_NAME_CHARS:
        raise ClankaError(f"A role-play's name has at most {MAX_NAME_CHARS} characters.")
    return name


def find(companion: Companion, name: str) -> ListedRoleplay | None:
    return next((each for each in companion.roleplays() if each["name"].casefold() == name.casefold()), None)


def announce(name: str, known: ListedRoleplay | None) -> None:
    if known and (recap := known["recap"]):
        print_notice(
            f"The story so far: {'…' if len(recap) > SHOWN_RECAP_CHARS else ''}{recap[-SHOWN_RECAP_CHARS:]}"
        )
    print_notice(f'You are in {"the" if known else "a new"} role-play "{name}". /real leaves it.')


def move(companion: Companion, conversation: str | None, typed: str) -> None:
    """Moves the chat's last exchanges. `typed` is their number, a role-play's name, both or neither."""
    number, _, rest = typed.partition(" ")
    has_count = re.fullmatch(r"\d{1,6}", number) and not find(companion, typed)
    count, name = (int(number), rest) if has_count else (1, typed)
    messages = (each["message"] for each in companion.exchanges(conversation))
    last = [each["id"] for each in islice((each for each in messages if not each["muted"]), count)]
    if not last or len(last) < count:
        raise ClankaError(
            "This chat doesn't have that many exchanges, so nothing was moved. "
            'Put a name that starts with a number in quotes: /move "1984".'
        )
    print_notice(moved_line(companion.move(last[-1], name_in(name) or None, until=last[0])))
