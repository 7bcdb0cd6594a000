"""What was known on a past today, which is not the same as what had happened by then."""

from __future__ import annotations

from datetime import date, timedelta
from typing import TYPE_CHECKING

from tools_index.calls import dates
from tools_index.calls.quirks import Quirk, matches
from tools_index.calls.rows import take, to_table
from tools_index.spec import Provider

if TYPE_CHECKING:
    import pyarrow as pa

# Where a calendar does not say when an event was announced, one this near is taken to have been.
NOTICE = timedelta(days=45)
# By then a period's figures are out, so nothing need be said of when.
LATEST_RELEASE = timedelta(days=120)


def sees_ahead(provider: Provider, quirk: Quirk) -> bool:
    """Whether rows dated after today may be known today."""
    return bool(quirk.schedule or quirk.forecast) or any(output.name in dates.ANNOUNCED for output in provider.outputs)


def known_by(rows: pa.Table, today: date, quirk: Quirk, months: int, taken: date) -> tuple[pa.Table, list[str]]:
    """The rows that could be known on `today`, and what a reader must be told. They were fetched on `taken`."""
    tool = quirk.tools
    published, announced, dated = dates.published_column(rows), dates.announced_column(rows), dates.period_column(rows)
    if quirk.forecast or not (published or dated):
        return _without_later_columns(rows, today), [f"{tool} is a current snapshot, not one of {today}."] * (
            taken > today
        )
    happened, ahead = [], []
    columns = (dates.days(rows, name) if name else [None] * rows.num_rows for name in (published, announced, dated))
    for n, (out, told, day) in enumerate(zip(*columns, strict=True)):
        known = out or (day and dates.period_around(day, months)[1])
        if known is None or known <= today:
            happened.append(n)
        elif told <= today if told else quirk.schedule and known <= today + NOTICE:
            ahead.append(n)
    notes = []
    newest = max((day for day in dates.days(take(rows, happened), dated) if day), default=None) if dated else None
    is_period = dated != "date" or months or matches(tool, "economy.* commodity.*")
    unsure = is_period and not (published or announced or quirk.schedule)
    if taken > today and ahead and not announced:
        notes.append(f"Some of these dates may not have been announced by {today}.")
    elif taken > today and unsure and newest and dates.period_around(newest, months)[1] > today - LATEST_RELEASE:
        # One sentence for all tables, so that an answer says it once.
        notes.append(f"The latest period may have been published after {today}.")
    kept = sorted(happened + ahead)
    rows = take(rows, kept)
    if ahead and quirk.schedule:
        later = set(ahead)
        rows = to_table(
            [
                {name: cell for name, cell in row.items() if n not in later or matches(name, quirk.schedule)}
                for n, row in zip(kept, rows.to_pylist(), strict=True)
            ]
        )
    return _without_later_columns(rows, today), notes


def _without_later_columns(rows: pa.Table, today: date) -> pa.Table:
    """Some reports have a column for each date."""
    return rows.select([name for name in rows.column_names if (dates.last_day(name) or today) <= today])
