"""Shows a notebook's state and notes to its owner, and rebuilds its index on request."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime

from clanka_common.notebook_paths import INDEX_FILE
from clankad.notebook import guards, journal, remote_sync
from clankad.notebook.note import LOG_TYPES, PERSONAL_TYPES, Note, newest_first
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


def notebook_state(notebook: Notebook) -> NotebookState:
    notes, sessions = notebook.notes(), journal.sessions(notebook, journal.RECENT_SESSIONS)
    misplaced = [
        f"{each.path} is personal, so it is not used in the project's folder. Move it to {notebook.personal.notes_dir}."
        for each in notebook.project.notes()
        if each.type in PERSONAL_TYPES
    ]
    counts: dict[str, int] = dict(Counter(each.type for each in notes))
    unembedded = notebook.matcher(0).unembedded
    problems = notebook.problems + misplaced + remote_sync.conflict_notices(notebook)
    problems += guards.run(notebook, []).broken + journal.transcript_import_errors(notebook)
    folders: dict[str, str] = {each.book: str(each.path) for each in notebook.folders}
    last_session = max((each.last for each in sessions), default=None)
    return NotebookState(str(notebook.paths.project), folders, counts, unembedded, last_session, problems)


def filter_notes(notebook: Notebook, kind: str | None, tag: str | None, history: bool) -> list[Note]:
    notes = notebook.notes(history=history)
    if kind:
        notes = [note for note in notes if note.type == kind]
    elif not history:
        notes = [note for note in notes if note.type not in LOG_TYPES]
    return newest_first([note for note in notes if tag is None or fold(tag) in map(fold, note.tags)])


def rebuild_index_file(notebook: Notebook, notices: list[str]) -> Indexed:
    notebook.project.create()
    text = notebook.write_index()
    path = str(notebook.paths.folder / INDEX_FILE)
    return Indexed(path, len(notebook.project_notes()), text, notices + notebook.problems)
