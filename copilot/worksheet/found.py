"""Data that no measure on file holds: an agent finds its call and column once, and a pin keeps them."""

import numpy as np

from copilot.evidence.findings import Entity
from copilot.evidence.tables import Table
from copilot.worksheet.columns import read_column, scaled, unit_by_type, with_own_grain
from copilot.worksheet.evaluate import Scope
from copilot.worksheet.faults import Missing
from copilot.worksheet.feed import Need, Pin
from copilot.worksheet.values import KEYS, Value
from tools_index.spec import ToolError

MOST_DETAILS = 4
LONGEST_DETAIL = 80  # a column of longer texts is prose, not a detail


async def route(scope: Scope, need: Need) -> Pin | None:
    """The worksheet's own pin for the need, or else whatever the feed decides."""
    for pin in scope.work.pins:
        if (pin.what, pin.when) == (need.what, need.when) and (pin.who == need.who or (not pin.who and need.entity)):
            return pin

    async def ask() -> Pin | None:
        if pin := await scope.feed.route(need):
            scope.work.pins.append(pin)
        return pin

    # One decision serves every company of a line.
    key = ("route", scope.line.number, need.what, need.when, "" if need.entity else need.who)
    found: Pin | None = await scope.once(key, ask)
    return found if found is None or found.who in ("", need.who) else await ask()


async def read_pin(scope: Scope, pin: Pin, entity: Entity) -> Value:
    """All of its rows: by period where the table has dates, and else by row."""
    arguments = pin.arguments | ({"symbol": entity.symbol} if not pin.who and entity.symbol else {})
    try:
        table = await scope.feed.fetch(pin.tool, arguments)
    except ToolError as error:
        raise Missing(f"There is no {pin.what}{f' for {entity.title}' * bool(entity.title)}: {error}") from None
    return read_found(table, pin, entity)


def read_found(table: Table, pin: Pin, entity: Entity) -> Value:
    if unknown := [column for column in (pin.column, *pin.where) if column not in table.columns]:
        raise Missing(f"{pin.tool} gave no column {unknown[0]}, so there is no {pin.what}.")
    mask = np.ones(table.info.row_count, dtype=bool)
    for column, wanted in pin.where.items():
        mask &= np.array([_comparable(cell) == _comparable(wanted) for cell in table.values(column)], dtype=bool)
    by_type, dated = unit_by_type(table, pin.column), table.info.date_column
    value = read_column(
        table,
        pin.column,
        label=pin.what,
        unit=pin.unit if by_type == "raw" else by_type,
        entity=entity,
        dated=dated,
        mask=mask,
        details={name: name for name in _details(table, mask, {pin.column, dated or "", *pin.where})},
        currency=pin.currency,
    )
    if value.rows.empty:
        raise Missing(f"No row of {pin.tool} has a value for {pin.what}.")
    # The words are the planner's, so the reader is told what was really read.
    rows = "".join(f", where {column} is {wanted}" for column, wanted in pin.where.items())
    value = scaled(value, pin.scale).noting(notes=[f"“{pin.what}” is the column {pin.column} of {pin.tool}{rows}."])
    if dated:
        return with_own_grain(value)
    return (
        value if len(value.rows) == 1 else value.but(rows=value.rows.assign(place=value.rows.index + 1), by=("place",))
    )


def _comparable(cell: object) -> object:
    try:
        return float(str(cell))
    except ValueError:
        return " ".join(str(cell).replace("_", " ").casefold().split())


def _details(table: Table, mask: np.ndarray, taken: set[str]) -> list[str]:
    """The columns of short words that tell the rows apart."""
    found = []
    for column in table.columns:
        if column not in {*taken, *KEYS, "value", "origin", "at"} and unit_by_type(table, column) == "text":
            cells = table.rows[column].to_pandas()[mask].dropna().astype(str)
            if cells.nunique() > 1 and cells.str.len().max() <= LONGEST_DETAIL:
                found.append(column)
    return found[:MOST_DETAILS]
