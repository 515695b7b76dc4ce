"""Counts the threads that are reading a file, and holds new ones back for the moment in which it is replaced."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager


class ReadGate:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._readers: list[float] = []  # When each began.
        self._is_closed = False

    @contextmanager
    def reading(self) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: not self._is_closed)
            self._readers.append(began := time.monotonic())
        try:
            yield
        finally:
            with self._changed:
                self._readers.remove(began)
                self._changed.notify_all()

    @contextmanager
    def closed(self, seconds: float) -> Iterator[bool]:
        """Hold new readers back, and yield whether those under way finished within that time of their start."""
        with self._changed:
            self._is_closed = True
            left = self._readers[0] + seconds - time.monotonic() if self._readers else 0
            is_empty = self._changed.wait_for(lambda: not self._readers, max(left, 0))
        try:
            yield is_empty
        finally:
            with self._changed:
                self._is_closed = False
                self._changed.notify_all()
