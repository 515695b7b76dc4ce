"""Tracks whether a companion may have background work, so that idle ones cost no time and hold no files open."""

import time
from datetime import datetime, timedelta

from clankad.vault.database import Vault

QUIET_POLLS = 2  # Polls without a write before it counts as idle. By then every background loop has seen it.


class Activity:
    def __init__(self, vault: Vault) -> None:
        self.requested_at = float("-inf")  # When a client last asked for it, by the monotonic clock.
        # The vault's count of writes when the search index last had nothing to do.
        self.indexed_at_write = -1
        self._vault = vault
        self._writes_seen, self._quiet_polls = vault.transaction_count, 0
        self._idle_since: datetime | None = None

    @property
    def is_idle(self) -> bool:
        """Whether the background loops may skip the companion. Any write makes it active again."""
        return self._idle_since is not None and self._vault.transaction_count == self._writes_seen

    def has_been_idle_for(self, duration: timedelta, now: datetime) -> bool:
        """Whether it has been idle that long. Setting the clock back by as much counts too."""
        return self._idle_since is not None and abs(now - self._idle_since) >= duration

    def was_requested_within(self, duration: timedelta) -> bool:
        return time.monotonic() - self.requested_at < duration.total_seconds()

    def wake(self) -> None:
        self._idle_since, self._quiet_polls = None, 0

    def note_poll(self, now: datetime, writes: int, *, has_work: bool) -> None:
        """Record what a poll found. `writes` is the vault's count from before it looked."""
        if has_work or not writes == self._writes_seen == self.indexed_at_write:
            self.wake()
        self._writes_seen, self._quiet_polls = writes, self._quiet_polls + 1
        if self._quiet_polls > QUIET_POLLS:
            self._idle_since = now
