"""Functions of each row's number, ways to write it, steps into the future, and goal seek."""

import ast
import math
from typing import Any

import numpy as np

from copilot.evidence.sources import Given
from copilot.worksheet.align import pair
from copilot.worksheet.arithmetic import apply, combine, operate, renamed, require_condition, voided
from copilot.worksheet.describe import in_full, operand
from copilot.worksheet.evaluate import Scope
from copilot.worksheet.faults import Fault, Missing
from copilot.worksheet.lineage import Stated
from copilot.worksheet.registry import function
from copilot.worksheet.values import ATOM, COMPARISON, PURE, Value, as_value, calculated, constant, frame, input_of

GROUP = "Numbers"
MOST_STEPS = 10_000
TOLERANCE = 1e-11
MOST_TRIES = 120  # of a goal seek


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
    if x.unit not in (*PURE, "raw"):
        raise Fault(f"{x.label} is no pure number. Divide it by something of its own kind first")
    return renamed(x, unit=unit)


@function(GROUP, core=False)
def positive(x: Value) -> Value:
    """Only where it is above zero. A ratio over a loss or over negative equity is then a gap, and no figure."""
    owner = f" of {x.rows['name'].iloc[0]}" if len(x.rows) and "entity" not in x.by else ""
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
        raise Missing(reason)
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


@function(GROUP)
async def solve(scope: Scope, equation: ast.expr, unknown: ast.expr) -> Value:
    """Goal seek: the value of `unknown` that makes `a == b` true. A line of that name is the first guess."""
    if not (
        isinstance(equation, ast.Compare) and isinstance(equation.ops[0], ast.Eq) and isinstance(unknown, ast.Name)
    ):
        raise Fault("write solve(a == b, name)")
    name, sides = unknown.id, (equation.left, equation.comparators[0])

    async def tried(number: float) -> tuple[float, list[Value]]:
        assumed = await scope.assuming({name: constant(number, name).but(label=name, binding=-1)})
        a, b = [as_value(await assumed.evaluate(side)) for side in sides]
        return float(operate("-", a, b).scalar()), [a, b]

    async def miss(number: float) -> float:
        try:
            return (await tried(number))[0]
        except Missing:
            return math.nan

    guess = float(as_value(scope.names[name]).scalar()) if name in scope.names else 0.0
    if (root := await _root(miss, guess)) is None:
        await tried(guess)  # where the data is missing, that is the cause
        raise Missing(f"No value of {name} makes {ast.unparse(equation)} true.")
    a, b = (await tried(root))[1]
    paired, label = pair(a, b), f"`{name}` at which {in_full(a)} equals {in_full(b)}"
    inputs = {"a": input_of(a, paired.left), "b": input_of(b, paired.right)}
    keys = paired.keys.assign(entity="", name="", currency="", period=0, since=0)
    rows = calculated(keys, np.array([root]), f"solve(a == b, {name})", inputs, label)
    return Value(rows, label, "quotient", name, constant=a.constant and b.constant).noting(a, b)


async def _root(miss: Any, guess: float) -> float | None:
    """Walks outward from the guess to a change of sign, or to where the formula is undefined, and closes in."""
    start, width = await miss(guess), max(abs(guess) / 4, 0.01)
    last = {1: (guess, start), -1: (guess, start)}
    for turn in range(MOST_TRIES):
        side = -1 if turn % 2 else 1
        near, number = last[side], guess + side * width * 1.7 ** (turn // 2)
        last[side] = far = (number, await miss(number))
        if near[1] == 0:
            return near[0]
        if math.isnan(near[1]) != math.isnan(far[1]) or near[1] * far[1] < 0:
            known, other = (far, near) if math.isnan(near[1]) else (near, far)
            if (found := await _between(miss, known, other)) is not None:
                return found
    return None


async def _between(miss: Any, known: tuple[float, float], other: tuple[float, float]) -> float | None:
    """Halves the interval, and every other time aims along the secant, which is much faster on a smooth formula."""
    size = abs(known[1])
    for turn in range(MOST_TRIES):
        share = known[1] / (known[1] - other[1]) if turn % 2 and not math.isnan(other[1]) else 0.5
        number = known[0] + share * (other[0] - known[0])
        found = (number, await miss(number))
        if abs(found[1]) <= TOLERANCE * size:
            return number
        known, other = (found, other) if found[1] * known[1] > 0 else (known, found)
        if abs(other[0] - known[0]) <= TOLERANCE * max(abs(number), 1e-3):
            break
    # A sign also changes across a division by zero, where the two sides do not meet.
    return known[0] if not math.isnan(other[1]) and abs(known[1]) <= 1e-6 * size else None
