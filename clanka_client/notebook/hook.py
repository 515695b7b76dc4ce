"""`clanka hook`: a Claude Code event in, the notebook's answer out. It imports little, since every prompt waits."""

import json
import os
import socket
import sys
import time
from itertools import pairwise
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit

from clanka_client.errors import ClankaError
from clanka_client.home import Home, write_private
from clanka_client.notebook.place import INDEX, LAST_SESSION, NOTES, Place

# The host's event, ours, and the field that holds its text.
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
EDITS = ("Edit", "MultiEdit", "Write", "NotebookEdit")
WAITS, WAITS_AT_THE_END, WAITS_UNHEARD, STARTS_AGAIN_AFTER = 3.0, 1.0, 60.0, 60.0  # Seconds.
EACH_END, FROM_A_FILE = 20_000, 4000  # Characters.
_LATER = "--later"


def _text(value: object) -> str:
    text = value.encode(errors="replace").decode() if isinstance(value, str) else ""
    if len(text) <= 2 * EACH_END:
        return text
    # At a space, so that no part of a secret is left that the daemon would not know for one.
    return f"{text[:EACH_END].rpartition(' ')[0]}\n{text[-EACH_END:].partition(' ')[2]}"


def _event(payload: dict[str, Any], companion: str | None) -> dict[str, Any] | None:
    kind, field = EVENTS.get(payload.get("hook_event_name", ""), ("", ""))
    given = payload.get("tool_input") or {}
    if not kind or payload.get("is_interrupt") or (kind == "edit" and payload.get("tool_name") not in EDITS):
        return None
    return {
        "kind": "compacted" if kind == "start" and payload.get("source") == "compact" else kind,
        "session": _text(payload.get("session_id"))[:200],
        "text": _text(payload.get(field)),
        "file": (file := given.get("file_path") or given.get("notebook_path"))
        and os.path.join(payload.get("cwd") or "", file),  # noqa: PTH118
        "companion": companion,
        "transcript": payload.get("transcript_path") or None,
    }


def _address(home: Home) -> str | None:
    """None unless the daemon holds its lock: after a crash, its port may be a stranger's."""
    if sys.platform == "win32":
        from clanka_client.daemon import is_locked

        return json.loads(home.runtime.read_bytes())["url"] if is_locked(home) else None
    import fcntl  # filelock would take longer to import than all the rest takes.

    try:
        with home.lock.open("rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return str(json.loads(home.runtime.read_bytes())["url"]) if home.runtime.exists() else None
    except FileNotFoundError:
        pass
    return None


def _send(home: Home, url: str, place: Place, event: dict[str, Any], seconds: float) -> dict[str, str]:
    """On a bare socket, since importing even http.client would add a quarter to the hook's time."""
    address, body = urlsplit(url), json.dumps(event)
    request = (
        f"POST /v1/notebook/events?{urlencode({'project': place.project, 'folder': place.folder})} HTTP/1.0",
        f"Host: {address.netloc}",
        f"Authorization: Bearer {home.owner_token.read_text().strip()}",
        "Content-Type: application/json",
        f"Content-Length: {len(body)}",
        "",
        body,
    )
    with socket.socket() as line:
        line.settimeout(seconds)
        line.connect((address.hostname, address.port))
        line.sendall("\r\n".join(request).encode())
        head, _, rest = line.makefile("rb").read().partition(b"\r\n\r\n")
    if not rest:
        raise ConnectionResetError
    answer: dict[str, str] = json.loads(rest)
    if head.split()[1] != b"200":
        raise ClankaError.from_problem(answer)
    return answer


def _hand_on(arguments: list[str], given: bytes) -> None:
    """To a process that starts the daemon and has the event recorded, while the agent goes on."""
    import subprocess

    command, nowhere = (
        [sys.executable, "-P", "-m", "clanka_client", "hook", *arguments, _LATER],
        subprocess.DEVNULL,
    )
    later = subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=nowhere, stderr=nowhere, start_new_session=True
    )
    assert later.stdin
    with later.stdin:
        later.stdin.write(given)


def _failure(home: Home) -> Path:
    return home.runtime.with_name("failed.txt")


def _started(home: Home) -> str:
    """Nobody hears this process, so it leaves a failure for the next hook to tell."""
    from clanka_client.daemon import start

    try:
        url = start(home).url
    except ClankaError as error:
        write_private(_failure(home), str(error))
        raise
    _failure(home).unlink(missing_ok=True)
    return url


def _from_the_files(home: Home, place: Place) -> str:
    """What the daemon wrote last. A link is not followed: it may have come with the repository."""
    paths = place.personal(home) / NOTES / f"{LAST_SESSION}.md", place.folder / INDEX
    texts = [
        each.read_text("utf-8", "replace").split("\n---\n", 1)[-1].strip()[:FROM_A_FILE]
        for each in paths
        if each.is_file() and not each.is_symlink()
    ]
    return "\n\n".join(texts)


def _answer(arguments: list[str], given: bytes, payload: dict[str, Any]) -> dict[str, str]:
    options = dict(pairwise(part for each in arguments for part in each.split("=", 1)))
    if not (event := _event(payload, options.get("--companion"))):
        return {}
    # The agent's working folder wanders; the project's does not.
    home, place = (
        Home.find(),
        Place.around(Path(os.environ.get("CLAUDE_PROJECT_DIR") or payload.get("cwd") or ".")),
    )
    if _LATER in arguments:
        return _send(home, _started(home), place, event | {"unheard": True}, WAITS_UNHEARD)
    try:
        if url := _address(home):
            return _send(home, url, place, event, WAITS_AT_THE_END if event["kind"] == "end" else WAITS)
        failure = _failure(home)
        notice = failure.read_text(encoding="utf-8") if failure.exists() else ""
        if not notice or time.time() - failure.stat().st_mtime > STARTS_AGAIN_AFTER:
            _hand_on(arguments, given)
        notice *= event["kind"] in ("start", "prompt")
    except OSError:
        notice = "The daemon did not answer in time. `clanka notes health` checks it." * (
            event["kind"] != "end"
        )
    starts = event["kind"] in ("start", "compacted")
    return {"context": _from_the_files(home, place) if starts else "", "notice": notice}


def run(arguments: list[str]) -> None:
    try:
        if sys.stdin.isatty():
            raise ClankaError(
                "Claude Code runs this, with an event on stdin. `clanka notes setup` arranges that."
            )
        given = sys.stdin.buffer.read()
        answer = _answer(arguments, given, payload := json.loads(given))
        output: dict[str, object] = {}
        if context := answer.get("context"):
            output["hookSpecificOutput"] = {
                "hookEventName": payload["hook_event_name"],
                "additionalContext": context,
            }
        if notice := answer.get("notice"):
            output["systemMessage"] = f"Clanka: {''.join(filter(str.isprintable, notice))[:900]}"
        if output:
            print(json.dumps(output), flush=True)
    except ClankaError as error:
        print(json.dumps({"systemMessage": f"Clanka: {''.join(filter(str.isprintable, str(error)))[:900]}"}))
    except Exception as error:  # noqa: BLE001 - whatever is wrong, the agent must go on
        print(f"clanka hook: that event was not handled ({type(error).__name__}).", file=sys.stderr)
