"""Keeps what a host's model asks to remember, after the same checks as for the companion's own model."""

import asyncio
from dataclasses import dataclass

from sqlalchemy import Connection

from clankad.companion.companion import Companion
from clankad.errors import BadInput
from clankad.memory import chats, transcript
from clankad.memory.memories import Kind, Memory
from clankad.memory.write_log import Stamp
from clankad.memory.writer import Draft, Writer
from clankad.mind import quote_fallback, reconcile
from clankad.mind.checks import Checker, Refused, verbatim_draft
from clankad.mind.excerpt import Excerpt, of_message


@dataclass(frozen=True)
class Quote:
    words: str
    note: str
    kind: Kind
    lasting: bool


def _newest(db: Connection, chat: str | None) -> Excerpt | None:
    """Make an excerpt of the newest message only, since a later one may have taken an earlier one back."""
    conversation = chats.find_open(db, chat)
    turns = transcript.turns_of(db, conversation.id) if conversation and not conversation.dream else []
    message = next((turn for turn in reversed(turns) if turn.role == "user"), None)
    return of_message(db, message) if message else None


def _drafts(companion: Companion, excerpt: Excerpt | None, quote: Quote) -> list[Draft]:
    said = excerpt.sentences if excerpt else []
    sentences = quote_fallback.sentences_quoted(companion.redact(quote.words), said)
    if not (excerpt and sentences):
        raise Refused("The quote is not something that the user said in the newest message.")
    if not quote.note.strip():
        return [verbatim_draft(excerpt, each, quote.kind, quote.lasting) for each in sentences]
    checker = Checker(excerpt, companion.soul.config.name, companion.similarity)
    return [checker.check(companion.redact(quote.note), sentences[0], quote.kind, quote.lasting)]


async def keep_quoted(companion: Companion, quote: Quote, chat: str | None) -> list[Memory]:
    excerpt, drafts, refusal = await companion.vault.read(_newest, chat), [], None
    try:
        drafts = await asyncio.to_thread(_drafts, companion, excerpt, quote)  # It may wait for the embedder.
    except Refused as error:
        refusal = error

    def write(db: Connection) -> list[Memory]:
        writer = Writer(db, Stamp("host", companion.shared.clock(), excerpt.message.id if excerpt else None))
        if refusal:
            # Without its words, which were never said here: the host may have had them from an aside.
            writer.log_refusal({"kind": "quoted"}, "A host's quote was not grounded in the newest message.")
        elif _newest(db, chat) != excerpt:
            raise BadInput("Not kept. The conversation has changed meanwhile.")
        return [reconcile.keep(writer, draft) for draft in drafts]

    kept = await companion.vault.write(write)
    if refusal:
        raise BadInput(f"Not kept. {refusal}")
    companion.shared.wake_workers()
    return kept
