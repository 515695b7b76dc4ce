"""One project's notebook, through the daemon."""

from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import quote

from clanka_client import shapes
from clanka_client.daemon_routes import DaemonRoutes
from clanka_client.payloads import Answer, Json, given
from clanka_common.notebook_paths import NotebookPaths


def _one(note: str) -> str:
    return "/notes/" + quote(" ".join(note.split()), safe="").replace(".", "%2E")


class Notebook:
    """A project's notes, from `Client.notebook`. A note is named by its id or its title."""

    def __init__(self, client: DaemonRoutes, place: NotebookPaths) -> None:
        self.client, self.place = client, place
        self._where: Json = {"project": str(place.project), "folder": str(place.folder)}

    def _call(self, method: str, path: str, body: Json | None = None, **query: Any) -> Answer | Any:
        return self.client.call(method, f"/notebook{path}", body, **self._where, **query)

    def _items(self, path: str, **query: Any) -> Iterator[Answer]:
        return self.client.items(f"/notebook{path}", **self._where, **query)

    def state(self) -> shapes.NotebookState:
        """Its folders, counts and problems."""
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
        """In place of any note of the same title and type. With `book="global"` it is for all your projects."""
        note = {"title": title, "type": type, "tags": list(tags), "text": text}
        return self._call("POST", "/notes", note | {"book": book, "supersedes": list(supersedes)})

    def recall(self, query: str, limit: int = 5, type: str | None = None) -> shapes.NotesFound:
        """Best first."""
        return self._call("POST", "/recall", given(query=query, limit=limit, type=type))

    def notes(
        self, type: str | None = None, tag: str | None = None, *, history: bool = False
    ) -> Iterator[shapes.Note]:
        """Newest first. `history` adds what was superseded, and the journal."""
        return self._items("/notes", type=type, tag=tag, history=history, limit=1000)

    def note(self, note: str) -> shapes.Note:
        return self._call("GET", _one(note))

    def remove(self, note: str) -> None:
        self._call("DELETE", _one(note))

    def supersede(self, note: str, by: str) -> shapes.Note:
        return self._call("POST", f"{_one(note)}/supersede", {"by": by})

    def index(self) -> shapes.Indexed:
        """Makes the notebook if there is none, and rebuilds INDEX.md."""
        return self._call("POST", "/index")

    def import_from(self, path: str) -> shapes.NotesImported:
        """A clankbrain project, or one of its folders or files."""
        return self._call("POST", "/import", {"path": path})

    def briefing(self, companion: str | None = None) -> shapes.Briefing:
        """What a session starts with."""
        return self._call("GET", "/briefing", companion=companion)

    def check(self, text: str) -> shapes.Advised:
        """Checks a proposal or an error against the notes."""
        return self._call("POST", "/check", {"text": text})

    def guard(self, paths: Sequence[str] = ()) -> shapes.Guarded:
        """Runs the guards on those files and folders, or on the whole project."""
        return self._call("POST", "/guard", {"paths": list(paths)})

    def drift(self) -> list[shapes.Drift]:
        return list(self._items("/drift"))

    def map(self) -> shapes.CodeMap:
        """Draws a map of the code, without writing it."""
        return self._call("GET", "/map")

    def score(self, skill: str, outcome: str, step: str = "", why: str = "") -> shapes.SkillRecord:
        """`outcome` is clean, corrected or patched."""
        return self._call("POST", "/scores", {"skill": skill, "outcome": outcome, "step": step, "why": why})

    def scores(self) -> list[shapes.SkillRecord]:
        return list(self._items("/scores"))

    def patterns(self) -> list[shapes.Pattern]:
        """Mistakes that recur."""
        return list(self._items("/patterns"))

    def estimate(self, task: str) -> shapes.Estimate:
        return self._call("POST", "/estimate", {"text": task})

    def unused(self) -> shapes.Unused:
        return self._call("GET", "/unused")

    def report(self) -> shapes.Compounding:
        return self._call("GET", "/report")

    def exchange(self, channel: str, name: str, step: str) -> shapes.Exchanged:
        """The daemon's half of `clanka notes sync` and `team`."""
        return self._call("POST", "/exchange", {"channel": channel, "name": name, "step": step})
