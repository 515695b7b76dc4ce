"""Counts what a vault holds."""

from dataclasses import dataclass

from sqlalchemy import Connection, func, select

from clankad.memory import scopes, transcript
from clankad.memory.memories import is_current, is_real
from clankad.vault.schema import conversations, memories, turns


@dataclass(frozen=True)
class Counts:
    conversations: int
    turns: int
    imported: int
    memories: int
    episodes: int


def counts(db: Connection) -> Counts:
    count, episode = select(func.count()), memories.c.kind == "episode"
    queries = [
        count.where(conversations.c.chat.is_not(None)),
        count.where(turns.c.status == "live", transcript.is_local, scopes.outside_dreams(turns)),
        count.where(turns.c.batch_id > 0),
        count.where(~episode, is_current, is_real),
        count.where(episode, is_current, is_real),
    ]
    return Counts(*(db.execute(query).scalar_one() for query in queries))
