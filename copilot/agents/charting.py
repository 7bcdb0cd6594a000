"""Charts of a run's findings. Code chooses the kind of chart from the shape of the data; no model is asked."""

import asyncio
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import accumulate, count
from statistics import fmean

from copilot.agents.run import Run
from copilot.agents.shelf import Shelf
from copilot.charts.plot import Kind, Panel, Plot, Trace, by_period, capitalised, period_name
from copilot.events import Notice
from copilot.evidence.facts import facts
from copilot.evidence.findings import Finding, Unit
from copilot.evidence.formulas import plain
from copilot.evidence.periods import Point, When
from copilot.evidence.rows import days_of
from copilot.evidence.sources import Cell, Series, leaves, table_ids
from copilot.evidence.timeline import YEAR
from copilot.evidence.vocabulary import column_unit, inputs, measure_of_column, measures
from copilot.plan import Chart

MOST_CHARTS = 4
MOST_TRACES = 6
MOST_BARS = 20
MANY_ROWS = 13  # from here on a column is drawn as a line, not bar by bar


async def draw(run: Run, name: str, plot: Plot, *, captioned: bool = False) -> list[Chart]:
    """The plot's picture in the run's folder; none where that cannot be written."""
    infos = [run.tables[table].info for table in plot.tables]
    tools: dict[str, dict[str, None]] = defaultdict(dict)
    for info in infos:
        tools[info.provider][info.tool] = None
    source = "; ".join(f"{provider} ({', '.join(used)})" for provider, used in tools.items())

    def save() -> str:
        from copilot.charts.drawing import png

        picture, folder = png(plot, source, captioned=captioned), run.folder / "charts"
        folder.mkdir(parents=True, exist_ok=True)
        stem = re.sub(r"[^a-z0-9]+", "-", name.lower())[:60].strip("-") or "chart"
        paths = (folder / f"{stem}{f'-{number}' * (number > 1)}.png" for number in count(1))
        while True:
            try:
                with (path := next(paths)).open("xb") as file:
                    file.write(picture)
            except FileExistsError:
                continue
            return f"charts/{path.name}"

    try:
        path = await asyncio.to_thread(save)
    except OSError as error:
        run.emit(Notice(text=f"The chart “{plot.title}” cannot be saved in {run.folder}: {error.strerror}."))
        return []
    title = re.sub(r"[\[\]\s]+", " ", plot.title)
    return [Chart(title=title, caption=plot.caption, source=source, path=path, tables=plot.tables)]


def tables_of(findings: Sequence[Finding]) -> list[str]:
    return list(dict.fromkeys(name for finding in findings for name in table_ids(finding.source)))


def moving_average(values: dict[date, float], window: int, start: date) -> dict[date, float]:
    days, numbers = list(values), list(values.values())
    return {
        day: fmean(numbers[end - window : end]) for end, day in enumerate(days, 1) if end >= window and day >= start
    }


def rebased(values: dict[date, float]) -> dict[date, float]:
    first = next(iter(values.values()))
    return {day: value / first - 1 for day, value in values.items()}


@dataclass
class Daily:
    """The long series that a finding sums up."""

    finding: Finding
    label: str
    unit: Unit
    values: dict[date, float]
    tables: list[str]


async def draw_findings(run: Run, findings: Sequence[Finding]) -> list[Chart]:
    """A chart for each group of findings that can share an axis. Each caption restates some of them."""
    numeric = [finding for finding in findings if isinstance(finding.value, float)]
    series = [await _worked_out(run, finding) or _as_stored(run, finding) for finding in numeric]
    others = [finding for finding, daily in zip(numeric, series, strict=True) if not daily]
    plots = [*_daily_plots([daily for daily in series if daily]), *_other_plots(others)]
    if not plots:
        run.notes.append("No chart was drawn: it takes at least two values that can be compared.")
    return [chart for plot in plots[:MOST_CHARTS] for chart in await draw(run, plot.title, plot, captioned=True)]


async def _worked_out(run: Run, finding: Finding) -> Daily | None:
    """For a daily formula, such as P/E, or a moving average, which needs more rows than its last value did."""
    measure, period = measures().get(finding.measure), finding.period
    if not (measure and measure.formulas and "series" in measure.shapes and period.end) or measure.window == 0:
        return None
    start, lookback = period.start or period.end - YEAR, timedelta(1.6 * (measure.window or 5))
    when = When(points=(Point("day", start, start), Point("day", period.end, period.end)), span=True)
    base = next(iter(inputs(measure.formulas[0]).values())) if measure.window else measure
    line = await Shelf(run, None, finding.entity, when, history=True, lookback=lookback).line(base)
    if line is None:
        return None
    values = {o.day: float(o.value) for o in line.observations if o.day}
    return Daily(finding, _label(base.name), line.unit, values, [table.id for table in line.tables])


def _label(name: str) -> str:
    return measures()["price" if name == "close" else name].label


def _as_stored(run: Run, finding: Finding) -> Daily | None:
    """Where the finding rests on one column of a table that has a row for each of many dates."""
    columns = {(leaf.table, leaf.column) for leaf in leaves(finding.source) if isinstance(leaf, Cell | Series)}
    if len(columns) != 1 or finding.period.end is None:
        return None
    ((name, column),) = columns
    table = run.tables[name]
    dated = table.info.date_column
    if dated is None or dated == "period_ending" or table.rows.num_rows < MANY_ROWS:
        return None
    days = days_of(table.rows, dated)
    if len(set(days)) < len(days):
        return None
    pairs = zip(days, map(plain, table.values(column)), strict=True)
    values = dict(sorted((day, value) for day, value in pairs if day and isinstance(value, float)))
    known = measure_of_column(table.info.tool, column)
    unit = column_unit(table.info.provider, column, known.unit if known else "raw" if finding.change else finding.unit)
    return Daily(finding, _label(known.name) if known else column.replace("_", " "), unit, values, [name])


def drawdowns(values: dict[date, float]) -> dict[date, float]:
    peaks = accumulate(values.values(), max)
    return {
        day: value / peak - 1 if peak > 0 else 0.0 for (day, value), peak in zip(values.items(), peaks, strict=True)
    }


def _daily_plots(series: list[Daily]) -> Iterator[Plot]:
    groups: dict[object, list[Daily]] = defaultdict(list)
    for daily in series:
        groups[daily.unit, daily.label * (daily.unit in ("raw", "ratio", "count"))].append(daily)
    for group in groups.values():
        found, unit = [daily.finding for daily in group], group[0].unit
        days = [day for f in found for day in (f.period.start, f.period.end) if day]
        start, end = min(days) if min(days) < max(days) else max(days) - YEAR, max(days)
        labels, several = list(dict.fromkeys(daily.label for daily in group)), len(_owners(found)) > 1
        lines: dict[str, dict[date, float]] = {}
        for daily in group:
            entity, measure = daily.finding.entity, measures().get(daily.finding.measure)
            own = f"{entity.symbol or entity.name} " * several
            name = own + daily.label * (len(labels) > 1 or not several)
            whole = {day: value for day, value in daily.values.items() if day <= end}
            lines.setdefault(name, {day: value for day, value in whole.items() if day >= start})
            if measure and measure.window and measure.formulas[0].startswith("mean("):
                lines[own + measure.label] = moving_average(whole, measure.window, start)
        lines = {capitalised(name.strip()): line for name, line in list(lines.items())[:MOST_TRACES] if len(line) > 1}
        if not lines:
            continue
        label, currency = _axis(labels, unit), next((f.currency for f in found if f.currency), found[0].entity.currency)
        # Prices of several companies differ in size, and may in currency.
        if several and unit == "price" and all(next(iter(line.values())) > 0 for line in lines.values()):
            label, unit, lines = "Change since the first day", "fraction", {n: rebased(v) for n, v in lines.items()}
        kind: Kind = "area" if unit == "count" and len(lines) == 1 else "days"
        panels = [Panel(kind, label, unit, currency, [Trace(name, line) for name, line in lines.items()])]
        if not several and any(finding.measure == "drawdown" for finding in found):
            fall = Trace("Drawdown", drawdowns(next(iter(lines.values()))))
            panels.append(Panel("area", "Drawdown from the peak", "fraction", None, [fall]))
        tables = list(dict.fromkeys(name for daily in group for name in daily.tables))
        yield Plot(_title(found, labels), _caption(found), panels, tables)


def _axis(labels: list[str], unit: Unit) -> str:
    if len(labels) == 1:
        return capitalised(labels[0])
    return "Change" if labels[0].endswith(" change") else "Amount" if unit == "money" else "Level"


def _other_plots(findings: list[Finding]) -> Iterator[Plot]:
    groups: dict[object, list[Finding]] = defaultdict(list)
    several = len(_owners(findings)) > 1
    for finding in findings:
        groups[finding.unit, finding.currency, finding.change, finding.measure * several].append(finding)
    for group in groups.values():
        lead, traces = group[0], defaultdict(list)
        labels = list(dict.fromkeys(finding.label + " change" * finding.change for finding in group))
        for finding in group:
            traces[finding.entity.name or finding.entity.symbol if several else finding.label].append(finding)
        label = _axis(labels, lead.unit)
        if any(len({period_name(finding) for finding in trace}) > 1 for trace in traces.values()):
            shown = [by_period(capitalised(name), trace) for name, trace in traces.items()][:MOST_TRACES]
            level = lead.unit in ("fraction", "percent", "ratio") and not lead.change
            panel = Panel("points" if level else "columns", label, lead.unit, lead.currency, shown)
        elif len(traces) > 1:
            periods = {period_name(finding) for finding in group}
            named = {f"{n} ({period_name(t[0])})" if len(periods) > 1 else n: t[0] for n, t in traces.items()}
            ranked = sorted(named.items(), key=lambda item: -float(item[1].value))[:MOST_BARS]
            bars = Trace(label, {capitalised(name): float(finding.value) for name, finding in ranked})
            dated = f"{label} {lead.period.label}".strip() if len(periods) == 1 else label
            panel, group = Panel("ranks", dated, lead.unit, lead.currency, [bars]), [f for _, f in ranked]
        else:
            continue
        yield Plot(_title(group, labels), _caption(group), [panel], tables_of(group))


def _owners(findings: Sequence[Finding]) -> list[str]:
    return list(dict.fromkeys(filter(None, (finding.entity.name or finding.entity.symbol for finding in findings))))


def _title(findings: Sequence[Finding], labels: list[str]) -> str:
    owners, what = _owners(findings), ", ".join(labels) if len(labels) <= 3 else f"{labels[0]} and other measures"
    return f"{', '.join(owners)}: {what}" if 0 < len(owners) <= 3 else capitalised(what)


def _caption(findings: Sequence[Finding]) -> str:
    """The latest that is known of each of the first few lines; a change where there is one."""
    latest: dict[object, list[Finding]] = defaultdict(list)
    for finding in findings:
        latest[finding.entity, finding.measure].append(finding)
    newest = [
        sorted(line, key=lambda f: (f.change, f.period.end or date.max), reverse=True) for line in latest.values()
    ]
    return " ".join(facts(line)[0] for line in newest[:2])
