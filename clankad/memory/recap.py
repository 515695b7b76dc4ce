"""Puts together a role-play's story so far. Scenes fold into chapters, and chapters into longer ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from sqlalchemy import Connection, Float, func, select

from clankad.memory import memories as stored
from clankad.memory import scopes, story, summaries
from clankad.memory.memories import is_current
from clankad.memory.summaries import Summary
from clankad.vault.schema import evidence, memories

PARTS_OF_A_CHAPTER = 5
MOST_RECENT_EVENTS = 5


@dataclass(frozen=True)
class RecapPart:
    """A scene or a chapter."""

    key: int | str  # A scene's id, or a chapter's key among the summaries.
    text: str
    scenes: list[int]
    depth: int = 0  # 0 is a scene, 1 a chapter of scenes, 2 one of such chapters, and so on.


def _as_part(chapter: Summary) -> RecapPart:
    return RecapPart(chapter.period, chapter.text, chapter.sources, int(chapter.period.split()[1]))


def as_chapter(parts: Sequence[RecapPart], text: str) -> Summary:
    scenes = [scene for part in parts for scene in part.scenes]
    return Summary(f"chapter {parts[0].depth + 1} {scenes[0]}", text, scenes)


def scenes(db: Connection, scope: int) -> list[RecapPart]:
    """Return the scenes in the story's order, which one that was written again keeps."""
    first_turn = select(func.min(evidence.c.turn_id)).where(evidence.c.memory_id == memories.c.id)
    query = (
        select(memories.c.id, memories.c.text)
        .where(scopes.within(memories, scope), memories.c.story_kind == "scene", is_current)
        .order_by(func.coalesce(memories.c.valid_from.cast(Float), 0), first_turn.scalar_subquery())
    )
    return [RecapPart(scene_id, text, [scene_id]) for scene_id, text in db.execute(query)]


def outline(db: Connection, scope: int) -> list[RecapPart]:
    """Return the fewest parts that tell the whole story, in order."""
    chapters = sorted(map(_as_part, summaries.list_all(db, scope)), key=lambda each: each.depth)
    widest = {scene: chapter for chapter in chapters for scene in chapter.scenes}
    parts = (widest.get(each.scenes[0], each) for each in scenes(db, scope))
    return list({each.key: each for each in parts}.values())


def load(db: Connection, scope: int, keys: Sequence[int | str]) -> list[RecapPart]:
    """Return whatever is left of those parts."""
    found: dict[int | str, RecapPart] = {
        each.period: _as_part(each) for each in summaries.list_all(db, scope, list(map(str, keys)))
    }
    for scene in stored.by_id(db, (key for key in keys if isinstance(key, int))).values():
        if scene.status == "current" and scene.scope == scope:
            found[scene.id] = RecapPart(scene.id, scene.text, [scene.id])
    return [found[key] for key in keys if key in found]


def _to_fold(parts: list[RecapPart]) -> list[RecapPart]:
    """Return the parts of the next chapter. The latest stays as it is, since it is remembered best."""
    runs = [list(run) for _, run in groupby(parts, lambda each: each.depth)]
    for run, following in zip(runs, [*runs[1:], None], strict=False):
        lost_its_chapter = following and following[0].depth > run[0].depth and len(run) > 1
        if len(run) > PARTS_OF_A_CHAPTER or lost_its_chapter:
            return run[:PARTS_OF_A_CHAPTER]
    return []


def next_chapter(db: Connection) -> tuple[int, list[RecapPart]] | None:
    """Return the scope and the parts of a chapter that is still to be written, in any role-play."""
    with_scenes = select(memories.c.scope).where(
        scopes.in_any_roleplay(memories), memories.c.story_kind == "scene"
    )
    resolve = scopes.Resolver(db)
    for scope in sorted({resolve(each)[0] for each in db.scalars(with_scenes.distinct()).all()}):
        if parts := _to_fold(outline(db, scope)):
            return scope, parts
    return None


def recent_events(db: Connection, scope: int) -> list[stored.Memory]:
    """Return the last few events that no scene tells yet, in order."""
    events = story.notes(db, scope, ["event"], MOST_RECENT_EVENTS)[::-1]
    return [
        each
        for each in events
        if not any(other.story_kind == "scene" for other in stored.citing(db, each.evidence[0].turn))
    ]


def as_text(db: Connection, scope: int) -> str:
    return " ".join(
        [*(each.text for each in outline(db, scope)), *(each.text for each in recent_events(db, scope))]
    )
