"""A conversation of ChatGPT's export: a tree, of which one branch is live."""

import json
import re
from contextlib import suppress
from typing import Annotated, Any

from pydantic import AliasChoices, AliasPath, Field

from clankad.archive.formats.items import (
    MACHINERY,
    OTHER_BRANCH,
    Broken,
    Items,
    Json,
    Lenient,
    Lower,
    Message,
    Skipped,
    Time,
    dated,
    newest_leaf,
    path_to,
)
from clankad.text.words import whole

# A mark is a kind and its arguments. The last two characters enclose real prose.
_MARK = re.compile("\ue200([^\ue200\ue201]*)\ue201|【[^【】†]*†[^【】]*】|[\ue203\ue204]")
_LINKS = ("url", "link", "link_title", "video")


def _visible_words(mark: re.Match[str]) -> str:
    """An entity shows its name, and a link its label. Citations and widgets show no words of the sentence."""
    kind, _, arguments = (mark[1] or "").partition("\ue202")
    first = arguments.partition("\ue202")[0]
    if kind.endswith("entity"):
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            found = json.loads(first)
            return whole(found["name"] if isinstance(found, dict) else found[1])
    return first if kind in _LINKS else ""


class _Message(Lenient):
    id: str | None = None
    role: Annotated[str, Lower] = Field(validation_alias=AliasPath("author", "role"))
    recipient: str | None = None
    create_time: Time = None
    kind: str = Field("text", validation_alias=AliasPath("content", "content_type"))
    parts: list[Any] | None = Field(None, validation_alias=AliasPath("content", "parts"))
    hidden: bool | None = Field(
        None, validation_alias=AliasPath("metadata", "is_visually_hidden_from_conversation")
    )

    @property
    def is_talk(self) -> bool:
        shown = self.recipient in (None, "all") and not self.hidden
        return shown and self.role in ("user", "assistant") and self.kind in ("text", "multimodal_text")

    @property
    def text(self) -> str:
        # Of the objects, only a voice chat's transcription has text.
        parts = (whole(each.get("text") if isinstance(each, dict) else each) for each in self.parts or [])
        return _MARK.sub(_visible_words, "\n".join(filter(None, parts)))


class _Node(Lenient):
    parent: str | None = None
    message: _Message | None = None


class _Conversation(Lenient):
    id: str | None = Field(None, validation_alias=AliasChoices("conversation_id", "id"))
    title: Any = None
    gizmo_id: str | None = None
    current_node: str | None = None
    is_do_not_remember: bool | None = None
    mapping: dict[str, _Node]


def recognises(found: Json) -> bool:
    return "mapping" in found or "current_node" in found


def read(found: Json) -> Items:
    talk = _Conversation.model_validate(found)
    said = {key: node.message for key, node in talk.mapping.items() if node.message}
    if talk.is_do_not_remember:
        yield Skipped("marked not to be remembered", len(said))
        return
    parents = {key: node.parent for key, node in talk.mapping.items()}
    times: dict[str, object] = {
        key: node.message and node.message.create_time for key, node in talk.mapping.items()
    }
    path = path_to(
        talk.current_node if talk.current_node in parents else newest_leaf(parents, times), parents
    )
    if path and parents[path[0]] in parents:
        yield Broken("its messages form a loop", conversation=whole(talk.title) or whole(talk.id) or None)
        return
    live = [key for key in path if key in said]
    yield Skipped(OTHER_BRANCH, len(said) - len(live))
    project = (
        talk.gizmo_id if (talk.gizmo_id or "").startswith("g-p-") else None
    )  # Any other is a custom GPT.
    for key in live:
        if not (message := said[key]).is_talk:
            yield Skipped(MACHINERY)
            continue
        (at, remarks), by_user = dated(message.create_time), message.role == "user"
        yield from remarks
        yield Message(
            "chatgpt",
            whole(talk.id or f"{whole(talk.title)} {found.get('create_time')}"),
            "user" if by_user else "assistant",
            message.text,
            id=whole(message.id or key),
            speaker=None if by_user else "ChatGPT",
            at=at,
            title=whole(talk.title) or None,
            project=whole(project) or None,
        )
