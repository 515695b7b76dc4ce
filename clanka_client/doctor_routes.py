"""The methods of a companion that repair, erase and back up."""

from collections.abc import Iterator, Sequence
from urllib.parse import quote

from clanka_client import shapes
from clanka_client.companion_routes import CompanionRoutes
from clanka_client.payloads import without_none
from clanka_common.local_time import utc_offset


class DoctorRoutes(CompanionRoutes):
    """A method that takes `confirm` only previews without it. To go ahead, pass the preview's `confirm`."""

    def freeze(self) -> shapes.Freeze:
        """Stops every write, and refuses chat, until `unfreeze`."""
        return self._post("doctor/freeze")

    def unfreeze(self) -> shapes.Freeze:
        return self._post("doctor/unfreeze")

    def reembed(self) -> shapes.Reembedding:
        """Embeds everything again, in the background."""
        return self._post("doctor/reembed")

    def log(self, memory: int | None = None, since: str | None = None) -> Iterator[shapes.Write]:
        """Lists the write log's entries, including refused writes, newest first."""
        path = f"{self.path}/doctor/log"
        return self.client.items(path, memory=memory, since=since, utc_offset=utc_offset())

    def rollback(
        self, to: int | str, *, confirm: str | None = None, include_seared: bool = False
    ) -> shapes.Rollback:
        """Rolls memories and mood back to a log entry or a time."""
        return self._post("doctor/rollback", to=to, confirm=confirm, include_seared=include_seared)

    def undo(self, write: int | None = None) -> shapes.Undone:
        """Reverses a log entry: by default your last change to the companion's memories."""
        return self._post("doctor/undo", write=write)

    def edit(self, memory: int, text: str | None = None, *, level: str | None = None) -> shapes.Remembered:
        """Rewords a memory, or sets its level."""
        return self.client.call(
            "PATCH", f"{self.path}/memories/{memory}", without_none(text=text, level=level)
        )

    def pin(self, memory: int) -> shapes.Memory:
        """Makes a memory seared: it never fades, and no model may change it."""
        return self._post(f"memories/{memory}/pin")

    def retire(self, memory: int) -> shapes.Memory:
        """Keeps a memory and its sources out of recall."""
        return self._post(f"memories/{memory}/retire")

    def reinterpret(self, ids: Sequence[int]) -> shapes.Queued:
        """Has these memories' sources read again, in the background."""
        return self._post("doctor/reinterpret", ids=list(ids))

    def upgrade(self, *, confirm: str | None = None) -> shapes.Upgrade:
        """Has the companion read its past again, in the background. Undo the answer's `write` to reverse it all."""
        return self._post("memories/upgrade", confirm=confirm)

    def end_session(self, conversation: str | None = None) -> shapes.Ended:
        """Closes a conversation without sleeping on it."""
        return self._post("doctor/end-session", conversation=conversation)

    def check(self, *, repair: bool = False) -> shapes.Checkup:
        """Checks the vault and the set-up. `repair` rebuilds derived data, such as indexes."""
        return self._post("doctor/check", repair=repair)

    def check_facts(self) -> shapes.Checkup:
        """Checks only that each quote is in its turn."""
        return self._post("doctor/check-facts")

    def forget(self, phrase: str, *, confirm: str | None = None) -> shapes.Erasure:
        """Erases for good everything that contains a phrase."""
        return self._post("forget", phrase=phrase, confirm=confirm)

    def delete_memories(self, ids: Sequence[int], *, confirm: str | None = None) -> shapes.Erasure:
        """Erases memories for good, with the words that they came from."""
        return self._post("doctor/delete", ids=list(ids), confirm=confirm)

    def delete_all(self, *, confirm: str | None = None) -> shapes.Erasure:
        """Erases for good everything except the soul and the key."""
        return self._post("doctor/delete-all", confirm=confirm)

    def remove(self, *, confirm: str | None = None) -> shapes.Removal:
        """Removes the companion for good, with its soul, key and backups."""
        return self._post("remove", confirm=confirm)

    def backups(self) -> list[shapes.Backup]:
        """Lists the backups that Clanka itself has taken, newest first."""
        return list(self.client.items(f"{self.path}/backups"))

    def back_up(self) -> shapes.Backup:
        """Takes the scheduled backup now."""
        return self._post("backups")

    def restore(self, backup: str) -> shapes.Restored:
        """Replaces the memory with one of `backups`, by its name."""
        return self._post(f"backups/{quote(backup, safe='')}/restore")

    def portable_backup(self, passphrase: str) -> Iterator[bytes]:
        """Streams the soul and the memory as one encrypted file, which `Client.restore` reads."""
        return self.client.download(f"{self.path}/backup", {"passphrase": passphrase})

    def show_key(self) -> shapes.RecoveryKey:
        return self._post("key/show")

    def import_key(self, key: str) -> shapes.KeyKept:
        """Stores a recovery key as the companion's key."""
        return self._post("key/import", key=key)

    def rotate_key(self) -> shapes.KeyKept:
        """Encrypts the memory and its backups again, with a new key."""
        return self._post("key/rotate")
