"""Finds the folders that hold a project's notes."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from clanka_common.errors import ClankaError
from clanka_common.home import Home

NOTES_FOLDER = "anchors"  # As Ankora names it, so that each reads the other's folder.
INDEX_FILE, MAP_FILE, LAST_SESSION = "INDEX.md", "MAP.md", "last-session"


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

    def personal_folder(self, home: Home) -> Path:
        """Returns the folder for the user's own notes on this project, which is outside the project."""
        digest = hashlib.sha256(os.fsencode(self.project)).hexdigest()
        return home.notebooks / "personal" / f"{self.project.name[:40]}-{digest[:10]}"

    def clone_folder(self, home: Home, channel: str) -> Path:
        """Returns the folder of the git clone through which notes go to a remote."""
        return self.personal_folder(home) / channel


def sync_state_file(mirror: Path) -> Path:
    """Returns the file that records what the notebook and the remote both held at their last sync."""
    return mirror / ".git" / "agreed.json"
