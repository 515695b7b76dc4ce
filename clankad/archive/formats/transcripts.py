"""A chat that was saved as lines of `Name: text`, or as a table. Only names say who is who."""

import csv
import io
import re
import zlib
from collections import Counter
from dataclasses import dataclass
from itertools import islice, pairwise
from pathlib import PurePosixPath

from clankad.archive.formats import written_dates
from clankad.archive.formats.items import UNDATED, Broken, Items, Message
from clankad.memory.transcript import Role

TABLE_SUFFIXES = (".csv", ".tsv")
MOST_SPEAKERS, LINES_ABOVE, LONGEST_TITLE, LONGEST_CELL = 12, 10, 100, 10_000_000
_TIME = r"\d[\d:./,\-TZ+ \u202f]{2,30}?(?:[AaPp][Mm])?"
_STAMP = rf"[\[(](?P<at>[^\])]{{0,20}}\d[^\])]{{0,30}})[\])]\s*|(?P<bare_at>{_TIME}) [-–] "
_NAME = r"(?P<name>[^\W\d_][\w.'’-]*(?: [\w.'’-]+){0,3})"
_STAMPED = re.compile(_STAMP)
_LABELLED = re.compile(
    rf"(?:{_STAMP})?\*{{0,2}}{_NAME}\*{{0,2}}(?: ?[\[(](?P<later_at>[^\])]{{1,40}})[\])])?"
    r"(?::(?![/\d])(?:\*\*)?|：)(?P<text>.*)"
)
# How Markdown exports, Telegram, Discord and IRC start a message.
_OTHER_STYLES = [
    re.compile(rf"(?:#{{1,4}} |\*\*){_NAME}:?(?:\*\*)?:? *$(?P<text>)"),
    re.compile(rf"{_NAME}(?:, \[| — )(?P<at>[^\]]{{4,40}})\]? *$(?P<text>)"),
    re.compile(rf"(?:{_STAMP})?<{_NAME}> (?P<text>.*)"),
]
# The labels that apps write in place of a name.
_ROLES: dict[str, Role] = dict.fromkeys(("user", "human", "you", "me", "you said"), "user")
_ROLES |= dict.fromkeys(
    ("assistant", "ai", "bot", "chatbot", "model", "rep", "char", "character"), "assistant"
)
_ROLES["system"] = "other"
_COLUMNS = {  # By what it holds, the names of a column, best first.
    "text": ("text", "message", "content", "body", "msg", "mes", "messagetext"),
    "speaker": (
        "speaker",
        "sendername",
        "sender",
        "from",
        "author",
        "name",
        "username",
        "who",
        "character",
        "user",
    ),
    "role": ("role",),
    "date": ("timestamp", "datetime", "createdat", "sentat", "senddate", "at", "date"),
    "time": ("time",),
    "conversation": ("conversation", "conversationid", "chat", "chatid", "thread", "session", "sessionid"),
}


def is_called(speaker: str, name: str | None) -> bool:
    """A first name will do."""
    return bool(name and f"{speaker} ".casefold().startswith(f"{name.strip()} ".casefold()))


@dataclass(frozen=True)
class People:
    """What is known of the speakers before a file is read."""

    me: str | None = None
    companion: str | None = None
    only_notes: bool = False  # The user says that all text is their own, whatever labels it has.

    def role_of(self, speaker: str) -> Role | None:
        if is_called(speaker, self.me):
            return "user"
        return "assistant" if is_called(speaker, self.companion) else _ROLES.get(speaker.casefold())

    def has_named(self, speaker: str) -> bool:
        return is_called(speaker, self.me) or is_called(speaker, self.companion)


@dataclass(frozen=True)
class Said:
    speaker: str
    text: str
    at: str = ""
    role: str = ""
    conversation: str = ""


def _roles(said: list[Said], people: People) -> dict[str, Role]:
    """Of two speakers, one known is enough."""
    found = {each.speaker: _ROLES.get(each.role.casefold()) or people.role_of(each.speaker) for each in said}
    if me := next((name for name in (people.me, "me") if any(is_called(each, name) for each in found)), None):
        # There is one user, whatever the file calls the others.
        found = {
            each: "user" if is_called(each, me) else None if role == "user" else role
            for each, role in found.items()
        }
    talking = {speaker: role for speaker, role in found.items() if speaker and role != "other"}
    if len(talking) == 2 and list(talking.values()).count(None) == 1:
        rest: Role = "assistant" if "user" in talking.values() else "user"
        found |= {speaker: role or rest for speaker, role in talking.items()}
    return {speaker: role or "other" for speaker, role in found.items()}


def _messages(said: list[Said], title: str | None, people: People) -> Items:
    roles, day_first = _roles(said, people), written_dates.is_day_first(each.at for each in said)
    # Files are renamed and grow. How a chat began stays the same, and these sums tell no word of it.
    shape = [(each.speaker, each.at, len(each.text), sum(map(ord, each.text)) % 251) for each in said[:3]]
    key = f"chat-{zlib.crc32(ascii(shape).encode()):08x}"
    for each in said:
        at = written_dates.moment(each.at, day_first) if each.at else None
        if each.at and not at:
            yield UNDATED
        yield Message(
            "transcripts",
            f"{key} {each.conversation}".strip(),
            roles[each.speaker],
            each.text,
            speaker=each.speaker or None,
            at=at,
            title=each.conversation or title,
            branches="",  # Two exports of one chat may overlap.
        )


def _time_in(match: re.Match[str]) -> str:
    return next(filter(None, map(match.groupdict().get, ("at", "bare_at", "later_at"))), "")


def _starts(lines: list[str], style: re.Pattern[str], people: People) -> dict[int, re.Match[str] | None]:
    """By line, where a message starts. None is a notice of the app's, which has a time and no speaker."""
    matches, in_code = dict[int, re.Match[str]](), False
    for place, line in enumerate(lines):
        if not in_code and (match := style.match(line)):
            matches[place] = match
        in_code ^= line.count("```") % 2 == 1
    timed = {place: match for place, match in matches.items() if _time_in(match)}
    if 2 * len(timed) > len(matches):
        notices = {place: None for place, line in enumerate(lines) if _STAMPED.match(line)}
        return dict(sorted((notices | timed).items()))
    # A label that comes once is part of a message, unless there is only one other.
    counts = Counter(match["name"] for match in matches.values())
    known = {each for each in counts if people.role_of(each)}
    speakers = known | {each for each, count in counts.items() if count > 1}
    if speakers and len(counts) == 2:
        speakers = set(counts)
    elif known and len(speakers) > MOST_SPEAKERS:
        speakers = known | {each for each, _ in counts.most_common(2)}
    return {place: match for place, match in matches.items() if match["name"] in speakers}


def _is_transcript(
    lines: list[str], starts: dict[int, re.Match[str] | None], people: People, *, looks_like_a_note: bool
) -> bool:
    """Notes have labels and headings too, so the fewer speakers are known, the plainer the rest must be."""
    speakers = {match["name"] for match in starts.values() if match}
    if not 2 <= len(speakers) <= MOST_SPEAKERS:
        return False
    roles, above = set(map(people.role_of, speakers)), sum(map(bool, lines[: min(starts)]))
    if any(map(people.has_named, speakers)) or roles >= {"user", "assistant"}:
        return above <= LINES_ABOVE
    if looks_like_a_note or above > 1:
        return False
    return roles != {None} or 4 * len(starts) >= sum(map(bool, lines))


def from_text(text: str, name: str, people: People) -> Items | None:
    """None if it is no transcript."""
    lines, path = [line.lstrip("\u200e").rstrip() for line in text.split("\n")], PurePosixPath(name)
    for style in (_LABELLED, *_OTHER_STYLES):
        starts = _starts(lines, style, people)
        like_a_note = style is not _LABELLED or path.suffix.lower() in (".md", ".markdown")
        if _is_transcript(lines, starts, people, looks_like_a_note=like_a_note):
            break
    else:
        return None
    above = "\n".join(lines[: min(starts)]).strip()
    is_title = "\n" not in above and len(above) <= LONGEST_TITLE and not _LABELLED.match(above)
    said = [] if is_title else [Said("", above)]  # Nothing says whose words these are.
    for start, end in pairwise([*starts, len(lines)]):
        if match := starts[start]:
            said.append(
                Said(
                    match["name"],
                    "\n".join([match["text"], *lines[start + 1 : end]]).strip(),
                    _time_in(match),
                )
            )
        else:
            said.append(Said("", "\n".join(lines[start:end]).strip()))
    return _messages(said, (above.strip("# ") if is_title else "") or path.stem or None, people)


def _columns(header: list[str]) -> dict[str, int] | None:
    names = [re.sub(r"[\W_]", "", each).lower() for each in header]
    found = {
        what: names.index(best)
        for what, spellings in _COLUMNS.items()
        if (best := next((each for each in spellings if each in names), None))
    }
    return found if "text" in found and ("speaker" in found or "role" in found) else None


def _rows(text: str, separator: str, above: int, name: str, people: People) -> Items:
    reader = csv.reader(
        io.StringIO(text.split("\n", above + 1)[above + 1]),
        delimiter=separator,
        skipinitialspace=True,
        strict=True,
    )
    header, said = next(csv.reader([text.split("\n")[above]], delimiter=separator)), []
    columns = _columns(header) or {}
    while True:
        line = above + reader.line_num + 2
        try:
            row = next(reader)
        except StopIteration:
            break
        except csv.Error:
            yield Broken(
                f"a quotation mark is out of place, so nothing is read up to line {above + reader.line_num + 1}",
                line,
            )
            continue
        if columns["text"] == len(header) - 1:  # A message whose commas were not quoted.
            row[len(header) - 1 :] = [f"{separator} ".join(row[len(header) - 1 :])]
        cells = {what: row[place].strip() for what, place in columns.items() if place < len(row)}
        speaker = cells.get("speaker") or cells.get("role")
        if speaker and "text" in cells and not any(row[len(header) :]):
            at = f"{cells.get('date', '')} {cells.get('time', '')}".strip()
            said.append(
                Said(speaker, cells["text"], at, cells.get("role", ""), cells.get("conversation", ""))
            )
        elif any(map(str.strip, row)):
            yield Broken("it names no speaker, or its cells don't match the header", line)
    yield from _messages(said, PurePosixPath(name).stem or None, people)


def from_table(text: str, name: str, people: People) -> Items | None:
    """None if no line near the top names a column for the speaker and one for the message."""
    csv.field_size_limit(LONGEST_CELL)
    for above, line in enumerate(islice(io.StringIO(text), LINES_ABOVE)):
        for separator in ",;\t|":
            if _columns(next(csv.reader([line[:2000]], delimiter=separator, skipinitialspace=True), [])):
                return _rows(f"{text}\n", separator, above, name, people)
    return None
