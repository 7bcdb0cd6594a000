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
    ledger = books.ledger
    frames = await scope.once(("moves", books), lambda: _moves(books))
    changes, deals, income = [await chosen(scope, books, rows, who, account) for rows in frames]
    changes = changes[~(changes["date"] > pd.Timestamp(today))]
    first, last = bounds(when, today)
    opens = not (when.start and when.start.grain == "day" and when.start != when.end)
    fixed = fixed or books.supposed == today
    dated = changes["date"].dropna()
    if first is None:
        first = dated.min().date() if len(dated) and not fixed else min(last or today, today) - timedelta(364)
        # Without dates, a year before the newest price.
        recent = None if len(dated) and not fixed else (1, "year")
    else:
        recent = when.recent
    if fixed:
        changes, deals, income = changes.assign(date=pd.NaT), deals.iloc[:0], income.iloc[:0]
    end = min(last or today, today)
    if first > end:
        raise Missing(f"The files show nothing held in {when}, and today is {today}.")
    listed = changes["symbol"][changes["kind"] == "security"].unique()
    found = await together(attempt(history(scope, books.entity(s))) for s in listed if s in books.entities)
    known = [symbol for symbol in listed if symbol in books.entities]
    closes = {symbol: each.rows for symbol, each in zip(known, found, strict=True) if isinstance(each, Value)}
    still = changes[~(changes["date"] > pd.Timestamp(end))].groupby("symbol")["quantity"].sum()
    ends = [rows["date"].iloc[-1].date() for symbol, rows in closes.items() if abs(still.get(symbol, 0)) > 1e-7]
    newest, gaps = max(ends, default=end), []
    if (end - newest).days > CLOSED:
        gaps.append(f"The prices end on {newest}, so the period ends there and not on {end}.")
        end = newest
    if recent:
        first = bounds(When(several=True, recent=recent), end)[0]  # type: ignore[arg-type]
    start = first - timedelta(int(opens))
    if start >= end:
        raise Missing(f"There are no prices for the portfolio in {when}: they end on {newest}.")
    days = _days(closes, [changes, income], start, end)

    moved = pd.concat([changes, income[income["symbol"] == ""]]) if len(income) else changes
    moved = pd.concat([moved, income[~income["entity"].isin(moved["entity"])]])
    holdings = moved.drop_duplicates("entity").reset_index(drop=True)
    holdings["quoted"] = holdings["kind"] == "security"
    places = pd.Index(holdings["entity"])

    def spread(rows: pd.DataFrame, numbers: Any) -> np.ndarray:
        """Onto the next of the days. What came before them all counts for the first."""
        at = np.searchsorted(days, rows["date"].fillna(pd.Timestamp(days[0])).to_numpy().astype("M8[D]"))
        grid = np.zeros((len(days) + 1, len(places)))
        np.add.at(grid, (at, places.get_indexer(rows["entity"])), np.asarray(numbers, float))
        return grid[:-1]

    quantity = spread(changes, changes["quantity"]).cumsum(0).round(9)
    active = (quantity != 0) | (spread(deals, np.ones(len(deals))) > 0) & (np.arange(len(days)) > 0)[:, None]
    active[1:] |= quantity[:-1] != 0
    stated = ledger.holdings(end).dropna(subset="stated_price").groupby("symbol")["stated_price"].last()
    prices, read = np.full(quantity.shape, np.nan), []
    for at, row in enumerate(holdings.itertuples()):
        if row.symbol in closes and row.kind == "security":
            own = on_days(closes[row.symbol], days)
            prices[:, at] = own["value"]
            holdings.loc[at, "currency"] = own["currency"].iloc[0] or row.currency
            read.append(own[active[:, at]][cells.POINTER])
        elif row.kind in LIQUID:
            prices[:, at] = 1.0
    remarks = books.told(start if not fixed else today, holdings["symbol"][active.any(0)]) | Remarks(gaps=tuple(gaps))
    told = Positions(scope, books, holdings, None, remarks)
    lacking = (np.isnan(prices) & active).any(0)
    steady = lacking & holdings["symbol"].isin(stated.index).to_numpy()
    prices[:, steady] = holdings["symbol"].map(stated).to_numpy(float)[steady]
    told.tell(steady, "There are no prices for {} throughout, so it counts at the value that the file states.")
    told.tell(lacking & ~steady, "There are no prices for {} throughout, so it is left out.")

    base = base_of(holdings["currency"][active.any(0)], currency)
    listing = dict(zip(holdings["entity"], holdings["currency"], strict=True))
    paid_in = [rows["currency"].where(rows["currency"] != "", rows["entity"].map(listing)) for rows in (deals, income)]
    rate = {"": np.ones(len(days)), base: np.ones(len(days))}
    for other in sorted({*holdings["currency"][active.any(0)], *paid_in[0], *paid_in[1]} - rate.keys()):
        own = on_days(await rates(scope, other, base), days)
        if own["value"].isna().any():
            raise Missing(f"The exchange rate from {other} to {base} does not cover {days[0]} to {days[-1]}.")
        rate[other] = own["value"].to_numpy()
        read.append(own[cells.POINTER])
        told.remarks |= Remarks(notes=(f"Amounts in {other} are converted to {base} at each day's rate.",))
    prices = np.nan_to_num(prices * np.column_stack([rate.get(own, rate[""]) for own in holdings["currency"]]))

    def in_base(rows: pd.DataFrame, currencies: pd.Series) -> np.ndarray:
        parts = (
            spread(rows[mask], rows["amount"][mask]) * rate[c][:, None] for c in rate if (mask := currencies == c).any()
        )
        return sum(parts, np.zeros(quantity.shape))

    carried, fresh = in_base(income, paid_in[1]), np.zeros(quantity.shape)
    carried[1:] += quantity[:-1] * np.diff(prices, axis=0)
    for profit, side in ((fresh, deals["quantity"] > 0), (carried, deals["quantity"] < 0)):
        gained = spread(deals[side], deals["quantity"][side]) * prices + in_base(deals[side], paid_in[0][side])
        profit += gained * ~lacking
    # On a day that began with nothing, a sale belongs to that day's purchases.
    bare = np.concatenate([[True], np.abs((quantity * prices).sum(1)[:-1]) <= LEAST])
    fresh[bare], carried[bare] = fresh[bare] + carried[bare], 0
    carried[0] = fresh[0] = 0
    kept = (active.any(0) | (carried != 0).any(0)) & ~(lacking & ~steady)
    if not kept.any():
        raise Missing(
            " ".join([f"Nothing with a price was held from {days[0]} to {days[-1]}.", *told.remarks.gaps[-1:]])
        )
    if fixed:
        told.remarks |= Remarks(notes=("Today's holdings are taken as held throughout.",))
    used = pd.concat([changes, income])
    used = used[~(used["date"] > pd.Timestamp(end))].drop_duplicates(["table", "row"])
    rows = books.rows.cells([list(zip(used["table"], used["row"], strict=True))], cells.ROLES)
    inputs = {"rows": _all(rows, "the rows of your files")}
    inputs |= {"prices": _all(pd.concat(read, ignore_index=True), "daily closes")} if read else {}
    arrays = (each[:, kept] for each in (quantity * prices, carried, fresh))
    return Daily(days, holdings[kept].reset_index(drop=True), *arrays, base, opens, inputs, told.remarks)  # type: ignore[call-arg,arg-type]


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
