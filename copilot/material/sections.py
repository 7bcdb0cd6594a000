"""Several tables in one sheet: one under another, or tagged row by row as in a broker's statement."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import chain, groupby, islice, pairwise
from operator import itemgetter

import pyarrow as pa

from copilot.material.files import Unreadable
from copilot.material.grid import (
    BLANKS,
    HEAD_ROWS,
    YEAR,
    Aside,
    Grid,
    NoTable,
    Row,
    any_value,
    extent,
    fill,
    filled,
    find_table,
    kind_of,
    shown,
)
from copilot.material.layouts import key, known_headers

MAX_TABLES = 500
DIGIT = re.compile(r"\d")
TAGS = {"header", "data", "total", "subtotal", "notes"}
FACTS = ("account", "period", "basecurrency")  # of a tagged statement; they hold for each of its tables


def find_tables(rows: Iterator[Row], *, delimiter: str | None) -> list[Grid]:
    rows = (row for row in rows if "".join(row[1]).strip(BLANKS))
    head = list(islice(rows, HEAD_ROWS))
    tags = [key(cells[1]) if len(cells) > 2 else "" for _, cells in head]
    if {"header", "data"} <= set(tags) and sum(tag in TAGS for tag in tags) > len(tags) / 2:
        return _tagged(chain(head, rows), delimiter)
    grids: list[Grid] = []
    for number, block in groupby(_numbered(chain(head, rows)), itemgetter(0)):
        if number >= MAX_TABLES:
            raise Unreadable(f"has more than {MAX_TABLES} tables, which is the limit. Split it")
        opening = [row for _, row in islice(block, HEAD_ROWS)]
        try:
            grids.append(find_table(chain(opening, map(itemgetter(1), block)), delimiter=delimiter))
        except NoTable:
            if not grids or any(any_value(cells) for _, cells in opening):
                raise
            grids[-1].aside += [Aside(line, "remark", shown(cells)) for line, cells in opening]
    if not grids:
        raise NoTable("is empty")
    alike: dict[tuple[str, ...], list[Grid]] = {}
    for grid in grids:
        alike.setdefault(tuple(grid.headers), []).append(grid)
    return [_joined(parts) for parts in alike.values()]


class _Block:
    """What is known of the table that is being passed."""

    def __init__(self) -> None:
        self.wordy: list[list[str]] = []  # rows that may be its header
        self.data: list[list[str]] = []  # the first rows under them
        self.seen = 0

    def add(self, cells: list[str]) -> None:
        self.seen += 1
        if self.seen > HEAD_ROWS or len(self.data) > 5:
            return
        cells = [cell.strip(BLANKS) for cell in cells]
        if not self.data and _is_wordy(cells):
            self.wordy.append(cells)
        elif self.wordy and filled(cells) > 1 and not cells[0].endswith(":"):
            self.data.append(cells)

    def ends_at(self, cells: list[str], gap: bool, titled: bool) -> bool:
        cells = [cell.strip(BLANKS) for cell in cells]
        if not self.data or not _is_wordy(cells):
            return False
        if cells in self.wordy:  # printed reports repeat the header on each page
            return titled
        header = self.wordy[-1]
        if filled(header) < extent(cells) and self._is_preamble(header):
            return False
        if known_headers(cells) > max(1, filled(cells) / 3):
            return True
        valued = [at for at, cell in enumerate(self.data[0][: extent(cells)]) if kind_of(cell) in ("date", "number")]
        unlike = titled or len(valued) > 1 or extent(cells) != extent(header)
        return gap and unlike and bool(valued) and all(kind_of(cells[at]) for at in valued)

    def _is_preamble(self, header: list[str]) -> bool:
        """Pairs such as "Owner, Bo" and "Date, 2024-01-31" above a table are its title."""
        numbers = len(self.data) > 1 and all(kind_of(cells[extent(cells) - 1]) == "number" for cells in self.data)
        return filled(header) <= 2 and not numbers and known_headers(header) < 2


def _is_wordy(cells: list[str]) -> bool:
    if filled(cells) < 2 or any_value(cells) or next(filter(None, cells)).endswith(":"):
        return False
    years = [int(cell[-4:]) for cell in cells if YEAR.fullmatch(cell)]
    return len(years) != 1 and all(abs(one - other) == 1 for one, other in pairwise(years))


def _numbered(rows: Iterator[Row]) -> Iterator[tuple[int, Row]]:
    """Each row with the number of its table. Lone cells are held back, since they may be the next one's title."""
    number, block, last, gap = 0, _Block(), 0, False
    held: list[Row] = []
    for row in rows:
        line, cells = row
        gap, last = gap or line > last + 1, line
        if block.data and len(held) < 10 and len(cells) - cells.count("") == 1 and not any_value(cells):
            held.append(row)
            continue
        if (gap or held or not DIGIT.search("".join(cells))) and block.ends_at(cells, gap, bool(held)):
            number, block = number + 1, _Block()
        block.add(cells)
        for passed in (*held, row):
            yield number, passed
        held, gap = [], False
    yield from ((number, row) for row in held)


def _joined(parts: list[Grid]) -> Grid:
    """Tables with the same header are one. Where their titles differ, as by account, a column keeps them."""
    first = parts[0]
    if len(parts) == 1:
        return first
    titles = [next((a.text for a in reversed(part.aside) if a.kind == "title"), "") for part in parts]
    columns = [pa.concat_arrays(pieces) for pieces in zip(*(part.columns for part in parts), strict=True)]
    headers = first.headers
    if len({re.sub(r"(?i)page \d+", "", title) for title in titles}) > 1:
        each = [title or None for title, part in zip(titles, parts, strict=True) for _ in part.lines]
        headers, columns = [*headers, "Section"], [*columns, pa.array(each, pa.string())]
    lines = [line for part in parts for line in part.lines]
    notes = list(dict.fromkeys(note for part in parts for note in part.notes))
    aside = [row for part in parts for row in part.aside]
    return Grid(headers, columns, lines, first.line_word, first.title, notes, aside)


def _tagged(rows: Iterator[Row], delimiter: str | None) -> list[Grid]:
    """Each row starts with its section and with Header, Data or Total."""
    tables: dict[tuple[str, ...], list[Row]] = {}
    aside: list[Aside] = []
    facts: list[str] = []
    heading: tuple[str, ...] = ()
    for line, cells in rows:
        section, tag, *rest = (cell.strip(BLANKS) for cell in (*cells, ""))
        rest = rest[: extent(rest)]
        if key(tag) == "header":
            heading = (section, *rest)
            aside.append(Aside(line, "header", shown(rest)))
        elif key(tag) not in ("data", "total", "subtotal"):
            aside.append(Aside(line, "remark", shown(cells)))
        elif heading[:1] != (section,):
            raise Unreadable(f'has a row of "{section}" on line {line} with no header above it. Export it again')
        elif key("".join(heading[1:])) == "fieldnamefieldvalue":
            facts += [shown(rest)] if rest and key(rest[0]) in FACTS else []
            aside.append(Aside(line, "title", shown(rest)))
        elif rest:
            tables.setdefault(heading, []).append((line, rest if key(tag) == "data" else ["Total", *rest[1:]]))
    grids = []
    for (section, *headers), body in tables.items():
        headers += [""] * (max(len(cells) for _, cells in body) - len(headers))
        grid = Grid(headers, [], [], "line" if delimiter else "row", "; ".join(facts), section=section)
        fill(grid, iter(body), [], None)
        grids.append(grid)
    if not grids:
        raise NoTable("has headers and no rows under them")
    grids[0].aside += aside
    return grids
