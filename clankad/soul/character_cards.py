"""Reads character cards (V1 to V3) and World Info files, into a persona and lore."""

import re
from dataclasses import dataclass
from typing import Any

import pydantic
from pydantic import AliasChoices, AliasPath, BaseModel, Field, ValidationError

from clankad.errors import BadInput
from clankad.settings import validation_problems
from clankad.soul.card_files import read_document
from clankad.soul.lore import Lore, LoreEntry
from clankad.soul.lore_keys import KeyMatcher
from clankad.soul.macros import Macros

_SELECTIVE_LOGIC = {0: "any", 1: "not all", 2: "none", 3: "all"}
_PATTERN_SIGNS = re.compile(r"[\\^$|*?\[(]|\w\+\w|\{\d")


class _Lenient(BaseModel):
    @pydantic.model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {key: value for key, value in given.items() if value is not None}


class _BookEntry(_Lenient):
    keys: list[str] = Field([], validation_alias=AliasChoices("keys", "key"))
    also: list[str] = Field([], validation_alias=AliasChoices("secondary_keys", "keysecondary"))
    keysecondary: Any = None
    content: str = ""
    enabled: bool = True
    disable: bool = False
    constant: bool = False
    selective: bool | None = None
    use_regex: bool = False
    case_sensitive: bool = False
    logic: int | None = Field(
        None, validation_alias=AliasChoices("selectiveLogic", AliasPath("extensions", "selectiveLogic"))
    )
    order: float = Field(0, validation_alias=AliasChoices("insertion_order", "order"))

    @pydantic.field_validator("keys", "also", mode="before")
    @classmethod
    def _as_texts(cls, given: Any) -> Any:
        """Turns the keys into a list of strings. Some editors write a year as a number, or all keys as one text."""
        keys = [each.strip() for each in given.split(",")] if isinstance(given, str) else given
        if not isinstance(keys, list):
            return keys
        return [str(each) if isinstance(each, int) else each for each in keys]


class _Book(_Lenient):
    entries: list[_BookEntry] = []

    @pydantic.field_validator("entries", mode="before")
    @classmethod
    def _as_list(cls, given: Any) -> Any:
        return list(given.values()) if isinstance(given, dict) else given


class _Card(_Lenient):
    name: str = ""
    nickname: str = ""
    system_prompt: str = ""
    description: str = ""
    personality: str = ""
    scenario: str = ""
    first_mes: str = ""
    mes_example: str = ""
    post_history_instructions: str = ""
    note: str = Field("", validation_alias=AliasPath("extensions", "depth_prompt", "prompt"))
    character_book: _Book = _Book()


@dataclass(frozen=True)
class Character:
    persona: str
    lore: Lore
    unknown_macros: list[str]  # Macros that mean nothing here, and were left out.
    bad_keys: list[str]
    names: list[str]  # The character's nickname and name, as the card gives them.


def _key(entry: _BookEntry, key: str, macros: Macros) -> str:
    """Converts a key to Clanka's form. SillyTavern sets `use_regex` on every entry, so plain words stay words."""
    if key.startswith("/"):
        return key
    key = macros.expand(key)
    if entry.use_regex and _PATTERN_SIGNS.search(key):
        return f"/{key}/" if entry.case_sensitive else f"/{key}/i"
    return key


def _entry(given: _BookEntry, macros: Macros) -> LoreEntry | None:
    decorators = re.findall(r"(?m)^@@(\w+)", given.content)
    text = macros.expand(re.sub(r"(?m)^@@.*\n?", "", given.content))
    is_deactivated = "dont_activate" in decorators and "activate" not in decorators
    always = given.constant or "activate" in decorators
    if given.disable or not given.enabled or is_deactivated or not text or not (given.keys or always):
        return None
    # Without `selective`, secondary keys count in SillyTavern's own format, but not in a card's.
    is_sillytaverns = given.logic is not None or given.keysecondary is not None
    selective = is_sillytaverns if given.selective is None else given.selective
    keys = [_key(given, key, macros) for key in given.keys]
    also = [_key(given, key, macros) for key in given.also if selective]
    needs = _SELECTIVE_LOGIC.get(given.logic or 0, "any")
    return LoreEntry(keys=keys, text=text, always=always, also=also, needs=needs)


def _lore(book: _Book, macros: Macros) -> tuple[Lore, list[str]]:
    """Converts a card's book to lore, and also returns the keys that had to be left out."""
    ordered = sorted(book.entries, key=lambda each: -each.order)
    entries = [entry for each in ordered if (entry := _entry(each, macros))]
    bad = KeyMatcher(key for each in entries for key in (*each.keys, *each.also)).unusable
    unusable = set(bad)
    for entry in entries:
        entry.keys = [key for key in entry.keys if key not in unusable]
        entry.also = [key for key in entry.also if key not in unusable]
    return Lore(entry=entries), bad


def read(data: bytes, name: str, user: str) -> Character:
    """Reads a character card, or a World Info file, whose persona is empty."""
    document = read_document(data)
    try:
        card = _Card.model_validate({"character_book": document} if "entries" in document else document)
        fields = card.model_dump(include={"description", "personality", "scenario"}) | {"persona": ""}
        macros = Macros(name, user, fields)
        lore, bad_keys = _lore(card.character_book, macros)
    except ValidationError as error:
        raise BadInput("In this card, {}: {}.".format(*validation_problems(error)[0])) from None
    sections = {
        "Who you are": f"{card.system_prompt}\n\n{card.description}",
        "Your personality": card.personality,
        "Your situation": card.scenario,
        "How you talk, in made-up examples": f"{card.first_mes}\n\n{card.mes_example}",
        "Always": f"{card.note}\n\n{card.post_history_instructions}",
    }
    written = [f"## {title}\n\n{text}" for title, given in sections.items() if (text := macros.expand(given))]
    persona = "\n\n".join([f"You are {name}.", *written]) if written else ""
    names = [each for each in (card.nickname, card.name) if each]
    return Character(persona, lore, sorted(macros.unknown), bad_keys, names)
