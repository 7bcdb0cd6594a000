"""A file of questions or a watchlist, as people save them. Cells stay text, so 0700 and NA stay tickers."""

from __future__ import annotations

import csv
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from copilot.errors import UsageError
from copilot.material.files import Unreadable, check_size, decode
from copilot.material.grid import BLANKS, HEAD_ROWS, TOTAL
from copilot.material.grid import Row as Line
from copilot.material.spellings import EXACT
from copilot.material.table_readers import read_delimited, read_workbook

MAX_FILE_MB = 20
MAX_ROWS = 20_000
# The headers that are known, the most telling first.
QUESTION_HEADERS = ("question", "questions", "query", "queries", "prompt", "prompts")
COMPANY_HEADERS = (
    *("ticker", "tickers", "symbol", "symbols", "ticker symbol", "stock symbol"),
    *("company", "companies", "company name", "name", "stock", "stocks", "security", "watchlist"),
)
_LIST_MARK = re.compile(r"^(?:[-*•]|\d{1,5}[.)])\s+")
_TICKERS = re.compile(r"[A-Z0-9^][A-Z0-9.=:-]{0,14}(?:\s*[,;\t]\s*[A-Z0-9^][A-Z0-9.=:-]{0,14})+[,;]?")


@dataclass(frozen=True)
class Entry:
    text: str
    id: str = ""  # the user's own, from a column of that name
    fault: str = ""  # why this one cannot be used; the others can


def read_entries(path: Path, *, companies: bool, column: str | None = None) -> list[Entry]:
    headers = (_plain(column),) if column else COMPANY_HEADERS if companies else QUESTION_HEADERS
    try:
        check_size(path, MAX_FILE_MB)
        entries = list(islice(_entries(path, headers, companies, demanded=bool(column)), MAX_ROWS + 1))
        if not entries:
            raise Unreadable(f"holds no {'company' if companies else 'question'}. Write one on each line")
        if len(entries) > MAX_ROWS:
            raise Unreadable(f"has more than {MAX_ROWS:,} rows, which is the limit. Split it")
    except Unreadable as error:
        raise UsageError(f"{path} {error}.") from None
    except RecursionError:
        raise UsageError(f"{path} is nested too deeply. Write a flat list, or one object on each line.") from None
    return entries


def _entries(path: Path, headers: tuple[str, ...], companies: bool, demanded: bool) -> Iterable[Entry]:
    ending = path.suffix.lower()
    if ending in (".jsonl", ".ndjson", ".json"):
        return _json_entries(decode(path.read_bytes())[0], headers)
    is_table = ending in (".csv", ".tsv", ".xlsx", ".xlsm", ".parquet")
    sheets = [[line for line in sheet if any(line[1])] for sheet in _sheets(path, ending, is_table)]
    for lines in sheets:
        for at, (_, cells) in enumerate(lines[:HEAD_ROWS]):
            names = [_plain(cell) for cell in cells]
            place = next((names.index(header) for header in headers if header in names), None)
            if place is not None and _is_header(lines, at):
                if len(names) == 1 and ending not in (".xlsx", ".xlsm", ".parquet"):
                    # With one column, commas are part of the text, whether or not it is quoted.
                    return _one_a_line(_text_lines(path)[lines[at][0] :], companies, cells[0])
                return _under_header(lines[at:], place)
    if not demanded and not is_table:
        entries = list(_one_a_line(_text_lines(path), companies))
    else:
        lines = next(filter(None, sheets), [])
        filled = [[cell for cell in cells if cell] for _, cells in lines]
        # One bare word is no question, so it heads a column of something else.
        headed = not companies and lines and filled[0][0].isidentifier() and _plain(filled[0][0]) not in COMPANY_HEADERS
        if lines and (demanded or headed or any(len(cells) > 1 for cells in filled)):
            widest = max(filled[:HEAD_ROWS], key=len)
            first = ", ".join(widest)[:200]
            raise Unreadable(
                f'has no column headed "{headers[0]}" (found: {first}). Add that header, or name another with --column'
                + ("" if companies else ". For a watchlist, give --question, --reports or --sheet")
            )
        entries = [Entry(cells[0]) for cells in filled if not cells[0].startswith("#")]
    if not companies and entries and _plain(entries[0].text) in COMPANY_HEADERS:
        raise Unreadable("is a watchlist. Say what to do for each company, with --question, --reports or --sheet")
    return entries


def _is_header(lines: list[Line], at: int) -> bool:
    """A title such as "Watchlist" stands alone above a wider row, or above the real header."""
    cells, below = lines[at][1], lines[at + 1][1] if at + 1 < len(lines) else []
    known = {_plain(cell) for cell in below} & {*QUESTION_HEADERS, *COMPANY_HEADERS}
    return sum(map(bool, cells)) > 1 or not known


def _sheets(path: Path, ending: str, is_table: bool) -> Iterator[list[Line]]:
    if ending == ".parquet":
        from copilot.material.tables import read_tables

        table = read_tables(path)[0].rows
        rows = [table.column_names, *(row.values() for row in table.to_pylist())]
        yield _cleaned(enumerate(["" if cell is None else str(cell) for cell in row] for row in rows))
    elif ending in (".xlsx", ".xlsm"):
        try:
            yield from (_cleaned(lines) for _, lines, _ in read_workbook(path) if lines)
        except (Unreadable, OSError):
            raise
        except Exception as error:  # it may fail in the zip, XML or style layer, each in its own way
            raise Unreadable(f"is a damaged workbook ({type(error).__name__}). Save it again as xlsx") from error
    else:
        try:
            yield _cleaned(read_delimited(path)[0])
        except Unreadable:
            if is_table:  # plain text owes nothing to the rules of CSV
                raise


def _cleaned(lines: Iterable[Line]) -> list[Line]:
    return [(number, [cell.replace(EXACT, "").strip(BLANKS) for cell in cells]) for number, cells in lines]


def _under_header(lines: list[Line], place: int) -> Iterator[Entry]:
    (_, header), *body = lines
    names = [_plain(cell) for cell in header]
    width = sum(map(bool, header))
    while len(body) > 1 and _is_footer(body[-1], body[-2], width):
        body.pop()
    for number, cells in body:
        if cells == header or next(filter(None, cells)).startswith("# "):
            continue
        cells += [""] * (len(header) - len(cells))
        fault = ""
        if any(cells[len(header) :]):
            fault = f"Line {number} has more cells than the header. Put quotes around a text that holds a comma."
        elif not cells[place]:
            fault = f"Line {number} has nothing under {header[place]}."
        yield Entry(cells[place], cells[names.index("id")] if "id" in names else "", fault)


def _is_footer(line: Line, above: Line, width: int) -> bool:
    filled = [cell for cell in line[1] if cell]
    apart = line[0] > above[0] + 1 or sum(map(bool, above[1])) == 1
    remark = len(filled) == 1 < width and apart and " " in filled[0] and not filled[0].endswith("?")
    return remark or bool(TOTAL.fullmatch(filled[0]) and filled[0].upper() != "SUM")  # that may be a ticker


def _text_lines(path: Path) -> list[str]:
    return decode(path.read_bytes())[0].split("\n")


def _one_a_line(lines: list[str], companies: bool, header: str = "") -> Iterator[Entry]:
    remaining = (line.strip(BLANKS) for line in lines)
    for text in remaining:
        if header and text.startswith('"'):
            while text.count('"') % 2 and (more := next(remaining, None)) is not None:
                text += f"\n{more}"
        if re.fullmatch(r'"(?:[^"]|"")*"', text):
            text = next(csv.reader([text]))[0].strip(BLANKS)
        if not text or text.startswith("#") or text == header:
            continue
        text = _LIST_MARK.sub("", text)
        several = companies and _TICKERS.fullmatch(text)
        yield from (Entry(part) for part in (re.split(r"\s*[,;\t]\s*", text) if several else [text]) if part)


def _json_entries(text: str, headers: tuple[str, ...]) -> Iterator[Entry]:
    try:
        whole = json.loads(text)
        lines = [json.dumps(item) for item in (whole if isinstance(whole, list) else [whole])]
    except ValueError:
        if text.lstrip().startswith("["):
            raise Unreadable("is not valid JSON. Mend it, or write one object on each line") from None
        lines = text.split("\n")
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            item = json.loads(line)
        except ValueError:
            yield Entry(line, fault=f"Line {number} is not valid JSON.")
            continue
        fields = {_plain(key): value for key, value in item.items()} if isinstance(item, dict) else {headers[0]: item}
        value = next((fields[header] for header in headers if header in fields), None)
        label = str(fields.get("id", ""))
        if isinstance(value, str):
            yield Entry(value.strip(BLANKS), label)
        else:
            yield Entry(line, label, f'Line {number} has no text under "{headers[0]}".')


def _plain(header: str) -> str:
    return " ".join(re.sub(r"[\W_]+", " ", header.replace("(s)", "")).lower().split())
