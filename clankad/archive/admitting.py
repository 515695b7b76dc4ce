"""From what the readers give to entries that have passed the gate, with an account of the rest."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import get_args

from clankad.archive.formats.items import EMPTY, Broken, Format, Item, Message, Remark, Skipped, Unrecognised
from clankad.intake.gate import MAX_MESSAGE, admit
from clankad.memory.entries import Entry, identities
from clankad.memory.shape import shape_of
from clankad.memory.transcript import Role

NAMED, LONGEST_LABEL = 50, 300


@dataclass
class ImportReport:
    batch: int | None = None  # None for a dry run, or if no file was recognised.
    imported: int = 0
    skipped: int = 0
    skipped_because: dict[str, int] = field(default_factory=dict)
    stores: dict[str, int] = field(default_factory=dict)  # How many went into each.
    batches: list[int] = field(default_factory=list)  # All that hold messages of this upload, old ones too.
    broken: list[Broken] = field(default_factory=list)
    files_ignored: int = 0
    redacted: int = 0
    notices: list[str] = field(default_factory=list)

    def skip(self, reason: str, count: int = 1) -> None:
        if count:
            self.skipped += count
            self.skipped_because[reason] = self.skipped_because.get(reason, 0) + count


class Admitting:
    def __init__(self, report: ImportReport, token: str | None, store: str | None, me: str | None) -> None:
        self._report, self._token, self._store, self._me = report, token, store, me
        # The same few names and titles come with every message.
        self._label = lru_cache(256)(lambda text: text and admit(text, token).text[:LONGEST_LABEL])
        self._speakers: dict[str, bool] = {}
        self._counts: Counter[int] = Counter()

    def _count(self, *what: object) -> int:
        self._counts[key := hash(what)] += 1
        return self._counts[key]

    def _role(self, message: Message) -> Role:
        if not (self._me and message.role == "other"):
            return message.role
        is_me = f"{message.speaker} ".casefold().startswith(f"{self._me.strip()} ".casefold())
        self._speakers[self._label(message.speaker) or "?"] = is_me
        return "user" if is_me else "other"

    def conclude(self) -> None:
        if self._speakers and not any(self._speakers.values()):
            self._report.notices.append(
                f"No speaker has your name. There are: {', '.join([*self._speakers][:20])}."
            )

    def _entries(self, message: Message) -> Iterator[Entry]:
        label, admitted, store = self._label, admit(message.text, self._token), self._store or message.store
        self._report.redacted += bool(admitted.redacted)
        # In other formats a message can be deleted from the middle; and a broken line may be mended.
        shifts = message.format != "imported" or bool(self._report.broken)
        for start in range(0, len(admitted.text), MAX_MESSAGE):
            text = admitted.text[start : start + MAX_MESSAGE]
            source_id = message.id and label(message.id) + f"+{start}" * bool(start)
            position = self._count(store, message.conversation)
            saying = 0 if source_id else self._count(store, message.conversation, text)
            yield Entry(
                store=label(store or message.format),
                by_format=not self._store and (store or message.format) in get_args(Format),
                conversation=label(message.conversation),
                opens=position == 1,
                by_position=message.format == "imported",
                stands_alone=message.format == "notes",
                identities=identities(source_id, text, position, saying, shifts=shifts),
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
                shape=shape_of(text),
            )

    def take(self, item: Item) -> list[Entry]:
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
                named = replace(
                    item, conversation=self._label(item.conversation), file=self._label(item.file)
                )
                report.broken += [named][: NAMED - len(report.broken)]
            case Unrecognised():
                report.files_ignored += 1
            case Remark() if item.text not in report.notices:
                report.notices.append(item.text)
        return []
