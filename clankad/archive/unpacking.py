"""Streams the files out of an upload, which may be a zip. Nothing is held whole in memory or written to disk."""

import zlib
from collections.abc import Iterator
from itertools import chain
from pathlib import PurePosixPath

import stream_unzip

from clankad.errors import BadFile, TooLarge

Chunks = Iterator[bytes]
LARGEST_UPLOAD, LARGEST_UNPACKED, MOST_FILES, DEEPEST_NESTING = 20_000_000_000, 40_000_000_000, 200_000, 3
LARGEST_RATIO, RATIO_APPLIES_FROM = 500, 64_000_000  # A real export compresses about tenfold.


def require_small_enough(size: int) -> None:
    if size > LARGEST_UPLOAD:
        raise TooLarge(f"An upload is at most {LARGEST_UPLOAD:,} bytes. Unpack it, and import the folder.")


def peek(chunks: Chunks, size: int) -> tuple[bytes, Chunks]:
    """Return at least the first `size` bytes, if there are that many, and the whole stream from its start."""
    head = bytearray()
    while len(head) < size and (chunk := next(chunks, None)) is not None:
        head += chunk
    return bytes(head), chain([bytes(head)], chunks)


def _is_ignored(name: str) -> bool:
    path = PurePosixPath(name)
    in_ignored_folder = any(part in ("__MACOSX", ".git", ".trash") for part in path.parts)
    return name.endswith("/") or path.name.startswith("._") or in_ignored_folder


class Unpacker:
    def __init__(self) -> None:
        self._sent = self._unpacked = self._files = 0

    def _limit_upload(self, chunks: Chunks) -> Chunks:
        for chunk in chunks:
            self._sent += len(chunk)
            require_small_enough(self._sent)
            yield chunk

    def _limit_unpacked(self, chunks: Chunks) -> Chunks:
        for chunk in chunks:
            self._unpacked += len(chunk)
            if self._unpacked > min(LARGEST_UNPACKED, max(RATIO_APPLIES_FROM, LARGEST_RATIO * self._sent)):
                raise TooLarge(
                    f"A zip may unpack to at most {LARGEST_RATIO} times its size, and {LARGEST_UNPACKED:,} bytes."
                )
            yield chunk

    def _files_in(self, chunks: Chunks, name: str, depth: int) -> Iterator[tuple[str, Chunks, bool]]:
        head, chunks = peek(chunks, 4)
        if depth == 0 and head.startswith(b"PK\x05\x06"):
            raise BadFile("This zip is empty. Download it again.")
        # An office document is a zip too, but not of files to import.
        is_document = name.lower().endswith((".docx", ".xlsx", ".pptx", ".odt", ".epub"))
        if is_document or not head.startswith(b"PK\x03\x04"):
            yield name, chunks, depth > 0
            return
        if depth == DEEPEST_NESTING:
            raise TooLarge(
                f"Zips may be nested at most {DEEPEST_NESTING} deep. Unpack this one, and import what is in it."
            )
        for packed_name, size, packed in stream_unzip.stream_unzip(chunks):
            self._files += 1
            if self._files > MOST_FILES or (size or 0) > LARGEST_UNPACKED:
                raise TooLarge(
                    f"A zip may hold at most {MOST_FILES:,} files, and {LARGEST_UNPACKED:,} bytes."
                )
            inner = packed_name.decode(errors="replace").replace("\\", "/")
            member = self._limit_unpacked(iter(packed))
            if not _is_ignored(inner):
                yield from self._files_in(member, inner, depth + 1)
            for _ in member:  # The next file can be reached only by reading this one to its end.
                pass

    def files(self, chunks: Chunks, name: str) -> Iterator[tuple[str, Chunks, bool]]:
        """Yield each file's name and bytes, and whether it was in a zip."""
        return self._files_in(self._limit_upload(chunks), name, 0)


ZIP_ERRORS = (stream_unzip.UnzipError, zlib.error)


def zip_error(error: Exception) -> BadFile:
    if isinstance(error, stream_unzip.PasswordError | stream_unzip.MissingPasswordError):
        return BadFile("This zip has a password. Unpack it, and import the folder.")
    if isinstance(error, stream_unzip.UnsupportedFeatureError):
        return BadFile("This zip can't be read as a stream. Unpack it, and import the folder.")
    return BadFile("This zip is damaged or cut short. Download it again; importing that adds only the rest.")
