"""The rows of a delimited text file or a workbook, as text."""

from __future__ import annotations

import csv
import io
import re
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, suppress
from datetime import date
from decimal import Decimal
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

from copilot.material.files import Unreadable, check_unpacked_size, decode
from copilot.material.grid import HEAD_ROWS, MAX_COLUMNS, MAX_ROWS, Row
from copilot.material.spellings import CURRENCY, EXACT

MAX_UNPACKED_MB = 250
DELIMITERS = "\t;|,"  # on a tie the first wins: commas also stand inside numbers and names
SAMPLE_CHARACTERS = 2**18
OLD_WORKBOOK = b"\xd0\xcf\x11\xe0"
OTHER_FORMATS = {b"PK\x03\x04": "a workbook", OLD_WORKBOOK: "an old Excel workbook", b"%PDF-": "a PDF"}

_DECLARED = re.compile(r'"?sep=(.)"?[,;\t]*\n', re.IGNORECASE)
_MERGED = re.compile(rb'<mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
_UNCALCULATED = re.compile(rb'<c r="(\w+)"(?![^>]*t="str")[^>]*><f[^>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>')


def read_delimited(path: Path) -> tuple[Iterator[Row], str, list[str]]:
    """The rows, their delimiter, and notes."""
    data = path.read_bytes()
    for start, kind in OTHER_FORMATS.items():
        if data.startswith(start):
            raise Unreadable(f"is really {kind}. Save it as CSV or xlsx, under that extension")
    text, encoding = decode(data)
    if text.count("\n") > MAX_ROWS + HEAD_ROWS:
        raise Unreadable(f"has more than {MAX_ROWS:,} rows, which is the limit. Split it")
    if re.match(r'\s*(<[!?a-zA-Z][^,;\t]*>\s*[<\n]|\[?\s*\{\s*")', text[:500]):
        raise Unreadable("holds HTML, XML or JSON, not a delimited table. Save it as CSV")
    if text.startswith("```"):  # copied from a chat
        text = re.sub(r"\A```\w*|```\s*\Z", "", text)
    if declared := _DECLARED.match(text):
        text, delimiter = text[declared.end() - 1 :], declared[1]
    else:
        sample = text[:SAMPLE_CHARACTERS]
        delimiter = max(DELIMITERS, key=lambda candidate: _regularity(sample, candidate))
        if not _regularity(sample, delimiter):
            delimiter = ","
    if '" ' in text:  # columns lined up with spaces
        text = re.sub(rf'(?<![{re.escape(delimiter)}\n])" +(?=[{re.escape(delimiter)}\n])', '"', text)
    guessed = not encoding.startswith("utf") and encoding != "cp1252"
    notes = [f"It is not in UTF-8 and was read as {encoding}. If names look wrong, save it as UTF-8."] * guessed
    return _rows(text.encode(), delimiter), delimiter, notes


def _regularity(sample: str, delimiter: str) -> int:
    """How many rows this delimiter cuts into the same number of cells."""
    widths: Counter[int] = Counter()
    with suppress(csv.Error):
        for cells in islice(csv.reader(io.StringIO(sample), delimiter=delimiter, skipinitialspace=True), HEAD_ROWS):
            widths[len(cells)] += 1
    several = [count for width, count in widths.items() if width > 1]
    return max(several, default=0) + sum(several)


def _rows(data: bytes, delimiter: str) -> Iterator[Row]:
    lines = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", newline="")
    # Excel keeps leading zeros by writing ="007".
    unwrapped = (re.sub(r'"=""([^"]*)"""|=(?="[^"]*")', r"\1", line) if '="' in line else line for line in lines)
    reader = csv.reader(unwrapped, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            raise Unreadable(
                f"has a cell of over {csv.field_size_limit():,} characters on line {line}. Look for an open quote"
            ) from None
        raise Unreadable(
            f"has a quote on line {line} that is not closed where its cell ends. Close it, and double any quote inside"
        ) from None


def read_workbook(path: Path) -> Iterator[tuple[str, Iterator[Row] | None, list[str]]]:
    """Each sheet's name, rows and notes. A hidden sheet has no rows."""
    with path.open("rb") as file:
        old = file.read(len(OLD_WORKBOOK)) == OLD_WORKBOOK and path.suffix.lower() == ".xls"
    return _old_sheets(path) if old else _sheets(path)


def _old_sheets(path: Path) -> Iterator[tuple[str, Iterator[Row] | None, list[str]]]:
    import xlrd

    def text(cell: Any) -> str:
        value = cell.value
        if cell.ctype == xlrd.XL_CELL_DATE:
            value = xlrd.xldate_as_datetime(value, book.datemode)
        elif cell.ctype == xlrd.XL_CELL_BOOLEAN:
            value = bool(value)
        elif cell.ctype == xlrd.XL_CELL_ERROR:
            value = xlrd.error_text_from_code[value]
        elif cell.ctype == xlrd.XL_CELL_NUMBER and value.is_integer():
            value = int(value)
        shown_as = book.format_map.get(book.xf_list[cell.xf_index].format_key)
        return _cell_text(value, shown_as.format_str if shown_as else "")

    with xlrd.open_workbook(path, formatting_info=True, logfile=io.StringIO()) as book:
        for sheet in book.sheets():
            merged = [(left, top + 1, bottom) for top, bottom, left, right in sheet.merged_cells if right == left + 1]
            rows = ([text(cell) for cell in row] for row in sheet.get_rows())
            yield sheet.name, None if sheet.visibility else _sheet_rows(rows, merged), []


def _sheets(path: Path) -> Iterator[tuple[str, Iterator[Row] | None, list[str]]]:
    import openpyxl

    check_unpacked_size(path, MAX_UNPACKED_MB)
    with path.open("rb") as file:
        with warnings.catch_warnings(action="ignore"):  # of styles and extensions that don't matter here
            book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
        with closing(book):
            for sheet in book.worksheets:
                if sheet.sheet_state != "visible":
                    yield sheet.title, None, []
                else:
                    merged, notes = _unseen_by_openpyxl(sheet)
                    sheet.reset_dimensions()  # some programs state them wrongly
                    rows = ([_cell_text(c.value, c.number_format or "") for c in row] for row in sheet.iter_rows())
                    yield sheet.title, _sheet_rows(rows, merged), notes


def _unseen_by_openpyxl(sheet: Any) -> tuple[list[tuple[int, int, int]], list[str]]:
    """Cells merged downwards (column, first row, last row), and formulas that were saved without their results."""
    from openpyxl.utils import range_boundaries

    with sheet._get_source() as source:
        xml = source.read()
    ranges = (range_boundaries(found.decode()) for found in _MERGED.findall(xml))
    merged = [(left - 1, top, bottom) for left, top, right, bottom in ranges if left == right]
    formula = _UNCALCULATED.search(xml) if b"<f" in xml else None
    if not formula:
        return merged, []
    return merged, [
        f"The formula in {formula[1].decode()} was saved without its result, and such cells count as empty. "
        "Open the workbook in a spreadsheet program and save it again."
    ]


def _sheet_rows(rows: Iterator[list[str]], merged: list[tuple[int, int, int]]) -> Iterator[Row]:
    starts: dict[int, list[tuple[int, int]]] = {}
    for column, top, bottom in merged:
        starts.setdefault(top, []).append((column, bottom))
    carried: dict[int, tuple[int, str]] = {}
    seen_numbers = False
    for number, cells in enumerate(rows, 1):
        while len(cells) > MAX_COLUMNS and not cells[-1]:
            cells.pop()
        # A label merged over several rows of data belongs to each. An amount doesn't: it would be counted twice.
        seen_numbers = seen_numbers or any(cell.startswith(EXACT) for cell in cells)
        for column, (bottom, label) in carried.items():
            if number <= bottom and column < len(cells):
                cells[column] = label
        for column, bottom in starts.get(number, []):
            if seen_numbers and column < len(cells) and not cells[column].startswith(EXACT):
                carried[column] = bottom, cells[column]
        yield number, cells


def _cell_text(value: Any, number_format: str) -> str:
    if value is None:
        return ""
    if isinstance(value, date):
        return value.isoformat().removesuffix("T00:00:00")
    if isinstance(value, bool) or not isinstance(value, int | float):
        return str(value)
    sign = _sign_in(number_format)
    if sign == "%":
        return f"{EXACT}{Decimal(repr(value)).scaleb(2):f}%"
    if re.fullmatch("00+", number_format) and value == int(value):
        return str(int(value)).zfill(len(number_format))
    return f"{EXACT}{sign}{value!r}"


@lru_cache(maxsize=256)
def _sign_in(number_format: str) -> str:
    """The percent or currency sign that a cell is shown with."""
    if "%" in re.sub(r'"[^"]*"|\\.|_.', "", number_format):  # a quoted one doesn't multiply by a hundred
        return "%"
    shown = re.sub(r"\[\$([^-\]]*)[^\]]*\]|\[[^\]]*\]|_.", r"\1", number_format)
    found = re.search(CURRENCY, re.sub(r'["\\]', "", shown))
    return found[0] if found else ""
