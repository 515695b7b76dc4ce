"""Putting a private question to the companion, in its own persona."""

from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, create_model

from clankad.companion.companion import Companion
from clankad.memory.job_queue import Job
from clankad.mind.prompt_prefix import Prefix
from clankad.model.structured import Shape, model_of
from clankad.text.templates import fill

T = TypeVar("T")


def instruction(name: str, /, **values: object) -> str:
    return fill("clankad.mind", f"prompts/{name}.md", **values)


def label(memory_id: int) -> str:
    return f"m{memory_id}"


async def ask(
    companion: Companion,
    job: Job,
    prefix: Prefix,
    text: str,
    shape: type[Shape],
    wanted: type[BaseModel],
    *,
    alone: bool = False,
) -> Shape:
    """The model is held to the schema of `wanted`. Its answer is read as `shape`, which forgives more."""
    messages = prefix.asking(companion.safe(text), alone=alone)
    return await companion.shared.model_queue.model.fill(
        shape, wanted, messages, prefix.answer_tokens, job.attempts
    )


async def ask_of_each(
    companion: Companion, job: Job, prefix: Prefix, text: str, shape: type[T], wanted: Mapping[int, Any]
) -> dict[int, T]:
    """An answer for each memory, by key: given a list, a small model skips some and repeats others."""
    fields: dict[str, Any] = {label(each): (shape, ...) for each in wanted}
    answers: type[BaseModel] = create_model("Answers", **fields)
    held_to = model_of(job.kind, {label(each): kind for each, kind in wanted.items()})
    answer = await ask(companion, job, prefix, text, answers, held_to, alone=True)
    return {each: getattr(answer, label(each)) for each in wanted}
