"""Plans an erasure by finding everything that holds the target words or was made from them."""

import json
from dataclasses import dataclass, field

from sqlalchemy import Connection, Table, func, or_, select

from clankad.doctor.erasure.scans import Scans
from clankad.doctor.erasure.targets import Targets
from clankad.memory import entities, remaining_quotes, snapshots, summaries, vault_state
from clankad.memory.chats import DEFAULT_CHAT, OWN_STORE
from clankad.memory.pictures import CAPTION_SPEAKER
from clankad.memory.snapshots import Snapshot
from clankad.memory.write_log import Write
from clankad.text.words import content_terms, terms
from clankad.vault import schema
from clankad.vault.schema import among, conversations, evidence, memories, pictures, recalls, turns, writes

_OLD_WRAPPER = "The user said:"  # Format 1 put it ahead of a quote.
_FRAMING = content_terms(f"{_OLD_WRAPPER} asked, promised, correcting")
_HAS_OWN_NAME = conversations.c.chat.is_distinct_from(DEFAULT_CHAT) & (conversations.c.key != "(owner)")
_LABELS = (
    (conversations, ("key", "chat", "project"), _HAS_OWN_NAME),
    (conversations, ("title",), conversations.c.id > 0),
    (schema.stores, ("name",), schema.stores.c.id != OWN_STORE),
    (schema.roleplays, ("name", "world"), schema.roleplays.c.id > 0),
    (schema.batch_files, ("name",), schema.batch_files.c.id > 0),
)


@dataclass
class Plan:
    targets: Targets
    scans: Scans
    original_texts: dict[int, str] = field(default_factory=dict)  # Of the target turns, before the erasure.
    erased: dict[int, Snapshot] = field(default_factory=dict)
    trimmed: list[int] = field(default_factory=list)  # Memories that lose a source, or some history.
    fragments: list[int] = field(default_factory=list)
    mood_reasons: list[str] = field(default_factory=list)  # The reasons given for moods.
    # The ids of the log's entries for those fragments and moods, and for refused proposals.
    fragment_entries: list[int] = field(default_factory=list)
    mood_entries: list[int] = field(default_factory=list)
    refusals: list[int] = field(default_factory=list)
    label_entries: list[Write] = field(default_factory=list)  # Those that may hold a name or a title.
    labels: list[tuple[Table, str, str]] = field(default_factory=list)  # A table, a column and a value in it.
    personas: list[int] = field(default_factory=list)
    reminders: dict[int, str] = field(default_factory=dict)  # Their texts, by id.
    pictures: dict[int, bytes] = field(default_factory=dict)  # Their digests, by message id.
    summaries: list[str] = field(default_factory=list)  # Their periods.

    def quote_survives(self, turn_id: int, quote: str) -> bool:
        """Whether the quote will still be in that turn after the erasure."""
        return turn_id not in self.targets.turns or quote in (self.targets.turns[turn_id] or "\0")

    def remainder_of(self, db: Connection, memory: Snapshot | None) -> Snapshot | None:
        """Return what may remain of a current or a past snapshot of a memory, or None if nothing may."""
        if memory is None or memory["id"] in self.targets.memories or memory["id"] in self.erased:
            return None
        cites_target = any(each["turn"] in self.targets.turns for each in memory["evidence"])
        if memory["kind"] == "episode" and cites_target:
            return None  # A diary may retell any part of its turns, quoted or not.
        kept = [each for each in memory["evidence"] if self.quote_survives(each["turn"], each["quote"])]
        ended = None if memory["supersedes_id"] in self.erased else memory["supersedes_id"]
        # The owner may have given a name that the text doesn't have.
        about = entities.without_words(
            entities.from_stored(memory["entities"]), self.targets.forgotten.occurs_in
        )
        left = memory | {"supersedes_id": ended, "entities": entities.to_stored(about)}
        has_phrase = any(
            self.contains_phrase(memory[name], memory["form"]) for name in ("text", "first_text")
        )
        return remaining_quotes.with_only(db, left, kept, must_reword=has_phrase)

    def contains_phrase(self, text: str | None, form: str) -> bool:
        """Whether a memory's text holds a target phrase. Nobody said a wrapper's words, so there the quotes decide."""
        return form != "wrapped" and self.targets.forgotten.occurs_in(text)


def _has_name(plan: Plan, stored: str | None) -> bool:
    found = entities.from_stored(json.loads(stored or "[]"))
    return entities.without_words(found, plan.targets.forgotten.occurs_in) != found


def _affected_memories(db: Connection, plan: Plan) -> list[int]:
    """Return the ids of the memories that cite the target turns or hold the phrases, or ever did."""
    targets, scans, of_memories = plan.targets, plan.scans, writes.c.memory_id.is_not(None)
    cited = func.json_each(writes.c.after, "$.evidence").table_valued("value", joins_implicitly=True)
    cited_turn = func.json_extract(cited.c.value, "$.turn")
    entries = select(writes.c.id, writes.c.memory_id).where(of_memories)
    found = scans.matching(db, "citing", writes, entries.where(among(cited_turn, targets.turns)))
    ids = {*targets.memories, *(entry.memory_id for entry in found)}
    ids.update(db.scalars(select(evidence.c.memory_id).where(among(evidence.c.turn_id, targets.turns))))
    if targets.forgotten.has_phrases:
        texts = select(*memories.c["id", "text", "form"])
        found = scans.matching(db, "memories", memories, texts, lambda row: plan.contains_phrase(*row[1:]))
        ids.update(memory.id for memory in found)
        logged = entries.add_columns(
            *(writes.c.after[name].as_string() for name in ("text", "form", "entities"))
        )
        found = scans.matching(
            db,
            "wordings",
            writes,
            logged,
            lambda row: plan.contains_phrase(*row[2:4]) or _has_name(plan, row[4]),
        )
        ids.update(entry.memory_id for entry in found)
    return sorted(ids)


def _find_memories(db: Connection, plan: Plan) -> None:
    touched = {memory_id: snapshots.take(db, memory_id) for memory_id in _affected_memories(db, plan)}
    plan.erased = {memory_id: now for memory_id, now in touched.items() if plan.remainder_of(db, now) is None}
    successors = db.scalars(select(memories.c.id).where(among(memories.c.supersedes_id, plan.erased)))
    plan.trimmed = sorted({*touched, *successors} - plan.erased.keys())


def _erased_terms(plan: Plan) -> set[str]:
    """Return the terms that the target turns lose, apart from those of small talk."""
    lost: set[str] = set()
    for turn_id, text in plan.original_texts.items():
        lost |= plan.scans.content_terms(text) - plan.scans.content_terms(plan.targets.turns[turn_id] or "")
    return lost


def _find_refusals(db: Connection, plan: Plan) -> None:
    """Find the refused proposals to erase. They can be in any words, so one erased term in common is enough."""
    targets, gone = plan.targets, _erased_terms(plan)
    gone |= content_terms(" ".join(memory["text"] for memory in plan.erased.values())) - _FRAMING

    def is_erased(write: Write) -> bool:
        proposal = write.after or {}
        text = " ".join(value for name, value in proposal.items() if name in ("quote", "note", "text"))
        has_phrase = targets.forgotten.occurs_in(f"{text} {write.reason}")
        return write.turn_id in targets.turns or has_phrase or not gone.isdisjoint(terms(text))

    plan.refusals = [write.id for write in plan.scans.log_entries(db, ("refuse",), is_erased)]


def _find_pictures(db: Connection, plan: Plan) -> None:
    """Find the pictures to erase. A picture, its copies and their captions go together, and with its message."""
    targeted, forgotten = plan.targets.turns, plan.targets.forgotten
    is_caption = (turns.c.role == "other") & (turns.c.speaker == CAPTION_SPEAKER)  # An imported one too.
    captions = select(turns.c.id, turns.c.parent_id).where(turns.c.parent_id.in_(select(pictures.c.turn_id)))
    caption_of = {message: caption for caption, message in db.execute(captions.where(is_caption))}
    digests = dict(db.execute(select(pictures.c.turn_id, pictures.c.digest)).all())
    named = {each for each in digests if targeted.get(each, "") is None or caption_of.get(each) in targeted}
    # A deleted chat takes its own pictures only, since their content is not the target.
    unwanted = set() if plan.targets.whole_conversations else {digests[each] for each in named}
    for message, digest in digests.items():
        if message in named or digest in unwanted or forgotten.blocks_picture(digest):
            plan.pictures[message] = digest
            if message in caption_of:
                targeted[caption_of[message]] = None


def _find_unprompted(db: Connection, plan: Plan) -> bool:
    """Add the unprompted messages whose sources are erased, as they only reword those. Return whether any were."""
    sourced = among(recalls.c.turn_id, plan.targets.turns) | among(recalls.c.memory_id, plan.erased)
    unprompted = select(turns.c.id).where(turns.c.unprompted.is_not(None))
    query = select(recalls.c.for_turn_id).where(sourced, recalls.c.for_turn_id.in_(unprompted))
    found = db.scalars(query).all()
    plan.targets.turns |= dict.fromkeys(found)
    return bool(found)


def _find_reminders(db: Connection, plan: Plan) -> None:
    """Find the reminders to erase. One may have taken words from the turns just before the request for it."""
    targets, gone = plan.targets, _erased_terms(plan)
    for row in db.execute(select(schema.reminders)):
        borrowed = content_terms(row.text) - content_terms(row.quote or row.text)
        if row.turn_id in targets.turns or targets.forgotten.occurs_in(row.text) or borrowed & gone:
            plan.reminders[row.id] = row.text
            logged = select(writes.c.id, writes.c.turn_id).where(
                writes.c.actor == "reminder", writes.c.after["reminder"].as_integer() == row.id
            )
            given = [entry.turn_id for entry in plan.scans.matching(db, f"reminder {row.id}", writes, logged)]
            targets.turns |= dict.fromkeys(db.scalars(select(turns.c.id).where(among(turns.c.id, given))))


def _read_turns(db: Connection, plan: Plan) -> None:
    if not plan.targets.whole_conversations:
        texts = select(turns.c.id, turns.c.text).where(among(turns.c.id, plan.targets.turns))
        plan.original_texts = dict(db.execute(texts).all())


def _find_fragments(db: Connection, plan: Plan) -> None:
    entries = plan.scans.log_entries(db, ("fragment",))
    kept = [write.after for write in entries if write.after]
    plan.fragments = sorted(
        {each["id"] for each in kept if not plan.quote_survives(each["turn"], each["text"])}
    )
    plan.fragment_entries = [
        write.id for write in entries if (write.after or write.before or {}).get("id") in plan.fragments
    ]


def _find_mood_reasons(db: Connection, plan: Plan) -> None:
    targets, moods = plan.targets, schema.moods
    found = plan.scans.matching(
        db,
        "moods",
        moods,
        select(*moods.c["id", "why", "turn_id"]).where(moods.c.why != ""),
        lambda row: (
            row.turn_id in targets.turns or targets.forgotten.occurs_in(row.why.removeprefix(_OLD_WRAPPER))
        ),
    )
    plan.mood_reasons = sorted({row.why for row in found})
    if plan.mood_reasons:
        sides = (
            among(side["why"].as_string(), plan.mood_reasons) for side in (writes.c.before, writes.c.after)
        )
        logged = select(writes.c.id).where(writes.c.action == "mood", or_(*sides))
        plan.mood_entries = [entry.id for entry in plan.scans.matching(db, "mood entries", writes, logged)]


def _find_labels(db: Connection, plan: Plan) -> None:
    holds = plan.targets.forgotten.occurs_in
    for table, names, which in _LABELS:  # These can be renamed, so they are read whole each time.
        for name in names:
            values = db.scalars(select(table.c[name]).where(which, table.c[name].is_not(None)).distinct())
            plan.labels += [(table, name, value) for value in values if holds(value)]
    imported = select(*turns.c["id", "speaker", "source_id"]).where(turns.c.batch_id + 0 > 0)
    found = plan.scans.matching(db, "speakers", turns, imported, lambda row: holds(row[1]) or holds(row[2]))
    for name in ("speaker", "source_id"):
        values_found = dict.fromkeys(getattr(row, name) for row in found)
        plan.labels += [(turns, name, value) for value in values_found if holds(value)]
    plan.label_entries = plan.scans.log_entries(db, ("store", "relabel", "roleplay"))


def plan_erasure(db: Connection, targets: Targets, scans: Scans) -> Plan:
    plan, holds = Plan(targets, scans), targets.forgotten.occurs_in
    _find_pictures(db, plan)
    _read_turns(db, plan)
    _find_reminders(db, plan)
    _find_memories(db, plan)
    if _find_unprompted(db, plan):
        _find_memories(db, plan)  # A note or a diary may cite those.
    _read_turns(db, plan)
    _find_refusals(db, plan)
    holding = (period for period, text in summaries.texts_by_period(db).items() if holds(text))
    plan.summaries = sorted({*summaries.made_from(db, plan.erased), *holding})
    _find_fragments(db, plan)
    _find_mood_reasons(db, plan)
    if targets.forgotten.has_phrases:
        _find_labels(db, plan)
    if current_persona := vault_state.persona(db):
        rows = db.execute(select(schema.personas))
        plan.personas = [row.id for row in rows if holds(row.text) and row.id != current_persona.id]
    return plan
