"""The one kind of value: rows keyed by entity and period, with a unit, a name in words and lineage."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa

from copilot.evidence.findings import Unit
from copilot.evidence.sources import Given
from copilot.market.periods import Grain
from copilot.worksheet.faults import MAX_ROWS, Fault
from copilot.worksheet.lineage import Input, Origin, Stated, Step

# Every frame has these columns, beside `value`, `origin` and `at`. Further ones are details of the row.
#   period: its number within the grain (see periods.py); since: the first period of a span; 0 where there is none
#   date:   the period's last day; seq: the order of several rows on one day
KEYS: dict[str, Any] = {"entity": "", "name": "", "period": 0, "since": 0, "seq": 0, "date": None, "currency": ""}
ATOM, POWER, PRODUCT, SUM, COMPARISON = range(5)  # how loosely a label is bound, for its brackets


@dataclass(frozen=True)
class Remarks:
    """What goes with a value into everything that is calculated from it."""

    notes: tuple[str, ...] = ()
    gaps: tuple[str, ...] = ()
    via: tuple[Value, ...] = ()  # the lists and picks that led to it: the peers, the largest of them
    voids: tuple[tuple[str, int, str], ...] = ()  # entity, period, and why there is no meaningful value

    def __or__(self, other: Remarks) -> Remarks:
        if not any(vars(other).values()):
            return self
        merged = (tuple(dict.fromkeys(getattr(self, name) + getattr(other, name))) for name in vars(self))
        return Remarks(*merged)


@dataclass(frozen=True, eq=False)
class Value:
    rows: pd.DataFrame
    label: str  # in words, without the entity and period that its rows carry
    unit: Unit
    name: str = "x"  # what a formula calls it
    # The keys that tell its rows apart, as the formula declares them. How many rows the data happens to give never
    # decides how two values align.
    by: tuple[str, ...] = ()
    grain: Grain = ""
    fiscal: bool = False
    events: bool = False  # a period may have several rows, or none
    nature: Literal["", "flow", "balance"] = ""
    change: bool = False  # its sign is a direction
    constant: bool = False  # no data went into it
    details: tuple[str, ...] = ()  # columns that are shown with a row
    moment: str = ""  # in place of a period: "in the snapshot of 2021-09-14"
    during: str = ""  # the range that was asked for: "in 2021"
    among: str = ""  # the group that was asked for: "Acme's peers"
    opens: bool = False  # a change over it is measured from the row before its first
    open_ended: bool = False  # no period was named, so it stands for its whole history, shown by its newest row
    winner: bool = False
    listing: bool = False  # it is asked for who is in it, more than for its numbers
    binding: int = ATOM
    remarks: Remarks = Remarks()
    whole: Callable[[], Value] | None = field(default=None, repr=False)  # the same in every period, for looking back
    pool: Value | None = field(default=None, repr=False)  # what it was filtered or picked from
    said_with: Value | None = field(default=None, repr=False)  # the row whose sentence already holds this detail
    beside: Value | None = field(default=None, repr=False)  # the same said another way, which is shown after it
    asked: str | None = None  # the period that these very rows were asked for

    def but(self, **changes: Any) -> Value:
        lost: dict[str, Any] = {"said_with": None, "beside": None, "asked": None} if "rows" in changes else {}
        return Value(**vars(self) | lost | changes)

    def noting(self, *others: Value, **remarks: Sequence[Any]) -> Value:
        """With the remarks of the other values, and these further ones."""
        merged = self.remarks | Remarks(**{name: tuple(items) for name, items in remarks.items()})
        for other in others:
            merged |= other.remarks
        return self.but(remarks=merged)

    def taking(self, positions: Any, **changes: Any) -> Value:
        """Some of its rows, by position or by mask, with their lineage."""
        return self.but(rows=rows_at(self.rows, positions), **changes)

    @property
    def numbers(self) -> np.ndarray:
        if self.unit in ("text", "date"):
            raise Fault(f"{self.label} is {'a date' if self.unit == 'date' else 'text'}, not a number")
        return self.rows["value"].to_numpy(dtype=float)

    @property
    def keys(self) -> list[str]:
        return [column for key in self.by for column in ((key, "seq") if key == "period" else (key,))]

    @property
    def history(self) -> Value:
        if self.whole:
            return self.whole()
        if "period" not in self.by:
            raise Fault(f"{self.label} has no earlier or later periods here. Apply this to a measure, or to a range")
        return self

    @property
    def spread(self) -> Value:
        """What a filter or a statistic works on: with no period named and one entity, the whole history."""
        if self.open_ended and not self.by and self.whole:
            return (
                self.whole()
                .but(by=("period",), whole=self.whole)
                .noting(notes=self.remarks.notes, via=self.remarks.via)
            )
        return self

    def scalar(self) -> Any:
        if len(self.rows) != 1:
            raise Fault(f"{self.label} has {len(self.rows)} rows, where one is needed")
        return self.rows["value"].iloc[0]


@dataclass(frozen=True)
class Display:
    """A table or a chart of values, or an analysis: values that a writer should discuss."""

    kind: Literal["table", "chart", "analysis"]
    parts: tuple[Value | Display, ...]
    title: str = ""
    gaps: tuple[str, ...] = ()  # of the parts that have no data
    layout: Callable[[int], Any] | None = None  # makes a table's Grid from its line's number, in place of `grid`


@dataclass(frozen=True)
class Remark:
    """A line that calculates nothing."""

    kind: Literal["decline", "ask", "explain", "look", "ignore", "pin"]
    text: str = ""


def rows_at(rows: pd.DataFrame, positions: Any) -> pd.DataFrame:
    """Numbered from zero. Rows that follow each other are not copied."""
    at = np.asarray(positions)
    at = np.flatnonzero(at) if at.dtype == bool else at.astype(int)
    run = len(at) and at[0] >= 0 and at[-1] < len(rows) and (np.diff(at) == 1).all()
    taken = rows.iloc[at[0] : at[-1] + 1] if run else rows.take(at)
    taken.index = pd.RangeIndex(len(at))
    return taken


def frame(value: Any, origin: Origin, at: Any = None, **columns: Any) -> pd.DataFrame:
    """Rows with every key. `at` defaults to the rows' own positions."""
    count = len(value)
    if count > MAX_ROWS:
        raise Fault(f"the result would have over {MAX_ROWS:,} rows. Narrow its companies or its period")
    given = {**KEYS, "value": value, **columns}
    dates = given["date"]
    given["date"] = np.full(count, "NaT", "M8[s]") if dates is None else np.asarray(dates, dtype="M8[s]")
    given |= {"origin": np.full(count, origin, dtype=object), "at": np.arange(count) if at is None else at}
    return pd.DataFrame({name: _column(part, count) for name, part in given.items()}, index=pd.RangeIndex(count))


def _column(given: Any, count: int) -> Any:
    if isinstance(given, str):  # many times quicker than pandas' own way to repeat a text
        return pd.array(pa.repeat(pa.scalar(given, pa.large_string()), count), dtype="str")
    return given.array if isinstance(given, pd.Series) else given


def calculated(
    keys: pd.DataFrame, values: np.ndarray, formula: str, inputs: dict[str, Input], label: str
) -> pd.DataFrame:
    """The keys' rows with new values, which one step gave."""
    step = Step(formula, inputs, values, label)
    rows = keys.reset_index(drop=True)
    rows["value"], rows["origin"], rows["at"] = values, np.full(len(keys), step, object), np.arange(len(keys))
    return rows


def input_of(value: Value, positions: np.ndarray) -> Input:
    """Row n of a step's result uses row `positions[n]` of the value."""
    return Input(value.rows, lambda places: positions[places], value.label)


@lru_cache(maxsize=512, typed=True)  # a goal seek meets the same few numbers at every try
def constant(given: float | str, name: str = "") -> Value:
    if isinstance(given, str):
        return Value(frame([given], Stated([Given(quote=given, value=0)])), f"“{given}”", "text", "text", constant=True)
    words = f"{given:.12g}" if abs(given) < 1e4 else f"{given:,.2f}".removesuffix(".00")
    rows = frame([float(given)], Stated([Given(quote=name or words, value=given)]))
    return Value(rows, words, "quotient", name or "constant", constant=True)


def stack(values: Sequence[Value]) -> Value:
    """Several values as one, keyed by whatever tells them apart."""
    first = values[0]
    if len(values) == 1:
        return first
    measured = [value for value in values if not value.constant] or [first]
    if len({value.unit for value in measured}) > 1 and not all(value.unit in PURE for value in measured):
        raise Fault(
            f"{' and '.join(dict.fromkeys(v.label for v in measured))} differ in unit. Use table(…) to show them"
        )
    alike = len({(value.label, value.grain) for value in values}) == 1
    rows = pd.concat([v.rows if alike else v.rows.assign(item=v.label) for v in values], ignore_index=True)
    by = [key for value in values for key in value.by]
    by += [key for key in ("entity", "period") if alike and rows[key].nunique() > 1]
    if not alike or rows.duplicated([*dict.fromkeys([*by, "seq"])]).any():
        by += ["entity"] * (rows["entity"].nunique() > 1)
        if rows.duplicated([*dict.fromkeys([*by, "seq"])]).any():
            rows["place"] = np.repeat(np.arange(1, len(values) + 1), [len(value.rows) for value in values])
            by.append("place")
    wholes = [value.whole for value in values]

    def whole() -> Value:
        parts = [make() for make in wholes if make]
        joined = pd.concat([part.rows for part in parts], ignore_index=True)
        return parts[0].but(rows=joined.drop_duplicates(["entity", "period", "seq"], ignore_index=True)).noting(*parts)

    return (
        measured[0]
        .but(
            rows=rows,
            label=first.label if alike else "value",
            by=tuple(sorted(set(by), key=lambda key: (key != "entity", key))),
            constant=all(value.constant for value in values),
            details=tuple(dict.fromkeys(name for value in values for name in value.details)) + ("item",) * (not alike),
            during=first.during if len({value.during for value in values}) == 1 else "",
            moment=first.moment if len({value.moment for value in values}) == 1 else "in the latest snapshots",
            whole=cache(whole) if alike and all(wholes) else None,
            events=any(value.events for value in values),
            winner=False,
            pool=None,
        )
        .noting(*values)
    )


PURE: tuple[Unit, ...] = ("fraction", "points", "ratio", "quotient")


def as_value(given: Any) -> Value:
    if isinstance(given, Value):
        return given
    if isinstance(given, int | float | str):
        return constant(given)
    if isinstance(given, list) and given:
        return stack([as_value(part) for part in given])
    raise Fault("a number or a measure is needed here")
