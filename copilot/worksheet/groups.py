"""Which rows a statistic or a pick works on together."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from copilot.market.periods import DAYS, Grain, last_day, number_of
from copilot.material.headers import sql_name
from copilot.worksheet.align import require_one_currency
from copilot.worksheet.faults import Fault
from copilot.worksheet.lineage import Input
from copilot.worksheet.values import KEYS, Value, stack

SPANS: tuple[Grain, ...] = ("day", "week", "month", "quarter", "year")
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


@dataclass(frozen=True)
class Groups:
    value: Value  # with the columns that the groups go by
    codes: np.ndarray  # each row's group
    by: tuple[str, ...]  # the keys that are left
    over: tuple[str, ...]  # and those that are worked over
    grain: Grain = ""  # where periods are gathered into longer ones

    @property
    def count(self) -> int:
        return int(self.codes.max()) + 1 if len(self.codes) else 0

    @property
    def members(self) -> Input:
        return Input(self.value.rows, lambda places: np.flatnonzero(np.isin(self.codes, places)), self.value.label)

    @property
    def scope_words(self) -> str:
        """What was worked over, as it follows a label."""
        among = f"among {self.value.among}" if "entity" in self.over and self.value.among else ""
        names = self.value.rows["name"].unique()
        if "entity" in self.over and not among and 1 < len(names) <= 8:
            among = f"among {', '.join(names[:-1])} and {names[-1]}"
        return f" {among}" * bool(among)

    def keys(self) -> pd.DataFrame:
        """A row for each group, with the keys that its members share."""
        rows = self.value.rows
        grouped = pd.Series(np.arange(len(rows))).groupby(self.codes)
        keys = rows.iloc[grouped.last()][[*KEYS, *(key for key in self.by if key not in KEYS)]].reset_index(drop=True)
        if "entity" in self.over:
            keys = keys.assign(entity="", name="")
        if self.grain:
            return regrained(keys, self.grain, self.value)
        periods = rows["period"].groupby(self.codes)
        first = rows["since"].where(rows["since"] > 0, rows["period"]).groupby(self.codes).min().to_numpy()
        last = periods.max().to_numpy() * (periods.min().to_numpy() > 0)  # one row without a period leaves it none
        return keys.assign(period=last, since=first * (last > 0) * (first != last), seq=0)


def regrained(rows: pd.DataFrame, grain: Grain, like: Value) -> pd.DataFrame:
    numbers = _longer(rows, grain, like)
    ends = rows["date"] if like.fiscal else np.array([last_day(grain, number) for number in numbers], dtype="M8[s]")
    return rows.assign(period=numbers, since=0, seq=0, date=ends)


def _longer(rows: pd.DataFrame, grain: Grain, like: Value) -> list[int]:
    if like.fiscal:
        return list(rows["period"] // (4 if grain == "year" != like.grain else 1))
    return [number_of(grain, day) for day in rows["date"].dt.date]


def one(values: Sequence[Value]) -> Value:
    if not values:
        raise Fault("a value is needed between the brackets")
    return values[0].spread if len(values) == 1 else stack(values)


def grouped(x: Value, by: Any = "") -> Groups:
    """Without `by`, each company's periods are worked over, or else the companies."""
    if not x.by:
        raise Fault(f"{x.label} has only one row here. Give it a range of periods or a list of companies")
    if isinstance(by, Value):
        by = by.name
    if by == x.name and by not in x.rows:
        by = ""  # as in "the largest, by market cap"
    rows, grain = x.rows, ""
    if isinstance(by, str) and by not in rows.columns.difference([*KEYS, "value"]):
        # A user's column may be written as its header is, and has a capital where it is called like a key.
        by = next((name for name in (by.capitalize(), sql_name(by)) if name in rows.columns), by)
    inner = tuple(key for key in x.by if key != "entity")
    if not by:
        over = ("step",) if "step" in inner else inner or ("entity",)
        left = tuple(key for key in x.by if key not in over)
    elif by in SPANS and x.grain and "period" in x.by:
        if DAYS[by] < DAYS[x.grain]:
            raise Fault(f"{x.label} has a row a {x.grain}, so it cannot be grouped by {by}")
        same = by == x.grain and "entity" in x.by and not x.events
        rows, grain = rows.assign(group=_longer(rows, by, x)), "" if same else by
        over, left = (("entity",), ("period",)) if same else (("period",), x.by)
    elif by in ("company", "entity", "period"):
        left = ("period" if by == "period" else "entity",)
        over = tuple(key for key in x.by if key not in left)
    else:
        if by == "weekday" and x.grain == "day":
            rows = rows.assign(weekday=[WEEKDAYS[day] for day in rows["date"].dt.day_of_week])
        if not isinstance(by, str) or by not in rows.columns or by in ("origin", "at", "value"):
            known = [column for column in rows.columns if column not in (*KEYS, "origin", "at", "value")]
            choices = ", ".join([*SPANS, "weekday", "company", "period", *known])
            raise Fault(f"{x.label} cannot be grouped by {by!r}. Choose from {choices}")
        rows = rows[rows[by].notna()].reset_index(drop=True)
        over = tuple(key for key in inner if key != by) or ("entity",)
        left = (*(key for key in x.by if key not in over and key != by), by)
    columns = ["group" if key == "period" and grain else key for key in left]
    codes = rows.groupby(columns, sort=False).ngroup().to_numpy() if columns else np.zeros(len(rows), dtype=int)
    x = x.but(rows=rows.drop(columns="group", errors="ignore"))
    require_one_currency(x, codes)
    return Groups(x, codes, left, over, grain)  # type: ignore[arg-type]
