"""Settings: the environment over rolecall.toml over the defaults."""

import os
import re
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, Self
from urllib.parse import urlsplit

import platformdirs
from pydantic import (
    ByteSize,
    Field,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    field_validator,
    model_validator,
)

from rolecall.config.tables import (
    ForgeSettings,
    McpServerSettings,
    ModelSettings,
    RepositorySettings,
    RoleSettings,
    Script,
    ServeSettings,
    TeamSettings,
    ToolSettings,
    WebSearchSettings,
    no_model_settings,
)
from rolecall.errors import InputError
from rolecall.model_names import PROVIDERS, is_local
from rolecall.paths import expanded
from rolecall.protocol.data import Data, problems
from rolecall.protocol.roles import BUILT_IN_CARDS, MANAGER, USER, RoleCard
from rolecall.text import read_input_file

SERVER_TOKEN = "ROLECALL_TOKEN"
WEBHOOK_SECRET = "ROLECALL_WEBHOOK_SECRET"
TRACES_HEADERS = "ROLECALL_TRACES_HEADERS"
SCRIPT_FILE = "ROLECALL_SCRIPT"
"""The supervisor sets this for the workers of a script's roles."""
TEST_MODEL_URL = "ROLECALL_TEST_MODEL_URL"
"""`rolecall.testing` sets this. Every model is then asked there, and no outside server is used."""

STORAGE_SECRETS = ("AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")

_BUCKET = re.compile(
    r"s3://[\w.-]+(/(?!\.\.?(/|\?|$))[\w.-]+)*/?"
    r"(\?((endpoint=https?://([\w.-]+|\[[\da-f:]+\])(:\d+)?(/[\w./-]*)?|region=[\w-]+)(&|$))+)?"
)


class Settings(Data):
    version: Literal[1] = 1
    home: Path = Field(default_factory=lambda: platformdirs.user_data_path("rolecall"))
    redis_url: str | None = Field(default=None, repr=False)
    chroma_url: str | None = Field(default=None, repr=False)
    storage_url: str | None = None
    autostart: bool = True
    key_prefix: str = Field(default="rolecall", pattern=r"^[\w.-]{1,64}$")
    model: str | None = None
    embedder: str = Field(default="local", pattern=r"^(local|openai:\S+)$")
    sandbox: Literal["auto", "bubblewrap", "landlock", "macos", "none"] = "auto"
    sandbox_read: tuple[Path, ...] = ()
    test_repeats: int = Field(default=5, ge=0, le=50)
    history_commits: int = Field(default=300, ge=0, le=10_000)
    auto_setup: bool = False
    send_surroundings: bool = True
    repositories: dict[str, RepositorySettings] = {}
    lease_seconds: float = Field(default=10, ge=1)
    outage_seconds: PositiveFloat = 3600
    keep_jobs: int | None = Field(default=None, gt=0, le=10**9)
    keep_days: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    cache_size: ByteSize = ByteSize(20 * 10**9)
    parallel_runs: int | None = Field(default=None, ge=1, le=10_000)
    log_format: Literal["text", "json"] = "text"
    webhook_url: str | None = Field(default=None, repr=False)
    traces_url: str | None = Field(default=None, repr=False)
    daily_max_cost: PositiveFloat | None = None
    daily_max_tokens: PositiveInt | None = None
    models: dict[str, ModelSettings] = {}
    roles: dict[str, RoleSettings] = {}
    team: TeamSettings = Field(default_factory=TeamSettings)
    tools: dict[str, ToolSettings] = {}
    mcp_servers: dict[str, McpServerSettings] = {}
    forges: dict[str, ForgeSettings] = {}
    web_search: WebSearchSettings | None = None
    fetch_allow: tuple[str, ...] = ()
    serve: ServeSettings = Field(default_factory=ServeSettings)
    file: Path | None = None
    """The file that these were read from. `load_settings` sets it."""
    script: Script | None = None
    test_model_url: str | None = None

    def role(self, name: str) -> RoleSettings:
        return self.roles.get(name) or RoleSettings()

    def with_roles(self, roles: Mapping[str, RoleSettings]) -> Self:
        chosen = tuple(dict.fromkeys([*self.team.roles, *roles])) if self.team.roles else ()
        return self.but(roles=self.roles | dict(roles), team=self.team.but(roles=chosen))

    def of_model(self, name: str) -> ModelSettings:
        return self.models.get(name) or no_model_settings()

    @field_validator("webhook_url", "traces_url")
    @classmethod
    def _can_be_posted_to(cls, url: str | None) -> str | None:
        with suppress(ValueError):
            parts = urlsplit(url or "")
            is_whole = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
            if url is None or (is_whole and url.isprintable() and " " not in url):
                return url
        raise ValueError("write it as http://HOST:PORT/PATH or https://HOST/PATH")

    @field_validator("storage_url")
    @classmethod
    def _is_a_folder_or_a_bucket(cls, url: str | None) -> str | None:
        if url is None or _BUCKET.fullmatch(url):
            return url
        if (folder := expanded(url.removeprefix("file://"))).is_absolute() and url.isprintable():
            if Path.home().is_relative_to(folder):
                raise ValueError("name a folder that holds nothing else")
            return str(folder)
        raise ValueError(
            "write a folder's full path, or s3://BUCKET/PATH?endpoint=URL&region=NAME with no keys in it"
        )

    @property
    def storage(self) -> str | None:
        """Returns where bulk content goes. A Redis of the user's own has no such place unless it is named."""
        return self.storage_url or (None if self.redis_url else str(self.home / "storage"))

    @field_validator("repositories")
    @classmethod
    def _named_in_full(cls, tables: dict[str, RepositorySettings]) -> dict[str, RepositorySettings]:
        if not all(name.isprintable() and (name.startswith(("/", "~/")) or ":" in name) for name in tables):
            raise ValueError("name a repository by its full path, a path that starts with ~/, or its URL")
        return tables

    @model_validator(mode="after")
    def _roles_can_have_queues(self) -> Self:
        for name, role in self.roles.items():
            if not re.fullmatch(r"\w[\w -]{0,63}", name) or name in (MANAGER, USER):
                raise ValueError(
                    f"roles.{name}: name a role with letters, digits, - or _, and not manager or user"
                )
            if name not in BUILT_IN_CARDS and not (role.prompt or role.module):
                raise ValueError(f"roles.{name}: a new role needs a prompt")
            if unknown := [each for each in role.delegates_to or () if each not in self.all_cards()]:
                raise ValueError(f"roles.{name}: it delegates to {unknown[0]}, and there is no such role")
        return self

    @model_validator(mode="after")
    def _duties_have_fit_roles(self) -> Self:
        if unknown := [name for name in self.team.roles if name not in self.all_cards()]:
            raise ValueError(f"team.roles: there is no role {unknown[0]}")
        for duty, name in self.team.chosen_duties().items():
            if not (card := self.cards().get(name)):
                raise ValueError(f"team.{duty}: the team has no role {name}")
            if self.role(name).module:  # what it can do is known only once it is imported
                continue
            if duty in ("test", "review") and not card.gate:
                raise ValueError(f"team.{duty}: the role {name} needs `gate = true`")
            if duty in ("develop", "merge") and not card.writes:
                raise ValueError(f"team.{duty}: the role {name} has no tool that changes files")
        return self

    @model_validator(mode="after")
    def _only_openai_has_two_apis(self) -> Self:
        for name, model in self.models.items():
            if model.api and not name.startswith("openai:"):
                raise ValueError(f"models.{name}: only an openai: model has a choice of api")
        return self

    def is_guided(self, model: str) -> bool:
        """Says whether the model is led through its work one narrow request at a time."""
        guided = False if self.test_model_url else self.of_model(model).guided
        return is_local(model) if guided is None else guided

    def key_variables(self) -> set[str]:
        return self._keys_of_services() | {forge.token_env for forge in self.forges.values()}

    def withheld_from_workers(self) -> set[str]:
        """Returns the variables of the forges' tokens, but for one that is also named for a worker's use."""
        for_tools = {name for server in self.mcp_servers.values() for name in server.env}
        return self.key_variables() - self._keys_of_services() - for_tools

    def _keys_of_services(self) -> set[str]:
        named = {model.api_key_env for model in self.models.values()}
        named |= {server.token_env for server in self.mcp_servers.values()}
        named |= {self.web_search.key_variable} if self.web_search else set()
        named |= {provider.key_variable for provider in PROVIDERS.values()}
        named |= set(STORAGE_SECRETS) if (self.storage_url or "").startswith("s3:") else set()
        return {*filter(None, named), SERVER_TOKEN, WEBHOOK_SECRET, TRACES_HEADERS}

    def private_paths(self) -> list[Path]:
        """Returns Rolecall's own data and settings, which must not get into a job's files."""
        storage = Path(self.storage_url) if self.storage_url and self.storage_url[0] == "/" else None
        return [path.resolve() for path in (self.home, self.file, cache_folder(), storage) if path]

    def cards(self) -> dict[str, RoleCard]:
        """Returns the roles of the team."""
        cards = self.all_cards()
        return {name: cards[name] for name in self.team.roles} or cards

    def all_cards(self) -> dict[str, RoleCard]:
        """Returns the built-in roles as the settings have changed them, and the user's own."""
        changed = {name: role.card(BUILT_IN_CARDS.get(name)) for name, role in self.roles.items()}
        return BUILT_IN_CARDS | changed


_FROM_ENVIRONMENT = (
    "home",
    "redis_url",
    "chroma_url",
    "storage_url",
    "cache_size",
    "parallel_runs",
    "autostart",
    "key_prefix",
    "model",
    "embedder",
    "sandbox",
    "lease_seconds",
    "keep_jobs",
    "keep_days",
    "log_format",
    "webhook_url",
    "traces_url",
)


def load_settings(path: Path | None = None, environment: Mapping[str, str] = os.environ) -> Settings:
    """Reads the settings. They never come from the working folder, since they can name code to run."""
    file = settings_file(path, environment)
    values = _read_toml(file) if file else {}
    variables = {name: f"ROLECALL_{name.upper()}" for name in _FROM_ENVIRONMENT}
    overrides = {name: environment[key].strip() for name, key in variables.items() if environment.get(key)}
    _validated(values, f"The settings file {file} is not valid")
    settings = _validated(values | overrides, "A ROLECALL_ variable is not valid")
    settings = settings.but(
        home=expanded(settings.home).resolve(), file=file, script=None, test_model_url=None
    )
    if url := environment.get(TEST_MODEL_URL):
        outside = dict.fromkeys(
            ("redis_url", "chroma_url", "storage_url", "webhook_url", "traces_url", "web_search")
        )
        settings = settings.but(**outside, embedder="local", autostart=True, test_model_url=url)
    if name := environment.get(SCRIPT_FILE):
        script = Script.model_validate_json(Path(name).read_bytes())
        settings = settings.with_roles(script.roles).but(script=script)
    return settings


def settings_file(path: Path | None = None, environment: Mapping[str, str] = os.environ) -> Path | None:
    if named := path or environment.get("ROLECALL_CONFIG"):
        return expanded(named).absolute()
    return usual if (usual := usual_settings_file()).exists() else None


def usual_settings_file() -> Path:
    return platformdirs.user_config_path("rolecall") / "rolecall.toml"


def cache_folder() -> Path:
    """Returns the folder for downloads and working copies, which is shared by a user's clusters."""
    folder = platformdirs.user_cache_path("rolecall")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def _read_toml(file: Path) -> dict[str, Any]:
    try:
        values = tomllib.loads(read_input_file(file, "settings file"))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"The settings file {file} is not valid TOML: {error}.") from None
    if isinstance(values.get("version"), int) and values["version"] > 1:
        raise InputError(f"The settings file {file} is for a newer Rolecall. Upgrade to read it.")
    return values


def _validated(values: dict[str, Any], complaint: str) -> Settings:
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        raise InputError(f"{complaint}: {problems(error)}.") from None
