"""Reads a cases file, whose `[[case]]` tables each give a query and what it should or should not recall."""

import re
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from clankad.errors import BadInput
from clankad.settings import validation_problems
from clankad.text.toml import NotToml, parse_toml

MAX_CASES = 500
Texts = Annotated[
    list[Annotated[str, Field(min_length=1)]],
    BeforeValidator(lambda value: [value] if isinstance(value, str) else value),
]


class Case(BaseModel):
    model_config = ConfigDict(extra="forbid")

    query: str
    expect: Texts = []
    reject: Texts = []
    store: str | None = None
    _where: str = ""

    @property
    def where(self) -> str:
        return self._where

    @model_validator(mode="after")
    def _require_expectation(self) -> "Case":
        if not (self.expect or self.reject):
            raise ValueError("a case needs `expect` or `reject`")
        return self


def read_cases(text: str, file: str, *, may_be_empty: bool = False) -> list[Case]:
    try:
        tables = parse_toml(text)
    except NotToml as error:
        raise BadInput(f"{file}: {error}.") from None
    if may_be_empty and tables in ({}, {"case": []}):
        return []
    listed = tables.get("case")
    if tables.keys() != {"case"} or not isinstance(listed, list) or not 0 < len(listed) <= MAX_CASES:
        raise BadInput(f"{file}:1: It must hold 1 to {MAX_CASES} [[case]] tables and nothing else.")
    lines = text.split("\n")
    starts = [number for number, line in enumerate(lines, 1) if re.match(r"\s*\[\[\s*case\s*\]\]", line)]
    cases = []
    for index, table in enumerate(listed):
        where = f"{file}:{starts[index] if index < len(starts) else 1}"
        try:
            cases.append(Case.model_validate(table))
            cases[-1]._where = where
        except ValidationError as error:
            problems = validation_problems(error)
            why = "; ".join(f"{key}: {reason}" if key else reason for key, reason in problems)
            raise BadInput(f"{where}: {why}.") from None
    return cases
