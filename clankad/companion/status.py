"""How a companion is doing."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection, func, select

from clankad.companion.companion import Companion
from clankad.companion.unrecorded import Unrecorded
from clankad.memory import chats, log, mood, pictures, queue, state, transcript, unprompted
from clankad.memory.mood import Mood
from clankad.recall.vectors import unembedded
from clankad.vault import backups
from clankad.vault.schema import conversations, memories, turns


@dataclass(frozen=True)
class Counts:
    conversations: int
    turns: int
    imported: int
    memories: int
    episodes: int


@dataclass(frozen=True)
class CompanionState:
    id: str
    name: str
    soul: str
    frozen: bool
    archived: bool
    mood: Mood
    feels: str  # The mood in words.
    persona_changed: bool
    pending_jobs: int
    failed_jobs: int
    job_error: str | None
    open_conversations: list[str]
    counts: Counts
    last_write: int  # The newest entry of the log, by which a client can tell that something has changed.
    unembedded: int
    recovery_taken: bool  # Its recovery key has been shown, or a portable backup made.
    last_backup: datetime | None
    unread: int  # Messages that it wrote first, in all chats.
    avatar: int | None  # It differs for each avatar, and is null without one.
    problems: list[str]
    unrecorded: list[Unrecorded]  # Requests of chat apps, since the daemon started.


def counts(db: Connection) -> Counts:
    count, episode = select(func.count()), memories.c.kind == "episode"
    queries = [
        count.where(conversations.c.chat.is_not(None)),
        count.where(turns.c.status == "live", transcript.said_here),
        count.where(turns.c.batch_id > 0),
        count.where(~episode, memories.c.status == "current"),
        count.where(episode, memories.c.status == "current"),
    ]
    return Counts(*(db.execute(query).scalar_one() for query in queries))


async def state_of(companion: Companion) -> CompanionState:
    soul, problems, unrecorded = companion.soul, companion.problems, companion.unrecorded.listed()

    def read(db: Connection) -> CompanionState:
        pending, failed = queue.counts(db)
        feeling = mood.current(db)
        return CompanionState(
            id=companion.id,
            name=soul.front.name,
            soul=str(companion.soul_file.path),
            frozen=state.is_frozen(db),
            archived=state.is_archived(db),
            mood=feeling,
            feels=feeling.in_words or "even",
            persona_changed=state.persona_changed(db, soul.persona),
            pending_jobs=pending,
            failed_jobs=failed,
            job_error=queue.last_error(db),
            open_conversations=[each.key for each in chats.open_conversations(db)],
            counts=counts(db),
            last_write=log.newest(db),
            unembedded=unembedded(db, companion.shared.embedder.name),
            recovery_taken=companion.place.record().recovery_taken,
            last_backup=next((each.at for each in backups.listed(companion.place)), None),
            unread=sum(unprompted.unread_by_chat(db).values()),
            avatar=pictures.avatar_revision(db),
            problems=problems
            + companion.shared.config.problems
            + list(filter(None, [companion.backup_error, companion.webhook_error])),
            unrecorded=unrecorded,
        )

    return await companion.vault.read(read)
