"""Measures, in a child process, how fast this machine would run the best model, before that is downloaded."""

import tempfile
import time
from pathlib import Path

import gguf
import numpy as np
import xllamacpp

from clankad.model.builtin import child, convert, download, llama_server

# The test model is a few of SmolLM3-3B's layers, zeroed. Speed depends on the size of the weights, not their values.
WHOLE_MODEL_BYTES, LAYERS, HIDDEN_SIZE, FFN_SIZE, KV_SIZE = 1.87e9, 8, 2048, 11008, 512
BLANK_MODEL_BYTES, MIN_RUNS, MAX_SECONDS = 360_000_000, 8, 10
TOKENS = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
CONFIG = {
    "num_hidden_layers": LAYERS,
    "hidden_size": HIDDEN_SIZE,
    "intermediate_size": FFN_SIZE,
    "num_attention_heads": 16,
    "num_key_value_heads": 4,
    "max_position_embeddings": 256,
    "rope_theta": 10_000.0,
    "rms_norm_eps": 1e-6,
    "vocab_size": len(TOKENS),
}
LAYER_SHAPES = {
    "attn_q": (HIDDEN_SIZE, HIDDEN_SIZE),
    "attn_k": (KV_SIZE, HIDDEN_SIZE),
    "attn_v": (KV_SIZE, HIDDEN_SIZE),
    "attn_output": (HIDDEN_SIZE, HIDDEN_SIZE),
    "ffn_gate": (FFN_SIZE, HIDDEN_SIZE),
    "ffn_up": (FFN_SIZE, HIDDEN_SIZE),
    "ffn_down": (HIDDEN_SIZE, FFN_SIZE),
}


def _write_blank_model(path: Path) -> None:
    writer = gguf.GGUFWriter(path, "llama")
    convert.add_dimensions(writer, CONFIG)
    writer.add_tokenizer_model("llama")
    writer.add_token_list(TOKENS)
    writer.add_token_types([gguf.TokenType.CONTROL] * 3 + [gguf.TokenType.BYTE] * 256)
    matrices, norms = {"token_embd": (len(TOKENS), HIDDEN_SIZE)}, ["output_norm"]
    for layer in range(LAYERS):
        matrices |= {f"blk.{layer}.{name}": shape for name, shape in LAYER_SHAPES.items()}
        norms += [f"blk.{layer}.attn_norm", f"blk.{layer}.ffn_norm"]
    for name in norms:
        writer.add_tensor(f"{name}.weight", np.ones(HIDDEN_SIZE, np.float32))
    for name, shape in matrices.items():
        blank = np.zeros(gguf.quant_shape_to_byte_shape(shape, convert.PRECISIONS["Q4K"]), np.uint8)
        writer.add_tensor(f"{name}.weight", blank, raw_dtype=convert.PRECISIONS["Q4K"])
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def measure(access: child.Access, enough: float) -> None:
    with tempfile.TemporaryDirectory(prefix="clanka-") as folder:
        download.require_space(Path(folder), BLANK_MODEL_BYTES)
        path = Path(folder, "blank.gguf")
        _write_blank_model(path)
        share = path.stat().st_size / WHOLE_MODEL_BYTES
        server = xllamacpp.Server(llama_server.parameters(str(path), access, 256))
    request = {"prompt": [1], "n_predict": 4, "ignore_eos": True, "grammar": "root ::= [a-z]+"}
    # The best of many short runs, since the daemon's own start may have the processor for a few seconds.
    speeds, deadline = list[float](), time.monotonic() + MAX_SECONDS
    while time.monotonic() < deadline and (len(speeds) < MIN_RUNS or max(speeds) < enough):
        speeds.append(server.handle_completions(request)["timings"]["predicted_per_second"] * share)
    child.report(tokens_per_second=max(speeds))


if __name__ == "__main__":
    child.run(measure)
