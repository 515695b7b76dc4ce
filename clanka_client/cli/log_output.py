"""Formats entries of the write log and their reversal, and parses the times that a user copies from it."""

import re
from collections.abc import Iterator
from datetime import datetime, time
from typing import Any, cast

from clanka_client.cli.output import day, flat, local_time, mood_line
from clanka_client.shapes import Mood, Rollback, Undone, Write

_TIME_OF_DAY = re.compile(r"\d\d:\d\d(?::\d\d)?")
_LOG_TIME = re.compile(r"(?:\S+ +)?\d\d?:\d\d:\d\d")
_SHOWN_FIELDS = ("text", "status", "level", "card", "mentions", "feeling", "due_at", "author")


def with_utc_offset(typed: str, *, to_its_end: bool = False) -> str:
    """Adds to a local time the UTC offset that applied then. Any other text is left for the daemon to parse."""
    typed = " ".join(typed.split())
    try:
        if _TIME_OF_DAY.fullmatch(typed):
            moment = datetime.combine(datetime.now().astimezone(), time.fromisoformat(typed))
        else:
            moment = datetime.fromisoformat(typed.upper())
        # The log leaves out fractions, so a time copied from it means the whole of that second.
        if to_its_end and _LOG_TIME.fullmatch(typed):
            moment = moment.replace(microsecond=999_999)
        return moment.astimezone().isoformat()
    except (ValueError, OverflowError):
        return typed


def _value(name: str, value: object) -> str:
    if value is None:
        return "none"
    return day(str(value)) if name == "due_at" else flat(str(value), 400)


def differences(before: dict[str, Any], after: dict[str, Any]) -> list[str]:
    changed = [name for name in _SHOWN_FIELDS if before[name] != after[name]]
    lines = [f"{name}: {_value(name, before[name])} -> {_value(name, after[name])}" for name in changed]
    if before["entities"] != after["entities"]:
        lines.append("whom it is about changes")
    sources = [len(each["evidence"]) for each in (before, after)]
    if sources[0] != sources[1]:
        lines.append(f"sources: {sources[0]} -> {sources[1]}")
    return lines


def _describe(write: Write) -> tuple[str, list[str]]:
    """Returns a log entry's summary, and its lines of detail."""
    action, before, after = write["action"], write["before"] or {}, write["after"] or {}
    if write["memory"]:
        text = flat((after or before)["text"], 200)
        return f"#{write['memory']} {text}", differences(before, after) if before and after else []
    if action == "mood":
        return mood_line(cast(Mood, after)), [f"was: {mood_line(cast(Mood, before))}"]
    if action == "rollback":
        return f"to {local_time(after['to'])}", []
    if "turns" in after and action in ("mute", "unmute", "retract", "unretract", "move", "scope"):
        return f"turns {after['turns'][0]} to {after['turns'][-1]} ({len(after['turns'])})", []
    if action in ("refuse", "fragment"):
        row = after or before
        text = flat(row.get("text") or row.get("note") or row.get("quote") or "", 200)
        return text, [] if after else ["dropped"]
    fields = [
        f"{name}: {before[name]} -> {value}" if before.get(name, value) != value else f"{name}: {value}"
        for name, value in after.items()
    ]
    return flat(", ".join(fields)), []


def log_entry_lines(write: Write) -> list[str]:
    what, details = _describe(write)
    notes = [write["reason"], f"part of {write['part_of']}" if write["part_of"] else None]
    head = f"{write['id']:>5}  {local_time(write['at'])}  {write['actor']:<13}  {write['action']:<9}  {what}"
    head += "".join(f"  ({note})" for note in notes if note)
    return [head.rstrip(), *(f"{'':28}{line}" for line in details)]


def change_lines(changes: Rollback | Undone) -> Iterator[str]:
    for change in changes["memories"]:
        before, after = change["before"], change["after"]
        effect = "changes" if before and after else "goes" if before else "returns"
        yield f"{effect:<8} #{change['id']} {flat((before or after or {})['text'])}"
        if before and after:
            yield from (f"{'':9}{line}" for line in differences(before, after))
    if changes["mood"]:
        yield f"The mood becomes: {mood_line(changes['mood'])}"
    if changes["fragments"]:
        yield f"Dream fragments that go or return: {changes['fragments']}"
    if changes["muted_turns"]:
        yield f"Turns that stay in the transcript, but are no longer recalled: {changes['muted_turns']}"
    if changes["moved_turns"]:
        yield f"Turns that move to or from a role-play: {changes['moved_turns']}"
    if changes["unmuted_turns"]:
        yield f"Turns that are recalled again: {changes['unmuted_turns']}"


def rollback_lines(preview: Rollback) -> Iterator[str]:
    yield f"Back to {local_time(preview['to'])}:"
    yield from change_lines(preview)
    if preview["jobs"]:
        yield f"Waiting jobs that are dropped: {preview['jobs']}"
