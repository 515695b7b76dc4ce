"""Lists the built-in models that Clanka picks from, and what it knows of each."""

from dataclasses import dataclass
from typing import Literal

# The makers' template opens with today's date, so a saved persona would have to be read again each day.
_SMOLLM3_WITHOUT_DATE = (
    "{% set reply = '<|im_start|>assistant\\n<think>\\n\\n</think>\\n' %}"
    "{% for message in messages %}"
    "{{ reply if message.role == 'assistant' else '<|im_start|>' + message.role + '\\n' }}"
    "{{ message.content + '<|im_end|>\\n' }}"
    "{% endfor %}"
    "{{ reply if add_generation_prompt else '' }}"
)


@dataclass(frozen=True)
class KnownModel:
    name: str
    memory: float  # Bytes that it needs to run, with the daemon beside it.
    extractor: Literal["claims", "quotes"]  # As measured, so that a first chat doesn't wait for a trial.
    gguf_repository: str | None = None  # Where its makers' file is, if that isn't NAME-GGUF.
    template: str = ""


BEST = KnownModel(
    "HuggingFaceTB/SmolLM3-3B", 3.1e9, "claims", "ggml-org/SmolLM3-3B-GGUF", _SMOLLM3_WITHOUT_DATE
)
FALLBACK = KnownModel("HuggingFaceTB/SmolLM2-1.7B-Instruct", 2.2e9, "quotes")
TINY = KnownModel("HuggingFaceTB/SmolLM2-360M-Instruct", 1e9, "quotes")  # Only for those who already had it.
KNOWN_MODELS = {model.name: model for model in (BEST, FALLBACK, TINY)}
