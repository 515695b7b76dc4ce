"""Sets up the daemon's log, which must never hold anything that was said."""

import logging
import traceback
from logging.handlers import RotatingFileHandler
from pathlib import Path


class RedactingFormatter(logging.Formatter):
    """Leaves out whatever may quote a conversation: exception messages and libraries' arguments."""

    def format(self, record: logging.LogRecord) -> str:
        is_ours = record.name.startswith("clankad")
        message = record.getMessage() if is_ours else f"at {record.filename}:{record.lineno}"
        line = f"{self.formatTime(record)} {record.levelname} {record.name} {message}"
        if record.exc_info and record.exc_info[0]:
            kind, _, trace = record.exc_info
            line += "\n" + "".join(traceback.format_tb(trace, -12)) + kind.__qualname__
        return line


def set_up_logging(folder: Path) -> None:
    handler = RotatingFileHandler(folder / "clankad.log", maxBytes=1_000_000, backupCount=2, encoding="utf-8")
    handler.setFormatter(RedactingFormatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("clankad").setLevel(logging.INFO)
    logging.captureWarnings(True)
