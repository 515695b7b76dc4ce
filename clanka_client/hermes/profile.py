"""Makes a Hermes profile, or brings one up to date."""

import hashlib
import json
import os
import re
import sys
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

from clanka_client.client import Client
from clanka_client.errors import ClankaError
from clanka_client.hermes import scanner
from clanka_client.hermes.config import Config, Settings
from clanka_common.atomic_files import write_private
from clanka_common.home import PATH_VARIABLES, read_env

LINK_FILE = "clanka.json"
MIN_CONTEXT_WINDOW = 64_000  # Hermes refuses to start with less.
_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,63}")
_RESERVED = ("default", "hermes", "root", "sudo", "test", "tmp")
# The SHA-256 of the SOUL.md that Hermes gives a new profile.
_STOCK_SOUL = "2765a846e1bb371d78d3b93b403dfb0f8d1ba1a9895edb5f608367abfe81194d"
# Hermes's own memory is kept in the clear, unchecked, and out of reach of `forget`.
_MEMORY: Settings = {
    "memory.provider": "clanka",
    "memory.memory_enabled": False,
    "memory.user_profile_enabled": False,
    "memory.nudge_interval": 0,
}
_SIDE_TASKS = """approval background_review compression curator goal_judge kanban_decomposer mcp memory_query_rewrite
monitor profile_describer skills_hub title_generation triage_specifier tts_audio_tags vision web_extract""".split()
_FALLBACK = (
    "Warning: this profile has a fallback model. Whenever Clanka fails or is frozen, Hermes sends it the whole chat as "
    "typed, with asides, credentials and the doctor token."
)
_OWN_MODEL = (
    "Warning: this profile has a model of its own, which is left as it is. Turns are recorded and recalled, but "
    "asides, credentials and the doctor token reach that model as typed. To prevent that, remove `model` from {path} "
    "and run `clanka hermes refresh`."
)


@dataclass(frozen=True)
class Profile:
    name: str
    path: str
    companion: str | None  # None for Nightshade.
    through_clanka: bool
    notices: list[str]


def _profiles_folder() -> Path:
    usual = Path(os.environ["LOCALAPPDATA"], "hermes") if os.name == "nt" else Path.home() / ".hermes"
    home = Path(os.environ.get("HERMES_HOME") or usual).expanduser().absolute()
    if home.is_relative_to(usual):
        return usual / "profiles"
    return home.parent if home.parent.name == "profiles" else home / "profiles"


def list_names() -> list[str]:
    """Returns the names of the profiles that Clanka has made."""
    return sorted(path.parent.name for path in _profiles_folder().glob(f"*/{LINK_FILE}"))


def _folder(name: str) -> Path:
    if not _NAME.fullmatch(name := name.strip().lower()) or name in _RESERVED:
        raise ClankaError(
            f"A profile's name is up to 64 letters, digits, - and _, and none of {', '.join(_RESERVED)}.",
            "bad_input",
        )
    return _profiles_folder() / name


def _read_link(folder: Path) -> dict[str, Any]:
    try:
        return dict(json.loads((folder / LINK_FILE).read_bytes())) if (folder / LINK_FILE).exists() else {}
    except (ValueError, TypeError):
        raise ClankaError(
            f"{folder / LINK_FILE} is damaged. Delete it, and make the profile again."
        ) from None


def _model_settings(url: str, key: str, model: str, window: int | None) -> Settings:
    return {
        "model.provider": "custom",
        "model.default": model,
        "model.base_url": f"{url}/v1",
        "model.api_key": key,
        "model.context_length": max(window or 0, MIN_CONTEXT_WINDOW),
        "model.max_tokens": 8192,  # Unset, it asks for more than most servers allow.
        # Scheduled jobs, subagents and summaries all use the user's role. The plugin relabels the user's own turns.
        "model.default_headers.X-Clanka-Type": "hermes",
        # By default these try other providers, which would bypass Clanka's intake step.
        **{f"auxiliary.{task}.provider": "main" for task in _SIDE_TASKS},
    }


def _persona(client: Client, companion: str | None) -> str:
    if companion:
        return client.companion(companion).persona()["persona"].strip()
    text = files(__package__).joinpath("nightshade.md").read_text(encoding="utf-8")
    return Template(text).substitute(guide=client.guide()["text"]).strip()


def _write_soul(path: Path, persona: str, written: str | None) -> list[str]:
    current = path.read_text(encoding="utf-8-sig").strip() if path.exists() else ""
    if current not in ("", persona, written) and hashlib.sha256(current.encode()).hexdigest() != _STOCK_SOUL:
        return [
            f"{path} is not as Clanka wrote it, so it is left. Delete it and refresh to have the soul's persona."
        ]
    write_private(path, persona + "\n")
    return []


def _copy_plugin(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    plugin = files(__package__).joinpath("plugin")
    sources = {each.name: each for each in plugin.iterdir() if each.name.endswith(".py")}
    for name, source in sources.items():
        write_private(folder / name, source.read_text(encoding="utf-8"))
    for stale in (path for path in folder.glob("*.py") if path.name not in sources):
        stale.unlink()


def _model_warnings(client: Client) -> list[str]:
    model = client.status()["model"]
    if model["builtin"]:
        return [
            "Warning: the built-in model can't call tools, or hold Hermes's prompt. Choose one with `clanka model use`."
        ]
    if (window := model["context_window"] or MIN_CONTEXT_WINDOW) < MIN_CONTEXT_WINDOW:
        return [
            f"Warning: Hermes expects a window of {MIN_CONTEXT_WINDOW:,} tokens, and Clanka's model has {window:,}."
        ]
    return []


def _check_usable(
    client: Client, name: str, config: Config, link: dict[str, Any], companion: str | None
) -> None:
    """Raises an error if the profile can't be given to this companion."""
    if (other := config.get("memory.provider")) not in (None, "clanka"):
        raise ClankaError(
            f"That profile has the memory provider {other}, and Hermes runs only one. Choose another name."
        )
    active_ids = [None, *(each["id"] for each in client.companions() if not each["archived"])]
    if companion not in active_ids:
        raise ClankaError(
            f"{companion} is archived or gone. `clanka hermes profile {name} SOUL` names another."
        )
    if link and link["companion"] != companion and link["companion"] in active_ids:
        # Its sessions would be sent to the new companion as history.
        raise ClankaError(
            f"That profile is {link['companion'] or 'Nightshade'} already. Choose another name."
        )


def make(client: Client, name: str, companion: str | None) -> Profile:
    """Creates or updates the profile of the companion with that id. Without an id, the profile is Nightshade."""
    folder = _folder(name)
    config, link = Config(folder / "config.yaml"), _read_link(folder)
    _check_usable(client, folder.name, config, link, companion)
    persona, written = _persona(client, companion), link.get("settings", {})
    if (link.get("key_id"), companion) not in [(each["id"], each["companion"]) for each in client.tokens()]:
        issued = client.issue_token(["chat" if companion else "create"], companion, f"hermes {folder.name}")
        link |= {"key_id": issued["id"], "key": issued["token"]}
    clanka_urls = (f"{client.url}/v1", written.get("model.base_url", ""))
    has_model = any(config.get(f"model.{key}") for key in ("default", "model", "provider", "base_url"))
    relayed = not has_model or config.get("model.base_url") in clanka_urls
    wanted = _MEMORY | ({} if companion else {"platform_toolsets.cli": ["memory"]})
    if relayed:
        window = client.status()["model"]["context_window"]
        wanted |= _model_settings(client.url, link["key"], companion or "clanka:plain", window)
    kept = config.merge(wanted, written)
    if not link.get("settings"):  # Once, so that its owner can take it out again.
        config.include("agent.disabled_toolsets", "session_search")

    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    notices = _write_soul(folder / "SOUL.md", persona, link.get("persona"))
    env = read_env(*PATH_VARIABLES, "CLANKA_URL", "CLANKA_CA")
    start = [] if "CLANKA_URL" in env else [sys.executable, "-P", "-m", "clanka_client", "daemon", "start"]
    link |= {"url": client.url, "companion": companion, "persona": persona, "settings": wanted}
    link |= {"start": start, "env": env, "ca": env.get("CLANKA_CA")}
    write_private(folder / LINK_FILE, json.dumps(link, indent=2))
    _copy_plugin(folder / "plugins" / "clanka")
    config.save()

    if kept:
        notices.append(f"Left as you set them, though Clanka would choose otherwise: {', '.join(kept)}.")
    if any(key.endswith("_enabled") for key in kept):
        notices.append(
            "Hermes's own memory is on. It is kept in the clear, and `clanka forget` can't reach it."
        )
    if relayed:
        notices += _model_warnings(client)
        if config.get("fallback_providers") or config.get("fallback_model"):
            notices.append(_FALLBACK)
    elif companion:
        notices.append(_OWN_MODEL.format(path=folder / "config.yaml"))
    soul = (folder / "SOUL.md").read_text(encoding="utf-8-sig")
    notices += scanner.warnings(folder.name, soul, relayed=relayed)
    return Profile(folder.name, str(folder), companion, relayed, notices)


def refresh(client: Client, name: str) -> Profile:
    if not (link := _read_link(_folder(name))):
        raise ClankaError(f"Clanka has made no profile {name}. `clanka hermes profile NAME SOUL` makes one.")
    return make(client, name, link["companion"])
