"""The daemon among idle crowds, slow models, wrong clocks and damaged files."""

import json
import shutil
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import httpx
import psutil
import pytest

from clanka_client import daemon
from clankad.api import chat_socket
from clankad.doctor import restore_backup
from clankad.errors import VaultUnreadable
from clankad.vault.database import Vault
from tests.exports import as_lines
from tests.scripted import HANG, Status, frame, keeps, proposal, stream
from tests.world import eventually

pytestmark = pytest.mark.long


@pytest.mark.skipif(sys.platform != "linux", reason="It sets another process's limits.")
def test_idle_connections_without_a_token_do_not_keep_the_owner_out(empty):
    empty.cli("init", "Nova")
    empty.connect()
    psutil.Process(daemon.find(empty.home).pid).rlimit(psutil.RLIMIT_NOFILE, (400, 400))
    url = httpx.URL(empty.client.url)
    with empty.nova.line() as line, ExitStack() as held:
        for _ in range(600):
            held.enter_context(socket.create_connection((url.host, url.port), timeout=60))
        assert empty.cli("chat", stdin="hello\n", timeout=40).stdout
        assert line.say("still here", print)["reply"]
    assert "Too many open files" not in (empty.home.logs / "clankad.log").read_text()


def test_a_socket_that_sends_and_never_reads_is_closed(world, monkeypatch):
    given_up, receive_frames = threading.Event(), chat_socket._ChatConnection.receive_frames

    async def watched(connection):
        await receive_frames(connection)
        given_up.set()

    monkeypatch.setattr(chat_socket._ChatConnection, "receive_frames", watched)
    url, head = httpx.URL(world.client.url), {"Upgrade": "websocket", "Connection": "Upgrade"}
    head |= {"Host": url.host, "Sec-WebSocket-Key": "A" * 22 + "==", "Sec-WebSocket-Version": 13}
    lines = [
        "GET /v1/companions/Nova/chat HTTP/1.1",
        *(f"{k}: {v}" for k, v in (head | world.client.headers).items()),
    ]
    with socket.create_connection((url.host, url.port), timeout=60) as deaf:
        deaf.sendall("\r\n".join([*lines, "", ""]).encode())
        assert deaf.recv(12) == b"HTTP/1.1 101"
        deaf.settimeout(3)
        with pytest.raises((ConnectionError, TimeoutError)):
            for _ in range(5000):
                deaf.sendall(b"\x81\x81\0\0\0\0x" * 1000)
        assert given_up.wait(90)  # To read any sooner would make it a socket that reads.
        deaf.settimeout(60)
        with suppress(ConnectionError):  # A socket that was still open would never come to an end.
            while deaf.recv(1_000_000):
                pass
    assert world.say("hello")["reply"]


def test_a_model_that_sends_only_empty_frames_times_out(world, model):
    world.configure(model={"timeout": 2})
    model.will("chat", [frame("Hal"), *[frame(""), frame(" "), 0.1] * 1200])
    assert "timed out" in world.post("messages", text="hello").json()["detail"]


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("companions/Nova/messages", {"text": "hi"}),
        ("model/check", None),
        ("souls/sketch", {"name": "A", "brief": "B"}),
    ],
)
def test_a_rest_client_that_hangs_up_frees_the_model(world, model, path, body):
    model.will("chat", [frame("Unseen"), HANG])
    with suppress(httpx.ReadTimeout):
        world.http.post(f"/v1/{path}", json=body, timeout=3)
    assert model.hung_up.wait(30)
    world.say("hello")
    assert "Unseen" not in world.turns()


def test_a_rotation_that_waits_for_a_reply_holds_up_nothing_else(world, model):
    model.will("chat", [frame("Well"), release := threading.Event(), *stream(".")])
    key = world.key_file.read_text()
    with ThreadPoolExecutor() as pool:
        pool.submit(world.post, "messages", text="hello")
        eventually(lambda: model.sent("chat"))
        rotation = pool.submit(world.post, "key/rotate")
        try:
            world.cli("doctor", "freeze", timeout=30)
            assert world.nova.state()["frozen"] and not rotation.done()
            world.cli("doctor", "unfreeze", timeout=30)
        finally:
            release.set()
        assert rotation.result().is_success
    assert world.key_file.read_text() != key
    assert world.turns() == ["hello", "Well."]


@pytest.mark.parametrize("note", [[proposal("I live in Rome now.")], []])
def test_with_the_clock_set_back_the_newer_fact_still_wins(world, model, note):
    world.tell("I live in Oslo.")
    world.nova.sleep()
    world.clock.advance(days=-1)
    model.will("reflect", keeps(*note, no_longer_true="Oslo"))
    world.say("I live in Rome now.")
    assert world.memories(kind="fact") == [each["note"] for each in note]


def test_with_the_clock_set_back_a_failed_job_and_a_quiet_conversation_go_on(world, model):
    world.configure(jobs={"retry_seconds": 3600})
    model.will("reflect", Status(503))
    world.post("messages", text="I keep bees.")
    eventually(lambda: world.nova.state()["failed_jobs"])
    world.clock.advance(days=-1)
    eventually(lambda: model.sent("sleep"))
    world.settle()


@pytest.mark.parametrize("size", [0, 0.5])
def test_a_damaged_database_and_its_journal_are_left_as_they_are(world, tmp_path, size):
    world.nova.import_file(
        as_lines(*({"conversation": "c", "role": "user", "text": f"{n} " * 500} for n in range(99)))
    )
    world.restart()
    world.say("hello")
    for ending in ("", "-wal"):
        shutil.copy(f"{world.database}{ending}", tmp_path / f"copy.db{ending}")
    whole = (copy := tmp_path / "copy.db").read_bytes()
    copy.write_bytes(whole[: int(len(whole) * size) // 4096 * 4096])
    before = [each.read_bytes() for each in (copy, tmp_path / "copy.db-wal")]
    with pytest.raises(VaultUnreadable, match="Nothing was changed"):
        Vault(copy, world.key_file.read_text().strip())
    assert [each.read_bytes() for each in (copy, tmp_path / "copy.db-wal")] == before
    copy.write_bytes(whole)
    Vault(copy, world.key_file.read_text().strip()).close()


@pytest.mark.parametrize("step", ["write_private", "rename_durably"])
def test_a_first_restore_that_stops_half_way_can_be_run_again(world, monkeypatch, step):
    world.say("hello")
    portable = b"".join(world.nova.portable_backup("correct horse"))
    world.nova.remove(confirm=world.nova.remove()["confirm"])

    def fail(*_):
        raise OSError(5, "Killed")

    with monkeypatch.context() as patched, pytest.raises(Exception, match="Killed"):
        patched.setattr(restore_backup, step, fail)
        world.client.restore([portable], "correct horse")
    world.client.restore([portable], "correct horse")
    assert world.turns()[0] == "hello"


@pytest.mark.quick
def test_a_markdown_export_has_no_terminal_escapes(world, tmp_path):
    said = "a\x1b]0;b\x07\x9b2J"
    world.nova.import_file(as_lines({"conversation": "c", "role": "user", "text": said, "title": said}))
    world.nova.export(tmp_path / "out.md", markdown=True)
    assert (tmp_path / "out.md").read_text().replace("\n", "").isprintable()


def test_a_long_message_is_split_once_however_many_calls_it_takes(world, model, monkeypatch):
    from clankad.mind import excerpt

    split, sizes = excerpt.sentences, []
    monkeypatch.setattr(excerpt, "sentences", lambda text: sizes.append(len(text)) or split(text))
    world.say(text := " ".join(f"I own boat {n}." for n in range(240)))
    assert len(model.sent("reflect")) == 20
    assert sum(sizes) < 2 * len(text)


@pytest.mark.quick
def test_a_patterns_size_and_a_books_patterns_are_limited():
    """In a process with little memory, since the fault that this guards against takes gigabytes."""
    keys = ["/(?:(?:a{1000}){1000}){1000}/", "/(?<=a)b/", *(f"/(a|aa)+b{n}$/" for n in range(1000))]
    script = (
        "import json, resource, sys; from clankad.soul.lore_keys import KeyMatcher;"
        "resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9)); keys = KeyMatcher(json.load(sys.stdin));"
        "print(json.dumps([keys.unusable, keys.matcher_for('a' * 3000 + 'b1')('/(a|aa)+b1$/')]))"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], input=json.dumps(keys), capture_output=True, text=True
    )
    assert json.loads(done.stdout) == [keys[:2] + keys[500:], True]
