"""What the evaluator needs from outside. A live run fetches; a check of a saved run only reads what was stored."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, Protocol

from pydantic import BaseModel

from copilot.evidence.findings import Entity, Unit
from copilot.evidence.tables import Table
from copilot.market.periods import DAYS, When


class Pin(BaseModel, frozen=True, extra="forbid"):
    """The call and column that an agent found for some words. With it, the worksheet needs no model again.

    An argument, a wanted cell or the column may be one of the blanks below, which each use fills in.
    """

    what: str
    who: str = ""  # empty where a blank stands for whoever is asked about
    when: str = ""  # the period that it is for, or its length as in "any month"; empty for any
    tool: str
    provider: str = ""  # where the unit is known of this one only
    arguments: dict[str, Any] = {}
    column: str
    where: dict[str, str | float] = {}  # the rows that count
    period: str = ""  # for words that hold their own period
    unit: Unit = "raw"
    scale: float = 1.0
    currency: str = ""  # empty where the rows or the ticker tell it
    basis: str = ""  # what the figure counts, or how: "barrels a day", "at an annual rate"
    doubt: str = ""  # why it may not be what was asked for

    @property
    def line(self) -> str:
        fields = self.model_dump(exclude_defaults=True)
        return f"pin({fields.pop('what')!r}, {', '.join(f'{name}={part!r}' for name, part in fields.items())})"

    def has(self, *blanks: str) -> bool:
        return any(part in blanks for part in (self.column, *self.arguments.values(), *self.where.values()))


SYMBOL, WHO, PRICES = "{symbol}", "{who}", "{prices}"  # its ticker, its name, and the table of its daily prices
# The period's first and last day, and a day far enough before it for a change on the year.
START, END, EARLIER = "{start}", "{end}", "{earlier}"


@dataclass(frozen=True)
class Need:
    """Data that a line needs."""

    what: str  # a measure's name, or the words of a `find`
    keywords: tuple[str, ...]
    who: str = ""
    entity: Entity | None = None  # where `who` has been resolved already
    whens: tuple[When, ...] = (When(),)
    on_file: str | None = None  # a known measure's tool
    alone: bool = False  # what was found for others does not fit it

    @property
    def when(self) -> str:
        return "latest" if self.whens[0].latest else ", ".join(map(str, self.whens))

    @property
    def grain(self) -> str:
        """The shortest of the periods named."""
        grains = {point.grain for when in self.whens for point in when.points}
        grains |= {when.recent[1] for when in self.whens if when.recent}
        return min(grains, key=DAYS.__getitem__, default="")

    @property
    def alike(self) -> str:
        """All periods of its kind."""
        return f"any {self.grain}" if self.grain else self.when


class Feed(Protocol):
    @property
    def today(self) -> date: ...

    @property
    def as_of(self) -> date | None: ...

    @property
    def cross_check(self) -> bool:
        """Whether each figure is to be read from a second provider too."""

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
