"""How a memory or an old turn reads to the model: one dated sentence.

Prose, because a small model copies a list, a tag or brackets into its reply.
"""

import re
from datetime import datetime

from clankad.memory.memories import Memory
from clankad.memory.transcript import Turn
from clankad.text.dates import pin
from clankad.text.tokens import clip
from clankad.text.words import one_line, sentences, terms

LINE_TOKENS = 160
_UNMEANT = {
    None: "",
    "joke": " The last of that was a joke.",
    "slip": " They corrected that afterwards.",
    "game": " That was part of a game.",
}


def _day(moment: datetime | None) -> str:
    return f"{moment:%Y-%m-%d}" if moment else "an unknown day"


def _excerpt(text: str, query: str) -> str:
    """A long text from the sentence that matches best, since only its start will fit."""
    if clip(text, LINE_TOKENS) == text:
        return text
    wanted, parts = set(terms(query)), sentences(text)
    best = max(range(len(parts)), key=lambda place: len(wanted.intersection(terms(parts[place]))))
    return clip(("[…] " if best else "") + " ".join(parts[best:]), LINE_TOKENS)


def _since(memory: Memory) -> str:
    if memory.status == "superseded":
        return f" That has been untrue since {_day(memory.valid_until)}."
    if memory.status == "resolved":
        outcome = clip(one_line(memory.evidence[-1].quote), LINE_TOKENS // 2)
        return f' That was settled on {_day(memory.valid_until)}: "{outcome}"'
    if memory.outdated:
        return " The user has since said that this is no longer so."
    if memory.status in ("withdrawn", "retired", "undone"):
        return " The user took that back."
    return f" Its day: {_day(memory.due_at)}." if memory.due_at else ""


def _quoted(text: str) -> str:
    """On one line and with no quotation mark of its own, it can't end early and go on as Clanka's words."""
    return '"' + re.sub('["“”„]', "'", one_line(text)) + '"'


def quotation(turn: Turn, query: str) -> str:
    """With its source, since it may be anyone's words."""
    where = f" in {_quoted(turn.store)}" * (turn.batch is not None)
    where += f", under {_quoted(clip(turn.title, 20))}," if turn.title else ""
    speaker = _quoted(clip(turn.speaker or "someone", 12))
    who = "the user" if turn.role == "user" else speaker if turn.batch else "you"
    text = _quoted(pin(_excerpt(one_line(turn.text), query), turn.at))
    return f"On {_day(turn.at)},{where} {who} said: {text}{_UNMEANT[turn.unmeant]}"


def line(item: Memory | Turn, query: str = "") -> str:
    if isinstance(item, Turn) and item.batch:
        return quotation(item, query)
    text = _excerpt(one_line(item.text), query)
    if isinstance(item, Turn):
        who = "the user" if item.role == "user" else "you"
        return f'On {_day(item.at)}, {who} said: "{pin(text, item.at)}"{_UNMEANT[item.unmeant]}'
    if item.kind == "episode":
        text = f'you wrote in your diary: "{text}"'
    elif item.author == "owner":
        text = f'the user noted: "{text}"'
    elif text.endswith('"'):  # It already says who said it.
        text = re.sub(r"^(?:The|Asked|Correcting)\b", lambda word: word[0].lower(), text)
    else:
        text = f"you learnt: {text}"
    return f"On {_day(item.valid_from)}, {text}{_since(item)}"
