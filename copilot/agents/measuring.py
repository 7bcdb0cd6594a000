"""One measure of one company: fetched, from another provider where the data is short, and turned into findings."""

import calendar
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta

from copilot.agents.run import Run
from copilot.agents.shelf import Shelf
from copilot.evidence import operations
from copilot.evidence.findings import Entity, Finding
from copilot.evidence.operations import Operation
from copilot.evidence.periods import When
from copilot.evidence.selection import Selection, day
from copilot.evidence.sources import Cell, leaves
from copilot.evidence.tables import Table
from copilot.evidence.thresholds import Threshold, against
from copilot.evidence.timeline import SLACK, Timeline
from copilot.evidence.vocabulary import Measure, column_remark, inputs, measures

PROVIDERS_TRIED = 3
REPORTING_LAG = timedelta(days=60)  # the SEC's deadline for a large company's annual report
WITHIN_A_DAY = {"highest": "high", "lowest": "low"}
# A consensus is only ever today's. For a stretch of the past, the single targets set in it give the like.
OVER_TIME: dict[str, Operation] = {
    "consensus_target": "average",
    "median_target": "median",
    "high_target": "highest",
    "low_target": "lowest",
}


@dataclass
class Measured:
    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)
    line: Timeline | None = None


async def measure_of(
    run: Run,
    subtask: int | None,
    entity: Entity,
    measure: Measure,
    when: When,
    operation: Operation = "value",
    given: Sequence[Table] = (),
    *,
    firm: str = "",
    provider: str = "",
    threshold: Threshold | None = None,
) -> Measured:
    daily = "statement" not in measure.shapes
    if operation in ("value", "total") and when.is_half_year and not daily and "balance" not in measure.at:
        when, operation = when.fixed(run.today, daily=False), "total" if measure.unit == "money" else "value"
    elif (when.ago and operation == "value") or when.last_year:
        when = when.fixed(run.today, daily=daily)
    if measure.name in OVER_TIME and _is_past_stretch(when, run):
        measure, operation = measures()["price_target"], OVER_TIME[measure.name]
    one_day = len(when.points) == 1 and when.points[0].grain == "day" and not when.span
    if measure.name == "price" and one_day and operation in WITHIN_A_DAY:
        measure, operation = measures()[WITHIN_A_DAY[operation]], "value"
    over_time = operation != "value" or measure.window == 0 or threshold is not None
    history = over_time or when.historical or (bool(when.points) and "series" in measure.shapes)
    if measure.name == "price" and (history or run.settings.as_of):
        measure = measures()["close"] if operation not in operations.CHANGES else measure
    shelf = Shelf(run, subtask, entity, when, history=history, given=given, firm=firm, provider=provider)
    if measure.window:
        shelf.lookback = timedelta(int(measure.window * 1.5)) + SLACK
    line, selection = await _look(shelf, measure, threshold or operation)
    errors, skipped, attempt = shelf.errors, set[str](), shelf
    for _ in range(PROVIDERS_TRIED - 1):
        providers = {table.info.provider for table in attempt.tables}
        if (line and not selection.missing) or providers <= skipped or _is_future(when, run):
            break
        skipped |= providers
        attempt = replace(shelf, skip=tuple(sorted(skipped)), errors=[], tables=[], _fetching={})
        other, selected = await _look(attempt, measure, threshold or operation)
        if other and (line is None or _merit(other, selected) > _merit(line, selection)):
            line, selection = other, selected
    if line is None and history and "snapshot" in measure.shapes and "series" not in measure.shapes:
        line, selection = await _look(replace(shelf, history=False, when=When()), measure, "value")
        selection.missing = [str(when) or "any earlier date"]
    what = " ".join(filter(None, [measure.label, f"for {entity.title}" if entity.title else ""]))
    if line is None:
        cause = (
            "it lies in the future" if _is_future(when, run) else errors[0] if errors else "the data has no such line"
        )
        return Measured(gaps=[f"No {what}{f' ({when})' if str(when) else ''}: {str(cause).rstrip('.')}."])
    gaps = [f"No {what} for {period}; {_coverage(line)}." for period in dict.fromkeys(selection.missing)]
    if run.settings.as_of and operation == "value" and not when.historical:
        _add_surely_published(run, line, selection)
    notes = [*selection.notes, *(_remarks(run, line, selection.findings) if selection.findings else [])]
    used = {table.info.provider for table in line.tables}
    if provider and selection.findings and provider not in used:
        notes.append(f"The {measure.label} is from {' and '.join(sorted(used))}, since {provider} did not give it.")
    return Measured(selection.findings, notes, gaps, line)


async def _look(shelf: Shelf, measure: Measure, operation: Operation | Threshold) -> tuple[Timeline | None, Selection]:
    when, today = shelf.when, shelf.run.today
    if measure.window is not None and (shelf.history or shelf.run.settings.as_of or not await shelf.line(measure)):
        shelf.history = True
        base = await shelf.line(next(iter(inputs(measure.formulas[0]).values())))
        return base, operations.windowed(measure, base, when, today) if base else Selection()
    line = await shelf.line(measure)
    if line is None:
        return None, Selection()
    if isinstance(operation, Threshold):
        return line, against(line, operation, when, today)
    selection = operations.apply(line, operation, when, today)
    by_date = when.points and all(point.grain in ("day", "month") for point in when.points)
    if line.dataset.shape == "statement" and selection.missing and by_date and not when.quarterly:
        # A date that ends no fiscal year may end a quarter.
        quarterly = replace(shelf, when=replace(when, quarterly=True))
        other, selected = await _look(quarterly, measure, operation)
        return (other, selected) if selected.findings else (line, selection)
    return line, selection


def _add_surely_published(run: Run, line: Timeline, selection: Selection) -> None:
    """A period that has only just ended was probably not reported yet, and the data cannot tell."""
    if line.dataset.shape == "statement" and len(line.observations) > 1:
        before, newest = line.observations[-2:]
        if run.today - day(newest) < REPORTING_LAG and not any("filing_date" in t.columns for t in line.tables):
            selection.findings.append(line.finding(before))
            selection.notes.append(
                f"{line.name_of(day(newest))} had only just ended, so {line.name_of(day(before))} is given too."
            )


def _merit(line: Timeline, selection: Selection) -> tuple[int, int, int]:
    # Where neither has the period, the longer record says better what is there.
    return -len(selection.missing), len(selection.findings), 0 if selection.findings else len(line.observations)


def _is_past_stretch(when: When, run: Run) -> bool:
    return when.span or any(point.grain != "day" and point.end < run.today for point in when.points)


def _is_future(when: When, run: Run) -> bool:
    # A fiscal year is named for its end, so some of next year's quarters may be reported already.
    return bool(when.points) and all(point.start > run.today and not point.quarter for point in when.points)


def _coverage(line: Timeline) -> str:
    first, last = line.observations[0].day, line.observations[-1].day
    if first is None or last is None:
        return "the vendor gives only its current value"
    return f"the data runs from {line.name_of(first)} to {line.name_of(last)}"


def _remarks(run: Run, line: Timeline, findings: list[Finding]) -> list[str]:
    cells = [leaf for finding in findings for leaf in leaves(finding.source) if isinstance(leaf, Cell)]
    notes = [remark for cell in cells if (remark := column_remark(cell.provider, cell.column))]
    owner = line.entity.name or line.entity.symbol
    if line.dataset.shape == "statement" and line.year_end != 12:
        notes.append(f"{owner}'s fiscal year ends in {calendar.month_name[line.year_end]}.")
    if any("analyst firm" in finding.details and "analyst" not in finding.details for finding in findings):
        notes.append("The vendor names only the firm, not the individual analyst.")
    if run.settings.as_of and line.dataset.shape == "snapshot":
        notes.append(f"The {line.measure.label} is a current snapshot, not the value as of {run.today}.")
    if line.unit in ("money", "price") and not line.currency:
        notes.append(f"The data does not name the currency of {owner}'s figures.")
    return notes
