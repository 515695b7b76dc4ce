"""Writes the night's episode: the companion's own account of a conversation that has ended."""

from pydantic import BaseModel
from sqlalchemy import Connection

from clankad.companion.companion import Companion
from clankad.errors import ModelError
from clankad.intake.gate import admit
from clankad.memory import queue, transcript
from clankad.memory.log import Stamp
from clankad.memory.memories import Evidence
from clankad.memory.queue import Job
from clankad.memory.transcript import Turn
from clankad.memory.writer import Draft, Writer
from clankad.mind import reading
from clankad.mind.prefix import Prefix
from clankad.model.structured import record
from clankad.text.dates import pin, spoken
from clankad.text.templates import fill
from clankad.text.tokens import batches, estimate, pieces
from clankad.text.words import one_line, sentences, words

INSTRUCTION_TOKENS = 150
LINE_TOKENS = 150
MOST_SENTENCES = 8
_SCHEMA = record("episode", diary={"type": "string", "maxLength": 450})


class Night(BaseModel):
    diary: str


def _lines(turns: list[Turn]) -> list[str]:
    return [
        f"{'User' if turn.role == 'user' else 'You'}: {piece}"
        for turn in turns
        for piece in pieces(one_line(turn.text), LINE_TOKENS)
    ]


def _checked(diary: str, known: set[str]) -> tuple[list[str], list[str]]:
    """The sentences to keep, and those with a name, number or date that nobody said."""
    written = sentences(diary)
    if len(written) > 1 and written[-1][-1].isalnum():
        written.pop()  # Cut off by the length limit.
    all_words = words(diary)
    if 2 * len(set(written)) < len(written) or 5 * len(set(all_words)) < min(len(all_words), 200):
        raise ModelError("The model's diary entry repeated itself.")
    if not all_words:
        raise ModelError("The model's diary entry was empty.")
    invented = [
        sentence
        for sentence in written
        if (reading.particulars(sentence) | reading.openers(sentence)) - known
    ]
    kept = [sentence for sentence in dict.fromkeys(written) if sentence not in invented]
    if not kept:
        raise ModelError("The model's diary entry was all names or numbers that nobody said.")
    return kept[:MOST_SENTENCES], invented


def _draft(turns: list[Turn], entries: list[str]) -> Draft:
    # It may draw on any turn, so it cites them all, each by its opening words.
    sources = [Evidence(turn.id, pieces(sentences(turn.text)[0], 30)[0]) for turn in turns if turn.text]
    text = "\n\n".join(dict.fromkeys(entries))
    return Draft("episode", text, "companion", False, turns[-1].at, turns[-1].conversation_id, sources)


async def sleep(companion: Companion, job: Job, prefix: Prefix) -> None:
    """One step of the job: as much of the conversation as fits one call."""
    shared, front = companion.shared, companion.soul.front
    turns = await companion.vault.read(transcript.turns_of, job.conversation_id)
    progress = job.progress or {"lines": 0, "entries": []}
    left = _lines(turns)[progress["lines"] :]
    if not any(turn.role == "user" and turn.text for turn in turns):
        await companion.vault.write(queue.advance, job, None)
        return
    in_parts = bool(job.progress) or not prefix.whole
    room = prefix.room_alone - INSTRUCTION_TOKENS
    part = batches(left, room, lambda line: estimate(line) + 1)[0] if in_parts and left else left
    told = "Here is one part of it:\n" + "\n".join(part) + "\n" if in_parts else ""
    instruction = admit(fill("clankad.mind", "prompts/sleep.md", transcript=told), front.doctor_token).text
    messages = prefix.asking(instruction, alone=in_parts)
    night = await shared.slot.model.fill(Night, _SCHEMA, messages, prefix.answer_tokens, job.attempts)
    # What the companion made up in a reply is not something that was said to it.
    heard = [
        f"{pin(turn.text, turn.at)} {spoken(turn.at)}" if turn.at else turn.text
        for turn in turns
        if turn.role == "user"
    ]
    known = set(words(" ".join([prefix.messages[0]["content"], *heard])))
    kept, invented = _checked(admit(night.diary, front.doctor_token).text, known)
    entries, finished = [*progress["entries"], " ".join(kept)], len(part) == len(left)

    def commit(db: Connection) -> None:
        writer = Writer(db, Stamp("sleep", shared.clock(), turns[-1].id))
        if queue.advance(
            db, job, None if finished else {"lines": progress["lines"] + len(part), "entries": entries}
        ):
            for sentence in invented:
                writer.refuse(
                    {"kind": "episode", "note": sentence}, "It has a name, number or date that nobody said."
                )
            if finished:
                writer.add(_draft(turns, entries))

    await companion.vault.write(commit)
