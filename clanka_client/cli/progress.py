"""Progress bars, on stderr and only in a terminal."""

import time
from typing import TYPE_CHECKING

from clanka_client.cli.output import tell

if TYPE_CHECKING:
    from rich.progress import Progress

    from clanka_client.client import Companion


def bars() -> "Progress":
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    return Progress(console=console, transient=True, disable=not console.is_terminal)


def wait_for_vectors(companion: "Companion") -> None:
    at_first = companion.state()["unembedded"]
    with bars() as progress:
        bar = progress.add_task("Embedding", total=at_first)
        while left := companion.state()["unembedded"]:
            embedder = companion.client.status()["embedder"]
            if embedder["state"] not in ("ready", "loading", "downloading"):
                tell(embedder["detail"])
                return
            progress.update(bar, completed=at_first - left)
            time.sleep(0.5)
