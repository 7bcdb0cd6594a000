"""The user's own tables: CSV, TSV, xlsx and Parquet files, as people really save them."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from copilot.errors import UsageError
from copilot.material.columns import describe, type_columns
from copilot.material.files import MEGABYTE, Unreadable, check_size
from copilot.material.grid import MAX_COLUMNS, MAX_ROWS, Grid, NoTable, find_table
from copilot.material.headers import sql_name, sql_names
from copilot.material.table_readers import read_delimited, read_workbook

__all__ = ["UserTable", "read_tables"]

MAX_FILE_MB = 250
MAX_PARQUET_UNPACKED_MB = 1_000
MAX_CELLS = 100_000_000


@dataclass(frozen=True)
class UserTable:
    """A field of `rows` may have the metadata `unit` (money, price, fraction or percent) and `currency`."""

    name: str  # the file's, with the sheet's where a workbook holds several tables
    rows: pa.Table
    notes: list[str]  # what was left out or assumed; each is a sentence that names the file
    headers: dict[str, str]  # each column's header as the file has it


def read_tables(path: str | Path) -> list[UserTable]:
    """Every table in a file. Raises `UsageError`, naming the cause, where it is unreadable or ambiguous."""
    path = Path(path).expanduser()
    try:
        check_size(path, MAX_FILE_MB)
        if path.suffix.lower() not in READERS:
            raise Unreadable("is no CSV, TSV, xlsx or Parquet file. Save it as one, or give documents with --docs")
        return READERS[path.suffix.lower()](path)
    except Unreadable as error:
        raise UsageError(f"{path} {error}.") from None
    except OSError as error:
        raise UsageError(f"{path} cannot be read ({error.strerror or error}).") from error


def _delimited(path: Path) -> list[UserTable]:
    rows, delimiter, notes = read_delimited(path)
    grid = find_table(rows, delimiter=delimiter)
    grid.notes += notes
    return [_typed(grid, path.stem, path.name, delimiter)]


def _workbook(path: Path) -> list[UserTable]:
    grids, left_out = {}, []
    try:
        for sheet, rows, notes in read_workbook(path):
            try:
                if rows is None:
                    raise NoTable("is hidden")
                grids[sheet] = find_table(rows, delimiter=None)
                grids[sheet].notes += notes
            except NoTable as error:
                left_out += [f'sheet "{sheet}" {error}'] if str(error) != "is empty" else []
    except (Unreadable, OSError):
        raise
    except Exception as error:  # a damaged workbook fails in the zip, XML or style layer, each in its own way
        raise Unreadable(f"is a damaged workbook ({type(error).__name__}). Save it again as xlsx") from error
    if any(len(grid.columns) > 1 for grid in grids.values()):
        for sheet in [sheet for sheet, grid in grids.items() if _only_remarks(grid)]:
            left_out.append(f'sheet "{sheet}" holds only remarks')
            del grids[sheet]
    if not grids:
        raise Unreadable(f"holds no table: {'; '.join(left_out) or 'its sheets are empty'}")
    tables = []
    for sheet, grid in grids.items():
        grid.line_word = f'sheet "{sheet}", row'
        tables.append(_typed(grid, f"{path.stem} {sheet}" if len(grids) > 1 else path.stem, path.name, None))
    tables[0].notes.extend(f"{path.name}: Left out, since {cause}." for cause in left_out)
    return tables


def _only_remarks(grid: Grid) -> bool:
    """One column under a phrase, as on a cover sheet. A list of names has a word or two above it."""
    return len(grid.columns) == 1 and len(grid.headers[0].split()) > 2 and len(grid.lines) < 10


def _parquet(path: Path) -> list[UserTable]:
    """Its types are kept, but for those that figures cannot be made from."""
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(path) as file:
            about = file.metadata
            unpacked = sum(about.row_group(group).total_byte_size for group in range(about.num_row_groups))
            for found, limit, what in (
                (about.num_rows, MAX_ROWS, "rows"),
                (about.num_columns, MAX_COLUMNS, "columns"),
                (about.num_rows * about.num_columns, MAX_CELLS, "cells"),
                (unpacked // MEGABYTE, MAX_PARQUET_UNPACKED_MB, "MB of data"),
            ):
                if found > limit:
                    raise Unreadable(f"has {found:,} {what}, and the limit is {limit:,}. Split it")
            rows = file.read()
    except pa.ArrowException as error:
        raise Unreadable("is damaged, or is no Parquet file. Export it again") from error
    if not rows.num_rows:
        raise Unreadable("has no rows")
    names = sql_names(rows.column_names)
    fields, columns = [], []
    for name, header, column in zip(names, rows.column_names, rows.columns, strict=True):
        if pa.types.is_dictionary(column.type):
            column = column.cast(column.type.value_type)
        if pa.types.is_decimal(column.type) or pa.types.is_floating(column.type):
            column = column.cast(pa.string() if pa.types.is_decimal(column.type) else column.type).cast(pa.float64())
            column = pc.if_else(pc.is_finite(column), column, None)
        numeric = pa.types.is_floating(column.type) or pa.types.is_integer(column.type)
        fields.append(pa.field(name, column.type, metadata=(describe(name, header, "", names) if numeric else None)))
        columns.append(column)
    table = pa.table(columns, schema=pa.schema(fields))
    return [UserTable(sql_name(path.stem) or "data", table, [], dict(zip(names, rows.column_names, strict=True)))]


def _typed(grid: Grid, name: str, file: str, delimiter: str | None) -> UserTable:
    names = sql_names(grid.headers)
    fields, columns = zip(*type_columns(grid, names, delimiter=delimiter), strict=True)
    rows = pa.table(list(columns), schema=pa.schema(fields))
    if _ends_in_a_total(rows):
        grid.notes.append(f"The last row ({grid.place(rows.num_rows - 1)}) adds up the others, and is left out.")
        rows = rows.slice(0, rows.num_rows - 1)
    written = dict(zip(names, grid.headers, strict=True))
    headers = {column: written.get(column) or column for column in rows.column_names}
    return UserTable(sql_name(name) or "data", rows, [f"{file}: {note}" for note in grid.notes], headers)


def _ends_in_a_total(rows: pa.Table) -> bool:
    """A last row with no label, or one like "Total holdings", is a total only if the arithmetic says so."""
    amounts = [c for c in rows.columns if pa.types.is_integer(c.type) or pa.types.is_floating(c.type)]
    labels = [c[-1].as_py() for c in rows.columns if pa.types.is_string(c.type) or pa.types.is_temporal(c.type)]
    words = " ".join(str(label) for label in labels if label).lower().split()
    if rows.num_rows < 3 or not labels or (words and "total" not in words):
        return False
    pairs = ((column[-1].as_py(), pc.sum(column[:-1]).as_py()) for column in amounts)
    return any(last and above and math.isclose(last, above, rel_tol=1e-6) for last, above in pairs)


READERS: dict[str, Callable[[Path], list[UserTable]]] = {
    **dict.fromkeys([".csv", ".tsv", ".tab", ".txt"], _delimited),
    **dict.fromkeys([".xlsx", ".xlsm"], _workbook),
    **dict.fromkeys([".parquet", ".pq"], _parquet),
}
