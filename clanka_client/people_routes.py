"""The methods for the people in a companion's memory, and for its timeline."""

import unicodedata
from collections.abc import Iterator, Sequence

from clanka_client import shapes
from clanka_client.companion_routes import CompanionRoutes
from clanka_client.errors import ClankaError
from clanka_client.payloads import without_none
from clanka_common.local_time import utc_offset
from clanka_common.same_relations import USUAL_WORD


def described(person: shapes.Person | shapes.PersonPage) -> str:
    """Returns a name with what tells it from others, such as "Priya (sister; also Pri)"."""
    relation = person["relation"] if person["relation"] != person["name"] else None
    if person["relation_may_have_ended"]:
        relation = ", ".join(filter(None, (relation, "from an older memory")))
    notes = relation, f"also {', '.join(person['aliases'])}" if person["aliases"] else None
    return person["name"] + (f" ({'; '.join(filter(None, notes))})" if any(notes) else "")


def _plain(text: str) -> str:
    """Returns the text without letter case, accents or extra spaces."""
    letters = (
        each for each in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(each)
    )
    return " ".join("".join(letters).split())


def _relation(text: str) -> str:
    word = _plain(text).removeprefix("my ")
    return USUAL_WORD.get(word, word)


class PeopleRoutes(CompanionRoutes):
    def people(self) -> Iterator[shapes.Person]:
        """Lists the people in the memories, and then the pets, places and projects."""
        return self.client.items(f"{self.path}/people")

    def find_person(self, name: str) -> shapes.Person:
        """Returns the one person with this name, first name, relation or id. It raises if there are none or several."""
        wanted, everyone = _plain(name), list(self.people())

        def names(person: shapes.Person) -> list[str]:
            return [_plain(each) for each in (person["name"], *person["aliases"])]

        found = (
            [each for each in everyone if wanted.removeprefix("#") == str(each["id"])]
            or [each for each in everyone if any(f"{one} ".startswith(f"{wanted} ") for one in names(each))]
            or [
                each
                for each in everyone
                if each["relation"] and _relation(wanted) == _relation(each["relation"])
            ]
        )
        if not found:
            advice = "`clanka people` lists everyone, and `clanka forget SOUL PHRASE` erases any words."
            raise ClankaError(f"Nobody is called {name}. {advice}")
        if len(found) > 1:
            choices = ", ".join(f"{each['id']} for {described(each)}" for each in found)
            raise ClankaError(f"That could be {len(found)} people. Give a number instead: {choices}.")
        return found[0]

    def person(self, person: int) -> shapes.PersonPage:
        """Returns one person, with the memories about them."""
        return self.client.call("GET", f"{self.path}/people/{person}")

    def rename_person(
        self, person: int, name: str | None = None, *, type: str | None = None
    ) -> shapes.Person:
        """Gives a person a name. `type` is "person", "pet", "place" or "project"."""
        return self.client.call("PATCH", f"{self.path}/people/{person}", without_none(name=name, type=type))

    def merge_people(self, person: int, other: int) -> shapes.Person:
        """Makes two people one, with the name of the first."""
        return self._post(f"people/{person}/merge", other=other)

    def split_person(self, person: int, memories: Sequence[int], name: str | None = None) -> shapes.Person:
        """Moves some of a person's memories to a new person, and returns that one."""
        return self._post(f"people/{person}/split", memories=list(memories), name=name)

    def forget_person(self, person: int, *, confirm: str | None = None) -> shapes.Erasure:
        """Erases all of one person. Without the `confirm` of its preview, it only previews."""
        return self._post(f"people/{person}/forget", confirm=confirm)

    def timeline(
        self, since: str | None = None, until: str | None = None, *, diary: bool = False
    ) -> Iterator[shapes.Happening]:
        """Lists memories in the order in which they happened. `diary` adds the diary's entries."""
        return self.client.items(
            f"{self.path}/timeline", since=since, until=until, diary=diary, utc_offset=utc_offset()
        )

    def summaries(self) -> Iterator[shapes.Summary]:
        """Lists the diary's summaries of months and years."""
        return self.client.items(f"{self.path}/summaries")
