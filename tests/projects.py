"""A project with a notebook, and Claude Code's side of its hooks."""

import json
import os
import subprocess

from tests.world import CLANKA

SECRET = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"


def git(folder, *arguments):
    who = ["-c", "user.name=Test", "-c", "user.email=test@localhost"]
    return subprocess.run(
        ["git", *who, *map(str, arguments)], cwd=folder, check=True, capture_output=True, text=True
    ).stdout


class Project:
    def __init__(self, world, root):
        self.world, self.root, self.session = world, root, "first"
        root.mkdir(exist_ok=True)
        git(root, "init", "-q")

    @property
    def book(self):
        return self.world.client.notebook(self.root)

    @property
    def files(self):
        return self.root / ".clanka/anchors"

    def write(self, name, text):
        (path := self.root / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    def save(self, title, kind="note", text="", **options):
        return self.book.save(title, kind, text=text, **options)["note"]

    def titles(self, *arguments, **options):
        return sorted(each["title"] for each in self.book.notes(*arguments, **options))

    def recalled(self, query):
        return [each["note"]["title"] for each in self.book.recall(query)["items"]]

    def snapshot(self):
        paths = (each for each in self.root.rglob("*") if ".git" not in each.parts)
        return {str(each.relative_to(self.root)): each.is_file() and each.read_bytes() for each in paths}

    def payload(self, event, **fields):
        transcript = self.root.parent / f"{self.session}.jsonl"
        common = {"session_id": self.session, "transcript_path": str(transcript), "cwd": str(self.root)}
        return common | {"hook_event_name": event, "permission_mode": "default", **fields}

    def hook(self, event, **fields):
        """By the command that set-up installed, if it has run, in a shell without Clanka's variables."""
        settings, command, env = self.root / ".claude/settings.local.json", f"{CLANKA} hook", dict(os.environ)
        if settings.exists():
            command = json.loads(settings.read_text())["hooks"][event][-1]["hooks"][0]["command"]
            del env["CLANKA_HOME"]
        given = json.dumps(self.payload(event, **fields))
        done = subprocess.run(
            command, shell=True, input=given, env=env, capture_output=True, text=True, timeout=60
        )
        assert (done.returncode, done.stderr) == (0, "")
        output = json.loads(done.stdout or "{}")
        assert output.get("hookSpecificOutput", {"hookEventName": event})["hookEventName"] == event
        return output

    def context(self, event, **fields):
        return self.hook(event, **fields).get("hookSpecificOutput", {}).get("additionalContext", "")

    def start(self, session, source="startup"):
        self.session = session
        return self.context("SessionStart", source=source)

    def prompt(self, text):
        return self.context("UserPromptSubmit", prompt=text)

    def edit(self, name, text):
        given = {"file_path": str(self.write(name, text)), "content": text}
        return self.context(
            "PostToolUse", tool_name="Write", tool_input=given, tool_response={}, tool_use_id="t1"
        )

    def event(self, kind, text="", **fields):
        """Straight to the daemon, where the hook's own process is not the point."""
        event = {"kind": kind, "session": self.session, "text": text, **fields}
        return self.world.client.call("POST", "/notebook/events", event, project=str(self.root))["context"]
