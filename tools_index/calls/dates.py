"""When a row is from, and when it became known."""

from __future__ import annotations

import calendar
import re
from datetime import date, datetime
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from tools_index.calls.rows import take

if TYPE_CHECKING:
    import pyarrow as pa

# The first of these that a table has dates its rows.
DATING = (
    *("period_ending", "date", "published_date", "filing_date", "ex_dividend_date", "transaction_date"),
    *("report_date", "settlement_date", "auction_date", "as_of_date", "record_date", "trade_date", "week_ending"),
    *("period_end", "date_reported", "observation_date", "release_date", "published", "datetime", "timestamp"),
    *("reference_date", "execution_timestamp", "week_start_date", "snapshot_date", "forecast_date", "period", "month"),
    *("publication_date", "enacted_date", "introduced_date", "submitted_date", "calendar_date", "confirmation_date"),
    "ipo_date",
)
# The day on which a row became public, where that is later than the day it is about.
PUBLISHED = (
    *("filing_date", "filed", "filed_date", "accepted_date", "published_date", "published", "release_date"),
    *("publication_date", "initial_published_date", "dissemination_date"),
)
# The day on which an event was announced, which may be long before it happens.
ANNOUNCED = ("declaration_date", "announcement_date")
# Periods written as text or as a year, for tables that have no dates.
PERIODS = ("date", "time_period", "period", "month", "calendar_year", "year", "fiscal_year", "market_year")

_PERIOD = re.compile(r"((?:19|20)\d\d)(?:[- ]?Q([1-4])|-(\d\d)(?:-(\d\d))?)?(?![\d/-])")
_MONTHS = {"month": 1, "monthly": 1, "1M": 1, "quarter": 3, "quarterly": 3, "1Q": 3, "annual": 12, "yearly": 12}


def date_column(rows: pa.Table) -> str | None:
    """The column of dates or timestamps that says when each row is from; None for undated rows."""
    return _first_dated(rows, DATING)


def published_column(rows: pa.Table) -> str | None:
    return _first_dated(rows, PUBLISHED)


def announced_column(rows: pa.Table) -> str | None:
    return _first_dated(rows, ANNOUNCED)


def period_column(rows: pa.Table) -> str | None:
    """`date_column`, or else a column of years, quarters or months."""
    named = (name for name in PERIODS if name in rows.column_names and any(days(rows.slice(0, 50), name)))
    return date_column(rows) or next(named, None)


def is_dated(rows: pa.Table) -> bool:
    return bool(period_column(rows) or published_column(rows))


def _first_dated(rows: pa.Table, names: tuple[str, ...]) -> str | None:
    types = dict(zip(rows.column_names, rows.schema.types, strict=True))
    return next((name for name in names if str(types.get(name)).startswith(("date", "timestamp"))), None)


def days(rows: pa.Table, column: str) -> list[date | None]:
    return [last_day(value) for value in rows[column].to_pylist()]


def last_day(value: Any) -> date | None:
    """The day of a date or timestamp; the last day of a period such as 2024, 2024-Q1 or 2024-03."""
    if isinstance(value, date):
        return value.date() if isinstance(value, datetime) else value
    if not isinstance(value, str | int) or not (found := _PERIOD.match(str(value))):
        return None
    year, quarter, month, day = (int(part or 0) for part in found.groups())
    month = month or quarter * 3 or 12
    try:
        return date(year, month, day or calendar.monthrange(year, month)[1])
    except ValueError:
        return None


def period_named(value: Any) -> tuple[date, date] | None:
    """The first and last day of a year, quarter or month written as 2024, 2024-Q1 or 2024-03."""
    found = _PERIOD.fullmatch(str(value).strip())
    if not found or found[4] or not (last := last_day(found[0])):
        return None
    return period_around(last, 3 if found[2] else 1 if found[3] else 12)


def period_around(day: date, months: int) -> tuple[date, date]:
    """The calendar month, quarter or year that holds the day. With no months, the day itself."""
    if not months:
        return day, day
    first = (day.month - 1) // months * months + 1
    last = first + months - 1
    return date(day.year, first, 1), date(day.year, last, calendar.monthrange(day.year, last)[1])


def months_named(frequency: Any) -> int:
    return _MONTHS.get(str(frequency), 0)


def months_seen(rows: pa.Table) -> int:
    """The length of the periods of a series that is dated on their first days, as most statistics are."""
    column = date_column(rows)
    found = sorted({day for day in days(rows, column) if day}) if column in ("date", "month") else []
    if len(found) < 3 or any(day.day != 1 for day in found):
        return 0
    step = min((later.year - day.year) * 12 + later.month - day.month for day, later in pairwise(found))
    return step if step in (1, 3, 12) else 0


def between(rows: pa.Table, start: date | None, end: date | None, months: int = 0) -> pa.Table:
    """The rows whose day, or some of whose period of so many months, lies from `start` to `end`."""
    column = date_column(rows)
    if column is None or not (start or end):
        return rows
    first = period_around(start, months)[0] if start else date.min
    last = period_around(end, months)[1] if end else date.max
    return take(rows, [n for n, day in enumerate(days(rows, column)) if day and first <= day <= last])


def newest_first(rows: pa.Table, column: str) -> list[int]:
    """Positions of the rows. Of one day's rows, the newer is the one nearer to the new end of the vendor's list."""
    moments = rows[column].to_pylist()
    dated = [n for n, moment in enumerate(moments) if moment is not None]
    if dated and moments[dated[0]] < moments[dated[-1]]:
        dated.reverse()
    return sorted(dated, key=moments.__getitem__, reverse=True) + [n for n, m in enumerate(moments) if m is None]
