"""Renders INDEX.md, which lists the titles that matter most and stays within a budget of characters."""

from collections import Counter
from itertools import chain, zip_longest

from clankad.notebook.note import KNOWLEDGE_TYPES, Note
from clankad.text.words import counted

_TAGS_ROOM = 200


def _line(note: Note) -> str:
    tags = f" — {', '.join(note.tags[:4])}" if note.tags else ""
    return f"- **{note.title}** [{note.type}]{tags}\n"


def _head(count: int) -> str:
    return f'# Project notes\n\n{counted(count, "note")}. `clanka notes recall "QUERY"` gives their text.\n\n'


def select_notes(notes: list[Note], budget: int) -> list[Note]:
    """Choose the notes that fit the budget, taking one of each type in turn, newest first."""
    by_type = [[note for note in notes if note.type == kind] for kind in (*KNOWLEDGE_TYPES, "plan", "todo")]
    ordered = list(filter(None, chain(*zip_longest(*by_type))))
    room = budget - len(_head(len(notes)))
    if sum(len(_line(note)) for note in ordered) <= room:
        return ordered
    room, found = room - _TAGS_ROOM, []
    for note in ordered[:200]:
        if len(line := _line(note)) <= room:
            found.append(note)
            room -= len(line)
    return found


def render(notes: list[Note], budget: int) -> str:
    included = select_notes(notes, budget)
    text = _head(len(notes)) + "".join(map(_line, included))
    if left := len(notes) - len(included):
        included_ids = {note.id for note in included}
        tags = Counter(tag for note in notes if note.id not in included_ids for tag in note.tags)
        about = f", on {', '.join(tag[:14] for tag, _ in tags.most_common(10))}" if tags else ""
        text += f"\nAnd {left:,} more{about}.\n"
    return text[:budget]
