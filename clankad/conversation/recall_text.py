"""Words a memory or an old turn for the model, as one dated sentence.

It is prose, because a small model copies a list, a tag or brackets into its reply.
"""

import re
from datetime import datetime

from clankad.memory.ages import grown_numbers
from clankad.memory.memories import Memory, quotes_with_role
from clankad.memory.transcript import Turn
from clankad.recall.search import Hit
from clankad.text.dates import MONTHS, dates_in, with_dates
from clankad.text.out_of_character import in_character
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


def _best_part(text: str, query: str) -> str:
    """Clip a long text, starting from the sentence that matches the query best."""
    if clip(text, LINE_TOKENS) == text:
        return text
    wanted, parts = set(terms(query)), sentences(text)
    best = max(range(len(parts)), key=lambda index: len(wanted.intersection(terms(parts[index]))))
    return clip(("[…] " if best else "") + " ".join(parts[best:]), LINE_TOKENS)


def _status_note(memory: Memory) -> str:
    if memory.status == "superseded":
        return f" That has been untrue since {_day(memory.valid_until)}."
    if memory.status == "resolved":
        ending = " ".join(each.quote for each in quotes_with_role(memory.evidence, "ending"))
        outcome = clip(one_line(ending), LINE_TOKENS // 2)
        return f" That was settled on {_day(memory.valid_until)}" + (f': "{outcome}"' if outcome else ".")
    if memory.outdated:
        return " The user has since said that this is no longer so."
    if memory.status in ("withdrawn", "retired", "undone"):
        return " The user took that back."
    return f" Its day: {_day(memory.due_at)}." if memory.due_at else ""


def _time_note(memory: Memory, now: datetime | None) -> str:
    """Say when it happened, unless its text or its due day does, or else what an age in it has grown to."""
    if span := memory.span:
        if memory.yearly:
            return f" That day comes round every year, on {span.first.day} {MONTHS[span.first.month - 1].title()}."
        is_told = memory.due_at or memory.dates or (memory.happened or "") in memory.text
        return "" if is_told else f" Its time: {span.in_words}."
    if not (now and memory.valid_from and memory.kind == "fact" and memory.status == "current"):
        return ""
    grown = grown_numbers(memory.text, memory.valid_from, now)
    return "".join(
        f' If "{words}" was an age or a time so far, it is about {size} by now.'
        for words, size in grown.items()
    )


def _quoted(text: str) -> str:
    """Quote the text on one line, with no quotation mark inside, so no part of it passes for Clanka's words."""
    return '"' + re.sub('["“”„]', "'", one_line(text)) + '"'


def _dated(item: Memory | Turn, query: str) -> str:
    text = _best_part(one_line(item.text), query)
    return with_dates(text, item.dates if isinstance(item, Memory) else dates_in(text, item.at))


def quotation(turn: Turn, query: str) -> str:
    """Quote a turn with its date and source, since it may be anyone's words."""
    text = _quoted(_dated(turn, query))
    if turn.is_caption:
        return f"On {_day(turn.at)}, the user showed you a picture, and you saw: {text}"
    where = f" in {_quoted(turn.store)}" if turn.batch is not None else ""
    where += f", under {_quoted(clip(turn.title, 20))}," if turn.title else ""
    if turn.role == "user":
        who = "the user"
    elif turn.role == "assistant" and turn.is_own:
        who = "you"
    else:
        who = _quoted(clip(turn.speaker or "someone", 12))
    return f"On {_day(turn.at)},{where} {who} said: {text}{_UNMEANT[turn.unmeant]}"


def _attributed(memory: Memory, text: str) -> str:
    """Add to a memory's text who said it."""
    if memory.kind == "episode":
        return f'you wrote in your diary: "{text}"'
    if memory.subject == "companion":
        return text if memory.form == "wrapped" else f"you noted what you had said: {text}"
    if memory.author == "owner":
        return f'the user noted: "{text}"'
    if memory.form == "wrapped":
        return text[0].lower() + text[1:]
    if memory.form == "quote":
        return f'{"this was said" if quotes_with_role(memory.evidence, "context") else "the user said"}: "{text}"'
    return f"you learnt: {text}"


def _story_line(item: Memory | Turn, query: str) -> str:
    """Word part of a role-play. It has no date, since a story keeps its own time."""
    if isinstance(item, Turn):
        who = "the user" if item.role == "user" else one_line(clip(item.speaker or "the narrator", 12))
        text = _best_part(one_line(" ".join(in_character(item.text))), query)
        return f"Earlier in the story, {who} said: {_quoted(text)}"
    text = _best_part(one_line(item.text), query)
    if item.status == "resolved":
        return f"In the story, this is over and done: {text}"
    if item.status != "current":
        return f"In the story, this is no longer so: {text}"
    return (
        f"Earlier in the story: {text}" if item.story_kind in ("event", "scene") else f"In the story: {text}"
    )


def recall_line(item: Memory | Turn, query: str = "", now: datetime | None = None) -> str:
    if item.roleplay:
        return _story_line(item, query)
    if isinstance(item, Memory):
        notes = _time_note(item, now) + _status_note(item)
        return f"On {_day(item.valid_from)}, {_attributed(item, _dated(item, query))}{notes}"
    if not item.is_own or item.role == "other":
        return quotation(item, query)
    who = "the user" if item.role == "user" else "you"
    return f'On {_day(item.at)}, {who} said: "{_dated(item, query)}"{_UNMEANT[item.unmeant]}'


def outdated_note(hit: Hit) -> str:
    """Return the sentence that follows a turn or a diary entry that has become untrue in part, if it has."""
    if hit.item.roleplay:
        return " Some of that has changed since." if hit.changed_on else ""
    return f" Some of that has been untrue since {_day(hit.changed_on)}." if hit.changed_on else ""
