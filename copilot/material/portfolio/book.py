"""One account's history: sales matched with lots, first in, first out, and stated positions taken as the truth."""

from __future__ import annotations

import math
from collections import defaultdict, deque
from dataclasses import dataclass, replace
from datetime import date
from itertools import groupby
from typing import NamedTuple

from copilot.material.portfolio.entries import INCOME, NO_DATE, Entry

NONE = 1e-7  # fewer shares than this are a rounding error
CENT = 0.005


@dataclass(slots=True)
class Piece:
    """Shares of one lot, held from `start` until the day before `end`. A sale of part of a lot cuts it in two."""

    source: Entry
    quantity: float
    cost: float  # NaN where the files do not say
    start: date
    acquired: date
    end: date = date.max
    closer: Entry | None = None
    proceeds: float = math.nan


class Movement(NamedTuple):
    """Of cash, or across the account's edge. Shares that cross it have an amount only if one was paid."""

    source: Entry
    day: date
    amount: float
    quantity: float = 0.0


class Book:
    def __init__(self, entries: list[Entry]) -> None:
        self.pieces: list[Piece] = []
        self.cash: list[Movement] = []
        self.flows: list[Movement] = []
        self.oversold: list[Entry] = []
        self.shorted: list[Entry] = []
        self.unpaid: list[Entry] = []
        self.corrected: list[Entry] = []
        self._open: dict[str, deque[Piece]] = defaultdict(deque)
        self._balance: dict[str, float] = defaultdict(float)
        self._last: dict[str, Movement] = {}
        stated = [entry for entry in entries if entry.action == "hold"]
        events = sorted((entry for entry in entries if entry.action != "hold"), key=_order)
        self.stated_days = sorted({entry.day for entry in stated})
        self.has_history = any(entry.action != "close" and entry.acquired == NO_DATE for entry in events)
        # Purchases alone say nothing of the cash that paid for them.
        funded = any(entry.action == "transfer" and not entry.symbol for entry in events)
        self.overdrawn = funded and not stated and any(total < -CENT for total in _cash_of(events).values())
        liquid = any(entry.kind in ("cash", "money market") for entry in stated)
        self.counts_cash = liquid or (funded and not stated and not self.overdrawn)
        self._named: dict[tuple[str, int], Piece] = {}  # lots whose own row says when they were sold
        self._run(stated, events)

    def _run(self, stated: list[Entry], events: list[Entry]) -> None:
        by_day = {day: list(rows) for day, rows in groupby(sorted(stated, key=_order), lambda entry: entry.day)}
        # Positions without a date are those of today, after every trade.
        days = sorted(by_day, key=lambda day: date.max if day == NO_DATE else day)
        ends = [date.max if day == NO_DATE else day for day in days]
        last = max([entry.day for entry in events] + self.stated_days)
        settled = self._open_with(by_day[days[0]], [e for e in events if e.day <= ends[0]]) if days else None
        waiting = deque(events)
        for at, (day, end) in enumerate(zip(days, ends, strict=True)):
            while waiting and waiting[0].day <= end:
                self._enter(waiting.popleft())
            self._restate(by_day[day], min(end, last), None if at else settled)
        for entry in waiting:
            self._enter(entry)

    def _open_with(self, stated: list[Entry], events: list[Entry]) -> set[str]:
        """Enters what must have been there for the trades to end in the first positions. Gives the untraded symbols."""
        held = _by_symbol(stated)
        traded = _by_symbol(
            [e for e in events if e.action in ("trade", "sell", "transfer", "expire") and e.acquired == NO_DATE]
        )
        for row in (row for symbol, rows in held.items() if symbol not in traded for row in rows):
            self._add(row, row.quantity, _cost(row), row.acquired, row.acquired)
            self.flows.append(Movement(row, row.acquired, _cost(row), row.quantity))
        for symbol, trades in traded.items():
            rows = held.get(symbol, [])
            missing = sum(row.quantity for row in rows) - sum(trade.quantity for trade in trades)
            impossible = missing < 0 and trades[0].kind == "security" and all(row.quantity > 0 for row in rows)
            if abs(missing) <= NONE or impossible or any(trade.action == "expire" for trade in trades):
                continue
            source = (rows or trades)[0]
            # Where nothing was sold, the stated cost less the purchases is what the older shares cost.
            bought = rows and all(trade.quantity > 0 for trade in trades) and missing > 0
            cost = sum(map(_cost, rows)) - sum(map(_cost, trades)) if bought else math.nan
            self._add(source, missing, missing if source.kind == "money market" else cost, NO_DATE, NO_DATE)
            self.flows.append(Movement(source, NO_DATE, math.nan, missing))
        if self.counts_cash:
            self._restate_cash(stated, NO_DATE, _cash_of(events), events)
        return held.keys() - traded.keys()

    def _restate(self, stated: list[Entry], day: date, settled: set[str] | None) -> None:
        """`settled` are the symbols that the account opened with as stated; it is None after the first statement."""
        held = _by_symbol(stated)
        for symbol in sorted(held.keys() | {symbol for symbol, lots in self._open.items() if lots}):
            rows, lots = held.get(symbol, []), self._open[symbol]
            if settled and symbol in settled:
                continue
            change = sum(row.quantity for row in rows) - sum(lot.quantity for lot in lots)
            cost, booked = sum(map(_cost, rows)), sum(lot.cost for lot in lots)
            if abs(change) <= NONE and (math.isnan(cost) or abs(cost - booked) <= CENT) and self.has_history:
                continue
            if abs(change) > NONE:
                source = rows[0] if rows else lots[0].source
                self.flows.append(Movement(source, day, math.nan, change))
                self.corrected += [source] * (self.has_history and source.kind == "security")
            while lots:
                lots.popleft().end = day
            for row in rows:
                self._add(row, row.quantity, _cost(row), day, row.acquired)
        if self.counts_cash and settled is None:
            self._restate_cash(stated, day, self._balance, [move.source for move in self._last.values()])

    def _restate_cash(self, stated: list[Entry], day: date, booked: dict[str, float], earlier: list[Entry]) -> None:
        moves = [Movement(row, day, row.quantity) for row in stated if row.kind == "cash"]
        sources = {_currency(entry): entry for entry in (*earlier, *(move.source for move in moves))}
        moves += [Movement(sources[currency], day, -total) for currency, total in booked.items() if total]
        for move in moves:
            self._move_cash(move)
        self.flows += [move._replace(source=replace(move.source, symbol="", kind="cash")) for move in moves]

    def _move_cash(self, move: Movement) -> None:
        self.cash.append(move)
        self._last[_currency(move.source)] = move
        self._balance[_currency(move.source)] += move.amount

    def _add(self, source: Entry, quantity: float, cost: float, start: date, acquired: date) -> None:
        if abs(quantity) > NONE:
            self.pieces.append(Piece(source, quantity, cost, start, acquired))
            if source.action == "hold" or source.acquired == NO_DATE:
                self._open[source.symbol].append(self.pieces[-1])
            else:
                self._named[source.table, source.row] = self.pieces[-1]

    def _enter(self, entry: Entry) -> None:
        in_kind = entry.action == "transfer" and entry.symbol
        amount = math.nan if entry.cash is None else entry.cash
        if entry.action == "close":  # of the lot on its own row
            piece = self._named[entry.table, entry.row]
            piece.end, piece.closer, piece.proceeds = entry.day, entry, amount
        elif entry.action == "expire":
            held = sum(lot.quantity for lot in self._open[entry.symbol])
            self._trade(replace(entry, quantity=-math.copysign(min(abs(entry.quantity or held), abs(held)), held)))
        elif entry.symbol and entry.action not in (*INCOME, "split"):
            self._trade(entry)
        if in_kind:
            self.flows.append(Movement(entry, entry.day, math.nan, entry.quantity))
        elif not self.counts_cash or entry.acquired != NO_DATE:
            if entry.action not in ("transfer", "exchange", "split", "expire"):
                self.flows.append(Movement(entry, entry.day, -amount, entry.quantity))
        elif entry.cash is None:
            self.unpaid.append(entry)
        elif entry.cash:
            self._move_cash(Movement(entry, entry.day, amount))
            self.flows += [Movement(entry, entry.day, amount)] * (entry.action == "transfer")

    def suppose(self, entry: Entry) -> None:
        """What it brings in stays as cash, whether or not the files give a balance."""
        if entry.symbol:
            self._trade(entry)
        self._move_cash(Movement(entry, entry.day, entry.cash or 0.0))

    def _trade(self, entry: Entry) -> None:
        lots, left = self._open[entry.symbol], entry.quantity
        each = (math.nan if entry.cash is None else -entry.cash) / left if left else 0.0
        while abs(left) > NONE and lots and lots[0].quantity * left < 0 and entry.acquired == NO_DATE:
            lot = lots[0]
            if abs(lot.quantity) > abs(left) + NONE:
                part = replace(lot, quantity=-left, cost=lot.cost * -left / lot.quantity)
                lot.quantity, lot.cost = lot.quantity + left, lot.cost - part.cost
                self.pieces.append(lot := part)
            else:
                lots.popleft()
            lot.end, lot.closer, lot.proceeds = entry.day, entry, lot.quantity * each
            left += lot.quantity
        if left < -NONE and entry.action in ("sell", "transfer"):
            cost = -left if entry.kind == "money market" else math.nan
            self.pieces.append(Piece(entry, -left, cost, NO_DATE, NO_DATE, entry.day, entry, -left * each))
            self.flows.append(Movement(entry, NO_DATE, math.nan, -left))
            self.oversold.append(entry)
        else:
            self._add(entry, left, left * each, entry.day, entry.day)
            self.shorted += [entry] * (left < -NONE and entry.kind == "security")


def _order(entry: Entry) -> tuple[object, ...]:
    """Within a day that has no times, purchases come first, the cheapest first, so the order of rows never matters."""
    each = abs((entry.cash or 0) / entry.quantity) if entry.quantity else 0
    late = entry.action in ("sell", "close", "expire")
    return entry.day, entry.clock, entry.acquired, late, entry.quantity < 0, each, entry.quantity, entry.action


def _cost(entry: Entry) -> float:
    return math.nan if entry.cash is None else -entry.cash


def _currency(entry: Entry) -> str:
    return entry.currency or "USD"


def _by_symbol(stated: list[Entry]) -> dict[str, list[Entry]]:
    rows: dict[str, list[Entry]] = defaultdict(list)
    for entry in stated:
        if entry.symbol:
            rows[entry.symbol].append(entry)
    return rows


def _cash_of(events: list[Entry]) -> dict[str, float]:
    totals: dict[str, float] = defaultdict(float)
    for entry in events:
        if entry.cash and entry.acquired == NO_DATE and not (entry.action == "transfer" and entry.symbol):
            totals[_currency(entry)] += entry.cash
    return totals
