"""The sheet that an analyst works in: assumptions as input cells, and under them the results, tables and charts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from itertools import groupby
from typing import Any

import pandas as pd

from copilot.market.periods import name_of
from copilot.runs.export.cell_formulas import Formulas
from copilot.runs.export.contents import MOST_ROWS, Contents, Result, results_of
from copilot.runs.export.sheets import BOLD, HEADER, INPUT, QUIET, VALUE, WRAPPED, Sheet, number_format
from copilot.runs.export.tracing import TRIED
from copilot.worksheet.describe import detail_words, period_words
from copilot.worksheet.faults import Missing
from copilot.worksheet.values import KEYS, Display, Value

MOST_COLUMNS = 14
MOST_BARS = 16
MOST_SERIES = 40
UNFOLLOWED = "Some results cannot follow it in Excel, and show #N/A once it is changed. Use --set for those."
Heading = str | date | Result  # a result where the heading moves with an assumption


@dataclass
class Grid:
    columns: list[Heading] = field(default_factory=list)
    rows: dict[Heading, dict[Heading, Result]] = field(default_factory=dict)
    corner: str = ""

    def add(self, row: Heading, column: Heading, result: Result) -> None:
        again, count = row, 1
        while column in self.rows.setdefault(again, {}):
            again = f"{row} ({(count := count + 1)})"
        self.rows[again][column] = result
        self.columns += [column] * (column not in self.columns)


class Model:
    def __init__(self, sheet: Sheet, contents: Contents, formulas: Formulas) -> None:
        self._sheet, self._contents, self._formulas = sheet, contents, formulas
        self._charts = 0

    def write(self) -> None:
        sheet, rows = self._sheet, {}
        if assumptions := list(self._contents.assumed.values()):
            sheet.append(["Assumptions (change the yellow cells)", "Value", "Chosen by"], HEADER)
            for each in assumptions:
                rows[each.name] = sheet.row
                sheet.book.file.define_name(self._formulas.names[each.name], f"={sheet.name}!$B${sheet.row + 1}")
                sheet.put(1, each.value, INPUT)
                sheet.append([each.name, None, "the user" if each.origin == "user" else "the model"])
            sheet.row += 1
        written = {line.number: line for line in self._contents.worksheet}
        for line, result in self._contents.lines:
            if isinstance(result, Value | Display | list | Missing):
                sheet.append([" ".join(written.get(line.number, line).text.split())], BOLD)
                self._result(result)
        for name in self._formulas.unfollowed:
            sheet.cells.write_string(rows[name], 3, UNFOLLOWED, sheet.book.format(QUIET))

    def _result(self, result: Any) -> None:
        if isinstance(result, Missing):
            self._sheet.append([str(result) or "A line that it uses gave no result."], QUIET)
            self._sheet.row += 1
            return
        parts = result.parts if isinstance(result, Display) else result if isinstance(result, list) else [result]
        values = [part for part in parts if isinstance(part, Value)]
        if isinstance(result, Display) and result.kind == "chart":
            self._chart(values, result.title)
        else:
            for grid in _grids(values):
                self._grid(self._sheet, grid)
        for part in parts:
            if isinstance(part, Display | list):
                self._result(part)

    def _grid(self, sheet: Sheet, grid: Grid) -> None:
        if grid.columns != [""]:
            sheet.put(0, grid.corner or " ", HEADER | WRAPPED)
            for place, column in enumerate(grid.columns, 1):
                self._heading(sheet, place, column, HEADER | {"align": "right", "text_wrap": True})
            sheet.row += 1
        for row, results in grid.rows.items():
            self._heading(sheet, 0, row, WRAPPED | {"align": "left"})
            notes: dict[str, None] = {}
            for place, column in enumerate(grid.columns, 1):
                if column in results:
                    notes[put_result(sheet, place, results[column], self._formulas)] = None
            sheet.put(len(grid.columns) + 1, " ".join(filter(None, notes)), QUIET)
            sheet.row += 1
        sheet.row += 1

    def _heading(self, sheet: Sheet, column: int, heading: Heading, style: dict[str, Any]) -> None:
        if isinstance(heading, Result):
            formula, _ = self._formulas.of(heading, sheet.name)
            share = {"num_format": "0.0##%"} if abs(float(heading.value)) < 1 else {}
            sheet.put(column, heading.value, style | share, formula)
        else:
            sheet.put(column, heading, style)

    def _chart(self, values: Sequence[Value], title: str) -> None:
        """Its numbers get a sheet of their own, since they may be thousands. Each unit gets a chart."""
        drawn = [value for value in values if value.unit not in ("text", "date") and len(value.rows)]
        for _, alike in groupby(drawn, lambda value: (value.unit, value.grain, "period" in value.by)):
            first, *others = alike
            grid, self._charts = _series([first, *others]), self._charts + 1
            data = Sheet(self._sheet.book, f"Chart {self._charts}", [28] + [22] * len(grid.columns))
            self._grid(data, grid)
            daily = "period" in first.by and first.grain == "day"
            lines = "period" in first.by and (len(grid.rows) > MOST_BARS or first.unit not in ("money", "price"))
            chart = data.book.file.add_chart({"type": "line" if daily or lines else "column"})
            for column in range(1, min(len(grid.columns), MOST_SERIES) + 1):
                cells = {"categories": [data.name, 1, 0, len(grid.rows), 0], "name": [data.name, 0, column]}
                chart.add_series(cells | {"values": [data.name, 1, column, len(grid.rows), column]})
            largest = float(first.rows["value"].abs().max())
            # A title that begins like a reference would be taken for one.
            words = data.book.discreet.text(title or "; ".join(value.label for value in [first, *others]))[:200]
            chart.set_title({"name": _capital(words.replace("!", "").lstrip("=")), "name_font": {"size": 12}})
            chart.set_x_axis({"date_axis": daily, "label_position": "low"})
            chart.set_y_axis(number_format(largest, first.unit, first.rows["currency"].iloc[0]))
            chart.set_legend({"position": "bottom" if len(grid.columns) > 1 else "none"})
            chart.show_blanks_as("span")
            chart.set_size({"width": 760, "height": 340})
            self._sheet.cells.insert_chart(self._sheet.row, 0, chart)
            self._sheet.row += 18


def put_result(sheet: Sheet, column: int, result: Result, formulas: Formulas) -> str:
    """Gives what a reader must be told of it."""
    formula, note = formulas.of(result, sheet.name)
    style = number_format(result.value, result.unit, result.currency) | (VALUE if "A value" in note else {})
    sheet.put(column, result.value, style, formula)
    return note


def _capital(words: str) -> str:
    return words[:1].upper() + words[1:]


def _entries(value: Value) -> Iterator[tuple[dict[str, Heading], Result]]:
    """Each row with its label, and with words for each of its keys."""
    rows = value.rows.head(MOST_ROWS)
    further = [key for key in dict.fromkeys([*value.by, *value.details]) if key not in (*KEYS, "item", "place")]
    for row, cells, result in zip(rows.itertuples(), rows.to_dict("records"), results_of(value), strict=True):
        item = cells.get("item")
        keys: dict[str, Heading] = {
            "label": _capital(item if isinstance(item, str) else value.label),
            "entity": row.name,
        }
        keys["period"] = period_words(value, row)
        if "period" in value.by and not row.since * (value.grain != "day" and not value.change):
            keys["period"] = (
                row.date.date() if value.grain == "day" else name_of(value.grain, row.period, fiscal=value.fiscal)
            )
        for key in (key for key in further if pd.notna(cells.get(key))):
            tried = cells.get(TRIED + key)
            keys[key] = results_of(tried)[0] if isinstance(tried, Value) else detail_words(cells[key])
        yield keys, result


def _across(value: Value, alone: bool) -> str:
    """The key whose values head the columns, if they are few and there is more than one row to fill."""
    key = value.by[-1] if value.by and value.by[-1] not in ("item", "place") else ""
    few = key in value.rows and value.rows[key].nunique() <= MOST_COLUMNS and not value.events
    return key if few and (len(value.by) > 1 or not alone) else ""


def _grids(values: Sequence[Value]) -> Iterator[Grid]:
    for across, alike in groupby(values, lambda value: _across(value, len(values) == 1)):
        grid, (first, *others) = Grid(), alike
        entries = [entry for value in (first, *others) for entry in _entries(value)]
        # What all rows share is said once, in the corner.
        shared = {key: words for key, words in entries[0][0].items() if key != across} if len(entries) > 1 else {}
        shared = {key: words for key, words in shared.items() if all(keys.get(key) == words for keys, _ in entries)}
        axes = [key for key in first.by if key not in (*KEYS, *shared, "item", "place")]
        grid.corner = _joined(shared) + f" ({' down, '.join(axes)} across)" * (len(axes) == 2 and bool(across))
        for keys, result in entries:
            column = keys.pop(across, "") if across else "Value" * (len(entries) > 1)
            own = {key: words for key, words in keys.items() if key not in shared}
            only = next(iter(own.values())) if len(own) == 1 and (across or not axes) else None
            moving = next((words for words in own.values() if isinstance(words, Result)), None)
            grid.add(moving if moving and len(own) == 1 else only or _joined(own), column, result)
        if across == "period":
            order = {name_of(v.grain, n, fiscal=v.fiscal): n for v in (first, *others) for n in v.rows["period"]}
            grid.columns.sort(key=lambda column: order.get(str(column), 0))
        if entries:
            yield grid


def _series(values: Sequence[Value]) -> Grid:
    """A row for each place on a chart's axis, and a column for each line."""
    grid, order = Grid(), {}
    for value in values:
        along = "period" if "period" in value.by else next((key for key in value.by if key != "entity"), "entity")
        for (keys, result), period in zip(_entries(value), value.rows["period"], strict=False):
            place = keys.get(along) or keys["label"]
            name = _joined({key: keys[key] for key in ("label", "entity") if key != along})
            grid.add(place, name, result)
            order[place] = period * (along == "period")
    grid.rows = dict(sorted(grid.rows.items(), key=lambda row: order.get(row[0], 0)))
    return grid


def _joined(keys: dict[str, Heading]) -> str:
    named = (
        ("" if key in ("label", *KEYS, "scenario") else f"{key} ")
        + (f"{words.value:g} in the run" if isinstance(words, Result) else str(words))
        for key, words in keys.items()
        if words
    )
    return ", ".join(named)
