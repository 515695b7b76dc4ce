"""Notices that an HTTP client has gone, so that the model stops working for nobody."""

import asyncio
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager
from typing import TypeVar

from starlette.requests import ClientDisconnect, Request

from clankad.conversation.pipeline import until_stopped

T = TypeVar("T")


@contextmanager
def watch_disconnect(request: Request, gone: asyncio.Event) -> Iterator[asyncio.Event]:
    """Set `gone` when the client disconnects. The request's body must have been read."""

    async def watch() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass
        gone.set()

    watching = asyncio.create_task(watch())
    try:
        yield gone
    finally:
        watching.cancel()


async def unless_disconnected(request: Request, work: Coroutine[None, None, T]) -> T:
    with watch_disconnect(request, asyncio.Event()) as gone:
        result = await until_stopped(work, gone)
    if result is None:
        raise ClientDisconnect
    return result
