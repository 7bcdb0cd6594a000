"""Reading a table's rows by date."""

from __future__ import annotations

from datetime import date, datetime
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pyarrow as pa


def day_of(value: Any) -> date | None:
    if isinstance(value, datetime):
        return value.date()
    if isinstance(value, date) or value is None:
        return value
    try:
        return date.fromisoformat(str(value)[:10])
    except ValueError:
        return None


def days_of(rows: pa.Table, column: str) -> list[date | None]:
    return [day_of(value) for value in rows[column].to_pylist()]


def oldest_first(days: list[date | None]) -> list[int]:
    """The numbers of the dated rows. Rows of one day keep the vendor's order, whichever way the vendor lists."""
    dated = [(day, row) for row, day in enumerate(days) if day]
    newest_first = len(dated) > 1 and dated[0][0] > dated[-1][0]
    return [row for _, row in sorted(dated, key=lambda pair: (pair[0], -pair[1] if newest_first else pair[1]))]
