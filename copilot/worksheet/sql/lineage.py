"""Which stored columns each column of a result really comes from.

Mentioning a column is not enough: `COALESCE(close, 181.3)` and `close * 0 + 181.3` can both give a number that the
query's author typed. So each expression also carries the constants that can come out of it as they went in, and it
counts as derived only where there are none. Whatever is not understood counts as such a constant.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.qualify import qualify
from sqlglot.optimizer.scope import Scope, traverse_scope
from sqlglot.optimizer.simplify import simplify

from copilot.worksheet.sql.query import EVERY_COLUMN

ARITHMETIC = (exp.Add, exp.Sub, exp.Mul, exp.Div, exp.IntDiv, exp.Mod, exp.Pow, exp.Log, exp.Sqrt)
# Their value comes from the first argument alone; the others are settings, such as digits, an order or a filter.
FIRST_ARGUMENT = (
    *(exp.Alias, exp.Paren, exp.Ordered, exp.Order, exp.Filter, exp.IgnoreNulls, exp.Round, exp.Nullif),
    *(exp.ArgMax, exp.ArgMin, exp.NthValue, exp.Quantile, exp.PercentileCont, exp.PercentileDisc, exp.GroupConcat),
    *(exp.DateTrunc, exp.TimestampTrunc, exp.AtTimeZone, exp.Cast, exp.Interval),
)
RANKS = (exp.RowNumber, exp.Rank, exp.DenseRank, exp.PercentRank, exp.CumeDist, exp.Ntile)
TESTS = (exp.Predicate, exp.Connector, exp.Not)
KEEP_UNITS = (
    *(*FIRST_ARGUMENT, exp.Column, exp.Query, exp.Literal, exp.Null, exp.Add, exp.Sub, exp.Neg, exp.Abs, exp.Case),
    *(exp.If, exp.Coalesce, exp.Sum, exp.Avg, exp.Median, exp.Max, exp.Min, exp.Window, exp.Lag, exp.Lead),
)


@dataclass(frozen=True)
class Lineage:
    columns: frozenset[tuple[str, str]] = frozenset()
    literals: frozenset[float] = frozenset()
    escapes: frozenset[float | None] = frozenset()  # constants that can be the value; None for one that is no number
    altered: bool = False  # it may have another unit than its columns

    @property
    def derived(self) -> bool:
        return bool(self.columns) and not self.escapes


UNKNOWN = Lineage(escapes=frozenset([None]))


def trace(query: exp.Query, schema: dict[str, list[str]], width: int) -> list[Lineage]:
    """The lineage of each of the result's `width` columns."""
    types: dict[str, Any] = {name: dict.fromkeys(columns, "unknown") for name, columns in schema.items() if columns}
    try:
        qualified = qualify(query.copy(), dialect="duckdb", schema=types, validate_qualify_columns=False)
        scopes = traverse_scope(qualified)
        # These change which column a name or a place means, in ways that are not followed here.
        if len(qualified.selects) != width or qualified.find(exp.Pivot, exp.Columns) or _renames_stored(qualified):
            return [UNKNOWN] * width
        tracer = _Tracer(schema, scopes)
        return [tracer.output(scopes[-1], place) for place in range(width)]
    except (SqlglotError, RecursionError, IndexError):
        return [UNKNOWN] * width


def _renames_stored(query: exp.Query) -> bool:
    return any(table.alias_column_names for table in query.find_all(exp.Table))


def _merge(parts: Iterable[Lineage]) -> Lineage:
    whole = Lineage()
    for part in parts:
        sets = whole.columns | part.columns, whole.literals | part.literals, whole.escapes | part.escapes
        whole = Lineage(*sets, whole.altered or part.altered)
    return whole


def _constant(text: str) -> Lineage:
    try:
        number = frozenset([float(text)])
    except ValueError:
        return UNKNOWN
    return Lineage(literals=number, escapes=number)


def _is_zero(node: Any) -> bool:
    plain = simplify(node.copy()).unnest()
    return bool(plain.is_number and plain.to_py() == 0)


class _Tracer:
    def __init__(self, schema: dict[str, list[str]], scopes: list[Scope]) -> None:
        self.tables = {name.lower(): name for name in schema}
        self.stored = {(name.lower(), column.lower()): (name, column) for name in schema for column in schema[name]}
        self.scopes = {id(scope.expression): scope for scope in scopes}
        self.known: dict[tuple[int, int], Lineage] = {}

    def output(self, scope: Scope, place: int) -> Lineage:
        key = (id(scope), place)
        if key not in self.known:
            self.known[key] = UNKNOWN  # what a recursive query finds when it meets itself
            query = scope.expression
            if isinstance(query, exp.SetOperation) and not query.args.get("by_name"):
                self.known[key] = _merge(self.output(branch, place) for branch in scope.set_operation_scopes)
            elif isinstance(query, exp.Select):
                self.known[key] = self.of(query.selects[place], scope)
            elif isinstance(query, exp.Subquery):
                self.known[key] = self.output(self.scopes[id(query.unnest())], place)
        return self.known[key]

    def of(self, node: Any, scope: Scope) -> Lineage:
        found = self._of(node, scope)
        return found if node is None or isinstance(node, KEEP_UNITS) else replace(found, altered=True)

    def _of(self, node: Any, scope: Scope) -> Lineage:
        if node is None or isinstance(node, exp.Null | exp.Var | exp.DataType):
            return Lineage()
        if isinstance(node, exp.Literal):
            return _constant(node.this)
        if isinstance(node, exp.Column):
            return self.column(node, scope)
        if isinstance(node, exp.Query):
            inner = self.scopes.get(id(node.unnest()))
            return self.output(inner, 0) if inner else UNKNOWN
        if isinstance(node, ARITHMETIC):
            return self.arithmetic(node, scope)
        if isinstance(node, exp.Case | exp.If):
            return self.choice(node, scope)
        if isinstance(node, exp.Count):
            return self.count(node, scope)
        if isinstance(node, exp.Sum | exp.Avg):
            # Adding up "the value, or else 0" is a filtered total, and "1, or else 0" is a count.
            inner_value = self.of(node.this, scope)
            return replace(inner_value, escapes=inner_value.escapes - {0, 1}) if inner_value.columns else inner_value
        if isinstance(node, exp.Window):
            return self.rows(scope) if isinstance(node.this, RANKS) else self.of(node.this, scope)
        if isinstance(node, exp.Lag | exp.Lead):
            return _merge([self.of(node.this, scope), self.of(node.args.get("default"), scope)])
        if isinstance(node, exp.WithinGroup):
            return _merge(self.of(key, scope) for key in node.expression.expressions)
        if isinstance(node, FIRST_ARGUMENT):
            return self.of(node.this, scope)
        if isinstance(node, exp.Extract):
            return self.of(node.expression, scope)
        whole = _merge(self.of(child, scope) for child in node.iter_expressions())
        if isinstance(node, (*TESTS, exp.DateDiff)) and whole.columns:
            return Lineage(whole.columns)
        if isinstance(node, exp.Coalesce | exp.Greatest | exp.Least | exp.Neg | exp.Max | exp.Min):
            return whole
        # Any other function may hand back any of its arguments, or make a new number from a constant.
        return whole if whole.derived else _merge([whole, UNKNOWN])

    def column(self, node: exp.Column, scope: Scope) -> Lineage:
        outer: Scope | None = scope
        while outer and node.table not in outer.sources:
            outer = outer.parent
        source = outer.sources[node.table] if outer else None
        if isinstance(source, exp.Table) and (pair := self.stored.get((source.name, node.name))):
            return Lineage(frozenset([pair]))
        if isinstance(source, Scope):
            if isinstance(source.expression, exp.Values):
                return self.values(source.expression, node.name, scope)
            names = source.expression.named_selects if isinstance(source.expression, exp.Query) else []
            if names.count(node.name) == 1:
                return self.output(source, names.index(node.name))
        return UNKNOWN

    def values(self, table: exp.Values, name: str, scope: Scope) -> Lineage:
        if name not in table.alias_column_names or table.find(exp.Column):
            return UNKNOWN
        place = table.alias_column_names.index(name)
        return _merge(self.of(row.expressions[place], scope) for row in table.expressions)

    def arithmetic(self, node: Any, scope: Scope) -> Lineage:
        operands = [operand for operand in (node.this, node.expression) if operand is not None]
        sides = [self.of(operand, scope) for operand in operands]
        whole = _merge(sides)
        if self.cancels(node, operands, sides):
            return Lineage(literals=whole.literals, escapes=whole.escapes | {None})
        if any(side.columns and side.escapes <= {0} for side in sides):
            return replace(whole, escapes=whole.escapes & {None})
        return whole

    @staticmethod
    def cancels(node: Any, operands: list[Any], sides: list[Lineage]) -> bool:
        """Whether the value is the same whatever the columns hold: x * 0, x ^ 0, x - x, x / x."""
        if isinstance(node, exp.Add | exp.Log | exp.Sqrt):
            return False
        if isinstance(node, exp.Sub | exp.Div | exp.IntDiv | exp.Mod) and operands[0].unnest() == operands[1].unnest():
            return any(side.columns for side in sides)
        constants = [(operand, side) for operand, side in zip(operands, sides, strict=True) if not side.columns]
        return not isinstance(node, exp.Sub) and any(side.escapes == {0} or _is_zero(o) for o, side in constants)

    def choice(self, node: Any, scope: Scope) -> Lineage:
        branches = node.args["ifs"] if isinstance(node, exp.Case) else [node]
        results = [*(branch.args["true"] for branch in branches), node.args.get("default"), node.args.get("false")]
        whole = _merge(self.of(result, scope) for result in results)
        if whole.columns or not whole.escapes <= {0, 1}:
            return whole
        # A flag of 1 or 0 comes from what it tests, once it is added up.
        tests = [*(branch.this for branch in branches), node.this]
        return replace(whole, columns=_merge(self.of(test, scope) for test in tests).columns, altered=True)

    def count(self, node: exp.Count, scope: Scope) -> Lineage:
        rows = self.rows(scope)
        counted = Lineage() if node.is_star or isinstance(node.this, exp.Star) else self.of(node.this, scope)
        return Lineage(counted.columns) if rows.derived and counted.columns else rows

    def rows(self, scope: Scope) -> Lineage:
        """Where a scope's rows come from, for counts and ranks."""
        sources: list[Any] = scope.set_operation_scopes or [source for _, source in scope.selected_sources.values()]
        parts = [
            self.rows(source)
            if isinstance(source, Scope)
            else Lineage(frozenset([(self.tables[source.name], EVERY_COLUMN)]))
            if source.name in self.tables
            else UNKNOWN
            for source in sources
        ]
        return _merge(parts) if parts and not scope.expression.find(exp.Explode, exp.Unnest) else UNKNOWN
