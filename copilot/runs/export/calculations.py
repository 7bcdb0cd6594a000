"""A figure's source as plain Python. Whatever came from outside goes into the code as a literal, never as code."""

from __future__ import annotations

import ast
import builtins
import keyword
import re
from collections.abc import Mapping
from datetime import datetime
from itertools import count
from typing import TYPE_CHECKING, Any

from copilot.evidence.sources import Cell, Formula, Given, Passage, Query, Series, Source
from copilot.evidence.tables import Table
from copilot.runs.formulas import FUNCTIONS, NoValue

if TYPE_CHECKING:
    import pyarrow as pa

OWNERS = ("for_symbol", "symbol")
# Numbers that name a row rather than measure something.
NUMERIC_KEYS = ("strike", "fiscal_year", "calendar_year", "year")
KEY_CHARACTERS = 80
_ARITHMETIC = (
    *(ast.Expression, ast.BinOp, ast.UnaryOp, ast.Call, ast.Name, ast.Constant, ast.List, ast.Load),
    *(ast.operator, ast.unaryop, ast.Subscript, ast.Slice, ast.IfExp, ast.Compare, ast.cmpop),
)


def label(value: Any) -> str:
    """A key as text, the same whether it comes from a vendor, from Parquet or from SQL."""
    if isinstance(value, datetime):
        return value.isoformat()[:19].removesuffix("T00:00:00")
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def is_name(text: str) -> bool:
    return bool(re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", text)) and not keyword.iskeyword(text)


class Coder:
    """`reserved` are the names that the notebook uses itself."""

    def __init__(self, tables: Mapping[str, Table], reserved: set[str]) -> None:
        self._tables = tables
        self._reserved = {*reserved, *tables, *FUNCTIONS, *dir(builtins)}
        self._results: dict[str, pa.Table] = {}
        self._lines: list[str] = []
        self._taken: set[str] = set()

    def code(self, source: Source) -> tuple[list[str], str]:
        """Assignments, and then the expression that gives the source's value."""
        self._lines, self._taken = [], set(self._reserved)
        return self._lines, self._expression(source)

    def _expression(self, source: Source) -> str:
        match source:
            case Given():
                return repr(source.value)
            case Cell():
                table = self._tables[source.table]
                return _cell(variable(table.id), table.rows, source, table.info.date_column)
            case Series():
                return _series(self._tables[source.table], source)
            case Passage():
                return f"quoted({variable(source.table)}, {source.column!r}, {source.quote!r})"
            case Query():
                return self._query(source)
            case Formula():
                return self._formula(source)

    def _assign(self, wish: str, expression: str) -> str:
        stem = wish if is_name(wish) else "value"
        name = next(name for n in count(1) if (name := stem if n == 1 else f"{stem}_{n}") not in self._taken)
        self._taken.add(name)
        self._lines.append(f"{name} = {expression}")
        return name

    def _formula(self, source: Formula) -> str:
        names = {name: self._assign(name, self._expression(part)) for name, part in source.inputs.items()}
        tree = ast.parse(source.formula.strip(), mode="eval")
        called = [node.func for node in ast.walk(tree) if isinstance(node, ast.Call)]
        for node in ast.walk(tree):
            known = not isinstance(node, ast.Name) or node.id in (FUNCTIONS if node in called else names)
            if not known or not isinstance(node, _ARITHMETIC):
                raise NoValue(f"{source.formula} is not plain arithmetic")
            if isinstance(node, ast.Name) and node not in called:
                node.id = names[node.id]
        return ast.unparse(tree)

    def _query(self, source: Query) -> str:
        from copilot.worksheet.sql.query import run_query
        from copilot.worksheet.sql.rules import order_is_arbitrary, parse

        if source.sql not in self._results:
            rows = {name: self._tables[name].rows for name in source.tables}
            self._results[source.sql] = run_query(source.sql, rows).rows
        tables = ", ".join(f"{name!r}: {variable(name)}" for name in source.tables)
        sort = ", sort=True" if order_is_arbitrary(parse(source.sql)) else ""
        result = self._assign("result", f"query({source.sql!r}, {{{tables}}}{sort})")
        return _cell(result, self._results[source.sql], source, None)


def variable(table_id: str) -> str:
    return table_id if re.fullmatch(r"t\d+", table_id) else "t_" + re.sub(r"[^A-Za-z0-9]", "_", table_id)


def _cell(name: str, rows: pa.Table, source: Cell | Query, date_column: str | None) -> str:
    """Finds the row by its date and symbol, then by other keys, and only among equals by position."""
    always = [column for column in (date_column, *OWNERS) if column and column in rows.column_names]
    others = [
        field.name
        for field in rows.schema
        if field.name != source.column
        and (field.name in NUMERIC_KEYS or re.match("(large_)?string|date|timestamp", str(field.type)))
    ]
    where, equals = {}, list(range(rows.num_rows))
    for column in dict.fromkeys([*always, *others]):
        if len(equals) == 1 and column not in always:
            break
        value = rows[column][source.row].as_py()
        if value is None or len(key := label(value)) > KEY_CHARACTERS:
            continue
        values = rows[column].to_pylist()
        fewer = [row for row in equals if label(values[row]) == key]
        if column in always or len(fewer) < len(equals):
            where[column], equals = key, fewer
    nth = f", nth={equals.index(source.row)}" if len(equals) > 1 else ""
    return f"cell({name}, {source.column!r}, {where!r}{nth})"


def _series(table: Table, source: Series) -> str:
    start = f"{variable(table.id)}, {source.column!r}"
    if by := table.info.date_column:
        days = [label(day) for day in table.values(by)]
        first, last = days[source.first_row], days[source.last_row]
        where = {name: label(table.value(source.first_row, name)) for name in OWNERS if name in table.columns}
        found = [row for row, day in enumerate(days) if min(first, last) <= day <= max(first, last)]
        for name, key in where.items():
            values = table.values(name)
            found = [row for row in found if label(values[row]) == key]
        step = 1 if source.first_row <= source.last_row else -1
        meant = list(range(source.first_row, source.last_row + step, step))
        # Dates can stand for positions only if they pick the same rows in the same order.
        distinct = len({days[row] for row in found}) == len(found)
        if distinct and sorted(found, key=days.__getitem__, reverse=first > last) == meant:
            return f"series({start}, {by!r}, {first!r}, {last!r}, {where!r})"
    return f"by_position({start}, {source.first_row}, {source.last_row})"
