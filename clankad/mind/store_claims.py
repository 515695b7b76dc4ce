"""Writes what was extracted from one excerpt: its new memories, and what they do to the old ones."""

from dataclasses import replace
from datetime import datetime, timedelta

from clankad.memory import memories
from clankad.memory.memories import ONCE_TRUE, OPEN_KINDS, OWN_KINDS, STATING_ROLES, Memory, quotes_with_role
from clankad.memory.memory_queries import newest_source
from clankad.memory.writer import Draft, Writer
from clankad.mind import levels_and_moods, reconcile
from clankad.mind.checks import most_similar, shared_terms
from clankad.mind.claims import ENDING_VERDICTS
from clankad.mind.excerpt import Excerpt
from clankad.mind.extractor import Extracted
from clankad.text.words import is_question, topic_terms

LONG_OVER = timedelta(days=30)


def same_sentence(memory: Memory, draft: Draft) -> bool:
    return any(
        old.turn == new.turn and (old.quote in new.quote or new.quote in old.quote)
        for old in quotes_with_role(memory.evidence, *STATING_ROLES)
        for new in quotes_with_role(draft.evidence, "statement")
    )


def pair_with_existing(existing: list[Memory], drafts: list[Draft]) -> dict[int, Memory]:
    """Map each draft's index to the memory already made of the same words. Each goes to the draft most like it."""
    pairs = [
        (-len(shared_terms(topic_terms(draft.text), memory.text)), index, memory.id, memory)
        for memory in existing
        for index, draft in enumerate(drafts)
        if memory.kind != "episode" and same_sentence(memory, draft)
    ]
    by_draft: dict[int, Memory] = {}
    for _, index, _, memory in sorted(pairs, key=lambda pair: pair[:3]):
        if index not in by_draft and memory not in by_draft.values():
            by_draft[index] = memory
    return by_draft


def _in_hindsight(draft: Draft, now: datetime) -> Draft:
    """Adjust a draft of old words: a plan long past is not to be asked about, and nothing is seared for good."""
    when = draft.due_at or draft.said_at
    if draft.kind in OPEN_KINDS and not draft.story_kind and (when is None or now - when > LONG_OVER):
        draft = replace(draft, kind="self" if draft.subject == "companion" else "fact", due_at=None)
    return replace(draft, level="vivid") if draft.level == "seared" else draft


def _cause(old: Memory, verdict: str, drafts: list[Draft]) -> Draft | None:
    """Return the draft behind a verdict: the one most like the memory, or the only one if the memory has ended."""
    closest = max(drafts, key=lambda each: len(shared_terms(topic_terms(each.text), old.text)), default=None)
    is_only_cause = verdict == "no longer true" and len(drafts) == 1
    if closest and (shared_terms(topic_terms(closest.text), old.text) or is_only_cause):
        return closest
    return None


def _has_only_unrelated_plans(old: Memory, drafts: list[Draft], excerpt: Excerpt) -> bool:
    """Tell whether the drafts are all plans, and neither they nor what was said share a term with the memory.

    A small model wrongly ends an earlier plan or event on such news.
    A lasting fact is left to the model, since a plan to move may end "lives in Leeds" in quite other words.
    """
    said = " ".join(each.text for each in (*drafts, *excerpt.sentences, excerpt.question) if each)
    only_plans = bool(drafts) and all(each.kind in OPEN_KINDS for each in drafts)
    return only_plans and not (old.lasting or shared_terms(topic_terms(old.text), said))


def _keep_draft(writer: Writer, draft: Draft, affected: list[tuple[Memory, str]]) -> Memory:
    live = writer.by.actor in ("reflection", "host")
    if live:
        draft = replace(draft, level=levels_and_moods.allowed_level(writer.db, draft))
    else:
        draft = _in_hindsight(draft, writer.by.at)
    superseded = [
        old
        for old, verdict in affected
        if verdict in ENDING_VERDICTS
        and reconcile.status_after(old, verdict, draft, draft.said_at) == "superseded"
        and newest_source(writer.db, old.evidence) < newest_source(writer.db, draft.evidence)
        and (live or not writer.refusal_reason(old, "supersede"))
    ]
    repeats = next((old for old, verdict in affected if verdict == "said again"), None)
    # Only this link can show that a seared memory is outdated.
    supersedes = max(superseded, key=lambda old: old.level == "seared", default=None)
    return reconcile.keep(writer, draft, repeats, supersedes)


def _end_without_a_note(
    writer: Writer, excerpt: Excerpt, extracted: Extracted, old: Memory, verdict: str
) -> None:
    """End a memory on words like "really well!" or "just kidding". An answer that was all invented ends nothing."""
    replied = excerpt.reply_sentences if old.subject == "companion" and old.is_open else []
    sentence = most_similar(old.text, [*excerpt.sentences, *replied])
    if sentence is None or (extracted.refused and not extracted.user_drafts):
        return
    if sentence.turn.role == "user" and is_question(sentence.text):
        return  # The verdict can then only rest on the reply, which may be wrong.
    if old.kind in OWN_KINDS and verdict != "was a mistake":
        return  # It can't change its own story by telling another.
    evidence = [sentence.as_evidence("statement")]
    if newest_source(writer.db, old.evidence) < newest_source(writer.db, evidence):
        reconcile.end(writer, old, verdict, None, evidence, sentence.turn.at)


def keep_all(writer: Writer, excerpt: Excerpt, extracted: Extracted) -> dict[int, Draft]:
    """Store all that was extracted. Drafts whose words had a memory already are returned, by its id, instead."""
    for proposed, reason in extracted.refused:
        writer.log_refusal(proposed, reason)
    turns = {each.turn.id for each in (*excerpt.sentences, *excerpt.reply_sentences)}
    existing = [
        each for turn in turns for each in memories.citing(writer.db, turn) if each.scope == excerpt.scope
    ]
    already = pair_with_existing(existing, extracted.drafts)
    verdicts = extracted.verdicts
    judged = memories.by_id(writer.db, [key for key, verdict in verdicts.items() if verdict != "still true"])
    # Only the user's words can change what is known.
    causes = {
        key: _cause(old, verdicts[key], extracted.user_drafts)
        for key, old in judged.items()
        if not _has_only_unrelated_plans(old, extracted.user_drafts, excerpt)
    }
    for index, draft in enumerate(extracted.drafts):
        affected_ids = [key for key, cause in causes.items() if cause is draft]
        affected = [(old, verdicts[key]) for key in affected_ids if (old := memories.current(writer.db, key))]
        kept = already.get(index) or _keep_draft(writer, draft, affected)
        for key in affected_ids:
            old, verdict = memories.current(writer.db, key), verdicts[key]
            is_ended = kept.status in ONCE_TRUE and verdict in ENDING_VERDICTS
            if old and is_ended and key not in (kept.id, kept.supersedes):
                reconcile.resolve_conflict(writer, memories.require(writer.db, kept.id), old, verdict)
    for key, cause in causes.items():
        if cause is None and (old := memories.current(writer.db, key)) and verdicts[key] in ENDING_VERDICTS:
            _end_without_a_note(writer, excerpt, extracted, old, verdicts[key])
    return {memory.id: extracted.drafts[index] for index, memory in already.items()}
