"""The day that a plan is for: "my interview is on Friday"."""

import re
from datetime import datetime

from dateutil import parser
from dateutil.relativedelta import SU, relativedelta, weekday

from clankad.text.dates import DAYS_AWAY, MONTHS, RELATIVE, WEEKDAYS, count_of

_MONTH, _DAY = "|".join(MONTHS), r"\d{1,2}(?:st|nd|rd|th)?"
_DATE = re.compile(
    rf"\b(?:\d{{4}}-\d\d-\d\d|(?:{_DAY} (?:of )?(?:{_MONTH})|(?:{_MONTH}) {_DAY})\b(?:,? \d{{4}})?"
    r"|(?<=on the )\d{1,2}(?:st|nd|rd|th)(?=\W*$| at\b|,))",
    re.IGNORECASE | re.ASCII,
)
_WEEKDAY = re.compile(
    rf"\b(?:(next) )?({'|'.join(WEEKDAYS)}|(?<=this )weekend|(?<=next )weekend)\b", re.IGNORECASE | re.ASCII
)
_RECURRING = re.compile(
    r"\b(?:every|each|usually|always|birthday|anniversary|born|favou?rite|called|named)\b", re.IGNORECASE
)
_AHEAD = re.compile(
    r"\b(?:will|is|are|am|have|has|got|due|going|need|must|should|\w+ing|\w{3,}s|start|leave|fly|move|see|meet|get|go)\b"
    r"|['’](?:ll|m|re|s|ve)\b",
    re.IGNORECASE,
)
_PAST = re.compile(
    r"\b(?:last|was|were|went|had|did|since|ago|saw|met|took|came|left|made|bought"
    r"|(?:I|we|he|she|they|it) \w+[^e\W]ed)\b",
    re.IGNORECASE,
)


def _relative(match: re.Match[str], said: datetime) -> datetime | None:
    part = {name: text.lower() for name, text in match.groupdict().items() if text}
    if "day" in part:
        return said + relativedelta(days=DAYS_AWAY[part["day"]])
    if "ahead" in part:
        return said + relativedelta(**{f"{part['ahead_unit']}s": count_of(part["ahead"])})  # type: ignore[arg-type]
    ahead = part.get("step") == "next"
    ends = {"week": relativedelta(weeks=ahead, weekday=SU), "month": relativedelta(months=ahead, day=31)}
    return said + ends[part["name"]] if part.get("name") in ends and part["step"] != "last" else None


def _weekday(match: re.Match[str], said: datetime, next_week: bool) -> datetime:
    name = match[2].lower()
    number = WEEKDAYS.index("sunday" if name == "weekend" else name)
    # "Next Friday" has two readings. The later one never asks how something went before it has.
    if match[1] or next_week:
        return said + relativedelta(days=7 - said.weekday() + number)
    return said + relativedelta(days=name != "weekend", weekday=weekday(number))


def _date(written: str, said: datetime) -> datetime | None:
    try:
        day = parser.parse(written, default=said)
    except (ValueError, OverflowError):
        return None
    if day < said and not re.search(r"\d{4}", written):
        return day + (
            relativedelta(years=1) if re.search(_MONTH, written.lower()) else relativedelta(months=1)
        )
    return day


def due_in(text: str, said: datetime | None) -> datetime | None:
    """The last second of the day named, by the speaker's calendar. None for what is past, or comes round."""
    if said is None or _RECURRING.search(text):
        return None
    day = None
    # A date or a weekday can as well lie behind, so there the tense must point ahead.
    plainly_ahead = _AHEAD.search(text) and not _PAST.search(text)
    if (match := _DATE.search(text)) and plainly_ahead:
        day = _date(match[0], said)
    elif (match := _WEEKDAY.search(text)) and (plainly_ahead or match[1]):
        day = _weekday(match, said, "next week" in text.lower())
    else:
        days = (
            _relative(match, said)
            for match in RELATIVE.finditer(text)
            if plainly_ahead or re.search("(?i)tomorrow|next", match[0])
        )
        day = max(filter(None, days), default=None)
    return (
        day.replace(hour=23, minute=59, second=59, microsecond=0)
        if day and day.date() >= said.date()
        else None
    )
