"""Telling totals from data, so that nothing is counted twice, and holding them against the rows that they add up."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from copilot.material.grid import TOTAL, Grid, kind_of, shown
from copilot.material.headers import PER_SHARE, SCALED
from copilot.material.spellings import CURRENCIES, read_amount

WORDS = r"(?:(?:sub-? ?|grand )?totals?|zwischensumme|sous-total|summe|gesamt(?:summe)?|totale|totaal)"
MARKED = rf"(?i)^{WORDS}\b|\b{WORDS} ?:?$|^(?:(?-i:Sum)|合計|合计|итого) ?:?$"
SUBTOTAL = re.compile(r"(?i)^(sub-? ?total|zwischensumme|sous-total)\b|^total in [a-z]{3}$")
LEVELS = 200  # how many earlier totals a total may reach back over, beside reaching to the top


@dataclass(frozen=True)
class Total:
    """A row that states a total. `stated` and `found` are by column; `found` is what its rows add up to."""

    line: int
    label: str
    stated: dict[str, float]
    found: dict[str, float]
    agreeing: frozenset[str]


@dataclass(frozen=True)
class Suspect:
    row: int
    label: str
    sure: bool  # by its words alone; otherwise the arithmetic must say so
    sparse: bool = False  # it lacks words that the row above has, as totals do


def suspects(grid: Grid) -> list[Suspect]:
    """Rows that are labelled as totals, and rows with no label in a table that has labels."""
    marked = np.zeros(len(grid.lines), bool)
    bare = np.ones(len(grid.lines), bool)
    labelled = False
    for column in grid.columns:
        marked |= pc.match_substring_regex(column, MARKED).fill_null(False).to_numpy(zero_copy_only=False)
        if any(kind_of(cell) in ("text", "date") for cell in column.drop_null()[:3].to_pylist()):
            labelled = True
            bare &= column.is_null().to_numpy(zero_copy_only=False)
    marked[0] &= len(marked) > 1
    found = [_labelled(grid, int(row)) for row in np.flatnonzero(marked)] if len(grid.columns) > 1 else []
    found += [Suspect(int(row), "", False) for row in np.flatnonzero(bare & ~marked) if labelled and row > 1]
    return sorted(found, key=lambda suspect: suspect.row) if len(found) < len(marked) else []


def _labelled(grid: Grid, row: int) -> Suspect:
    """A company can be called Total, but then its row names more than the row above does."""
    cells, above = grid.cells(row), grid.cells(max(row - 1, 0))
    label = next(cell for cell in cells if re.search(MARKED, cell))
    group = re.sub(rf"(?i)\b{WORDS}\b( for\b| of\b)?", "", label).strip(" :-").casefold()
    repeated = {cell.casefold() for cell in above} if row else set()
    plain = all(
        cell == label or kind_of(cell) in ("", "number") or cell in CURRENCIES or cell.casefold() in repeated
        for cell in cells
    )
    # Among rows that are all called "Total", as in a column of kinds, only the last can be the table's.
    named = (TOTAL.fullmatch(label) or group in repeated) and not (row and label in above and row < len(grid.lines) - 1)
    sure = SUBTOTAL.search(label) or (plain and (named or grid.section))
    sparse = plain and any(
        kind_of(over) in ("text", "date") and not cell for cell, over in zip(cells, above, strict=True)
    )
    return Suspect(row, shown([label], 60), bool(sure), sparse)


def confirm(grid: Grid, doubted: list[Suspect], names: list[str], rest: pa.Table) -> dict[int, Total]:
    """The suspects that are totals, by row. `rest` is the typed table without any of the suspects."""
    sums = _Sums(grid, doubted, names, rest)
    totals: dict[int, Total] = {}
    for suspect in doubted:
        total, rows = sums.best(suspect)
        if suspect.sure or (total.agreeing and rows > 1):
            totals[suspect.row] = total
            sums.starts.append(suspect.row + 1)
        else:
            sums.count(suspect.row, total.stated)
    # Labels are often left out where they repeat, and one such row can equal those above it by chance.
    bare = [suspect.row for suspect in doubted if not suspect.label]
    if not all(row in totals for row in bare):
        return {row: total for row, total in totals.items() if total.label or row == len(grid.lines) - 1}
    return totals


class _Sums:
    """Running sums of each column of numbers, over the rows that are data."""

    def __init__(self, grid: Grid, doubted: list[Suspect], names: list[str], rest: pa.Table) -> None:
        self.grid, self.starts = grid, [0]
        data = np.ones(len(grid.lines), bool)
        data[[suspect.row for suspect in doubted]] = False
        self.places = {name: at for at, name in enumerate(names) if is_number(rest.schema.field(name).type)}
        self.running, valued = {}, np.zeros(len(data), bool)
        for name in self.places:
            values = np.full(len(data), np.nan, np.longdouble)
            values[data] = rest[name].cast(pa.float64(), safe=False).to_numpy()
            valued |= ~np.isnan(values)
            self.running[name] = np.concatenate([[0], np.nancumsum(values)])
        self.rows = np.concatenate([[0], np.cumsum(valued)])
        self.headings: Sequence[int] = np.flatnonzero(data & ~valued).tolist()
        self.late: dict[str, tuple[list[int], list[float]]] = {name: ([], [0.0]) for name in self.places}
        self.rounding = 0.5 if SCALED.search(grid.title) else 0.005

    def count(self, row: int, values: dict[str, float]) -> None:
        """A suspect that turned out to be data."""
        for name, value in values.items():
            rows, running = self.late[name]
            rows.append(row)
            running.append(running[-1] + value)

    def between(self, name: str, start: int, end: int) -> float:
        rows, late = self.late[name]
        doubted = late[bisect_left(rows, end)] - late[bisect_left(rows, start)]
        return float(self.running[name][end] - self.running[name][start]) + doubted

    def best(self, suspect: Suspect) -> tuple[Total, int]:
        """The total over the run of rows that fits it best, and the length of that run."""
        row, cells = suspect.row, self.grid.cells(suspect.row)
        readings = {name: amount for name, at in self.places.items() if (amount := read_amount(cells[at]))}
        heading = bisect_left(self.headings, row)
        starts = [*self.starts[:-LEVELS:-1], 0, *self.headings[max(heading - 2, 0) : heading]]
        runs = [(start, row) for start in starts if self.rows[row] > self.rows[start]]
        best: tuple[Total, int] | None = None
        for start, end in [*runs, (row + 1, len(self.grid.lines))] if not self.rows[row] or not runs else runs:
            count = int(self.rows[end] - self.rows[start])
            found = {name: self.between(name, start, end) for name in readings}
            stated = {n: min(a.readings.values(), key=lambda v: abs(v - found[n])) for n, a in readings.items()}
            slack = self.rounding * min(count + 1, 20) * (1 if suspect.label else 0.01)
            agreeing = frozenset(name for name in stated if stated[name] and abs(stated[name] - found[name]) <= slack)
            if not best or len(agreeing) > len(best[0].agreeing):
                best = Total(self.grid.lines[row], suspect.label, stated, found, agreeing), count
            if agreeing:
                break
        assert best
        return best


def is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind))


def mismatch(total: Total, rows: pa.Table) -> str | None:
    """The column in which a total that agrees nowhere should have agreed. Prices and shares of a whole don't add up."""
    if total.agreeing:
        return None
    for name, stated in total.stated.items():
        unit = (rows.schema.field(name).metadata or {}).get(b"unit")
        if unit not in (b"fraction", b"percent") and not PER_SHARE.search(name) and stated != total.found[name]:
            return name
    return None
