"""Whether one finding is what a claim speaks of, and whether the figure is its value."""

import re
from collections.abc import Sequence
from datetime import date
from functools import cached_property

from copilot.evidence import vocabulary
from copilot.evidence.check_terms import When, entity_key, measure_key, qualifiers, words
from copilot.evidence.figures import YEAR, Day, Written, read_figures
from copilot.evidence.findings import Finding
from copilot.evidence.sources import Query

# The kinds of figure that a unit is rightly written as, and those that only mistake its unit.
WRITTEN_AS = {
    "money": ("money plain", ""),
    "price": ("money plain", ""),
    "fraction": ("percent plain", ""),
    "percent": ("percent plain", ""),
    "points": ("points", "percent plain"),
    "ratio": ("plain multiple percent", "money"),
    "count": ("plain", "money"),
    "raw": ("plain multiple", "money percent"),
}
COARSEST = 0.01  # rounding may change a value by this share of it,
COARSEST_PERCENT = 0.00051  # or a percentage by half a tenth of a point


def day_of(value: date) -> Day:
    return Day(value.year, value.month, value.day)


class Fact:
    """A finding, with what it may be called by."""

    def __init__(self, finding: Finding) -> None:
        self.finding = finding
        self.entity = entity_key(finding.entity)
        self.measure = measure_key(finding.measure)
        self.known = finding.measure in vocabulary.measures()
        self.value = 0.0 if isinstance(finding.value, str) else finding.value
        self.value /= 100 if finding.unit == "percent" or finding.currency == "GBp" else 1
        measure, period = vocabulary.measures().get(finding.measure), finding.period
        self.is_outflow = bool(measure and measure.outflow)
        # A percentage of a measure that is an amount, such as its compound growth, is a change too.
        relative = measure and measure.unit in ("money", "price", "count") and finding.unit in ("fraction", "percent")
        self.is_change = finding.change or bool(relative and period.start)
        self.is_directed = finding.unit == "points" or finding.measure in words()["directed"]
        self.is_span = self.is_change or bool(period.start)
        self.is_fiscal = bool(period.years) and str(period.end) not in period.label
        self.siblings: Sequence[Fact] = ()  # dates of the same entity and measure, such as the day of a high
        self.order = (finding.period.years[-1:], finding.period.end or date.min, finding.period.quarter or 0)

    @cached_property
    def measures(self) -> set[str]:
        label = "" if self.known else self.finding.label.replace("_", " ")
        named = vocabulary.mentions(label) or vocabulary.mentions(label, hints=True)
        return {self.measure, *(measure_key(mention.measure.name) for mention in named)}

    @cached_property
    def qualifiers(self) -> set[str]:
        """Those that its label adds to its measure's: "highest close" has one, "maximum drawdown" none."""
        usual = vocabulary.measures()[self.finding.measure].label if self.known else ""
        return qualifiers(self.finding.label.replace("_", " ")) - qualifiers(usual)

    @cached_property
    def days(self) -> list[Day]:
        finding, period = self.finding, self.finding.period
        said = [str(finding.value) if finding.unit == "date" else "", period.label, *finding.details.values()]
        days = [figure.day for figure in read_figures(" ; ".join(said)) if figure.day]
        return days + [day_of(day) for day in (period.end, period.start) if day]

    @cached_property
    def years(self) -> list[int]:
        finding = self.finding
        sql = finding.source.sql if isinstance(finding.source, Query) else ""
        said = " ".join([finding.period.label, finding.label, finding.entity.name, sql, *finding.details.values()])
        return list(finding.period.years) or sorted({*map(int, re.findall(YEAR, said)), *(d.year for d in self.days)})

    def dates(self, other: "Fact") -> bool:
        """Whether this date finding gives the day of another, such as that of a highest close."""
        period = other.finding.period
        undated = period.start or not period.end or period == self.finding.period
        return bool(self.entity == other.entity and self.measures & other.measures and undated) and (
            self.qualifiers <= other.qualifiers
        )

    def has_day(self, day: Day) -> bool:
        return any(day.covers(own) for fact in (self, *self.siblings) for own in fact.days)

    def is_of(self, when: When, *, base: bool = False) -> bool:
        """Whether it is of that period. Of a span, a `base` figure belongs to the start and any other to the end."""
        period = self.finding.period
        if not self.is_span:
            day = when.first if base and when.first else when.last
            if self.qualifiers and when.first and period.end:  # a high or low is dated by a day within its span
                end = day_of(period.end)
                return when.first <= end and (not when.last or end <= when.last or when.last.covers(end))
            return not day or self._is_at(day, self.years)
        years = self.years
        starts = [*map(int, re.findall(YEAR, period.label)[:-1]), *years[:-1]] or [y - 1 for y in years] + years
        ends = years[-1:] if self.is_change else years
        return (not when.first or self._is_at(when.first, starts)) and (not when.last or self._is_at(when.last, ends))

    def is_in_quarter(self, quarters: frozenset[int]) -> bool:
        """0 stands for a quarter without a number."""
        quarter = self.finding.period.quarter
        return bool({0, quarter} & quarters) if quarter else not self.is_fiscal or 0 in quarters

    def _is_at(self, day: Day, years: list[int]) -> bool:
        return self.has_day(day) if day.month else day.year in years

    def may_be(self, figure: Written) -> bool:
        return figure.kind in " ".join(WRITTEN_AS.get(self.finding.unit, ()))

    def has_size(self, figure: Written, factor: float = 1.0) -> bool:
        """Whether the figure is the value, rightly rounded and in its currency, whatever the sign."""
        finding = self.finding
        currency = finding.currency or (finding.entity.currency if finding.unit == "price" else None) or ""
        if figure.kind not in WRITTEN_AS[finding.unit][0] or figure.currency not in (None, currency.upper()):
            return False
        if figure.kind == "plain" and finding.currency == "GBp":
            factor /= 100
        error, size = abs(figure.size * factor - abs(self.value)), abs(self.value)
        coarsest = max(COARSEST * size, COARSEST_PERCENT * (figure.kind in ("percent", "points")))
        return error <= min(0.501 * figure.step * factor, coarsest) + size * 1e-12


def facts_of(findings: Sequence[Finding]) -> list[Fact]:
    """Key findings first, so that a figure that fits two is bound to the one that must be stated."""
    facts = [Fact(finding) for finding in sorted(findings, key=lambda finding: not finding.key)]
    dates = [fact for fact in facts if fact.finding.unit == "date"]
    for fact in facts:
        fact.siblings = [day for day in dates if day.dates(fact)]
    return facts
