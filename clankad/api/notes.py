"""These routes manage a project's notes. They read and write its files, so only this machine may call them."""

import asyncio
from pathlib import Path
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query, Request
from pydantic import Field, StringConstraints

from clankad.api.auth import DaemonDep, needs
from clankad.api.common_models import Page, Paging, RequestBody
from clankad.api.middleware import FROM_NETWORK
from clankad.errors import Forbidden
from clankad.intake.gate import MAX_MESSAGE
from clankad.notebook import clankbrain, guards, overview, remote_sync
from clankad.notebook.matching import FoundNote
from clankad.notebook.note import LONGEST_TEXT, LONGEST_TITLE, MOST_TAGS, Note, NoteDraft, NoteType
from clankad.notebook.notebook import Notebook, Saved

router = APIRouter(prefix="/v1/notebook", tags=["notebook"])
NEEDS_ADMIN = needs("admin")
PathText = Annotated[str, StringConstraints(max_length=4096, pattern=r"^[^\x00]+$")]
Name = Annotated[str, StringConstraints(max_length=300)]


def _notebook(
    request: Request,
    daemon: DaemonDep,
    project: Annotated[PathText, Query(description="The whole path of the project's root.")],
    folder: Annotated[
        PathText | None, Query(description="Its notebook, if not .clanka or .ankora there.")
    ] = None,
) -> Notebook:
    if request.scope.get(FROM_NETWORK):
        raise Forbidden("A notebook is reached only from the machine that it is on. Run a daemon there.")
    return daemon.notebooks.open(Path(project), folder)


NotebookDep = Annotated[Notebook, Depends(_notebook)]


class NewNote(RequestBody):
    title: str = Field(max_length=LONGEST_TITLE)
    type: NoteType = "note"
    tags: list[Annotated[str, StringConstraints(max_length=60)]] = Field([], max_length=MOST_TAGS)
    text: str = Field("", max_length=LONGEST_TEXT)
    book: Literal["global"] | None = Field(
        None, description="For all your projects. By default its type decides."
    )
    supersedes: list[Name] = Field([], max_length=20)


class Successor(RequestBody):
    by: Name


class NoteQuery(RequestBody):
    query: str = Field(max_length=MAX_MESSAGE)
    limit: int = Field(5, ge=1, le=1000)
    type: NoteType | None = None


class NotesFound(Page[FoundNote]):
    notices: list[str]


class NotesSource(RequestBody):
    path: PathText


class ExchangeStep(RequestBody):
    channel: remote_sync.Channel
    name: str = Field(pattern=r"^\w[\w.-]{0,99}$", description="The project's folder in the remote.")
    step: remote_sync.Step


@router.get("", summary="Show a notebook's folders, counts and problems", **NEEDS_ADMIN)
def show_notebook(notebook: NotebookDep) -> overview.NotebookState:
    return overview.notebook_state(notebook)


@router.get("/notes", summary="List the notes, newest first", **NEEDS_ADMIN)
def list_notes(
    notebook: NotebookDep,
    paging: Paging,
    type: NoteType | None = None,
    tag: Name | None = None,
    history: Annotated[bool, Query(description="Include what was superseded, and the journal.")] = False,
) -> Page[Note]:
    return paging.page_of_list(overview.filter_notes(notebook, type, tag, history))


@router.post(
    "/notes",
    summary="Save a note, in place of one of the same title and type",
    status_code=201,
    **NEEDS_ADMIN,
)
async def save_note(notebook: NotebookDep, daemon: DaemonDep, body: NewNote) -> Saved:
    notices = await daemon.notebooks.start_embedding(notebook)
    draft = NoteDraft(body.title, body.type, body.tags, body.text)
    saved = await asyncio.to_thread(notebook.save, draft, body.book == "global", body.supersedes)
    saved.notices.extend(notices + await asyncio.to_thread(guards.guard_problems, saved.note))
    return saved


@router.get("/notes/{note:path}", summary="Show a note, by its id or its title", **NEEDS_ADMIN)
def show_note(notebook: NotebookDep, note: str) -> Note:
    return notebook.find(note)


@router.delete("/notes/{note:path}", summary="Remove a note's file", status_code=204, **NEEDS_ADMIN)
def remove_note(notebook: NotebookDep, note: str) -> None:
    notebook.remove(notebook.find(note))


@router.post("/notes/{note:path}/supersede", summary="Keep a note only as history", **NEEDS_ADMIN)
def supersede_note(notebook: NotebookDep, note: str, body: Successor) -> Note:
    return notebook.supersede(notebook.find(note), notebook.find(body.by))


@router.post("/recall", summary="Find notes by keyword and meaning", **NEEDS_ADMIN)
async def recall_notes(notebook: NotebookDep, daemon: DaemonDep, body: NoteQuery) -> NotesFound:
    notices = await daemon.notebooks.start_embedding(notebook)
    found = await asyncio.to_thread(notebook.recall, body.query, body.limit, body.type)
    return NotesFound(items=found, notices=notices + notebook.search_notices)


@router.post("/index", summary="Make the notebook if there is none, and rebuild INDEX.md", **NEEDS_ADMIN)
async def rebuild_index(notebook: NotebookDep, daemon: DaemonDep) -> overview.Indexed:
    notices = await daemon.notebooks.start_embedding(notebook)
    return await asyncio.to_thread(overview.rebuild_index_file, notebook, notices)


@router.post("/import", summary="Import a clankbrain project's files", **NEEDS_ADMIN)
def import_notes(notebook: NotebookDep, body: NotesSource) -> clankbrain.NotesImported:
    return clankbrain.import_files(notebook, notebook.paths.project / body.path)


@router.post(
    "/exchange",
    summary="Reconcile the notes with the clone of a remote, as one step of a sync",
    **NEEDS_ADMIN,
)
def exchange_notes(notebook: NotebookDep, body: ExchangeStep) -> remote_sync.Exchanged:
    return remote_sync.exchange(notebook, body.channel, body.name, body.step)
