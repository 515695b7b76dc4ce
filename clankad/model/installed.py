"""Finds the model servers that are installed on this machine. It looks only at files, and contacts none of them."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from clankad.model.servers import SERVERS


@dataclass(frozen=True)
class InstalledServer:
    server: str  # As `clanka model use` takes it.
    title: str


def installed_servers() -> list[InstalledServer]:
    return [
        InstalledServer(server.name, server.title)
        for server in SERVERS
        if server.command and (shutil.which(server.command) or (Path.home() / server.folder).is_dir())
    ]
