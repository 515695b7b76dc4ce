"""Keeps each coding session's record in a journal note, so that it survives a restart of the daemon."""

import hashlib
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

from pydantic import AwareDatetime, BaseModel, ValidationError

from clanka_common.notebook_paths import LAST_SESSION
from clankad.errors import BadFile
from clankad.notebook import note as note_file
from clankad.notebook.folder import read_text_file
from clankad.notebook.note import KNOWLEDGE_TYPES, Note, NoteDraft
from clankad.notebook.notebook import Notebook
from clankad.text.words import counted

MOST_LISTED, RECENT_SESSIONS = 200, 30
EDITS_WORTH_A_LESSON = 3


class Session(BaseModel):
    id: str
    began: AwareDatetime
    last: AwareDatetime
    prompts: int = 0
    corrections: int = 0
    failures: int = 0
    violations: int = 0
    first_asked: str = ""
    last_asked: str = ""
    last_reply: str = ""
    ended: str = ""  # The reason for ending.
    reminded: bool = False
    edited: list[str] = []
    warned: list[str] = []
    fixed: list[str] = []
    mattered: list[str] = []  # Notes and sections of instruction files that were relevant to the work.
    in_view: list[str] = []  # What the agent has been told since its context was last emptied.
    companion: str | None = None
    unswept: str | None = None  # The transcript that is still to go to the companion.
    sweep_error: str | None = None

    def __str__(self) -> str:
        lines = {
            "First asked": self.first_asked,
            "Last asked": self.last_asked if self.prompts > 1 else "",
            "Edited": ", ".join(self.edited[-15:]) + (" and more" if len(self.edited) > 15 else ""),
            "Last reply": self.last_reply,
            "Warned of": ", ".join(self.warned[-5:]),
            "Known fixes": ", ".join(self.fixed[-5:]),
            "Ended": self.ended,
        }
        return "\n".join(f"- {label}: {value}" for label, value in lines.items() if value)


def append_recent(some: list[str], more: list[str]) -> list[str]:
    """Append `more` to `some`, moving repeated items to the end, and keep the latest `MOST_LISTED`."""
    return [*(each for each in some if each not in more), *dict.fromkeys(more)][-MOST_LISTED:]


def _read(path: Path) -> Session | None:
    with suppress(BadFile, ValidationError):  # An entry that somebody wrote by hand has no record.
        front, _ = note_file.split_front_matter(read_text_file(path))
        return Session.model_validate_json(front.get("record", ""))
    return None


def sessions(notebook: Notebook, most: int | None = None) -> list[Session]:
    """Return the `most` latest sessions, oldest first."""
    entries = [each for each in notebook.personal.notes() if each.type == "journal"][:most]
    return sorted(filter(None, (_read(Path(each.path)) for each in entries)), key=lambda each: each.began)


def transcript_import_errors(notebook: Notebook) -> list[str]:
    """Return why transcripts failed to reach the companion. One that won't be retried shows until the next session."""
    recent = sessions(notebook, RECENT_SESSIONS)
    failed = [each for each in recent if each.sweep_error and (each.unswept or each is recent[-1])]
    return [
        f"The session of {_when(each.began)} has not reached the companion. {each.sweep_error}"
        for each in failed[-3:]
    ]


def _saved_since(notebook: Notebook, session: Session) -> bool:
    """Return whether a note was saved in the session. File times decide, so notes by hand or other tools count."""
    age = (notebook.context.clock() - session.began).total_seconds()
    return notebook.written_since(time.time() - age, *KNOWLEDGE_TYPES)


def _path(notebook: Notebook, session_id: str) -> Path:
    return notebook.personal.notes_dir / f"session-{hashlib.sha256(session_id.encode()).hexdigest()[:12]}.md"


def read_session(notebook: Notebook, session_id: str) -> Session:
    now = notebook.context.clock()
    return _read(_path(notebook, session_id)) or Session(id=session_id, began=now, last=now)


@contextmanager
def edit_session(notebook: Notebook, session_id: str) -> Iterator[Session]:
    """Yield a session's record under the lock, and save any changes. A session with no prompt or edit isn't saved."""
    with notebook.personal.locked():
        session = read_session(notebook, session_id)
        before = session.model_dump_json()
        yield session
        if (record := session.model_dump_json()) != before and (session.prompts or session.edited):
            title = f"Session of {_when(session.began)}"
            draft = NoteDraft(title, "journal", [], str(session), session.began.date())
            notebook.personal.write(_path(notebook, session_id), draft, notebook.today, {"record": record})


def _when(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M}"


def open_plans(notes: list[Note]) -> list[Note]:
    """Return the unfinished plans. A plan is finished once it has ticks and no empty box."""
    plans = (each for each in notes if each.type == "plan")
    return [each for each in plans if "[ ]" in each.text or not re.search(r"\[[xX]\]", each.text)]


def reminders(notebook: Notebook, session: Session) -> list[str]:
    eventful = session.corrections or session.failures or len(session.edited) >= EDITS_WORTH_A_LESSON
    counts = {
        "edited file": len(session.edited),
        "correction": session.corrections,
        "failure": session.failures,
    }
    what = ", ".join(counted(count, name) for name, count in counts.items() if count)
    found = []
    if eventful and not _saved_since(notebook, session):
        found.append(f"No lesson is saved yet, after {what}. /clanka-learn saves them.")
    if plans := "; ".join(each.title for each in open_plans(notebook.notes())[:5]):
        found.append(f"Open plans: {plans}.")
    return found


def write_status(notebook: Notebook, session: Session, pending: list[str]) -> None:
    """Write where the session stopped, apart from any status of the user's own. Call it under the journal's lock."""
    if session.prompts or session.edited:
        text = "\n".join([str(session), *(f"- {each}" for each in pending)])
        draft = NoteDraft(f"Where the session of {_when(session.began)} stopped", "status", [], text)
        notebook.personal.write(notebook.personal.notes_dir / f"{LAST_SESSION}.md", draft, notebook.today)
