"""How soon each view of the web page shows, over a long history.

Usage: python -m benchmarks.web LOCOMO.json [TURNS]

It takes the history of benchmarks.long_history, and recasts it in the database as the companion's own chat.
"""

import json
import statistics
import sys
import time
import timeit
from pathlib import Path

from playwright.sync_api import Page

from benchmarks.long_history import History, fill, opened
from benchmarks.rig import spread, temporary_home, wait_for_embedder, wait_for_jobs
from clanka_client.client import Client
from tests.browser import chromium, launch_options, signed_in

ROUNDS = 5
OWN_CHAT = """
UPDATE conversations SET store_id = 1, chat = 'default', key = 'default.' || id, ended_at = 1.7e9, last_at = 1.7e9;
UPDATE turns SET store_id = 1, batch_id = NULL;
UPDATE memories SET kind = 'episode', lasting = 0 WHERE id % 10 = 0;
UPDATE memories SET kind = 'thread', lasting = 0 WHERE id % 10 = 1;
UPDATE memories SET filed = 1, card = CASE WHEN lasting AND id < 200 THEN 'self' END;
INSERT INTO recalls (for_turn_id, memory_id, standing, relevance, factors)
  SELECT turns.id, (turns.id + step.id) % (SELECT max(id) FROM memories) + 1, step.id > 3, 0.5, '{}'
  FROM turns, (SELECT id FROM memories LIMIT 8) AS step WHERE role = 'user';
INSERT INTO moods (at, valence, energy, warmth, why)
  SELECT strftime('%s') - ((SELECT max(id) FROM turns) - id) * 1000, id % 7 / 7.0, id % 5 / 5.0, 0.3, ''
  FROM turns WHERE role = 'user';
INSERT INTO writes (at, actor, action, memory_id, turn_id, after)
  SELECT valid_from, 'reflection', 'add', id, id * 10, json_object('text', text) FROM memories;
INSERT INTO writes (at, actor, action, turn_id, after)
  SELECT at, 'reflection', 'mood', id, json_object('valence', valence, 'energy', energy, 'warmth', warmth) FROM moods;
"""
# Its address, what to type into its search box, and what must then be on show.
VIEWS = [
    ("chat", "", [".exchange .margin"]),
    ("memories", "", [".rows li"]),
    ("memories", "painting", [".rows[aria-busy=false] li:first-child:has-text('paint')"]),
    ("memories/5002", "", [".excerpt mark", ".timeline li"]),
    ("memories/cards", "", [".cards li"]),
    ("memories/threads", "", [".rows li"]),
    ("nights", "", [".plot", ".diary-pages li"]),
    ("recall", "When did Caroline go to the support group?", [".score"]),
    ("archive", "", [".rows li"]),
    ("archive/search", "camping with the kids", [".rows li"]),
    ("archive/conversations", "", [".rows li"]),
    ("archive/import", "", ["text=Drop files here"]),
    ("doctor", "", [".timeline li"]),
    ("soul", "", ["text=Nothing to mend"]),
]


def seconds_to_show(page: Page, url: str, typed: str, selectors: list[str]) -> float:
    page.goto("about:blank")
    start = time.perf_counter()
    page.goto(url, wait_until="commit")
    if typed:
        page.get_by_role("searchbox").wait_for()
        start = time.perf_counter()
        page.get_by_role("searchbox").fill(typed)
    for selector in selectors:
        # Playwright's own waiting looks ever more seldom, up to every half second.
        while not page.locator(selector).count():
            if time.perf_counter() - start > 30:
                raise SystemExit(f"{url} never showed {selector}")
            time.sleep(0.01)
    return time.perf_counter() - start


def main(path: Path, size: int) -> None:
    with temporary_home() as home:
        companion = fill(home, History(json.loads(path.read_bytes()), size, copies=True))
        with opened(home, companion) as db:
            db.executescript(OWN_CHAT)
        client = Client.local(home)
        nova = client.companion(companion)
        wait_for_embedder(client)
        nova.recall("Hello")
        wait_for_jobs(nova)
        print(nova.state()["counts"])
        print(f"its state, which the page polls: {spread(timeit.repeat(nova.state, number=1, repeat=40))}")
        with (
            chromium() as engine,
            engine.launch(**launch_options(home.logs)) as browser,
            signed_in(browser, client) as tab,
        ):
            for place, typed, selectors in VIEWS:
                url = f"{client.url}/#/{companion}/{place}"
                times = [seconds_to_show(tab.page, url, typed, selectors) for _ in range(ROUNDS)]
                name = f"{place}, after typing" if typed else place
                print(
                    f"{name}: median {statistics.median(times):.2f} s, worst {max(times):.2f} s", flush=True
                )


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 100_000)
