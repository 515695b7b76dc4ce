"""Builds the system message. It is fixed when a conversation starts, so that the server's cache stays valid."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, datetime

from sqlalchemy import Connection

from clankad.conversation.recall_text import outdated_note, recall_line
from clankad.memory import cards, last_time, timeline, transcript
from clankad.memory.chats import LastTime
from clankad.memory.memories import Memory
from clankad.memory.transcript import Turn
from clankad.recall.outdated import OutdatedWords
from clankad.recall.search import Hit
from clankad.text.templates import fill
from clankad.text.tokens import clip, estimate

CardLine = tuple[int, str, str]  # An id, its card's title, and its line.
_KNOWN, _HALF_KNOWN = "\n\nWhat you know about the user:", "\n\nThese have happened to you before:"
_UNFILED = "Also"
UPCOMING_DAYS, MOST_UPCOMING = 7, 4
LAST_TURN_TOKENS = 40
_DAY = 86_400
_UNITS = (("year", 365 * _DAY), ("month", 30 * _DAY), ("week", 7 * _DAY), ("day", _DAY), ("hour", 3600))


def current_card_lines(db: Connection, now: datetime) -> list[CardLine]:
    """Return the memories that a conversation which starts now would have in its system message."""
    titled = {
        each.id: (each, cards.UPCOMING) for each in timeline.upcoming(db, now, UPCOMING_DAYS)[:MOST_UPCOMING]
    }
    for each in cards.always_shown(db):
        titled.setdefault(each.id, (each, cards.TITLES[each.card] if each.card else ""))
    return [(each.id, title, recall_line(each, now=now)) for each, title in titled.values()]


def last_time_lines(db: Connection, links: LastTime | None, tokens: int) -> list[tuple[Memory | Turn, str]]:
    """Return the diary entry and the last exchange of the conversation before, as far as they fit."""
    if not links:
        return []
    items = last_time.load(db, links)
    # News since then is in the transcript. Changing the system message for it would cost the prompt cache.
    outdated, lines = OutdatedWords(db, items, superseded_as_of=datetime.fromtimestamp(links["at"], UTC)), []
    for item in items:
        if kept := outdated.without_outdated(item):
            is_turn = isinstance(kept, Turn)
            short = replace(kept, text=clip(kept.text, LAST_TURN_TOKENS if is_turn else tokens // 2))
            changed_on = None if is_turn else outdated.changed_on(kept)
            lines.append((item, recall_line(short) + outdated_note(Hit(kept, 0, {}, changed_on=changed_on))))
    return [
        lines[index]
        for index in indexes_that_fit((text for _, text in lines), tokens - estimate(cards.LAST_TIME))
    ]


def seconds_away(db: Connection, now: datetime) -> float | None:
    """Return how many seconds have passed since the last waking turn."""
    last = transcript.latest_waking_turns(db, 1)
    return (now - last[0].at).total_seconds() if last and last[0].at else None


def indexes_that_fit(lines: Iterable[str], tokens: int) -> list[int]:
    """Return the indexes of the lines that fit in so many tokens, preferring earlier ones."""
    taken = []
    for index, text in enumerate(lines):
        if (cost := estimate(f"\n{text}")) <= tokens:
            taken.append(index)
            tokens -= cost
    return taken


def lines_that_fit(known: list[CardLine], tokens: int) -> list[CardLine]:
    titles = {title for _, title, _ in known}
    headings = _KNOWN + "".join(f"\n{title or _UNFILED}:" for title in titles if any(titles))
    fitting = indexes_that_fit((text for *_, text in known), tokens - estimate(headings))
    return [known[index] for index in fitting]


def format_cards(known: list[CardLine], *, dream: bool) -> str:
    lines, has_titles = [_HALF_KNOWN if dream else _KNOWN], any(title for _, title, _ in known)
    for title in (*cards.TITLES.values(), cards.UPCOMING, ""):
        on_card = [text for _, each, text in known if each == title]
        if on_card and has_titles:
            lines.append(f"{title or _UNFILED}:")
        lines += on_card
    return "\n".join(lines) if known else ""


def _absence(seconds: float) -> str:
    for unit, length in _UNITS:
        if seconds >= 2 * length:
            return f"\n\nBefore this conversation the user had been away for about {round(seconds / length)} {unit}s."
    return ""


def system_message(
    persona: str, name: str, standing: str = "", away: float | None = None, *, dream: bool = False
) -> str:
    values = {"persona": persona, "name": name}
    if dream:
        return fill("clankad.conversation", "prompts/dream.md", **values, fragments=standing)
    absence = _absence(away or 0)
    return fill("clankad.conversation", "prompts/system.md", **values, standing=standing, away=absence)
