"""Searches the archive for a reply, and words the results as quotations for the model."""

from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from sqlalchemy import Connection

from clankad.conversation import search_intent
from clankad.conversation.recall_text import outdated_note, quotation
from clankad.conversation.reply_instructions import cue_text
from clankad.conversation.search_intent import SearchIntent
from clankad.conversation.system_prompt import indexes_that_fit
from clankad.memory import chats, stores, transcript, turn_queries
from clankad.memory.transcript import Turn
from clankad.recall.outdated import OutdatedWords
from clankad.recall.search import Hit, Search
from clankad.recall.selection import MIN_SHARE_OF_BEST, search_archive
from clankad.text.tokens import estimate
from clankad.text.words import one_line, words

MAX_RESULTS, RESULTS_WITH_REPLY = 6, 3


@dataclass(frozen=True)
class ArchiveResults:
    text: str
    hits: list[Hit] = field(default_factory=list)
    searched: str = ""  # Where, if the user asked for it.

    @property
    def notices(self) -> list[str]:
        """Report the search to the user from code, since a small model may deny what it was shown."""
        if not self.searched:
            return []
        turns = [hit.item for hit in self.hits[:RESULTS_WITH_REPLY] if isinstance(hit.item, Turn)]
        found = [quotation(turn, "") for turn in turns]
        return [f"It searched {self.searched}, and found{':' if found else ' nothing.'}", *found]


def _where(intent: SearchIntent) -> str:
    since, until = intent.within.since, intent.within.until
    return (
        (f"the {one_line(intent.store)} archive" if intent.store else "the archive")
        + (f" from {since:%Y-%m-%d}" if since else "")
        + (f" up to {until - timedelta(seconds=1):%Y-%m-%d}" if until else "")
    )


def _candidates(db: Connection, search: Search, intent: SearchIntent, skip: list[int]) -> list[Hit]:
    """Search for the topic. With no topic, return the user's most personal turns of the period."""
    if intent.topic:
        return search_archive(search, intent.topic, 3 * MAX_RESULTS, intent.within, skip)
    within, most = intent.within, 2 * MAX_RESULTS
    found = turn_queries.most_personal(db, search.stores_in(within), within.since, within.until, most)
    return [Hit(turn, 1, {}) for turn in found]


def _with_changes_marked(db: Connection, hits: list[Hit]) -> list[Hit]:
    """Mark the hits that have become untrue since, and leave out what was taken back."""
    outdated = OutdatedWords(db, [hit.item for hit in hits])
    marked = [
        replace(hit, item=outdated.corrected(hit.item), changed_on=outdated.changed_on(hit.item))
        for hit in hits
        if isinstance(hit.item, Turn)
    ]
    return [hit for hit in marked if words(hit.item.text)]


def _hits(db: Connection, search: Search, intent: SearchIntent, now: datetime, skip: list[int]) -> list[Hit]:
    hits = _candidates(db, search, intent, skip)
    notes, all_stores = chats.owners_notes(db), stores.list_all(db)

    def asks_to_search(turn: Turn | None) -> bool:
        """Tell whether the turn asked for a search. Such a turn matches best, and its reply only repeats results."""
        if turn is None or turn.role != "user" or turn.batch is not None:
            return False
        return search_intent.is_only_a_search(turn.text, all_stores, now, search.name)

    def is_result(turn: Turn) -> bool:
        question = transcript.get(db, turn.parent_id) if turn.role == "assistant" else turn
        if asks_to_search(question) or turn.retells_a_story:
            return False
        return not (turn.id in skip or (notes and turn.conversation_id == notes.id))

    relevant = [hit for hit in hits if hit.relevance >= search.settings.min_relevance]
    strong = [hit for hit in relevant if not hit.only_by_neighbours]
    strong = [hit for hit in strong if isinstance(hit.item, Turn) and is_result(hit.item)]
    best = [hit for hit in strong[:MAX_RESULTS] if hit.score >= MIN_SHARE_OF_BEST**2 * strong[0].score]
    found: dict[int, Hit] = {}
    for index, hit in enumerate(best):
        found.setdefault(hit.item.id, hit)
        if index < RESULTS_WITH_REPLY and isinstance(hit.item, Turn):
            # What was decided is often in the next turn, which need not name its subject again.
            for turn in transcript.neighbours(db, hit.item, 0, 1)[1]:
                if is_result(turn) and intent.within.includes(turn.at):
                    found.setdefault(turn.id, Hit(turn, hit.relevance, hit.factors, only_by_neighbours=True))
    return _with_changes_marked(db, list(found.values()))


def search_for_reply(
    db: Connection, search: Search, intent: SearchIntent, now: datetime, skip: list[int], room: int
) -> ArchiveResults:
    """Search, and word the results in `room` tokens. Only a `is_casual` search that finds nothing gives no text."""
    if intent.store and not intent.within.store:
        names = ", ".join(each.name for each in stores.list_all(db))
        return ArchiveResults(cue_text("no_store", store=intent.store, stores=names))
    if not (intent.topic or intent.has_period):
        return ArchiveResults(cue_text("search_what"))
    hits = _hits(db, search, intent, now, skip)
    lines = [
        quotation(hit.item, intent.topic) + outdated_note(hit) for hit in hits if isinstance(hit.item, Turn)
    ]
    opening = cue_text("found")
    closing = "" if intent.is_casual else cue_text("answer_from")
    if not (fitting := indexes_that_fit(lines, room - estimate(opening + closing))):
        if intent.is_casual or hits:
            return ArchiveResults("" if intent.is_casual else cue_text("no_room"))
        return ArchiveResults(cue_text("not_found", where=_where(intent)), searched=_where(intent))
    return ArchiveResults(
        opening + "".join(f" {lines[index]}" for index in fitting) + closing,
        [hits[index] for index in fitting],
        "" if intent.is_casual else _where(intent),
    )
