"""Runs the checks and reports their results, even for a companion that can't be opened."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

from sqlalchemy import Connection

from clankad.companion.companion import Companion, SharedResources
from clankad.companion.registry import Registry
from clankad.doctor.check import environment, integrity
from clankad.errors import ClankaError, VaultError
from clankad.memory.write_log import Stamp

MAX_FAULTS_SHOWN = 20
_REPAIR, _RESTORE = "`clanka doctor check --repair` mends this.", "`clanka restore` brings back a backup."
_VAULT_CHECKS: dict[str, tuple[Callable[[Connection], list[str]], str]] = {
    "structure": (integrity.check_structure, f"Try --repair; failing that, {_RESTORE}"),
    "facts": (integrity.check_quotes, "Try --repair; failing that, retire or delete the memory."),
    "indexes": (integrity.check_indexes, _REPAIR),
    "log": (integrity.check_log, _REPAIR),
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


def _result(name: str, faults: list[str], advice: str | None = None, warning: bool = False) -> CheckResult:
    if not faults:
        return CheckResult(name, ok=True, warning=False, count=0, faults=[], advice=None)
    return CheckResult(name, False, warning, len(faults), faults[:MAX_FAULTS_SHOWN], advice)


async def _check_vault(companion: Companion, name: str) -> CheckResult:
    check, advice = _VAULT_CHECKS[name]
    try:
        return _result(name, await companion.vault.read_uncached(check), advice)
    except VaultError as error:
        return _result(name, [str(error)])


async def check_facts(companion: Companion) -> Checkup:
    result = await _check_vault(companion, "facts")
    return Checkup(result.ok, [result], [])


async def _run_checks(shared: SharedResources, registry: Registry, companion_id: str) -> list[CheckResult]:
    paths, key = registry.paths(companion_id), None
    try:
        companion = await registry.get(companion_id)
        async with companion.lock_files():
            results = [_result("pages", await companion.vault.bad_pages(), _RESTORE)]
            key = companion.vault.key
            results += [await _check_vault(companion, name) for name in _VAULT_CHECKS]
        backup_faults = [companion.backup_error] if companion.backup_error else []
        results.append(_result("backup", backup_faults, warning=True))
    except ClankaError as error:
        results = [_result("opening", [str(error)], "Nothing inside it could be checked.")]
    return [
        *results,
        _result("key", await asyncio.to_thread(environment.check_key, paths, key)),
        _result("modes", await asyncio.to_thread(environment.check_modes, paths), _REPAIR),
        _result(
            "model", await environment.check_model(shared), "`clanka model check` tests it.", warning=True
        ),
        _result("service", await asyncio.to_thread(environment.check_service, shared.home), warning=True),
    ]


async def check(shared: SharedResources, registry: Registry, companion_id: str, repair: bool) -> Checkup:
    results = await _run_checks(shared, registry, companion_id)
    failed = [each.name for each in results if not (each.ok or each.warning)]
    if not (repair and failed):
        return Checkup(not failed, results, [])
    await asyncio.to_thread(environment.make_private, registry.paths(companion_id))
    # Writing to a file with damaged pages can make it worse.
    if _VAULT_CHECKS.keys() & failed and "pages" not in failed:
        companion = await registry.get(companion_id)
        await companion.write_and_cancel_jobs(
            lambda db: integrity.rebuild(db, Stamp("doctor", shared.clock()))
        )
    after = await check(shared, registry, companion_id, repair=False)
    repaired = [each.name for each in after.items if each.ok and each.name in failed]
    return Checkup(after.ok, after.items, repaired)
