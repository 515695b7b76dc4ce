"""The Python client for a Clanka daemon. Start with `Client`."""

from importlib import import_module
from typing import TYPE_CHECKING

from clanka_client.errors import ClankaError, DaemonGone

__all__ = ["ClankaError", "Client", "Companion", "DaemonGone", "Home", "Line", "Notebook"]

if TYPE_CHECKING:
    from clanka_client.client import Client
    from clanka_client.companion import Companion
    from clanka_client.line import Line
    from clanka_client.notebook_routes import Notebook
    from clanka_common.home import Home
else:

    def __getattr__(name: str) -> type:
        """Imports a class on first use, so that `clanka --help` doesn't wait for httpx to load."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        elsewhere = {"Home": "clanka_common.home", "Notebook": "clanka_client.notebook_routes"}
        return getattr(import_module(elsewhere.get(name, f"clanka_client.{name.lower()}")), name)
