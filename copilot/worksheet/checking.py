"""A figure beside the same one from a second provider."""

from collections.abc import Collection

import numpy as np

from copilot.evidence.formatting import format_number
from copilot.evidence.sources import Cell, Series
from copilot.worksheet.describe import period_words
from copilot.worksheet.lineage import ranges_of
from copilot.worksheet.values import Value

TOLERANCE = 0.005  # vendors round differently, and fix a day's price at other times


def providers_of(value: Value) -> set[str]:
    return {source.provider for source in ranges_of(value.rows) if isinstance(source, Cell | Series)}


def cross_checked(value: Value, other: Value | None, providers: Collection[str]) -> Value:
    """The value with what the comparison showed. A difference is a gap; neither figure is changed."""
    if value.unit in ("text", "date") or value.rows.empty:
        return value
    owner = value.rows["name"].iloc[0]
    subject, source = f"the {value.label}" + f" of {owner}" * bool(owner), " and ".join(sorted(providers))
    keys = ["entity", "period", "seq"]
    both = value.rows.merge(other.rows[[*keys, "value"]], on=keys, suffixes=("", "_other")) if other else None
    if other is None or both is None or both.empty or other.grain != value.grain or len(both) > len(value.rows):
        return value.noting(notes=[f"Cross-check: no second provider has {subject}."])
    mine, theirs = (both[name].to_numpy(dtype=float) for name in ("value", "value_other"))
    apart = np.abs(mine - theirs) / np.maximum(np.maximum(np.abs(mine), np.abs(theirs)), 1e-12)
    if apart.max() <= TOLERANCE:
        part = f" in the {len(both)} of {len(value.rows)} periods that it has" * (len(both) < len(value.rows))
        return value.noting(notes=[f"Cross-check: {source} agrees on {subject}{part}."])
    row = next(both.iloc[[apart.argmax()]].itertuples())
    given, used = (format_number(cell, value.unit, row.currency or None) for cell in (row.value_other, row.value))
    count = int((apart > TOLERANCE).sum())
    more = f" They differ in {count} of {len(both)} periods." * (count > 1)
    return value.noting(
        gaps=[f"Cross-check: {source} gives {given} for {subject} {period_words(value, row)}, not {used}.{more}"]
    )
