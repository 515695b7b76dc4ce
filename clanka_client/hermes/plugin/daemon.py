"""Calls the daemon that the profile's clanka.json names."""

import json
import os
import ssl
import subprocess
import urllib.error
import urllib.request
from pathlib import Path
from typing import Any

Json = dict[str, Any]
PROFILE = Path(__file__).parents[2]
SECONDS = 60


class Refused(Exception):
    """The daemon refused a request or did not answer. The message says what to do."""


class Daemon:
    def __init__(self) -> None:
        self._link: Json = json.loads((PROFILE / "clanka.json").read_bytes())
        self.url: str = self._link["url"]
        self.companion: str | None = self._link["companion"]
        self.persona: str = self._link["persona"]

    def serves(self, base_url: object) -> bool:
        return str(base_url).rstrip("/") == f"{self.url}/v1"

    def start(self) -> None:
        """Starts the daemon if it is on this machine and isn't running."""
        try:
            self.call("health")
        except Refused:
            if not (command := self._link["start"]):
                raise
            subprocess.run(
                command, env=os.environ | self._link["env"], stdin=subprocess.DEVNULL, capture_output=True
            )
            self.call("health")

    def call(self, route: str, body: Json | None = None) -> Json:
        headers = {"Authorization": f"Bearer {self._link['key']}", "Content-Type": "application/json"}
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(f"{self.url}/v1/{route}", data, headers)
        try:
            is_https = self.url.startswith("https")
            tls = ssl.create_default_context(cafile=self._link["ca"]) if is_https else None
            # No proxy: one would capture localhost.
            opener = urllib.request.build_opener(
                urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=tls)
            )
            try:
                with opener.open(request, timeout=SECONDS) as answer:
                    return dict(json.load(answer))
            except urllib.error.HTTPError as refusal:
                revoked = "This profile's token was revoked. `clanka hermes refresh` makes a new one."
                raise Refused(revoked if refusal.code == 401 else json.load(refusal)["detail"]) from None
        except (OSError, ValueError, KeyError):
            raise Refused(
                f"Clanka does not answer at {self.url}. `clanka hermes refresh` starts it and updates its address."
            ) from None
