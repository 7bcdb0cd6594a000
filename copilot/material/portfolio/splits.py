"""Putting every quantity into today's shares, which are what vendors' past prices refer to."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import date, timedelta
from typing import NamedTuple

from copilot.material.portfolio.entries import NO_DATE, Entry

BOOKING_DAYS = 10  # a broker books a split within these days of the exchange
LEAST_SPLIT, MOST_SPLIT = 1.85, 50  # of those that prices alone can show
DAYS_RANGE = 0.06  # how far a trade's price may lie from that day's close


class Split(NamedTuple):
    symbol: str
    day: date  # the first on which the new shares traded
    ratio: float  # new shares for each old one
    guessed: bool = False  # so its day is only the earliest possible


class Splits:
    def __init__(self, splits: Iterable[Split]) -> None:
        self._of: dict[str, list[Split]] = defaultdict(list)
        for split in set(splits):
            self._of[split.symbol].append(split)

    def after(self, symbol: str, day: date) -> list[Split]:
        return sorted(split for split in self._of.get(symbol, ()) if split.day > day)

    def factor(self, symbol: str, day: date) -> float:
        """Today's shares for each share of that day."""
        return math.prod(split.ratio for split in self.after(symbol, day)) if day != NO_DATE else 1.0

    def learn(self, entries: list[Entry]) -> list[Entry]:
        """Adds the splits that only the file knows, and gives back the rows of those whose ratio it cannot tell."""
        booked: dict[tuple[date, str, str], list[Entry]] = defaultdict(list)
        for entry in entries:
            if entry.action == "split":
                booked[entry.day, entry.symbol, entry.account].append(entry)
        history: dict[tuple[str, str], list[Entry]] = {(symbol, account): [] for _, symbol, account in booked}
        for entry in entries:
            if entry.action != "split" and (entry.symbol, entry.account) in history:
                history[entry.symbol, entry.account].append(entry)
        unknown = []
        for (day, symbol, account), rows in sorted(booked.items()):
            if any(abs(split.day - day) <= timedelta(BOOKING_DAYS) for split in self._of[symbol]):
                continue
            change, own = sum(row.quantity for row in rows), history[symbol, account]
            before = self._held_before(own, day)
            if before and (before + change) / before > 0 and _is_plain_ratio((before + change) / before):
                self._of[symbol].append(Split(symbol, day, (before + change) / before))
            else:
                unknown += rows
        return unknown

    def guess(self, entries: list[Entry], closes: Mapping[tuple[str, date], float]) -> list[str]:
        """Adds the splits that only prices show: what was paid is a whole multiple of that day's adjusted close.

        Gives a gap for each, and for each symbol whose prices are far above the close in any other way.
        """
        times: dict[str, list[tuple[date, float]]] = defaultdict(list)
        for entry in entries:
            day = entry.acquired if entry.day == NO_DATE and entry.value is None else entry.day
            bought = entry.action in ("trade", "sell") or (entry.action == "hold" and entry.day == NO_DATE)
            if bought and entry.cash and entry.quantity and (close := closes.get((entry.symbol, day))):
                paid = (abs(entry.cash) + math.copysign(entry.fees, entry.cash)) / abs(entry.quantity)
                times[entry.symbol].append((day, paid / close / self.factor(entry.symbol, day)))
        gaps = []
        for symbol, found in sorted(times.items()):
            if not (far := sorted((day, ratio) for day, ratio in found if ratio > LEAST_SPLIT)):
                continue
            day, ratio = far[-1]
            told = f"The price of {symbol} on {day} in the file is {ratio:.1f} times that day's close"
            alike = all(abs(each / round(ratio) - 1) < DAYS_RANGE for on, each in found if on <= day)
            if alike and round(ratio) <= MOST_SPLIT:
                self._of[symbol].append(Split(symbol, day + timedelta(1), round(ratio), guessed=True))
                gaps.append(
                    f"{told}, so a later {round(ratio)}-for-1 split is assumed, which the vendor does not list."
                )
            else:
                gaps.append(f"{told}, so a split may be missing, or the price may be in another currency.")
        return gaps

    def _held_before(self, entries: list[Entry], day: date) -> float:
        stated = max((e.day for e in entries if e.action == "hold" and NO_DATE < e.day < day), default=NO_DATE)
        counted = [
            e for e in entries if NO_DATE < e.day < day and (e.day == stated if e.action == "hold" else e.day > stated)
        ]
        return sum(e.quantity * self.factor(e.symbol, e.day) / self.factor(e.symbol, day) for e in counted)


def _is_plain_ratio(ratio: float) -> bool:
    """Such as 3 for 2. Any other comes of a history that lacks purchases."""
    larger = max(ratio, 1 / ratio)
    return any(math.isclose(larger * old, round(larger * old), abs_tol=1e-4) for old in (1, 2, 3, 4))


def in_todays_shares(
    entries: list[Entry], splits: Splits, closes: Mapping[tuple[str, date], float]
) -> tuple[list[Entry], list[str]]:
    """The entries, and a note on each split that changed one. `closes` are adjusted for splits."""
    adjusted, notes = [], {}
    for entry in entries:
        day = entry.day
        # A list of lots that states their values has today's shares. Without values, they are as bought.
        if entry.kind == "security" and day == NO_DATE and entry.value is None:
            day = entry.acquired
        factor = splits.factor(entry.symbol, day) if entry.kind == "security" else 1.0
        if factor != 1 and entry.quantity and entry.action != "split":
            close = closes.get((entry.symbol, day)) if entry.day == NO_DATE or entry.action != "hold" else None
            paid = abs((entry.cash or 0) / entry.quantity)
            if close and paid and abs(math.log(paid / close)) < abs(math.log(paid / factor / close)):
                notes[
                    f"The price of {entry.symbol} in the file shows that its shares are already adjusted for splits."
                ] = 1
            else:
                entry = replace(entry, quantity=entry.quantity * factor)
                for split in (each for each in splits.after(entry.symbol, day) if not each.guessed):
                    ratio = f"{split.ratio:g}-for-1" if split.ratio > 1 else f"1-for-{1 / split.ratio:g}"
                    notes[f"{split.symbol} split {ratio} on {split.day}, and earlier shares are adjusted for it."] = 1
        adjusted.append(entry)
    return adjusted, list(notes)
