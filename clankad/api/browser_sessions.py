"""These routes sign a browser in, by a link that works once, and sign it out."""

from dataclasses import dataclass
from datetime import datetime

from fastapi import APIRouter, Request, Response
from pydantic import Field

from clankad.api import auth
from clankad.api.auth import NO_AUTH, BrowserGrantDep, TokensDep, needs
from clankad.api.common_models import RequestBody
from clankad.api.tokens import SESSION_LIFETIME

router = APIRouter(prefix="/v1/session", tags=["session"])


@dataclass(frozen=True)
class Link:
    url: str
    expires: datetime


class LinkCode(RequestBody):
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
        auth.cookie_name(request),
        value,
        max_age=int(SESSION_LIFETIME.total_seconds()) if value else 0,
        path="/v1",
        secure=request.url.scheme == "https",
        httponly=True,
        samesite="strict",
    )


@router.post("/link", summary="Make a link that signs a browser in, once", status_code=201, **needs("admin"))
async def make_link(request: Request, tokens: TokensDep) -> Link:
    code, expires = tokens.new_link()
    return Link(f"{request.base_url}#link={code}", expires)  # A fragment reaches no server's log.


@router.post(
    "",
    summary="Exchange a link's code for a cookie and its proof",
    status_code=201,
    responses={401: {}},
    **NO_AUTH,
)
async def sign_in(request: Request, response: Response, tokens: TokensDep, body: LinkCode) -> SignedIn:
    cookie, proof = auth.split_browser_token(tokens.redeem_link(body.code).token)
    if earlier := tokens.grant_of(auth.browser_token(request)):
        tokens.revoke(earlier.id)
    _set_cookie(request, response, cookie)
    return SignedIn(proof)


@router.get("", summary="Give the key that this browser encrypts its drafts with", **needs("admin"))
async def show_session(grant: BrowserGrantDep, tokens: TokensDep) -> Session:
    return Session(grant.id, tokens.draft_key)


@router.delete("", summary="Sign out, which revokes this browser's token", status_code=204, **needs("admin"))
async def sign_out(request: Request, response: Response, grant: BrowserGrantDep, tokens: TokensDep) -> None:
    tokens.revoke(grant.id)
    _set_cookie(request, response, "")
