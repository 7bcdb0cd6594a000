"""Row by row: arithmetic, comparisons, conditions and filters."""

import operator
import re
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from copilot.evidence.findings import Unit
from copilot.worksheet import units
from copilot.worksheet.align import MONEY, Meaningless, pair, same_periods
from copilot.worksheet.describe import in_full, operand, owner_of, time_of
from copilot.worksheet.faults import Fault
from copilot.worksheet.lineage import Input
from copilot.worksheet.values import ATOM, COMPARISON, POWER, PRODUCT, SUM, Value, calculated, input_of

Compute = Callable[[Any, Any], Any]


def _equal(a: Any, b: Any) -> Any:
    """A vendor's 4.1% may be stored as 0.040999…, which must not count as another number."""
    return np.isclose(a, b, rtol=1e-12, atol=1e-15) if a.dtype == float else a == b


# Each sign with its words, how loosely it binds, and what it does.
OPERATORS: dict[str, tuple[str, int, Compute]] = {
    "+": ("+", SUM, operator.add),
    "-": ("−", SUM, operator.sub),
    "*": ("×", PRODUCT, operator.mul),
    "/": ("÷", PRODUCT, operator.truediv),
    "**": ("^", POWER, operator.pow),
    "==": ("equal to", COMPARISON, _equal),
    "!=": ("other than", COMPARISON, lambda a, b: ~_equal(a, b)),
    "<": ("below", COMPARISON, lambda a, b: (a < b) & ~_equal(a, b)),
    ">": ("above", COMPARISON, lambda a, b: (a > b) & ~_equal(a, b)),
    "<=": ("at or below", COMPARISON, lambda a, b: (a < b) | _equal(a, b)),
    ">=": ("at or above", COMPARISON, lambda a, b: (a > b) | _equal(a, b)),
    "and": ("and", COMPARISON + 1, np.logical_and),
    "or": ("or", COMPARISON + 2, np.logical_or),
}


def operate(sign: str, a: Value, b: Value) -> Value:
    words, binding, compute = OPERATORS[sign]
    unit = _unit(sign, a, b)
    owned, timed = differ(a, b)
    like = [b, a] if binding >= COMPARISON else [None, None]
    loosest = [binding, binding if sign in "+*" or binding >= COMPARISON else binding - 1]
    parts = [
        operand(v, most, owned=owned, timed=timed, like=other)
        for v, most, other in zip((a, b), loosest, like, strict=True)
    ]
    return combine(a, b, compute, "{} " + sign + " {}", f" {words} ".join(parts), unit, binding)


def _unit(sign: str, a: Value, b: Value) -> Unit:
    if sign in ("and", "or"):
        require_condition(a, b)
    elif OPERATORS[sign][1] == COMPARISON:
        units.require_alike(a, b)
    elif sign in "+-":
        return units.of_sum(a, b, sign)
    elif sign == "**":
        return "quotient"
    else:
        return units.of_product(a, b) if sign == "*" else units.of_quotient(a, b)
    return "truth"


def require_condition(*values: Value) -> None:
    for value in values:
        if value.unit != "truth":
            raise Fault(f"{value.label} is no condition. Write one such as x > 0")


def differ(a: Value, b: Value) -> tuple[bool, bool]:
    """Whether a label that is made of both must say whose each is, and of when."""
    if any(value.constant and not value.grain and not value.moment for value in (a, b)):
        return any(owner_of(value) for value in (a, b)) if "entity" in (*a.by, *b.by) else False, False
    owners, times = (owner_of(a), owner_of(b)), (time_of(a.but(nature="")), time_of(b.but(nature="")))
    one_of_many = any(owners) and "entity" in (*a.by, *b.by)
    ranges = "period" in a.by and "period" in b.by
    return one_of_many or (all(owners) and owners[0] != owners[1]), all(times) and times[0] != times[1] and not ranges


def combine(a: Value, b: Value, compute: Compute, formula: str, label: str, unit: Unit, binding: int = ATOM) -> Value:
    """`formula` has a `{}` for the name of each input."""
    paired, (owned, timed) = pair(a, b), differ(a, b)
    with np.errstate(all="ignore"):
        cells = _cells(a, b, unit)
        values = np.asarray(compute(cells[0][paired.left], cells[1][paired.right]), dtype=float)
    keys, time = paired.keys, paired.timed
    if owned and "entity" not in paired.by:
        keys = keys.assign(entity="", name="")
    timeless = timed and "period" not in paired.by
    if timeless:
        keys = keys.assign(period=0, since=0)
    if unit not in MONEY and (a.unit in MONEY or b.unit in MONEY):
        keys = keys.assign(currency="")
    names = [a.name, b.name + "2" * (a.name == b.name)]
    inputs: dict[str, Input] = {names[0]: input_of(a, paired.left), names[1]: input_of(b, paired.right)}
    whole = None
    steady = [value.whole is None and not value.grain for value in (a, b)]
    if (a.whole and b.whole and same_periods(a, b)) or (any(steady) and (a.whole or b.whole)):
        whole = cache(lambda: combine(_over_time(a), _over_time(b), compute, formula, label, unit, binding))
    natures = {value.nature for value in (a, b) if value.nature}
    result = Value(
        calculated(keys, values, formula.format(*names), inputs, label),
        label,
        unit,
        name=(b if a.constant else a).name if unit == a.unit or a.constant else "x",
        by=paired.by,
        grain="" if timeless else time.grain,
        fiscal=time.fiscal,
        events=time.events,
        nature=natures.pop() if len(natures) == 1 else "",
        constant=a.constant and b.constant,
        moment="" if timeless else time.moment or a.moment,
        during=time.during,
        among=a.among or b.among,
        opens=time.opens,
        open_ended=bool(whole) and all(value.open_ended or value.constant for value in (a, b)),
        binding=binding,
        whole=whole,
    )
    return defined(result.noting(a, b, notes=paired.notes))


def _over_time(value: Value) -> Value:
    """Its history, keyed by entity only where the value itself is."""
    return value.whole().but(by=tuple(dict.fromkeys([*value.by, "period"]))) if value.whole else value


def _cells(a: Value, b: Value, unit: Unit) -> list[np.ndarray]:
    if unit == "truth" and {a.unit, b.unit} <= {"text", "date"}:
        plain = [
            value.rows["value"].astype(str).str.casefold().str.replace(r"[\W_]+", " ", regex=True) for value in (a, b)
        ]
        return [cells.str.strip().to_numpy(dtype=object) for cells in plain]
    return [a.numbers, b.numbers]


def apply(x: Value, compute: Callable[[np.ndarray], Any], formula: str, label: str, **changes: Any) -> Value:
    """A function of each row's number. `changes` are fields of the result."""
    with np.errstate(all="ignore"):
        values = np.asarray(compute(x.numbers), dtype=float)
    keys = x.rows if changes.get("unit", x.unit) in MONEY else x.rows.assign(currency="")
    rows = calculated(keys, values, formula.format(x.name), {x.name: input_of(x, np.arange(len(values)))}, label)
    before = x.whole
    whole = cache(lambda: apply(before(), compute, formula, label, **changes)) if before else None
    fields = {"binding": ATOM, "change": False, "winner": False, "listing": False, "pool": None} | changes
    return defined(x.but(rows=rows, label=label, whole=whole, **fields))


def renamed(x: Value, **changes: Any) -> Value:
    """The same numbers under another label or unit, in its history too."""
    before = x.whole
    return x.but(whole=cache(lambda: before().but(**changes)) if before else None, **changes)


def defined(value: Value) -> Value:
    """Without the rows whose arithmetic is undefined."""
    finite = np.isfinite(value.numbers)
    if finite.all():
        return value
    reason = f"{in_full(value)} is undefined, as it divides by zero or takes a root of a negative number"
    return voided(value, ~finite, reason[0].upper() + reason[1:])


def voided(value: Value, mask: np.ndarray, reason: str) -> Value:
    """Without these rows. The reason reaches the reader only if one of them was asked for."""
    if not mask.any():
        return value
    lost = value.rows[mask]
    if mask.all() and not value.whole:
        raise Meaningless(f"{reason}.")
    voids = [(entity, period, f"{reason}.") for entity, period in zip(lost["entity"], lost["period"], strict=True)]
    # Where the rows are companies, each was asked for.
    return value.taking(~mask).noting(voids=voids, gaps=[f"{reason}."] * (value.by == ("entity",)))


def keep(x: Value, condition: Value) -> Value:
    """The rows of `x` for which the condition holds."""
    require_condition(condition)
    if x.open_ended and "period" in (condition := condition.spread).by:
        x = x.spread
    if stray := [key for key in condition.by if key not in x.by]:
        raise Fault(
            f"the condition has a row for each {stray[0]} and {x.label} has not. Give both the same {stray[0]}s"
        )
    paired = pair(x, condition)
    kept = np.unique(paired.left[condition.numbers[paired.right] > 0])
    words = operand(condition, COMPARISON + 2, owned=differ(x, condition)[0])
    clause = re.sub(rf"(?:^|(?<= and )|(?<= or )){re.escape(x.label)} (?=(?:at or )?(?:above|below))", "", words)
    label = f"{operand(x, ATOM)} {clause if clause.startswith(('above', 'below', 'at or')) else 'with ' + clause}"
    whole = x.whole if "period" not in condition.by else None
    changes = {"label": label, "whole": whole, "open_ended": False, "opens": False, "binding": ATOM, "change": False}
    return x.taking(kept, pool=x.pool or x, **changes).noting(condition)


def detail(x: Value, name: str) -> Value:
    """Words or numbers that stand in the same rows, such as an analyst's firm."""
    offered = [column for column in x.rows.columns if column not in ("origin", "at", "since", "seq", "period", "value")]
    if name not in offered:
        raise Fault(f"{x.label} has no detail {name}. It has {', '.join(offered)}, which the answer shows unasked")
    before = x.whole if x.open_ended else None
    row = x if name in ("date", "entity", "name", *x.details) and not x.by else None
    x = x.taking(x.rows[name].notna())
    cells = x.rows[name]
    dated = pd.api.types.is_datetime64_any_dtype(cells)
    unit: Unit = "date" if dated else "raw" if pd.api.types.is_numeric_dtype(cells) else "text"
    values = cells.dt.strftime("%Y-%m-%d") if dated else cells
    inputs = {x.name: input_of(x, np.arange(len(cells)))}
    rows = calculated(x.rows.assign(currency=""), values.to_numpy(), f"{x.name}.{name}", inputs, name)
    return x.but(
        rows=rows,
        label=name.replace("_", " "),
        unit=unit,
        name=name,
        whole=cache(lambda: detail(before(), name)) if before else None,
        details=(),
        winner=False,
        change=False,
        listing=False,
        pool=None,
        said_with=row,
    )
