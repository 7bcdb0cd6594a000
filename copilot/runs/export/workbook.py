"""A run as a spreadsheet: the answer, its figures, its sources, and a sheet for each table."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.styles import Alignment, Font
from openpyxl.utils import get_column_letter

from copilot.answer import Answer
from copilot.evidence.formatting import statement
from copilot.evidence.sources import Cell, Formula, Given, Passage, Query, Series, Source
from copilot.evidence.tables import Table
from copilot.runs.log import CONTROLS
from copilot.runs.saved import SavedRun

# Excel's limits.
MAX_ROWS = 1_048_575  # below the header
MAX_CHARACTERS = 32_767
EXACT_INTEGERS = 10**15
CUT = " [cut here: a cell holds no more]"


def write(saved: SavedRun, answer: Answer, path: Path) -> None:
    tables = dict(saved.tables)  # read first, so that a damaged one leaves no half-made sheet behind
    book = Workbook(write_only=True)
    _sheet(book, "Answer", ["Question", answer.question], _answer(saved, answer), [16, 120], wrap=True)
    figures = (
        [
            figure.text,
            "yes" if figure.traced else "NO",
            figure.finding and figure.finding.value,
            figure.finding and statement(figure.finding),
            figure.source and _address(figure.source, tables),
        ]
        for figure in answer.figures
    )
    _sheet(book, "Figures", ["Figure", "Traced", "Value", "Finding", "Source"], figures, [20, 8, 20, 70, 70], wrap=True)
    sources = (
        [
            info.id,
            info.tool,
            info.provider,
            info.arguments or None,
            info.fetched_at,
            info.row_count,
            " ".join(info.notes),
        ]
        for info in (table.info for table in tables.values())
    )
    header = ["Sheet", "Tool", "Provider", "Arguments", "Fetched (UTC)", "Rows", "Notes"]
    _sheet(book, "Sources", header, sources, [8, 32, 14, 50, 20, 10, 60], wrap=True)
    for table in tables.values():
        widths = [min(max(len(name) + 2, 14), 40) for name in table.columns]
        for first in range(0, max(table.rows.num_rows, 1), MAX_ROWS):
            batches = table.rows.slice(first, MAX_ROWS).to_batches(max_chunksize=10_000)
            rows = (row for batch in batches for row in zip(*(part.to_pylist() for part in batch.columns), strict=True))
            _sheet(book, _title(table, first), table.columns, rows, widths)
    book.save(path)


def _answer(saved: SavedRun, answer: Answer) -> Iterator[list[Any]]:
    for number, text in enumerate(filter(None, answer.answer.splitlines())):
        yield [None if number else "Answer", text]
    yield from (["Open objection", text] for text in (answer.review.objections if answer.review else []))
    yield from (["Gap", gap] for gap in answer.gaps)
    yield from (["Source", str(source)] for source in answer.sources)
    yield from (["Status", answer.status], ["As of", str(saved.started.today)], ["Run", answer.run_id])


def _title(table: Table, row: int) -> str:
    """The name of the sheet that holds the row."""
    part = row // MAX_ROWS
    name = f"{table.id}{f'-{part + 1}' if part else ''} {'.'.join(table.info.tool.split('.')[-2:])}"
    return re.sub(r"[^\w .-]", "_", name)[:31]


def _address(source: Source, tables: Mapping[str, Table]) -> str:
    """The source in this workbook's own references."""

    def place(table: Table, row: int, column: str) -> str:
        letter = get_column_letter(table.columns.index(column) + 1)
        return f"'{_title(table, row)}'!{letter}{row % MAX_ROWS + 2}"

    match source:
        case Cell() | Passage():
            return place(tables[source.table], source.row, source.column)
        case Series():
            return " to ".join(
                place(tables[source.table], n, source.column) for n in (source.first_row, source.last_row)
            )
        case Query():
            return f"{source.column} in row {source.row + 1} of: {source.sql}"
        case Given():
            return f"“{source.quote}” in the question"
        case Formula():
            inputs = "; ".join(f"{name}: {_address(part, tables)}" for name, part in source.inputs.items())
            return f"{source.formula} ({inputs})"


def _sheet(
    book: Workbook, title: str, header: list[str], rows: Iterable[Sequence[Any]], widths: list[int], wrap: bool = False
) -> None:
    sheet = book.create_sheet(title)
    sheet.freeze_panes = "A2"
    for number, width in enumerate(widths, 1):
        sheet.column_dimensions[get_column_letter(number)].width = width

    def cell(value: Any, bold: bool = False) -> Any:
        value = _plain(value)
        if not isinstance(value, str):
            return value
        text = WriteOnlyCell(sheet, value)
        text.data_type = "s"  # else "=…" would be stored as a formula, and "#N/A" as an error
        if value.lstrip().startswith(("=", "+", "-", "@")):
            text.quotePrefix = True  # and it stays text when someone edits the cell
        if bold:
            text.font = Font(bold=True)
        if wrap:
            text.alignment = Alignment(wrap_text=True, vertical="top")
        return text

    sheet.append([cell(name, bold=True) for name in header])
    for row in rows:
        sheet.append([cell(value) for value in row])


def _plain(value: Any) -> Any:
    """What a cell can hold without changing it."""
    if isinstance(value, float | Decimal):
        return value if math.isfinite(value) else None
    if isinstance(value, date) and value.year >= 1900:
        return value.replace(tzinfo=None) if isinstance(value, datetime) else value
    if value is None or (isinstance(value, int) and abs(value) < EXACT_INTEGERS):
        return value
    text = CONTROLS.sub("", str(value))
    return text if len(text) <= MAX_CHARACTERS else text[: MAX_CHARACTERS - len(CUT)] + CUT
