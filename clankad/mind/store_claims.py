"""Writes what was extracted from one excerpt: its new memories, and what they do to the old ones."""

from dataclasses import replace
from datetime import datetime, timedelta

from clankad.memory import memories
from clankad.memory.memories import OPEN_KINDS, OWN_KINDS, TELLING_ROLES, Memory, quotes
from clankad.memory.memory_queries import last_said
from clankad.memory.writer import Draft, Writer
from clankad.mind import levels_and_moods, reconcile
from clankad.mind.checks import most_like, shared
from clankad.mind.claims import CHANGES
from clankad.mind.excerpt import Excerpt
from clankad.mind.extractor import Extracted
from clankad.text.words import topic

LONG_OVER = timedelta(days=30)
HELD = ("current", "superseded", "resolved")  # True now or once, unlike what was taken back.


def same_sentence(memory: Memory, draft: Draft) -> bool:
    return any(
        old.turn == new.turn and (old.quote in new.quote or new.quote in old.quote)
        for old in quotes(memory.evidence, *TELLING_ROLES)
        for new in quotes(draft.evidence, "statement")
    )


def paired(existing: list[Memory], drafts: list[Draft]) -> dict[int, Memory]:
    """By a draft's place, the memory that was already made of the same words. Each goes to the draft most like it."""
    pairs = [
        (-len(shared(topic(draft.text), memory.text)), place, memory.id, memory)
        for memory in existing
        for place, draft in enumerate(drafts)
        if memory.kind != "episode" and same_sentence(memory, draft)
    ]
    found: dict[int, Memory] = {}
    for _, place, _, memory in sorted(pairs, key=lambda pair: pair[:3]):
        if place not in found and memory not in found.values():
            found[place] = memory
    return found


def _in_hindsight(draft: Draft, now: datetime) -> Draft:
    """Nobody wants to be asked how an exam of two years ago went. Nor may a later word be unable to change it."""
    when = draft.due_at or draft.said
    if draft.kind in OPEN_KINDS and (when is None or now - when > LONG_OVER):
        draft = replace(draft, kind="self" if draft.subject == "companion" else "fact", due_at=None)
    return replace(draft, level="vivid") if draft.level == "seared" else draft


def _cause(old: Memory, verdict: str, drafts: list[Draft]) -> Draft | None:
    """The note that a verdict comes from: the one most like the memory, or the only one if the memory has ended."""
    likest = max(drafts, key=lambda each: len(shared(topic(each.text), old.text)), default=None)
    if likest and (shared(topic(likest.text), old.text) or (verdict, len(drafts)) == ("no longer true", 1)):
        return likest
    return None


def _keep_draft(writer: Writer, draft: Draft, affected: list[tuple[Memory, str]]) -> Memory:
    live = writer.by.actor in ("reflection", "host")
    draft = (
        replace(draft, level=levels_and_moods.allowed_level(writer.db, draft))
        if live
        else _in_hindsight(draft, writer.by.at)
    )
    superseded = [
        old
        for old, verdict in affected
        if verdict in CHANGES
        and reconcile.status_after(old, verdict, draft, draft.said) == "superseded"
        and last_said(writer.db, old.evidence) < last_said(writer.db, draft.evidence)
        and (live or not writer.forbids(old, "supersede"))
    ]
    repeats = next((old for old, verdict in affected if verdict == "said again"), None)
    # Only this link can show that a seared memory is outdated.
    return reconcile.keep(
        writer, draft, repeats, max(superseded, key=lambda old: old.level == "seared", default=None)
    )


def _end_without_a_note(
    writer: Writer, excerpt: Excerpt, found: Extracted, old: Memory, verdict: str
) -> None:
    """For "really well!", "just kidding" and "that's wrong". An answer that was all invention ends nothing."""
    speakers = [*excerpt.said, *(excerpt.replied if old.subject == "companion" and old.is_open else [])]
    sentence = most_like(old.text, speakers)
    if sentence is None or (found.refused and not found.of_user):
        return
    if old.kind in OWN_KINDS and verdict != "was a mistake":
        return  # It can't change its own story by telling another.
    words = [sentence.cited("statement")]
    if last_said(writer.db, old.evidence) < last_said(writer.db, words):
        reconcile.end(writer, old, verdict, None, words, sentence.turn.at)


def keep_all(writer: Writer, excerpt: Excerpt, found: Extracted) -> dict[int, Draft]:
    """Returns, by memory, the drafts whose words had a memory already. Those are not kept twice."""
    for proposed, reason in found.refused:
        writer.refuse(proposed, reason)
    turns = {each.turn.id for each in (*excerpt.said, *excerpt.replied)}
    already = paired([each for turn in turns for each in memories.citing(writer.db, turn)], found.drafts)
    judged = memories.by_id(
        writer.db, [key for key, verdict in found.verdicts.items() if verdict != "still true"]
    )
    # Only the user's words can change what is known.
    causes = {key: _cause(old, found.verdicts[key], found.of_user) for key, old in judged.items()}
    for place, draft in enumerate(found.drafts):
        its = [key for key, cause in causes.items() if cause is draft]
        affected = [(old, found.verdicts[key]) for key in its if (old := memories.current(writer.db, key))]
        kept = already.get(place) or _keep_draft(writer, draft, affected)
        for key in its:
            old, verdict = memories.current(writer.db, key), found.verdicts[key]
            if old and kept.status in HELD and verdict in CHANGES and key not in (kept.id, kept.supersedes):
                reconcile.settle(writer, memories.require(writer.db, kept.id), old, verdict)
    for key in (key for key, cause in causes.items() if cause is None):
        if (old := memories.current(writer.db, key)) and found.verdicts[key] in CHANGES:
            _end_without_a_note(writer, excerpt, found, old, found.verdicts[key])
    return {memory.id: found.drafts[place] for place, memory in already.items()}
