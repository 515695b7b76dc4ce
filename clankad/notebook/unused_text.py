"""Finds text that every session loads but that has not been relevant to any recent one."""

import re
from collections import Counter
from dataclasses import dataclass

from clankad.notebook import index, journal
from clankad.notebook.notebook import Notebook
from clankad.text.words import content_terms

LEAST_SESSIONS, MOST_SESSIONS, SHARED_WORDS = 5, 100, 2
_INSTRUCTIONS = ("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", ".claude/CLAUDE.md", ".claude/rules/**/*.md")


@dataclass(frozen=True)
class Idle:
    name: str  # A note's id, or a file and a heading.
    characters: int


@dataclass(frozen=True)
class Unused:
    sessions: int
    idle: list[Idle] | None  # None while the sessions are too few to tell.


def _instruction_sections(notebook: Notebook) -> dict[str, str]:
    root, gate, found = notebook.paths.project, notebook.context.gate(), dict[str, str]()
    for path in (path for pattern in _INSTRUCTIONS for path in sorted(root.glob(pattern))):
        name = path.relative_to(root).as_posix()
        for section in re.split(r"(?m)^(?=#{1,3} )", notebook.codebase.text_of(name)):
            heading, _, body = section.strip().partition("\n")
            if body.strip():
                found[f"{name}: {gate(heading).text.lstrip('# ')[:60]}"] = section
    return found


def relevant_sections(notebook: Notebook, text: str) -> list[str]:
    """Return the names of the sections of instruction files that share distinctive words with the text."""
    parts = {name: content_terms(section) for name, section in _instruction_sections(notebook).items()}
    frequency = Counter(term for each in parts.values() for term in each)
    distinctive = {term for term in content_terms(text[:10_000]) if frequency[term] <= 2} if parts else set()
    return [name for name, each in parts.items() if len(each & distinctive) >= SHARED_WORDS]


def find(notebook: Notebook) -> Unused:
    sessions = journal.sessions(notebook, MOST_SESSIONS)
    if len(sessions) < LEAST_SESSIONS:
        return Unused(len(sessions), None)
    listed = index.select_notes(notebook.project_notes(), notebook.context.config.current.notes.index_budget)
    since = sessions[-LEAST_SESSIONS].began.date()  # A newer note has had too few sessions to be used.
    loaded = {each.id: each.title for each in listed if (each.created or since) <= since}
    loaded |= _instruction_sections(notebook)
    mattered = {name for session in sessions for name in session.mattered}
    idle = [Idle(name, len(text)) for name, text in loaded.items() if name not in mattered]
    return Unused(len(sessions), sorted(idle, key=lambda each: -each.characters))
