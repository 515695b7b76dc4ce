"""Stores the pictures that come with messages, and the companion's avatar, each as a JPEG."""

import hashlib
import io

from PIL import Image, ImageOps
from sqlalchemy import Connection, delete, insert, select

from clankad.errors import BadInput
from clankad.memory import job_queue, transcript, vault_state
from clankad.memory.transcript import Turn
from clankad.vault.schema import avatar, pictures

MAX_SIDE, AVATAR_SIDE, MAX_PIXELS = 1568, 512, 64_000_000
FORMATS = ("JPEG", "PNG", "WEBP", "GIF")
CAPTION_SPEAKER = "Picture"


def to_jpeg(data: bytes, longest_side: int = MAX_SIDE) -> bytes:
    """Return an upright JPEG, no larger than models read, without metadata such as its location. This blocks."""
    try:
        with Image.open(io.BytesIO(data), formats=FORMATS) as image:
            image.draft("RGB", (longest_side, longest_side))  # A JPEG can be read at a smaller size.
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            upright = ImageOps.exif_transpose(image).convert("RGBA")
    except Image.DecompressionBombError:
        raise BadInput(
            f"A picture is at most {MAX_PIXELS // 1_000_000} megapixels. Make it smaller."
        ) from None
    except (OSError, ValueError, SyntaxError):
        raise BadInput("That is not a JPEG, PNG, WebP or GIF picture, or it is damaged.") from None
    upright.thumbnail((longest_side, longest_side))
    flat, written = Image.new("RGB", upright.size, "white"), io.BytesIO()
    flat.paste(upright, mask=upright)
    flat.save(written, "JPEG", quality=88)
    return written.getvalue()


def store(db: Connection, turn_id: int, jpeg: bytes) -> None:
    db.execute(insert(pictures).values(turn_id=turn_id, digest=digest_of(jpeg), jpeg=jpeg))


def digest_of(jpeg: bytes) -> bytes:
    return hashlib.sha256(jpeg).digest()


def add_caption(db: Connection, message: Turn, text: str) -> None:
    assert message.at
    transcript.add_turn(
        db, message.conversation_id, "other", CAPTION_SPEAKER, text, message.at, answers=message.id
    )


def attach(db: Connection, message: Turn, jpeg: bytes, caption: str | None) -> Turn:
    """Store a message's picture with its caption, or queue a job to write one. Return the updated message."""
    store(db, message.id, jpeg)
    if caption:
        add_caption(db, message, caption)
    else:
        job_queue.replace_job(db, "caption", message)
    return transcript.require_turn(db, message.id)


def of_turn(db: Connection, turn_id: int) -> bytes | None:
    jpeg: bytes | None = db.scalar(select(pictures.c.jpeg).where(pictures.c.turn_id == turn_id))
    return jpeg


def avatar_revision(db: Connection) -> int | None:
    """Return a number that differs for each avatar that the companion has had."""
    revision: int | None = db.scalar(select(avatar.c.id))
    return revision


def avatar_of(db: Connection) -> bytes | None:
    jpeg: bytes | None = db.scalar(select(avatar.c.jpeg))
    return jpeg


def set_avatar(db: Connection, jpeg: bytes | None) -> None:
    vault_state.require_unfrozen(db)
    db.execute(delete(avatar))
    if jpeg:
        db.execute(insert(avatar).values(jpeg=jpeg))
