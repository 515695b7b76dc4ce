"""The pictures that come with messages, and the companion's avatar. Each is stored as a JPEG."""

import io

from PIL import Image, ImageOps
from sqlalchemy import Connection, delete, insert, select

from clankad.errors import BadInput
from clankad.memory import queue, state, transcript
from clankad.memory.transcript import Turn
from clankad.vault.schema import avatar, pictures

LONGEST_SIDE, AVATAR_SIDE, MOST_PIXELS = 1568, 512, 64_000_000
FORMATS = ("JPEG", "PNG", "WEBP", "GIF")
CAPTION_SPEAKER = "Picture"


def prepared(data: bytes, longest_side: int = LONGEST_SIDE) -> bytes:
    """Upright, no larger than models read, and without metadata such as where it was taken. It blocks."""
    try:
        with Image.open(io.BytesIO(data), formats=FORMATS) as image:
            image.draft("RGB", (longest_side, longest_side))  # A JPEG can be read at a smaller size.
            if image.width * image.height > MOST_PIXELS:
                raise Image.DecompressionBombError
            upright = ImageOps.exif_transpose(image).convert("RGBA")
    except Image.DecompressionBombError:
        raise BadInput(
            f"A picture is at most {MOST_PIXELS // 1_000_000} megapixels. Make it smaller."
        ) from None
    except (OSError, ValueError, SyntaxError):
        raise BadInput("That is not a JPEG, PNG, WebP or GIF picture, or it is damaged.") from None
    upright.thumbnail((longest_side, longest_side))
    flat, written = Image.new("RGB", upright.size, "white"), io.BytesIO()
    flat.paste(upright, mask=upright)
    flat.save(written, "JPEG", quality=88)
    return written.getvalue()


def attach(db: Connection, message: Turn, jpeg: bytes) -> Turn:
    db.execute(insert(pictures).values(turn_id=message.id, jpeg=jpeg))
    queue.start_over(db, "caption", message)
    return transcript.require_turn(db, message.id)


def of_turn(db: Connection, turn_id: int) -> bytes | None:
    jpeg: bytes | None = db.scalar(select(pictures.c.jpeg).where(pictures.c.turn_id == turn_id))
    return jpeg


def avatar_revision(db: Connection) -> int | None:
    """It differs for each avatar that the companion has had."""
    revision: int | None = db.scalar(select(avatar.c.id))
    return revision


def avatar_of(db: Connection) -> bytes | None:
    jpeg: bytes | None = db.scalar(select(avatar.c.jpeg))
    return jpeg


def set_avatar(db: Connection, jpeg: bytes | None) -> None:
    state.require_unfrozen(db, repair=True)
    db.execute(delete(avatar))
    if jpeg:
        db.execute(insert(avatar).values(jpeg=jpeg))
