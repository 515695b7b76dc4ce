"""Checks a caller's token and scope. Every route declares a scope, or the app does not start."""

from collections.abc import Sequence
from typing import Annotated, Any

from fastapi import Depends, Path
from fastapi.routing import iter_route_contexts
from starlette.requests import HTTPConnection
from starlette.routing import BaseRoute

from clankad.api.common_models import refuse_unknown_parameters
from clankad.api.tokens import Grant, Scope, Tokens
from clankad.companion.companion import Companion
from clankad.daemon import Daemon
from clankad.errors import ClankaError, Forbidden, Unauthorized


async def _daemon(connection: HTTPConnection) -> Daemon:
    daemon: Daemon = connection.app.state.daemon
    return daemon


async def _tokens(connection: HTTPConnection) -> Tokens:
    tokens: Tokens = connection.app.state.tokens
    return tokens


DaemonDep = Annotated[Daemon, Depends(_daemon)]
TokensDep = Annotated[Tokens, Depends(_tokens)]
BROWSER_SUBPROTOCOL = "clanka"


def cookie_name(connection: HTTPConnection) -> str:
    return f"clanka_{connection.url.port or 'page'}"  # Cookies are shared by all ports of a host.


def split_browser_token(token: str) -> tuple[str, str]:
    """Split a browser's token into its cookie and its proof."""
    return token[: len(token) // 2], token[len(token) // 2 :]


def browser_token(connection: HTTPConnection) -> str:
    """Return a browser's token, joined from its two halves, or "" if one is missing.

    Half is in a cookie, which no script can read. But a browser sends that to every port of the host,
    so the other half, the proof, is in the page's own storage, which no other origin can read.
    """
    offered = connection.scope.get("subprotocols") or [""]  # A browser's socket can't send a header.
    proof = connection.headers.get("clanka-proof", offered[-1])
    cookie = connection.cookies.get(cookie_name(connection))
    return cookie + proof if cookie and proof else ""


def request_token(connection: HTTPConnection) -> str:
    scheme, _, token = connection.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else browser_token(connection)


async def authenticate(connection: HTTPConnection, tokens: TokensDep) -> Grant:
    token = request_token(connection)
    if not (grant := tokens.grant_of(token)):
        fault = "That token is wrong, or was revoked." if token else "Send `Authorization: Bearer TOKEN`."
        raise Unauthorized(f"{fault} `clanka token create` makes one for an app.")
    return grant


GrantDep = Annotated[Grant, Depends(authenticate)]


async def _browser(grant: GrantDep) -> Grant:
    if not grant.expires:
        raise Forbidden("Only a browser has a session. `clanka token revoke` ends any other token.")
    return grant


BrowserGrantDep = Annotated[Grant, Depends(_browser)]


class ScopeCheck:
    def __init__(self, *scopes: Scope) -> None:
        self.scopes = scopes

    async def __call__(self, grant: GrantDep) -> None:
        if set(self.scopes).isdisjoint(grant.scopes):
            wanted = " or ".join(map(repr, self.scopes))
            raise Forbidden(
                f"This needs a token with the scope {wanted}. `clanka token create --scope` makes one."
            )


async def _allow_anyone() -> None:
    """Marks a route as open on purpose."""


NO_AUTH: dict[str, Any] = {"dependencies": [Depends(_allow_anyone)]}


def needs(*scopes: Scope, fails: Sequence[type[ClankaError]] = (), **spec: object) -> dict[str, Any]:
    """Return a route's keyword arguments: the scope check, and its entry in the spec. Any one scope will do.

    `fails` lists the errors that the spec can't infer from the route's shape.
    """
    return {
        "responses": {error.status: {} for error in fails},
        "dependencies": [Depends(ScopeCheck(*scopes)), Depends(refuse_unknown_parameters)],
        "openapi_extra": {"security": [{"bearer": [scope]} for scope in scopes], **spec},
    }


def require_declared_scopes(routes: Sequence[BaseRoute]) -> None:
    for route in iter_route_contexts(routes):
        checks = [each.dependency for each in getattr(route, "dependencies", [])]
        if not any(check is _allow_anyone or isinstance(check, ScopeCheck) for check in checks):
            raise RuntimeError(f"{route.path} declares no scope")


async def _companion_id(
    companion_id: Annotated[str, Path(alias="id", description="A companion's id or name.")],
    daemon: DaemonDep,
    grant: GrantDep,
) -> str:
    return companion_id_for(companion_id, daemon, grant)


def companion_id_for(companion_id: str, daemon: Daemon, grant: Grant) -> str:
    """Return the id for a companion's id or name, if the token may reach that companion."""
    if grant.companion:
        try:
            allowed = daemon.registry.find_id(companion_id) == grant.companion
        except ClankaError:  # Which other companions exist is none of this token's business.
            allowed = False
        if not allowed:
            raise Forbidden(
                f"This token reaches only the companion {grant.companion}. Use that, or its name."
            )
    return daemon.registry.find_id(companion_id)


# For routes that must work even if it can't be opened.
CompanionIdDep = Annotated[str, Depends(_companion_id)]


async def _companion(companion_id: CompanionIdDep, daemon: DaemonDep) -> Companion:
    return await daemon.registry.get(companion_id)


CompanionDep = Annotated[Companion, Depends(_companion)]
