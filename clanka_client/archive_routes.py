"""A companion's methods for its archive. A method that takes `confirm` only previews without it."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from urllib.parse import quote

from clanka_client import shapes
from clanka_client.companion_routes import CompanionRoutes
from clanka_client.errors import ClankaError
from clanka_client.payloads import Json, without_none
from clanka_common.atomic_files import write_private
from clanka_common.local_time import utc_offset

EXPORT_TRIES = 5


class ArchiveRoutes(CompanionRoutes):
    def import_file(
        self,
        upload: bytes | Iterable[bytes],
        store: str | None = None,
        batch: int | None = None,
        *,
        name: str | None = None,
        me: str | None = None,
        own: bool | None = None,
        dry_run: bool = False,
    ) -> shapes.ImportReport:
        """Imports a file of any supported format from its bytes, whole or in chunks. `name` is the file's name."""
        path = f"{self.path}/archive/import"
        return self.client.call(
            "POST", path, upload=upload, store=store, batch=batch, name=name, me=me, own=own, dry_run=dry_run
        )

    def search(
        self,
        query: str,
        limit: int | None = None,
        store: str | None = None,
        *,
        since: str | None = None,
        until: str | None = None,
        context: int | None = None,
        roleplay: str | None = None,
    ) -> list[shapes.FoundTurn]:
        """Searches the turns of every store, or of one. `context` is how many turns to add around each hit."""
        where = {
            "store": store,
            "since": since,
            "until": until,
            "roleplay": roleplay,
            "utc_offset": utc_offset(),
        }
        return list(self._post("archive/search", query=query, limit=limit, context=context, **where)["items"])

    def stores(self) -> list[shapes.ListedStore]:
        """Lists the stores, with each one's size, dates and indexing progress."""
        return list(self.client.items(f"{self.path}/archive/stores"))

    def set_store(
        self, name: str, *, auto_recall: bool | None = None, own: bool | None = None
    ) -> shapes.Store:
        """Sets whether a store's turns come up in chat, and whether they are the companion's `own` past."""
        path = f"{self.path}/archive/stores/{quote(name, safe='')}"
        return self.client.call("PATCH", path, without_none(auto_recall=auto_recall, own=own))

    def batches(self) -> Iterator[shapes.Batch]:
        """Lists the imports, and how far learning has got with each."""
        return self.client.items(f"{self.path}/archive/batches")

    def conversations(self, store: str | None = None) -> Iterator[shapes.ListedConversation]:
        return self.client.items(f"{self.path}/archive/conversations", store=store)

    def learn(
        self,
        batches: Sequence[int],
        *,
        confirm: str | None = None,
        as_roleplays: bool | None = None,
        roleplay: str | None = None,
    ) -> shapes.Lesson:
        """Starts learning from imported batches in the background. The preview counts the model calls.

        With `as_roleplays` each of their chats is a role-play. With `roleplay` all are part of the one of that name.
        """
        return self._post(
            "archive/learn",
            batches=list(batches),
            confirm=confirm,
            as_roleplays=as_roleplays,
            roleplay=roleplay,
        )

    def pause_learning(self, batches: Sequence[int] = ()) -> shapes.Switched:
        return self._post("archive/learn/pause", batches=list(batches) or None)

    def resume_learning(self, batches: Sequence[int] = ()) -> shapes.Switched:
        return self._post("archive/learn/resume", batches=list(batches) or None)

    def unlearn(self, batches: Sequence[int], *, confirm: str | None = None) -> shapes.Unlearnt:
        """Takes back what was learnt from these batches. Their entries stay in the archive."""
        return self._post("archive/learn/rollback", batches=list(batches), confirm=confirm)

    def delete_entries(
        self,
        *,
        confirm: str | None = None,
        batch: int | None = None,
        store: str | None = None,
        conversation: str | None = None,
    ) -> shapes.Deletion:
        """Erases a batch, a store or a conversation for good, with what was learnt only from it."""
        selection = {"batch": batch, "store": store, "conversation": conversation}
        return self._post("archive/delete", **selection, confirm=confirm)

    def relabel(
        self, to: str, *, confirm: str | None = None, store: str | None = None, project: str | None = None
    ) -> shapes.Relabelling:
        """Renames the project or, if none is given, the store."""
        return self._post("archive/relabel", store=store, project=project, to=to, confirm=confirm)

    def export(
        self,
        path: str | os.PathLike[str],
        what: str = "archive",
        store: str | None = None,
        *,
        markdown: bool = False,
    ) -> int:
        """Writes `archive`, `history` or `beliefs` to a file, which appears only once it is complete.

        If the history changes meanwhile, the export starts over. Returns the number of restarts.
        """

        def content() -> Iterator[bytes]:
            route, kind = f"{self.path}/archive/export", "markdown" if markdown else "jsonl"
            records: Iterator[Json] = self.client.items(
                route, what=what, store=store, format=kind, limit=1000
            )
            for record in records:
                yield (record["markdown"] if markdown else json.dumps(record) + "\n").encode()

        for restarts in range(EXPORT_TRIES):
            try:
                write_private(Path(path), content())
            except ClankaError as error:
                if error.code != "history_changed":
                    raise
            else:
                return restarts
        raise ClankaError(
            "The history kept changing, so nothing was exported. `clanka doctor freeze` holds it still.",
            "history_changed",
        )
