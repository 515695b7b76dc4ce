"""Keeps the state of a whole vault, such as the freeze and the persona that memories are written under."""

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
    """Raise if the vault is archived, or if it is frozen and this write is not a repair."""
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
        action = "freeze" if frozen else "unfreeze"
        write_log.record(db, by, action, before={"frozen": not frozen}, after={"frozen": frozen})


def set_archived(db: Connection, archived: bool, by: write_log.Stamp) -> None:
    db.execute(update(state).values(archived=archived))
    write_log.record(db, by, "archive", before={"archived": not archived}, after={"archived": archived})


def consolidated_at(db: Connection) -> datetime | None:
    """Return when nightly consolidation last ran or, before its first run, when the companion began."""
    last: datetime | None = db.scalar(select(state.c.consolidated_at))
    return last or db.scalar(select(func.min(personas.c.at)))


def set_consolidated_at(db: Connection, now: datetime) -> None:
    db.execute(update(state).values(consolidated_at=now))


def time_zone(db: Connection) -> str | None:
    name: str | None = db.scalar(select(state.c.time_zone))
    return name


def set_time_zone(db: Connection, name: str | None) -> None:
    if name:
        db.execute(update(state).where(state.c.time_zone.is_distinct_from(name)).values(time_zone=name))


def persona(db: Connection) -> Persona | None:
    row = db.execute(select(personas.c.id, personas.c.text).order_by(personas.c.id.desc()).limit(1)).first()
    return Persona(*row) if row else None


def persona_changed(db: Connection, text: str) -> bool:
    """Whether the text differs from the stored persona. Before the first turn there is none, so any edit is fine."""
    stored = persona(db)
    return stored is not None and not same_persona(stored.text, text)


def _add_persona(db: Connection, text: str, now: datetime) -> Persona:
    added = insert(personas).values(text=text, at=now).returning(personas.c.id)
    return Persona(db.execute(added).scalar_one(), text)


def ensure_persona(db: Connection, text: str, now: datetime) -> Persona:
    """Return the stored persona, first storing this text as the persona if there is none yet."""
    return persona(db) or _add_persona(db, text, now)


def adopt_persona(db: Connection, text: str, by: write_log.Stamp) -> bool:
    """Adopt a new persona and keep every memory as it is. Return whether the persona was new."""
    stored = persona(db)
    if not stored or same_persona(stored.text, text):
        return False
    require_unfrozen(db, repair=by.repair)
    added = _add_persona(db, text, by.at)
    write_log.record(db, by, "continue", before={"persona": stored.id}, after={"persona": added.id})
    return True
