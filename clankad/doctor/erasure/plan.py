"""Everything that holds the sought words, or was made from them."""

from dataclasses import dataclass, field

from sqlalchemy import Connection, Table, func, select

from clankad.doctor.erasure.targets import Targets
from clankad.memory import remaining_quotes, snapshots, vault_state, write_log
from clankad.memory.chats import DEFAULT_CHAT, OWN_STORE
from clankad.memory.pictures import CAPTION_SPEAKER
from clankad.memory.snapshots import Snapshot
from clankad.text.words import telling, terms
from clankad.vault.schema import (
    among,
    batch_files,
    conversations,
    evidence,
    memories,
    moods,
    personas,
    pictures,
    recalls,
    reminders,
    stores,
    turns,
    writes,
)

_OLD_WRAPPER = "The user said:"  # Format 1 put it ahead of a quote.
_FRAMING = telling(f"{_OLD_WRAPPER} asked, promised, correcting")
_LABELS = (
    (
        conversations,
        ("key", "chat", "project"),
        conversations.c.chat.is_distinct_from(DEFAULT_CHAT) & (conversations.c.key != "(owner)"),
    ),
    (conversations, ("title",), conversations.c.id > 0),
    (turns, ("speaker", "source_id"), turns.c.batch_id > 0),
    (stores, ("name",), stores.c.id != OWN_STORE),
    (batch_files, ("name",), batch_files.c.id > 0),
)


@dataclass
class Plan:
    targets: Targets
    said: dict[int, str] = field(default_factory=dict)  # The sought turns, as they still are.
    erased: dict[int, Snapshot] = field(default_factory=dict)
    trimmed: list[int] = field(default_factory=list)  # Memories that lose a source, or some history.
    fragments: list[int] = field(default_factory=list)
    reasons: list[str] = field(default_factory=list)  # Of moods.
    refusals: list[int] = field(default_factory=list)
    labels: list[tuple[Table, str, str]] = field(default_factory=list)  # A table, a column and a value in it.
    personas: list[int] = field(default_factory=list)
    reminders: dict[int, str] = field(default_factory=dict)  # With their texts.
    pictures: dict[int, bytes] = field(default_factory=dict)  # Their digests, by their messages.

    def still_said(self, turn_id: int, quote: str) -> bool:
        return turn_id not in self.targets.turns or quote in (self.targets.turns[turn_id] or "\0")

    def left_of(self, db: Connection, memory: Snapshot | None) -> Snapshot | None:
        """What may stay of a memory, as it is or as it once was."""
        if memory is None or memory["id"] in self.targets.memories or memory["id"] in self.erased:
            return None
        if self.is_in(memory["text"], memory["form"]) or self.is_in(memory["first_text"], memory["form"]):
            return None
        if memory["kind"] == "episode" and any(
            each["turn"] in self.targets.turns for each in memory["evidence"]
        ):
            return None  # It may retell any part of them, quoted or not.
        kept = [each for each in memory["evidence"] if self.still_said(each["turn"], each["quote"])]
        ended = None if memory["supersedes_id"] in self.erased else memory["supersedes_id"]
        return remaining_quotes.with_only(db, memory | {"supersedes_id": ended}, kept)

    def is_in(self, text: str | None, form: str) -> bool:
        """Whether a memory's text holds a sought phrase. A wrapper is nobody's words, so there the quotes decide."""
        return form != "wrapped" and self.targets.forgotten.holds(text)


def _touched(db: Connection, plan: Plan) -> list[int]:
    """The memories that cite the turns or hold the phrases, or ever did."""
    targets = plan.targets
    cited = func.json_each(writes.c.after, "$.evidence").table_valued("value", joins_implicitly=True)
    of_memories = writes.c.memory_id.is_not(None)
    citing = (
        select(evidence.c.memory_id)
        .where(among(evidence.c.turn_id, targets.turns))
        .union(
            select(writes.c.memory_id).where(
                of_memories, among(func.json_extract(cited.c.value, "$.turn"), targets.turns)
            )
        )
    )
    logged = select(writes.c.memory_id, *(writes.c.after[name].as_string() for name in ("text", "form")))
    texts = select(*memories.c["id", "text", "form"]).union(logged.where(of_memories))
    holding = (memory_id for memory_id, text, form in db.execute(texts) if plan.is_in(text, form))
    return sorted({*targets.memories, *db.scalars(citing), *holding})


def _find_memories(db: Connection, plan: Plan) -> None:
    touched = {memory_id: snapshots.of(db, memory_id) for memory_id in _touched(db, plan)}
    plan.erased = {memory_id: now for memory_id, now in touched.items() if plan.left_of(db, now) is None}
    successors = db.scalars(select(memories.c.id).where(among(memories.c.supersedes_id, plan.erased)))
    plan.trimmed = sorted({*touched, *successors} - plan.erased.keys())


def _find_refusals(db: Connection, plan: Plan) -> None:
    """A refused proposal can be in any words, so one telling word in common is enough."""
    targets = plan.targets
    gone = {
        term
        for turn_id, text in plan.said.items()
        for term in telling(text) - telling(targets.turns[turn_id] or "")
    }
    gone |= telling(" ".join(memory["text"] for memory in plan.erased.values())) - _FRAMING
    for write in write_log.where(db, writes.c.action == "refuse"):
        text = " ".join(
            value for name, value in (write.after or {}).items() if name in ("quote", "note", "text")
        )
        if (
            write.turn_id in targets.turns
            or targets.forgotten.holds(f"{text} {write.reason}")
            or gone.intersection(terms(text))
        ):
            plan.refusals.append(write.id)


def _find_pictures(db: Connection, plan: Plan) -> None:
    """A picture, its copies and their captions go together, and all go with its message."""
    targets, forgotten = plan.targets.turns, plan.targets.forgotten
    is_caption = (turns.c.role == "other") & (turns.c.speaker == CAPTION_SPEAKER)  # An imported one too.
    captions = select(turns.c.id, turns.c.parent_id).join(pictures, pictures.c.turn_id == turns.c.parent_id)
    caption_of = {message: caption for caption, message in db.execute(captions.where(is_caption))}
    digests = dict(db.execute(select(pictures.c.turn_id, pictures.c.digest)).all())
    named = {each for each in digests if targets.get(each, "") is None or caption_of.get(each) in targets}
    # A deleted chat takes its own pictures only, since it is not their content that is sought.
    unwanted = set() if plan.targets.wholesale else {digests[each] for each in named}
    for message, digest in digests.items():
        if message in named or digest in unwanted or forgotten.bars_picture(digest):
            plan.pictures[message] = digest
            targets |= {caption_of[message]: None} if message in caption_of else {}


def _find_written_first(db: Connection, plan: Plan) -> bool:
    """A message that the companion wrote first is made of its sources alone, in any words."""
    sourced = among(recalls.c.turn_id, plan.targets.turns) | among(recalls.c.memory_id, plan.erased)
    written = select(turns.c.id).where(turns.c.unprompted.is_not(None))
    found = db.scalars(select(recalls.c.for_turn_id).where(sourced, recalls.c.for_turn_id.in_(written))).all()
    plan.targets.turns |= dict.fromkeys(found)
    return bool(found)


def _find_reminders(db: Connection, plan: Plan) -> None:
    """Its text may have taken words from what was said just before the message that asked for it."""
    targets = plan.targets
    gone = {
        term
        for turn, text in plan.said.items()
        for term in telling(text) - telling(targets.turns[turn] or "")
    }
    for row in db.execute(select(reminders)):
        borrowed = telling(row.text) - telling(row.quote or row.text)
        if row.turn_id in targets.turns or targets.forgotten.holds(row.text) or borrowed & gone:
            plan.reminders[row.id] = row.text
            given = select(writes.c.turn_id).where(
                writes.c.actor == "reminder", writes.c.after["reminder"].as_integer() == row.id
            )
            targets.turns |= dict.fromkeys(db.scalars(select(turns.c.id).where(turns.c.id.in_(given))))


def _read_turns(db: Connection, plan: Plan) -> None:
    if not plan.targets.wholesale:
        said = select(turns.c.id, turns.c.text).where(among(turns.c.id, plan.targets.turns))
        plan.said = dict(db.execute(said).all())


def draw_up(db: Connection, targets: Targets) -> Plan:
    plan, holds = Plan(targets), targets.forgotten.holds
    _find_pictures(db, plan)
    _read_turns(db, plan)
    _find_reminders(db, plan)
    _find_memories(db, plan)
    if _find_written_first(db, plan):
        _find_memories(db, plan)  # A note or a diary may cite those.
    _read_turns(db, plan)
    _find_refusals(db, plan)
    dreamt = [write.after for write in write_log.where(db, writes.c.action == "fragment") if write.after]
    plan.fragments = sorted(
        {each["id"] for each in dreamt if not plan.still_said(each["turn"], each["text"])}
    )
    felt = db.execute(select(moods.c.why, moods.c.turn_id).where(moods.c.why != ""))
    plan.reasons = sorted(
        {why for why, turn_id in felt if turn_id in targets.turns or holds(why.removeprefix(_OLD_WRAPPER))}
    )
    for table, names, which in _LABELS:
        for name in names:
            values = db.scalars(select(table.c[name]).where(which, table.c[name].is_not(None)).distinct())
            plan.labels += [(table, name, value) for value in values if holds(value)]
    settled = vault_state.persona(db)
    plan.personas = [
        row.id for row in db.execute(select(personas)) if holds(row.text) and settled and row.id != settled.id
    ]
    return plan
