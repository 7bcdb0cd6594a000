"""Options, from arguments, then `FINCOPILOT_*` variables, then `.env`, then the config file."""

import math
import os
from collections.abc import Mapping
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal

from platformdirs import user_config_path
from pydantic import DirectoryPath, Field, FilePath, ValidationError, field_validator, model_validator
from pydantic_settings import BaseSettings, NoDecode, PydanticBaseSettingsSource, SettingsConfigDict
from pydantic_settings.sources import TomlConfigSettingsSource

from copilot.env_file import load_env_file
from copilot.errors import UsageError
from tools_index.home import close_home, home_folder
from tools_index.sample.companies import LAST_DAY

# Options that one call may set for itself. The others shape the models and workers that calls share.
PER_RUN = {
    *("data", "docs", "private", "web", "force", "agents", "cross_check", "review", "review_rounds"),
    *("max_cost", "max_tokens", "timeout", "threshold", "max_tools"),
}
BUDGET_OPTIONS = {"price", "max_cost", "max_tokens", "timeout"}
# Options that may differ when a run is resumed, since no finished result depends on them.
FREE_OPTIONS = {"home", "verbose", "refresh", "force", *BUDGET_OPTIONS}
# Those of the server, of batches and of this machine's dealings with vendors. None is stored with a run.
SERVICE_OPTIONS = {
    *("record", "contact", "keep_warm"),
    *("host", "port", "token", "origins", "max_runs"),
    *("database_url", "concurrency", "model_rate", "vendor_rate"),
}


def config_file() -> Path:
    if chosen := os.environ.get("FINCOPILOT_CONFIG"):
        return Path(chosen).expanduser()
    return (home_folder() if os.environ.get("FINCOPILOT_HOME") else user_config_path("fincopilot")) / "config.toml"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="FINCOPILOT_", env_ignore_empty=True, extra="forbid", frozen=True)

    home: Path = Field(default_factory=home_folder)

    model: str | None = None
    planner_model: str | None = None
    base_url: str | None = None
    context_tokens: int | None = Field(None, ge=1024)
    profile: Literal["small", "medium", "large"] | None = None
    embedder: str | None = None

    recordings: DirectoryPath | None = None
    record: Path | None = None
    contact: str | None = Field(None, repr=False)  # the email address that the SEC asks for
    sample: bool = False
    as_of: date | None = None
    refresh: bool = False
    openbb_python: FilePath | None = None
    tools: Annotated[list[str], NoDecode] = []
    providers: Annotated[list[str], NoDecode] = []
    data: Annotated[list[FilePath], NoDecode] = []
    docs: Annotated[list[Path], NoDecode] = []  # files and folders
    private: bool = False  # as if there were material of the user's own
    web: bool | None = None  # unset: on, but not in a private run
    force: bool = False

    threshold: float = Field(0.65, ge=0, le=1)
    max_tools: int = Field(8, ge=2)
    agents: Literal["auto", "always"] = "auto"
    cross_check: bool = False
    review: bool | None = None  # unset: off for questions, on for reports and research
    review_rounds: int = Field(3, ge=1, le=10)

    max_cost: float = Field(2.0, ge=0)
    price: Annotated[tuple[float, float] | None, NoDecode] = None  # dollars for a million tokens read, and written
    max_tokens: int = Field(500_000, gt=0)
    timeout: float | None = Field(None, gt=0)  # unset: a default for hosted models, none for local ones
    verbose: bool = False
    keep_warm: float = Field(600, ge=0, le=86_400)  # seconds for which the command's engine stays; 0 starts none

    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)
    token: str | None = Field(None, repr=False)
    origins: Annotated[list[str], NoDecode] = []
    max_runs: int = Field(8, ge=1)

    database_url: str | None = Field(None, repr=False)
    concurrency: int | None = Field(None, ge=1, le=256)
    model_rate: float | None = Field(None, gt=0)  # requests a minute, over all of a batch's workers
    vendor_rate: float | None = Field(None, gt=0)

    @property
    def today(self) -> date:
        """The sample market's last day is its today, so that its data never grows stale."""
        return self.as_of or (LAST_DAY if self.sample else date.today())

    def changed(self, **changes: Any) -> "Settings":
        """A checked copy, which still knows what the user chose and what is a default."""
        return _checked(self.model_dump(exclude_unset=True) | {"home": self.home} | changes) if changes else self

    @field_validator("home")
    @classmethod
    def _expand(cls, value: Path) -> Path:
        return value.expanduser()

    @field_validator("tools", "providers", "origins", mode="before")
    @classmethod
    def _split_names(cls, value: Any) -> Any:
        names = [value] if isinstance(value, str) else value
        return [name.strip() for item in names for name in str(item).split(",") if name.strip()]

    @field_validator("data", "docs", mode="before")
    @classmethod
    def _split_paths(cls, value: Any) -> Any:
        if isinstance(value, str | Path):
            value = [value] if os.path.exists(value) else filter(None, str(value).split(os.pathsep))  # noqa: PTH110
        elif not isinstance(value, list | tuple):
            return value
        return [os.path.expanduser(path) for path in map(str, value)]  # noqa: PTH111 (never raises)

    @field_validator("data", "docs")
    @classmethod
    def _whole_paths(cls, paths: list[Path]) -> list[Path]:
        """So that a run can be resumed from any folder."""
        if missing := [str(path) for path in paths if not os.path.exists(path)]:  # noqa: PTH110
            raise ValueError(f"there is no file or folder {missing[0]}")
        return list(dict.fromkeys(path.absolute() for path in paths))

    @field_validator("price", mode="before")
    @classmethod
    def _two_prices(cls, value: Any) -> Any:
        if value is None:
            return None
        with suppress(ValueError, TypeError):
            read, written = map(float, value.replace("$", "").split(",") if isinstance(value, str) else value)
            if 0 <= read < math.inf and 0 <= written < math.inf:
                return read, written
        raise ValueError("give the dollars for a million tokens read and for a million written, such as 0.5,2")

    @model_validator(mode="after")
    def _one_market(self) -> "Settings":
        if self.sample and self.recordings:
            raise ValueError("--sample and --recordings are different markets; choose one")
        if self.sample and self.record:
            raise ValueError("--record saves vendors' replies, and --sample asks no vendor; choose one")
        return self

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return init_settings, env_settings, TomlConfigSettingsSource(settings_cls, config_file())


def load_settings(**options: Any) -> Settings:
    """Settings from the given options, where `None` means not given."""
    load_env_file(configured())
    settings = _checked({name: value for name, value in options.items() if value is not None})
    close_home(settings.home)
    return settings


def configured() -> dict[str, Any]:
    """The config file's options over the defaults, unchecked."""
    defaults = {name: field.default for name, field in Settings.model_fields.items()}
    try:
        return defaults | TomlConfigSettingsSource(Settings, config_file())()
    except ValueError as error:
        raise UsageError(f"{config_file()} is not valid TOML: {error}") from None


def stored_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """A saved run's options as they are written today. Release 0.1 kept one `docs` or none, and relative paths."""
    today = dict(options)
    for name in today.keys() & {"data", "docs"}:
        paths = [today[name]] if isinstance(today[name], str) else today[name] or []
        today[name] = list(dict.fromkeys(str(Path(path).absolute()) for path in paths))
    return today


def _checked(options: dict[str, Any]) -> Settings:
    try:
        return Settings(**options)
    except ValidationError as error:
        raise UsageError("; ".join(_describe(fault) for fault in error.errors())) from None


def _describe(fault: Any) -> str:
    if not fault["loc"]:
        return str(fault["msg"]).removeprefix("Value error, ")
    option = "--" + str(fault["loc"][0]).replace("_", "-")
    if fault["type"] == "extra_forbidden":
        return f"{option} is not an option"
    if fault["type"] == "value_error":
        return f"{option}: {fault['ctx']['error']}"
    return f"{option} {fault['input']}: {fault['msg']}"
