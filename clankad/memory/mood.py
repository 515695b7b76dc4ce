"""How the companion feels. The model names a feeling, and code moves the mood one bounded step towards it."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta

from sqlalchemy import Connection, Date, func, select

from clankad.clock import offset_of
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
CAUSE_LASTS = timedelta(days=2)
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
        # Fondness is worn down by hurt, not by a dull exchange.
        fonder = step(self.warmth, warmth, WARMTH_STEP) if warmth < 0 or warmth > self.warmth else self.warmth
        return Mood(step(self.valence, valence, STEP), step(self.energy, energy, STEP), fonder, why)

    def settled(self) -> "Mood":
        valence, energy = round(self.valence * AFTER_SLEEP, 3), round(self.energy * AFTER_SLEEP, 3)
        lingers = max(abs(valence), abs(energy)) >= NOTICEABLE
        return Mood(valence, energy, round(self.warmth * WARMTH_AFTER_SLEEP, 3), self.why if lingers else "")

    @property
    def in_words(self) -> str:
        """Empty while it is even."""
        values = ((getattr(self, name), words) for name, words in _WORDS.items())
        return " and ".join(words[value > 0] for value, words in values if abs(value) >= NOTICEABLE)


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


def cause(db: Connection, now: datetime) -> int | None:
    """The turn that gave the mood its reason, until that lapses."""
    last = select(*moods.c["turn_id", "why", "at"]).where(moods.c.turn_id > 0).order_by(moods.c.id.desc())
    felt = db.execute(last.limit(1)).first()
    holds = felt and felt.why and felt.why == current(db).why and now - felt.at < CAUSE_LASTS
    return felt.turn_id if felt and holds else None


def page(db: Connection, after: int | None, limit: int) -> list[PastMood]:
    """Newest first."""
    query = select(moods).order_by(moods.c.id.desc()).limit(limit)
    return [PastMood(*row) for row in db.execute(query if after is None else query.where(moods.c.id < after))]


def daily(db: Connection, now: datetime, days: int) -> list[DaysMood]:
    """In the offset of `now`. A day on which it didn't move is left out, and so is what was taken back."""
    day = func.date(writes.c.at, "unixepoch", f"{offset_of(now)} minutes", type_=Date)
    figures = (writes.c.after[name].as_float() for name in ("valence", "energy", "warmth"))
    means = (func.round(func.avg(each), 3) for each in figures)
    recent = day > now.date() - timedelta(days)
    query = select(day, *means).where(mood_log.counted(db), recent).group_by(day).order_by(day)
    return [DaysMood(*row) for row in db.execute(query)]
