import os
import plistlib
import subprocess
import sys

import pytest

from clanka_client.detached_process import popen_options
from clanka_common import start_at_login
from clanka_common.home import Home
from tests.world import ROOT


@pytest.fixture
def calls(tmp_path, monkeypatch):
    """Stand-ins for the service managers, since a test must not touch the real login session."""
    (tmp_path / "bin").mkdir()
    for name in ("systemctl", "launchctl"):
        (tmp_path / "bin" / name).write_text(
            f'#!/bin/sh\necho "$@" >> "{tmp_path}/calls"\nexit ${{STATUS:-0}}\n'
        )
        (tmp_path / "bin" / name).chmod(0o700)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    return tmp_path / "calls"


def test_install_enables_the_unit_and_uninstall_removes_it(empty, calls):
    unit = start_at_login.unit(empty.home)
    assert empty.data("service", "install") == {"unit": str(unit.path)}
    assert sys.executable in unit.path.read_text()
    assert str(empty.home.config_root) in unit.path.read_text()
    assert empty.data("service", "uninstall") == {"removed": True}
    assert not unit.path.exists()
    assert calls.read_text().splitlines() == [" ".join(command[1:]) for command in unit.enable + unit.disable]
    assert empty.data("service", "uninstall") == {"removed": False}


def test_a_service_manager_that_refuses_is_reported(empty, calls, monkeypatch):
    monkeypatch.setenv("STATUS", "1")
    assert "not enabled" in empty.cli("service", "install", status=1).stderr


def test_the_launchd_agent_is_a_plist_that_keeps_an_odd_folder_name(tmp_path):
    home = Home.at(tmp_path / "a <b> & c")
    agent = plistlib.loads(start_at_login.unit(home, "darwin").text.encode())
    assert (agent["RunAtLoad"], agent["ProcessType"]) == (True, "Interactive")
    assert agent["ProgramArguments"][0] == sys.executable
    assert agent["EnvironmentVariables"]["CLANKA_HOME"] == str(home.config_root)
    assert plistlib.loads((ROOT / "launchd/clankad.plist").read_bytes())["Label"] == agent["Label"]


@pytest.mark.system
def test_systemd_accepts_the_unit_as_shipped_and_as_installed(tmp_path):
    installed = tmp_path / "clankad.service"
    installed.write_text(start_at_login.unit(Home.at(tmp_path / 'a "b" 100%z'), "linux").text)
    for unit in (ROOT / "systemd/clankad.service", installed):
        verified = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
        assert verified.returncode == 0
        assert "clankad" not in verified.stderr


@pytest.mark.long
def test_a_restart_goes_through_the_service_of_this_home_and_of_no_other(empty, calls, tmp_path):
    with (tmp_path / "bin" / "systemctl").open("w") as script:
        start = f"{sys.executable} -m clankad >/dev/null 2>&1 &"
        script.write(f'#!/bin/sh\necho "$@" >> "{calls}"\nif [ "$2" = restart ]; then {start} fi\n')
    empty.cli("service", "install")
    assert not start_at_login.start(Home.at(tmp_path / "other"))
    assert empty.data("daemon", "start")["pid"] != empty.data("daemon", "restart")["pid"]
    assert calls.read_text().count("--user restart clankad.service") == 2


def test_on_windows_the_daemon_leaves_its_console():
    assert popen_options("win32") == {"creationflags": 0x08000200}
