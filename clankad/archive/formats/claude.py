"""Reads a conversation from Claude's export: a list of messages, which in newer exports has abandoned branches too."""

import re
from typing import Annotated, Any

from pydantic import AliasChoices, AliasPath, Field

from clankad.archive.formats import items
from clankad.archive.formats.items import Items, Json, Message, Skipped
from clankad.text.words import valid_unicode

_PLACEHOLDER = re.compile(
    r"(?:```\s?)?This block is not supported on your current device yet\.(?:\s?```)?\n*"
)


def _is_pasted(attachment: Json) -> bool:
    """Return whether an attachment is a long paste, to which Claude gives no name or a made-up one."""
    return re.fullmatch(r"(?:paste(?:-\d+)?\.txt)?", valid_unicode(attachment.get("file_name"))) is not None


class _Message(items.LenientModel):
    uuid: str | None = None
    parent_message_uuid: str | None = None
    sender: Annotated[str, items.Lowercased]
    created_at: items.Time = None
    text: Any = None
    content: Any = None
    attachments: Any = None

    @property
    def files(self) -> list[Json]:
        attachments = self.attachments if isinstance(self.attachments, list) else []
        return [each for each in attachments if isinstance(each, dict)]

    @property
    def full_text(self) -> str:
        blocks = self.content if isinstance(self.content, list) else []
        is_all_text = all(isinstance(each, dict) and each.get("type") == "text" for each in blocks)
        # `text` is all blocks run together, so it can replace them only if every block is text.
        typed = items.content_text(self.content).strip() or (valid_unicode(self.text) if is_all_text else "")
        pasted = [valid_unicode(each.get("extracted_content")) for each in self.files if _is_pasted(each)]
        return "\n\n".join(filter(None, (*pasted, _PLACEHOLDER.sub("", typed).strip())))


class _Conversation(items.LenientModel):
    uuid: str
    name: Any = None
    project: str | None = Field(
        None, validation_alias=AliasChoices(AliasPath("project", "name"), "project_uuid")
    )
    current_leaf_message_uuid: str | None = None
    chat_messages: list[_Message]


def recognises(record: Json) -> bool:
    return "chat_messages" in record


def _live_branch(conversation: _Conversation) -> list[_Message]:
    by_id = {each.uuid: each for each in conversation.chat_messages if each.uuid}
    parents = {key: each.parent_message_uuid for key, each in by_id.items()}
    if not any(parent in by_id for parent in parents.values()):
        return conversation.chat_messages
    leaf = conversation.current_leaf_message_uuid
    if leaf not in by_id:
        leaf = items.newest_leaf(parents, {key: each.created_at for key, each in by_id.items()})
    return [by_id[key] for key in items.path_to(leaf, parents)]


def read(record: Json) -> Items:
    conversation = _Conversation.model_validate(record)
    live = _live_branch(conversation)
    yield Skipped(items.OTHER_BRANCH, len(conversation.chat_messages) - len(live))
    for message in live:
        if message.sender not in ("human", "user", "assistant"):
            yield Skipped(items.NOT_CHAT)
            continue
        by_user = message.sender != "assistant"
        at, remarks = items.split_time(message.created_at)
        yield from remarks
        if attached := [each for each in message.files if not _is_pasted(each)]:
            yield Skipped("attached files", len(attached))
        yield Message(
            "claude",
            valid_unicode(conversation.uuid),
            "user" if by_user else "assistant",
            message.full_text,
            id=valid_unicode(message.uuid) or None,
            speaker=None if by_user else "Claude",
            at=at,
            title=valid_unicode(conversation.name) or None,
            project=valid_unicode(conversation.project) or None,
        )
