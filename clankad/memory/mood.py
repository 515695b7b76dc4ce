"""Tracks how the companion feels. The model names a feeling, and code moves the mood one bounded step towards it."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta

from sqlalchemy import Connection, Date, func, select

from clankad.clock import utc_offset_minutes
from clankad.memory import mood_log
from clankad.vault.schema import moods, writes

# Valence, energy and warmth. A small model chooses a word far better than three numbers.
FEELINGS = {
    "neutral": (0.0, 0.0, 0.0),
    "curious": (0.3, 0.5, 0.3),
    "glad": (0.8, 0.3, 0.6),
    "excited": (0.9, 1.0, 0.6),
    "tender": (0.5, -0.3, 1.0),
    "worried": (-0.5, 0.4, 0.6),
    "sad": (-0.9, -0.7, 0.5),
    "hurt": (-0.8, -0.4, -0.8),
    "angry": (-0.8, 0.9, -1.0),
}
STEP, WARMTH_STEP = 0.25, 0.1
AFTER_SLEEP, WARMTH_AFTER_SLEEP = 0.5, 0.95
NOTICEABLE = 0.2
CAUSE_LIFETIME = timedelta(days=2)
_WORDS = {
    "valence": ("low", "cheerful"),
    "energy": ("listless", "lively"),
    "warmth": ("cool towards the user", "fond of the user"),
}


@dataclass(frozen=True)
class Mood:
    valence: float = 0
    energy: float = 0
    warmth: float = 0
    why: str = ""

    def towards(self, feeling: str, why: str) -> "Mood":
        def step(now: float, wanted: float, most: float) -> float:
            return round(now + max(-most, min(most, wanted - now)), 3)

        valence, energy, warmth = FEELINGS[feeling]
        # Only a negative warmth lowers it, so that a dull exchange doesn't.
        warmer = step(self.warmth, warmth, WARMTH_STEP) if warmth < 0 or warmth > self.warmth else self.warmth
        return Mood(step(self.valence, valence, STEP), step(self.energy, energy, STEP), warmer, why)

    def after_sleep(self) -> "Mood":
        """Return the mood after a sleep, which moves it towards neutral."""
        valence, energy = round(self.valence * AFTER_SLEEP, 3), round(self.energy * AFTER_SLEEP, 3)
        lingers = max(abs(valence), abs(energy)) >= NOTICEABLE
        return Mood(valence, energy, round(self.warmth * WARMTH_AFTER_SLEEP, 3), self.why if lingers else "")

    @property
    def in_words(self) -> str:
        """A description of the mood, which is empty while the mood is near neutral."""
        words = []
        for name, (low, high) in _WORDS.items():
            if abs(value := getattr(self, name)) >= NOTICEABLE:
                words.append(high if value > 0 else low)
        return " and ".join(words)


@dataclass(frozen=True)
class PastMood:
    id: int
    at: datetime
    valence: float
    energy: float
    warmth: float
    why: str
    turn: int | None


@dataclass(frozen=True)
class DaysMood:
    day: date
    valence: float
    energy: float
    warmth: float


_NEWEST = select(*moods.c["valence", "energy", "warmth", "why"]).order_by(moods.c.id.desc()).limit(1)


def current(db: Connection) -> Mood:
    return Mood(*(db.execute(_NEWEST).first() or ()))


def causing_turn_id(db: Connection, now: datetime) -> int | None:
    """Return the id of the turn that gave the mood its reason, until that expires."""
    query = select(*moods.c["turn_id", "why", "at"]).where(moods.c.turn_id > 0).order_by(moods.c.id.desc())
    last = db.execute(query.limit(1)).first()
    if last is None or not last.why:
        return None
    return last.turn_id if last.why == current(db).why and now - last.at < CAUSE_LIFETIME else None


def page(db: Connection, after: int | None, limit: int) -> list[PastMood]:
    """Return a page of past moods, newest first."""
    query = select(moods).order_by(moods.c.id.desc()).limit(limit)
    return [PastMood(*row) for row in db.execute(query if after is None else query.where(moods.c.id < after))]


def daily(db: Connection, now: datetime, days: int) -> list[DaysMood]:
    """Return each day's mean mood, in the offset of `now`. Days with no change and undone moods are left out."""
    day = func.date(writes.c.at, "unixepoch", f"{utc_offset_minutes(now)} minutes", type_=Date)
    figures = (writes.c.after[name].as_float() for name in ("valence", "energy", "warmth"))
    means = (func.round(func.avg(each), 3) for each in figures)
    recent = day > now.date() - timedelta(days)
    query = select(day, *means).where(mood_log.felt_moods(db), recent).group_by(day).order_by(day)
    return [DaysMood(*row) for row in db.execute(query)]
