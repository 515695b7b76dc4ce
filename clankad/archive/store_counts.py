"""Counts what each store of the archive holds."""

from clankad.companion.companion import Companion
from clankad.errors import VaultError
from clankad.memory import stores
from clankad.memory.archive_inventory import ListedStore, count_store


async def count_stores(companion: Companion) -> list[ListedStore]:
    """Count each store in a separate read, so that a damaged page loses only that store's count."""
    found = []
    for store in await companion.vault.read(stores.list_all):
        try:
            found.append(await companion.vault.read(count_store, store, companion.shared.embedder.name))
        except VaultError as error:
            found.append(ListedStore(**vars(store), state="unknown", reason=str(error)))
    return found
