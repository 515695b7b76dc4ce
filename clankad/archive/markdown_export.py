"""Renders an export's records as Markdown. What was said is quoted, so that it can't pass for the document's text."""

import re

from clankad.memory.export_records import Record
from clankad.text.words import counted, one_line

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_STATUS = {"retracted": "taken back", "dreamt": "in a dream"}


def _escape(text: str) -> str:
    """Escape markup that a viewer would run or fetch, and control characters that a terminal would obey."""
    text = _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))
    return re.sub(r"<(?=[A-Za-z/!?])", "&lt;", text).replace("![", "!&#91;")


def _label(text: str) -> str:
    return re.sub(r"[*_`\[\]\\]", r"\\\g<0>", _escape(one_line(text)))


def _quoted(text: str) -> str:
    return "".join(f"> {line}".rstrip() + "\n" for line in _escape(text).splitlines()) + "\n"


def _when(moment: str | None, length: int = 16) -> str:
    return moment[:length].replace("T", " ") if moment else "undated"


def _roleplay(record: Record) -> str:
    return f"in the role-play {_label(record['roleplay'])}" if "roleplay" in record else ""


def _message(record: Record, previous: Record | None) -> str:
    text = ""
    if not previous or any(previous[key] != record[key] for key in ("store", "conversation")):
        labels = ", ".join(map(_label, filter(None, (record["store"], record["project"]))))
        text = f"## {_label(record['title'] or record['conversation'][:40])} ({labels})\n\n"
    notes = [
        _when(record["at"]),
        _STATUS.get(record["status"]),
        _roleplay(record),
        "rolled back" if record.get("muted") else None,
        "cut short" if record.get("stopped") else None,
        "on an old branch" if record.get("old_branch") else None,
    ]
    who = record["speaker"] or {"user": "You", "assistant": "Companion"}.get(record["role"], "Someone")
    picture = f"![A picture]({record['picture']})\n\n" if "picture" in record else ""
    return f"{text}**{_label(who)}**, {', '.join(filter(None, notes))}\n\n{_quoted(record['text'])}{picture}"


def _belief(record: Record, previous: Record | None) -> str:
    status = record["status"]
    ended = "" if status == "current" else f", {status} {_when(record['valid_until'], 10)}"
    heading = "" if previous and previous["type"] == "belief" else "## Everything concluded\n\n"
    what = f"**{_when(record['valid_from'], 10)}**, {record['kind']} {record['id']}{ended.removesuffix(' undated')}"
    what = ", ".join(filter(None, (what, _roleplay(record))))
    return f"{heading}{what}\n\n{_quoted(record['text'])}"


def render_record(record: Record, previous: Record | None) -> str:
    """Render one record. The `previous` record decides whether a heading is needed."""
    match record.get("type"):
        case "header":
            return f"# {_label(record['companion'])}: {record['what']}\n\nExported {_when(record['exported_at'])}.\n\n"
        case "card":
            bullets = "".join(f"- {_label(line)}\n" for line in record["lines"])
            return f"## {record['title']}\n\n{bullets}\n"
        case "belief":
            return _belief(record, previous)
        case "counts":
            counts = (counted(count, name[:-1]) for name, count in record.items() if name != "type")
            return f"---\n\nThe export is complete: {', '.join(counts)}.\n"
    return _message(record, previous if previous and "type" not in previous else None)
