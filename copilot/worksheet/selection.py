"""Taking the periods that were asked for out of one entity's history, and saying what is missing."""

from datetime import date, timedelta
from functools import partial

import numpy as np
import pandas as pd

from copilot.market.periods import DAYS, SLACK, Grain, Point, When, name_of, number_of
from copilot.worksheet.describe import period_words, possessive
from copilot.worksheet.faults import Missing
from copilot.worksheet.values import Value

HOLIDAY = timedelta(days=6)  # the longest that markets stay closed
# How far the data may fall short of a range's start and end without a gap. Events come only now and then.
EVENTS_SHORT = (timedelta(days=100), timedelta(days=190))


def select(whole: Value, when: When, today: date, stale: int) -> Value:
    """`whole` holds one entity's rows, oldest first. Raises Missing."""
    base, events = whole.but(by=(), whole=lambda: whole), whole.events
    if (
        when.start
        and when.start.first > today
        and not len(whole.rows[whole.rows["date"] > pd.Timestamp(today)])
        and not whole.fiscal
    ):
        raise Missing(f"There is no {_subject(whole)} for {when}: that lies in the future, and today is {today}.")
    if whole.rows.empty:
        raise _missing(whole, when)
    if when.latest:
        return _latest(base, today, stale, events)
    if when.recent:
        return _recent(base, *when.recent, today, stale, events)
    point = when.start
    if point and not when.several and not events and (whole.fiscal or DAYS[point.grain] <= DAYS[whole.grain]):
        return _one(base, point, when)
    return _range(base, when, today, events)


def _subject(whole: Value) -> str:
    name = whole.rows["name"].iloc[0] if len(whole.rows) else ""
    return f"{whole.label} of {name}" if name else whole.label


def _missing(whole: Value, when: When, wanted: int | None = None) -> Missing:
    voids = [reason for _, period, reason in whole.remarks.voids if wanted == period or whole.rows.empty]
    if voids:
        return Missing(voids[-1])
    held = f": the data runs {span_words(whole, whole.rows)}" if len(whole.rows) else ""
    return Missing(f"There is no {_subject(whole)} for {when}{held}.")


def span_words(value: Value, rows: pd.DataFrame) -> str:
    name = partial(name_of, value.grain, fiscal=value.fiscal)
    return f"from {name(rows['period'].iloc[0])} to {name(rows['period'].iloc[-1])}"


def _age(value: Value, today: date, stale: int, events: bool) -> Value:
    """Events are as old as they are; for anything else, an old row cannot answer for the latest."""
    newest = value.rows.iloc[-1]
    if (age := (today - newest["date"].date()).days) <= stale:
        return value
    owner = possessive(newest["name"]) if newest["name"] else "The"
    said = f"{owner} {value.label} data is stale: it ends on {newest['date'].date()}, {age} days before {today}."
    return value.noting(notes=[said]) if events else value.noting(gaps=[said])


def _latest(base: Value, today: date, stale: int, events: bool) -> Value:
    rows = base.rows
    known = np.flatnonzero(rows["date"] <= pd.Timestamp(today))
    at = known[-1] if len(known) else 0
    newer = [reason for _, period, reason in base.remarks.voids if period > rows["period"].iloc[at]]
    if newer and base.grain != "day":
        raise Missing(newer[-1])
    found = _age(base.taking([at], open_ended=True).noting(notes=newer[-1:]), today, stale, events)
    return with_ties(found.but(label=f"latest {found.label}") if events else found, base)


def with_ties(picked: Value, rows: Value) -> Value:
    """Where a day has several rows and no time of day, the reader must see them all."""
    if len(picked.rows) != 1 or picked.grain != "day":
        return picked
    same = (rows.rows["period"] == picked.rows["period"].iloc[0]) & (
        rows.rows["entity"] == picked.rows["entity"].iloc[0]
    )
    if same.sum() < 2:
        return picked
    note = "That day has several rows with no time of day, so the vendor's order decides which is first and last."
    return picked.but(pool=rows.taking(same, by=("period",))).noting(notes=[note])


def _one(base: Value, point: Point, when: When) -> Value:
    rows, grain = base.rows, base.grain
    if base.fiscal and not _by_date(point, grain):
        wanted = point.number * 4 + 3 if point.grain == "year" and grain != "year" else point.number
        if not len(at := np.flatnonzero(rows["period"] == wanted)):
            raise _missing(base, when, wanted)
        return base.taking(at)
    if base.fiscal:
        # The period that ended then; for a day, the last that had ended by then.
        earliest = point.last - timedelta(days=DAYS[grain] + 10) if point.grain == "day" else point.first + SLACK
        latest = point.last + SLACK * (point.grain != "day")
    elif grain == "day":
        earliest, latest = point.last - HOLIDAY, point.last
    else:
        if not len(at := np.flatnonzero(rows["period"] == number_of(grain, point.last))):
            raise _missing(base, when)
        return base.taking(at[-1:])
    at = np.flatnonzero(rows["date"].between(pd.Timestamp(earliest), pd.Timestamp(latest)))
    beyond = grain == "day" and np.busday_count(rows["date"].iloc[-1].date(), point.last + timedelta(days=1)) > 2
    if not len(at) and base.fiscal and rows["date"].min().date() < point.last < rows["date"].max().date():
        raise Missing(f"There is no {_subject(base)} for {when}: no fiscal {grain} in the data ended then.")
    if not len(at) or beyond:
        raise _missing(base, when)
    found = base.taking(at[-1:])
    if grain == "day" and (row := next(found.rows.itertuples())).period != point.number:
        return found.noting(notes=[f"There is no {base.label} for {point}, so that {period_words(base, row)} is used."])
    return found


def _by_date(point: Point, grain: Grain) -> bool:
    return point.calendar or point.grain in ("day", "month")


def _recent(base: Value, count: int, length: Grain, today: date, stale: int, events: bool) -> Value:
    rows = base.rows
    if base.fiscal:
        wanted = max(round(count * DAYS[length] / DAYS["quarter" if base.grain == "ttm" else base.grain]), 1)
        found = base.taking(rows["period"] > rows["period"].iloc[-1] - wanted, by=("period",))
        short = [f"Only {len(found.rows)} of the last {wanted} periods have {_subject(base)}."] * (
            len(found.rows) < wanted
        )
        return _age(found.but(during=span_words(base, found.rows)).noting(gaps=short), today, stale, events)
    end = pd.Timestamp(today) if events else min(rows["date"].iloc[-1], pd.Timestamp(today))
    start = end - pd.DateOffset(**({"months": 3 * count} if length == "quarter" else {f"{length}s": count}))
    first, last = (Point("day", day.toordinal()) for day in (start + pd.Timedelta(days=1), end))
    found = _range(base, When(first, last, several=True), today, events).but(opens=True)
    return found if events else _age(found, today, stale, events)


def _range(base: Value, when: When, today: date, events: bool) -> Value:
    rows, start, end = base.rows, when.start, when.end
    inside, periods, days = np.ones(len(rows), dtype=bool), rows["period"].to_numpy(), rows["date"].to_numpy()
    bounds: list[int | None] = [None, None]
    for side, point in enumerate((start, end)):
        if point and base.fiscal and not _by_date(point, base.grain):
            bounds[side] = point.number * 4 + 3 * side if point.grain == "year" != base.grain else point.number
            inside &= periods <= bounds[side] if side else periods >= bounds[side]
        elif point:
            day = np.datetime64((point.last if side else point.first) + SLACK * base.fiscal)
            inside &= days <= day if side else days >= day
    if not inside.any() and not events:
        raise _missing(base, when)
    found = base.taking(inside, by=("period",), opens=bool(start and start.grain != "day" and not base.fiscal))
    gaps = _absent(found, *bounds) if base.fiscal else _uncovered(base, when, today, events)
    if not inside.any() and gaps:
        raise _missing(base, when)
    if start and end and not gaps and not base.fiscal:
        during = f"{'on' if start.grain == 'day' else 'in'} {start}" if start == end else f"from {when}"
    else:
        during = span_words(base, found.rows) if inside.any() else f"in {when}"
    return found.but(during=during).noting(gaps=gaps)


def _absent(found: Value, first: int | None, last: int | None) -> list[str]:
    held = set(found.rows["period"])
    lacking = [n for n in range(first or min(held), (last or max(held)) + 1) if n not in held]
    reasons = {period: reason for _, period, reason in found.remarks.voids if period in lacking}
    names = [name_of(found.grain, number, fiscal=True) for number in lacking if number not in reasons]
    listed = ", ".join(names if len(names) <= 4 else [*names[:3], f"and {len(names) - 3} more periods"])
    return [*dict.fromkeys(reasons.values()), *[f"There is no {_subject(found)} for {listed}."] * bool(names)]


def _uncovered(base: Value, when: When, today: date, events: bool) -> list[str]:
    first, last = (base.rows["date"].iloc[at].date() for at in (0, -1))
    length = timedelta(days=DAYS[base.grain])
    early, late = EVENTS_SHORT if events else (HOLIDAY + length, HOLIDAY if base.grain == "day" else length)
    end = min(when.end.last, today) if when.end else today
    if not when.end and base.grain != "day":
        late += 3 * length  # statistics come out late
    if (when.start and first > when.start.first + early) or last < end - late:
        asked = when if when.points else f"the time up to {today}"
        return [f"The {_subject(base)} does not cover {asked}: the data runs from {first} to {last}."]
    return []
