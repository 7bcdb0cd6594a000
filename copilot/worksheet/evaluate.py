"""Working out a worksheet's lines."""

from __future__ import annotations

import ast
import asyncio
import inspect
import re
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any

import numpy as np

from copilot.evidence.findings import Entity
from copilot.market.measures import Measure, measures
from copilot.worksheet import arithmetic
from copilot.worksheet.describe import LONGEST_LABEL, operand
from copilot.worksheet.faults import MAX_COMPANIES, MAX_DEPTH, MAX_SECONDS, Fault, Missing, suggesting
from copilot.worksheet.feed import Feed, Pin
from copilot.worksheet.own_measures import Own, Owns, as_defined, defined_in
from copilot.worksheet.parse import SIGNS, Definition, Line, Sheet
from copilot.worksheet.registry import Function, function_named, function_of, near_names
from copilot.worksheet.values import ATOM, Display, Value, as_value, constant


@dataclass
class Work:
    """What all the lines of a worksheet share."""

    sheet: Sheet
    pins: list[Pin] = field(default_factory=list)
    results: dict[int, Any] = field(default_factory=dict)  # by line
    memo: dict[Any, asyncio.Future[Any]] = field(default_factory=dict)
    seconds: float = 0.0
    owns: Owns = field(default_factory=dict)  # the user's file of definitions; the worksheet's own lines win
    used: dict[str, Own] = field(default_factory=dict)

    def measure(self, name: str, ours: Measure | None) -> Measure | None:
        """By the user's definitions, where they touch it."""
        owns = {**self.owns, **defined_in(self.sheet)}
        if not (found := owns and as_defined(name, ours, owns)):
            return None
        self.used |= {own.name: own for own in found[1]}
        return found[0]

    async def line(self, line: Line, feed: Feed) -> Any:
        """The lines that it uses must have been tried. Raises Fault or Missing."""
        names = {name: self.results.get(number, Missing("")) for name, number in line.uses.items()}
        try:
            result = await Scope(self, feed, names, line).result_of(line)
        except Missing as error:
            self.results[line.number] = error
            raise
        self.results[line.number] = as_value(result) if isinstance(result, int | float) else result
        return self.results[line.number]


@dataclass(frozen=True)
class Scope:
    """Where one formula is evaluated."""

    work: Work
    feed: Feed
    names: Mapping[str, Any]
    line: Line
    depth: int = 0

    def within(self, names: Mapping[str, Any]) -> Scope:
        if self.depth >= MAX_DEPTH:
            raise Fault(f"definitions call each other over {MAX_DEPTH} levels deep")
        return replace(self, names=names, depth=self.depth + 1)

    async def once(self, key: Any, make: Callable[[], Awaitable[Any]]) -> Any:
        """For work that several lines need."""
        if key not in self.work.memo:
            self.work.memo[key] = asyncio.ensure_future(make())
        return await self.work.memo[key]

    async def entities(self, who: Any) -> list[Entity]:
        """The companies of a name, of a list, or of a value's rows."""
        if isinstance(who, Value) and who.constant and who.unit == "text":
            who = list(who.rows["value"])
        if isinstance(who, str):
            return [await self.feed.resolve(who)]
        if isinstance(who, list):
            if len(who) > MAX_COMPANIES:
                raise Fault(f"{len(who):,} companies are named; the limit is {MAX_COMPANIES}")
            found = [entity for part in await together(map(self.entities, who)) for entity in part]
            return list({entity.symbol: entity for entity in found}.values())
        if not isinstance(who, Value) or (who.rows["entity"] == "").any():
            raise Fault(
                "a company is needed here: its name or ticker in quotes, a list of them, or a line that picks one"
            )
        rows = who.rows.drop_duplicates("entity")
        rows = rows[rows["quoted"].ne(False)] if "quoted" in rows else rows  # a portfolio's cash is no company
        return [Entity(symbol=symbol, name=name) for symbol, name in zip(rows["entity"], rows["name"], strict=True)]

    async def result_of(self, line: Line) -> Any:
        if not line.name and isinstance(line.formula, ast.Constant) and isinstance(line.formula.value, str):
            return await self.call(function_named("find"), [line.formula.value], {})  # a subtask in plain words
        return named(await self.evaluate(line.formula), line.name)

    async def evaluate(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant():
                return node.value
            case ast.Name(id=name):
                if name not in self.names:
                    raise Fault(f"no earlier line is named {name}{suggesting(near_names(name))}")
                if isinstance(self.names[name], Missing):
                    raise self.names[name]
                return self.names[name]
            case ast.List(elts=parts) | ast.Tuple(elts=parts):
                return await together(map(self.evaluate, parts))
            case ast.Dict(keys=keys, values=parts):
                cells = await together(map(self.evaluate, parts))
                return {ast.literal_eval(key): cell for key, cell in zip(keys, cells, strict=True) if key}
            case ast.Call(func=ast.Name(id=name)):
                own = None if name in measures() else self.work.measure(name, None)
                return await self._called(function_of(own) if own else function_named(name), node)
            case ast.UnaryOp():
                return self._timed(_unary, node.op, await self.evaluate(node.operand))
            case ast.BinOp():
                return await self._chain(node.op, [node.left, node.right])
            case ast.BoolOp():
                return await self._chain(node.op, node.values)
            case ast.Compare():
                sides = [as_value(side) for side in await together(map(self.evaluate, [node.left, *node.comparators]))]
                pairs = zip(node.ops, sides, sides[1:], strict=False)
                tests = [self._timed(arithmetic.operate, SIGNS[type(op)], a, b) for op, a, b in pairs]
                return reduce(lambda a, b: self._timed(arithmetic.operate, "and", a, b), tests)
            case ast.Attribute():
                return self._timed(arithmetic.detail, as_value(await self.evaluate(node.value)), node.attr)
            case ast.Subscript():
                return self._timed(_subscript, *await together(map(self.evaluate, [node.value, node.slice])))
        raise Fault(f"{ast.unparse(node)} is not part of the language")

    async def _chain(self, sign: ast.AST, nodes: list[ast.expr]) -> Any:
        parts = list(map(as_value, await together(map(self.evaluate, nodes))))
        if isinstance(sign, ast.And) and all(part.unit != "truth" for part in parts):
            return parts  # between values that are no conditions it is a comma
        return reduce(lambda a, b: self._timed(arithmetic.operate, SIGNS[type(sign)], a, b), parts)

    async def _called(self, function: Function, node: ast.Call) -> Any:
        bound = bind(function, node.args, {keyword.arg or "": keyword.value for keyword in node.keywords})
        lazy = {name for name, parameter in function.signature.parameters.items() if parameter.annotation is ast.expr}
        unevaluated = {id(formula) for name, formula in bound.arguments.items() if name in lazy}

        async def argument(formula: ast.expr) -> Any:
            if id(formula) in unevaluated:
                return formula
            return await (attempt(self.evaluate(formula)) if function.tolerant else self.evaluate(formula))

        given = await together(map(argument, [*node.args, *(keyword.value for keyword in node.keywords)]))
        keywords = {
            keyword.arg or "": part for keyword, part in zip(node.keywords, given[len(node.args) :], strict=True)
        }
        return await self.call(function, given[: len(node.args)], keywords)

    async def call(self, function: Function, arguments: list[Any], keywords: dict[str, Any]) -> Any:
        bound = bind(function, arguments, keywords)
        who = bound.arguments.get("who")
        if isinstance(who, Value) and who.by[-1:] == ("period",) and "when" in function.signature.parameters:
            # As in volatility(close("ACME", "2021")): the series says whose, and also when.
            if "when" not in bound.arguments and not who.asked:
                raise Fault(f"{function.name} takes a company and a period, not a series. Write {function.usage}")
            bound.arguments.setdefault("when", who.asked)
        if isinstance(function.run, Definition):
            return await self._defined(function.run, dict(bound.arguments))
        for name, given in bound.arguments.items():
            parameter = function.signature.parameters[name]
            if parameter.kind == parameter.VAR_POSITIONAL:
                bound.arguments[name] = tuple(_converted(part, parameter) for part in given)
            elif parameter.kind != parameter.VAR_KEYWORD:
                bound.arguments[name] = _converted(given, parameter)
        result = self._timed(function.run, *[self] * function.scoped, *bound.args, **bound.kwargs)
        return await result if inspect.isawaitable(result) else result

    async def _defined(self, definition: Definition, names: dict[str, Any]) -> Any:
        scope = self.within(names)
        for name, default in definition.parameters.items():
            if name not in names and default:
                names[name] = await scope.evaluate(default)
        given = dict(names)
        for name, formula in definition.steps:
            names[name] = named(await (attempt(scope.evaluate(formula)) if name else scope.evaluate(formula)), name)
        result = await scope.evaluate(definition.result)
        label = " ".join(definition.doc.split("\n\n")[0].split())
        label = re.sub(
            r"\{(\w+)(:%)?\}",
            lambda place: _words(given[place[1]], result, share=bool(place[2])) if place[1] in given else place[0],
            label,
        )
        if isinstance(result, Value) and label:
            return arithmetic.renamed(
                result, label=label, name=definition.name, binding=ATOM, winner=False, beside=None
            )
        return replace(result, title=label) if isinstance(result, Display) else result

    def _timed(self, run: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        if self.work.seconds > MAX_SECONDS:
            raise Fault(f"the worksheet needs over {MAX_SECONDS:g} seconds of calculating. Narrow it")
        began = time.thread_time()
        try:
            return run(*arguments, **keywords)
        finally:
            self.work.seconds += time.thread_time() - began


async def attempt(work: Awaitable[Any]) -> Any:
    """Its result, or the Missing that it raised."""
    try:
        return await work
    except Missing as error:
        return error


async def together(works: Iterable[Awaitable[Any]]) -> list[Any]:
    """All at once. The first failure in their order is raised, so that it does not depend on who was faster."""
    tasks = [asyncio.ensure_future(work) for work in works]
    await asyncio.gather(*tasks, return_exceptions=True)
    return [task.result() for task in tasks]


def bind(function: Function, arguments: Iterable[Any], keywords: Mapping[str, Any]) -> inspect.BoundArguments:
    try:
        return function.signature.bind(*arguments, **keywords)
    except TypeError as error:
        raise Fault(f"{error}. Write {function.usage}") from None


def named(result: Any, name: str) -> Any:
    """Later formulas call it by its line's name, and so do labels where its own is too long to build on."""
    if isinstance(result, int | float) and name:
        return constant(result, name)
    if not (isinstance(result, Value) and name):
        return result
    return result.but(name=name) if result.name == "x" or result.constant else result


def _converted(given: Any, parameter: inspect.Parameter) -> Any:
    wanted = parameter.annotation
    if given is None and parameter.default is not parameter.empty:
        return parameter.default
    if wanted in (Value, Value | None):
        return as_value(given)
    if wanted not in (int, float, str):
        return given
    plain = given.scalar() if isinstance(given, Value) else given
    if wanted is str and isinstance(plain, str):
        return plain
    if wanted is not str and isinstance(plain, int | float) and (wanted is float or plain == int(plain)):
        return wanted(plain)
    kind = {int: "a whole number", float: "a number", str: "quoted text"}[wanted]
    raise Fault(f"{parameter.name} must be {kind}")


def _unary(sign: ast.unaryop, given: Any) -> Any:
    if isinstance(sign, ast.UAdd) or (isinstance(sign, ast.USub) and isinstance(given, int | float)):
        return given if isinstance(sign, ast.UAdd) else -given
    x = as_value(given)
    if isinstance(sign, ast.USub):
        return arithmetic.apply(x, np.negative, "-{}", f"−{operand(x, ATOM)}")
    arithmetic.require_condition(x)
    return arithmetic.apply(x, np.logical_not, "not {}", f"not {operand(x, ATOM)}")


def _subscript(given: Any, index: Any) -> Value:
    if isinstance(index, str):
        return arithmetic.detail(as_value(given), index)
    if not isinstance(index, Value):
        raise Fault("between brackets stands a condition. For a row by its place use first, last or nth")
    return arithmetic.keep(as_value(given), index)


def _words(given: Any, result: Any, *, share: bool = False) -> str:
    """An argument, as it stands in a definition's label."""
    if isinstance(given, list):
        return ", ".join(_words(part, result, share=share) for part in given)
    if given is None or isinstance(given, str):
        return (given or "").replace("..", " to ").strip()
    value = as_value(given)
    if value.constant and len(value.rows) == 1 and share and value.binding >= ATOM:
        return f"{value.scalar() * 100:.6g}%"
    owned, timed = arithmetic.differ(value, result) if isinstance(result, Value) else (True, True)
    words = operand(value, ATOM, owned=owned, timed=timed)
    return words if len(words) <= LONGEST_LABEL else f"`{value.name}`"
