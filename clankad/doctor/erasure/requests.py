"""The owner's requests to erase. Each is a preview, until it comes again with that preview's `confirm`."""

import secrets
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import TypeVar

from sqlalchemy import Connection, func, select

from clankad import confirm_codes
from clankad.clock import in_offset
from clankad.companion.companion import Companion
from clankad.doctor.erasure import delete_rows, scrub, targets
from clankad.doctor.erasure.plan import Plan, draw_up
from clankad.doctor.erasure.targets import Targets
from clankad.errors import VaultError
from clankad.memory import vault_state
from clankad.memory.tombstones import Tombstone
from clankad.memory.write_log import Stamp
from clankad.text.words import counted
from clankad.vault import backups
from clankad.vault.schema import among, fragments, memories, turns, writes

T = TypeVar("T")
OUT_OF_REACH = (
    "Clanka can't reach exports, portable or copied backups, the files that you imported, "
    "a browser's drafts, project notebooks, or what the model's provider has kept."
)


@dataclass(frozen=True)
class ErasedTurn:
    id: int
    role: str
    at: datetime | None
    text: str
    left: str | None  # What stays of it, if anything.


@dataclass(frozen=True)
class ErasedMemory:
    id: int
    kind: str
    text: str
    level: str
    collateral: bool  # It was not asked for, but rests on a turn that goes.
    rewritten: bool  # A diary, which is written anew from the turns that stay.


@dataclass(frozen=True)
class Matches:
    turns: list[ErasedTurn] = field(default_factory=list)
    memories: list[ErasedMemory] = field(default_factory=list)
    trimmed: list[int] = field(default_factory=list)  # Memories that stay, less a source or some history.
    other: list[str] = field(default_factory=list)  # Reasons for moods, names and titles.
    reminders: list[str] = field(default_factory=list)
    pictures: list[int] = field(default_factory=list)  # By their messages.


@dataclass(frozen=True)
class Erasure:
    turns: int
    memories: int
    episodes: int
    fragments: int
    log_entries: int
    backups: int
    found: bool  # In the memory itself. Backups are scrubbed, and imports barred, either way.
    matches: Matches | None  # Only in a preview.
    notices: list[str]
    confirm: str
    done: bool = False


def _of_backups(count: int, fate: str) -> list[str]:
    return [
        f"Clanka's own {counted(count, 'backup')} will be {fate} by a job that `clanka jobs` shows."
    ] * bool(count)


def _of_cases(companion: Companion) -> list[str]:
    cases = companion.place.cases
    return [f"The saved cases are not erased, and may quote it: {cases}."] * cases.exists()


def _notices(db: Connection, companion: Companion, plan: Plan, by_phrase: bool, copies: int) -> list[str]:
    settled, longer = vault_state.persona(db), plan.targets.longer_words
    in_soul = any(
        map(plan.targets.forgotten.holds, (companion.soul.persona, settled.text if settled else None))
    )
    return [
        *[f"These only contain the phrase, and stay: {', '.join(longer)}."] * bool(longer),
        *["The persona has it too. Edit the soul, settle that, and forget the phrase again."] * in_soul,
        *_of_cases(companion),
        *["Where you said it in other words, it stays. `clanka forget` takes a phrase."] * (not by_phrase),
        *_of_backups(copies, "scrubbed, or deleted if damaged,"),
        OUT_OF_REACH,
    ]


def _preview(db: Connection, companion: Companion, plan: Plan, by_phrase: bool) -> Erasure:
    said = db.execute(
        select(*turns.c["id", "role", "at", "utc_offset", "text"])
        .where(among(turns.c.id, plan.said))
        .order_by(turns.c.id)
    )
    rewritten = {each["id"] for each in delete_rows.diaries_to_rewrite(db, plan)}
    matches = Matches(
        [
            ErasedTurn(
                row.id,
                row.role,
                row.at and in_offset(row.at, row.utc_offset),
                row.text,
                plan.targets.turns[row.id],
            )
            for row in said
        ],
        [
            ErasedMemory(
                each["id"],
                each["kind"],
                each["text"],
                each["level"],
                not (each["id"] in plan.targets.memories or plan.is_in(each["text"], each["form"])),
                each["id"] in rewritten,
            )
            for each in plan.erased.values()
        ],
        plan.trimmed,
        [
            *plan.reasons,
            *dict.fromkeys(value for *_, value in plan.labels),
            *["(an earlier persona)"] * len(plan.personas),
        ],
        list(plan.reminders.values()),
        list(plan.pictures),
    )
    episodes, copies = (
        sum(each.kind == "episode" for each in matches.memories),
        len(backups.listed(companion.place)),
    )
    logged = db.execute(select(func.count()).where(among(writes.c.memory_id, plan.erased))).scalar_one()
    return Erasure(
        turns=len(matches.turns),
        memories=len(matches.memories) - episodes,
        episodes=episodes,
        fragments=len(plan.fragments),
        log_entries=logged + len(plan.refusals),
        backups=copies,
        found=any(vars(matches).values()) or bool(plan.refusals),
        matches=matches,
        notices=_notices(db, companion, plan, by_phrase, copies),
        confirm=confirm_codes.code_for(
            "erase", companion.id, [each.digest for each in plan.targets.forgotten.stones], matches
        ),
    )


async def carried_out(
    companion: Companion, write: Callable[[Connection], T], moves_turns: Callable[[T], bool]
) -> T:
    """An erasure's transaction, and as much of its scrub as needs no waiting."""
    done = await companion.repair(write, moves_turns)
    companion.uploads.clear()
    if encoder := companion.shared.embedder.encoder:
        encoder.forget_queries()
    with suppress(VaultError):  # The job meets it again, and shows it.
        await scrub.clean_file(companion.vault)
    companion.shared.wake()
    return done


async def _confirmed(companion: Companion, write: Callable[[Connection], Erasure]) -> Erasure:
    return replace(
        await carried_out(companion, write, lambda erased: bool(erased.turns)), matches=None, done=True
    )


async def _erase(
    companion: Companion, seek: Callable[[Connection, str], Targets], by_phrase: bool, confirm: str | None
) -> Erasure:
    erasure = secrets.token_hex(8)
    if confirm is None:
        return await companion.vault.read(
            lambda db: _preview(db, companion, draw_up(db, seek(db, erasure)), by_phrase)
        )

    def write(db: Connection) -> Erasure:
        plan = draw_up(db, seek(db, erasure))
        shown, found = _preview(db, companion, plan, by_phrase), plan.targets
        confirm_codes.require(confirm, shown.confirm)
        said = db.execute(
            select(memories.c.id, memories.c.valid_from).where(among(memories.c.id, found.memories))
        )
        named = [
            Tombstone(
                "unwanted" if row.id in found.unwanted else "memory",
                found.forgotten.hashes.of_memory(*row),
                erasure,
            )
            for row in said
        ]
        stones = [*found.forgotten.stones, *found.cuts, *named]
        stones += [
            Tombstone("picture", found.forgotten.hashes.of_picture(x), erasure)
            for x in plan.pictures.values()
        ]
        delete_rows.erase(db, plan, stones, Stamp("owner", companion.shared.clock()))
        return shown

    return await _confirmed(companion, write)


async def forget(companion: Companion, phrase: str, confirm: str | None) -> Erasure:
    return await _erase(companion, lambda db, erasure: targets.by_phrase(db, phrase, erasure), True, confirm)


async def delete(companion: Companion, memory_ids: list[int], confirm: str | None) -> Erasure:
    return await _erase(
        companion, lambda db, erasure: targets.by_memories(db, memory_ids, erasure), False, confirm
    )


def _everything(db: Connection, companion: Companion) -> Erasure:
    episode, copies = memories.c.kind == "episode", len(backups.listed(companion.place))
    rows = (
        select(turns.c.id),
        select(memories.c.id).where(~episode),
        select(memories.c.id).where(episode),
        select(fragments.c.id),
        select(writes.c.id),
    )
    found = [
        db.execute(select(func.count(), func.max(each.c.id))).one()
        for each in (query.subquery() for query in rows)
    ]
    said, kept, episodes, dreamt, logged = (count for count, _ in found)
    notices = [
        "Imports, moods and reminders go too. The soul, the avatar and the key stay.",
        *_of_cases(companion),
        *_of_backups(copies, "deleted"),
        OUT_OF_REACH,
    ]
    confirm = confirm_codes.code_for("all", companion.id, found[:-1])
    return Erasure(said, kept, episodes, dreamt, logged, copies, True, Matches(), notices, confirm)


async def delete_all(companion: Companion, confirm: str | None) -> Erasure:
    if confirm is None:
        return await companion.vault.read(_everything, companion)

    def write(db: Connection) -> Erasure:
        shown = _everything(db, companion)
        confirm_codes.require(confirm, shown.confirm)
        delete_rows.erase_all(db, secrets.token_hex(8), Stamp("owner", companion.shared.clock()))
        return shown

    return await _confirmed(companion, write)
