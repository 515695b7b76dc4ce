"""Parses a model's name on the hub, and picks the GGUF files of a repository that it refers to."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from clankad.model.builtin.catalog import KNOWN_MODELS

# For each value of `quantize`, how publishers label such a file, the best first.
QUANTIZE_LABELS = {
    "Q4K": ("Q4_K_M", "Q4_0", "Q4_K_S", "Q4"),
    "Q8_0": ("Q8_0",),
    "none": ("F16", "BF16", "FP16"),
}
_PART = re.compile(r"-\d{5}-of-\d{5}\.gguf$")


@dataclass(frozen=True)
class HubName:
    """A model's name on the hub: `owner/name`, `owner/name:Q5_K_M` or `owner/name/file.gguf`."""

    repository: str
    label: str | None

    @classmethod
    def parse(cls, model: str) -> Self:
        if model.lower().endswith(".gguf") and model.count("/") >= 2:
            owner, name, file = model.split("/", 2)
            return cls(f"{owner}/{name}", file)
        repository, _, label = model.partition(":")
        return cls(repository, label or None)

    @property
    def gguf_repository(self) -> str:
        """The repository in which the model's makers publish its GGUF files."""
        known = KNOWN_MODELS.get(self.repository)
        return known.gguf_repository if known and known.gguf_repository else f"{self.repository}-GGUF"


def gguf_models(names: Iterable[str]) -> list[list[str]]:
    """Groups GGUF files by model, since a large one comes in parts. Skips `mmproj` files, which only read pictures."""
    models: dict[str, list[str]] = {}
    for name in sorted(names):
        if name.lower().endswith(".gguf") and "mmproj" not in name.lower():
            models.setdefault(_PART.sub("", name), []).append(name)
    return list(models.values())


def files_with_label(models: list[list[str]], labels: Iterable[str]) -> list[str]:
    """Returns the files of the model that has the earliest of these labels, or an empty list."""
    for label in labels:
        whole_word = re.compile(rf"(?<![a-z0-9]){re.escape(label)}(?![a-z0-9])", re.IGNORECASE)
        if found := [files for files in models if whole_word.search(files[0])]:
            return min(found, key=lambda files: len(files[0]))
    return []
