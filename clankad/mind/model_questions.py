"""Asks the model a background question, in the companion's persona, and parses its answer."""

from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, create_model

from clankad.companion.companion import Companion
from clankad.memory.job_queue import Job
from clankad.mind.prompt_prefix import Prefix
from clankad.model.structured import Shape, make_model
from clankad.text.templates import fill

T = TypeVar("T")


def instruction(name: str, /, **values: object) -> str:
    return fill("clankad.mind", f"prompts/{name}.md", **values)


def memory_key(memory_id: int) -> str:
    return f"m{memory_id}"


async def ask(
    companion: Companion,
    job: Job,
    prefix: Prefix,
    text: str,
    shape: type[Shape],
    schema: type[BaseModel],
    *,
    alone: bool = False,
) -> Shape:
    """Ask a question. The model is held to `schema`, and its answer is parsed as `shape`, which is more lenient."""
    messages = prefix.with_question(companion.redact(text), alone=alone)
    model = companion.shared.model_queue.model
    return await model.ask_structured(shape, schema, messages, prefix.answer_tokens, job.attempts)


async def ask_per_memory(
    companion: Companion, job: Job, prefix: Prefix, text: str, shape: type[T], schemas: Mapping[int, Any]
) -> dict[int, T]:
    """Ask for one answer per memory, by key, since in a list a small model skips some and repeats others."""
    fields: dict[str, Any] = {memory_key(each): (shape, ...) for each in schemas}
    answers: type[BaseModel] = create_model("Answers", **fields)
    schema = make_model(job.kind, {memory_key(each): kind for each, kind in schemas.items()})
    answer = await ask(companion, job, prefix, text, answers, schema, alone=True)
    return {each: getattr(answer, memory_key(each)) for each in schemas}
