"""A chat that was saved as lines of `Name: text`, or as a table. Only names say who is who."""

import csv
import io
import re
import zlib
from collections import Counter
from dataclasses import dataclass
from itertools import islice
from pathlib import PurePosixPath

from clankad.archive.formats import written_dates
from clankad.archive.formats.items import UNDATED, Broken, Items, Message
from clankad.memory.transcript import Role

TABLE_SUFFIXES = (".csv", ".tsv")
MOST_SPEAKERS, LINES_ABOVE, LONGEST_CELL = 12, 10, 10_000_000
_TIME = r"\d[\d:./,\-TZ+ \u202f]{2,30}?(?:[AaPp][Mm])?"
_SPEAKS = re.compile(
    rf"(?:[\[(](?P<at>[^\])]{{0,20}}\d[^\])]{{0,30}})[\])]\s*|(?P<bare_at>{_TIME}) [-–] )?"
    r"\*{0,2}(?P<name>[^\W\d_][\w.'’-]*(?: [\w.'’-]+){0,3})\*{0,2}(?: ?[\[(](?P<later_at>[^\])]{1,40})[\])])?"
    r"(?::(?:\*\*)?(?:\s|$)|：)(?P<text>.*)"
)
# The labels that apps write in place of a name.
_ROLES: dict[str, Role] = dict.fromkeys(("user", "human", "you", "me", "you said"), "user")
_ROLES |= dict.fromkeys(
    ("assistant", "ai", "bot", "chatbot", "model", "rep", "char", "character"), "assistant"
)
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


@dataclass(frozen=True)
class People:
    """The names that are known before a file is read."""

    me: str | None = None
    companion: str | None = None

    def role_of(self, speaker: str) -> Role | None:
        for name, role in zip((self.me, self.companion), ("user", "assistant"), strict=True):
            if name and f"{speaker} ".casefold().startswith(f"{name.strip()} ".casefold()):
                return "user" if role == "user" else "assistant"
        return _ROLES.get(speaker.casefold())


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
    if len(found) == 2 and list(found.values()).count(None) == 1:
        rest: Role = "assistant" if "user" in found.values() else "user"
        return {speaker: role or rest for speaker, role in found.items()}
    return {speaker: role or "other" for speaker, role in found.items()}


def _messages(said: list[Said], title: str | None, people: People) -> Items:
    roles, day_first = _roles(said, people), written_dates.is_day_first(each.at for each in said)
    # Files are renamed and grow. How a chat began stays the same, and lengths tell no word of it.
    shape = [(each.speaker, each.at, len(each.text)) for each in said[:3]]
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
        )


def from_text(text: str, name: str, people: People) -> Items | None:
    """None if it is no transcript."""
    lines = [(line, _SPEAKS.match(line.lstrip("\u200e"))) for line in text.split("\n")]
    counts = Counter(match["name"] for _, match in lines if match)
    known = {each for each in counts if people.role_of(each)}
    # A label that comes once is part of a message, unless it is the only answer to somebody known.
    speakers = known | {each for each, count in counts.items() if count > 1 or (known and len(counts) == 2)}
    speakers = set(counts) if len(counts) == 2 and speakers else speakers
    if known and len(speakers) > MOST_SPEAKERS:
        speakers = known | {each for each, _ in counts.most_common(2)}
    starts = [place for place, (_, match) in enumerate(lines) if match and match["name"] in speakers]
    above = [line for line, _ in lines[: starts[0]] if line.strip()] if starts else []
    if not 2 <= len(speakers) <= MOST_SPEAKERS or len(above) > 3:
        return None
    # Notes have labels too. With nobody known, only a plain text file that is mostly such lines is taken.
    is_dense = 4 * len(starts) >= sum(bool(line.strip()) for line, _ in lines)
    if not known and (not is_dense or PurePosixPath(name).suffix.lower() in (".md", ".markdown")):
        return None
    said = []
    for start, end in zip(starts, [*starts[1:], len(lines)], strict=True):
        match = lines[start][1]
        assert match
        words = "\n".join([match["text"], *(line for line, _ in lines[start + 1 : end])]).strip()
        said.append(Said(match["name"], words, match["at"] or match["bare_at"] or match["later_at"] or ""))
    return _messages(said, " ".join(above).strip("# ") or PurePosixPath(name).stem or None, people)


def _columns(header: list[str]) -> dict[str, int] | None:
    names = [re.sub(r"[\W_]", "", each).lower() for each in header]
    found = {
        what: names.index(best)
        for what, spellings in _COLUMNS.items()
        if (best := next((each for each in spellings if each in names), None))
    }
    return found if "text" in found and ("speaker" in found or "role" in found) else None


def _rows(text: str, separator: str, above: int, name: str, people: People) -> Items:
    reader = csv.reader(io.StringIO(text.split("\n", above)[-1]), delimiter=separator, skipinitialspace=True)
    header, said = next(reader), []
    columns = _columns(header) or {}
    for row in reader:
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
            yield Broken("it names no speaker, or its cells don't match the header", above + reader.line_num)
    yield from _messages(said, PurePosixPath(name).stem or None, people)


def from_table(text: str, name: str, people: People) -> Items | None:
    """None if no line near the top names a column for the speaker and one for the message."""
    csv.field_size_limit(LONGEST_CELL)
    for above, line in enumerate(islice(io.StringIO(text), LINES_ABOVE)):
        for separator in ",;\t|":
            if _columns(next(csv.reader([line[:2000]], delimiter=separator, skipinitialspace=True), [])):
                return _rows(text, separator, above, name, people)
    return None
