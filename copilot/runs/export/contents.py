"""What goes into an export that carries data: its figures, their workings, and the cells that those rest on."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import pandas as pd
import pyarrow as pa

from copilot.answer import Answer
from copilot.evidence.findings import Figure, Unit
from copilot.evidence.sources import Passage
from copilot.evidence.tables import Table, TableInfo
from copilot.plan import Assumption
from copilot.runs.export.explanation import naming_columns
from copilot.runs.export.private import OWN_MATERIAL, Discreet
from copilot.runs.export.tracing import FIXED, TRIED, marks, traced
from copilot.runs.export.workings import Node, Workings, lifted
from copilot.runs.replay import values_in
from copilot.runs.saved import SavedRun
from copilot.worksheet.faults import Fault
from copilot.worksheet.lineage import Origin
from copilot.worksheet.parse import Line, parse
from copilot.worksheet.values import Value

MOST_ROWS = 50_000  # of one result
KEY_CHARACTERS = 80
# Numbers that name a row rather than measure something.
NUMERIC_KEYS = ("strike", "fiscal_year", "calendar_year", "year")


@dataclass(frozen=True)
class Result:
    """One number or text that an export shows."""

    node: Node
    value: float | str
    unit: Unit
    currency: str
    fixed: frozenset[str]  # the assumptions for whose present values alone it holds


@dataclass(frozen=True)
class Held:
    """The part of a stored table that an export holds."""

    info: TableInfo
    numbers: list[int]  # of its rows in the stored table
    rows: pa.Table
    keys: list[str]  # the columns that tell its rows from the others
    nth: list[int]  # each row's place among the stored rows with the same keys


def results_of(value: Value) -> list[Result]:
    fixed, columns = frozenset(marks(value, FIXED)), value.rows[["origin", "at", "value", "currency"]].head(MOST_ROWS)
    return [
        Result((origin, int(at)), cell if isinstance(cell, str) else float(cell), value.unit, currency, fixed)
        for origin, at, cell, currency in columns.itertuples(index=False)
    ]


class Contents:
    """With `whole`, also those rows of the worksheet's results that the answer's text leaves out, such as a chart's."""

    def __init__(self, saved: SavedRun, answer: Answer, *, whole: bool = False) -> None:
        tables = dict(saved.tables)
        self.discreet = Discreet(tables, saved.started.options)
        self.answer = self.discreet.answer(answer)
        self.lines: list[tuple[Line, Any]] = []  # those that the answer shows, with their results
        self.worksheet: list[Line] = []  # as it was written
        self.names: dict[Origin, str] = {}
        self.assumed: dict[Origin, Assumption] = {}
        self._replay, self._tables, self._roots = None, tables, list[pd.DataFrame]()
        with suppress(Fault):  # without a worksheet, each figure has its own source
            self._replay, self.assumed, self.names = traced(saved, answer)
            self.worksheet = parse(answer.worksheet).lines
        self.figures = [self._result(figure) for figure in answer.figures]  # None where there is nothing to work out
        if whole and (replay := self._replay):
            shown = {line.number for line in replay.sheet.results} | {f.line for f in answer.findings if f.key}
            self.lines = [
                (line, replay.work.results[line.number]) for line in replay.sheet.lines if line.number in shown
            ]
            self.lines = [(line, result) for line, result in self.lines if not _is_prose(result)]
            self._roots += [rows for _, result in self.lines for value in values_in(result) for rows in _rows(value)]
        self.workings = Workings(tables, self._roots, self.assumed)
        self.tables = self._held(answer)

    def _result(self, figure: Figure) -> Result | None:
        source, finding = figure.source, figure.finding
        if not (figure.traced and source) or (source.kind == "given" and not finding):
            return None
        if finding and finding.line is not None and self._replay and not isinstance(source, Passage):
            found = list(self._replay.rows_of(finding))
            if rows := [row for row, again in found if again.details == finding.details] or [row for row, _ in found]:
                value = rows[0][0].taking([rows[0][1]])
                self._roots.append(value.rows)
                return results_of(value)[0]
        own = finding if finding and not isinstance(source, Passage) else None
        self._roots.append(rows := lifted(source, self._tables, own and own.value))
        return Result(
            (rows["origin"].iloc[0], int(rows["at"].iloc[0])),
            own.value if own else rows["value"].iloc[0],
            own.unit if own else "raw",
            (own and own.currency) or "",
            frozenset(each.name for each in self.assumed.values() if not isinstance(source, Passage)),
        )

    def _held(self, answer: Answer) -> dict[str, Held]:
        cells = {name: dict(columns) for name, columns in self.workings.cells.items()}
        quotes: dict[tuple[str, str], dict[int, dict[str, None]]] = {}
        for source in self.workings.stated.values():
            if isinstance(source, Passage):
                cells.setdefault(source.table, {}).setdefault(source.column, set()).add(source.row)
                quotes.setdefault((source.table, source.column), {}).setdefault(source.row, {})[source.quote] = None
        details = {text for figure in answer.figures if figure.finding for text in figure.finding.details.values()}
        return {
            name: self._part(table, cells[name], details, quotes)
            for name, table in self._tables.items()
            if name in cells
        }

    def _part(
        self, table: Table, cells: Mapping[str, set[int]], details: set[str], quotes: Mapping[tuple[str, str], Any]
    ) -> Held:
        numbers = sorted(set().union(*cells.values()))
        rows, own = table.rows.take(numbers), table.info.tool in OWN_MATERIAL
        keys, nth = (naming_columns(table), [0] * len(numbers)) if own else _keys(table, numbers, set(cells))
        texts = [field.name for field in rows.schema if "string" in str(field.type)]
        said = [name for name in texts if details.intersection(rows[name].unique().to_pylist())]
        keys = [name for name in keys if (table.id, name) not in quotes]
        columns = {}
        for name in (name for name in table.columns if name in {*keys, *said, *cells}):
            column = rows[name].combine_chunks()
            if quoted := quotes.get((table.id, name)):
                column = pa.array([" … ".join(quoted.get(row, ())) or None for row in numbers], pa.string())
            column = self.discreet.masks.column(name, column) if own else column
            if own and pa.types.is_string(column.type):
                column = pa.array([cell and self.discreet.text(cell) for cell in column.to_pylist()], pa.string())
            columns[name] = column
        return Held(self.discreet.model(table.info), numbers, pa.table(columns), keys, nth)


def _is_prose(result: Any) -> bool:
    """Of the passages that were found, only those that the answer cites are held."""
    values = values_in(result)
    return bool(values) and all(value.name == "passage" for value in values)


def _rows(value: Value) -> Iterator[pd.DataFrame]:
    yield value.rows.head(MOST_ROWS)
    for name in value.rows.columns:
        yield from (tried.rows for tried in (set(value.rows[name]) if name.startswith(TRIED) else ()))


def label(value: Any) -> str:
    """A key as text, the same whether it comes from a vendor or from Parquet."""
    if isinstance(value, datetime):
        return value.isoformat()[:19].removesuffix("T00:00:00")
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def _keys(table: Table, numbers: list[int], read: set[str]) -> tuple[list[str], list[int]]:
    """Rows are told apart by their date and symbol, then by other keys, and only among equals by position."""
    always = [name for name in (table.info.date_column, "for_symbol", "symbol") if name and name in table.columns]
    others = [
        field.name
        for field in table.rows.schema
        if field.name not in read
        and (field.name in NUMERIC_KEYS or re.match("(large_)?string|date|timest", str(field.type)))
    ]
    keys, codes = list[str](), pd.Series(0, index=range(table.rows.num_rows))

    def rivals(groups: pd.Series) -> int:
        return int(groups.map(groups.value_counts()).iloc[numbers].sum()) - len(numbers)

    for name in dict.fromkeys([*always, *others]):
        if name not in always and not rivals(codes):
            break
        cells = pd.Series([None if cell is None else label(cell) for cell in table.values(name)])
        finer = codes.groupby([codes, cells.fillna("")]).ngroup()
        usable = cells.iloc[numbers].notna().all() and cells.iloc[numbers].str.len().max() <= KEY_CHARACTERS
        if usable and (name in always or rivals(finer) < rivals(codes)):
            keys, codes = [*keys, name], finer
    return keys, codes.groupby(codes).cumcount().iloc[numbers].tolist()
