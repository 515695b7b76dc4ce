"""The one path by which a memory changes: it checks the freeze and logs before and after."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, insert, select, update

from clankad.clock import offset_of
from clankad.memory import keywords, log, state
from clankad.memory.memories import Evidence, Kind, Memory, by_id
from clankad.text.words import terms
from clankad.vault.schema import evidence, memories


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


class Writer:
    def __init__(self, db: Connection, by: log.Stamp) -> None:
        state.require_unfrozen(db)
        self.db = db
        self._by = by

    def _snapshot(self, memory_id: int) -> dict[str, Any]:
        """The whole row, so that a write can be reversed from the log alone."""
        row = self.db.execute(select(memories).where(memories.c.id == memory_id)).one()._asdict()
        plain = {
            name: value.isoformat() if isinstance(value, datetime) else value for name, value in row.items()
        }
        return plain | {"evidence": [asdict(source) for source in self._get(memory_id).evidence]}

    def _get(self, memory_id: int) -> Memory:
        return by_id(self.db, [memory_id])[memory_id]

    @contextmanager
    def _logged(self, action: str, memory_id: int) -> Iterator[None]:
        before = self._snapshot(memory_id)
        yield
        log.record(
            self.db, self._by, action, memory_id=memory_id, before=before, after=self._snapshot(memory_id)
        )

    def _set(self, memory_id: int, **values: Any) -> None:
        self.db.execute(update(memories).where(memories.c.id == memory_id).values(values))

    def _cite(self, memory_id: int, sources: list[Evidence]) -> None:
        for source in sources:
            self.db.execute(
                insert(evidence).values(memory_id=memory_id, turn_id=source.turn, quote=source.quote)
            )

    def add(self, draft: Draft, supersedes: Memory | None = None) -> Memory:
        persona = state.persona(self.db)
        added = insert(memories).values(
            kind=draft.kind,
            text=draft.text,
            subject=draft.subject,
            lasting=draft.lasting,
            valid_from=draft.said,
            utc_offset=draft.said and offset_of(draft.said),
            supersedes_id=supersedes and supersedes.id,
            persona_id=persona and persona.id,
            conversation_id=draft.conversation_id,
            author="owner" if self._by.actor == "owner" else "companion",
        )
        memory_id = self.db.execute(added.returning(memories.c.id)).scalar_one()
        self._cite(memory_id, draft.evidence)
        keywords.MEMORIES.add(self.db, memory_id, terms(draft.text))
        log.record(self.db, self._by, "add", memory_id=memory_id, after=self._snapshot(memory_id))
        if supersedes:
            self.supersede(supersedes, draft.said)
        return self._get(memory_id)

    def supersede(self, memory: Memory, until: datetime | None) -> None:
        with self._logged("supersede", memory.id):
            self._set(memory.id, status="superseded", valid_until=until)

    def merge(self, memory: Memory, draft: Draft) -> Memory:
        """The same thing said again: one more source, not one more memory."""
        cited = {source.turn for source in memory.evidence}
        if new := [source for source in draft.evidence if source.turn not in cited]:
            with self._logged("merge", memory.id):
                self._cite(memory.id, new)
                self._set(memory.id, mentions=memory.mentions + 1, lasting=memory.lasting or draft.lasting)
        return self._get(memory.id)

    def refuse(self, proposed: dict[str, Any], reason: str) -> None:
        log.record(self.db, self._by, "refuse", after=proposed, reason=reason)
