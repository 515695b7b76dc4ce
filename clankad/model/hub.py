"""Finds or downloads a model by its Hugging Face id or folder. The hub is contacted only for one that isn't here."""

import errno
import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from clankad.errors import ModelUnavailable

Progress = Callable[[int, int], None]


def is_folder(model: str) -> bool:
    return model.startswith(("/", "~", ".")) or Path(model).is_absolute()


@contextmanager
def translating_errors(model: str) -> Iterator[None]:
    """Turns any failure of a download into a message that says what to do."""
    try:
        yield
    except Exception as error:  # noqa: BLE001 - the hub's, its HTTP library's and the disk's share no base
        reason = str(error).strip().partition("\n")[0][:200].rstrip(".") or "the connection timed out"
        is_full = isinstance(error, OSError) and error.errno == errno.ENOSPC
        advice = "Make room on the disk" if is_full else "Check the name and the network"
        raise ModelUnavailable(f"Can't download {model}: {reason}. {advice}, and try again.") from None


def list_files(model: str) -> list[str]:
    from huggingface_hub import list_repo_files

    with translating_errors(model):
        return list_repo_files(model)


def find(model: str, patterns: list[str], complete: Callable[[Path], bool]) -> Path | None:
    """Returns the model's folder, if all of it is on this machine."""
    if is_folder(model):
        folder = Path(model).expanduser()
        if not (folder.is_absolute() and complete(folder)):
            raise ModelUnavailable(f"{model} is not the full path of a folder with {', '.join(patterns)}.")
        return folder
    from huggingface_hub import snapshot_download

    try:
        folder = Path(str(snapshot_download(model, allow_patterns=patterns, local_files_only=True)))
    except (OSError, ValueError):
        return None
    return folder if complete(folder) else None


def silent_bar(on_update: Callable[[], None] = lambda: None) -> Any:
    """Returns a progress bar class for the hub's library, which calls `on_update` and prints nothing."""
    from tqdm import tqdm

    class Bar(tqdm):  # type: ignore[type-arg]
        def __init__(self, *args: Any, **options: Any) -> None:
            options.update(file=io.StringIO(), disable=False)
            super().__init__(*args, **options)

        def display(self, msg: str | None = None, pos: int | None = None) -> None:
            on_update()

    return Bar


def download(model: str, patterns: list[str], complete: Callable[[Path], bool]) -> Path:
    from huggingface_hub import snapshot_download

    with translating_errors(model):
        folder = Path(str(snapshot_download(model, allow_patterns=patterns, tqdm_class=silent_bar())))
    if not complete(folder):
        raise ModelUnavailable(f"{model} does not have the files that Clanka needs: {', '.join(patterns)}.")
    return folder
