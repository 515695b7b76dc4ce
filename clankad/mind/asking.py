"""Putting a private question to the companion, in its own persona."""

from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, create_model

from clankad.companion.companion import Companion
from clankad.memory.queue import Job
from clankad.mind.prefix import Prefix
from clankad.model.structured import Shape, record
from clankad.text.templates import fill

T = TypeVar("T")


def instruction(name: str, /, **values: object) -> str:
    return fill("clankad.mind", f"prompts/{name}.md", **values)


def label(memory_id: int) -> str:
    return f"m{memory_id}"


def one_of(choices: Any, kind: str = "string") -> dict[str, Any]:
    return {"type": kind, "enum": list(dict.fromkeys(choices))}


async def ask(
    companion: Companion,
    job: Job,
    prefix: Prefix,
    text: str,
    shape: type[Shape],
    schema: dict[str, Any],
    *,
    alone: bool = False,
) -> Shape:
    messages = prefix.asking(companion.safe(text), alone=alone)
    return await companion.shared.slot.model.fill(shape, schema, messages, prefix.answer_tokens, job.attempts)


async def ask_of_each(
    companion: Companion,
    job: Job,
    prefix: Prefix,
    text: str,
    shape: type[T],
    schemas: Mapping[int, dict[str, Any]],
) -> dict[int, T]:
    """An answer for each memory, by key: given a list, a small model skips some and repeats others."""
    fields: dict[str, Any] = {label(each): (shape, ...) for each in schemas}
    answers: type[BaseModel] = create_model("Answers", **fields)
    schema = record(job.kind, **{label(each): wanted for each, wanted in schemas.items()})
    answer = await ask(companion, job, prefix, text, answers, schema, alone=True)
    return {each: getattr(answer, label(each)) for each in schemas}
