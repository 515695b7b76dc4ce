"""Notes through a git remote. The clone holds nothing of its own: it is reset to the remote at each meeting."""

import re
import shutil
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock

from clanka_client.errors import ClankaError
from clanka_client.shapes import Exchanged
from clanka_common.git import git, without_password
from clanka_common.home import Home
from clanka_common.notebook_paths import agreed_in

if TYPE_CHECKING:
    from clanka_client.notebook.notebook import Notebook

BRANCHES = {"sync": "clanka-notes", "team": "clanka-team"}
NAMELESS, PUSHES = "project", 4
_SEEN = "refs/seen"  # The remote's newest commit, as last known.
# No link from a remote is followed, no line ending is changed, and no hook or ignore list of the user's applies.
_SETTINGS = {
    "core.symlinks": "false",
    "core.autocrlf": "false",
    "core.hooksPath": "none",
    "core.excludesFile": "",
}


def _plainly(remote: str) -> str:
    """One spelling for the several addresses of a repository."""
    bare = re.sub(r"^\w+://|[^/@]*@|:\d+(?=/)", "", remote).replace(":", "/")
    return bare.rstrip("/").removesuffix(".git").rstrip("/").lower()


def _name_of(origin: str) -> str:
    """Its owner and its repository, since many are called just "api". Machines may spell the host differently."""
    return "-".join(re.findall(r"\w[\w.-]*", " ".join(_plainly(origin).split("/")[-2:])))[:100]


def _whole(remote: str, base: Path) -> str:
    return str((base / remote).resolve()) if (base / remote).exists() else remote


def _setting(mirror: Path, key: str) -> str:
    return git(mirror, "config", "--local", key, may_fail=True) if (mirror / ".git").is_dir() else ""


class Channel:
    """`sync`, which is the user's own, or `team`."""

    def __init__(self, notebook: "Notebook", home: Home, kind: str) -> None:
        self._notebook, self._home, self._kind, self.branch = notebook, home, kind, BRANCHES[kind]
        self._mirror = notebook.place.mirror(home, kind)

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
        """Every project's, on this machine."""
        every = self._mirror.parent.parent.glob(f"*/{kind}")
        return [each for each in every if _plainly(_setting(each, "remote.origin.url")) == _plainly(remote)]

    def _refuse_mixing(self, remote: str, own: list[str]) -> None:
        if self._kind == "sync" and (_plainly(remote) in map(_plainly, own) or self._clones("team", remote)):
            raise ClankaError(
                "Others may read that repository, and `sync` sends your journal. Name a private one."
            )
        if self._kind == "team" and self._clones("sync", remote):
            raise ClankaError("That repository has your personal notes. Give the team another.")

    def set_up(self, remote: str, name: str | None) -> None:
        project, remote = self._notebook.place.project, _whole(remote, Path.cwd())
        if (
            not remote.strip()
            or remote.startswith("-")
            or not re.fullmatch(r"\w[\w.-]{0,99}", name or NAMELESS)
        ):
            raise ClankaError(
                "A remote is a git URL or a path, and a name is letters, digits, dots and dashes."
            )
        listed = git(project, "config", "--get-regexp", r"^remote\..*\.url$", may_fail=True).splitlines()
        own = {key: _whole(url, project) for key, _, url in (each.partition(" ") for each in listed)}
        self._refuse_mixing(remote, list(own.values()))
        origin = _name_of(own.get("remote.origin.url", ""))
        others = [each for each in self._clones(self._kind, remote) if each != self._mirror]
        if not (name := name or self.name or origin) and NAMELESS in (
            _setting(each, "clanka.name") for each in others
        ):
            raise ClankaError(
                "Another folder on this machine uses that remote. Give this project a --name of its own, "
                f"or `--name {NAMELESS}` if the two are one project."
            )
        git(project, "ls-remote", "--", remote, self.branch)
        with self._locked():
            if (_setting(self._mirror, "remote.origin.url"), self.name) == (remote, name or NAMELESS):
                return
            shutil.rmtree(self._mirror, ignore_errors=True)
            git(self._mirror.parent, "init", "-q", "--template=", self._mirror.name)
            settings = _SETTINGS | {"clanka.name": name or NAMELESS, "remote.origin.url": remote}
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
                agreed_in(mirror).unlink(missing_ok=True)  # It was set back, which is no removal of notes.
            git(mirror, "update-ref", _SEEN, "HEAD")
        else:  # Nor is a branch that is gone.
            agreed_in(mirror).unlink(missing_ok=True)
            git(mirror, "update-ref", "-d", "HEAD")
            git(mirror, "read-tree", "--empty")
        git(mirror, "clean", "-qfdx")

    def _meet(self, step: str) -> Exchanged:
        if not self.remote:
            raise ClankaError(f"That is not set up. `clanka notes {self._kind} setup REMOTE` does it.")
        self._fetch()
        return self._notebook.exchange(self._kind, self.name, step)

    def status(self) -> Exchanged:
        with self._locked():
            return self._meet("look")

    def pull(self) -> Exchanged:
        with self._locked():
            return self._meet("take")

    def _send(self, tries: int) -> Exchanged:
        done = self._meet("give")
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
            again["incoming"][:0], again["conflicts"][:0] = done["incoming"], done["conflicts"]
            return again
        git(self._mirror, "update-ref", _SEEN, "HEAD")
        self._notebook.exchange(self._kind, self.name, "take")  # Only now are the two sides agreed.
        return done

    def push(self) -> Exchanged:
        """It pulls first."""
        with self._locked():
            return self._send(PUSHES)
