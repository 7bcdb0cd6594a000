"""Picking rows by size or by date. A pick keeps its row, so who and when come with it."""

from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from copilot.worksheet.arithmetic import combine, detail
from copilot.worksheet.describe import in_full, operand
from copilot.worksheet.faults import Fault
from copilot.worksheet.groups import grouped, one, regrained
from copilot.worksheet.registry import function
from copilot.worksheet.selection import with_ties
from copilot.worksheet.values import ATOM, KEYS, Value

GROUP = "Picks"
ORDINALS = ("", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth")


def _pick(
    x: Value, by: Any, words: str, *, key: str, descending: bool, start: int = 0, count: int | None = None
) -> Value:
    """Rows `start` onward of each group in that order. Without `count` it is one row, and the key is gone."""
    if (count is not None and count < 1) or start < 0:
        raise Fault("n is 1 or more")
    groups = grouped(x, by)
    x = groups.value
    if key == "value":
        order = np.argsort(-x.numbers if descending else x.numbers, kind="stable")
    elif "period" in groups.over:
        order = np.lexsort((x.rows["seq"], x.rows["period"]))[:: -1 if descending else 1]
    else:
        order = np.arange(len(x.rows))[:: -1 if descending else 1]
    places = pd.Series(order).groupby(groups.codes[order]).cumcount().to_numpy()
    taken = order[(places >= start) & (places < start + (count or 1))]
    during = f" {x.during}" * bool(x.during and "period" in groups.over and not groups.grain)
    label = f"{words} {operand(x, ATOM)}{during}{groups.scope_words}"
    fields = {"open_ended": False, "listing": False, "change": False, "binding": ATOM}
    if count is not None:
        if key == "value":
            return x.taking(taken, label=label, whole=None, pool=None, among="", during="", **fields)
        short = [f"Only {len(taken)} rows of {in_full(x)} exist, not {count}."] * (len(taken) < count * groups.count)
        return x.taking(np.sort(taken), during="", opens=False, pool=None, open_ended=False).noting(gaps=short)
    x = x.but(details=(*x.details, *(key for key in groups.over if key not in KEYS)))
    found = x.taking(taken[np.argsort(groups.codes[taken])], by=groups.by, label=label, **fields)
    if groups.grain:
        return found.but(
            rows=regrained(found.rows, groups.grain, x),
            grain=groups.grain,
            label=f"{words} {x.label}",
            pool=None,
            events=False,
        )
    if key != "value" and len(found.rows) == 1:
        found = with_ties(found.but(pool=None), x)
    else:
        found = found.but(pool=x, winner="entity" in groups.over)
    return found.noting(via=[x] * x.listing + [found] * (not found.by and not x.constant))


def _extreme(values: tuple[Value, ...], by: Any, words: str, descending: bool) -> Value:
    if len(values) == 2 and any(value.constant and not value.by for value in values):
        a, b = values  # a floor or a cap
        label = f"the {'greater' if descending else 'lesser'} of {operand(a, ATOM)} and {operand(b, ATOM)}"
        name, compute = ("max", np.maximum) if descending else ("min", np.minimum)
        return combine(a, b, compute, name + "({}, {})", label, (b if a.constant else a).unit)
    x = one(values)
    if not x.by and x.pool is not None:
        return x  # it is a pick already
    return _over_time(_pick(x, by, words, key="value", descending=descending), x, by, words, "value", descending)


def _over_time(found: Value, x: Value, by: Any, words: str, key: str, descending: bool) -> Value:
    """A pick for each month or year has a history of its own."""
    if found.grain == x.grain or not (before := x.whole):
        return found
    return found.but(whole=cache(lambda: _pick(before().but(by=x.by), by, words, key=key, descending=descending)))


@function(GROUP)
def max_(*x: Value, by: Any = "") -> Value:
    """The row with the highest value, with its company and date."""
    return _extreme(x, by, "highest", True)


@function(GROUP)
def min_(*x: Value, by: Any = "") -> Value:
    """The row with the lowest value, with its company and date."""
    return _extreme(x, by, "lowest", False)


@function(GROUP)
def nth(x: Value, n: int) -> Value:
    """The nth highest row; with a negative n, the nth lowest."""
    if n == 0:
        raise Fault("n is 1 for the highest, or -1 for the lowest")
    place = ORDINALS[abs(n) - 1] if abs(n) <= len(ORDINALS) else f"no. {abs(n)}"
    words = f"{place} {'highest' if n > 0 else 'lowest'}".strip()
    return _pick(x.spread, "", words, key="value", descending=n > 0, start=abs(n) - 1)


@function(GROUP)
def top(x: Value, n: int = 0, by: Any = "") -> Value:
    """The n highest rows, highest first. Without n, all rows in that order: a ranking."""
    return _ranked(x.spread, n, by, "highest", True)


@function(GROUP)
def bottom(x: Value, n: int = 0, by: Any = "") -> Value:
    """The n lowest rows, lowest first."""
    return _ranked(x.spread, n, by, "lowest", False)


def _ranked(x: Value, n: int, by: Any, words: str, descending: bool) -> Value:
    if n == 1:
        return _pick(x, by, words, key="value", descending=descending)
    found = _pick(x, by, words, key="value", descending=descending, count=n or max(len(x.rows), 1))
    among = f"the {n} {words} by {x.label}" + f" of {x.among}" * bool(x.among) if n and x.by == ("entity",) else x.among
    return found.but(label=x.label, among=among, during=x.during)


@function(GROUP)
def first(x: Value, n: int = 0, by: Any = "") -> Value:
    """The earliest row, or the earliest n."""
    return _by_date(x.spread, n, by, "first", False)


@function(GROUP)
def last(x: Value, n: int = 0, by: Any = "") -> Value:
    """The latest row, or the latest n. With by="month", the last of each month."""
    if x.open_ended and n <= 1 and not by:
        return x
    return _by_date(x.spread, n, by, "last", True)


def _by_date(x: Value, n: int, by: Any, words: str, descending: bool) -> Value:
    if not x.by and n <= 1:
        return x
    found = _pick(x, by, words, key="date", descending=descending, count=n if n not in (0, 1) else None)
    return _over_time(found, x, by, words, "date", descending)


@function(GROUP, core=False)
def who(x: Value) -> Value:
    """The companies of its rows. A value can be given as `who` without this."""
    return x.but(listing=bool(x.by))


@function(GROUP, core=False)
def when(x: Value) -> Value:
    """The periods of its rows. A value can be given as `when` without this."""
    return x


@function(GROUP, core=False)
def date_of(x: Value) -> Value:
    """Each row's date, to compare with a quoted one."""
    return detail(x, "date")
