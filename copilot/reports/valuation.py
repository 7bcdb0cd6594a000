"""The valuation analyst: multiples on the last close, and where today is meant, the vendor's and the analysts' own."""

import asyncio
from datetime import date

from copilot.agents.measuring import measure_of
from copilot.agents.shelf import Shelf
from copilot.evidence.findings import Entity, Finding
from copilot.evidence.periods import When
from copilot.evidence.timeline import Timeline
from copilot.evidence.vocabulary import measures
from copilot.reports.desks import Task, multiple, table
from copilot.reports.listings import listings
from tools_index.spec import ToolError

ANALYSTS = [
    "forward_pe",
    "consensus_target",
    "price",
    "upside",
]  # the upside is from that price, not from the last close
SHARES_APART = 1.8  # more than buybacks explain, and less than the smallest common split


def is_past(task: Task) -> bool:
    return task.run.today < date.today()


async def on_last_close(task: Task, entity: Entity, name: str) -> tuple[Finding | None, list[ToolError]]:
    shelf = task.shelf(entity)
    line, prices = await shelf.line(multiple(name)), await shelf.line(measures()["close"])
    # A formula skips the days on which it is undefined, and an older day's value is not the one wanted.
    if not (line and prices) or line.observations[-1].day != prices.observations[-1].day:
        return None, shelf.errors
    if mismatch := await _mismatch(shelf, prices):
        return None, [ToolError(mismatch, "empty")]
    finding = line.finding(line.observations[-1])
    if float(finding.value) <= 0 and line.unit == "ratio":
        return None, [ToolError(f"its {finding.label} is negative, and so has no meaning", "empty")]
    return finding, []


async def _mismatch(shelf: Shelf, prices: Timeline) -> str:
    """Why the listed share may not be the one that the statements count, as with receipts, classes and splits."""
    if (revenue := await shelf.line(measures()["revenue"])) and revenue.currency != prices.currency:
        return "its shares are not priced in the currency of its statements"
    counted, listed = await shelf.line(measures()["diluted_shares"]), await listings(shelf.run)
    row = listed.get(shelf.entity.symbol, {})
    if counted and row.get("market_cap") and row.get("last_price"):
        ratio = float(counted.observations[-1].value) * row["last_price"] / row["market_cap"]
        if not 1 / SHARES_APART < ratio < SHARES_APART:
            return "its statements count other shares than the listed ones"
    return ""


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
        left_out = "Analysts' consensus and trailing multiples are left out: vendors give only today's."
        outcome.notes += [left_out] * bool(outcome.findings)
    elif outcome.findings or task.again:
        others = dict.fromkeys([*(name for name in wanted if name not in computed), *ANALYSTS])
        outcome.findings += filter(None, await asyncio.gather(*(_snapshot(task, name) for name in others)))
    if not any(finding.measure == "upside" for finding in outcome.findings):
        outcome.findings = [finding for finding in outcome.findings if finding.measure != "price"]
    if task.again and not any(finding.unit == "ratio" for finding in outcome.findings):
        task.still_lacks()
    elif not outcome.findings:
        task.lacks("P/E or other multiples", errors)
