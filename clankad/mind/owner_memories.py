"""Adds a memory or resolves a thread on the owner's word, with no model."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, time
from functools import partial

from sqlalchemy import Connection

from clankad.companion.companion import Companion
from clankad.errors import BadInput, NotFound
from clankad.intake.gate import clean_text
from clankad.memory import memories, scopes, snapshots, transcript, vault_state, write_log
from clankad.memory.entities import Entity
from clankad.memory.memories import OPEN_KINDS, Evidence, Kind, Level, Memory, NoteKind
from clankad.memory.write_log import Stamp
from clankad.memory.writer import Draft, Writer
from clankad.mind import about, reconcile
from clankad.mind.excerpt import Sentence
from clankad.mind.reflect_on_story import end_earlier_locations
from clankad.mind.story_extractor import story_draft
from clankad.mind.subject import subject_of
from clankad.text.dates import dates_in
from clankad.text.day_spans import DaySpan, parse_span
from clankad.text.due_dates import due_in
from clankad.text.words import one_line


@dataclass(frozen=True)
class Remembered(Memory):
    notices: list[str]


async def remember(
    companion: Companion,
    text: str,
    kind: Kind,
    lasting: bool | None,
    level: Level,
    names: Sequence[str] = (),
    when: str | None = None,
    yearly: bool | None = None,
) -> Remembered:
    """Add a memory. The owner's words are stored as a turn, so that it has a source like any other."""
    soul, now = companion.soul, companion.shared.clock()
    clean = clean_text(text, soul.config.doctor_token)
    subject, dates = subject_of(clean.text), dates_in(clean.text, now)
    planned = kind in OPEN_KINDS
    due_at = due_in(clean.text, now, planned=True) if planned else None
    entities = about.entities_named(map(companion.redact, names), clean.text)
    if when:
        happened: DaySpan | None = await asyncio.to_thread(parse_span, when, now, ahead=planned)
        assert happened
        if planned and happened.last >= now.date():
            due_at = datetime.combine(happened.last, time(23, 59, 59), now.tzinfo)
    else:
        find = partial(
            about.when_it_happened,
            planned=planned,
            lasting=lasting is not False and not planned,
            due_at=due_at,
        )
        happened = await asyncio.to_thread(find, clean.text, now)
    if yearly and not (happened and happened.days == 1):
        raise BadInput("Something that comes round each year needs its day, like 1990-03-14.")
    if lasting is None:
        is_personal = subject != "other" and kind in ("fact", "preference")
        lasting = is_personal and not (dates or when or due_in(clean.text, now))

    def write(db: Connection) -> Memory:
        vault_state.ensure_persona(db, soul.persona, now)
        turn = transcript.add_owners_note(db, clean.text, now, scopes.REAL)
        draft = Draft(
            kind=kind,
            text=one_line(clean.text),
            subject=subject,
            lasting=lasting,
            said_at=now,
            conversation_id=turn.conversation_id,
            evidence=[Evidence(turn.id, clean.text)],
            level=level,
            due_at=due_at,
            entities=entities,
            happened=happened,
            yearly=about.is_yearly(clean.text, happened, planned=planned) if yearly is None else yearly,
            form="quote",
            dates=dates,
        )
        # Only an exact repeat is merged: the owner gets what they typed.
        kept = reconcile.keep(Writer(db, Stamp("owner", now, turn.id)), draft)
        # If it was merged, the names and the time that the owner gave still count.
        given = {
            name: value
            for name, value in draft.about_fields.items()
            if (names if name == "entities" else when or yearly)
        }
        by = Stamp("owner", now, turn.id, repair=True, part_of=write_log.newest_id(db))
        Writer(db, by).put("identify", snapshots.take(db, kept.id) | given)
        return memories.require(db, kept.id)

    memory = await companion.vault.write(write)
    if not companion.shared.embedder.settings.base_url:  # A server may be slow, so it embeds later.
        await companion.embed_new()
    companion.shared.wake_workers()
    return Remembered(**vars(memory), notices=clean.notices)


async def remember_in_story(
    companion: Companion,
    scope_of: Callable[[Connection], int],
    text: str,
    kind: NoteKind,
    names: Sequence[str],
) -> Remembered:
    """Add a note to a role-play, whose scope `scope_of` gives."""
    clean, now = clean_text(text, companion.soul.config.doctor_token), companion.shared.clock()
    entities = [Entity((one_line(companion.redact(name)),)) for name in names]

    def write(db: Connection) -> Memory:
        vault_state.ensure_persona(db, companion.soul.persona, now)
        turn = transcript.add_owners_note(db, clean.text, now, scope_of(db))
        writer = Writer(db, Stamp("owner", now, turn.id))
        kept = reconcile.keep(
            writer, story_draft(clean.text, "quote", kind, [Sentence(turn, clean.text)], [], entities)
        )
        end_earlier_locations(Writer(db, replace(writer.by, part_of=write_log.newest_id(db))), turn.scope)
        return kept

    memory = await companion.vault.write(write)
    companion.shared.wake_workers()
    return Remembered(**vars(memory), notices=clean.notices)


async def resolve(companion: Companion, thread_id: int, outcome: str | None) -> Memory:
    """Resolve a thread. The owner's words on how it ended are stored as a turn, and cited."""
    now, text = companion.shared.clock(), companion.redact(outcome or "").strip()

    def write(db: Connection) -> Memory:
        thread = memories.get(db, thread_id)
        if thread is None or not thread.is_open:
            raise NotFound(f"There is no open thread {thread_id}. `clanka threads` lists them.")
        turn_id = transcript.add_owners_note(db, text, now, thread.scope).id if text else None
        evidence = [Evidence(turn_id, text)] if turn_id else []
        Writer(db, Stamp("owner", now, turn_id)).end(thread, "resolved", now, evidence)
        return memories.require(db, thread_id)

    return await companion.vault.write(write)
