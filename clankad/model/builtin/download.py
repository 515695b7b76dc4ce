"""Downloads a model's files from the hub. An interrupted download resumes where it stopped."""

import hashlib
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from huggingface_hub import RepoFile, get_session, hf_hub_url, list_repo_tree
from huggingface_hub.errors import HfHubHTTPError
from huggingface_hub.file_download import http_get
from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

from clankad.errors import ModelUnavailable
from clankad.model import hub

SPARE_BYTES = 200_000_000  # The companion's database must still have room to grow.


@dataclass(frozen=True)
class RemoteFile:
    repository: str
    name: str
    size: int
    version: str
    sha256: str | None


def list_files(repository: str) -> dict[str, RemoteFile]:
    """Returns a repository's files by name, or none if the hub has no such repository or won't show it."""
    with hub.translating_errors(repository):
        # With no network this fails at once, where the listing would go on trying for half a minute.
        get_session().head(hf_hub_url(repository, "config.json"), timeout=15)
        try:
            entries = list(list_repo_tree(repository, recursive=True))
        except HfHubHTTPError as error:
            if error.response.status_code in (401, 403, 404):
                return {}
            raise
    return {
        each.path: RemoteFile(
            repository, each.path, each.size, each.blob_id, each.lfs.sha256 if each.lfs else None
        )
        for each in entries
        if isinstance(each, RepoFile)
    }


def require_space(folder: Path, needed: int) -> None:
    if (free := shutil.disk_usage(folder).free) < needed + SPARE_BYTES:
        raise ModelUnavailable(
            f"It needs {(needed + SPARE_BYTES) / 1e9:.1f} GB of disk space in {folder}, and {free / 1e9:.1f} GB are "
            "free. Make room, or set HF_HOME to a folder on another disk and run `clanka daemon restart`."
        )


def local_path(file: RemoteFile, folder: Path) -> Path:
    return folder / Path(file.name).name


def _partial_path(file: RemoteFile, folder: Path) -> Path:
    """Returns the path of an unfinished download. It includes the version, so that two versions are never spliced."""
    return folder / f"{Path(file.name).name}.{Path(file.version).name[:12]}.part"


def _downloaded_bytes(file: RemoteFile, folder: Path) -> int:
    found = (path for path in (local_path(file, folder), _partial_path(file, folder)) if path.exists())
    return next((path.stat().st_size for path in found), 0)


def _is_intact(file: RemoteFile, path: Path) -> bool:
    with path.open("rb") as content:
        return file.sha256 in (None, hashlib.file_digest(content, "sha256").hexdigest())


def fetch(files: list[RemoteFile], folder: Path, progress: hub.Progress, extra_space: int = 0) -> None:
    """Downloads and verifies the files. `extra_space` is the disk space that will be needed beside them."""
    total = sum(file.size for file in files)

    def done() -> int:
        return sum(_downloaded_bytes(file, folder) for file in files)

    require_space(folder, total - done() + extra_space)
    for file in files:
        if local_path(file, folder).exists():
            continue
        partial = _partial_path(file, folder)
        with hub.translating_errors(file.repository), partial.open("ab") as target:
            http_get(
                hf_hub_url(file.repository, file.name),
                target,
                resume_size=target.tell(),
                expected_size=file.size,
                headers=build_hf_headers(),
                tqdm_class=hub.silent_bar(lambda: progress(done(), total)),
            )
            target.flush()
            os.fsync(target.fileno())
        if not _is_intact(file, partial):
            partial.unlink()
            raise ModelUnavailable(f"{file.name} was damaged on its way here. Try again.")
        partial.replace(local_path(file, folder))
