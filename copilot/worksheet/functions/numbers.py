"""Functions of each row's number, ways to write it, and steps into the future."""

from typing import Any

import numpy as np
import pandas as pd

from copilot.evidence.sources import Given
from copilot.market.periods import PER_YEAR
from copilot.worksheet.align import Meaningless
from copilot.worksheet.arithmetic import apply, combine, operate, renamed, require_condition, voided
from copilot.worksheet.describe import in_full, operand
from copilot.worksheet.faults import Fault
from copilot.worksheet.groups import grouped
from copilot.worksheet.lineage import Stated
from copilot.worksheet.registry import function
from copilot.worksheet.values import ATOM, COMPARISON, KEYS, PURE, Value, frame

GROUP = "Numbers"
MOST_STEPS = 10_000
MOST_YEARS = 100


@function(GROUP)
def abs_(x: Value) -> Value:
    """Without its sign."""
    return apply(x, np.abs, "abs({})", f"size of {operand(x, ATOM)}")


@function(GROUP)
def sqrt(x: Value) -> Value:
    """The square root."""
    return apply(x, np.sqrt, "sqrt({})", f"√{operand(x, ATOM)}", unit="quotient")


@function(GROUP, core=False)
def log(x: Value) -> Value:
    """The natural logarithm."""
    return apply(x, np.log, "log({})", f"logarithm of {operand(x, ATOM)}", unit="quotient")


@function(GROUP, core=False)
def exp(x: Value) -> Value:
    """e to the power of x."""
    return apply(x, np.exp, "exp({})", f"e ^ {operand(x, ATOM)}", unit="quotient")


@function(GROUP, core=False)
def floor(x: Value) -> Value:
    """Rounded down to a whole number, as for whole shares."""
    return apply(x, np.floor, "floor({})", f"whole part of {operand(x, ATOM)}")


@function(GROUP, core=False)
def round_(x: Value, decimals: int = 0) -> Value:
    """Rounded, where a definition calls for it. Results need no rounding to be shown."""
    if x.unit in ("fraction", "points") and decimals < 3:
        raise Fault(f"{x.label} is a percentage, so this would round 0.062 and not 6.2. Leave round out")
    return apply(x, lambda cells: np.round(cells, decimals), f"round({{}}, {decimals})", f"{operand(x, ATOM)}, rounded")


@function(GROUP)
def percent(x: Value) -> Value:
    """Writes a pure number as a percentage: 0.25 is 25%."""
    return x if x.unit == "percent" else _written(x, "fraction")


@function(GROUP)
def multiple(x: Value) -> Value:
    """Writes a pure number as a multiple: 1.8."""
    return _written(x, "ratio")


@function(GROUP, core=False)
def basis_points(x: Value) -> Value:
    """Writes a rate, or a difference of rates, in basis points."""
    return apply(
        _written(x, "points"), lambda cells: cells * 10_000, "{} * 10000", x.label, unit="basis_points", change=x.change
    )


@function(GROUP, core=False)
def money(x: Value, currency: str = "USD") -> Value:
    """Gives a plain number a currency, such as an amount that the user invests."""
    if x.unit not in (*PURE, "raw") or not (currency.isalpha() and len(currency) == 3):
        raise Fault("money takes a plain number and a currency's three letters")
    return x.but(rows=x.rows.assign(currency=currency.upper()), unit="price", constant=False, whole=None)


def _written(x: Value, unit: Any) -> Value:
    printed = x.unit == "raw" and not x.constant and any(isinstance(origin, Stated) for origin in x.rows["origin"][:1])
    if printed and unit != "ratio":  # a document writes its own percent signs
        raise Fault(f"{x.label} is a figure as printed, and no share of anything. For its change, write change(x)")
    if x.unit not in (*PURE, "raw"):
        raise Fault(f"{x.label} is no pure number. Divide it by something of its own kind first")
    return renamed(x, unit=unit)


@function(GROUP, core=False)
def positive(x: Value) -> Value:
    """Only where it is above zero. A ratio over a loss or over negative equity is then a gap, and no figure."""
    names = x.rows["name"][x.numbers <= 0].unique()
    owner = f" of {' and '.join(names[:5])}" * any(names)
    return voided(x, x.numbers <= 0, f"The ratio is not meaningful, because the {x.label}{owner} is negative or zero")


@function(GROUP, core=False)
def where(condition: Value, a: Value, b: Value) -> Value:
    """a where the condition holds, and b elsewhere."""
    require_condition(condition)
    label = f"{operand(a, ATOM)} if {operand(condition, COMPARISON + 2)}, else {operand(b, ATOM)}"
    unit = (b if a.constant else a).unit
    chosen = combine(condition, a, lambda holds, cells: np.where(holds, cells, 0), "{1} if {0} else 0", label, unit)
    others = combine(condition, b, lambda holds, cells: np.where(holds, 0, cells), "0 if {0} else {1}", label, unit)
    return renamed(operate("+", chosen, others), label=label, unit=unit)


@function(GROUP, core=False)
def require(condition: Value, reason: str) -> Value:
    """Refuses the calculation, with the reason, unless the condition holds in every row."""
    require_condition(condition)
    if not condition.numbers.all():
        raise Meaningless(reason)
    return condition


@function(GROUP, core=False)
def steps(n: int) -> Value:
    """The numbers 1 to n, as rows: the years of a forecast. sum adds over them."""
    if not 1 <= n <= MOST_STEPS:
        raise Fault(f"n lies between 1 and {MOST_STEPS:,}")
    numbers = np.arange(1, n + 1)
    rows = frame(
        numbers.astype(float), Stated([Given(quote="step", value=number) for number in range(1, n + 1)]), step=numbers
    )
    return Value(rows, f"step 1 to {n}", "quotient", "step", by=("step",), constant=True)


@function(GROUP, core=False)
def ahead(x: Value, n: int) -> Value:
    """The numbers 1 to n, each dated a year later than the last, from x's: x * 1.05 ** ahead(x, 5) is a forecast."""
    if x.grain not in ("year", "ttm") or "period" in x.by:
        raise Fault(f"a forecast starts from one year or from twelve months, which {in_full(x)} is not")
    years = steps(n).rows
    if n > MOST_YEARS:
        raise Fault(f"a forecast runs for at most {MOST_YEARS} years")
    keys = x.rows.loc[x.rows.index.repeat(n), list(KEYS)].reset_index(drop=True)
    rows = years.loc[np.tile(np.arange(n), len(x.rows)), ["value", "origin", "at"]].reset_index(drop=True).join(keys)
    later = rows["value"].to_numpy(dtype=int)
    days = [day + pd.DateOffset(years=int(count)) for day, count in zip(rows["date"], later, strict=True)]
    rows = rows.assign(period=rows["period"] + later * PER_YEAR[x.grain], date=np.array(days, "M8[s]"), currency="")
    return Value(rows, "years ahead", "quotient", "year", (*x.by, "period"), x.grain, x.fiscal, constant=True)


@function(GROUP, core=False)
def place(x: Value) -> Value:
    """Each row's place among its company's rows, from 1: the years by which a cash flow is discounted."""
    groups = grouped(x)
    places = pd.Series(groups.codes).groupby(groups.codes).cumcount().to_numpy()
    counted = steps(int(places.max()) + 1).rows.iloc[places].reset_index(drop=True)
    rows = x.rows.assign(currency="", **counted[["value", "origin", "at"]])
    return Value(rows, "year", "quotient", "year", x.by, x.grain, x.fiscal, constant=True)
