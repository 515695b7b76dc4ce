"""Serves the web page's files. They hold no data, so they need no token."""

import asyncio
import base64
import hashlib
import re
from functools import cache
from pathlib import Path

from fastapi import APIRouter, Request, Response
from starlette.staticfiles import StaticFiles

from clankad.api.auth import NO_AUTH

router = APIRouter(include_in_schema=False)
_FOLDER = Path(__file__).parent.parent / "web"
_FILES = StaticFiles(directory=_FOLDER)


@cache
def _headers() -> dict[str, str]:
    html = (_FOLDER / "index.html").read_bytes()
    [import_map] = re.findall(rb'"importmap">(.*?)</script>', html, re.DOTALL)
    digest = base64.b64encode(hashlib.sha256(import_map.replace(b"\r", b"")).digest()).decode()
    return {
        "Content-Security-Policy": (
            f"default-src 'none'; script-src 'self' 'sha256-{digest}'; style-src 'self'; img-src 'self' blob:; "
            "connect-src 'self'; manifest-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
            "require-trusted-types-for 'script'; trusted-types 'none'"
        ),
        "Cache-Control": "no-cache",  # So that an upgrade shows at once.
        "Cross-Origin-Opener-Policy": "same-origin",
        "Referrer-Policy": "same-origin",
        "X-DNS-Prefetch-Control": "off",
    }


@router.get("/web/{name:path}", **NO_AUTH)
async def page_file(request: Request, name: str) -> Response:
    response = await _FILES.get_response(name, request.scope)
    response.headers.update(await asyncio.to_thread(_headers))
    return response


@router.get("/", **NO_AUTH)
async def page(request: Request) -> Response:
    return await page_file(request, "index.html")
