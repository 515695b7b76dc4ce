"""Makes the text of a new soul.md, from the template or from a file that the owner brings."""

import re
import secrets

import tomlkit
from tomlkit.exceptions import TOMLKitError

from clankad.errors import BadFile, BadInput
from clankad.soul import personas
from clankad.soul.parse import SoulConfig, normalize_newlines, parse, split_front_matter
from clankad.text.templates import fill
from clankad.text.words import fold

_SOURCE = "the file"


def new_id(name: str) -> str:
    # The random part keeps a backup from being taken for that of another companion with the same name.
    slug = re.sub(r"[^a-z0-9]+", "-", fold(name))[:24].strip("-") or "soul"
    return f"{slug}-{secrets.token_hex(3)}"


def guide() -> str:
    return fill("clankad.soul", "guide.md")


def archived_text(text: str, name: str, persona: str) -> str:
    """Returns the text of a soul with its earlier persona, marked as archived and renamed to free its old name."""
    soul_config = tomlkit.parse((split_front_matter(normalize_newlines(text))[0] or "").lstrip("\n"))
    soul_config["name"], soul_config["archived"] = name, True
    return _soul_text(soul_config, persona)


def _soul_text(soul_config: tomlkit.TOMLDocument, body: str) -> str:
    return f"+++\n{tomlkit.dumps(soul_config).strip()}\n+++\n\n{body.strip()}\n"


def compose(companion_id: str, name: str, adopted: str | None, *, trusted: bool = True) -> str:
    """Returns a new soul's text.

    Only a trusted file may set a doctor token, which is cut from all that is said, or a world, which opens
    the stories of other companions.
    """
    if adopted is None:
        toml, body = None, personas.text_of("friend", name)
    else:
        toml, body = split_front_matter(normalize_newlines(adopted))
    if toml is None and body.lstrip().startswith("+++"):
        raise BadInput(f"{_SOURCE}:1: The front matter has no closing +++ line.")
    try:
        soul_config = tomlkit.parse((toml or "").lstrip("\n"))
    except TOMLKitError as error:
        raise BadInput(f"{_SOURCE}: The front matter is not valid TOML: {error}.") from None
    soul_config["id"], soul_config["name"] = companion_id, name
    if "doctor_token" not in soul_config or not trusted:
        token = tomlkit.item(f"doctor-{secrets.token_hex(4)}")
        soul_config["doctor_token"] = token.comment("say this alone in a chat to freeze the memory")
    if toml is None:
        for trait, field in SoulConfig.model_fields.items():
            if field.default is not None:
                soul_config.setdefault(trait, field.default)
    if not trusted:
        soul_config.pop("world", None)
    soul_config.pop("archived", None)
    text = _soul_text(soul_config, body)
    try:
        parse(text, _SOURCE, companion_id)
    except BadFile as error:
        # Line numbers would be those of the rewritten file, which the owner has never seen.
        raise BadInput(re.sub(rf"{_SOURCE}:\d+: ", f"In {_SOURCE}: ", str(error))) from None
    return text
