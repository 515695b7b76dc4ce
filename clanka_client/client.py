"""`Client` calls the daemon's HTTP API. Its answers are plain dicts, whose types are in `shapes`."""

import os
import re
from pathlib import Path
from typing import Self

from clanka_client import daemon
from clanka_client.companion import Companion
from clanka_client.daemon_routes import DaemonRoutes
from clanka_client.errors import ClankaError
from clanka_client.notebook_routes import Notebook
from clanka_common.home import Home
from clanka_common.notebook_paths import NotebookPaths

_URL = re.compile(r"(https?://(?:[\w.-]+|\[[\da-f:]+\])(?::\d{1,5})?)(?:/v1)?/?", re.IGNORECASE | re.ASCII)


class Client(DaemonRoutes):
    """A connection to a daemon. Use it in a `with` block, which closes it."""

    @classmethod
    def local(cls, home: Home | None = None) -> Self:
        """Connects to this user's daemon, and starts it if it isn't running."""
        home = home or Home.find()
        return cls(daemon.start(home).url, home.owner_token.read_text().strip())

    @classmethod
    def connect(cls) -> Self:
        """Connects to the daemon at `CLANKA_URL`, or else this user's. `CLANKA_TOKEN` replaces the owner's token."""
        url, token, ca = (os.environ.get(f"CLANKA_{name}", "").strip() for name in ("URL", "TOKEN", "CA"))
        if not (url or token):
            return cls.local()
        if not re.fullmatch(r"[!-~]+", token):  # The owner's token of this machine must never go to another.
            raise ClankaError(
                "Set CLANKA_TOKEN to a token of that daemon's. `clanka token create` there makes one."
            )
        if not (match := _URL.fullmatch(url or daemon.start(Home.find()).url)):
            raise ClankaError("CLANKA_URL must be like https://home.example:7438.")
        try:
            return cls(match[1].lower(), token, ca or None)
        except OSError as error:
            raise ClankaError(f"CLANKA_CA ({ca}) can't be used: {error.strerror}.") from None

    def companion(self, id_or_name: str) -> Companion:
        """Returns the companion with that id or name. Nothing is sent until one of its methods is called."""
        return Companion(self, id_or_name)

    def notebook(self, folder: str | os.PathLike[str] = ".") -> Notebook:
        """Returns the notebook of the project that contains this folder. Nothing is sent until it is used."""
        return Notebook(self, NotebookPaths.find(Path(folder)))
