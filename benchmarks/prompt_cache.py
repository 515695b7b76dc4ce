"""How many prompt tokens a one-slot llama.cpp server reads afresh each turn, by its own count.

Usage: python -m benchmarks.prompt_cache http://127.0.0.1:8080
"""

import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx

from benchmarks.rig import temporary_home, wait_for_embedder, wait_for_jobs
from clanka_client.client import Client

HOBBIES = """bees chess pottery rowing ferns jazz baking trams comets knitting fencing maps owls tango
sailing cider fossils origami archery radio""".split()


def relay(upstream: str, seen: list[tuple[bool, int, int]]) -> ThreadingHTTPServer:
    """Passes requests on, and notes (is a reflection, tokens cached, tokens read) from each answer."""

    class Relay(BaseHTTPRequestHandler):
        def log_message(self, *_: object) -> None:
            pass

        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            answer = httpx.post(upstream + self.path, json=request, timeout=None, trust_env=False)
            frames = [json.loads(line[6:]) for line in answer.text.split("\n") if line.startswith("data: {")]
            timings = [frame["timings"] for frame in frames if "timings" in frame][-1]
            seen.append(("response_format" in request, timings["cache_n"], timings["prompt_n"]))
            self.send_response(answer.status_code)
            self.end_headers()
            self.wfile.write(answer.content)

    server = ThreadingHTTPServer(("127.0.0.1", 0), Relay)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server


def main(upstream: str) -> None:
    seen: list[tuple[bool, int, int]] = []
    url = f"http://127.0.0.1:{relay(upstream, seen).server_port}/v1"
    model = {"base_url": url, "model": "local", "context_window": 4096, "max_reply_tokens": 40}
    with temporary_home(model=model) as home:
        client = Client.local(home)
        nova = client.companion(client.create("Nova")["id"])
        wait_for_embedder(client)
        for number, hobby in enumerate(HOBBIES, 1):
            seen.clear()
            turn = nova.say(f"I have always had a soft spot for {hobby}.")["message_turn"] or 0
            wait_for_jobs(nova)
            parts = [
                f"{'reflection' if kind else 'chat'} read {read} of {cached + read}"
                for kind, cached, read in seen
            ]
            print(f"turn {number}: {', '.join(parts)}", flush=True)
        for hint in (None, "shorter"):
            seen.clear()
            nova.regenerate(turn, hint)
            wait_for_jobs(nova)
            _, cached, read = seen[0]
            print(f"regenerated with the hint {hint}: read {read} of {cached + read}")


if __name__ == "__main__":
    main(sys.argv[1])
