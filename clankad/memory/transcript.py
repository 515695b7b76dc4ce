"""Stores and reads the turns, which are the record that everything else is derived from."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import takewhile
from typing import Annotated, Any, Literal

from pydantic import Field
from sqlalchemy import (
    ColumnElement,
    Connection,
    Select,
    bindparam,
    func,
    insert,
    literal_column,
    select,
    tuple_,
)

from clankad.clock import at_utc_offset, utc_offset_minutes
from clankad.errors import NotFound
from clankad.memory import chats, keywords, scopes, vault_state
from clankad.memory.chats import OWN_STORE
from clankad.memory.turn_features import features_of
from clankad.text.tokens import PER_MESSAGE, estimate
from clankad.vault.schema import among, conversations, pictures, stores, turns

Role = Literal["user", "assistant", "other"]  # The last is somebody else, in a meeting.
Unmeant = Literal["joke", "slip", "game"]
Occasion = Literal["reminder", "thread", "birthday", "silence"]
OWNER = "owner"  # The speaker of what the owner types outside a chat.
MOST_REPLIES = 12  # That are read after one imported message.
_PRIVATE = Field(exclude=True)  # Left out of the API's answers.
is_live = (turns.c.status == "live") & ~turns.c.muted & scopes.outside_dreams(turns)
# An export's transcript can be imported into the own store. The `+` keeps SQLite off the batches' index.
not_imported = literal_column("+turns.batch_id").is_(None)
is_local = (turns.c.store_id == OWN_STORE) & not_imported
_is_caption = (turns.c.role == "other") & not_imported


@dataclass(frozen=True)
class Turn:
    id: int
    conversation_id: Annotated[int, _PRIVATE]
    conversation: str
    store: str
    batch: int | None  # None unless it was imported.
    title: str | None
    project: str | None
    source_id: str | None
    parent_id: Annotated[int | None, _PRIVATE]
    role: Role
    speaker: str | None
    text: str
    unmeant: Unmeant | None
    muted: Annotated[bool, Field(description="It was rolled back, so it is listed but never recalled.")]
    at: datetime | None  # In the speaker's own offset.
    stopped: bool
    in_own_store: Annotated[bool | None, _PRIVATE] = None
    cut_off: Annotated[bool, Field(description="The reply reached its length limit.")] = False
    old_branch: Annotated[
        bool, Field(description="An edit left it out of its chat. It is still recalled.")
    ] = False
    unprompted: Annotated[Occasion | None, Field(description="Why the companion wrote first.")] = None
    has_picture: bool = False
    chat: Annotated[str | None, Field(description="The name of its chat, if it was said in one.")] = None
    scope: Annotated[int, _PRIVATE] = scopes.REAL
    roleplay: Annotated[str | None, Field(description="The role-play that it belongs to, if any.")] = None
    dreamt: bool = False

    @property
    def is_caption(self) -> bool:
        """Whether it is the model's description of the picture in its parent turn, and so nobody's words."""
        return self.role == "other" and self.batch is None

    @property
    def retells_a_story(self) -> bool:
        """Whether it is a reply in real life whose prompt held part of a role-play. Nothing is made of such a reply."""
        return self.role == "assistant" and self.unmeant == "game" and not self.roleplay

    @property
    def is_own(self) -> bool:
        """Whether this companion took part: it was said here, or imported as its own past."""
        return self.batch is None or bool(self.in_own_store)


_AT = list(Turn.__dataclass_fields__).index("at")


def _load(db: Connection, query: Select[Any], **values: object) -> list[Turn]:
    found, resolve = [], scopes.Resolver(db)
    for row in db.execute(query, values).all():
        *fields, scope, offset = list(row)
        fields[_AT] = at_utc_offset(fields[_AT], offset) if fields[_AT] else None
        fields += *resolve(scope), scopes.is_dream(scope)
        found.append(Turn(*fields))
    return found


_turns_of_any_status = (
    select(
        *turns.c["id", "conversation_id"],
        conversations.c.key,
        stores.c.name,
        turns.c.batch_id,
        *conversations.c["title", "project"],
        *turns.c["source_id", "parent_id", "role", "speaker", "text", "unmeant", "muted", "at", "stopped"],
        stores.c.own,
        *turns.c["cut_off", "old_branch", "unprompted"],
        select(pictures.c.turn_id).where(pictures.c.turn_id == turns.c.id).exists(),
        conversations.c.chat,
        *turns.c["scope", "utc_offset"],
    )
    .join_from(turns, conversations)
    .join(stores, stores.c.id == turns.c.store_id)
)
_live_turns = _turns_of_any_status.where(is_live)
# Only for someone who asks for a dream by its conversation or its turn. An imported dream is only ever exported.
_listed = _turns_of_any_status.where(turns.c.status == "live", scopes.outside_dreams(turns) | not_imported)
_live_or_dreamt = _listed.where(~turns.c.muted)
_by_id = _live_turns.where(turns.c.id.in_(bindparam("ids", expanding=True)))


def turns_by_id(db: Connection, ids: Iterable[int]) -> dict[int, Turn]:
    return {turn.id: turn for turn in _load(db, _by_id, ids=list(ids))}


def get(db: Connection, turn_id: int | None) -> Turn | None:
    """Return the turn with that id, if it is live or dreamt."""
    return next(iter(_load(db, _live_or_dreamt.where(turns.c.id == turn_id))), None)


def require_turn(db: Connection, turn_id: int, *, muted_too: bool = False) -> Turn:
    if not (found := _load(db, (_listed if muted_too else _live_or_dreamt).where(turns.c.id == turn_id))):
        raise NotFound("There is no such turn. GET .../turns lists them.")
    return found[0]


def latest_waking_turns(db: Connection, limit: int, scope: int | None = None) -> list[Turn]:
    """Return the latest turns of any chat, newest first: those of one scope, or else of any but a dream."""
    not_typed_note = turns.c.speaker.is_distinct_from(OWNER) | (turns.c.role != "user")
    chatted = _live_turns.where(is_local, not_typed_note, ~_is_caption, turns.c.unprompted.is_(None))
    chatted = chatted if scope is None else chatted.where(scopes.within(turns, scope))
    return _load(db, chatted.order_by(turns.c.id.desc()).limit(limit))


def turns_of(db: Connection, conversation_id: int, first: int = 0) -> list[Turn]:
    wanted = (turns.c.conversation_id == conversation_id) & (turns.c.id >= first)
    return _load(db, _live_or_dreamt.where(wanted).order_by(turns.c.id))


def neighbours(
    db: Connection, turn: Turn, before: int, after: int, *, as_listed: bool = False
) -> tuple[list[Turn], list[Turn]]:
    """Return up to `before` and `after` turns on either side of a turn in its conversation, oldest first.

    They are live and of its scope. `as_listed` gives the transcript as the owner reads it, with all the others.
    """
    query = _listed if as_listed else _live_turns.where(scopes.within(turns, turn.scope))
    query = query.where(turns.c.conversation_id == turn.conversation_id)
    query = query.where(~_is_caption) if turn.old_branch else query.where(~_is_caption, ~turns.c.old_branch)
    # The start of an imported conversation may have been imported after its end.
    order = [turns.c.sorts_at, turns.c.id] if turn.batch else [turns.c.id]
    position = tuple_(*db.execute(select(*order).where(turns.c.id == turn.id)).one())
    earlier = query.where(tuple_(*order) < position).order_by(*(each.desc() for each in order))
    later = query.where(tuple_(*order) > position).order_by(*order)
    return _load(db, earlier.limit(before))[::-1], _load(db, later.limit(after))


def live_where(db: Connection, *conditions: ColumnElement[bool], by: Sequence[Any], limit: int) -> list[Turn]:
    return _load(db, _live_turns.where(*conditions).order_by(*by).limit(limit))


def where(
    db: Connection, *conditions: ColumnElement[bool], by: Sequence[Any], limit: int | None = None
) -> list[Turn]:
    """Return the matching turns, including muted and dreamt ones."""
    return _load(db, _listed.where(*conditions).order_by(*by).limit(limit))


def reply_to(db: Connection, turn: Turn) -> Turn | None:
    replies = _load(db, _live_or_dreamt.where(turns.c.parent_id == turn.id, turns.c.role == "assistant"))
    return replies[-1] if replies else None


def replies_to(db: Connection, message: Turn) -> list[Turn]:
    """Return what was said in answer to a message. In a group chat, several characters answer."""
    if message.batch:
        return list(takewhile(lambda each: each.role != "user", neighbours(db, message, 0, MOST_REPLIES)[1]))
    replies = _live_or_dreamt.where(turns.c.parent_id == message.id, turns.c.role == "assistant")
    return _load(db, replies.order_by(turns.c.id))


def caption_of(db: Connection, message: Turn) -> Turn | None:
    return next(iter(_load(db, _live_or_dreamt.where(turns.c.parent_id == message.id, _is_caption))), None)


def messages_of_chat(
    db: Connection, chat: str | None, *conditions: ColumnElement[bool], limit: int, oldest_first: bool = False
) -> list[Turn]:
    """Return the user's messages on the chat's live path, including muted and dreamt ones."""
    name = chats.resolve_name(db, chat)
    in_chat = conversations.c.chat == name, turns.c.role == "user", ~turns.c.old_branch
    # A chat's conversations follow one another, and this order is that of the indexes.
    order = [each if oldest_first else each.desc() for each in (conversations.c.id, turns.c.id)]
    return where(db, *in_chat, *conditions, by=order, limit=limit)


def newest_message(db: Connection, chat: str | None) -> Turn | None:
    return next(iter(messages_of_chat(db, chat, ~turns.c.muted, limit=1)), None)


def with_neighbours(db: Connection, ids: list[int]) -> list[Turn]:
    """Return those turns, muted or not, with the one before and the one after each."""
    before = select(turns.c.parent_id).where(among(turns.c.id, ids))
    near = select(turns.c.id).where(among(turns.c.id, ids) | among(turns.c.parent_id, ids)).union(before)
    return where(db, turns.c.id.in_(near), by=[turns.c.id])


def page(
    db: Connection, conversation_id: int | None, after: int | None, limit: int, newest_first: bool
) -> list[Turn]:
    """Return a page of one conversation or of the companion's own store, including muted turns."""
    query = _listed.order_by(turns.c.id.desc() if newest_first else turns.c.id).limit(limit)
    own = (turns.c.store_id == OWN_STORE) & scopes.outside_dreams(turns)
    query = query.where(own if conversation_id is None else turns.c.conversation_id == conversation_id)
    if after is not None:
        query = query.where(turns.c.id < after if newest_first else turns.c.id > after)
    return _load(db, query)


def _latest_so_far() -> ColumnElement[float]:
    """Select the latest `sorts_at` of any chat, so that a new turn sorts last even if the clock was set back."""
    latest_first = select(turns.c.sorts_at).where(is_local).order_by(turns.c.sorts_at.desc())
    return latest_first.limit(1).scalar_subquery()


def add_turn(
    db: Connection,
    conversation_id: int,
    role: Role,
    speaker: str | None,
    text: str,
    at: datetime,
    stopped: bool = False,
    answers: int | None = None,
    *,
    repair: bool = False,
    cut_off: bool = False,
    unprompted: Occasion | None = None,
    unmeant: Unmeant | None = None,
    scope: int | None = None,
) -> Turn:
    """Store a turn. By default it has the scope of the turn that it answers, or else of its conversation."""
    vault_state.require_unfrozen(db, repair=repair)
    conversation = chats.conversation(db, conversation_id)
    if scope is None:
        answered = db.scalar(select(turns.c.scope).where(turns.c.id == answers)) if answers else None
        scope = scopes.of_message(conversation.scope, text) if answered is None else answered
    if role == "assistant" and conversation.roleplay and scope == scopes.REAL:
        unmeant = "game"  # See `Turn.retells_a_story`.
    last = page(db, conversation_id, None, 1, newest_first=True)
    features = features_of(text)
    added = insert(turns).values(
        conversation_id=conversation_id,
        parent_id=answers or (last[0].id if last and not unprompted else None),
        store_id=OWN_STORE,
        role=role,
        speaker=speaker,
        text=text,
        at=at,
        utc_offset=utc_offset_minutes(at),
        sorts_at=func.max(at.timestamp(), func.coalesce(_latest_so_far(), 0)),
        scope=scope,
        unmeant=unmeant,
        stopped=stopped,
        cut_off=cut_off,
        unprompted=unprompted,
        unread=bool(unprompted),
        **features.columns,
    )
    turn_id = db.execute(added.returning(turns.c.id)).scalar_one()
    keywords.TURNS.add(db, turn_id, features.terms)
    spent = conversation.spent + estimate(text) + PER_MESSAGE
    chats.update_conversation(db, conversation_id, last_at=at, spent=spent)
    return _load(db, _turns_of_any_status.where(turns.c.id == turn_id))[0]


def add_owners_note(db: Connection, text: str, at: datetime, scope: int, *, repair: bool = False) -> Turn:
    notes = chats.owners_notes(db) or chats.start_owners_notes(db)
    return add_turn(db, notes.id, "user", OWNER, text, at, repair=repair, scope=scope)
