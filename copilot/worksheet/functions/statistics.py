"""Many rows into one. Each works over a company's periods, or else over the companies; `by` names other groups."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from copilot.evidence.findings import Unit
from copilot.worksheet.align import MONEY, pair
from copilot.worksheet.arithmetic import differ, keep, require_condition
from copilot.worksheet.describe import in_full, operand
from copilot.worksheet.faults import Fault, Missing
from copilot.worksheet.groups import Groups, grouped, one
from copilot.worksheet.lineage import Input
from copilot.worksheet.registry import function
from copilot.worksheet.values import ATOM, COMPARISON, Value, calculated

GROUP = "Statistics"
NOUNS = {"day": "days", "week": "weeks", "month": "months", "quarter": "quarters", "ttm": "quarters", "year": "years"}


def reduced(
    groups: Groups, values: Any, formula: str, label: str, unit: Unit, inputs: dict[str, Input] | None = None
) -> Value:
    x, keys = groups.value, groups.keys()
    numbers = np.asarray(values, dtype=float)
    if not np.isfinite(numbers).any():
        raise Missing(f"There are too few rows of {in_full(x)} for its {formula.partition('(')[0]}.")
    label += groups.scope_words
    keys = keys if unit in MONEY else keys.assign(currency="")
    rows = calculated(keys, numbers, formula.format(x.name), inputs or {x.name: groups.members}, label)
    spans = "period" in groups.over and not groups.grain
    # The range that was asked for says more than the dates of the rows that a filter left.
    asked = spans and x.during and (x.pool is not None or x.during.startswith("in "))
    return Value(
        rows.assign(period=0, since=0) if asked else rows,
        label,
        unit,
        name=x.name,
        by=groups.by,
        grain="" if asked else groups.grain or x.grain,
        fiscal=x.fiscal,
        nature=x.nature if not spans else "",
        constant=x.constant,
        moment=x.during if asked else x.moment,
        during=x.during,
        opens=x.opens,
        remarks=x.remarks,
    ).taking(np.isfinite(numbers))


def _statistic(
    values: tuple[Value, ...], by: Any, name: str, words: str, compute: Callable[[Any], Any], unit: Unit | None = None
) -> Value:
    x = one(values)
    if x.rows.empty:
        raise Missing(f"There is no {in_full(x)}, so it has no {words.removesuffix(' of')}.")
    groups = grouped(x, by)
    numbers = compute(pd.Series(groups.value.numbers).groupby(groups.codes))
    unit = unit or ("count" if x.unit == "truth" and name == "sum" else "fraction" if x.unit == "truth" else x.unit)
    result = reduced(groups, numbers, f"{name}({{}})", f"{words} {operand(x, ATOM)}", unit)
    if groups.grain and (before := x.whole):
        return result.but(whole=cache(lambda: _statistic((before().but(by=x.by),), by, name, words, compute, unit)))
    return result


@function(GROUP)
def sum_(*x: Value, by: Any = "") -> Value:
    """The total."""
    if len(x) == 1 and (not x[0].by or x[0].rows.empty):
        return x[0] if len(x[0].rows) else count(x[0]).but(label=f"total {x[0].label}", unit=x[0].unit)
    if (joined := one(x)).nature == "balance" and "period" in grouped(joined, by).over:
        raise Fault(f"{joined.label} is a balance, so its periods cannot be added up. Use last or mean")
    return _statistic(x, by, "sum", "total", lambda cells: cells.sum())


@function(GROUP)
def mean(*x: Value, by: Any = "") -> Value:
    """The arithmetic mean; of a condition, the share of rows where it holds."""
    return _statistic(x, by, "mean", "average", lambda cells: cells.mean())


@function(GROUP)
def median(*x: Value, by: Any = "") -> Value:
    """The median."""
    return _statistic(x, by, "median", "median", lambda cells: cells.median())


@function(GROUP)
def std(*x: Value, by: Any = "") -> Value:
    """The sample standard deviation."""
    return _statistic(x, by, "std", "standard deviation of", lambda cells: cells.std())


@function(GROUP, core=False)
def product(*x: Value, by: Any = "") -> Value:
    """All rows multiplied, as in product(1 + r) - 1 for compounded returns."""
    return _statistic(x, by, "product", "product of", lambda cells: cells.prod(), "quotient")


@function(GROUP, core=False)
def percentile(x: Value, share: float, by: Any = "") -> Value:
    """The value below which that share of the rows lie, interpolated: 0.05 for the 5th percentile."""
    if not 0 <= share <= 1:
        raise Fault("share lies between 0 and 1")
    return _statistic((x,), by, "percentile", f"percentile {share * 100:g} of", lambda cells: cells.quantile(share))


@function(GROUP)
def count(x: Value, by: Any = "") -> Value:
    """How many rows there are; of a condition, in how many it holds."""
    x = x.spread
    # Counted within what was filtered, so that a group with no row left gives 0, and the lineage holds what was tested.
    groups = grouped(x.pool or x, by)
    tested = groups.value
    if x.unit == "truth" and x.pool is None:
        hits = tested.numbers > 0
    else:
        kept = pd.MultiIndex.from_frame((keep(x, x) if x.unit == "truth" else x).rows[tested.keys])
        hits = pd.MultiIndex.from_frame(tested.rows[tested.keys]).isin(kept)
    noun = "companies" if groups.over == ("entity",) else "cases" if tested.events else NOUNS.get(tested.grain, "rows")
    label = f"number of {noun} with {x.label}"
    if x.listing and not x.pool:
        label, tested = f"number of {x.among}", tested.but(among="", rows=tested.rows.assign(name=""))
    if tested.rows.empty:
        origin = tested.history if tested.whole else tested
        inputs = {x.name: Input(origin.rows, lambda _: np.arange(len(origin.rows)), origin.label)}
        keys = origin.rows.iloc[:1].assign(period=0, since=0, currency="")
        if keys.empty:
            raise Missing(f"There are no {x.among or 'rows'} to count.")
        return Value(
            calculated(keys, np.zeros(1), f"count({x.name})", inputs, label),
            label,
            "count",
            moment=x.during,
            remarks=x.remarks,
        )
    totals = np.bincount(groups.codes, weights=hits, minlength=groups.count)
    groups = Groups(tested.but(pool=tested, remarks=x.remarks), groups.codes, groups.by, groups.over, groups.grain)
    return reduced(groups, totals, "count({})", label, "count")


@function(GROUP)
def streak(condition: Value) -> Value:
    """The longest run of periods in a row in which the condition holds."""
    require_condition(condition)
    condition = condition.spread
    groups = grouped(condition.taking(condition.rows.sort_values(condition.keys, kind="stable").index))
    rows, holds = groups.value.rows, pd.Series(groups.value.numbers > 0)
    breaks = (~holds | (pd.Series(groups.codes).diff() != 0)).cumsum()
    lengths = holds.groupby(breaks).cumsum()
    ends = lengths.groupby(groups.codes).idxmax().to_numpy()
    longest = lengths.to_numpy()[ends]
    held = f"{operand(condition, COMPARISON + 2)} {condition.during}".strip()
    label = f"longest run of {NOUNS.get(condition.grain, 'rows')} with {held}"
    result = reduced(groups, longest, "streak({})", label, "count")
    if not longest.all() or not groups.value.grain:
        return result
    span = {
        "since": rows["period"].to_numpy()[ends - longest + 1],
        **{k: rows[k].to_numpy()[ends] for k in ("period", "date")},
    }
    return result.but(rows=result.rows.assign(**span), grain=groups.value.grain)


def _of_pairs(a: Value, b: Value, name: str, words: str, compute: Callable[[np.ndarray], float], unit: Unit) -> Value:
    a, b = a.spread, b.spread
    paired = pair(a.but(unit="raw"), b.but(unit="raw"))
    xs, ys = a.numbers[paired.left], b.numbers[paired.right]
    joined = paired.timed.but(rows=paired.keys.assign(value=xs), by=paired.by, pool=None).noting(a, b)
    groups = grouped(joined)
    with np.errstate(all="ignore"):
        masks = [groups.codes == code for code in range(groups.count)]
        values = [compute(np.cov(xs[mask], ys[mask])) if mask.sum() > 2 else np.nan for mask in masks]

    def used(value: Value, positions: np.ndarray) -> Input:
        return Input(value.rows, lambda places: positions[np.isin(groups.codes, places)], value.label)

    label = words.format(operand(a, ATOM), operand(b, ATOM, owned=differ(a, b)[0]))
    return reduced(
        groups, values, f"{name}(a, b)", label, unit, {"a": used(a, paired.left), "b": used(b, paired.right)}
    )


@function(GROUP)
def correlation(a: Value, b: Value) -> Value:
    """Pearson's correlation, over the rows that both have."""
    return _of_pairs(
        a, b, "correlation", "correlation of {} with {}", lambda c: c[0, 1] / np.sqrt(c[0, 0] * c[1, 1]), "ratio"
    )


@function(GROUP, core=False)
def covariance(a: Value, b: Value) -> Value:
    """The sample covariance, over the rows that both have."""
    return _of_pairs(a, b, "covariance", "covariance of {} with {}", lambda c: c[0, 1], "raw")


@function(GROUP, core=False)
def slope(y: Value, x: Value) -> Value:
    """The slope of the least-squares regression of y on x."""
    return _of_pairs(y, x, "slope", "slope of {} on {}", lambda c: c[0, 1] / c[1, 1], "ratio")
