"""Counts what a vault holds."""

from dataclasses import dataclass

from sqlalchemy import Connection, func, select

from clankad.memory import transcript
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
        count.where(turns.c.status == "live", transcript.is_local),
        count.where(turns.c.batch_id > 0),
        count.where(~episode, memories.c.status == "current"),
        count.where(episode, memories.c.status == "current"),
    ]
    return Counts(*(db.execute(query).scalar_one() for query in queries))
