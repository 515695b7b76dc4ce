"""The companion reaches into its archive, and is shown what it finds as quotations."""

from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from sqlalchemy import Connection

from clankad.conversation import search_intent
from clankad.conversation.recall_text import change_in, quotation
from clankad.conversation.reply_instructions import cue
from clankad.conversation.search_intent import SearchIntent
from clankad.conversation.system_prompt import within as fitting
from clankad.memory import chats, stores, transcript, turn_queries
from clankad.memory.transcript import Turn
from clankad.recall.outdated import Outdated
from clankad.recall.search import Hit, Search
from clankad.recall.selection import SHARE_OF_BEST, search_archive
from clankad.text.tokens import estimate
from clankad.text.words import one_line, words

RESULTS, WITH_THEIR_REPLY = 6, 3


@dataclass(frozen=True)
class ArchiveResults:
    text: str
    hits: list[Hit] = field(default_factory=list)
    searched: str = ""  # Where, if the user asked for it.

    @property
    def notices(self) -> list[str]:
        """From code, since a small model may deny what it was shown."""
        found = [
            quotation(hit.item, "") for hit in self.hits[:WITH_THEIR_REPLY] if isinstance(hit.item, Turn)
        ]
        return [f"It searched {self.searched}, and found{':' if found else ' nothing.'}", *found] * bool(
            self.searched
        )


def _where(intent: SearchIntent) -> str:
    since, until = intent.within.since, intent.within.until and intent.within.until - timedelta(seconds=1)
    return (
        (f"the {one_line(intent.store)} archive" if intent.store else "the archive")
        + (f" from {since:%Y-%m-%d}" if since else "")
        + (f" up to {until:%Y-%m-%d}" if until else "")
    )


def _said_then(db: Connection, search: Search, intent: SearchIntent) -> list[Hit]:
    """With no topic, what the user told most about themselves."""
    within = intent.within
    found = turn_queries.most_personal(db, search.stores_in(within), within.since, within.until, 2 * RESULTS)
    return [Hit(turn, 1, {}) for turn in found]


def _marked(db: Connection, hits: list[Hit]) -> list[Hit]:
    """A search of the past shows what has changed since, and says so. It leaves out what was taken back."""
    outdated = Outdated(db, [hit.item for hit in hits])
    marked = [
        replace(hit, item=outdated.corrected(hit.item), changed_on=outdated.changed_on(hit.item))
        for hit in hits
        if isinstance(hit.item, Turn)
    ]
    return [hit for hit in marked if words(hit.item.text)]


def _found(db: Connection, search: Search, intent: SearchIntent, now: datetime, skip: list[int]) -> list[Hit]:
    hits = (
        search_archive(search, intent.topic, 3 * RESULTS, intent.within, skip)
        if intent.topic
        else _said_then(db, search, intent)
    )
    notes, known = chats.owners_notes(db), stores.listed(db)

    def is_asking(turn: Turn | None) -> bool:
        """An earlier search matches best, and its reply only repeats what it found."""
        if turn is None or turn.role != "user" or turn.batch is not None:
            return False
        return search_intent.is_bare(turn.text, known, now, search.name)

    def tells(turn: Turn) -> bool:
        asked = is_asking(turn) or (
            turn.role == "assistant" and is_asking(transcript.one(db, turn.parent_id))
        )
        return not (asked or turn.id in skip or (notes and turn.conversation_id == notes.id))

    strong = [hit for hit in hits if hit.relevance >= search.settings.min_relevance and not hit.borrowed]
    strong = [hit for hit in strong if isinstance(hit.item, Turn) and tells(hit.item)]
    found: dict[int, Hit] = {}
    for place, hit in enumerate(
        hit for hit in strong[:RESULTS] if hit.score >= SHARE_OF_BEST**2 * strong[0].score
    ):
        found.setdefault(hit.item.id, hit)
        # What was decided is often in the next turn, which need not name its subject again.
        following = (
            transcript.beside(db, hit.item, 0, 1)[1]
            if place < WITH_THEIR_REPLY and isinstance(hit.item, Turn)
            else []
        )
        for turn in (turn for turn in following if tells(turn) and intent.within.holds(turn.at)):
            found.setdefault(turn.id, Hit(turn, hit.relevance, hit.factors, borrowed=True))
    return _marked(db, list(found.values()))


def search_for_reply(
    db: Connection, search: Search, intent: SearchIntent, now: datetime, skip: list[int], room: int
) -> ArchiveResults:
    """`room` is in tokens. Only a passing wish that finds nothing goes unmentioned."""
    if intent.store and not intent.within.store:
        return ArchiveResults(
            cue("no_store", store=intent.store, stores=", ".join(each.name for each in stores.listed(db)))
        )
    if not (intent.topic or intent.is_timed):
        return ArchiveResults(cue("search_what"))
    hits = _found(db, search, intent, now, skip)
    lines = [quotation(hit.item, intent.topic) + change_in(hit) for hit in hits if isinstance(hit.item, Turn)]
    opening, closing = (
        cue("found"),
        cue("answer_from") * (not intent.passing),
    )
    if not (places := fitting(lines, room - estimate(opening + closing))):
        if intent.passing or hits:
            return ArchiveResults("" if intent.passing else cue("no_room"))
        return ArchiveResults(cue("not_found", where=_where(intent)), searched=_where(intent))
    return ArchiveResults(
        opening + "".join(f" {lines[place]}" for place in places) + closing,
        [hits[place] for place in places],
        _where(intent) * (not intent.passing),
    )
