"""Reads the skills that Clanka installs in a project. A checksum shows whether the user has edited one."""

import hashlib
import re
from importlib.resources import files
from pathlib import Path

from clanka_client.errors import ClankaError

FOLDER = ".claude/skills"
_MARK = re.compile(r"\n<!-- clanka notes setup: (\w+) -->\s*\Z")


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def shipped() -> dict[str, str]:
    """Returns the text of each of Clanka's skills, by its path in a project."""
    folder = files("clanka_client.notebook").joinpath("skill_texts")
    sources = sorted(folder.iterdir(), key=lambda each: each.name)
    texts = {each.name.removesuffix(".md"): each.read_text(encoding="utf-8") for each in sources}
    return {
        f"{FOLDER}/clanka-{name}/SKILL.md": f"{text}\n<!-- clanka notes setup: {_digest(text)} -->\n"
        for name, text in texts.items()
    }


def is_unedited(text: str) -> bool:
    text = text.replace("\r\n", "\n")
    mark = _MARK.search(text)
    return mark is not None and mark[1] == _digest(text[: mark.start()])


def find_file(project: Path, skill: str) -> Path | None:
    """Finds a skill's SKILL.md, in the project or else in the user's home folder."""
    name = skill.lstrip("/")
    if re.fullmatch(r"\w[\w.-]*", name):
        for root in (project, Path.home()):
            for folder in (name, f"clanka-{name}"):
                if (path := root / FOLDER / folder / "SKILL.md").is_file():
                    return path
    return None


def next_after(project: Path, skill: str, result: str) -> str | None:
    """Returns the next skill, which this one's front matter names under `on_pass` or `on_fail`."""
    if not (path := find_file(project, skill)):
        raise ClankaError(f"There is no skill {skill} in {project / FOLDER}.")
    front_matter = path.read_text(encoding="utf-8-sig").lstrip().removeprefix("---").partition("\n---")[0]
    named = re.search(rf"""(?im)^\s*on[_-]{result}\s*:[ \t"'/]*([\w.-]+)""", front_matter)
    return named[1] if named else None
