"""A notebook as its owner looks it over."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime

from clanka_common.notebook_paths import INDEX
from clankad.notebook import guards, journal, remote_sync
from clankad.notebook.note import PERSONAL, RECORDS, Note, newest_first
from clankad.notebook.notebook import Notebook
from clankad.text.words import fold


@dataclass(frozen=True)
class NotebookState:
    project: str
    folders: dict[str, str]
    counts: dict[str, int]
    unembedded: int
    last_session: datetime | None
    problems: list[str]


@dataclass(frozen=True)
class Indexed:
    path: str
    notes: int
    text: str
    notices: list[str]


def of(notebook: Notebook) -> NotebookState:
    notes, sessions = notebook.notes(), journal.sessions(notebook, journal.RECENT)
    misplaced = [
        f"{each.path} is personal, so it is not used in the project's folder. Move it to {notebook.personal.files}."
        for each in notebook.project.notes()
        if each.type in PERSONAL
    ]
    return NotebookState(
        str(notebook.place.project),
        {each.book: str(each.path) for each in notebook.folders},
        dict(Counter(each.type for each in notes)),
        notebook.matcher(0).unembedded,
        max((each.last for each in sessions), default=None),
        notebook.problems
        + misplaced
        + remote_sync.conflicts(notebook)
        + guards.run(notebook, []).broken
        + journal.sweep_errors(notebook),
    )


def listed(notebook: Notebook, kind: str | None, tag: str | None, history: bool) -> list[Note]:
    return newest_first(
        [
            note
            for note in notebook.notes(history=history)
            if (note.type == kind if kind else history or note.type not in RECORDS)
            and (tag is None or fold(tag) in map(fold, note.tags))
        ]
    )


def rebuild(notebook: Notebook, notices: list[str]) -> Indexed:
    notebook.project.make()
    text = notebook.write_index()
    path = str(notebook.place.folder / INDEX)
    return Indexed(path, len(notebook.indexed()), text, notices + notebook.problems)
