"""Decides whether the companion has a reason to write first: a reminder, a birthday, a thread or a silence."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta

from sqlalchemy import Connection

from clankad.conversation.recall_text import recall_line
from clankad.memory import chats, prompt_cues, reminders, transcript, unprompted
from clankad.memory.memories import Memory
from clankad.memory.reminders import Reminder
from clankad.memory.transcript import Occasion, Turn
from clankad.proactive.birthday import Birthday
from clankad.recall.search import Hit
from clankad.settings import InitiativeSettings
from clankad.text.dates import in_words
from clankad.text.templates import fill_entry

LATE_AFTER = timedelta(minutes=5)
MAX_BIRTHDAY_DAYS_LATE, FOLLOW_UP_WITHIN = 2, timedelta(days=7)
MIN_SILENCE = timedelta(days=2)  # At full initiative. It is twice as long at half.


@dataclass(frozen=True)
class Trigger:
    occasion: Occasion
    chat: str
    why: str  # The reason, as the model is told it.
    was_due: str | None = None  # When it was due, if it is late.
    reminder: Reminder | None = None
    sources: list[Hit] = field(default_factory=list)


def prompt_text(name: str, /, **values: object) -> str:
    return fill_entry(__package__, "prompts/first.toml", name, **values)


def _chat_of(db: Connection, message: Turn | None) -> str:
    """Return the chat to write in. The default one takes the place of a chat app's, and of a role-play's."""
    if message is None or chats.is_from_app(db, message.conversation_id):
        return chats.DEFAULT_CHAT
    if chats.conversation(db, message.conversation_id).roleplay:
        return chats.DEFAULT_CHAT
    return message.chat or chats.DEFAULT_CHAT


def reminder_trigger(db: Connection, now: datetime) -> Trigger | None:
    if not (reminder := reminders.first_due(db, now)):
        return None
    source, why = transcript.get(db, reminder.turn), prompt_text("reminder", text=reminder.text)
    if words := reminders.request_quote(db, reminder.id):
        why = f"{prompt_text('asked_in', words=words)} {why}"
    late = in_words(reminder.at) if now - reminder.at > LATE_AFTER else None
    sources = [Hit(source, 0, {"reminder": 1})] if source else []
    return Trigger("reminder", _chat_of(db, source), why, late, reminder, sources)


def is_quiet_hour(settings: InitiativeSettings, now: datetime) -> bool:
    return (now.hour - settings.quiet_from) % 24 < (settings.quiet_until - settings.quiet_from) % 24


def message_to_follow_up(db: Connection) -> Turn | None:
    """Return the user's last message, or None if a conversation is open or the companion has followed it up."""
    last = unprompted.last_user_message(db)
    if last is None or chats.open_conversations(db):
        return None
    return None if unprompted.took_initiative_after(db, last.id) else last


def _as_sources(memory: Memory) -> list[Hit]:
    return [Hit(memory, 0, {"initiative": 1})]


def _birthday_wish(db: Connection, birthday: Birthday, last: Turn, now: datetime) -> Trigger | None:
    """Return a reason to send birthday wishes, once. None are sent late if the two have talked since the day began."""
    recent = (now - timedelta(days=each) for each in range(MAX_BIRTHDAY_DAYS_LATE + 1))
    if not (day := next((each for each in recent if birthday.falls_on(each)), None)):
        return None
    start = day.replace(hour=0, minute=0, second=0, microsecond=0)
    has_wished = unprompted.wished_happy_birthday_since(db, start)
    if has_wished or (day != now and last.at and last.at >= start):
        return None
    missed = None if day == now else in_words(day).partition(",")[0]
    why = prompt_text("birthday_missed", day=missed) if missed else prompt_text("birthday")
    return Trigger("birthday", _chat_of(db, last), why, missed, sources=_as_sources(birthday.memory))


def initiative_trigger(
    db: Connection, initiative: float, birthday: Birthday | None, now: datetime
) -> Trigger | None:
    """Return a reason to write by the companion's own initiative, if it has one. `now` is on the user's clock."""
    if not (last := message_to_follow_up(db)) or last.at is None:
        return None
    if birthday and (wish := _birthday_wish(db, birthday, last, now)):
        return wish
    if thread := prompt_cues.due_thread(db, now, since=now - FOLLOW_UP_WITHIN):
        why = prompt_text("thread", line=recall_line(thread))
        return Trigger("thread", _chat_of(db, last), why, sources=_as_sources(thread))
    if (silence := now - last.at) * initiative >= MIN_SILENCE:
        return Trigger("silence", _chat_of(db, last), prompt_text("silence", days=silence.days))
    return None
