"""The code that confirms a preview. It stands for exactly what was shown, so it lapses when that changes."""

import hmac
import secrets

from clankad.errors import PreviewLapsed

_KEY = secrets.token_bytes(32)  # A restart lapses every code.


def code_for(*shown: object) -> str:
    return hmac.new(_KEY, ascii(shown).encode(), "sha256").hexdigest()[:32]


def require(given: str, current: str) -> None:
    if not hmac.compare_digest(given.encode(), current.encode()):
        raise PreviewLapsed(
            "What this would change is no longer what was shown, so nothing was done. Look again."
        )
