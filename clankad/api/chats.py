"""These routes list and rename a companion's chats, and find a place in one."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import Field

from clankad.api.auth import CompanionDep, needs
from clankad.api.common_models import Page, Paging, WhichChat
from clankad.api.turns import AnyChatName
from clankad.clock import at_utc_offset
from clankad.errors import BadInput
from clankad.memory import chat_list, unprompted
from clankad.memory.chat_list import ListedChat
from clankad.memory.transcript import Turn
from clankad.text.past_times import parse_period

router = APIRouter(prefix="/v1/companions/{id}/chats", tags=["chat"])


class ChatTitle(WhichChat):
    title: str = Field(max_length=200, description="If it is empty, the chat is known by how it starts.")


@router.get("", summary="List the chats, the latest first", **needs("read"))
async def list_chats(
    companion: CompanionDep,
    paging: Paging,
    query: Annotated[str, Query(max_length=200, description="Part of a title.")] = "",
    name: Annotated[str | None, Query(max_length=300, description="Only this chat.")] = None,
) -> Page[ListedChat]:
    return paging.page_of_list(await companion.vault.read(chat_list.list_all, query.strip(), name))


@router.post("/rename", summary="Give a chat a title", **needs("write"))
async def rename_chat(companion: CompanionDep, body: ChatTitle) -> ListedChat:
    return await companion.vault.write(chat_list.rename, body.conversation, companion.redact(body.title))


@router.post("/read", summary="Mark a chat as read", status_code=204, **needs("chat"))
async def mark_chat_read(companion: CompanionDep, body: WhichChat | None = None) -> None:
    await companion.vault.write(unprompted.mark_read, body.conversation if body else None)


@router.get("/day", summary="Find a chat's first message from some day on", **needs("read"))
async def find_day(
    companion: CompanionDep,
    day: Annotated[str, Query(min_length=1, max_length=100)],
    conversation: AnyChatName = None,
    utc_offset: Annotated[int | None, Query(ge=-1080, le=1080)] = None,
) -> Turn:
    since, _ = parse_period(day, None, at_utc_offset(companion.shared.clock(), utc_offset))
    if since is None:
        raise BadInput("Name a day.")
    return await companion.vault.read(chat_list.first_message_since, conversation, since)


@router.get("/unprompted", summary="List what it wrote first in a chat, newest first", **needs("read"))
async def list_unprompted(
    companion: CompanionDep, paging: Paging, conversation: AnyChatName = None
) -> Page[Turn]:
    rows = await companion.vault.read(unprompted.page, conversation, paging.after, paging.fetch_limit)
    return paging.page(rows)
