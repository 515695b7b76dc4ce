"""Records one real request and answer of each operation, for the spec. Usage: make examples"""

import json
import re
import tempfile
from pathlib import Path
from typing import Any

import httpx

from clanka_common.home import Home
from scripts.generate import EXAMPLES
from tests.scripted import ScriptedModel
from tests.spec import operation_of
from tests.tour import Tour, body_of
from tests.world import World

LONGEST_TEXT, MOST_ITEMS = 400, 3


def _shortened(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _shortened(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_shortened, value[:MOST_ITEMS]))
    return value[:LONGEST_TEXT] + "…" if isinstance(value, str) and len(value) > LONGEST_TEXT else value


def _example(response: httpx.Response, operation: dict[str, Any]) -> dict[str, Any]:
    request = response.request
    sent = dict(zip(operation["path"].split("/"), request.url.path.split("/"), strict=True))
    sent = {name.strip("{}"): value for name, value in sent.items() if "{" in name} | dict(request.url.params)
    sent |= {name: value for name, value in request.headers.items() if name == "clanka-passphrase"}
    is_text = {
        each["name"]: each["schema"].get("type") in ("string", None)
        for each in operation.get("parameters", [])
    }
    upload = request.content.decode() if request.content[:1] == b"{" else None
    return {
        "parameters": {name: value if is_text[name] else json.loads(value) for name, value in sent.items()},
        "body": body_of(request) or upload,
        "status": response.status_code,
        "answer": _shortened(body_of(response)),
    }


def record(folder: Path) -> str:
    world = World(Home.at(folder / "clanka"), ScriptedModel())
    (folder / "shop").mkdir()
    world.start()
    try:
        examples: dict[str, Any] = {}
        for response in Tour(world, folder / "shop").run():
            operation = operation_of(response.request)
            examples.setdefault(operation["operationId"], _example(response, operation))
    finally:
        world.stop()
    text = json.dumps(examples, indent=1, sort_keys=False)
    text = text.replace(str(folder), "/home/you").replace(world.model.url, "http://127.0.0.1:11434/v1")
    text = text.replace("scripted", "some-model").replace(world.client.url, "http://127.0.0.1:7437")
    # So that nothing in the repository looks like a live key.
    return re.sub(
        r"[0-9a-f]{28,}|(?<=link=)[\w-]+|(?<=\"code\": \")[\w-]{32}", lambda found: "0" * len(found[0]), text
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        EXAMPLES.write_text(record(Path(temporary)) + "\n", encoding="utf-8")
