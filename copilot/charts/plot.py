"""What a chart shows, apart from how it is drawn."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from statistics import median
from typing import Literal

from copilot.evidence.findings import Finding, Unit
from copilot.evidence.formatting import SCALES

Kind = Literal[
    "days",  # lines over dates
    "area",  # one filled line over dates, such as volume
    "columns",  # bars, grouped by period
    "points",  # marked lines over periods
    "ranks",  # one horizontal bar for each name
]
UNIT_NAMES = {"fraction": "%", "percent": "%", "points": "percentage points", "ratio": "times"}


@dataclass
class Trace:
    name: str
    values: dict[date, float] | dict[str, float]  # in the order of the axis


@dataclass
class Panel:
    kind: Kind
    label: str
    unit: Unit
    currency: str | None
    traces: list[Trace]
    highlight: str = ""  # among ranks, the one that the chart is about

    @property
    def scale(self) -> tuple[float, str]:
        """What values are divided by on the axis, and the word for that."""
        if self.unit in ("fraction", "points"):
            return 0.01, ""
        # By the middle value, so that one giant does not turn the others into 0.00.
        usual = median(abs(value) for trace in self.traces for value in trace.values.values())
        scales = SCALES if self.unit in ("money", "count", "raw") else ()
        return next(((size, word) for size, word in scales if usual >= size / 2), (1.0, ""))

    @property
    def heading(self) -> str:
        """Its label with its units."""
        currency = self.currency or "currency not stated" if self.unit in ("money", "price") else ""
        units = UNIT_NAMES.get(self.unit) or " ".join(filter(None, [currency, self.scale[1]]))
        return ", ".join(filter(None, [self.label, units]))


@dataclass
class Plot:
    title: str
    caption: str
    panels: list[Panel]  # those over dates share their axis, one below the other; the others stand side by side
    tables: list[str] = field(default_factory=list)


def capitalised(label: str) -> str:
    return label[:1].upper() + label[1:]


def period_name(finding: Finding) -> str:
    """ "FY2024", "Q1 FY2025" or a date: where a finding stands on an axis or in a table's header."""
    period = finding.period
    if period.end is None:
        return "Latest"
    if not period.years or str(period.end) in period.label:
        return str(period.end)
    return f"Q{period.quarter} FY{period.years[-1]}" if period.quarter else f"FY{period.years[-1]}"


def by_period(name: str, findings: Sequence[Finding]) -> Trace:
    dated = sorted(findings, key=lambda finding: finding.period.end or date.max)
    return Trace(name, {period_name(finding): float(finding.value) for finding in dated})
