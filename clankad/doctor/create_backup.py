"""Takes a backup: one of Clanka's own, or a portable one, which also holds the soul and needs only a passphrase."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import closing, suppress
from pathlib import Path
from typing import BinaryIO

from clankad.companion.companion import Companion
from clankad.doctor.erasure import scrub
from clankad.errors import VaultError
from clankad.vault import backups, connection
from clankad.vault.backups import Backup
from clankad.watched_files import read_text

CHUNK_BYTES = 1 << 20


async def take_backup(companion: Companion) -> Backup:
    shared = companion.shared
    async with companion.lock_files():
        await asyncio.to_thread(backups.drop_drafts, companion.paths)
        keep = shared.config.current.backup.keep
        taken = await companion.vault.with_file(
            lambda: backups.take(companion.paths, companion.vault.key, "scheduled", shared.clock(), keep)
        )
    companion.backup_error = None
    return taken


def _pack(companion: Companion, passphrase: str) -> BinaryIO:
    """Write a portable backup and return it open, so that a backup or a scrub that deletes drafts can't remove it."""
    paths, secret = companion.paths, connection.quote_passphrase(passphrase)
    files = paths.editable_files
    texts = {name: read_text(path) for name, path in files.items() if path.exists() or name == "soul"}
    draft = backups.draft_path(paths)
    table = "CREATE TABLE portable (name TEXT PRIMARY KEY, content TEXT NOT NULL)"
    connection.copy(paths.database, connection.quote_key(companion.vault.key), draft, secret, table)
    with (
        connection.translate_errors(draft),
        closing(connection.connect(draft, secret, "journal_mode=DELETE")) as db,
    ):
        db.executemany("INSERT INTO portable VALUES (?, ?)", [("id", paths.id), *texts.items()])
    return draft.open("rb")


async def _stream(companion: Companion, file: BinaryIO) -> AsyncIterator[bytes]:
    try:
        while chunk := await asyncio.to_thread(file.read, CHUNK_BYTES):
            yield chunk
    finally:
        file.close()
        connection.discard(Path(file.name))
    with suppress(VaultError):  # If the vault was closed meanwhile, the owner is still told to make a backup.
        async with companion.lock_files():
            await asyncio.to_thread(companion.paths.update_key_record, recovery_taken=True)


async def portable_backup(companion: Companion, passphrase: str) -> AsyncIterator[bytes]:
    """Return a portable backup, encrypted with the passphrase, as a stream of bytes."""
    async with companion.lock_files():
        await scrub.clean_file(
            companion.vault, companion.shared.clock()
        )  # No erasure can reach the copy later.
        return _stream(companion, await companion.vault.with_file(lambda: _pack(companion, passphrase)))
