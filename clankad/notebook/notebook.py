"""One project's notes: its own, the user's personal ones, and those for all projects. Calls block."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date
from itertools import islice
from pathlib import Path

from clanka_common.atomic_files import replace_file
from clanka_common.home import Home
from clanka_common.notebook_paths import INDEX, NotebookPaths
from clankad.clock import Clock
from clankad.errors import BadInput, NotFound
from clankad.intake.gate import Gate, joined
from clankad.notebook import index
from clankad.notebook import note as files
from clankad.notebook.codebase import Codebase
from clankad.notebook.folder import Folder, content_of
from clankad.notebook.matching import READ, FoundNote, Matcher
from clankad.notebook.note import PERSONAL, RECORDS, Draft, Note
from clankad.notebook.redacting import admit_text
from clankad.recall.encoder import Encoder
from clankad.settings import Config
from clankad.text.words import one_line

NEAR, RECALLED = 0.55, 0.2
# Seconds of embedding before a search, in a hook and outside one. The rest is done in the background.
EMBEDS_FOR, PATIENCE = 0.05, 2
JUST_EDITED = 50  # Notes. Past this, a hook's moment would make no difference.


@dataclass(frozen=True)
class Surroundings:
    """What all notebooks of one daemon have in common."""

    home: Home
    config: Config
    clock: Clock
    gate: Callable[[], Gate]
    encoder: Callable[[], Encoder | None]
    everywhere: Folder


@dataclass(frozen=True)
class Saved:
    note: Note
    near: list[Note]
    replaced: str | None  # The text that a note of the same title and type had.
    superseded: list[str]
    notices: list[str]


class Notebook:
    def __init__(self, place: NotebookPaths, around: Surroundings) -> None:
        self.place, self.around = place, around
        private = place.personal(around.home)
        self.project = Folder(place.folder, "project", around.gate, private)
        self.personal = Folder(private, "personal", around.gate, private)
        self.folders = self.project, self.personal, around.everywhere
        self.codebase = Codebase(place)
        self._matcher: Matcher | None = None
        self._matching = threading.Lock()

    @property
    def today(self) -> date:
        return self.around.clock().date()

    @property
    def problems(self) -> list[str]:
        """As of the last reading."""
        return [problem for folder in self.folders for problem in folder.problems]

    @property
    def unembedded(self) -> int:
        return self._matcher.unembedded if self._matcher else 0

    @property
    def handicaps(self) -> list[str]:
        """Why a search may have missed something."""
        left = self.unembedded
        return self.problems + [
            f"{left:,} notes are not embedded yet, and are found by keyword only."
        ] * bool(left)

    def notes(self, *types: str, history: bool = False) -> list[Note]:
        """Each folder's, newest first."""
        found = [each.notes() if history else _current(each.notes()) for each in self.folders]
        if not history:  # A repository can't speak as the user.
            found[0] = [each for each in found[0] if each.type not in PERSONAL]
        return [note for notes in found for note in notes if not types or note.type in types]

    def written_since(self, moment: float, *types: str) -> bool:
        return any(self.folder_of(each).changed_at(each) >= moment for each in self.notes(*types))

    def matcher(self, embed_for: float = EMBEDS_FOR) -> Matcher:
        with self._matching:
            notes = [note for note in self.notes() if note.type not in RECORDS]
            encoder, known = self.around.encoder(), self._matcher
            if not known or known.encoder is not encoder or known.notes != notes:
                known = self._matcher = Matcher(notes, encoder, known)
        if embed_for > EMBEDS_FOR or known.unembedded <= JUST_EDITED:
            known.embed(embed_for)
        return known

    def expect(self, text: str) -> None:
        """Starts on a search's vector, while the folders are being read."""
        if encoder := self.around.encoder():
            encoder.expect(text[:READ])

    def embed_some(self) -> bool:
        """Says whether there is more to do."""
        return self._matcher is not None and self._matcher.embed(EMBEDS_FOR / 2)

    def recall(self, query: str, limit: int, kind: str | None = None) -> list[FoundNote]:
        found = self.matcher(PATIENCE).search(self.around.gate()(query).text, RECALLED)
        return list(islice((each for each in found if kind in (None, each.note.type)), limit))

    def find(self, wanted: str) -> Note:
        """By its id, or by its title."""
        notes = self.notes(history=True)
        found = [each for each in notes if each.id == wanted] or [
            each for each in notes if each.title.casefold() == one_line(wanted).casefold()
        ]
        if len(found) > 1:
            raise BadInput(
                f"Several notes have that title. Use an id: {', '.join(each.id for each in found)}."
            )
        if not found:
            raise NotFound("There is no note with that id or title. `clanka notes list` shows them.")
        return found[0]

    def folder_of(self, note: Note) -> Folder:
        return next(each for each in self.folders if each.book == note.book)

    def folder_for(self, draft: Draft, everywhere: bool = False) -> Folder:
        if everywhere:
            return self.around.everywhere
        return self.personal if draft.type in PERSONAL else self.project

    def admitted(self, draft: Draft) -> tuple[Draft, list[str]]:
        gate = self.around.gate()
        parts = [
            gate(one_line(draft.title)),
            admit_text(gate, draft.type, "\n".join(draft.text.strip().splitlines())),
        ]
        parts += [gate(one_line(tag)) for tag in dict.fromkeys(draft.tags) if tag.strip()]
        title, text, *tags = (each.text for each in parts)
        if not title:
            raise BadInput("A note needs a title.")
        if files.has_conflict(text):
            raise BadInput("The text has the marks of a merge conflict. Indent them, or take them out.")
        return replace(draft, title=title, text=text, tags=tags), joined(parts).notices

    def save(self, draft: Draft, everywhere: bool, supersedes: list[str]) -> Saved:
        """In place of any note of the same title and type."""
        draft, notices = self.admitted(draft)
        older, folder = [self.find(each) for each in supersedes], self.folder_for(draft, everywhere)
        for old in older:
            _require_beside(old, folder.book)
        with folder.locked():
            namesakes = (each for each in folder.notes() if _is_same(each, draft))
            same = min(namesakes, key=lambda each: len(each.id), default=None)  # Not a conflict's copy.
            path = Path(same.path) if same else folder.free_path(draft.title)
            if same:
                draft = replace(draft, created=same.created, tags=draft.tags or same.tags)
                draft = replace(draft, text=draft.text or same.text)
            folder.write(path, draft, self.today)
            note = folder.at(path)
        ended = [self.supersede(each, note).id for each in older if each.id != note.id]
        self.write_index()
        alike = () if note.type in RECORDS else islice(self.matcher().like(note, NEAR), 3)
        replaced = same.text if same and same.text not in ("", note.text) else None
        return Saved(note, [each.note for each in alike], replaced, ended, notices + self.problems)

    def add(self, drafts: list[Draft]) -> list[Draft]:
        """Replaces nothing. Gives those that were not here yet."""
        here = {(each.title, each.type, each.text) for each in self.notes(history=True)}
        added = []
        for draft, _ in map(self.admitted, drafts):
            if (key := (draft.title, draft.type, draft.text)) not in here:
                with (folder := self.folder_for(draft)).locked():
                    folder.write(folder.free_path(draft.title), draft, self.today)
                here.add(key)
                added.append(draft)
        self.write_index()
        return added

    def supersede(self, old: Note, new: Note) -> Note:
        _require_beside(old, new.book)
        if old.id == new.id or new not in _current(self.folder_of(new).notes()):
            raise BadInput("A note can only be superseded by another that is still current.")
        path, folder = Path(old.path), self.folder_of(old)
        with folder.locked():
            replace_file(path, files.superseded(content_of(path), new.id))
            note = folder.at(path)
        self.write_index()
        return note

    def remove(self, note: Note) -> None:
        with (folder := self.folder_of(note)).locked():
            folder.remove(Path(note.path))
        self.write_index()

    def indexed(self) -> list[Note]:
        """What INDEX.md is made from."""
        return [each for each in self.notes() if each.book == "project"]

    def write_index(self) -> str:
        """Only where the project has a notebook already. Gives its text."""
        if not self.project.path.is_dir():
            return ""
        with self.project.locked():
            path = self.project.path / INDEX
            text = index.page(self.indexed(), self.around.config.current.notes.index_budget)
            if path.is_symlink() or not path.exists() or path.read_bytes() != text.encode():
                replace_file(path, text)
        return text


def _current(notes: list[Note]) -> list[Note]:
    """One whose successor has been removed, or has not come with it, holds again."""
    successors = {each.superseded_by for each in notes if each.superseded_by}
    here = {each.id for each in notes if each.id in successors} if successors else set()
    return [each for each in notes if each.superseded_by not in here]


def _require_beside(old: Note, book: str) -> None:
    if old.book != book:
        raise BadInput(f"{old.id} is in the {old.book} notebook, so only a note there can supersede it.")


def _is_same(note: Note, draft: Draft) -> bool:
    return note.type == draft.type and note.title.casefold() == draft.title.casefold()
