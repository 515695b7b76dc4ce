"""Handles the owner's request to rename a store or a project. Without `confirm`, it only previews."""

from dataclasses import dataclass, replace

from sqlalchemy import Connection

from clankad import confirm_codes
from clankad.companion.companion import Companion
from clankad.errors import BadInput, NotFound
from clankad.memory import labels, stores, vault_state
from clankad.memory.tombstones import Forgotten
from clankad.memory.write_log import Stamp


@dataclass(frozen=True)
class Relabelling:
    entries: int
    conversations: int
    to: str
    confirm: str
    done: bool = False


async def relabel(
    companion: Companion, store: str | None, project: str | None, to: str, confirm: str | None
) -> Relabelling:
    """Rename the project, within the store if one is named. Without a project, rename the store."""
    to = companion.redact(to)

    def work(db: Connection) -> Relabelling:
        vault_state.require_unfrozen(db, repair=True)
        if Forgotten.load(db).occurs_in(to):
            raise BadInput("That name holds words that were erased. Choose another.")
        found = stores.require(db, store) if store else None
        if not project:
            if not found:
                raise BadInput("Name a store or a project.")
            labels.require_free_name(db, found, to)
        entries, conversation_count = labels.count_labelled(db, found, project)
        if project and not entries:
            raise NotFound(
                "No conversation has that project. `clanka archive conversations` shows each one's."
            )
        code = confirm_codes.code_for("relabel", companion.id, found, project, to, entries)
        preview = Relabelling(entries, conversation_count, to, code)
        if confirm is None:
            return preview
        confirm_codes.require_match(confirm, preview.confirm)
        by = Stamp("owner", companion.shared.clock(), repair=True)
        if project:
            labels.rename_project(db, found, project, to, by)
        elif found:
            labels.rename_store(db, found, to, by)
        return replace(preview, done=True)

    return await (companion.vault.read if confirm is None else companion.vault.write)(work)
