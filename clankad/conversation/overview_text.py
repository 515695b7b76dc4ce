"""Words an overview of a person or a period for the model, as much of it as fits."""

from collections.abc import Callable
from datetime import datetime

from clankad.conversation.recall_text import outdated_note, recall_line
from clankad.conversation.reply_instructions import cue_text
from clankad.conversation.system_prompt import indexes_that_fit
from clankad.memory.memories import Memory
from clankad.recall.overviews import Overview
from clankad.recall.search import Hit
from clankad.text.dates import in_words
from clankad.text.day_spans import DaySpan
from clankad.text.tokens import estimate
from clankad.text.words import one_line

Line = tuple[str, Hit | None]


def _cue(name: str, **values: object) -> str:
    return cue_text(name, **values).strip()


def _lines(overview: Overview, hits: list[Hit], now: datetime) -> list[Line]:
    """Return what is known, with the diary last, since the memories are surer."""
    lines: list[Line] = [(recall_line(hit.item, now=now) + outdated_note(hit), hit) for hit in hits]
    diary = [each for each in lines if each[1] and getattr(each[1].item, "kind", None) == "episode"]
    due = [
        _cue("reminder_set", at=in_words(each.at), text=one_line(each.text)) for each in overview.reminders
    ]
    folded = [
        _cue("summary", when=DaySpan.of_label(each.period).in_words, text=each.text)
        for each in overview.summaries
    ]
    return [
        *(each for each in lines if each not in diary),
        *((text, None) for text in (*due, *folded)),
        *diary,
    ]


def overview_lines(
    overview: Overview, now: datetime, room: int, in_view: Callable[[Memory], bool]
) -> list[Line]:
    """Return the overview in `room` tokens. It says so if that isn't all of it, or if nothing is known."""
    if overview.is_empty:
        return [(_cue(f"no_{overview.kind}", subject=overview.subject), None)]
    opening, more = _cue(f"of_{overview.kind}", subject=overview.subject), _cue("there_is_more")
    room -= estimate(f" {opening} {more} ")
    lines = _lines(overview, overview.hits, now)
    # A list of dates is worth having in one place. Anything else that the prompt has already isn't repeated.
    if overview.kind == "person" or len(indexes_that_fit((text for text, _ in lines), room)) < len(lines):
        lines = _lines(
            overview,
            [hit for hit in overview.hits if not (isinstance(hit.item, Memory) and in_view(hit.item))],
            now,
        )
    fitting = [lines[index] for index in indexes_that_fit((text for text, _ in lines), room)]
    closing: list[Line] = [(more, None)] if overview.left_out or len(fitting) < len(lines) else []
    return [(opening, None), *fitting, *closing] if fitting else []
