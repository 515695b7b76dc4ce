"""Builds request bodies and reads error responses, for both HTTP and the WebSocket."""

from collections.abc import Mapping
from typing import Any

import httpx
from typing_extensions import TypeVar

from clanka_client.errors import ClankaError
from clanka_common.local_time import time_zone, utc_offset

Json = dict[str, Any]
# The shape that the caller declares, or else Json. The tests check each method's shape against the spec.
# Return it as `Answer | Any`: mypy won't infer a bare type variable from the caller's return type.
Answer = TypeVar("Answer", bound=Mapping[str, object], default=Json)


def without_none(**values: object) -> Json:
    return {key: value for key, value in values.items() if value is not None}


def local_time_fields() -> Json:
    return without_none(utc_offset=utc_offset(), time_zone=time_zone())


def message_body(
    text: str,
    conversation: str | None,
    budget: int | None,
    picture: str | None = None,
    roleplay: str | None = None,
) -> Json:
    message = without_none(
        text=text, conversation=conversation, budget=budget, picture=picture, roleplay=roleplay
    )
    return message | local_time_fields()


def error_from_response(status: int, body: bytes) -> ClankaError:
    try:
        return ClankaError.from_problem(httpx.Response(status, content=body).json())
    except (ValueError, KeyError, TypeError):
        return ClankaError(f"The daemon answered {status} without a reason. Try `clanka daemon restart`.")
