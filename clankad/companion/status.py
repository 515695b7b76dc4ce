"""Gathers a companion's current state: its mood, jobs, counts and problems."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection

from clankad.companion.companion import Companion
from clankad.companion.language_offer import unsupported_language
from clankad.companion.reply_times import StageMedians
from clankad.companion.unrecorded_requests import Unrecorded
from clankad.memory import chats, job_queue, mood, pictures, unprompted, vault_state, write_log
from clankad.memory.counts import Counts, counts
from clankad.memory.mood import Mood
from clankad.memory.stored_vectors import count_unembedded
from clankad.vault import backups


@dataclass(frozen=True)
class CompanionState:
    id: str
    name: str
    soul: str
    world: str | None  # The world that its soul is granted.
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
    unsupported_language: str | None  # The user writes in it, and the embedder in use can't read it.
    problems: list[str]
    unrecorded: list[Unrecorded]  # Requests of chat apps, since the daemon started.
    reply_times: StageMedians


async def companion_state(companion: Companion) -> CompanionState:
    soul, problems, unrecorded = companion.soul, companion.problems, companion.unrecorded.listed()
    reply_times = companion.reply_times.medians()

    def read(db: Connection) -> CompanionState:
        pending, failed = job_queue.counts(db)
        current_mood = mood.current(db)
        errors = [each for each in (companion.backup_error, companion.webhook_error) if each]
        return CompanionState(
            id=companion.id,
            name=soul.config.name,
            soul=str(companion.soul_file.path),
            world=companion.world,
            frozen=vault_state.is_frozen(db),
            archived=vault_state.is_archived(db),
            mood=current_mood,
            feels=current_mood.in_words or "even",
            persona_changed=vault_state.persona_changed(db, soul.persona),
            pending_jobs=pending,
            failed_jobs=failed,
            job_error=job_queue.last_error(db),
            open_conversations=[each.key for each in chats.open_conversations(db)],
            counts=counts(db),
            last_write=write_log.newest_id(db),
            unembedded=count_unembedded(db, companion.shared.embedder.name),
            recovery_taken=companion.paths.key_record().recovery_taken,
            last_backup=next((each.at for each in backups.list_all(companion.paths)), None),
            unread=sum(unprompted.unread_by_chat(db).values()),
            avatar=pictures.avatar_revision(db),
            unsupported_language=unsupported_language(db, companion.shared.config.current.embedder),
            problems=problems + companion.shared.config.problems + errors,
            unrecorded=unrecorded,
            reply_times=reply_times,
        )

    return await companion.vault.read(read)
