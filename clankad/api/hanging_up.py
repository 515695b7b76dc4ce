"""Notices that an HTTP client has gone, so that the model stops working for nobody."""

import asyncio
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager
from typing import TypeVar

from starlette.requests import ClientDisconnect, Request

from clankad.conversation.talk import until_stopped

T = TypeVar("T")


@contextmanager
def hang_up_of(request: Request, gone: asyncio.Event) -> Iterator[asyncio.Event]:
    """Sets `gone` when the client hangs up. The request's body must have been read."""

    async def watch() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass
        gone.set()

    watching = asyncio.create_task(watch())
    try:
        yield gone
    finally:
        watching.cancel()


async def unless_hung_up(request: Request, work: Coroutine[None, None, T]) -> T:
    with hang_up_of(request, asyncio.Event()) as gone:
        result = await until_stopped(work, gone)
    if result is None:
        raise ClientDisconnect
    return result
