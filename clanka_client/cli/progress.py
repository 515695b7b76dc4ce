"""Shows progress bars, on stderr and only in a terminal."""

import time
from typing import TYPE_CHECKING

from clanka_client.cli.output import print_notice
from clanka_client.errors import ClankaError

if TYPE_CHECKING:
    from rich.progress import Progress

    from clanka_client.companion import Companion


def progress_bars() -> "Progress":
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    return Progress(console=console, transient=True, disable=not console.is_terminal)


def wait_for_vectors(companion: "Companion") -> None:
    total = companion.state()["unembedded"]
    with progress_bars() as progress:
        bar = progress.add_task("Embedding", total=total)
        while left := companion.state()["unembedded"]:
            embedder = companion.client.status()["embedder"]
            if embedder["state"] not in ("ready", "loading", "downloading"):
                if embedder["state"] == "off":
                    return print_notice(embedder["detail"])
                raise ClankaError(f"{embedder['detail']} Embedding goes on once that is mended.")
            progress.update(bar, completed=total - left)
            time.sleep(0.5)
    return None


def wait_for_jobs(companion: "Companion", kind: str | None, doing: str) -> None:
    """Waits until the jobs of this kind, or all jobs, are done. A failure ends the wait, though not the job."""
    with progress_bars() as progress:
        bar = progress.add_task(doing, total=None)
        while jobs := [job for job in companion.jobs() if kind in (None, job["kind"])]:
            if all(job["error"] for job in jobs):
                raise ClankaError(
                    f"{jobs[0]['error']} It will be tried again; `clanka jobs` shows how far it is."
                )
            if companion.state()["frozen"] and not any(job["repair"] for job in jobs):
                raise ClankaError("The memory is frozen. The work goes on after `clanka doctor unfreeze`.")
            if jobs[0]["done"] is not None and jobs[0]["left"] is not None:
                progress.update(bar, completed=jobs[0]["done"], total=jobs[0]["done"] + jobs[0]["left"])
            time.sleep(0.3)
