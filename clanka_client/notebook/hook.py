"""`clanka hook` reads a Claude Code event and prints the notebook's answer. It imports little: every prompt waits."""

import json
import os
import sys
from itertools import pairwise
from pathlib import Path
from typing import Any

from clanka_client.errors import ClankaError
from clanka_client.notebook.event_delivery import LATER_FLAG, Unanswered, deliver, start_and_deliver
from clanka_common.home import Home
from clanka_common.notebook_paths import INDEX_FILE, LAST_SESSION, NOTES_FOLDER, NotebookPaths

# For each event of Claude Code's: Clanka's name for it, and the field that holds its text.
EVENTS = {
    "SessionStart": ("start", ""),
    "UserPromptSubmit": ("prompt", "prompt"),
    "PostToolUse": ("edit", ""),
    "PostToolUseFailure": ("tool_failure", "error"),
    "PreCompact": ("compacting", ""),
    "Stop": ("stop", "last_assistant_message"),
    "StopFailure": ("failure", "error"),
    "SessionEnd": ("end", "reason"),
}
EDIT_TOOLS = ("Edit", "MultiEdit", "Write", "NotebookEdit")
SILENT_EVENTS = ("compacting", "failure", "end")  # Claude Code discards what a hook prints for these.
TASK_NOTIFICATION = "<task-notification>"  # Claude Code reports a background task as if it were a prompt.
CHARS_KEPT_PER_END, MAX_FILE_CHARS = 20_000, 4000  # Characters.


def _clipped(value: object) -> str:
    text = value.encode(errors="replace").decode() if isinstance(value, str) else ""
    if len(text) <= 2 * CHARS_KEPT_PER_END:
        return text
    # Cut at spaces, since the daemon could not recognise and redact half of a secret.
    return f"{text[:CHARS_KEPT_PER_END].rpartition(' ')[0]}\n{text[-CHARS_KEPT_PER_END:].partition(' ')[2]}"


def _event(payload: dict[str, Any], companion: str | None) -> dict[str, Any] | None:
    kind, field = EVENTS.get(payload.get("hook_event_name", ""), ("", ""))
    tool_input = payload.get("tool_input") or {}
    is_other_tool = kind == "edit" and payload.get("tool_name") not in EDIT_TOOLS
    if not kind or payload.get("is_interrupt") or is_other_tool:
        return None
    if kind == "prompt" and _clipped(payload.get(field)).lstrip().startswith(TASK_NOTIFICATION):
        return None
    file = tool_input.get("file_path") or tool_input.get("notebook_path")
    return {
        "unheard": kind in SILENT_EVENTS,
        "kind": "compacted" if kind == "start" and payload.get("source") == "compact" else kind,
        "session": _clipped(payload.get("session_id"))[:200],
        "text": _clipped(payload.get(field)),
        "file": os.path.join(payload.get("cwd") or "", file) if file else file,  # noqa: PTH118
        "companion": companion,
        "transcript": payload.get("transcript_path") or None,
    }


def _briefing_from_files(home: Home, paths: NotebookPaths) -> str:
    """Reads the last session's note and the index. It follows no link, which may have come with the repository."""
    files = paths.personal_folder(home) / NOTES_FOLDER / f"{LAST_SESSION}.md", paths.folder / INDEX_FILE
    texts = [
        each.read_text("utf-8", "replace").split("\n---\n", 1)[-1].strip()[:MAX_FILE_CHARS]
        for each in files
        if each.is_file() and not each.is_symlink()
    ]
    return "\n\n".join(texts)


def _answer(arguments: list[str], raw_event: bytes, payload: dict[str, Any]) -> dict[str, str]:
    options = dict(pairwise(part for each in arguments for part in each.split("=", 1)))
    if not (event := _event(payload, options.get("--companion"))):
        return {}
    # Where no shell runs the hook, its variables come as arguments.
    for option, setting in pairwise(arguments):
        if option == "--env":
            name, _, value = setting.partition("=")
            os.environ[name] = value
    # Prefer the project's folder, since the agent's working folder changes.
    start = os.environ.get("CLAUDE_PROJECT_DIR") or payload.get("cwd") or "."
    home, paths = Home.find(), NotebookPaths.find(Path(start))
    if LATER_FLAG in arguments:
        start_and_deliver(home, paths, event)
        return {}
    try:
        answer = deliver(home, paths, event, arguments, raw_event)
    except Unanswered as why:
        if event["kind"] in ("start", "compacted"):
            return {"context": _briefing_from_files(home, paths), "notice": str(why)}
        answer = {"notice": str(why)}
    return {} if event["unheard"] else answer


def _print(event_name: str, context: str = "", notice: str = "") -> None:
    output: dict[str, object] = {}
    if context:
        output["hookSpecificOutput"] = {"hookEventName": event_name, "additionalContext": context}
    if notice:
        output["systemMessage"] = f"Clanka: {''.join(filter(str.isprintable, notice))[:900]}"
    if output:
        print(json.dumps(output), flush=True)


def run(arguments: list[str]) -> None:
    """Handles the event on stdin. It reports errors and doesn't raise them, so that the agent can go on."""
    try:
        if sys.stdin.isatty():
            raise ClankaError("Claude Code runs this, with an event on stdin. See `clanka notes setup`.")
        payload = json.loads(raw_event := sys.stdin.buffer.read())
        answer = _answer(arguments, raw_event, payload)
        _print(payload.get("hook_event_name"), answer.get("context", ""), answer.get("notice", ""))
    except ClankaError as error:
        _print("", notice=str(error))
    except Exception as error:  # noqa: BLE001 - whatever is wrong, the agent must go on
        print(f"clanka hook: that event was not handled ({type(error).__name__}).", file=sys.stderr)
