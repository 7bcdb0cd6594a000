"""A measure's values over time, from a column or from a formula over other measures."""

from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import partial
from typing import NamedTuple

from copilot.evidence.findings import Entity, Finding, Period, Unit
from copilot.evidence.formulas import NoValue, calculate, plain
from copilot.evidence.rows import days_of, oldest_first
from copilot.evidence.sources import Formula, Source
from copilot.evidence.tables import Table
from copilot.evidence.vocabulary import Dataset, Measure, column_unit

# Providers put one period's end on different days, and a 52-week year may end in the first days of the next month.
SLACK = timedelta(days=10)
YEAR = timedelta(days=365)


class Observation(NamedTuple):
    day: date | None  # None in a snapshot
    value: float | str
    source: Callable[[], Source]  # built only for the few observations that become findings
    row: int | None = None
    basis: str = ""  # the period of an input that is dated otherwise


@dataclass
class Timeline:
    entity: Entity
    measure: Measure
    dataset: Dataset
    unit: Unit
    observations: list[Observation]  # oldest first
    tables: list[Table]
    currency: str | None = None
    column: str | None = None  # set where the values are those of tables[0], as they stand
    quarterly: bool = False
    year_end: int = 12  # the month in which the fiscal year ends
    year_names: dict[date, int] = field(default_factory=dict)  # the vendor's own fiscal years

    def near(self, day: date) -> Observation | None:
        """The observation of the fiscal period that ends on about that day."""
        return next((o for o in reversed(self.observations) if o.day and abs(o.day - day) <= SLACK), None)

    def until(self, day: date | None) -> Observation | None:
        """The last observation on or before the day."""
        if day is None or self.dataset.shape == "snapshot":
            return self.observations[-1]
        position = bisect_right(self.observations, day, key=lambda o: o.day or date.min)
        return self.observations[position - 1] if position else None

    def fiscal(self, day: date) -> tuple[int, int | None]:
        """The fiscal year and quarter of the period that ends on the day."""
        middle = day - SLACK
        year = self.year_names.get(day) or middle.year + (self.quarterly and middle.month > self.year_end)
        return year, ((middle.month - self.year_end - 1) % 12) // 3 + 1 if self.quarterly else None

    def name_of(self, day: date) -> str:
        if self.dataset.shape != "statement":
            return day.isoformat()
        year, quarter = self.fiscal(day)
        return f"Q{quarter} FY{year}" if quarter else f"FY{year}"

    def period(self, day: date | None) -> Period:
        if day is None:
            return Period(label=self.dataset.label)
        if self.dataset.shape != "statement":
            return Period(label=f"on {day}", end=day, years=(day.year,))
        year, quarter = self.fiscal(day)
        word = "at the end of" if self.dataset.name == "balance" else "in"
        return Period(label=f"{word} {self.name_of(day)}", end=day, years=(year,), quarter=quarter)

    def span(self, first: date, last: date) -> Period:
        before, after = self.period(first), self.period(last)
        label = f"from {self.name_of(first)} to {self.name_of(last)}"
        years = tuple(dict.fromkeys(before.years + after.years))
        return Period(label=label, start=first, end=last, years=years, quarter=after.quarter)

    def finding(self, observation: Observation, *, label: str = "", key: bool = True) -> Finding:
        details = {"basis": observation.basis} if observation.basis else {}
        for column, name in self.measure.details.items():
            table, row = self.tables[0], observation.row
            if row is not None and column in table.columns and table.value(row, column):
                details[name] = str(plain(table.value(row, column)))
        return Finding(
            entity=self.entity,
            measure=self.measure.name,
            label=label or self.measure.label,
            period=self.period(observation.day),
            value=observation.value,
            unit=self.unit,
            currency=self.currency if self.unit in ("money", "price") else None,
            source=observation.source(),
            details=details,
            key=key,
        )


def from_column(
    entity: Entity, measure: Measure, dataset: Dataset, table: Table, column: str, rows: list[int] | None = None
) -> Timeline:
    """`rows` narrows the table, as to one company's row in a list of many."""
    dated = table.info.date_column if dataset.shape != "snapshot" else None
    days: list[date | None] = days_of(table.rows, dated) if dated else [None] * table.rows.num_rows
    order, values = oldest_first(days) if dated else range(len(days)), table.values(column)
    if rows is not None:
        wanted = set(rows)
        order = [row for row in order if row in wanted]
    deducted = measure.less.get(column) if measure.less.get(column) in table.columns else None
    observations = []
    for row in order:
        value = plain(values[row])
        if value is None or value == "" or (value == 0 and dataset.zero_is_blank):
            continue
        source: Callable[[], Source] = partial(table.cell, row, column)
        if measure.outflow and isinstance(value, float) and value < 0:
            value, source = -value, partial(_formula, f"abs({measure.name})", {measure.name: source})
        if deducted and isinstance(value, float) and isinstance(part := plain(table.value(row, deducted)), float):
            parts: dict[str, Callable[[], Source]] = {column: source, deducted: partial(table.cell, row, deducted)}
            value, source = value - part, partial(_formula, f"{column} - {deducted}", parts)
        observations.append(Observation(days[row], value, source, row))
    unit = column_unit(table.info.provider, column, measure.unit)
    as_they_stand = None if measure.outflow or deducted else column
    line = Timeline(entity, measure, dataset, unit, observations, [table], column=as_they_stand)
    if "fiscal_year" in table.columns:
        line.year_names = {d: int(y) for d, y in zip(days, table.values("fiscal_year"), strict=True) if d and y}
    return line


def from_formula(measure: Measure, formula: str, parts: dict[str, Timeline]) -> Timeline:
    """Follows the first input's dates. An input of another shape gives its latest value as of each."""
    lead = next(iter(parts.values()))
    observations = []
    for anchor in lead.observations:
        matched = {name: _matching(name, part, lead, anchor.day) for name, part in parts.items()}
        found = {name: observation for name, observation in matched.items() if observation}
        try:
            value = calculate(formula, {name: observation.value for name, observation in found.items()})
        except NoValue:
            continue
        basis = ", ".join(
            f"{parts[name].measure.label} {parts[name].period(observation.day).label}"
            for name, observation in found.items()
            if parts[name].dataset.shape != lead.dataset.shape
        )
        sources = {name: observation.source for name, observation in found.items()}
        observations.append(Observation(anchor.day, value, partial(_formula, formula, sources), basis=basis))
    tables = [table for part in parts.values() for table in part.tables]
    return Timeline(
        lead.entity,
        measure,
        lead.dataset,
        measure.unit,
        observations,
        tables,
        currency=lead.currency,
        quarterly=lead.quarterly,
        year_end=lead.year_end,
        year_names=lead.year_names,
    )


def _matching(name: str, part: Timeline, lead: Timeline, day: date | None) -> Observation | None:
    if day is None or part.dataset.shape != lead.dataset.shape:
        return part.until(day)
    if part.dataset.shape == "statement":
        step = YEAR / 4 if part.quarterly else YEAR
        return part.near(day - step if name.endswith("_prior") else day)
    observation = part.until(day)
    return observation if observation and observation.day == day else None


def _formula(formula: str, sources: dict[str, Callable[[], Source]]) -> Source:
    return Formula(formula=formula, inputs={name: source() for name, source in sources.items()})
