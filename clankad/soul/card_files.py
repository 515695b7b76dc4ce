"""Finds the JSON of a character card in the file that carries it: a picture, a CHARX zip, or JSON itself."""

import base64
import io
import json
import lzma
import re
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import png
from PIL import ExifTags, Image

from clankad.errors import BadInput
from clankad.text.words import without_surrogates

MAX_JSON_BYTES, MAX_ICON_BYTES = 10_000_000, 32_000_000
_READ_ERRORS = (
    ValueError, KeyError, IndexError, RuntimeError, OSError, EOFError, SyntaxError, png.Error, struct.error,
    zipfile.BadZipFile, zlib.error, lzma.LZMAError,
)  # fmt: skip
_NO_CARD = "This picture has no character card in it. Some sites strip that; download the JSON."
_TOO_LARGE = f"A card's text is at most {MAX_JSON_BYTES:,} bytes."
_JPEG = b"\xff\xd8\xff"


def _inflated(data: bytes) -> bytes:
    inflating = zlib.decompressobj()
    text = inflating.decompress(data, 2 * MAX_JSON_BYTES)
    if inflating.unconsumed_tail:
        raise BadInput(_TOO_LARGE)
    return text


def _in_png(data: bytes) -> bytes:
    chunks = {
        body.partition(b"\0")[0].lower(): (kind, body.partition(b"\0")[2])
        for kind, body in png.Reader(bytes=data).chunks()
        if kind in (b"tEXt", b"zTXt", b"iTXt")
    }
    kind, text = chunks.get(b"ccv3") or chunks.get(b"chara") or (b"", b"")
    if kind == b"zTXt":
        return _inflated(text[1:])
    if kind == b"iTXt":  # It starts with a compression flag and method, a language and a translated keyword.
        content = text[2:].split(b"\0", 2)[2]
        return _inflated(content) if text[0] else content
    return text


def _webp_chunks(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    start = 12
    while start + 8 <= len(data):
        kind, size = struct.unpack_from("<4sI", data, start)
        yield kind, data[start + 8 : start + 8 + size]
        start += 8 + size + size % 2


def _in_webp(data: bytes) -> bytes:
    """Returns the EXIF comment, where TavernAI keeps the card after eight bytes that name its encoding."""
    exif = Image.Exif()
    exif.load(dict(_webp_chunks(data)).get(b"EXIF", b""))
    tags = {**exif, **exif.get_ifd(ExifTags.IFD.Exif)}
    comment = tags.get(ExifTags.Base.UserComment) or b""
    text = comment if isinstance(comment, bytes) else str(comment).encode("latin-1")
    return re.sub(rb"\A(?:ASCII\0{3}|\0{8})", b"", text).rstrip(b"\0")


def _decoded(text: bytes) -> bytes:
    """Decodes the JSON from a picture, which holds it in base64, as a list of byte values, or as it is."""
    if not text.strip():
        raise BadInput(_NO_CARD)
    if text.lstrip().startswith(b"{"):
        return text
    return bytes(map(int, text.split(b","))) if b"," in text else base64.b64decode(text)


def _json_in(data: bytes) -> bytes:
    if zipfile.is_zipfile(file := io.BytesIO(data)):  # The zip may be appended to a picture.
        with zipfile.ZipFile(file) as archive, archive.open("card.json") as card:
            return card.read(MAX_JSON_BYTES + 1)
    if data.startswith(png.signature):
        return _decoded(_in_png(data))
    if data.startswith(b"RIFF") and data[8:12] == b"WEBP":
        return _decoded(_in_webp(data))
    if data.startswith(_JPEG):
        raise BadInput(_NO_CARD)
    return data


def read_document(data: bytes) -> dict[str, Any]:
    try:
        if len(text := _json_in(data)) > MAX_JSON_BYTES:
            raise BadInput(_TOO_LARGE)
        document = without_surrogates(json.loads(text))
    except _READ_ERRORS:
        document = None
    if not isinstance(document, dict):
        raise BadInput(
            "This is not a character card or a World Info file, or it is damaged. Try another copy."
        )
    return document["data"] if isinstance(document.get("data"), dict) else document


def read_picture(data: bytes) -> bytes:
    """Returns the main icon of a CHARX. Any other card is returned whole, since it may itself be a picture."""
    with suppress(*_READ_ERRORS, TypeError, AttributeError), zipfile.ZipFile(io.BytesIO(data)) as archive:
        icons = [each for each in read_document(data)["assets"] if each.get("type") == "icon"]
        main = max(icons, key=lambda each: each.get("name") == "main")
        with archive.open(main["uri"].partition("://")[2]) as icon:
            return icon.read(MAX_ICON_BYTES)
    return data
