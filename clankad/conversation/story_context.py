"""Builds what a conversation in a role-play knows from its start: the recap, and the turns that it goes on from."""

from datetime import datetime

from sqlalchemy import Connection

from clankad.conversation.recall_text import recall_line
from clankad.conversation.reply_instructions import cue_text
from clankad.conversation.system_prompt import CardLine, indexes_that_fit
from clankad.memory import memories, recap, story, transcript
from clankad.memory.chats import LastTime
from clankad.memory.recap import RecapPart
from clankad.memory.transcript import Turn
from clankad.recall.outdated import OutdatedWords
from clankad.text.out_of_character import is_all_out_of_character
from clankad.text.tokens import estimate

CARRIED_TURNS = 8
RECAP_SHARE, PREFERENCES_SHARE = 0.4, 0.15  # Of the budget.


def preference_lines(db: Connection) -> list[CardLine]:
    return [(each.id, "", recall_line(each)) for each in story.users_preferences(db)]


def links_to_story(db: Connection, scope: int, now: datetime) -> LastTime:
    """Return links to the story so far. They are read for each request, so there is no copy to erase."""
    return {
        "diary": None,
        "turns": [each.id for each in story.last_turns(db, scope, CARRIED_TURNS)],
        "at": now.timestamp(),
        "recap": [each.key for each in recap.outline(db, scope)],
    }


def carried_turns(db: Connection, scope: int, links: LastTime | None) -> list[Turn]:
    ids = links["turns"] if links else []
    found = transcript.turns_by_id(db, ids)
    return [found[each] for each in ids if each in found and found[each].scope == scope]


def without_moved(turns: list[Turn], scope: int) -> list[Turn]:
    """Leave out the turns that were moved out of a story. An exchange out of character stays."""
    aside = {each.id for each in turns if each.role == "user" and is_all_out_of_character(each.text)}
    return [
        each
        for each in turns
        if each.scope == scope or each.id in aside or (each.role != "user" and each.parent_id in aside)
    ]


def recap_that_fits(db: Connection, scope: int, links: LastTime | None, tokens: int) -> list[RecapPart]:
    """Return the parts of the recap that fit, in order. The end comes first, then the beginning, then the rest."""
    parts = recap.load(db, scope, links.get("recap", [])) if links else []
    scenes = memories.by_id(db, (each.scenes[0] for each in parts if each.depth == 0))
    outdated = OutdatedWords(db, scenes.values())
    parts = [each for each in parts if each.depth or outdated.without_outdated(scenes[each.scenes[0]])]
    by_need = [*parts[-1:], *parts[:-1][:1], *reversed(parts[1:-1])]
    room = tokens - estimate(cue_text("story_so_far"))
    fitting = [by_need[index] for index in indexes_that_fit((each.text for each in by_need), room)]
    return [each for each in parts if each in fitting]


def system_text(parts: list[RecapPart], preferences: list[CardLine]) -> str:
    """Return what the system message has in a role-play, in place of the cards."""
    sections = [[cue_text("in_story").strip()]]
    if preferences:
        sections.append([cue_text("preferences").strip(), *(text for *_, text in preferences)])
    if parts:
        sections.append([cue_text("story_so_far").strip(), *(each.text for each in parts)])
    return "".join("\n\n" + "\n".join(lines) for lines in sections)
