"""Folds the diary's entries into a summary of each finished month, and those into one of each finished year."""

from typing import Annotated

from pydantic import Field
from sqlalchemy import Connection

from clankad.companion.companion import Companion
from clankad.memory import job_queue, memory_queries, recap, summaries, timeline, vault_state
from clankad.memory.job_queue import Job
from clankad.memory.summaries import Summary
from clankad.memory.tombstones import Forgotten
from clankad.mind.diary import INSTRUCTION_TOKENS, DiaryAnswer, checked_sentences
from clankad.mind.model_questions import ask, instruction
from clankad.mind.prompt_prefix import Prefix
from clankad.mind.scenes import write_chapter
from clankad.model.structured import make_model
from clankad.recall.outdated import OutdatedWords
from clankad.text.day_spans import DaySpan
from clankad.text.tokens import clip
from clankad.text.words import one_line

MOST_TOKENS, FEWEST_TOKENS_EACH, DATE_TOKENS = 2000, 30, 14
_SCHEMA = make_model("summary", {"diary": Annotated[str, Field(max_length=600)]})


def _entries(db: Connection, period: str) -> list[tuple[str, str]]:
    """Return each text to summarize, with its time in words. For a year, a month's summary stands for its entries."""
    months = [each for each in summaries.list_all(db) if each.period.startswith(f"{period}-")]
    found = [(DaySpan.of_label(each.period), each.text) for each in months]
    covered = {memory_id for each in months for memory_id in each.sources}
    diaries = timeline.diaries(db, DaySpan.of_label(period), but=covered)
    outdated, mistaken = OutdatedWords(db, diaries), memory_queries.turns_of_withdrawn(db)
    for diary in filter(outdated.without_outdated, diaries):
        if not mistaken.isdisjoint(diary.stating_turn_ids):
            continue
        assert diary.valid_from
        found.append((DaySpan.of_day(diary.valid_from.date()), diary.text))
    return [(when.in_words, one_line(text)) for when, text in sorted(found)]


def _fitted(entries: list[tuple[str, str]], room: int) -> str:
    """Give each entry an equal share of the room. If there are too many for that, take them at even steps."""
    most = max(1, room // (FEWEST_TOKENS_EACH + DATE_TOKENS))
    taken = entries[:: -(-len(entries) // most)]
    return "\n".join(
        f"Written {when}: {clip(text, room // len(taken) - DATE_TOKENS)}" for when, text in taken
    )


async def summarize(companion: Companion, job: Job, prefix: Prefix) -> None:
    """Run one step of the job, which writes one summary. A role-play's chapters come last."""
    wanted = await companion.vault.read(summaries.next_to_write, companion.shared.clock())
    if wanted is None:
        if chapter := await companion.vault.read(recap.next_chapter):
            await write_chapter(companion, job, prefix, *chapter)
        else:
            await companion.vault.write(job_queue.advance, job, None)
        return
    period, sources = wanted
    text, when = "", DaySpan.of_label(period).in_words
    if entries := await companion.vault.read(_entries, period):
        shown = _fitted(entries, min(MOST_TOKENS, prefix.room_alone - INSTRUCTION_TOKENS))
        question = instruction("summarize", entries=shown, when=when)
        answer = await ask(companion, job, prefix, question, DiaryAnswer, _SCHEMA, alone=True)
        source_text = f"{shown} {when} {companion.soul.config.name}"
        text = " ".join(checked_sentences(companion.redact(answer.diary), source_text, job.attempts)[0])

    def commit(db: Connection) -> None:
        vault_state.require_unfrozen(db)
        if job_queue.advance(db, job, {"done": (job.progress or {}).get("done", 0) + 1}):
            summaries.put(db, Summary(period, "" if Forgotten.load(db).occurs_in(text) else text, sources))

    await companion.vault.write(commit)
