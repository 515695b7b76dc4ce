"""Against a real gnome-keyring, on a D-Bus of the test's own."""

import shutil
import subprocess
from contextlib import ExitStack, closing

import pytest
import secretstorage
from jeepney import MessageType, message_bus, new_method_return

from clanka_common.home import Home
from tests.world import World, eventually

pytestmark = pytest.mark.system
BUS = """<busconfig><type>session</type><listen>unix:path={}</listen><policy context="default">
<allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/></policy></busconfig>"""


class Keychain:
    process = None

    def unlock(self):
        self.stop()
        command = ["gnome-keyring-daemon", "--foreground", "--unlock", "--components=secrets"]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
        self.process.stdin.write(b"test password")
        self.process.stdin.close()
        eventually(self._is_open)

    def _is_open(self):
        with closing(secretstorage.dbus_init()) as bus:
            try:
                return not secretstorage.Collection(bus).is_locked()
            except secretstorage.SecretStorageException:
                return False

    def lock(self):
        with closing(secretstorage.dbus_init()) as bus:
            secretstorage.Collection(bus).lock()

    def secrets(self):
        with closing(secretstorage.dbus_init()) as bus:
            return [item.get_secret().decode() for item in secretstorage.Collection(bus).get_all_items()]

    def stop(self):
        if self.process:
            self.process.terminate()
            self.process.wait()


@pytest.fixture
def keychain(empty, tmp_path, monkeypatch):
    (tmp_path / "run").mkdir(mode=0o700)
    address = tmp_path / "run/bus"
    (tmp_path / "bus.conf").write_text(BUS.format(address))
    monkeypatch.delenv("PYTHON_KEYRING_BACKEND")
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(address.parent))
    monkeypatch.setenv("DBUS_SESSION_BUS_ADDRESS", f"unix:path={address}")
    bus = subprocess.Popen(["dbus-daemon", "--nofork", f"--config-file={tmp_path / 'bus.conf'}"])
    eventually(address.exists)
    empty.configure(keys={"store": "keychain"})
    keychain = Keychain()
    keychain.unlock()
    yield keychain
    keychain.stop()
    bus.terminate()
    bus.wait()


def test_the_desktop_is_told_of_a_reminder_without_its_words_unless_asked(world, keychain):
    def notified():
        world.nova.remind("take <b>pills</b>", "in 1 minute")
        world.clock.advance(minutes=2)
        while (call := desktop.receive(timeout=30)).header.message_type != MessageType.method_call:
            pass
        desktop.send(new_method_return(call, "u", (1,)))
        return call.body[3:5]

    with closing(secretstorage.dbus_init()) as desktop:
        desktop.send_and_get_reply(message_bus.RequestName("org.freedesktop.Notifications"))
        world.configure(notifications={"desktop": True})
        assert notified() == ("Nova", "You have a new message.")
        world.configure(notifications={"show_words": True})
        assert notified()[1].endswith("take &lt;b&gt;pills&lt;/b&gt;")


def test_the_database_key_and_the_api_key_live_in_the_keychain(empty, model, keychain):
    assert "key file" not in empty.cli("init", "Nova").stderr
    assert (
        "saved in the keychain"
        in empty.cli("model", "use", model.url, "--ask-key", stdin="open-sesame\n").stderr
    )
    empty.configure(keys={"store": "file"})  # Each companion records where its own key is.
    empty.cli("daemon", "stop")
    assert empty.cli("chat", stdin="hello\n").stdout == "I hear you.\n"
    assert model.authorizations[-1] == "Bearer open-sesame"
    assert list(empty.home.keys.glob("*.key")) == []
    assert sorted(map(len, keychain.secrets())) == [len("open-sesame"), 64]


@pytest.mark.parametrize(("trouble", "cause"), [("lock", "keychain is locked"), ("stop", "can't be reached")])
def test_a_daemon_that_starts_before_the_keychain_tries_again(empty, keychain, trouble, cause):
    empty.cli("init", "Nova")
    empty.cli("chat", stdin="hello\n")
    empty.cli("daemon", "stop")
    getattr(keychain, trouble)()
    assert cause in empty.cli("chat", stdin="anyone there?\n", status=1).stderr
    pid = empty.data("daemon", "status")["pid"]
    keychain.unlock()
    assert empty.data("status")["companions"][0]["counts"]["turns"] == 2
    assert empty.data("daemon", "status")["pid"] == pid


def test_init_with_a_locked_keychain_creates_nothing(empty, keychain):
    keychain.lock()
    assert "keychain is locked" in empty.cli("init", "Nova", status=1).stderr
    assert empty.data("list")["items"] == []


def test_a_key_is_rotated_put_back_and_removed_in_the_keychain(empty, keychain):
    empty.cli("init", "Nova")
    empty.cli("chat", stdin="hello\n")
    [old] = keychain.secrets()
    keychain.lock()
    assert "keychain is locked" in empty.cli("key", "rotate", status=1).stderr
    keychain.unlock()
    empty.cli("key", "rotate")
    key = empty.data("key", "show")["key"]
    assert keychain.secrets() == [key] != [old]
    with closing(secretstorage.dbus_init()) as bus:
        next(secretstorage.Collection(bus).get_all_items()).delete()
    empty.cli("daemon", "stop")
    assert "clanka key import" in empty.cli("doctor", "check", status=1).stdout
    empty.cli("key", "import", stdin=key)
    empty.cli("doctor", "check")
    empty.cli("remove", "Nova", "--yes")
    assert keychain.secrets() == []


@pytest.mark.parametrize("how", ["restored", "copied"])
def test_removing_a_companion_from_a_second_home_leaves_the_first_its_key(
    empty, keychain, tmp_path, monkeypatch, how
):
    empty.cli("init", "Nova")
    empty.cli("chat", stdin="hello\n")
    backup = empty.data("backup", "-o", tmp_path, stdin="seven slow herons\n")["path"]
    empty.cli("daemon", "stop")
    if how == "copied":
        shutil.copytree(empty.home.config_root, tmp_path / "second")
    second = World(Home.at(tmp_path / "second"), empty.model)
    second.configure(keys={"store": "keychain"})
    with monkeypatch.context() as there, ExitStack() as running:
        there.setenv("CLANKA_HOME", str(tmp_path / "second"))
        running.callback(second.stop)
        if how == "restored":
            second.cli("restore", backup, stdin="seven slow herons\n")
        second.cli("key", "rotate")
        second.cli("remove", "Nova", "--yes")
    assert empty.data("status")["companions"][0]["counts"]["turns"] == 2
    assert len(keychain.secrets()) == 1
