"""Keeps what is learnt from an import, among memories that may be years newer."""

from dataclasses import replace
from datetime import datetime, timedelta

from clankad.memory import cards, keywords, memories
from clankad.memory.memories import OPEN_KINDS, Memory
from clankad.memory.writer import Draft, Writer
from clankad.mind import reading, reconcile

LONG_OVER = timedelta(days=30)


def _in_hindsight(draft: Draft, now: datetime) -> Draft:
    """Nobody wants to be asked how an exam of two years ago went. Nor may a later word be unable to change it."""
    when = draft.due_at or draft.said
    if draft.kind in OPEN_KINDS and (when is None or now - when > LONG_OVER):
        draft = replace(draft, kind="fact", due_at=None)
    return replace(draft, level="vivid") if draft.level == "seared" else draft


def keep(writer: Writer, draft: Draft, twin: int | None, replaces: int | None, known: list[Memory]) -> None:
    """As `reconcile.keep`. But the model is not asked what has ended the new memory, so code looks for that."""
    kept = reconcile.keep(writer, _in_hindsight(draft, writer.by.at), twin, replaces)
    if kept.status != "current" or kept.evidence != draft.evidence:
        return
    near = keywords.MEMORIES.best(writer.db, reading.topic(reading.unframed(kept.text)), reconcile.NEIGHBOURS)
    others = memories.by_id(writer.db, {*near, *(each.id for each in (*known, *cards.standing(writer.db)))})
    for other in sorted(
        others.values(), key=lambda each: each.valid_from.timestamp() if each.valid_from else 0
    ):
        holds = other.kind != "episode" and other.status in ("current", "superseded")
        if (
            holds
            and other.evidence[0].turn != kept.evidence[0].turn
            and reconcile.yields_to(writer, kept, other)
        ):
            return
