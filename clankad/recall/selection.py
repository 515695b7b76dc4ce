"""Selects the few hits that the model is shown, and gives the reason why each of the others is left out."""

from collections.abc import Callable, Collection
from dataclasses import replace

from clankad.memory.memories import OWN_KINDS, Memory
from clankad.memory.transcript import Turn
from clankad.recall.query import is_only_small_talk, is_short_and_vague
from clankad.recall.search import Hit, Search, SearchFilter, best_first
from clankad.recall.signals import QUESTION_IN_SEARCH
from clankad.text.words import SMALL_TALK, content_terms, is_small_talk, terms_of, words

EXTRA_CANDIDATES = 30  # Candidates to fetch beyond the limit, since some will be repeats.
EARLIER_MESSAGE_WEIGHT = 0.7
MIN_SHARE_OF_BEST = 0.6
REPEAT_SHARE = 0.85
REPEAT_FACTOR = 0.3
CLEAR_SIMILARITY = 0.5
COMPANION_FACTOR = 0.8
IN_VIEW, NO_ROOM = "already in view", ("far behind the best", "over the limit")
Objection = Callable[[Hit], str | None]  # A reason to leave a hit out, if there is one.


class _Repeats:
    """Detects a text that repeats an earlier one, less a word or two. Any new word makes it a different text."""

    def __init__(self) -> None:
        self._seen: dict[int, list[list[str]]] = {}  # The terms of each text, by its number of negations.

    def __call__(self, text: str) -> bool:
        text_words = words(text[:2000])
        terms = terms_of([word for word in text_words if word not in SMALL_TALK]) or text_words
        negations = [word for word in text_words if word in ("not", "no", "never")]
        earlier = self._seen.setdefault(len(negations), [])
        for other in earlier:
            rest = iter(other)
            if len(terms) >= REPEAT_SHARE * len(other) and all(term in rest for term in terms):
                return True
        earlier.append(terms)
        return False


def search_archive(
    search: Search, query: str, limit: int, within: SearchFilter, skip: Collection[int] = ()
) -> list[Hit]:
    """Returns the best turns, however weak. Repeats rank lower but are kept, since each was really said."""
    off = search.settings.signals_off
    found, repeats, distinct, stores = [], _Repeats(), 0, search.stores_in(within)
    hits = search.turns({query: 1}, limit + EXTRA_CANDIDATES, stores, skip, within, QUESTION_IN_SEARCH)
    for hit in best_first(hits):
        if distinct == limit:
            break
        repeated = "repeat" not in off and repeats(hit.item.text)
        found.append(replace(hit, factors=hit.factors | {"repeat": REPEAT_FACTOR if repeated else 1}))
        if not repeated:
            distinct += 1
    return best_first(found)[:limit]


def beliefs_about(search: Search, topic: str, limit: int) -> list[Memory]:
    hits = best_first(search.memories({topic: 1}, limit + EXTRA_CANDIDATES))
    found = [hit.item for hit in hits if hit.relevance >= search.settings.min_relevance]
    excluded = ("episode", *OWN_KINDS)
    return [item for item in found if isinstance(item, Memory) and item.kind not in excluded][:limit]


def _is_the_companions(item: Memory | Turn) -> bool:
    return item.role == "assistant" if isinstance(item, Turn) else item.subject == "companion"


def _candidates(search: Search, queries: list[str], most: int, seen: Collection[int]) -> list[Hit]:
    weighted = {
        query: EARLIER_MESSAGE_WEIGHT ** (len(queries) - position)
        for position, query in enumerate(queries, 1)
        if not is_only_small_talk(query, search.name)
    }
    if queries[-1] not in weighted:
        return []
    turns = search.turns(weighted, most, search.stores_always_searched(), seen)
    for hit in turns:
        # What the companion once said may have been made up; what the user said is the record.
        if _is_the_companions(hit.item):
            hit.factors["companion"] = COMPANION_FACTOR

    def is_still_relevant(rest: str) -> bool:
        """Whether what is left of a cut turn matches the message by itself, since the turn was ranked whole."""
        shares_terms = bool(content_terms(rest) & content_terms(queries[-1]))
        return shares_terms or search.similarity(rest, queries[-1]) >= CLEAR_SIMILARITY

    found = search.without_outdated(search.memories(weighted, most) + turns)
    return best_first(hit for hit, was_cut in found if not was_cut or is_still_relevant(hit.item.text))


def _is_weak_match(hit: Hit, like_small_talk: bool) -> bool:
    """Whether a hit is too weak for a short message, which resembles many turns, as small talk resembles all other."""
    by_keyword = hit.parts.get("keywords", 0) > 0
    if isinstance(hit.item, Memory):
        return like_small_talk and not by_keyword
    return like_small_talk or not (by_keyword or hit.parts.get("meaning", 1) >= CLEAR_SIMILARITY)


def recall(
    search: Search,
    queries: list[str],
    limit: int,
    seen: Collection[int] = (),
    in_view: Callable[[Memory], bool] = lambda _: False,
    objection_among: Callable[[list[Hit]], Objection] = lambda _: lambda _: None,
) -> list[Hit]:
    """Returns every candidate, best first; those not to be shown have `skip_reason` set. The newest query comes last.

    `seen` are the turns, and `in_view` tests for the memories, that are already in the model's prompt.
    `objection_among` is given the relevant candidates, and returns a further test for each.
    """
    settings, repeats = search.settings, _Repeats()
    hits = _candidates(search, queries, limit + EXTRA_CANDIDATES // 2, seen)
    relevant = [hit for hit in hits if hit.relevance >= settings.min_relevance]
    objection = objection_among(relevant)
    strong = [hit.item for hit in relevant if hit.score >= settings.min_score and not objection(hit)]
    facts = [item for item in strong if isinstance(item, Memory) and item.kind != "episode"]
    quoted = {(source.turn, source.quote) for fact in facts for source in fact.evidence}
    covered_turns = {turn for turn, _ in quoted}
    covered_turns |= {item.id for item in strong if isinstance(item, Turn) and item.role == "user"}
    chosen: list[Hit] = []
    is_short = bool(hits) and is_short_and_vague(queries[-1])
    like_small_talk = is_short and search.is_like_small_talk(queries[-1])

    def reason_to_skip(hit: Hit) -> str | None:
        item = hit.item
        # The companion's echo of the query must not push out what the user really said.
        best = next((each.score for each in chosen if not _is_the_companions(each.item)), 0)
        items = [each.item for each in (*chosen, hit)]
        seared = [each for each in items if isinstance(each, Memory) and each.level == "seared"]
        reasons: dict[str, Callable[[], bool]] = {
            "relevance under min_relevance": lambda: hit.relevance < settings.min_relevance,
            "score under min_score": lambda: hit.score < settings.min_score,
            "only its neighbours match": lambda: hit.only_by_neighbours,
            "the message is too slight for it": lambda: is_short and _is_weak_match(hit, like_small_talk),
            IN_VIEW: lambda: isinstance(item, Memory) and in_view(item),
            "a memory tells it": lambda: isinstance(item, Turn) and (item.id, item.text) in quoted,
            # A diary may misremember, so the turns that it is about are shown instead.
            "what was said tells it": lambda: (
                isinstance(item, Memory)
                and item.kind == "episode"
                and any(source.turn in covered_turns for source in item.evidence)
            ),
            "far behind the best": lambda: hit.score < MIN_SHARE_OF_BEST * best,
            "over seared_limit": lambda: len(seared) > settings.seared_limit,
            "over the limit": lambda: len(chosen) >= limit,
            "small talk": lambda: is_small_talk(item.text),
            "repeats a better one": lambda: "repeat" not in settings.signals_off and repeats(item.text),
        }
        if hit.relevance >= settings.min_relevance and (objected := objection(hit)):
            return objected
        return next((reason for reason, applies in reasons.items() if applies()), None)

    judged = []
    for hit in hits:
        judged.append(replace(hit, skip_reason=reason_to_skip(hit)))
        if not judged[-1].skip_reason:
            chosen.append(hit)
    return judged
