"""Runs safetensors of a kind that `convert` doesn't know, with the optional mistralrs package."""

import hmac
import json
import shutil
from collections.abc import Iterator
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from clankad.errors import ModelUnavailable
from clankad.model.builtin import child


def is_installed() -> bool:
    return find_spec("mistralrs") is not None


def require_installed() -> None:
    if not is_installed():
        raise ModelUnavailable(
            "Clanka can't convert this kind of model. Name a GGUF repository of it instead, or install mistral.rs. "
            "In Clanka's folder, that is `.venv/bin/pip install -e '.[mistralrs]'`. "
            "If Clanka is installed as a tool, install it again with the extra `mistralrs`."
        )


def prepare(source: Path, target: Path, quantize: str) -> Path:
    """Quantizes the model into `target`, if that is asked for, and returns the folder to serve."""
    require_installed()
    if quantize == "none":
        return source
    from mistralrs import Runner, Which

    child.report(state="quantizing")
    shutil.rmtree(target, ignore_errors=True)
    target.mkdir()
    which: Any = Which.Plain(model_id=str(source), write_uqff=str(target / "model.uqff"))
    Runner(which, in_situ_quant=quantize, token_source="none")
    return target


def _events(runner: Any, body: dict[str, Any]) -> Iterator[dict[str, Any]]:
    from mistralrs import ChatCompletionRequest

    options: dict[str, Any] = {
        name: body[name] for name in ("max_tokens", "temperature", "top_p") if name in body
    }
    options["repetition_penalty"] = body.get("repeat_penalty")
    if shape := body.get("response_format"):
        options |= {"grammar": json.dumps(shape["json_schema"]["schema"]), "grammar_type": "json_schema"}
    try:
        request = ChatCompletionRequest(
            body["messages"], "default", stream=True, enable_thinking=False, **options
        )
        for chunk in runner.send_chat_completion_request(request):
            choice = chunk.choices[0]
            delta = {"content": choice.delta.content}
            yield {"choices": [{"delta": delta, "finish_reason": choice.finish_reason}]}
    except ValueError as error:
        yield {"error": {"message": str(error).strip().partition("\n")[0]}}  # A backtrace may follow.


def serve(path: str, access: child.Access, **_: object) -> None:
    """Serves just enough of OpenAI's protocol for the daemon, on a loopback port."""
    require_installed()
    from mistralrs import Runner, Which

    which: Any = Which.Plain(model_id=path, from_uqff=sorted(map(str, Path(path).glob("*.uqff"))) or None)
    runner = Runner(which, max_seqs=1, prefix_cache_n=2, token_source="none")

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def parse_request(self) -> bool:
            return super().parse_request() and hmac.compare_digest(
                self.headers.get("Authorization", "").encode(), f"Bearer {access['key']}".encode()
            )

        def _begin(self, content_type: str) -> None:
            self.send_response(200)
            self.send_header("Content-Type", content_type)
            self.end_headers()

        def do_GET(self) -> None:
            self._begin("application/json")
            window = {"n_ctx": runner.max_sequence_length()}
            self.wfile.write(json.dumps({"default_generation_settings": window}).encode())

        def do_POST(self) -> None:
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            with suppress(ConnectionError):  # The reply was stopped.
                self._begin("text/event-stream")
                for event in _events(runner, body):
                    self.wfile.write(f"data: {json.dumps(event)}\n\n".encode())

    server = HTTPServer(("127.0.0.1", 0), Handler)
    child.report(url=f"http://127.0.0.1:{server.server_port}")
    server.serve_forever()


if __name__ == "__main__":
    child.run(serve)
