"""What goes on to the model: one system message, the app's history, and a last message with what changes."""

from collections.abc import Callable
from dataclasses import replace
from itertools import groupby

from sqlalchemy import Connection

from clankad.conversation.apps.app_request import CONTINUE, AppHistoryItem, AppRequest, Json
from clankad.intake.markers import UNHEARD
from clankad.memory import app_chats, tombstones
from clankad.memory.tombstones import Forgotten
from clankad.model.request import Message, alternating
from clankad.recall import outdated

_GO_ON = "Go on from where that reply stopped."


def without_what_is_gone(db: Connection, incoming: AppRequest, chat: str | None) -> AppRequest:
    """The app still has what was erased, corrected, rolled back or dreamt here. Words said again since may stay."""
    forgotten = Forgotten(db, tombstones.listed(db))
    unwanted = app_chats.hidden_texts(db, chat or "")
    # Replies that follow one another in the app are one turn here.
    runs = [
        [line.text for line in run]
        for role, run in groupby(incoming.history, lambda line: line.role)
        if role == "assistant"
    ]
    joined = {" ".join(run): run for run in runs if len(run) > 1}
    sent = (*joined, *(line.text for line in (*incoming.history, *incoming.after)))
    unwanted |= {text for text in sent if forgotten.bars_in(chat, text)}
    if unwanted:
        unwanted -= app_chats.live_among(db, chat or "", unwanted)

    unwanted |= {text for whole in unwanted & joined.keys() for text in joined[whole]}

    corrections = outdated.corrections_in(db, chat) if chat else {}

    def cleared(text: str) -> str:
        return "\n".join(UNHEARD if forgotten.holds(each) else each for each in text.split("\n"))

    def without(line: AppHistoryItem) -> AppHistoryItem:
        calls = [
            call | {"function": call["function"] | {"arguments": "{}"}}
            if forgotten.holds(call["function"]["arguments"])
            else call
            for call in line.tool_fields.get("tool_calls", [])
        ]
        line = replace(line, tool_fields={"tool_calls": calls}) if calls else line
        if line.text in unwanted:
            return replace(line, text=UNHEARD, media=[], added="")
        return replace(line, text=corrections.get(line.text, line.text), added=cleared(line.added))

    return replace(
        incoming,
        history=list(map(without, incoming.history)),
        after=incoming.after if forgotten.holds(incoming.newest.text) else list(map(without, incoming.after)),
        system=cleared(incoming.system),  # An app's summary of the chat comes in one of these two.
        notes=cleared(incoming.notes),
        newest=replace(
            incoming.newest,
            text=cleared(incoming.newest.text) if incoming.is_chore else incoming.newest.text,
            added=cleared(incoming.newest.added),
        ),
    )


def through(safe: Callable[[str], str], incoming: AppRequest) -> AppRequest:
    history, [newest], after = (
        [replace(line, text=safe(line.text), added=safe(line.added)) for line in lines]
        for lines in (incoming.history, [incoming.newest], incoming.after)
    )
    return replace(
        incoming,
        system=safe(incoming.system),
        notes=safe(incoming.notes),
        history=history,
        newest=newest,
        after=after,
    )


def lines_for(incoming: AppRequest, last: str, dropped: int) -> list[AppHistoryItem]:
    """`dropped` is how often the history has been halved, to fit the window."""
    history = incoming.history[len(incoming.history) - (len(incoming.history) >> dropped) :]
    while dropped and history and history[0].role != "user":
        history = history[1:]
    partial = incoming.partial is not None
    text = "\n\n".join(filter(None, ("" if partial else incoming.notes, incoming.newest.added, last))) or "…"
    history = [replace(line, text=f"{line.added}\n\n{line.text}") if line.added else line for line in history]
    lines = [*history, replace(incoming.newest, text=text), *incoming.after]
    if partial:
        told = incoming.notes and (incoming.is_chore or CONTINUE in incoming.notes)
        lines.append(
            AppHistoryItem("user", incoming.notes if told else f"{incoming.notes}\n\n{_GO_ON}".lstrip())
        )
    # A strict template wants the user to begin, and the two to take turns.
    lines = [*[AppHistoryItem("user", "…")] * (lines[0].role != "user"), *lines]
    joined = []
    for (role, is_talk), run in groupby(lines, lambda line: (line.role, line.is_talk)):
        its = list(run)
        joined += (
            [
                AppHistoryItem(
                    role,
                    "\n\n".join(each.text for each in its),
                    [part for each in its for part in each.media],
                )
            ]
            if is_talk
            else its
        )
    return joined


def as_text(system: str, lines: list[AppHistoryItem]) -> list[Message]:
    """For a model that takes neither pictures nor tools."""
    said = [
        Message(role="assistant" if line.role == "assistant" else "user", content=line.text or "…")
        for line in lines
    ]
    return alternating([*[Message(role="system", content=system)] * bool(system), *said])


def in_full(system: str, lines: list[AppHistoryItem]) -> list[Json] | None:
    """None if text is all that there is."""
    if not any(line.media or line.tool_fields for line in lines):
        return None
    said = [
        {
            "role": line.role,
            "content": [{"type": "text", "text": line.text}, *line.media] if line.media else line.text,
        }
        | line.tool_fields
        for line in lines
    ]
    return [*[{"role": "system", "content": system}] * bool(system), *said]
