"""Reads a conversation from ChatGPT's export: a tree of messages, of which one branch is live."""

import json
import re
from contextlib import suppress
from typing import Annotated, Any

from pydantic import AliasChoices, AliasPath, Field

from clankad.archive.formats import items
from clankad.archive.formats.items import Broken, Items, Json, Message, Skipped
from clankad.text.words import valid_unicode

# A mark is a kind and its arguments. The last two characters enclose real prose.
_MARK = re.compile("\ue200([^\ue200\ue201]*)\ue201|【[^【】†]*†[^【】]*】|[\ue203\ue204]")
_LINKS = ("url", "link", "link_title", "video")


def _visible_words(mark: re.Match[str]) -> str:
    """Return the words that a mark shows: an entity's name, a link's label, and none for a citation or a widget."""
    kind, _, arguments = (mark[1] or "").partition("\ue202")
    first = arguments.partition("\ue202")[0]
    if kind.endswith("entity"):
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            found = json.loads(first)
            return valid_unicode(found["name"] if isinstance(found, dict) else found[1])
    return first if kind in _LINKS else ""


class _Message(items.LenientModel):
    id: str | None = None
    role: Annotated[str, items.Lowercased] = Field(validation_alias=AliasPath("author", "role"))
    recipient: str | None = None
    create_time: items.Time = None
    kind: str = Field("text", validation_alias=AliasPath("content", "content_type"))
    parts: list[Any] | None = Field(None, validation_alias=AliasPath("content", "parts"))
    hidden: bool | None = Field(
        None, validation_alias=AliasPath("metadata", "is_visually_hidden_from_conversation")
    )

    @property
    def is_chat(self) -> bool:
        is_visible = self.recipient in (None, "all") and not self.hidden
        return is_visible and self.role in ("user", "assistant") and self.kind in ("text", "multimodal_text")

    @property
    def text(self) -> str:
        # Of the objects, only a voice chat's transcription has text.
        parts = (each.get("text") if isinstance(each, dict) else each for each in self.parts or [])
        return _MARK.sub(_visible_words, "\n".join(filter(None, map(valid_unicode, parts))))


class _Node(items.LenientModel):
    parent: str | None = None
    message: _Message | None = None


class _Conversation(items.LenientModel):
    id: str | None = Field(None, validation_alias=AliasChoices("conversation_id", "id"))
    title: Any = None
    gizmo_id: str | None = None
    current_node: str | None = None
    is_do_not_remember: bool | None = None
    mapping: dict[str, _Node]


def recognises(record: Json) -> bool:
    return "mapping" in record or "current_node" in record


def read(record: Json) -> Items:
    chat = _Conversation.model_validate(record)
    messages = {key: node.message for key, node in chat.mapping.items() if node.message}
    if chat.is_do_not_remember:
        yield Skipped("marked not to be remembered", len(messages))
        return
    parents = {key: node.parent for key, node in chat.mapping.items()}
    times: dict[str, object] = dict.fromkeys(parents)
    times |= {key: message.create_time for key, message in messages.items()}
    leaf = chat.current_node if chat.current_node in parents else items.newest_leaf(parents, times)
    path = items.path_to(leaf, parents)
    if path and parents[path[0]] in parents:
        title = valid_unicode(chat.title) or valid_unicode(chat.id) or None
        yield Broken("its messages form a loop", conversation=title)
        return
    live = [key for key in path if key in messages]
    yield Skipped(items.OTHER_BRANCH, len(messages) - len(live))
    # An id without this prefix is that of a custom GPT.
    project = chat.gizmo_id if (chat.gizmo_id or "").startswith("g-p-") else None
    for key in live:
        if not (message := messages[key]).is_chat:
            yield Skipped(items.NOT_CHAT)
            continue
        by_user = message.role == "user"
        at, remarks = items.split_time(message.create_time)
        yield from remarks
        yield Message(
            "chatgpt",
            valid_unicode(chat.id or f"{valid_unicode(chat.title)} {record.get('create_time')}"),
            "user" if by_user else "assistant",
            message.text,
            id=valid_unicode(message.id or key),
            speaker=None if by_user else "ChatGPT",
            at=at,
            title=valid_unicode(chat.title) or None,
            project=valid_unicode(project) or None,
        )
