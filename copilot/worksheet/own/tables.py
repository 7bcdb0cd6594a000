"""The user's tables in a run, and a column of any table as a value."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from copilot.evidence.findings import Unit
from copilot.evidence.tables import Table
from copilot.market.periods import Grain, When, last_day, read_when
from copilot.material.headers import sql_name
from copilot.material.layouts import key, keys, vocabulary
from copilot.material.statements import period_of
from copilot.material.tables import UserTable, unpacked
from copilot.material.totals import is_number
from copilot.worksheet.columns import EPOCH
from copilot.worksheet.faults import Fault, Missing
from copilot.worksheet.lineage import Origin
from copilot.worksheet.values import KEYS, Value, frame

NO_FILES = "No table of your own was given. Add one with --data."
RESERVED = (*KEYS, "value", "origin", "at", "place", "item", "step", "group", "company", "quoted")
TICKERS = re.compile(r"(^|_)(symbol|ticker)$")
PERIODS = re.compile(r"(^|_)(year|fy|jahr|quarter|month|period)$")
LABELS = re.compile(r"(year|quarter|month|week|day|id|\w+_id)")  # numbers that name a row
MONEY_ROLES: dict[str, Unit] = dict.fromkeys(("amount", "value", "cost", "fees", "commission"), "money")
SHOWN = 3  # columns of words that go with a row


@dataclass(frozen=True)
class Own:
    stored: Table
    read: UserTable


def own_tables(tables: Mapping[str, Table]) -> dict[str, Own]:
    """By name. Where a file changed before its run was resumed, the newer table counts."""
    found = {}
    for table in (table for table in tables.values() if table.info.tool == "data"):
        name = str(table.info.arguments.get("name") or sql_name(table.info.provider))
        found[name] = Own(table, unpacked(table.rows, name, table.info.provider, table.info.notes))
    return found


def tables_named(tables: Mapping[str, Own], file: str) -> list[Own]:
    """Those that go by this name, or stand in this file; all of them for no name."""
    if not tables:
        raise Missing(NO_FILES)
    if exact := tables.get(sql_name(file)):
        return [exact]
    found = [own for own in tables.values() if key(file) in ("", key(own.read.file), key(own.read.file.split(".")[0]))]
    if not found:
        raise Fault(f"there is no table {file}. The tables are {', '.join(tables)}")
    return found


def column_named(table: UserTable, heading: str) -> str | None:
    """By its name in SQL or its header, or else by the header without what it has in brackets."""
    exact = (name for name in table.headers if key(heading) in (key(name), key(table.headers[name])))
    loose = (name for name, header in table.headers.items() if key(heading) in keys(header))
    return next(exact, None) or next(loose, None)


def unit_in(rows: pa.Table, column: str) -> tuple[Unit, Any]:
    """A column's unit, and its currency: one, or each row's."""
    field = rows.schema.field(column)
    if not is_number(field.type):
        return "truth" if pa.types.is_boolean(field.type) else "date" if _is_day(field.type) else "text", ""
    about = {name.decode(): said.decode() for name, said in (field.metadata or {}).items()}
    beside = [
        name for name in (f"{column}_currency", "currency", "ccy", "currency_primary") if name in rows.schema.names
    ]
    roles = (role for role in MONEY_ROLES if key(column) in map(key, vocabulary()["columns"][role]))
    priced = beside and (beside[0].startswith(column) or any(roles))
    unit: Any = about.get("unit") or ("money" if priced else "raw")
    if unit not in ("money", "price") or "currency" in about or not beside:
        return unit, about.get("currency", "")
    return unit, rows[beside[0]].to_pandas().fillna("").astype(str).str.upper().replace("$", "USD").to_numpy(object)


def is_amount(field: pa.Field) -> bool:
    return is_number(field.type) and not LABELS.fullmatch(field.name)


def _is_day(kind: pa.DataType) -> bool:
    return bool(pa.types.is_date(kind) or pa.types.is_timestamp(kind))


def cells_of(rows: pa.Table, column: str) -> pd.Series:
    cells = rows[column]
    return (cells.cast(pa.date32()).cast(pa.timestamp("s")) if _is_day(cells.type) else cells).to_pandas()


def point_of(period: str) -> tuple[Grain, int]:
    """Of a period as `period_of` spells it. Raises ValueError."""
    point = read_when(period, last_day("year", 2000)).points[0]
    return point.grain, point.number


def periods_in(rows: pa.Table, but: str = "") -> tuple[str, Grain, np.ndarray]:
    """The column that dates the rows, its grain, and each row's period, which is 0 where the row has none."""
    others = [field for field in rows.schema if field.name != but]
    if days := [field.name for field in others if _is_day(field.type)]:
        numbers = cells_of(rows, days[0]).to_numpy().astype("M8[D]")
        return days[0], "day", np.where(np.isnat(numbers), 0, numbers.astype(int) + EPOCH)
    for name in (field.name for field in others if PERIODS.search(field.name)):
        codes, written = pd.factorize(rows[name].cast(pa.string()).to_pandas())
        periods = [period_of(cell) for cell in written]
        points = [point_of(period) for period in periods if period]
        if len(points) == len(periods) and len({grain for grain, _ in points}) == 1:
            return name, points[0][0], np.array([*(number for _, number in points), 0])[codes]
    return "", "", np.zeros(len(rows), int)


def detail_name(column: str) -> str:
    """A column that is called like a key of the language goes by its name with a capital."""
    return column.capitalize() if column in RESERVED else column


def as_rows(
    rows: pa.Table, column: str, origins: Origin | np.ndarray, at: np.ndarray, label: str, *, dated: bool = False
) -> tuple[Value, np.ndarray]:
    """Every row of a column, and which of them have a value. Columns of one table agree on each row's key.

    A row is keyed by its period, where all rows have one or `dated` asks for it; else by its ticker, where each has
    its own; else by its place.
    """
    (unit, currency), cells = unit_in(rows, column), cells_of(rows, column)
    held = cells.notna().to_numpy()
    values = cells.dt.strftime("%Y-%m-%d") if unit == "date" else cells.astype(str if unit == "text" else float)
    timed, grain, periods = periods_in(rows)
    tickers = next((name for name in rows.column_names if TICKERS.search(name)), "")
    symbols = cells_of(rows, tickers).astype(object) if tickers else None
    one_each = symbols is not None and symbols.notna().all() and symbols.is_unique
    key_columns: dict[str, Any]
    if grain and (dated or (periods.all() and not one_each)):
        ends = {number: last_day(grain, number) if number else None for number in np.unique(periods).tolist()}
        order = pd.Series(periods).groupby(periods).cumcount().to_numpy()
        days = np.array(list(ends.values()), "M8[s]")[np.searchsorted(list(ends), periods)]
        by, key_columns = "period", {"period": periods, "seq": order, "date": days}
    elif one_each:
        by, grain, timed, key_columns = "entity", "", "", {"entity": symbols, "name": symbols}
    else:
        by, grain, timed, key_columns = "place", "", "", {"place": np.arange(1, len(rows) + 1)}
    others = [field for field in rows.schema if field.name != timed and not pa.types.is_nested(field.type)]
    further = {detail_name(field.name): cells_of(rows, field.name) for field in others}
    words = [field.name for field in others if not is_amount(field) and field.name != column]
    telling = [name for name in words if further[detail_name(name)].nunique() > 1 or len(rows) == 1]
    shown = tuple(detail_name(name) for name in telling if (name, by) != (tickers, "entity"))[:SHOWN]
    made = frame(values, None, at, currency=currency, **key_columns).assign(origin=origins)  # type: ignore[arg-type]
    name = column if column.isidentifier() else "x"
    events = by == "period" and bool(made["seq"].any())
    whole = pd.concat([made, pd.DataFrame(further)], axis=1)
    return Value(whole, label, unit, name, (by,), grain, events=events, details=shown), held


def in_order(value: Value) -> Value:
    return value.taking(np.lexsort((value.rows["seq"], value.rows["period"]))) if value.grain else value


def within(days: pd.Series, when: When, today: Any) -> np.ndarray:
    """Which of the days lie in the period. The user's rows are events: a day without one lacks nothing."""
    first, last = bounds(when, today)
    return np.asarray(days.between(pd.Timestamp(first or "1000-01-01"), pd.Timestamp(last or "9999-01-01")))


def bounds(when: When, today: Any) -> tuple[Any, Any]:
    """The first and last day of a period, or None for an open end."""
    if not when.recent:
        return when.start and when.start.first, when.end and when.end.last
    count, length = when.recent
    back = pd.DateOffset(**({"months": 3 * count} if length == "quarter" else {f"{length}s": count}))
    return (max(pd.Timestamp(today), pd.Timestamp("1900-01-01") + back) - back + pd.Timedelta(days=1)).date(), today


def during(when: When) -> str:
    if when.recent:
        return f"in {when}"
    if not when.points:
        return ""
    if when.start == when.end:
        return f"{'on' if when.points[0].grain == 'day' else 'in'} {when}"
    return f"from {when}" if when.start and when.end else f"in {when}"
