"""Checks what a companion depends on: its key, file modes, model and login service. Each check returns its faults."""

import os
import stat
from pathlib import Path

from clanka_common import start_at_login
from clanka_common.errors import ClankaError as ClientError
from clanka_common.home import Home
from clankad.companion.companion import SharedResources
from clankad.errors import ModelError, VaultError
from clankad.model.endpoint import Endpoint
from clankad.vault.paths import VaultPaths


def check_key(paths: VaultPaths, in_use: str | None) -> list[str]:
    """Check the stored key. An open vault has its key in memory, so a lost one would show only at the next start."""
    try:
        stored = paths.load_key()
    except VaultError as error:
        fault = str(error)
    else:
        if in_use in (None, stored):
            return []
        fault = f"The key in the {paths.key_record().key_store} is not the one that opens the database."
    if in_use:
        fault += " Run `clanka key show` before the daemon stops, and then `clanka key import`."
    return [fault]


def _private_paths(paths: VaultPaths) -> list[Path]:
    home = paths.home
    folders = home.souls, home.data, home.keys, home.backups, paths.backups, home.logs, home.runtime.parent
    candidates = *folders, home.owner_token, *paths.files()
    return [path for path in candidates if path.exists() and os.name == "posix"]


def check_modes(paths: VaultPaths) -> list[str]:
    found = {path: stat.S_IMODE(path.stat().st_mode) for path in _private_paths(paths)}
    exposed = {path: mode for path, mode in found.items() if mode & 0o077}
    faults = [f"{path} is open to other users (mode {mode:o})." for path, mode in exposed.items()]
    written = (paths.home.data, paths.database, paths.home.backups)
    read_only = [path for path in written if path.exists() and not os.access(path, os.W_OK)]
    return faults + [f"{path} is not writable." for path in read_only]


def make_private(paths: VaultPaths) -> None:
    for path in _private_paths(paths):
        path.chmod(0o700 if path.is_dir() else 0o600)


async def check_model(shared: SharedResources) -> list[str]:
    """Check that the model is available, without calling it as `clanka model check` does."""
    in_use = shared.model_queue.model
    if not isinstance(in_use.backend, Endpoint):
        builtin = in_use.state.builtin
        return [builtin.error] if builtin and builtin.error else []
    try:
        served = await in_use.backend.models()
    except ModelError as error:
        return [str(error)]
    name = in_use.backend.name
    if served and name not in served and f"{name}:latest" not in served:
        return [f"The server does not list the model {name}."]
    return []


def check_service(home: Home) -> list[str]:
    """Check that the login service starts this installation. Having none is fine: any command starts the daemon."""
    try:
        unit = start_at_login.unit(home)
    except ClientError:
        return []
    if unit.path.exists() and unit.path.read_text(encoding="utf-8", errors="replace") != unit.text:
        return [
            f"{unit.path} starts another installation or another home. `clanka service install` renews it."
        ]
    return []
