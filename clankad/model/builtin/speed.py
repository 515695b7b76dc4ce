"""A child process that measures how fast this machine would run the best model, before that is downloaded."""

import tempfile
import time
from pathlib import Path

import gguf
import numpy as np
import xllamacpp

from clankad.model.builtin import child, convert, download, llama_server

# A few of SmolLM3-3B's layers. Time goes by the bytes of weights that are read, whatever their values.
WHOLE_MODEL_BYTES, LAYERS, WIDE, WIDER, NARROW = 1.87e9, 8, 2048, 11008, 512
BLANK_MODEL_BYTES, LEAST_RUNS, MOST_SECONDS = 360_000_000, 8, 10
TOKENS = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
CONFIG = {
    "num_hidden_layers": LAYERS,
    "hidden_size": WIDE,
    "intermediate_size": WIDER,
    "num_attention_heads": 16,
    "num_key_value_heads": 4,
    "max_position_embeddings": 256,
    "rope_theta": 10_000.0,
    "rms_norm_eps": 1e-6,
    "vocab_size": len(TOKENS),
}
LAYER = {
    "attn_q": (WIDE, WIDE),
    "attn_k": (NARROW, WIDE),
    "attn_v": (NARROW, WIDE),
    "attn_output": (WIDE, WIDE),
    "ffn_gate": (WIDER, WIDE),
    "ffn_up": (WIDER, WIDE),
    "ffn_down": (WIDE, WIDER),
}


def _write_blank_model(path: Path) -> None:
    writer = gguf.GGUFWriter(path, "llama")
    convert.describe(writer, CONFIG)
    writer.add_tokenizer_model("llama")
    writer.add_token_list(TOKENS)
    writer.add_token_types([gguf.TokenType.CONTROL] * 3 + [gguf.TokenType.BYTE] * 256)
    matrices, norms = {"token_embd": (len(TOKENS), WIDE)}, ["output_norm"]
    for layer in range(LAYERS):
        matrices |= {f"blk.{layer}.{name}": shape for name, shape in LAYER.items()}
        norms += [f"blk.{layer}.attn_norm", f"blk.{layer}.ffn_norm"]
    for name in norms:
        writer.add_tensor(f"{name}.weight", np.ones(WIDE, np.float32))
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
        _write_blank_model(path := Path(folder, "blank.gguf"))
        share = path.stat().st_size / WHOLE_MODEL_BYTES
        server = xllamacpp.Server(llama_server.parameters(str(path), access, 256))
    asked = {"prompt": [1], "n_predict": 4, "ignore_eos": True, "grammar": "root ::= [a-z]+"}
    # The best of many short runs, since the daemon's own start may have the processor for a few seconds.
    speeds, deadline = list[float](), time.monotonic() + MOST_SECONDS
    while time.monotonic() < deadline and (len(speeds) < LEAST_RUNS or max(speeds) < enough):
        speeds.append(server.handle_completions(asked)["timings"]["predicted_per_second"] * share)
    child.report(tokens_per_second=max(speeds))


if __name__ == "__main__":
    child.run(measure)
