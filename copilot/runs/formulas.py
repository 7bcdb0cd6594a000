"""One step of a figure's lineage, in plain Python.

An export checks with this that a step's formula says all that was done, and a notebook carries these functions. Runs of
format 1 have no worksheet, so their figures are worked out step by step.
"""

import ast
import math
import statistics
from collections.abc import Callable, Mapping, Sequence
from datetime import date, datetime
from decimal import Decimal
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import Any

from simpleeval import DEFAULT_OPERATORS, EvalWithCompoundTypes, InvalidExpression, SimpleEval

from copilot.errors import CopilotError
from copilot.evidence.sources import Cell, Formula, Given, Passage, Query, Series, Source
from copilot.evidence.tables import Table


class NoValue(CopilotError):
    """A source gives no value: a table or cell is missing, or the arithmetic is undefined."""


def volatility(prices: Sequence[float]) -> float:
    """Sample standard deviation of simple daily returns, annualised over 252 trading days."""
    return statistics.stdev([after / before - 1 for before, after in pairwise(prices)]) * math.sqrt(252)


def max_drawdown(prices: Sequence[float]) -> float:
    """The deepest fall from an earlier peak, as a negative fraction."""
    return min(price / peak - 1 for price, peak in zip(prices, accumulate(prices, max), strict=True))


def count_above(values: Sequence[float], level: float) -> int:
    """A vendor's 4.1% may be stored as 0.040999…, which must not count as another number."""
    return sum(value > level and not math.isclose(value, level) for value in values)


def count_below(values: Sequence[float], level: float) -> int:
    return sum(value < level and not math.isclose(value, level) for value in values)


def return_correlation(first: Sequence[float], second: Sequence[float]) -> float:
    """Pearson's correlation of the simple daily returns of two rows of prices."""
    one, other = ([after / before - 1 for before, after in pairwise(prices)] for prices in (first, second))
    return statistics.correlation(one, other)


def slope(y: Sequence[float], x: Sequence[float]) -> float:
    return statistics.linear_regression(x, y).slope


def only_if(value: float, holds: float) -> float:
    """No number, where the worksheet would refuse or would take other rows."""
    return value if holds else math.nan


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "abs": abs,
    "min": min,
    "max": max,
    "len": len,
    "all": all,
    "round": round,
    "floor": math.floor,
    "sqrt": math.sqrt,
    "log": math.log,
    "exp": math.exp,
    "sum": math.fsum,
    "product": math.prod,
    "mean": statistics.fmean,
    "median": statistics.median,
    "std": statistics.stdev,
    "correlation": statistics.correlation,
    "covariance": statistics.covariance,
    "slope": slope,
    "only_if": only_if,
    # Only in runs of format 1.
    "count_above": count_above,
    "count_below": count_below,
    "return_correlation": return_correlation,
    "volatility": volatility,
    "max_drawdown": max_drawdown,
}

_OPERATORS = DEFAULT_OPERATORS | {ast.Pow: math.pow}  # the default refuses a base in the millions
_parse = lru_cache(maxsize=512)(SimpleEval.parse)


def calculate(formula: str, values: Mapping[str, Any]) -> float:
    try:
        result = EvalWithCompoundTypes(_OPERATORS, dict(FUNCTIONS), dict(values)).eval(formula, _parse(formula))
        if isinstance(result, complex) or not math.isfinite(result):
            raise ValueError("not a real number")
    except (ArithmeticError, InvalidExpression, SyntaxError, TypeError, ValueError) as error:
        raise NoValue(f"{formula} is undefined here: {error}") from None
    return float(result)


def evaluate(source: Source, tables: Mapping[str, Table]) -> Any:
    """The source's value: a float, a text, an ISO date, or for a series a list of floats."""
    try:
        match source:
            case Given():
                return source.value
            case Formula():
                return calculate(source.formula, {name: evaluate(s, tables) for name, s in source.inputs.items()})
            case Cell():
                return plain(tables[source.table].value(source.row, source.column))
            case Series():
                return _series(source, tables[source.table])
            case Passage():
                if source.quote not in str(tables[source.table].value(source.row, source.column)):
                    raise NoValue(f"the quotation does not stand in {source.title}")
                return source.quote
            case Query():
                from copilot.worksheet.sql.query import run_query

                result = run_query(source.sql, {name: tables[name].rows for name in source.tables})
                return plain(result.rows[source.column][source.row].as_py())
    except (KeyError, IndexError) as error:
        raise NoValue(f"a table, row or column is missing: {error}") from None


def plain(value: Any) -> float | str | None:
    """A cell as a finding holds it."""
    if isinstance(value, datetime):
        return value.date().isoformat()
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, int | float | Decimal) and not isinstance(value, bool):
        return float(value) if math.isfinite(value) else None
    return None if value is None else str(value)


def _series(source: Series, table: Table) -> list[float]:
    low, high = sorted((source.first_row, source.last_row))
    if high >= table.rows.num_rows:
        raise IndexError(high)
    cells = table.rows[source.column].slice(low, high - low + 1).to_pylist()
    values = [value for value in map(plain, cells) if isinstance(value, float)]
    return values if source.first_row <= source.last_row else values[::-1]
