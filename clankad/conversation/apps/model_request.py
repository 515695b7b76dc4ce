"""Builds an app's model request: one system message, its history, and a last message with what changes."""

from collections.abc import Callable
from dataclasses import replace
from itertools import groupby

from sqlalchemy import Connection

from clankad.conversation.apps.app_request import CONTINUE_PROMPT, AppHistoryItem, AppRequest, Json
from clankad.intake.markers import OMITTED
from clankad.memory import app_chats
from clankad.memory.tombstones import Forgotten
from clankad.model.request import Message, merge_same_role
from clankad.recall import outdated

_GO_ON = "Go on from where that reply stopped."


def without_removed_text(db: Connection, request: AppRequest, chat: str | None) -> AppRequest:
    """Remove from the request what was erased, corrected, rolled back or dreamt here, unless said again since."""
    forgotten = Forgotten.load(db)
    unwanted = app_chats.hidden_texts(db, chat or "")
    # Replies that follow one another in the app are one turn here.
    by_role = groupby(request.history, lambda item: item.role)
    runs = [[item.text for item in run] for role, run in by_role if role == "assistant"]
    joined = {" ".join(run): run for run in runs if len(run) > 1}
    sent = (*joined, *(item.text for item in (*request.history, *request.after)))
    unwanted |= {text for text in sent if forgotten.blocks_in_chat(chat, text)}
    if unwanted:
        unwanted -= app_chats.live_among(db, chat or "", unwanted)
    unwanted |= {text for whole in unwanted & joined.keys() for text in joined[whole]}
    corrections = outdated.corrections_in(db, chat) if chat else {}

    def cleared(text: str) -> str:
        return "\n".join(OMITTED if forgotten.occurs_in(each) else each for each in text.split("\n"))

    def filtered(item: AppHistoryItem) -> AppHistoryItem:
        calls = [
            call | {"function": call["function"] | {"arguments": "{}"}}
            if forgotten.occurs_in(call["function"]["arguments"])
            else call
            for call in item.tool_fields.get("tool_calls", [])
        ]
        item = replace(item, tool_fields={"tool_calls": calls}) if calls else item
        if item.text in unwanted:
            return replace(item, text=OMITTED, media=[], added="")
        return replace(item, text=corrections.get(item.text, item.text), added=cleared(item.added))

    newest = request.newest
    newest_text = cleared(newest.text) if request.is_app_task else newest.text
    return replace(
        request,
        history=list(map(filtered, request.history)),
        after=request.after if forgotten.occurs_in(newest.text) else list(map(filtered, request.after)),
        system=cleared(request.system),  # An app's summary of the chat comes in one of these two.
        notes=cleared(request.notes),
        newest=replace(newest, text=newest_text, added=cleared(newest.added)),
    )


def redacted(safe: Callable[[str], str], request: AppRequest) -> AppRequest:
    """Apply `safe` to every text in the request."""

    def redact(item: AppHistoryItem) -> AppHistoryItem:
        return replace(item, text=safe(item.text), added=safe(item.added))

    return replace(
        request,
        system=safe(request.system),
        notes=safe(request.notes),
        history=list(map(redact, request.history)),
        newest=redact(request.newest),
        after=list(map(redact, request.after)),
    )


def items_to_send(request: AppRequest, last: str, halvings: int) -> list[AppHistoryItem]:
    """Return the messages to send, ending in `last`. The history is halved `halvings` times, to fit the window."""
    history = request.history[len(request.history) - (len(request.history) >> halvings) :]
    while halvings and history and history[0].role != "user":
        history = history[1:]
    partial = request.partial_reply is not None
    text = "\n\n".join(filter(None, ("" if partial else request.notes, request.newest.added, last))) or "…"
    history = [replace(item, text=f"{item.added}\n\n{item.text}") if item.added else item for item in history]
    items = [*history, replace(request.newest, text=text), *request.after]
    items = [replace(item, text=item.text_with_speaker) if item.speaker else item for item in items]
    if partial:
        notes = request.notes
        is_next_speaker = request.speaker and not request.asks_to_continue
        has_instruction = notes and (request.is_app_task or is_next_speaker or CONTINUE_PROMPT in notes)
        items.append(AppHistoryItem("user", notes if has_instruction else f"{notes}\n\n{_GO_ON}".lstrip()))
    # A strict template wants the user to begin, and the two to take turns.
    if items[0].role != "user":
        items.insert(0, AppHistoryItem("user", "…"))
    joined = []
    for (role, is_talk), group in groupby(items, lambda item: (item.role, item.is_dialogue)):
        run = list(group)
        if is_talk:
            media = [part for each in run for part in each.media]
            joined.append(AppHistoryItem(role, "\n\n".join(each.text for each in run), media))
        else:
            joined += run
    return joined


def as_text(system: str, items: list[AppHistoryItem]) -> list[Message]:
    """Return the messages as plain text, for a model that takes neither pictures nor tools."""
    messages = [
        Message(role="assistant" if item.role == "assistant" else "user", content=item.text or "…")
        for item in items
    ]
    return merge_same_role([Message(role="system", content=system), *messages] if system else messages)


def with_media_and_tools(system: str, items: list[AppHistoryItem]) -> list[Json] | None:
    """Return the messages with their pictures and tool calls, or None if they have only text."""
    if not any(item.media or item.tool_fields for item in items):
        return None
    messages: list[Json] = [{"role": "system", "content": system}] if system else []
    for item in items:
        content = [{"type": "text", "text": item.text}, *item.media] if item.media else item.text
        messages.append({"role": item.role, "content": content} | item.tool_fields)
    return messages
