"""The built-in model's own process. It speaks JSON lines on stdin and stdout, so it opens no port.

`prepare` downloads and quantizes, then exits to give that memory back. `serve` answers until stdin closes.
"""

import hashlib
import json
import os
import queue
import shutil
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any, cast

from clankad.errors import ClankaError
from clankad.model import hub
from clankad.text.tokens import pieces

PATTERNS = ["*config.json", "tokenizer.json", "chat_template.jinja", "model*.safetensors*"]
STEP_TOKENS = 48


def _say(**event: object) -> None:
    print(json.dumps(event), flush=True)


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:400]  # A Rust backtrace may follow.


def _complete(folder: Path) -> bool:
    index = folder / "model.safetensors.index.json"
    weights = (
        set(json.loads(index.read_bytes())["weight_map"].values())
        if index.exists()
        else {"model.safetensors"}
    )
    return all((folder / name).exists() for name in {"config.json", "tokenizer.json", *weights})


def _quantized(folder: Path, quantize: str) -> Path:
    from huggingface_hub import cached_assets_path
    from mistralrs import Runner, Which

    stamps = sorted((str(file), file.stat().st_mtime_ns) for file in folder.glob("*.safetensors"))
    name = hashlib.sha256(repr((stamps, quantize)).encode()).hexdigest()[:16]
    target = cached_assets_path("clanka", "quantized") / name
    if not target.exists():
        _say(state="quantizing")
        draft = target.with_suffix(".draft")
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir()
        which: Any = Which.Plain(model_id=str(folder), write_uqff=str(draft / "model.uqff"))
        Runner(which, in_situ_quant=quantize, token_source="none")
        draft.rename(target)
    return target


def prepare(model: str, quantize: str) -> None:
    folder = hub.find(model, PATTERNS, _complete) or hub.download(
        model, PATTERNS, _complete, lambda done, total: _say(state="downloading", done=done, total=total)
    )
    _say(folder=str(folder if quantize == "none" else _quantized(folder, quantize)))


class Server:
    def __init__(self, folder: Path) -> None:
        self._requests: queue.Queue[dict[str, Any]] = queue.Queue()
        self._cancelled = 0
        threading.Thread(target=self._listen, daemon=True).start()
        from mistralrs import Runner, Which

        quantized = sorted(map(str, folder.glob("*.uqff"))) or None
        which: Any = Which.Plain(model_id=str(folder), from_uqff=quantized)
        self._runner = Runner(which, max_seqs=1, prefix_cache_n=2, token_source="none")

    def _listen(self) -> None:
        for line in sys.stdin:
            order = json.loads(line)
            if "cancel" in order:
                self._cancelled = order["cancel"]
            else:
                self._requests.put(order)
        os._exit(0)  # The daemon has gone.

    def _generate(self, messages: list[dict[str, str]], **options: Any) -> Iterator[Any]:
        from mistralrs import ChatCompletionRequest

        # A user who types the template's own markers must not be able to end their turn with them.
        plain = [message | {"content": message["content"].replace("<|", "< |")} for message in messages]
        request = ChatCompletionRequest(plain, "default", stream=True, enable_thinking=False, **options)
        return cast(Iterator[Any], self._runner.send_chat_completion_request(request))

    def _answer(self, request: dict[str, Any]) -> None:
        *earlier, last = messages = request["messages"]
        options = {"max_tokens": request["max_tokens"], "temperature": request["temperature"]}
        if request["schema"]:
            options |= {"grammar": json.dumps(request["schema"]), "grammar_type": "json_schema"}
            # Reading a prompt can't be interrupted. Background work reads its own in short steps, each
            # cached for the next, so that a message never waits for more than one of them.
            read = ""
            for piece in pieces(last["content"], STEP_TOKENS)[:-1]:
                if request["id"] <= self._cancelled:
                    return
                read += piece
                list(self._generate([*earlier, last | {"content": read.rstrip()}], max_tokens=1))
        else:
            options |= {"top_p": 0.9, "repetition_penalty": 1.05}
        if request["id"] <= self._cancelled:
            return
        for chunk in self._generate(messages, **options):
            if request["id"] <= self._cancelled:
                return
            choice = chunk.choices[0]
            _say(id=request["id"], text=choice.delta.content or "", finish=choice.finish_reason)

    def run(self) -> None:
        _say(window=self._runner.max_sequence_length())
        while True:
            request = self._requests.get()
            try:
                self._answer(request)
            except ValueError as error:
                _say(id=request["id"], error=_first_line(error))


if __name__ == "__main__":
    try:
        if sys.argv[1] == "prepare":
            prepare(sys.argv[2], sys.argv[3])
        else:
            Server(Path(sys.argv[2])).run()
    except (ClankaError, ValueError, OSError, ImportError) as failure:
        _say(error=_first_line(failure))
        os._exit(1)
