"""A line of the user's own statement, which has its periods across the top."""

from collections.abc import Sequence
from datetime import date

import numpy as np
import pandas as pd

from copilot.evidence.findings import Unit
from copilot.market.periods import DAYS, Grain, When, last_day, number_of
from copilot.material.layouts import key, keys
from copilot.material.statements import Line
from copilot.worksheet.faults import Fault
from copilot.worksheet.lineage import Cells, Input
from copilot.worksheet.own.tables import Own, point_of
from copilot.worksheet.selection import select
from copilot.worksheet.values import Remarks, Value, calculated, frame, stack

NEVER_STALE = 100_000
LONGER: tuple[Grain, ...] = ("year", "quarter", "month")


def lines_named(lines: Sequence[tuple[Own, Line]], heading: str) -> list[tuple[Own, Line]]:
    exact = [(own, line) for own, line in lines if key(line.label) == key(heading)]
    return exact or [(own, line) for own, line in lines if key(heading) in keys(line.label)]


def read_line(found: Sequence[tuple[Own, Line]], whens: list[When], today: date) -> Value:
    """`found` are its cells, of one file or several."""
    points = _points([line.period for _, line in found])
    grains = {grain for grain, _ in points}
    asked = {point.grain for when in whens for point in when.points} & grains
    grain = max(asked or grains, key=DAYS.__getitem__)
    cells: dict[int, tuple[Own, Line]] = {}
    for (each, number), (own, line) in zip(points, found, strict=True):
        if each == grain:
            other, first = cells.setdefault(number, (own, line))
            if first.value * first.scale != line.value * line.scale:
                places = f"{other.read.place(first.row)} and {own.read.place(line.row)}"
                raise Fault(f"{line.label} differs between {places}. Name one table with file=, or use sql")
    periods = sorted(cells)
    owns, lines = zip(*(cells[period] for period in periods), strict=True)
    first = lines[0]
    unit: Unit = "raw" if first.unit == "number" else first.unit
    days = [date.fromisoformat(line.period) if len(line.period) == 10 else None for line in lines]
    rows = frame(
        [line.value for line in lines],
        Cells(owns[0].stored, first.column),
        np.array([line.row for line in lines]),
        period=periods,
        date=[day or last_day(grain, period) for day, period in zip(days, periods, strict=True)],
        currency=[line.currency for line in lines],
    ).assign(origin=[Cells(own.stored, line.column) for own, line in zip(owns, lines, strict=True)])
    label = first.label[0].lower() + first.label[1:] if first.label[1:2].islower() else first.label
    label = f"{label} in your statement"
    parts = [_scaled(part, scale, label) for scale, part in rows.groupby([line.scale for line in lines])]
    tables = list({own.read.name: own.read for own in owns}.values())
    remarks = Remarks(notes=tuple(n for t in tables for n in t.notes), gaps=tuple(g for t in tables for g in t.gaps))
    ordered = pd.concat(parts).sort_values("period", ignore_index=True)
    whole = Value(ordered, label, unit, "line", ("period",), grain, remarks=remarks)
    if whens[0].latest:
        return whole
    return stack([select(whole, when, max(today, ordered["date"].max().date()), NEVER_STALE) for when in whens])


def _scaled(rows: pd.DataFrame, scale: float, label: str) -> pd.DataFrame:
    if scale == 1:
        return rows
    given = {"written": Input(rows, lambda places: places, "as the file has it")}
    return calculated(rows, rows["value"].to_numpy() * scale, f"written * {scale:.0f}", given, label)


def _points(periods: list[str]) -> list[tuple[Grain, int]]:
    """Columns that are headed by days a year, a quarter or a month apart are those periods."""
    points = [point_of(period) for period in periods]
    days = sorted({number for grain, number in points if grain == "day"})
    apart = min(np.diff(days), default=365)
    longer: Grain = next((grain for grain in LONGER if apart >= 0.9 * DAYS[grain]), "day")
    # A year of 52 weeks may end in the first days of the next month.
    return [
        (longer, number_of(longer, date.fromordinal(number - 6 * (longer != "day"))))
        if grain == "day"
        else (grain, number)
        for grain, number in points
    ]
