"""Makes and checks the codes that confirm a preview. A code expires when what was previewed changes."""

import hmac
import secrets

from clankad.errors import PreviewExpired

EXPIRED = "What this would change is no longer what was shown, so nothing was done. Look again."
_KEY = secrets.token_bytes(32)  # Every code expires at a restart.


def code_for(*previewed: object) -> str:
    return hmac.new(_KEY, ascii(previewed).encode(), "sha256").hexdigest()[:32]


def require_match(given: str, current: str) -> None:
    if not hmac.compare_digest(given.encode(), current.encode()):
        raise PreviewExpired(EXPIRED)
