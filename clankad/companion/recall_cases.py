"""Reads and edits a companion's saved recall test cases, in a plain file that `clanka eval` reads too."""

from dataclasses import dataclass
from typing import Literal

import tomlkit

from clanka_common.atomic_files import write_private
from clankad.companion.companion import Companion
from clankad.errors import BadInput, NotFound, WouldReplace
from clankad.recall.cases import MAX_CASES, Case, read_cases
from clankad.watched_files import read_text

IfSaved = Literal["replace", "add", "refuse"]


@dataclass(frozen=True)
class Casebook:
    path: str
    text: str  # What `evaluate` and `tune` take.
    cases: list[Case]


def read(companion: Companion) -> Casebook:
    path = companion.paths.cases
    text = read_text(path) if path.exists() else ""
    return Casebook(str(path), text, read_cases(text, str(path), may_be_empty=True))


def _replace(companion: Companion, query: str, case: Case | None) -> Casebook:
    """Replace the cases that have this query, or with None remove them. The owner's comments and other cases stay."""
    book = read(companion)
    document = tomlkit.parse(book.text)
    tables = document.setdefault("case", tomlkit.aot())
    indexes = [index for index, each in enumerate(book.cases) if each.query == query]
    if not (case or indexes):
        raise NotFound("No saved case has that query.")
    for index in reversed(indexes):
        del tables[index]
    if case:
        tables.append(case.model_dump(exclude_defaults=True))
    if len(tables) > MAX_CASES:
        raise BadInput(f"A file holds at most {MAX_CASES} cases. Remove one first.")
    write_private(companion.paths.cases, tomlkit.dumps(document))
    return read(companion)


def _add_to(companion: Companion, book: Casebook, index: int, newer: Case) -> Casebook:
    """Merge a case into a saved one. Where the two disagree about a text, the newer wins."""
    saved, document = book.cases[index], tomlkit.parse(book.text)
    table = document.setdefault("case", tomlkit.aot())[index]
    expect = [text for text in saved.expect if text not in newer.reject] + newer.expect
    reject = [text for text in saved.reject if text not in newer.expect] + newer.reject
    for key, texts in (("expect", expect), ("reject", reject)):
        if texts or key in table:
            table[key] = list(dict.fromkeys(texts))
    write_private(companion.paths.cases, tomlkit.dumps(document))
    return read(companion)


def _describe(case: Case) -> str:
    sides = (("It should bring up", case.expect), ("It should not bring up", case.reject))
    return " ".join(f"{lead} “{'”, “'.join(texts)}”." for lead, texts in sides if texts)


def save(companion: Companion, case: Case, if_saved: IfSaved = "replace") -> Casebook:
    """Save a case. `if_saved` decides what happens if one with the same query is saved already."""
    redacted = Case(
        query=companion.redact(case.query),
        expect=list(map(companion.redact, case.expect)),
        reject=list(map(companion.redact, case.reject)),
        store=case.store,
    )
    book = read(companion)
    indexes = [index for index, each in enumerate(book.cases) if each.query == redacted.query]
    if indexes and if_saved == "refuse":
        saved = " ".join(_describe(book.cases[index]) for index in indexes)
        raise WouldReplace(f"This message has a case already. {saved}")
    if indexes and if_saved == "add":
        return _add_to(companion, book, indexes[0], redacted)
    return _replace(companion, redacted.query, redacted)


def remove(companion: Companion, query: str) -> Casebook:
    return _replace(companion, query, None)
