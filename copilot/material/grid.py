"""Finding the table among a sheet's rows: its header, and what stands above and below the data."""

from __future__ import annotations

import re
from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice, pairwise

import pyarrow as pa
import pyarrow.compute as pc

from copilot.material.files import Unreadable
from copilot.material.headers import SCALED, currency_in
from copilot.material.spellings import CURRENCIES, EXACT, is_missing, read_amount, read_moment

Row = tuple[int, list[str]]  # its line in the file, and its cells

MAX_ROWS = 5_000_000
MAX_COLUMNS = 1_000
HEAD_ROWS = 100  # the header is looked for among these
FOOT_ROWS = 30
BATCH_ROWS = 20_000
BLANKS = " \t\n\xa0\u202f\u200b\u3000"
# SUM in capitals is a ticker.
TOTAL = re.compile(
    r"(?i)((grand|account|portfolio|overall) )?(totals?|(?-i:Sum)|summe|gesamt(summe)?|totale|totaal|合計|合计|итого)"
    r"( (general|général|portfolio))? ?:?"
)
SUBTOTAL = r"(?i)^(sub-? ?total|zwischensumme|sous-total)\b"
TERM = re.compile(r"\d{1,2}[MTB]")  # 3M is three months, or a company
YEAR = re.compile(rf"{EXACT}?(19|20)\d\d")


class NoTable(Unreadable):
    """There are no rows of data under a header."""


@dataclass
class Grid:
    """A table whose cells are still text."""

    headers: list[str]
    columns: list[pa.Array]  # an empty cell is null
    lines: Sequence[int]
    line_word: str = "line"
    title: str = ""
    notes: list[str] = field(default_factory=list)

    def cells(self, row: int) -> list[str]:
        return [column[row].as_py() or "" for column in self.columns]

    def place(self, row: int) -> str:
        return f"{self.line_word} {self.lines[row]}"


def shown(cells: list[str], limit: int = 200) -> str:
    text = " ".join(" ".join(cells).replace(EXACT, "").split())
    return text if len(text) <= limit else text[:limit] + "…"


def find_table(rows: Iterator[Row], *, delimiter: str | None) -> Grid:
    """`delimiter` is None for a spreadsheet, where a cell cannot slip into its neighbour's column."""
    word = "line" if delimiter else "row"
    rows = (row for row in rows if "".join(row[1]).strip(BLANKS))
    head = [(line, [cell.strip(BLANKS) for cell in cells]) for line, cells in islice(rows, HEAD_ROWS)]
    if not head:
        raise NoTable("is empty")
    at = _header_row(head, word)
    headers, first = _headers(head, at)
    if len(headers) > MAX_COLUMNS:
        raise Unreadable(f"has {len(headers):,} columns, and the limit is {MAX_COLUMNS:,}. Remove some")
    grid = Grid(headers, [], [], word, title=shown([cell for _, cells in head[:at] for cell in cells]))
    # A title is worth repeating in an answer only where it dates or scales the figures.
    if re.search(r"(?i)\d|thousand|illion|\b(?:[kmb]|mn|bn)\b", grid.title):
        grid.notes.append(f"Above the header it says: {grid.title}")
    if first > at + 1:
        grid.notes.append(f"{word.capitalize()} {head[at + 1][0]} is read as part of the header.")
    _fill(grid, chain(head[first:], rows), head[at][1], delimiter)
    _drop_foot(grid)
    _drop_subtotals(grid)
    _refuse_second_table(grid)
    if not grid.lines:
        raise NoTable(f"has a header on {word} {head[at][0]} and no rows under it")
    used = [
        place for place, column in enumerate(grid.columns) if grid.headers[place] or column.null_count < len(column)
    ]
    grid.headers, grid.columns = [grid.headers[place] for place in used], [grid.columns[place] for place in used]
    return grid


def _extent(cells: list[str]) -> int:
    return max((place for place, cell in enumerate(cells, 1) if cell), default=0)


def _filled(cells: list[str]) -> int:
    return sum(map(bool, cells))


def _kind(cell: str) -> str:
    if not cell or is_missing(cell):
        return ""
    return "date" if read_moment(cell) else "number" if read_amount(cell) and not TERM.fullmatch(cell) else "text"


def _is_data(cells: list[str], below: list[str]) -> bool:
    """Whether a row has numbers and dates where the next one has. Years can head columns of amounts."""
    pairs = [(a, b) for a, b in zip(cells, below, strict=False) if _kind(b) in ("date", "number") and _kind(a)]
    return bool(pairs) and all(_kind(a) == _kind(b) and (not YEAR.fullmatch(a) or YEAR.fullmatch(b)) for a, b in pairs)


def _header_row(head: list[Row], word: str) -> int:
    """The first row that is as wide as the table. Titles and lines such as "Account: 12" are narrower."""
    rows = [cells for _, cells in head]
    extents = Counter(_extent(cells) for cells in rows if _filled(cells) > 1)
    if extents.total() <= 1 and _filled(rows[0]) == 1 and not any(_filled(cells) > 1 for cells in rows[-2:]):
        extents.clear()
    width = max(extents, key=lambda extent: (extents[extent], extent), default=0)
    usual = max((_filled(cells) for cells in rows if _extent(cells) == width), default=1)
    for at, cells in enumerate(rows):
        opening = next(filter(None, cells))
        below = rows[at + 1] if at + 1 < len(rows) else []
        remark = (opening.endswith(":") and _filled(cells) <= 2) or (opening[0] == "#" and not _any_value(below))
        # A line that a gap sets apart from a row of labels is a title, however wide.
        apart = at + 2 < len(rows) and head[at + 1][0] > head[at][0] + 1 and head[at + 2][0] == head[at + 1][0] + 1
        apart = apart and _filled(below) >= usual and not _any_value(below) and (not width or _any_value(rows[at + 2]))
        if _extent(cells) < width or _filled(cells) < min(usual, max(usual / 2, 1)) or apart:
            continue
        if remark and opening != "#" and at + 2 < len(rows):
            continue
        if _filled(cells) == 1 < usual and _extent(cells) > 2:
            continue
        if not _is_data(cells, below):
            return at
        if at and not _any_value(rows[at - 1]) and (_filled(rows[at - 1]) > 1 or width <= 2):
            return at - 1
        raise NoTable(
            f'has no header: {word} {head[at][0]} ("{shown(cells, 60)}") already holds data. '
            "Add a first row that names each column in words"
        )
    return 0


def _any_value(cells: list[str]) -> bool:
    return any(_kind(cell) in ("date", "number") and not YEAR.fullmatch(cell) for cell in cells)


def _headers(head: list[Row], at: int) -> tuple[list[str], int]:
    """The headers, and where the data starts. A row of units, or of parts of merged headers, belongs to them."""
    top = [shown([cell]) for cell in head[at][1]]
    if at + 2 >= len(head) or _any_value(second := head[at + 1][1]) or not _any_value(head[at + 2][1]):
        return top, at + 1
    if not second[0] and not any(map(_kind, second)):  # dashes, for "no unit"
        return top, at + 2
    over_values = [a for a, b in zip(second, head[at + 2][1], strict=False) if _kind(b) in ("date", "number")]
    units = all(len(a) < 20 and ("%" in a or currency_in(a) or SCALED.search(a)) for a in over_values if _kind(a))
    units = units or (not second[0] and _kind(head[at + 2][1][0]) != "")
    parts = all(map(_kind, over_values)) and ("" in top[1 : _extent(second)] or len(set(over_values)) > 1)
    if not any(map(_kind, over_values)) or not (units or parts):
        return top, at + 1
    joined, group = [], ""
    for place in range(max(len(top), len(second))):
        upper, lower = (cells[place] if place < len(cells) else "" for cells in (top, second))
        group = upper or (group if parts and lower else "")
        joined.append(shown([group, lower if _kind(lower) and lower not in group else ""]))
    return joined, at + 2


def _fill(grid: Grid, rows: Iterator[Row], header: list[str], delimiter: str | None) -> None:
    width = len(grid.headers)
    lines = array("I")
    batches: list[list[pa.Array]] = []
    short = 0
    while batch := list(islice(rows, BATCH_ROWS)):
        batch = [row for row in batch if row[1] != header]  # printed reports repeat it on each page
        for line, cells in batch:
            if len(cells) < width:
                short = short or (line if len(cells) < _extent(grid.headers) and _filled(cells) > 1 else 0)
                cells += [""] * (width - len(cells))
            elif len(cells) > width and (extra := shown(cells[width:], 40)):
                if delimiter:
                    raise Unreadable(
                        f'has more cells on line {line} than the {width} of its header: "{extra}" is left over. '
                        f"Put quotes around any value that holds {delimiter!r}, or give each column a header"
                    )
                grid.notes[:] = [*grid.notes[:5], f"Row {line} has cells beside the table, which are left out."]
        lines.extend(line for line, _ in batch)
        if len(lines) > MAX_ROWS:
            raise Unreadable(f"has more than {MAX_ROWS:,} rows, which is the limit. Split it")
        batches.append([_text([cells[place] for _, cells in batch]) for place in range(width)])
    if short and delimiter:
        grid.notes.append(f"Line {short} has fewer cells than the header; its last columns count as empty.")
    grid.lines = lines
    grid.columns = [pa.concat_arrays([_text([]), *(batch[place] for batch in batches)]) for place in range(width)]


def _text(cells: list[str]) -> pa.Array:
    trimmed = pc.utf8_trim(pa.array(cells, pa.string()), BLANKS)
    trimmed = pc.replace_substring(trimmed, "\xa0", " ")
    return pc.if_else(pc.equal(trimmed, ""), None, trimmed)


def _drop_foot(grid: Grid) -> None:
    """Totals and remarks under the data. A company can be called Total, but then its row names more."""
    count = end = len(grid.lines)
    for row in range(count - 1, max(count - FOOT_ROWS, 0), -1):
        label, *rest = filter(None, grid.cells(row))
        if TOTAL.fullmatch(label) and all(_kind(cell) != "text" or cell in CURRENCIES for cell in rest):
            end = row
        elif len(grid.columns) == 1 or not (_kind(label) == "text" and (not rest or label.endswith(":"))):
            break
        elif re.search(r"^[#*]|:|\S+ \S+ \S+", label) or (" " in label and grid.lines[row] > grid.lines[row - 1] + 1):
            end = row
    if end < count:
        labels = "; ".join(shown([next(filter(None, grid.cells(row)))], 60) for row in range(end, min(count, end + 3)))
        grid.notes.append(f"From {grid.place(end)} on, totals and remarks are left out: {labels}")
        grid.columns, grid.lines = [column[:end] for column in grid.columns], grid.lines[:end]


def _refuse_second_table(grid: Grid) -> None:
    """After a gap, words over several columns of values head another table."""
    if len(grid.lines) < 3:
        return
    valued = [place for place, cell in enumerate(grid.cells(0)) if _kind(cell) in ("date", "number")]
    gaps = (row for row, (before, line) in enumerate(pairwise(grid.lines), 1) if line > before + 1)
    for start in islice(gaps, HEAD_ROWS) if valued else ():
        for row in range(start, min(start + 2, len(grid.lines) - 1)):  # it may have a title
            cells = grid.cells(row)
            if _filled(cells) > 1 and not _any_value(cells) and any(_kind(cells[place]) for place in valued):
                raise Unreadable(
                    f'seems to start another table on {grid.place(row)} ("{shown(cells, 60)}"). '
                    "Give each table a file or a sheet of its own"
                )


def _drop_subtotals(grid: Grid) -> None:
    marked = [pc.match_substring_regex(column, SUBTOTAL).fill_null(False) for column in grid.columns[:2]]
    subtotal = pc.or_(marked[0], marked[-1])
    if subtotal.true_count:
        grid.notes.append(f"Subtotals are left out, the first on {grid.place(subtotal.index(True).as_py())}.")
        keep = pc.invert(subtotal)
        grid.columns = [column.filter(keep) for column in grid.columns]
        grid.lines = pa.array(grid.lines).filter(keep).to_pylist()
