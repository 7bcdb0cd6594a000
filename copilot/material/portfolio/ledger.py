"""Holdings, lots, cash, gains, income and flows by account and date. Nothing here is multiplied by a market price.

`quantity` is in today's shares, to go with prices that are adjusted for splits, and `shares` is the number on the day.
A frame's `table` and `row`, or its `rows`, say what it rests on. A date of None is "before the files begin", and NaN is
an amount that the files do not give.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from copy import copy
from datetime import date
from typing import Any

import pandas as pd

from copilot.errors import UsageError
from copilot.material.portfolio.accounts import Portfolio
from copilot.material.portfolio.book import NONE, Book, Movement, Piece
from copilot.material.portfolio.entries import INCOME, NO_DATE, Entry
from copilot.material.portfolio.splits import Split, Splits, in_todays_shares

WHAT = ["account", "symbol", "kind", "currency", "multiplier"]
SOURCE = ["table", "row"]


class Ledger:
    def __init__(
        self,
        portfolio: Portfolio,
        splits: Iterable[Split] = (),
        closes: Mapping[tuple[str, date], float] | None = None,
    ) -> None:
        """`closes`, adjusted for splits and on the days of purchases, show whether a file's shares are adjusted too."""
        self.portfolio, self._splits = portfolio, Splits(splits)
        unknown = self._splits.learn(portfolio.entries)
        guessed = self._splits.guess(portfolio.entries, closes or {})
        self._entries, notes = in_todays_shares(portfolio.entries, self._splits, closes or {})
        accounts: dict[str, list[Entry]] = defaultdict(list)
        for entry in self._entries:
            accounts[entry.account].append(entry)
        self._accounts, self._supposed = dict(sorted(accounts.items())), list[Entry]()
        self._books = {account: Book(entries) for account, entries in self._accounts.items()}
        self._pieces = [piece for book in self._books.values() for piece in book.pieces]
        self.notes, self.gaps = [*portfolio.notes, *notes], [*portfolio.gaps, *guessed]
        self._tell(self.gaps, unknown, "books a split of {} whose ratio cannot be told, so it is not applied")
        for account, book in self._books.items():
            self._tell(
                self.gaps, book.oversold, "sells more {} than the files show bought, so earlier trades are missing"
            )
            self._tell(self.gaps, book.unpaid, "gives no price for {}, so the cash leaves that trade out")
            self._tell(
                self.gaps, book.corrected, "has a position in {} that its trades do not lead to; the position counts"
            )
            self._tell(self.notes, book.shorted, "sells {} short")
            if book.overdrawn:
                self.gaps.append(f"The deposits of {account} do not cover its purchases, so its cash is left out.")
            elif book.has_history and not book.counts_cash:
                self.notes.append(f"No cash is counted for {account}, since the files give no balance for it.")

    def _tell(self, told: list[str], entries: list[Entry], what: str) -> None:
        if entries:
            symbols = list(dict.fromkeys(entry.symbol for entry in entries))
            more = f" The same goes for {', '.join(symbols[1:20])}." if symbols[1:] else ""
            told.append(f"{self.portfolio.place(entries[0])} {what.format(symbols[0])}.{more}")

    def doubts(self, day: date) -> tuple[list[str], list[str]]:
        """The notes and the gaps that hold for this day alone."""
        notes, gaps = [], []
        for account, book in self._books.items():
            dated = [stated for stated in book.stated_days if stated != NO_DATE]
            undated = any(piece.start == NO_DATE and piece.end > day for piece in book.pieces)
            if earlier := [stated for stated in dated if stated <= day]:
                later = ", with any later trades" if book.has_history else ""
                notes.append(f"The positions of {account} are those stated for {earlier[-1]}{later}.")
            elif dated and undated and not book.has_history:
                gaps.append(
                    f"The positions of {account} are first stated for {dated[0]}, and are assumed for {day} too."
                )
            elif undated and book.stated_days:
                notes.append(f"Positions of {account} with no date of purchase count as held on every day.")
        return notes, gaps

    def lots(self, day: date = date.max) -> pd.DataFrame:
        """The lots that are open at the end of a day."""
        day = min(day, date.max - date.resolution)
        lots: dict[tuple[int, date], list[Piece]] = defaultdict(list)
        for piece in self._pieces:
            if piece.start <= day < piece.end:
                lots[id(piece.source), piece.start].append(piece)
        rows = []
        for parts in lots.values():
            source, quantity = parts[0].source, math.fsum(part.quantity for part in parts)
            shares, cost = self._shares(source, quantity, day), math.fsum(part.cost for part in parts)
            rows.append((*_what(source), _date(parts[0].acquired), quantity, shares, cost, source.table, source.row))
        return _frame(rows, [*WHAT, "acquired", "quantity", "shares", "cost", *SOURCE])

    def _shares(self, source: Entry, quantity: float, day: date) -> float:
        return round(quantity / (self._splits.factor(source.symbol, day) if source.kind == "security" else 1), 9)

    def holdings(self, day: date = date.max) -> pd.DataFrame:
        """Every holding that the files name, with 0 for one that is not held then.

        `stated_price` is the file's own value of one of `quantity`, multiplier included, on the day `stated_on`.
        """
        day = min(day, date.max - date.resolution)
        groups: dict[tuple[str, str], list[Piece]] = defaultdict(list)
        for piece in self._pieces:
            groups[piece.source.account, piece.source.symbol].append(piece)
        stated, rows = self._stated(day), []
        for holding, pieces in sorted(groups.items()):
            held = [piece for piece in pieces if piece.start <= day < piece.end]
            source = (held or pieces)[-1].source
            quantity, cost = math.fsum(piece.quantity for piece in held), math.fsum(piece.cost for piece in held)
            quantity = round(quantity, 9) if abs(quantity) > NONE else 0.0
            quotes = stated.get(holding, [])
            units = sum(quote.quantity for quote in quotes)
            price = sum(quote.value or 0 for quote in quotes) / units if units else math.nan
            price = 1.0 if source.kind == "money market" else price
            sold = [piece for piece in pieces if piece.closer and piece.end <= day]
            entries = [
                *(piece.source for piece in (*held, *sold) or pieces),
                *(piece.closer for piece in sold),
                *quotes,
            ]
            places = sorted({(entry.table, entry.row) for entry in entries if entry})
            on = _date(quotes[0].day) if quotes else None
            rows.append((*_what(source), quantity, self._shares(source, quantity, day), cost, price, on, places))
        return _frame(rows, [*WHAT, "quantity", "shares", "cost", "stated_price", "stated_on", "rows"])

    def _stated(self, day: date) -> dict[tuple[str, str], list[Entry]]:
        """The rows that last gave each holding a value, or else the first that do."""
        days: dict[tuple[str, str], dict[date, list[Entry]]] = defaultdict(lambda: defaultdict(list))
        for entry in self._entries:
            if entry.action == "hold" and entry.value is not None:
                days[entry.account, entry.symbol][entry.day].append(entry)
        return {key: by[max((on for on in by if on <= day), default=min(by))] for key, by in days.items()}

    def cash(self, day: date = date.max) -> pd.DataFrame:
        """The balance of each account whose cash is known. Money-market funds are holdings."""
        groups: dict[tuple[str, str], list[Movement]] = defaultdict(list)
        for move in (move for book in self._books.values() for move in book.cash if move.day <= day):
            groups[move.source.account, move.source.currency or "USD"].append(move)
        rows = [
            (
                *key,
                round(math.fsum(move.amount for move in moves), 8),
                sorted({(m.source.table, m.source.row) for m in moves}),
            )
            for key, moves in sorted(groups.items())
        ]
        return _frame(rows, ["account", "currency", "amount", "rows"])

    def changes(self) -> pd.DataFrame:
        """Every change in a quantity or in cash. Their running sums are the holdings of each day."""
        rows = []
        for piece in self._pieces:
            source, closer = piece.source, piece.closer or piece.source
            rows.append((*_what(source), piece.start, piece.quantity, source.table, source.row))
            if piece.end != date.max:
                rows.append((*_what(source), piece.end, -piece.quantity, closer.table, closer.row))
        for source, day, amount, _ in (move for book in self._books.values() for move in book.cash):
            rows.append(
                (source.account, "", "cash", source.currency or "USD", 1.0, day, amount, source.table, source.row)
            )
        return _dated(rows, [*WHAT, "date", "quantity", *SOURCE])

    def deals(self) -> pd.DataFrame:
        """The changes in a quantity for which a known `amount` was paid, or as a positive one received."""
        rows = []
        for piece in self._pieces:
            source, closer = piece.source, piece.closer
            if NO_DATE < piece.start == piece.acquired and source.action != "transfer":
                rows.append((*_what(source), piece.start, piece.quantity, -piece.cost))
            if closer and closer.action != "transfer":
                rows.append((*_what(source), piece.end, -piece.quantity, piece.proceeds))
        return _dated([row for row in rows if not math.isnan(row[-1])], [*WHAT, "date", "quantity", "amount"])

    def supposing(self, trades: list[Entry]) -> Ledger:
        """With trades that were never made, in today's shares. Each must come after the last change in its holding."""
        other = copy(self)
        other._supposed = [*self._supposed, *trades]
        other._books = {account: Book(entries) for account, entries in self._accounts.items()}
        for trade in other._supposed:
            book = other._books[trade.account]
            own = (piece for piece in book.pieces if piece.source.symbol == trade.symbol != "")
            days = [day for piece in own for day in (piece.start, piece.end) if trade.day < day < date.max]
            if days:
                raise UsageError(f"The files change {trade.symbol} again on {max(days)}. Suppose that day or a later")
            book.suppose(trade)
        other._pieces = [piece for book in other._books.values() for piece in book.pieces]
        return other

    def realised(self) -> pd.DataFrame:
        """Each part of a lot that a sale closed. The gain is `proceeds` less `cost`, both after fees."""
        rows = []
        for piece in self._pieces:
            lot, sale = piece.source, piece.closer
            if sale and sale.action != "transfer" and lot.kind != "money market":
                amounts = piece.quantity, piece.cost, piece.proceeds
                rows.append(
                    (*_what(lot), piece.end, _date(piece.acquired), *amounts, lot.table, lot.row, sale.table, sale.row)
                )
        return _dated(
            rows, [*WHAT, "date", "acquired", "quantity", "cost", "proceeds", *SOURCE, "sale_table", "sale_row"]
        )

    def income(self) -> pd.DataFrame:
        """Dividends and interest, and as negative amounts the taxes and the fees that belong to no trade."""
        rows = [(*_what(e), e.day, e.action, e.cash, e.table, e.row) for e in self._entries if e.action in INCOME]
        return _dated(rows, [*WHAT, "date", "action", "amount", *SOURCE])

    def flows(self) -> pd.DataFrame:
        """What came in from outside, and as negatives what went out.

        Where an account's cash is not known, each purchase is paid from outside, and sales and income are paid out.
        Shares that came or went unpaid have a `quantity` and no `amount`: they count at that day's price.
        """
        moves = (move for book in self._books.values() for move in book.flows)
        rows = [(*_what(m.source), m.day, m.amount, m.quantity, m.source.table, m.source.row) for m in moves]
        return _dated(rows, [*WHAT, "date", "amount", "quantity", *SOURCE])


def _what(entry: Entry) -> tuple[str, str, str, str, float]:
    return entry.account, entry.symbol, entry.kind, entry.currency, entry.multiplier


def _date(day: date) -> date | None:
    return None if day == NO_DATE else day


def _frame(rows: list[Any], columns: list[str]) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=columns)


def _dated(rows: list[Any], columns: list[str]) -> pd.DataFrame:
    at = len(WHAT)
    return _frame(
        [(*row[:at], _date(row[at]), *row[at + 1 :]) for row in sorted(rows, key=lambda row: row[at])], columns
    )
