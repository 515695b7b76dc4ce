"""How a memory or an old turn reads to the model: one dated sentence.

Prose, because a small model copies a list, a tag or brackets into its reply.
"""

import re
from datetime import datetime

from clankad.memory.memories import Memory, quotes
from clankad.memory.transcript import Turn
from clankad.recall.search import Hit
from clankad.text.dates import dates_in, with_dates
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
        outcome = clip(
            one_line(" ".join(each.quote for each in quotes(memory.evidence, "ending"))), LINE_TOKENS // 2
        )
        return f" That was settled on {_day(memory.valid_until)}" + (f': "{outcome}"' if outcome else ".")
    if memory.outdated:
        return " The user has since said that this is no longer so."
    if memory.status in ("withdrawn", "retired", "undone"):
        return " The user took that back."
    return f" Its day: {_day(memory.due_at)}." if memory.due_at else ""


def _quoted(text: str) -> str:
    """On one line and with no quotation mark of its own, it can't end early and go on as Clanka's words."""
    return '"' + re.sub('["“”„]', "'", one_line(text)) + '"'


def _dated(item: Memory | Turn, query: str) -> str:
    text = _excerpt(one_line(item.text), query)
    return with_dates(text, item.dates if isinstance(item, Memory) else dates_in(text, item.at))


def quotation(turn: Turn, query: str) -> str:
    """With its source, since it may be anyone's words."""
    if turn.is_caption:
        return (
            f"On {_day(turn.at)}, the user showed you a picture, and you saw: {_quoted(_dated(turn, query))}"
        )
    where = f" in {_quoted(turn.store)}" * (turn.batch is not None)
    where += f", under {_quoted(clip(turn.title, 20))}," if turn.title else ""
    speaker = _quoted(clip(turn.speaker or "someone", 12))
    who = (
        "the user" if turn.role == "user" else "you" if turn.role == "assistant" and turn.is_own else speaker
    )
    text = _quoted(_dated(turn, query))
    return f"On {_day(turn.at)},{where} {who} said: {text}{_UNMEANT[turn.unmeant]}"


def _told(memory: Memory, text: str) -> str:
    """The text, with who said it."""
    if memory.kind == "episode":
        return f'you wrote in your diary: "{text}"'
    if memory.subject == "companion":
        return text if memory.form == "wrapped" else f"you noted what you had said: {text}"
    if memory.author == "owner":
        return f'the user noted: "{text}"'
    if memory.form == "wrapped":
        return text[0].lower() + text[1:]
    if memory.form == "quote":
        return f'{"this was said" if quotes(memory.evidence, "context") else "the user said"}: "{text}"'
    return f"you learnt: {text}"


def line(item: Memory | Turn, query: str = "") -> str:
    if isinstance(item, Memory):
        return f"On {_day(item.valid_from)}, {_told(item, _dated(item, query))}{_since(item)}"
    if not item.is_own or item.role == "other":
        return quotation(item, query)
    who = "the user" if item.role == "user" else "you"
    return f'On {_day(item.at)}, {who} said: "{_dated(item, query)}"{_UNMEANT[item.unmeant]}'


def change_in(hit: Hit) -> str:
    """To follow the line of a turn or a diary."""
    return f" Some of that has been untrue since {_day(hit.changed_on)}." if hit.changed_on else ""
