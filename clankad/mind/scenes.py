"""Writes a role-play's story so far: a summary of each scene that has closed, and of each chapter."""

import math
from dataclasses import replace
from itertools import takewhile
from typing import Annotated

from pydantic import BaseModel, Field
from sqlalchemy import Connection

from clankad.companion.companion import Companion
from clankad.memory import job_queue, recap, snapshots, story, summaries, vault_state
from clankad.memory.job_queue import Job
from clankad.memory.recap import RecapPart
from clankad.memory.tombstones import Forgotten
from clankad.memory.transcript import Turn
from clankad.memory.write_log import Stamp
from clankad.memory.writer import Writer
from clankad.mind import diary
from clankad.mind.model_questions import ask, instruction
from clankad.mind.prompt_prefix import Prefix
from clankad.mind.story_extractor import speaker_of
from clankad.model.structured import make_model
from clankad.recall.outdated import OutdatedWords, apply_corrections
from clankad.text.out_of_character import in_character
from clankad.text.tokens import batches, clip, estimate
from clankad.text.words import one_line

SCENE_TOKENS = 2000  # A conversation in a role-play closes at about this length, or when the window is full.
MOST_READ_TOKENS, MOST_TURNS, FALLBACK_TOKENS = 3000, 400, 60


class Told(BaseModel):
    summary: str


def _room(prefix: Prefix) -> int:
    return min(MOST_READ_TOKENS, prefix.room_alone - diary.INSTRUCTION_TOKENS)


async def _summary(companion: Companion, job: Job, prefix: Prefix, what: str, lines: list[str]) -> str:
    """Have the model sum up the lines. If it only ever invents, their start stands for them."""
    shown = "\n".join(lines)
    schema = make_model(what, {"summary": Annotated[str, Field(max_length=450)]})
    answer = await ask(companion, job, prefix, instruction(what, lines=shown), Told, schema, alone=True)
    source_text = f"{shown} {companion.soul.config.name}"
    kept, _ = diary.checked_sentences(companion.redact(answer.summary), source_text, job.attempts)
    return " ".join(kept) or clip(lines[0], FALLBACK_TOKENS)


def _undo_outdated_scenes(db: Connection, conversation_id: int, by: Stamp) -> None:
    """Undo the scenes that were written from words which have been corrected since, so they are written again."""
    vault_state.require_unfrozen(db)
    written = [
        each for each in story.scenes_of(db, conversation_id) if each.status == "current" and not each.edited
    ]
    outdated = OutdatedWords(db, written)
    for scene in written:
        if outdated.without_outdated(scene) is None:
            Writer(db, replace(by, repair=True)).put(
                "revert", snapshots.as_undone(snapshots.take(db, scene.id))
            )


def _next_scene(db: Connection, conversation_id: int, room: int) -> list[tuple[Turn, str]]:
    """Return the turns of the next scene, each with its line. A long stretch is divided into scenes of equal length."""
    left = story.turns_without_scene(db, conversation_id, MOST_TURNS)
    stretch = list(takewhile(lambda each: each.scope == left[0].scope, left))
    lines = [
        (turn, clip(f"{speaker_of(turn)}: {one_line(' '.join(in_character(shown.text)))}", room // 2))
        for turn, shown in zip(stretch, apply_corrections(db, stretch), strict=True)
        if turn.text
    ]
    sizes = {turn.id: estimate(line) + 1 for turn, line in lines}
    share = sum(sizes.values()) // (math.ceil(sum(sizes.values()) / room) or 1) + max(
        sizes.values(), default=0
    )
    return batches(lines, min(room, share), lambda each: sizes[each[0].id])[0] if lines else []


async def write_scenes(companion: Companion, job: Job, prefix: Prefix) -> None:
    """Run one step of the job, which writes one scene of a conversation."""
    assert job.conversation_id
    by = Stamp("sleep", companion.shared.clock())
    await companion.vault.write(_undo_outdated_scenes, job.conversation_id, by)
    scene = await companion.vault.read(_next_scene, job.conversation_id, _room(prefix))
    turns = [turn for turn, _ in scene]
    text = await _summary(companion, job, prefix, "scene", [line for _, line in scene]) if scene else ""

    def commit(db: Connection) -> None:
        writer = Writer(db, Stamp("sleep", companion.shared.clock(), turns[-1].id if turns else None))
        if not job_queue.advance(
            db, job, {"done": (job.progress or {}).get("done", 0) + 1} if turns else None
        ):
            return
        if turns:
            draft = diary.draft(db, turns, text, None)
            writer.add(replace(draft, scope=turns[0].scope, story_kind="scene"))
        elif recap.next_chapter(db):
            job_queue.add(db, "summarize")

    await companion.vault.write(commit)


async def write_chapter(
    companion: Companion, job: Job, prefix: Prefix, scope: int, parts: list[RecapPart]
) -> None:
    """Run one step of the job that writes summaries."""
    lines = [clip(each.text, _room(prefix) // len(parts)) for each in parts]
    text = await _summary(companion, job, prefix, "chapter", lines)

    def commit(db: Connection) -> None:
        vault_state.require_unfrozen(db)
        if job_queue.advance(db, job, {"done": (job.progress or {}).get("done", 0) + 1}):
            is_allowed = not Forgotten.load(db).occurs_in(text)
            summaries.put(db, recap.as_chapter(parts, text if is_allowed else lines[0]), scope)

    await companion.vault.write(commit)
