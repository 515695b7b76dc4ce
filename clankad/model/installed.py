"""Which model servers are installed on this machine. Only files are looked at: none of them is contacted."""

import shutil
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class InstalledServer:
    server: str  # As `clanka model use` takes it.
    title: str


# Each one's command, and the folder that it makes in the user's home.
_SIGNS = {
    InstalledServer("ollama", "Ollama"): ("ollama", ".ollama"),
    InstalledServer("lmstudio", "LM Studio"): ("lms", ".lmstudio"),
}


def installed_servers() -> list[InstalledServer]:
    return [
        server
        for server, (command, folder) in _SIGNS.items()
        if shutil.which(command) or (Path.home() / folder).is_dir()
    ]
