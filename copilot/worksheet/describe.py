"""Values in words. A result's name comes from its formula, so that a misreading shows in the answer."""

from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from copilot.evidence.findings import Entity, Finding, Period
from copilot.evidence.formatting import format_number
from copilot.market.periods import last_day, name_of
from copilot.worksheet.lineage import source_of
from copilot.worksheet.values import ATOM, KEYS, Value

LONGEST_LABEL = 110  # a longer one goes by its line's name in the labels that are built on it
LONGEST_DETAIL = 160
CHANGE = "change in "  # a sentence says it with a verb


def possessive(owner: str) -> str:
    return owner + ("" if owner.endswith(("'s", "’s")) else "'" if owner.endswith("s") else "'s")


def period_words(value: Value, row: Any) -> str:
    """As they follow a figure: "in FY2021", "on 2021-09-14", "from March 2021 to May 2021"."""
    if not row.period:
        return value.moment
    name = name_of(value.grain, row.period, fiscal=value.fiscal)
    if row.since and row.since != row.period:
        span = f"from {name_of(value.grain, row.since, fiscal=value.fiscal)} to {name}"
        return f"{span} (twelve months each)" if value.grain == "ttm" else span
    if value.grain == "day":
        return f"on {name}"
    if value.nature == "balance":
        return f"at the end of {name}"
    if value.grain == "ttm":
        return f"in the twelve months to {row.date.date()}"
    return f"in {name}" + (f" (to {row.date.date()})" if value.fiscal and value.grain == "quarter" else "")


def time_of(value: Value) -> str:
    """What all its rows share of time, in words."""
    if "period" in value.by:
        return value.during
    if value.constant and not value.grain:
        return value.moment
    # Every operation asks this, so it stays clear of pandas' slow ways to walk rows.
    period, since = (value.rows[name].to_numpy() for name in ("period", "since"))
    firsts = np.unique(period.astype(np.int64) << 32 | since.astype(np.int64), return_index=True)[1][:3]
    days = value.rows["date"].array
    words = {period_words(value, SimpleNamespace(period=period[at], since=since[at], date=days[at])) for at in firsts}
    return words.pop() if len(words) == 1 else ""


def owner_of(value: Value) -> str:
    names = value.rows["name"].unique()
    return names[0] if len(names) == 1 and "entity" not in value.by else ""


def operand(value: Value, binding: int, *, owned: bool = False, timed: bool = False, like: Value | None = None) -> str:
    """Its label as a part of another's, with its entity and period where the other will not carry them."""
    if value.constant and value.binding == ATOM and len(value.rows) == 1 and value.unit != "text":
        number = value.scalar()
        if like and like.unit in ("fraction", "points") and abs(number) < 10:
            return f"{number * 100:.10g}%"
        return (
            format_number(number, "count") if abs(number) >= 1e6 and float(f"{number:.3g}") == number else value.label
        )
    owner, time = owner_of(value) if owned else "", time_of(value) if timed else ""
    words = f"({value.label})" if value.binding > binding or (value.binding and (owner or time)) else value.label
    return " ".join(filter(None, [words, owner and f"of {owner}", time]))


def in_full(value: Value) -> str:
    return operand(value, ATOM, owned=True, timed=True)


def detail_words(cell: Any) -> str:
    if isinstance(cell, pd.Timestamp):
        return str(cell.date())
    return " ".join((f"{cell:.10g}" if isinstance(cell, float) else str(cell)).split())[:LONGEST_DETAIL]


def findings_of(value: Value, *, line: int | None = None, key: bool = True) -> list[Finding]:
    """Each row as a fact that stands by itself. Take the rows that are wanted first: this spells out their sources."""
    further = [
        name
        for name in (*value.by, *value.details)
        if name not in KEYS and name not in ("item" * (not value.winner), "place")
    ]
    found = []
    for cells in value.rows.to_dict("records"):
        row = SimpleNamespace(**cells)
        item = cells.get("item")
        label = item if isinstance(item, str) and not value.winner else value.label
        is_change = value.change and label.startswith(CHANGE)
        found.append(
            Finding(
                entity=Entity(symbol=row.entity, name=row.name),
                measure=value.name,
                label=label.removeprefix(CHANGE * is_change),
                period=_period(value, row),
                value=row.value if isinstance(row.value, str) else float(row.value),
                unit=value.unit,
                currency=row.currency or None,
                change=is_change,
                source=source_of(row.origin, row.at),
                details={name: detail_words(cells[name]) for name in further if pd.notna(cells.get(name))},
                key=key,
                winner=value.winner and bool(row.name),
                line=line,
            )
        )
    return found


def _period(value: Value, row: Any) -> Period:
    if not row.period:
        return Period(label=value.moment)
    numbers = [number for number in (row.since, row.period) if number]
    return Period(
        label=period_words(value, row),
        start=last_day(value.grain, row.since) if row.since and not value.fiscal else None,
        end=row.date.date(),
        years=tuple(dict.fromkeys(last_day(value.grain, number).year for number in numbers)),
        quarter=row.period % 4 + 1 if value.grain == "quarter" else None,
    )
