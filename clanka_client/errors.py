"""The errors that the client raises."""

from clanka_common.errors import ClankaError

__all__ = ["ClankaError", "DaemonGone"]


class DaemonGone(ClankaError):
    """The daemon can't be reached, or the connection to it was lost."""

    def __init__(self, detail: str | None = None) -> None:
        super().__init__(
            detail
            or "The connection to the daemon was lost: it stopped or was killed. Everything that it had answered "
            "is stored. Try again to start it anew.",
            "daemon_gone",
        )
