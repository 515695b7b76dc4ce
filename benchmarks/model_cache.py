"""A proxy that saves a model server's answers by request, so that a slow benchmark can be stopped and resumed."""

import hashlib
import json
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx


@contextmanager
def cached(url: str, folder: Path, seconds: list[float]) -> Iterator[str]:
    """Gives the proxy's base URL. `seconds` gains the time that each answer took when it was first made."""
    folder.mkdir(parents=True, exist_ok=True)

    class Handler(BaseHTTPRequestHandler):
        def log_message(self, *_: object) -> None:
            pass

        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["Content-Length"]))
            file, status = folder / f"{hashlib.sha256(body).hexdigest()[:32]}.json", 200
            if file.exists():
                saved = json.loads(file.read_bytes())
            else:
                headers = {
                    name: self.headers[name]
                    for name in ("Authorization", "Content-Type")
                    if self.headers[name]
                }
                started = time.monotonic()
                answer = httpx.post(f"{url}/chat/completions", content=body, headers=headers, timeout=None)
                status = answer.status_code
                saved = {
                    "request": json.loads(body),
                    "answer": answer.text,
                    "type": answer.headers["Content-Type"],
                    "seconds": time.monotonic() - started,
                }
                if answer.is_success:
                    file.write_text(json.dumps(saved))
            seconds.append(saved["seconds"])
            self.send_response(status)
            self.send_header("Content-Type", saved["type"])
            self.end_headers()
            self.wfile.write(saved["answer"].encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()
