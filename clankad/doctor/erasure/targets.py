"""Finds what an erasure targets, starting from a phrase, some memories, or the tombstones of earlier erasures."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain

from sqlalchemy import Connection, func, select

from clankad.doctor.erasure.scans import AnyRow, Scans
from clankad.errors import BadInput
from clankad.intake.markers import OMITTED
from clankad.memory import keywords, people, write_log
from clankad.memory import memories as stored
from clankad.memory.memories import Evidence, Memory
from clankad.memory.tombstones import SHORT_TEXT_CHARS, Forgotten, Hashes, Spans, Tombstone
from clankad.text.dates import MONTHS
from clankad.text.phrases import tokens
from clankad.text.words import content_terms, terms, topic_terms
from clankad.vault.schema import among, conversations, memories, recalls, turns, writes

MAX_LONGER_WORDS = 5
_TEXTS = select(turns.c.id, turns.c.text)
Retellings = list[tuple[int, set[str]]]


@dataclass
class Targets:
    forgotten: Forgotten  # The phrases that must not remain anywhere.
    turns: dict[int, str | None] = field(default_factory=dict)  # The text that is left of each, if any.
    memories: set[int] = field(default_factory=set)
    named_memories: set[int] = field(default_factory=set)  # Memories that the owner named. None is rewritten.
    cuts: list[Tombstone] = field(default_factory=list)  # For the turns that no phrase would find again.
    longer_words: list[str] = field(default_factory=list)  # They only contain the phrase, and stay.
    # Whole conversations go, however long. Their words are not searched for.
    whole_conversations: bool = False
    notices: list[str] = field(default_factory=list)  # On what stays.


def _cut(text: str, spans: Spans | None) -> str | None:
    """Return the text with a marker in place of each span, or None if no word is left. No spans means all of it."""
    if spans is None:
        return None
    kept, position = "", 0
    for start, end in sorted(spans):
        if start >= position:  # Overlapping spans share one marker.
            kept += text[position:start] + OMITTED
        position = max(position, end)
    return kept + text[position:] if tokens(kept + text[position:]) else None


def by_phrase(db: Connection, phrase: str, erasure: str, scans: Scans) -> Targets:
    if not (wanted := " ".join(tokens(phrase))):
        raise BadInput("A phrase to forget needs a letter or a digit.")
    targets = Targets(Forgotten(db, Hashes(db).of_phrase(phrase, erasure), [phrase]))
    within, longer = re.compile(rf"(?<!\S)\S*{re.escape(wanted)}\S*"), set[str]()

    def is_of_interest(turn: AnyRow) -> bool:
        turn_id, text = turn
        if not targets.forgotten.may_occur_in(text):
            return False
        if targets.forgotten.occurs_in(text):
            targets.turns[turn_id] = None
            return True
        known = len(longer)
        longer.update(within.findall(" ".join(tokens(text))) if known < MAX_LONGER_WORDS else ())
        return len(longer) > known

    scans.matching(db, "turns", turns, _TEXTS, is_of_interest)
    targets.longer_words = sorted(longer)[:MAX_LONGER_WORDS]
    return targets


def _quotes(db: Connection, memory: Memory) -> list[tuple[int, str]]:
    """Return every quote that a memory has ever had, except its context, which is about something else and stays."""
    history = [write.after for write in write_log.where(db, writes.c.memory_id == memory.id) if write.after]
    cited = [*memory.evidence, *(Evidence(**each) for past in history for each in past["evidence"])]
    found = {(each.turn, each.quote) for each in cited if each.role != "context"}
    by_user = select(turns.c.id).where(among(turns.c.id, (turn for turn, _ in found)), turns.c.role == "user")
    spoken = set(db.scalars(by_user))
    rests_on_replies = memory.subject == "companion" or memory.roleplay
    return [(turn, quote) for turn, quote in sorted(found) if turn in spoken or rests_on_replies]


def _is_private(db: Connection, term: str, targets: Targets, first: int) -> bool:
    """Whether the companion can have had this word only from what is being erased."""
    sql = """SELECT id FROM turn_terms JOIN turns ON id = turn_terms.rowid
        WHERE turn_terms MATCH ? AND (role = 'user' OR id < ?)"""
    others = db.exec_driver_sql(sql, (f'"{term}"', first)).scalars()
    with others:
        return all(turn in targets.turns and term not in terms(targets.turns[turn] or "") for turn in others)


def _retellings(db: Connection, targets: Targets, quotes: list[tuple[int, str]], scans: Scans) -> Retellings:
    """Return the terms of each wording of a diary or a note that may repeat the quotes, with the memory's id."""
    quoted = content_terms(" ".join(quote for _, quote in quotes))
    if not (private := {term for term in quoted if _is_private(db, term, targets, first=0)}):
        return []
    written = select(writes.c.id, writes.c.memory_id, writes.c.after["text"].as_string()).where(
        writes.c.after["form"].as_string() == "note", writes.c.memory_id.is_not(None)
    )
    found = scans.matching(db, "retellings", writes, written, lambda row: private & set(topic_terms(row[2])))
    return [(memory_id, set(topic_terms(text))) for _, memory_id, text in found]


def _echoes(
    db: Connection, targets: Targets, memory_id: int, quotes: list[tuple[int, str]], retellings: Retellings
) -> list[int]:
    """Return the replies that repeated the quotes' words, at once or later when the memory was in the prompt.

    A diary or a note may have repeated them too, without citing them. Those are added to `targets`.
    """
    sources, quoted = {turn for turn, _ in quotes}, content_terms(" ".join(quote for _, quote in quotes))
    quoted = {term for term in quoted if not re.fullmatch("[a-z]", term)}  # A stray letter echoes nothing.
    private = {term for term in quoted if _is_private(db, term, targets, min(sources))}
    recalled_for = select(recalls.c.for_turn_id).where(
        (recalls.c.memory_id == memory_id) | among(recalls.c.turn_id, sources)
    )
    in_view = select(turns.c.conversation_id).where(among(turns.c.id, sources) | turns.c.id.in_(recalled_for))
    replies = select(*turns.c["id", "parent_id", "text"]).where(
        turns.c.role == "assistant", turns.c.id > min(sources), turns.c.conversation_id.in_(in_view)
    )
    targets.memories |= {other for other, wording in retellings if other > memory_id and private & wording}
    return [
        reply.id
        for reply in db.execute(replies)
        if (quoted if reply.parent_id in sources else private).intersection(terms(reply.text))
    ]


def by_memories(
    db: Connection, memory_ids: Sequence[int], erasure: str, scans: Scans, names: Sequence[str] = ()
) -> Targets:
    """Target those memories, and cut their quotes out of the transcript. A diary has no words of its own there.

    Whatever still has one of the `names` after that goes whole.
    """
    chosen, hashes = [stored.require(db, each) for each in memory_ids], Hashes(db)
    found = {memory.id: _quotes(db, memory) for memory in chosen if memory.kind != "episode"}
    quotes_by_memory = {memory_id: quotes for memory_id, quotes in found.items() if quotes}
    quotes = list(chain.from_iterable(quotes_by_memory.values()))
    # A quote that is distinctive enough is erased wherever it occurs.
    phrases = sorted({quote for _, quote in quotes if len(tokens(quote)) > 2 and content_terms(quote)})
    stones = [stone for phrase in (*phrases, *names) for stone in hashes.of_phrase(phrase, erasure)]
    forgotten = Forgotten(db, stones, [*phrases, *names])
    targets = Targets(forgotten, memories=set(memory_ids), named_memories=set(memory_ids))
    quoted = defaultdict(list)
    for turn_id, quote in quotes:
        quoted[turn_id].append(quote)

    def cut(turn_id: int, whole: bool) -> None:
        query = select(turns.c.text, turns.c.at, conversations.c.chat).join(conversations)
        text, at, chat = db.execute(query.where(turns.c.id == turn_id)).one()
        patterns = (re.escape(each.rstrip(".!")) + r"[.!]*" for each in (*quoted[turn_id], *phrases))
        spans = [
            match.span()
            for pattern in patterns
            for match in re.finditer(rf"(?<![a-z\d]){pattern}", text, re.IGNORECASE)
        ]
        left = None if whole else _cut(text, spans or None)
        targets.turns[turn_id] = left = None if targets.forgotten.occurs_in(left) else left
        digest = hashes.of_turn(text, at)
        targets.cuts.append(Tombstone("turn", digest, erasure, spans=spans if left else None))
        if chat and len(text) < SHORT_TEXT_CHARS:
            targets.cuts.append(Tombstone("short", hashes.of_short(text, chat), erasure))

    holding = [
        row.id for row in scans.matching(db, "turns", turns, _TEXTS, lambda row: forgotten.occurs_in(row[1]))
    ]
    for turn_id in sorted({*quoted, *holding}):
        cut(turn_id, whole=False)
    retellings = _retellings(db, targets, quotes, scans)
    # One memory at a time, or its words would be searched for in replies from before they were said. Oldest first,
    # since a word that two memories share is private only once the echoes of the first have been cut.
    for memory_id in sorted(quotes_by_memory, key=lambda each: quotes_by_memory[each]):
        for turn_id in _echoes(db, targets, memory_id, quotes_by_memory[memory_id], retellings):
            cut(turn_id, whole=True)
    return targets


def _is_also_a_word(db: Connection, name: str) -> bool:
    """Tell whether a name is an ordinary word too, as Bill is if a message with capitals in it has "the bill"."""
    if not content_terms(name) or name.lower() in MONTHS:
        return True
    as_word = re.compile(rf"(?<!\w){re.escape(name.lower())}(?!\w)")
    texts = db.scalars(
        select(turns.c.text).where(among(turns.c.id, keywords.TURNS.ids_with_all(db, terms(name))))
    ).all()
    return name != name.lower() and any(as_word.search(text) and text != text.lower() for text in texts)


def _cut_where_capitalised(db: Connection, targets: Targets, name: str, erasure: str, scans: Scans) -> None:
    """Target each turn that has the name with its capital, other than as the first word of a sentence."""
    written = re.compile(rf"[\w,] {re.escape(name)}(?!\w)")
    having = select(*turns.c["id", "text", "at"]).where(func.instr(turns.c.text, name) > 0)
    for turn_id, text, at in scans.matching(db, f"turns with {name}", turns, having):
        if written.search(targets.turns.get(turn_id, text) or ""):
            targets.turns[turn_id] = None
            targets.cuts.append(Tombstone("turn", targets.forgotten.hashes.of_turn(text, at), erasure))


def by_person(db: Connection, person_id: int, erasure: str, scans: Scans) -> Targets:
    """Target every memory that was ever about someone, and each name of theirs that nobody else has."""
    directory = people.directory(db)
    person = directory.require(person_id)
    ids = directory.memory_ids(db, person.id) | people.taken_back_about(db, person.id)
    unshared = directory.unshared_names(person.id)
    ordinary = [name for name in unshared if _is_also_a_word(db, name)]
    targets = by_memories(
        db, sorted(ids), erasure, scans, [name for name in unshared if name not in ordinary]
    )
    for name in directory.names[person.id]:
        if name in ordinary:
            if name.lower() not in MONTHS:
                _cut_where_capitalised(db, targets, name, erasure, scans)
            targets.notices.append(
                f'"{name.lower()}" is also an ordinary word, so it stays where it may be that.'
            )
        elif name not in unshared:
            targets.notices.append(
                f"Someone else is called {name} too, so their memories and other messages with that word stay. "
                "If they are one person, merge them first."
            )
    targets.notices.append(
        "A message that has no name of theirs, and led to no memory, stays. `clanka forget SOUL PHRASE` erases one."
    )
    return targets


def by_tombstones(db: Connection, stones: Sequence[Tombstone]) -> Targets:
    """Find, in a backup, the targets of the erasures that were made after it was taken."""
    targets = Targets(Forgotten(db, stones))
    hashes = targets.forgotten.hashes
    cuts = {stone.digest: stone.spans for stone in stones if stone.kind == "turn"}
    for turn_id, text, at in db.execute(select(turns.c.id, turns.c.text, turns.c.at)):
        left = text
        for _ in cuts:  # One turn may have been cut several times.
            if left is None or (digest := hashes.of_turn(left, at)) not in cuts:
                break
            left = _cut(left, cuts[digest])
        if left is None or left != text or targets.forgotten.occurs_in(text):
            targets.turns[turn_id] = None if targets.forgotten.occurs_in(left) else left
    kinds = {stone.digest: stone.kind for stone in stones}
    for memory_id, at in db.execute(select(memories.c.id, memories.c.valid_from)):
        if kind := kinds.get(hashes.of_memory(memory_id, at)):
            targets.memories.add(memory_id)
            if kind == "unwanted":
                targets.named_memories.add(memory_id)
    return targets
