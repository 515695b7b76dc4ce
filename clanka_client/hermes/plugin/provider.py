"""The base of both kinds of provider. It starts the daemon, and offers a few of its routes as tools."""

import json
import sys
from dataclasses import dataclass
from typing import Any

from agent.memory_provider import MemoryProvider

from .daemon import Daemon, Json, Refused


@dataclass(frozen=True)
class Tool:
    route: str
    description: str
    arguments: dict[str, str]  # Each is text, and required.
    result_keys: tuple[str, ...] = ()  # For a list: the keys of an item that the model gets.

    def schema(self, name: str) -> Json:
        properties = {key: {"type": "string", "description": text} for key, text in self.arguments.items()}
        parameters = {"type": "object", "properties": properties, "required": list(self.arguments)}
        return {"name": name, "description": self.description, "parameters": parameters}


def warn(error: object) -> None:
    # Hermes only logs a provider's errors, and a memory that is down must not look like one that is empty.
    print(f"Clanka: {error}", file=sys.__stderr__)


class Provider(MemoryProvider):  # type: ignore[misc]
    name = "clanka"

    def __init__(self, daemon: Daemon, tools: dict[str, Tool]) -> None:
        self.daemon, self._tools = daemon, tools

    def is_available(self) -> bool:
        return True

    def initialize(self, session_id: str, **_: Any) -> None:
        try:
            self.daemon.start()
        except (Refused, OSError) as error:
            warn(error)

    def get_tool_schemas(self) -> list[Json]:
        return [tool.schema(name) for name, tool in self._tools.items()]

    def handle_tool_call(self, tool_name: str, args: Json, **_: Any) -> str:
        tool = self._tools[tool_name]
        if missing := [key for key in tool.arguments if not args.get(key)]:
            problem = f"Nothing was done. These arguments are missing: {', '.join(missing)}."
            return json.dumps({"error": problem})
        try:
            answer = self.daemon.call(tool.route, {key: args[key] for key in tool.arguments})
        except Refused as error:
            return json.dumps({"error": str(error)})
        if tool.result_keys:
            answer = {"found": [{key: item[key] for key in tool.result_keys} for item in answer["items"]]}
        return json.dumps(answer, ensure_ascii=False)
