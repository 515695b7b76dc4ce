"""Notices that the user writes a language that the embedder can't read, and switches to one that can."""

from collections import Counter
from typing import Literal

from sqlalchemy import Connection

from clankad.companion.companion import Companion, SharedResources
from clankad.errors import Conflict
from clankad.memory import transcript
from clankad.model.bert_weights import WEIGHTS
from clankad.recall.embedder import Embedder, EmbedderState
from clankad.settings import DEFAULT_EMBEDDER, MULTILINGUAL_EMBEDDER, EmbedderSettings
from clankad.text.languages import ENGLISH, likely_languages, name_of

Languages = Literal["multilingual", "english"]
RECENT_TURNS, FEWEST_MESSAGES = 20, 2


def unsupported_language(db: Connection, settings: EmbedderSettings) -> str | None:
    """Return the name of the language of most recent messages, unless it is English or the owner chose the embedder."""
    if not settings.enabled or "model" in settings.model_fields_set:
        return None
    messages = [each.text for each in transcript.latest_waking_turns(db, RECENT_TURNS) if each.role == "user"]
    counts = Counter(language for text in messages for language in likely_languages(text)[:-1])
    language, count = next(iter(counts.most_common(1)), (ENGLISH, 0))
    return name_of(language) if count >= FEWEST_MESSAGES and 2 * count > len(messages) else None


async def offer(companion: Companion, message: str) -> list[str]:
    """Return the notice that offers the multilingual embedder, at most once while the daemon runs."""
    if companion.language_was_offered or likely_languages(message) == [ENGLISH]:
        return []
    if not (
        language := await companion.vault.read(unsupported_language, companion.shared.config.current.embedder)
    ):
        return []
    companion.language_was_offered = True
    return [
        f"You write in {language}, which recall finds only by its exact words. `clanka embedder multilingual` "
        "downloads a model (480 MB) that finds it by meaning."
    ]


async def _require_loadable(shared: SharedResources, settings: EmbedderSettings) -> None:
    trial = Embedder(shared.home, settings, lambda: None)
    await trial.wait()
    if not trial.encoder:
        raise Conflict(f"Nothing was changed. {trial.state.detail.partition('. ')[2]}")


async def choose_embedder(shared: SharedResources, languages: Languages) -> EmbedderState:
    """Make an embedder the one in use. The multilingual one must first download and load, or nothing changes."""
    values = {"model": DEFAULT_EMBEDDER}
    if languages == "multilingual":
        values = {"model": MULTILINGUAL_EMBEDDER, "file": WEIGHTS}
        await _require_loadable(shared, EmbedderSettings.model_validate(values))
    shared.config.update("embedder", **dict.fromkeys(EmbedderSettings.model_fields) | values)
    await shared.embedder.load()
    shared.wake_workers()
    return shared.embedder.state
