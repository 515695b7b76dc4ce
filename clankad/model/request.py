"""Defines the request that every model backend takes, and the chunks that it streams back."""

import base64
from collections.abc import AsyncGenerator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Protocol

from typing_extensions import TypedDict  # Before Python 3.12, pydantic takes no other.


class Message(TypedDict):
    role: Literal["system", "user", "assistant"]
    content: str


@dataclass(frozen=True)
class Request:
    messages: list[Message]
    max_tokens: int
    temperature: float
    schema: dict[str, Any] | None = None
    # From a chat app, and only for a server: its settings, and the messages with their pictures and tool calls.
    options: dict[str, Any] = field(default_factory=dict)
    full_messages: list[dict[str, Any]] | None = None
    tools: Sequence[dict[str, Any]] = ()  # Clanka's own. They are left out for a server that refuses them.
    # Clanka cut it to fit the window. An app's own overflow says nothing of that size.
    is_fitted_to_window: bool = True
    has_app_limit: bool = False  # An app chose `max_tokens`, so it is not raised.


@dataclass(frozen=True)
class Usage:
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


@dataclass(frozen=True)
class Chunk:
    text: str = ""
    reasoning: str = ""
    finish: str | None = None
    usage: Usage | None = None
    tool_calls: Sequence[dict[str, Any]] = ()  # Fragments, which `assemble_tool_calls` assembles.
    is_prompt_progress: bool = False  # The model has read another part of the prompt.

    @property
    def has_content(self) -> bool:
        calls = (text for call in self.tool_calls for text in call["function"].values())
        return any(text and not text.isspace() for text in (self.text, self.reasoning, *calls))

    @property
    def size(self) -> int:
        """Roughly how much memory the chunk takes, in characters."""
        return len(self.text) + len(self.reasoning) + sum(len(str(call)) // 4 for call in self.tool_calls)


class Backend(Protocol):
    @property
    def name(self) -> str: ...

    def stream(self, request: Request) -> AsyncGenerator[Chunk, None]: ...

    async def window(self) -> int | None:
        """Returns the context window in tokens, if the model reports it."""

    def allow_more_reasoning(self, request: Request) -> bool:
        """Lets the model reason more from now on. Returns False if its reasoning was not being limited."""

    async def close(self) -> None: ...


def data_url(jpeg: bytes) -> str:
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"


def with_picture(request: Request, jpeg: bytes) -> Request:
    """Adds a picture to the last message, so that the server's cache of the earlier ones stays valid."""
    *earlier, last = map(dict, request.messages)
    picture = {"type": "image_url", "image_url": {"url": data_url(jpeg)}}
    parts = [{"type": "text", "text": last["content"]}, picture]
    return replace(request, full_messages=[*earlier, last | {"content": parts}])


def merge_same_role(messages: list[Message]) -> list[Message]:
    """Merges consecutive messages of the same role, which strict chat templates refuse."""
    joined: list[Message] = []
    for message in messages:
        if joined and joined[-1]["role"] == message["role"]:
            content = f"{joined.pop()['content']}\n\n{message['content']}"
            message = Message(role=message["role"], content=content)
        joined.append(message)
    return joined
