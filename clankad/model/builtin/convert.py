"""Converts a model from safetensors to GGUF, one tensor at a time, so that it needs little memory."""

import json
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Precision
from gguf.utility import LocalTensor, SafetensorsLocal
from numpy.typing import NDArray

ARCHITECTURES = {"llama": gguf.MODEL_ARCH.LLAMA, "smollm3": gguf.MODEL_ARCH.SMOLLM3}
PRECISIONS = {"none": Precision.F16, "Q8_0": Precision.Q8_0, "Q4K": Precision.Q4_0}
STORED_AS = {"BF16": Precision.BF16, "F16": Precision.F16, "F32": Precision.F32}
# llama.cpp knows each pre-tokenizer by name. They are recognised here by their first step in tokenizer.json.
PRE_TOKENIZERS = {
    "smollm": {"type": "Digits", "individual_digits": True},
    "llama-bpe": {
        "type": "Split",
        "pattern": {
            "Regex": r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
            r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
        },
        "behavior": "Isolated",
        "invert": False,
    },
}
BATCH_ROWS = 64  # Few enough to stay in the processor's cache, which makes it several times as fast.


def _read_json(folder: Path, name: str) -> dict[str, Any]:
    return dict(json.loads((folder / name).read_bytes()))


def _pre_tokenizer(tokenizer: dict[str, Any]) -> str | None:
    steps = (tokenizer.get("pre_tokenizer") or {}).get("pretokenizers") or [None]
    return next((name for name, first in PRE_TOKENIZERS.items() if first == steps[0]), None)


def can_convert(folder: Path) -> bool:
    """Whether the model can be converted. It needs only config.json and tokenizer.json, not the weights."""
    config = _read_json(folder, "config.json")
    return (
        config.get("model_type") in ARCHITECTURES
        and "rope_theta" in config
        and not (config.get("rope_scaling") or config.get("quantization_config"))
        and _pre_tokenizer(_read_json(folder, "tokenizer.json")) is not None
    )


def add_dimensions(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    """Adds the model's dimensions, from its config.json."""
    heads = config["num_attention_heads"]
    head_size = config.get("head_dim") or config["hidden_size"] // heads
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(config.get("num_key_value_heads", heads))
    writer.add_key_length(head_size)
    writer.add_value_length(head_size)
    writer.add_rope_dimension_count(head_size)
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_vocab_size(config["vocab_size"])


def _add_tokenizer(writer: gguf.GGUFWriter, folder: Path, size: int) -> None:
    tokenizer = _read_json(folder, "tokenizer.json")
    tokens = [(f"[PAD{number}]", gguf.TokenType.UNUSED) for number in range(size)]
    for text, number in tokenizer["model"]["vocab"].items():
        tokens[number] = text, gguf.TokenType.NORMAL
    for added in tokenizer["added_tokens"]:
        kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        tokens[added["id"]] = added["content"], kind
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(_pre_tokenizer(tokenizer) or "default")
    writer.add_token_list([text for text, _ in tokens])
    writer.add_token_types([kind for _, kind in tokens])
    special = gguf.SpecialVocab(folder, load_merges=True, n_vocab=size)
    special.add_special_token.setdefault("bos", False)
    special.add_to_gguf(writer, quiet=True)


def _precision(name: str, shape: tuple[int, ...], wanted: Precision) -> Precision:
    if len(shape) == 1:
        return Precision.F32
    if shape[-1] % gguf.GGML_QUANT_SIZES[wanted][0]:
        return Precision.F16
    # The token embedding and output tables suffer most from rounding.
    is_token_table = name in ("token_embd.weight", "output.weight")
    return Precision.Q8_0 if is_token_table and wanted == Precision.Q4_0 else wanted


def _rows(tensor: LocalTensor) -> Iterator[NDArray[np.float32]]:
    """Yields a tensor's rows in batches. They are read, since a mapped file counts as this process's memory."""
    span = tensor.data_range
    row_bytes = span.size // tensor.shape[0] if len(tensor.shape) > 1 else span.size
    with span.filename.open("rb") as file:
        file.seek(span.offset)
        for start in range(0, span.size, row_bytes * BATCH_ROWS):
            raw = np.frombuffer(file.read(min(row_bytes * BATCH_ROWS, span.size - start)), np.uint8)
            yield gguf.dequantize(raw.reshape(-1, row_bytes), STORED_AS[tensor.dtype])


def _converted(name: str, tensor: LocalTensor, precision: Precision, config: dict[str, Any]) -> NDArray[Any]:
    rows = np.concatenate([gguf.quantize(batch, precision) for batch in _rows(tensor)])
    if ".attn_q." not in name and ".attn_k." not in name:
        return rows
    # RoPE rotates a head's rows in pairs: neighbours in llama.cpp, one from each half in safetensors.
    heads = config["num_attention_heads"]
    if ".attn_k." in name:
        heads = config.get("num_key_value_heads", heads)
    return rows.reshape(heads, 2, tensor.shape[0] // heads // 2, -1).swapaxes(1, 2).reshape(rows.shape)


def converted_size(weights_size: int, quantize: str) -> int:
    """Returns a slight overestimate of the GGUF file's size, for weights that are stored in 16 bits."""
    block, block_bytes = gguf.GGML_QUANT_SIZES[PRECISIONS[quantize]]
    return int(weights_size / 2 * block_bytes / block * 1.1)


def convert(folder: Path, target: Path, quantize: str, progress: Callable[[int, int], None]) -> None:
    config = _read_json(folder, "config.json")
    architecture = ARCHITECTURES[config["model_type"]]
    names = gguf.get_tensor_name_map(architecture, config["num_hidden_layers"])
    tensors = {
        name: tensor
        for file in sorted(folder.glob("model*.safetensors"))
        for stored_name, tensor in SafetensorsLocal(file).tensors.items()
        if (name := names.get_name(stored_name, try_suffixes=(".weight", ".bias")))
    }
    precisions = {name: _precision(name, each.shape, PRECISIONS[quantize]) for name, each in tensors.items()}
    writer = gguf.GGUFWriter(target, gguf.MODEL_ARCH_NAMES[architecture])
    add_dimensions(writer, config)
    _add_tokenizer(writer, folder, config["vocab_size"])
    for name, tensor in tensors.items():
        size = int(np.prod(gguf.quant_shape_to_byte_shape(tensor.shape, precisions[name])))
        writer.add_tensor_info(name, tensor.shape, np.dtype(np.float32), size, precisions[name])
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    done, total = 0, sum(tensor.data_range.size for tensor in tensors.values())
    for name, tensor in tensors.items():
        progress(done, total)
        writer.write_tensor_data(_converted(name, tensor, precisions[name], config))
        done += tensor.data_range.size
    writer.close()
    with target.open("r+b") as file:
        os.fsync(file.fileno())
