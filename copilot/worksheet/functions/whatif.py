"""The same formula under other assumptions: goal seek, sensitivity tables and named scenarios."""

import ast
import itertools
import math
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from copilot.worksheet.align import Meaningless, pair
from copilot.worksheet.arithmetic import operate
from copilot.worksheet.assumptions import names_in, with_arguments
from copilot.worksheet.describe import in_full
from copilot.worksheet.evaluate import Scope, attempt
from copilot.worksheet.faults import Fault, Missing
from copilot.worksheet.parse import variables_in
from copilot.worksheet.registry import function
from copilot.worksheet.values import ATOM, KEYS, Display, Value, as_value, calculated, constant, input_of

GROUP = "What if"
TOLERANCE = 1e-11
EDGE = 1e-5  # how closely the edge of where a formula is defined is approached
MOST_TRIES = 80  # of a goal seek, outward and then inward
MOST_CASES = 121
SYMBOL = ATOM - 1  # the binding of a number that labels call by its name

Miss = Callable[[float], Awaitable[float]]


async def under(scope: Scope, formula: ast.expr, assumed: Mapping[str, Any]) -> Any:
    """The formula with other values for some named lines or arguments, and all that rests on them worked out again."""
    sheet, changed = scope.work.sheet, dict[int, Any]()
    lines = [] if scope.depth else [sheet.line(number) for number in sorted(sheet.behind(scope.line))]
    arguments: dict[str, ast.expr] = {name: ast.Name(name) for name in assumed if name not in _named(scope)}
    for line in lines:
        opened = with_arguments(line.formula, arguments)
        if line.name in assumed:
            changed[line.number] = assumed[line.name]
        elif opened or changed.keys() & line.uses.values():
            known = {name: changed.get(used, scope.work.results.get(used)) for name, used in line.uses.items()}
            again = replace(line, formula=opened or line.formula)
            changed[line.number] = await attempt(replace(scope, names={**known, **assumed}, line=line).result_of(again))
    fresh = {name: changed[number] for name, number in scope.line.uses.items() if number in changed}
    inner = replace(scope, names={**scope.names, **fresh, **assumed})
    return await inner.evaluate(with_arguments(formula, arguments) or formula)


def _named(scope: Scope) -> set[str]:
    """A line takes precedence over an argument of its name, as it does for --set."""
    sheet = scope.work.sheet
    return {*scope.names, *(sheet.line(number).name for number in sheet.behind(scope.line) if not scope.depth)}


def _require_used(scope: Scope, formula: ast.expr, names: Sequence[str]) -> None:
    """A name that nothing rests on would give a table of one figure, as though it did not matter."""
    sheet = scope.work.sheet
    uses = {} if scope.depth else {name: scope.line.uses.get(name, 0) for name in variables_in(formula)}
    behind = sheet.behind(replace(scope.line, uses={name: number for name, number in uses.items() if number}))
    formulas = [formula, *(sheet.line(number).formula for number in sorted(behind))]
    arguments = [name for each in formulas for name in names_in(each) if name not in _named(scope)]
    known = list(dict.fromkeys([*(name for each in formulas for name in variables_in(each)), *arguments]))
    if unused := [name for name in names if name not in known]:
        raise Fault(f"{ast.unparse(formula)[:80]} does not rest on {unused[0]}. It rests on: {', '.join(known)}")


def _symbol(name: str, number: float) -> Value:
    return constant(number, name).but(label=f"`{name}`", binding=SYMBOL)


def _words(given: Any) -> str:
    number = as_value(given).scalar()
    if isinstance(number, str):
        return number
    return f"{number * 100:.6g}%" if abs(number) < 1 else f"{number:,.10g}"


def _tried(name: str, given: Any) -> Any:
    """Its lineage is that of the value that was tried, and labels call it by the assumption's name."""
    if isinstance(given, str):
        return given
    if len((value := as_value(given)).rows) != 1:
        raise Fault(f"each value that is tried for {name} is one number")
    return value.but(label=f"`{name}`", binding=SYMBOL)


async def _cases(scope: Scope, formula: ast.expr, cases: Sequence[tuple[dict[str, str], dict[str, Any]]]) -> Value:
    """A row for each case, which has its keys and its assumptions. One that makes no sense is left out, and said."""
    if len(cases) > MOST_CASES:
        raise Fault(f"{len(cases):,} cases would be worked out; the limit is {MOST_CASES}")
    found, refused = list[Value](), dict[str, list[str]]()
    for keys, assumed in cases:
        try:
            value = as_value(await under(scope, formula, {name: _tried(name, part) for name, part in assumed.items()}))
            found.append(value.but(rows=value.rows.assign(**keys)))
        except Meaningless as error:
            refused.setdefault(str(error), []).append(", ".join(f"{name} {words}" for name, words in keys.items()))
    if not found:
        raise Meaningless(next(iter(refused)))
    label = found[0].label
    if any(value.label != label for value in found):
        # Each states the numbers that its case left alone. That of all must call every one that varies by its name.
        varied = {name: _tried(name, part) for _, assumed in cases for name, part in assumed.items()}
        named = await attempt(under(scope, formula, varied))
        label = named.label if isinstance(named, Value) else f"`{ast.unparse(formula)[:80]}`"
    notes = [f"There is no figure for {'; '.join(which)}. {reason}" for reason, which in refused.items()]
    rows = pd.concat([value.rows for value in found], ignore_index=True)
    fields = {"whole": None, "pool": None, "open_ended": False, "winner": False}
    return found[0].but(rows=rows, label=label, by=(*found[0].by, *cases[0][0]), **fields).noting(*found, notes=notes)


@function(GROUP, core=False)
async def sensitivity(scope: Scope, x: ast.expr, **assumptions: Any) -> Value:
    """A sensitivity table: x for each listed value of one or two assumptions, as in growth=[0.04, 0.06]."""
    if not 1 <= len(assumptions) <= 2 or not all(isinstance(tried, list) and tried for tried in assumptions.values()):
        raise Fault("write sensitivity(x, name=[…]) or sensitivity(x, name=[…], other=[…])")
    _require_used(scope, x, list(assumptions))
    columns = [f"assumed {name}" if name in (*KEYS, "value", "origin", "at") else name for name in assumptions]
    distinct = [{_words(part): part for part in tried}.items() for tried in assumptions.values()]
    cases = [
        (
            {column: words for column, (words, _) in zip(columns, case, strict=True)},
            {name: part for name, (_, part) in zip(assumptions, case, strict=True)},
        )
        for case in itertools.islice(itertools.product(*distinct), MOST_CASES * 100)
    ]
    return await _cases(scope, x, cases)


@function(GROUP, core=False)
async def scenarios(scope: Scope, x: ast.expr, **cases: Any) -> Value | Display:
    """x, or a list of results, in named cases, as in bear={"growth": 0.02}, base={}, bull={"growth": 0.09}."""
    if not cases or not all(isinstance(case, dict) for case in cases.values()):
        raise Fault('write scenarios(x, bear={"name": number}, base={}, …)')
    _require_used(scope, x, [name for case in cases.values() for name in case])

    def title(name: str, case: dict[str, Any]) -> str:
        changes = " and ".join(f"{assumption} {_words(part)}" for assumption, part in case.items())
        return f"{name}{f', with {changes}' * bool(case)}".replace("_", " ")

    listed = [({"scenario": title(name, case)}, case) for name, case in cases.items()]
    if isinstance(x, ast.List):
        return Display("table", tuple([await _cases(scope, part, listed) for part in x.elts]))
    return await _cases(scope, x, listed)


@function(GROUP)
async def solve(scope: Scope, equation: ast.expr, unknown: ast.expr) -> Value:
    """Goal seek: the value of `unknown` that makes `a == b` true. A line of that name is the first guess."""
    if not (
        isinstance(equation, ast.Compare) and isinstance(equation.ops[0], ast.Eq) and isinstance(unknown, ast.Name)
    ):
        raise Fault("write solve(a == b, name)")
    name, sides = unknown.id, ast.List([equation.left, equation.comparators[0]])
    _require_used(scope, equation, [name])
    tries: dict[float, list[Value]] = {}

    async def tried(number: float) -> list[Value]:
        if number not in tries:
            tries[number] = [as_value(side) for side in await under(scope, sides, {name: _symbol(name, number)})]
        return tries[number]

    async def miss(number: float) -> float:
        try:
            return float(operate("-", *await tried(number)).scalar())
        except Missing:
            return math.nan

    guess = float(as_value(scope.names[name]).scalar()) if name in scope.names else 0.0
    if (root := await _root(miss, guess)) is None:
        if not tries:
            await tried(guess)  # missing data or a refusal is the cause
        raise Meaningless(f"No value of {name} makes {ast.unparse(equation)} true.")
    a, b = await tried(root)
    paired, label = pair(a, b), f"`{name}` at which {in_full(a)} equals {in_full(b)}"
    inputs = {"a": input_of(a, paired.left), "b": input_of(b, paired.right)}
    keys = paired.keys.assign(entity="", name="", currency="", period=0, since=0)
    rows = calculated(keys, np.array([root]), f"solve(a == b, {name})", inputs, label)
    return Value(rows, label, "quotient", name, constant=a.constant and b.constant).noting(a, b)


async def _root(miss: Miss, guess: float) -> float | None:
    """Walks outward from the guess to a change of sign, or to where the formula is undefined, and closes in."""
    start, width = await miss(guess), max(abs(guess) / 2, 0.02)
    last = {1: (guess, start), -1: (guess, start)}
    for turn in range(MOST_TRIES):
        side = -1 if turn % 2 else 1
        if side not in last:
            continue
        near, number = last[side], guess + side * width * 2.5 ** (turn // 2)
        last[side] = far = (number, await miss(number))
        if near[1] == 0:
            return near[0]
        if math.isnan(near[1]) != math.isnan(far[1]) or near[1] * far[1] < 0:
            known, other = (far, near) if math.isnan(near[1]) else (near, far)
            if (found := await _between(miss, known, other)) is not None:
                return found
            if math.isnan(far[1]):
                del last[side]
    return None


async def _between(miss: Miss, known: tuple[float, float], other: tuple[float, float]) -> float | None:
    """Aims along the secant of the last two tries while that stays inside and gains fast; else halves the interval."""
    size, before, latest, gains = abs(known[1]), known, other, True
    for _ in range(MOST_TRIES):
        slope = (latest[1] - before[1]) / ((latest[0] - before[0]) or math.nan)
        number = latest[0] - latest[1] / slope if gains and slope else math.nan
        if not min(known[0], other[0]) < number < max(known[0], other[0]):
            number, gains = (known[0] + other[0]) / 2, False
        found = (number, await miss(number))
        before, latest, gains = latest, found, not gains or abs(found[1]) < abs(latest[1]) / 2
        if abs(found[1]) <= TOLERANCE * size:
            return number
        known, other = (found, other) if found[1] * known[1] > 0 else (known, found)
        if abs(other[0] - known[0]) <= (EDGE if math.isnan(other[1]) else TOLERANCE) * max(abs(number), 1e-3):
            break
    # A sign also changes across a division by zero, where the two sides do not meet.
    return known[0] if not math.isnan(other[1]) and abs(known[1]) <= 1e-6 * size else None
