"""Keeps the user's personal notes with a project that has been moved or renamed.

The personal folder is named after the project's path. To find it again, the project's notebook holds a random id that
git ignores, and the personal folder records that id and the file where it was last seen.
"""

import os
from contextlib import suppress
from pathlib import Path

from clanka_common.atomic_files import replace_file
from clanka_common.home import Home
from clanka_common.notebook_paths import NOTES_FOLDER, NotebookPaths

PROJECT_RECORD = "project"  # In the personal folder: the id, and on the next line the path of its file.
ID_FILE = Path(".local/id")  # In the project's notebook.
ID_LENGTH = 32


def _read_id(id_file: Path) -> bytes | None:
    if id_file.is_symlink() or not id_file.is_file():
        return None
    with id_file.open("rb") as file:
        return file.read(ID_LENGTH)


def _make_id(id_file: Path) -> bytes:
    project_id = os.urandom(ID_LENGTH // 2).hex().encode()
    id_file.parent.mkdir(exist_ok=True)
    replace_file(id_file.with_name(".gitignore"), "*\n")
    replace_file(id_file, [project_id])
    return project_id


def _folder_left_behind(personal_folders: Path, project_id: bytes) -> Path | None:
    """Returns the personal folder of a project with this id that is no longer where it was. A copy has none."""
    found = []
    for record in personal_folders.glob(f"*/{PROJECT_RECORD}"):
        recorded_id, _, id_file = record.read_bytes().partition(b"\n")
        if recorded_id == project_id and _read_id(Path(os.fsdecode(id_file))) != project_id:
            found.append(record)
    return max(found, key=lambda each: each.stat().st_mtime).parent if found else None


def follow_project(paths: NotebookPaths, home: Home) -> None:
    """Brings a moved project's personal folder along, and records where the project is now."""
    personal, id_file = paths.personal_folder(home), paths.folder / ID_FILE
    # A link may have come with a cloned repository.
    if not (paths.folder / NOTES_FOLDER).is_dir() or id_file.parent.is_symlink():
        return
    with suppress(OSError):  # The project may be read-only, or another process may have got here first.
        project_id = _read_id(id_file) or _make_id(id_file)
        if not personal.exists() and (earlier := _folder_left_behind(personal.parent, project_id)):
            earlier.rename(personal)
        record, content = personal / PROJECT_RECORD, project_id + b"\n" + os.fsencode(id_file)
        if not record.exists() or record.read_bytes() != content:
            personal.mkdir(mode=0o700, parents=True, exist_ok=True)
            replace_file(record, [content])
