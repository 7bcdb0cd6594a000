"""Where each row came from. A row holds only a pointer, and its source is spelled out when the row is shown."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from copilot.evidence.sources import Formula, Source
from copilot.evidence.tables import Table

LISTED = 8  # more rows than this are given as the ranges that were read
MOST_STEPS = 150  # in one source; what lies deeper is given as ranges too
MOST_DEPTH = 14
MOST_RANGES = 60

Positions = np.ndarray


@dataclass(frozen=True, eq=False, repr=False)
class Cells:
    """A column of a stored table. A row's `at` is its number there."""

    table: Table
    column: str


@dataclass(frozen=True, eq=False, repr=False)
class Stated:
    """Sources that are known as they stand, such as a constant or passages. `at` is a place in the list."""

    sources: Sequence[Source]


@dataclass(frozen=True, eq=False, repr=False)
class Input:
    rows: pd.DataFrame
    used: Callable[[Positions], Positions]  # from rows of the step's result to those of this input
    label: str = ""

    @cached_property
    def pointers(self) -> tuple[np.ndarray, np.ndarray]:
        return self.rows["origin"].to_numpy(), self.rows["at"].to_numpy()


@dataclass(frozen=True, eq=False, repr=False)
class Step:
    """One calculation. `at` is a row of its result."""

    formula: str
    inputs: dict[str, Input]
    values: np.ndarray
    label: str = ""


Origin = Cells | Stated | Step


def source_of(origin: Origin, at: int) -> Source:
    return _spelled(origin, at, [MOST_STEPS], 0)


def _spelled(origin: Origin, at: int, left: list[int], depth: int) -> Source:
    if isinstance(origin, Cells):
        return origin.table.cell(at, origin.column)
    if isinstance(origin, Stated):
        return origin.sources[at]
    left[0] -= 1
    inputs: dict[str, Source] = {}
    for name, given in origin.inputs.items():
        used = given.used(np.array([at]))
        if 0 < len(used) <= LISTED and left[0] > 0 and depth < MOST_DEPTH:
            origins, places = given.pointers
            parts = [_spelled(origins[row], int(places[row]), left, depth + 1) for row in used]
            inputs[name] = parts[0] if len(parts) == 1 else _listed(parts, given.label)
        else:
            rows = given.rows.iloc[used]
            ranges = ranges_of(rows)
            direct = len(ranges) == 1 and all(isinstance(each, Cells) for each in rows["origin"])
            named = {f"read{number}": part for number, part in enumerate(ranges, 1)}
            inputs[name] = (
                ranges[0] if direct else Formula(formula=given.label or name, inputs=named, label=given.label)
            )
    return Formula(formula=origin.formula, inputs=inputs, label=origin.label, value=_number(origin.values[at]))


def _listed(parts: list[Source], label: str) -> Formula:
    inputs = {f"x{number}": part for number, part in enumerate(parts, 1)}
    return Formula(formula=f"[{', '.join(inputs)}]", inputs=inputs, label=label)


def _number(value: Any) -> float | None:
    return float(value) if isinstance(value, float | int | np.number | np.bool_) else None


def ranges_of(rows: pd.DataFrame) -> list[Source]:
    """The first and last row that was read of each stored column, however many steps lie between."""
    read: dict[tuple[str, str], tuple[Cells, int, int]] = {}
    stated: dict[tuple[int, int], Source] = {}
    waiting, seen = [rows], set()
    while waiting:
        current = waiting.pop()
        codes, origins = pd.factorize(current["origin"])
        for code, origin in enumerate(origins):
            places = np.unique(current["at"].to_numpy()[codes == code])
            if (mark := (id(origin), places.tobytes())) in seen:
                continue
            seen.add(mark)
            if isinstance(origin, Step):
                waiting += [given.rows.iloc[given.used(places)] for given in origin.inputs.values()]
            elif isinstance(origin, Stated):
                stated |= {(id(origin), at): origin.sources[at] for at in places}
            else:
                _, low, high = read.get(key := (origin.table.id, origin.column), (origin, places[0], places[-1]))
                read[key] = origin, int(min(low, places[0])), int(max(high, places[-1]))
    found: list[Source] = [
        cells.table.cell(low, cells.column) if low == high else cells.table.series(cells.column, low, high)
        for cells, low, high in read.values()
    ]
    return [*found, *list(stated.values())[:MOST_RANGES]]
