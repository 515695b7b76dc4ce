"""Who may call what. Every route declares a scope, or the app does not start."""

import re
from collections.abc import Sequence
from typing import Annotated, Any

from fastapi import Depends, Path
from fastapi.routing import iter_route_contexts
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.requests import HTTPConnection
from starlette.routing import BaseRoute, compile_path
from starlette.types import ASGIApp, Receive, Send
from starlette.types import Scope as AsgiScope

from clankad.api.problems import MAX_BODY, problem_response
from clankad.api.tokens import Grant, Scope, Tokens
from clankad.companion.companion import Companion
from clankad.daemon import Daemon
from clankad.errors import ClankaError, Forbidden, Unauthorized

_LOOPBACK = re.compile(r"(?:127\.0\.0\.1|localhost|\[::1\])(?::\d{1,5})?", re.IGNORECASE)
UPLOAD = {"x-upload": True}  # For `needs`: the route reads its body as a stream, so that has no limit.


class Door:
    """Refuses another Host (DNS rebinding), another Origin (somebody's web page) and an oversized body."""

    def __init__(self, app: ASGIApp, routes: Sequence[BaseRoute]) -> None:
        self.app = app
        specs = (
            (route, getattr(route, "openapi_extra", None) or {}) for route in iter_route_contexts(routes)
        )
        self._uploads = [
            compile_path(route.path or "")[0] for route, spec in specs if UPLOAD.keys() <= spec.keys()
        ]

    async def __call__(self, scope: AsgiScope, receive: Receive, send: Send) -> None:
        app = self.app
        if scope["type"] != "lifespan":
            headers = Headers(scope=scope)
            host = headers.get("host", "")
            if not _LOOPBACK.fullmatch(host):
                app = problem_response(
                    Forbidden("This Host is refused. Call the daemon at 127.0.0.1 or localhost.")
                )
            elif headers.get("origin", f"http://{host}").lower() != f"http://{host}".lower():
                app = problem_response(
                    Forbidden("This Origin is refused. Other sites' pages may not call the daemon.")
                )
            elif any(upload.match(scope["path"]) for upload in self._uploads):
                pass
            elif int(headers.get("content-length", 0)) > MAX_BODY:
                app = problem_response(HTTPException(413))
            else:  # A body may not state its length.
                app = RequestBodyLimitMiddleware(app, max_body_size=MAX_BODY)
        await app(scope, receive, send)


async def _daemon(connection: HTTPConnection) -> Daemon:
    daemon: Daemon = connection.app.state.daemon
    return daemon


async def _tokens(connection: HTTPConnection) -> Tokens:
    tokens: Tokens = connection.app.state.tokens
    return tokens


TheDaemon = Annotated[Daemon, Depends(_daemon)]
TheTokens = Annotated[Tokens, Depends(_tokens)]


async def caller(connection: HTTPConnection, tokens: TheTokens) -> Grant:
    scheme, _, token = connection.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not (grant := tokens.grant_of(token.strip())):
        raise Unauthorized("Send `Authorization: Bearer TOKEN`. `clanka token` prints the owner's.")
    return grant


Caller = Annotated[Grant, Depends(caller)]


class Needs:
    def __init__(self, scope: Scope) -> None:
        self.scope = scope

    async def __call__(self, grant: Caller) -> None:
        if self.scope not in grant.scopes:
            raise Forbidden(f"This needs a token with the scope '{self.scope}'.")


async def _anyone() -> None:
    """Marks a route as open on purpose."""


OPEN: dict[str, Any] = {"dependencies": [Depends(_anyone)]}


def needs(scope: Scope, **spec: object) -> dict[str, Any]:
    """A route's keyword arguments: the check, and its entry in the spec."""
    return {
        "dependencies": [Depends(Needs(scope))],
        "openapi_extra": {"security": [{"bearer": [scope]}], **spec},
    }


def require_scopes(routes: Sequence[BaseRoute]) -> None:
    for route in iter_route_contexts(routes):
        checks = [each.dependency for each in getattr(route, "dependencies", [])]
        if not any(check is _anyone or isinstance(check, Needs) for check in checks):
            raise RuntimeError(f"{route.path} declares no scope")


async def _companion_id(
    companion_id: Annotated[str, Path(alias="id", description="A companion's id or name.")],
    daemon: TheDaemon,
    grant: Caller,
) -> str:
    if grant.companion:
        try:
            allowed = daemon.roster.find(companion_id) == grant.companion
        except ClankaError:  # Which other companions exist is none of this token's business.
            allowed = False
        if not allowed:
            raise Forbidden("This token is for another companion.")
    return daemon.roster.find(companion_id)


TheId = Annotated[str, Depends(_companion_id)]  # For what must work on one that can't be opened.


async def _companion(companion_id: TheId, daemon: TheDaemon) -> Companion:
    return await daemon.roster.get(companion_id)


TheCompanion = Annotated[Companion, Depends(_companion)]
