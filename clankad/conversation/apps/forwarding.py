"""What goes on to the model: one system message, the app's history, and a last message with what changes."""

from collections.abc import Callable
from dataclasses import replace
from itertools import groupby

from sqlalchemy import Connection, select

from clankad.conversation.apps.visit import CONTINUE, Json, Line, Visit
from clankad.intake.markers import UNHEARD
from clankad.memory import tombstones
from clankad.memory.tombstones import Forgotten
from clankad.model.request import Message, alternating
from clankad.recall import outdated
from clankad.vault.schema import among, conversations, turns

_GO_ON = "Go on from where that reply stopped."


def without_what_is_gone(db: Connection, visit: Visit, chat: str | None) -> Visit:
    """The app still has what was erased, corrected, rolled back or dreamt here. Words said again since may stay."""
    forgotten, said = (
        Forgotten(db, tombstones.listed(db)),
        select(turns.c.text).join(conversations).where(conversations.c.chat == (chat or "")),
    )
    hidden = turns.c.muted | conversations.c.dream
    unwanted = set(db.scalars(said.where(hidden)))
    # Replies that follow one another in the app are one turn here.
    runs = [
        [line.text for line in run]
        for role, run in groupby(visit.history, lambda line: line.role)
        if role == "assistant"
    ]
    joined = {" ".join(run): run for run in runs if len(run) > 1}
    sent = (*joined, *(line.text for line in (*visit.history, *visit.after)))
    unwanted |= {text for text in sent if forgotten.bars_in(chat, text)}
    if unwanted:
        unwanted -= set(
            db.scalars(said.where(~hidden, turns.c.status == "live", among(turns.c.text, unwanted)))
        )

    unwanted |= {text for whole in unwanted & joined.keys() for text in joined[whole]}

    corrections = outdated.corrections_in(db, chat) if chat else {}

    def cleared(text: str) -> str:
        return "\n".join(UNHEARD if forgotten.holds(each) else each for each in text.split("\n"))

    def without(line: Line) -> Line:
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
        visit,
        history=list(map(without, visit.history)),
        after=visit.after if forgotten.holds(visit.newest.text) else list(map(without, visit.after)),
        system=cleared(visit.system),  # An app's summary of the chat comes in one of these two.
        notes=cleared(visit.notes),
        newest=replace(
            visit.newest,
            text=cleared(visit.newest.text) if visit.is_chore else visit.newest.text,
            added=cleared(visit.newest.added),
        ),
    )


def through(safe: Callable[[str], str], visit: Visit) -> Visit:
    history, [newest], after = (
        [replace(line, text=safe(line.text), added=safe(line.added)) for line in lines]
        for lines in (visit.history, [visit.newest], visit.after)
    )
    return replace(
        visit, system=safe(visit.system), notes=safe(visit.notes), history=history, newest=newest, after=after
    )


def lines_for(visit: Visit, last: str, dropped: int) -> list[Line]:
    """`dropped` is how often the history has been halved, to fit the window."""
    history = visit.history[len(visit.history) - (len(visit.history) >> dropped) :]
    while dropped and history and history[0].role != "user":
        history = history[1:]
    partial = visit.partial is not None
    text = "\n\n".join(filter(None, ("" if partial else visit.notes, visit.newest.added, last))) or "…"
    history = [replace(line, text=f"{line.added}\n\n{line.text}") if line.added else line for line in history]
    lines = [*history, replace(visit.newest, text=text), *visit.after]
    if partial:
        told = visit.notes and (visit.is_chore or CONTINUE in visit.notes)
        lines.append(Line("user", visit.notes if told else f"{visit.notes}\n\n{_GO_ON}".lstrip()))
    # A strict template wants the user to begin, and the two to take turns.
    lines = [*[Line("user", "…")] * (lines[0].role != "user"), *lines]
    joined = []
    for (role, is_talk), run in groupby(lines, lambda line: (line.role, line.is_talk)):
        its = list(run)
        joined += (
            [
                Line(
                    role,
                    "\n\n".join(each.text for each in its),
                    [part for each in its for part in each.media],
                )
            ]
            if is_talk
            else its
        )
    return joined


def as_text(system: str, lines: list[Line]) -> list[Message]:
    """For a model that takes neither pictures nor tools."""
    said = [
        Message(role="assistant" if line.role == "assistant" else "user", content=line.text or "…")
        for line in lines
    ]
    return alternating([*[Message(role="system", content=system)] * bool(system), *said])


def in_full(system: str, lines: list[Line]) -> list[Json] | None:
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
