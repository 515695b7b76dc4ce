"""Adds Clanka's hooks, MCP server and skills to a project's files, or removes them. The rest of each file stays."""

import json
import re
import shlex
import shutil
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from os.path import relpath
from pathlib import Path
from typing import Any

from clanka_client.errors import ClankaError
from clanka_client.notebook import skills
from clanka_client.notebook.hook import EDIT_TOOLS, EVENTS
from clanka_common.home import PATH_VARIABLES, read_env
from clanka_common.notebook_paths import INDEX_FILE, NotebookPaths

SETTINGS_FILE, MCP_FILE, MCP_SERVER_NAME = ".claude/settings.local.json", ".mcp.json", "clanka-notes"
HOOK_TIMEOUT_SECONDS = 10
_OUR_HOOK = re.compile(r"\bclanka(?:_client|\.exe)?['\"]? hook\b", re.IGNORECASE)
_BEGIN, _END = "<!-- clanka notes: begin -->", "<!-- clanka notes: end -->"
_BLOCK = re.compile(rf"(?:\r?\n)?{_BEGIN}.*?{_END}(?:\r?\n)?", re.DOTALL)
_INSTRUCTIONS = """\
## Project notes

This project keeps what it has learnt in `{folder}/`. Use the MCP server `clanka-notes`, or these commands.

- At the start of a session, read the briefing: `clanka notes briefing`.
- Before you propose an approach or debug an error, check it: `clanka notes check 'TEXT'`.
- Save each choice, rejected approach and fix: `clanka notes save 'TITLE' -t decision|regret|error -m 'TEXT'`.
- Before you finish, run `clanka notes guard`.
"""


@dataclass(frozen=True)
class AgentSetup:
    """Which coding agents a project is set up for, and with which companion."""

    claude: bool = False  # For Claude Code.
    lite: bool = False  # Without hooks.
    other: bool = False  # For agents that read AGENTS.md.
    companion: str | None = None


@dataclass
class Plan:
    changes: dict[Path, tuple[str, str]] = field(default_factory=dict)  # Before and after. "" means no file.
    notices: list[str] = field(default_factory=list)


def _read(path: Path) -> str:
    try:
        return path.read_bytes().decode() if path.exists() else ""
    except UnicodeDecodeError:
        raise ClankaError(f"{path}: not UTF-8 text. Save it as UTF-8.") from None


def _parse_object(text: str, name: str, key: str) -> dict[str, Any]:
    try:
        found = json.loads(text.lstrip("\ufeff").strip() or "{}")
    except ValueError as error:
        raise ClankaError(
            f"{name} is not valid JSON ({error}). Mend it first; nothing was changed."
        ) from None
    if not (isinstance(found, dict) and isinstance(found.get(key, {}), dict)):
        raise ClankaError(
            f"{name} must be an object, as must its `{key}`. Mend it first; nothing was changed."
        )
    return found


def _with_key(text: str, name: str, key: str, change: Callable[[dict[str, Any]], dict[str, Any]]) -> str:
    """Applies `change` to one key of a JSON file's text, keeping the file's indent and line endings."""
    document = _parse_object(text, name, key)
    if (value := change(document.get(key, {}))) == document.get(key, {}):
        return text
    document[key] = value
    if not value:
        del document[key]
    indent = re.search(r"\n([ \t]+)", text)
    written = json.dumps(document, indent=indent[1] if indent else 2, ensure_ascii=False) + "\n"
    return written.replace("\n", _newline(text)) if document else ""


def _newline(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"


def _program() -> list[str]:
    script = shutil.which("clanka", path=Path(sys.executable).parent)
    return [script] if script else [sys.executable, "-P", "-m", "clanka_client"]


def _variables(paths: NotebookPaths) -> dict[str, str]:
    return read_env(*PATH_VARIABLES) | dict.fromkeys(read_env("ANKORA_DIR"), str(paths.folder))


def hook_for(paths: NotebookPaths, companion: str | None, platform: str = sys.platform) -> dict[str, Any]:
    """Returns the hook's settings. On Windows it runs without a shell, since each shell there quotes differently."""
    command = [*_program(), "hook", *(["--companion", companion] if companion else [])]
    if platform == "win32":
        for name, value in _variables(paths).items():
            command += ["--env", f"{name}={value}"]
        program, *arguments = command
        return {"type": "command", "command": program, "args": arguments, "timeout": HOOK_TIMEOUT_SECONDS}
    settings = [f"{name}={shlex.quote(value)}" for name, value in _variables(paths).items()]
    shell_line = " ".join([*settings, shlex.join(command)])
    return {"type": "command", "command": shell_line, "timeout": HOOK_TIMEOUT_SECONDS}


def _command_line(hook: dict[str, Any]) -> str:
    arguments = hook.get("args")
    return " ".join(map(str, [hook.get("command"), *(arguments if isinstance(arguments, list) else [])]))


def _is_ours(hook: dict[str, Any]) -> bool:
    return _OUR_HOOK.search(_command_line(hook)) is not None


def _groups(hooks: dict[str, Any], event: str) -> list[dict[str, Any]]:
    groups = hooks.get(event, [])
    with suppress(TypeError, AttributeError):
        if isinstance(groups, list) and all(
            isinstance(one, dict) for each in groups for one in each.get("hooks", [])
        ):
            return groups
    raise ClankaError(
        f"{SETTINGS_FILE}: `hooks.{event}` is not a list of hook groups. Mend it first; nothing was changed."
    )


def _with_hooks(hooks: dict[str, Any], wanted: dict[str, Any] | None) -> dict[str, Any]:
    updated = dict(hooks)
    for event in EVENTS:
        matcher = {"matcher": "|".join(EDIT_TOOLS)} if event == "PostToolUse" else {}
        group = matcher | {"hooks": [wanted]}
        kept = []
        for each in _groups(hooks, event):
            theirs = [hook for hook in each.get("hooks", []) if not _is_ours(hook)]
            if each == group or theirs == each.get("hooks", []):
                kept.append(each)
            elif theirs:
                kept.append(each | {"hooks": theirs})
        if wanted is not None and group not in kept:
            kept.append(group)
        updated[event] = kept
        if not updated[event] and hooks.get(event) != []:
            del updated[event]
    return updated


def _with_server(servers: dict[str, Any], paths: NotebookPaths, wanted: bool) -> dict[str, Any]:
    # The file is shared through git, so it names no path of this machine's unless it must.
    program, *arguments = ["clanka"] if shutil.which("clanka") else _program()
    env = {name: value for name, value in _variables(paths).items() if name in ("CLANKA_HOME", "ANKORA_DIR")}
    ours = {"command": program, "args": [*arguments, "notes", "mcp"], **({"env": env} if env else {})}
    if wanted:
        return servers | {MCP_SERVER_NAME: ours}
    return {name: each for name, each in servers.items() if name != MCP_SERVER_NAME}


def _with_block(text: str, body: str | None) -> str:
    """Replaces Clanka's marked block in a Markdown file with `body`, or removes it."""
    if not text.count(_BEGIN) == text.count(_END) == len(_BLOCK.findall(text)) <= 1:
        raise ClankaError(f"CLAUDE.md or AGENTS.md has {_BEGIN} or {_END} out of place. Mend it first.")
    before, *after = _BLOCK.split(text)
    gap = "\n" if before else ""
    block = f"{gap}{_BEGIN}\n{body}{_END}\n".replace("\n", _newline(text)) if body else ""
    return before + block + "".join(after)


def current(paths: NotebookPaths) -> AgentSetup:
    """Reads from the project's files how it is set up now."""
    hooks = _parse_object(_read(paths.project / SETTINGS_FILE), SETTINGS_FILE, "hooks").get("hooks", {})
    groups = [group for event in EVENTS for group in _groups(hooks, event)]
    commands = [_command_line(hook) for group in groups for hook in group.get("hooks", []) if _is_ours(hook)]
    companion = re.search(r"--companion '?([^\s']+)", " ".join(commands))
    claude, agents = (_read(paths.project / name) for name in ("CLAUDE.md", "AGENTS.md"))
    lite = not commands and _BEGIN in claude and f"/{INDEX_FILE}\n{_END}" in claude.replace("\r", "")
    return AgentSetup(bool(commands) or lite, lite, _BEGIN in agents, companion[1] if companion else None)


def disabled_hook_warnings(paths: NotebookPaths) -> list[str]:
    """Returns a warning if one of Claude Code's settings keeps hooks from running."""
    shared = ".claude/settings.json"
    for path in (paths.project / SETTINGS_FILE, paths.project / shared, Path.home() / shared):
        disabled = _parse_object(_read(path), str(path), "hooks").get("disableAllHooks")
        if disabled is not None:
            return [f"{path} switches all hooks off, with `disableAllHooks`."] if disabled else []
    return []


def plan(paths: NotebookPaths, wanted: AgentSetup) -> Plan:
    """Works out the file changes that would set the project up as `wanted`. It writes nothing."""
    planned, project = Plan(), paths.project

    def edit(name: str, change: Callable[[str], str] | str) -> None:
        path = (project / name).resolve()
        before = _read(path)
        after = change if isinstance(change, str) else change(before)
        if after != before:
            if not path.is_relative_to(project):
                raise ClankaError(f"{name} is a link to outside the project, so nothing was changed.")
            planned.changes[path] = before, after

    hook = hook_for(paths, wanted.companion) if wanted.claude and not wanted.lite else None
    served = wanted.claude or wanted.other
    with_hooks = partial(_with_hooks, wanted=hook)
    with_server = partial(_with_server, paths=paths, wanted=served)
    edit(SETTINGS_FILE, lambda text: _with_key(text, SETTINGS_FILE, "hooks", with_hooks))
    edit(MCP_FILE, lambda text: _with_key(text, MCP_FILE, "mcpServers", with_server))
    folder = Path(relpath(paths.folder, project)).as_posix()
    instructions = _INSTRUCTIONS.format(folder=folder)
    with_index = f"{instructions}\n@{folder}/{INDEX_FILE}\n" if wanted.claude and wanted.lite else None
    for_others = instructions if wanted.other else None
    # One of these files is often a link to the other.
    if (project / "CLAUDE.md").resolve() == (project / "AGENTS.md").resolve():
        edit("AGENTS.md", lambda text: _with_block(text, with_index or for_others))
    else:
        edit("CLAUDE.md", lambda text: _with_block(text, with_index))
        edit("AGENTS.md", lambda text: _with_block(text, for_others))
    shipped = skills.shipped()
    installed = [
        each.relative_to(project).as_posix() for each in project.glob(f"{skills.FOLDER}/clanka-*/SKILL.md")
    ]
    for name in sorted({*shipped, *installed}):
        text = _read(project / name)
        new_text = shipped.get(name, "") if wanted.claude else ""
        if text and not skills.is_unedited(text):
            if name in shipped:
                planned.notices.append(f"{name} has been edited, so it is left as it is.")
        elif text.replace("\r\n", "\n") != new_text:
            edit(name, new_text)
    return planned


def apply_plan(paths: NotebookPaths, planned: Plan) -> None:
    """Writes the planned changes, unless one of the files has changed since they were planned."""
    if any(_read(path) != before for path, (before, _) in planned.changes.items()):
        raise ClankaError("A file changed while you were reading, so nothing was done. Run it again.")
    for path, (_, after) in planned.changes.items():
        if after:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(after.encode())
            continue
        path.unlink()
        with suppress(OSError):  # It stops at the first folder that holds something else.
            for folder in path.parents[: len(path.relative_to(paths.project).parts) - 1]:
                folder.rmdir()
