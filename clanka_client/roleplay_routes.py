"""The methods for a companion's role-plays."""

from collections.abc import Iterator

from clanka_client import shapes
from clanka_client.companion_routes import CompanionRoutes
from clanka_client.errors import ClankaError
from clanka_client.payloads import without_none


class RoleplayRoutes(CompanionRoutes):
    """To play, pass `roleplay` to `say`. A `roleplay` here is an id from `roleplays`."""

    def roleplays(self) -> Iterator[shapes.ListedRoleplay]:
        """Lists the role-plays, the one last played first."""
        return self.client.items(f"{self.path}/roleplays")

    def find_roleplay(self, name: str) -> shapes.ListedRoleplay:
        """Returns the role-play with this name, in any letter case, or with this id. It raises if there is none."""
        wanted, played = " ".join(name.split()).casefold(), list(self.roleplays())
        found = [each for each in played if each["name"].casefold() == wanted]
        if not (found := found or [each for each in played if str(each["id"]) == wanted.removeprefix("#")]):
            raise ClankaError(f"There is no role-play called {name}. `clanka roleplays` lists them.")
        return found[0]

    def roleplay(self, roleplay: int) -> shapes.RoleplayPage:
        """Returns a role-play with its recap, its state, its cast and its scenes."""
        return self.client.call("GET", f"{self.path}/roleplays/{roleplay}")

    def change_roleplay(
        self, roleplay: int, name: str | None = None, *, in_world: bool | None = None
    ) -> shapes.ListedRoleplay:
        """Renames a role-play, or says whether the other companions of its world may recall it."""
        body = without_none(name=name, in_world=in_world)
        return self.client.call("PATCH", f"{self.path}/roleplays/{roleplay}", body)

    def join_roleplays(self, roleplay: int, other: int) -> shapes.ListedRoleplay:
        """Makes two role-plays one, with the name of the first."""
        return self._post(f"roleplays/{roleplay}/join", other=other)

    def world_info(self, roleplay: int) -> shapes.WorldInfo:
        """Returns a role-play as a World Info file. Save it as JSON."""
        return self.client.call("GET", f"{self.path}/roleplays/{roleplay}/world-info")

    def erase_roleplay(self, roleplay: int, *, confirm: str | None = None) -> shapes.Deletion:
        """Erases a role-play for good. Without the `confirm` of its preview, it only previews."""
        return self._post(f"roleplays/{roleplay}/erase", confirm=confirm)

    def move(self, turn: int, to: str | None, *, until: int | None = None) -> shapes.Moved:
        """Moves the exchanges from `turn` to `until` into the role-play named `to` or, with None, into real life."""
        return self.client.call(
            "POST", f"{self.path}/turns/{turn}/move", {"roleplay": to, **without_none(until=until)}
        )
