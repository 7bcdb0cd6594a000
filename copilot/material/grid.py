"""Finding the table among a sheet's rows: its header, and what stands above and below the data."""

from __future__ import annotations

import re
from array import array
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice, pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from copilot.material.files import Unreadable
from copilot.material.headers import SCALED, currency_in
from copilot.material.spellings import EXACT, is_missing, read_amount, read_moment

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
TERM = re.compile(r"\d{1,2}[MTB]")  # 3M is three months, or a company
YEAR = re.compile(rf"{EXACT}?(19|20)\d\d")


class NoTable(Unreadable):
    """There are no rows of data under a header."""


class Aside(NamedTuple):
    """A row of the file that is no data."""

    line: int
    kind: str  # title, header, total or remark
    text: str


@dataclass
class Grid:
    """A table whose cells are still text."""

    headers: list[str]
    columns: list[pa.Array]  # an empty cell is null
    lines: Sequence[int]
    line_word: str = "line"
    title: str = ""
    notes: list[str] = field(default_factory=list)
    aside: list[Aside] = field(default_factory=list)
    section: str = ""  # its name in a statement whose rows are tagged
    gaps: list[str] = field(default_factory=list)  # the notes that tell of data which is not counted

    def without(self, rows: Collection[int]) -> Grid:
        keep = np.ones(len(self.lines), bool)
        keep[list(rows)] = False
        columns, lines = [column.filter(keep) for column in self.columns], np.asarray(self.lines)[keep]
        lines_kept = array("I", lines.astype(np.uint32).tobytes())
        return replace(self, columns=columns, lines=lines_kept, notes=[*self.notes], gaps=[*self.gaps])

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
    head = [(line, [cell.strip(BLANKS) for cell in cells]) for line, cells in islice(rows, HEAD_ROWS)]
    at = _header_row(head, word)
    headers, first = _headers(head, at)
    if len(headers) > MAX_COLUMNS:
        raise Unreadable(f"has {len(headers):,} columns, and the limit is {MAX_COLUMNS:,}. Remove some")
    grid = Grid(headers, [], [], word, title=shown([cell for _, cells in head[:at] for cell in cells]))
    grid.aside = [
        Aside(line, "title" if row < at else "header", shown(cells)) for row, (line, cells) in enumerate(head[:first])
    ]
    # A title is worth repeating in an answer only where it dates or scales the figures.
    if re.search(r"(?i)\d|thousand|illion|\b(?:[kmb]|mn|bn)\b", grid.title):
        grid.notes.append(f"Above the header it says: {grid.title}")
    if first > at + 1:
        grid.notes.append(f"{word.capitalize()} {head[at + 1][0]} is read as part of the header.")
    fill(grid, chain(head[first:], rows), head[at][1], delimiter)
    _drop_foot(grid)
    _refuse_second_table(grid)
    if not grid.lines:
        raise NoTable(f"has a header on {word} {head[at][0]} and no rows under it")
    used = [
        place for place, column in enumerate(grid.columns) if grid.headers[place] or column.null_count < len(column)
    ]
    grid.headers, grid.columns = [grid.headers[place] for place in used], [grid.columns[place] for place in used]
    return grid


def extent(cells: list[str]) -> int:
    return max((place for place, cell in enumerate(cells, 1) if cell), default=0)


def filled(cells: list[str]) -> int:
    return sum(map(bool, cells))


def kind_of(cell: str) -> str:
    if not cell or is_missing(cell):
        return ""
    return "date" if read_moment(cell) else "number" if read_amount(cell) and not TERM.fullmatch(cell) else "text"


def _is_data(cells: list[str], below: list[str]) -> bool:
    """Whether a row has numbers and dates where the next one has. Years can head columns of amounts."""
    pairs = [(a, b) for a, b in zip(cells, below, strict=False) if kind_of(b) in ("date", "number") and kind_of(a)]
    return bool(pairs) and all(
        kind_of(a) == kind_of(b) and (not YEAR.fullmatch(a) or YEAR.fullmatch(b)) for a, b in pairs
    )


def _header_row(head: list[Row], word: str) -> int:
    """The first row that is as wide as the table. Titles and lines such as "Account: 12" are narrower."""
    rows = [cells for _, cells in head]
    extents = Counter(extent(cells) for cells in rows if filled(cells) > 1)
    if extents.total() <= 1 and filled(rows[0]) == 1 and not any(filled(cells) > 1 for cells in rows[-2:]):
        extents.clear()
    width = max(extents, key=lambda wide: (extents[wide], wide), default=0)
    usual = max((filled(cells) for cells in rows if extent(cells) == width), default=1)
    for at, cells in enumerate(rows):
        opening = next(filter(None, cells))
        below = rows[at + 1] if at + 1 < len(rows) else []
        remark = (opening.endswith(":") and filled(cells) <= 2) or (opening[0] == "#" and not any_value(below))
        # A line that a gap sets apart from a row of labels is a title, however wide.
        apart = at + 2 < len(rows) and head[at + 1][0] > head[at][0] + 1 and head[at + 2][0] == head[at + 1][0] + 1
        apart = apart and filled(below) >= usual and not any_value(below) and (not width or any_value(rows[at + 2]))
        if extent(cells) < width or filled(cells) < min(usual, max(usual / 2, 1)) or apart:
            continue
        if remark and opening != "#" and at + 2 < len(rows):
            continue
        if filled(cells) == 1 < usual and extent(cells) > 2:
            continue
        if not _is_data(cells, below):
            return at
        if at and not any_value(rows[at - 1]) and (filled(rows[at - 1]) > 1 or width <= 2):
            return at - 1
        raise NoTable(
            f'has no header: {word} {head[at][0]} ("{shown(cells, 60)}") already holds data. '
            "Add a first row that names each column in words"
        )
    return 0


def any_value(cells: list[str]) -> bool:
    return any(kind_of(cell) in ("date", "number") and not YEAR.fullmatch(cell) for cell in cells)


def _headers(head: list[Row], at: int) -> tuple[list[str], int]:
    """The headers, and where the data starts. A row of units, or of parts of merged headers, belongs to them."""
    top = [shown([cell]) for cell in head[at][1]]
    if at + 2 >= len(head) or any_value(second := head[at + 1][1]) or not any_value(head[at + 2][1]):
        return top, at + 1
    if not second[0] and not any(map(kind_of, second)):  # dashes, for "no unit"
        return top, at + 2
    over_values = [a for a, b in zip(second, head[at + 2][1], strict=False) if kind_of(b) in ("date", "number")]
    units = all(len(a) < 20 and ("%" in a or currency_in(a) or SCALED.search(a)) for a in over_values if kind_of(a))
    units = units or (not second[0] and kind_of(head[at + 2][1][0]) != "")
    parts = all(map(kind_of, over_values)) and ("" in top[1 : extent(second)] or len(set(over_values)) > 1)
    if not any(map(kind_of, over_values)) or not (units or parts):
        return top, at + 1
    joined, group = [], ""
    for place in range(max(len(top), len(second))):
        upper, lower = (cells[place] if place < len(cells) else "" for cells in (top, second))
        group = upper or (group if parts and lower else "")
        joined.append(shown([group, lower if kind_of(lower) and lower not in group else ""]))
    return joined, at + 2


def fill(grid: Grid, rows: Iterator[Row], header: list[str], delimiter: str | None) -> None:
    width = len(grid.headers)
    lines = array("I")
    batches: list[list[pa.Array]] = []
    short = 0
    while batch := list(islice(rows, BATCH_ROWS)):
        # Printed reports repeat the header on each page.
        grid.aside += [Aside(line, "header", "") for line, cells in batch if cells == header]
        batch = [row for row in batch if row[1] != header]
        for line, cells in batch:
            if len(cells) < width:
                short = short or (line if len(cells) < extent(grid.headers) and filled(cells) > 1 else 0)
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
    """Remarks under the data. Totals among them stay for now, to be held against the rows."""
    count = len(grid.lines)
    remarks: list[int] = []
    lone: list[int] = []
    for row in range(count - 1, max(count - FOOT_ROWS, 0), -1):
        label, *rest = filter(None, grid.cells(row))
        if TOTAL.fullmatch(label):
            remarks, lone = remarks + lone, []
        elif len(grid.columns) == 1 or not (kind_of(label) == "text" and (not rest or label.endswith(":"))):
            break
        elif re.search(r"^[#*]|:|\S+ \S+ \S+", label) or (" " in label and grid.lines[row] > grid.lines[row - 1] + 1):
            remarks, lone = [*remarks, *lone, row], []
        else:
            lone.append(row)
    if len(grid.columns) == 1 and count > 1 and TOTAL.fullmatch(grid.cells(count - 1)[0]):
        remarks = [count - 1]
    if remarks:
        aside = [Aside(grid.lines[row], "remark", shown(grid.cells(row))) for row in sorted(remarks)]
        labels = "; ".join(shown([remark.text], 60) for remark in aside[:3])
        grid.notes.append(f"From {grid.place(min(remarks))} on, remarks are left out: {labels}")
        grid.aside += aside
        kept = grid.without(remarks)
        grid.columns, grid.lines = kept.columns, kept.lines


def _refuse_second_table(grid: Grid) -> None:
    """After a gap, words over several columns of values head another table."""
    if len(grid.lines) < 3:
        return
    valued = [place for place, cell in enumerate(grid.cells(0)) if kind_of(cell) in ("date", "number")]
    gaps = (row for row, (before, line) in enumerate(pairwise(grid.lines), 1) if line > before + 1)
    for start in islice(gaps, HEAD_ROWS) if valued else ():
        for row in range(start, min(start + 2, len(grid.lines) - 1)):  # it may have a title
            cells = grid.cells(row)
            if filled(cells) > 1 and not any_value(cells) and any(kind_of(cells[place]) for place in valued):
                raise Unreadable(
                    f'seems to start another table on {grid.place(row)} ("{shown(cells, 60)}"). '
                    "Give each table a file or a sheet of its own"
                )
