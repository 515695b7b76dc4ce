"""Issues and checks bearer tokens: the owner's, which may do anything, and narrower ones that are stored hashed."""

import hashlib
import hmac
import secrets
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal, get_args

from pydantic import Field

from clanka_common.atomic_files import write_private
from clanka_common.home import Home
from clankad.clock import Clock
from clankad.errors import NotFound, Unauthorized
from clankad.vault.json_records import JsonRecord

Scope = Literal["chat", "read", "write", "doctor", "create", "admin"]
LINK_LIFETIME, SESSION_LIFETIME = timedelta(minutes=10), timedelta(days=90)


@dataclass(frozen=True)
class Grant:
    id: str
    scopes: list[Scope]
    companion: str | None  # None means every companion.
    name: str | None
    expires: datetime | None  # Only a browser's token expires.


@dataclass(frozen=True)
class IssuedToken(Grant):
    token: str


class _Issued(JsonRecord):
    by_hash: dict[str, Grant] = Field(default_factory=dict)


def _new_token() -> str:
    # The prefix lets redaction recognise a token that is pasted into a chat.
    return f"clk_{secrets.token_hex(32)}"


def _hash(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


class Tokens:
    def __init__(self, home: Home, clock: Clock) -> None:
        self._clock = clock
        if not (home.owner_token.exists() and home.owner_token.read_text().strip()):
            write_private(home.owner_token, _new_token() + "\n")
        self._owner_hash = _hash(home.owner_token.read_text().strip())
        self._path = home.keys / "tokens.json"
        self._grants = _Issued.read(self._path).by_hash
        self._links: dict[str, datetime] = {}  # When each sign-in link expires, by the hash of its code.

    def grant_of(self, token: str) -> Grant | None:
        if secrets.compare_digest(_hash(token), self._owner_hash):
            return Grant("owner", list(get_args(Scope)), None, None, None)
        grant = self._grants.get(_hash(token))
        return grant if grant and self._is_unexpired(grant) else None

    def _is_unexpired(self, grant: Grant) -> bool:
        return grant.expires is None or grant.expires > self._clock()

    def _save(self, grants: dict[str, Grant]) -> None:
        _Issued(by_hash=grants).write(self._path)
        self._grants = grants

    def listed(self) -> list[Grant]:
        return list(filter(self._is_unexpired, self._grants.values()))

    def issue(
        self, scopes: list[Scope], companion: str | None, name: str | None, expires: datetime | None = None
    ) -> IssuedToken:
        token, grant = _new_token(), Grant(secrets.token_hex(4), scopes, companion, name, expires)
        self._save(self._grants | {_hash(token): grant})
        return IssuedToken(**vars(grant), token=token)

    def new_link(self) -> tuple[str, datetime]:
        """Return the code of a new sign-in link, and when it expires."""
        now = self._clock()
        code, expires = secrets.token_urlsafe(24), now + LINK_LIFETIME
        self._links = {digest: end for digest, end in self._links.items() if end > now}
        self._links[_hash(code)] = expires
        return code, expires

    def redeem_link(self, code: str) -> IssuedToken:
        now = self._clock()
        if self._links.pop(_hash(code), now) <= now:
            raise Unauthorized("That link has been used, or has lapsed. Run `clanka web` for another.")
        name = f"web page, since {now:%Y-%m-%d %H:%M}"
        return self.issue(list(get_args(Scope)), None, name, now + SESSION_LIFETIME)

    @property
    def draft_key(self) -> str:
        """The key that browsers encrypt drafts with. They all share it, so that a draft survives signing in again."""
        return hmac.new(self._owner_hash.encode(), b"drafts", "sha256").hexdigest()

    def revoke_all_for(self, companion_id: str) -> None:
        kept = {digest: grant for digest, grant in self._grants.items() if grant.companion != companion_id}
        self._save(kept)

    def revoke(self, grant_id: str) -> None:
        kept = {digest: grant for digest, grant in self._grants.items() if grant.id != grant_id}
        if len(kept) == len(self._grants):
            raise NotFound("There is no token with that id. `clanka token list` shows them.")
        self._save(kept)
