"""A conversation of Claude's export: a list, in newer exports with its abandoned branches."""

import re
from typing import Annotated, Any

from pydantic import AliasChoices, AliasPath, Field

from clankad.archive.formats.items import (
    MACHINERY,
    OTHER_BRANCH,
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
    text_of,
)
from clankad.text.words import whole

_PLACEHOLDER = re.compile(
    r"(?:```\s?)?This block is not supported on your current device yet\.(?:\s?```)?\n*"
)


def _is_pasted(attachment: Json) -> bool:
    """Claude turns a long paste into an attachment, with no name or with one that it makes up."""
    return re.fullmatch(r"(?:paste(?:-\d+)?\.txt)?", whole(attachment.get("file_name"))) is not None


class _Message(Lenient):
    uuid: str | None = None
    parent_message_uuid: str | None = None
    sender: Annotated[str, Lower]
    created_at: Time = None
    text: Any = None
    content: Any = None
    attachments: Any = None

    @property
    def files(self) -> list[Json]:
        return (
            [each for each in self.attachments if isinstance(each, dict)]
            if isinstance(self.attachments, list)
            else []
        )

    @property
    def words(self) -> str:
        """`text` is all blocks run together, so it stands in for them only where none is of another kind."""
        blocks = self.content if isinstance(self.content, list) else []
        is_all_text = all(isinstance(each, dict) and each.get("type") == "text" for each in blocks)
        typed = text_of(self.content).strip() or (whole(self.text) if is_all_text else "")
        pasted = [whole(each.get("extracted_content")) for each in self.files if _is_pasted(each)]
        return "\n\n".join(filter(None, (*pasted, _PLACEHOLDER.sub("", typed).strip())))


class _Conversation(Lenient):
    uuid: str
    name: Any = None
    project: str | None = Field(
        None, validation_alias=AliasChoices(AliasPath("project", "name"), "project_uuid")
    )
    current_leaf_message_uuid: str | None = None
    chat_messages: list[_Message]


def recognises(found: Json) -> bool:
    return "chat_messages" in found


def _live(talk: _Conversation) -> list[_Message]:
    by_id = {each.uuid: each for each in talk.chat_messages if each.uuid}
    parents = {key: each.parent_message_uuid for key, each in by_id.items()}
    if not any(parent in by_id for parent in parents.values()):
        return talk.chat_messages
    leaf = talk.current_leaf_message_uuid
    if leaf not in by_id:
        leaf = newest_leaf(parents, {key: each.created_at for key, each in by_id.items()})
    return [by_id[key] for key in path_to(leaf, parents)]


def read(found: Json) -> Items:
    talk = _Conversation.model_validate(found)
    live = _live(talk)
    yield Skipped(OTHER_BRANCH, len(talk.chat_messages) - len(live))
    for message in live:
        if message.sender not in ("human", "user", "assistant"):
            yield Skipped(MACHINERY)
            continue
        (at, remarks), by_user = dated(message.created_at), message.sender != "assistant"
        yield from remarks
        if attached := sum(not _is_pasted(each) for each in message.files):
            yield Skipped("attached files", attached)
        yield Message(
            "claude",
            whole(talk.uuid),
            "user" if by_user else "assistant",
            message.words,
            id=whole(message.uuid) or None,
            speaker=None if by_user else "Claude",
            at=at,
            title=whole(talk.name) or None,
            project=whole(talk.project) or None,
        )
