"""Whether what a companion depends on is in order. Each check gives its faults."""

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


def key(place: VaultPaths, in_use: str | None) -> list[str]:
    """An open vault works on from memory, so a key that has gone would show only at the next start."""
    try:
        stored = place.key()
    except VaultError as error:
        found = str(error)
    else:
        if in_use in (None, stored):
            return []
        found = f"The key in the {place.record().key_store} is not the one that opens the database."
    return [
        found + " Run `clanka key show` before the daemon stops, and then `clanka key import`." * bool(in_use)
    ]


def _private(place: VaultPaths) -> list[Path]:
    home = place.home
    folders = home.souls, home.data, home.keys, home.backups, place.backups, home.logs, home.runtime.parent
    return [
        path for path in (*folders, home.owner_token, *place.files()) if path.exists() and os.name == "posix"
    ]


def modes(place: VaultPaths) -> list[str]:
    found = {path: stat.S_IMODE(path.stat().st_mode) for path in _private(place)}
    faults = [
        f"{path} is open to other users (mode {mode:o})." for path, mode in found.items() if mode & 0o077
    ]
    written = (place.home.data, place.database, place.home.backups)
    return faults + [
        f"{path} is not writable." for path in written if path.exists() and not os.access(path, os.W_OK)
    ]


def close_modes(place: VaultPaths) -> None:
    for path in _private(place):
        path.chmod(0o700 if path.is_dir() else 0o600)


async def model(shared: SharedResources) -> list[str]:
    """Without a call to it, which `clanka model check` makes."""
    in_use = shared.model_queue.model
    if not isinstance(in_use.backend, Endpoint):
        return [loading.error] if (loading := in_use.state.builtin) and loading.error else []
    try:
        served = await in_use.backend.models()
    except ModelError as error:
        return [str(error)]
    name = in_use.backend.name
    return [f"The server does not list the model {name}."] * bool(
        served and not {name, f"{name}:latest"} & set(served)
    )


def service(home: Home) -> list[str]:
    """Having none is no fault: any command starts the daemon."""
    try:
        unit = start_at_login.unit(home)
    except ClientError:
        return []
    if unit.path.exists() and unit.path.read_text(encoding="utf-8", errors="replace") != unit.text:
        return [
            f"{unit.path} starts another installation or another home. `clanka service install` renews it."
        ]
    return []
