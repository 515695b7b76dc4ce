"""Chooses how httpx checks certificates."""

import ssl


def verify_for(url: str) -> ssl.SSLContext | bool:
    """Returns httpx's `verify`. Loading certificates takes 40 ms, so plain HTTP gets a context that has none."""
    return url.startswith("https") or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
