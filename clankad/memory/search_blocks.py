"""Reads what a search needs to know about turns or memories, a block of consecutive ids at a time.

A block can be saved in packed form, which loads many times faster than its rows. Whenever a row or its vector changes,
a trigger empties the saved block and raises its version, so no write can leave an outdated or erased copy behind.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, Table, func, null, select, update

from clankad.vault.schema import among, memories, memory_vectors, search_blocks, turn_vectors, turns

Signs = NDArray[np.uint64]  # One bit for each dimension of a vector, set if it is positive.
WORD = np.dtype("<u8")
BLOCK = 256  # Ids. The triggers have this number too.
SAVED_AT_ONCE = 16
_FROM_THE_ROW = [
    ("before", "<i4"),  # The id of the turn that it follows, or 0.
    ("conversation", "<i4"),
    ("store", "<i4"),
    ("speaker", "<i4"),  # An index into the block's speakers.
    ("at", "<f8"),
    ("by_user", "?"),
    ("live", "?"),
    ("scope", "<i4"),
    ("length", "u1"),
    ("telling", "u1"),
    ("asks", "i1"),
    ("dated", "?"),
    ("wording", "<u4"),
]
# A vector of zeros is not `readable`: the model can't read that text.
ROW = np.dtype([*_FROM_THE_ROW, ("exists", "?"), ("embedded", "?"), ("readable", "?")])


@dataclass(frozen=True)
class Source:
    """A table that can be searched."""

    rows: Table
    vectors: Table
    columns: str  # SQL for each of `_FROM_THE_ROW`.


TURNS = Source(
    turns,
    turn_vectors,
    """ifnull(parent_id, 0), conversation_id, store_id, speaker, at, role = 'user', status = 'live' AND NOT muted,
    scope, min(term_count, 255), min(telling, 255), asks, dated, wording""",
)
MEMORIES = Source(
    memories, memory_vectors, "0, 0, 0, NULL, valid_from, subject != 'companion', 1, scope, 0, 0, 0, 0, id"
)


@dataclass(frozen=True)
class Block:
    number: int
    version: int
    was_saved: bool
    speakers: list[str]
    rows: NDArray[np.void]  # One `ROW` for each id, whether it is in use or not.
    signs: Signs  # Of each id's vector. It has no columns if the block has no vectors.

    @property
    def packed(self) -> dict[str, object]:
        return {"speakers": self.speakers, "rows": self.rows.tobytes(), "signs": self.signs.tobytes()}


def pack_bits(bits: NDArray[np.bool_]) -> Signs:
    """Pack each row into whole words."""
    padded = np.zeros((len(bits), -(-bits.shape[1] // 64) * 64), np.bool_)
    padded[:, : bits.shape[1]] = bits
    return np.packbits(padded, axis=1).view(WORD)


def newest_version(db: Connection, source: Source) -> int:
    sql = "SELECT ifnull(max(version), 0) FROM search_blocks WHERE source = ?"
    return int(db.exec_driver_sql(sql, (source.rows.name,)).scalar_one())


def changed_since(db: Connection, source: Source, version: int) -> dict[int, int]:
    """Return the version of each block that is newer than `version`, by its number."""
    sql = "SELECT number, version FROM search_blocks WHERE source = ? AND version > ?"
    return dict(db.exec_driver_sql(sql, (source.rows.name, version)).all())


def _read_signs(db: Connection, source: Source, first: int, rows: NDArray[np.void]) -> Signs:
    """Return the signs of a block's vectors, and mark the `rows` that have one."""
    sql = f"SELECT id - ?1, vector FROM {source.vectors.name} WHERE id >= ?1 AND id < ?1 + {BLOCK}"
    stored: dict[int, bytes] = dict(db.exec_driver_sql(sql, (first,)).all())
    if not stored:
        return np.zeros((BLOCK, 0), WORD)
    size = db.exec_driver_sql("SELECT ifnull(length(embedder_sample), 0) FROM state").scalar_one()
    rows["embedded"][list(stored)] = True
    sound = {offset: vector for offset, vector in stored.items() if len(vector) == size}
    vectors = np.zeros((BLOCK, size), np.int8)
    vectors[list(sound)] = np.frombuffer(b"".join(sound.values()), np.int8).reshape(len(sound), size)
    rows["readable"] = vectors.any(axis=1)
    return pack_bits(vectors > 0)


def _build(db: Connection, source: Source, number: int, version: int) -> Block:
    first, rows, speakers = number * BLOCK, np.zeros(BLOCK, ROW), {"": 0}
    sql = f"SELECT id - ?1, {source.columns} FROM {source.rows.name} WHERE id >= ?1 AND id < ?1 + {BLOCK}"
    if found := db.exec_driver_sql(sql, (first,)).all():
        offsets, *columns = map(list, zip(*found, strict=True))
        values = dict(zip(dict(_FROM_THE_ROW), columns, strict=True))
        values["speaker"] = [speakers.setdefault(name or "", len(speakers)) for name in values["speaker"]]
        places = np.array(offsets)
        for name, column in values.items():
            rows[name][places] = np.array(column, ROW[name])
        rows["exists"][places] = True
    return Block(number, version, False, list(speakers), rows, _read_signs(db, source, first, rows))


def read(db: Connection, source: Source, numbers: Sequence[int]) -> Iterator[Block]:
    """Yield those blocks: as they were saved, or else from their rows."""
    wanted = search_blocks.c.source == source.rows.name, among(search_blocks.c.number, numbers)
    columns = search_blocks.c["number", "version", "speakers", "rows", "signs"]
    for number, version, speakers, rows, signs in db.execute(select(*columns).where(*wanted)).all():
        if rows is None or len(rows) != BLOCK * ROW.itemsize:
            yield _build(db, source, number, version)
        else:
            unpacked = np.frombuffer(signs, WORD).reshape(BLOCK, len(signs) // (BLOCK * WORD.itemsize))
            yield Block(number, version, True, speakers, np.frombuffer(rows, ROW), unpacked)


def worth_saving(db: Connection, source: Source) -> list[int]:
    """Return the numbers of some blocks to save. A few stay unsaved, since the newest change with every message."""
    unsaved = search_blocks.c.source == source.rows.name, search_blocks.c.rows.is_(None)
    query = select(search_blocks.c.number).where(*unsaved).order_by(search_blocks.c.number)
    numbers = db.scalars(query.limit(SAVED_AT_ONCE + 1)).all()
    return list(numbers[:-1]) if len(numbers) > SAVED_AT_ONCE else []


def save(db: Connection, source: Source, numbers: Sequence[int]) -> None:
    for block in read(db, source, numbers):
        this_block = search_blocks.c.source == source.rows.name, search_blocks.c.number == block.number
        db.execute(update(search_blocks).where(*this_block).values(block.packed))


def wrongly_saved(db: Connection, source: Source) -> list[int]:
    """Return the numbers of the saved blocks that differ from their rows."""
    saved = search_blocks.c.source == source.rows.name, search_blocks.c.rows.is_not(None)
    return [
        block.number
        for number in db.scalars(select(search_blocks.c.number).where(*saved)).all()
        for block in read(db, source, [number])
        if block.packed != _build(db, source, number, block.version).packed
    ]


def discard_saved(db: Connection) -> None:
    """Empty every block, and have it read again."""
    newest = db.scalar(select(func.max(search_blocks.c.version))) or 0
    db.execute(update(search_blocks).values(version=newest + 1, speakers=null(), rows=null(), signs=null()))
