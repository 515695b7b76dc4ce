"""Provides the one path by which a memory or the mood changes. It checks the freeze and logs before and after."""

from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, delete, insert, select, update

from clankad.clock import utc_offset_minutes
from clankad.memory import (
    chats,
    job_queue,
    keywords,
    mood,
    scopes,
    snapshots,
    summaries,
    vault_state,
    write_log,
)
from clankad.memory import memories as stored
from clankad.memory.entities import Entity, occurs_in, to_stored, without_words
from clankad.memory.memories import LEVELS, Card, Evidence, Form, Kind, Level, Memory, Status, StoryKind
from clankad.memory.mood import Mood
from clankad.memory.snapshots import Snapshot
from clankad.memory.transcript import Unmeant
from clankad.text.day_spans import DaySpan
from clankad.text.words import terms
from clankad.vault.schema import among, conversations, fragments, memories, moods, turns

_ENDING = {
    "superseded": "supersede",
    "resolved": "resolve",
    "merged": "absorb",
    "withdrawn": "withdraw",
    "retired": "retire",
}
_REWRITING = ("supersede", "absorb", "drift", "reread")
_AS_DRAFTED = (
    "kind text form dates subject lasting level feeling due_at conversation_id scope story_kind".split()
)


@dataclass(frozen=True)
class Draft:
    """A memory that has passed its checks."""

    kind: Kind
    text: str
    subject: str
    lasting: bool
    said_at: datetime | None
    conversation_id: int
    evidence: list[Evidence]
    level: Level = "normal"
    feeling: float | None = None
    due_at: datetime | None = None
    form: Form = "note"
    dates: dict[str, str] = field(default_factory=dict)
    entities: list[Entity] = field(default_factory=list)
    happened: DaySpan | None = None
    yearly: bool = False
    scope: int = scopes.REAL
    story_kind: StoryKind | None = None

    @property
    def about_fields(self) -> Snapshot:
        """Whom it is about and when it happened, as they are stored."""
        return {
            "entities": to_stored(self.entities),
            "yearly": self.yearly,
            **snapshots.happened_fields(self.happened),
        }


def _learnt_from_repeat(memory: Memory, again: Draft | Memory) -> Snapshot:
    """Return the people that a repeat names, if the memory has none, as one from an older release may not."""
    if memory.entities:
        return {}
    return {
        "entities": to_stored(without_words(again.entities, lambda words: not occurs_in(words, memory.text)))
    }


class Writer:
    def __init__(self, db: Connection, by: write_log.Stamp) -> None:
        vault_state.require_unfrozen(db, repair=by.repair)
        self.db = db
        self.by = by

    def _get(self, memory_id: int) -> Memory:
        return stored.require(self.db, memory_id)

    def refusal_reason(self, memory: Memory, action: str) -> str | None:
        """Return why this actor may not do that to the memory, or None if it may."""
        if self.by.actor == "upgrade" and (memory.author == "owner" or memory.level == "seared"):
            return "An upgrade leaves the owner's own and seared memories as they are."
        # Filing changes nothing of a memory. Withdrawing and retiring are at the user's request, who is told.
        if self.by.actor == "owner" or action in ("file", "withdraw", "retire"):
            return None
        if memory.level == "seared":
            return "No model may change a seared memory."
        if memory.edited and self.by.actor != "reflection" and action in _REWRITING:
            return "The owner has edited this memory, so only something said later can end it."
        return None

    def _change(self, action: str, memory_id: int, sources: Sequence[Evidence] = (), **values: Any) -> bool:
        """Add the sources, set the values and log that. If this actor may not, log a refusal and return False."""
        before = snapshots.take(self.db, memory_id)
        if reason := self.refusal_reason(self._get(memory_id), action):
            self.log_refusal({"id": memory_id, "text": before["text"], "change": action}, reason)
            return False
        snapshots.add_evidence(self.db, memory_id, sources)
        self.db.execute(update(memories).where(memories.c.id == memory_id).values(values))
        if values.get("text", before["text"]) != before["text"]:
            snapshots.reindex(self.db, memory_id, values["text"])
        after = snapshots.take(self.db, memory_id)
        write_log.record(self.db, self.by, action, memory_id=memory_id, before=before, after=after)
        return True

    def put(self, action: str, wanted: Snapshot) -> None:
        """Make a memory match the snapshot, as a repair. Its old text is removed from open conversations at once."""
        assert self.by.repair
        before = snapshots.take(self.db, wanted["id"])
        if wanted != before:
            snapshots.put(self.db, wanted)
            after = snapshots.take(self.db, wanted["id"])
            write_log.record(self.db, self.by, action, memory_id=wanted["id"], before=before, after=after)
            if (before["text"], before["status"]) != (after["text"], after["status"]):
                chats.remove_from_system_messages(self.db, [wanted["id"]])
                self._discard_summaries(wanted["id"])

    def _discard_summaries(self, memory_id: int) -> None:
        turn_ids = {each.turn for each in self._get(memory_id).evidence}
        summaries.discard(self.db, summaries.retelling(self.db, memory_id, turn_ids))
        job_queue.queue_scenes(self.db, among(turns.c.id, turn_ids))

    def retire(self, memory: Memory, sources: Sequence[Evidence] = ()) -> None:
        self.end(memory, "retired", memory.valid_until or self.by.at, sources)
        chats.remove_from_system_messages(self.db, [memory.id])

    def add(self, draft: Draft, supersedes: Memory | None = None) -> Memory:
        if supersedes and not self.end(supersedes, "superseded", draft.said_at):
            # The old memory stays as it is, but off the cards, and the link shows that it is outdated.
            self.file(supersedes, None)
        persona = vault_state.persona(self.db)
        added = insert(memories).values(
            **{name: getattr(draft, name) for name in _AS_DRAFTED},
            **draft.about_fields,
            filed=draft.kind == "episode" or draft.scope != scopes.REAL,
            valid_from=draft.said_at,
            utc_offset=utc_offset_minutes(draft.said_at) if draft.said_at else None,
            supersedes_id=supersedes.id if supersedes else None,
            persona_id=persona.id if persona else None,
            author="owner" if self.by.actor == "owner" else "companion",
        )
        memory_id = self.db.execute(added.returning(memories.c.id)).scalar_one()
        snapshots.add_evidence(self.db, memory_id, draft.evidence)
        keywords.MEMORIES.add(self.db, memory_id, terms(draft.text))
        after = snapshots.take(self.db, memory_id)
        write_log.record(self.db, self.by, "add", memory_id=memory_id, after=after)
        return self._get(memory_id)

    def end(
        self,
        memory: Memory,
        status: Status,
        until: datetime | None,
        sources: Sequence[Evidence] = (),
        *,
        by: int | None = None,
    ) -> bool:
        endings = [replace(each, role="ending") for each in sources]
        action = _ENDING[status]
        ended = self._change(action, memory.id, endings, status=status, valid_until=until, ended_by=by)
        if ended and status in ("withdrawn", "retired"):
            self._discard_summaries(memory.id)
        return ended

    def restore(self, memory: Memory) -> None:
        self._change("restore", memory.id, status="current", valid_until=None, ended_by=None, filed=False)

    def merge(self, memory: Memory, again: Draft | Memory) -> Memory:
        """Record that the same thing was said again, as one more source and not one more memory."""
        memory = self._get(memory.id)
        cited = {source.turn for source in memory.evidence}
        statements = stored.quotes_with_role(again.evidence, *stored.STATING_ROLES)
        if new := [replace(source, role="repeat") for source in statements if source.turn not in cited]:
            self._change(
                "merge",
                memory.id,
                new,
                mentions=memory.mentions + (again.mentions if isinstance(again, Memory) else 1),
                lasting=memory.lasting or again.lasting,
                level=max(memory.level, again.level, key=LEVELS.index),
                due_at=again.due_at or memory.due_at,
                **_learnt_from_repeat(memory, again),
                # Said again, it may now deserve a place on a card.
                **({} if memory.card or isinstance(again, Memory) else {"filed": False}),
            )
        return self._get(memory.id)

    def raise_level(self, memory: Memory, level: Level) -> bool:
        """Raise a memory's level, and return whether it rose. A level never goes down."""
        higher = LEVELS.index(level) > LEVELS.index(self._get(memory.id).level)
        return higher and self._change("raise", memory.id, level=level, rose_at=self.by.at)

    def drift(self, memory: Memory, text: str) -> bool:
        return self._change("drift", memory.id, text=text, first_text=memory.first_text or memory.text)

    def reread(self, memory: Memory, reading: Draft | None) -> None:
        """Reword a memory from a new reading of its sources or, with None, go back to its first wording."""
        persona = vault_state.persona(self.db)
        values: dict[str, Any] = {"persona_id": persona.id if persona else None, "first_text": None}
        values["text"] = memory.first_text or memory.text
        if reading:
            for name in ("text", "form", "dates", "subject", "feeling"):
                values[name] = getattr(reading, name)
            if not any(each.person for each in memory.entities):  # The owner's merges and splits stay.
                values |= reading.about_fields
            if reading.lasting and not memory.lasting:  # It may now deserve a place on a card.
                values |= {"lasting": True, "filed": False}
            values["level"] = max(self._get(memory.id).level, reading.level, key=LEVELS.index)
        new = [each for each in reading.evidence if each not in memory.evidence] if reading else []
        self._change("reread", memory.id, new, **values)

    def file(self, memory: Memory, card: Card | None) -> None:
        """Mark a memory as seen by consolidation, and put it on that card or on none."""
        self._change("file", memory.id, card=card, filed=True)

    def mark_unmeant(self, turn_id: int, how: Unmeant | None) -> None:
        before = self.db.scalar(select(turns.c.unmeant).where(turns.c.id == turn_id))
        self.db.execute(update(turns).where(turns.c.id == turn_id).values(unmeant=how))
        if before != how:
            old, new = {"turn": turn_id, "unmeant": before}, {"turn": turn_id, "unmeant": how}
            reason = f"Turn {turn_id} is taken {f'for a {how}' if how else 'as meant'}."
            write_log.record(self.db, self.by, "unmeant", before=old, after=new, reason=reason)

    def _set_on_turns(self, action: str, turn_ids: Collection[int], column: str, value: object) -> None:
        """Set a column on those turns, and log the ones that changed."""
        changing = update(turns).where(among(turns.c.id, turn_ids), turns.c[column] != value)
        if changed := sorted(self.db.scalars(changing.values({column: value}).returning(turns.c.id))):
            write_log.record(self.db, self.by, action, after={"turns": changed})

    def mute(self, turn_ids: Collection[int], muted: bool = True) -> None:
        """Mute turns. They stay in the transcript, but are not recalled, reflected on or shown to the model."""
        self._set_on_turns("mute" if muted else "unmute", turn_ids, "muted", muted)

    def retract(self, turn_ids: Collection[int], retracted: bool = True) -> None:
        """Retract turns. Unlike muted ones, they are not even listed."""
        status = "retracted" if retracted else "live"
        self._set_on_turns("retract" if retracted else "unretract", turn_ids, "status", status)

    def branch_off(self, turn_ids: Collection[int], old: bool = True) -> None:
        """Move turns to an old branch. They are still recalled, but are no longer part of their chat."""
        self._set_on_turns("branch" if old else "unbranch", turn_ids, "old_branch", old)

    def set_scope(
        self, turn_ids: Collection[int], scope: int, conversation_ids: Collection[int] = ()
    ) -> None:
        """Move turns and conversations to a scope. The caller must undo what was learnt from them before."""
        for table, ids in ((turns, turn_ids), (conversations, conversation_ids)):
            moving = among(table.c.id, ids), table.c.scope != scope
            for old in self.db.scalars(select(table.c.scope).where(*moving).distinct()).all():
                moved = update(table).where(*moving, table.c.scope == old).values(scope=scope)
                after = {"scope": scope, table.name: sorted(self.db.scalars(moved.returning(table.c.id)))}
                write_log.record(self.db, self.by, "scope", before={"scope": old}, after=after)

    def set_mood(self, new: Mood) -> None:
        old = mood.current(self.db)
        self.db.execute(insert(moods).values(at=self.by.at, turn_id=self.by.turn_id, **asdict(new)))
        write_log.record(self.db, self.by, "mood", before=asdict(old), after=asdict(new))

    def add_fragment(self, source: Evidence, fragment_id: int | None = None) -> None:
        added = insert(fragments).values(id=fragment_id, turn_id=source.turn, text=source.quote)
        added_id = self.db.scalar(added.returning(fragments.c.id))
        kept = {"id": added_id, "turn": source.turn, "text": source.quote}
        write_log.record(self.db, self.by, "fragment", after=kept)

    def drop_fragment(self, fragment_id: int) -> None:
        deleting = delete(fragments).where(fragments.c.id == fragment_id)
        row = self.db.execute(deleting.returning(fragments)).one()
        before = {"id": row.id, "turn": row.turn_id, "text": row.text}
        write_log.record(self.db, self.by, "fragment", before=before)
        chats.remove_from_system_messages(self.db, [fragment_id], dreams=True)

    def log_refusal(self, proposed: dict[str, Any], reason: str) -> None:
        """Log a proposed change that was not made, and why."""
        write_log.record(self.db, self.by, "refuse", after=proposed, reason=reason)
