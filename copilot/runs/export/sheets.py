"""Writing cells. Text stays text, whatever it begins with."""

import math
from collections.abc import Sequence
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

from xlsxwriter import Workbook

from copilot.evidence.findings import Unit
from copilot.evidence.formatting import SYMBOLS
from copilot.runs.export.private import Discreet
from copilot.runs.log import CONTROLS

MAX_CHARACTERS = 32_767
EXACT_INTEGERS = 10**15
CUT = " [cut here: a cell holds no more]"
Style = dict[str, Any]
BOLD: Style = {"bold": True}
HEADER: Style = {"bold": True, "bottom": 1, "bg_color": "#F2F2F2"}
QUIET: Style = {"font_color": "#666666"}
WRAPPED: Style = {"text_wrap": True, "valign": "top"}
INPUT: Style = {"font_color": "#0000FF", "bg_color": "#FFF9DB", "border": 1, "border_color": "#BBBBBB"}
VALUE: Style = {"italic": True, "bg_color": "#E7E6E6"}  # what Excel does not work out
FORMATS: dict[Unit, str] = {
    **{"fraction": "0.00%", "points": "0.00%", "percent": '0.00"%"', "ratio": "#,##0.00", "count": "#,##0"},
    **{"basis_points": '#,##0.0" bp"', "days": '#,##0.0" days"', "truth": '"yes";"yes";"no"'},
}


def number_format(value: Any, unit: Unit = "raw", currency: str = "") -> Style:
    size = abs(value) if isinstance(value, float) else 0
    if unit in ("money", "price"):
        digits = '#,##0.00,,," bn"' if size >= 1e9 else '#,##0.00,," m"' if size >= 1e6 else "#,##0.00"
        code = f'" {currency}"' if currency.isalpha() else ""
        return {"num_format": f'"{SYMBOLS[currency]}"{digits}' if currency in SYMBOLS else digits + code}
    if unit in FORMATS and not (unit == "count" and size % 1):
        return {"num_format": FORMATS[unit]}
    return {"num_format": "#,##0" if size >= 10_000 else "0.0000" if size % 1 else "General"}


class Book:
    def __init__(self, file: Workbook, discreet: Discreet) -> None:
        self.file, self.discreet = file, discreet
        self._formats: dict[str, Any] = {}

    def format(self, style: Style) -> Any:
        if (key := repr(style)) not in self._formats:
            self._formats[key] = self.file.add_format(style)
        return self._formats[key]


class Sheet:
    def __init__(self, book: Book, name: str, widths: Sequence[float] = (), header: Sequence[str] = ()) -> None:
        self.book, self.name, self.cells, self.row = book, name, book.file.add_worksheet(name), 0
        for column, width in enumerate(widths):
            self.cells.set_column(column, column, width)
        if header:
            self.append(header, HEADER)
            self.cells.freeze_panes(1, 0)

    def append(self, values: Sequence[Any], style: Style | None = None) -> None:
        for column, value in enumerate(values):
            self.put(column, value, style)
        self.row += 1

    def put(self, column: int, value: Any, style: Style | None = None, formula: str = "") -> None:
        """In the present row. A formula comes with the value that it gives, for programs that do not calculate."""
        value, style = _plain(value), style or {}
        if formula:
            self.cells.write_formula(self.row, column, formula, self.book.format(style), value)
        elif isinstance(value, str):
            # With the prefix it also stays text when someone edits the cell.
            style = style | {"quote_prefix": True} if value.lstrip().startswith(("=", "+", "-", "@")) else style
            text = CONTROLS.sub("", self.book.discreet.text(value))
            text = text if len(text) <= MAX_CHARACTERS else text[: MAX_CHARACTERS - len(CUT)] + CUT
            # The library would take such a text for markup of its own.
            text = text + " " * (text.startswith("<r>") and text.endswith("</r>"))
            self.cells.write_string(self.row, column, text, self.book.format(style))
        elif isinstance(value, date):
            timed = isinstance(value, datetime) and value.time() != time()
            style = style | {"num_format": "yyyy-mm-dd" + " hh:mm" * timed}
            self.cells.write_datetime(self.row, column, value, self.book.format(style))
        elif value is not None:
            self.cells.write(self.row, column, value, self.book.format(style))


def _plain(value: Any) -> Any:
    """What a cell can hold without changing it."""
    if isinstance(value, float | Decimal):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, date) and value.year > 1900:
        return value.replace(tzinfo=None) if isinstance(value, datetime) else value
    if value is None or (isinstance(value, int) and abs(value) < EXACT_INTEGERS):
        return value
    return str(value) or None
