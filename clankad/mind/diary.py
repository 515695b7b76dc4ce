"""Writes the night's episode: the companion's own account of a conversation that has ended."""

from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import BaseModel, Field
from sqlalchemy import Connection

from clankad.companion.companion import Companion
from clankad.errors import ModelError
from clankad.memory import cards
from clankad.memory.job_queue import Job
from clankad.memory.memories import Evidence
from clankad.memory.transcript import Turn
from clankad.memory.writer import Draft, Writer
from clankad.mind import names_and_numbers
from clankad.mind.model_questions import ask, instruction
from clankad.mind.prompt_prefix import Prefix
from clankad.model.structured import make_model
from clankad.recall.outdated import OutdatedWords, apply_corrections
from clankad.text.dates import dates_in, in_words
from clankad.text.tokens import batches, estimate, pieces
from clankad.text.words import is_looping, one_line, sentences, words

INSTRUCTION_TOKENS = 150
LINE_TOKENS = 150
MOST_SENTENCES = 8
TRIES = 6  # A model that invents every time is given up on, and the page left blank.
_SCHEMA = make_model("episode", {"diary": Annotated[str, Field(max_length=450)]})


class DiaryAnswer(BaseModel):
    diary: str


def _lines(turns: list[Turn]) -> list[str]:
    return [
        f"{'User' if turn.role == 'user' else 'You'}: {piece}"
        for turn in turns
        for piece in pieces(one_line(turn.text), LINE_TOKENS)
    ]


def checked_sentences(diary: str, source_text: str, attempts: int) -> tuple[list[str], list[str]]:
    """Split the diary into the sentences to keep, and those with a name, number or date that nobody said."""
    written = sentences(diary)
    if len(written) > 1 and written[-1][-1].isalnum():
        written.pop()  # Cut off by the length limit.
    if is_looping(diary):
        raise ModelError("The model's diary entry repeated itself.")
    if not any(len(word) > 1 for word in words(diary)):
        raise ModelError("The model's diary entry was empty.")
    invented = [sentence for sentence in written if names_and_numbers.unsupported(sentence, source_text)]
    kept = [sentence for sentence in dict.fromkeys(written) if sentence not in invented]
    if not kept and attempts < TRIES:
        raise ModelError("The model's diary entry was all names or numbers that nobody said.")
    return kept[:MOST_SENTENCES], invented


def draft(db: Connection, turns: list[Turn], text: str, felt: float | None) -> Draft:
    """Draft the episode. It may use any turn, so it cites the start of each, and the corrections it knew of."""
    sources = [Evidence(turn.id, pieces(sentences(turn.text)[0], 30)[0]) for turn in turns if turn.text]
    sources += OutdatedWords(db, turns).taken_back_in({turn.id for turn in turns})
    last = turns[-1]
    return Draft("episode", text, "companion", False, last.at, last.conversation_id, sources, feeling=felt)


@dataclass(frozen=True)
class Page:
    """The diary as far as it has been written."""

    progress: dict[str, Any]
    invented: list[str]
    finished: bool

    @property
    def text(self) -> str:
        return "\n\n".join(dict.fromkeys(filter(None, self.progress["entries"])))

    def log_refusals(self, writer: Writer) -> None:
        for sentence in self.invented:
            reason = "It has a name, number or date that nobody said."
            writer.log_refusal({"kind": "episode", "note": sentence}, reason)


async def next_page(
    companion: Companion,
    job: Job,
    prefix: Prefix,
    turns: list[Turn],
    so_far: dict[str, Any] | None,
    *,
    alone: bool = False,
) -> Page:
    """Write up as much of the conversation as fits one call. `alone` means that the prefix doesn't hold it."""
    progress = so_far or {"lines": 0, "entries": []}
    turns = await companion.vault.read(apply_corrections, turns)
    left = _lines(turns)[progress["lines"] :]
    in_parts = alone or bool(so_far) or not prefix.is_complete
    room = prefix.room_alone - INSTRUCTION_TOKENS
    part = batches(left, room, lambda line: estimate(line) + 1)[0] if in_parts and left else left
    transcript = "Here is one part of it:\n" + "\n".join(part) + "\n" if in_parts else ""
    question = instruction("sleep", transcript=transcript)
    answer = await ask(companion, job, prefix, question, DiaryAnswer, _SCHEMA, alone=in_parts)
    # How the conversation before ended is no source, or a small model would copy that entry night after night.
    known = prefix.messages[0]["content"].replace(prefix.guide, "").partition(cards.LAST_TIME)[0]
    sources = [known, "today tonight"]
    for turn in turns:
        sources += [turn.text, *dates_in(turn.text, turn.at).values(), in_words(turn.at) if turn.at else ""]
    kept, invented = checked_sentences(companion.redact(answer.diary), "\n".join(sources), job.attempts)
    entries = [*progress["entries"], " ".join(kept)]
    done = progress["lines"] + len(part)
    return Page({"lines": done, "entries": entries}, invented, finished=len(part) == len(left))
