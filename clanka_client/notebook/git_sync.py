"""Syncs notes through a git remote. The local clone holds nothing of its own: each sync resets it to the remote."""

import re
import shutil
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock

from clanka_client.errors import ClankaError
from clanka_client.shapes import Exchanged
from clanka_common.git import git, without_password
from clanka_common.home import Home
from clanka_common.notebook_paths import sync_state_file

if TYPE_CHECKING:
    from clanka_client.notebook_routes import Notebook

BRANCHES = {"sync": "clanka-notes", "team": "clanka-team"}
DEFAULT_NAME, PUSH_TRIES = "project", 4
_SEEN = "refs/seen"  # The remote's newest commit, as last known.
# No link from a remote is followed, no line ending is changed, and no hook or ignore list of the user's applies.
_SETTINGS = {
    "core.symlinks": "false",
    "core.autocrlf": "false",
    "core.hooksPath": "none",
    "core.excludesFile": "",
}


def _normalized(remote: str) -> str:
    """Reduces the several URLs of one repository to one spelling."""
    bare = re.sub(r"^\w+://|[^/@]*@|:\d+(?=/)", "", remote).replace(":", "/")
    return bare.rstrip("/").removesuffix(".git").rstrip("/").lower()


def _name_of(origin: str) -> str:
    """Names a project by owner and repository, since many are just "api". Machines may spell the host differently."""
    return "-".join(re.findall(r"\w[\w.-]*", " ".join(_normalized(origin).split("/")[-2:])))[:100]


def _absolute(remote: str, base: Path) -> str:
    return str((base / remote).resolve()) if (base / remote).exists() else remote


def _setting(mirror: Path, key: str) -> str:
    return git(mirror, "config", "--local", key, may_fail=True) if (mirror / ".git").is_dir() else ""


class Channel:
    """One of a notebook's two remotes: `sync`, which is the user's own, or `team`."""

    def __init__(self, notebook: "Notebook", home: Home, kind: str) -> None:
        self._notebook, self._home, self._kind, self.branch = notebook, home, kind, BRANCHES[kind]
        self._mirror = notebook.place.clone_folder(home, kind)

    @property
    def remote(self) -> str:
        return without_password(_setting(self._mirror, "remote.origin.url"))

    @property
    def name(self) -> str:
        return _setting(self._mirror, "clanka.name")

    def _locked(self) -> FileLock:
        self._mirror.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        return FileLock(self._mirror.with_suffix(".lock"))

    def _clones(self, kind: str, remote: str) -> list[Path]:
        """Returns the clones of that remote that any project on this machine has."""
        every = self._mirror.parent.parent.glob(f"*/{kind}")
        return [
            each for each in every if _normalized(_setting(each, "remote.origin.url")) == _normalized(remote)
        ]

    def _check_not_shared(self, remote: str, project_remotes: list[str]) -> None:
        if self._kind == "sync" and (
            _normalized(remote) in map(_normalized, project_remotes) or self._clones("team", remote)
        ):
            raise ClankaError(
                "Others may read that repository, and `sync` sends your journal. Name a private one."
            )
        if self._kind == "team" and self._clones("sync", remote):
            raise ClankaError("That repository has your personal notes. Give the team another.")

    def set_up(self, remote: str, name: str | None) -> None:
        project, remote = self._notebook.place.project, _absolute(remote, Path.cwd())
        name_is_valid = re.fullmatch(r"\w[\w.-]{0,99}", name or DEFAULT_NAME)
        if not remote.strip() or remote.startswith("-") or not name_is_valid:
            raise ClankaError(
                "A remote is a git URL or a path, and a name is letters, digits, dots and dashes."
            )
        listed = git(project, "config", "--get-regexp", r"^remote\..*\.url$", may_fail=True).splitlines()
        project_remotes = {
            key: _absolute(url, project) for key, _, url in (each.partition(" ") for each in listed)
        }
        self._check_not_shared(remote, list(project_remotes.values()))
        origin = _name_of(project_remotes.get("remote.origin.url", ""))
        others = [each for each in self._clones(self._kind, remote) if each != self._mirror]
        name = name or self.name or origin
        if not name and any(_setting(each, "clanka.name") == DEFAULT_NAME for each in others):
            raise ClankaError(
                "Another folder on this machine uses that remote. Give this project a --name of its own, "
                f"or `--name {DEFAULT_NAME}` if the two are one project."
            )
        git(project, "ls-remote", "--", remote, self.branch)
        with self._locked():
            if (_setting(self._mirror, "remote.origin.url"), self.name) == (remote, name or DEFAULT_NAME):
                return
            shutil.rmtree(self._mirror, ignore_errors=True)
            git(self._mirror.parent, "init", "-q", "--template=", self._mirror.name)
            settings = _SETTINGS | {"clanka.name": name or DEFAULT_NAME, "remote.origin.url": remote}
            if not git(self._mirror, "config", "user.email", may_fail=True):
                settings |= {"user.name": "Clanka", "user.email": "clanka@localhost"}
            for key, value in settings.items():
                git(self._mirror, "config", key, value)

    def _fetch(self) -> None:
        mirror, ref = self._mirror, f"refs/heads/{self.branch}"
        if git(mirror, "ls-remote", "origin", ref):
            git(mirror, "fetch", "-q", "origin", ref)
            git(mirror, "reset", "-q", "--hard", "FETCH_HEAD")
            if git(mirror, "rev-list", "-1", f"HEAD..{_SEEN}", may_fail=True):
                # A rewound remote must not delete local notes.
                sync_state_file(mirror).unlink(missing_ok=True)
            git(mirror, "update-ref", _SEEN, "HEAD")
        else:  # A deleted branch must not delete local notes either.
            sync_state_file(mirror).unlink(missing_ok=True)
            git(mirror, "update-ref", "-d", "HEAD")
            git(mirror, "read-tree", "--empty")
        git(mirror, "clean", "-qfdx")

    def _reconcile(self, step: str) -> Exchanged:
        if not self.remote:
            raise ClankaError(f"That is not set up. `clanka notes {self._kind} setup REMOTE` does it.")
        self._fetch()
        return self._notebook.exchange(self._kind, self.name, step)

    def status(self) -> Exchanged:
        with self._locked():
            return self._reconcile("look")

    def pull(self) -> Exchanged:
        with self._locked():
            return self._reconcile("take")

    def _send(self, tries: int) -> Exchanged:
        done = self._reconcile("give")
        if not done["outgoing"]:
            return done
        git(self._mirror, "add", "--all", "--force")
        git(self._mirror, "commit", "-q", "-m", f"Update the notes of {self.name}")
        try:
            git(self._mirror, "push", "-q", "origin", f"HEAD:refs/heads/{self.branch}")
        except ClankaError:  # Somebody may have pushed first.
            if tries == 1:
                raise
            again = self._send(tries - 1)
            again["incoming"] = done["incoming"] + again["incoming"]
            again["conflicts"] = done["conflicts"] + again["conflicts"]
            return again
        git(self._mirror, "update-ref", _SEEN, "HEAD")
        self._notebook.exchange(self._kind, self.name, "take")  # Record that both sides now match.
        return done

    def push(self) -> Exchanged:
        """Pulls, and then sends the local changes."""
        with self._locked():
            return self._send(PUSH_TRIES)
