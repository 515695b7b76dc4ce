"""A companion's methods for changing and listing chats, and for reminders and pictures."""

from collections.abc import Iterator

from clanka_client import shapes
from clanka_client.companion_routes import CompanionRoutes
from clanka_client.payloads import local_time_fields
from clanka_common.local_time import time_zone, utc_offset


class ChatRoutes(CompanionRoutes):
    """A `turn` here is the id of one of your messages, which `say` returns as `message_turn`."""

    def regenerate(self, turn: int, hint: str | None = None) -> shapes.Reply:
        """Asks again for the reply to the newest message. A `hint` is a direction such as "shorter"."""
        return self._post(f"turns/{turn}/regenerate", hint=hint)

    def continue_reply(self, turn: int) -> shapes.Reply:
        """Continues the newest reply from where it stopped."""
        return self._post(f"turns/{turn}/continue")

    def choose(self, turn: int, reply: int) -> shapes.ChangedExchange:
        """Makes one of an exchange's `alternatives` its reply."""
        return self._post(f"turns/{turn}/choose", reply=reply)

    def edit_message(self, turn: int, text: str) -> shapes.Reply:
        """Replaces the newest message, or starts a branch from an earlier one, and returns the new reply."""
        return self._post(f"turns/{turn}/edit", text=text, **local_time_fields())

    def edit_reply(self, turn: int, text: str) -> shapes.ChangedExchange:
        """Rewords the reply to that message."""
        return self._post(f"turns/{turn}/edit-reply", text=text)

    def take_back(self, turn: int) -> shapes.TakenBack:
        """Takes back a message, its reply and the memories made from them. `undo` brings them back."""
        return self._post(f"turns/{turn}/take-back")

    def chats(self, query: str | None = None) -> Iterator[shapes.ListedChat]:
        """Lists the chats, most recent first. `query` keeps those whose title contains it."""
        return self.client.items(f"{self.path}/chats", query=query)

    def rename_chat(self, title: str, conversation: str | None = None) -> shapes.ListedChat:
        return self._post("chats/rename", title=title, conversation=conversation)

    def delete_chat(self, conversation: str, *, confirm: str | None = None) -> shapes.Deletion:
        """Erases a chat for good, with what was learnt only from it."""
        return self._post("archive/delete", chat=conversation, confirm=confirm)

    def find_day(self, day: str, conversation: str | None = None) -> shapes.Turn:
        """Returns a chat's first message on or after that day."""
        return self.client.call(
            "GET", f"{self.path}/chats/day", day=day, conversation=conversation, utc_offset=utc_offset()
        )

    def unprompted(self, conversation: str | None = None) -> Iterator[shapes.Turn]:
        """Lists the messages that the companion sent on its own in a chat, newest first."""
        return self.client.items(f"{self.path}/chats/unprompted", conversation=conversation)

    def mark_read(self, conversation: str | None = None) -> None:
        self._post("chats/read", conversation=conversation)

    def reminders(self) -> Iterator[shapes.Reminder]:
        """Lists the reminders, soonest first."""
        return self.client.items(f"{self.path}/reminders")

    def remind(self, text: str, at: str, repeat: str | None = None) -> shapes.Reminder:
        """Sets a reminder. `at` is ISO 8601 or like "5pm". `repeat`: daily, weekdays, weekly, monthly or yearly."""
        return self._post("reminders", text=text, at=at, repeat=repeat, time_zone=time_zone())

    def move_reminder(self, reminder: int, at: str, repeat: str | None = None) -> shapes.Reminder:
        """Gives a reminder a new time. It repeats as before, unless `repeat` is another interval or "once"."""
        return self._post(f"reminders/{reminder}/move", at=at, repeat=repeat, time_zone=time_zone())

    def cancel_reminder(self, reminder: int) -> shapes.Reminder:
        return self._post(f"reminders/{reminder}/cancel")

    def upload_picture(self, picture: bytes) -> shapes.Uploaded:
        """Uploads a picture. Pass the answer's `picture` to `say`."""
        return self.client.call("POST", f"{self.path}/pictures", upload=picture)

    def picture(self, turn: int) -> bytes:
        """Returns a message's picture as a JPEG."""
        return b"".join(self.client.download(f"{self.path}/turns/{turn}/picture"))

    def avatar(self) -> bytes:
        """Returns the companion's avatar as a JPEG."""
        return b"".join(self.client.download(f"{self.path}/avatar"))

    def set_avatar(self, picture: bytes | None) -> None:
        """Sets the companion's avatar, or removes it if `picture` is None."""
        self.client.call("DELETE" if picture is None else "PUT", f"{self.path}/avatar", upload=picture)
