"""Decides what a message brings to mind of a role-play: inside it, or when it is asked about in real life."""

from collections.abc import Callable, Collection
from dataclasses import replace

from clankad.memory import memories, recap, roleplays, story, turn_queries
from clankad.memory.memories import Memory
from clankad.memory.roleplays import Roleplay
from clankad.recall import selection
from clankad.recall.overviews import Overview, Overviews
from clankad.recall.people_named import people_in
from clankad.recall.query import MAX_CHARACTERS
from clankad.recall.search import Hit, Search, best_first
from clankad.text.words import WORD, content_terms, spaced_words, terms, words

MOST_NAMES, NOTES_PER_NAME = 4, 3
SCENES_RETOLD, MOST_TOLD_BY_OTHERS = 3, 4


def _notes_on_what_is_named(search: Search, overviews: Overviews, message: str) -> list[Hit]:
    """Return the latest notes on each character, and on each other word with a capital, such as a sword or a town.

    A message in a story is long, so one name in it counts for too little in the ranking.
    """
    characters = people_in(search.people, message)
    found = [
        hit
        for each in characters.people[:MOST_NAMES]
        for hit in reversed(overviews.of_person(each, NOTES_PER_NAME).hits)
    ]
    capitalised = dict.fromkeys(each for each in WORD.findall(message) if each[0].isupper())
    others = [each for each in capitalised if content_terms(each) - characters.terms]
    for name in others[-MOST_NAMES:]:
        notes = story.notes_naming(search.db, search.scope, name, NOTES_PER_NAME)
        found += (Hit(each, search.settings.min_relevance, {"named": 1}) for each in notes)
    return found


def recall_in_story(
    search: Search,
    queries: list[str],
    limit: int,
    seen: Collection[int] = (),
    in_view: Callable[[Memory], bool] = lambda _: False,
) -> list[Hit]:
    """Return the latest notes on whatever is named, and then what `selection.recall` does."""
    hits = selection.recall(search, queries, limit, seen, in_view)
    named = (
        _notes_on_what_is_named(search, Overviews(search, hits), queries[-1][:MAX_CHARACTERS])
        if limit
        else []
    )
    about = {hit.item.id: hit for hit in named if isinstance(hit.item, Memory) and not in_view(hit.item)}
    return [*about.values(), *(hit for hit in hits if not (hit.source == "memory" and hit.item.id in about))]


def _asked_about(search: Search, question: str) -> Roleplay | None:
    """Return the role-play that a question names. The word "role-play" alone means the one last played.

    A name such as Paris, which the user has used in real life too, counts only beside that word or "story".
    """
    db, asked = search.db, spaced_words(question)
    says_roleplay = " role play " in asked or " roleplay " in asked

    def is_named(roleplay: Roleplay) -> bool:
        if not (words(roleplay.name) and spaced_words(roleplay.name) in asked):
            return False
        is_real_too = all(turn_queries.user_has_stated(db, term) for term in terms(roleplay.name))
        return says_roleplay or " story " in asked or not is_real_too

    if named := list(filter(is_named, roleplays.all_rows(db))):
        return roleplays.require(db, max(named, key=lambda each: len(each.name)).id)
    return next(iter(roleplays.list_all(db)), None) if says_roleplay else None


def story_asked_about(search: Search, question: str, limit: int) -> Overview | None:
    """Return what to tell of the role-play that a question in real life is about, if it is about one."""
    if not (question and limit and (roleplay := _asked_about(search, question))):
        return None
    db, inside = search.db, search.in_scope(roleplay.id)
    matches = [hit for hit in recall_in_story(inside, [question], limit) if not hit.skip_reason]
    latest = [each.scenes[0] for each in recap.scenes(db, roleplay.id)[-SCENES_RETOLD:]]
    scenes = memories.by_id(db, latest)
    told = [
        *(scenes[each] for each in latest),
        *recap.recent_events(db, roleplay.id),
        *story.present_state(db, roleplay.id),
    ]
    rest = [Hit(each, 1, {"story": 1}) for each in told or story.last_turns(db, roleplay.id, 2)]
    hits = {
        (hit.source, hit.item.id): hit
        for hit in (*matches, *(hit for hit, _ in inside.without_outdated(rest)))
    }
    return Overview("story", roleplay.name, list(hits.values())) if hits else None


def _may_be_told(memory: Memory) -> bool:
    """A scene may give a secret away, and so may a quote, which no model has sorted."""
    is_sorted = memory.form == "note" or memory.author == "owner"
    return (
        is_sorted and memory.status == "current" and memory.story_kind not in ("secret", "scene", "location")
    )


def told_in_world(search: Search, world: str, query: str) -> list[Hit]:
    """Return what this companion can tell another of its role-plays in their world."""
    if not (ids := [each.id for each in roleplays.in_world(search.db, world)]):
        return []
    found = (
        replace(hit, told_by=search.name)
        for hit in search.in_scope(*ids).memories({query: 1}, 3 * MOST_TOLD_BY_OTHERS)
        if isinstance(hit.item, Memory)
        and _may_be_told(hit.item)
        and hit.relevance >= search.settings.min_relevance
        and hit.score >= search.settings.min_score
    )
    return best_first(found)[:MOST_TOLD_BY_OTHERS]
