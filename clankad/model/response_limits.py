"""Reads a model server's answer within limits, so that a broken one can't fill the memory."""

from collections.abc import AsyncIterator

import httpx

from clankad.errors import ModelError

MAX_ERROR_LENGTH, MAX_BODY_LENGTH = 64_000, 16_000_000  # Characters.
TOO_LONG = "The model server sent far more than any answer needs. Check base_url."


async def read_text(response: httpx.Response) -> str:
    """Returns the body. One that is too long is refused, or cut short if it is an error, whose start has the cause."""
    limit = MAX_BODY_LENGTH if response.is_success else MAX_ERROR_LENGTH
    size, parts = 0, []
    async for part in response.aiter_text():
        parts.append(part)
        if (size := size + len(part)) > limit:
            if response.is_success:
                raise ModelError(TOO_LONG)
            break
    return "".join(parts)[:limit]


async def read_lines(response: httpx.Response) -> AsyncIterator[str]:
    """Yields the body's lines. httpx's `aiter_lines` has no limit, and also splits at U+2028 inside a JSON string."""
    pending, size = list[str](), 0
    async for part in response.aiter_text():
        *ends, rest = part.split("\n")
        for end in ends:
            yield "".join([*pending, end])
            pending, size = [], 0
        pending.append(rest)
        if (size := size + len(rest)) > MAX_BODY_LENGTH:
            raise ModelError(TOO_LONG)
    yield "".join(pending)
