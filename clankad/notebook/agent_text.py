"""Formats notes for a coding agent. They are worded as statements, as a host distrusts commands in added context."""

import re
from collections.abc import Iterable
from dataclasses import replace

from clanka_common.notebook_paths import LAST_SESSION, MAP_FILE
from clankad.notebook import journal
from clankad.notebook.advice import Advice
from clankad.notebook.journal import Session
from clankad.notebook.note import Note
from clankad.notebook.notebook import Notebook
from clankad.text.words import one_line

MOST_CHARACTERS = 9000  # Past 10,000 characters, Claude Code shows the agent only the start.


def truncate(text: str, most: int) -> str:
    text = one_line(text[: 4 * most])
    return text if len(text) <= most else f"{text[: most - 1]}…"


def note_line(note: Note, most: int = 600) -> str:
    about = ", ".join(str(each) for each in (note.type, note.updated or note.created, note.id) if each)
    head = f"- {truncate(note.title, 200)} ({about})"
    return f"{head}: {truncate(note.text, most)}" if note.text and most else head


def format_section(heading: str, lines: Iterable[str], room: int = MOST_CHARACTERS) -> str:
    """Return a heading, the whole lines that fit in `room` and a count of the rest. Without lines, return nothing."""
    kept, all_lines = list[str](), list(lines)
    for each in all_lines:
        room -= len(each) + 1
        if room < 0:
            kept.append(f"- And {len(all_lines) - len(kept):,} more.")
            break
        kept.append(each)
    return "\n".join([heading, *kept]) if all_lines else ""


def join_sections(*parts: str) -> str:
    text = "\n\n".join(filter(None, parts))
    # The host counts in UTF-16.
    return text.encode("utf-16-le")[: 2 * MOST_CHARACTERS].decode("utf-16-le", errors="ignore")


def format_advice(advice: Advice) -> str:
    regrets = [note_line(each) for each in advice.warnings if each.type == "regret"]
    decisions = [note_line(each) for each in advice.warnings if each.type == "decision"]
    fixes = [note_line(each, 1000) for each in advice.fixes]
    return join_sections(
        format_section("Warning: this resembles an approach that was rejected before.", regrets),
        format_section("Warning: this may go against a decision that stands.", decisions),
        format_section("This error is known, and so is its fix.", fixes),
        format_section("These notes bear on this.", map(note_line, advice.notes)),
    )


def briefing(notebook: Notebook, cards: list[str], in_flight: Session | None = None) -> str:
    """Return the text that a session starts with. Update INDEX.md too, since a pull may have changed the notes."""
    index, notes = notebook.write_index(), notebook.notes()

    def of_type(kind: str) -> list[Note]:
        return [each for each in notes if each.type == kind]

    statuses = [each for each in of_type("status") if not (in_flight and each.id.endswith(LAST_SESSION))]
    plans = [
        replace(each, text=re.sub(r"(?m)^.{0,8}\[[xX]\].*", "", each.text))
        for each in journal.open_plans(notes)
    ]
    todos = [*(note_line(each, 350) for each in plans), *(note_line(each, 100) for each in of_type("todo"))]
    in_flight_lines = str(in_flight or "").splitlines()
    preferences = [note_line(each, 150) for each in of_type("preference")]
    global_notes = [each for each in notes if each.book == "global" and each.type != "preference"]
    card_lines = [f"- {truncate(each, 300)}" for each in cards]
    map_path = notebook.paths.folder / MAP_FILE
    return join_sections(
        format_section("In flight before the context was compacted:", in_flight_lines, 1500),
        format_section("Status:", (note_line(each, 1100) for each in statuses), 2400),
        format_section("Open plans and todos:", todos, 1400),
        format_section("The user's preferences:", preferences, 700),
        index.strip() if any(each.book == "project" for each in notes) else "",
        f"The map of the code is {map_path}." if map_path.is_file() else "",
        format_section("Lessons for all projects:", (note_line(each, 0) for each in global_notes), 600),
        format_section("What the user's companion knows of their work:", card_lines, 1000),
        format_section("Notes that can't be read:", (f"- {each}" for each in notebook.problems), 500),
    )
