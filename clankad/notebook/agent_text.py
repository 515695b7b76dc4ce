"""Notes as an agent reads them: statements, since a host distrusts commands in added context."""

import re
from collections.abc import Iterable
from dataclasses import replace

from clanka_common.notebook_paths import LAST_SESSION, MAP
from clankad.notebook import journal
from clankad.notebook.advice import Advice
from clankad.notebook.journal import Session
from clankad.notebook.note import Note
from clankad.notebook.notebook import Notebook
from clankad.text.words import one_line

ROOM = 9000  # Past 10,000 characters, Claude Code shows the agent only the start.


def short(text: str, most: int) -> str:
    text = one_line(text[: 4 * most])
    return text if len(text) <= most else f"{text[: most - 1]}…"


def line(note: Note, most: int = 600) -> str:
    about = ", ".join(str(each) for each in (note.type, note.updated or note.created, note.id) if each)
    return f"- {short(note.title, 200)} ({about})" + f": {short(note.text, most)}" * bool(note.text and most)


def part(heading: str, lines: Iterable[str], room: int = ROOM) -> str:
    """Whole lines, and a count of those that don't fit."""
    kept, every = [], list(lines)
    for each in every:
        if (room := room - len(each) - 1) < 0:
            break
        kept.append(each)
    more = [f"- And {len(every) - len(kept):,} more."] * (len(kept) < len(every))
    return "\n".join([heading, *kept, *more]) if every else ""


def together(*parts: str) -> str:
    text = "\n\n".join(filter(None, parts))
    # The host counts in UTF-16.
    return text.encode("utf-16-le")[: 2 * ROOM].decode("utf-16-le", errors="ignore")


def of_advice(advice: Advice) -> str:
    regrets, decisions = (
        [each for each in advice.warnings if each.type == kind] for kind in ("regret", "decision")
    )
    return together(
        part("Warning: this resembles an approach that was rejected before.", map(line, regrets)),
        part("Warning: this may go against a decision that stands.", map(line, decisions)),
        part("This error is known, and so is its fix.", (line(each, 1000) for each in advice.fixes)),
        part("These notes bear on this.", map(line, advice.notes)),
    )


def briefing(notebook: Notebook, cards: list[str], in_flight: Session | None = None) -> str:
    """What a session starts with. INDEX.md is brought up to date too, since a pull may have come first."""
    index, notes = notebook.write_index(), notebook.notes()

    def of(kind: str) -> list[Note]:
        return [each for each in notes if each.type == kind]

    statuses = [each for each in of("status") if not (in_flight and each.id.endswith(LAST_SESSION))]
    plans = [
        replace(each, text=re.sub(r"(?m)^.{0,8}\[[xX]\].*", "", each.text))
        for each in journal.open_plans(notes)
    ]
    todos = [*(line(each, 350) for each in plans), *(line(each, 100) for each in of("todo"))]
    everywhere = [each for each in notes if each.book == "global" and each.type != "preference"]
    drawn = notebook.place.folder / MAP
    return together(
        part("In flight before the context was compacted:", str(in_flight or "").splitlines(), 1500),
        part("Status:", (line(each, 1100) for each in statuses), 2400),
        part("Open plans and todos:", todos, 1400),
        part("The user's preferences:", (line(each, 150) for each in of("preference")), 700),
        index.strip() if any(each.book == "project" for each in notes) else "",
        f"The map of the code is {drawn}." * drawn.is_file(),
        part("Lessons for all projects:", (line(each, 0) for each in everywhere), 600),
        part(
            "What the user's companion knows of their work:",
            (f"- {short(each, 300)}" for each in cards),
            1000,
        ),
        part("Notes that can't be read:", (f"- {each}" for each in notebook.problems), 500),
    )
