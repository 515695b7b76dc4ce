"""The error that a command shows and the Python client raises."""

from collections.abc import Mapping, Sequence
from typing import Any, Self


class ClankaError(Exception):
    """A failure whose message says what went wrong and what to do. `code` is the daemon's error code."""

    def __init__(self, detail: str, code: str = "client", notices: Sequence[str] = ()) -> None:
        super().__init__(detail)
        self.code = code
        self.notices = list(notices)

    @classmethod
    def from_problem(cls, problem: Mapping[str, Any]) -> Self:
        return cls(problem["detail"], problem["code"], problem.get("notices", ()))
