"""An OpenAI-compatible server on loopback that answers from a script and keeps what it was sent."""

import json
import re
import select
import threading
import time
from collections import deque
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from clankad.text.words import is_question, is_small_talk

HANG = object()  # In a stream: send nothing more until the client hangs up.
KINDS = {  # By the name of the schema that is asked for.
    "claims": "reflect",
    "quotes": "pick",
    "compare": "compare",
    "confirm": "confirm",
    "forget": "forget",
    "episode": "sleep",
    "summary": "summarize",
    "sleep": "drift",
    "consolidate": "consolidate",
    "waking": "wake",
    "reminders": "remind",
    "birthday": "birthday",
    "story": "story",
    "scene": "scene",
    "chapter": "chapter",
}
DONE = "data: [DONE]\n\n"


def frame(content=None, finish=None, **delta):
    choice = {"index": 0, "delta": {"content": content, **delta}, "finish_reason": finish}
    return f"data: {json.dumps({'choices': [choice]})}\n\n"


def usage(prompt_tokens):
    return f"data: {json.dumps({'choices': [], 'usage': {'prompt_tokens': prompt_tokens}})}\n\n"


def stream(*pieces, finish="stop"):
    return [*map(frame, pieces), frame(finish=finish), DONE]


def calls(name, /, **arguments):
    call = {"index": 0, "id": f"call_{name}", "function": {"name": name, "arguments": json.dumps(arguments)}}
    return [frame(tool_calls=[call]), frame(finish="tool_calls"), DONE]


@dataclass
class Status:
    code: int
    body: object = "no"
    headers: dict = field(default_factory=dict)


def kind_of(request):
    if "response_format" not in request:  # A server may refuse schemas.
        last = str(request["messages"][-1]["content"])
        if "Describe this picture" in last:
            return "caption"
        last = last[last.rfind("[Notes]") :] if last.startswith("## Taking notes") else last
        starts = {"[Notes] Old notes": "compare", "[Notes] Old note": "confirm", "[Notes]": "reflect"}
        return next((kind for start, kind in starts.items() if last.startswith(start)), "chat")
    return KINDS.get(request["response_format"]["json_schema"]["name"], "chat")


def asked_of(request):
    """The keys that the answer must have, each with its schema."""
    return (
        request["response_format"]["json_schema"]["schema"]["properties"]
        if "response_format" in request
        else {}
    )


def for_each(answer):
    return lambda request: json.dumps(dict.fromkeys(asked_of(request), answer))


def offered(request):
    """The user's new sentences, by their numbers."""
    its = request["messages"][-1]["content"].rpartition("User: (1) ")[2].partition("\n")[0]
    return {int(number): text for number, text in re.findall(r"\((\d+)\) (.*?)(?= \(\d+\) |$)", f"(1) {its}")}


def old_notes(schema):
    return list(schema["old"]["properties"]) if "old" in schema else []


def verdicts(schema, otherwise="still true", **pieces):
    """`no_longer_true="Leeds"` is the verdict on each old note that has that piece, or one of a list of them."""
    found = dict.fromkeys(old_notes(schema), otherwise)
    for verdict, its in pieces.items():
        for piece in [its] if isinstance(its, str) else its:
            found |= {note: verdict.replace("_", " ") for note in found if piece in note}
    return found


def judges(otherwise="still true", **pieces):
    return lambda request: json.dumps({"old": verdicts(asked_of(request), otherwise, **pieces)})


def proposal(quote, note="", kind="fact", lasting=True, about=()):
    """A claim from the sentence that holds `quote`. Without a note, the quote is the note."""
    kinds = {"thread": "plan", "fact": "fact" if lasting else "event"}
    return {"quote": quote, "note": note or quote, "kind": kinds.get(kind, kind), "about": list(about)}


def someone(name="", nickname="", *, relation="", type="person"):
    """An item of a claim's `about`."""
    return {"name": name, "nickname": nickname, "relation": relation, "type": type}


def keeps(*proposals, own=(), tone="sincere", request="none", level="normal", mood="neutral", **pieces):
    """An answer of the extractor. `own` are claims from the reply; for `pieces` see `verdicts`."""
    wish = request

    def answer(request):
        said = offered(request)

        def number(quote):
            return next((n for n, text in said.items() if quote in text or text in quote), 99)

        facts = [
            {
                "note": each["note"],
                "from": number(each["quote"]),
                "kind": each["kind"],
                "about": each.get("about", []),
            }
            for each in proposals
        ]
        return json.dumps(
            {
                "user": {"tone": tone, "facts": facts},
                "my_reply": {"notes": [{"note": each["note"], "kind": each["kind"]} for each in own]},
                "old": verdicts(asked_of(request), **pieces),
                "request": wish,
                "weight": level,
                "mood": mood,
            }
        )

    return answer


def keeps_first(note):
    """For a test that needs the answer as text: that note, from the first sentence."""
    return json.dumps({"user": {"tone": "sincere", "facts": [{"note": note, "from": 1, "kind": "fact"}]}})


NOTHING = '{"user": {"tone": "filler", "facts": []}}'


def keep_all_and(lasting=True, **more):
    """Every statement of the user's, in their words."""

    def answer(request):
        said = [text for text in offered(request).values() if not (is_small_talk(text) or is_question(text))]
        return keeps(*(proposal(text, lasting=lasting) for text in said), **more)(request)

    return answer


keep_everything = keep_all_and()


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self, status):
        body = (status.body if isinstance(status.body, str) else json.dumps(status.body)).encode()
        self.send_response(status.code)
        for name, value in {
            "Content-Type": "application/json",
            "Content-Length": len(body),
            **status.headers,
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        try:
            self.wfile.write(body)
        except ConnectionError:
            self.server.model.hung_up.set()

    def do_GET(self):
        model = self.server.model
        model.authorizations.append(self.headers["Authorization"])
        if any(self.headers[name] != value for name, value in model.wanted_headers.items()):
            return self.answer(Status(401))
        return self.answer(Status(200, model.pages[self.path]) if self.path in model.pages else Status(404))

    def embed(self, texts):
        model = self.server.model
        model.embedded += texts
        found = model.embed(texts)
        if not isinstance(found, Status):  # Backwards, since only `index` says which is which.
            found = Status(
                200, {"data": [{"index": n, "embedding": each} for n, each in enumerate(found)][::-1]}
            )
        self.answer(found)

    def do_POST(self):
        model = self.server.model
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        model.authorizations.append(self.headers["Authorization"])
        if self.path.endswith("/embeddings"):
            return self.embed(request["input"])
        model.requests.append(request)
        kind = kind_of(request)
        answer = model.guard(request) or (
            model.script[kind].popleft() if model.script[kind] else model.default[kind]
        )
        answer = answer(request) if callable(answer) else answer
        if isinstance(answer, Status):
            return self.answer(answer)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        try:
            for piece in stream(answer[:7], answer[7:]) if isinstance(answer, str) else answer:
                if piece is HANG:
                    model.hanging.set()
                    select.select([self.connection], [], [], 60)
                    model.hung_up.set()
                elif isinstance(piece, float):
                    time.sleep(piece)
                elif isinstance(piece, threading.Event):
                    piece.wait(60)
                else:
                    self.wfile.write(piece.encode())
        except ConnectionError:
            model.hung_up.set()
        return None


class ScriptedModel:
    """An answer is text, a list of raw pieces, a Status, or a function of the request that gives one."""

    def __init__(self):
        self.requests, self.authorizations = [], []
        self.script = {kind: deque() for kind in ("chat", "caption", *KINDS.values())}
        self.default = {
            "chat": "I hear you.",
            "reflect": NOTHING,
            "pick": '{"quotes": []}',
            "compare": judges(),
            "confirm": '{"stopped_being_true": "yes"}',
            "forget": judges("keep"),
            "sleep": '{"diary": "We talked, and I was glad."}',
            "summarize": '{"diary": "It was a full time."}',
            "drift": for_each("It was all quite different."),
            "consolidate": for_each({"card": "self"}),
            "wake": '{"fragments": []}',
            "remind": '{"reminders": []}',
            "birthday": '{"note": 0}',
            "story": '{"notes": []}',
            "scene": '{"summary": "They played."}',
            "chapter": '{"summary": "They played on."}',
            "caption": "A green square.",
        }
        self.pages = {"/v1/models": {"data": [{"id": "scripted"}]}}
        self.wanted_headers = {}
        self.embed, self.embedded = lambda texts: Status(404), []
        self.guard = lambda request: None
        self.hanging, self.hung_up = threading.Event(), threading.Event()
        self.port = 0
        self.start()

    def start(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", self.port), Handler)
        self._server.model, self._server.block_on_close = self, False
        self.port = self._server.server_port
        self.url = f"http://127.0.0.1:{self.port}/v1"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        self._server.shutdown()
        self._server.server_close()

    def will(self, kind, *answers):
        self.script[kind].extend(answers)

    def sent(self, kind):
        return [request for request in self.requests if kind_of(request) == kind]

    @property
    def last_chat(self):
        return self.sent("chat")[-1]["messages"]

    @property
    def everything(self):
        return json.dumps(self.requests, ensure_ascii=False)
