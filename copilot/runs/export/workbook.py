"""A run as a spreadsheet whose results are formulas over its assumptions and its data."""

import io
import math
import re
from pathlib import Path

from xlsxwriter import Workbook
from xlsxwriter.exceptions import FileCreateError

from copilot.answer import Answer
from copilot.evidence.formatting import statement
from copilot.runs.export.cell_formulas import VALUE_COLUMN, WORKINGS, Formulas, Place, address
from copilot.runs.export.charts import pictures
from copilot.runs.export.contents import Contents, Held
from copilot.runs.export.explanation import where
from copilot.runs.export.model import Model, put_result
from copilot.runs.export.private import HOLDS
from copilot.runs.export.sheets import BOLD, QUIET, VALUE, WRAPPED, Book, Sheet, number_format
from copilot.runs.saved import SavedRun, doubt_about
from copilot.worksheet.lineage import Cells

CHANGED = (
    "An assumption has been changed. This text is still that of the run; the new figures are on Model and Figures."
)


def write(saved: SavedRun, answer: Answer, path: Path) -> None:
    contents = Contents(saved, answer, whole=True)
    places = {
        (name, column, number): Place(_title(held), row, place)
        for name, held in contents.tables.items()
        for place, column in enumerate(held.rows.column_names, 1)
        for row, number in enumerate(held.numbers, 1)
    }
    formulas = Formulas(contents, places)
    try:
        with Workbook(path, {"in_memory": True}) as file:
            book = Book(file, contents.discreet)
            _answer(Sheet(book, "Answer", [16, 120]), saved, contents, formulas)
            model = Sheet(book, "Model", [60] + [18] * 15) if contents.lines else None
            figures = ["Figure", "Traced", "Value", "Finding", "Source", "Note"]
            _figures(Sheet(book, "Figures", [20, 8, 20, 70, 50, 50], figures), contents, formulas)
            workings = Sheet(book, WORKINGS, [28, 34, 22, 100], ["Name", "Of", "Value", "What it is"])
            _sources(book, contents)
            for held in contents.tables.values():
                _table(book, held, saved, contents)
            if model:
                model.cells.set_landscape()
                model.cells.fit_to_pages(1, 0)
                Model(model, contents, formulas).write()
                model.cells.activate() if contents.assumed else None
            _workings(workings, formulas)  # last, since any formula may add to them
    except FileCreateError as error:
        raise error.args[0] from None


def _answer(sheet: Sheet, saved: SavedRun, contents: Contents, formulas: Formulas) -> None:
    answer = contents.answer
    sheet.append(["Question", answer.question], BOLD | WRAPPED)
    if formulas.names:
        warning = f'=IF({formulas.unchanged(formulas.names)},"","{CHANGED}")'
        sheet.cells.write_formula(sheet.row, 1, warning, sheet.book.format(BOLD | {"font_color": "#C00000"}), "")
        sheet.row += 1
    parts: dict[str, list[str]] = {
        "Answer": [text for text in answer.answer.splitlines() if text],
        "Open objections": answer.review.objections if answer.review else [],
        "Gaps": answer.gaps,
        "Worksheet": answer.worksheet.splitlines(),
        "Sources": list(dict.fromkeys(map(str, answer.sources))),
        **{"Status": [answer.status], "As of": [str(saved.started.today)], "Run": [answer.run_id], "Contents": [HOLDS]},
    }
    for heading, lines in parts.items():
        for number, text in enumerate(lines):
            sheet.append([None if number else heading, text], WRAPPED)
    for picture in () if contents.lines else pictures(answer, saved.folder).values():
        sheet.cells.insert_image(sheet.row + 1, 1, "chart.png", {"image_data": io.BytesIO(picture)})
        sheet.row += 30


def _figures(sheet: Sheet, contents: Contents, formulas: Formulas) -> None:
    for figure, result in zip(contents.answer.figures, contents.figures, strict=True):
        note = put_result(sheet, 2, result, formulas) if result else ""
        note += f" {doubt_about(figure)}"
        place = formulas.place(result.node) if result and contents.workings.cell(result.node) else None
        source = (getattr(figure.source, "sql", "") or where(figure.source)) if figure.source else None
        cited = " ".join(filter(None, [address(place, ""), getattr(figure.source, "location", "")])) if place else ""
        said = figure.finding and statement(figure.finding)
        traced = "yes" if figure.traced else "NO"
        sheet.append([figure.text, traced, None, said, cited or source, note.strip()], WRAPPED)


def _workings(sheet: Sheet, formulas: Formulas) -> None:
    for entry in formulas.entries:
        style = number_format(entry.value) | (VALUE if entry.is_value else {})
        sheet.put(VALUE_COLUMN, entry.value, style, entry.formula)
        sheet.put(3, "A value, which Excel cannot work out: " * entry.is_value + entry.words, QUIET)
        sheet.append([entry.name, entry.caption])


def _sources(book: Book, contents: Contents) -> None:
    header = ["Sheet", "Tool", "Provider", "Arguments", "Fetched (UTC)", "Rows here", "Rows fetched", "Notes"]
    sheet = Sheet(book, "Sources", [28, 32, 14, 50, 20, 10, 13, 60], header)
    for held in contents.tables.values():
        info, counts = held.info, [len(held.numbers), held.info.row_count]
        call = [info.tool, info.provider, info.arguments or None, info.fetched_at]
        sheet.append([_title(held), *call, *counts, " ".join(info.notes)], WRAPPED)


def _table(book: Book, held: Held, saved: SavedRun, contents: Contents) -> None:
    names, table = held.rows.column_names, saved.tables[held.info.id]
    sheet = Sheet(book, _title(held), [8] + [min(max(len(name) + 2, 18), 40) for name in names], ["row", *names])
    for number, row in zip(held.numbers, held.rows.to_pylist(), strict=True):
        for column, (name, cell) in enumerate(row.items(), 1):
            # A vendor's number may come as text, which Excel's SUM would pass over.
            if (
                isinstance(cell, str)
                and (table.id, name) in contents.workings.numeric
                and cell == table.value(number, name)
            ):
                value = contents.workings.number((Cells(table, name), number))
                cell = value if math.isfinite(value) else cell
            large = isinstance(cell, int | float) and abs(cell) >= 1e6
            sheet.put(column, cell, {"num_format": "#,##0"} if large else None)
        sheet.append([number], QUIET)


def _title(held: Held) -> str:
    return re.sub(r"[^\w .-]", "_", f"{held.info.id} {'.'.join(held.info.tool.split('.')[-2:])}")[:31]
