"""Records each event of a coding session, and works out what to tell the agent and its user about it."""

import re
import time
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from clankad.errors import TooLarge
from clankad.intake.gate import MAX_MESSAGE
from clankad.notebook import advice, agent_text, code_drift, guards, journal, unused_text
from clankad.notebook.advice import Advice
from clankad.notebook.agent_text import format_section, truncate
from clankad.notebook.journal import Session, append_recent
from clankad.notebook.notebook import Notebook

TIME_LIMIT = 1.0  # Seconds for the guards, and again for drift.
MOST_DRIFT = 5
_CORRECTION = re.compile(
    r"\W*(?:no[,.!]|nope\b|wrong\b|(?:undo|revert) (?:that|this|it)\b|that(?:['’]s| is) (?:not|wrong)\b"
    r"|i (?:said|told you)\b|you (?:forgot|missed|broke)\b|(?:it )?still (?:fails|broken|doesn))",
    re.IGNORECASE,
)


class SessionEvent(BaseModel):
    model_config = ConfigDict(extra="forbid")

    kind: Literal[
        "start", "compacted", "prompt", "edit", "tool_failure", "compacting", "stop", "failure", "end"
    ]
    session: str = Field(max_length=200)
    text: str = Field(
        "", max_length=MAX_MESSAGE, description="The prompt, reply, error or reason for ending."
    )
    file: str | None = Field(
        None, max_length=4096, pattern=r"^[^\x00-\x1f]+$", description="What was edited."
    )
    companion: str | None = Field(None, max_length=200)
    transcript: str | None = Field(None, max_length=4096, pattern=r"^[^\x00]+$")
    unheard: bool = Field(False, description="It is only to be recorded: nobody waits for the answer.")


@dataclass(frozen=True)
class Told:
    context: str = ""  # For the agent.
    notice: str = ""  # For its user.


def _not_yet_shown(session: Session, keys: list[str]) -> list[str]:
    return [each for each in keys if each not in session.in_view]


def _on_prompt_or_tool_failure(notebook: Notebook, event: SessionEvent, text: str) -> Told:
    if event.kind == "prompt":
        notebook.prefetch_query(text)
        so_far = journal.read_session(notebook, event.session)
        found = advice.advise(notebook.matcher(), text, so_far.in_view, so_far.warned)
        sections = unused_text.relevant_sections(notebook, text)
    else:
        found, sections = Advice([], advice.known_fixes(notebook.notes("error"), text), []), []
    warned = [note.id for note in found.warnings]
    fixed = [note.id for note in found.fixes]
    relevant = [note.id for note in found.notes]
    with journal.edit_session(notebook, event.session) as session:
        if event.kind == "prompt":
            session.prompts += 1
            if session.prompts > 1 and _CORRECTION.match(text):
                session.corrections += 1
            session.last_asked = truncate(text, 200)
            session.first_asked = session.first_asked or session.last_asked
        else:
            session.failures += 1
        _touch(notebook, session, event)
        session.mattered = append_recent(session.mattered, [*warned, *fixed, *relevant, *sections])
        if not event.unheard:
            session.warned = append_recent(session.warned, warned)
            session.fixed = append_recent(session.fixed, fixed)
            session.in_view = append_recent(session.in_view, [*warned, *fixed, *relevant])
    return Told(agent_text.format_advice(found))


def _on_edit(notebook: Notebook, event: SessionEvent) -> Told:
    name = notebook.codebase.relative_name(event.file) if event.file else None
    if not name:
        return Told()
    guarded = guards.run(notebook, [name], time.monotonic() + TIME_LIMIT)
    try:
        drifted = list(map(str, code_drift.find(notebook, [name], time.monotonic() + TIME_LIMIT)))
    except TooLarge as error:
        drifted = [f"Drift is not checked. {error}"]
    with journal.edit_session(notebook, event.session) as session:
        _touch(notebook, session, event)
        session.edited = append_recent(session.edited, [name])
        violated = list(dict.fromkeys(each.guard for each in guarded.violations))
        caught = [f"{each} {name}" for each in violated]
        session.violations += len(_not_yet_shown(session, caught))
        session.mattered = append_recent(session.mattered, violated)
        unchecked = _not_yet_shown(session, guarded.broken)[:MOST_DRIFT]
        drifted = _not_yet_shown(session, drifted)[:MOST_DRIFT]
        shown = [] if event.unheard else [*unchecked, *drifted, *caught]
        session.in_view = append_recent(session.in_view, shown)
    locations = (f"- {name}:{each.line} breaks {each.guard}: {each.text}" for each in guarded.violations)
    guard_lines = (agent_text.note_line(notebook.find(each), 400) for each in violated)
    context = agent_text.join_sections(
        format_section("The edited file breaks guards of this project.", locations, 3000),
        format_section("Those guards:", guard_lines, 3000),
        format_section("These guards were not checked.", (f"- {each}" for each in unchecked)),
        format_section("The notes and the code have drifted apart.", (f"- {each}" for each in drifted)),
    )
    return Told(context)


def _on_pause(notebook: Notebook, event: SessionEvent, text: str) -> Told:
    with journal.edit_session(notebook, event.session) as session:
        _touch(notebook, session, event)
        if event.kind == "stop" and text:
            session.last_reply = truncate(text, 400)
            session.mattered = append_recent(session.mattered, unused_text.relevant_sections(notebook, text))
        elif event.kind == "failure":
            session.last_reply = f"It failed: {truncate(text, 200)}"
        elif event.kind == "end":
            session.ended = truncate(text, 40) or "other"
        pending = journal.reminders(notebook, session)
        journal.write_status(notebook, session, pending)
        # A stop comes after every reply, so it reminds once, and only when work has been done.
        due = event.kind != "stop" or (not session.reminded and bool(session.edited))
        reminders = pending if due else []
        if reminders and not event.unheard:
            session.reminded = True
    return Told(notice=" ".join(reminders))


def _on_start(notebook: Notebook, event: SessionEvent, cards: list[str]) -> Told:
    with journal.edit_session(notebook, event.session) as session:
        session.in_view = []
        # Nothing that is said before a compaction is shown, so its reminder comes after it.
        reminders = journal.reminders(notebook, session) if event.kind == "compacted" else []
        if reminders and not event.unheard:
            session.reminded = True
    briefing = agent_text.briefing(notebook, cards, session if event.kind == "compacted" else None)
    return Told(briefing, " ".join(reminders))


def _touch(notebook: Notebook, session: Session, event: SessionEvent) -> None:
    session.last, session.ended = notebook.context.clock(), ""
    if event.companion and event.transcript:
        session.companion, session.unswept = event.companion, event.transcript


def handle(notebook: Notebook, event: SessionEvent, cards: list[str]) -> Told:
    text = notebook.context.gate()(event.text).text
    match event.kind:
        case "start" | "compacted":
            return _on_start(notebook, event, cards)
        case "prompt" | "tool_failure":
            return _on_prompt_or_tool_failure(notebook, event, text)
        case "edit":
            return _on_edit(notebook, event)
    return _on_pause(notebook, event, text)
