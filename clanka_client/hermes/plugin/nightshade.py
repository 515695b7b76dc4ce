"""The provider for the Nightshade profile, which has no memory, only the tools to make a companion."""

from .daemon import Daemon
from .provider import Provider, Tool

_SOUL = "The whole soul: the front matter between +++ lines, then the persona."


class SoulTools(Provider):
    def __init__(self, daemon: Daemon) -> None:
        lint = Tool("souls/lint", "Check a soul. No findings means that it is sound.", {"text": _SOUL})
        description = "Create the companion, once the user has agreed to its soul."
        create = Tool("companions", description, {"name": "Its name.", "soul": _SOUL})
        super().__init__(daemon, {"lint_soul": lint, "create_companion": create})
