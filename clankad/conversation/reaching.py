"""The companion reaches into its archive, and is shown what it finds as quotations."""

from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from sqlalchemy import Connection, false

from clankad.conversation import wishes
from clankad.conversation.directions import cue
from clankad.conversation.lines import change_in, quotation
from clankad.conversation.opening import within as fitting
from clankad.conversation.wishes import Wish
from clankad.memory import chats, stores, transcript
from clankad.memory.transcript import Turn
from clankad.recall.choose import SHARE_OF_BEST, search_archive
from clankad.recall.outdated import Outdated
from clankad.recall.search import Hit, Search
from clankad.text.tokens import estimate
from clankad.text.words import one_line, words
from clankad.vault.schema import among, turns

RESULTS, WITH_THEIR_REPLY = 6, 3


@dataclass(frozen=True)
class Reached:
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


def _where(wish: Wish) -> str:
    since, until = wish.within.since, wish.within.until and wish.within.until - timedelta(seconds=1)
    return (
        (f"the {one_line(wish.store)} archive" if wish.store else "the archive")
        + (f" from {since:%Y-%m-%d}" if since else "")
        + (f" up to {until:%Y-%m-%d}" if until else "")
    )


def _said_then(db: Connection, search: Search, wish: Wish) -> list[Hit]:
    """With no topic, what the user told most about themselves."""
    within = wish.within
    conditions = [
        among(turns.c.store_id, search.stores_in(within)),
        turns.c.muted == false(),
        turns.c.role != "assistant",
        *([turns.c.at >= within.since] if within.since else []),
        *([turns.c.at < within.until] if within.until else []),
    ]
    best = turns.c.telling.desc(), turns.c.term_count.desc()
    return [Hit(turn, 1, {}) for turn in transcript.live(db, *conditions, by=best, limit=2 * RESULTS)]


def _marked(db: Connection, hits: list[Hit]) -> list[Hit]:
    """A search of the past shows what has changed since, and says so. It leaves out what was taken back."""
    outdated = Outdated(db, [hit.item for hit in hits])
    marked = [
        replace(hit, item=outdated.corrected(hit.item), changed_on=outdated.changed_on(hit.item))
        for hit in hits
        if isinstance(hit.item, Turn)
    ]
    return [hit for hit in marked if words(hit.item.text)]


def _found(db: Connection, search: Search, wish: Wish, now: datetime, skip: list[int]) -> list[Hit]:
    hits = (
        search_archive(search, wish.topic, 3 * RESULTS, wish.within, skip)
        if wish.topic
        else _said_then(db, search, wish)
    )
    notes, known = chats.owners_notes(db), stores.listed(db)

    def is_asking(turn: Turn | None) -> bool:
        """An earlier search matches best, and its reply only repeats what it found."""
        if turn is None or turn.role != "user" or turn.batch is not None:
            return False
        return wishes.is_bare(turn.text, known, now, search.name)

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
        for turn in (turn for turn in following if tells(turn) and wish.within.holds(turn.at)):
            found.setdefault(turn.id, Hit(turn, hit.relevance, hit.factors, borrowed=True))
    return _marked(db, list(found.values()))


def reach(db: Connection, search: Search, wish: Wish, now: datetime, skip: list[int], room: int) -> Reached:
    """`room` is in tokens. Only a passing wish that finds nothing goes unmentioned."""
    if wish.store and not wish.within.store:
        return Reached(
            cue("no_store", store=wish.store, stores=", ".join(each.name for each in stores.listed(db)))
        )
    if not (wish.topic or wish.is_timed):
        return Reached(cue("search_what"))
    hits = _found(db, search, wish, now, skip)
    lines = [quotation(hit.item, wish.topic) + change_in(hit) for hit in hits if isinstance(hit.item, Turn)]
    opening, closing = (
        cue("found"),
        cue("answer_from") * (not wish.passing),
    )
    if not (places := fitting(lines, room - estimate(opening + closing))):
        if wish.passing or hits:
            return Reached("" if wish.passing else cue("no_room"))
        return Reached(cue("not_found", where=_where(wish)), searched=_where(wish))
    return Reached(
        opening + "".join(f" {lines[place]}" for place in places) + closing,
        [hits[place] for place in places],
        _where(wish) * (not wish.passing),
    )
