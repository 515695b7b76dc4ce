"""Reconciles a notebook with the clone of a remote. Git itself runs in the client, which has the user's keys."""

import hashlib
import re
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from pydantic import TypeAdapter

from clanka_common.atomic_files import replace_file
from clanka_common.notebook_paths import LAST_SESSION, agreed_in
from clankad.errors import BadFile, Conflict
from clankad.notebook import note as files
from clankad.notebook.folder import Folder, content_of, note_names
from clankad.notebook.notebook import Notebook
from clankad.notebook.redacting import admit_text

Channel = Literal["sync", "team"]
Step = Literal["look", "take", "give"]  # Each does what the one before does, too.
FOR_THE_TEAM = ("error", "decision", "regret", "guard", "flow", "gotcha")
# For each file, what both sides have held, the latest last.
_AGREED = TypeAdapter(dict[str, list[str | None]])
VERSIONS_KNOWN, _COPY = 20, "-conflict-"


@dataclass
class Exchanged:
    incoming: list[str] = field(default_factory=list)
    outgoing: list[str] = field(default_factory=list)
    conflicts: list[str] = field(default_factory=list)  # The copies that hold this side's version.
    notices: list[str] = field(default_factory=list)


def _digest(content: str | None) -> str | None:
    return None if content is None else hashlib.sha256(content.encode()).hexdigest()


def _type_of(content: str) -> str:
    return files.parse(content, "", "project", "").type


def conflicts(notebook: Notebook) -> list[str]:
    return [
        f"{each.id} is another version of {each.id.partition(_COPY)[0]}. Merge them, then `clanka notes rm` it."
        for each in notebook.notes()
        if re.search(rf"{_COPY}[0-9a-f]{{8}}$", each.id)
    ]


class _Exchange:
    def __init__(self, notebook: Notebook, channel: Channel, step: Step) -> None:
        self.mirror = notebook.place.mirror(notebook.around.home, channel)
        if not (record := agreed_in(self.mirror)).parent.is_dir():
            raise Conflict(f"That is not set up. `clanka notes {channel} setup REMOTE` does it.")
        self.agreed = _AGREED.validate_json(record.read_bytes()) if record.exists() else {}
        self.done = Exchanged()
        self._team, self._step, self._gate = channel == "team", step, notebook.around.gate()

    def _may_travel(self, content: str) -> bool:
        return _type_of(content) in FOR_THE_TEAM or not self._team

    def _give(self, path: Path, there: Path, content: str | None, label: str) -> None:
        if content is not None:
            if not self._may_travel(content):
                return
            if admit_text(self._gate, _type_of(content), content).redacted:
                self.done.notices.append(f"{path} is held back: it has a secret in it.")
                return
        self.done.outgoing.append(label + " (removed)" * (content is None))
        if self._step == "give":
            there.parent.mkdir(parents=True, exist_ok=True)
            there.unlink() if content is None else replace_file(there, content)

    def _take(self, folder: Folder, path: Path, content: str | None) -> None:
        self.done.incoming.append(folder.id_of(path) + " (removed)" * (content is None))
        if self._step != "look":
            folder.remove(path) if content is None else folder.put(path, content)

    def _keep_both(self, folder: Folder, path: Path, there: Path, ours: str) -> None:
        name = f"{path.stem.partition(_COPY)[0][:100]}{_COPY}{str(_digest(ours))[:8]}"
        label = folder.id_of(copy := path.with_stem(name))
        self.done.conflicts.append(label)
        if self._step != "look":
            folder.put(copy, ours)
        self._give(copy, there.with_stem(name), ours, label)

    def _one(self, folder: Folder, there: Path, removed: set[str]) -> None:
        path, key = folder.files / there.name, there.relative_to(self.mirror).as_posix()
        ours, theirs = (content_of(each) if each.exists() else None for each in (path, there))
        if theirs is not None and not self._may_travel(theirs):
            raise BadFile("its type is not one for a team")
        held, label = self.agreed.get(key, [None]), folder.id_of(path)
        # Git changes these files too. One that is missing, as on another branch, comes back.
        changed_here = path.name in removed if ours is None else _digest(ours) not in held
        changed_there = _digest(theirs) != held[-1]
        if ours != theirs:
            if changed_here and (not changed_there or theirs is None):
                return self._give(path, there, ours, label)
            if ours is not None and changed_here:
                self._keep_both(folder, path, there, ours)
            elif ours is not None and not changed_there:
                return self.done.notices.append(
                    f"{path} is an earlier version, so it is not sent. Edit it to send it."
                )
            self._take(folder, path, theirs)
        if changed_there:
            self.agreed[key] = [*held, _digest(theirs)][-VERSIONS_KNOWN:]
        return None

    def run(self, folder: Folder, there: Path) -> None:
        names, removed = {*note_names(folder.files), *note_names(there)}, folder.removed()
        # Each machine's hooks rewrite the last session's status, so that would always be in conflict.
        for name in sorted(names - {f"{LAST_SESSION}.md"}):
            try:
                self._one(folder, there / name, removed)
            except BadFile as error:
                self.done.notices.append(f"{name!r} is skipped: {error}.")


def exchange(notebook: Notebook, channel: Channel, name: str, step: Step) -> Exchanged:
    """`name` is the project's folder in the remote."""
    work = _Exchange(notebook, channel, step)
    shelves = {notebook.project: f"projects/{name}"}
    if channel == "sync":
        shelves |= {notebook.personal: f"personal/{name}", notebook.around.everywhere: "global"}
    for folder, cache in shelves.items():
        with ExitStack() as held:
            if step != "look":
                held.enter_context(folder.locked())
            work.run(folder, work.mirror / cache)
    if step != "look":
        replace_file(agreed_in(work.mirror), [_AGREED.dump_json(work.agreed)])
        notebook.write_index()
    work.done.notices += conflicts(notebook)
    return work.done
