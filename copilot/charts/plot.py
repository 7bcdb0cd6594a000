"""What a chart shows, apart from how it is drawn."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from statistics import median
from typing import Literal

from pydantic_core import to_json

from copilot.evidence.findings import Unit
from copilot.evidence.formatting import SCALES
from copilot.market.periods import name_of
from copilot.worksheet.describe import in_full
from copilot.worksheet.values import Value

Kind = Literal[
    "days",  # lines over dates
    "area",  # one filled line over dates, such as volume
    "columns",  # bars, grouped by period
    "points",  # marked lines over periods
    "ranks",  # one horizontal bar for each name
]
MOST_BARS, MOST_PANELS = 16, 4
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


def plot_json(plot: Plot) -> bytes:
    """For the page, which draws it anew: values as they stand on the axis, by their places."""
    panels = [
        {
            "kind": panel.kind,
            "heading": panel.heading,
            "traces": [
                {"name": trace.name, "values": [(place, value / size) for place, value in trace.values.items()]}
                for trace in panel.traces
            ],
        }
        for panel in plot.panels
        for size in panel.scale[:1]
    ]
    return to_json({"format": 1, "title": plot.title, "panels": panels}, inf_nan_mode="null")


def capitalised(label: str) -> str:
    return label[:1].upper() + label[1:]


def plot_of(values: Sequence[Value], title: str = "") -> Plot | None:
    """Values of one unit share a panel. None where there is nothing to compare."""
    panels: dict[tuple[object, ...], Panel] = {}
    drawn = [value for value in values if value.unit not in ("text", "date") and len(value.rows)]
    for value in drawn:
        over_time = "period" in value.by
        kind: Kind = "ranks" if not over_time else "points" if value.unit not in ("money", "price") else "columns"
        kind = "days" if over_time and (value.grain == "day" or value.rows["period"].nunique() > MOST_BARS) else kind
        traced = value.rows.assign(trace=value.rows["name"] if over_time else "")
        for (name, currency), rows in traced.groupby(["trace", "currency"], sort=False):
            key = (kind, value.unit, currency, value.label * (kind == "ranks"))
            panel = panels.setdefault(key, Panel(kind, capitalised(value.label), value.unit, currency or None, []))
            if kind == "days":
                places = list(rows["date"].dt.date)
            elif over_time:
                places = [name_of(value.grain, number, fiscal=value.fiscal) for number in rows["period"]]
            else:
                places = list(rows[next((key for key in value.by if key != "entity"), "name")].astype(str))
            words = [
                name * ("entity" in value.by or len(drawn) > 1),
                value.label * (len(drawn) > 1 or "entity" not in value.by),
            ]
            panel.traces.append(
                Trace(capitalised(", ".join(filter(None, words))), dict(zip(places, rows["value"], strict=True)))
            )
            panel.label = panel.label if panel.label == capitalised(value.label) else ""
    # Panels over dates share their axis, so they cannot stand with others.
    kept = [panel for panel in panels.values() if panel.kind == "days"] or list(panels.values())
    if sum(len(trace.values) for panel in kept for trace in panel.traces) < 2:
        return None
    return Plot(capitalised(title or "; ".join(map(in_full, drawn[:3]))), "", kept[:MOST_PANELS])
