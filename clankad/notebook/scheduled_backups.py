"""Takes the scheduled backups of the personal and global notes."""

import logging
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from clanka_common import notebook_backups
from clanka_common.home import Home
from clankad.settings import BackupSettings

log = logging.getLogger(__name__)
LOOK_EVERY = timedelta(minutes=10)


class ScheduledBackups:
    def __init__(self, home: Home) -> None:
        self._home, self._folder = home, home.backups / "_notes"  # No companion has such an id.
        self._looked_at: datetime | None = None
        self.problem: str | None = None

    def _taken(self) -> dict[datetime, Path]:
        found = {}
        for path in self._folder.glob("*Z.zip"):
            with suppress(ValueError):  # A file of the user's.
                found[datetime.fromisoformat(path.stem)] = path
        return found

    def should_look(self, now: datetime) -> bool:
        # With `abs`, a clock that was set far ahead doesn't stop later backups.
        return not self._looked_at or abs(now - self._looked_at) >= LOOK_EVERY

    def take_if_due(self, settings: BackupSettings, now: datetime) -> None:
        """Take a backup if none is recent, and delete the oldest ones. This blocks."""
        self._looked_at = now
        try:
            taken = self._taken()
            if settings.is_due(taken, now) and notebook_backups.has_notes(self._home):
                self._folder.mkdir(mode=0o700, exist_ok=True)
                notebook_backups.write(self._home, self._folder / f"{now.astimezone(UTC):%Y%m%dT%H%M%SZ}.zip")
                for at in sorted(taken, reverse=True)[settings.keep - 1 :]:
                    taken[at].unlink()
            self.problem = None
        except OSError as error:
            log.warning("the backup of the notes failed: %s", error.strerror)
            reason = f"{self._folder}: {error.strerror}"
            self.problem = f"The backup of your personal notes failed, and will be tried again. {reason}."
