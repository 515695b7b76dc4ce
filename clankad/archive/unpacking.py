"""The files in an upload, as it arrives. Nothing is held whole, or written to disk."""

import zlib
from collections.abc import Iterator
from itertools import chain
from pathlib import PurePosixPath

from stream_unzip import (
    MissingPasswordError,
    PasswordError,
    UnsupportedFeatureError,
    UnzipError,
    stream_unzip,
)

from clankad.errors import BadFile, TooLarge

Chunks = Iterator[bytes]
LARGEST_UPLOAD, LARGEST_UNPACKED, MOST_FILES, DEEPEST = 20_000_000_000, 40_000_000_000, 200_000, 3
MOST_PACKED, FREELY_UNPACKED = 500, 64_000_000  # An export packs about tenfold.


def require_small_enough(size: int) -> None:
    if size > LARGEST_UPLOAD:
        raise TooLarge(f"An upload is at most {LARGEST_UPLOAD:,} bytes. Unpack it, and import the folder.")


def peek(chunks: Chunks, size: int) -> tuple[bytes, Chunks]:
    """At least that much of the start, if there is so much, and all of it again."""
    head = bytearray()
    while len(head) < size and (chunk := next(chunks, None)) is not None:
        head += chunk
    return bytes(head), chain([bytes(head)], chunks)


def _is_litter(name: str) -> bool:
    path = PurePosixPath(name)
    return (
        name.endswith("/")
        or path.name.startswith("._")
        or not {"__MACOSX", ".git", ".trash"}.isdisjoint(path.parts)
    )


class Unpacking:
    def __init__(self) -> None:
        self._sent = self._unpacked = self._files = 0

    def _counting(self, chunks: Chunks) -> Chunks:
        for chunk in chunks:
            self._sent += len(chunk)
            require_small_enough(self._sent)
            yield chunk

    def _grow(self, size: int) -> None:
        self._unpacked += size
        if self._unpacked > min(LARGEST_UNPACKED, max(FREELY_UNPACKED, MOST_PACKED * self._sent)):
            raise TooLarge(
                f"A zip may unpack to at most {MOST_PACKED} times its size, and {LARGEST_UNPACKED:,} bytes."
            )

    def _member(self, chunks: Chunks) -> Chunks:
        for chunk in chunks:
            self._grow(len(chunk))
            yield chunk

    def _files_in(self, chunks: Chunks, name: str, depth: int) -> Iterator[tuple[str, Chunks, bool]]:
        head, chunks = peek(chunks, 4)
        if depth == 0 and head.startswith(b"PK\x05\x06"):
            raise BadFile("This zip is empty. Download it again.")
        # An office document is a zip too, but not of files to import.
        if not head.startswith(b"PK\x03\x04") or name.lower().endswith(
            (".docx", ".xlsx", ".pptx", ".odt", ".epub")
        ):
            yield name, chunks, depth > 0
            return
        if depth == DEEPEST:
            raise TooLarge(
                f"Zips may be nested at most {DEEPEST} deep. Unpack this one, and import what is in it."
            )
        for packed_name, size, packed in stream_unzip(chunks):
            self._files += 1
            if self._files > MOST_FILES or (size or 0) > LARGEST_UNPACKED:
                raise TooLarge(
                    f"A zip may hold at most {MOST_FILES:,} files, and {LARGEST_UNPACKED:,} bytes."
                )
            inner, member = (
                packed_name.decode(errors="replace").replace("\\", "/"),
                self._member(iter(packed)),
            )
            if not _is_litter(inner):
                yield from self._files_in(member, inner, depth + 1)
            for _ in member:  # The next can be reached only through this one.
                pass

    def files(self, chunks: Chunks, name: str) -> Iterator[tuple[str, Chunks, bool]]:
        """Each one's name and bytes, and whether it was in a zip."""
        return self._files_in(self._counting(chunks), name, 0)


ZIP_FAULTS = (UnzipError, zlib.error)


def explained(error: Exception) -> BadFile:
    if isinstance(error, PasswordError | MissingPasswordError):
        return BadFile("This zip has a password. Unpack it, and import the folder.")
    if isinstance(error, UnsupportedFeatureError):
        return BadFile("This zip can't be read as a stream. Unpack it, and import the folder.")
    return BadFile("This zip is damaged or cut short. Download it again; importing that adds only the rest.")
