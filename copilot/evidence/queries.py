"""Findings from SQL. A result counts only where it derives from stored columns."""

import re
from collections.abc import Mapping
from datetime import date

from copilot.evidence.extract import currency_of, described, words_of
from copilot.evidence.findings import Entity, Finding, Period, Unit
from copilot.evidence.formulas import plain
from copilot.evidence.rows import day_of
from copilot.evidence.sources import Query
from copilot.evidence.sql import EVERY_COLUMN, QueryError, QueryResult, run_query
from copilot.evidence.tables import Table

# Constants that belong to arithmetic itself, such as the 100 of a percent. Any other must come from the user.
CONSTANTS = {0, 1, 2, 4, 12, 52, 100, 252, 365, 1e3, 1e6, 1e9}
KEEPS_UNIT = re.compile(r"(?i)^[^*/]*$")


def query_findings(sql: str, tables: Mapping[str, Table], question: str, limit: int) -> tuple[list[Finding], int]:
    """The findings of the first rows, and how many rows there are. Raises QueryError."""
    result = run_query(sql, {name: table.rows for name, table in tables.items()})
    given = {float(number.replace(",", "")) for number in re.findall(r"\d[\d,]*(?:\.\d+)?", question)}
    allowed = CONSTANTS | given | {number / 100 for number in given}
    for column in result.rows.column_names:
        strangers = [number for number in result.literals.get(column, []) if abs(number) not in allowed]
        if not result.derived.get(column) or strangers:
            raise QueryError(
                f"The column {column} must be worked out from the tables' columns, not from typed numbers."
            )
    if not result.rows.num_rows:
        raise QueryError("The query matches no row.")
    rows = result.rows.slice(0, limit).to_pylist()
    found = [f for number, row in enumerate(rows) for f in _findings(sql, result, tables, number, row)]
    return found, result.rows.num_rows


def _findings(
    sql: str, result: QueryResult, tables: Mapping[str, Table], number: int, row: dict[str, object]
) -> list[Finding]:
    values = {column: value for column, cell in row.items() if (value := plain(cell)) is not None}
    numbers = {column: value for column, value in values.items() if isinstance(value, float)}
    day = next((day_of(cell) for cell in row.values() if isinstance(cell, date)), None) if numbers else None
    words = {c: str(value) for c, value in values.items() if c not in numbers and not isinstance(row[c], date)}
    owner = next(iter(words), None) if numbers else None
    findings = []
    for column, value in (numbers or values).items():
        unit, currency = _unit(sql, result, tables, column) if numbers else ("text", None)
        findings.append(
            Finding(
                entity=Entity(name=words[owner]) if owner else Entity(),
                measure=column,
                label=words_of(re.sub(r"\W+", " ", column)),
                period=Period(label=f"on {day}", end=day, years=(day.year,)) if day else Period(),
                value=value,
                unit="date" if isinstance(row[column], date) else unit,
                currency=currency,
                source=Query(sql=sql, tables=result.tables, row=number, column=column),
                details={words_of(c): text for c, text in words.items() if owner and c != owner},
            )
        )
    return findings


def _unit(sql: str, result: QueryResult, tables: Mapping[str, Table], column: str) -> tuple[Unit, str | None]:
    """That of the one stored column behind it, where nothing is multiplied or divided. Otherwise it is unknown."""
    (name, origin), *others = result.derived[column]
    if others or origin == EVERY_COLUMN or not KEEPS_UNIT.match(sql) or "count" in sql.lower():
        return "raw", None
    return described(tables[name], origin).unit, currency_of(tables[name], origin)
