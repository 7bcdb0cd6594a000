"""The statements analyst: the chosen measures over the last fiscal periods, and what stands out in them."""

import asyncio
import calendar
from collections.abc import Iterator

from copilot.agents.charting import draw, tables_of
from copilot.agents.shelf import Shelf
from copilot.charts.plot import Panel, Plot, by_period, capitalised
from copilot.evidence.analysis import standard_measures, unusualness
from copilot.evidence.findings import Finding
from copilot.evidence.operations import change_between
from copilot.evidence.periods import When
from copilot.evidence.selection import Selection, day, latest
from copilot.evidence.timeline import YEAR, Timeline
from copilot.evidence.vocabulary import column_remark, datasets, measures
from copilot.reports.desks import Task, statement_charts
from copilot.reports.wording import said

PERIODS = 4
STANDOUTS = 3
HEADLINES = ("revenue", "net_income")
STATEMENTS = {"income": "income statement", "balance": "balance sheet", "cash": "cash flow statement"}


async def read_statements(task: Task) -> None:
    outcome = task.outcome
    shelf = Shelf(task.run, task.subtask.id, task.company, When(quarterly=task.again), history=True)
    wanted = sorted(task.measures, key=lambda measure: list(measures()).index(measure.name))
    lines = [line for line in await asyncio.gather(*map(shelf.line, wanted)) if line]
    if not lines:
        task.lacks("financial statements", shelf.errors)
        return
    selection = Selection()
    latest(lines[0], task.run.today, selection)
    days = [day(observation) for observation in lines[0].observations[-PERIODS:]]
    ordinary = {measure.name for measure in standard_measures()} - set(HEADLINES)
    moved = [(line, last) for line in lines if line.measure.name in ordinary and (last := line.near(days[-1]))]
    standouts = [line.measure.name for line, _ in sorted(moved, key=lambda pair: -unusualness(*pair))[:STANDOUTS]]
    for line in lines:
        stated = line.measure.name in (*HEADLINES, *standouts)
        last, before = line.near(days[-1]), line.near(days[-1] - YEAR)
        outcome.findings += [line.finding(o, key=stated and o is last) for o in map(line.near, days) if o]
        if last and before:
            outcome.findings.append(change_between(line, before, last).model_copy(update={"key": stated}))
    outcome.notes += [*selection.notes, *_notes(task, lines)]
    for name, words in STATEMENTS.items():
        if not any(table.info.tool == datasets()[name].tool for table in shelf.tables) and _asked(task, name):
            task.lacks(words, [error for error in shelf.errors if datasets()[name].tool in str(error)] or shelf.errors)
    for name, plot in _plots(task):
        outcome.charts += await draw(task.run, name, plot)


def _asked(task: Task, dataset: str) -> bool:
    return any(next(iter(measure.at), None) == dataset for measure in task.measures)


def _notes(task: Task, lines: list[Timeline]) -> Iterator[str]:
    lead = lines[0]
    if task.again:
        yield "No annual statements could be had, so the quarterly ones are shown."
    if lead.year_end != 12:
        yield f"The fiscal year of {task.company.title} ends in {calendar.month_name[lead.year_end]}."
    if lead.unit == "money" and not lead.currency:
        yield "The data does not name the currency of the statements."
    yield from filter(None, (column_remark(line.tables[0].info.provider, line.column or "") for line in lines))


def _plots(task: Task) -> Iterator[tuple[str, Plot]]:
    findings = task.outcome.findings

    def values(name: str) -> list[Finding]:
        return [finding for finding in findings if finding.measure == name and not finding.change]

    for name, chart in statement_charts().items():
        if len(values(chart.about)) < 2:
            continue
        panels, shown = [], []
        for kind, label, names in (("columns", "Amount", chart.bars), ("points", chart.lines_label, chart.lines)):
            if series := [found for found in map(values, names) if found]:
                traces, lead = [by_period(capitalised(found[0].label), found) for found in series], series[0][0]
                label = label if len(traces) > 1 else traces[0].name
                panels.append(Panel(kind, label, lead.unit, lead.currency, traces))  # type: ignore[arg-type]
                shown += [finding for found in series for finding in found]
        # The chart's subject, and the last of what stands beside it.
        told = dict.fromkeys([chart.about, *([shown[-1].measure] if chart.lines else [])])
        facts = [
            f for name in told for f in (*(f for f in findings if f.measure == name and f.change), values(name)[-1])
        ]
        yield name, Plot(f"{task.company.title}: {chart.title}", " ".join(said(facts)), panels, tables_of(shown))
