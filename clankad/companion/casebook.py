"""The cases that an owner saves for one companion: a plain file, which `clanka eval` reads too."""

from dataclasses import dataclass

import tomlkit

from clanka_client.home import write_private
from clankad.companion.companion import Companion
from clankad.errors import BadInput, NotFound
from clankad.recall.cases import MAX_CASES, Case, read_cases
from clankad.watched import read_text


@dataclass(frozen=True)
class Casebook:
    path: str
    text: str  # What `evaluate` and `tune` take.
    cases: list[Case]


def read(companion: Companion) -> Casebook:
    path = companion.place.cases
    text = read_text(path) if path.exists() else ""
    return Casebook(str(path), text, read_cases(text, str(path), may_be_empty=True))


def _replace(companion: Companion, query: str, case: Case | None) -> Casebook:
    """The owner's comments and other cases stay."""
    book = read(companion)
    document = tomlkit.parse(book.text)
    tables = document.setdefault("case", tomlkit.aot())
    places = [place for place, each in enumerate(book.cases) if each.query == query]
    if not (case or places):
        raise NotFound("No saved case has that query.")
    for place in reversed(places):
        del tables[place]
    if case:
        tables.append(case.model_dump(exclude_defaults=True))
    if len(tables) > MAX_CASES:
        raise BadInput(f"A file holds at most {MAX_CASES} cases. Remove one first.")
    write_private(companion.place.cases, tomlkit.dumps(document))
    return read(companion)


def save(companion: Companion, case: Case) -> Casebook:
    """In place of any with the same query."""
    safe = Case(
        query=companion.safe(case.query),
        expect=list(map(companion.safe, case.expect)),
        reject=list(map(companion.safe, case.reject)),
        store=case.store,
    )
    return _replace(companion, safe.query, safe)


def remove(companion: Companion, query: str) -> Casebook:
    return _replace(companion, query, None)
