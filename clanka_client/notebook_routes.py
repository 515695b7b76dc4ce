"""`Notebook` has the methods for one project's notes, which the daemon reads and writes."""

from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import quote

from clanka_client import shapes
from clanka_client.daemon_routes import DaemonRoutes
from clanka_client.payloads import Answer, Json, without_none
from clanka_common.notebook_paths import NotebookPaths


def _note_path(note: str) -> str:
    return "/notes/" + quote(" ".join(note.split()), safe="").replace(".", "%2E")


class Notebook:
    """`Client.notebook` returns this. Wherever a method takes a `note`, give the note's id or its title."""

    def __init__(self, client: DaemonRoutes, place: NotebookPaths) -> None:
        self.client, self.place = client, place
        self._where: Json = {"project": str(place.project), "folder": str(place.folder)}

    def _call(self, method: str, path: str, body: Json | None = None, **query: Any) -> Answer | Any:
        return self.client.call(method, f"/notebook{path}", body, **self._where, **query)

    def _items(self, path: str, **query: Any) -> Iterator[Answer]:
        return self.client.items(f"/notebook{path}", **self._where, **query)

    def state(self) -> shapes.NotebookState:
        """Returns the notebook's folders, counts and problems."""
        return self._call("GET", "")

    def save(
        self,
        title: str,
        type: str = "note",
        tags: Sequence[str] = (),
        text: str = "",
        *,
        book: str | None = None,
        supersedes: Sequence[str] = (),
    ) -> shapes.Saved:
        """Saves a note, replacing any of the same title and type. `book="global"` saves it for all your projects."""
        note = {"title": title, "type": type, "tags": list(tags), "text": text}
        return self._call("POST", "/notes", note | {"book": book, "supersedes": list(supersedes)})

    def recall(self, query: str, limit: int = 5, type: str | None = None) -> shapes.NotesFound:
        """Finds notes by keyword and meaning, best first."""
        return self._call("POST", "/recall", without_none(query=query, limit=limit, type=type))

    def notes(
        self, type: str | None = None, tag: str | None = None, *, history: bool = False
    ) -> Iterator[shapes.Note]:
        """Lists the notes, newest first. `history` adds superseded notes and the journal."""
        return self._items("/notes", type=type, tag=tag, history=history, limit=1000)

    def note(self, note: str) -> shapes.Note:
        return self._call("GET", _note_path(note))

    def remove(self, note: str) -> None:
        self._call("DELETE", _note_path(note))

    def supersede(self, note: str, by: str) -> shapes.Note:
        """Marks a note as replaced by another, and keeps it only as history."""
        return self._call("POST", f"{_note_path(note)}/supersede", {"by": by})

    def index(self) -> shapes.Indexed:
        """Makes the notebook if there is none, and rebuilds INDEX.md."""
        return self._call("POST", "/index")

    def import_from(self, path: str) -> shapes.NotesImported:
        """Imports a clankbrain project, or one of its folders or files."""
        return self._call("POST", "/import", {"path": path})

    def briefing(self, companion: str | None = None) -> shapes.Briefing:
        """Returns the text that an agent's session starts with: the status, the todos and the index."""
        return self._call("GET", "/briefing", companion=companion)

    def check(self, text: str) -> shapes.Advised:
        """Checks a proposal or an error against the notes."""
        return self._call("POST", "/check", {"text": text})

    def guard(self, paths: Sequence[str] = ()) -> shapes.Guarded:
        """Runs the guards on those files and folders, or on the whole project."""
        return self._call("POST", "/guard", {"paths": list(paths)})

    def drift(self) -> list[shapes.Drift]:
        """Lists what the notes mention that no longer exists, and what the map of the code lacks."""
        return list(self._items("/drift"))

    def map(self) -> shapes.CodeMap:
        """Returns a fresh map of the code, without writing it to a file."""
        return self._call("GET", "/map")

    def score(self, skill: str, outcome: str, step: str = "", why: str = "") -> shapes.SkillRecord:
        """Records one use of a skill. `outcome` is clean, corrected or patched."""
        return self._call("POST", "/scores", {"skill": skill, "outcome": outcome, "step": step, "why": why})

    def scores(self) -> list[shapes.SkillRecord]:
        return list(self._items("/scores"))

    def patterns(self) -> list[shapes.Pattern]:
        """Lists the mistakes that recur."""
        return list(self._items("/patterns"))

    def estimate(self, task: str) -> shapes.Estimate:
        """Returns how long similar work took."""
        return self._call("POST", "/estimate", {"text": task})

    def unused(self) -> shapes.Unused:
        """Lists always-loaded text that was relevant to no recent session."""
        return self._call("GET", "/unused")

    def report(self) -> shapes.Compounding:
        """Reports whether the notes are helping more over time."""
        return self._call("GET", "/report")

    def exchange(self, channel: str, name: str, step: str) -> shapes.Exchanged:
        """Runs one step of reconciling the notes with a git clone, for `clanka notes sync` and `team`."""
        return self._call("POST", "/exchange", {"channel": channel, "name": name, "step": step})
