import base64
import io
import tomllib
import zipfile

import png
from hypothesis import example, given
from hypothesis import strategies as st

from clankad.errors import BadInput
from clankad.soul.character_cards import read
from clankad.soul.lore import Lore
from clankad.soul.parse import parse
from clankad.soul.write import compose
from tests.exports import as_json
from tests.properties.drawing import damaged, is_storable, made_of, spoilt, tries, zipped

ENTRY = {"keys": ["sea"], "secondary_keys": ["/s.lt/i"], "content": "It is cold.", "insertion_order": 1}
BOOK = {"entries": [ENTRY | {"extensions": {"selectiveLogic": 3}}]}
CARD = {"data": {"name": "Mira", "description": "{{char}} sails.", "character_book": BOOK}}
MARKUP = made_of(
    *["<!", "<!--", "-", "-->", "{{", "}}", "{{trim}}", "{{user}}", "random:", "+++", "\n", "\r", "@@", "a"],
    *["<START>", "\x1b", "\0", "\ud83d", '"', "\\"],
)


def as_png(card):
    png.write_chunks(file := io.BytesIO(), [(b"tEXt", b"chara\0" + base64.b64encode(card)), (b"IEND", b"")])
    return file.getvalue()


def assert_can_be_kept(character):
    assert is_storable([character.persona, character.names, character.unknown_macros, character.bad_keys])
    assert Lore.model_validate(tomllib.loads(character.lore.as_toml().encode().decode())) == character.lore


@tries(60)
@given(MARKUP)
@example("<!---")
@example("\x1b")
@example("\ud83d")
def test_nothing_in_a_cards_text_hides_the_rest_or_spoils_its_soul_or_lore(text):
    book = {"entries": [{"keys": [f"sea{text}"], "content": f"Cold{text}"}]}
    character = read(
        as_json({"description": text, "scenario": "At sea.", "character_book": book}), "Mira", "Ada"
    )
    assert_can_be_kept(character)
    persona = parse(compose("mira", "Mira", character.persona), "soul", "mira").persona
    assert persona.split() == character.persona.split()
    assert persona.endswith("At sea.")


@tries(100)
@given(spoilt(CARD))
@example({"name": "a\ud83d"})
def test_a_card_with_any_one_value_replaced_can_be_kept_or_is_refused(card):
    try:
        assert_can_be_kept(read(as_json(card), "Mira", "Ada"))
    except BadInput as error:
        assert is_storable(str(error))


METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)
PACKED = [as_png(as_json(CARD)), *(zipped("card.json", as_json(CARD), method) for method in METHODS)]


@tries(100)
@given(st.one_of(map(damaged, PACKED)))
@example(PACKED[3].replace(b"BZh", b"\0Zh"))
def test_a_damaged_picture_or_zip_gives_the_same_character_or_is_refused(data):
    try:
        character = read(data, "Mira", "Ada")
    except BadInput:
        return
    assert character == read(as_json(CARD), "Mira", "Ada")
