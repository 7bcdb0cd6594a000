"""A portfolio day by day: each holding's value and profit, and the money that came in and went out.

A day's profit is the change in price of what was held overnight, what trades gained against that day's close, and
income. Any other change in value came from outside, so no list of deposits is needed.
"""

from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from copilot.evidence.findings import Unit
from copilot.market.periods import When
from copilot.material.portfolio.book import NONE
from copilot.worksheet.columns import EPOCH
from copilot.worksheet.evaluate import Scope, attempt, together
from copilot.worksheet.faults import Missing
from copilot.worksheet.lineage import Input, Step
from copilot.worksheet.own import cells
from copilot.worksheet.own.books import CLOSED, Books, base_of, books_of, chosen, history, on_days, rates
from copilot.worksheet.own.positions import LIQUID, Positions
from copilot.worksheet.own.tables import bounds
from copilot.worksheet.values import Remarks, Value, frame

LISTED_INCOME = "Dividends count only where the files list them."
OWNER = "Your portfolio"
LEAST = 0.005  # a portfolio that is worth less has no return


@dataclass
class Daily:
    """The arrays have a row a day and a column a holding. The first day is the one from whose close it is measured."""

    days: np.ndarray
    holdings: pd.DataFrame
    worth: np.ndarray
    carried: np.ndarray  # the profit on what was held overnight, and income
    fresh: np.ndarray  # the profit on the day's purchases
    base: str
    opens: bool  # the first day lies before the range
    inputs: dict[str, Input]
    remarks: Remarks

    @cached_property
    def flows(self) -> np.ndarray:
        total = self.worth.sum(1)
        return np.asarray(np.diff(total, prepend=total[0]) - (self.carried + self.fresh).sum(1))

    @cached_property
    def parts(self) -> np.ndarray:
        """Each holding's part of each day's return. Money that comes in earns only from its purchase on."""
        before = np.concatenate([[0], self.worth.sum(1)[:-1]])
        if (before < -LEAST).any():
            raise Missing("The portfolio's value was negative within that period, so it has no return in percent.")
        then = before + self.carried.sum(1) + self.flows.clip(0)
        overnight, later = (
            np.divide(profit, base[:, None], out=np.zeros_like(profit), where=base[:, None] > LEAST)
            for profit, base in ((self.carried, before), (self.fresh, then))
        )
        if len(odd := self.days[1:][np.abs(overnight[1:].sum(1)) > 1]):
            gap = f"What was gained or lost on {odd[0]} is more than all that was held, which distorts the return."
            self.remarks |= Remarks(gaps=(gap,))
        return np.asarray(overnight + (1 + overnight.sum(1))[:, None] * later)

    @cached_property
    def growth(self) -> np.ndarray:
        return np.cumprod(1 + self.parts.sum(1))

    def series(self, numbers: np.ndarray, name: str, label: str, unit: Unit, first: int = 0) -> Value:
        rows = self._rows(numbers[first:], name, label, unit, date=self.days[first:], name=OWNER)
        rows["period"] = self.days[first:].astype(int) + EPOCH
        during = f"from {self.days[first]} to {self.days[-1]}"
        return Value(rows, label, unit, name, ("period",), "day", during=during, remarks=self.remarks)

    def over_all(self, numbers: Any, name: str, label: str, unit: Unit, *, each: bool = False) -> Value:
        """One figure for the whole range, or one for each holding."""
        since, period = (int(day.astype(int)) + EPOCH for day in self.days[[0, -1]])
        owners = {key: self.holdings[key] for key in ("entity", "name", "quoted")} if each else {"name": OWNER}
        rows = self._rows(np.atleast_1d(numbers), name, label, unit, since=since, period=period, **owners)
        rows["date"] = np.full(len(rows), self.days[-1], "M8[s]")
        value = Value(rows, label, unit, name, ("entity",) * each, "day", remarks=self.remarks)
        return value.taking(np.argsort(-value.numbers, kind="stable")).noting(notes=[LISTED_INCOME])

    def _rows(self, numbers: np.ndarray, name: str, label: str, unit: Unit, /, **keys: Any) -> pd.DataFrame:
        step = Step(f"{name}({', '.join(self.inputs)})", self.inputs, numbers, label)
        return frame(numbers, step, currency=self.base * (unit == "money"), **keys)

    def values(self) -> Value:
        return self.series(self.worth.sum(1), "portfolio_value", "value", "money", int(self.opens))


async def daily(scope: Scope, who: Any, when: When, account: str, currency: str = "", *, fixed: bool = False) -> Daily:
    """With `fixed`, today's holdings count as held throughout."""
    books, today = await books_of(scope), scope.feed.today
    frames = await scope.once(("moves", books), lambda: _moves(books))
    changes, deals, income = [await chosen(scope, books, rows, who, account) for rows in frames]
    changes = changes[~(changes["date"] > pd.Timestamp(today))]
    if fixed := fixed or books.supposed == today:
        changes, deals, income = changes.assign(date=pd.NaT), deals.iloc[:0], income.iloc[:0]
    listed = [s for s in changes["symbol"][changes["kind"] == "security"].unique() if s in books.entities]
    found = await together(attempt(history(scope, books.entities[symbol])) for symbol in listed)
    closes = {symbol: each.rows for symbol, each in zip(listed, found, strict=True) if isinstance(each, Value)}
    opens = not (when.start and when.start.grain == "day" and when.start != when.end)
    start, end, gaps = _range(when, today, opens, changes, closes)

    grid = _Grid(_days(closes, [changes, income], start, end), changes, deals, income)
    remarks = books.told(today if fixed else start, grid.holdings["symbol"][grid.active.any(0)])
    remarks |= Remarks(notes=("Today's holdings are taken as held throughout.",) * fixed, gaps=tuple(gaps))
    held = Positions(scope, books, grid.holdings, end, remarks)
    grid.price(held, closes)
    await grid.convert(held, currency)
    carried, fresh = grid.profits()
    if not (kept := (grid.active.any(0) | (carried != 0).any(0)) & ~grid.left_out).any():
        raise Missing(" ".join([f"Nothing with a price was held from {start} to {end}.", *held.remarks.gaps[-1:]]))

    used = pd.concat([changes, income])
    used = used[~(used["date"] > pd.Timestamp(end))].drop_duplicates(["table", "row"])
    rows = books.rows.cells([list(zip(used["table"], used["row"], strict=True))], cells.ROLES)
    inputs = {"rows": _all(rows, "the rows of your files")}
    inputs |= {"prices": _all(pd.concat(grid.read, ignore_index=True), "daily closes")} if grid.read else {}
    worth, holdings = (grid.quantity * grid.prices)[:, kept], grid.holdings[kept].reset_index(drop=True)
    return Daily(grid.days, holdings, worth, carried[:, kept], fresh[:, kept], held.base, opens, inputs, held.remarks)


def _range(
    when: When, today: date, opens: bool, changes: pd.DataFrame, closes: dict[str, pd.DataFrame]
) -> tuple[date, date, list[str]]:
    """The days from and to whose close it is measured. With no start, that is the first trade, or else a year back."""
    (first, last), dated, recent = bounds(when, today), changes["date"].dropna(), when.recent
    end, gaps = min(last or today, today), []
    if first is None:
        first, recent = (dated.min().date(), None) if len(dated) else (end - timedelta(364), (1, "year"))
    if first > end:
        raise Missing(f"The files show nothing held in {when}, and today is {today}.")
    still = changes[~(changes["date"] > pd.Timestamp(end))].groupby("symbol")["quantity"].sum()
    ends = [rows["date"].iloc[-1].date() for symbol, rows in closes.items() if abs(still.get(symbol, 0)) > NONE]
    newest = min((day for day in ends if day > first), default=max(ends, default=end))
    if (end - newest).days > CLOSED:
        gaps.append(f"The prices end on {newest}, so the period ends there and not on {end}.")
        end = newest
    if recent:
        first = bounds(When(several=True, recent=recent), end)[0]
    if (start := first - timedelta(int(opens))) >= end:
        raise Missing(f"There are no prices for the portfolio in {when}: they end on {newest}.")
    return start, end, gaps


class _Grid:
    """The ledger's rows and the market's prices, as arrays of days and holdings."""

    def __init__(self, days: np.ndarray, changes: pd.DataFrame, deals: pd.DataFrame, income: pd.DataFrame) -> None:
        self.days, self.deals, self.income = days, deals, income
        holdings = pd.concat([changes, income]).drop_duplicates("entity").reset_index(drop=True)
        self.holdings = holdings.assign(quoted=holdings["kind"] == "security")
        self.quantity = self.spread(changes, changes["quantity"]).cumsum(0).round(9)
        self.active = self.quantity != 0  # where a price is needed
        self.active[1:] |= (self.quantity[:-1] != 0) | (self.spread(deals, np.ones(len(deals)))[1:] > 0)
        self.prices = np.full(self.quantity.shape, np.nan)
        self.unpriced = self.left_out = np.zeros(len(holdings), bool)
        self.rates = {"": np.ones(len(days))}
        self.read: list[pd.DataFrame] = []

    def spread(self, rows: pd.DataFrame, numbers: Any) -> np.ndarray:
        """Onto the next of the days. What came before them all counts for the first."""
        at = np.searchsorted(self.days, rows["date"].fillna(pd.Timestamp(self.days[0])).to_numpy().astype("M8[D]"))
        grid = np.zeros((len(self.days) + 1, len(self.holdings)))
        np.add.at(grid, (at, pd.Index(self.holdings["entity"]).get_indexer(rows["entity"])), np.asarray(numbers, float))
        return grid[:-1]

    def price(self, held: Positions, closes: dict[str, pd.DataFrame]) -> None:
        holdings = self.holdings
        for at, row in enumerate(holdings.itertuples()):
            if row.symbol in closes and row.kind == "security":
                own = on_days(closes[row.symbol], self.days)
                self.prices[:, at] = own["value"]
                holdings.loc[at, "currency"] = own["currency"].iloc[0] or row.currency
                self.read.append(own[self.active[:, at]][cells.POINTER])
            elif row.kind in LIQUID:
                self.prices[:, at] = 1.0
        self.unpriced = (np.isnan(self.prices) & self.active).any(0)
        if self.unpriced.any():
            stated = held.books.ledger.holdings(self.days[-1].item()).groupby("symbol")["stated_price"].last()
            self.prices[:, self.unpriced] = holdings["symbol"].map(stated).to_numpy(float)[self.unpriced]
            self.left_out = self.unpriced & np.isnan(self.prices[0])
        held.tell(self.unpriced & ~self.left_out, "For want of daily prices, the file's own value is used for {}.")
        held.tell(self.left_out, "For want of daily prices, the figure leaves out {}.")

    def _paid_in(self, rows: pd.DataFrame) -> pd.Series:
        listing = dict(zip(self.holdings["entity"], self.holdings["currency"], strict=True))
        return rows["currency"].where(rows["currency"] != "", rows["entity"].map(listing))

    async def convert(self, held: Positions, currency: str) -> None:
        quoted = list(self.holdings["currency"][self.active.any(0)])
        paid = [*self._paid_in(self.deals).unique(), *self._paid_in(self.income).unique()]
        base = held.base = base_of(quoted, currency) or base_of(paid)
        self.rates[base] = self.rates[""]
        for other in sorted({*quoted, *paid} - self.rates.keys()):
            own = on_days(await rates(held.scope, other, base), self.days)
            if own["value"].isna().any():
                raise Missing(f"The rate from {other} to {base} does not cover {self.days[0]} to {self.days[-1]}.")
            self.rates[other] = own["value"].to_numpy()
            self.read.append(own[cells.POINTER])
            held.remarks |= Remarks(notes=(f"Amounts in {other} are converted to {base} at each day's rate.",))
        for at, own_currency in enumerate(self.holdings["currency"]):
            self.prices[:, at] = np.nan_to_num(self.prices[:, at] * self.rates.get(own_currency, 1))

    def _amounts(self, rows: pd.DataFrame) -> np.ndarray:
        amounts = np.zeros(self.quantity.shape)
        for currency, own in rows.groupby(self._paid_in(rows)):
            amounts += self.spread(own, own["amount"]) * self.rates[currency][:, None]
        return amounts

    def profits(self) -> tuple[np.ndarray, np.ndarray]:
        carried, fresh = self._amounts(self.income), np.zeros(self.quantity.shape)
        carried[1:] += self.quantity[:-1] * np.diff(self.prices, axis=0)
        for profit, side in ((fresh, 1), (carried, -1)):
            deals = self.deals[self.deals["quantity"] * side > 0]
            profit += (self.spread(deals, deals["quantity"]) * self.prices + self._amounts(deals)) * ~self.unpriced
        # On a day that began with nothing, a sale belongs to that day's purchases.
        bare = np.concatenate([[True], np.abs((self.quantity * self.prices).sum(1)[:-1]) <= LEAST])
        fresh[bare], carried[bare] = fresh[bare] + carried[bare], 0
        fresh[0] = 0
        return carried, fresh


def _all(rows: pd.DataFrame, label: str) -> Input:
    return Input(rows, lambda _: np.arange(len(rows)), label)


async def _moves(books: Books) -> list[pd.DataFrame]:
    frames = books.ledger.changes(), books.ledger.deals(), books.ledger.income()
    return [rows.assign(date=np.array(rows["date"].tolist(), "M8[s]")) for rows in frames]


def _days(closes: dict[str, pd.DataFrame], events: list[pd.DataFrame], start: date, end: date) -> np.ndarray:
    """The start, each trading day after it, and the end if anything happened after the last of those."""
    first, last = np.datetime64(start, "D"), np.datetime64(end, "D")
    traded = [rows["date"].to_numpy().astype("M8[D]") for rows in closes.values()]
    days = np.unique(np.concatenate([[first], *traded]))
    days = days[(days >= first) & (days <= last)]
    late = any(rows["date"].between(pd.Timestamp(days[-1] + 1), pd.Timestamp(last)).any() for rows in events)
    return np.append(days, last) if late or len(days) == 1 else days
