"""The half of a companion's routes that repair, erase and back up.

A method that takes a `token` only previews without one. Pass the preview's token to carry it out.
"""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING
from urllib.parse import quote

from clanka_client.wire import Json, given

if TYPE_CHECKING:
    from clanka_client.client import Client


class Doctoring:
    def __init__(self, client: "Client", id_or_name: str) -> None:
        self.client = client
        self.id = id_or_name
        self.path = f"/companions/{quote(id_or_name, safe='')}"

    def _post(self, route: str, **body: object) -> Json:
        return self.client.call("POST", f"{self.path}/{route}", given(**body))

    def freeze(self) -> Json:
        return self._post("doctor/freeze")

    def unfreeze(self) -> Json:
        return self._post("doctor/unfreeze")

    def reembed(self) -> Json:
        return self._post("doctor/reembed")

    def log(self, memory: int | None = None, since: str | None = None) -> Iterator[Json]:
        return self.client.items(f"{self.path}/doctor/log", memory=memory, since=since)

    def rollback(self, to: int | str, token: str | None = None, *, include_seared: bool = False) -> Json:
        return self._post("doctor/rollback", to=to, token=token, include_seared=include_seared)

    def undo(self, write: int | None = None) -> Json:
        return self._post("doctor/undo", write=write)

    def edit(self, memory: int, text: str | None = None, *, level: str | None = None) -> Json:
        return self.client.call("PATCH", f"{self.path}/memories/{memory}", given(text=text, level=level))

    def pin(self, memory: int) -> Json:
        return self._post(f"memories/{memory}/pin")

    def retire(self, memory: int) -> Json:
        return self._post(f"memories/{memory}/retire")

    def reinterpret(self, ids: Sequence[int]) -> Json:
        return self._post("doctor/reinterpret", ids=list(ids))

    def end_session(self, conversation: str | None = None) -> Json:
        return self._post("doctor/end-session", conversation=conversation)

    def check(self, *, repair: bool = False) -> Json:
        return self._post("doctor/check", repair=repair)

    def check_facts(self) -> Json:
        return self._post("doctor/check-facts")

    def forget(self, phrase: str, token: str | None = None) -> Json:
        return self._post("forget", phrase=phrase, token=token)

    def delete(self, ids: Sequence[int], token: str | None = None) -> Json:
        return self._post("doctor/delete", ids=list(ids), token=token)

    def delete_all(self, token: str | None = None) -> Json:
        return self._post("doctor/delete-all", token=token)

    def remove(self, token: str | None = None) -> Json:
        return self._post("remove", token=token)

    def backups(self) -> list[Json]:
        return list(self.client.items(f"{self.path}/backups"))

    def back_up(self) -> Json:
        return self._post("backups")

    def restore(self, backup: str) -> Json:
        return self._post(f"backups/{quote(backup, safe='')}/restore")

    def portable_backup(self, passphrase: str) -> Iterator[bytes]:
        return self.client.download(f"{self.path}/backup", {"passphrase": passphrase})

    def show_key(self) -> Json:
        return self._post("key/show")

    def import_key(self, key: str) -> Json:
        return self._post("key/import", key=key)

    def rotate_key(self) -> Json:
        return self._post("key/rotate")
