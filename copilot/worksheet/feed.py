"""What the evaluator needs from outside. A live run fetches; a check of a saved run only reads what was stored."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, Protocol

from pydantic import BaseModel

from copilot.evidence.findings import Entity, Unit
from copilot.evidence.tables import Table


class Pin(BaseModel, frozen=True, extra="forbid"):
    """The call and column that an agent found for some words. With it, the worksheet needs no model again."""

    what: str
    who: str = ""  # empty where the call's `symbol` is filled in for whoever is asked about
    when: str = ""
    tool: str
    arguments: dict[str, Any] = {}
    column: str
    where: dict[str, str | float] = {}  # the rows that count
    unit: Unit = "raw"
    scale: float = 1.0
    currency: str = ""

    @property
    def line(self) -> str:
        fields = self.model_dump(exclude_defaults=True)
        return f"pin({fields.pop('what')!r}, {', '.join(f'{name}={part!r}' for name, part in fields.items())})"


@dataclass(frozen=True)
class Need:
    """Data that a line needs."""

    what: str  # a measure's name, or the words of a `find`
    keywords: tuple[str, ...]
    who: str = ""
    entity: Entity | None = None  # where `who` is a company
    when: str = ""
    on_file: str | None = None  # a known measure's tool


class Feed(Protocol):
    @property
    def today(self) -> date: ...

    @property
    def as_of(self) -> date | None: ...

    @property
    def tables(self) -> Mapping[str, Table]:
        """All of the run's tables so far, the user's own among them."""

    async def fetch(
        self, tool: str, arguments: dict[str, Any], *, skip: Sequence[str] = (), provider: str = ""
    ) -> Table:
        """From the first provider that has data and is not in `skip`. Raises ToolError."""

    async def resolve(self, name: str) -> Entity:
        """Raises UnknownName."""

    async def route(self, need: Need) -> Pin | None:
        """None where the tool on file serves. Raises Missing where no tool does."""
