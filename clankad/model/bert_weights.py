"""Runs a BERT embedding model straight from its safetensors file, which is how most of their makers publish them."""

import json
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
WEIGHTS, CONFIG = "model.safetensors", "config.json"


def _gelu(values: Floats) -> Floats:
    return np.asarray(
        0.5 * values * (1 + np.tanh(0.7978846 * (values + 0.044715 * values * values * values)))
    )


class Bert:
    """The weights are mapped, not read, so that only the vocabulary in use takes memory."""

    def __init__(self, folder: Path) -> None:
        from gguf.utility import SafetensorsLocal

        self._config = json.loads((folder / CONFIG).read_bytes())
        if self._config.get("model_type") != "bert":
            raise ValueError("only a BERT model can be run from safetensors")
        with SafetensorsLocal(folder / WEIGHTS) as tensors:
            self._weights: dict[str, Floats] = {
                name.removeprefix("bert."): np.asarray(tensor.mmap_bytes())
                .view(np.float32)
                .reshape(tensor.shape)
                for name, tensor in tensors.items()
                if tensor.dtype == "F32"
            }

    def _linear(self, name: str, values: Floats) -> Floats:
        return np.asarray(values @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"])

    def _normalized(self, name: str, values: Floats) -> Floats:
        centred = values - values.mean(axis=-1, keepdims=True)
        scaled = centred / np.sqrt(centred.var(axis=-1, keepdims=True) + self._config["layer_norm_eps"])
        return np.asarray(
            scaled * self._weights[f"{name}.LayerNorm.weight"] + self._weights[f"{name}.LayerNorm.bias"]
        )

    def _attention(self, name: str, hidden: Floats) -> Floats:
        query, key, value = (
            self._linear(f"{name}.{part}", hidden)
            .reshape(len(hidden), self._config["num_attention_heads"], -1)
            .swapaxes(0, 1)
            for part in ("query", "key", "value")
        )
        scores = query @ key.swapaxes(1, 2) / query.shape[-1] ** 0.5
        shares = np.exp(scores - scores.max(axis=-1, keepdims=True))
        return np.asarray(
            (shares / shares.sum(axis=-1, keepdims=True) @ value).swapaxes(0, 1).reshape(hidden.shape)
        )

    def run(self, token_ids: list[int]) -> Floats:
        """Return one vector for each token."""
        word, position, token_type = (
            self._weights[f"embeddings.{name}_embeddings.weight"]
            for name in ("word", "position", "token_type")
        )
        hidden = self._normalized("embeddings", word[token_ids] + position[: len(token_ids)] + token_type[0])
        for layer in (f"encoder.layer.{number}" for number in range(self._config["num_hidden_layers"])):
            attended = self._linear(
                f"{layer}.attention.output.dense", self._attention(f"{layer}.attention.self", hidden)
            )
            hidden = self._normalized(f"{layer}.attention.output", hidden + attended)
            widened = _gelu(self._linear(f"{layer}.intermediate.dense", hidden))
            hidden = self._normalized(
                f"{layer}.output", hidden + self._linear(f"{layer}.output.dense", widened)
            )
        return hidden
