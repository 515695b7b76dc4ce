"""Writes a file whole or not at all."""

import os
from collections.abc import Iterable
from pathlib import Path


def rename_durably(draft: Path, path: Path) -> None:
    """Renames a file that has been synced, and syncs its folder so that a power cut can't undo the rename."""
    draft.replace(path)
    if os.name == "posix":
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def write_private(path: Path, content: str | Iterable[bytes]) -> None:
    """Replaces a file whole or not at all, and makes it readable only by its owner."""
    replace_file(path.resolve(), content)  # A link into someone's dotfiles stays a link.


def replace_file(path: Path, content: str | Iterable[bytes]) -> None:
    """Like `write_private`, but replaces a link and doesn't follow it: it may have come with a repository."""
    import tempfile  # Imported late, so that hooks don't wait for it.

    handle, draft = tempfile.mkstemp(dir=path.parent, prefix=".draft-")
    try:
        with os.fdopen(handle, "wb") as file:
            file.writelines([content.encode()] if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        rename_durably(Path(draft), path)
    finally:
        Path(draft).unlink(missing_ok=True)
