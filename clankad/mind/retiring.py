"""Retires a memory when the user says to forget it. Their words alone decide. English cues only."""

import re
from dataclasses import dataclass

from sqlalchemy import Connection

from clankad.memory import keywords, memories, queue, transcript
from clankad.memory.memories import Evidence, Memory
from clankad.memory.transcript import Turn
from clankad.memory.writer import Writer
from clankad.mind import pretence, reading
from clankad.recall import why
from clankad.text.tokens import clip
from clankad.text.words import is_small_talk, sentences
from clankad.vault.schema import jobs

UNCLEAR = "It is not clear which memory you mean, so none is retired. `clanka memories retire` names one."
MOST, CANDIDATES, LOOKS_AT = 3, 20, 2000
_ASKS = re.compile(
    r"(?:^\W*|[,;:] ?| [-–—] ?|\b(?:so|and|now|just|please|pls|(?:can|could|would|will) you|you (?:can|should)"
    r"|I (?:want|need|['’]d like) you to|I['’]d like you to) )"
    r"(?:forget|stop remembering|(?:delete|remove|erase|drop)(?= th(?:at|is) memory))\b(?P<what>.*)",
    re.IGNORECASE,
)
_MAY_ASK = re.compile(r"forget|remembering|memory", re.IGNORECASE)
_FOR_NOW = re.compile(r"\bfor (?:now|today|tonight|a (?:sec\w*|min\w*|moment|bit|while))\b", re.IGNORECASE)
_NOT_ASKING = re.compile(
    r"\b(?:I|we|they|he|she|people|to|not|never|don['’]?t|won['’]?t|how|why|ever)\b[\w ]{0,20}$",
    re.IGNORECASE,
)
_STALE = re.compile(
    r"\b(?:outdated|out of date|old news|obsolete|no longer (?:true|so|the case)"
    r"|(?:not|isn['’]t) (?:true|right|the case)"
    r"|(?:that|this|it)(?:['’]s| is| was) (?:wrong|false|incorrect|changed))\b",
    re.IGNORECASE,
)
_JUST_SAID = re.compile(
    r"\W*(?:about )?(?:what|everything|that)? ?I (?:just |ever )?(?:said|told you|mentioned)\b", re.IGNORECASE
)
_NAMING = re.compile(r"\W*(?:all )?(?:that|about|what|everything|my|where|I)\b(?!\W*$)", re.IGNORECASE)
_POINTING = re.compile(r"\W*(?:all )?(?:about )?(?:it|that|this)\b", re.IGNORECASE)
_FILLER = frozenset(reading.topic("said told mentioned everything memory fact anymore longer part stuff pls"))


@dataclass(frozen=True)
class Request:
    sentence: str
    named: list[str]  # The terms of what to forget. Without any, it is what has just come up.
    just_said: bool
    after: list[str]  # The terms of what the message tells before it, if it names nothing.

    def covers(self, sentence: str) -> bool:
        """The request is not itself something to keep."""
        return sentence in self.sentence or bool(_STALE.search(sentence) and not _telling(sentence))


def _telling(text: str) -> list[str]:
    return [
        term
        for term in reading.topic(_STALE.sub("", text))
        if term not in _FILLER and not is_small_talk(term)
    ]


def request_in(message: str) -> Request | None:
    if not _MAY_ASK.search(message[:LOOKS_AT]):
        return None
    text = message[: min(LOOKS_AT, pretence.meant_until(message[:LOOKS_AT]))]
    said = sentences(text)
    for sentence, after in zip(said, [*said[1:], ""], strict=False):
        asks = _ASKS.search(sentence)
        if not asks or pretence.is_someone_elses(asks[0], text[: text.index(sentence) + asks.start()]):
            continue
        of_others = asks[0][0].isalpha() and _NOT_ASKING.search(sentence[: asks.start()])
        if of_others or _FOR_NOW.search(asks["what"]) or pretence.calls_it_a_joke(after):
            continue
        what = re.split(r"[,;:]| [-–—] ", asks["what"])[0]
        just_said, named = bool(_JUST_SAID.match(what)), _telling(what)
        if named and _NAMING.match(what):
            return Request(sentence, named, just_said, [])
        # A bare "forget it" means "never mind".
        meant = _STALE.search(text) or re.search(
            r"\b(?:please|you|memory|remembering)\b", asks[0], re.IGNORECASE
        )
        if not named and (just_said or (_POINTING.match(what) and meant)):
            return Request(
                sentence,
                [],
                just_said,
                [] if just_said else _telling(text[: text.index(sentence) + asks.start()]),
            )
    return None


def _shared(memory: Memory, about: list[str]) -> int:
    return len(set(about).intersection(reading.topic(reading.unframed(memory.text))))


def _best(found: list[Memory], about: list[str], least: int) -> list[Memory]:
    """Those that share the most of its terms. Too many alike means that it is not clear which."""
    shared = {each.id: _shared(each, about) for each in found}
    best = [each for each in found if shared[each.id] == max(shared.values()) >= least]
    return best if len(best) <= MOST else []


def _holding(found: list[Memory], before: int) -> list[Memory]:
    unique = {each.id: each for each in found}.values()
    return [
        each
        for each in unique
        if each.status == "current" and each.kind != "episode" and each.evidence[0].turn < before
    ]


def _meant(
    db: Connection, request: Request, turn: Turn, message: Turn | None, reply: Turn | None
) -> list[Memory]:
    if request.named:
        # Every word must fit: "allergic to cats" is not "allergic to peanuts".
        found = memories.by_id(db, keywords.MEMORIES.best(db, request.named, CANDIDATES))
        return _best(_holding(list(found.values()), turn.id), request.named, len(set(request.named)))
    if message is None:
        return []
    from_it, shown = _holding(memories.citing(db, message.id), turn.id), why.shown_for(db, message.id)
    if request.just_said:
        return from_it
    recalled = [hit.item for hit in shown.recalled if isinstance(hit.item, Memory)]
    recalled += [
        each
        for hit in shown.recalled
        if isinstance(hit.item, Turn)
        for each in memories.citing(db, hit.item.id)
    ]
    talked = [each for each in transcript.turns_of(db, turn.conversation_id) if each.id < turn.id]
    in_view = [
        *shown.standing,
        *recalled,
        *(each for said in talked for each in memories.citing(db, said.id)),
    ]
    told = _best(_holding(in_view, turn.id), _telling(reply.text if reply else ""), 1)
    return told or from_it or _best(_holding(in_view, turn.id), _telling(message.text), 1)


def _chosen(db: Connection, request: Request, turn: Turn) -> tuple[list[Memory], list[int]]:
    """The memories to retire. If nothing was kept of what was just said, the turns to mute."""
    previous = transcript.one(db, turn.parent_id)
    reply = previous if previous and previous.role == "assistant" else None
    message = transcript.one(db, reply.parent_id) if reply else previous
    # In "I meant to use flour but that's outdated, forget it", "that" is the user's own thought.
    meant = [
        each
        for each in _meant(db, request, turn, message, reply)
        if not request.after or _shared(each, request.after)
    ]
    unkept = request.just_said and not (meant or request.named)
    return meant, [each.id for each in (message, reply) if each and message and unkept]


def notices(db: Connection, turn: Turn) -> list[str]:
    """What the user is told with the reply, ahead of the reflection that carries it out."""
    if not (request := request_in(turn.text)):
        return []
    meant, unkept = _chosen(db, request, turn)
    if queue.where(db, jobs.c.kind == "reflect"):
        fate = "It is still deciding what to keep. `clanka doctor log` will show what it then retires."
    elif meant or unkept:
        what = "; ".join(f"#{each.id} {clip(each.text, 40)}" for each in meant) or "what you just said"
        fate = f"Retiring {what} (`clanka doctor undo` reverses that)."
    else:
        fate = UNCLEAR
    return [f"{fate} To erase words for good, use `clanka forget`."]


def carry_out(writer: Writer, request: Request, turn_id: int) -> None:
    turn = transcript.one(writer.db, turn_id)
    assert turn
    if any(each.status == "retired" for each in memories.citing(writer.db, turn_id)):
        return  # It is reflected on again, under another reply.
    meant, unkept = _chosen(writer.db, request, turn)
    for memory in meant:
        writer.retire(memory, [Evidence(turn_id, request.sentence)])
    writer.mute(unkept)
    if not (meant or unkept):
        writer.refuse({"quote": request.sentence}, UNCLEAR)
