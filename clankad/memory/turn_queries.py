"""Finds the sets of turns that the jobs and the prompt need."""

from datetime import datetime

from sqlalchemy import ColumnElement, Connection, false, func, or_, select

from clankad.memory import keywords, learning_progress, scopes, transcript
from clankad.memory.transcript import Turn
from clankad.memory.turn_features import ONLY_QUESTIONS
from clankad.vault.schema import among, batches, conversations, turns

is_real = scopes.within(turns, scopes.REAL)


def newest_id(db: Connection) -> int:
    """Return the id of the newest turn, or 0 if there is none."""
    return db.scalar(select(func.max(turns.c.id))) or 0


def ids_where(db: Connection, which: ColumnElement[bool]) -> list[int]:
    return list(db.scalars(select(turns.c.id).where(which)))


def count_where(db: Connection, which: ColumnElement[bool]) -> int:
    return db.execute(select(func.count()).where(which)).scalar_one()


def first_where(db: Connection, which: ColumnElement[bool]) -> Turn | None:
    return next(iter(transcript.live_where(db, which, by=[turns.c.id], limit=1)), None)


def learnt_from(db: Connection, after: int, until: int) -> ColumnElement[bool]:
    """Select the user's messages in that range of ids that were said in a chat, or imported and learnt from."""
    begun = db.scalars(select(batches.c.id).where(batches.c.learnt_to.is_not(None))).all()
    learnt = ((turns.c.batch_id == batch) & ~learning_progress.unlearnt_in(db, batch) for batch in begun)
    chatted = transcript.is_local & turns.c.speaker.is_distinct_from(transcript.OWNER)
    in_range = turns.c.id.between(after + 1, until)
    return in_range & or_(chatted, *learnt) & (turns.c.role == "user") & transcript.is_live


def most_personal(
    db: Connection, store_ids: list[int], since: datetime | None, until: datetime | None, limit: int
) -> list[Turn]:
    """Return the turns of that period in which people said most about themselves."""
    conditions = [
        among(turns.c.store_id, store_ids),
        turns.c.muted == false(),
        turns.c.role != "assistant",
        is_real,
    ]
    if since:
        conditions.append(turns.c.at >= since)
    if until:
        conditions.append(turns.c.at < until)
    order = turns.c.telling.desc(), turns.c.term_count.desc()
    return transcript.live_where(db, *conditions, by=order, limit=limit)


def messages_before(db: Connection, chat: str | None, turn_id: int | None, limit: int) -> list[Turn]:
    """Return the user's messages in a chat before that turn, or else from the chat's end, newest first."""
    earlier = [] if turn_id is None else [turns.c.id < turn_id]
    return transcript.messages_of_chat(db, chat, *earlier, limit=limit)


def messages_after(db: Connection, chat: str | None, turn_id: int, limit: int) -> list[Turn]:
    return transcript.messages_of_chat(db, chat, turns.c.id > turn_id, limit=limit, oldest_first=True)


def replies_and_captions(db: Connection, message_ids: list[int]) -> list[Turn]:
    return transcript.where(db, turns.c.parent_id.in_(message_ids), turns.c.role != "user", by=[turns.c.id])


def stretch(db: Connection, first: Turn, last: Turn) -> list[Turn]:
    """Return the user's messages from one to the other in a chat or, in an import, every turn and the last replies."""
    between = turns.c.id.between(first.id, last.id)
    if first.batch:
        found = transcript.where(
            db, between, turns.c.conversation_id == first.conversation_id, transcript.is_live, by=[turns.c.id]
        )
        return found + transcript.replies_to(db, last)
    in_chat = conversations.c.chat == first.chat, turns.c.role == "user", transcript.is_live
    return transcript.where(db, between, *in_chat, by=[turns.c.id])


def conversations_of_batch(db: Connection, batch: int) -> list[int]:
    return sorted(db.scalars(select(turns.c.conversation_id).where(turns.c.batch_id == batch).distinct()))


def user_has_stated(db: Connection, term: str) -> bool:
    """Tell whether any live turn of the user's has the term, other than one that only asks questions."""
    having = among(turns.c.id, keywords.TURNS.ids_with_term(db, term).tolist())
    stated = turns.c.role == "user", turns.c.asks != ONLY_QUESTIONS, transcript.is_live, is_real
    return db.scalar(select(turns.c.id).where(having, *stated).limit(1)) is not None


def is_last_message(db: Connection, message: Turn) -> bool:
    """Tell whether no message of the user's follows this one in its conversation."""
    return not any(
        each.role == "user" for each in transcript.turns_of(db, message.conversation_id, message.id + 1)
    )
