"""When the companion has a reason to write first: a reminder, or by its own initiative."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta

from sqlalchemy import Connection

from clankad.conversation.recall_text import line
from clankad.memory import chats, prompt_cues, reminders, transcript, unprompted
from clankad.memory.memories import Memory
from clankad.memory.reminders import Reminder
from clankad.memory.transcript import Occasion, Turn
from clankad.proactive.birthday import Birthday
from clankad.recall.search import Hit
from clankad.settings import InitiativeSettings
from clankad.text.dates import spoken
from clankad.text.templates import phrase

LATE_AFTER = timedelta(minutes=5)
LATEST_BIRTHDAY_WISH, LATEST_FOLLOW_UP = 2, timedelta(days=7)
LEAST_SILENCE = timedelta(days=2)  # At full initiative. It is twice as long at half.


@dataclass(frozen=True)
class Reason:
    occasion: Occasion
    chat: str
    why: str  # For the model.
    meant_for: str | None = None  # If it is late.
    reminder: Reminder | None = None
    sources: list[Hit] = field(default_factory=list)


def worded(name: str, /, **values: object) -> str:
    return phrase(__package__, "prompts/first.toml", name, **values)


def _chat_of(db: Connection, message: Turn | None) -> str:
    """A chat app can't be written to, so what follows from its chats goes to the default one."""
    if message is None or chats.is_of_an_app(db, message.conversation_id):
        return chats.DEFAULT_CHAT
    return message.chat or chats.DEFAULT_CHAT


def reminder_due(db: Connection, now: datetime) -> Reason | None:
    if not (reminder := reminders.first_due(db, now)):
        return None
    source, why = transcript.one(db, reminder.turn), worded("reminder", text=reminder.text)
    if words := reminders.words_that_asked(db, reminder.id):
        why = f"{worded('asked_in', words=words)} {why}"
    late = spoken(reminder.at) if now - reminder.at > LATE_AFTER else None
    sources = [Hit(source, 0, {"reminder": 1})] if source else []
    return Reason("reminder", _chat_of(db, source), why, late, reminder, sources)


def is_quiet_hour(settings: InitiativeSettings, now: datetime) -> bool:
    return (now.hour - settings.quiet_from) % 24 < (settings.quiet_until - settings.quiet_from) % 24


def message_to_follow(db: Connection) -> Turn | None:
    """The user's last message, unless they are in a conversation or have left the companion's own unanswered."""
    last = unprompted.last_message(db)
    if last is None or chats.open_conversations(db):
        return None
    return None if unprompted.took_initiative_after(db, last.id) else last


def _shown(memory: Memory) -> list[Hit]:
    return [Hit(memory, 0, {"initiative": 1})]


def _birthday_wish(db: Connection, birthday: Birthday, last: Turn, now: datetime) -> Reason | None:
    """It is made once, and is not made late if the two have talked since the day began."""
    recent = (now - timedelta(days=each) for each in range(LATEST_BIRTHDAY_WISH + 1))
    if not (day := next((each for each in recent if birthday.falls_on(each)), None)):
        return None
    start = day.replace(hour=0, minute=0, second=0, microsecond=0)
    made = unprompted.wished_happy_birthday_since(db, start)
    if made or (day != now and last.at and last.at >= start):
        return None
    missed = None if day == now else spoken(day).partition(",")[0]
    why = worded("birthday_missed", day=missed) if missed else worded("birthday")
    return Reason("birthday", _chat_of(db, last), why, missed, sources=_shown(birthday.memory))


def of_its_own(db: Connection, initiative: float, birthday: Birthday | None, now: datetime) -> Reason | None:
    """`now` is on the user's clock."""
    if not (last := message_to_follow(db)) or last.at is None:
        return None
    if birthday and (intent := _birthday_wish(db, birthday, last, now)):
        return intent
    if thread := prompt_cues.thread_come_due(db, now, since=now - LATEST_FOLLOW_UP):
        return Reason(
            "thread", _chat_of(db, last), worded("thread", line=line(thread)), sources=_shown(thread)
        )
    if (silence := now - last.at) * initiative >= LEAST_SILENCE:
        return Reason("silence", _chat_of(db, last), worded("silence", days=silence.days))
    return None
