"""How long a rollback, an erasure, a check and a backup take at ten years' size, through the daemon's API.

Usage: python -m benchmarks.repairs LOCOMO.json [TURNS]

The vault is that of `long_history`, with its turns made the companion's own, and a log entry for each memory and mood.
"""

import json
import sys
import time
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from benchmarks.long_history import History, fill, use_instant_model
from benchmarks.rig import temporary_home, wait_for_vectors
from clanka_client.client import Client
from clanka_client.companion import Companion
from clankad.memory import snapshots, write_log
from clankad.memory.mood import Mood
from clankad.memory.writer import Writer
from clankad.vault import connection
from clankad.vault.paths import VaultPaths

A_DAY = 100  # Exchanges, each with a memory.


def give_it_a_past(place: VaultPaths, size: int) -> None:
    engine, by = (
        connection.make_engine(place.database, connection.quote_key(place.load_key()), "BEGIN"),
        write_log.Stamp("owner", datetime(2020, 1, 1, tzinfo=UTC)),
    )
    with engine.begin() as db:
        db.exec_driver_sql("UPDATE turns SET store_id = 1, batch_id = NULL, source_id = NULL")
        db.exec_driver_sql("UPDATE conversations SET store_id = 1, ended_at = 1.6e9")
        db.exec_driver_sql("UPDATE memories SET filed = 1")
        for number in range(1, size // 10 + 1):
            write_log.record(db, by, "add", memory_id=number, after=snapshots.take(db, number))
            Writer(db, by).set_mood(Mood(why=f"It was day {number}."))
    engine.dispose()


def timed(name: str, work: Callable[[], Any]) -> Any:
    start = time.perf_counter()
    result = work()
    print(f"{name}: {time.perf_counter() - start:.2f} s", flush=True)
    return result


def confirm(name: str, nova: Companion, act: Callable[..., dict[str, Any]], what: object) -> None:
    preview = timed(f"{name}, preview", lambda: act(what))
    done = timed(name, lambda: act(what, confirm=preview["confirm"]))
    print(
        "  ",
        {
            key: value if isinstance(value, int) else len(value)
            for key, value in done.items()
            if key in ("turns", "memories", "muted_turns")
        },
    )
    if any(nova.jobs()):
        timed("  its jobs", lambda: settle(nova))


def settle(nova: Companion) -> None:
    while nova.state()["pending_jobs"]:
        time.sleep(0.2)


def main(path: Path, size: int) -> None:
    history = History(json.loads(path.read_bytes()), size, copies=True)
    with temporary_home() as home:
        companion = fill(home, history)
        give_it_a_past(place := VaultPaths(home, companion), size)
        print(f"database: {place.database.stat().st_size / 1e6:.0f} MB")
        use_instant_model(home, [], jobs={"pause_seconds": 0})
        nova = Client.local(home).companion(companion)
        secrets = [nova.remember(f"My {thing} word is quill{thing}")["id"] for thing in ("locker", "shed")]
        morning = datetime.now(UTC).isoformat()
        for number in range(A_DAY):
            nova.say(history.originals[number]["text"])
            nova.remember(f"I own locker {number}")
        settle(nova)
        wait_for_vectors(nova)
        confirm("rollback of a day", nova, nova.rollback, morning)
        confirm("delete of one memory", nova, nova.delete_memories, secrets[:1])
        timed("backup", nova.back_up)
        confirm("forget, with a backup to scrub", nova, nova.forget, "quillshed")
        timed("key rotation, with that backup", nova.rotate_key)
        if not (checkup := timed("check", nova.check))["ok"]:
            raise SystemExit(checkup)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 100_000)
