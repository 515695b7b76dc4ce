"""These routes manage the daemon itself: its health, its model and its tokens."""

import os
from typing import Annotated

from fastapi import APIRouter, Path, Request
from pydantic import BaseModel, Field, model_validator

from clanka_common.version import __version__
from clankad import model_check
from clankad.api.auth import NO_AUTH, DaemonDep, TokensDep, needs
from clankad.api.common_models import Page, RequestBody
from clankad.api.disconnects import unless_disconnected
from clankad.api.tokens import Grant, IssuedToken, Scope
from clankad.companion import language_offer
from clankad.errors import Conflict, ModelError, NotFound
from clankad.model import setup
from clankad.model.model import ModelState
from clankad.recall.embedder import EmbedderState

router = APIRouter(prefix="/v1", tags=["daemon"])


class Health(BaseModel):
    status: str = "ok"
    version: str
    pid: int


class Status(BaseModel):
    version: str
    config: str
    model: ModelState
    embedder: EmbedderState
    problems: list[str]
    bad_settings: list[str] = Field(description="The problems that would keep the daemon from starting.")


class ModelChoice(RequestBody):
    server: str = Field(max_length=2000, description="ollama, lmstudio, llamacpp, builtin or a base URL.")
    model: str | None = Field(None, min_length=1, max_length=500)
    api_key: str | None = Field(None, pattern=r"^[!-~]{1,4000}$")
    force: bool = Field(False, description="Use the model even if the server doesn't list it.")


class EmbedderChoice(RequestBody):
    languages: language_offer.Languages


class NewToken(RequestBody):
    scopes: list[Scope] = Field(min_length=1)
    companion: str | None = Field(None, max_length=200, description="The only companion that it reaches.")
    name: str | None = Field(None, max_length=200, description="What it is for.")

    @model_validator(mode="after")
    def _admin_reaches_all(self) -> "NewToken":
        if self.companion is not None and {"admin", "create"} & set(self.scopes):
            raise ValueError("admin and create reach beyond one companion, so they can't be tied to one")
        return self


@router.get("/health", summary="Say that the daemon is up", **NO_AUTH)
async def show_health() -> Health:
    return Health(version=__version__, pid=os.getpid())


@router.get("/status", summary="Show the model, the embedder and any bad settings", **needs("read"))
async def show_status(daemon: DaemonDep) -> Status:
    shared = daemon.shared
    await shared.embedder.load()
    return Status(
        version=__version__,
        config=str(shared.config.path),
        model=shared.model_queue.model.state,
        embedder=shared.embedder.state,
        problems=daemon.problems,
        bad_settings=shared.config.problems,
    )


@router.post("/shutdown", summary="Stop the daemon", status_code=204, **needs("admin"))
async def shut_down(request: Request) -> None:
    request.app.state.stop()


@router.put("/model", summary="Choose the model", **needs("admin", fails=[Conflict, ModelError]))
async def use_model(daemon: DaemonDep, choice: ModelChoice) -> setup.ChosenModel:
    shared = daemon.shared
    chosen = await setup.use(
        shared.home, shared.config, choice.server, choice.model, choice.api_key, unlisted=choice.force
    )
    shared.model_queue.reset_model()
    shared.wake_workers()
    return chosen


@router.post(
    "/model/load", summary="Start downloading and loading the built-in model, if in use", **needs("admin")
)
async def load_model(daemon: DaemonDep) -> ModelState:
    model = daemon.shared.model_queue.model
    model.start_loading()
    return model.state


@router.post(
    "/model/check",
    summary="Test chat, structured output, the context window and note-taking",
    **needs("admin"),
)
async def check_model(request: Request, daemon: DaemonDep) -> Page[model_check.ModelCheck]:
    return Page(items=await unless_disconnected(request, model_check.check(daemon.shared)))


@router.put(
    "/embedder",
    summary="Choose the English or the multilingual embedder, and download it",
    **needs("admin", fails=[Conflict]),
)
async def use_embedder(daemon: DaemonDep, choice: EmbedderChoice) -> EmbedderState:
    return await language_offer.choose_embedder(daemon.shared, choice.languages)


@router.get("/tokens", summary="List the tokens other than the owner's", **needs("admin"))
async def list_tokens(tokens: TokensDep) -> Page[Grant]:
    return Page(items=tokens.listed())


@router.post(
    "/tokens",
    summary="Issue a token, which is shown this once",
    status_code=201,
    **needs("admin", fails=[NotFound, Conflict]),
)
async def issue_token(daemon: DaemonDep, tokens: TokensDep, body: NewToken) -> IssuedToken:
    companion_id = None if body.companion is None else daemon.registry.find_id(body.companion)
    return tokens.issue(body.scopes, companion_id, body.name)


@router.delete("/tokens/{id}", summary="Revoke a token", status_code=204, **needs("admin"))
async def revoke_token(tokens: TokensDep, token_id: Annotated[str, Path(alias="id")]) -> None:
    tokens.revoke(token_id)
