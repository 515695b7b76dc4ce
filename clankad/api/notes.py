"""These routes manage a project's notes. They read and write its files, so only this machine may call them."""

import asyncio
from pathlib import Path
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query, Request
from pydantic import Field, StringConstraints

from clankad.api.auth import TheDaemon, needs
from clankad.api.common_models import Body, Page, Paging
from clankad.api.middleware import FROM_NETWORK
from clankad.errors import Forbidden
from clankad.intake.gate import MAX_MESSAGE
from clankad.notebook import clankbrain, guards, overview, remote_sync
from clankad.notebook.matching import FoundNote
from clankad.notebook.note import LONGEST_TEXT, LONGEST_TITLE, MOST_TAGS, Draft, Note, NoteType
from clankad.notebook.notebook import Notebook, Saved

router = APIRouter(prefix="/v1/notebook", tags=["notebook"])
ADMIN = needs("admin")
APath = Annotated[str, StringConstraints(max_length=4096, pattern=r"^[^\x00]+$")]
Name = Annotated[str, StringConstraints(max_length=300)]


def _notebook(
    request: Request,
    daemon: TheDaemon,
    project: Annotated[APath, Query(description="The whole path of the project's root.")],
    folder: Annotated[
        APath | None, Query(description="Its notebook, if not .clanka or .ankora there.")
    ] = None,
) -> Notebook:
    if request.scope.get(FROM_NETWORK):
        raise Forbidden("A notebook is reached only from the machine that it is on. Run a daemon there.")
    return daemon.notebooks.open(Path(project), folder)


TheNotebook = Annotated[Notebook, Depends(_notebook)]


class NewNote(Body):
    title: str = Field(max_length=LONGEST_TITLE)
    type: NoteType = "note"
    tags: list[Annotated[str, StringConstraints(max_length=60)]] = Field([], max_length=MOST_TAGS)
    text: str = Field("", max_length=LONGEST_TEXT)
    book: Literal["global"] | None = Field(
        None, description="For all your projects. By default its type decides."
    )
    supersedes: list[Name] = Field([], max_length=20)


class Successor(Body):
    by: Name


class NoteQuery(Body):
    query: str = Field(max_length=MAX_MESSAGE)
    limit: int = Field(5, ge=1, le=1000)
    type: NoteType | None = None


class NotesFound(Page[FoundNote]):
    notices: list[str]


class NotesSource(Body):
    path: APath


class ExchangeStep(Body):
    channel: remote_sync.Channel
    name: str = Field(pattern=r"^\w[\w.-]{0,99}$", description="The project's folder in the remote.")
    step: remote_sync.Step


@router.get("", summary="Show a notebook's folders, counts and problems", **ADMIN)
def show_notebook(notebook: TheNotebook) -> overview.NotebookState:
    return overview.of(notebook)


@router.get("/notes", summary="List the notes, newest first", **ADMIN)
def list_notes(
    notebook: TheNotebook,
    paging: Paging,
    type: NoteType | None = None,
    tag: Name | None = None,
    history: Annotated[bool, Query(description="Include what was superseded, and the journal.")] = False,
) -> Page[Note]:
    return paging.part_of(overview.listed(notebook, type, tag, history))


@router.post(
    "/notes", summary="Save a note, in place of one of the same title and type", status_code=201, **ADMIN
)
async def save_note(notebook: TheNotebook, daemon: TheDaemon, body: NewNote) -> Saved:
    notices = await daemon.notebooks.wake_embedder(notebook)
    draft = Draft(body.title, body.type, body.tags, body.text)
    saved = await asyncio.to_thread(notebook.save, draft, body.book == "global", body.supersedes)
    saved.notices.extend(notices + await asyncio.to_thread(guards.flaws, saved.note))
    return saved


@router.get("/notes/{note:path}", summary="Show a note, by its id or its title", **ADMIN)
def show_note(notebook: TheNotebook, note: str) -> Note:
    return notebook.find(note)


@router.delete("/notes/{note:path}", summary="Remove a note's file", status_code=204, **ADMIN)
def remove_note(notebook: TheNotebook, note: str) -> None:
    notebook.remove(notebook.find(note))


@router.post("/notes/{note:path}/supersede", summary="Keep a note only as history", **ADMIN)
def supersede_note(notebook: TheNotebook, note: str, body: Successor) -> Note:
    return notebook.supersede(notebook.find(note), notebook.find(body.by))


@router.post("/recall", summary="Find notes by keyword and meaning", **ADMIN)
async def recall_notes(notebook: TheNotebook, daemon: TheDaemon, body: NoteQuery) -> NotesFound:
    notices = await daemon.notebooks.wake_embedder(notebook)
    found = await asyncio.to_thread(notebook.recall, body.query, body.limit, body.type)
    return NotesFound(items=found, notices=notices + notebook.handicaps)


@router.post("/index", summary="Make the notebook if there is none, and rebuild INDEX.md", **ADMIN)
async def rebuild_index(notebook: TheNotebook, daemon: TheDaemon) -> overview.Indexed:
    notices = await daemon.notebooks.wake_embedder(notebook)
    return await asyncio.to_thread(overview.rebuild, notebook, notices)


@router.post("/import", summary="Import a clankbrain project's files", **ADMIN)
def import_notes(notebook: TheNotebook, body: NotesSource) -> clankbrain.NotesImported:
    return clankbrain.bring_in(notebook, notebook.place.project / body.path)


@router.post(
    "/exchange", summary="Reconcile the notes with the clone of a remote, as one step of a sync", **ADMIN
)
def exchange_notes(notebook: TheNotebook, body: ExchangeStep) -> remote_sync.Exchanged:
    return remote_sync.exchange(notebook, body.channel, body.name, body.step)
