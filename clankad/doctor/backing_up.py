"""Taking a backup: one of Clanka's own, or a portable one, which also holds the soul and needs only a passphrase."""

import asyncio
from contextlib import closing, suppress
from pathlib import Path

from clankad.companion.companion import Companion
from clankad.doctor.erasure import scrub
from clankad.errors import VaultError
from clankad.settings import read_text
from clankad.vault import backups, connection
from clankad.vault.backups import Backup


async def take_backup(companion: Companion) -> Backup:
    shared = companion.shared
    async with companion.whole_file():
        await asyncio.to_thread(backups.drop_drafts, companion.place)
        keep = shared.config.current.backup.keep
        taken = await asyncio.to_thread(
            backups.take, companion.place, companion.vault.key, "scheduled", shared.clock(), keep
        )
    companion.backup_error = None
    return taken


def _pack(companion: Companion, passphrase: str) -> Path:
    place, secret = companion.place, connection.passphrase(passphrase)
    soul, draft = read_text(place.soul), backups.draft(place)
    lore = read_text(place.lore) if place.lore.exists() else ""
    connection.copy(place.database, connection.raw(companion.vault.key), draft, secret)
    with connection.explained(draft), closing(connection.connect(draft, secret, "journal_mode=DELETE")) as db:
        db.execute("CREATE TABLE portable AS SELECT ? AS id, ? AS soul, ? AS lore", (place.id, soul, lore))
    return draft


async def portable(companion: Companion, passphrase: str) -> Path:
    """Follow it with `sent`."""
    async with companion.whole_file():
        await scrub.clean_file(companion.vault)  # No erasure can reach this copy later.
        return await asyncio.to_thread(_pack, companion, passphrase)


async def sent(companion: Companion, path: Path) -> None:
    await asyncio.to_thread(connection.discard, path)
    with suppress(VaultError):  # Closed meanwhile, so the reminder stays.
        async with companion.whole_file():
            await asyncio.to_thread(companion.place.note, recovery_taken=True)
