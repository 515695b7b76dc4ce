import subprocess
import sys

import pexpect
import pytest

from tests.scripted import HANG, Status, frame, keep_everything
from tests.world import CLANKA, eventually


@pytest.fixture
def terminal(world):
    screen = pexpect.spawn(CLANKA, ["chat"], encoding="utf-8", timeout=30, dimensions=(40, 200))
    screen.expect_exact("you>")
    yield screen
    screen.close()


@pytest.mark.long
def test_ctrl_c_stops_a_reply_and_not_the_program(world, model, terminal):
    model.will("chat", [frame("Once upon"), HANG], "Still here.")
    terminal.send("a story\r")
    terminal.expect_exact("Once upon")
    terminal.sendintr()
    terminal.expect_exact("(stopped)")
    assert model.hung_up.wait(30)
    terminal.expect_exact("you>")
    terminal.sendintr()
    terminal.expect_exact("Ctrl-D")
    terminal.expect_exact("you>")
    terminal.send("hello\r")
    terminal.expect_exact("Still here.")
    terminal.expect_exact("you>")
    terminal.sendeof()
    terminal.expect(pexpect.EOF)
    assert terminal.wait() == 0
    assert world.turns() == ["a story", "Once upon", "hello", "Still here."]


def test_a_chat_that_is_not_listed_is_refused_and_quit_leaves_without_an_error(terminal):
    terminal.send("/chats 0000000019\r")
    terminal.expect_exact("There is no such chat.")
    terminal.expect_exact("you>")
    terminal.send("/quit\r")
    terminal.expect(pexpect.EOF)
    assert terminal.wait() == 0


@pytest.mark.long
def test_a_terminal_shows_what_it_wrote_first_and_lets_a_message_be_edited_in_place(world, model, terminal):
    terminal.send("My cat is Tabbx\r")
    terminal.expect_exact("I hear you.")
    terminal.expect_exact("you>")
    terminal.send("/edit\r")
    terminal.expect_exact("edit>")
    terminal.send("\x7fy\r")
    terminal.expect_exact("I hear you.")
    eventually(lambda: world.turns() == ["My cat is Tabby", "I hear you."])
    model.will("chat", "Feed the cat.")
    world.nova.remind("feed the cat", "in 1 minute")
    world.clock.advance(minutes=2)
    terminal.expect_exact("Feed the cat.")
    assert world.nova.state()["unread"] == 0


@pytest.mark.long
def test_a_paste_of_several_lines_is_one_message_that_can_be_edited(world, terminal):
    terminal.send("\x1b[200~roses are red\rviolets are blux\x1b[201~\x7fe\r")
    terminal.expect_exact("I hear you.")
    terminal.expect_exact("you>")
    assert world.turns()[0] == "roses are red\nviolets are blue"


def test_the_model_cannot_send_escape_codes_to_the_terminal(model, terminal):
    model.will("chat", "a\x1b]0;owned\x07b\x9b2Jc [red]d[/red] end")
    terminal.send("hello\r")
    terminal.expect_exact("a]0;ownedb2Jc [red]d[/red] end")


@pytest.mark.long
def test_stored_text_cannot_send_escape_codes_either(world, model):
    world.nova.remember("I like \x1b[31mred\x1b[0m")
    model.will("chat", Status(400, {"error": "\x1b[2Jboom"}))
    outputs = [
        world.cli(*command) for command in (["memories", "--quotes"], ["recall", "like"], ["doctor", "log"])
    ]
    assert all("[31mred" in done.stdout and "\x1b" not in done.stdout for done in outputs)
    assert ": [2Jboom" in world.cli("chat", stdin="hi\n", status=1).stderr


@pytest.mark.long
def test_the_doctor_token_freezes_and_quits_recording_nothing(world, model):
    done = world.cli("chat", stdin=f" {world.doctor_token.upper()}. \nnever read\n")
    assert "frozen" in done.stderr
    assert (model.requests, world.turns()) == ([], [])
    assert "clanka doctor unfreeze" in world.cli("chat", stdin="hello\n", status=1).stderr
    assert world.data("doctor", "unfreeze") == {"frozen": False}
    assert [write["action"] for write in world.data("doctor", "log", "Nova")["items"]] == [
        "unfreeze",
        "freeze",
    ]
    assert world.cli("chat", stdin="hello\n").stdout == "I hear you.\n"


@pytest.mark.long
def test_a_pipe_goes_on_after_a_failed_line_and_exits_1(world, model):
    model.will("chat", Status(503, {"error": "overloaded"}))
    done = world.cli("chat", stdin="\ufeffone\r\n\n/nonsense\n/why not\n/help\n/etc/hosts is odd\n", status=1)
    assert "overloaded" in done.stderr
    assert "no command /nonsense" in done.stderr
    assert "/memories" in done.stdout
    assert world.turns() == ["one", "/etc/hosts is odd", "I hear you."]


@pytest.mark.long
def test_a_pipe_keeps_a_private_key_whole_and_skips_only_a_line_that_is_not_text(world):
    key = b"-----BEGIN RSA PRIVATE KEY-----\nMIIEowIBAAKC\n-----END RSA PRIVATE KEY-----\n"
    done = subprocess.run([CLANKA, "chat"], input=key + b"caf\xe9\nthird\n", capture_output=True)
    assert (done.returncode, b"not UTF-8" in done.stderr) == (1, True)
    assert world.turns()[::2] == ["[redacted private key]", "third"]


def test_a_restart_that_could_not_start_again_is_refused(world):
    world.home.config.write_text("[nonsense]")
    assert "Not restarted" in world.cli("daemon", "restart", status=1).stderr
    assert world.say("hello")["reply"]


def test_a_soul_with_a_typo_does_not_pass_for_a_missing_companion(world):
    world.edit_soul('name = "Nova"', 'name = "Nova')
    world.restart()
    assert f"has a mistake. Its memory is safe. {world.soul}:3:" in world.cli("chat", "Nova", status=1).stderr


@pytest.mark.long
def test_a_person_can_look_at_memories_recall_and_status(world, model):
    model.default["reflect"] = keep_everything
    world.say("I play the oboe.")
    assert world.data("memories")["items"][0]["evidence"] == [
        {"turn": 1, "quote": "I play the oboe.", "role": "statement"}
    ]
    assert "2026-03-04" in world.cli("recall", "Nova", "oboe").stdout
    assert "Nothing comes to mind" in world.cli("recall", "volcano").stderr
    status = world.cli("status").stdout
    for expected in ("scripted at", "keyword only", "turns: 2", "memories: 1", "0 pending"):
        assert expected in status
    assert world.cli("token").stdout == world.home.owner_token.read_text()


def test_an_unopenable_companion_is_not_shown_as_empty(world):
    world.stop()
    world.key_file.unlink()
    world.start()
    status = world.cli("status", status=1).stdout
    assert "counts are unknown" in status
    assert "turns: 0" not in status


def test_a_daemon_of_another_version_is_noticed(world, monkeypatch):
    monkeypatch.setattr("clankad.api.system.__version__", "0.0.1")
    warning = world.cli("list").stderr
    assert "version 0.0.1" in warning
    assert "If the command is the older one, upgrade it" in warning


@pytest.mark.long
def test_a_proxy_variable_does_not_capture_localhost(world, model, monkeypatch):
    for name in ("HTTP_PROXY", "ALL_PROXY", "WS_PROXY", "http_proxy"):
        monkeypatch.setenv(name, model.url.removesuffix("/v1"))
    assert world.cli("chat", stdin="hello\n").stdout == "I hear you.\n"


@pytest.mark.long
def test_a_file_that_is_no_companions_soul_is_not_mistaken_for_one(world, tmp_path):
    copy = tmp_path / world.soul.name
    copy.write_text(world.soul.read_text())
    assert "--from" in world.cli("chat", copy, status=1).stderr
    assert "no companion Vega" in world.cli("memories", "Vega", status=1).stderr


def test_help_loads_none_of_the_slow_libraries():
    code = "import sys, clanka_client.cli; print(*{name.split('.')[0] for name in sys.modules})"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert "click" in loaded
    assert not {"httpx", "rich", "prompt_toolkit", "websockets", "pydantic", "clankad"}.intersection(loaded)


@pytest.mark.long
def test_an_unknown_command_with_words_after_it_is_not_sent(world):
    assert "clanka forget" in world.cli("chat", stdin="/forget Priya\n//me waves\n", status=1).stderr
    assert world.turns() == ["/me waves", "I hear you."]


@pytest.mark.long
@pytest.mark.parametrize(
    ("arguments", "status", "advice"),
    [
        (["memories", "add", "nova"], 2, "after the companion's name"),
        (["forget", "bees"], 2, "takes the companion first"),
        (["export", "-o", "-"], 2, "written to a file"),
        (["backup", "-o", "stick"], 1, "no folder stick"),
        (["status", "~nobody/" + "x" * 300], 1, "There is no companion"),
        (["beliefs", "work"], 0, "nothing about that"),
    ],
)
def test_a_slip_gets_advice_and_writes_nothing(world, monkeypatch, tmp_path, arguments, status, advice):
    (here := tmp_path / "here").mkdir()
    monkeypatch.chdir(here)
    assert advice in world.cli(*arguments, stdin="a long passphrase\n", status=status).stderr
    assert (list(here.iterdir()), world.memories()) == ([], [])


def test_with_several_companions_a_terminal_asks_which(world):
    world.client.companion(world.client.create("Vega")["id"]).remember("I keep bees")
    with pexpect.spawn(CLANKA, ["memories"], encoding="utf-8", timeout=30) as screen:
        screen.expect_exact("2. Vega")
        screen.sendline("2")
        screen.expect_exact("I keep bees")
