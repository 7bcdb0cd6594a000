"""The user's own tables: CSV, TSV, Excel and Parquet files, as people really save them."""

from __future__ import annotations

import json
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel, TypeAdapter, ValidationError
from typing_extensions import TypedDict

from copilot.errors import UsageError
from copilot.material.columns import describe, type_columns
from copilot.material.files import MEGABYTE, Unreadable, check_size
from copilot.material.grid import MAX_COLUMNS, MAX_ROWS, Aside, Grid, NoTable
from copilot.material.headers import sql_name, sql_names
from copilot.material.masking import Masks
from copilot.material.sections import find_tables
from copilot.material.spellings import read_amount
from copilot.material.statements import is_statement
from copilot.material.table_readers import OLD_WORKBOOK, read_delimited, read_workbook
from copilot.material.totals import Total, confirm, is_number, mismatch, suspects

__all__ = ["UserTable", "read_files", "read_tables", "unpacked"]

MAX_FILE_MB = 250
MAX_PARQUET_UNPACKED_MB = 1_000
MAX_CELLS = 100_000_000
METADATA = b"fincopilot"


@dataclass(frozen=True)
class UserTable:
    """A field of `rows` may have the metadata `unit` (money, price, fraction or percent) and `currency`."""

    name: str  # the file's, with the sheet's where a workbook holds several tables
    rows: pa.Table
    notes: list[str]  # what was left out or assumed; each is a sentence that names the file
    headers: dict[str, str]  # each column's header as the file has it
    file: str  # its name without its folder. Here and everywhere else, account numbers are masked
    lines: Sequence[int]  # where each row stands in the file
    written: dict[str, str]  # the headers of the file's own columns, without those added beside them
    line_word: str = "row"
    title: str = ""
    section: str = ""  # its name in a broker's statement
    aside: list[Aside] = field(default_factory=list)  # every row of the file that is neither data nor blank
    totals: list[Total] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)  # the notes that put sums in doubt
    percents: frozenset[tuple[int, str]] = frozenset()  # in a statement, the cells with a percent sign
    signs: dict[str, str] = field(default_factory=dict)  # and the currency sign in each column
    roles: dict[str, str] = field(default_factory=dict)  # what the user says that columns mean; "" for nothing

    def place(self, row: int) -> str:
        return f"{self.file}, {self.line_word} {self.lines[row]}"


class _About(TypedDict):
    headers: dict[str, str]
    written: dict[str, str]
    line_word: str
    title: str
    section: str
    aside: list[Aside]
    totals: list[Total]
    gaps: list[str]
    percents: frozenset[tuple[int, str]]
    signs: dict[str, str]
    roles: dict[str, str]


class _Corrections(BaseModel):
    format: Literal[1]
    tables: dict[str, dict[str, str]]


_ABOUT = TypeAdapter(_About)


def read_files(paths: Iterable[str | Path]) -> list[UserTable]:
    """The tables of several files, each under a name of its own. A file that is given twice is read once."""
    distinct = {Path(path).expanduser().resolve(): path for path in paths}
    tables = [table for path in distinct.values() for table in read_tables(path)]
    names = sql_names([table.name for table in tables])
    return [_packed(replace(table, name=name)) for table, name in zip(tables, names, strict=True)]


def _packed(table: UserTable) -> UserTable:
    """What the reader knew goes into the rows' metadata, so that a saved run can be worked out without the file."""
    about = _ABOUT.dump_python({name: getattr(table, name) for name in _About.__annotations__}, mode="json")  # type: ignore[arg-type]
    lines = np.asarray(table.lines)
    starts = np.flatnonzero(np.diff(lines, prepend=-1) != 1)
    about |= {"format": 1, "lines": np.column_stack([starts, lines[starts]]).tolist()}
    return replace(table, rows=table.rows.replace_schema_metadata({METADATA: json.dumps(about)}))


def unpacked(rows: pa.Table, name: str, file: str, notes: list[str]) -> UserTable:
    """A table of `read_files` again, from what a run keeps of it. Early runs kept only the rows."""
    headers = {column: column for column in rows.column_names}
    table = UserTable(name, rows, notes, headers, file, range(1, len(rows) + 1), headers)
    if not (stored := (rows.schema.metadata or {}).get(METADATA)):
        return table
    about = json.loads(stored)
    if about["format"] != 1:
        raise UsageError(f"{file} was stored by a newer version of fincopilot. Upgrade it.")
    starts, firsts = np.array(about["lines"], int).reshape(-1, 2).T
    lines = np.arange(len(rows)) + np.repeat(firsts - starts, np.diff([*starts, len(rows)]))
    return replace(table, lines=lines.tolist(), **_ABOUT.validate_python(about))


def read_tables(path: str | Path) -> list[UserTable]:
    """Every table in a file. Raises `UsageError`, naming the cause, where it is unreadable or ambiguous."""
    path = Path(path).expanduser()
    try:
        check_size(path, MAX_FILE_MB)
        if path.suffix.lower() not in READERS:
            raise Unreadable("is no CSV, TSV, Excel or Parquet file. Save it as one, or give documents with --docs")
        return _corrected(READERS[path.suffix.lower()](path), path.with_name(f".{path.name}.columns.json"))
    except Unreadable as error:
        raise UsageError(f"{path} {Masks().text(str(error))}.") from None
    except OSError as error:
        raise UsageError(f"{path} cannot be read ({error.strerror or error}).") from error


def _corrected(tables: list[UserTable], beside: Path) -> list[UserTable]:
    if not beside.is_file():
        return tables
    try:
        roles = _Corrections.model_validate_json(beside.read_bytes()).tables
    except ValidationError:
        raise Unreadable(f"has a file {beside.name} beside it that cannot be understood. Mend or delete that") from None
    return [replace(table, roles=roles.get(table.name, {})) for table in tables]


def _delimited(path: Path) -> list[UserTable]:
    rows, delimiter, notes = read_delimited(path)
    grids = find_tables(rows, delimiter=delimiter)
    grids[0].notes += notes
    return _tables([("", grid) for grid in grids], path, delimiter)


def _old_workbook(path: Path) -> list[UserTable]:
    """Banks also give this extension to text and to new workbooks."""
    with path.open("rb") as file:
        return _workbook(path) if file.read(4) in (OLD_WORKBOOK, b"PK\x03\x04") else _delimited(path)


def _workbook(path: Path) -> list[UserTable]:
    grids, left_out = {}, []
    try:
        for sheet, rows, notes in read_workbook(path):
            try:
                if rows is None:
                    raise NoTable("is hidden")
                grids[sheet] = find_tables(rows, delimiter=None)
                grids[sheet][0].notes += notes
            except NoTable as error:
                left_out += [f'sheet "{sheet}" {error}'] if str(error) != "is empty" else []
    except (Unreadable, OSError):
        raise
    except Exception as error:  # a damaged workbook fails in the zip, XML or style layer, each in its own way
        raise Unreadable(f"is a damaged workbook ({type(error).__name__}). Save it again as xlsx") from error
    if any(len(grid.columns) > 1 for found in grids.values() for grid in found):
        for sheet in [sheet for sheet, found in grids.items() if all(map(_only_remarks, found))]:
            left_out.append(f'sheet "{sheet}" holds only remarks')
            del grids[sheet]
    if not grids:
        raise Unreadable(f"holds no table: {'; '.join(left_out) or 'its sheets are empty'}")
    parts = [
        (sheet if len(grids) > 1 else "", replace(grid, line_word=f'sheet "{sheet}", row'))
        for sheet, found in grids.items()
        for grid in found
    ]
    parts[0][1].notes += [f"Left out, since {cause}." for cause in left_out]
    return _tables(parts, path, None)


def _only_remarks(grid: Grid) -> bool:
    """One column under a phrase, as on a cover sheet. A list of names has a word or two above it."""
    return len(grid.columns) == 1 and len(grid.headers[0].split()) > 2 and len(grid.lines) < 10


def _parquet(path: Path) -> list[UserTable]:
    """Its types are kept, but for those that figures cannot be made from."""
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(path) as file:
            about = file.metadata
            size = sum(about.row_group(group).total_byte_size for group in range(about.num_row_groups))
            for found, limit, what in (
                (about.num_rows, MAX_ROWS, "rows"),
                (about.num_columns, MAX_COLUMNS, "columns"),
                (about.num_rows * about.num_columns, MAX_CELLS, "cells"),
                (size // MEGABYTE, MAX_PARQUET_UNPACKED_MB, "MB of data"),
            ):
                if found > limit:
                    raise Unreadable(f"has {found:,} {what}, and the limit is {limit:,}. Split it")
            rows = file.read()
    except pa.ArrowException as error:
        raise Unreadable("is damaged, or is no Parquet file. Export it again") from error
    if not rows.num_rows:
        raise Unreadable("has no rows")
    names = sql_names(rows.column_names)
    fields, columns, masks = [], [], Masks()
    masks.learn(rows.column_names, rows.columns, [])
    for name, header, column in zip(names, rows.column_names, rows.columns, strict=True):
        if pa.types.is_dictionary(column.type):
            column = column.cast(column.type.value_type)
        if pa.types.is_decimal(column.type) or pa.types.is_floating(column.type):
            column = column.cast(pa.string() if pa.types.is_decimal(column.type) else column.type).cast(pa.float64())
            column = pc.if_else(pc.is_finite(column), column, None)
        column = masks.column(header, column)
        numeric = is_number(column.type)
        fields.append(pa.field(name, column.type, metadata=(describe(name, header, "", names) if numeric else None)))
        columns.append(column)
    table = pa.table(columns, schema=pa.schema(fields))
    headers, stem = dict(zip(names, rows.column_names, strict=True)), masks.text(path.stem)
    return [
        UserTable(sql_name(stem) or "data", table, [], headers, stem + path.suffix, range(1, len(table) + 1), headers)
    ]


def _tables(grids: list[tuple[str, Grid]], path: Path, delimiter: str | None) -> list[UserTable]:
    """`grids` come with what tells each from the file's others: a sheet's name, or nothing."""
    masks = Masks()
    for _, grid in grids:
        masks.learn(grid.headers, grid.columns, [grid.title, *(row.text for row in grid.aside)])
    stem = masks.text(path.stem)
    names = sql_names(
        [f"{stem} {masks.text(f'{part} {grid.section}')}" if sql_name(stem + part) else "data" for part, grid in grids]
    )
    tables = []
    for name, (_, grid) in zip(names, grids, strict=True):
        grid.columns = list(map(masks.column, grid.headers, grid.columns))
        grid.title, grid.notes = masks.text(grid.title), list(map(masks.text, grid.notes))
        grid.line_word = masks.text(grid.line_word)
        grid.aside = [row._replace(text=masks.text(row.text)) for row in grid.aside]
        grid.headers = list(map(masks.text, grid.headers))
        tables.append(_table(grid, name, stem + path.suffix, delimiter))
    return tables


def _table(whole: Grid, name: str, file: str, delimiter: str | None) -> UserTable:
    names, statement = sql_names(whole.headers), is_statement(whole.headers)

    def typed(left_out: Collection[int]) -> tuple[Grid, pa.Table]:
        grid = whole.without(left_out)
        fields, columns = zip(*type_columns(grid, names, delimiter=delimiter, mixed=statement), strict=True)
        return grid, pa.table(list(columns), schema=pa.schema(fields))

    # "Total assets" is a line of a statement like any other.
    doubted = [suspect for suspect in suspects(whole) if suspect.sure or not (statement and suspect.label)]
    grid, rows = typed([suspect.row for suspect in doubted])
    totals = confirm(whole, doubted, names, rows) if doubted else {}
    if len(totals) < len(doubted):
        grid, rows = typed(totals)
    written = dict(zip(names, grid.headers, strict=True))
    _tell_of_totals(grid, list(totals.values()), rows, written)
    for suspect in [suspect for suspect in doubted if suspect.sparse and suspect.row not in totals][:5]:
        place = whole.place(suspect.row)
        grid.gaps.append(f'"{suspect.label}" on {place} is no sum of the rows above it, so it is counted as data.')
        grid.notes.append(grid.gaps[-1])
    amounts = {
        (row, column): amount
        for column, cells in zip(names, grid.columns, strict=True)
        for row, cell in enumerate(cells.to_pylist() if statement else ())
        if cell and (amount := read_amount(cell))
    }
    return UserTable(
        name=name,
        rows=rows,
        notes=[f"{file}: {note}" for note in grid.notes],
        headers={column: written.get(column) or column for column in rows.column_names},
        file=file,
        lines=grid.lines,
        written=written,
        line_word=grid.line_word,
        title=grid.title,
        section=grid.section,
        aside=sorted([*grid.aside, *(Aside(total.line, "total", total.label) for total in totals.values())]),
        totals=list(totals.values()),
        gaps=[f"{file}: {gap}" for gap in grid.gaps],
        percents=frozenset(cell for cell, amount in amounts.items() if amount.percent),
        signs={column: amount.currency for (_, column), amount in amounts.items() if amount.currency},
    )


def _tell_of_totals(grid: Grid, totals: list[Total], rows: pa.Table, written: dict[str, str]) -> None:
    if not totals:
        return
    lines = ", ".join(str(total.line) for total in totals[:5]) + (" and others" if len(totals) > 5 else "")
    agreed = " The other rows add up to what is stated there." if all(total.agreeing for total in totals) else ""
    grid.notes.append(f"Totals are not counted as data ({grid.line_word} {lines}).{agreed}")
    # A broker's statement also totals across currencies and sections, which its rows cannot show.
    wrong = [(total, column) for total in totals if not grid.section and (column := mismatch(total, rows))]
    for total, column in wrong[:5]:
        grid.gaps.append(
            f'The total of "{written[column]}" on {grid.line_word} {total.line} is {total.stated[column]:,.2f}, '
            f"but its rows add up to {total.found[column]:,.2f}."
        )
        grid.notes.append(grid.gaps[-1])


READERS: dict[str, Callable[[Path], list[UserTable]]] = {
    **dict.fromkeys([".csv", ".tsv", ".tab", ".txt"], _delimited),
    **dict.fromkeys([".xlsx", ".xlsm"], _workbook),
    ".xls": _old_workbook,
    **dict.fromkeys([".parquet", ".pq"], _parquet),
}
