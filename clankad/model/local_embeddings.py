"""Finds, downloads and runs an embedding model in ONNX or safetensors, named by hub id or folder. Its calls block."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from clankad.errors import ModelUnavailable
from clankad.model import hub
from clankad.model.bert_weights import CONFIG, WEIGHTS, Bert
from clankad.settings import EmbedderSettings

Runner = Callable[[list[int]], NDArray[np.float32]]  # From token ids to a vector, or to one for each token.
MAX_TOKENS = 256
USUAL_FILES = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx", WEIGHTS)
TOKENIZER, POOLING = "tokenizer.json", "1_Pooling/config.json"


def _graph_names(settings: EmbedderSettings) -> list[str]:
    return [settings.file] if settings.file else list(USUAL_FILES)


def _graph_in(folder: Path, settings: EmbedderSettings) -> Path | None:
    found = (folder / name for name in _graph_names(settings) if (folder / name).is_file())
    return next(found, None) if (folder / TOKENIZER).is_file() else None


def _missing_files_error(settings: EmbedderSettings) -> ModelUnavailable:
    return ModelUnavailable(
        f"{settings.model} must have {TOKENIZER} and {' or '.join(_graph_names(settings))}. "
        "Name another model, or its ONNX file as `file` under [embedder]."
    )


def find(settings: EmbedderSettings) -> Path | None:
    """Returns the model's folder, if it is on this machine."""
    if not hub.is_folder(settings.model):
        return hub.find(settings.model, [TOKENIZER], lambda folder: bool(_graph_in(folder, settings)))
    folder = Path(settings.model).expanduser()
    if not (folder.is_absolute() and folder.is_dir()):
        raise ModelUnavailable(f"{settings.model} is not the full path of a folder.")
    return folder


def download(settings: EmbedderSettings) -> Path:
    """Downloads the tokenizer and just one ONNX graph, since a repository often has ten of them."""
    listed = hub.list_files(settings.model)
    graph = next((name for name in _graph_names(settings) if name in listed), None)
    if graph is None or TOKENIZER not in listed:
        raise _missing_files_error(settings)
    wanted = [f"{graph}*", TOKENIZER, POOLING]  # A large graph keeps its weights in a file beside it.
    if graph == WEIGHTS:
        wanted.append(CONFIG)
    return hub.download(settings.model, wanted, lambda folder: (folder / graph).exists())


def _pooling_in(folder: Path) -> str:
    config = json.loads((folder / POOLING).read_bytes()) if (folder / POOLING).exists() else {}
    if config.get("pooling_mode_cls_token"):
        return "cls"
    return "last" if config.get("pooling_mode_lasttoken") else "mean"


def _onnx_runner(graph: Path) -> Runner:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # The chat model may need the other cores.
    options.enable_cpu_mem_arena = False
    session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
    inputs, outputs = (
        [each.name for each in found] for found in (session.get_inputs(), session.get_outputs())
    )
    output = "sentence_embedding" if "sentence_embedding" in outputs else outputs[0]

    def run(token_ids: list[int]) -> NDArray[np.float32]:
        ids = np.array([token_ids], dtype=np.int64)
        feed = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
            "position_ids": np.arange(ids.size, dtype=np.int64)[None],
        }
        return np.asarray(session.run([output], {name: feed[name] for name in feed if name in inputs})[0][0])

    return run


class LocalModel:
    def __init__(self, settings: EmbedderSettings, folder: Path) -> None:
        from tokenizers import Tokenizer, Truncation

        if not (graph := _graph_in(folder, settings)):
            raise _missing_files_error(settings)
        self._name = settings.model
        with self._translating_errors():
            self._run = Bert(folder).run if graph.name == WEIGHTS else _onnx_runner(graph)
            self._tokenizer = Tokenizer.from_file(str(folder / TOKENIZER)).compile()
            self._pooling = settings.pooling or _pooling_in(folder)
        self._truncation = Truncation(MAX_TOKENS)
        self.version = f"{graph.stat().st_size} {self._pooling}"

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # noqa: BLE001 - onnxruntime's errors have no base class of their own
            raise ModelUnavailable(f"The embedder {self._name} does not run: {str(error)[:200]}") from None

    def _embed_one(self, text: str) -> NDArray[np.float32]:
        encoded = self._tokenizer.encode(text[: MAX_TOKENS * 8], padding=None, truncation=self._truncation)
        output = self._run(list(encoded.ids))
        if output.ndim == 2:  # It has one vector for each token.
            token = -1 if self._pooling == "last" else 0
            output = output.mean(axis=0) if self._pooling == "mean" else output[token]
        return np.asarray(output, np.float32)

    def embed(self, texts: list[str], *, urgent: bool = False) -> NDArray[np.float32]:
        with self._translating_errors():
            return np.stack([self._embed_one(text) for text in texts])
