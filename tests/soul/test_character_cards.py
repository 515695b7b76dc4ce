"""Character cards become souls, and their books lore."""

import base64
import io
import json
import zipfile
import zlib

import png
import pytest
from PIL import ExifTags, Image

from clankad.soul.character_cards import read

CARD = {
    "name": "Tamsin",
    "description": "{{Char}} keeps a ferry and teases <USER>. <!-- She hums.{{// a note}}",
    "personality": "{{random:wry,glum}}{{weather}}",
    "scenario": None,
    "mes_example": "<START>\n{{user}}: Late again?\n{{char}}: The river was.",
    "creator_notes": "For adults who like boats",
}
BOOK = [
    {"keys": ["weir"], "content": "@@depth 4\nThe weir drowned {{char}}'s first boat.", "enabled": True},
    {
        "keys": ["toll"],
        "secondary_keys": ["night"],
        "selective": True,
        "content": "The toll doubles after dark.",
    },
    {"keys": ["weir"], "content": "Switched off.", "enabled": False},
]
V2 = {
    "spec": "chara_card_v2",
    "description": "A stale copy",
    "data": CARD | {"character_book": {"entries": BOOK}},
}


def picture(**cards):
    plain, out = io.BytesIO(), io.BytesIO()
    png.from_array([[0]], "L").write(plain)
    *chunks, end = png.Reader(bytes=plain.getvalue()).chunks()
    texts = [
        (b"tEXt", key.encode() + b"\0" + base64.b64encode(json.dumps(card).encode()))
        for key, card in cards.items()
    ]
    png.write_chunks(out, [*chunks, *texts, end])
    return out.getvalue()


def charx(name="card.json"):
    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        archive.writestr(name, json.dumps(V2 | {"spec": "chara_card_v3"}))
    return out.getvalue()


FILES = {
    "v1.json": b"\xef\xbb\xbf" + json.dumps(CARD).encode(),
    "v2.PNG": picture(Chara=V2),
    "v3.png": picture(chara={"description": "Older"}, ccv3=V2),
    "v3.charx": charx(),
}


@pytest.mark.parametrize("name", FILES)
def test_each_kind_of_card_gives_the_same_persona(world, tmp_path, name):
    (tmp_path / name).write_bytes(FILES[name])
    assert "left out: weather" in world.cli("init", "Tam", "--from", tmp_path / name, "--user", "Ada").stderr
    assert world.client.companion("Tam").persona()["persona"] == (
        "You are Tam.\n\n## Who you are\n\nTam keeps a ferry and teases Ada. <!- She hums.\n\n"
        "## Your personality\n\nwry\n\n"
        "## How you talk, in made-up examples\n\nAda: Late again?\nTam: The river was."
    )


@pytest.mark.long
def test_lore_comes_up_by_its_keys_and_goes_where_its_companion_goes(world, model, tmp_path):
    tam = world.client.companion(world.client.create_from_card("Tam", charx())["id"])
    info = {
        "entries": {
            "0": {
                "key": ["/her+on/i"],
                "keysecondary": ["dead"],
                "selectiveLogic": 2,
                "content": "Herons bring luck.",
            }
        }
    }
    (tmp_path / "world.json").write_text(json.dumps(info))
    assert [world.data("soul", "lore", "Tam", tmp_path / "world.json")["added"] for _ in range(2)] == [1, 0]
    portable = b"".join(tam.portable_backup("correct horse"))
    tam.remove(confirm=tam.remove()["confirm"])
    assert list(world.home.souls.glob("tam*")) == []
    world.client.restore([portable], "correct horse")
    lore = ["The weir drowned Tam's first boat.", "The toll doubles", "Herons bring luck", "Switched off"]
    for said, expected in {
        "The WEIR!": [0],
        "weird toll": [],
        "A toll at night?": [1],
        "A Heron": [2],
        "A dead heron": [],
    }.items():
        tam.say(said, conversation=said)
        assert [
            place for place, text in enumerate(lore) if text in model.last_chat[-1]["content"]
        ] == expected


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (picture(), "no character card in it"),
        (picture(chara=V2)[:-40], "damaged"),
        (charx("other.json"), "damaged"),
        (b"[1]", "not a character card"),
        (b'{"description": 5}', "description"),
        (b'{"entries": {}}', "no V1, V2 or V3 card"),
    ],
    ids=range(6),
)
def test_a_bad_card_is_a_clear_error_and_creates_nothing(world, data, cause):
    assert cause in world.http.post("/v1/souls/card?name=Tam", content=data).json()["detail"]
    assert len(world.client.companions()) == 1


def test_a_bad_key_or_another_name_gets_a_notice_and_an_embedded_books_logic_is_kept(world):
    entry = {
        "keys": ["/(/", "mill"],
        "secondary_keys": ["wind"],
        "content": "It burnt.",
        "extensions": {"selectiveLogic": 2},
    }
    card = {
        "name": "Sera",
        "description": "A miller.{{// " + "x" * 3000 + "}}",
        "character_book": {"entries": [entry]},
    }
    made = world.client.create_from_card("Bob", json.dumps(card).encode())
    assert all(text in " ".join(made["notices"]) for text in ("left out: /(/", "calls it Sera"))
    bob = world.client.companion("Bob")
    assert "xxx" not in bob.persona()["persona"]
    told = [
        "burnt" in bob.begin_turn(text, conversation=text)["context"]
        for text in ("The mill", "Wind at the mill")
    ]
    assert told == [True, False]


def png_with(kind, body):
    *chunks, end = png.Reader(bytes=picture()).chunks()
    png.write_chunks(out := io.BytesIO(), [*chunks, (kind, b"chara\0" + body), end])
    return out.getvalue()


def saved(kind, comment=None):
    exif = Image.Exif()
    if comment:
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.UserComment] = b"ASCII\0\0\0" + comment
    Image.new("L", (1, 1)).save(out := io.BytesIO(), kind, exif=exif)
    return out.getvalue()


TEXT = json.dumps(V2).encode()
ENCODED = base64.b64encode(TEXT)
CARRIERS = {
    "zTXt.png": png_with(b"zTXt", b"\0" + zlib.compress(ENCODED)),
    "iTXt.png": png_with(b"iTXt", b"\0\0en\0\0" + ENCODED),
    "packed.png": png_with(b"iTXt", b"\1\0\0\0" + zlib.compress(ENCODED)),
    "json.webp": saved("WEBP", TEXT),
    "bytes.webp": saved("WEBP", ",".join(map(str, TEXT)).encode()),
    "charx.jpeg": saved("JPEG") + charx(),
}


@pytest.mark.parametrize("name", CARRIERS)
def test_a_card_is_found_in_every_kind_of_picture(name):
    assert read(CARRIERS[name], "Tam", "Ada") == read(TEXT, "Tam", "Ada")


@pytest.mark.long
def test_a_picture_is_a_card_whatever_its_name_and_one_without_a_card_says_so(world, tmp_path):
    (tmp_path / "download").write_bytes(CARRIERS["charx.jpeg"])
    world.cli("init", "Tam", "--from", tmp_path / "download")
    for kind in ("WEBP", "JPEG"):
        (path := tmp_path / f"a.{kind}").write_bytes(saved(kind))
        assert "no character card in it" in world.cli("init", "Bo", "--from", path, status=1).stderr


@pytest.mark.parametrize(
    ("text", "filled"),
    [
        ("{{random::Well, yes::No}} {{random:a\\, b,c}}", "Well, yes a, b"),
        ("{{if personality}}A{{else}}B{{/if}}{{if scenario}}C{{else}}D{{/if}}", "AD"),
        ("{{if !.mood}}{{if {{user}}}}A{{/if}}{{else}}{{if 1}}B{{/if}}{{/if}}{{#if 0}}C{{/if}}", "A"),
    ],
)
def test_a_macro_gives_one_of_its_branches(text, filled):
    character = read(json.dumps({"description": text, "personality": "Dry"}).encode(), "Tam", "Ada")
    assert (character.persona.split("\n\n")[2], character.unknown_macros) == (filled, [])


@pytest.mark.parametrize(
    ("entry", "said", "comes_up"),
    [
        ({"keys": ["dragons?|wyrm"], "use_regex": True}, "A Dragon", True),
        ({"keys": ["weir"], "use_regex": True}, "weird", False),
        ({"keys": ["/\\u00e9t\\u00e9/"]}, "En été", True),
        ({"keys": ["mill"], "secondary_keys": ["wind"]}, "The mill", True),
        ({"keys": ["mill"], "secondary_keys": ["wind"], "selective": True}, "The mill", False),
        ({"keys": [], "content": "@@activate\n@@dont_activate\nIt burnt."}, "Hello", True),
    ],
)
def test_a_version_3_book_is_read_as_specified(entry, said, comes_up):
    book = {"entries": [{"content": "It burnt."} | entry]}
    assert read(json.dumps(book).encode(), "Tam", "Ada").lore.matching_texts(said) == ["It burnt."] * comes_up


def test_lore_with_a_pattern_that_can_no_longer_be_used_still_opens_and_says_so(world, model):
    world.soul.with_suffix(".lore.toml").write_text(
        '[[entry]]\nkeys = ["/(?<=a)b/", "mill"]\ntext = "It burnt."'
    )
    assert "never match: /(?<=a)b/" in world.say("The mill")["notices"][0]
    assert "It burnt." in model.last_chat[-1]["content"]
