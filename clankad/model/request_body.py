"""Builds the body of a request for one server, without the parts that it has refused."""

import json
import re
from collections.abc import Set
from typing import Any, NamedTuple

from clankad.model.request import Message, Request, merge_same_role
from clankad.model.response_parsing import ServerRefusal
from clankad.model.servers import SERVERS

Body = dict[str, Any]
# These schema keywords keep a small model's answer short, but strict modes refuse many of them.
LIMIT_KEYWORDS = ("maxLength", "minLength", "maxItems", "minItems", "maximum", "minimum", "pattern")
EFFORTS = ("none", "low")  # A structured answer asks for the first reasoning effort that the model accepts.
_REQUIRED = ("model", "messages", "stream")
_TOOL_OPTIONS = ("tool_choice", "parallel_tool_calls")


class RefusedOption(NamedTuple):
    option: str
    value: object = None  # Identifies the value that was refused. None means any value.


SYSTEM_ROLE = RefusedOption("system")
SCHEMA_LIMITS = RefusedOption("schema limits")
OLD_LIMIT_NAME = RefusedOption("max_tokens")


def _without_keywords(keywords: tuple[str, ...], schema: Any) -> Any:
    if isinstance(schema, list):
        return [_without_keywords(keywords, each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    # A property may have any name, but its value is a schema and never a limit.
    return {
        key: _without_keywords(keywords, value)
        for key, value in schema.items()
        if key not in keywords or isinstance(value, dict)
    }


def _key(request: Request, option: str, value: Any) -> RefusedOption:
    """Returns the key for a refusal of this value. Refusing one schema or app setting says nothing about the next."""
    if option == "response_format" and request.schema:
        return RefusedOption(option, request.schema["title"])
    if option == "stream_options" or (option == "temperature" and value <= 1):
        return RefusedOption(option)
    return RefusedOption(option, hash(json.dumps(value, sort_keys=True)))


def _to_drop(request: Request, option: str, value: Any, refusal: ServerRefusal) -> RefusedOption:
    """Returns what to stop sending. A higher reasoning effort is tried only if the server objected to the amount."""
    if option == "reasoning_effort" and request.schema and value not in refusal.body:
        return RefusedOption(option)
    return _key(request, option, value)


def _refused_by_wording(request: Request, body: Body, refusal: ServerRefusal) -> RefusedOption | None:
    """Finds the refused option when the server doesn't name it, by how known servers word their errors."""
    for server in SERVERS:
        for option, objection in server.refusal_patterns.items():
            if re.search(objection, refusal.body, re.IGNORECASE):
                if option in body:
                    return _to_drop(request, option, body[option], refusal)
                if option == SYSTEM_ROLE.option and body["messages"][0]["role"] == "system":
                    return SYSTEM_ROLE
    return None


class BodyBuilder:
    def __init__(self, model: str, *, local: bool) -> None:
        self.refused: set[RefusedOption] = set()
        self._model, self._local = model, local

    def _own_options(self, request: Request, refused: Set[RefusedOption]) -> Body:
        options: Body = {
            "stream_options": {"include_usage": True},
            "temperature": request.temperature,
            "max_completion_tokens" if OLD_LIMIT_NAME in refused else "max_tokens": request.max_tokens,
        }
        if request.tools:
            options["tools"] = request.tools
        if request.schema:
            dropped: tuple[str, ...] = () if self._local else ("maxLength",)
            if SCHEMA_LIMITS in refused:
                dropped = LIMIT_KEYWORDS
            schema = {"name": request.schema["title"], "strict": True}
            schema["schema"] = _without_keywords(dropped, request.schema)
            options["response_format"] = {"type": "json_schema", "json_schema": schema}
            efforts = [each for each in EFFORTS if _key(request, "reasoning_effort", each) not in refused]
            if self._local and efforts:
                options["reasoning_effort"] = efforts[0]
        return options

    def body(self, request: Request, suspected: Set[RefusedOption] = frozenset()) -> Body:
        """Builds the body, also without `suspected`. Once the server has accepted it, add those to `refused`."""
        refused, messages = self.refused | suspected, request.messages
        options = {
            option: value
            for option, value in (self._own_options(request, refused) | request.options).items()
            if _key(request, option, value) not in refused and RefusedOption(option) not in refused
        }
        if "tools" not in options:
            options = {option: value for option, value in options.items() if option not in _TOOL_OPTIONS}
        if SYSTEM_ROLE in refused and messages[0]["role"] == "system":
            messages = merge_same_role([Message(role="user", content=messages[0]["content"]), *messages[1:]])
        return {"model": self._model, "messages": request.full_messages or messages, "stream": True} | options

    def refused_option(self, request: Request, body: Body, refusal: ServerRefusal) -> RefusedOption | None:
        """Returns the part of `body` that the refusal objects to, if that can be told."""
        if refusal.status not in (400, 422, 500) and not (refusal.status == 404 and "tools" in body):
            return None
        if "max_tokens" in body and "max_completion_tokens" in refusal.body:
            return OLD_LIMIT_NAME
        sent = json.dumps(body.get("response_format"))
        if request.schema and any(f'"{each}":' in sent and each in refusal.body for each in LIMIT_KEYWORDS):
            return SCHEMA_LIMITS
        # If the refusal names two options, the app's is dropped first.
        options = [each for each in (*request.options, *body) if each in body and each not in _REQUIRED]
        for text in (refusal.parameter, refusal.message):
            for option in options:
                if re.search(rf"\b{option.replace('_', '[_ ]?')}\b", text, re.IGNORECASE):
                    return _to_drop(request, option, body[option], refusal)
        return _refused_by_wording(request, body, refusal)

    def allow_more_reasoning(self, request: Request) -> bool:
        """Raises the reasoning effort, since some models write nothing without it. Returns whether it was limited."""
        if effort := self.body(request).get("reasoning_effort"):
            self.refused.add(_key(request, "reasoning_effort", effort))
        return bool(effort)

    def has_refused(self, option: str) -> bool:
        return any(each.option == option for each in self.refused)
