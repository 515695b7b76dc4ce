"""The base class that gives each group of a companion's methods the connection and the companion's path."""

from typing import Any
from urllib.parse import quote

from clanka_client.daemon_routes import DaemonRoutes
from clanka_client.payloads import Answer, without_none


class CompanionRoutes:
    def __init__(self, client: DaemonRoutes, id_or_name: str) -> None:
        self.client = client
        self.id = id_or_name
        self.path = f"/companions/{quote(id_or_name, safe='')}"

    def _post(self, route: str, **body: object) -> Answer | Any:
        return self.client.call("POST", f"{self.path}/{route}", without_none(**body))
