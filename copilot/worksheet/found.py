"""Data that no measure on file holds: a pin's table and column, as an ordinary value of the language."""

import re
from contextlib import suppress
from dataclasses import replace
from datetime import date, timedelta
from typing import Any

import numpy as np
import pandas as pd

from copilot.evidence.findings import Entity
from copilot.evidence.tables import Table
from copilot.market.directory import short_name
from copilot.market.periods import DAYS, Point, When, read_when
from copilot.worksheet.checking import cross_checked
from copilot.worksheet.columns import dates_in, months_of, read_column, scaled, unit_by_type, unit_in, with_own_grain
from copilot.worksheet.evaluate import Scope
from copilot.worksheet.faults import Fault, Missing, nearest
from copilot.worksheet.feed import Need, Pin
from copilot.worksheet.pins import fetch, filled, for_anyone, route, subject_of
from copilot.worksheet.selection import select
from copilot.worksheet.values import KEYS, Value, stack
from tools_index.spec import ToolError

MOST_DETAILS = 3
LONGEST_DETAIL = 80  # a column of longer texts is prose, not a detail
LONGEST_LABEL = 8  # words; more are a sentence, and the column's name stands in for them
STALE = {"day": 45, "week": 60, "month": 150, "quarter": 280, "year": 800}
YEARS = ("fiscal_year", "calendar_year", "year")
YEAR = re.compile(r"(?<!\d)(?:19|20)\d\d(?!\d)")
NEVER = 10**6  # days, for events: the last one is as old as it is


class Unfit(Missing):
    """The table has no such column or rows."""


async def find_value(scope: Scope, need: Need) -> Value:
    pin = await route(scope, need)
    assert pin
    try:
        return await read_pin(scope, pin, need)
    except Unfit as error:
        if not for_anyone(pin):
            raise
        try:
            pin = await route(scope, replace(need, alone=True))
        except Missing:
            raise error from None
        assert pin
        return await read_pin(scope, pin, need)


async def read_pin(scope: Scope, pin: Pin, need: Need, *, whole: bool = False) -> Value:
    """The rows of the periods that are needed, or with `whole` all that came."""
    feed, entity = scope.feed, await subject_of(scope.feed, pin, need)
    try:
        whens = (read_when(pin.period, feed.today),) if pin.period and need.whens[0].latest else need.whens
    except ValueError as error:
        raise Fault(f"the pin's period: {error}") from None

    async def read(**choice: Any) -> tuple[Value, Table]:
        try:
            table = await fetch(feed, pin, entity, whens, **choice)
        except ToolError as error:
            raise Missing(f"There is no {pin.what}{f' for {entity.title}' * bool(entity.title)}: {error}") from None
        value = read_found(table, pin, entity, by_year=not whens[0].latest)
        taken = table.info.fetched_at.date()
        if table.info.snapshot and feed.as_of and taken > feed.as_of and table.info.provider != "user":
            notes = tuple(note for note in value.remarks.notes if note not in table.info.notes or pin.tool not in note)
            late = f"The {value.label} is that of {taken}, which was not known on {feed.as_of}."
            value = value.but(remarks=replace(value.remarks, notes=notes)).noting(gaps=[late])
        return value if whole else _asked(value, table, pin, whens, feed.today), table

    value, table = await read()
    if not feed.cross_check or whole:
        return value
    with suppress(Missing):
        # A scale is one provider's, and says nothing of another's column.
        other, second = await read(skip=[table.info.provider])
        if not pin.provider:
            return cross_checked(value, other, [second.info.provider])
    return cross_checked(value, None, [])


def read_found(table: Table, pin: Pin, entity: Entity, *, by_year: bool = False) -> Value:
    """All of its rows: by period where the table has dates, and else by their place. Raises Unfit."""
    column, where = filled(pin.column, entity), {name: filled(part, entity) for name, part in pin.where.items()}
    if unknown := [name for name in (column, *where) if name not in table.columns]:
        raise Unfit(f"{pin.tool} gave no column {unknown[0]}, so there is no {pin.what}.")
    mask = np.ones(table.info.row_count, dtype=bool)
    for name, wanted in where.items():
        mask = _matching(table, name, wanted, mask)
    by_type, dated = unit_by_type(table, column), _dating(table, mask, by_year)
    local = unit_in(table, column, int(np.argmax(mask)), money=pin.unit == "money")
    sentence = len(pin.what.split()) > LONGEST_LABEL or "?" in pin.what or bool(pin.period)
    label = column.replace("_", " ") if sentence else pin.what
    value = read_column(
        table,
        column,
        label=label if pin.basis in label else f"{label} ({pin.basis})",
        unit=pin.unit if by_type == "raw" else by_type,
        entity=entity if entity.title or not sentence else Entity(name=str(pin.arguments.get("symbol", ""))),
        dated=dated,
        mask=mask,
        details=_details(table, mask, {column, dated or ""}, where),
        currency=pin.currency or local.currency or "",
    )
    if value.rows.empty:
        raise Unfit(f"No such row of {pin.tool} has a value in {column}, so there is no {pin.what}.")
    if by_type == "raw":
        scale, details = local.scale if local.kind == "price" == pin.unit else pin.scale, value.details
        value = scaled(value, scale).but(details=details)
    value = value.noting(notes=[_reading(table, pin, column, where, value)], gaps=[pin.doubt] * bool(pin.doubt))
    if not dated:
        return value.but(rows=value.rows.assign(place=value.rows.index + 1), by=("place",) * (len(value.rows) > 1))
    value = with_own_grain(value, 12 if dated in YEARS else months_of(table))
    steps = value.rows["date"].diff().dt.days.dropna()
    return value.but(events=value.events or (value.grain == "day" and (len(steps) < 2 or steps.quantile(0.9) > 7)))


def _reading(table: Table, pin: Pin, column: str, where: dict[str, Any], value: Value) -> str:
    """The label's words are the planner's, so the reader is told what was really read."""
    told = {name: part for name, part in pin.arguments.items() if not str(part).startswith("{")}
    call = f" ({', '.join(f'{name} {part}' for name, part in told.items())})" * bool(told)
    rows = f" where {' and '.join(f'{name} is {part}' for name, part in where.items())}" * bool(where)
    unknown = value.unit == "raw" and not pin.basis
    words = value.label.removesuffix(f" ({pin.basis})")
    return f"“{words}” is {column} from {table.info.tool}{call}{rows}{', in the unit of the vendor' * unknown}."


def _dating(table: Table, mask: np.ndarray, by_year: bool) -> str | None:
    if table.info.date_column:
        return None if table.info.snapshot and table.info.row_count == 1 else table.info.date_column
    for name in (name for name in YEARS if name in table.columns):
        years = dates_in(table, name)[mask]
        if not np.isnat(years).all() and (by_year or len(set(years)) == len(years) > 1):
            return name
    return None


def _plain(cell: object) -> str:
    try:
        return f"{float(str(cell)):g}"
    except ValueError:
        return " ".join(str(cell).replace("_", " ").casefold().split())


def _matching(table: Table, column: str, wanted: object, among: np.ndarray) -> np.ndarray:
    """The rows that equal it; where none in the table does, those that have each of its words."""
    cells = pd.Series(table.values(column), dtype=object)
    plain = cells.map({cell: _plain(cell) for cell in cells.dropna().unique()}).fillna("")
    found = (plain == _plain(wanted)).to_numpy(dtype=bool)
    words = re.findall(r"[^\W_]+", _plain(wanted))
    if not found.any() and words and unit_by_type(table, column) == "text" and _plain(wanted)[0].isalnum():
        # A name may be cut short, and a number may not.
        pattern = "".join(
            rf"(?=.*\b{word}" + (r"\b)" if len(word) < 3 or not word.isalpha() else ")") for word in words
        )
        found = plain.str.match(pattern).to_numpy(dtype=bool)
    if not (found & among).any():
        held = sorted({str(cell)[:LONGEST_DETAIL] for cell in cells[among].dropna()})
        near = held if len(held) <= 12 else nearest(str(wanted), held, 8) or held[:8]
        raise Unfit(f"No such row of {table.info.tool} has the {column} {wanted}. It has: {', '.join(near)}.")
    return np.asarray(found & among)


def _details(table: Table, mask: np.ndarray, taken: set[str], where: dict[str, Any]) -> dict[str, str]:
    """The short words, and then the dates, that tell the table's rows apart and that `where` does not say already."""
    found = []
    for column in table.columns:
        if column in taken or column.rpartition("_")[2] in ("id", "cusip") or unit_by_type(table, column) == "raw":
            continue
        cells = table.rows[column].to_pandas()
        own = cells[mask].dropna().astype(str)
        said = column in where and set(own) == {where[column]}
        if cells.dtype != bool and cells.nunique() > 1 and not said and 0 < own.str.len().max() <= LONGEST_DETAIL:
            found.append(column)
    found.sort(key=lambda name: (name not in ("symbol", "name", *where), unit_by_type(table, name) == "date"))
    reserved = {*KEYS, "value", "origin", "at", "place", "item"}
    names = {"named" if name == "name" else f"row_{name}" if name in reserved else name: name for name in found}
    return dict(list(names.items())[:MOST_DETAILS])


def _asked(value: Value, table: Table, pin: Pin, whens: tuple[When, ...], today: date) -> Value:
    if value.grain:
        return _by_company(stack([_within(value, table, when, today) for when in whens]))
    taken, chosen = table.info.fetched_at.date(), " ".join(map(str, [*pin.arguments.values(), *pin.where.values()]))
    if YEAR.search(chosen) and not whens[0].latest:
        return _by_company(value.but(moment=f"for {whens[0]}"))  # the call itself names the period
    # Estimates and calendars are of periods to come, which the rows that were kept stand for.
    past = [str(when) for when in whens if when.end and when.end.last < taken - timedelta(days=STALE["day"])]
    doubt = [f"{pin.tool} gives only its state on {taken}, which may not be that of {when}." for when in past[:1]]
    return _by_company(value.noting(gaps=doubt))


def _within(value: Value, table: Table, when: When, today: date) -> Value:
    if not value.events:
        found = select(value, when, today, STALE[value.grain])
        coarse = any(DAYS["week"] < DAYS[point.grain] < DAYS[value.grain] for point in when.points)
        return found.noting(gaps=[f"The {value.label} comes only by the {value.grain}, not for {when}."] * coarse)
    each = value.rows[value.rows["date"] <= pd.Timestamp(today)].groupby("period").size()
    if when.latest and len(each) and each.iloc[-1] == each.median() > 1:
        # Every date has a row for each of several things, and none of them is later than the others.
        newest = Point(value.grain, int(each.index[-1]))
        when = When(newest, newest)
    found = select(value, when, today, NEVER)
    if len(found.rows) == 1 and not when.several:
        found = found.but(by=())
    gaps = value.remarks.gaps + tuple(_beyond(table, value, when, today))
    if found.rows.empty and (gaps or (not when.several and when.start and when.start.grain == "day")):
        raise Missing(" ".join(gaps) or f"There is no {value.label} for {when}.")
    return found.but(remarks=replace(found.remarks, gaps=gaps))


def _beyond(table: Table, value: Value, when: When, today: date) -> list[str]:
    """A period that the table falls short of by much more than its events ever lie apart."""
    days = np.unique(dates_in(table, table.info.date_column)) if table.info.date_column else np.array([], "M8[D]")
    days = days[~np.isnat(days)]
    if len(days) < 6 or when.latest:
        return []
    slack = timedelta(days=max(2 * int(np.diff(days).max().astype(int)), 31))
    first, last = days[0].item(), days[-1].item()
    end = min(when.end.last, today) if when.end else today
    if (when.start and first > when.start.first + slack) or last < end - slack:
        return [f"The {value.label} does not cover {when}: the data runs from {first} to {last}."]
    return []


def _by_company(value: Value) -> Value:
    """Rows that each are of another listed security are keyed by it, so that measures can be asked of them."""
    rows = value.rows
    if "symbol" not in rows or len(rows) < 2 or rows["symbol"].isna().any() or not rows["symbol"].is_unique:
        return value
    names = rows["named"].fillna(rows["symbol"]).map(short_name) if "named" in rows else rows["symbol"]
    details = tuple(name for name in value.details if name not in ("symbol", "named"))
    owner = rows["name"].iloc[0]
    keyed = rows.assign(entity=rows["symbol"], name=names)
    return value.but(rows=keyed, by=("entity",), details=details, whole=None, among=owner and f"those of {owner}")
