"""Signing a browser in, by a link that works once."""

from dataclasses import dataclass
from datetime import datetime

from fastapi import APIRouter, Request, Response
from pydantic import Field

from clankad.api.auth import OPEN, Caller, TheDaemon, TheTokens, cookie_name, needs, token_of_page
from clankad.api.shapes import Body

router = APIRouter(prefix="/v1/session", tags=["session"])
COOKIE_SECONDS = 400 * 86400  # The most that browsers allow.


@dataclass(frozen=True)
class Link:
    url: str
    expires: datetime


class LinkCode(Body):
    code: str = Field(max_length=100, description="What follows `#link=`.")


@dataclass(frozen=True)
class SignedIn:
    proof: str


@dataclass(frozen=True)
class Session:
    id: str
    draft_key: str


def _set_cookie(request: Request, response: Response, value: str) -> None:
    response.set_cookie(
        cookie_name(request),
        value,
        max_age=COOKIE_SECONDS if value else 0,
        path="/v1",
        secure=request.url.scheme == "https",
        httponly=True,
        samesite="strict",
    )


@router.post("/link", summary="Make a link that signs a browser in, once", status_code=201, **needs("admin"))
async def make_link(request: Request, daemon: TheDaemon, tokens: TheTokens) -> Link:
    code, expires = tokens.new_link(daemon.shared.clock())
    return Link(f"{request.base_url}#link={code}", expires)  # A fragment reaches no server's log.


@router.post("", summary="Exchange a link's code for a cookie and its proof", status_code=201, **OPEN)
async def sign_in(
    request: Request, response: Response, daemon: TheDaemon, tokens: TheTokens, body: LinkCode
) -> SignedIn:
    token = tokens.spend_link(body.code, daemon.shared.clock()).token
    if earlier := tokens.grant_of(token_of_page(request)):
        tokens.revoke(earlier.id)
    half = len(token) // 2
    _set_cookie(request, response, token[:half])
    return SignedIn(token[half:])


@router.get("", summary="Give the key that this caller encrypts its drafts with", **needs("chat"))
async def show_session(grant: Caller, tokens: TheTokens) -> Session:
    return Session(grant.id, tokens.draft_key(grant))


@router.delete("", summary="Sign out, which revokes the caller's token", status_code=204, **needs("chat"))
async def sign_out(request: Request, response: Response, grant: Caller, tokens: TheTokens) -> None:
    tokens.revoke(grant.id)
    _set_cookie(request, response, "")
