"""Chooses the memories that are always in the prompt. Each line of a card is a memory, and ends when that does."""

from collections.abc import Collection, Iterable
from itertools import chain, zip_longest

from sqlalchemy import Connection, false, select, true

from clankad.memory import memories as stored
from clankad.memory.memories import Card, Memory, is_current, is_real
from clankad.vault.schema import memories

TITLES: dict[Card, str] = {
    "self": "Who they are",
    "people": "Their people",
    "projects": "Their projects",
    "decisions": "Their decisions",
    "ways": "Their ways",
    "own": "Your own side, which is not about them",
}
MAX_LINES: dict[Card, int] = {"self": 10, "people": 8, "projects": 4, "decisions": 4, "ways": 4, "own": 6}
MAX_UNFILED = 24
MAX_PEOPLE = 30  # The card of people grows past its size, so that each of this many has a line.
UPCOMING = "Coming up"
LAST_TIME = "\n\nHow your last conversation ended:"

_LINES = (
    select(memories.c.id, memories.c.card)
    .where(memories.c.card.in_(TITLES), is_current, is_real)
    .order_by(memories.c.mentions.desc(), memories.c.id)
)
_unfiled = (
    select(memories.c.id)
    .where(memories.c.lasting == true(), memories.c.filed == false(), is_current, is_real)
    .limit(MAX_UNFILED)
)
_MOST_SAID = _unfiled.where(memories.c.subject == "user").order_by(memories.c.mentions.desc(), memories.c.id)
_NEWEST = _unfiled.order_by(memories.c.id.desc())


def _interleave(columns: Iterable[Iterable[int]]) -> list[int]:
    return list(dict.fromkeys(filter(None, chain(*zip_longest(*columns)))))


def lines_of(db: Connection, card: Card) -> list[Memory]:
    return stored.where(db, memories.c.card == card, is_current, is_real)


def always_shown(db: Connection, but: Collection[int] = ()) -> list[Memory]:
    """Return the cards' lines and the lasting facts that are not filed yet, interleaved so that each card gets room."""
    lines = db.execute(_LINES).all()
    unfiled = _interleave(db.scalars(query).all() for query in (_MOST_SAID, _NEWEST))[:MAX_UNFILED]
    by_card = [[line.id for line in lines if line.card == card] for card in TITLES]
    ids = _interleave([*by_card, unfiled])
    found = stored.by_id(db, set(ids).difference(but))
    return [found[memory_id] for memory_id in ids if memory_id in found]
