"""A column of a stored table as a value."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from copilot.evidence.findings import Entity, Unit
from copilot.evidence.tables import Table
from copilot.market.periods import Grain, last_day, number_of
from copilot.worksheet.arithmetic import apply
from copilot.worksheet.lineage import Cells
from copilot.worksheet.values import Remarks, Value, frame
from tools_index.calls import units
from tools_index.calls.dates import months_named
from tools_index.calls.quirks import quirk_of
from tools_index.spec import Output, Provider, Tool

EPOCH = 719_163  # the ordinal of 1970-01-01
GRAINS: dict[int, Grain] = {1: "month", 3: "quarter", 12: "year"}  # by their months


def dates_in(table: Table, column: str) -> np.ndarray:
    cells = table.rows[column].to_pandas(date_as_object=False)
    if isinstance(cells.dtype, pd.DatetimeTZDtype):
        cells = cells.dt.tz_localize(None)
    elif pd.api.types.is_numeric_dtype(cells):  # years
        cells = cells.map("{:.0f}-12-31".format)
    return np.asarray(pd.to_datetime(cells, errors="coerce", cache=False).to_numpy().astype("M8[D]"))


def unit_by_type(table: Table, column: str) -> Unit:
    kind = str(table.rows.schema.field(column).type)
    if kind.startswith(("date", "timestamp")):
        return "date"
    return "raw" if kind.startswith(("int", "uint", "float", "double", "decimal")) else "text"


def unit_in(table: Table, column: str, row: int = 0, *, money: bool = False) -> units.Unit:
    """What the stored table alone tells of a column's unit. `money` says that it holds amounts."""
    info = table.info
    provider = Provider(info.provider, outputs=(Output(column, "number", unit="currency" if money else None),))
    cells: dict[str, object] = next(iter(table.rows.slice(row, 1).to_pylist()), {})
    return units.unit_of(Tool(info.tool, "", "fetcher", (provider,)), info.provider, column, info.arguments, cells)


def read_column(
    table: Table,
    column: str,
    *,
    label: str,
    unit: Unit,
    entity: Entity,
    dated: str | None = None,
    mask: np.ndarray | None = None,
    details: Mapping[str, str] | None = None,
    currency: str = "",
    zero_is_blank: bool = False,
) -> Value:
    """The rows that have a value; with `dated`, a row a day, oldest first. `details` maps names to other columns."""
    cells = table.rows[column].to_pandas()
    if unit == "date":
        cells = pd.Series(dates_in(table, column)).dt.strftime("%Y-%m-%d")
    elif unit != "text":
        cells = pd.to_numeric(cells, errors="coerce").astype(float)
    held = cells.notna().to_numpy() if unit in ("text", "date") else np.isfinite(cells.to_numpy())
    if zero_is_blank:
        held = held & (cells != 0).to_numpy()
    at, keys = np.arange(len(cells)) if mask is None else np.flatnonzero(mask), {}
    if dated:
        days = dates_in(table, dated)
        at = at[~np.isnat(days[at])]
        # Rows of one day keep the vendor's order, whichever way the vendor lists.
        at = at[::-1] if len(at) and days[at[0]] > days[at[-1]] else at
        at = at[np.argsort(days[at], kind="stable")]
        periods = days[at].astype(int) + EPOCH
        # Counted before empty cells go, so that two columns of one table agree on each row's key.
        keys = {"date": days[at], "period": periods, "seq": np.arange(len(at)) - periods.searchsorted(periods)}
        keys = {name: part[held[at]] for name, part in keys.items()}
    at = at[held[at]]
    present = {name: other for name, other in (details or {}).items() if other in table.columns}
    further = {name: table.rows[other].to_pandas().iloc[at] for name, other in present.items()}
    values = cells.iloc[at].astype(str) if unit == "text" else cells.iloc[at]
    owner = {
        "entity": entity.symbol,
        "name": entity.name or entity.symbol,
        "currency": currency * (unit in ("money", "price")),
    }
    return Value(
        frame(values, Cells(table, column), at, **owner, **keys, **further),
        label,
        unit,
        name=column if column.isidentifier() else "x",
        by=("period",) * bool(dated),
        grain="day" if dated else "",
        events=bool(keys and keys["seq"].any()),
        details=tuple(present),
        moment="" if dated else f"in the snapshot of {table.info.fetched_at.date()}",
        remarks=Remarks(notes=tuple(table.info.notes)),
    )


def scaled(value: Value, scale: float) -> Value:
    return value if scale == 1 else apply(value, lambda cells: cells * scale, f"{{}} * {scale:g}", value.label)


def months_of(table: Table) -> int:
    """The length of each row's period, where the call or the provider's quirks state it."""
    info = table.info
    stated = quirk_of(info.tool, Provider(info.provider)).months or months_named(info.arguments.get("frequency"))
    return stated if info.date_column in ("date", "month") else 0


def with_own_grain(value: Value, months: int = 0) -> Value:
    """Rows that come each calendar month, quarter or year are keyed by that period, whether it begins or ends them."""
    days = value.rows["date"].drop_duplicates().dt
    steps = (days.year * 12 + days.month).diff().dropna()
    if len(steps) and steps.min() == steps.median():
        months = int(steps.min())
    if not (grain := GRAINS.get(months)) or not any(
        getattr(days, f"is_{grain}_{side}").all() for side in ("start", "end")
    ):
        return value
    periods = [number_of(grain, day) for day in value.rows["date"].dt.date]
    ends = np.array([last_day(grain, number) for number in periods], dtype="M8[s]")
    return replace(value, rows=value.rows.assign(period=periods, date=ends), grain=grain)
