"""Searches the archive for its owner, and returns each result with the turns around it."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection

from clankad.memory import stores, transcript
from clankad.memory.transcript import Role, Turn
from clankad.recall.search import Search, SearchFilter
from clankad.recall.selection import search_archive


@dataclass(frozen=True)
class Neighbour:
    id: int
    source_id: str | None
    role: Role
    speaker: str | None
    text: str
    at: datetime | None


@dataclass(frozen=True)
class FoundTurn(Neighbour):
    store: str
    conversation: str
    title: str | None
    project: str | None
    batch: int | None
    chat: str | None  # The chat in which it can be opened.
    roleplay: str | None
    relevance: float
    score: float
    factors: dict[str, float]
    parts: dict[str, float]  # What the relevance is made of.
    before: list[Neighbour]
    after: list[Neighbour]


def _neighbour(turn: Turn) -> Neighbour:
    return Neighbour(turn.id, turn.source_id, turn.role, turn.speaker, turn.text, turn.at)


def find(
    db: Connection,
    search: Search,
    query: str,
    limit: int,
    store: str | None,
    period: tuple[datetime | None, datetime | None],
    context: int,
) -> list[FoundTurn]:
    found = []
    within = SearchFilter(stores.require(db, store).id if store else None, *period)
    for hit in search_archive(search, query, limit, within):
        if isinstance(turn := hit.item, Turn):
            before, after = transcript.neighbours(db, turn, context, context) if context else ([], [])
            found.append(
                FoundTurn(
                    **vars(_neighbour(turn)),
                    store=turn.store,
                    conversation=turn.conversation,
                    title=turn.title,
                    project=turn.project,
                    batch=turn.batch,
                    chat=None if turn.old_branch else turn.chat,
                    roleplay=turn.roleplay,
                    relevance=hit.relevance,
                    score=hit.score,
                    factors=hit.factors,
                    parts=hit.parts,
                    before=list(map(_neighbour, before)),
                    after=list(map(_neighbour, after)),
                )
            )
    return found
