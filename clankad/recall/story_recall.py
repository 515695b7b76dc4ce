"""Decides what a message brings to mind of a role-play: inside it, or when it is asked about in real life."""

from collections.abc import Callable, Collection
from dataclasses import replace

from clankad.memory import memories, recap, roleplays, story
from clankad.memory.memories import Memory
from clankad.memory.roleplays import Roleplay
from clankad.recall import selection
from clankad.recall.overviews import Overview, Overviews
from clankad.recall.people_named import people_in
from clankad.recall.query import MAX_CHARACTERS
from clankad.recall.search import Hit, Search, best_first
from clankad.text.words import spaced_words

MOST_CHARACTERS, NOTES_PER_CHARACTER = 4, 3
SCENES_RETOLD, MOST_TOLD_BY_OTHERS = 3, 4


def recall_in_story(
    search: Search,
    queries: list[str],
    limit: int,
    seen: Collection[int] = (),
    in_view: Callable[[Memory], bool] = lambda _: False,
) -> list[Hit]:
    """Return the latest notes on each character who is named, and then what `selection.recall` does."""
    hits = selection.recall(search, queries, limit, seen, in_view)
    overviews = Overviews(search, hits)
    named = people_in(search.people, queries[-1][:MAX_CHARACTERS]).people[:MOST_CHARACTERS] if limit else []
    about = {
        hit.item.id: hit
        for each in named
        for hit in reversed(overviews.of_person(each, NOTES_PER_CHARACTER).hits)
        if isinstance(hit.item, Memory) and not in_view(hit.item)
    }
    return [*about.values(), *(hit for hit in hits if not (hit.source == "memory" and hit.item.id in about))]


def _asked_about(search: Search, question: str) -> Roleplay | None:
    """Return the role-play that a question names. The word "role-play" alone means the one last played."""
    asked, by_word = spaced_words(question), (" role play ", " roleplay ")
    named = [
        each
        for each in roleplays.all_rows(search.db)
        if spaced_words(each.name).strip() and spaced_words(each.name) in asked
    ]
    if named:
        return roleplays.require(search.db, max(named, key=lambda each: len(each.name)).id)
    return next(iter(roleplays.list_all(search.db)), None) if any(each in asked for each in by_word) else None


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


def told_in_world(search: Search, world: str, query: str) -> list[Hit]:
    """Return what this companion can tell another of its role-plays in their world. It keeps their secrets."""
    settings, found = search.settings, []
    for roleplay in roleplays.in_world(search.db, world):
        found += [
            replace(hit, told_by=search.name)
            for hit in search.in_scope(roleplay.id).memories({query: 1}, 3 * MOST_TOLD_BY_OTHERS)
            if isinstance(hit.item, Memory)
            and hit.item.status == "current"
            and hit.item.story_kind not in ("secret", "scene", "location")  # A scene may give a secret away.
            and hit.relevance >= settings.min_relevance
            and hit.score >= settings.min_score
        ]
    return best_first(found)[:MOST_TOLD_BY_OTHERS]
