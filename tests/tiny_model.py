"""A model small enough to make in a test, and a hub that serves it."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
from gguf.vocab import bytes_to_unicode

WIDTH, MARKERS = 64, ["<|im_start|>", "<|im_end|>"]
TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


def _safetensors(tensors):
    header, content = {}, b""
    for name, values in tensors.items():
        raw = values.astype(np.float16).tobytes()
        header[name] = {
            "dtype": "F16",
            "shape": values.shape,
            "data_offsets": [len(content), len(content) + len(raw)],
        }
        content += raw
    header = json.dumps(header).encode()
    return len(header).to_bytes(8, "little") + header + content


def tiny_model(letter="a", model_type="llama"):
    """Its files by name. A token is a byte, and all that it ever writes is `letter`."""
    vocabulary = {text: byte for byte, text in bytes_to_unicode().items()} | {"ÿÿ": 256}
    size = len(vocabulary) + len(MARKERS)
    head = np.zeros((size, WIDTH))
    head[ord(letter)] = 1
    tensors = {
        "model.embed_tokens.weight": np.ones((size, WIDTH)),
        "model.norm.weight": np.ones(WIDTH),
        "lm_head.weight": head,
        **{f"model.layers.0.{name}_layernorm.weight": np.ones(WIDTH) for name in ("input", "post_attention")},
        **{f"model.layers.0.self_attn.{name}_proj.weight": np.zeros((WIDTH, WIDTH)) for name in "qkvo"},
        **{
            f"model.layers.0.mlp.{name}_proj.weight": np.zeros((WIDTH, WIDTH))
            for name in ("gate", "up", "down")
        },
    }
    config = {
        "model_type": model_type,
        "architectures": [f"{model_type.title()}ForCausalLM"],
        "hidden_act": "silu",
        "hidden_size": WIDTH,
        "intermediate_size": WIDTH,
        "num_hidden_layers": 1,
        "num_attention_heads": 1,
        "num_key_value_heads": 1,
        "max_position_embeddings": 4096,
        "rope_theta": 10000.0,
        "rms_norm_eps": 1e-5,
        "vocab_size": size,
        "bos_token_id": size - 2,
        "eos_token_id": size - 1,
    }
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": True}
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False) | {"special": True}
    tokenizer = {
        "version": "1.0",
        "added_tokens": [{"id": 257 + place, "content": text, **flags} for place, text in enumerate(MARKERS)],
        "pre_tokenizer": {
            "type": "Sequence",
            "pretokenizers": [{"type": "Digits", "individual_digits": True}, byte_level],
        },
        "decoder": byte_level,
        "model": {"type": "BPE", "vocab": vocabulary, "merges": ["ÿ ÿ"]},
    }
    return {
        "config.json": json.dumps(config).encode(),
        "tokenizer.json": json.dumps(tokenizer).encode(),
        "tokenizer_config.json": json.dumps({"chat_template": TEMPLATE, "eos_token": MARKERS[1]}).encode(),
        "model.safetensors": _safetensors(tensors),
    }


def written(files, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)
    return folder


class Hub:
    """`repositories` has files by name. `sent` lists each download, with the byte that it started from."""

    def __init__(self):
        self.repositories, self.sent, self.stated_sizes = {}, [], {}
        self.damaged = False
        self.stall_after = None  # Bytes of a file, after which it waits for `go_on`.
        self.go_on = threading.Event()
        hub = self

        class Handler(BaseHTTPRequestHandler):
            def log_message(self, *_):
                pass

            def answer(self, status, content):
                self.send_response(status)
                self.send_header("Content-Length", str(len(content)))
                self.end_headers()
                if hub.stall_after and len(content) > hub.stall_after:
                    self.wfile.write(content[: hub.stall_after])
                    hub.go_on.wait()
                else:
                    self.wfile.write(content)

            def do_GET(self):
                path = self.path.partition("?")[0].removeprefix("/api/models")
                _, owner, name, action, _, file = f"{path}/".split("/", 5)
                if (files := hub.repositories.get(f"{owner}/{name}")) is None:
                    return self.answer(404, b"{}")
                if action == "tree":
                    return self.answer(200, json.dumps([hub.entry(*each) for each in files.items()]).encode())
                start = int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").rstrip("-"))
                hub.sent.append((file.rstrip("/"), start))
                content = files[file.rstrip("/")][start:]
                return self.answer(206 if start else 200, content[::-1] if hub.damaged else content)

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def entry(self, name, content):
        digest, size = hashlib.sha256(content).hexdigest(), self.stated_sizes.get(name, len(content))
        large = {"size": size, "oid": digest, "pointerSize": 130}
        return {"type": "file", "path": name, "size": size, "oid": digest[:40], "lfs": large}

    def stop(self):
        self.go_on.set()
        self._server.shutdown()
        self._server.server_close()
