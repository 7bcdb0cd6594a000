"""The specialists of a report. Each has some lines of the run's one worksheet, and a section."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from typing import Any

from pydantic import BaseModel

from copilot.check.shown import Shows
from copilot.evidence.findings import Finding
from copilot.evidence.sources import Passage
from copilot.runtime.run import Run
from copilot.workflows.showing import draw
from copilot.workflows.solving import Solver
from copilot.worksheet.lint import checked, pins_of
from copilot.worksheet.present import Picture, Results
from copilot.worksheet.registry import function_named
from copilot.worksheet.values import Display, Value


class Desk(BaseModel, extra="forbid"):
    """The fields of this and the next two are explained in desks.toml."""

    role: str
    heading: str
    lines: list[str]
    bank: list[str] = []
    insurer: list[str] = []
    reit: list[str] = []
    charts: list[str] = []
    extras: list[str] = []
    again: list[str] = []
    optional: bool = False
    briefs: bool = False


class Rule(BaseModel, extra="forbid"):
    words: str = ""
    past: str = ""
    usual: float
    keep: float = 1.0
    within: tuple[float, float] = (-1.0, 100.0)
    spread: float = 0.0
    least: float = 0.0
    step: float = 0.0
    share: bool = True  # it is written as a percentage


class Method(BaseModel, extra="forbid"):
    function: str
    words: str
    grows: str
    past: str
    topics: list[str]

    @property
    def rules(self) -> dict[str, Rule]:
        parameters = function_named(self.function).signature.parameters
        rules = {name: rule for name, rule in plans().assumptions.items() if name in parameters}
        own = {"words": f"{self.grows} growth a year", "past": self.past}
        return rules | {"growth": rules["growth"].model_copy(update=own)}

    @property
    def varied(self) -> list[str]:
        """The assumptions in which the bear and the bull case differ from the base case."""
        return [name for name, rule in self.rules.items() if rule.spread]

    @property
    def names(self) -> list[str]:
        return [*self.rules, *(f"{case}_{name}" for case in ("bear", "bull") for name in self.varied)]


class Plans(BaseModel, extra="forbid"):
    desks: dict[str, Desk]
    analyses: dict[str, str]
    assumptions: dict[str, Rule]
    methods: dict[str, Method]


@cache
def plans() -> Plans:
    return Plans(**tomllib.loads((files(__package__) / "desks.toml").read_text(encoding="utf-8")))


@dataclass
class Section:
    role: str
    heading: str
    optional: bool = False
    lines: list[int] = field(default_factory=list)  # whose results it shows
    extras: list[int] = field(default_factory=list)  # likewise, but what they lack is no gap
    charts: list[int] = field(default_factory=list)
    items: list[Shows] = field(default_factory=list)

    @property
    def findings(self) -> list[Finding]:
        nested = ([item] if isinstance(item, Finding) else getattr(item, "findings", []) for item in self.items)
        return [finding for findings in nested for finding in findings]


class Office:
    """The report's worksheet, which grows as work is handed out."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.solver = Solver(run, pins_of(checked(run.pins)) if run.pins else ())
        self.sections: dict[str, Section] = {}
        self.notes: list[str] = []
        self.gaps: list[str] = []
        self._lines: list[str] = []
        self._fields: dict[int, dict[str, Any]] = {}

    def assign(self, lines: Sequence[str], role: str, **fields: Any) -> list[int]:
        """The numbers that the lines get. `fields` are those of their subtasks."""
        numbers = list(range(len(self._lines) + 1, len(self._lines) + len(lines) + 1))
        self._lines += lines
        self._fields |= {number: {"role": role, **fields} for number in numbers}
        return numbers

    async def work(self) -> None:
        """All the new lines at once."""
        if len(self._lines) > len(self.solver.work.sheet.lines):
            await self.solver.solve(checked("\n".join(self._lines)), self._fields)

    def result(self, number: int) -> Value | Display | None:
        result = self.solver.work.results.get(number)
        return result if isinstance(result, Value | Display) else None

    def failed(self, section: Section) -> bool:
        cut_off = any(self.run.outcomes[number].interrupted for number in section.lines)
        return not cut_off and not any(map(self.result, section.lines))

    def results(self, numbers: Sequence[int]) -> Results:
        return self.solver.results(numbers) if numbers else Results()

    async def gather(self, section: Section, *, drawn: bool = True) -> None:
        """Fills the section's items, and takes over its notes and gaps."""
        own, extra = self.results(section.lines), self.results(section.extras)
        self.notes += [*own.remarks.notes, *extra.remarks.notes]
        self.gaps += own.remarks.gaps * (not section.optional)
        # A figure that is stale or incomplete must not stand without that being said.
        self.notes += own.remarks.gaps * section.optional
        pictures = [item for item in self.results(section.charts * drawn).items if isinstance(item, Picture)]
        section.items = []
        for item in [*own.items, *extra.items, *pictures]:
            if not isinstance(item, Picture):
                section.items += [item] * (not _repeats(item, section.items))
            elif drawn:
                section.items += await draw(self.run, item)


def _repeats(item: Shows, earlier: Sequence[Shows]) -> bool:
    """Two topics may lead to one passage."""
    places = [
        (source.title, source.location, source.whole)
        if isinstance(source := getattr(each, "source", None), Passage)
        else None
        for each in (item, *earlier)
    ]
    return bool(places[0]) and places[0] in places[1:]
