"""Pairing the rows of two values by their keys."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from copilot.worksheet.describe import in_full
from copilot.worksheet.faults import MAX_ROWS, Fault, Missing
from copilot.worksheet.values import KEYS, Value, rows_at

MONEY = ("money", "price")
FAR_APART = np.timedelta64(45, "D")
OTHER_ENDS = "The fiscal periods that are compared end on different dates."


class Meaningless(Missing):
    """The data is there, and the result would make no sense: a ratio over a loss, growth above the discount rate."""


class TwoCurrencies(Fault):
    pass


@dataclass(frozen=True)
class Paired:
    keys: pd.DataFrame  # of the result
    left: np.ndarray  # for each of its rows, the row of either value
    right: np.ndarray
    by: tuple[str, ...]
    timed: Value  # the one whose periods the result has
    notes: tuple[str, ...] = ()


def pair(a: Value, b: Value) -> Paired:
    """Rows meet on the keys that both values have. A key that only one has repeats the other's rows."""
    for value in (a, b):
        if value.rows.empty and value.remarks.voids and not value.by:
            raise Meaningless(value.remarks.voids[-1][2])
    for number, other in ((b, a), (a, b)):
        if number.constant and not (number.by or number.grain or number.details) and len(number.rows) == 1:
            own, same = np.arange(len(other.rows)), np.zeros(len(other.rows), dtype=int)
            left, right = (own, same) if number is b else (same, own)
            return Paired(other.rows.reset_index(drop=True), left, right, other.by, a if a.grain else b)
    shared = [key for key in a.keys if key in b.keys]
    if "period" in shared and a.grain != b.grain:
        raise Fault(
            f"{a.label} has a row a {a.grain} and {b.label} a row a {b.grain}. "
            f'Bring one onto the dates of the other with asof(x, other), or group it with by="month" or by="year"'
        )
    if "period" in shared and a.events != b.events:
        shared.remove("seq")  # a day's one row meets each of that day's events
    left, right = _positions(a.rows, b.rows, shared)
    if not len(left) and len(a.rows) and len(b.rows):
        reasons = dict.fromkeys(reason for value in (a, b) for _, _, reason in value.remarks.voids)
        if reasons:
            raise Meaningless(" ".join(reasons))
        raise Missing(f"{in_full(a)} and {in_full(b)} have no company and period in common.")
    mine, theirs = (rows_at(value.rows, at) for value, at in ((a, left), (b, right)))
    timed_by_b = ("period" in b.by and "period" not in a.by) or not a.grain
    keys = mine.assign(**{name: theirs[name] for name in sorted(set(theirs.columns) - {*mine.columns, *KEYS})})
    if timed_by_b:
        keys[["period", "since", "seq", "date"]] = theirs[["period", "since", "seq", "date"]]
    elif "period" in shared:
        keys["seq"] = np.maximum(mine["seq"], theirs["seq"])
    if ("entity" in b.by and "entity" not in a.by) or (mine["name"] == "").all():
        keys[["entity", "name"]] = theirs[["entity", "name"]]
    keys["currency"] = _currency(a, b, mine["currency"], theirs["currency"])
    apart = a.fiscal and b.fiscal and (mine["period"] == theirs["period"]).all() and a.grain == b.grain
    apart = apart and bool((abs(mine["date"] - theirs["date"]) > FAR_APART).any())
    by = tuple(dict.fromkeys([*a.by, *b.by]))
    timed = b if timed_by_b or ("period" in shared and b.events) else a
    return Paired(keys, left, right, by, timed, (OTHER_ENDS,) * bool(apart))


def _positions(a: pd.DataFrame, b: pd.DataFrame, shared: list[str]) -> tuple[np.ndarray, np.ndarray]:
    if not shared:
        if len(a) * len(b) > MAX_ROWS:
            raise Fault(f"the result would have over {MAX_ROWS:,} rows. Narrow its companies or its period")
        return np.repeat(np.arange(len(a)), len(b)), np.tile(np.arange(len(b)), len(a))
    alike = len(a) == len(b) and all(a[key].equals(b[key]) for key in shared)
    if alike and (len(a) == 1 or not a.duplicated(shared).any()):
        return np.arange(len(a)), np.arange(len(b))
    sizes = a.groupby(shared).size().mul(b.groupby(shared).size())
    if sizes.sum() > MAX_ROWS:
        raise Fault(f"the result would have over {MAX_ROWS:,} rows. Narrow its companies or its period")
    met = a[shared].assign(left=range(len(a))).merge(b[shared].assign(right=range(len(b))), on=shared)
    return met["left"].to_numpy(), met["right"].to_numpy()


def _currency(a: Value, b: Value, mine: pd.Series, theirs: pd.Series) -> pd.Series:
    if mine.equals(theirs):
        return mine
    if a.unit in MONEY and b.unit in MONEY:
        clash = (mine != theirs) & (mine != "") & (theirs != "")
        if clash.any():
            one, other = mine[clash].iloc[0], theirs[clash].iloc[0]
            raise TwoCurrencies(
                f"{in_full(a)} is in {one} and {in_full(b)} in {other}. Amounts in two currencies cannot be combined"
            )
    return mine.where(mine != "", theirs)


def require_one_currency(value: Value, groups: np.ndarray) -> None:
    known = value.rows["currency"] != ""
    currencies = value.rows["currency"][known]
    if value.unit in MONEY and (currencies.groupby(groups[known.to_numpy()]).nunique() > 1).any():
        raise Fault(
            f"{value.label} is in {' and '.join(currencies.unique()[:3])}. Amounts in two currencies cannot be combined"
        )


def same_periods(a: Value, b: Value) -> bool:
    """Whether both speak of the same periods, so that their histories can be combined as they are."""
    if a.grain != b.grain:
        return False
    if "period" in a.by or "period" in b.by:
        return "period" in a.by and "period" in b.by
    return set(a.rows["period"]) == set(b.rows["period"])
