"""`clanka model check`: whether the model will do. It is sent what chat and remembering send."""

from dataclasses import dataclass
from typing import Literal

from clankad.companion.companion import SharedResources
from clankad.errors import ModelError, ModelUnavailable
from clankad.mind import extractor_trial
from clankad.model.endpoint import Endpoint
from clankad.model.model import Model
from clankad.model.request import Message

ENOUGH_WINDOW, GREETING_TOKENS = 4096, 512


@dataclass(frozen=True)
class ModelCheck:
    name: Literal["chat", "structured_output", "context_window", "extractor"]
    ok: bool
    detail: str


async def _chat(model: Model) -> ModelCheck:
    messages = [extractor_trial.SYSTEM, Message(role="user", content="Say hello in one word.")]
    try:
        await model.reply(messages, GREETING_TOKENS, lambda _: None)
    except ModelError as error:
        return ModelCheck("chat", False, str(error))
    return ModelCheck("chat", True, f"{model.backend.name} answers.")


async def _structured_output(shared: SharedResources) -> ModelCheck:
    model = shared.model_queue.model
    try:
        await (extractor_trial.pick_quotes if shared.extractor == "quotes" else extractor_trial.take_notes)(
            model, extractor_trial.cases()[0]
        )
    except ModelError as error:
        return ModelCheck("structured_output", False, f"It will keep no memories. {error}")
    by_prompt = isinstance(model.backend, Endpoint) and model.backend.dialect.has_refused("response_format")
    how = "from the prompt alone; the server takes no schema" if by_prompt else "to a schema"
    return ModelCheck("structured_output", True, f"It writes JSON {how}.")


async def _window(model: Model) -> ModelCheck:
    window = await model.window()
    detail = f"{window} tokens."
    if model.state.context_window is None:
        detail = f"Unknown, so {window} tokens are assumed. Set `context_window` under [model] to use more."
    elif window < ENOUGH_WINDOW:
        detail = f"{window} tokens leave little room for memory. Give the server {ENOUGH_WINDOW} or more."
    return ModelCheck("context_window", window >= ENOUGH_WINDOW, detail)


async def _extractor(shared: SharedResources) -> ModelCheck:
    """Either extractor works, so neither is a failure."""
    shared.model_queue.model.trial_results.clear()
    try:
        results = await extractor_trial.run(shared)
    except ModelUnavailable as error:
        return ModelCheck("extractor", False, str(error))
    missed = [about for about, passed in results.items() if not passed]
    detail = f"It passed {len(results) - len(missed)} of {len(results)} cases"
    detail += f" (missed: {'; '.join(missed)})." if missed else "."
    how = "writes notes" if shared.extractor == "claims" else "only picks sentences to quote"
    chosen = shared.config.current.memory.extractor != "auto"
    return ModelCheck(
        "extractor", True, f"{detail} {'As set under [memory], it' if chosen else 'So it'} {how}."
    )


async def check(shared: SharedResources) -> list[ModelCheck]:
    with shared.model_queue.chatting():
        chat = await _chat(shared.model_queue.model)
        if not chat.ok:
            return [chat]
        extractor = await _extractor(shared)  # First, since it decides what remembering sends.
        return [chat, await _structured_output(shared), await _window(shared.model_queue.model), extractor]
