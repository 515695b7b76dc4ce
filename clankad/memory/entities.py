"""Defines whom and what a memory is about, as it is stored with that memory."""

from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field, replace
from typing import Annotated, Any, Literal

from pydantic import Field

from clankad.text.words import terms

EntityType = Literal["person", "pet", "place", "project"]
MAX_ENTITIES = 10  # In one memory.


@dataclass(frozen=True)
class Entity:
    """A person, pet, place or project, in the words of one memory. `people` works out which are the same."""

    names: tuple[str, ...] = field(default=())
    relation: Annotated[str, Field(description='To the user, such as "sister". It may be empty.')] = ""
    type: EntityType | None = None
    person: Annotated[
        int | None,
        Field(description="Set by a merge, a split or a rename. The same number is the same person."),
    ] = None
    renamed: Annotated[str, Field(description="The name that the owner gave, if any.")] = ""

    @property
    def label(self) -> str:
        return self.renamed or next(iter(self.names), self.relation)


def from_stored(stored: Iterable[dict[str, Any]]) -> list[Entity]:
    return [replace(Entity(**each), names=tuple(each["names"])) for each in stored]


def to_stored(entities: Iterable[Entity]) -> list[dict[str, Any]]:
    return [asdict(each) | {"names": list(each.names)} for each in entities]


def without_words(entities: Iterable[Entity], is_unwanted: Callable[[str], bool]) -> list[Entity]:
    """Remove the unwanted names and relations, and each entity that then has none."""

    def kept(text: str) -> str:
        return "" if text and is_unwanted(text) else text

    left = (
        replace(
            each,
            names=tuple(filter(kept, each.names)),
            relation=kept(each.relation),
            renamed=kept(each.renamed),
        )
        for each in entities
    )
    return [each for each in left if each.names or each.relation]


def occurs_in(words: str, text: str) -> bool:
    """Tell whether the text has all of a name's or a relation's words, in any form."""
    wanted = set(terms(words))
    return wanted.issubset(terms(text)) if wanted else words.lower() in text.lower()
