"""Reconciles a notebook with the clone of a remote. Git itself runs in the client, which has the user's keys."""

import hashlib
import re
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from pydantic import TypeAdapter

from clanka_common.atomic_files import replace_file
from clanka_common.notebook_paths import LAST_SESSION, sync_state_file
from clankad.errors import BadFile, Conflict
from clankad.notebook import note as note_file
from clankad.notebook.folder import Folder, note_names, read_text_file
from clankad.notebook.notebook import Notebook
from clankad.notebook.redacting import redact_note_text

Channel = Literal["sync", "team"]
Step = Literal["look", "take", "give"]  # Each does what the one before does, too.
TEAM_TYPES = ("error", "decision", "regret", "guard", "flow", "gotcha")
# For each file, the digests of the versions that both sides have had, the latest last.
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
    return note_file.parse(content, "", "project", "").type


def conflict_notices(notebook: Notebook) -> list[str]:
    """Return a notice for each copy that a conflict has left in the notebook."""
    return [
        f"{each.id} is another version of {each.id.partition(_COPY)[0]}. Merge them, then `clanka notes rm` it."
        for each in notebook.notes()
        if re.search(rf"{_COPY}[0-9a-f]{{8}}$", each.id)
    ]


class _Exchange:
    def __init__(self, notebook: Notebook, channel: Channel, step: Step) -> None:
        self.mirror = notebook.paths.clone_folder(notebook.context.home, channel)
        record = sync_state_file(self.mirror)
        if not record.parent.is_dir():
            raise Conflict(f"That is not set up. `clanka notes {channel} setup REMOTE` does it.")
        self.agreed = _AGREED.validate_json(record.read_bytes()) if record.exists() else {}
        self.result = Exchanged()
        self._team, self._step, self._gate = channel == "team", step, notebook.context.gate()

    def _may_share(self, content: str) -> bool:
        return _type_of(content) in TEAM_TYPES or not self._team

    def _send(self, path: Path, remote: Path, content: str | None, label: str) -> None:
        if content is not None:
            if not self._may_share(content):
                return
            if redact_note_text(self._gate, _type_of(content), content).redacted:
                self.result.notices.append(f"{path} is held back: it has a secret in it.")
                return
        self.result.outgoing.append(f"{label} (removed)" if content is None else label)
        if self._step == "give":
            remote.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                remote.unlink()
            else:
                replace_file(remote, content)

    def _receive(self, folder: Folder, path: Path, content: str | None) -> None:
        label = folder.id_of(path)
        self.result.incoming.append(f"{label} (removed)" if content is None else label)
        if self._step != "look":
            if content is None:
                folder.remove(path)
            else:
                folder.write_raw(path, content)

    def _keep_both(self, folder: Folder, path: Path, remote: Path, ours: str) -> None:
        name = f"{path.stem.partition(_COPY)[0][:100]}{_COPY}{str(_digest(ours))[:8]}"
        copy = path.with_stem(name)
        label = folder.id_of(copy)
        self.result.conflicts.append(label)
        if self._step != "look":
            folder.write_raw(copy, ours)
        self._send(copy, remote.with_stem(name), ours, label)

    def _sync_file(self, folder: Folder, remote: Path, removed: set[str]) -> None:
        path, key = folder.notes_dir / remote.name, remote.relative_to(self.mirror).as_posix()
        ours, theirs = (read_text_file(each) if each.exists() else None for each in (path, remote))
        if theirs is not None and not self._may_share(theirs):
            raise BadFile("its type is not one for a team")
        versions, label = self.agreed.get(key, [None]), folder.id_of(path)
        # Git changes these files too, so one that is only missing, as on another branch, is restored.
        changed_here = path.name in removed if ours is None else _digest(ours) not in versions
        changed_there = _digest(theirs) != versions[-1]
        if ours != theirs:
            if changed_here and (not changed_there or theirs is None):
                self._send(path, remote, ours, label)
                return
            if ours is not None and changed_here:
                self._keep_both(folder, path, remote, ours)
            elif ours is not None and not changed_there:
                self.result.notices.append(
                    f"{path} is an earlier version, so it is not sent. Edit it to send it."
                )
                return
            self._receive(folder, path, theirs)
        if changed_there:
            self.agreed[key] = [*versions, _digest(theirs)][-VERSIONS_KNOWN:]

    def run(self, folder: Folder, remote: Path) -> None:
        names, removed = {*note_names(folder.notes_dir), *note_names(remote)}, folder.removed_names()
        # Each machine's hooks rewrite the last session's status, so that would always be in conflict.
        for name in sorted(names - {f"{LAST_SESSION}.md"}):
            try:
                self._sync_file(folder, remote / name, removed)
            except BadFile as error:
                self.result.notices.append(f"{name!r} is skipped: {error}.")


def exchange(notebook: Notebook, channel: Channel, name: str, step: Step) -> Exchanged:
    """Compare the notes with the clone, and copy as `step` allows. `name` is the project's folder in the remote."""
    work = _Exchange(notebook, channel, step)
    remote_folders = {notebook.project: f"projects/{name}"}
    if channel == "sync":
        remote_folders |= {notebook.personal: f"personal/{name}", notebook.context.global_folder: "global"}
    for folder, remote_folder in remote_folders.items():
        with nullcontext() if step == "look" else folder.locked():
            work.run(folder, work.mirror / remote_folder)
    if step != "look":
        replace_file(sync_state_file(work.mirror), [_AGREED.dump_json(work.agreed)])
        notebook.write_index()
    work.result.notices += conflict_notices(notebook)
    return work.result
