"""Opens notebooks, and keeps the most recently used ones open."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

from clanka_common.errors import ClankaError
from clanka_common.home import Home
from clanka_common.notebook_paths import NotebookPaths
from clankad.clock import Clock
from clankad.errors import BadInput
from clankad.intake.gate import Gate
from clankad.notebook.folder import Folder
from clankad.notebook.notebook import Notebook, NotebookContext
from clankad.recall.encoder import Encoder
from clankad.settings import Config

KEPT_OPEN = 16


class OpenNotebooks:
    def __init__(
        self,
        home: Home,
        config: Config,
        clock: Clock,
        gate: Callable[[], Gate],
        encoder: Callable[[], Encoder | None],
    ) -> None:
        everywhere = Folder(home.notebooks / "global", "global", gate, home.notebooks)
        around = NotebookContext(home, config, clock, gate, encoder, everywhere)
        self._open = lru_cache(KEPT_OPEN)(lambda place: Notebook(place, around))

    def open(self, project: Path, folder: str | None) -> Notebook:
        if not (project.is_absolute() and project.is_dir()):
            raise BadInput("`project` must be the whole path of a folder on the daemon's machine.")
        try:
            return self._open(NotebookPaths.for_project(project, folder))
        except ClankaError as error:
            raise BadInput(str(error)) from None
