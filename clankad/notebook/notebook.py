"""Reads, searches and writes a project's notes: its own, the user's personal ones and the global ones. Calls block."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date
from itertools import islice
from pathlib import Path

from clanka_common.atomic_files import replace_file
from clanka_common.home import Home
from clanka_common.notebook_paths import INDEX_FILE, NotebookPaths
from clankad.clock import Clock
from clankad.errors import BadInput, NotFound
from clankad.intake.gate import Gate, joined
from clankad.notebook import index
from clankad.notebook import note as note_file
from clankad.notebook.codebase import Codebase
from clankad.notebook.folder import Folder, read_text_file
from clankad.notebook.matching import EMBEDDED_CHARACTERS, FoundNote, Matcher
from clankad.notebook.note import LOG_TYPES, PERSONAL_TYPES, Note, NoteDraft
from clankad.notebook.redacting import redact_note_text
from clankad.recall.encoder import Encoder
from clankad.settings import Config
from clankad.text.words import one_line

SIMILAR, RELEVANT = 0.55, 0.2  # The least relevance for a similar note, and for a search result.
# Seconds of embedding before a search, in a hook and outside one. The rest is done in the background.
HOOK_EMBED_SECONDS, SEARCH_EMBED_SECONDS = 0.05, 2
MOST_EMBEDDED_IN_HOOK = 50  # With more notes to embed, a hook's short time would make no difference.


@dataclass(frozen=True)
class NotebookContext:
    """Holds what all notebooks of one daemon share."""

    home: Home
    config: Config
    clock: Clock
    gate: Callable[[], Gate]
    encoder: Callable[[], Encoder | None]
    global_folder: Folder


@dataclass(frozen=True)
class Saved:
    note: Note
    near: list[Note]
    replaced: str | None  # The text that a note of the same title and type had.
    superseded: list[str]
    notices: list[str]


class Notebook:
    def __init__(self, place: NotebookPaths, around: NotebookContext) -> None:
        self.paths, self.context = place, around
        private = place.personal_folder(around.home)
        self.project = Folder(place.folder, "project", around.gate, private)
        self.personal = Folder(private, "personal", around.gate, private)
        self.folders = self.project, self.personal, around.global_folder
        self.codebase = Codebase(place)
        self._matcher: Matcher | None = None
        self._matcher_lock = threading.Lock()

    @property
    def today(self) -> date:
        return self.context.clock().date()

    @property
    def problems(self) -> list[str]:
        """Why files were skipped when the folders were last read."""
        return [problem for folder in self.folders for problem in folder.problems]

    @property
    def unembedded(self) -> int:
        return self._matcher.unembedded if self._matcher else 0

    @property
    def search_notices(self) -> list[str]:
        """The reasons why a search may have missed a note."""
        if left := self.unembedded:
            return [*self.problems, f"{left:,} notes are not embedded yet, and are found by keyword only."]
        return self.problems

    def notes(self, *types: str, history: bool = False) -> list[Note]:
        """Return the notes folder by folder, newest first. `history` includes superseded and misplaced ones."""
        found = [each.notes() if history else _current(each.notes()) for each in self.folders]
        if not history:  # A repository can't speak as the user.
            found[0] = [each for each in found[0] if each.type not in PERSONAL_TYPES]
        return [note for notes in found for note in notes if not types or note.type in types]

    def written_since(self, moment: float, *types: str) -> bool:
        return any(self.folder_of(each).changed_at(each) >= moment for each in self.notes(*types))

    def matcher(self, embed_for: float = HOOK_EMBED_SECONDS) -> Matcher:
        """Return the search index of the current notes, after embedding new ones for up to `embed_for` seconds."""
        with self._matcher_lock:
            notes = [note for note in self.notes() if note.type not in LOG_TYPES]
            encoder, matcher = self.context.encoder(), self._matcher
            if not matcher or matcher.encoder is not encoder or matcher.notes != notes:
                matcher = self._matcher = Matcher(notes, encoder, matcher)
        if embed_for > HOOK_EMBED_SECONDS or matcher.unembedded <= MOST_EMBEDDED_IN_HOOK:
            matcher.embed(embed_for)
        return matcher

    def prefetch_query(self, text: str) -> None:
        """Start embedding a query, so that it runs while the folders are being read."""
        if encoder := self.context.encoder():
            encoder.prefetch_query(text[:EMBEDDED_CHARACTERS])

    def embed_some(self) -> bool:
        """Embed notes for a moment, and return whether there are more to embed."""
        return self._matcher is not None and self._matcher.embed(HOOK_EMBED_SECONDS / 2)

    def recall(self, query: str, limit: int, kind: str | None = None) -> list[FoundNote]:
        found = self.matcher(SEARCH_EMBED_SECONDS).search(self.context.gate()(query).text, RELEVANT)
        return list(islice((each for each in found if kind in (None, each.note.type)), limit))

    def find(self, wanted: str) -> Note:
        """Return the note with this id, or else with this title."""
        notes = self.notes(history=True)
        by_id = [each for each in notes if each.id == wanted]
        found = by_id or [each for each in notes if each.title.casefold() == one_line(wanted).casefold()]
        if len(found) > 1:
            ids = ", ".join(each.id for each in found)
            raise BadInput(f"Several notes have that title. Use an id: {ids}.")
        if not found:
            raise NotFound("There is no note with that id or title. `clanka notes list` shows them.")
        return found[0]

    def folder_of(self, note: Note) -> Folder:
        return next(each for each in self.folders if each.book == note.book)

    def folder_for(self, draft: NoteDraft, everywhere: bool = False) -> Folder:
        if everywhere:
            return self.context.global_folder
        return self.personal if draft.type in PERSONAL_TYPES else self.project

    def clean_draft(self, draft: NoteDraft) -> tuple[NoteDraft, list[str]]:
        """Return the draft tidied, checked and with its secrets redacted, and notices of what was redacted."""
        gate = self.context.gate()
        body = "\n".join(draft.text.strip().splitlines())
        parts = [gate(one_line(draft.title)), redact_note_text(gate, draft.type, body)]
        parts += [gate(one_line(tag)) for tag in dict.fromkeys(draft.tags) if tag.strip()]
        title, text, *tags = (each.text for each in parts)
        if not title:
            raise BadInput("A note needs a title.")
        if note_file.has_conflict(text):
            raise BadInput("The text has the marks of a merge conflict. Indent them, or take them out.")
        return replace(draft, title=title, text=text, tags=tags), joined(parts).notices

    def save(self, draft: NoteDraft, everywhere: bool, supersedes: list[str]) -> Saved:
        """Save a draft, replacing any note of the same title and type."""
        draft, notices = self.clean_draft(draft)
        older, folder = [self.find(each) for each in supersedes], self.folder_for(draft, everywhere)
        for old in older:
            _require_same_book(old, folder.book)
        with folder.locked():
            same_title = (each for each in folder.notes() if _is_same(each, draft))
            same = min(same_title, key=lambda each: len(each.id), default=None)  # Not a conflict's copy.
            path = Path(same.path) if same else folder.free_path(draft.title)
            if same:
                draft = replace(draft, created=same.created, tags=draft.tags or same.tags)
                draft = replace(draft, text=draft.text or same.text)
            folder.write(path, draft, self.today)
            note = folder.note_at(path)
        superseded_ids = [self.supersede(each, note).id for each in older if each.id != note.id]
        self.write_index()
        similar = () if note.type in LOG_TYPES else islice(self.matcher().similar_to(note, SIMILAR), 3)
        replaced = same.text if same and same.text not in ("", note.text) else None
        return Saved(note, [each.note for each in similar], replaced, superseded_ids, notices + self.problems)

    def add_missing(self, drafts: list[NoteDraft]) -> list[NoteDraft]:
        """Save the drafts that are not in the notebook yet, and return them. No note is replaced."""
        present = {(each.title, each.type, each.text) for each in self.notes(history=True)}
        added = []
        for draft, _ in map(self.clean_draft, drafts):
            if (key := (draft.title, draft.type, draft.text)) not in present:
                with (folder := self.folder_for(draft)).locked():
                    folder.write(folder.free_path(draft.title), draft, self.today)
                present.add(key)
                added.append(draft)
        self.write_index()
        return added

    def supersede(self, old: Note, new: Note) -> Note:
        _require_same_book(old, new.book)
        if old.id == new.id or new not in _current(self.folder_of(new).notes()):
            raise BadInput("A note can only be superseded by another that is still current.")
        path, folder = Path(old.path), self.folder_of(old)
        with folder.locked():
            replace_file(path, note_file.mark_superseded(read_text_file(path), new.id))
            note = folder.note_at(path)
        self.write_index()
        return note

    def remove(self, note: Note) -> None:
        with (folder := self.folder_of(note)).locked():
            folder.remove(Path(note.path))
        self.write_index()

    def project_notes(self) -> list[Note]:
        """Return the notes that INDEX.md is made from."""
        return [each for each in self.notes() if each.book == "project"]

    def write_index(self) -> str:
        """Update INDEX.md and return its text. Do nothing if the project has no notebook yet."""
        if not self.project.path.is_dir():
            return ""
        self.paths.link_personal_folder(self.context.home)  # Either folder may be new.
        with self.project.locked():
            path = self.project.path / INDEX_FILE
            text = index.render(self.project_notes(), self.context.config.current.notes.index_budget)
            if path.is_symlink() or not path.exists() or path.read_bytes() != text.encode():
                replace_file(path, text)
        return text


def _current(notes: list[Note]) -> list[Note]:
    """Leave out superseded notes. A note whose successor was removed, or never arrived, is current again."""
    successors = {each.superseded_by for each in notes if each.superseded_by}
    present = {each.id for each in notes if each.id in successors} if successors else set()
    return [each for each in notes if each.superseded_by not in present]


def _require_same_book(old: Note, book: str) -> None:
    if old.book != book:
        raise BadInput(f"{old.id} is in the {old.book} notebook, so only a note there can supersede it.")


def _is_same(note: Note, draft: NoteDraft) -> bool:
    return note.type == draft.type and note.title.casefold() == draft.title.casefold()
