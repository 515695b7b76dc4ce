"""Runs the checks, even on a companion that can't be opened."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

from sqlalchemy import Connection

from clankad.companion.companion import Companion, SharedResources
from clankad.companion.registry import Registry
from clankad.doctor.check import environment, integrity
from clankad.errors import ClankaError, VaultError
from clankad.memory.write_log import Stamp

SHOWN = 20
_REPAIR, _RESTORE = "`clanka doctor check --repair` mends this.", "`clanka restore` brings back a backup."
_INSIDE: dict[str, tuple[Callable[[Connection], list[str]], str]] = {
    "structure": (integrity.structure, f"Try --repair; failing that, {_RESTORE}"),
    "facts": (integrity.facts, "Try --repair; failing that, retire or delete the memory."),
    "indexes": (integrity.indexes, _REPAIR),
    "log": (integrity.replay, _REPAIR),
}


@dataclass(frozen=True)
class CheckResult:
    name: str
    ok: bool
    warning: bool  # It puts nothing that is stored at risk, so it doesn't fail the check.
    count: int
    faults: list[str]  # The first few.
    advice: str | None


@dataclass(frozen=True)
class Checkup:
    ok: bool
    items: list[CheckResult]
    repaired: list[str]


def _finding(
    name: str, faults: list[str], advice: str | None = None, *, warning: bool = False
) -> CheckResult:
    return CheckResult(
        name, not faults, warning and bool(faults), len(faults), faults[:SHOWN], advice if faults else None
    )


async def _inside(companion: Companion, name: str) -> CheckResult:
    check, advice = _INSIDE[name]
    try:
        return _finding(name, await companion.vault.inspect(check), advice)
    except VaultError as error:
        return _finding(name, [str(error)])


async def check_facts(companion: Companion) -> Checkup:
    finding = await _inside(companion, "facts")
    return Checkup(finding.ok, [finding], [])


async def _findings(shared: SharedResources, registry: Registry, companion_id: str) -> list[CheckResult]:
    place, key = registry.place(companion_id), None
    try:
        companion = await registry.get(companion_id)
        async with companion.whole_file():
            key, found = companion.vault.key, [_finding("pages", await companion.vault.bad_pages(), _RESTORE)]
            found += [await _inside(companion, name) for name in _INSIDE]
        found.append(_finding("backup", list(filter(None, [companion.backup_error])), warning=True))
    except ClankaError as error:
        found = [_finding("opening", [str(error)], "Nothing inside it could be checked.")]
    return [
        *found,
        _finding("key", await asyncio.to_thread(environment.key, place, key)),
        _finding("modes", await asyncio.to_thread(environment.modes, place), _REPAIR),
        _finding("model", await environment.model(shared), "`clanka model check` tests it.", warning=True),
        _finding("service", await asyncio.to_thread(environment.service, shared.home), warning=True),
    ]


async def check(shared: SharedResources, registry: Registry, companion_id: str, repair: bool) -> Checkup:
    found = await _findings(shared, registry, companion_id)
    failed = [each.name for each in found if not (each.ok or each.warning)]
    if not (repair and failed):
        return Checkup(not failed, found, [])
    await asyncio.to_thread(environment.close_modes, registry.place(companion_id))
    if _INSIDE.keys() & failed and "pages" not in failed:  # Writing to a damaged file can make it worse.
        companion = await registry.get(companion_id)
        await companion.repair(
            lambda db: integrity.rebuild(db, Stamp("doctor", shared.clock())), lambda _: True
        )
    after = await check(shared, registry, companion_id, repair=False)
    return Checkup(
        after.ok, after.items, [each.name for each in after.items if each.ok and each.name in failed]
    )
