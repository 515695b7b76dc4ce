"""A temporary home with a real daemon in it."""

import json
import subprocess
import sys
import threading
import time
import tomllib
from contextlib import closing
from datetime import datetime, timedelta
from pathlib import Path

import httpx
import tomlkit
from sqlcipher3 import dbapi2

from clanka_client import daemon
from clanka_client.client import Client
from clanka_common.atomic_files import write_private
from clanka_common.tls import verify_for
from clankad.app import serve
from tests.scripted import keep_everything
from tests.shaped import CheckedClient
from tests.spec import require_documented

CLANKA = str(Path(sys.executable).with_name("clanka"))
ROOT = Path(__file__).parent.parent


def eventually(check, seconds=90):
    """Waits for something that happens in the background. The limit is a guard, not a measurement."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


class Clock:
    """Runs at the usual speed, from wherever it was set."""

    def __init__(self):
        self.set("2026-03-04T21:05:00+01:00")

    def set(self, moment):
        self._start, self._since = datetime.fromisoformat(moment), time.monotonic()

    def advance(self, **delta):
        self._start += timedelta(**delta)

    def __call__(self):
        return self._start + timedelta(seconds=time.monotonic() - self._since)


class World:
    """`start` runs the daemon in a thread, on this clock. Without it, the CLI starts a process."""

    def __init__(self, home, model):
        self.home, self.model, self.clock = home, model, Clock()
        self._thread = None
        home.prepare()
        self.configure(
            server={"port": 0},
            keys={"store": "file"},
            model={"base_url": model.url, "model": "scripted", "context_window": 32768, "retries": 0},
            embedder={"enabled": False},
            memory={"extractor": "claims"},
            jobs={"poll_seconds": 0.1, "retry_seconds": 0.02, "pause_seconds": 0},
            backup={"every_hours": 0},
            notifications={"desktop": False},
        )

    def configure(self, **sections):
        """None removes a key or a section."""
        settings = tomllib.loads(self.home.config.read_text()) if self.home.config.exists() else {}
        for name, values in sections.items():
            merged = {} if values is None else settings.get(name, {}) | values
            settings[name] = {key: value for key, value in merged.items() if value is not None}
        write_private(self.home.config, tomlkit.dumps(settings))

    def start(self):
        self._thread = threading.Thread(target=serve, args=(self.home, self.clock), daemon=True)
        self._thread.start()
        eventually(self.home.runtime.exists)
        self.connect()

    def connect(self):
        self.client = CheckedClient.local(self.home)
        self.http = httpx.Client(
            base_url=self.client.url,
            headers=self.client.headers,
            trust_env=False,
            timeout=60,
            verify=verify_for(self.client.url),
        )
        self.http.event_hooks = self.client._http.event_hooks = {"response": [require_documented]}
        self.nova = self.client.companion("Nova")

    def stop(self):
        if daemon.find(self.home):
            with Client.local(self.home) as client:
                client.shut_down()
            daemon.wait_until_stopped(self.home)
        if self._thread:
            self._thread.join()

    def keep_port(self):
        self.configure(server={"port": httpx.URL(self.client.url).port})

    def restart(self):
        self.stop()
        self.start()

    def cli(self, *arguments, stdin="", status=0, timeout=90):
        done = subprocess.run(
            [CLANKA, *map(str, arguments)], input=stdin, capture_output=True, text=True, timeout=timeout
        )
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return done

    def data(self, *arguments, **options):
        return json.loads(self.cli(*arguments, "--json", **options).stdout)

    def post(self, route, **body):
        return self.http.post(f"/v1/companions/Nova/{route}", json=body)

    def say(self, text, **body):
        """One exchange, with its reflection done."""
        response = self.post("messages", text=text, **body)
        assert response.status_code == 200, response.text
        self.settle()
        return response.json()

    def tell(self, *texts):
        """Exchanges from which it keeps everything."""
        self.model.default["reflect"] = keep_everything
        for text in texts:
            self.say(text)

    def id_of(self, words, kind=None):
        [found] = [
            memory["id"] for memory in self.nova.memories(kind, history=True) if words in memory["text"]
        ]
        return found

    def last_write(self):
        return next(self.nova.log())["id"]

    def confirm(self, act, *arguments, **options):
        """A preview, the same again confirmed, and the jobs that follow."""
        done = act(*arguments, confirm=act(*arguments, **options)["confirm"], **options)
        self.settle()
        return done

    def assert_sound(self):
        checkup = self.nova.check()
        assert checkup["ok"], [each for each in checkup["items"] if not each["ok"]]

    def settle(self, seconds=90):
        eventually(lambda: not any(self.nova.jobs()), seconds)

    def turns(self):
        return [turn["text"] for turn in self.nova.turns()]

    def memories(self, **options):
        return [memory["text"] for memory in self.nova.memories(**options)]

    def refusals(self):
        return [write["reason"] for write in self.nova.log() if write["action"] == "refuse"]

    @property
    def soul(self):
        return next(self.home.souls.glob("nova-*.md"))

    @property
    def database(self):
        return self.home.data / f"{self.soul.stem}.db"

    @property
    def key_file(self):
        return self.home.keys / f"{self.soul.stem}.key"

    @property
    def doctor_token(self):
        return tomllib.loads(self.soul.read_text().split("+++")[1])["doctor_token"]

    def edit_soul(self, old, new):
        text = self.soul.read_text()
        assert old in text
        write_private(self.soul, text.replace(old, new))

    def open_database(self, path=None):
        """As its owner would, with the stock library and the key file."""
        db = dbapi2.connect(path or self.database, isolation_level=None)
        db.execute(f"PRAGMA key = \"x'{self.key_file.read_text().strip()}'\"")
        return closing(db)

    def decrypted(self):
        with self.open_database() as db:
            tables = [name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
            return repr([db.execute(f"SELECT * FROM {table}").fetchall() for table in tables])
