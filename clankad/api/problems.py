"""Errors as RFC 9457 problem documents. They never repeat what was sent."""

import logging
from collections.abc import Sequence
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, HTTPConnection

from clankad.errors import UNEXPECTED, BadInput, ClankaError, TooLarge, explain

log = logging.getLogger(__name__)
MEDIA_TYPE = "application/problem+json"
MAX_BODY, MAX_BODY_WITH_PICTURES = 2_000_000, 32_000_000
_ADVICE = {
    404: "There is no such route. They are listed in openapi/openapi.json.",
    405: "This route does not take that method.",
}


class Problem(BaseModel):
    title: str
    status: int
    code: str
    detail: str
    notices: list[str] = []


def invalid(errors: Sequence[Any]) -> BadInput:
    def one(error: dict[str, Any]) -> str:
        if error["type"] == "json_invalid":
            return "That is not valid JSON"
        if isinstance(error.get("input"), bytes):
            return "The body must be JSON, sent with `Content-Type: application/json`"
        # The first part only says where it was: the body, the query, or which kind of frame.
        field = ".".join(map(str, error["loc"][1:] or error["loc"]))
        return f"{ascii(field)[1:-1][:60] or 'body'}: {error['msg'][:120]}"

    return BadInput("; ".join(map(one, errors[:5])) + ".")


def problem(error: Exception) -> Problem:
    if isinstance(error, RequestValidationError):
        error = invalid(error.errors())
    elif isinstance(error, HTTPException) and error.status_code == TooLarge.status:
        error = TooLarge(
            f"A request body is at most {MAX_BODY:,} bytes, or {MAX_BODY_WITH_PICTURES:,} for a chat app or a card."
        )
    if isinstance(error, ClankaError):
        status, code, detail = error.status, error.code, str(error)
    elif isinstance(error, HTTPException):
        status, code = error.status_code, HTTPStatus(error.status_code).phrase.lower().replace(" ", "_")
        detail = _ADVICE.get(status, error.detail)
    elif isinstance(error, ClientDisconnect):
        status, code, detail = 400, "bad_input", "The upload broke off. Send it again to add the rest."
    elif isinstance(error, OSError) and error.strerror:
        status, code, detail = 503, "file_error", explain(error)
    else:
        log.error("unexpected error", exc_info=error)
        return Problem(title="Internal Server Error", status=500, code="internal", detail=UNEXPECTED)
    notices = getattr(error, "__notes__", [])
    return Problem(title=HTTPStatus(status).phrase, status=status, code=code, detail=detail, notices=notices)


def as_openai(document: Problem) -> dict[str, Any]:
    kind = "invalid_request_error" if document.status < 500 else "server_error"
    return {"error": {"message": document.detail, "type": kind, "param": None, "code": document.code}}


def problem_response(error: Exception, path: str) -> JSONResponse:
    document = problem(error)
    headers = {"WWW-Authenticate": "Bearer"} if document.status == 401 else getattr(error, "headers", None)
    if path.startswith(("/v1/models", "/v1/chat/completions")):
        # Clanka has retried the model already. OpenAI's clients would retry a 409 or a 5xx again.
        headers = {**(headers or {}), "X-Should-Retry": "false"}
        return JSONResponse(as_openai(document), 400 if document.status == 422 else document.status, headers)
    return JSONResponse(document.model_dump(), document.status, headers, MEDIA_TYPE)


def answer_with_problems(app: FastAPI) -> None:
    async def handle(connection: HTTPConnection, error: Exception) -> JSONResponse:
        return problem_response(error, connection.scope["path"])

    for kind in (ClankaError, ClientDisconnect, HTTPException, RequestValidationError, OSError, Exception):
        app.add_exception_handler(kind, handle)
