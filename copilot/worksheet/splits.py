"""Per-share figures and share counts on one basis.

A filing restates only the year or two that it shows, so a long history changes its basis somewhere before each split.
The share count jumps there. A jump is taken for a split only where one is on record: a merger makes a jump too.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from fractions import Fraction

import numpy as np
import pandas as pd

from copilot.evidence.tables import Table
from copilot.market.measures import measures
from copilot.worksheet.arithmetic import apply
from copilot.worksheet.columns import dates_in
from copilot.worksheet.values import Value

JUMP = 1.2  # from one period to the next; the smallest usual split is five for four
RESTATED = timedelta(days=1250)  # how long before a split the basis may change
LEAST_EPS = 0.1  # below it, rounding to the cent hides the share count

Split = tuple[date, float]  # its day, and the new shares for each old one


@dataclass
class Basis:
    factors: dict[int, float]  # by row of the table: the new shares for each of that row's. NaN where it mixes both
    unexplained: list[tuple[date, float]]  # the last period before a jump that no split accounts for


def share_counts(table: Table) -> pd.DataFrame:
    """Each row's date and share count, newest first. Where it states none, its earnings per share imply one."""
    rows = table.rows.to_pandas()

    def first_of(*names: str) -> pd.Series:
        columns = [column for name in names for column in measures()[name].at["income"] if column in rows]
        found = rows[columns].apply(pd.to_numeric, errors="coerce").astype(float)
        return found.bfill(axis=1).iloc[:, 0] if columns else pd.Series(np.nan, index=rows.index)

    each = first_of("eps", "basic_eps")
    counts = first_of("diluted_shares").fillna((first_of("net_income") / each).where(each.abs() >= LEAST_EPS))
    # A fourth quarter is not filed. Vendors take three quarters from the year, though these may be on another basis.
    derived = rows["fiscal_period"] == "Q4" if "fiscal_period" in rows else False
    days = dates_in(table, table.info.date_column or "")
    return pd.DataFrame({"day": days, "shares": counts, "derived": derived}).sort_values("day", ascending=False)


def jumps(counts: pd.DataFrame) -> bool:
    held = counts["shares"].dropna().to_numpy()
    return bool((held <= 0).any() or (np.abs(np.diff(np.log(np.abs(held) + 1))) > math.log(JUMP)).any())


def listed_splits(table: Table) -> list[Split]:
    if not {"numerator", "denominator"} <= set(table.columns) or not table.info.date_column:
        return []
    days = dates_in(table, table.info.date_column).tolist()
    rows = zip(days, table.values("numerator"), table.values("denominator"), strict=True)
    return [(day, new / old) for day, new, old in rows if day and new and old]


def restated_splits(as_filed: Table, restated: Table) -> list[Split]:
    """A year's share count as it was first filed, and as the next year's report shows it, differ by the split."""
    both = share_counts(as_filed).merge(share_counts(restated), on="day").dropna()
    found = []
    for day, ratio in zip(both["day"], both["shares_y"] / both["shares_x"], strict=True):
        if ratio > 0 and (size := max(ratio, 1 / ratio)) > JUMP:
            exact = float(Fraction(size).limit_denominator(4 if size < 2 else 2 if size < 4 else 1))
            if abs(size / exact - 1) < 0.03:
                found.append((day.date() + timedelta(days=365), exact if ratio > 1 else 1 / exact))
    return found


def basis_of(counts: pd.DataFrame, splits: Sequence[Split]) -> Basis:
    """From the newest row back: each takes the split, or none, that brings its count nearest to the next one's."""
    basis, left, factor, later = Basis({}, []), sorted(splits, reverse=True), 1.0, 0.0
    blank: list[int] = []
    for at, day, shares, derived in counts.dropna(subset="day").itertuples():
        if math.isnan(shares) or (shares <= 0 and not derived):
            blank.append(at)
            continue
        near = [split for split in left if day.date() < split[0] <= day.date() + RESTATED] if later else []
        runs = [near[start:end] for start in range(len(near)) for end in range(start + 1, len(near) + 1)]
        misses = [(_miss(later, shares * factor * _product(run)), run) for run in [[], *runs]]
        miss, run = min(misses, key=lambda entry: entry[0])
        if derived and miss > JUMP and any(abs(split[0] - day.date()) <= RESTATED for split in splits):
            basis.factors[at] = math.nan
            continue
        if shares <= 0:
            continue
        basis.factors |= dict.fromkeys(blank, math.nan if run else factor)
        basis.unexplained += [(day.date(), later / (shares * factor))] * (miss >= 1.9 and not run)
        blank, left, factor = [], [split for split in left if split not in run], factor * _product(run)
        basis.factors[at], later = factor, shares * factor
    basis.factors |= dict.fromkeys(blank, factor)
    return basis


def _product(splits: Sequence[Split]) -> float:
    return math.prod(ratio for _, ratio in splits)


def _miss(later: float, shares: float) -> float:
    return math.inf if shares <= 0 else max(later / shares, shares / later) if later else 1.0


def since(value: Value, splits: Sequence[Split]) -> np.ndarray:
    """For amounts as they were declared: each row's factor is that of all splits after its day."""
    return np.array([_product([split for split in splits if split[0] > day]) for day in value.rows["date"].dt.date])


def adjusted(value: Value, factors: np.ndarray) -> Value:
    """Without the rows whose factor is not known."""
    sign, parts = "*" if value.unit == "count" else "/", [value.rows[factors == 1]]
    for factor in np.unique(factors[np.isfinite(factors) & (factors != 1)]):
        by = factor if sign == "*" else 1 / factor
        label = f"{value.label}, adjusted for splits"
        formula = f"{{}} {sign} {factor:.12g}"
        parts.append(apply(value.taking(factors == factor), lambda cells, by=by: cells * by, formula, label).rows)  # type: ignore[misc]
    return value.but(rows=pd.concat(parts).sort_values(["period", "seq"], ignore_index=True))


def in_words(factor: float) -> str:
    return f"{factor:.4g} for 1" if factor > 1 else f"1 for {1 / factor:.4g}"
