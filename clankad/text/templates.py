from functools import cache
from importlib.resources import files
from string import Template


@cache
def _template(package: str, name: str) -> Template:
    return Template(files(package).joinpath(name).read_text(encoding="utf-8").strip())


def fill(package: str, name: str, /, **values: object) -> str:
    """A Markdown file of the package, with its `$names` filled in."""
    return _template(package, name).substitute(values)
