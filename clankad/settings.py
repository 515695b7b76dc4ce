"""Defines and loads config.toml. It is read again when it changes; a bad edit leaves the last good settings."""

import re
from collections.abc import Iterable
from datetime import datetime, timedelta
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Any, Literal

import httpx
import tomlkit
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict, SettingsError

from clanka_common.atomic_files import write_private
from clankad.errors import BadFile
from clankad.text.toml import NotToml, parse_toml
from clankad.time_zones import ZoneName
from clankad.watched_files import WatchedFile, read_text

DEFAULT_EMBEDDER = "Xenova/all-MiniLM-L6-v2"
MULTILINGUAL_EMBEDDER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


def _web_address(text: str, example: str) -> httpx.URL:
    try:
        url = httpx.URL(text.strip())
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or (url.port or 0) > 65535:
        raise ValueError(f"must be a URL like {example}")
    return url


def _endpoint(text: str) -> str:
    url = _web_address(text, "http://127.0.0.1:11434/v1")
    if url.userinfo or url.query:
        raise ValueError("must not hold a password or a query; save a key with `clanka model use`")
    return str(url).rstrip("/").removesuffix("/chat/completions").removesuffix("/embeddings")


def _origin(text: str) -> str:
    if not (match := re.fullmatch(r"([a-z][a-z+-]*://[^\s/*]+)/?", text.strip().lower())):
        raise ValueError("must be one page's origin, like http://localhost:3000")
    return match[1]


def _key_store(value: object) -> object:
    return value.lower().replace("secret-service", "keychain") if isinstance(value, str) else value


BaseUrl = Annotated[str, AfterValidator(_endpoint)]
WebhookUrl = Annotated[str, AfterValidator(lambda text: str(_web_address(text, "https://example.com/hook")))]
KeyStore = Annotated[Literal["keychain", "file"], BeforeValidator(_key_store)]


class SettingsSection(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class ServerSettings(SettingsSection):
    port: int = Field(7437, ge=0, le=65535)
    origins: list[Annotated[str, AfterValidator(_origin)]] = []


class NetworkSettings(SettingsSection):
    address: Annotated[str, AfterValidator(lambda text: str(ip_address(text.strip())))] | None = None
    port: int = Field(7438, ge=0, le=65535)
    certificate: str | None = Field(None, min_length=1)
    private_key: str | None = Field(None, min_length=1)
    allow_plain_http: bool = False
    names: list[str] = ["host.docker.internal"]

    @model_validator(mode="after")
    def _require_tls_or_opt_out(self) -> "NetworkSettings":
        if self.address and not (self.certificate or self.allow_plain_http):
            raise ValueError(
                "other machines need a `certificate`, or `allow_plain_http` on a network that you trust"
            )
        return self


class KeySettings(SettingsSection):
    store: KeyStore = "keychain"


class ModelSettings(SettingsSection):
    base_url: BaseUrl | None = None
    model: str | None = Field(None, min_length=1)
    api_key_env: str | None = None
    context_window: int | None = Field(None, ge=1024)
    max_reply_tokens: int = Field(1024, ge=16)
    temperature: float = Field(0.7, ge=0, le=2)
    timeout: float = Field(180, gt=0)
    retries: int = Field(2, ge=0, le=10)
    tools: Literal["auto", "always", "never"] = "auto"

    @model_validator(mode="after")
    def _both_or_neither(self) -> "ModelSettings":
        if (self.base_url is None) != (self.model is None):
            raise ValueError("base_url and model go together; `clanka model use` writes both")
        return self


class BuiltinSettings(SettingsSection):
    model: str | None = Field(None, min_length=1)
    quantize: Literal["none", "Q8_0", "Q4K"] | None = None
    idle_minutes: float = Field(15, gt=0)
    memory_gb: float | None = Field(None, gt=0)


class EmbedderSettings(SettingsSection):
    enabled: bool = True
    model: str = Field(DEFAULT_EMBEDDER, min_length=1)
    file: str | None = Field(None, min_length=1)
    pooling: Literal["mean", "cls", "last"] | None = None
    query_prefix: str = ""
    text_prefix: str = ""
    base_url: BaseUrl | None = None
    api_key_env: str | None = None
    timeout: float = Field(1, gt=0, le=60)

    @model_validator(mode="after")
    def _require_model_with_url(self) -> "EmbedderSettings":
        if self.base_url and "model" not in self.model_fields_set:
            raise ValueError("with base_url, `model` must name the server's embedding model")
        return self


Signal = Literal[
    "keywords", "meaning", "neighbours", "speaker", "time", "length", "telling", "when", "question", "repeat",
    "level", "age", "mood", "thread", "history", "diary", "people", "timeline",
]  # fmt: skip


class LevelWeights(SettingsSection):
    faint: float = Field(0.8, gt=0)
    normal: float = Field(1.0, gt=0)
    vivid: float = Field(1.15, gt=0)
    seared: float = Field(1.3, gt=0)


class RecallSettings(SettingsSection):
    budget: int = Field(6000, ge=0)
    limit: int = Field(6, ge=0, le=100)
    seared_limit: int = Field(2, ge=0)
    min_relevance: float = Field(0.2, ge=0, le=1)
    min_score: float = Field(0.1, ge=0)
    fts_weight: float = Field(0.3, ge=0, le=1)
    speaker_boost: float = Field(1.4, ge=1)
    time_boost: float = Field(2.0, ge=1)
    mood_weight: float = Field(0.15, ge=0, le=1)
    thread_boost: float = Field(1.2, ge=1)
    faint_half_life: float = Field(14, gt=0)
    normal_half_life: float = Field(365, gt=0)
    vivid_floor: float = Field(0.85, ge=0, le=1)
    level_weights: LevelWeights = LevelWeights()
    signals_off: list[Signal] = []


class MemorySettings(SettingsSection):
    extractor: Literal["auto", "claims", "quotes"] = "auto"


class SleepSettings(SettingsSection):
    quiet_minutes: float = Field(60, gt=0, le=525_600)
    allowance: int | None = Field(None, ge=50)
    stale_days: float = Field(7, gt=0, le=36_500)
    consolidate_hour: int = Field(3, ge=0, le=23)


class JobSettings(SettingsSection):
    poll_seconds: float = Field(3, ge=0.01, le=3600)
    retry_seconds: float = Field(3, gt=0)
    pause_seconds: float = Field(15, ge=0)


class ReminderSettings(SettingsSection):
    time_zone: ZoneName | None = None


class InitiativeSettings(SettingsSection):
    quiet_from: int = Field(22, ge=0, le=23)
    quiet_until: int = Field(8, ge=0, le=23)


class NotificationSettings(SettingsSection):
    desktop: bool = True
    show_words: bool = False
    webhook: WebhookUrl | None = None


class BackupSettings(SettingsSection):
    every_hours: float = Field(24, ge=0, le=100_000)
    keep: int = Field(7, ge=1)

    def is_due(self, taken: Iterable[datetime], now: datetime) -> bool:
        """Tell whether a scheduled backup is due, given the times of the earlier ones."""
        every = timedelta(hours=self.every_hours)
        # With `abs`, a backup dated by a clock that was set far ahead doesn't stop later ones.
        return bool(every) and all(abs(now - at) >= every for at in taken)


class NoteSettings(SettingsSection):
    index_budget: int = Field(2000, ge=300, le=6000)


class Settings(BaseSettings):
    model_config = SettingsConfigDict(extra="forbid", env_prefix="CLANKA_", env_nested_delimiter="__")

    server: ServerSettings = ServerSettings()
    network: NetworkSettings = NetworkSettings()
    keys: KeySettings = KeySettings()
    model: ModelSettings = ModelSettings()
    builtin: BuiltinSettings = BuiltinSettings()
    embedder: EmbedderSettings = EmbedderSettings()
    memory: MemorySettings = MemorySettings()
    recall: RecallSettings = RecallSettings()
    sleep: SleepSettings = SleepSettings()
    jobs: JobSettings = JobSettings()
    reminders: ReminderSettings = ReminderSettings()
    initiative: InitiativeSettings = InitiativeSettings()
    notifications: NotificationSettings = NotificationSettings()
    backup: BackupSettings = BackupSettings()
    notes: NoteSettings = NoteSettings()

    @classmethod
    def settings_customise_sources(
        cls, settings_cls: type[BaseSettings], *_: Any, **sources: Any
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        env = sources["env_settings"]
        # A stray CLANKA_MODEL names no setting.
        env.env_vars = {name: value for name, value in env.env_vars.items() if "__" in name}
        return env, sources["init_settings"]


def validation_problems(error: ValidationError) -> list[tuple[str, str]]:
    """Return each bad key and what is wrong with it. The value is left out, since it may be private."""
    found = []
    for problem in error.errors():
        message = "unknown key" if problem["type"] == "extra_forbidden" else problem["msg"]
        found.append((".".join(map(str, problem["loc"])), message.removeprefix("Value error, ")))
    return found


def load_settings(path: Path) -> Settings:
    try:
        table = parse_toml(read_text(path)) if path.exists() else {}
        if unknown := table.keys() - Settings.model_fields:  # pydantic-settings takes some as options.
            raise BadFile(
                f"{path}: {min(unknown)}: unknown key. The sections are {', '.join(Settings.model_fields)}."
            )
        return Settings(**table)
    except NotToml as error:
        raise BadFile(f"{path}: {error}.") from None
    except SettingsError as error:
        raise BadFile(f"A CLANKA_ variable can't be read: {error}. Give a list as JSON.") from None
    except ValidationError as error:
        raise BadFile(
            f"{path}: " + "; ".join(f"{key}: {why}" for key, why in validation_problems(error)) + "."
        ) from None


class Config(WatchedFile[Settings]):
    def __init__(self, path: Path) -> None:
        self._has_existed = False
        super().__init__(path, self._load_settings)

    def _load_settings(self, path: Path) -> Settings:
        # An editor may move the file away while it saves. The defaults would select the built-in model.
        if self._has_existed and not path.exists():
            raise BadFile(f"{path} is missing. `clanka daemon stop` goes back to the defaults.")
        self._has_existed = path.exists()
        return load_settings(path)

    def update(self, section: str, **values: object) -> None:
        """Set keys, or remove those given as None. The owner's comments and other keys stay."""
        load_settings(self.path)
        document = tomlkit.parse(read_text(self.path) if self.path.exists() else "")
        table = document.setdefault(section, tomlkit.table())
        for key, value in values.items():
            if value is None:
                table.pop(key, None)
            else:
                table[key] = value
        write_private(self.path, tomlkit.dumps(document))
