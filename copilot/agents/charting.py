"""Charts of a run's findings. Code chooses the kind of chart from the shape of the data; no model is asked."""

import asyncio
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date
from itertools import count
from statistics import fmean

from copilot.agents.run import Run
from copilot.charts.plot import Panel, Plot, Trace, by_period, capitalised, period_name
from copilot.events import Notice
from copilot.evidence.facts import facts
from copilot.evidence.findings import Finding, Unit
from copilot.evidence.formulas import plain
from copilot.evidence.rows import days_of
from copilot.evidence.sources import Cell, Series, leaves, table_ids
from copilot.evidence.vocabulary import column_unit, measure_of_column, measures
from copilot.plan import Chart

MOST_CHARTS = 4
MOST_TRACES = 6
MOST_BARS = 20
MANY_ROWS = 13  # from here on a column is drawn as a line, not bar by bar
A_YEAR = 252  # rows shown before a single day's value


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


async def draw_findings(run: Run, findings: Sequence[Finding]) -> list[Chart]:
    """A chart for each group of findings that can share an axis. Each caption restates one of them."""
    numeric = [finding for finding in findings if isinstance(finding.value, float)]
    daily = [(finding, column) for finding in numeric if (column := _long_column(run, finding))]
    plots = [*_daily_plots(run, daily), *_other_plots([f for f in numeric if all(f is not d for d, _ in daily)])]
    if not plots:
        run.notes.append("No chart was drawn: it takes at least two values that can be compared.")
    return [chart for plot in plots[:MOST_CHARTS] for chart in await draw(run, plot.title, plot, captioned=True)]


def _long_column(run: Run, finding: Finding) -> tuple[str, str] | None:
    """The table and column, where the finding sums up one long series with a row for each date."""
    parts = leaves(finding.source)
    columns = {(leaf.table, leaf.column) for leaf in parts if isinstance(leaf, Cell | Series)}
    if len(columns) != 1 or finding.period.end is None:
        return None
    table = run.tables[next(iter(columns))[0]]
    if table.info.date_column in (None, "period_ending") or table.rows.num_rows < MANY_ROWS:
        return None
    return columns.pop() if len(set(table.values(table.info.date_column or ""))) == table.rows.num_rows else None


def _column(run: Run, name: str, column: str) -> dict[date, float]:
    table = run.tables[name]
    pairs = zip(days_of(table.rows, table.info.date_column or ""), map(plain, table.values(column)), strict=True)
    return dict(sorted((day, value) for day, value in pairs if day and isinstance(value, float)))


def _daily_plots(run: Run, daily: list[tuple[Finding, tuple[str, str]]]) -> Iterator[Plot]:
    groups: dict[object, list[tuple[Finding, tuple[str, str], str, Unit]]] = defaultdict(list)
    for finding, (name, column) in daily:
        info = run.tables[name].info
        known = measure_of_column(info.tool, column)
        unit = column_unit(info.provider, column, known.unit if known else "raw" if finding.change else finding.unit)
        groups[unit if known else column].append((finding, (name, column), known.label if known else "", unit))
    for group in groups.values():
        found = [finding for finding, *_ in group]
        days = [day for f in found for day in (f.period.start, f.period.end) if day]
        start, end, unit = min(days), max(days), group[0][3]
        traces, owners = dict[str, Trace](), _owners(found)
        for finding, place, label, _ in group:
            whole = {day: value for day, value in _column(run, *place).items() if day <= end}
            first = start if start < end else list(whole)[-A_YEAR:][0]
            label = label or place[1].replace("_", " ")
            own = f"{finding.entity.symbol or finding.entity.name} " * (len(owners) > 1)
            shown = {day: value for day, value in whole.items() if day >= first}
            traces.setdefault(own + label, Trace(own + label, shown))
            measure = measures().get(finding.measure)
            if measure and measure.window and measure.formulas[0].startswith("mean("):
                traces[own + measure.label] = Trace(own + measure.label, moving_average(whole, measure.window, first))
        lines = [Trace(capitalised(t.name), t.values) for t in traces.values() if len(t.values) > 1][:MOST_TRACES]
        if not lines:
            continue
        labels = list(dict.fromkeys(label or place[1].replace("_", " ") for _, place, label, _ in group))
        currency = next((f.currency for f in found if f.currency), found[0].entity.currency)
        panel = Panel("days", capitalised(labels[0]) if len(labels) == 1 else "Level", unit, currency, lines)
        # Prices of several companies differ in size, and may in currency.
        if len(owners) > 1 and unit == "price" and all(next(iter(line.values.values())) > 0 for line in lines):
            changes = [Trace(line.name, rebased(line.values)) for line in lines]  # type: ignore[arg-type]
            panel = Panel("days", "Change since the first day", "fraction", None, changes)
        yield Plot(_title(found, labels), _caption(found), [panel], tables_of(found))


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
        label = capitalised(labels[0]) if len(labels) == 1 else "Amount" if lead.unit == "money" else "Level"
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
    owners, what = _owners(findings), ", ".join(labels[:3])
    return f"{', '.join(owners)}: {what}" if 0 < len(owners) <= 3 else capitalised(what)


def _caption(findings: Sequence[Finding]) -> str:
    return facts(sorted(findings, key=lambda finding: not finding.change))[0]
