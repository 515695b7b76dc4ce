"""Has the model describe a picture, in a background job, so that it can be searched for and recalled."""

from sqlalchemy import Connection

from clankad.companion.companion import Companion
from clankad.conversation.reply_instructions import cue_text
from clankad.errors import RequestRefused
from clankad.memory import job_queue, pictures, tombstones, transcript, vault_state
from clankad.memory.job_queue import Job
from clankad.mind.prompt_prefix import Prefix
from clankad.model.request import Message, Request, with_picture
from clankad.text.tokens import clip
from clankad.text.words import one_line

CAPTION_TOKENS = 150


async def caption(companion: Companion, job: Job, _: Prefix) -> None:
    """Caption a picture, which is all that the model sees. If it can't see, the user has been told already."""
    model, text = companion.shared.model_queue.model, ""
    message = await companion.vault.read(transcript.get, job.turn_id)
    jpeg = await companion.vault.read(pictures.of_turn, message.id) if message else None
    if jpeg and not model.state.builtin:
        request = Request([Message(role="user", content=cue_text("caption").strip())], CAPTION_TOKENS, 0.1)
        try:
            answer = await model.answer(with_picture(request, jpeg), lambda _: None)
            text = clip(one_line(companion.redact(answer.text)), CAPTION_TOKENS)
        except RequestRefused as refusal:
            if not refusal.because_of_picture:
                raise

    def write(db: Connection) -> None:
        vault_state.require_unfrozen(db)
        stored = transcript.get(db, job.turn_id)
        is_forgotten = tombstones.Forgotten.load(db).occurs_in(text)
        if job_queue.advance(db, job, None) and stored and text and not is_forgotten:
            pictures.add_caption(db, stored, text)

    await companion.vault.write(write)
