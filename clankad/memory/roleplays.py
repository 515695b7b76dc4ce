"""Stores the role-plays: their names, their worlds, and which of them the owner has joined."""

import secrets
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from itertools import count

from sqlalchemy import Connection, func, insert, select, update

from clankad.errors import BadInput, Conflict, NotFound
from clankad.memory import scopes, summaries, transcript, vault_state, write_log
from clankad.memory.write_log import Stamp, Write
from clankad.text.day_spans import DaySpan
from clankad.text.words import one_line
from clankad.vault.schema import among, conversations, roleplays, turns

MAX_NAME_CHARS = 100


@dataclass(frozen=True)
class Roleplay:
    id: int
    name: str
    world: str | None
    joined_to: int | None = None


def all_rows(db: Connection) -> list[Roleplay]:
    return [Roleplay(*row) for row in db.execute(select(roleplays).order_by(roleplays.c.id))]


def _named(db: Connection, name: str) -> Roleplay | None:
    wanted = one_line(name).casefold()
    return next((each for each in all_rows(db) if each.name.casefold() == wanted), None)


def require(db: Connection, roleplay_id: int) -> Roleplay:
    """Return a role-play or, if it was joined to another, that one."""
    if not (row := db.execute(select(roleplays).where(roleplays.c.id == roleplay_id)).first()):
        raise NotFound("There is no such role-play. `clanka roleplays` lists them.")
    return require(db, row.joined_to) if row.joined_to else Roleplay(*row)


def scope_named(db: Connection, name: str | None) -> int:
    """Return the scope of the role-play with that name, in any letter case. Without a name it is real life."""
    if name is None:
        return scopes.REAL
    found = _named(db, name)
    return (found.joined_to or found.id) if found else scopes.NOWHERE


def find_or_start(db: Connection, name: str, world: str | None) -> int:
    if (scope := scope_named(db, name)) != scopes.NOWHERE:
        return scope
    added = insert(roleplays).values(name=one_line(name), world=world)
    return int(db.execute(added.returning(roleplays.c.id)).scalar_one())


def start_new(db: Connection, world: str | None, now: datetime, name: str | None = None) -> int:
    """Start a role-play that the user has not named. If its name is taken, a number is added."""
    name = one_line(name or f"Story of {DaySpan.of_day(now.date()).in_words.removeprefix('on ')}")
    taken = {each.name.casefold() for each in all_rows(db)}
    names = (f"{name[: MAX_NAME_CHARS - 8]} ({number})" for number in count(2))
    if name.casefold() in taken or len(name) > MAX_NAME_CHARS:
        name = next(each for each in names if each.casefold() not in taken)
    return find_or_start(db, name, world)


def last_played(db: Connection, scope: int) -> tuple[datetime | None, int]:
    """Return the time of a role-play's last turn, and how many turns it has."""
    played = select(func.max(turns.c.at), func.count()).where(scopes.within(turns, scope), transcript.is_live)
    last_at, turn_count = db.execute(played).one()
    return last_at, turn_count


def list_all(db: Connection) -> list[Roleplay]:
    """Return the role-plays that have a turn, the one last played first."""
    found = []
    for each in all_rows(db):
        # One that was rolled back is still listed, so that it can be erased.
        newest = select(*turns.c["sorts_at", "id"]).where(
            scopes.within(turns, each.id), turns.c.status == "live"
        )
        if last := db.execute(newest.order_by(turns.c.sorts_at.desc()).limit(1)).first():
            found.append((tuple(last), each))
    return [each for _, each in sorted(found, key=lambda pair: pair[0], reverse=True)]


def in_world(db: Connection, world: str) -> list[Roleplay]:
    return [each for each in all_rows(db) if each.world == world and not each.joined_to]


def chat_of(db: Connection, scope: int) -> str | None:
    """Return the chat in which a role-play goes on: the last that it was played in, unless that has moved on."""
    later = conversations.alias()
    has_later = select(later.c.id).where(
        later.c.chat == conversations.c.chat, later.c.id > conversations.c.id
    )
    own_chats = select(conversations.c.chat).where(
        scopes.within(conversations, scope),
        conversations.c.chat.is_not(None),
        conversations.c.tail.is_(None),  # A chat app's chat can be continued only there.
        ~has_later.exists(),
    )
    chat: str | None = db.scalar(own_chats.order_by(conversations.c.id.desc()).limit(1))
    return chat


def _put(db: Connection, wanted: Roleplay, by: Stamp) -> int:
    """Write a role-play's row and log that. Return the log's entry."""
    vault_state.require_unfrozen(db, repair=True)
    this = roleplays.c.id == wanted.id
    before = Roleplay(*db.execute(select(roleplays).where(this)).one())
    if (other := _named(db, wanted.name)) and other.id != wanted.id:
        raise Conflict("Another role-play has that name. To make them one, join them.")
    db.execute(update(roleplays).where(this).values(asdict(wanted)))
    if before.joined_to != wanted.joined_to:  # The scenes now follow each other in another order.
        summaries.discard_chapters(db, filter(None, (wanted.id, before.joined_to, wanted.joined_to)))
    return write_log.record(db, by, "roleplay", before=asdict(before), after=asdict(wanted))


def change(db: Connection, roleplay: Roleplay, by: Stamp) -> None:
    if roleplay != require(db, roleplay.id):
        _put(db, replace(roleplay, name=one_line(roleplay.name)), by)


def join(db: Connection, roleplay_id: int, other_id: int, by: Stamp) -> None:
    """Make the other role-play part of this one."""
    kept, other = require(db, roleplay_id), require(db, other_id)
    if kept == other:
        raise BadInput("Those are one role-play already.")
    entry = _put(db, replace(other, joined_to=kept.id), by)
    for each in all_rows(db):
        if each.joined_to == other.id:
            _put(db, replace(each, joined_to=kept.id), replace(by, part_of=entry))


def reverse(db: Connection, write: Write, by: Stamp) -> None:
    """Reverse a renaming, a join or a change of world."""
    assert write.before and write.after
    now = next(each for each in all_rows(db) if each.id == write.before["id"])
    changed = {name: value for name, value in write.before.items() if value != write.after[name]}
    if all(getattr(now, name) == write.after[name] for name in changed):
        _put(db, replace(now, **changed), by)
    elif any(getattr(now, name) != value for name, value in changed.items()):
        raise Conflict("That role-play has been changed again since. Undo the later change first.")


def blank_emptied(db: Connection, stored_ids: list[int]) -> list[int]:
    """Take the name from each of these role-plays that has no turn left, and return their ids.

    The row stays, since the log may still point to it.
    """
    emptied = [
        each
        for scope in {require(db, each).id for each in stored_ids}
        if db.scalar(select(turns.c.id).where(scopes.within(turns, scope)).limit(1)) is None
        for each in scopes.stored_ids(db, scope)
    ]
    blanked = update(roleplays).where(among(roleplays.c.id, emptied))
    db.execute(blanked.values(name=func.printf("~%s%x", secrets.token_hex(3), roleplays.c.id), world=None))
    return emptied
