"""Reads character cards (V1 to V3; PNG, JSON or CHARX) and World Info files, into a persona and lore."""

import base64
import io
import json
import lzma
import re
import zipfile
import zlib
from dataclasses import dataclass
from typing import Any

import png
from pydantic import (
    AliasChoices,
    AliasPath,
    BaseModel,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)

from clankad.errors import BadInput
from clankad.settings import reasons
from clankad.soul.lore import Entry, Lore, is_usable
from clankad.text.words import without_halves

LARGEST_JSON = 10_000_000
_DAMAGE = (
    ValueError, KeyError, RuntimeError, OSError, EOFError, png.Error, zipfile.BadZipFile, zlib.error, lzma.LZMAError,
)  # fmt: skip
_NEEDS = {0: "any", 1: "not all", 2: "none", 3: "all"}
_MACRO = re.compile(r"\{\{([^{}]+)\}\}|<(BOT|USER|CHAR)>", re.IGNORECASE)


class _Lenient(BaseModel):
    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: Any) -> Any:
        return (
            {key: value for key, value in given.items() if value is not None}
            if isinstance(given, dict)
            else given
        )


class _BookEntry(_Lenient):
    keys: list[str] = Field([], validation_alias=AliasChoices("keys", "key"))
    also: list[str] = Field([], validation_alias=AliasChoices("secondary_keys", "keysecondary"))
    content: str = ""
    enabled: bool = True
    disable: bool = False
    constant: bool = False
    selective: bool = True
    logic: int | None = Field(
        0, validation_alias=AliasChoices("selectiveLogic", AliasPath("extensions", "selectiveLogic"))
    )
    order: float = Field(0, validation_alias=AliasChoices("insertion_order", "order"))


class _Book(_Lenient):
    entries: list[_BookEntry] = []

    @field_validator("entries", mode="before")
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
    unfilled: list[str]  # Macros that mean nothing here, and were left out.
    bad_keys: list[str]
    names: list[str]  # Its own, on the card.


def _json_in(data: bytes) -> bytes:
    if data.startswith(png.signature):
        texts = (body.partition(b"\0") for kind, body in png.Reader(bytes=data).chunks() if kind == b"tEXt")
        found = {keyword.lower(): text for keyword, _, text in texts}
        if not (text := found.get(b"ccv3") or found.get(b"chara")):
            raise BadInput(
                "This picture has no character card in it. Some sites strip that; download the JSON."
            )
        return base64.b64decode(text)
    if zipfile.is_zipfile(file := io.BytesIO(data)):
        with zipfile.ZipFile(file) as archive, archive.open("card.json") as card:
            return card.read(LARGEST_JSON + 1)
    return data


def _document(data: bytes) -> dict[str, Any]:
    try:
        if len(text := _json_in(data)) > LARGEST_JSON:
            raise BadInput(f"A card's text is at most {LARGEST_JSON:,} bytes.")
        document = without_halves(json.loads(text))
    except _DAMAGE:
        document = None
    if not isinstance(document, dict):
        raise BadInput(
            "This is not a character card or a World Info file, or it is damaged. Try another copy."
        )
    return document["data"] if isinstance(document.get("data"), dict) else document


class _Filling:
    def __init__(self, name: str, user: str) -> None:
        self.unknown: set[str] = set()
        self._known = {"char": name, "bot": name, "user": user, "original": "", "newline": "\n", "trim": ""}

    def _value(self, match: re.Match[str]) -> str:
        kind, _, rest = (match[1] or match[2]).strip().partition(":")
        if (kind := kind.lower()) in self._known:
            return self._known[kind]
        if kind in ("random", "pick"):  # A persona stays the same from turn to turn, so the first it is.
            return re.split("::|,", rest.lstrip(":"))[0].strip()
        if not kind.startswith(("//", "comment", "hidden_key")):
            self.unknown.add(kind[:40])
        return ""

    def __call__(self, text: str) -> str:
        for _ in range(3):  # One may hold another.
            text = _MACRO.sub(self._value, text)
        # In a soul these would open a comment or front matter.
        return re.sub("<!--+", "<!-", re.sub(r"(?im)^\s*(?:<START>|\+\+\+)\s*$", "", text)).strip()


def _lore(book: _Book, fill: _Filling) -> tuple[Lore, list[str]]:
    """With the keys that had to be left out."""
    entries, bad = [], list[str]()
    for each in sorted(book.entries, key=lambda each: -each.order):
        text = fill(re.sub(r"(?m)^@@.*\n?", "", each.content))
        off = each.disable or not each.enabled or re.search(r"(?m)^@@dont_activate\s*$", each.content)
        if not off and text and (each.keys or each.constant):
            keys, also = (
                [key if key.startswith("/") else fill(key) for key in its]
                for its in (each.keys, each.also * each.selective)
            )
            bad += [key for key in (*keys, *also) if not is_usable(key)]
            entries.append(
                {
                    "keys": list(filter(is_usable, keys)),
                    "text": text,
                    "always": each.constant,
                    "also": list(filter(is_usable, also)),
                    "needs": _NEEDS.get(each.logic or 0, "any"),
                }
            )
    return Lore(entry=list(map(Entry.model_validate, entries))), bad


def read(data: bytes, name: str, user: str) -> Character:
    """The persona is empty for a World Info file."""
    document, fill = _document(data), _Filling(name, user)
    try:
        card = _Card.model_validate({"character_book": document} if "entries" in document else document)
        lore, bad_keys = _lore(card.character_book, fill)
    except ValidationError as error:
        raise BadInput("In this card, {}: {}.".format(*reasons(error)[0])) from None
    sections = {
        "Who you are": f"{card.system_prompt}\n\n{card.description}",
        "Your personality": card.personality,
        "Your situation": card.scenario,
        "How you talk, in made-up examples": f"{card.first_mes}\n\n{card.mes_example}",
        "Always": f"{card.note}\n\n{card.post_history_instructions}",
    }
    written = [f"## {title}\n\n{text}" for title, given in sections.items() if (text := fill(given))]
    persona = "\n\n".join([f"You are {name}."] * bool(written) + written)
    return Character(
        persona, lore, sorted(fill.unknown), bad_keys, list(filter(None, (card.nickname, card.name)))
    )
