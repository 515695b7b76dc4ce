"""Checks the user's choice of a server and a model, and saves it in the settings."""

import asyncio
import os
from dataclasses import dataclass

from pydantic import ValidationError

from clanka_common.home import Home
from clankad.errors import BadInput, ModelError
from clankad.model import api_key, hub
from clankad.model.builtin import choice
from clankad.model.endpoint import Endpoint
from clankad.model.servers import SERVER_URLS, is_same_model
from clankad.settings import Config, ModelSettings, validation_problems
from clankad.vault.keys import KeyStore


@dataclass(frozen=True)
class ChosenModel:
    base_url: str | None
    model: str | None
    models: list[str]
    key_store: KeyStore | None
    notices: list[str]


def _endpoint_settings(server: str, api_key_env: str | None) -> ModelSettings:
    url = SERVER_URLS.get(server.lower(), server)
    try:
        settings = ModelSettings(base_url=url, model="?", api_key_env=api_key_env)
    except ValidationError as error:
        raise BadInput(
            f"The server {validation_problems(error)[0][1]}. These names work too: {', '.join(SERVER_URLS)}, builtin."
        ) from None
    lacks_path = settings.base_url and settings.base_url.count("/") == 2
    return settings.model_copy(update={"base_url": f"{settings.base_url}/v1"}) if lacks_path else settings


def _exists(path: str) -> bool:
    return os.path.exists(os.path.expanduser(path))  # noqa: PTH110, PTH111 - these never raise


async def use(
    home: Home, config: Config, server: str, name: str | None, key: str | None, *, unlisted: bool = False
) -> ChosenModel:
    """Writes [model]. With no name, keeps the model in use if the server has it, or takes its first chat model."""
    if server.lower() == "builtin":
        config.update("model", base_url=None, model=None, api_key_env=None, context_window=None)
        config.update("builtin", model=name)
        if not name:
            await asyncio.to_thread(choice.save, home, choice.Choice())  # The next load picks afresh.
        missing = name and hub.is_folder(name) and not await asyncio.to_thread(_exists, name)
        notices = [f"Saved, but there is nothing at {name}."] if missing else []
        return ChosenModel(None, name, [], None, notices)
    before = config.current.model
    settings = _endpoint_settings(server, before.api_key_env)
    url = settings.base_url or ""
    is_new_server = url != before.base_url
    if is_new_server and before.base_url:  # The old server's key must not go to a new one.
        settings = settings.model_copy(update={"api_key_env": None})

    async def current_key() -> str | None:
        return key or await asyncio.to_thread(api_key.load, home, settings)

    endpoint, notices = Endpoint(settings, current_key), []
    try:
        models = await endpoint.models()
    except ModelError as error:
        if not name:
            raise
        models, notices = [], [f"Saved, but not confirmed. {error}"]
    finally:
        await endpoint.close()
    if name and models and not unlisted and not any(is_same_model(name, each) for each in models):
        raise BadInput(
            f"{url} lists no model {name}. It has: {', '.join(models[:50])}. "
            "If the name is right, add --force to use it all the same."
        )
    has_previous = before.model and any(is_same_model(before.model, each) for each in models)
    chat_models = [model for model in models if "embed" not in model.lower()]
    name = name or (before.model if has_previous else next(iter(chat_models), None))
    if not name:
        raise BadInput(f"{url} lists no chat model. Load one there, or name it with --model.")
    store = await asyncio.to_thread(api_key.save, home, url, key, config.current.keys.store) if key else None
    window = None if is_new_server or name != before.model else before.context_window
    config.update("model", base_url=url, model=name, api_key_env=settings.api_key_env, context_window=window)
    return ChosenModel(url, name, models, store, notices)
