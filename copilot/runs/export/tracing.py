"""A worksheet worked out so that its lineage holds all that a spreadsheet needs to follow a changed assumption.

Lineage says which cells gave a number, but not why those rows were chosen: a filter, a ranking or a goal seek reads an
assumption and leaves no trace of it. So each assumption carries a note, and notes pass into all that is calculated from
it. A function that is not known to leave a whole trace marks its result as holding only for the present assumption.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from copilot.answer import Answer
from copilot.evidence.sources import Given
from copilot.plan import Assumption
from copilot.runs.export.workings import everything
from copilot.runs.replay import Replay, values_in
from copilot.runs.saved import SavedRun
from copilot.worksheet.assumptions import with_values
from copilot.worksheet.evaluate import Scope, Work, bind, together
from copilot.worksheet.faults import Fault, Missing
from copilot.worksheet.feed import Feed
from copilot.worksheet.lineage import Input, Origin, Stated
from copilot.worksheet.parse import Definition, Line
from copilot.worksheet.registry import Function, function_named
from copilot.worksheet.values import Display, Value, as_value, calculated, constant, frame, input_of

# Whatever these do with a value's numbers stands in their lineage. Which rows they give depends only on keys.
FOLLOWED = frozenset(
    """abs sqrt log exp floor round percent multiple basis_points money where positive require place ahead
    sum mean median std product correlation covariance slope growth change cagr previous later diff rolling running
    opening_and_closing with_opening year_before asof first last table chart discuss called undated otherwise each
    yearly median_of sensitivity scenarios""".split()  # noqa: SIM905
)
# A step's result does not depend on the steps after it, so there may as well be more of them.
STEP_BY_STEP = frozenset("abs sqrt log exp floor round percent multiple where running called max min".split())  # noqa: SIM905
MASKED = {"sum": "x * (1 * (step <= n))", "product": "x ** (1 * (step <= n))"}
USES, FIXED, TRIED = "\0uses ", "\0fixed ", "\0tried "
SHORT = "\0short "  # rows were refused that another value of the assumption may bring back
MOST_STEPS = 30  # that a sum over steps(n) is laid out for, so that n can be changed
_STAND_IN = 987_654_321.125  # takes an assumption's places in the text, so that they are exactly those of --set


@dataclass
class Trace(Work):
    stand_ins: dict[float, Value] = field(default_factory=dict)
    names: dict[Origin, str] = field(default_factory=dict)  # of the steps that a line or a definition named
    filters: dict[int, tuple[Value, Value, Value]] = field(default_factory=dict)  # what was kept, of what, and by what
    recipes: dict[int, tuple[Value, _Scope, ast.expr]] = field(default_factory=dict)  # of values with a row a step
    refusals: list[set[str]] = field(default_factory=list)  # the assumptions of each call that was refused

    async def line(self, line: Line, feed: Feed) -> Any:
        names = {name: self.results.get(number, Missing("")) for name, number in line.uses.items()}
        result = await _Scope(self, feed, names, line).result_of(line)
        self.results[line.number] = as_value(result) if isinstance(result, int | float) else result
        return self.results[line.number]

    def name(self, result: Any, name: str) -> None:
        for origin in result.rows["origin"].unique() if isinstance(result, Value) and name else ():
            self.names.setdefault(origin, name)


def traced(saved: SavedRun, answer: Answer) -> tuple[Replay, dict[Origin, Assumption], dict[Origin, str]]:
    """The replay, its assumptions and its named steps. Raises Fault."""
    text, stand_ins, assumed = answer.worksheet, dict[float, Value](), dict[Origin, Assumption]()
    for number, assumption in enumerate(answer.assumptions):
        with suppress(Fault):  # one that has no name of its own stays a plain number
            text = with_values(text, {assumption.name: _STAND_IN + number})
            # An origin of its own, which no equal number shares.
            own = frame([assumption.value], Stated([Given(quote=assumption.name, value=assumption.value)]))
            value = constant(assumption.value, assumption.name).but(rows=own, label=f"[{assumption.name}]", binding=-1)
            stand_ins[_STAND_IN + number] = value.noting(notes=[USES + assumption.name])
            assumed[value.rows["origin"].iloc[0]] = assumption
    names: dict[Origin, str] = {}
    replay = Replay(saved, text, lambda sheet, pins: Trace(sheet, pins, stand_ins=stand_ins, names=names))
    return replay, assumed, names


def marks(given: Any, kind: str) -> set[str]:
    """The assumptions that it USES, or for whose present values it is FIXED."""
    if isinstance(given, list | tuple | dict):
        return {name for part in (given.values() if isinstance(given, dict) else given) for name in marks(part, kind)}
    notes = (note for value in values_in(given) for note in value.remarks.notes)
    return {note.removeprefix(kind) for note in notes if note.startswith(kind)}


@dataclass(frozen=True)
class _Scope(Scope):
    work: Trace
    required: list[Value] = field(default_factory=list)  # by the definition at work
    lengths: list[Value] | None = None  # while steps(n) is laid out for more steps: each n

    async def result_of(self, line: Line) -> Any:
        self.work.name(result := await super().result_of(line), line.name)
        return result

    async def evaluate(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(value=float(number)) if number in self.work.stand_ins:
                return self.work.stand_ins[number]
            case ast.Subscript():
                return await self._filtered(node)
            case ast.Call(func=ast.Name(id=name), args=[terms], keywords=[]) if name in MASKED:
                return await replace(self, lengths=None)._total(name, terms)
        result = await super().evaluate(node)
        if _has_steps(result) and isinstance(node, ast.Name):
            if self.lengths is not None and id(result.rows) in self.work.recipes:
                _, scope, recipe = self.work.recipes[id(result.rows)]
                return await replace(scope, lengths=self.lengths).evaluate(recipe)
        elif _has_steps(result):
            self.work.recipes.setdefault(id(result.rows), (result, replace(self, names=dict(self.names)), node))
        return result

    async def _filtered(self, node: ast.Subscript) -> Any:
        x, condition = await together(map(self.evaluate, [node.value, node.slice]))
        both = replace(self, names={"x": x, "condition": condition})
        if self.lengths is not None and _has_steps(x):
            raise Fault("a filter cannot be laid out for more steps")
        kept = await Scope.evaluate(both, ast.Subscript(ast.Name("x"), ast.Name("condition")))
        if isinstance(x, Value) and isinstance(condition, Value):
            self.work.filters[id(kept.rows)] = kept, x, condition
        return _noted(kept, FIXED, marks(condition, USES))

    async def call(self, function: Function, arguments: list[Any], keywords: dict[str, Any]) -> Any:
        given, name = bind(function, arguments, keywords).arguments, function.name
        given |= {"lines": list(self.names.values())} if name == "sql" else {}  # it names them inside its text
        if self.lengths is not None and name == "steps":
            self.lengths.append(as_value(given["n"]))
            return await self._most_steps()
        refusals = len(self.work.refusals)
        try:
            result = await super().call(function, arguments, keywords)
        except Missing:
            self.work.refusals.append(marks(given, USES))
            raise
        result = result.but(label="step") if name == "steps" else result  # its own would name n
        if isinstance(function.run, Definition):
            return result
        stepped = self.lengths is not None and any(map(_has_steps, [*arguments, *keywords.values()]))
        if stepped and not (name in STEP_BY_STEP and _has_steps(result)):
            raise Fault(f"{name} cannot be laid out for more steps")
        if not isinstance(result, Display) or name not in FOLLOWED:  # the parts of a table keep their own
            result = _noted(_noted(result, USES, marks(given, USES)), FIXED, marks(given, FIXED))
        result = _short(result, values_in(list(given.values())), set().union(*self.work.refusals[refusals:]))
        if name == "count" and (counted := await self._counted(result, given)):
            return counted
        if name in ("max", "min") and (extreme := _extreme(result, name)):
            return extreme
        if name not in FOLLOWED:
            return _noted(result, FIXED, marks(result, USES))
        parameters = function.signature.parameters
        read = [part for key, part in given.items() if parameters[key].annotation in (int, float, str)]
        # A scenario's title spells out its numbers.
        result = _noted(result, FIXED, marks(read + [keywords] * (name == "scenarios"), USES))
        if name == "require" and marks(result, USES):
            self.required.append(result)
            self.work.name(result, f"Holds (1), or else: {given['reason']}")
        elif name == "positive" and marks(result, USES):
            return _step(result, "only_if(x, x > 0)")
        return _with_axes(result, keywords) if name == "sensitivity" else result

    async def _defined(self, definition: Definition, names: dict[str, Any]) -> Any:
        own = replace(self, required=[])
        result = await Scope._defined(own, replace(definition, doc=definition.doc.replace(":%}", "}")), names)
        for name, _ in definition.steps:
            self.work.name(names.get(name), name)
        if own.required:
            holds = everything(pd.concat([condition.rows for condition in own.required]))
            result = _mapped(result, lambda value: _step(value, "only_if(x, all(holds))", holds=holds))
            result = _noted(_noted(result, USES, marks(own.required, USES)), FIXED, marks(own.required, FIXED))
        self.work.name(result, definition.name)
        return result

    async def _counted(self, count: Value, given: dict[str, Any]) -> Value | None:
        """As the sum of a condition, which a spreadsheet can follow."""
        x = as_value(given["x"])
        _, before, condition = self.work.filters.get(id(x.rows), (x, x, x))
        if condition.unit != "truth" or before.pool is not None or (before is not x and before.unit == "truth"):
            return None
        with suppress(Fault, Missing):
            total = await self.call(function_named("sum"), [condition], {"by": given.get("by", "")})
            tested = len(condition.spread.rows) == len((x.pool or x.spread).rows)
            if tested and np.array_equal(total.numbers, count.numbers):
                rows = count.rows.assign(origin=total.rows["origin"].array, at=total.rows["at"].array)
                return count.but(rows=rows, remarks=total.remarks | before.remarks)
        return None

    async def _most_steps(self) -> Any:
        return await replace(self, lengths=None).call(function_named("steps"), [MOST_STEPS], {})

    async def _total(self, name: str, terms: ast.expr) -> Any:
        """Where the number of steps is an assumption, more are laid out, and those beyond it count for nothing."""
        x, lengths = await self.evaluate(terms), list[Value]()
        total = await self.call(function_named(name), [x], {})
        if not (_has_steps(x) and marks(x, FIXED)):
            return total
        with suppress(Fault, Missing):
            longer = await replace(self, lengths=lengths).evaluate(terms)
            if len({(n.label, *n.numbers) for n in lengths}) == 1 and len(longer.rows) == MOST_STEPS * len(total.rows):
                step = await self._most_steps()
                scope = replace(self, names={"x": longer, "step": step, "n": lengths[0]})
                masked = await scope.evaluate(ast.parse(MASKED[name], mode="eval").body)
                again = await self.call(function_named(name), [masked], {})
                if np.allclose(again.numbers, total.numbers, rtol=1e-12, atol=0):
                    again = total.but(rows=total.rows.assign(**again.rows[["origin", "at"]]), remarks=again.remarks)
                    whole = f"only_if(x, n == floor(n) and n >= 1 and n <= {MOST_STEPS})"
                    return _step(again, whole, n=everything(lengths[0].rows))
        return total


def _short(result: Any, given: list[Value], refused: set[str]) -> Any:
    """The rows that are there can follow an assumption, but not a total of them, which would lack the others."""
    if not isinstance(result, Value):
        return result
    if set(result.remarks.voids).difference(*(value.remarks.voids for value in given)):
        refused = refused | marks(result, USES)
    reduced = [value for value in given if len(value.rows) > len(result.rows) or set(value.by) - set(result.by)]
    return _noted(_noted(result, SHORT, refused), FIXED, marks(reduced, SHORT))


def _has_steps(result: Any) -> bool:
    return isinstance(result, Value) and "step" in result.by


def _extreme(result: Any, name: str) -> Value | None:
    """A floor or a cap is a step already. One row that was picked becomes a step over all that it was picked from."""
    if not isinstance(result, Value) or (result.by and result.pool is not None):
        return None
    if result.pool is None:
        formulas = [getattr(origin, "formula", "") for origin in result.rows["origin"].unique()]
        return result if all(formula.startswith(f"{name}(") for formula in formulas) else None
    # Its company and date would be wrong, should another row come to win.
    formula = f"only_if(x, x == {name}(among))" if marks(result, USES) else f"{name}(among)"
    return _step(result, formula, among=everything(result.pool.rows))


def _with_axes(table: Value, tried: dict[str, Any]) -> Value:
    """A heading such as `discount + 0.01` moves with its assumption, so each row keeps the value that was tried."""
    for parts, key in zip(tried.values(), table.by[-len(tried) :], strict=True):
        if marks(parts, USES):
            values = [as_value(part) for part in parts]
            numbers = np.array([value.scalar() for value in values], dtype=float)
            written = table.rows[key].str.replace(",", "").str.replace("%", "e-2").astype(float)
            nearest = [values[np.abs(numbers - number).argmin()] for number in written]
            table = table.but(rows=table.rows.assign(**{TRIED + key: pd.Series(nearest, dtype=object)}))
    return table


def _step(x: Value, formula: str, **others: Input) -> Value:
    """The same numbers, as one more step."""
    if x.unit in ("text", "date"):
        return x
    inputs = {"x": input_of(x, np.arange(len(x.rows))), **others}
    return x.but(rows=calculated(x.rows, x.numbers, formula, inputs, x.label))


def _mapped(result: Any, change: Callable[[Value], Value]) -> Any:
    if isinstance(result, Display):
        return replace(result, parts=tuple(_mapped(part, change) for part in result.parts))
    if isinstance(result, list):
        return [_mapped(part, change) for part in result]
    return change(result) if isinstance(result, Value) else result


def _noted(result: Any, kind: str, names: Iterable[str]) -> Any:
    notes = [kind + name for name in sorted(names)]
    return _mapped(result, lambda value: value.noting(notes=notes)) if notes else result
