"""What a tool is, and what a call to one gives."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    import pyarrow as pa

THRESHOLD = 0.65  # a match that scores less is weak

ValueType = Literal["string", "integer", "number", "boolean", "date", "table"]
Failure = Literal["invalid", "missing_key", "unauthorised", "throttled", "timed_out", "empty", "unavailable"]


@dataclass(frozen=True)
class Parameter:
    name: str
    type: ValueType
    description: str = ""
    required: bool = False
    default: Any = None
    choices: tuple[Any, ...] = ()
    multiple: bool = False
    joined: bool = False  # several values reach the provider as one comma-separated string
    minimum: float | None = None
    maximum: float | None = None


@dataclass(frozen=True)
class Output:
    name: str
    type: ValueType
    description: str = ""
    unit: str | None = None  # the provider's own hint, which is not always right
    multiplier: float | None = None  # what OpenBB's pages multiply it by: 100 for a fraction. None: not known


@dataclass(frozen=True)
class Provider:
    """One way to serve a tool. Providers of one tool differ in their parameters and outputs."""

    name: str
    parameters: tuple[Parameter, ...] = ()
    outputs: tuple[Output, ...] = ()
    keys: tuple[str, ...] = ()  # credentials it needs, named as environment variables
    route: dict[str, Any] = field(default_factory=dict)  # what a worker needs to make the call


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    kind: Literal["fetcher", "function", "analytics", "derived", "user"]
    providers: tuple[Provider, ...]
    example: dict[str, Any] = field(default_factory=dict)

    @property
    def parameters(self) -> dict[str, Parameter]:
        """Every provider's parameters; the first provider's version of each."""
        return _by_name([p for provider in self.providers for p in provider.parameters])

    @property
    def outputs(self) -> dict[str, Output]:
        return _by_name([o for provider in self.providers for o in provider.outputs])


def _by_name(items: list[Any]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for item in items:
        found.setdefault(item.name, item)
    return found


@dataclass(frozen=True)
class Match:
    """A tool that a search found."""

    tool: Tool
    score: float
    weak: bool = False  # below the threshold: probably not what was wanted
    missing_keys: tuple[str, ...] = ()  # not empty where no provider can be used; any one of these would do
    reasons: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return self.tool.name


@dataclass(frozen=True)
class Result:
    """The whole reply to a call, in the vendor's order."""

    tool: str
    provider: str
    arguments: dict[str, Any]  # as sent to the provider, in JSON types
    rows: pa.Table
    fetched_at: datetime  # of recordings and the sample market, the day that their data is from
    warnings: tuple[str, ...] = ()  # for logs: the provider's own, retries, fallbacks
    notes: tuple[str, ...] = ()  # whole sentences that a reader of the answer must see
    cached: bool = False
    snapshot: bool = False  # undated rows: they describe the time of fetching, whatever the run's today
    asked: dict[str, Any] = field(default_factory=dict)  # the caller's arguments, checked: these repeat the call
    months: int = 0  # where each row is of a calendar month, quarter or year: 1, 3 or 12


class ToolError(Exception):
    """A tool could not be found or called. The message names the cause and, where there is one, the remedy."""

    def __init__(self, message: str, kind: Failure = "invalid") -> None:
        super().__init__(message)
        self.kind: Failure = kind
