"""What the owner decides for a companion, in place of its model."""

from dataclasses import dataclass

from sqlalchemy import Connection

from clankad.companion.companion import Companion
from clankad.errors import BadFile
from clankad.intake.gate import admit
from clankad.memory import state, transcript
from clankad.memory.log import Stamp
from clankad.memory.memories import Evidence, Kind, Memory
from clankad.memory.writer import Draft, Writer
from clankad.mind import reading, reconcile
from clankad.text.dates import pin
from clankad.text.words import one_line


@dataclass(frozen=True)
class Remembered(Memory):
    notices: list[str]


async def remember(companion: Companion, text: str, kind: Kind, lasting: bool | None) -> Remembered:
    """The owner's words are stored as a turn, so this memory has a source like any other."""
    soul, now = companion.soul, companion.shared.clock()
    said = admit(text, soul.front.doctor_token)
    subject = reading.subject_of(said.text)
    if lasting is None:
        lasting = subject != "other" and kind in ("fact", "preference") and not reading.is_passing(said.text)

    def write(db: Connection) -> Memory:
        state.first_persona(db, soul.persona, now)
        turn = transcript.add_turn(db, transcript.owners_notes(db).id, "user", "owner", said.text, now)
        source = [Evidence(turn.id, said.text)]
        draft = Draft(
            kind, pin(one_line(said.text), now), subject, lasting, now, turn.conversation_id, source
        )
        # Only an exact repeat is merged: the owner gets what they typed.
        return reconcile.keep(Writer(db, Stamp("owner", now, turn.id)), draft)

    memory = await companion.vault.write(write)
    if not companion.shared.embedder.settings.base_url:  # A server may be slow; then it follows behind.
        await companion.embed_new()
    companion.shared.wake()
    return Remembered(**vars(memory), notices=said.notices)


async def continue_persona(companion: Companion) -> bool:
    if problems := companion.soul_file.problems:
        raise BadFile(problems[0])
    stamp = Stamp("owner", companion.shared.clock())
    return await companion.vault.write(state.continue_as, companion.soul.persona, stamp)
