"""Counts the threads that are reading a file, and holds new ones back for the moment in which it is replaced."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


class ReadGate:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._readers = 0
        self._is_closed = False

    @contextmanager
    def reading(self) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: not self._is_closed)
            self._readers += 1
        try:
            yield
        finally:
            with self._changed:
                self._readers -= 1
                self._changed.notify_all()

    @contextmanager
    def closed(self, seconds: float) -> Iterator[bool]:
        """Hold new readers back, and yield whether those under way finished within that time."""
        with self._changed:
            self._is_closed = True
            is_empty = self._changed.wait_for(lambda: not self._readers, seconds)
        try:
            yield is_empty
        finally:
            with self._changed:
                self._is_closed = False
                self._changed.notify_all()
