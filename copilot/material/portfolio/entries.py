"""Each row of a table as entries of the ledger, or with the reason why it is left out."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import date, datetime, time
from typing import Any

from copilot.material.headers import currency_in
from copilot.material.layouts import key
from copilot.material.portfolio.instruments import Instrument, contract, identify
from copilot.material.portfolio.meaning import Meaning, action_of, column_headed
from copilot.material.spellings import CURRENCIES, dates_in, is_missing
from copilot.material.statements import scale_in
from copilot.material.tables import UserTable

NO_DATE = date.min  # before every day that can be asked about
INCOME = ("dividend", "interest", "fee", "tax")
SIGNS = {"buy": 1, "cover": 1, "sell": -1, "short": -1, "deposit": 1, "withdrawal": -1, "transfer_out": -1}
# "ZED(US0000000001) Cash Dividend", in a statement's sections that have no column of symbols.
DESCRIBED = re.compile(r"([A-Z\d. ]{1,12}?) ?\([A-Z\d]{9,12}\)")


@dataclass(frozen=True, slots=True)
class Entry:
    """`hold` states a position. `trade` buys or sells by its sign, and a sale opens a short; a `sell` never does."""

    table: str
    row: int
    account: str
    day: date
    action: str  # hold, trade, sell, transfer, expire, split, exchange, dividend, interest, fee or tax
    symbol: str = ""
    kind: str = "cash"
    quantity: float = 0.0
    cash: float | None = None  # what came into the account, after fees. Of a position, minus its cost
    currency: str = ""
    multiplier: float = 1.0
    value: float | None = None  # of a position, as the file states it
    acquired: date = NO_DATE
    clock: time = time()
    fees: float = 0.0


@dataclass
class Reading:
    """What became of each row of a table. Titles, headers, totals and remarks are in `table.aside`."""

    table: UserTable
    meaning: Meaning
    entries: list[Entry] = field(default_factory=list)
    repeated: list[int] = field(default_factory=list)  # rows that only repeat or detail others
    left_out: dict[int, str] = field(default_factory=dict)  # with the reason

    @property
    def used(self) -> list[int]:
        return sorted({entry.row for entry in self.entries})


class _LeftOut(Exception):
    pass


def read_entries(table: UserTable, meaning: Meaning) -> Reading:
    reading = Reading(table, meaning)
    read = _Rows(table, meaning)
    repeated = _repeated(table, meaning)
    columns = [table.rows[name].to_pylist() for name in meaning.columns.values()]
    for row, values in enumerate(zip(*columns, strict=True)):
        if row in repeated:
            reading.repeated.append(row)
            continue
        cells = {role: cell for role, cell in zip(meaning.columns, values, strict=True) if _is_given(role, cell)}
        try:
            reading.entries += list(read.entries(row, cells))
        except _LeftOut as reason:
            reading.left_out[row] = str(reason)
    return reading


def _is_given(role: str, cell: Any) -> bool:
    """NA and NAN are tickers."""
    return cell is not None and not (
        isinstance(cell, str) and is_missing(cell) and not (role == "symbol" and cell.isalpha())
    )


def _repeated(table: UserTable, meaning: Meaning) -> set[int]:
    def rows_with(header: str, word: str) -> set[int]:
        cells = (table.rows[name].to_pylist() for name in column_headed(table, header)[:1])
        return {row for column in cells for row, cell in enumerate(column) if key(str(cell)) == key(word)}

    kept = everything = set(range(table.rows.num_rows))
    for header, word in meaning.layout.only.items():
        kept = kept & (rows_with(header, word) or kept)
    for header, word in meaning.layout.summary.items():
        kept = kept - rows_with(header, word) or kept
    return everything - kept


class _Rows:
    """Reads the rows of one table, knowing what holds for all of them."""

    def __init__(self, table: UserTable, meaning: Meaning) -> None:
        self.table, self.meaning = table, meaning
        remarks = " ".join(
            row.text for row in table.aside if re.match(r"(?i)date (downloaded|exported)|as of", row.text)
        )
        self.as_of = max(dates_in(f"{table.title} {remarks}", meaning.layout.dates), default=NO_DATE)
        self.account = next(
            iter(re.findall(r"(?:…|\.\.\.|[Xx*]{3,}-?)(\w{3,4}\b(?: \(\d+\))?)", f"{table.title} {table.file}")), ""
        )
        self.account = self.account and f"…{self.account}"
        self.scale = {
            role: scale_in(f"{table.headers[name]} {table.title}")
            for role, name in meaning.columns.items()
            if role in ("value", "cost", "amount")
        }
        money = [
            meaning.columns[role]
            for role in ("cost", "unit_cost", "amount", "value", "price")
            if role in meaning.columns
        ]
        stated = ((table.rows.schema.field(name).metadata or {}).get(b"currency", b"").decode() for name in money)
        self.currency = next(filter(None, stated), "") or currency_in(table.title).replace("$", "USD")
        beside = [f"{name}_currency" for name in money if f"{name}_currency" in table.rows.column_names]
        self.currencies = table.rows[beside[0]].to_pylist() if beside else None
        # Where no amount is negative, the action alone tells money out from money in.
        amounts = table.rows[meaning.columns["amount"]].to_pylist() if "amount" in meaning.columns else []
        self.signed = any(amount and amount < 0 for amount in amounts)
        self.words = {key(word): action for word, action in meaning.actions.items()}

    def entries(self, row: int, cells: dict[str, Any]) -> Iterator[Entry]:
        for role in self.scale.keys() & cells.keys():
            cells[role] *= self.scale[role]
        written = str(cells.get("currency") or (self.currencies and self.currencies[row]) or "").replace("$", "USD")
        written = "GBX" if written == "GBp" else written  # pence, which must not pass for pounds
        currency = CURRENCIES.get(written) or CURRENCIES.get(written.upper()) or self.currency
        currency = written.upper() if len(written) == 3 and written not in CURRENCIES else currency
        account = re.sub(r"\.\.\.(?=\d)", "…", str(cells.get("account", self.account)))
        entry = Entry(self.table.name, row, account, NO_DATE, "", currency=currency)
        held = self._instrument(cells)
        if held and held.kind == "cash":
            entry = replace(entry, currency=held.symbol or currency)
        elif held:
            multiplier = cells.get("multiplier") or held.multiplier
            entry = replace(entry, symbol=held.symbol, kind=held.kind, multiplier=float(multiplier))
        if self.meaning.kind == "positions":
            return self._position(entry, cells, held)
        return self._trade(entry, cells)

    def _instrument(self, cells: dict[str, Any]) -> Instrument | None:
        symbol, name, type_ = (str(cells.get(role, "")) for role in ("symbol", "name", "type"))
        if "symbol" not in self.meaning.columns:
            if self.table.section and (described := DESCRIBED.match(name or str(cells.get("action", "")))):
                symbol = described[1]
            elif self.meaning.layout.action:
                return None
            elif "quantity" in cells and not self.meaning.columns.keys() & {"value"}:
                symbol = name  # a company's name, for whoever prices it to look up
        if symbol and "strike" in cells and "expiry" in cells and " " not in symbol and len(symbol) < 7:
            right = next((word for word in (type_, name) if re.match(r"(?i)(c|p|call|put)\b", word)), None)
            if right:
                return contract(symbol, cells["expiry"], right, cells["strike"])
        price = cells.get("price") or cells.get("unit_cost")
        if not price and cells.get("quantity") and cells.get("value"):
            price = cells["value"] / cells["quantity"]
        held = identify(symbol, name, type_, abs(price - 1) < 0.005 if price else None)
        if held and held.kind == "security" and cells.get("strike"):
            return Instrument(f"{held.symbol} option at {cells['strike']:g}", "option", 100.0)
        return held

    def _position(self, entry: Entry, cells: dict[str, Any], held: Instrument | None) -> Iterator[Entry]:
        quantity, value = cells.get("quantity"), cells.get("value")
        if not held:
            raise _LeftOut("names no holding")
        dated = self.meaning.columns.keys() & {"as_of", "date"}
        day = _day(cells.get("as_of") or cells.get("date")) if dated else self.as_of
        if dated and day == NO_DATE:
            raise _LeftOut("has no date")
        entry = replace(entry, action="hold", day=day, acquired=_day(cells.get("acquired") or cells.get("traded")))
        if held.kind in ("cash", "money market"):
            # The value of foreign cash is often given in the account's currency.
            options = (quantity, value) if held.kind == "cash" and held.symbol else (value, quantity)
            amount = _first(*options, cells.get("amount"), cells.get("cost"))
            if amount is None:
                raise _LeftOut("gives no amount")
            yield replace(entry, quantity=amount, cash=-amount, value=amount, currency=entry.currency or "USD")
            return
        if quantity is None and value is None:
            raise _LeftOut("gives no number of shares")
        if quantity is None:  # all that can be known of it is the stated value
            entry, quantity = replace(entry, kind="unlisted"), math.copysign(1, value or 0)
            cells = {role: cell for role, cell in cells.items() if role != "unit_cost"}
        if key(str(cells.get("side", ""))) in ("short", "s"):
            quantity = -abs(quantity)
        units = quantity * entry.multiplier
        cost = math.copysign(cells["cost"], quantity) if "cost" in cells else None
        if cost is None and (each := cells.get("unit_cost")) is not None:
            cost = units * each + _fees(cells)
        bond = held.kind == "unlisted" and "symbol" in cells  # priced in percent of its face value
        if value is None and "price" in cells and not bond:
            value = units * cells["price"]
        value = None if value is None else math.copysign(value, quantity)
        entry = replace(entry, quantity=quantity, cash=None if cost is None else -cost, value=value)
        if "sold" not in cells:
            yield entry
            return
        if not NO_DATE < entry.acquired <= _day(cells["sold"]) or not quantity:
            raise _LeftOut("has a date of sale and no purchase before it")
        proceeds = units * cells["sale_price"] if "sale_price" in cells else None
        # The row names the lot that was sold, so the sale must not be matched with an older one.
        yield replace(entry, action="trade", day=entry.acquired, value=None)
        yield replace(entry, action="close", day=_day(cells["sold"]), quantity=-quantity, cash=proceeds, value=None)

    def _trade(self, entry: Entry, cells: dict[str, Any]) -> Iterator[Entry]:
        when = next((cells[role] for role in ("traded", "date", "acquired", "as_of") if role in cells), None)
        if not when and self.meaning.columns.keys() & {"traded", "date", "acquired", "as_of"}:
            raise _LeftOut("has no date")
        clock = when.time() if isinstance(when, datetime) else time()
        entry = replace(entry, day=_day(when), clock=clock, fees=_fees(cells))
        words, quantity, amount = str(cells.get("action", "")), cells.get("quantity"), cells.get("amount")
        action = self.meaning.layout.action or self.words.get(key(words)) or action_of(words)
        if not action and (words or "action" in self.meaning.columns):
            raise _LeftOut(f'has the action "{words[:40]}", which is not known' if words else "has no action")
        if entry.kind == "money market" and action not in INCOME:
            quantity = quantity or (amount and -amount)
        if action in INCOME:
            yield from self._income(entry, cells, action)
        elif re.fullmatch(r"[A-Z]{3}\.[A-Z]{3}", entry.symbol) and entry.symbol[:3] in CURRENCIES and quantity:
            other = replace(entry, action="exchange", symbol="", kind="cash")
            yield replace(other, cash=quantity, currency=entry.symbol[:3])
            yield replace(other, cash=_paid(entry, cells, quantity), currency=entry.symbol[4:])
        elif action in ("deposit", "withdrawal", "transfer", "transfer_out") and not (quantity and entry.symbol):
            if (amount := _first(amount, quantity, cells.get("value"))) is None:
                raise _LeftOut("gives no amount")
            signed = -abs(amount) if SIGNS.get(action) == -1 else amount
            yield replace(entry, action="transfer", symbol="", kind="cash", cash=signed)
        else:
            yield self._shares(entry, cells, action, quantity)

    def _income(self, entry: Entry, cells: dict[str, Any], action: str) -> Iterator[Entry]:
        amount = next((cells[role] for role in ("amount", "gross", "value") if role in cells), None)
        if amount is None and cells.get("quantity") and "price" in cells:
            amount = cells["quantity"] * cells["price"] - entry.fees
        elif cells.get("quantity") and not amount:
            raise _LeftOut(f"is a {action} with shares and no amount")
        if not amount and action == "fee" and entry.fees:
            amount = -entry.fees
        if amount is None:
            raise _LeftOut("gives no amount")
        if action in ("fee", "tax") and not self.signed:
            amount = -abs(amount)
        yield replace(entry, action=action, cash=amount)

    def _shares(self, entry: Entry, cells: dict[str, Any], action: str | None, quantity: float | None) -> Entry:
        if not entry.symbol:
            raise _LeftOut("names no holding")
        if not quantity and action != "expire":
            raise _LeftOut("gives no number of shares")
        if action in ("split", "expire"):
            return replace(entry, action=action, quantity=quantity or 0.0, cash=0.0)
        assert quantity
        # A purchase of fewer than no shares cancels one.
        quantity = -abs(quantity) if SIGNS.get(action or "") == -1 else quantity
        if action in ("deposit", "withdrawal", "transfer", "transfer_out"):
            cost = cells.get("cost") or abs(quantity) * entry.multiplier * cells.get("unit_cost", 0)
            cost = abs(quantity) if entry.kind == "money market" else abs(cost)
            return replace(entry, action="transfer", quantity=quantity, cash=-cost if cost else None)
        short = key(str(cells.get("side", ""))) == "short"
        if short and not action:
            quantity = -abs(quantity)
        sells = action == "sell" and not short and entry.kind != "option"
        return replace(
            entry, action="sell" if sells else "trade", quantity=quantity, cash=_paid(entry, cells, quantity)
        )


def _paid(entry: Entry, cells: dict[str, Any], quantity: float) -> float | None:
    """What a trade brought into the account. A stated amount has the fees in it, unless it equals the product."""
    price = 1.0 if entry.kind == "money market" else cells.get("price", cells.get("unit_cost"))
    price = cells.get("sale_price", price) if quantity < 0 else price
    product = None if price is None else abs(quantity) * entry.multiplier * abs(price)
    stated = cells.get("amount") or cells.get("value") or (cells.get("cost") if quantity > 0 else None)
    if stated and (product is None or abs(abs(stated) - product) > 0.005):
        return -math.copysign(stated, quantity)
    gross = cells.get("gross") or stated or product
    return None if gross is None else -math.copysign(gross, quantity) - entry.fees


def _first(*amounts: float | None) -> float | None:
    """The first that is not zero, or else a zero if one is written."""
    return next(filter(None, amounts), 0.0 if 0 in amounts else None)


def _fees(cells: dict[str, Any]) -> float:
    return float(abs(cells.get("fees", 0)) + abs(cells.get("commission", 0)))


def _day(when: date | None) -> date:
    return when.date() if isinstance(when, datetime) else when or NO_DATE
