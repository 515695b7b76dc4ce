"""What holds for a whole vault: the freeze, and the persona that memories are written under."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection, func, insert, select, update

from clankad.errors import Archived, Frozen
from clankad.memory import write_log
from clankad.soul.parse import same_persona
from clankad.vault.schema import personas, state

_LOCKS = select(state.c.frozen, state.c.archived)


@dataclass(frozen=True)
class Persona:
    id: int
    text: str


def is_frozen(db: Connection) -> bool:
    return bool(db.execute(select(state.c.frozen)).scalar_one())


def is_archived(db: Connection) -> bool:
    return bool(db.execute(select(state.c.archived)).scalar_one())


def is_writable(db: Connection) -> bool:
    return not any(db.execute(_LOCKS).one())


def require_unfrozen(db: Connection, *, repair: bool = False) -> None:
    frozen, archived = db.execute(_LOCKS).one()
    if archived:
        raise Archived("This companion was archived by `clanka soul fork`. It can be read, but not changed.")
    if frozen and not repair:
        raise Frozen(
            "This companion's memory is frozen, so nothing is recorded. `clanka doctor unfreeze` lifts that."
        )


def set_frozen(db: Connection, frozen: bool, by: write_log.Stamp) -> None:
    if frozen != is_frozen(db):
        db.execute(update(state).values(frozen=frozen))
        write_log.record(
            db,
            by,
            "freeze" if frozen else "unfreeze",
            before={"frozen": not frozen},
            after={"frozen": frozen},
        )


def set_archived(db: Connection, archived: bool, by: write_log.Stamp) -> None:
    db.execute(update(state).values(archived=archived))
    write_log.record(db, by, "archive", before={"archived": not archived}, after={"archived": archived})


def consolidated_at(db: Connection) -> datetime | None:
    """When a night was last seen to; before the first, when the companion began."""
    last: datetime | None = db.scalar(select(state.c.consolidated_at)) or db.scalar(
        select(func.min(personas.c.at))
    )
    return last


def note_night(db: Connection, now: datetime) -> None:
    db.execute(update(state).values(consolidated_at=now))


def time_zone(db: Connection) -> str | None:
    name: str | None = db.scalar(select(state.c.time_zone))
    return name


def note_time_zone(db: Connection, name: str | None) -> None:
    if name:
        db.execute(update(state).where(state.c.time_zone.is_distinct_from(name)).values(time_zone=name))


def persona(db: Connection) -> Persona | None:
    row = db.execute(select(personas.c.id, personas.c.text).order_by(personas.c.id.desc()).limit(1)).first()
    return Persona(*row) if row else None


def persona_changed(db: Connection, text: str) -> bool:
    """A persona is settled with the first turn; until then the soul can be edited freely."""
    settled = persona(db)
    return settled is not None and not same_persona(settled.text, text)


def _add_persona(db: Connection, text: str, now: datetime) -> Persona:
    return Persona(
        db.execute(insert(personas).values(text=text, at=now).returning(personas.c.id)).scalar_one(), text
    )


def first_persona(db: Connection, text: str, now: datetime) -> Persona:
    """The settled persona, which this text becomes if there is none yet."""
    return persona(db) or _add_persona(db, text, now)


def continue_as(db: Connection, text: str, by: write_log.Stamp) -> bool:
    """Keep every memory as it is under a new persona. Returns whether it was new."""
    settled = persona(db)
    if not settled or same_persona(settled.text, text):
        return False
    require_unfrozen(db, repair=by.repair)
    added = _add_persona(db, text, by.at)
    write_log.record(db, by, "continue", before={"persona": settled.id}, after={"persona": added.id})
    return True
