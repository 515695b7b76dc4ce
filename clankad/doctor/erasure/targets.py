"""What an erasure is after: from a phrase, from some memories, or from the tombstones of earlier erasures."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from sqlalchemy import Connection, select

from clankad.errors import BadInput
from clankad.intake.markers import UNHEARD
from clankad.memory import memories as stored
from clankad.memory import write_log
from clankad.memory.memories import Evidence, Memory
from clankad.memory.tombstones import SHORT, Forgotten, Hashes, Spans, Tombstone
from clankad.text.phrases import tokens
from clankad.text.words import telling, terms, topic
from clankad.vault.schema import among, conversations, memories, recalls, turns, writes

LONGER_WORDS = 5
Retellings = list[tuple[int, set[str]]]


@dataclass
class Targets:
    forgotten: Forgotten  # The phrases that may stand nowhere.
    turns: dict[int, str | None] = field(default_factory=dict)  # What is left of each.
    memories: set[int] = field(default_factory=set)
    unwanted: set[int] = field(
        default_factory=set
    )  # Those that were named. Such a diary is not written anew.
    cuts: list[Tombstone] = field(default_factory=list)  # For the turns that no phrase would find again.
    longer_words: list[str] = field(default_factory=list)  # They only contain the phrase, and stay.
    wholesale: bool = (
        False  # Whole conversations go, however long, and it is not their words that are sought.
    )


def _cut(text: str, spans: Spans | None) -> str | None:
    if spans is None:
        return None
    kept, position = "", 0
    for start, end in sorted(spans):
        kept += text[position:start] + UNHEARD * (start >= position)
        position = max(position, end)
    return kept + text[position:] if tokens(kept + text[position:]) else None


def by_phrase(db: Connection, phrase: str, erasure: str) -> Targets:
    if not (wanted := " ".join(tokens(phrase))):
        raise BadInput("A phrase to forget needs a letter or a digit.")
    targets = Targets(Forgotten(db, Hashes(db).of_phrase(phrase, erasure), [phrase]))
    within, longer = re.compile(rf"(?<!\S)\S*{re.escape(wanted)}\S*"), set[str]()
    for turn_id, text in db.exec_driver_sql("SELECT id, text FROM turns"):
        if targets.forgotten.holds(text):
            targets.turns[turn_id] = None
        elif len(longer) < LONGER_WORDS and targets.forgotten.may_hold(text):
            longer.update(within.findall(" ".join(tokens(text))))
    targets.longer_words = sorted(longer)[:LONGER_WORDS]
    return targets


def _quotes(db: Connection, memory: Memory) -> list[tuple[int, str]]:
    """All that it has ever quoted as its own. Its context tells something else, which stays."""
    history = [write.after for write in write_log.where(db, writes.c.memory_id == memory.id) if write.after]
    cited = [*memory.evidence, *(Evidence(**each) for past in history for each in past["evidence"])]
    found = {(each.turn, each.quote) for each in cited if each.role != "context"}
    theirs = select(turns.c.id).where(among(turns.c.id, (turn for turn, _ in found)), turns.c.role == "user")
    spoken = set(db.scalars(theirs))
    return [(turn, quote) for turn, quote in sorted(found) if turn in spoken or memory.subject == "companion"]


def _is_private(db: Connection, term: str, targets: Targets, first: int) -> bool:
    """Whether the companion can have had this word only from what is being erased."""
    sql = """SELECT id FROM turn_terms JOIN turns ON id = turn_terms.rowid
        WHERE turn_terms MATCH ? AND (role = 'user' OR id < ?)"""
    others = db.exec_driver_sql(sql, (f'"{term}"', first)).scalars()
    with others:
        return all(turn in targets.turns and term not in terms(targets.turns[turn] or "") for turn in others)


def _retellings(db: Connection) -> Retellings:
    """The terms of every wording that a model has given a diary or a note."""
    written = select(writes.c.memory_id, writes.c.after["text"].as_string()).where(
        writes.c.after["form"].as_string() == "note", writes.c.memory_id.is_not(None)
    )
    return [(memory_id, set(topic(text))) for memory_id, text in db.execute(written.distinct())]


def _echoes(
    db: Connection, targets: Targets, memory_id: int, quotes: list[tuple[int, str]], retellings: Retellings
) -> list[int]:
    """The replies that took those words up: at once, or later, with the memory before them.

    So may a diary or a note have done, without citing them. Those are added to what is sought.
    """
    sources, said = {turn for turn, _ in quotes}, telling(" ".join(quote for _, quote in quotes))
    said = {term for term in said if not re.fullmatch("[a-z]", term)}  # A stray letter echoes nothing.
    private = {term for term in said if _is_private(db, term, targets, min(sources))}
    shown = select(recalls.c.for_turn_id).where(
        (recalls.c.memory_id == memory_id) | among(recalls.c.turn_id, sources)
    )
    in_view = select(turns.c.conversation_id).where(among(turns.c.id, sources) | turns.c.id.in_(shown))
    replies = select(*turns.c["id", "parent_id", "text"]).where(
        turns.c.role == "assistant", turns.c.id > min(sources), turns.c.conversation_id.in_(in_view)
    )
    targets.memories |= {other for other, its in retellings if other > memory_id and private & its}
    return [
        reply.id
        for reply in db.execute(replies)
        if (said if reply.parent_id in sources else private).intersection(terms(reply.text))
    ]


def by_memories(db: Connection, memory_ids: Sequence[int], erasure: str) -> Targets:
    """Their quotes are cut out of the transcript. A diary has no words there of its own."""
    chosen, hashes = [stored.require(db, each) for each in memory_ids], Hashes(db)
    of_each = {
        memory.id: its for memory in chosen if memory.kind != "episode" and (its := _quotes(db, memory))
    }
    quotes = [each for its in of_each.values() for each in its]
    # Words that say enough to be known anywhere go from everywhere.
    phrases = sorted({quote for _, quote in quotes if len(tokens(quote)) > 2 and telling(quote)})
    stones = [stone for phrase in phrases for stone in hashes.of_phrase(phrase, erasure)]
    targets, quoted = (
        Targets(Forgotten(db, stones, phrases), memories=set(memory_ids), unwanted=set(memory_ids)),
        defaultdict(list),
    )
    for turn_id, quote in quotes:
        quoted[turn_id].append(quote)

    def cut(turn_id: int, whole: bool) -> None:
        its = select(turns.c.text, turns.c.at, conversations.c.chat).join(conversations)
        text, at, chat = db.execute(its.where(turns.c.id == turn_id)).one()
        cutting = (re.escape(each.rstrip(".!")) + r"[.!]*" for each in (*quoted[turn_id], *phrases))
        spans = [
            match.span()
            for pattern in cutting
            for match in re.finditer(rf"(?<![a-z\d]){pattern}", text, re.IGNORECASE)
        ]
        left = None if whole else _cut(text, spans or None)
        targets.turns[turn_id] = left = None if targets.forgotten.holds(left) else left
        targets.cuts.append(
            Tombstone("turn", hashes.of_turn(text, at), erasure, spans=spans if left else None)
        )
        if chat and len(text) < SHORT:
            targets.cuts.append(Tombstone("short", hashes.of_short(text, chat), erasure))

    holding = [
        row.id
        for row in db.exec_driver_sql("SELECT id, text FROM turns")
        if targets.forgotten.holds(row.text)
    ]
    for turn_id in sorted({*quoted, *holding}):
        cut(turn_id, whole=False)
    retellings = _retellings(db) if of_each else []
    # Each by itself, or its words would be sought in replies from before they were said. The oldest first, since
    # a word that two share is private only once the echoes of the first have gone.
    for memory_id in sorted(of_each, key=lambda each: of_each[each]):
        for turn_id in _echoes(db, targets, memory_id, of_each[memory_id], retellings):
            cut(turn_id, whole=True)
    return targets


def by_tombstones(db: Connection, stones: Sequence[Tombstone]) -> Targets:
    """In a backup, of the erasures since it was taken."""
    targets = Targets(Forgotten(db, stones))
    hashes, cuts = (
        targets.forgotten.hashes,
        {stone.digest: stone.spans for stone in stones if stone.kind == "turn"},
    )
    for turn_id, text, at in db.execute(select(turns.c.id, turns.c.text, turns.c.at)):
        left = text
        for _ in cuts:  # One turn may have been cut several times.
            if left is None or (digest := hashes.of_turn(left, at)) not in cuts:
                break
            left = _cut(left, cuts[digest])
        if left is None or left != text or targets.forgotten.holds(text):
            targets.turns[turn_id] = None if targets.forgotten.holds(left) else left
    kinds = {stone.digest: stone.kind for stone in stones}
    for memory_id, at in db.execute(select(memories.c.id, memories.c.valid_from)):
        if kind := kinds.get(hashes.of_memory(memory_id, at)):
            targets.memories.add(memory_id)
            targets.unwanted |= {memory_id} if kind == "unwanted" else set()
    return targets
