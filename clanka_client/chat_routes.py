"""The part of a companion's routes that changes and lists chats, and keeps reminders and pictures."""

from collections.abc import Iterator

from clanka_client import shapes
from clanka_client.companion_routes import CompanionRoutes
from clanka_client.payloads import clock
from clanka_common.local_time import time_zone, utc_offset


class ChatRoutes(CompanionRoutes):
    """A `turn` here is the id of a message of yours, as `say` gives it in `message_turn`."""

    def regenerate(self, turn: int, hint: str | None = None) -> shapes.Reply:
        """Asks again for the reply to the newest message. A `hint` is a direction such as "shorter"."""
        return self._post(f"turns/{turn}/regenerate", hint=hint)

    def continue_reply(self, turn: int) -> shapes.Reply:
        """Has the newest reply go on from where it stopped."""
        return self._post(f"turns/{turn}/continue")

    def choose(self, turn: int, reply: int) -> shapes.ChangedExchange:
        """Makes one of an exchange's `alternatives` its reply."""
        return self._post(f"turns/{turn}/choose", reply=reply)

    def edit_message(self, turn: int, text: str) -> shapes.Reply:
        """Replaces the newest message, or starts a branch from an earlier one, and gives the new reply."""
        return self._post(f"turns/{turn}/edit", text=text, **clock())

    def edit_reply(self, turn: int, text: str) -> shapes.ChangedExchange:
        """Rewords the reply to that message."""
        return self._post(f"turns/{turn}/edit-reply", text=text)

    def take_back(self, turn: int) -> shapes.TakenBack:
        """Takes back a message, its reply and what was kept of them. `undo` brings them back."""
        return self._post(f"turns/{turn}/take-back")

    def chats(self, query: str | None = None) -> Iterator[shapes.ListedChat]:
        """The latest first. `query` is part of a title."""
        return self.client.items(f"{self.path}/chats", query=query)

    def rename_chat(self, title: str, conversation: str | None = None) -> shapes.ListedChat:
        return self._post("chats/rename", title=title, conversation=conversation)

    def delete_chat(self, conversation: str, *, confirm: str | None = None) -> shapes.Deletion:
        """Erases a chat for good, with what was learnt only from it."""
        return self._post("archive/delete", chat=conversation, confirm=confirm)

    def find_day(self, day: str, conversation: str | None = None) -> shapes.Turn:
        """A chat's first message from that day on."""
        return self.client.call(
            "GET", f"{self.path}/chats/day", day=day, conversation=conversation, utc_offset=utc_offset()
        )

    def unprompted(self, conversation: str | None = None) -> Iterator[shapes.Turn]:
        """What it wrote first in a chat, newest first."""
        return self.client.items(f"{self.path}/chats/unprompted", conversation=conversation)

    def mark_read(self, conversation: str | None = None) -> None:
        self._post("chats/read", conversation=conversation)

    def reminders(self) -> Iterator[shapes.Reminder]:
        """The soonest first."""
        return self.client.items(f"{self.path}/reminders")

    def remind(self, text: str, at: str, repeat: str | None = None) -> shapes.Reminder:
        """`at` is ISO 8601, or like "5pm". `repeat` is daily, weekdays, weekly, monthly or yearly."""
        return self._post("reminders", text=text, at=at, repeat=repeat, time_zone=time_zone())

    def move_reminder(self, reminder: int, at: str, repeat: str | None = None) -> shapes.Reminder:
        """It repeats as before, unless `repeat` names another way or is "once"."""
        return self._post(f"reminders/{reminder}/move", at=at, repeat=repeat, time_zone=time_zone())

    def cancel_reminder(self, reminder: int) -> shapes.Reminder:
        return self._post(f"reminders/{reminder}/cancel")

    def upload_picture(self, picture: bytes) -> shapes.Uploaded:
        """Pass the `picture` that this gives to `say`."""
        return self.client.call("POST", f"{self.path}/pictures", upload=picture)

    def picture(self, turn: int) -> bytes:
        """A message's picture, as a JPEG."""
        return b"".join(self.client.download(f"{self.path}/turns/{turn}/picture"))

    def avatar(self) -> bytes:
        """As a JPEG."""
        return b"".join(self.client.download(f"{self.path}/avatar"))

    def set_avatar(self, picture: bytes | None) -> None:
        """None removes it."""
        self.client.call("DELETE" if picture is None else "PUT", f"{self.path}/avatar", upload=picture)
