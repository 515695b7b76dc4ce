"""Describes a role-play for its owner. Its recap, cast and state are views of its memories."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

from pydantic import Field
from sqlalchemy import Connection

from clankad.memory import memories, recap, roleplays, story
from clankad.memory.memories import Memory
from clankad.memory.people import Directory
from clankad.memory.roleplays import Roleplay


@dataclass(frozen=True)
class ListedRoleplay:
    id: int
    name: str
    recap: Annotated[str, Field(description="The story so far. It is empty until something has been kept.")]
    world: Annotated[str | None, Field(description="The world whose other companions may recall it.")]
    chat: Annotated[str | None, Field(description="The chat that it goes on in, if it has one.")]
    turns: int
    last_at: datetime | None


@dataclass(frozen=True)
class Character:
    name: str
    aliases: list[str]
    memories: Annotated[list[Memory], Field(description="What is true of them now, other than events.")]


@dataclass(frozen=True)
class RoleplayPage(ListedRoleplay):
    state: Annotated[
        list[Memory], Field(description="Where it is, who is there, what is carried and the quests.")
    ]
    cast: list[Character]
    scenes: Annotated[list[Memory], Field(description="In order. Chapters are written from these.")]


def listed(db: Connection, roleplay: Roleplay) -> ListedRoleplay:
    last_at, turns = roleplays.last_played(db, roleplay.id)
    chat = roleplays.chat_of(db, roleplay.id)
    return ListedRoleplay(
        roleplay.id, roleplay.name, recap.as_text(db, roleplay.id), roleplay.world, chat, turns, last_at
    )


def cast_of(db: Connection, directory: Directory) -> list[Character]:
    found = []
    for person in directory.listed:
        current = [each for each in directory.memories(db, person.id) if each.status == "current"]
        lasting = [each for each in current if each.story_kind not in ("event", "location")]
        found.append(Character(person.name, person.aliases, lasting or current[:1]))
    return found


def page(db: Connection, roleplay: Roleplay, directory: Directory) -> RoleplayPage:
    ids = [each.scenes[0] for each in recap.scenes(db, roleplay.id)]
    scenes = memories.by_id(db, ids)
    state = [each for kind in story.STATE_KINDS for each in story.notes(db, roleplay.id, [kind])]
    return RoleplayPage(
        **vars(listed(db, roleplay)),
        state=state,
        cast=cast_of(db, directory),
        scenes=[scenes[each] for each in ids],
    )
