"""Picks the built-in model when the settings name none. The choice is saved, and kept until the user asks again."""

from contextlib import suppress
from pathlib import Path

import psutil
from pydantic import BaseModel, ValidationError

from clanka_common.atomic_files import write_private
from clanka_common.home import Home
from clankad.errors import ModelUnavailable
from clankad.model.builtin.catalog import BEST, FALLBACK, TINY
from clankad.settings import Settings

MIN_TOKENS_PER_SECOND = 4.0  # The aim is five, but the measurement can be a fifth too low.
FIRST_RELEASE_MEMORY = 14e9  # The total memory at which 0.1.0 chose the larger of its two models.
LOW_MEMORY_ADVICE = (
    "Close other programs and try again. Or take a much weaker model with "
    f"`clanka model use builtin --model {TINY.name}`, or one on another machine with `clanka model use URL`."
)


class Choice(BaseModel):
    model: str | None = None
    reason: str = ""


def _file(home: Home) -> Path:
    return home.data_root / "builtin.json"


def load(home: Home) -> Choice:
    with suppress(FileNotFoundError, ValidationError):
        return Choice.model_validate_json(_file(home).read_bytes())
    return Choice()


def save(home: Home, choice: Choice) -> None:
    write_private(_file(home), choice.model_dump_json(indent=2))


def keep_earlier_default(home: Home, settings: Settings) -> None:
    """Runs at each start. A home from 0.1.0 (it has companions but no saved choice) keeps the model that it had."""
    if _file(home).exists():
        return
    if any(home.data.glob("*.db")) and not settings.model.base_url:
        previous = FALLBACK if psutil.virtual_memory().total >= FIRST_RELEASE_MEMORY else TINY
        save(home, Choice(model=previous.name, reason="it is the one that you were using"))
    else:
        save(home, Choice())


def free_memory() -> float:
    return psutil.virtual_memory().available


def pick(free: float, tokens_per_second: float) -> Choice:
    """Picks a model, given the free memory and the speed at which this machine would run the best one."""
    memory = f"{free / 1e9:.1f} GB of memory are free"
    speed = f"about {tokens_per_second:.1f} tokens a second"
    if free < FALLBACK.memory:
        raise ModelUnavailable(
            f"It needs {FALLBACK.memory / 1e9:.1f} GB, and only {memory}. {LOW_MEMORY_ADVICE}"
        )
    if free < BEST.memory:
        reason = f"only {memory}, and the larger one needs {BEST.memory / 1e9:.1f}"
        return Choice(model=FALLBACK.name, reason=reason)
    if tokens_per_second < MIN_TOKENS_PER_SECOND:
        return Choice(model=FALLBACK.name, reason=f"the larger one would write only {speed} here")
    return Choice(model=BEST.name, reason=f"{memory}, and it should write {speed} here")


def require_memory(needed: int) -> None:
    """Raises an error if memory is short. Free swap counts, since the system can swap out idle programs."""
    if (free := free_memory()) + psutil.swap_memory().free < needed:
        raise ModelUnavailable(
            f"It needs over {needed / 1e9:.1f} GB, and only {free / 1e9:.1f} GB of memory are free. {LOW_MEMORY_ADVICE}"
        )
