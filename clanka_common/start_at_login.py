"""Starts the daemon at login, through systemd or launchd."""

import os
import plistlib
import re
import subprocess
import sys
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

import platformdirs

from clanka_common.atomic_files import write_private
from clanka_common.errors import ClankaError
from clanka_common.home import PATH_VARIABLES, Home

_COMMAND = [sys.executable, "-P", "-m", "clankad"]


@dataclass(frozen=True)
class Unit:
    """A systemd unit or launchd agent: its file, and the commands that control it."""

    path: Path
    text: str
    enable: list[list[str]]
    disable: list[list[str]]
    restart: list[list[str]]


def _template(name: str) -> str:
    return files("clanka_common").joinpath("units", name).read_text(encoding="utf-8")


def _quoted(word: str) -> str:
    return '"' + word.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%").replace("\n", "\\n") + '"'


def unit(home: Home, platform: str = sys.platform) -> Unit:
    environment = {
        name: value for name, value in home.environment().items() if name in PATH_VARIABLES and value
    }
    if platform == "darwin":
        path, domain = Path.home() / "Library/LaunchAgents/clankad.plist", f"gui/{os.getuid()}"
        agent = plistlib.loads(_template(path.name).encode())
        agent |= {"ProgramArguments": _COMMAND, "EnvironmentVariables": environment}
        load, unload = (["launchctl", verb, domain, str(path)] for verb in ("bootstrap", "bootout"))
        restart = ["launchctl", "kickstart", "-k", f"{domain}/{agent['Label']}"]
        return Unit(path, plistlib.dumps(agent).decode(), [load], [unload], [restart])
    if platform == "linux":
        path = platformdirs.user_config_path() / "systemd/user/clankad.service"
        lines = ["ExecStart=" + " ".join(map(_quoted, _COMMAND))]
        lines += [f"Environment={_quoted(f'{name}={value}')}" for name, value in environment.items()]
        text = _template(path.name).replace("ExecStart=/usr/bin/env clankad", "\n".join(lines))
        systemctl = ["systemctl", "--user"]
        enable = [[*systemctl, "daemon-reload"], [*systemctl, "enable", "--now", path.name]]
        disable = [[*systemctl, "disable", "--now", path.name]]
        return Unit(path, text, enable, disable, [[*systemctl, "restart", path.name]])
    raise ClankaError(
        "Start at login needs systemd or launchd. Add `clankad` to this system's start-up programs."
    )


def _run(commands: list[list[str]]) -> str | None:
    """Runs the commands until one fails, and returns that one's error message."""
    for command in commands:
        try:
            done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
        except OSError as error:
            return f"`{' '.join(command)}` failed: {error.strerror}."
        if done.returncode:
            return f"`{' '.join(command)}` failed: {done.stderr.strip()}"
    return None


def install(wanted: Unit) -> None:
    if wanted.path.exists():
        _run(wanted.disable)  # launchd refuses to load twice. This may fail if it wasn't loaded.
    wanted.path.parent.mkdir(parents=True, exist_ok=True)
    write_private(wanted.path, wanted.text)
    if error := _run(wanted.enable):
        raise ClankaError(f"{wanted.path} is written but not enabled. {error}")


def _home_in(text: str) -> list[str]:
    """Returns the `CLANKA_HOME` that a unit of either kind sets. A unit for the usual home sets none."""
    return re.findall(r"CLANKA_HOME(?:=|</key>\s*)(.*)", text)


def start(home: Home) -> bool:
    """Has the service manager start the daemon, if it has a unit for this home. Returns whether it did."""
    try:
        wanted = unit(home)
        installed = wanted.path.read_text(encoding="utf-8", errors="replace")
    except (ClankaError, OSError):
        return False
    return _home_in(installed) == _home_in(wanted.text) and _run(wanted.restart) is None


def uninstall(installed: Unit) -> str | None:
    """Removes the unit even if it could not be stopped, in which case it returns the error message."""
    error = _run(installed.disable)
    installed.path.unlink()
    return error
