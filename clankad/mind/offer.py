"""What a reflection is shown of one exchange: the sentences that may be kept, and what is known already."""

from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection

from clankad.memory import transcript
from clankad.memory.memories import Evidence, Memory
from clankad.memory.queue import Job
from clankad.memory.transcript import Turn
from clankad.mind import pretence, reading, retiring, threads
from clankad.mind.passages import Passage, mending, passages, statements
from clankad.recall import why
from clankad.recall.search import Search, current_among
from clankad.text.tokens import batches, estimate

KNOWN, KNOWN_RELEVANCE = 4, 0.2
MOST_PASSAGES = 12
LOOKS_BACK = 400  # Turns. An imported conversation may be a year long.


@dataclass(frozen=True)
class Part:
    """As much as fits one call."""

    passages: list[Passage] = field(default_factory=list)
    known: list[Memory] = field(default_factory=list)
    progress: dict[str, Any] | None = None  # The job's, once this part is done.
    closings: list[threads.Closing] = field(default_factory=list)
    felt: str = ""  # The user's words, if they may move the mood.
    joke: Evidence | None = None  # Earlier words, which these take back.
    in_play: bool = False
    retire: retiring.Request | None = None
    imported: bool = False


def _matching(search: Search, queries: list[str]) -> list[Memory]:
    hits = [hit for query in queries for hit in search.memories({query: 1}, 3 * KNOWN)]
    return current_among(sorted(hits, key=lambda hit: -hit.score), KNOWN_RELEVANCE)


def _joke_in(turn: Turn) -> Evidence:
    """A joke is the last thing said."""
    return Evidence(turn.id, next((each.quote for each in reversed(statements(turn))), ""))


def _less_what_is_taken_back(found: list[Passage], turn: Turn, following: Turn) -> list[Passage]:
    gone = [each.corrects for each in mending(statements(following), following, turn)]
    gone += [_joke_in(turn)] if pretence.calls_it_a_joke(following.text) else []
    return [each for each in found if Evidence(each.turn.id, each.quote) not in gone]


def _came_before(memory: Memory, turn: Turn) -> bool:
    return bool(turn.at and memory.valid_from and memory.valid_from <= turn.at)


def next_part(db: Connection, search: Search, job: Job, room: int) -> Part:
    turn = transcript.one(db, job.turn_id)
    if turn is None or turn.dreamt:
        return Part()
    before, after = transcript.beside(db, turn, LOOKS_BACK, 10)
    earlier, later = ([each for each in side if each.role == "user"] for side in (before, after))
    imported = turn.batch is not None
    # What another assistant promised is not this companion's to keep.
    previous, reply = transcript.one(db, turn.parent_id), None if imported else transcript.reply_to(db, turn)
    if pretence.still_playing([each.text for each in (*earlier, turn)]):
        return Part(in_play=True, imported=imported)
    shown = why.shown_for(db, turn.id)
    recalled = [item.text for item in (*shown.standing, *(hit.item for hit in shown.recalled))]
    done = job.progress["passages"] if job.progress else 0
    found = passages(previous, turn, reply, recalled)
    if earlier:
        found = mending(found, turn, earlier[-1])
    # Reflected on late, after the next message has already taken some of it back.
    if later:
        found = _less_what_is_taken_back(found, turn, later[0])
    request = retiring.request_in(turn.text)
    left = [each for each in found if not (request and request.covers(each.sentence))][done:]
    part = (
        batches(left, room, lambda passage: estimate(passage.offered) + 6)[0][:MOST_PASSAGES] if left else []
    )
    matching = _matching(search, [passage.quote for passage in part])
    progress = {"passages": done + len(part)} if len(part) < len(left) else None
    if imported:  # Old words move no mood, and settle or retire nothing that was said since.
        closings = threads.closings(db, previous, turn, None, matching)
        closings = [each for each in closings if all(_came_before(thread, turn) for thread in each.threads)]
        return Part(part, matching[:KNOWN], progress, [] if done else closings, imported=True)
    if done:
        return Part(part, matching[:KNOWN], progress)
    return Part(
        part,
        matching[:KNOWN],
        progress,
        threads.closings(db, previous, turn, reply, matching),
        turn.text if part or reading.is_personal(turn.text) else "",
        _joke_in(earlier[-1]) if earlier and pretence.calls_it_a_joke(turn.text) else None,
        retire=request,
    )
