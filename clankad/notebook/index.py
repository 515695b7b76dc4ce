"""INDEX.md: the titles that matter most, within a budget however many notes there are."""

from collections import Counter
from itertools import chain, zip_longest

from clankad.notebook.note import KNOWLEDGE, Note
from clankad.text.words import counted

_TAGS_ROOM = 200


def _line(note: Note) -> str:
    return f"- **{note.title}** [{note.type}]" + f" — {', '.join(note.tags[:4])}" * bool(note.tags) + "\n"


def _head(count: int) -> str:
    return f'# Project notes\n\n{counted(count, "note")}. `clanka notes recall "QUERY"` gives their text.\n\n'


def listed(notes: list[Note], budget: int) -> list[Note]:
    """Each type takes its turn at the room, newest first."""
    types = [[note for note in notes if note.type == kind] for kind in (*KNOWLEDGE, "plan", "todo")]
    ordered = list(filter(None, chain(*zip_longest(*types))))
    room = budget - len(_head(len(notes)))
    if sum(len(_line(note)) for note in ordered) <= room:
        return ordered
    room, found = room - _TAGS_ROOM, []
    for note in ordered[:200]:
        if len(line := _line(note)) <= room:
            found.append(note)
            room -= len(line)
    return found


def page(notes: list[Note], budget: int) -> str:
    shown = listed(notes, budget)
    text = _head(len(notes)) + "".join(map(_line, shown))
    if left := len(notes) - len(shown):
        seen = {note.id for note in shown}
        tags = Counter(tag for note in notes if note.id not in seen for tag in note.tags)
        about = f", on {', '.join(tag[:14] for tag, _ in tags.most_common(10))}" * bool(tags)
        text += f"\nAnd {left:,} more{about}.\n"
    return text[:budget]
