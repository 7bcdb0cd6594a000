"""Giving columns of text their types. What one cell leaves open, its column or else its table must settle."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from copilot.material import headers
from copilot.material.files import Unreadable
from copilot.material.grid import TERM, Grid, shown
from copilot.material.layouts import layout_of
from copilot.material.spellings import EXACT, Amount, Moment, is_missing, read_amount, read_moment

SAMPLE = 200  # distinct values that decide what a column is meant to hold
LARGEST_EXACT = 2**53
SPREADSHEET_DAY_ZERO = date(1899, 12, 30)
SERIAL_DAYS = (20_000, 80_000)  # 1954 to 2119
PLAIN_NUMBER = rf"^{EXACT}?-?(\d+|\d*\.\d+)([eE][-+]?\d\d?)?$"
OPEN_POINT = r"^-?[1-9]\d{0,2}\.\d{3}$"  # 1.234, which much of the world reads as over a thousand
CODE = r"^'?(0\d+|\d{17,})$"  # leading zeros, or more digits than a number keeps
CHOICES = {"number": {".", ","}, "date": {"day", "month"}}


@dataclass
class _Column:
    name: str
    header: str
    cells: pa.Array
    mixed: bool
    kind: str = "text"
    typed: pa.Array | None = None  # set at once where every cell is plain
    distinct: pa.Array = None
    values: list[Any] = field(default_factory=list)  # an Amount or Moment for each distinct cell; None if missing
    shows: set[str] = field(default_factory=set)  # decimal marks or date orders that some cell can only be read by
    strays: list[str] = field(default_factory=list)  # cells that are not of the column's kind

    def pairs(self) -> Iterator[tuple[str, Any]]:
        return zip(self.distinct.to_pylist(), self.values, strict=True)


def type_columns(
    grid: Grid, names: list[str], *, delimiter: str | None, mixed: bool
) -> list[tuple[pa.Field, pa.Array]]:
    """Each column, typed; one with several currencies or stray words is followed by a column that keeps them.

    In a `mixed` table, such as a statement, each row has a unit of its own.
    """
    columns = [_Column(*parts, mixed) for parts in zip(names, grid.headers, grid.columns, strict=True)]
    for column in columns:
        _read(column, grid, delimiter)
    shows = {choice for column in columns for choice in column.shows}
    done = []
    for column in columns:
        if column.kind == "number":
            done += _numbers(column, grid, names, shows, delimiter)
        else:
            typed = _dates(column, grid, shows) if column.kind == "date" else _words(column)
            done.append((pa.field(column.name, typed.type), typed))
        if column.strays:
            # Left as text, the column would sort 9 above 10.
            beside = headers.sql_names([*names, f"{column.name}_as_written"])[-1]
            more = f", like {len(column.strays) - 1:,} more there" if len(column.strays) > 1 else ""
            stray = _where(column, grid, column.strays[0])
            grid.notes.append(f"{stray} is no {column.kind} and counts as empty{more}. Correct it to have it counted.")
            grid.gaps.append(grid.notes[-1])
            done.append((pa.field(beside, pa.string()), pc.utf8_ltrim(column.cells, EXACT)))
    return done


def _all(cells: pa.Array, pattern: str) -> bool:
    return bool(pc.all(pc.match_substring_regex(cells, pattern)).as_py())


def _any(cells: pa.Array, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(cells, pattern)).as_py())


def _read(column: _Column, grid: Grid, delimiter: str | None) -> None:
    cells = column.cells
    if cells.null_count == len(cells) or headers.IDENTIFIER.search(column.name) or _any(cells, CODE):
        return
    if _all(cells, PLAIN_NUMBER) and (delimiter == "," or not _any(cells, OPEN_POINT)):
        column.kind, column.typed = "number", pc.utf8_ltrim(cells, EXACT).cast(pa.float64())
        column.shows = {"."} if _any(cells, r"^-?(0?\.\d+|\d+\.(\d\d?|\d{4,}))$") else set()
        return
    distinct = cells.drop_null().unique()
    sample = [cell for cell in distinct[:SAMPLE].to_pylist() if not is_missing(cell)]
    for kind, read in (("date", read_moment), ("number", read_amount)):
        if not sample or sum(read(cell) is not None for cell in sample) < len(sample) / 2:
            continue
        written = distinct.to_pylist()
        values: list[Any] = [read(cell) for cell in written]
        strays = [cell for cell, value in zip(written, values, strict=True) if not value and not is_missing(cell)]
        if strays and (headers.KEY.search(column.name) or len(strays) > len(written) / 2):
            return
        if not _only_looks_so(column, kind, sample, [value for value in values if value]):
            column.kind, column.distinct, column.values, column.strays = kind, distinct, values, strays
            column.shows = {next(iter(value.readings)) for value in values if value and len(value.readings) == 1}
        return


def _only_looks_so(column: _Column, kind: str, sample: list[str], values: list[Any]) -> bool:
    """3M and 6M are terms, not millions, and 1.2.10 is a paragraph's number."""
    if kind == "number":
        return all(value.scaled for value in values) and all(TERM.fullmatch(c) for c in sample if read_amount(c))
    return not headers.DATED.search(column.name) and any(re.fullmatch(r"\d\.\d\d?\.\d\d", cell) for cell in sample)


def _where(column: _Column, grid: Grid, cell: str) -> str:
    place = grid.place(column.cells.index(cell).as_py())
    return f'"{shown([cell], 40)}" on {place}, column "{column.header or column.name}",'


def _spread(column: _Column, values: list[Any], kind: pa.DataType) -> pa.Array:
    """From one value for each distinct cell to one for each row."""
    return pa.array(values, kind).take(pc.index_in(column.cells, column.distinct))


def _settle(column: _Column, table_shows: set[str]) -> str | None:
    choices = column.shows or table_shows & CHOICES[column.kind]
    return next(iter(choices)) if len(choices) == 1 else None


def _words(column: _Column) -> pa.Array:
    if _all(column.cells, "(?i)^(true|false)$") and not headers.IDENTIFIER.search(column.name):
        return pc.utf8_lower(column.cells).cast(pa.bool_())
    return pc.utf8_ltrim(column.cells, EXACT)


def _dates(column: _Column, grid: Grid, table_shows: set[str]) -> pa.Array:
    order = _settle(column, table_shows)

    def choose(cell: str, value: Moment) -> datetime:
        options = set(value.readings.values())
        if len(options) == 1:
            return options.pop()
        if value.dotted and not column.shows:
            return value.readings["day"]
        if order:
            return value.readings[order]
        if not column.shows and (layout := layout_of(grid.headers, grid.section)) and layout.dates:
            return value.readings[layout.dates]
        day, month = (f"{value.readings[first]:%Y-%m-%d}" for first in ("day", "month"))
        raise Unreadable(
            f"is ambiguous: {_where(column, grid, cell)} can be {day} or {month}. Write the dates as year-month-day"
        )

    moments = [value and choose(cell, value) for cell, value in column.pairs()]
    if any(value and value.short_year for value in column.values):
        grid.notes.append(f'Two-digit years in "{column.header}" are read as 1969 to 2068.')
    if all(moment.time() == time() for moment in moments if moment):
        return _spread(column, [moment and moment.date() for moment in moments], pa.date32())
    if any(moment and moment.utcoffset() for moment in moments):
        grid.notes.append(f'Times in "{column.header}" are converted to UTC.')
    plain = [m.astimezone(UTC).replace(tzinfo=None) if m and m.tzinfo else m for m in moments]
    return _spread(column, plain, pa.timestamp("us"))


def _amounts(column: _Column, grid: Grid, table_shows: set[str], delimiter: str | None) -> pa.Array:
    mark = _settle(column, table_shows)
    in_percent = not column.mixed and any(value and value.percent for value in column.values)

    def choose(cell: str, value: Amount) -> float:
        options = set(value.readings.values())
        if len(options) == 1:
            return options.pop()
        if mark:
            return value.readings[mark]
        # With nothing against it, a point is a decimal point, and where commas part the cells a comma is none.
        plain = "." in cell and delimiter != ";" and not value.currency
        english = ("," in cell and delimiter == ",") or value.currency in ("$", "GBP")
        if not column.shows and (plain or english):
            return value.readings["."]
        low, high = sorted(options, key=abs)
        raise Unreadable(
            f"is ambiguous: {_where(column, grid, cell)} can be {low:.15g} or {high:.15g}. "
            "Write the numbers without thousands separators, and with two or four decimals"
        )

    def number(cell: str, value: Amount) -> float:
        chosen = choose(cell, value)
        if not in_percent or value.percent or not chosen:
            return chosen
        if headers.PERCENT.search(column.name) and not cell.startswith(EXACT):
            return float(f"{chosen:f}e-2")
        raise Unreadable(
            f"is ambiguous: {_where(column, grid, cell)} has no percent sign, while others there do. "
            "Write the sign on all of them, or on none"
        )

    return _spread(column, [value and number(cell, value) for cell, value in column.pairs()], pa.float64())


def _numbers(
    column: _Column, grid: Grid, names: list[str], table_shows: set[str], delimiter: str | None
) -> list[tuple[pa.Field, pa.Array]]:
    numbers = column.typed if column.typed is not None else _amounts(column, grid, table_shows, delimiter)
    if any(v and v.percent for v in column.values) and all(v.percent or not column.mixed for v in column.values if v):
        return [(pa.field(column.name, numbers.type, metadata={"unit": "fraction"}), numbers)]
    if pc.all(pc.equal(numbers, pc.floor(numbers))).as_py() and pc.max(pc.abs(numbers)).as_py() <= LARGEST_EXACT:
        numbers = numbers.cast(pa.int64())
        if headers.DATED.search(column.name) and (days := _numbered_days(numbers)):
            return [(pa.field(column.name, days.type), days)]
        if headers.PERHAPS_DATED.fullmatch(column.name) and _numbered_days(numbers):
            grid.notes.append(f'"{column.header}" is read as numbers. If they are dates, put "date" in its header.')

    signs = {value.currency for value in column.values if value and value.currency}
    if len(signs) > 1:
        beside = headers.sql_names([*names, f"{column.name}_currency"])[-1]
        grid.notes.append(f'"{column.header}" holds several currencies, which {beside} names. They cannot be added up.')
        each = _spread(column, [(value and value.currency) or None for value in column.values], pa.string())
        return [(pa.field(column.name, numbers.type), numbers), (pa.field(beside, each.type), each)]
    unit = describe(column.name, column.header, grid.title, names, signs.pop() if signs else "")
    return [(pa.field(column.name, numbers.type, metadata=unit or None), numbers)]


def describe(name: str, header: str, title: str, names: list[str], sign: str = "") -> dict[str, str]:
    """The unit and currency of a column of numbers, as far as the file says. `sign` is the one in its cells."""
    named = headers.currency_in(header)
    currency = sign if sign.isalpha() and len(sign) == 3 else named or sign
    if not sign and headers.PERCENT.search(name):
        return {"unit": "percent"}
    # Amounts in thousands stay as the file has them, so they must not be written out as plain money.
    if not currency or headers.SCALED.search(header) or headers.SCALED.search(title):
        return {}
    if currency == "$" and not {"currency", "ccy"} & set(names):
        currency = headers.currency_in(title).strip("$") or "USD"
    unit = {"unit": "price" if headers.PER_SHARE.search(name) else "money"}
    return {**unit, "currency": currency} if len(currency) == 3 else unit


def _numbered_days(numbers: pa.Array) -> pa.Array | None:
    """Dates written as 20300131, or as the count of days that a spreadsheet keeps."""
    distinct = numbers.drop_null().unique()
    values = distinct.to_pylist()
    try:
        if all(SERIAL_DAYS[0] <= value <= SERIAL_DAYS[1] for value in values):
            days = [SPREADSHEET_DAY_ZERO + timedelta(value) for value in values]
        elif all(19_000_000 < value < 22_000_000 for value in values):
            days = [date.fromisoformat(str(value)) for value in values]
        else:
            return None
    except ValueError:
        return None
    return pa.array(days, pa.date32()).take(pc.index_in(numbers, distinct))
