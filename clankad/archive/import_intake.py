"""Redacts the messages that the readers give, turns them into entries to store, and reports what was left out."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import get_args

from clankad.archive.formats.items import EMPTY, Broken, Format, Item, Message, Notice, Skipped, Unrecognised
from clankad.archive.formats.transcripts import matches_name
from clankad.intake.gate import MAX_MESSAGE, clean_text
from clankad.memory.imported_turns import Entry, identities
from clankad.memory.transcript import Role
from clankad.memory.turn_features import features_of

MOST_BROKEN_LISTED, LONGEST_LABEL, MOST_SPEAKERS = 50, 300, 20
READ_AS_A_NOTE = (
    "A file with no speakers in it was read as a note, all in your own words. "
    "If it is a chat, delete this import, and start each message with a name and a colon."
)


@dataclass
class Speaker:
    name: str
    role: Role  # `other` is neither the user nor a companion.
    count: int


@dataclass
class ImportReport:
    batch: int | None = None  # None for a dry run, or if no file was recognised.
    imported: int = 0
    skipped: int = 0
    skipped_because: dict[str, int] = field(default_factory=dict)
    stores: dict[str, int] = field(default_factory=dict)  # How many messages went into each store.
    batches: list[int] = field(default_factory=list)  # All that hold messages of this upload, old ones too.
    broken: list[Broken] = field(default_factory=list)
    files_ignored: int = 0
    redacted: int = 0
    notices: list[str] = field(default_factory=list)
    replaced: int = 0  # Entries of earlier imports that this version of their conversation no longer has.
    speakers: list[Speaker] = field(default_factory=list)  # Who is who, in files that give only names.
    undecided: list[str] = field(default_factory=list)  # Stores for which the owner has not set `own` yet.

    def skip(self, reason: str, count: int = 1) -> None:
        if count:
            self.skipped += count
            self.skipped_because[reason] = self.skipped_because.get(reason, 0) + count


class ImportIntake:
    def __init__(self, report: ImportReport, token: str | None, store: str | None, me: str | None) -> None:
        self._report, self._token, self._store, self._me = report, token, store, me
        # Cached, since the same few names and titles come with every message.
        self._label = lru_cache(256)(lambda text: text and clean_text(text, token).text[:LONGEST_LABEL])
        self._speakers: dict[str, Speaker] = {}
        self._formats: set[str] = set()
        self._counts: Counter[int] = Counter()

    def _increment(self, *what: object) -> int:
        self._counts[key := hash(what)] += 1
        return self._counts[key]

    def _role(self, message: Message) -> Role:
        role, name = message.role, self._label(message.speaker) or "?"
        if role == "other" and matches_name(name, self._me):
            role = "user"
        if message.speaker and (message.role == "other" or message.format == "transcripts"):
            self._speakers.setdefault(name, Speaker(name, role, 0)).count += 1
        return role

    def finish_report(self) -> None:
        """Add the speakers, and any notices about who is who, to the report."""
        if self._me and self._formats == {"notes"}:
            self._report.notices.append(READ_AS_A_NOTE)
        self._report.speakers = list(self._speakers.values())[:MOST_SPEAKERS]
        if self._me and self._speakers and all(each.role != "user" for each in self._speakers.values()):
            names = ", ".join(each.name for each in self._report.speakers)
            self._report.notices.append(f"No speaker has your name. There are: {names}.")

    def _entries(self, message: Message) -> Iterator[Entry]:
        label, store = self._label, self._store or message.store
        cleaned = clean_text(message.text, self._token)
        self._formats.add(message.format)
        if cleaned.redacted:
            self._report.redacted += 1
        # Positions may shift: other apps delete from the middle of a chat, and a broken line may be fixed later.
        shifts = message.format != "imported" or bool(self._report.broken)
        store_name = store or message.format
        store_format = message.store_format or (store_name if store_name in get_args(Format) else None)
        for start in range(0, len(cleaned.text), MAX_MESSAGE):
            text = cleaned.text[start : start + MAX_MESSAGE]
            suffix = f"+{start}" if start else ""
            source_id = label(message.id) + suffix if message.id else message.id
            position = self._increment(store, message.conversation)
            occurrence = 0 if source_id else self._increment(store, message.conversation, text)
            yield Entry(
                format=message.format,
                store=label(store_name),
                store_format=None if self._store else store_format,
                conversation=label(message.conversation),
                is_first=position == 1,
                branch_prefix=label(message.branches),
                identities=identities(source_id, text, position, occurrence, shifts=shifts),
                parent=None if start else label(message.parent),
                source_id=source_id,
                role=self._role(message),
                speaker=label(message.speaker),
                text=text,
                at=message.at,
                title=label(message.title),
                project=label(message.project),
                status=message.status,
                muted=message.muted,
                stopped=message.stopped,
                unmeant=message.unmeant,
                features=features_of(text),
                picture=None if start else message.picture,
                roleplay=label(message.roleplay),
            )

    def entries_for(self, item: Item) -> list[Entry]:
        """Return a message's entries, several if it is long. Any other item only goes into the report."""
        report = self._report
        match item:
            case Message() if item.text.strip():
                return list(self._entries(item))
            case Message():
                report.skip(EMPTY)
            case Skipped():
                report.skip(item.reason, item.count)
            case Broken():
                report.skip("broken")
                if len(report.broken) < MOST_BROKEN_LISTED:
                    conversation, file = self._label(item.conversation), self._label(item.file)
                    report.broken.append(replace(item, conversation=conversation, file=file))
            case Unrecognised():
                report.files_ignored += 1
            case Notice() if item.text not in report.notices:
                report.notices.append(item.text)
        return []
