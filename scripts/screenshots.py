"""Pictures of the web page, over a few scripted evenings.

Usage: python -m scripts.screenshots [FOLDER]

It rewrites docs/web.png. With a folder, it puts every view there too, in both widths and themes.
"""

import sys
import tempfile
from itertools import product
from pathlib import Path

from clanka_common.home import Home
from tests.browser import WIDTHS, chromium, launch_options, signed_in
from tests.scene import live_through, tour
from tests.scripted import ScriptedModel
from tests.world import ROOT, World


def take(world: World, folder: Path | None) -> None:
    with chromium() as engine, engine.launch(**launch_options(world.home.logs)) as browser:
        with signed_in(browser, world.client) as tab:
            next(tour(tab))
            tab.page.screenshot(path=ROOT / "docs/web.png")
        for width, theme in product(WIDTHS, ("light", "dark")) if folder else ():
            with signed_in(browser, world.client, width, theme) as tab:
                for name in tour(tab):
                    tab.page.wait_for_timeout(300)
                    tab.page.screenshot(path=f"{folder}/{width}-{theme}-{name}.png")


def main(folder: Path | None) -> None:
    with tempfile.TemporaryDirectory() as home:
        world = World(Home.at(Path(home)), ScriptedModel())
        world.start()
        try:
            world.client.create("Nova")
            live_through(world)
            take(world, folder)
        finally:
            world.stop()


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else None)
