"""Reads a model server's answer within limits, so that a broken one can't fill the memory."""

from collections.abc import AsyncIterator

import httpx

from clankad.errors import ModelError

LONGEST_ERROR, LONGEST_DOCUMENT = 64_000, 16_000_000  # Characters.
TOO_LONG = "The model server sent far more than any answer needs. Check base_url."


async def text_of(response: httpx.Response) -> str:
    """An error is cut short, since its start tells the cause."""
    limit, size, parts = LONGEST_DOCUMENT if response.is_success else LONGEST_ERROR, 0, []
    async for part in response.aiter_text():
        parts.append(part)
        if (size := size + len(part)) > limit:
            if response.is_success:
                raise ModelError(TOO_LONG)
            break
    return "".join(parts)[:limit]


async def lines_of(response: httpx.Response) -> AsyncIterator[str]:
    """Not `aiter_lines`, which has no limit, and also splits at U+2028 inside a JSON string."""
    pending, size = list[str](), 0
    async for part in response.aiter_text():
        *ends, rest = part.split("\n")
        for end in ends:
            yield "".join([*pending, end])
            pending, size = [], 0
        pending.append(rest)
        if (size := size + len(rest)) > LONGEST_DOCUMENT:
            raise ModelError(TOO_LONG)
    yield "".join(pending)
