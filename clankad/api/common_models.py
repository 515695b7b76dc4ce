"""Defines the request bodies, parameter types and paging that several routes share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Generic, Literal, TypeVar

from fastapi import Depends, Path, Query, params
from fastapi.dependencies.utils import get_flat_params
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StringConstraints
from starlette.requests import HTTPConnection

from clankad.api.error_responses import OPENAI_ROUTES
from clankad.errors import BadInput
from clankad.memory import roleplays
from clankad.memory.stores import MAX_NAME_CHARS
from clankad.text.words import words
from clankad.time_zones import ZoneName


def _require_a_word(name: str) -> str:
    if not words(name):
        raise ValueError("a name needs a letter or a digit")
    return name


def _require_visible(name: str) -> str:
    if not any(each.isprintable() and not each.isspace() for each in name):
        raise ValueError("a name needs a character that can be seen")
    return name


T = TypeVar("T")
MAX_ID = 2**63 - 1
Id = Annotated[int, Field(ge=1, le=MAX_ID)]
PathId = Annotated[int, Path(ge=1, le=MAX_ID)]
Ids = Annotated[list[Id], Field(min_length=1, max_length=1000)]
ChatName = Annotated[
    str | None,
    Field(
        min_length=1,
        max_length=200,
        description="A chat's name, of your choosing, or a conversation from an answer.",
    ),
]

StoreName = Annotated[
    str, StringConstraints(strip_whitespace=True, max_length=MAX_NAME_CHARS, pattern=r"^[^\x00-\x1f]+$")
]
PersonName = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=100),
    AfterValidator(_require_a_word),
]
RoleplayName = Annotated[
    Annotated[
        str,
        StringConstraints(
            strip_whitespace=True,
            min_length=1,
            max_length=roleplays.MAX_NAME_CHARS,
            pattern=r"^[^\x00-\x1f]+$",
        ),
        AfterValidator(_require_visible),
    ]
    | None,
    Field(description="A role-play's name, in any letter case. Without it, real life."),
]
BINARY_BODY: dict[str, Any] = {
    "required": True,
    "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
}
Order = Literal["oldest", "newest"]
TimeBound = Annotated[
    str | None, Field(max_length=100, description="A time, or a whole day, month or year. Inclusive.")
]
UtcOffset = Annotated[
    int | None,
    Field(ge=-1080, le=1080, description="The user's minutes east of UTC. By default, the daemon's."),
]
TimeZone = Annotated[
    ZoneName | None, Field(description="The user's, like Europe/London. It is remembered, for reminders.")
]


class RequestBody(BaseModel):
    # A misspelt `conversation` must not send a message to the wrong chat.
    model_config = ConfigDict(extra="forbid")


async def refuse_unknown_parameters(connection: HTTPConnection) -> None:
    """Refuse an unknown query parameter, so that a misspelt `dry_run` can't import for real. Chat apps are exempt."""
    sent = set(connection.query_params)
    if sent and not connection.scope["path"].startswith(OPENAI_ROUTES):
        fields = get_flat_params(connection.scope["route"].dependant)
        known = [each.alias for each in fields if isinstance(each.field_info, params.Query)]
        if sent.difference(known):
            raise BadInput(
                f"The query has an unknown parameter. This route takes {', '.join(known) or 'none'}."
            )


class WhichChat(RequestBody):
    conversation: ChatName = None


class Confirmable(RequestBody):
    confirm: str | None = Field(
        None, max_length=100, description="From its preview. Without it, this is a preview."
    )


class Page(BaseModel, Generic[T]):
    items: list[T]
    next: str | None = Field(None, description="Pass it as `after` for the next page.")


@dataclass
class _Paging:
    limit: Annotated[int, Query(ge=1, le=1000)] = 200
    cursor: Annotated[
        str | None,
        Query(alias="after", pattern=r"^[0-9]{1,18}$", description="The `next` of the page before."),
    ] = None

    @property
    def after(self) -> int | None:
        return None if self.cursor is None else int(self.cursor)

    @property
    def fetch_limit(self) -> int:
        """How many rows to read: one more than the page, which shows whether another page follows."""
        return self.limit + 1

    def page(self, rows: Sequence[Any], convert: Callable[[Any], T] = lambda row: row) -> Page[T]:
        """Make a page from up to `fetch_limit` rows. Its cursor is the id of its last row."""
        cursor = str(rows[-2].id) if len(rows) > self.limit else None
        return Page(items=[convert(row) for row in rows[: self.limit]], next=cursor)

    def page_of_list(self, rows: list[T]) -> Page[T]:
        """Cut a page from a whole list, for rows that have no ids. Its cursor is an offset."""
        start = self.after or 0
        end = start + self.limit
        return Page(items=rows[start:end], next=str(end) if end < len(rows) else None)


Paging = Annotated[_Paging, Depends()]
