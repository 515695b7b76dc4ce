"""Brings an upload into a store, a few hundred messages to a transaction, so that chat gets in between."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterable
from dataclasses import dataclass, field
from functools import lru_cache

from clankad.archive.jsonl import Broken, Record, numbered_lines, read_line
from clankad.companion.companion import Companion
from clankad.intake.gate import admit
from clankad.memory import stores
from clankad.memory.log import Stamp
from clankad.memory.shape import shape_of

LINES_AT_ONCE, BYTES_AT_ONCE = 250, 500_000
BROKEN_NAMED = 50


@dataclass
class Report:
    batch: int
    imported: int = 0
    skipped: int = 0
    skipped_because: dict[str, int] = field(default_factory=dict)
    broken: list[Broken] = field(default_factory=list)
    redacted: int = 0
    notices: list[str] = field(default_factory=list)

    def skip(self, reason: str, count: int = 1) -> None:
        if count:
            self.skipped += count
            self.skipped_because[reason] = self.skipped_because.get(reason, 0) + count


class _Import:
    def __init__(self, companion: Companion, store_id: int, report: Report) -> None:
        self._companion = companion
        self._store_id = store_id
        self._report = report
        self._token = companion.soul.front.doctor_token
        # The same few names and titles come on every line.
        self._admitted = lru_cache(256)(lambda text: admit(text, self._token).text)
        self._positions: Counter[str] = Counter()
        self._sayings: Counter[int] = Counter()

    def _label(self, text: str | None) -> str | None:
        return text and self._admitted(text)

    def _entry(self, record: Record) -> stores.Entry:
        self._positions[record.conversation] += 1
        admitted = admit(record.text, self._token)
        wording = 0 if record.id else hash((record.conversation, admitted.text))
        self._sayings[wording] += 1
        self._report.redacted += bool(admitted.redacted)
        return stores.Entry(
            conversation=self._admitted(record.conversation),
            position=self._positions[record.conversation],
            saying=self._sayings[wording],
            shifted=bool(self._report.broken),
            parent=self._label(record.parent),
            source_id=self._label(record.id),
            role=record.role,
            speaker=self._label(record.speaker),
            text=admitted.text,
            at=record.at.astimezone() if record.at and not record.at.tzinfo else record.at,
            title=self._label(record.title),
            project=self._label(record.project),
            status=record.status,
            shape=shape_of(admitted.text),
        )

    def _entries(self, lines: list[tuple[int, bytes]]) -> list[stores.Entry]:
        entries = []
        for found in filter(None, (read_line(*line) for line in lines)):
            if isinstance(found, str):
                self._report.skip("not of type message")
            elif isinstance(found, Broken):
                self._report.skip("broken")
                self._report.broken += [found][: BROKEN_NAMED - len(self._report.broken)]
            elif not found.text.strip():
                self._report.skip("empty")
            else:
                entries.append(self._entry(found))
        return entries

    async def take(self, lines: list[tuple[int, bytes]]) -> None:
        entries = await asyncio.to_thread(self._entries, lines)
        added, barred = await self._companion.vault.write(
            stores.add_entries, self._store_id, self._report.batch, entries
        )
        self._report.imported += added
        self._report.skip("forgotten", barred)
        self._report.skip("duplicate", len(entries) - added - barred)


async def import_upload(
    companion: Companion, upload: AsyncIterable[bytes], store: str, batch: int | None
) -> Report:
    """What is committed stays if the upload breaks off; sending it again adds only the rest."""
    shared = companion.shared
    name = admit(store, companion.soul.front.doctor_token).text
    store_id, batch_id = await companion.vault.write(
        stores.open_batch, name, batch, Stamp("owner", shared.clock())
    )
    report = Report(batch_id, notices=await shared.embedder.fetch())
    work = _Import(companion, store_id, report)
    lines: list[tuple[int, bytes]] = []
    size = 0
    async for line in numbered_lines(upload):
        lines.append(line)
        size += len(line[1])
        if len(lines) >= LINES_AT_ONCE or size >= BYTES_AT_ONCE:
            await work.take(lines)
            lines, size = [], 0
    await work.take(lines)
    shared.wake()
    return report
