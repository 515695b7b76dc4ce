"""These routes store and serve the pictures of messages, and the companion's avatar."""

import asyncio
import secrets

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from clankad.api.auth import CompanionDep, needs
from clankad.api.common_models import BINARY_BODY, PathId
from clankad.api.middleware import LARGE_BODY_LIMIT
from clankad.errors import NotFound
from clankad.memory import pictures, transcript

router = APIRouter(prefix="/v1/companions/{id}", tags=["pictures"])
MAX_UPLOADS = 8


class Jpeg(Response):
    media_type = "image/jpeg"


class Uploaded(BaseModel):
    picture: str = Field(
        description="Pass it as a message's `picture`. Until then it is only held in memory."
    )


@router.post(
    "/pictures",
    summary="Upload a picture for a message",
    status_code=201,
    **needs("chat", requestBody=BINARY_BODY, **LARGE_BODY_LIMIT),
)
async def upload_picture(companion: CompanionDep, request: Request) -> Uploaded:
    name, uploads = secrets.token_hex(16), companion.uploaded_pictures
    uploads[name] = await asyncio.to_thread(pictures.to_jpeg, await request.body())
    for oldest in list(uploads)[:-MAX_UPLOADS]:
        del uploads[oldest]
    return Uploaded(picture=name)


@router.get("/turns/{turn}/picture", summary="Give a message's picture", response_class=Jpeg, **needs("read"))
async def show_picture(companion: CompanionDep, turn: PathId) -> Jpeg:
    jpeg = await companion.vault.read(
        lambda db: pictures.of_turn(db, transcript.require_turn(db, turn, muted_too=True).id)
    )
    if jpeg is None:
        raise NotFound("That message has no picture.")
    return Jpeg(jpeg)


@router.get("/avatar", summary="Give its avatar", response_class=Jpeg, **needs("read"))
async def show_avatar(companion: CompanionDep) -> Jpeg:
    if not (jpeg := await companion.vault.read(pictures.avatar_of)):
        raise NotFound("This companion has no avatar.")
    return Jpeg(jpeg)


@router.put(
    "/avatar",
    summary="Set its avatar",
    status_code=204,
    **needs("write", requestBody=BINARY_BODY, **LARGE_BODY_LIMIT),
)
async def set_avatar(companion: CompanionDep, request: Request) -> None:
    jpeg = await asyncio.to_thread(pictures.to_jpeg, await request.body(), pictures.AVATAR_SIDE)
    await companion.vault.write(pictures.set_avatar, jpeg)


@router.delete("/avatar", summary="Remove its avatar", status_code=204, **needs("write"))
async def remove_avatar(companion: CompanionDep) -> None:
    await companion.vault.write(pictures.set_avatar, None)
