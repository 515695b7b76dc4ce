"""Fits new memories among the old. The model says which are affected, and code orders them by when they were said."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from sqlalchemy import Connection

from clankad.memory import keywords, memories
from clankad.memory.memories import OPEN_KINDS, Evidence, Memory, Status, quotes_with_role
from clankad.memory.memory_queries import newest_source
from clankad.memory.relations import in_first_person
from clankad.memory.writer import Draft, Writer
from clankad.mind import names_and_numbers
from clankad.mind.checks import shared_terms
from clankad.text.words import topic_terms, words

NEIGHBOURS = 20
FRESH_MISTAKE_WITHIN = timedelta(days=1)


def _wording(text: str) -> list[str]:
    """Normalise a text, so that "I keep bees" and "The user keeps bees." are equal."""
    return [word.removesuffix("s") for word in words(in_first_person(text))]


def _shares_more_than_a_name(old: str, new: str) -> bool:
    """A small model takes any two notes on one person for the same, and a merge would then hide one of them."""
    terms = set(topic_terms(new)) - set(topic_terms(" ".join(names_and_numbers.names(new))))
    return not terms or bool(shared_terms(terms, old))


def may_repeat(old: Memory, new: Draft | Memory) -> bool:
    """Tell whether `new` can be a repeat. With another topic, name, number or day it can't, whatever a model says."""
    if old.scope != new.scope or (old.subject == "companion") != (new.subject == "companion"):
        return False
    if names_and_numbers.unsupported(new.text, old.text, new.said_at):
        return False
    if not _shares_more_than_a_name(old.text, new.text):
        return False
    other_day = any(old.dates.get(phrase, when) != when for phrase, when in new.dates.items())
    happened = new.span if isinstance(new, Memory) else new.happened
    if old.span and happened and not (old.span.days_shared(happened) or old.yearly):
        return False
    return not other_day and not (old.due_at and new.due_at and old.due_at != new.due_at)


def _says_the_same(old: Memory, new: Draft) -> bool:
    """Tell whether the draft repeats the memory in the very same words, which needs no model."""
    # Said again after it ended, it is true once more. Undated words may be of any age, so they bring nothing back.
    said_before_it_ended = old.valid_until and (new.said_at is None or new.said_at < old.valid_until)
    if old.status != "current" and not said_before_it_ended:
        return False
    text = old.statement if old.form == "wrapped" else old.text
    return _wording(text) == _wording(new.text) and may_repeat(old, new)


def _duplicate_of(db: Connection, draft: Draft) -> Memory | None:
    ids = keywords.MEMORIES.best_matches(db, topic_terms(draft.text), NEIGHBOURS)
    near = memories.by_id(db, ids).values()
    kept = (each for each in near if each.kind != "episode" and each.status != "undone")
    return next((each for each in kept if _says_the_same(each, draft)), None)


def keep(
    writer: Writer, draft: Draft, repeats: Memory | None = None, supersedes: Memory | None = None
) -> Memory:
    """Add the draft as a memory, or add its sources to the memory that it repeats."""
    old = repeats if repeats and may_repeat(repeats, draft) else _duplicate_of(writer.db, draft)
    if old is None:
        # What ends a lasting fact that can't itself be changed must be as much in view.
        outlasts = bool(supersedes and supersedes.lasting and supersedes.level == "seared")
        return writer.add(replace(draft, lasting=draft.lasting or outlasts), supersedes)
    if draft.subject == "companion" or writer.refusal_reason(old, "merge"):
        return old  # The companion repeating itself is no new evidence.
    return writer.merge(old, draft)


def status_after(old: Memory, verdict: str, new: Draft | Memory | None, at: datetime | None) -> Status:
    """Return a memory's new status. A postponed thread is superseded; a seared one is withdrawn only if fresh."""
    fresh = bool(at and old.said_at and at - old.said_at < FRESH_MISTAKE_WITHIN)
    if verdict == "was a mistake" and (old.level != "seared" or fresh):
        return "withdrawn"
    return "resolved" if old.is_open and not (new and new.kind in OPEN_KINDS) else "superseded"


def end(
    writer: Writer,
    old: Memory,
    verdict: str,
    new: Memory | None,
    evidence: Sequence[Evidence],
    at: datetime | None,
) -> None:
    """End a memory because of some later words, and link it to the memory that was made of them, if any."""
    status = status_after(old, verdict, new, at)
    endings = [] if new and status != "resolved" else evidence
    writer.end(old, status, None if status == "withdrawn" else at, endings, by=new.id if new else None)
    if status == "withdrawn" and new is None:  # It was a joke, so what it had ended is true again.
        for earlier in memories.ended_by(writer.db, old.id):
            writer.restore(earlier)


def resolve_conflict(writer: Writer, one: Memory, other: Memory, verdict: str) -> None:
    """End one of two memories that conflict. The one said last stays, however late the other was learnt."""
    old, new = sorted((one, other), key=lambda each: newest_source(writer.db, each.evidence))
    at = new.said_at
    if at and old.said_at and at < old.said_at:  # It was first said before the old one, and again since.
        at = datetime.fromtimestamp(newest_source(writer.db, new.evidence)[0], UTC)
    verdict = verdict if old is other else "no longer true"
    end(writer, old, verdict, new, quotes_with_role(new.evidence, "statement"), at)


def merge(writer: Writer, one: Memory, other: Memory) -> int:
    """Merge two memories of one thing into the earlier, or into a protected one. Return the id that remains."""

    def rank(each: Memory) -> tuple[bool, bool, float, int]:
        said_at = each.said_at.timestamp() if each.said_at else 0
        return each.level != "seared", each.author != "owner", said_at, each.id

    kept, absorbed = sorted((one, other), key=rank)
    if not writer.end(absorbed, "merged", None):
        return one.id
    writer.merge(kept, absorbed)
    return kept.id
