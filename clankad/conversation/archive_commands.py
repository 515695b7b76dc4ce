"""Recognises a request in chat to delete, relabel or export. The command is only prepared here, never carried out."""

import re
import shlex
from dataclasses import dataclass
from typing import Literal

from sqlalchemy import Connection

from clankad.conversation.search_filters import store_pattern
from clankad.conversation.search_intent import OPENING
from clankad.memory import stores
from clankad.memory.chats import OWN_STORE
from clankad.memory.stores import MAX_NAME_CHARS

_THE = r"(?:all (?:of )?)?(?:my|our|your|the|that)(?: old| whole)?"
_KIND = r"(?:archive|store|import|export|history)"
_DELETE, _END = r"(?:delete|erase|remove|wipe|get rid of)", r"(?:,? please| for me| again)?[.!?]*"
_ASKED = re.compile(rf"{OPENING}(?:{_DELETE}|rename|relabel|export) ", re.IGNORECASE)


@dataclass(frozen=True)
class Errand:
    """A change to the archive that a message asked for. The fields are those of the route that carries it out."""

    action: Literal["delete", "relabel", "export"]
    store: str | None = None
    batch: int | None = None
    to: str | None = None
    what: Literal["archive", "history", "beliefs"] | None = None

    def notice(self, companion_id: str) -> str:
        verb = ["export"] if self.action == "export" else ["archive", self.action]
        options = [f"--{name}={value}" for name, value in vars(self).items() if value and name != "action"]
        return f"Nothing has been done yet. That takes `{shlex.join(['clanka', *verb, companion_id, *options])}`."


def asks_for_archive_change(text: str) -> bool:
    """Tell whether the text asks for such a change at all, even in words that no command can be prepared from."""
    about = r"\b(?:archives?|imports?|stores?|batch|conversations?|projects?|notes|history)\b"
    return len(text) <= 300 and bool(_ASKED.match(text) and re.search(about, text, re.IGNORECASE))


def command_in(db: Connection, text: str) -> Errand | None:
    """Return the command that the text asks for, if it is worded in a known way."""
    if len(text) > 300 or not _ASKED.match(text):
        return None

    def says(pattern: str) -> re.Match[str] | None:
        return re.fullmatch(f"{OPENING}{pattern}{_END}", text.strip(), re.IGNORECASE)

    for store in (each for each in stores.list_all(db) if each.id != OWN_STORE):
        target = rf"{_THE} (?:store )?{store_pattern(store.name, store.format)}(?: {_KIND})?"
        if says(f"{_DELETE} {target}"):
            return Errand("delete", store.name)
        if says(f"export {target}"):
            return Errand("export", store.name, what="archive")
        new_name = rf"""["“']?(.{{1,{MAX_NAME_CHARS}}}?)["”']?"""
        if match := says(f"(?:rename|relabel) {target} (?:to|as) {new_name}"):
            return Errand("relabel", store.name, to=match[1])
    if says(f"{_DELETE} {_THE} (?:last|latest|newest) (?:import|batch)"):
        batch = stores.newest_batch(db)
        return Errand("delete", batch=batch) if batch else None
    exports: dict[Literal["archive", "history", "beliefs"], str] = {
        "beliefs": rf"{_THE} (?:beliefs|memories)|what you (?:know|believe)(?: about me)?",
        "history": rf"{_THE} (?:chat )?(?:history|conversations|chats|transcript)",
        "archive": rf"everything|{_THE} (?:archive|data)",
    }
    for what, words in exports.items():
        if says(f"export (?:{words})"):
            return Errand("export", what=what)
    return None
