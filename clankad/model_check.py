"""Runs `clanka model check`, which tests the model with the same requests that chat and memory send."""

from dataclasses import dataclass
from typing import Literal

from clankad.companion.companion import SharedResources
from clankad.errors import ModelError, ModelUnavailable
from clankad.mind import extractor_trial
from clankad.model.endpoint import Endpoint
from clankad.model.model import Model
from clankad.model.request import Message

MIN_WINDOW, GREETING_TOKENS = 4096, 512


@dataclass(frozen=True)
class ModelCheck:
    name: Literal["chat", "structured_output", "context_window", "extractor"]
    ok: bool
    detail: str


async def _check_chat(model: Model) -> ModelCheck:
    messages = [extractor_trial.SYSTEM, Message(role="user", content="Say hello in one word.")]
    try:
        await model.reply(messages, GREETING_TOKENS, lambda _: None)
    except ModelError as error:
        return ModelCheck("chat", False, str(error))
    return ModelCheck("chat", True, f"{model.backend.name} answers.")


async def _check_structured_output(shared: SharedResources) -> ModelCheck:
    model = shared.model_queue.model
    extract = extractor_trial.pick_quotes if shared.extractor == "quotes" else extractor_trial.take_notes
    try:
        await extract(model, extractor_trial.cases()[0])
    except ModelError as error:
        return ModelCheck("structured_output", False, f"It will keep no memories. {error}")
    by_prompt = isinstance(model.backend, Endpoint) and model.backend.body_builder.has_refused(
        "response_format"
    )
    how = "from the prompt alone; the server takes no schema" if by_prompt else "to a schema"
    return ModelCheck("structured_output", True, f"It writes JSON {how}.")


async def _check_window(model: Model) -> ModelCheck:
    window = await model.window()
    detail = f"{window} tokens."
    if model.state.context_window is None:
        detail = f"Unknown, so {window} tokens are assumed. Set `context_window` under [model] to use more."
    elif window < MIN_WINDOW:
        detail = f"{window} tokens leave little room for memory. Give the server {MIN_WINDOW} or more."
    return ModelCheck("context_window", window >= MIN_WINDOW, detail)


async def _check_extractor(shared: SharedResources) -> ModelCheck:
    """Run the extractor trial again. Either extractor works, so neither result is a failure."""
    shared.model_queue.model.trial_results.clear()
    try:
        results = await extractor_trial.run(shared)
    except ModelUnavailable as error:
        return ModelCheck("extractor", False, str(error))
    missed = [about for about, passed in results.items() if not passed]
    detail = f"It passed {len(results) - len(missed)} of {len(results)} cases"
    detail += f" (missed: {'; '.join(missed)})." if missed else "."
    how = "writes notes" if shared.extractor == "claims" else "only picks sentences to quote"
    lead = "So it" if shared.config.current.memory.extractor == "auto" else "As set under [memory], it"
    return ModelCheck("extractor", True, f"{detail} {lead} {how}.")


async def check(shared: SharedResources) -> list[ModelCheck]:
    with shared.model_queue.chatting():
        chat = await _check_chat(shared.model_queue.model)
        if not chat.ok:
            return [chat]
        extractor = await _check_extractor(shared)  # First, since it decides which schema is tested.
        structured_output = await _check_structured_output(shared)
        return [chat, structured_output, await _check_window(shared.model_queue.model), extractor]
