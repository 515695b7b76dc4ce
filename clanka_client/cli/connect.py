"""Turns the arguments that commands share into a client and a companion."""

import os
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from clanka_client.cli.output import print_notice
from clanka_client.errors import ClankaError
from clanka_client.shapes import ListedCompanion
from clanka_common.version import __version__

if TYPE_CHECKING:
    from clanka_client.client import Client
    from clanka_client.companion import Companion


CARD_SUFFIXES = ".png", ".apng", ".webp", ".jpg", ".jpeg", ".json", ".charx"


def is_id(argument: str) -> bool:
    return re.fullmatch(r"#?[0-9]{1,18}", argument) is not None


def soul_and_ids(
    arguments: tuple[str, ...], least: int = 1, most: int = 1000
) -> tuple[str | None, list[int]]:
    """Parses the arguments `[SOUL] ID...`."""
    soul = arguments[0] if arguments and not is_id(arguments[0]) else None
    ids = arguments if soul is None else arguments[1:]
    if not (least <= len(ids) <= most and all(map(is_id, ids))):
        raise click.UsageError(
            f"Give {'one number' if most == 1 else 'numbers'}, as listed, after the companion's name."
        )
    return soul, [int(each.removeprefix("#")) for each in ids]


def known_roleplay(companion: "Companion", name: str | None) -> str | None:
    """Returns the name of the role-play that was typed, if any. A misspelt one must not look like an empty story."""
    return None if name is None else companion.find_roleplay(name)["name"]


def companion_and_two(arguments: tuple[str, ...]) -> tuple["Companion", str, str]:
    """Parses [SOUL] NAME NAME."""
    if len(arguments) not in (2, 3):
        raise click.UsageError("Give two names. Put a name of several words in quotes.")
    return open_companion(arguments[0] if len(arguments) == 3 else None), arguments[-2], arguments[-1]


def companion_and_text(arguments: tuple[str, ...]) -> tuple["Companion", str]:
    """Parses the arguments `[SOUL] TEXT`, and opens the companion."""
    if len(arguments) > 2:
        raise click.UsageError("Put the text in quotes.")
    soul = arguments[0] if len(arguments) == 2 else None
    client, text = connect(), arguments[-1]
    listed = client.companions()
    if soul is None and find_companions(listed, text):
        raise click.UsageError("Give the text after the companion's name.")
    return client.companion(choose_companion(listed, soul)["id"]), text


def warn_of_version(version: str) -> None:
    if version != __version__:
        print_notice(
            f"The daemon is version {version}, and this command is {__version__}. "
            "If the command is the older one, upgrade it. Otherwise run `clanka daemon restart`."
        )


def warn_of_embedder(companion: "Companion") -> None:
    if (embedder := companion.client.status()["embedder"])["state"] not in ("ready", "off"):
        print_notice(embedder["detail"])


def is_remote() -> bool:
    return bool(os.environ.get("CLANKA_URL", "").strip())


def connect(*, local: bool = False) -> "Client":
    """Connects to the daemon. With `local`, that is this machine's, whatever CLANKA_URL says."""
    from clanka_client.client import Client

    client = Client.local() if local else Client.connect()
    warn_of_version(client.call("GET", "/health")["version"])
    return client


def find_companions(listed: list[ListedCompanion], soul: str) -> list[ListedCompanion]:
    """Returns the companions whose id or soul path is `soul`, or else those with that name."""
    path = os.path.realpath(os.path.expanduser(soul))  # noqa: PTH111 - a Path raises on "~nobody"
    exactly = [each for each in listed if soul == each["id"] or path == os.path.realpath(each["soul"])]
    return exactly or [each for each in listed if soul.casefold() == each["name"].casefold()]


def choose_companion(listed: list[ListedCompanion], soul: str | None) -> ListedCompanion:
    """Returns the companion that `soul` names. Without `soul`, it takes the only one, or asks at a terminal."""
    if soul is None:
        if not listed:
            raise ClankaError("There is no companion yet. `clanka chat` or `clanka init NAME` makes one.")
        matching = [each for each in listed if not each["archived"]] or listed
    else:
        matching = find_companions(listed, soul)
        if not matching and os.path.isfile(soul):  # noqa: PTH113 - a Path raises on a name that is too long
            raise ClankaError(
                f"{soul} is not a companion's soul. `clanka init NAME --from {soul}` adopts it."
            )
        if not matching:
            unreadable = [
                problem for each in listed if each["name"] == each["id"] for problem in each["problems"]
            ]
            if unreadable:  # Its name is in the part that can't be read.
                raise ClankaError(
                    f"{soul} may be a soul whose file has a mistake. Its memory is safe. {' '.join(unreadable)}"
                )
            raise ClankaError(f"There is no companion {soul}. `clanka list` shows them.")
    if len(matching) > 1 and soul is None and sys.stdin.isatty() and sys.stderr.isatty():
        print_notice(*(f"{number}. {each['name']} ({each['id']})" for number, each in enumerate(matching, 1)))
        number = int(click.prompt("Which companion", type=click.IntRange(1, len(matching)), err=True))
        return matching[number - 1]
    if len(matching) > 1:
        names = ", ".join(f"{each['name']} ({each['id']})" for each in matching)
        raise click.UsageError(f"Name a companion: {names}")
    return matching[0]


def open_companion(soul: str | None) -> "Companion":
    client = connect()
    return client.companion(choose_companion(client.companions(), soul)["id"])


def is_card(path: Path) -> bool:
    """Returns whether a file is a character card, going by its suffix or, if that is unknown, by its bytes."""
    if (suffix := path.suffix.lower()) in (*CARD_SUFFIXES, ".md", ".markdown", ".txt"):
        return suffix in CARD_SUFFIXES
    return path.is_file() and b"\0" in path.read_bytes()


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ClankaError(f"{path}: not UTF-8 text. Save it as UTF-8.") from None
