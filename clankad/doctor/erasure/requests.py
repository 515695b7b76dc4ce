"""Handles the owner's requests to erase. Each only previews, until it is repeated with that preview's `confirm`."""

import secrets
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import TypeVar

from sqlalchemy import Connection, func, select

from clankad import confirm_codes
from clankad.clock import at_utc_offset
from clankad.companion.companion import Companion
from clankad.doctor.erasure import delete_rows, scrub, targets
from clankad.doctor.erasure.plan import Plan, plan_erasure
from clankad.doctor.erasure.scans import Scans
from clankad.doctor.erasure.targets import Targets
from clankad.errors import VaultError
from clankad.memory import vault_state
from clankad.memory.people import DirectoryCache
from clankad.memory.tombstones import Tombstone
from clankad.memory.write_log import Stamp
from clankad.text.words import counted
from clankad.vault import backups
from clankad.vault.schema import among, fragments, memories, turns, writes

T = TypeVar("T")
OUT_OF_REACH_NOTICE = (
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
    collateral: bool  # It was not asked for, but cites a turn that is erased.
    rewritten: bool  # A diary, which is written anew from the turns that stay.


@dataclass(frozen=True)
class Matches:
    turns: list[ErasedTurn] = field(default_factory=list)
    memories: list[ErasedMemory] = field(default_factory=list)
    trimmed: list[int] = field(default_factory=list)  # Memories that stay, but lose a source or some history.
    other: list[str] = field(default_factory=list)  # Reasons for moods, names and titles.
    reminders: list[str] = field(default_factory=list)
    pictures: list[int] = field(default_factory=list)  # The ids of their messages.
    summaries: list[str] = field(
        default_factory=list
    )  # The diary's, by month or year. They are written anew.


@dataclass(frozen=True)
class Erasure:
    turns: int
    memories: int
    episodes: int
    fragments: int
    log_entries: int
    backups: int
    found: bool  # Whether the vault had a match. Backups are scrubbed, and imports blocked, either way.
    matches: Matches | None  # Only in a preview.
    notices: list[str]
    confirm: str
    done: bool = False


def _backup_notices(count: int, fate: str) -> list[str]:
    notice = f"Clanka's own {counted(count, 'backup')} will be {fate} by a job that `clanka jobs` shows."
    return [notice] if count else []


def _case_notices(companion: Companion) -> list[str]:
    cases = companion.paths.cases
    return [f"The saved cases are not erased, and may quote it: {cases}."] if cases.exists() else []


def _notices(db: Connection, companion: Companion, plan: Plan, by_phrase: bool, copies: int) -> list[str]:
    persona, holds = vault_state.persona(db), plan.targets.forgotten.occurs_in
    notices = []
    if longer := plan.targets.longer_words:
        notices.append(f"These only contain the phrase, and stay: {', '.join(longer)}.")
    if holds(companion.soul.persona) or (persona and holds(persona.text)):
        notices.append("The persona has it too. Edit the soul, settle that, and forget the phrase again.")
    notices += _case_notices(companion)
    notices += plan.targets.notices
    if not (by_phrase or plan.targets.notices):
        notices.append("Where you said it in other words, it stays. `clanka forget` takes a phrase.")
    return [*notices, *_backup_notices(copies, "scrubbed, or deleted if damaged,"), OUT_OF_REACH_NOTICE]


def _matches(db: Connection, plan: Plan) -> Matches:
    erased_turns = []
    columns = turns.c["id", "role", "at", "utc_offset", "text"]
    query = select(*columns).where(among(turns.c.id, plan.original_texts))
    for row in db.execute(query.order_by(turns.c.id)):
        at = at_utc_offset(row.at, row.utc_offset) if row.at else None
        erased_turns.append(ErasedTurn(row.id, row.role, at, row.text, plan.targets.turns[row.id]))
    erased_memories = []
    rewritten = {each["id"] for each in delete_rows.diaries_to_rewrite(db, plan)}
    for memory in plan.erased.values():
        has_phrase = plan.contains_phrase(memory["text"], memory["form"])
        is_target = memory["id"] in plan.targets.memories or has_phrase
        fields = memory["id"], memory["kind"], memory["text"], memory["level"]
        erased_memories.append(ErasedMemory(*fields, not is_target, memory["id"] in rewritten))
    labels = dict.fromkeys(value for *_, value in plan.labels)
    other = [*plan.mood_reasons, *labels, *("(an earlier persona)" for _ in plan.personas)]
    reminders = list(plan.reminders.values())
    return Matches(
        erased_turns, erased_memories, plan.trimmed, other, reminders, list(plan.pictures), plan.summaries
    )


def _preview(db: Connection, companion: Companion, plan: Plan, by_phrase: bool) -> Erasure:
    matches = _matches(db, plan)
    episodes = len([each for each in matches.memories if each.kind == "episode"])
    copies = len(backups.list_all(companion.paths))
    logged = db.execute(select(func.count()).where(among(writes.c.memory_id, plan.erased))).scalar_one()
    digests = [stone.digest for stone in plan.targets.forgotten.stones]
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
        confirm=confirm_codes.code_for("erase", companion.id, digests, matches),
    )


def _tombstones(db: Connection, plan: Plan, erasure: str) -> list[Tombstone]:
    found, hashes = plan.targets, plan.targets.forgotten.hashes
    stones = [*found.forgotten.stones, *found.cuts]
    named = select(memories.c.id, memories.c.valid_from).where(among(memories.c.id, found.memories))
    for row in db.execute(named):
        digest = hashes.of_memory(*row)
        stones.append(Tombstone("unwanted" if row.id in found.named_memories else "memory", digest, erasure))
    stones += [Tombstone("picture", hashes.of_picture(each), erasure) for each in plan.pictures.values()]
    return stones


async def run_erasure(companion: Companion, write: Callable[[Connection], T]) -> T:
    """Run an erasure's transaction, and then scrub the database file. The job scrubs the backups later."""
    done = await companion.write_and_cancel_jobs(write)
    companion.uploaded_pictures.clear()
    companion.people = DirectoryCache()
    companion.search_index.forget_queries()
    if encoder := companion.shared.embedder.encoder:
        encoder.forget_queries()
    with suppress(VaultError):  # The scrub job will hit the same error, and report it.
        await scrub.clean_file(companion.vault, companion.shared.clock())
    companion.shared.wake_workers()
    return done


async def _run_confirmed(companion: Companion, write: Callable[[Connection], Erasure]) -> Erasure:
    erasure = await run_erasure(companion, write)
    return replace(erasure, matches=None, done=True)


async def _erase(
    companion: Companion,
    find: Callable[[Connection, str, Scans], Targets],
    by_phrase: bool,
    confirm: str | None,
) -> Erasure:
    erasure, scans = secrets.token_hex(8), Scans()

    def look(db: Connection) -> tuple[Plan, Erasure]:
        plan = plan_erasure(db, find(db, erasure, scans), scans)
        return plan, _preview(db, companion, plan, by_phrase)

    _, first_preview = await companion.vault.read(scans.prescan, look)
    if confirm is None:
        return first_preview
    confirm_codes.require_match(confirm, first_preview.confirm)

    def write(db: Connection) -> Erasure:
        plan, preview = look(db)  # This time it reads only what matched, and what has been written since.
        confirm_codes.require_match(confirm, preview.confirm)
        delete_rows.erase(db, plan, _tombstones(db, plan, erasure), Stamp("owner", companion.shared.clock()))
        return preview

    return await _run_confirmed(companion, write)


async def forget(companion: Companion, phrase: str, confirm: str | None) -> Erasure:
    return await _erase(
        companion, lambda db, erasure, scans: targets.by_phrase(db, phrase, erasure, scans), True, confirm
    )


async def forget_person(companion: Companion, person_id: int, confirm: str | None) -> Erasure:
    return await _erase(
        companion, lambda db, erasure, scans: targets.by_person(db, person_id, erasure, scans), False, confirm
    )


async def delete(companion: Companion, memory_ids: list[int], confirm: str | None) -> Erasure:
    return await _erase(
        companion,
        lambda db, erasure, scans: targets.by_memories(db, memory_ids, erasure, scans),
        False,
        confirm,
    )


def _preview_all(db: Connection, companion: Companion) -> Erasure:
    episode, copies = memories.c.kind == "episode", len(backups.list_all(companion.paths))
    rows = (
        select(turns.c.id),
        select(memories.c.id).where(~episode),
        select(memories.c.id).where(episode),
        select(fragments.c.id),
        select(writes.c.id),
    )
    found = [db.execute(select(func.count(), func.max(query.subquery().c.id))).one() for query in rows]
    turn_count, memory_count, episodes, dreamt, logged = (count for count, _ in found)
    notices = [
        "Imports, moods and reminders go too. The soul, the avatar and the key stay.",
        *_case_notices(companion),
        *_backup_notices(copies, "deleted"),
        OUT_OF_REACH_NOTICE,
    ]
    code = confirm_codes.code_for("all", companion.id, found[:-1])
    return Erasure(turn_count, memory_count, episodes, dreamt, logged, copies, True, Matches(), notices, code)


async def delete_all(companion: Companion, confirm: str | None) -> Erasure:
    if confirm is None:
        return await companion.vault.read(_preview_all, companion)

    def write(db: Connection) -> Erasure:
        preview = _preview_all(db, companion)
        confirm_codes.require_match(confirm, preview.confirm)
        delete_rows.erase_all(db, secrets.token_hex(8), Stamp("owner", companion.shared.clock()))
        return preview

    return await _run_confirmed(companion, write)
