"""A document's figures as values, so that the model picks cells and code calculates."""

from typing import Any

from copilot.evidence.findings import Unit
from copilot.evidence.sources import Passage
from copilot.evidence.tables import Table
from copilot.worksheet.evaluate import Scope
from copilot.worksheet.faults import Fault
from copilot.worksheet.functions.text import GROUP, fetch
from copilot.worksheet.lineage import Stated, ranges_of
from copilot.worksheet.registry import function
from copilot.worksheet.values import Display, Value, frame

UNITS: dict[str, Unit] = {"money": "money", "per_share": "price", "shares": "count", "fraction": "fraction"}
LONGEST_TITLE = 70  # a longer one is the sentence that leads to a table


@function(GROUP, core=False)
async def cell(scope: Scope, row: Any, column: Any = "", table: Any = "") -> Value:
    """A document's figure, by its row's label and its year, years or column; or as printed, or by its handle."""
    if not all(isinstance(part, str | int | float) for part in (row, column)):
        raise Fault('a row and a column are quoted text, as in cell("Net sales", "2021") or "2019..2021"')
    where = {"table": table} if isinstance(table, str) else {"table": "", "filing": _filing_of(scope, table)}
    return _value(await fetch(scope, "docs.cell", {"row": str(row), "column": str(column), **where}))


def _filing_of(scope: Scope, passages: Any) -> Any:
    parts = [part for part in passages.parts if isinstance(part, Value)] if isinstance(passages, Display) else []
    tables = {source.table for part in parts for source in ranges_of(part.rows) if isinstance(source, Passage)}
    if len(tables) != 1:
        raise Fault("table is a table's handle, a document's name, or one company's filing(…)")
    return scope.feed.tables[tables.pop()].info.arguments.get("filing")


def _value(table: Table) -> Value:
    cells = table.rows.to_pylist()
    sources = [
        table.cell(number, "value").model_copy(update={"location": _location(each)})
        for number, each in enumerate(cells)
    ]
    chosen = [number for number, each in enumerate(cells) if each["chosen"]]
    first, company = cells[chosen[0]], table.info.arguments.get("filing") or {}
    rows = frame(
        table.values("value"),
        Stated(sources),
        entity=company.get("symbol", ""),
        name=company.get("name", ""),
        currency=table.values("currency"),
        period=table.values("of_year"),
        date=[each["ends"] or f"{each['of_year']}-12-31" for each in cells] if first["of_year"] else None,
    )
    title = first["title"] * (len(first["title"]) <= LONGEST_TITLE and not first["title"].endswith("."))
    note = f"Read from {', '.join(filter(None, [_page(first), title.rstrip('.:')]))}."
    value = Value(rows, first["label"], UNITS.get(first["unit"], "raw")).noting(notes=[note, *table.info.notes])
    if not first["of_year"]:
        return value.but(moment=f"under “{first['column']}”" * bool(first["column"]))
    whole = value.but(by=("period",), grain="year", fiscal=True)
    years = [cells[number]["of_year"] for number in chosen]
    span = {"during": f"from FY{years[0]} to FY{years[-1]}"} if len(years) > 1 else {"by": ()}
    return whole.taking(chosen, whole=lambda: whole, **span)


def _page(each: dict[str, Any]) -> str:
    return str(each["document"]) + f", page {each['page']}" * bool(each["page"])


def _location(each: dict[str, Any]) -> str:
    if each["handle"].partition(".")[2].isdigit():
        return f"{_page(each)}, “{' '.join(each['row'].split())}”"
    return f"{_page(each)}, row “{each['row']}”" + f", column “{each['column']}”" * bool(each["column"])
