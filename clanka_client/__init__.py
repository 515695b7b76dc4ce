"""Talk to a Clanka daemon. Start at `Client`."""

from typing import TYPE_CHECKING

from clanka_client.errors import ClankaError, DaemonGone

__all__ = ["ClankaError", "Client", "DaemonGone"]

if TYPE_CHECKING:
    from clanka_client.client import Client
else:

    def __getattr__(name: str) -> type:
        """`Client` brings in httpx, which `clanka --help` must not wait for."""
        if name != "Client":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from clanka_client.client import Client

        return Client
