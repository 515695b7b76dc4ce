"""Runs git with the user's own configuration."""

import os
import re
import subprocess
from pathlib import Path

from clanka_common.errors import ClankaError

# Git sets these inside its hooks, and they would point every command at that repository.
_REPO_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")


def environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _REPO_VARIABLES}


def without_password(text: str) -> str:
    return re.sub(r"(?<=://)[^/@\s]+@", "", text)


def git(folder: Path, *arguments: str, may_fail: bool = False) -> str:
    """Runs git in a folder and returns its output. A failure raises an error or, with `may_fail`, returns ""."""
    command = ["git", *arguments]
    done = subprocess.run(
        command, cwd=folder, env=environment(), capture_output=True, encoding="utf-8", errors="replace"
    )
    if done.returncode and not may_fail:
        raise ClankaError(f"git {arguments[0]} failed: {without_password(done.stderr.strip())}", "git")
    return "" if done.returncode else done.stdout.strip()
