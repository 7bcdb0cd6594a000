"""The user's own tables: a column, a statement's line, and SQL for what the language cannot say."""

import asyncio
import re
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from copilot.errors import UsageError
from copilot.market.periods import DAYS, When, spelling_of
from copilot.material.portfolio.meaning import action_of, recognise
from copilot.material.statements import statement_lines
from copilot.material.tables import UserTable
from copilot.material.totals import is_number
from copilot.worksheet.evaluate import Scope
from copilot.worksheet.faults import Fault, Missing, nearest
from copilot.worksheet.functions.data import periods_of
from copilot.worksheet.lineage import Cells, Input, Step
from copilot.worksheet.own.statement import lines_named, read_line
from copilot.worksheet.own.tables import (
    Own,
    as_rows,
    cells_of,
    column_named,
    detail_name,
    during,
    in_order,
    is_amount,
    own_tables,
    periods_in,
    tables_named,
    unit_in,
    within,
)
from copilot.worksheet.registry import function
from copilot.worksheet.sql.query import EVERY_COLUMN, QueryError, QueryResult, run_query
from copilot.worksheet.values import KEYS, Display, Value, frame

GROUP = "Your files"
LISTED = 15


@function(GROUP, core=False)
def my_data(scope: Scope, heading: str, when: Any = None, *, file: str = "", **where: Any) -> Value:
    """A column of the user's own table, or a line of their statement. Further arguments keep the rows with that
    cell, as in category="Rent"."""
    tables, whens = tables_named(own_tables(scope.feed.tables), file), periods_of(scope, when)
    lines = [(own, line) for own in tables for line in statement_lines(own.read)]
    if not where and (found := lines_named(lines, heading)):
        return read_line(found, whens, scope.feed.today)
    if not (having := [own for own in tables if column_named(own.read, heading)]):
        known = [*(line.label for _, line in lines), *(name for own in tables for name in own.read.headers)]
        raise Fault(f"the files have no column or line {heading}. {_choices(heading, known)}")
    if len({frozenset(own.stored.columns) for own in having}) > 1:
        raise Fault(f"several tables have {heading}. Name one with file=: {', '.join(o.read.name for o in having)}")
    value = _column(having, heading, whens, where, scope)
    totals = {(own.stored.id, line.row): line.label for own, line in lines if line.total}
    cells = zip(value.rows["origin"], value.rows["at"], strict=True) if totals else ()
    twice = [totals[cell.table.id, at] for cell, at in cells if (cell.table.id, at) in totals]
    return value.noting(gaps=[f'The rows include "{twice[0]}", which adds up others.'] if twice and value.by else [])


def _choices(wanted: str, known: list[str]) -> str:
    known = list(dict.fromkeys(known))
    return f"Choose from {', '.join(known if len(known) <= LISTED else nearest(wanted, known, 8) or known[:LISTED])}"


def _column(tables: list[Own], heading: str, whens: list[When], where: dict[str, Any], scope: Scope) -> Value:
    """Tables with the same columns are read as one."""
    first, timed = tables[0].read, not whens[0].latest
    column = column_named(first, heading) or ""
    rows, sizes = _joined(tables, column), [len(own.stored.rows) for own in tables]
    origins = np.repeat(np.array([Cells(own.stored, column) for own in tables], object), sizes)
    at = np.concatenate([np.arange(size) for size in sizes])
    header = first.headers[column]
    label = header[0].lower() + header[1:] if header[1:2].islower() else header or column
    value, held = as_rows(rows, column, origins, at, label, dated=timed)
    wanted, clauses = np.ones(len(rows), bool), []
    for name, given in where.items():
        if not (other := column_named(first, name)):
            raise Fault(f"{first.name} has no column {name}. {_choices(name, list(first.headers))}")
        words = [
            each.scalar() if isinstance(each, Value) else each for each in (given if type(given) is list else [given])
        ]
        wanted &= np.logical_or.reduce([_matching(cells_of(rows, other), word, other) for word in words])
        clauses.append(f"{first.headers[other].lower()} {' or '.join(map(str, words))}")
        value = value.but(details=tuple(each for each in value.details if each != detail_name(other) or words[1:]))
    notes = [note for own in tables for note in own.read.notes]
    used = {column, *(column_named(first, name) for name in where), periods_in(rows)[0] * timed}
    gaps = [gap for own in tables for gap in _gaps_about(own.read, used)]

    gaps += _not_held(first, column, {column_named(first, name) for name in where}, timed)

    def tell(told: list[str], mask: np.ndarray, what: str) -> None:
        if len(places := np.flatnonzero(mask)):
            place = tables[np.searchsorted(np.cumsum(sizes), places[0], "right")].read.place(at[places[0]])
            told.append(f"{place} {what}" + f", like {len(places) - 1:,} more" * (len(places) > 1) + ".")

    whole = value.taking(wanted & held & (value.rows["period"] > 0))
    if timed:
        if not value.grain:
            raise Fault(f"{first.name} has no column of dates or periods. Leave out when, or keep rows by a column")
        if any(DAYS[point.grain] < DAYS[value.grain] for when in whens for point in when.points):
            raise Missing(f"{first.file} has a row a {value.grain}, so it has no {label} for {whens[0]}.")
        tell(gaps, wanted & held & (value.rows["period"] == 0), "has no date, so it is left out")
        wanted &= np.logical_or.reduce([within(value.rows["date"], when, scope.feed.today) for when in whens])
        notes += [f'Rows are dated by "{first.headers[periods_in(rows)[0]]}".'] * (
            sum(pa.types.is_temporal(field.type) for field in rows.schema) > 1
        )
    tell(notes, wanted & ~held, f'is empty under "{header}"')
    if len(tables) > 1:
        notes.append(f"The rows of {', '.join(own.read.name for own in tables)} are taken together.")
        tell(gaps, wanted & _in_earlier(rows), "is also in an earlier file, and counts twice")
    label += f" ({', '.join(clauses)})" if clauses else " in your table"
    span = " and ".join(map(during, whens)) if timed else ""
    found = in_order(value.taking(wanted & held, label=label, during=span)).noting(notes=notes, gaps=gaps)
    if found.rows.empty:
        raise Missing(f"No row of {first.file} has {label} {span}".strip() + ".")
    if value.grain and not value.events:
        whole = in_order(whole).but(label=label)
        found = found.but(whole=lambda: whole)
    if len(found.rows) == 1 and value.grain != "day" and timed and not whens[0].several:
        return found.but(by=())
    return found.but(pool=found) if span else found  # a total is then said to be that of the period asked for


def _gaps_about(table: UserTable, columns: Collection[str | None]) -> list[str]:
    """Without those that are about other columns."""
    about = {gap: {name for name, header in table.written.items() if f'"{header}"' in gap} for gap in table.gaps}
    return [gap for gap, names in about.items() if not names or not names.isdisjoint(columns)]


def _not_held(table: UserTable, column: str, filtered: set[str | None], timed: bool) -> list[str]:
    """Where a column of a portfolio's table looks like what is held, and is not."""
    try:
        meaning = recognise(table)
    except UsageError:
        return []
    roles = meaning.columns
    if meaning.kind == "trades" and column == roles.get("quantity") and roles.get("action", "") not in {*filtered, ""}:
        actions = {action_of(str(words)) for words in table.rows[roles["action"]].unique().to_pylist()}
        if {"buy", "sell"} <= actions:
            return [f"The rows of {table.file} are purchases and sales alike, and not what is held."]
    dated = roles.get("as_of") or roles.get("date")
    several = dated and not timed and dated not in filtered and len(table.rows[dated].unique()) > 1
    if meaning.kind == "positions" and several and column in (roles.get("quantity"), roles.get("value")):
        return [f"The rows of {table.file} are positions on several days, so a holding is there more than once."]
    return []


def _joined(tables: list[Own], column: str) -> pa.Table:
    if len(tables) == 1:
        return tables[0].stored.rows
    parts, units = [], [unit_in(own.stored.rows, column) for own in tables]
    if len({(unit, str(currency) * isinstance(currency, str)) for unit, currency in units}) > 1:
        names = ", ".join(own.read.name for own in tables)
        raise Fault(f"{column} differs in unit or currency between the tables. Name one with file=: {names}")
    for own in tables:
        rows = own.stored.rows
        parts.append(rows.append_column("from_table", pa.repeat(own.read.name, len(rows))))
    try:
        return pa.concat_tables(parts, promote_options="permissive")
    except pa.ArrowException:
        raise Fault("a column holds numbers in one table and words in another. Name one table with file=") from None


def _in_earlier(rows: pa.Table) -> np.ndarray:
    cells = rows.to_pandas()
    own = [name for name in cells if name != "from_table"]
    return np.asarray(cells.groupby(own, dropna=False)["from_table"].transform("first") != cells["from_table"])


def _matching(cells: pd.Series, wanted: Any, column: str) -> np.ndarray:
    codes, distinct = pd.factorize(cells.dt.strftime("%Y-%m-%d") if cells.dtype.kind == "M" else cells)
    hits = [code for code, cell in enumerate(distinct) if _plain(cell) == _plain(wanted)]
    if not hits:
        raise Fault(f"no row has the {column} {wanted}. {_choices(str(wanted), list(map(str, distinct[:2000])))}")
    return np.isin(codes, hits)


def _plain(cell: Any) -> str:
    return " ".join(str(cell).casefold().split()).removesuffix(".0")


@function(GROUP, core=False)
async def sql(scope: Scope, query: str, column: str = "") -> Value | Display:
    """One SELECT in DuckDB's dialect, over the user's tables and earlier lines, by their names. A line has the
    columns symbol, name, date, period and value, and its details. `column` picks one column of the result."""
    owns, words = own_tables(scope.feed.tables), set(re.findall(r"\w+", query.lower()))
    lines = {name: line for name, line in scope.names.items() if name.lower() in words and isinstance(line, Value)}
    tables = {name: own.stored.rows for name, own in owns.items()} | {n: _as_table(v) for n, v in lines.items()}
    try:
        result = await scope.once(
            ("sql", query, *owns, *lines.values()), lambda: asyncio.to_thread(run_query, query, tables)
        )
    except QueryError as error:
        failed = (line for name, line in scope.names.items() if isinstance(line, Missing) and name in str(error))
        raise next(failed, Fault(str(error))) from None
    rows: pa.Table = result.rows
    if column and column not in rows.column_names:
        raise Fault(f"the query gives no column {column}. It gives {', '.join(rows.column_names)}")
    if not len(rows):
        raise Missing("The query gives no row.")
    inputs: dict[str, Input] = {}
    for name in result.tables:
        inputs |= (
            {name: _all(lines[name].rows, lines[name].label)} if name in lines else _read(owns[name], words, result)
        )
    read = [owns[name].read for name in result.tables if name not in lines]
    numbers = [field.name for field in rows.schema if is_amount(field) and field.name != periods_in(rows)[0]]
    named = words | {name for pairs in result.derived.values() for _, name in pairs}
    gaps = [gap for table in read for gap in _gaps_about(table, named)]
    wanted = [column] if column else numbers or rows.column_names[-1:]
    values = [
        _result(query, result, name, inputs, tables, words)
        .noting(*(lines[each] for each in result.tables if each in lines))
        .noting(notes=[note for table in read for note in table.notes], gaps=gaps)
        for name in wanted
    ]
    return values[0] if len(values) == 1 else Display("table", tuple(values))


def _as_table(value: Value) -> pa.Table:
    rows = value.rows
    spelled = {number: spelling_of(value.grain, number) for number in rows["period"].unique() if number and value.grain}
    further = [name for name in rows.columns if name not in (*KEYS, "value", "origin", "at") and name.islower()]
    cells = rows[["name", "currency", "value", *further]].assign(
        symbol=rows["entity"], date=rows["date"], period=rows["period"].map(spelled).astype("string")
    )
    table = pa.Table.from_pandas(cells, preserve_index=False)
    at = table.column_names.index("date")
    table = table.set_column(at, "date", table["date"].cast(pa.date32()))
    field = table.schema.field("value").with_metadata({"unit": value.unit})
    return table.set_column(table.column_names.index("value"), field, table["value"])


def _all(rows: pd.DataFrame, label: str) -> Input:
    return Input(rows, lambda _: np.arange(len(rows)), label)


def _read(own: Own, words: set[str], result: QueryResult) -> dict[str, Input]:
    """The columns that the query names, or that its result comes from."""
    derived = {column for pairs in result.derived.values() for table, column in pairs if table == own.read.name}
    inputs: dict[str, Input] = {}
    for column in [name for name in own.stored.columns if name in words | derived] or own.stored.columns[:1]:
        cells = cells_of(own.stored.rows, column).dropna()
        rows = frame(cells, Cells(own.stored, column), cells.index.to_numpy())
        inputs |= {f"{own.read.name}_{column}": _all(rows, own.read.headers[column])} if len(rows) else {}
    return inputs


def _result(
    query: str, result: QueryResult, column: str, inputs: dict[str, Input], tables: dict[str, pa.Table], words: set[str]
) -> Value:
    rows, sources = result.rows, result.derived[column]
    label = column.replace("_", " ").replace(" star()", " of rows").strip() + " (by SQL)"
    step = Step(f"sql({query!r}, {column!r})", inputs, cells_of(rows, column).to_numpy(), label)
    value, held = as_rows(rows, column, step, np.arange(len(rows)), label)
    if not held.any():
        raise Missing(f"The query gives no value for {column}.")
    gaps, numeric = [], is_number(rows[column].type)
    units = [unit_in(tables[table], name) for table, name in sources if name != EVERY_COLUMN]
    currencies = {str(each) for _, currency in units for each in np.unique(currency)} - {""}
    if numeric and column in result.alike and len({unit for unit, _ in units}) == 1:
        value = value.but(unit=units[0][0])
        if len(currencies) == 1:
            value = value.but(rows=value.rows.assign(currency=next(iter(currencies))))
        elif "currency" in rows.column_names and currencies:
            value = value.but(rows=value.rows.assign(currency=cells_of(rows, "currency").fillna("")))
    if len(currencies) > 1 and not any("currency" in word or word == "ccy" for word in words):
        gaps.append(f"The query reads amounts in {' and '.join(sorted(currencies)[:3])} without telling them apart.")
    if numeric and not sources and not (result.literals[column] == [0] and result.tables):
        gaps.append(f"{column} may be a number that the query itself states, and not one of the data.")
    found = value.taking(held).noting(gaps=gaps)
    if not re.search(r"(?i)\border\s+by\b[^)]*$", query):
        found = in_order(found)
    return found.but(by=()) if len(rows) == 1 else found
