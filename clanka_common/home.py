"""Says where Clanka keeps its files."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import platformdirs

# The variables that change where Clanka's files are. A program that starts Clanka without a shell needs them.
PATH_VARIABLES = (
    "CLANKA_HOME",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "XDG_STATE_HOME",
    "XDG_CACHE_HOME",
    "HF_HOME",
)


def read_env(*names: str) -> dict[str, str]:
    """Returns those of the environment variables that are set, with their paths made absolute."""
    return {
        name: value if name == "CLANKA_URL" else str(Path(value).expanduser().absolute())
        for name in names
        if (value := os.environ.get(name, "").strip())
    }


@dataclass(frozen=True)
class Home:
    """The folders that hold one installation's settings, data and state."""

    config_root: Path
    data_root: Path
    state_root: Path

    @classmethod
    def at(cls, folder: Path) -> Self:
        folder = folder.expanduser().absolute()
        return cls(folder, folder, folder)

    @classmethod
    def find(cls) -> Self:
        """Returns the home at `CLANKA_HOME`, or else the one in the platform's usual folders."""
        folder = os.environ.get("CLANKA_HOME")
        return cls.at(Path(folder)) if folder else cls.usual()

    @classmethod
    def usual(cls) -> Self:
        usual = platformdirs.PlatformDirs("clanka", appauthor=False)
        return cls(usual.user_config_path, usual.user_data_path, usual.user_state_path)

    @property
    def config(self) -> Path:
        return self.config_root / "config.toml"

    @property
    def souls(self) -> Path:
        return self.config_root / "souls"

    @property
    def worlds(self) -> Path:
        return self.config_root / "worlds"

    @property
    def data(self) -> Path:
        return self.data_root / "data"

    @property
    def backups(self) -> Path:
        return self.data_root / "backups"

    @property
    def notebooks(self) -> Path:
        return self.data_root / "notebooks"

    @property
    def keys(self) -> Path:
        return self.data_root / "keys"

    @property
    def owner_token(self) -> Path:
        return self.keys / "owner.token"

    @property
    def logs(self) -> Path:
        return self.state_root / "logs"

    @property
    def saved_personas(self) -> Path:
        return self.state_root / "personas"

    @property
    def runtime(self) -> Path:
        """The file in which a running daemon records its URL, pid and version."""
        return self.state_root / "run" / "daemon.json"

    @property
    def lock(self) -> Path:
        return self.runtime.with_suffix(".lock")

    def environment(self) -> dict[str, str]:
        """Returns an environment in which another process finds this home, from any working folder."""
        return os.environ | {"CLANKA_HOME": "" if self == self.usual() else str(self.config_root)}

    def prepare(self) -> None:
        for root in (self.config_root, self.data_root, self.state_root):
            root.mkdir(mode=0o700, parents=True, exist_ok=True)
        for folder in (self.souls, self.data, self.backups, self.keys, self.logs, self.runtime.parent):
            folder.mkdir(mode=0o700, exist_ok=True)
