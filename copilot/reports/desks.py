"""The table of standing specialists and kinds of company, and how a subtask names its place in it."""

import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from typing import Any

from pydantic import BaseModel

from copilot.agents.run import Run
from copilot.agents.shelf import Shelf
from copilot.evidence.findings import Entity
from copilot.evidence.periods import When
from copilot.evidence.vocabulary import Measure, measures
from copilot.plan import Outcome, Subtask
from copilot.reports.options import Options


class Desk(BaseModel):
    name: str
    role: str
    heading: str
    keyword: str
    question: str
    datasets: list[str] = []
    again: str = ""
    optional: bool = False


class Kind(BaseModel):
    industries: str
    statements: list[str]
    also: list[str] = []
    offered: list[str]
    valuation: list[str]
    compared: list[str]
    risks: list[str]


class StatementChart(BaseModel):
    title: str
    about: str
    bars: list[str]
    lines: list[str] = []
    lines_label: str = ""


@dataclass
class Task:
    """One standing specialist at work."""

    run: Run
    subtask: Subtask
    options: Options
    outcome: Outcome
    _shelves: dict[Entity, Shelf] = field(default_factory=dict)

    def shelf(self, entity: Entity) -> Shelf:
        """Of dated values only. One for each company, so that each of its tables is fetched once."""
        return self._shelves.setdefault(entity, Shelf(self.run, self.subtask.id, entity, When(), history=True))

    @property
    def company(self) -> Entity:
        return self.run.companies[0]

    @property
    def again(self) -> bool:
        """Whether the first route has failed."""
        return self.subtask.replaces is not None

    @property
    def topics(self) -> list[str]:
        return self.subtask.keywords[1:]

    @property
    def measures(self) -> list[Measure]:
        by_label = {measure.label: measure for measure in measures().values()}
        return [by_label[topic] for topic in self.topics if topic in by_label]

    def still_lacks(self) -> None:
        """The second route found something, but not what the first was after."""
        self.outcome.gaps += self.run.outcomes[self.subtask.replaces or self.subtask.id].gaps

    def lacks(self, what: str, errors: Sequence[Exception] = (), cause: str = "the data has none") -> None:
        self.outcome.gaps.append(
            f"No {what} for {self.company.title}: {str(errors[0] if errors else cause).rstrip('.')}."
        )


@cache
def table() -> dict[str, Any]:
    return tomllib.loads(files("copilot.reports").joinpath("desks.toml").read_text(encoding="utf-8"))


@cache
def desks() -> dict[str, Desk]:
    return {name: Desk(name=name, **entry) for name, entry in table()["desks"].items()}


def desk_of(subtask: Subtask) -> Desk | None:
    """Read from the subtask itself, so that a resumed run needs nothing else. Other specialists have no keywords."""
    return next((d for d in desks().values() if subtask.role and subtask.keywords[:1] == [d.keyword]), None)


def kind_of(industry: str) -> Kind:
    kinds = table()["kinds"]
    entry = next(entry for entry in kinds.values() if re.search(entry["industries"], industry, re.IGNORECASE))
    return Kind(**kinds["general"] | entry)


def statement_charts() -> dict[str, StatementChart]:
    return {name: StatementChart(**entry) for name, entry in table()["charts"].items()}


def multiple(name: str) -> Measure:
    """The measure, worked out from the last close and the statements instead of taken from a snapshot."""
    return measures()[name].model_copy(update={"at": {}, "formulas": [table()["multiples"][name]]})
