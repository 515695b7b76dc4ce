"""Finds the day that a plan is for, as in "my interview is on Friday"."""

import re
from datetime import datetime

from dateutil import parser
from dateutil.relativedelta import SU, relativedelta, weekday

from clankad.text.dates import ANY_DAY, ANY_MONTH, ANY_WEEKDAY, DAYS_AWAY, RELATIVE, WEEKDAYS, number_of

_DATE = re.compile(
    rf"\b(?:\d{{4}}-\d\d-\d\d|(?:{ANY_DAY} (?:of )?(?:{ANY_MONTH})|(?:{ANY_MONTH}) {ANY_DAY})\b(?:,? \d{{4}})?"
    r"|(?<=on the )\d{1,2}(?:st|nd|rd|th)(?=\W*$| at\b|,))",
    re.IGNORECASE | re.ASCII,
)
_WEEKDAY = re.compile(
    rf"\b(?:(next) |(?:on|this|by|until|for|is|to|till|from|coming) |^\W*"
    r"|(?=\w+(?: morning| afternoon| evening| night| at \d|\W*$)))"
    rf"({ANY_WEEKDAY}|(?<=this )weekend|(?<=next )weekend)\b(?!['’]s| (?:morning|afternoon|evening|night)s)",
    re.IGNORECASE | re.ASCII,
)
_ANNIVERSARY = re.compile(
    r"\bborn\b|\b(?:birthday|anniversary)(?::| is\b| on\b| falls\b)|\bis [\w'’ ]{1,30} (?:birthday|anniversary)\W*$",
    re.IGNORECASE,
)
_RECURRING = re.compile(
    r"\b(?:every|each|usually|always|birthday|anniversary|born|favou?rite|called|named)\b", re.IGNORECASE
)
_AHEAD = re.compile(
    r"\b(?:will|is|are|am|im|have|has|due|going to|gonna|need|must|should|I got an?|getting"
    r"|(?:start|begin|open|leave|fly|flie|move|see|meet|get|go|goe|come|arrive|find|hear|sit|take|play|end)s?)\b"
    r"|['’](?:ll|m|re|s|ve)\b|^\W*\w+ing\b",
    re.IGNORECASE,
)
_PAST = re.compile(
    r"\b(?:last|was|were|went|had|did|since|ago|saw|met|took|came|left|made|bought|been)\b"
    r"|(?<!\bis )(?<!\bare )(?<!\bbe )(?<!['’][sm] )(?<!getting )\b\w{2,}[^e\W]ed\b(?! for\b| in for\b)",
    re.IGNORECASE,
)
_CLAUSE_END = re.compile(
    r"[,;] (?!\d)|[.!?] |\b(?:and|but|so|because|that) (?=(?:I|we|he|she|they|it|my)\b)", re.IGNORECASE
)
_PUT_OFF = re.compile(
    r"\b(?:moved|postponed|rescheduled|pushed(?: back)?|put off|brought forward|delayed) (?:to|until|till|for)\b",
    re.IGNORECASE,
)
_A_WEEK_ON = re.compile(rf"\ba week (?:from|on) (?:{ANY_WEEKDAY})\b", re.IGNORECASE)
_REMINDING = re.compile(r"\bremind\b|\bI(?:['’]ll| will) (?:ask|check)\b", re.IGNORECASE)
_SPELT_OUT = {
    **dict.fromkeys(("tmrw", "tmr"), "tomorrow"),
    "mon": "monday",
    "tues": "tuesday",
    "weds": "wednesday",
    "thurs": "thursday",
    "fri": "friday",
    "a fortnight": "two weeks",
    "the end of the month": "this month",
    "the end of the week": "this week",
}
_SHORT = re.compile(rf"(?<!['’])\b(?:{'|'.join(_SPELT_OUT)})\b", re.IGNORECASE | re.ASCII)


def _relative(match: re.Match[str], said_at: datetime) -> datetime | None:
    part = {name: text.lower() for name, text in match.groupdict().items() if text}
    if "day" in part:
        return said_at + relativedelta(days=DAYS_AWAY[part["day"]])
    if "ahead" in part:
        return said_at + relativedelta(**{f"{part['ahead_unit']}s": number_of(part["ahead"])})  # type: ignore[arg-type]
    ahead = 1 if part.get("step") == "next" else 0
    ends = {"week": relativedelta(weeks=ahead, weekday=SU), "month": relativedelta(months=ahead, day=31)}
    return said_at + ends[part["name"]] if part.get("name") in ends and part["step"] != "last" else None


def _weekday(match: re.Match[str], said_at: datetime, next_week: bool) -> datetime:
    name = match[2].lower()
    number = WEEKDAYS.index("sunday" if name == "weekend" else name)
    # "Next Friday" has two readings. The later one never asks how something went before it has.
    if match[1] or next_week:
        return said_at + relativedelta(days=7 - said_at.weekday() + number)
    return said_at + relativedelta(days=0 if name == "weekend" else 1, weekday=weekday(number))


def _date(written: str, said_at: datetime) -> datetime | None:
    try:
        day = parser.parse(written, default=said_at)
    except (ValueError, ArithmeticError):
        return None
    if day < said_at and not re.search(r"\d{4}", written):
        names_month = re.search(ANY_MONTH, written.lower())
        return day + (relativedelta(years=1) if names_month else relativedelta(months=1))
    return day


def _weekdays(clause: str, said_at: datetime) -> datetime | None:
    """Return the last of the weekdays named: "from Friday until Tuesday" is over on Tuesday."""
    day = None
    for match in _WEEKDAY.finditer(clause):
        day = _weekday(match, day or said_at, "next week" in clause.lower())
    return day + relativedelta(weeks=1) if day and _A_WEEK_ON.search(clause) else day


def _day_in(clause: str, said_at: datetime, planned: bool) -> datetime | None:
    # A date or a weekday may be in the past too, so for those the tense must be future.
    ahead = bool(_PUT_OFF.search(clause) or ((planned or _AHEAD.search(clause)) and not _PAST.search(clause)))
    if (match := _DATE.search(clause)) and ahead:
        return _date(match[0], said_at)
    if (match := _WEEKDAY.search(clause)) and (ahead or match[1]):
        return _weekdays(clause, said_at)
    matches = (each for each in RELATIVE.finditer(clause) if ahead or re.search("(?i)tomorrow|next", each[0]))
    return max(filter(None, (_relative(match, said_at) for match in matches)), default=None)


def due_in(text: str, said_at: datetime | None, *, planned: bool = False) -> datetime | None:
    """Return the last second of the day named, by the speaker's calendar, or None if it is past or recurs.

    With `planned` it is known to be a plan, so it needs no verb: "Big pitch Thursday".
    """
    if said_at is None or _RECURRING.search(text):
        return None
    planned = planned or "wish me luck" in text.lower()
    text = _SHORT.sub(lambda match: _SPELT_OUT[match[0].lower()], text)
    days = [_day_in(clause, said_at, planned) for clause in _CLAUSE_END.split(text)]
    day = max(filter(None, days), default=None)
    if day is None or day.date() < said_at.date():
        return None
    return day.replace(hour=23, minute=59, second=59, microsecond=0)


def is_reminder(text: str) -> bool:
    """Tell whether the text is about a reminder, which is due as its day begins and not as it ends."""
    return _REMINDING.search(text) is not None


def is_about_the_past(text: str) -> bool:
    return _PAST.search(text) is not None


def is_about_the_future(text: str) -> bool:
    return bool(_AHEAD.search(text)) and not (is_about_the_past(text) or is_anniversary(text))


def is_anniversary(text: str) -> bool:
    return _ANNIVERSARY.search(text) is not None
