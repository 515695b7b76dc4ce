from collections.abc import Mapping, Sequence
from typing import Any, Self


class ClankaError(Exception):
    """The message says what went wrong and what to do. `code` is the daemon's, for programs."""

    def __init__(self, detail: str, code: str = "client", notices: Sequence[str] = ()) -> None:
        super().__init__(detail)
        self.code = code
        self.notices = list(notices)

    @classmethod
    def from_problem(cls, problem: Mapping[str, Any]) -> Self:
        return cls(problem["detail"], problem["code"], problem.get("notices", ()))


class DaemonGone(ClankaError):
    def __init__(self, detail: str | None = None) -> None:
        super().__init__(
            detail
            or "The connection to the daemon was lost: it stopped or was killed. Everything that it had answered "
            "is stored. Try again to start it anew.",
            "daemon_gone",
        )
