"""Reads a chat that was saved as lines of `Name: text` or as a table, where only the names say who is who."""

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
_ROLES |= dict.fromkeys("assistant ai bot chatbot model rep char character".split(), "assistant")
_ROLES["system"] = "other"
_COLUMNS = {  # The headings that each kind of column may have, best first.
    "text": "text message content body msg mes messagetext".split(),
    "speaker": "speaker sendername sender from author name username who character user".split(),
    "role": ["role"],
    "date": "timestamp datetime createdat sentat senddate at date".split(),
    "time": ["time"],
    "conversation": "conversation conversationid chat chatid thread session sessionid".split(),
}


def matches_name(speaker: str, name: str | None) -> bool:
    """Return whether `name` is the speaker's whole name or its first words, such as a first name."""
    return bool(name and f"{speaker} ".casefold().startswith(f"{name.strip()} ".casefold()))


@dataclass(frozen=True)
class KnownSpeakers:
    """Holds the names of the user and the companion, as far as they are known before a file is read."""

    me: str | None = None
    companion: str | None = None
    only_notes: bool = False  # The user says that all text is their own, whatever labels it has.

    def role_of(self, speaker: str) -> Role | None:
        if matches_name(speaker, self.me):
            return "user"
        return "assistant" if matches_name(speaker, self.companion) else _ROLES.get(speaker.casefold())

    def is_known(self, speaker: str) -> bool:
        return matches_name(speaker, self.me) or matches_name(speaker, self.companion)


@dataclass(frozen=True)
class _Turn:
    speaker: str
    text: str
    at: str = ""
    role: str = ""
    conversation: str = ""


def _assign_roles(turns: list[_Turn], people: KnownSpeakers) -> dict[str, Role]:
    """Give each speaker a role. If there are two speakers, knowing the role of one decides the other's."""
    roles = {each.speaker: _ROLES.get(each.role.casefold()) or people.role_of(each.speaker) for each in turns}
    me = next((name for name in (people.me, "me") if any(matches_name(each, name) for each in roles)), None)
    if me:
        # There is one user, whatever the file calls the others.
        roles = {speaker: None if role == "user" else role for speaker, role in roles.items()}
        roles |= {speaker: "user" for speaker in roles if matches_name(speaker, me)}
    talking = {speaker: role for speaker, role in roles.items() if speaker and role != "other"}
    if len(talking) == 2 and list(talking.values()).count(None) == 1:
        other_role: Role = "assistant" if "user" in talking.values() else "user"
        roles |= {speaker: role or other_role for speaker, role in talking.items()}
    return {speaker: role or "other" for speaker, role in roles.items()}


def _messages(turns: list[_Turn], title: str | None, people: KnownSpeakers) -> Items:
    roles, day_first = _assign_roles(turns, people), written_dates.is_day_first(each.at for each in turns)
    # Files are renamed and grow, so the key comes from how the chat began. These sums reveal none of its words.
    shape = [(each.speaker, each.at, len(each.text), sum(map(ord, each.text)) % 251) for each in turns[:3]]
    key = f"chat-{zlib.crc32(ascii(shape).encode()):08x}"
    for each in turns:
        at = written_dates.parse_datetime(each.at, day_first) if each.at else None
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


def _find_starts(
    lines: list[str], style: re.Pattern[str], people: KnownSpeakers
) -> dict[int, re.Match[str] | None]:
    """Map each line that starts a message to its match, or to None for an app's notice (a time, but no speaker)."""
    matches, in_code = dict[int, re.Match[str]](), False
    for index, line in enumerate(lines):
        if not in_code and (match := style.match(line)):
            matches[index] = match
        if line.count("```") % 2 == 1:
            in_code = not in_code
    timed = {index: match for index, match in matches.items() if _time_in(match)}
    if 2 * len(timed) > len(matches):
        notices = {index: None for index, line in enumerate(lines) if _STAMPED.match(line)}
        return dict(sorted((notices | timed).items()))
    # A label that comes once is part of a message, unless there is only one other.
    counts = Counter(match["name"] for match in matches.values())
    known = {each for each in counts if people.role_of(each)}
    speakers = known | {each for each, count in counts.items() if count > 1}
    if speakers and len(counts) == 2:
        speakers = set(counts)
    elif known and len(speakers) > MOST_SPEAKERS:
        speakers = known | {each for each, _ in counts.most_common(2)}
    return {index: match for index, match in matches.items() if match["name"] in speakers}


def _is_transcript(
    lines: list[str],
    starts: dict[int, re.Match[str] | None],
    people: KnownSpeakers,
    *,
    looks_like_a_note: bool,
) -> bool:
    """Tell a chat from a note, which has labels too. The fewer speakers are known, the stricter the test."""
    speakers = {match["name"] for match in starts.values() if match}
    if not 2 <= len(speakers) <= MOST_SPEAKERS:
        return False
    roles = set(map(people.role_of, speakers))
    above = sum(1 for line in lines[: min(starts)] if line)
    if any(map(people.is_known, speakers)) or roles >= {"user", "assistant"}:
        return above <= LINES_ABOVE
    if looks_like_a_note or above > 1:
        return False
    return roles != {None} or 4 * len(starts) >= sum(1 for line in lines if line)


def from_text(text: str, name: str, people: KnownSpeakers) -> Items | None:
    """Read text as a transcript, or return None if it isn't one."""
    lines, path = [line.lstrip("\u200e").rstrip() for line in text.split("\n")], PurePosixPath(name)
    for style in (_LABELLED, *_OTHER_STYLES):
        starts = _find_starts(lines, style, people)
        like_a_note = style is not _LABELLED or path.suffix.lower() in (".md", ".markdown")
        if _is_transcript(lines, starts, people, looks_like_a_note=like_a_note):
            break
    else:
        return None
    above = "\n".join(lines[: min(starts)]).strip()
    is_title = "\n" not in above and len(above) <= LONGEST_TITLE and not _LABELLED.match(above)
    turns = [] if is_title else [_Turn("", above)]  # Nothing says whose words these are.
    for start, end in pairwise([*starts, len(lines)]):
        if match := starts[start]:
            body = "\n".join([match["text"], *lines[start + 1 : end]]).strip()
            turns.append(_Turn(match["name"], body, _time_in(match)))
        else:
            turns.append(_Turn("", "\n".join(lines[start:end]).strip()))
    return _messages(turns, (above.strip("# ") if is_title else "") or path.stem or None, people)


def _find_columns(header: list[str]) -> dict[str, int] | None:
    names = [re.sub(r"[\W_]", "", each).lower() for each in header]
    found = {}
    for what, spellings in _COLUMNS.items():
        if present := [each for each in spellings if each in names]:
            found[what] = names.index(present[0])
    return found if "text" in found and ("speaker" in found or "role" in found) else None


def _read_rows(text: str, separator: str, header_line: int, name: str, people: KnownSpeakers) -> Items:
    body = io.StringIO(text.split("\n", header_line + 1)[header_line + 1])
    reader = csv.reader(body, delimiter=separator, skipinitialspace=True, strict=True)
    header = next(csv.reader([text.split("\n")[header_line]], delimiter=separator, skipinitialspace=True))
    turns = []
    columns = _find_columns(header) or {}
    while True:
        line = header_line + reader.line_num + 2
        try:
            row = next(reader)
        except StopIteration:
            break
        except csv.Error:
            last = header_line + reader.line_num + 1
            yield Broken(f"a quotation mark is out of place, so nothing is read up to line {last}", line)
            continue
        if columns["text"] == len(header) - 1:  # A message whose commas were not quoted.
            row[len(header) - 1 :] = [f"{separator} ".join(row[len(header) - 1 :])]
        cells = {what: row[index].strip() for what, index in columns.items() if index < len(row)}
        speaker = cells.get("speaker") or cells.get("role")
        if speaker and "text" in cells and not any(row[len(header) :]):
            at = f"{cells.get('date', '')} {cells.get('time', '')}".strip()
            role, conversation = cells.get("role", ""), cells.get("conversation", "")
            turns.append(_Turn(speaker, cells["text"], at, role, conversation))
        elif any(map(str.strip, row)):
            yield Broken("it names no speaker, or its cells don't match the header", line)
    yield from _messages(turns, PurePosixPath(name).stem or None, people)


def from_table(text: str, name: str, people: KnownSpeakers) -> Items | None:
    """Read a table, or return None if no line near the top names a speaker column and a message column."""
    csv.field_size_limit(LONGEST_CELL)
    for header_line, line in enumerate(islice(io.StringIO(text), LINES_ABOVE)):
        for separator in ",;\t|":
            if _find_columns(next(csv.reader([line[:2000]], delimiter=separator, skipinitialspace=True), [])):
                return _read_rows(f"{text}\n", separator, header_line, name, people)
    return None
