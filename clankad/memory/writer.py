"""The one path by which a memory or the mood changes: it checks the freeze and logs before and after."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, delete, insert, select, update

from clankad.clock import offset_of
from clankad.memory import keywords, log, mood, state
from clankad.memory.memories import LEVELS, Card, Evidence, Kind, Level, Memory, Status, by_id
from clankad.memory.mood import Mood
from clankad.memory.transcript import Unmeant
from clankad.text.words import terms
from clankad.vault.schema import evidence, fragments, memories, memory_vectors, moods, turns

_ENDING = {"superseded": "supersede", "resolved": "resolve", "merged": "absorb", "withdrawn": "withdraw"}


@dataclass(frozen=True)
class Draft:
    """A memory that has passed its checks."""

    kind: Kind
    text: str
    subject: str
    lasting: bool
    said: datetime | None
    conversation_id: int
    evidence: list[Evidence]
    level: Level = "normal"
    feeling: float | None = None
    due_at: datetime | None = None


class Writer:
    def __init__(self, db: Connection, by: log.Stamp) -> None:
        state.require_unfrozen(db)
        self.db = db
        self.by = by

    def _snapshot(self, memory_id: int) -> dict[str, Any]:
        """The whole row, so that a write can be reversed from the log alone."""
        row = self.db.execute(select(memories).where(memories.c.id == memory_id)).one()._asdict()
        plain = {
            name: value.isoformat() if isinstance(value, datetime) else value for name, value in row.items()
        }
        return plain | {"evidence": [asdict(source) for source in self._get(memory_id).evidence]}

    def _get(self, memory_id: int) -> Memory:
        return by_id(self.db, [memory_id])[memory_id]

    def _change(self, action: str, memory_id: int, sources: Sequence[Evidence] = (), **values: Any) -> bool:
        """False if it is seared. A model may only file that; withdrawing is done on the user's word alone."""
        before = self._snapshot(memory_id)
        if before["level"] == "seared" and self.by.actor != "owner" and action not in ("file", "withdraw"):
            self.refuse(
                {"id": memory_id, "text": before["text"], "change": action},
                "No model may change a seared memory.",
            )
            return False
        self._cite(memory_id, sources)
        self.db.execute(update(memories).where(memories.c.id == memory_id).values(values))
        if values.get("text", before["text"]) != before["text"]:
            keywords.MEMORIES.replace(self.db, memory_id, terms(values["text"]))
            self.db.execute(delete(memory_vectors).where(memory_vectors.c.id == memory_id))
        log.record(
            self.db, self.by, action, memory_id=memory_id, before=before, after=self._snapshot(memory_id)
        )
        return True

    def _cite(self, memory_id: int, sources: Sequence[Evidence]) -> None:
        for source in sources:
            self.db.execute(
                insert(evidence).values(memory_id=memory_id, turn_id=source.turn, quote=source.quote)
            )

    def add(self, draft: Draft, supersedes: Memory | None = None) -> Memory:
        if supersedes and not self.end(supersedes, "superseded", draft.said):
            self.file(
                supersedes, None
            )  # It stays as it is, but off the cards, and the link shows it outdated.
        persona = state.persona(self.db)
        added = insert(memories).values(
            kind=draft.kind,
            text=draft.text,
            subject=draft.subject,
            lasting=draft.lasting,
            level=draft.level,
            feeling=draft.feeling,
            due_at=draft.due_at,
            filed=draft.kind == "episode",
            valid_from=draft.said,
            utc_offset=draft.said and offset_of(draft.said),
            supersedes_id=supersedes and supersedes.id,
            persona_id=persona and persona.id,
            conversation_id=draft.conversation_id,
            author="owner" if self.by.actor == "owner" else "companion",
        )
        memory_id = self.db.execute(added.returning(memories.c.id)).scalar_one()
        self._cite(memory_id, draft.evidence)
        keywords.MEMORIES.add(self.db, memory_id, terms(draft.text))
        log.record(self.db, self.by, "add", memory_id=memory_id, after=self._snapshot(memory_id))
        return self._get(memory_id)

    def end(
        self, memory: Memory, status: Status, until: datetime | None, sources: Sequence[Evidence] = ()
    ) -> bool:
        return self._change(_ENDING[status], memory.id, sources, status=status, valid_until=until)

    def restore(self, memory: Memory) -> None:
        self._change("restore", memory.id, status="current", valid_until=None, filed=False)

    def merge(self, memory: Memory, again: Draft | Memory) -> Memory:
        """The same thing said again: one more source, not one more memory."""
        memory = self._get(memory.id)
        cited = {source.turn for source in memory.evidence}
        if new := [source for source in again.evidence if source.turn not in cited]:
            self._change(
                "merge",
                memory.id,
                new,
                mentions=memory.mentions + (again.mentions if isinstance(again, Memory) else 1),
                lasting=memory.lasting or again.lasting,
                level=max(memory.level, again.level, key=LEVELS.index),
                due_at=again.due_at or memory.due_at,
                # Said again, it may now deserve a place on a card.
                **({} if memory.card or isinstance(again, Memory) else {"filed": False}),
            )
        return self._get(memory.id)

    def raise_to(self, memory: Memory, level: Level) -> bool:
        """A level never goes down."""
        higher = LEVELS.index(level) > LEVELS.index(self._get(memory.id).level)
        return higher and self._change("raise", memory.id, level=level, rose_at=self.by.at)

    def drift(self, memory: Memory, text: str) -> bool:
        return self._change("drift", memory.id, text=text, first_text=memory.first_text or memory.text)

    def reread(self, memory: Memory, text: str, level: Level, feeling: float | None) -> None:
        persona = state.persona(self.db)
        level = max(self._get(memory.id).level, level, key=LEVELS.index)
        self._change(
            "reread",
            memory.id,
            text=text,
            first_text=None,
            level=level,
            feeling=feeling,
            persona_id=persona and persona.id,
        )

    def file(self, memory: Memory, card: Card | None) -> None:
        self._change("file", memory.id, card=card, filed=True)

    def mark_unmeant(self, turn_id: int, how: Unmeant) -> None:
        before = self.db.scalar(select(turns.c.unmeant).where(turns.c.id == turn_id))
        self.db.execute(update(turns).where(turns.c.id == turn_id).values(unmeant=how))
        if before != how:
            log.record(
                self.db,
                self.by,
                "unmeant",
                before={"turn": turn_id, "unmeant": before},
                after={"turn": turn_id, "unmeant": how},
                reason=f"Turn {turn_id} is taken for a {how}.",
            )

    def set_mood(self, new: Mood) -> None:
        old = mood.current(self.db)
        self.db.execute(insert(moods).values(at=self.by.at, turn_id=self.by.turn_id, **asdict(new)))
        log.record(self.db, self.by, "mood", before=asdict(old), after=asdict(new))

    def keep_fragment(self, source: Evidence) -> None:
        added = insert(fragments).values(turn_id=source.turn, text=source.quote).returning(fragments.c.id)
        kept = {"id": self.db.execute(added).scalar_one(), "turn": source.turn, "text": source.quote}
        log.record(self.db, self.by, "fragment", after=kept)

    def refuse(self, proposed: dict[str, Any], reason: str) -> None:
        log.record(self.db, self.by, "refuse", after=proposed, reason=reason)
