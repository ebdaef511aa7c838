"""Settings: the environment over rolecall.toml over the defaults."""

import os
import re
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, Literal, Self
from urllib.parse import urlsplit

import platformdirs
from pydantic import (
    Field,
    JsonValue,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    field_validator,
    model_validator,
)

from rolecall.errors import InputError
from rolecall.model_names import PROVIDERS, is_local
from rolecall.paths import expanded
from rolecall.protocol.data import Data, problems
from rolecall.protocol.roles import BUILT_IN_CARDS, MANAGER, USER, WRITING_TOOLS, RoleCard
from rolecall.text import one_line, read_input_file

SERVER_TOKEN = "ROLECALL_TOKEN"
WEBHOOK_SECRET = "ROLECALL_WEBHOOK_SECRET"
TRACES_HEADERS = "ROLECALL_TRACES_HEADERS"

_CREDENTIAL = re.compile(r"auth|key|token|secret|password|cookie", re.IGNORECASE)
_OWN_HEADERS = re.compile(r"content-length|transfer-encoding|accept-encoding|x-rolecall-.*", re.IGNORECASE)
_REPLY_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens", "num_predict")
# Budgets and summaries count on these fields of a request. Some have a setting of their own.
_OWN_FIELDS = dict.fromkeys(_REPLY_LIMITS, "max_output_tokens") | {"num_ctx": "context_window"}
_OWN_FIELDS |= dict.fromkeys(("messages", "input", "tools"), "")


class Price(Data):
    """Prices are in US dollars for a million tokens."""

    input: NonNegativeFloat
    output: NonNegativeFloat
    cached_input: NonNegativeFloat | None = None


class ModelSettings(Data):
    base_url: str | None = None
    api_key_env: str | None = None
    price: Price | None = None
    context_window: PositiveInt | None = None
    max_output_tokens: PositiveInt | None = None
    temperature: NonNegativeFloat | None = None
    actions: Literal["auto", "native", "schema"] = "auto"
    stall_seconds: PositiveFloat | None = None
    requests_per_minute: PositiveFloat | None = None
    tokens_per_minute: PositiveFloat | None = None
    max_in_flight: PositiveInt | None = None
    fallback: str | None = None
    guided: bool | None = None
    summarise_after: PositiveInt = 60_000
    api: Literal["responses", "chat"] | None = None
    effort: str | None = None
    extra_headers: dict[str, str] = Field(default={}, repr=False)
    extra_body: dict[str, JsonValue] = Field(default={}, repr=False)

    def secrets(self) -> list[str]:
        """Returns the values of the extra headers that are named like credentials."""
        named = (value for name, value in self.extra_headers.items() if _CREDENTIAL.search(name))
        return [word for value in named for word in value.split()[-1:]]

    @field_validator("extra_headers")
    @classmethod
    def _can_be_sent(cls, headers: dict[str, str]) -> dict[str, str]:
        for name, value in headers.items():
            if not re.fullmatch(r"[A-Za-z0-9_.-]+", name) or not (value.isascii() and value.isprintable()):
                raise ValueError("a header's name has only letters, digits and -, and its value plain ASCII")
            if _OWN_HEADERS.fullmatch(name):
                raise ValueError(f"Rolecall sets {name} itself")
        return headers

    @field_validator("extra_body")
    @classmethod
    def _leaves_our_fields_alone(cls, body: dict[str, JsonValue]) -> dict[str, JsonValue]:
        options = body.get("options")
        for name in (*body, *(options if isinstance(options, dict) else ())):
            if name in _OWN_FIELDS:
                setting = _OWN_FIELDS[name]
                raise ValueError(f"Rolecall sets {name} itself" + (f", so use {setting}" if setting else ""))
        return body


class RoleSettings(Data):
    description: str | None = None
    prompt: str | None = None
    tools: tuple[str, ...] | None = None
    max_steps: PositiveInt | None = None
    model: str | None = None
    output: dict[str, Any] | None = None
    gate: bool | None = None

    def card(self, built_in: RoleCard | None) -> RoleCard:
        card = built_in or RoleCard(description=one_line(self.prompt or "", 200))
        return RoleCard(
            description=self.description or card.description,
            gate=card.gate if self.gate is None else self.gate,
            writes=card.writes if self.tools is None else not WRITING_TOOLS.isdisjoint(self.tools),
            model=self.model,
        )


class TeamSettings(Data):
    """The `roles` of the team, and the role for each duty. Without `roles`, every role is in the team."""

    roles: tuple[str, ...] = ()
    research: str | None = None
    develop: str | None = None
    test: str | None = None
    review: str | None = None
    merge: str | None = None

    def chosen_duties(self) -> dict[str, str]:
        return self.model_dump(exclude={"roles"}, exclude_none=True)


class ToolSettings(Data):
    safe_to_repeat: bool = False
    needs_approval: bool = False
    timeout: PositiveFloat = 300


class WebSearchSettings(Data):
    provider: Literal["searxng", "brave"]
    url: str | None = None
    api_key_env: str | None = None

    @property
    def key_variable(self) -> str:
        return self.api_key_env or "BRAVE_API_KEY"


class McpServerSettings(Data):
    """A `command` to run, or a `url`. `env` and `token_env` name variables of the worker's."""

    command: tuple[str, ...] | None = None
    env: tuple[str, ...] = ()
    url: str | None = None
    token_env: str | None = None


@cache
def _no_model_settings() -> ModelSettings:
    return ModelSettings()


class ForgeSettings(Data):
    """A forge's web address, and the name of the variable that holds its token."""

    kind: Literal["gitea", "forgejo", "github", "gitlab"]
    url: str
    token_env: str
    poll_seconds: float = Field(default=60, gt=0, le=86_400)

    @field_validator("url")
    @classmethod
    def _is_a_web_address(cls, url: str) -> str:
        with suppress(ValueError):
            parts = urlsplit(url)
            if re.fullmatch(r"https?://[\w.:/~\[\]-]+", url, re.ASCII) and parts.hostname and parts.port != 0:
                return url.rstrip("/")
        raise ValueError("write the forge's web address as https://HOST, with no user name or password")

    @field_validator("token_env")
    @classmethod
    def _is_a_name(cls, name: str) -> str:
        # Errors show this name, so a token that was pasted here must not pass for one.
        if not re.fullmatch(r"[A-Z_][A-Z0-9_]*", name):
            raise ValueError("name the variable that holds the token, in capitals, such as FORGE_TOKEN")
        return name


class ServeSettings(Data):
    allow_folders: tuple[Path, ...] = ()
    """Where the files of a job that comes over HTTP may lie."""
    allow_urls: tuple[str, ...] = ()
    """What the URLs of such a job may start with."""
    allow_hosts: tuple[str, ...] = ()
    """Names that the server may be called by, beside loopback's."""


class RepositorySettings(Data):
    """The defaults for the options of each job on one repository."""

    test: str | None = None
    check: tuple[str, ...] | None = None
    setup: str | None = None
    setup_env: tuple[str, ...] | None = None
    test_timeout: PositiveFloat | str | None = None
    allow_network: bool | None = None
    allow_installs: bool | None = None
    allow_test_edits: bool | None = None
    tolerate_failing: bool | None = None
    max_steps: PositiveInt | None = None


class Settings(Data):
    version: Literal[1] = 1
    home: Path = Field(default_factory=lambda: platformdirs.user_data_path("rolecall"))
    redis_url: str | None = Field(default=None, repr=False)
    chroma_url: str | None = Field(default=None, repr=False)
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

    def of_model(self, name: str) -> ModelSettings:
        return self.models.get(name) or _no_model_settings()

    @field_validator("webhook_url", "traces_url")
    @classmethod
    def _can_be_posted_to(cls, url: str | None) -> str | None:
        with suppress(ValueError):
            parts = urlsplit(url or "")
            is_whole = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
            if url is None or (is_whole and url.isprintable() and " " not in url):
                return url
        raise ValueError("write it as http://HOST:PORT/PATH or https://HOST/PATH")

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
            if name not in BUILT_IN_CARDS and not role.prompt:
                raise ValueError(f"roles.{name}: a new role needs a prompt")
        return self

    @model_validator(mode="after")
    def _duties_have_fit_roles(self) -> Self:
        if unknown := [name for name in self.team.roles if name not in self.all_cards()]:
            raise ValueError(f"team.roles: there is no role {unknown[0]}")
        for duty, name in self.team.chosen_duties().items():
            if not (card := self.cards().get(name)):
                raise ValueError(f"team.{duty}: the team has no role {name}")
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
        guided = self.of_model(model).guided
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
        return {*filter(None, named), SERVER_TOKEN, WEBHOOK_SECRET, TRACES_HEADERS}

    def private_paths(self) -> list[Path]:
        """Returns Rolecall's own data and settings, which must not get into a job's files."""
        return [path.resolve() for path in (self.home, self.file, cache_folder()) if path]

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
    return settings.but(home=expanded(settings.home).resolve(), file=file)


def settings_file(path: Path | None = None, environment: Mapping[str, str] = os.environ) -> Path | None:
    if named := path or environment.get("ROLECALL_CONFIG"):
        return expanded(named).absolute()
    usual = platformdirs.user_config_path("rolecall") / "rolecall.toml"
    return usual if usual.exists() else None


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
