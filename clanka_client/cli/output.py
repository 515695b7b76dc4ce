"""Formats and prints output. Data goes to stdout and the rest to stderr, without terminal control characters."""

import json
import re
from collections.abc import Callable, Iterable
from datetime import datetime
from pathlib import Path
from typing import TypeVar

import click

from clanka_client import shapes
from clanka_client.errors import ClankaError

Item = TypeVar("Item")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def strip_controls(text: str) -> str:
    return _CONTROL.sub("", text)


def echo(text: str) -> None:
    click.echo(strip_controls(text))


def print_notice(*notices: str) -> None:
    for notice in notices:
        click.secho(strip_controls(notice), err=True, dim=True)


def print_error(error: ClankaError) -> None:
    print_notice(*error.notices)
    click.secho(strip_controls(f"Error: {error}"), err=True, fg="red")


def show(as_json: bool, data: object, lines: Iterable[str], empty: str | None = None) -> None:
    """Prints a command's result: `data` as JSON, or else `lines`, or the notice `empty` if there are none."""
    if as_json:
        click.echo(json.dumps(data, indent=2))
    elif lines := list(lines):
        echo("\n".join(lines))
    elif empty:
        print_notice(empty)


def show_list(as_json: bool, items: Iterable[Item], line: Callable[[Item], str], empty: str = "") -> None:
    """Does what `show` does, for a result that is a list with one line for each item."""
    items = list(items)
    show(as_json, as_page(items), map(line, items), empty)


def new_file(output: Path | None, name: str) -> Path:
    """Returns the unused path that --output names. If that is a folder, the file in it is called `name`."""
    path = output or Path()
    path = path / name if path.is_dir() else path
    if path.exists():
        raise ClankaError(f"{path} is there already. Choose another name.")
    if not path.parent.is_dir():
        raise ClankaError(f"There is no folder {path.parent}.")
    return path


def as_page(items: Iterable[object]) -> dict[str, object]:
    return {"items": list(items), "next": None}


def counted(count: int, one: str, many: str | None = None) -> str:
    return f"{count} {one if count == 1 else many or f'{one}s'}"


def day(moment: str | None) -> str:
    return moment[:10] if moment else "undated   "


def local_time(moment: str) -> str:
    return f"{datetime.fromisoformat(moment).astimezone():%Y-%m-%d %H:%M:%S}"


def flat(text: str, width: int = 400) -> str:
    """Puts text on one line, and cuts it to `width` characters."""
    text = " ".join(text.split())
    return text if len(text) <= width else text[: width - 1] + "…"


def speaker_of(turn: shapes.Turn | shapes.FoundTurn | shapes.Neighbour) -> str:
    named = turn["speaker"] if (turn["role"], turn["speaker"]) != ("user", "owner") else None
    return flat(named or {"user": "you"}.get(turn["role"], turn["role"]))


def kept_line(kept: shapes.Kept) -> str:
    labels = {
        "add": "Kept",
        "merge": "Heard again",
        "supersede": "No longer true",
        "resolve": "Closed",
        "withdraw": "Took back",
        "retire": "Retired",
    }
    where = " in the story" if kept["memory"]["roleplay"] else ""
    return f"{labels.get(kept['action'], 'Updated')}{where}: {flat(kept['memory']['text'])}"


def reminder_time(reminder: shapes.Reminder) -> str:
    at = datetime.fromisoformat(reminder["at"])
    how_often = "every weekday" if reminder["repeat"] == "weekdays" else reminder["repeat"]
    repeat = f", then {how_often}" if how_often else ""
    zone = "" if at.utcoffset() == at.astimezone().utcoffset() else f" ({at.tzname()})"
    return f"{at:%A} {at.day} {at:%B %Y, %H:%M}{zone}{repeat}"


def reminder_line(reminder: shapes.Reminder) -> str:
    return f"{reminder['id']:>5}  {reminder_time(reminder)}  {flat(reminder['text'])}"


def chat_line(chat: shapes.ListedChat) -> str:
    unread = f"  ({chat['unread']} unread)" if chat["unread"] else ""
    when = local_time(chat["last_at"])[:16]
    return f"{when}  {flat(chat['title'], 80)}  [{flat(chat['name'], 40)}]{unread}"


def roleplay_line(roleplay: shapes.ListedRoleplay | shapes.RoleplayPage) -> str:
    world = f", shared in the world {flat(roleplay['world'])}" if roleplay["world"] else ""
    details = counted(roleplay["turns"], "turn") + world
    return f"{roleplay['id']:>5}  {day(roleplay['last_at'])}  {flat(roleplay['name'])}  ({details})"


def moved_line(moved: shapes.Moved) -> str:
    where = f'the role-play "{flat(moved["roleplay"])}"' if moved["roleplay"] else "real life"
    return f"Moved {counted(moved['turns'], 'turn')} to {where}. `clanka doctor undo {moved['write']}` takes that back."


def memory_line(memory: shapes.Memory) -> str:
    ended = {
        "superseded": f"until {day(memory['valid_until'])}",
        "resolved": f"resolved {day(memory['valid_until'])}",
        "current": "",
    }
    happened = None if memory["due_at"] or memory["dates"] or memory["yearly"] else memory["happened"]
    notes = [
        memory["level"] if memory["level"] != "normal" else "",
        f"said {memory['mentions']} times" if memory["mentions"] > 1 else "",
        f"due {day(memory['due_at'])}" if memory["due_at"] else "",
        *(f"{words}: {when}" for words, when in memory["dates"].items()),
        f"happened {happened.replace('/', ' to ')}" if happened else "",
        "every year" if memory["yearly"] else "",
        "outdated" if memory["outdated"] else "",
        "edited by you" if memory["edited"] else "",
        "drifted" if memory["first_text"] else "",
        ended.get(memory["status"], memory["status"]),
    ]
    text = flat(memory["text"], 4000) + "".join(f"  ({note})" for note in notes if note)
    return f"{memory['id']:>5}  {day(memory['valid_from'])}  {memory['story_kind'] or memory['kind']:<10}  {text}"


def quote_lines(memory: shapes.Memory) -> list[str]:
    roles = {"context": "  (context)", "corrected": "  (corrected since)", "ending": "  (what ended it)"}
    return [
        f'{"":31}turn {each["turn"]}: "{flat(each["quote"])}"{roles.get(each["role"], "")}'
        for each in memory["evidence"]
    ]


def mood_line(mood: shapes.Mood) -> str:
    figures = ", ".join(f"{name} {mood[name]:+.2f}" for name in ("valence", "energy", "warmth"))
    return f"{figures}  {flat(mood['why'])}".rstrip()


def recalled_line(hit: shapes.Recalled) -> str:
    kind = {"user": "you said", "assistant": "it said"}.get(hit["kind"], hit["kind"])
    teller = f", told by {flat(hit['told_by'])}" if hit["told_by"] else ""
    story = f"  (in {flat(hit['roleplay'])}{teller})" if hit["roleplay"] else ""
    return f"{hit['score']:>5.2f}  {day(hit['at'])}  {kind:<10}  {flat(hit['text'])}{story}"
