"""A disk that is full, read-only or has lost part of a file gives a clear error, and nothing changes."""

import os
import subprocess
import sys
from datetime import UTC, datetime

import psutil
import pytest

from clanka_client import daemon
from tests.world import eventually

pytestmark = pytest.mark.long
WRITES = {
    "messages": {"text": "I own a kayak. " * 500},
    "memories": {"text": "I own a kite"},
    "backups": {},
    "backup": {"passphrase": "correct horse"},
    "key/rotate": {},
}


def assert_refused(world, causes):
    for route, body in WRITES.items():
        response = world.post(route, **body)
        assert response.status_code == 503, route
        assert any(cause in response.json()["detail"] for cause in causes), response.text


@pytest.fixture
def lived(world):
    """Stopped, with a way to assert that nothing has changed since."""
    world.clock.set(datetime.now(UTC).isoformat())  # A daemon in a process of its own finds no night due.
    world.configure(sleep={"consolidate_hour": (datetime.now().astimezone().hour + 12) % 24})
    world.tell("I keep bees.")
    world.stop()
    rows, key = world.decrypted(), world.key_file.read_text()

    def assert_unchanged():
        assert (world.decrypted(), world.key_file.read_text()) == (rows, key)
        assert list(world.home.backups.glob("*/*")) == []
        world.say("hello")
        world.assert_sound()

    return assert_unchanged


@pytest.mark.skipif(sys.platform != "linux", reason="It sets another process's limits.")
def test_a_full_disk(world, lived):
    world.connect()
    token = world.nova.forget("bees")["confirm"]
    process = psutil.Process(daemon.find(world.home).pid)
    # No file may grow past this, which is how a full disk looks to a program.
    process.rlimit(psutil.RLIMIT_FSIZE, (4096, psutil.RLIM_INFINITY))
    assert "full" in world.post("forget", phrase="bees", confirm=token).json()["detail"]
    assert_refused(world, ["full"])
    process.rlimit(psutil.RLIMIT_FSIZE, (psutil.RLIM_INFINITY,) * 2)
    lived()


def test_a_read_only_folder(world, lived):
    folders = (world.home.data, world.home.backups)
    for folder in folders:
        folder.chmod(0o500)
    # Root may write anywhere, unless it gives that up.
    humbled = ["setpriv", "--bounding-set", "-dac_override"] * (os.geteuid() == 0)
    process = subprocess.Popen([*humbled, sys.executable, "-m", "clankad"])
    try:
        eventually(world.home.runtime.exists)
        world.connect()
        assert_refused(world, ["writable"])
        assert "not writable" in world.cli("doctor", "check", status=1).stdout
        for folder in folders:
            folder.chmod(0o700)
        lived()
    finally:
        process.terminate()
        process.wait()


@pytest.mark.parametrize("kept", [100, 4096, 100_000, -4096, -1])
def test_a_truncated_database(world, lived, kept):
    whole = world.database.read_bytes()
    world.database.write_bytes(cut := whole[:kept])
    world.start()
    assert_refused(world, ["cut short"])
    assert "cut short" in world.cli("doctor", "check", "--repair", status=1).stdout
    world.stop()
    assert world.database.read_bytes() == cut
    world.database.write_bytes(whole)
    world.start()
    lived()


@pytest.mark.quick
def test_a_wrong_key(world, lived):
    key, whole = world.key_file.read_text(), world.database.read_bytes()
    world.key_file.write_text("ab" * 32)
    world.start()
    assert_refused(world, ["wrong key"])
    assert world.database.read_bytes() == whole
    world.nova.import_key(key)
    lived()
