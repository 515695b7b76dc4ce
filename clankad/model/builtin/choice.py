"""Which built-in model a home uses when its settings name none. Once picked, it stays until the user asks again."""

from contextlib import suppress
from pathlib import Path

import psutil
from pydantic import BaseModel, ValidationError

from clanka_common.atomic_files import write_private
from clanka_common.home import Home
from clankad.errors import ModelUnavailable
from clankad.model.builtin.catalog import BEST, FALLBACK, TINY
from clankad.settings import Settings

LEAST_TOKENS_PER_SECOND = 4.0  # Five is wanted, and the measure can be a fifth too low.
FIRST_RELEASE_NEEDED = 14e9  # Of memory in all, for the larger of its two models.
WITHOUT_MEMORY = (
    "Close other programs and try again. Or take a much weaker model with "
    f"`clanka model use builtin --model {TINY.name}`, or one on another machine with `clanka model use URL`."
)


class Choice(BaseModel):
    model: str | None = None
    reason: str = ""


def _file(home: Home) -> Path:
    return home.data_root / "builtin.json"


def saved(home: Home) -> Choice:
    with suppress(FileNotFoundError, ValidationError):
        return Choice.model_validate_json(_file(home).read_bytes())
    return Choice()


def save(home: Home, choice: Choice) -> None:
    write_private(_file(home), choice.model_dump_json(indent=2))


def keep_earlier_default(home: Home, settings: Settings) -> None:
    """At each start. Only a home from 0.1.0 has companions and no file, and it keeps the model that it had."""
    if _file(home).exists():
        return
    if any(home.data.glob("*.db")) and not settings.model.base_url:
        had = FALLBACK if psutil.virtual_memory().total >= FIRST_RELEASE_NEEDED else TINY
        save(home, Choice(model=had.name, reason="it is the one that you were using"))
    else:
        save(home, Choice())


def free_memory() -> float:
    return psutil.virtual_memory().available


def pick(free: float, tokens_per_second: float) -> Choice:
    """The speed is that at which this machine would run the best model."""
    memory = f"{free / 1e9:.1f} GB of memory are free"
    speed = f"about {tokens_per_second:.1f} tokens a second"
    if free < FALLBACK.memory:
        raise ModelUnavailable(
            f"It needs {FALLBACK.memory / 1e9:.1f} GB, and only {memory}. {WITHOUT_MEMORY}"
        )
    if free < BEST.memory:
        reason = f"only {memory}, and the larger one needs {BEST.memory / 1e9:.1f}"
        return Choice(model=FALLBACK.name, reason=reason)
    if tokens_per_second < LEAST_TOKENS_PER_SECOND:
        return Choice(model=FALLBACK.name, reason=f"the larger one would write only {speed} here")
    return Choice(model=BEST.name, reason=f"{memory}, and it should write {speed} here")


def require_memory(needed: int) -> None:
    """Lenient, since a system can move idle programs out of the way."""
    if (free := free_memory()) + psutil.swap_memory().free < needed:
        raise ModelUnavailable(
            f"It needs over {needed / 1e9:.1f} GB, and only {free / 1e9:.1f} GB of memory are free. {WITHOUT_MEMORY}"
        )
