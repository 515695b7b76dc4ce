"""Refuses a foreign Host (DNS rebinding) or Origin (another web page), a large body and too many connections."""

import ipaddress
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from fastapi.routing import iter_route_contexts
from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import HTTPConnection
from starlette.routing import BaseRoute, compile_path
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from clankad.api.auth import request_token
from clankad.api.error_responses import MAX_BODY, MAX_BODY_WITH_PICTURES, problem_response
from clankad.errors import Busy, Forbidden
from clankad.settings import Settings

_LIMIT = "x-body-limit"
# Body limits, to pass to `needs`. An upload is read as a stream, so it has no limit.
NO_BODY_LIMIT: dict[str, Any] = {_LIMIT: 0}
LARGE_BODY_LIMIT: dict[str, Any] = {_LIMIT: MAX_BODY_WITH_PICTURES}
FROM_NETWORK = "clanka.network"  # A key in the ASGI scope, set if the request came to the [network] port.
LISTENER = "clanka.listener"  # Another such key, which holds that port's `LimitedListener`.
# Open connections for each token, and for all callers without one together, so that none can lock the owner out.
MAX_OPEN = {"http": 128, "websocket": 64}
_LOOPBACK = ("127.0.0.1", "localhost", "[::1]")


def _is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name.strip("[]"))
    except ValueError:
        return False
    return True


def _host_refusal(host: str, scope: Scope, settings: Settings) -> str | None:
    name = re.sub(r":\d{1,5}$", "", host)
    if name in _LOOPBACK:
        return None
    if not scope.get(FROM_NETWORK):
        return "This Host is refused. Call the daemon at 127.0.0.1 or localhost."
    known = _is_address(name) or name in map(str.lower, settings.network.names)
    return None if known else "This Host is refused. Add its name to `names` under [network]."


class RequestGuard:
    def __init__(self, app: ASGIApp, routes: Sequence[BaseRoute]) -> None:
        self.app = app
        self._open_counts = Counter[tuple[str, str | None]]()
        self._limits = []
        for route in iter_route_contexts(routes):
            spec = getattr(route, "openapi_extra", None) or {}
            if _LIMIT in spec:
                self._limits.append((compile_path(route.path or "")[0], spec[_LIMIT]))

    def _with_body_limit(self, scope: Scope, headers: Headers) -> ASGIApp:
        limit = next((limit for path, limit in self._limits if path.match(scope["path"])), MAX_BODY)
        if not limit:
            return self.app
        if int(headers.get("content-length", 0)) > limit:
            return problem_response(HTTPException(413), scope["path"])
        return RequestBodyLimitMiddleware(self.app, max_body_size=limit)  # A body may not state its length.

    def _app_for(self, scope: Scope) -> ASGIApp:
        """Return what should answer this request: a refusal, or the app behind its body limit and CORS."""
        headers, settings = Headers(scope=scope), scope["app"].state.daemon.shared.config.current
        host = headers.get("host", "").lower()
        own_origin = f"{'https' if scope['scheme'] in ('https', 'wss') else 'http'}://{host}"
        if refusal := _host_refusal(host, scope, settings):
            return problem_response(Forbidden(refusal), scope["path"])
        if (origin := headers.get("origin", own_origin).lower()) == own_origin:
            return self._with_body_limit(scope, headers)
        if origin not in settings.server.origins:
            refusal = "This Origin is refused. `origins` under [server] can allow a page."
            return problem_response(Forbidden(refusal), scope["path"])
        app = self._with_body_limit(scope, headers)
        return CORSMiddleware(app, [origin], allow_methods=["*"], allow_headers=["*"])

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.setdefault("Cache-Control", "no-store")  # A browser's cache is on disk, in the clear.
                headers.setdefault("X-Content-Type-Options", "nosniff")
            await send(message)

        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)
        grant = scope["app"].state.tokens.grant_of(request_token(HTTPConnection(scope)))
        if grant and scope.get("client"):
            scope.get(LISTENER, scope["app"].state.listener).trust(scope["client"])
        key = scope["type"], grant.id if grant else None
        if self._open_counts[key] >= (limit := MAX_OPEN[scope["type"]]):
            busy = Busy(f"This caller has {limit} such connections open already. Close some, and try again.")
            return await problem_response(busy, scope["path"])(scope, receive, send_with_headers)
        self._open_counts[key] += 1
        try:
            await self._app_for(scope)(scope, receive, send_with_headers)
        finally:
            self._open_counts[key] -= 1
