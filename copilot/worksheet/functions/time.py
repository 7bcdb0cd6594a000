"""Across periods: growth, lags, windows and joins by date. Each may look outside the range that was asked for."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from copilot.evidence.findings import Unit
from copilot.market.periods import DAYS, PER_YEAR, name_of
from copilot.worksheet.align import pair
from copilot.worksheet.arithmetic import apply, combine, differ, operate, voided
from copilot.worksheet.columns import EPOCH
from copilot.worksheet.describe import in_full, operand, possessive
from copilot.worksheet.faults import Fault, Missing
from copilot.worksheet.groups import WEEKDAYS, grouped
from copilot.worksheet.lineage import Input
from copilot.worksheet.registry import function
from copilot.worksheet.values import ATOM, KEYS, Value, calculated, constant, input_of

GROUP = "Time"
WINDOWS = {"mean": "moving average of", "sum": "rolling total of", "std": "rolling deviation of"}
WINDOWS |= {"max": "rolling high of", "min": "rolling low of", "median": "rolling median of"}
NO_BASE = "A percentage change from zero or a negative amount is not meaningful"
ROW = ["entity", "period", "seq"]


def _sorted_history(x: Value) -> Value:
    whole = x.history
    if not whole.grain:
        raise Fault(f"{x.label} has no periods")
    order = whole.rows.sort_values([*_others(whole), "period", "seq"], kind="stable").index
    return whole.taking(order, by=tuple(dict.fromkeys([*x.by, "period"])), whole=None)


def _others(value: Value) -> list[str]:
    return ["entity", *(key for key in value.by if key not in KEYS and key in value.rows)]


def _back(whole: Value, n: int) -> np.ndarray:
    """For each row, the position of the one n periods before it, or -1. A missing year or month is never bridged."""
    rows, others = whole.rows, _others(whole)
    places = pd.Series(np.arange(len(rows)))
    if whole.grain == "day":
        return np.asarray(places.groupby([rows[key] for key in others]).shift(n, fill_value=-1).to_numpy())
    index = pd.MultiIndex.from_frame(rows[[*others, "period"]])
    if not index.is_unique:
        raise Fault(f"{whole.label} has several rows for one period. Filter it, or total it with by=")
    return np.asarray(index.get_indexer(pd.MultiIndex.from_frame(rows[others].assign(period=rows["period"] - n))))


def _year_before(whole: Value) -> np.ndarray:
    if whole.grain != "day":
        return _back(whole, PER_YEAR[whole.grain])
    return _latest_by(whole.rows.assign(date=whole.rows["date"] - pd.DateOffset(years=1)), whole, True, 6)


def _latest_by(wanted: pd.DataFrame, source: Value, by_entity: bool, days: float) -> np.ndarray:
    """For each wanted row, the position of the source's last one on or before its date, or -1."""
    left = wanted[["entity", "date"]].assign(place=range(len(wanted))).astype({"date": "M8[s]"}).sort_values("date")
    right = source.rows[["entity", "date"]].assign(found=range(len(source.rows))).sort_values("date", kind="stable")
    met = pd.merge_asof(
        left, right, on="date", by="entity" if by_entity else None, tolerance=pd.Timedelta(days=int(days))
    )
    return np.asarray(met.sort_values("place")["found"].fillna(-1).to_numpy(dtype=int))


def _within(result: Value, x: Value) -> Value:
    """The rows of a whole history's result that `x` asked for. Those that it lacks are a gap."""
    row = [*dict.fromkeys([*ROW, *_others(result)])]
    at = pd.MultiIndex.from_frame(result.rows[row]).get_indexer(pd.MultiIndex.from_frame(x.rows[row]))
    lacking, gaps = x.rows[at < 0], []
    if len(lacking):
        reasons = {(entity, period): reason for entity, period, reason in result.remarks.voids}
        first = lacking.iloc[0]
        period = name_of(x.grain, first["period"], fiscal=x.fiscal) + " and others" * (len(lacking) > 1)
        owner = f"{possessive(first['name'])} " * bool(first["name"])
        cause = reasons.get((first["entity"], first["period"]), "The earlier data that it needs is missing.")
        gaps = [f"There is no figure for {owner}{result.label} for {period}. {cause}"]
        if len(lacking) == len(x.rows):
            raise Missing(gaps[0])
    # The first rows of a whole history have nothing before them, which is no gap.
    gaps *= x.whole is not None and len(x.rows) < len(x.history.rows)
    shown = {name: getattr(x, name) for name in ("by", "during", "among", "opens", "open_ended")}
    return result.taking(at[at >= 0], whole=lambda: result, remarks=x.remarks | result.remarks, **shown).noting(
        gaps=gaps
    )


def _changed(after: Value, before: Value, at: np.ndarray, earlier: np.ndarray, keys: pd.DataFrame, label: str) -> Value:
    """Relative, but for a rate or a margin, whose change is in points."""
    new, old = after.numbers[at], before.numbers[earlier]
    in_points = after.unit in ("fraction", "points")
    with np.errstate(all="ignore"):
        values = new - old if in_points else new / old - 1
    inputs = {"after": input_of(after, at), "before": input_of(before, earlier)}
    formula = "after - before" if in_points else "after / before - 1"
    unit: Unit = "points" if in_points else "fraction"
    rows = calculated(keys.assign(currency=""), values, formula, inputs, f"change in {label}")
    fields = {
        "change": True,
        "winner": False,
        "listing": False,
        "pool": None,
        "binding": ATOM,
        "nature": "",
        "details": (),
    }
    result = after.but(rows=rows, label=f"change in {label}", unit=unit, name=f"{after.name}_change", **fields)
    return voided(result, (old <= 0) & (not in_points), NO_BASE)


@function(GROUP)
def growth(x: Value, n: int = 0) -> Value:
    """Each period's percentage change on a year earlier, or n periods earlier: growth(x, 1) is quarter on quarter."""
    whole = _sorted_history(x)
    earlier = _back(whole, n) if n else _year_before(whole)
    at = np.flatnonzero(earlier >= 0)
    keys = whole.rows.iloc[at].assign(since=whole.rows["period"].to_numpy()[earlier[at]])
    whole = whole.but(whole=lambda: whole)
    return _within(_changed(whole, whole, at, earlier[at], keys, operand(x, ATOM)).but(whole=None), x)


def _ends(x: Value) -> tuple[Value, np.ndarray, np.ndarray, Value]:
    """For each company, the rows that a change over the range runs from and to."""
    groups = grouped(x.spread)
    if "period" not in groups.over:
        raise Fault(f"{x.label} has no range of periods to change over")
    x, whole = groups.value, _sorted_history(groups.value)
    row = [*dict.fromkeys([*ROW, *_others(whole)])]
    at = pd.Series(pd.MultiIndex.from_frame(whole.rows[row]).get_indexer(pd.MultiIndex.from_frame(x.rows[row])))
    first, last = (at.groupby(groups.codes).agg(how).to_numpy() for how in ("min", "max"))
    if x.opens and x.grain == "day":
        before = _back(whole, 1)[first]
        first = np.where(before >= 0, before, first)
    if (first == last).all():
        raise Missing(f"There is only one row of {in_full(x)}, so it has no change.")
    return whole, first, last, x.but(by=groups.by)


@function(GROUP)
def change(x: Value, to: Value | None = None) -> Value:
    """The percentage change over a range, from its start to its end; or change(before, after)."""
    if to is None and "period" not in x.by:
        return growth(x, 1 if x.grain == "day" else 0)
    if to is None:
        whole, first, last, like = _ends(x)
        keys = whole.rows.iloc[last].assign(since=whole.rows["period"].to_numpy()[first])
        result = _changed(whole, whole, last, first, keys, operand(x, ATOM)).but(by=like.by, among=like.among)
        return _with_amount(result.noting(x), whole.taking(first), whole.taking(last))
    if len(x.rows) == len(to.rows) == 1:
        x, to = x.but(by=()), to.but(by=())
    if not (to.label == x.label and to.grain == x.grain and to.grain and not differ(x, to)[0]):
        if (x.unit == "fraction") != (to.unit == "fraction") and not (x.constant or to.constant):
            raise Fault(f"only one of {x.label} and {to.label} is a percentage, so neither changed into the other")
        return _with_amount(operate("-", operate("/", to, x), constant(1)), x, to)
    paired = pair(to, x)
    keys = paired.keys.assign(since=x.rows["period"].to_numpy()[paired.right])
    if (keys["since"] >= keys["period"]).any() and not x.events:
        raise Fault("a change runs from an earlier period to a later one. Write change(before, after)")
    result = _changed(to.but(whole=None), x, paired.left, paired.right, keys, operand(x, ATOM))
    return _with_amount(result.but(by=paired.by).noting(x), x, to)


def _with_amount(result: Value, before: Value, after: Value) -> Value:
    """A reader who asks for a change may mean its amount as well as its percentage."""
    if result.unit != "fraction" or not len(result.rows) == len(before.rows) == len(after.rows) == 1:
        return result
    before, after = (each.but(by=(), whole=None, open_ended=False) for each in (before, after))
    amount = operate("-", after, before)
    label = f"difference in {after.label}" if after.label == before.label else "difference"
    rows = amount.rows.assign(period=0, since=0)
    return result.but(beside=amount.but(label=label, binding=ATOM, grain="", moment="", rows=rows))


@function(GROUP)
def cagr(x: Value) -> Value:
    """The compound annual growth rate from the start of a range to its end."""
    whole, first, last, like = _ends(x)
    periods = whole.rows["period"].to_numpy()
    years = (periods[last] - periods[first]) / PER_YEAR.get(whole.grain, 365.25)
    keys = whole.rows.iloc[last].assign(since=periods[first], currency="")
    new, old, label = whole.numbers[last], whole.numbers[first], f"compound annual growth of {operand(x, ATOM)}"
    with np.errstate(all="ignore"):
        values = (new / old) ** (1 / years) - 1
    inputs = {"after": input_of(whole, last), "before": input_of(whole, first)}
    length = f"{years[0]:.10g}" if len(set(years)) == 1 else "years"
    rows = calculated(keys, values, f"(after / before) ** (1 / {length}) - 1", inputs, label)
    result = Value(
        rows, label, "fraction", "cagr", like.by, whole.grain, whole.fiscal, among=like.among, remarks=x.remarks
    )
    return voided(result, (old <= 0) | (new <= 0) | (years == 0), NO_BASE)


@function(GROUP)
def previous(x: Value, n: int = 1) -> Value:
    """In each period, the value of n periods before, to calculate or compare with."""
    whole = _sorted_history(x)
    earlier = _back(whole, n)
    at = np.flatnonzero(earlier >= 0)
    label = f"{operand(x, ATOM)} {'one' if abs(n) == 1 else abs(n)} {_noun(x, n)} {'before' if n > 0 else 'later'}"
    rows = whole.rows.iloc[at].reset_index(drop=True)
    rows[["value", "origin", "at"]] = whole.rows[["value", "origin", "at"]].iloc[earlier[at]].reset_index(drop=True)
    return _within(whole.but(rows=rows, label=label, binding=ATOM, winner=False, pool=None, change=False), x)


def _noun(x: Value, n: int) -> str:
    return {"day": "trading day", "ttm": "quarter"}.get(x.grain, x.grain) + "s" * (abs(n) != 1)


@function(GROUP)
def later(x: Value, n: int = 1) -> Value:
    """The row n periods or trading days after each of its rows, or before with a negative n."""
    whole = _sorted_history(x)
    at = pd.MultiIndex.from_frame(whole.rows[ROW]).get_indexer(pd.MultiIndex.from_frame(x.rows[ROW]))
    moved = _back(whole, -n)[at]
    if (moved < 0).any():
        raise Missing(f"The data has no row {abs(n)} {_noun(x, n)} from {in_full(x)}.")
    return whole.taking(
        moved, by=x.by, whole=x.whole, remarks=x.remarks, label=x.label if x.pool is None else whole.label
    )


@function(GROUP)
def diff(x: Value, n: int = 1) -> Value:
    """Each period's value less that of n periods before."""
    return operate("-", x, previous(x, n))


@function(GROUP, core=False)
def opening_and_closing(x: Value) -> Value:
    """The average of a balance at the start and at the end of each period."""
    before = previous(x, 4 if x.grain == "ttm" else 1)
    return combine(x, before, lambda a, b: (a + b) / 2, "({} + {}) / 2", f"average {operand(x, ATOM)}", x.unit)


@function(GROUP)
def rolling(x: Value, n: int, how: str = "mean") -> Value:
    """In each period, the mean, sum, std, max, min or median of the last n: rolling(x, 20) is a moving average."""
    if how not in WINDOWS or n < 1:
        raise Fault(f"n is 1 or more, and how is one of {', '.join(WINDOWS)}")
    whole = _sorted_history(x)
    starts = _back(whole, n - 1)
    at = np.flatnonzero((starts >= 0) & (np.arange(len(starts)) - starts == n - 1))
    values = pd.Series(whole.numbers).rolling(min(n, len(starts) + 1)).agg(how).to_numpy()[at]
    label = f"{n}-{_noun(x, 1).removeprefix('trading ')} {WINDOWS[how]} {operand(x, ATOM)}"
    window = Input(whole.rows, lambda places: np.arange(at[places].min() - n + 1, at[places].max() + 1), x.label)
    rows = calculated(whole.rows.iloc[at], values, f"{how}({x.name})", {x.name: window}, label)
    return _within(whole.but(rows=rows, label=label, binding=ATOM, change=False).taking(np.isfinite(values)), x)


@function(GROUP, core=False)
def running(x: Value, how: str = "sum") -> Value:
    """The cumulative sum, product, max or min from the start of the range to each period."""
    if how not in ("sum", "product", "max", "min"):
        raise Fault("how is one of sum, product, max, min")
    groups = grouped(x.spread)
    x, codes = groups.value, groups.codes
    values = getattr(pd.Series(x.numbers).groupby(codes), f"cum{how.removesuffix('uct')}")().to_numpy()
    so_far = Input(x.rows, lambda places: np.flatnonzero(np.isin(codes, codes[places])[: places.max() + 1]), x.label)
    label = f"running {how} of {operand(x, ATOM)}"
    rows = calculated(x.rows, values, f"{how}({x.name})", {x.name: so_far}, label)
    return x.but(rows=rows, label=label, whole=None, binding=ATOM, pool=None, listing=False, change=False)


@function(GROUP, core=False)
def with_opening(x: Value) -> Value:
    """A range of whole months or years with the row before its first, from which a change over it is measured."""
    whole, first, last, _ = _ends(x)
    at = np.concatenate([np.arange(start, end + 1) for start, end in zip(first, last, strict=True)])
    return whole.taking(at, whole=x.whole, during=x.during, among=x.among, remarks=x.spread.remarks)


@function(GROUP, core=False)
def asof(x: Value, dates: Value) -> Value:
    """For each row of `dates`, the latest x on or before its date: a join of two sources by date."""
    source = _sorted_history(x) if x.whole or "period" in x.by else x
    if not (source.grain and dates.grain):
        raise Fault("asof needs two values with dates")
    own = "entity" in x.by and "entity" in dates.by
    if "entity" in x.by and not own:
        raise Fault("give both values the same companies")
    found = _latest_by(dates.rows, source, own, 6 if source.grain == "day" else 1.5 * DAYS[source.grain] + 60)
    if not (at := np.flatnonzero(found >= 0)).size:
        raise Missing(f"There is no {in_full(x)} by the dates of {in_full(dates)}.")
    rows = source.rows.iloc[found[at]].reset_index(drop=True)
    time = ["period", "since", "seq", "date"] + ["entity", "name"] * ("entity" in dates.by)
    rows[time] = dates.rows[time].iloc[at].reset_index(drop=True)
    before: Callable[[], Value] | None = dates.whole
    whole = cache(lambda: asof(x, before().but(by=(*dates.by, "period")))) if before else None
    shape = {name: getattr(dates, name) for name in ("by", "grain", "fiscal", "events", "during", "opens")}
    lacking = [f"There is no {x.label} for some of the dates of {in_full(dates)}."] * (
        len(at) < len(found) and bool(before)
    )
    return x.but(rows=rows, whole=whole, nature="", open_ended=False, **shape).noting(dates, gaps=lacking)


def _of_date(x: Value, name: str, read: Callable[[Any], Any]) -> Value:
    x = x.spread
    if not x.grain:
        raise Fault(f"{x.label} has no dates")
    values = np.asarray(read(x.rows))
    rows = calculated(
        x.rows.assign(currency=""), values, f"{name}({x.name})", {x.name: input_of(x, np.arange(len(values)))}, name
    )
    unit: Unit = "raw" if name != "weekday" else "text"
    return x.but(
        rows=rows,
        label=name,
        unit=unit,
        name=name,
        whole=None,
        binding=ATOM,
        nature="",
        change=False,
        winner=False,
        details=(),
    )


@function(GROUP)
def year(x: Value) -> Value:
    """Each row's year, for a filter such as x[year(x) != 2020]. With statements it is the fiscal year."""
    per_year = PER_YEAR.get(x.grain, 1)
    return _of_date(
        x, "year", lambda rows: (rows["period"] // per_year if x.fiscal else rows["date"].dt.year).astype(float)
    )


@function(GROUP)
def month(x: Value) -> Value:
    """Each row's month, from 1 to 12."""
    return _of_date(x, "month", lambda rows: rows["date"].dt.month.astype(float))


@function(GROUP)
def weekday(x: Value) -> Value:
    """Each row's day of the week, such as "Friday"."""
    return _of_date(
        x, "weekday", lambda rows: np.array([WEEKDAYS[day] for day in rows["date"].dt.day_of_week], dtype=object)
    )


@function(GROUP, core=False)
def days_between(a: Value, b: Value) -> Value:
    """The calendar days from the date of a to that of b."""

    def ordinals(x: Value) -> Value:
        days = np.asarray(x.rows["value"] if x.unit in ("date", "text") else x.rows["date"], dtype="M8[D]")
        if np.isnat(days).any():
            raise Fault(f"{x.label} has no date")
        return apply(
            x.but(unit="raw", rows=x.rows.assign(value=0.0), whole=None),
            lambda _: days.astype(int) + EPOCH,
            "day_of({})",
            x.label,
        )

    label = f"time from {in_full(a)} to {in_full(b)}"
    return combine(ordinals(b), ordinals(a), np.subtract, "{} - {}", label, "days")
