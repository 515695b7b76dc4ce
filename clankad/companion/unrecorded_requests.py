"""Counts the requests of chat apps that were answered but not stored. The counts are kept only in memory."""

from collections import deque
from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True)
class Unrecorded:
    reason: str
    count: int
    last_at: datetime


class UnrecordedRequests:
    def __init__(self) -> None:
        self._by_reason: dict[str, Unrecorded] = {}
        self._incognito: deque[int] = deque(maxlen=1000)

    def add(self, reason: str, now: datetime) -> None:
        before = self._by_reason.get(reason)
        self._by_reason[reason] = Unrecorded(reason, before.count + 1 if before else 1, now)

    def listed(self) -> list[Unrecorded]:
        return list(self._by_reason.values())

    def add_incognito(self, message: str) -> None:
        """Remember that a message was incognito. The user chose that, so it is not listed."""
        self._incognito.append(hash(message))

    def was_incognito(self, message: str) -> bool:
        return hash(message) in self._incognito
