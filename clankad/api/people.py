"""These routes list the people in the user's life, and let the owner rename, merge, split or erase one."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter
from pydantic import Field, model_validator
from sqlalchemy import Connection

from clankad.api.auth import CompanionDep, needs
from clankad.api.common_models import Confirmable, Id, Ids, Page, Paging, PathId, PersonName, RequestBody
from clankad.doctor.erasure import requests
from clankad.doctor.erasure.requests import Erasure
from clankad.memory.entities import EntityType
from clankad.memory.memories import Memory
from clankad.memory.people import Person
from clankad.mind import people_edits

router = APIRouter(prefix="/v1/companions/{id}/people", tags=["people"])


@dataclass(frozen=True)
class PersonPage(Person):
    memories: Annotated[list[Memory], Field(description="What is true of them now, newest first.")]
    history: Annotated[list[Memory], Field(description="What was once true, or is settled.")]


class PersonChange(RequestBody):
    name: PersonName | None = None
    type: EntityType | None = None

    @model_validator(mode="after")
    def _changes_something(self) -> "PersonChange":
        if not (self.name or self.type):
            raise ValueError("give a name, a type or both")
        return self


class Merging(RequestBody):
    other: Id = Field(description="The person who is really this one.")


class Splitting(RequestBody):
    memories: Ids = Field(description="Those that are about someone else.")
    name: PersonName | None = Field(None, description="That other person's.")


@router.get("", summary="List the people, pets, places and projects in the memories", **needs("read", "chat"))
async def list_people(companion: CompanionDep, paging: Paging) -> Page[Person]:
    return paging.page_of_list(await companion.vault.read(lambda db: companion.people.current(db).listed))


@router.get("/{person}", summary="Show a person with the memories about them", **needs("read", "chat"))
async def show_person(companion: CompanionDep, person: PathId) -> PersonPage:
    def read(db: Connection) -> PersonPage:
        directory = companion.people.current(db)
        found = directory.require(person)
        about = directory.memories(db, found.id)
        current = [each for each in about if each.status == "current"]
        return PersonPage(
            **vars(found), memories=current, history=[each for each in about if each.status != "current"]
        )

    return await companion.vault.read(read)


@router.patch(
    "/{person}", summary="Rename a person, or say that it is a pet, a place or a project", **needs("doctor")
)
async def rename_person(companion: CompanionDep, person: PathId, body: PersonChange) -> Person:
    return await people_edits.rename(companion, person, body.name, body.type)


@router.post("/{person}/merge", summary="Make two people one", **needs("doctor"))
async def merge_people(companion: CompanionDep, person: PathId, body: Merging) -> Person:
    return await people_edits.merge(companion, person, body.other)


@router.post("/{person}/split", summary="Move some of a person's memories to a new person", **needs("doctor"))
async def split_person(companion: CompanionDep, person: PathId, body: Splitting) -> Person:
    return await people_edits.split(companion, person, set(body.memories), body.name)


@router.post(
    "/{person}/forget",
    summary="Erase all of one person. Without `confirm`, only preview that",
    **needs("doctor"),
)
async def forget_person(companion: CompanionDep, person: PathId, body: Confirmable | None = None) -> Erasure:
    return await requests.forget_person(companion, person, body.confirm if body else None)
