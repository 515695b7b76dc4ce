"""Turns errors into RFC 9457 problem documents, which never repeat what was sent."""

import logging
from collections.abc import Sequence
from http import HTTPStatus
from typing import Any, Literal

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, HTTPConnection

from clankad.errors import UNEXPECTED_ERROR, BadInput, ClankaError, FileError, TooLarge, safe_message

log = logging.getLogger(__name__)
MEDIA_TYPE = "application/problem+json"
MAX_BODY, MAX_BODY_WITH_PICTURES = 2_000_000, 32_000_000
OPENAI_ROUTES = "/v1/models", "/v1/chat/completions"
_ADVICE = {
    404: "There is no such route. Each starts with /v1, and a chat app uses /v1/chat/completions.",
    405: "This route does not take that method.",
}


class Problem(BaseModel):
    title: str
    status: int
    code: str = Field(description="For programs.")
    detail: str = Field(description="What went wrong, and what to do.")
    notices: list[str] = []
    plain: str | None = Field(None, description="If `detail` names a field, the same for someone at a form.")


class AppFault(BaseModel):
    message: str
    type: Literal["invalid_request_error", "server_error"]
    param: None = None
    code: str


class AppProblem(BaseModel):
    """An error in the form that OpenAI's clients expect."""

    error: AppFault


class InvalidFields(BadInput):
    plain: str


def _message_for_form(error: dict[str, Any]) -> str:
    limits = error.get("ctx", {})
    if error["type"] in ("missing", "string_too_short"):
        return "Something is blank. Fill it in."
    if error["type"] == "string_too_long":
        return f"That is too long. The most is {limits['max_length']:,} characters."
    if error["type"] == "string_pattern_mismatch":
        return "That is blank, or has a character that can't be used here."
    wanted = error["msg"].removeprefix("Value error, ").removeprefix("Input ")
    return f"What you entered {wanted}." if wanted.startswith(("should", "must")) else f"{wanted}."


def from_validation_errors(errors: Sequence[Any]) -> BadInput:
    """Turn Pydantic's validation errors into one error, which repeats none of the values."""

    def describe(error: dict[str, Any]) -> str:
        if error["type"] == "json_invalid":
            return "That is not valid JSON"
        if isinstance(error.get("input"), bytes):
            return "The body must be JSON, sent with `Content-Type: application/json`"
        # The first part only says where it was: the body, the query, or which kind of frame.
        field = ".".join(map(str, error["loc"][1:] or error["loc"]))
        return f"{ascii(field)[1:-1][:60] or 'body'}: {error['msg'].removeprefix('Value error, ')[:120]}"

    bad_input = InvalidFields("; ".join(map(describe, errors[:5])) + ".")
    bad_input.plain = _message_for_form(errors[0])[:200]
    return bad_input


def as_problem(error: Exception) -> Problem:
    notices = getattr(error, "__notes__", [])
    if isinstance(error, RequestValidationError):
        error = from_validation_errors(error.errors())
    elif isinstance(error, OSError) and error.strerror:
        error = FileError(safe_message(error))
    elif isinstance(error, HTTPException) and error.status_code == TooLarge.status:
        error = TooLarge(
            f"A request body is at most {MAX_BODY:,} bytes, "
            f"or {MAX_BODY_WITH_PICTURES:,} for a chat app, a card or a picture."
        )
    elif isinstance(error, HTTPException) and error.status_code == HTTPStatus.BAD_REQUEST:
        error = BadInput("That is not valid JSON in UTF-8.")
    elif isinstance(error, ClientDisconnect):
        error = BadInput("The upload broke off. Send it again to add the rest.")
    if isinstance(error, ClankaError):
        status, code, detail = error.status, error.code, str(error)
    elif isinstance(error, HTTPException):
        status, code = error.status_code, HTTPStatus(error.status_code).phrase.lower().replace(" ", "_")
        detail = _ADVICE.get(status, error.detail)
    else:
        log.error("unexpected error", exc_info=error)
        return Problem(title="Internal Server Error", status=500, code="internal", detail=UNEXPECTED_ERROR)
    title, plain = HTTPStatus(status).phrase, error.plain if isinstance(error, InvalidFields) else None
    return Problem(title=title, status=status, code=code, detail=detail, notices=notices, plain=plain)


def as_openai_error(document: Problem) -> dict[str, Any]:
    fault = AppFault(
        message=document.detail,
        type="invalid_request_error" if document.status < 500 else "server_error",
        code=document.code,
    )
    return AppProblem(error=fault).model_dump()


def problem_response(error: Exception, path: str) -> JSONResponse:
    document = as_problem(error)
    headers = {"WWW-Authenticate": "Bearer"} if document.status == 401 else getattr(error, "headers", None)
    if path.startswith(OPENAI_ROUTES):
        # Clanka has retried the model already. OpenAI's clients would retry a 409 or a 5xx again.
        headers = {**(headers or {}), "X-Should-Retry": "false"}
        status = 400 if document.status == 422 else document.status
        return JSONResponse(as_openai_error(document), status, headers)
    return JSONResponse(document.model_dump(), document.status, headers, MEDIA_TYPE)


def add_error_handlers(app: FastAPI) -> None:
    async def handle(connection: HTTPConnection, error: Exception) -> JSONResponse:
        return problem_response(error, connection.scope["path"])

    for kind in (ClankaError, ClientDisconnect, HTTPException, RequestValidationError, OSError, Exception):
        app.add_exception_handler(kind, handle)
