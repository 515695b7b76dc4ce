"""Writes the night's episode: the companion's own account of a conversation that has ended."""

from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from clankad.companion.companion import Companion
from clankad.errors import ModelError
from clankad.memory.memories import Evidence
from clankad.memory.queue import Job
from clankad.memory.transcript import Turn
from clankad.memory.writer import Draft, Writer
from clankad.mind import reading
from clankad.mind.asking import ask, instruction
from clankad.mind.prefix import Prefix
from clankad.model.structured import record
from clankad.text.dates import pin, spoken
from clankad.text.tokens import batches, estimate, pieces
from clankad.text.words import is_looping, one_line, sentences, words

INSTRUCTION_TOKENS = 150
LINE_TOKENS = 150
MOST_SENTENCES = 8
TRIES = 6  # A model that invents every time is given up on, and the page left blank.
_SCHEMA = record("episode", diary={"type": "string", "maxLength": 450})


class Night(BaseModel):
    diary: str


def _lines(turns: list[Turn]) -> list[str]:
    return [
        f"{'User' if turn.role == 'user' else 'You'}: {piece}"
        for turn in turns
        for piece in pieces(one_line(turn.text), LINE_TOKENS)
    ]


def _checked(diary: str, known: set[str], attempts: int) -> tuple[list[str], list[str]]:
    """The sentences to keep, and those with a name, number or date that nobody said."""
    written = sentences(diary)
    if len(written) > 1 and written[-1][-1].isalnum():
        written.pop()  # Cut off by the length limit.
    if is_looping(diary):
        raise ModelError("The model's diary entry repeated itself.")
    if not any(len(word) > 1 for word in words(diary)):
        raise ModelError("The model's diary entry was empty.")
    invented = [
        sentence
        for sentence in written
        if (reading.particulars(sentence) | reading.openers(sentence)) - known
    ]
    kept = [sentence for sentence in dict.fromkeys(written) if sentence not in invented]
    if not kept and attempts < TRIES:
        raise ModelError("The model's diary entry was all names or numbers that nobody said.")
    return kept[:MOST_SENTENCES], invented


def draft(turns: list[Turn], text: str, felt: float | None) -> Draft:
    # It may draw on any turn, so it cites them all, each by its opening words.
    sources = [Evidence(turn.id, pieces(sentences(turn.text)[0], 30)[0]) for turn in turns if turn.text]
    return Draft(
        "episode", text, "companion", False, turns[-1].at, turns[-1].conversation_id, sources, feeling=felt
    )


@dataclass(frozen=True)
class Page:
    """The diary so far."""

    progress: dict[str, Any]
    invented: list[str]
    finished: bool

    @property
    def text(self) -> str:
        return "\n\n".join(dict.fromkeys(filter(None, self.progress["entries"])))

    def log_refusals(self, writer: Writer) -> None:
        for sentence in self.invented:
            writer.refuse(
                {"kind": "episode", "note": sentence}, "It has a name, number or date that nobody said."
            )


async def next_page(
    companion: Companion,
    job: Job,
    prefix: Prefix,
    turns: list[Turn],
    so_far: dict[str, Any] | None,
    *,
    alone: bool = False,
) -> Page:
    """As much of the conversation as fits one call. With `alone`, the prefix doesn't hold it."""
    progress = so_far or {"lines": 0, "entries": []}
    left = _lines(turns)[progress["lines"] :]
    in_parts = alone or bool(so_far) or not prefix.whole
    room = prefix.room_alone - INSTRUCTION_TOKENS
    part = batches(left, room, lambda line: estimate(line) + 1)[0] if in_parts and left else left
    told = "Here is one part of it:\n" + "\n".join(part) + "\n" if in_parts else ""
    night = await ask(
        companion, job, prefix, instruction("sleep", transcript=told), Night, _SCHEMA, alone=in_parts
    )
    # What the companion made up in a reply is not something that was said to it.
    heard = [
        f"{pin(turn.text, turn.at)} {spoken(turn.at)}" if turn.at else turn.text
        for turn in turns
        if turn.role == "user"
    ]
    known = set(words(" ".join([prefix.messages[0]["content"], *heard])))
    kept, invented = _checked(companion.safe(night.diary), known, job.attempts)
    entries = [*progress["entries"], " ".join(kept)]
    return Page(
        {"lines": progress["lines"] + len(part), "entries": entries}, invented, len(part) == len(left)
    )
