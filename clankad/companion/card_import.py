"""Creates a companion from a character card, and adds lore to an existing one."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, replace

from clanka_common.atomic_files import write_private
from clankad.companion.companion import Companion
from clankad.companion.registry import Created, Registry
from clankad.errors import BadInput
from clankad.memory import pictures
from clankad.soul import card_files, character_cards
from clankad.soul.character_cards import Character
from clankad.soul.lore import MAX_ENTRIES, UNUSABLE_REASON, Lore, load_lore
from clankad.text.words import counted, one_line
from clankad.watched_files import read_text


@dataclass(frozen=True)
class LoreAdded:
    added: int
    path: str
    notices: list[str]


def _notices(character: Character) -> list[str]:
    left_out = {"macros": character.unknown_macros, f"keys {UNUSABLE_REASON}, and": character.bad_keys}
    return [
        f"These {what} were left out: {', '.join(each[:40] for each in found[:20])}."
        for what, found in left_out.items()
        if found
    ]


async def create_from_card(registry: Registry, data: bytes, name: str | None, user: str) -> Created:
    if name is None:
        names = (await asyncio.to_thread(character_cards.read, data, "", user)).names
        name = one_line(names[0])[:80].strip() if names else ""
    if not name:
        raise BadInput(
            "This is no card with a character's name in it. If it is a card, give the companion a name."
        )
    character = await asyncio.to_thread(character_cards.read, data, name, user)
    if not character.persona:
        raise BadInput(
            "This is no V1, V2 or V3 card with a character in it. `clanka soul lore` adds World Info to a companion."
        )
    created = await registry.create(name, character.persona, lore=character.lore.as_toml())
    notices = _notices(character)
    with suppress(BadInput):  # A card need not have a picture.
        picture = await asyncio.to_thread(card_files.read_picture, data)
        jpeg = await asyncio.to_thread(pictures.to_jpeg, picture, pictures.AVATAR_SIDE)
        await (await registry.get(created.id)).vault.write(pictures.set_avatar, jpeg)
    if character.names and name.casefold() not in map(str.casefold, character.names):
        notices.append(
            f"The card calls it {character.names[0][:80]}. Where it spells that out, edit the soul."
        )
    if count := len(character.lore.entry):
        notices.append(
            f"Its book is now {counted(count, 'entry', 'entries')} of lore, in {registry.paths(created.id).lore}"
        )
    return replace(created, notices=notices + created.notices)


def add_lore(companion: Companion, data: bytes, user: str) -> LoreAdded:
    """Append a file's lore to the companion's, so that the owner's edits and comments stay. It blocks."""
    path, character = companion.paths.lore, character_cards.read(data, companion.soul.config.name, user)
    if not character.lore.entry:
        raise BadInput("This file has no lore that is switched on.")
    known = load_lore(path).entry
    new = [each for each in character.lore.entry if each not in known]
    if len(known) + len(new) > MAX_ENTRIES:
        raise BadInput(f"A companion has at most {MAX_ENTRIES:,} entries of lore.")
    if new:
        write_private(path, (read_text(path) + "\n" if path.exists() else "") + Lore(entry=new).as_toml())
    return LoreAdded(len(new), str(path), _notices(character))
