"""Where a figure comes from, laid out for a page to show."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import datetime, time
from typing import Any, Literal

from pydantic import BaseModel

from copilot.errors import CopilotError
from copilot.evidence.findings import Figure
from copilot.evidence.formatting import statement
from copilot.evidence.sources import Cell, Formula, Given, Passage, Query, Series, Source
from copilot.evidence.tables import Table
from copilot.runs.export.private import OWN_MATERIAL, is_query
from copilot.runs.export.prose import WEB_LINK
from copilot.runs.formulas import NoValue, evaluate
from copilot.runs.saved import replaced

NAMING_COLUMNS = ("for_symbol", "symbol", "name", "title", "fiscal_period")  # they say which row is which
ROWS_AROUND = 2
MAX_COLUMNS = 6
CELL_CHARACTERS = 120
CONTEXT_CHARACTERS = 240


class Row(BaseModel):
    number: int  # in the stored table, from 0; rows are left out where numbers jump
    cells: list[str]
    marked: bool  # its cell in the marked column is (part of) the source


class Excerpt(BaseModel):
    table: str
    caption: str  # the call, and when it was made
    columns: list[str]
    marked_column: str | None
    rows: list[Row]
    row_count: int  # of the whole table


class Origin(BaseModel):
    kind: Literal["cell", "series", "query", "passage", "given", "formula"]
    name: str = ""  # as an input of a formula
    value: str = ""  # unrounded
    description: str = ""
    label: str = ""  # a formula's step in words
    formula: str | None = None
    inputs: list["Origin"] = []
    sql: str | None = None
    before: str = ""  # the words around the quote
    quote: str | None = None
    after: str = ""
    url: str | None = None  # always http(s)
    excerpts: list[Excerpt] = []


class Explanation(BaseModel):
    text: str
    traced: bool
    statement: str  # the finding in words
    replaced: str | None = None  # in a run of format 1, what the writer had put there
    origin: Origin | None = None
    problem: str | None = None  # why a traced figure's origin cannot be shown


def explain(figure: Figure, tables: Mapping[str, Table], *, bare: bool = False) -> Explanation:
    """`bare` is for a page that leaves this machine: it shows no row beside those that the figure rests on."""
    found = Explanation(text=figure.text, traced=figure.traced, statement="", replaced=replaced(figure))
    if not figure.traced or not figure.source:
        found.statement = "No data that this run fetched supports this figure. Don't rely on it."
        return found
    found.statement = statement(figure.finding) if figure.finding else ""
    try:
        found.origin = _origin(figure.source, tables, bare, figure.finding.value if figure.finding else None)
    except (CopilotError, LookupError) as error:
        found.problem = f"Its source cannot be shown: {error}"
    return found


def where(source: Source) -> str:
    """A source in a few words."""
    match source:
        case Cell() if source.location:
            return source.location
        case Cell():
            return f"{source.column} in row {source.row} of {source.table}, {source.tool} ({source.provider})"
        case Series():
            rows = f"rows {source.first_row} to {source.last_row}"
            return f"{source.column} in {rows} of {source.table}, {source.tool} ({source.provider})"
        case Query():
            return f"{source.column} in row {source.row} of a query over {', '.join(source.tables)}"
        case Passage():
            return source.place
        case Given():
            return "given in the question or the worksheet"
        case Formula():
            return source.formula


def _origin(source: Source, tables: Mapping[str, Table], bare: bool, stated: Any = None) -> Origin:
    value, beside = _value(source, tables, stated), 0 if bare else ROWS_AROUND
    origin = Origin(kind=source.kind, value=_shown(value), description=where(source))
    match source:
        case Formula():
            origin.formula, origin.label = source.formula, source.label
            origin.inputs = [
                _origin(part, tables, bare).model_copy(update={"name": name})
                for name, part in source.inputs.items()
                if not (bare and is_query(source.formula))
            ]
        case Cell():
            around = range(source.row - beside, source.row + beside + 1)
            origin.excerpts = [_excerpt(tables[source.table], around, [source.column], [source.row])]
        case Series():
            low, high = sorted((source.first_row, source.last_row))
            ends = [low, high] if bare else [*range(low - 1, low + 2), *range(high - 1, high + 2)]
            origin.value = f"{high - low + 1:,} rows"
            origin.excerpts = [_excerpt(tables[source.table], ends, [source.column], range(low, high + 1))]
        case Query():
            origin.sql = source.sql
            for table in (tables[name] for name in source.tables if name in tables and not bare):
                named = [name for name in table.columns if re.search(rf"\b{re.escape(name)}\b", source.sql, re.I)]
                origin.excerpts.append(_excerpt(table, range(2 * ROWS_AROUND + 1), named, []))
        case Passage():
            before, _, after = str(tables[source.table].value(source.row, source.column)).partition(source.quote)
            if bare and source.tool in OWN_MATERIAL:
                before = after = ""
            origin.value, origin.quote = "", source.quote
            origin.before = "…" * (len(before) > CONTEXT_CHARACTERS) + before[-CONTEXT_CHARACTERS:]
            origin.after = after[:CONTEXT_CHARACTERS] + "…" * (len(after) > CONTEXT_CHARACTERS)
            origin.url = source.url if WEB_LINK.fullmatch(source.url or "") else None
        case Given():
            origin.quote = source.quote
    return origin


def _value(source: Source, tables: Mapping[str, Table], stated: Any) -> Any:
    """A cell is read anew. What was calculated is shown as it was stored; `runs verify` works that out again."""
    if isinstance(source, Cell | Passage | Given):
        return evaluate(source, tables)
    if isinstance(source, Formula) and source.value is not None:
        return source.value
    if isinstance(source, Formula) and stated is None and not source.label:
        with suppress(NoValue):  # format 1 kept no step's value
            return evaluate(source, tables)
    return stated


def naming_columns(table: Table) -> list[str]:
    known = [name for name in (table.info.date_column, *NAMING_COLUMNS) if name and name in table.columns]
    return known[:3] or table.columns[:1]


def _excerpt(table: Table, numbers: Iterable[int], wanted: list[str], marked: range | list[int]) -> Excerpt:
    info = table.info
    columns = list(dict.fromkeys([*naming_columns(table), *wanted]))[:MAX_COLUMNS]
    symbol = f", {info.arguments['symbol']}" if info.arguments.get("symbol") else ""
    return Excerpt(
        table=info.id,
        caption=f"{info.id}: {info.tool} ({info.provider}){symbol}, fetched {info.fetched_at:%Y-%m-%d %H:%M} UTC",
        columns=columns,
        marked_column=wanted[0] if marked else None,
        rows=[
            Row(number=row, cells=[_shown(table.value(row, name)) for name in columns], marked=row in marked)
            for row in sorted(set(numbers))
            if 0 <= row < table.rows.num_rows
        ],
        row_count=table.rows.num_rows,
    )


def _shown(value: Any) -> str:
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    if isinstance(value, int | float) and not isinstance(value, bool):
        # No separator in what may be a year.
        return f"{value:,.15g}" if abs(value) >= 10_000 else f"{value:.15g}"
    text = "" if value is None else str(value)
    return text[:CELL_CHARACTERS] + "…" * (len(text) > CELL_CHARACTERS)
