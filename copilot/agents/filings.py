"""When a company filed a form, and how many it filed."""

import re
from datetime import date

from copilot.agents import wording
from copilot.agents.need import Need
from copilot.evidence.findings import Entity, Finding, Period
from copilot.evidence.periods import When
from copilot.evidence.rows import days_of, oldest_first
from copilot.evidence.selection import Selection
from copilot.evidence.sources import of_all
from copilot.evidence.tables import Table
from copilot.evidence.timeline import SLACK

TOOL = "equity.fundamental.filings"
PERIODIC = {"10-K", "10-Q", "20-F"}  # each covers a period, and is filed after its end
LISTED = 12


def arguments(need: Need, entity: Entity) -> dict[str, str]:
    form = _form(need.text)
    return {"symbol": entity.symbol} | ({"form_type": form.replace(" ", "_")} if form else {})


def read(need: Need, entity: Entity, table: Table, today: date) -> Selection:
    form, when = _form(need.text), need.when
    filed, types = days_of(table.rows, "filing_date"), table.values("report_type")
    # Not every provider filters by form, and none tells an amendment apart.
    rows = [row for row in oldest_first(filed) if filed[row] and (not form or types[row] == form)]
    what = f"{form} filing".strip()
    if not rows:
        return Selection(missing=[f"{what} at all"])
    coverage = f"those listed run from {filed[rows[0]]} to {filed[rows[-1]]}"
    ends = days_of(table.rows, "report_date") if "report_date" in table.columns and form in PERIODIC else []
    by_period = bool(ends and when.points and wording.pattern("period_covered").search(need.text))
    window = when.window(today) if when.historical else None
    if window:
        days = [end and end - SLACK * (when.points[0].grain != "day") for end in ends] if by_period else filed
        rows = [row for row in rows if window[0] <= (days[row] or date.min) <= window[1]]
    if not rows:
        return Selection(missing=[f"{what} for {when}; {coverage}"])
    if re.search(r"(?i)\b(how many|number of|count)\b", need.text):
        notes = [] if window else [f"No period was named, so all are counted: {coverage}."]
        return Selection([_count(entity, table, rows, what, window)], notes=notes)
    chosen = _chosen(need.text, when, rows)
    notes = ["Only the latest filings of that period are given."] * (len(chosen) > LISTED)
    findings = [
        Finding(
            entity=entity,
            measure="filing_date",
            label=f"{types[row]} filing date",
            value=str(filed[row]),
            unit="date",
            source=table.cell(row, "filing_date"),
            details={"period end": str(ends[row])} if ends and ends[row] else {},
        )
        for row in reversed(chosen[-LISTED:])
    ]
    return Selection(findings, notes=notes)


def _form(text: str) -> str:
    return next(
        (form for form, said in wording.table("forms").items() if re.search(rf"(?i)\b(?:{said})s?\b", text)), ""
    )


def _chosen(text: str, when: When, rows: list[int]) -> list[int]:
    if re.search(r"(?i)\b(first|earliest) (\d|form|filing|annual|quarterly|proxy)", text):
        return rows[:1]
    if when.count and not when.grain:
        return rows[-when.count :]
    return rows if when.historical and not when.latest else rows[-1:]


def _count(entity: Entity, table: Table, rows: list[int], what: str, window: tuple[date, date] | None) -> Finding:
    period = Period()
    if window:
        first, last = window
        years = tuple(dict.fromkeys([first.year, last.year]))
        period = Period(label=f"from {first} to {last}", start=first, end=last, years=years)
    return Finding(
        entity=entity,
        measure="filings",
        label=f"number of {what}s",
        period=period,
        value=float(len(rows)),
        unit="count",
        source=of_all("len", (table.cell(row, "filing_date") for row in rows)),
    )
