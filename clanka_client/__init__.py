"""Talk to a Clanka daemon. Start at `Client`."""

from importlib import import_module
from typing import TYPE_CHECKING

from clanka_client.errors import ClankaError, DaemonGone

__all__ = ["ClankaError", "Client", "Companion", "DaemonGone", "Home", "Line", "Notebook"]

if TYPE_CHECKING:
    from clanka_client.client import Client
    from clanka_client.companion import Companion
    from clanka_client.line import Line
    from clanka_client.notebook.notebook import Notebook
    from clanka_common.home import Home
else:

    def __getattr__(name: str) -> type:
        """These bring in httpx and more, which `clanka --help` must not wait for."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module = "notebook.notebook" if name == "Notebook" else name.lower()
        return getattr(import_module(f"{__name__}.{module}"), name)
