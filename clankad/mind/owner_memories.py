"""What the owner decides for a companion, in place of its model."""

from dataclasses import dataclass

from sqlalchemy import Connection

from clankad.companion.companion import Companion
from clankad.errors import NotFound
from clankad.intake.gate import clean_text
from clankad.memory import memories, transcript, vault_state
from clankad.memory.memories import OPEN_KINDS, Evidence, Kind, Level, Memory
from clankad.memory.write_log import Stamp
from clankad.memory.writer import Draft, Writer
from clankad.mind import reconcile
from clankad.mind.subject import subject_of
from clankad.text.dates import dates_in
from clankad.text.due_dates import due_in
from clankad.text.words import one_line


@dataclass(frozen=True)
class Remembered(Memory):
    notices: list[str]


async def remember(
    companion: Companion, text: str, kind: Kind, lasting: bool | None, level: Level
) -> Remembered:
    """The owner's words are stored as a turn, so this memory has a source like any other."""
    soul, now = companion.soul, companion.shared.clock()
    said = clean_text(text, soul.config.doctor_token)
    subject, dates = subject_of(said.text), dates_in(said.text, now)
    if lasting is None:
        lasting = (
            subject != "other" and kind in ("fact", "preference") and not (dates or due_in(said.text, now))
        )

    def write(db: Connection) -> Memory:
        vault_state.first_persona(db, soul.persona, now)
        turn = transcript.add_owners_note(db, said.text, now)
        source = [Evidence(turn.id, said.text)]
        draft = Draft(
            kind,
            one_line(said.text),
            subject,
            lasting,
            now,
            turn.conversation_id,
            source,
            level,
            None,
            due_in(said.text, now, planned=True) if kind in OPEN_KINDS else None,
            "quote",
            dates,
        )
        # Only an exact repeat is merged: the owner gets what they typed.
        return reconcile.keep(Writer(db, Stamp("owner", now, turn.id)), draft)

    memory = await companion.vault.write(write)
    if not companion.shared.embedder.settings.base_url:  # A server may be slow; then it follows behind.
        await companion.embed_new()
    companion.shared.wake()
    return Remembered(**vars(memory), notices=said.notices)


async def resolve(companion: Companion, thread_id: int, outcome: str | None) -> Memory:
    """The owner's words on how it ended are stored as a turn, and cited."""
    now, said = companion.shared.clock(), companion.safe(outcome or "").strip()

    def write(db: Connection) -> Memory:
        thread = memories.one(db, thread_id)
        if thread is None or not thread.is_open:
            raise NotFound(f"There is no open thread {thread_id}. `clanka threads` lists them.")
        turn = transcript.add_owners_note(db, said, now).id if said else None
        Writer(db, Stamp("owner", now, turn)).end(
            thread, "resolved", now, [Evidence(turn, said)] if turn else []
        )
        return memories.require(db, thread_id)

    return await companion.vault.write(write)
