"""The skills that Clanka installs in a project. One that has been edited there is its owner's."""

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
    """Each one's text, by its path in a project."""
    sources = sorted(
        files("clanka_client.notebook").joinpath("skill_texts").iterdir(), key=lambda each: each.name
    )
    texts = {each.name.removesuffix(".md"): each.read_text(encoding="utf-8") for each in sources}
    return {
        f"{FOLDER}/clanka-{name}/SKILL.md": f"{text}\n<!-- clanka notes setup: {_digest(text)} -->\n"
        for name, text in texts.items()
    }


def is_untouched(text: str) -> bool:
    mark = _MARK.search(text := text.replace("\r\n", "\n"))
    return mark is not None and mark[1] == _digest(text[: mark.start()])


def file_of(project: Path, skill: str) -> Path | None:
    name = skill.lstrip("/")
    paths = (
        root / FOLDER / each / "SKILL.md"
        for root in (project, Path.home())
        for each in (name, f"clanka-{name}")
    )
    return (
        next((each for each in paths if each.is_file()), None) if re.fullmatch(r"\w[\w.-]*", name) else None
    )


def following(project: Path, skill: str, result: str) -> str | None:
    """The skill that its front matter names under `on_pass` or `on_fail`."""
    if not (path := file_of(project, skill)):
        raise ClankaError(f"There is no skill {skill} in {project / FOLDER}.")
    front = path.read_text(encoding="utf-8-sig").lstrip().removeprefix("---").partition("\n---")[0]
    named = re.search(rf"""(?im)^\s*on[_-]{result}\s*:[ \t"'/]*([\w.-]+)""", front)
    return named[1] if named else None
