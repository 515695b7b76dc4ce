"""Shows the progress of the built-in model's first download, which is the one long wait."""

import time

from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn, TransferSpeedColumn

from clanka_client.cli.output import print_notice
from clanka_client.daemon_routes import DaemonRoutes
from clanka_client.errors import ClankaError


def wait_for_download(client: DaemonRoutes) -> None:
    """Shows progress until only loading is left. That takes seconds, which the user can spend typing."""
    announced: set[str] = set()
    was_undecided = False
    columns = BarColumn(), DownloadColumn(), TransferSpeedColumn(), TimeRemainingColumn()
    console = Console(stderr=True)
    progress = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    bar = progress.add_task("", total=None)
    try:
        while loading := (model := client.status()["model"])["builtin"]:
            state = loading["state"]
            why = loading.get("why")  # A daemon of 0.1.0 may still be running.
            was_undecided = was_undecided or not why
            if why and why not in announced and (was_undecided or state in ("downloading", "quantizing")):
                announced.add(why)
                print_notice(why)
            if state == "failed":
                raise ClankaError(loading["error"] or "The built-in model did not load.", "model_unavailable")
            if state == "downloading":
                if state not in announced:
                    size = f" ({loading['total'] / 1e9:.1f} GB)" if loading["total"] else ""
                    print_notice(f"Downloading {model['name']}{size} from Hugging Face, once.")
                    progress.start()
                progress.update(bar, completed=loading["done"], total=loading["total"])
            elif state == "quantizing":
                if state not in announced:
                    print_notice("Compressing the model for this machine, once. That takes about a minute.")
                    progress.start()
                    progress.reset(bar)
                progress.update(bar, completed=loading["done"], total=loading["total"])
            elif state != "starting":
                return
            announced.add(state)
            time.sleep(0.2)
    finally:
        if progress.live.is_started:
            progress.stop()
