"""The valuation analyst: multiples on the last close, and where today is meant, the vendor's and the analysts' own."""

import asyncio
from datetime import date

from copilot.agents.measuring import measure_of
from copilot.agents.shelf import Shelf
from copilot.evidence.findings import Entity, Finding
from copilot.evidence.periods import When
from copilot.evidence.vocabulary import measures
from copilot.reports.desks import Task, multiple, table
from tools_index.spec import ToolError

ANALYSTS = ["forward_pe", "consensus_target", "upside"]


def is_past(task: Task) -> bool:
    return task.run.today < date.today()


async def on_last_close(task: Task, entity: Entity, name: str) -> tuple[Finding | None, list[ToolError]]:
    shelf = Shelf(task.run, task.subtask.id, entity, When(), history=True)
    line, prices = await shelf.line(multiple(name)), await shelf.line(measures()["close"])
    # A formula skips the days on which it is undefined, and an older day's value is not the one wanted.
    if not (line and prices) or line.observations[-1].day != prices.observations[-1].day:
        return None, shelf.errors
    finding = line.finding(line.observations[-1])
    if float(finding.value) <= 0 and line.unit == "ratio":
        return None, [ToolError(f"its {finding.label} is negative, and so has no meaning", "empty")]
    return finding, []


async def _snapshot(task: Task, name: str) -> Finding | None:
    found = await measure_of(task.run, task.subtask.id, task.company, measures()[name], When(trailing=True))
    return next((finding for finding in found.findings if finding.period.end is None), None)


async def value(task: Task) -> None:
    outcome, wanted = task.outcome, [measure.name for measure in task.measures]
    computed = [name for name in wanted if name in table()["multiples"] and not task.again]
    results = await asyncio.gather(*(on_last_close(task, task.company, name) for name in computed))
    outcome.findings += [finding for finding, _ in results if finding]
    errors = [error for _, raised in results for error in raised]
    if outcome.findings:
        outcome.notes.append("Multiples set the last close against the last annual statements, with diluted shares.")
        outcome.notes += [f"For {task.company.title}, {error}." for error in errors if "negative" in str(error)]
    if is_past(task):
        # A snapshot is of today, and would tell a report of the past what happened next.
        outcome.notes.append("Analysts' consensus and trailing multiples are left out: vendors give only today's.")
    elif outcome.findings or task.again:
        others = dict.fromkeys([*(name for name in wanted if name not in computed), *ANALYSTS])
        outcome.findings += filter(None, await asyncio.gather(*(_snapshot(task, name) for name in others)))
    if not outcome.findings:
        task.lacks("P/E or other multiples", errors)
