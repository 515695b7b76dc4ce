"""From ranked hits to the few that are shown, with the reason why each of the others is not."""

from collections.abc import Callable, Collection
from dataclasses import replace

from clankad.memory.memories import OWN_KINDS, Memory
from clankad.memory.transcript import Turn
from clankad.recall.query import is_idle, is_slight
from clankad.recall.search import Hit, Search, Within, best_first
from clankad.text.words import SMALL_TALK, is_small_talk, telling, terms_of, words

SPARE = 30  # Candidates beyond the limit, since some will be repeats.
EARLIER_MESSAGE = 0.7
SHARE_OF_BEST = 0.6
SAME_WORDS = 0.85
REPEAT = 0.3
CLEAR_MEANING = 0.5
COMPANIONS_OWN = 0.8


class _Repeats:
    """Tells whether a text is one of those before it, less a word or two. Any word of its own makes it another."""

    def __init__(self) -> None:
        self._seen: dict[int, list[list[str]]] = {}

    def __call__(self, text: str) -> bool:
        said = words(text[:2000])
        mine = terms_of([word for word in said if word not in SMALL_TALK]) or said
        earlier = self._seen.setdefault(sum(word in ("not", "no", "never") for word in said), [])
        for other in earlier:
            rest = iter(other)
            if len(mine) >= SAME_WORDS * len(other) and all(term in rest for term in mine):
                return True
        earlier.append(mine)
        return False


def search_archive(
    search: Search, query: str, limit: int, within: Within, skip: Collection[int] = ()
) -> list[Hit]:
    """The best turns, however weak. Repeats sink but stay, since each was really said."""
    # Someone searching may well be after a question that they once asked.
    off = [*search.settings.signals_off, "question"]
    search = search.under(search.settings.model_copy(update={"signals_off": off}))
    found, repeats, distinct, stores = [], _Repeats(), 0, search.stores_in(within)
    for hit in best_first(search.turns({query: 1}, limit + SPARE, stores, skip, within)):
        if distinct == limit:
            break
        repeated = "repeat" not in off and repeats(hit.item.text)
        found.append(replace(hit, factors=hit.factors | {"repeat": REPEAT if repeated else 1}))
        distinct += not repeated
    return best_first(found)[:limit]


def beliefs_on(search: Search, topic: str, limit: int) -> list[Memory]:
    hits = best_first(search.memories({topic: 1}, limit + SPARE))
    found = [hit.item for hit in hits if hit.relevance >= search.settings.min_relevance]
    return [item for item in found if isinstance(item, Memory) and item.kind not in ("episode", *OWN_KINDS)][
        :limit
    ]


def _is_the_companions(item: Memory | Turn) -> bool:
    return item.role == "assistant" if isinstance(item, Turn) else item.subject == "companion"


def _candidates(search: Search, queries: list[str], most: int, seen: Collection[int]) -> list[Hit]:
    weighted = {
        query: EARLIER_MESSAGE ** (len(queries) - place)
        for place, query in enumerate(queries, 1)
        if not is_idle(query, search.name)
    }
    if queries[-1] not in weighted:
        return []
    turns = search.turns(weighted, most, search.stores_always_searched(), seen)
    for hit in turns:
        # What the companion once said may have been made up; what the user said is the record.
        if _is_the_companions(hit.item):
            hit.factors["companion"] = COMPANIONS_OWN

    def bears_on_it(rest: str) -> bool:
        """A turn was ranked whole, so what is left of it must bear on the message by itself."""
        return (
            bool(telling(rest) & telling(queries[-1])) or search.nearness(rest, queries[-1]) >= CLEAR_MEANING
        )

    found = search.still_true(search.memories(weighted, most) + turns)
    return best_first(hit for hit, was_cut in found if not was_cut or bears_on_it(hit.item.text))


def _too_slight_for(hit: Hit, chatty: bool) -> bool:
    """A few words are somewhat like a great many turns, and small talk is very like all earlier small talk."""
    by_keyword = hit.parts.get("keywords", 0) > 0
    if isinstance(hit.item, Memory):
        return chatty and not by_keyword
    return chatty or not (by_keyword or hit.parts.get("meaning", 1) >= CLEAR_MEANING)


def recall(
    search: Search,
    queries: list[str],
    limit: int,
    seen: Collection[int] = (),
    in_view: Callable[[Memory], bool] = lambda _: False,
) -> list[Hit]:
    """Every candidate, best first; those not to be shown have `missed` set. The newest query comes last.

    `seen` are the turns, and `in_view` the memories, that the model has before it anyway.
    """
    settings, repeats = search.settings, _Repeats()
    hits = _candidates(search, queries, limit + SPARE // 2, seen)
    strong = [
        hit.item
        for hit in hits
        if hit.relevance >= settings.min_relevance and hit.score >= settings.min_score
    ]
    facts = [item for item in strong if isinstance(item, Memory) and item.kind != "episode"]
    told = {(source.turn, source.quote) for fact in facts for source in fact.evidence}
    said = {turn for turn, _ in told} | {
        item.id for item in strong if isinstance(item, Turn) and item.role == "user"
    }
    chosen: list[Hit] = []
    slight = bool(hits) and is_slight(queries[-1])
    chatty = slight and search.is_chatty(queries[-1])

    def miss(hit: Hit) -> str | None:
        item = hit.item
        # The companion's echo of the query must not push out what the user really said.
        best = next((each.score for each in chosen if not _is_the_companions(each.item)), 0)
        seared = [
            each for each in (*chosen, hit) if isinstance(each.item, Memory) and each.item.level == "seared"
        ]
        reasons: dict[str, Callable[[], bool]] = {
            "relevance under min_relevance": lambda: hit.relevance < settings.min_relevance,
            "score under min_score": lambda: hit.score < settings.min_score,
            "only its neighbours match": lambda: hit.borrowed,
            "the message is too slight for it": lambda: slight and _too_slight_for(hit, chatty),
            "already in view": lambda: isinstance(item, Memory) and in_view(item),
            "a memory tells it": lambda: isinstance(item, Turn) and (item.id, item.text) in told,
            # A diary may misremember, so it gives way to the words that it is about.
            "what was said tells it": lambda: (
                isinstance(item, Memory)
                and item.kind == "episode"
                and any(source.turn in said for source in item.evidence)
            ),
            "far behind the best": lambda: hit.score < SHARE_OF_BEST * best,
            "over seared_limit": lambda: len(seared) > settings.seared_limit,
            "over the limit": lambda: len(chosen) >= limit,
            "small talk": lambda: is_small_talk(item.text),
            "repeats a better one": lambda: "repeat" not in settings.signals_off and repeats(item.text),
        }
        return next((reason for reason, applies in reasons.items() if applies()), None)

    judged = []
    for hit in hits:
        judged.append(replace(hit, missed=miss(hit)))
        if not judged[-1].missed:
            chosen.append(hit)
    return judged
