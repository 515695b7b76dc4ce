"""Exports a role-play as a World Info file, which SillyTavern loads as a lorebook."""

from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy import Connection

from clankad.memory import recap, roleplay_views, story
from clankad.memory.people import Directory
from clankad.memory.roleplays import Roleplay
from clankad.mind import names_and_numbers
from clankad.text.words import STOP_WORDS, words


class WorldInfo(BaseModel):
    entries: dict[str, dict[str, Any]] = Field(description="By number, in SillyTavern's own fields.")


def _keys_of(text: str) -> list[str]:
    """Return the names in a note or, if it has none, its longest words."""
    others = sorted(set(words(text)) - STOP_WORDS - {"user"}, key=lambda word: (-len(word), word))
    return sorted(names_and_numbers.names(text)) or others[:3]


def _entries(
    db: Connection, roleplay: Roleplay, directory: Directory
) -> Iterator[tuple[str, list[str], str]]:
    """Yield the title, the keys and the text of each entry. One without keys is always shown."""
    state = story.present_state(db, roleplay.id, None)
    yield "The story so far", [], recap.as_text(db, roleplay.id)
    yield "How things stand", [], " ".join(each.text for each in state)
    told = {each.id for each in state}
    for character in roleplay_views.cast_of(db, directory):
        told |= {each.id for each in character.memories}
        text = " ".join(each.text for each in reversed(character.memories))
        yield character.name, [character.name, *character.aliases], text
    for note in reversed(story.notes(db, roleplay.id, ["character", "bond", "secret", "place", "event"])):
        if note.id not in told:
            yield str(note.story_kind).title(), _keys_of(note.text), note.text


def world_info(db: Connection, roleplay: Roleplay, directory: Directory) -> WorldInfo:
    filled = (each for each in _entries(db, roleplay, directory) if each[2])
    entries = {
        str(number): {
            "uid": number,
            "comment": title,
            "key": keys,
            "keysecondary": [],
            "content": text,
            "constant": not keys,
            "selective": False,
            "disable": False,
            "order": 100,
            "position": 0,
        }
        for number, (title, keys, text) in enumerate(filled)
    }
    return WorldInfo(entries=entries)
