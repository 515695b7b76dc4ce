"""Open threads and promises: what settles one, and what happens to one that is left."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import Connection, func

from clankad.memory import cues
from clankad.memory import memories as stored
from clankad.memory.memories import LEVELS, Evidence, Memory
from clankad.memory.transcript import Turn
from clankad.memory.writer import Writer
from clankad.mind import pretence
from clankad.mind.change import is_about
from clankad.mind.passages import LONGEST
from clankad.text.due import due_in
from clankad.text.tokens import estimate
from clankad.text.words import is_question, sentences, words
from clankad.vault.schema import memories

MOST_OFFERED = 4
_STILL_OPEN = re.compile(
    r"\b(?:yet|still|later|soon|haven['’]?t|hasn['’]?t|not sure|no idea|no news|don['’]?t know|waiting|will|going to"
    r"|postponed|rescheduled|moved|maybe|might|rather not|forgot)\b|['’]ll\b",
    re.IGNORECASE,
)
_OUTCOME = re.compile(
    r"\b(?:went|got|done|over|did|didn['’]?t|was|were|took|chose|sent|made|won|lost|paid|bought|sold|found|told|said|gave"
    r"|met|kept|quit|off|finally|never ?mind|(?:I|we|they|he|she|it|is|are|have|has|['’]ve|['’]s) ?\w{2,}[^e\W]ed)\b",
    re.IGNORECASE,
)
_VERDICT = frozenset(
    "yes no yeah yep nope well fine great good bad badly okay ok awful terrible amazing".split()
)


@dataclass(frozen=True)
class Closing:
    """A sentence of this exchange, and the threads that it could settle."""

    source: Evidence
    at: datetime | None
    threads: list[Memory]


def _settles(thread: Memory, sentence: str, turn: Turn, asked: bool) -> bool:
    if turn.role == "assistant":  # Only by keeping its own promise, when it was reminded to.
        return (
            thread.subject == "companion"
            and asked
            and is_about(thread, sentence)
            and "promise" not in sentence
        )
    if is_question(sentence) or _STILL_OPEN.search(sentence) or due_in(sentence, turn.at):
        return False
    if is_about(thread, sentence):
        return bool(_OUTCOME.search(sentence))
    said = words(sentence)
    bare_verdict = len(said) <= 4 and not _VERDICT.isdisjoint(said)
    return asked and (
        bare_verdict or (said[:1] in (["it"], ["they"], ["i"]) and bool(_OUTCOME.search(sentence)))
    )


def closings(
    db: Connection, previous: Turn | None, turn: Turn, reply: Turn | None, matching: list[Memory]
) -> list[Closing]:
    """The model chooses among these. `matching` are the memories that the message brings up."""
    cued = cues.given_for(db, [turn.id, *([previous.parent_id] if previous and previous.parent_id else [])])
    reminded = {cue.memory_id for turn_id, cue in cued if turn_id == turn.id}
    known = stored.by_id(db, filter(None, (cue.memory_id for _, cue in cued))) | {
        each.id: each for each in matching
    }
    threads = [each for each in known.values() if each.is_open and each.evidence[0].turn < turn.id][
        :MOST_OFFERED
    ]
    last_question = [each for each in sentences(previous.text) if is_question(each)][-1:] if previous else []
    found, meant = [], pretence.meant_until(turn.text)
    for each in filter(None, (turn, reply)):
        said = sentences(each.text[:meant] if each is turn else each.text)
        for sentence, after in zip(said, [*said[1:], ""], strict=False):
            if estimate(sentence) > LONGEST or pretence.is_unreal(sentence, after):
                continue
            settled = [
                thread
                for thread in threads
                if _settles(
                    thread,
                    sentence,
                    each,
                    is_about(thread, "".join(last_question)) if each is turn else thread.id in reminded,
                )
            ]
            found += [Closing(Evidence(each.id, sentence), each.at, settled)] * bool(settled)
    return found[:MOST_OFFERED]


def raise_stale(writer: Writer, now: datetime, days: float) -> int:
    """One level for each such spell since it was opened, or came due. Never to seared."""
    cutoff = now - timedelta(days=days)
    stale = stored.where(
        writer.db,
        cues.is_open,
        memories.c.level.in_(("faint", "normal")),
        func.coalesce(memories.c.rose_at, memories.c.valid_from) <= cutoff,
        memories.c.due_at.is_(None) | (memories.c.due_at <= cutoff),
    )
    return sum(writer.raise_to(thread, LEVELS[LEVELS.index(thread.level) + 1]) for thread in stale)
