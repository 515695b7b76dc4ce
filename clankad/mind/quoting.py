"""A host's model asks to keep something. It is held to the same grounding as the companion's own."""

from sqlalchemy import Connection

from clankad.companion.companion import Companion
from clankad.errors import BadInput
from clankad.memory import chats, transcript
from clankad.memory.log import Stamp
from clankad.memory.memories import Memory
from clankad.memory.writer import Writer
from clankad.mind import pretence, reconcile, retiring
from clankad.mind.grounding import Proposal, Refused, ground
from clankad.mind.passages import Passage, passages


def _newest_passages(db: Connection, conversation: str | None) -> list[Passage]:
    """Only of the newest message, since a later one may have taken an earlier one back."""
    talk = chats.find_open(db, conversation)
    said = (
        [turn for turn in transcript.turns_of(db, talk.id) if turn.role == "user"]
        if talk and not talk.dream
        else []
    )
    if not said or pretence.still_playing([turn.text for turn in said]):
        return []
    request = retiring.request_in(said[-1].text)
    found = passages(transcript.one(db, said[-1].parent_id), said[-1], None, [])
    return [each for each in found if not (request and request.covers(each.sentence))]


async def keep_quoted(companion: Companion, proposal: Proposal, conversation: str | None) -> list[Memory]:
    safe = proposal.model_copy(
        update={"quote": companion.safe(proposal.quote), "note": companion.safe(proposal.note)}
    )

    def write(db: Connection) -> list[Memory] | Refused:
        found = _newest_passages(db, conversation)
        writer = Writer(db, Stamp("host", companion.shared.clock(), found[0].turn.id if found else None))
        try:
            return [
                reconcile.keep(writer, draft) for draft in ground(safe, found, "", lambda *_: None).drafts
            ]
        except Refused as refusal:
            # Without its words, which were never said here: the host may have had them from an aside.
            writer.refuse({"kind": "quoted"}, "A host's quote was not grounded in the newest message.")
            return refusal

    kept = await companion.vault.write(write)
    if isinstance(kept, Refused):
        raise BadInput(f"Not kept. {kept}")
    companion.shared.wake()
    return kept
