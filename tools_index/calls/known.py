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


def sees_ahead(provider: Provider, quirk: Quirk) -> bool:
    """Whether rows dated after today may be known today."""
    return bool(quirk.schedule or quirk.forecast) or any(output.name in dates.ANNOUNCED for output in provider.outputs)


def known_by(rows: pa.Table, today: date, quirk: Quirk, months: int) -> tuple[pa.Table, list[str]]:
    """The rows that could be known on `today`, and what a reader must be told of that."""
    source, tool = quirk.provider, quirk.tools
    published, announced, dated = dates.published_column(rows), dates.announced_column(rows), dates.period_column(rows)
    if quirk.forecast or not (published or dated):
        return _without_later_columns(rows, today), [
            f"{tool} is a current snapshot: it shows the time of fetching, not {today}."
        ]
    happened, ahead = [], []
    columns = (dates.days(rows, name) if name else [None] * rows.num_rows for name in (published, announced, dated))
    for n, (out, told, day) in enumerate(zip(*columns, strict=True)):
        known = out or (day and dates.period_around(day, months)[1])
        if known is None or known <= today:
            happened.append(n)
        elif told <= today if told else quirk.schedule and known <= today + NOTICE:
            ahead.append(n)
    notes = []
    if ahead and not announced:
        notes.append(f"{source} does not say when these dates were announced; some may not have been by {today}.")
    elif not (published or announced or quirk.schedule) and (
        dated != "date" or months or matches(tool, "economy.* commodity.*")
    ):
        notes.append(
            f"{source} gives no filing or publication dates for {tool}, so periods that ended "
            f"by {today} are used, though the latest may have been published later."
        )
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
