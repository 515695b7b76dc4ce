"""Finds the folders that hold a project's notes."""

import hashlib
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from clanka_common.atomic_files import replace_file
from clanka_common.errors import ClankaError
from clanka_common.home import Home

NOTES_FOLDER = "anchors"  # As Ankora names it, so that each reads the other's folder.
INDEX_FILE, MAP_FILE, LAST_SESSION = "INDEX.md", "MAP.md", "last-session"
# A project's random id is in its notebook, where git ignores it. Its personal folder has an empty file named after it.
ID_FILE, ID_PREFIX, ID_LENGTH = Path(".local/id"), "id-", 32


def _folder_in(project: Path) -> Path | None:
    # Without notes, that name may be someone's CLANKA_HOME.
    if (project / ".clanka" / NOTES_FOLDER).is_dir():
        return project / ".clanka"
    return project / ".ankora" if (project / ".ankora").is_dir() else None


@dataclass(frozen=True)
class NotebookPaths:
    project: Path
    folder: Path

    @classmethod
    def for_project(cls, project: Path, folder: str | None = None) -> Self:
        """Returns the paths for a known project. `folder` overrides where its notebook is."""
        project = project.resolve()
        found = project / folder if folder else _folder_in(project) or project / ".clanka"
        # A link is not trusted, since it may have come with a cloned repository.
        if not folder and (found.is_symlink() or (found / NOTES_FOLDER).is_symlink()):
            raise ClankaError(
                f"{found} or its {NOTES_FOLDER} is a link. If you trust it, name its target in ANKORA_DIR."
            )
        return cls(project, found)

    @classmethod
    def find(cls, start: Path) -> Self:
        """Finds the nearest project at or above `start` that has a notebook or a git repository."""
        start = start.resolve()
        # A notebook or a repository of dotfiles in the home folder must not claim every project below it.
        above = [each for each in start.parents if not Path.home().resolve().is_relative_to(each)]
        found = (each for each in (start, *above) if _folder_in(each) or (each / ".git").exists())
        return cls.for_project(next(found, start), os.path.expanduser(os.environ.get("ANKORA_DIR", "")))  # noqa: PTH111

    def _project_id(self) -> str | None:
        file = self.folder / ID_FILE
        if file.is_symlink() or not file.is_file():
            return None
        with file.open("rb") as opened:
            found = opened.read(ID_LENGTH)
        return found.decode() if found.isalnum() else None

    def personal_folder(self, home: Home) -> Path:
        """Returns the folder for the user's own notes on this project, which is outside the project.

        It is named after the path at which the project was first used, and is found again by the project's id.
        """
        digest = hashlib.sha256(os.fsencode(self.project)).hexdigest()
        by_path = home.notebooks / "personal" / f"{self.project.name[:40]}-{digest[:10]}"
        project_id = self._project_id()
        links = by_path.parent.glob(f"*/{ID_PREFIX}{project_id}") if project_id else []
        # There are two if a backup was restored after the project was used at its new path.
        return min((each.parent for each in links if each.parent != by_path), default=by_path)

    def link_personal_folder(self, home: Home) -> Path:
        """Returns the personal folder, after recording the project's id there so that the project can be moved."""
        personal, id_file = self.personal_folder(home), self.folder / ID_FILE
        # A link may have come with a cloned repository.
        if not (personal.is_dir() and (self.folder / NOTES_FOLDER).is_dir()) or id_file.parent.is_symlink():
            return personal
        with suppress(OSError):  # The project may be read-only.
            if not (project_id := self._project_id()):
                id_file.parent.mkdir(exist_ok=True)
                replace_file(id_file.with_name(".gitignore"), "*\n")
                replace_file(id_file, project_id := os.urandom(ID_LENGTH // 2).hex())
            (personal / f"{ID_PREFIX}{project_id}").touch()
        return personal

    def clone_folder(self, home: Home, channel: str) -> Path:
        """Returns the folder of the git clone through which notes go to a remote."""
        return self.personal_folder(home) / channel


def sync_state_file(mirror: Path) -> Path:
    """Returns the file that records what the notebook and the remote both held at their last sync."""
    return mirror / ".git" / "agreed.json"
