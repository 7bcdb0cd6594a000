"""The user's portfolio over time: returns, each holding's part in them, and trades that are only supposed."""

import ast
from dataclasses import replace
from typing import Any

import numpy as np

from copilot.material.portfolio.entries import Entry
from copilot.worksheet.arithmetic import operate, renamed
from copilot.worksheet.evaluate import Scope
from copilot.worksheet.faults import Fault, Missing
from copilot.worksheet.feed import Feed
from copilot.worksheet.functions.holdings import GROUP, last_day_of, subject_and_time
from copilot.worksheet.own.books import Books, books_of, measured, supposing
from copilot.worksheet.own.history import LEAST, OWNER, Daily, daily
from copilot.worksheet.own.positions import positions
from copilot.worksheet.registry import function, function_named
from copilot.worksheet.values import ATOM, Display, Value


async def _daily(scope: Scope, who: Any, when: Any, account: str, currency: str, fixed: Any = False) -> Daily:
    who, (period, *others) = subject_and_time(scope, who, when)
    if others:
        raise Fault("give one period or range")
    return await daily(scope, who, period, account, currency, fixed=bool(fixed))


@function(GROUP, core=False)
async def portfolio_return(
    scope: Scope, when: Any = None, against: str = "", *, account: str = "", currency: str = ""
) -> Value | list[Value]:
    """The time-weighted return or performance of the user's portfolio, which deposits do not change. `against` names
    a benchmark, and adds its return over the same days and the difference."""
    days = await _daily(scope, None, when or "", account, currency)
    own = days.over_all(days.growth[-1] - 1, "time_weighted_return", "time-weighted return", "fraction")
    if not against:
        return own
    ends = [await scope.call(function_named("close"), [against, str(day)], {}) for day in days.days[[0, -1]]]
    other = renamed(await scope.call(function_named("change"), ends, {}), label="change in price (without dividends)")
    ahead = operate("-", own, other.but(rows=other.rows.assign(**own.rows[["since", "period", "date"]])))
    label = f"lead over {other.rows['name'].iloc[0]}"
    rows = ahead.rows.assign(entity="", name=OWNER)
    return [own, other, renamed(ahead.but(rows=rows), label=label, unit="points", binding=ATOM)]


@function(GROUP, core=False)
async def money_weighted_return(scope: Scope, when: Any = None, *, account: str = "", currency: str = "") -> Value:
    """The user's own yearly rate of return, in which the timing of deposits counts: the IRR, or XIRR."""
    days = await _daily(scope, None, when or "", account, currency)
    total, amounts = days.worth.sum(1), -days.flows
    amounts[0] -= total[0]
    amounts[-1] += total[-1]
    paid = np.abs(amounts) > LEAST
    years = (days.days[paid] - days.days[paid][:1]).astype(int) / 365
    label = "money-weighted return a year"
    found = days.over_all(_yearly_rate(amounts[paid], years), "money_weighted_return", label, "fraction")
    return found.noting(
        notes=["The period is shorter than a year, so that rate is extrapolated."] * bool(years[-1] < 0.99)
    )


def _yearly_rate(amounts: np.ndarray, years: np.ndarray) -> float:
    """The rate nearest to zero at which the amounts are worth nothing today."""

    def worth(log: float) -> float:
        powers = -log * years
        return float(amounts @ np.exp(powers - powers.max(initial=0)))

    logs = np.sinh(np.linspace(-3, 3, 601))
    signs = np.sign([worth(log) for log in logs])
    if not len(crossings := np.flatnonzero(signs[:-1] != signs[1:])):
        raise Missing("No yearly rate fits the portfolio's deposits, withdrawals and value in that period.")
    at = crossings[np.argmin(np.abs(logs[crossings]))]
    low, high = logs[at], logs[at + 1]
    for _ in range(60):
        middle = (low + high) / 2
        low, high = (middle, high) if np.sign(worth(middle)) == signs[at] else (low, middle)
    return float(np.expm1(low))


@function(GROUP, core=False)
async def portfolio_growth(scope: Scope, when: Any = None, *, account: str = "", fixed: int = 0) -> Value:
    """What 1 in the user's portfolio had grown to on each day, deposits aside. With fixed=True, today's holdings
    count as held throughout."""
    days = await _daily(scope, None, when or "", account, "", fixed)
    return days.series(days.growth, "growth", "growth of 1", "ratio")


@function(GROUP, core=False)
async def portfolio_daily_return(scope: Scope, when: Any = None, *, account: str = "", fixed: int = 0) -> Value:
    """The return of the user's portfolio on each trading day on which it held anything."""
    days = await _daily(scope, None, when or "", account, "", fixed)
    returns = days.series(days.parts.sum(1), "daily_return", "daily return", "fraction", 1)
    return returns.taking(days.worth.sum(1)[:-1] > LEAST)


@function(GROUP, core=False)
async def my_profit(scope: Scope, who: Any = None, when: Any = None, *, account: str = "", currency: str = "") -> Value:
    """How much money the user made or lost on each holding within a period: realised, unrealised and income."""
    days = await _daily(scope, who, when, account, currency)
    found = days.over_all((days.carried + days.fresh).sum(0), "profit", "profit in your portfolio", "money", each=True)
    return found.but(by=()) if isinstance(who, str) and len(found.rows) == 1 else found


@function(GROUP, core=False)
async def contribution(scope: Scope, when: Any = None, *, account: str = "", currency: str = "") -> Value:
    """Each holding's contribution to the time-weighted return of the user's portfolio. They add up to it."""
    days = await _daily(scope, None, when or "", account, currency)
    linked = days.parts[1:].T @ days.growth[:-1]
    return days.over_all(linked, "contribution", "contribution to your portfolio's return", "points", each=True)


class _Supposed:
    """A feed whose portfolio has further trades."""

    def __init__(self, feed: Feed, supposed: Books) -> None:
        self._feed, self.supposed = feed, supposed

    def __getattr__(self, name: str) -> Any:
        return getattr(self._feed, name)


@function(GROUP, core=False)
async def what_if(
    scope: Scope, x: ast.expr, sell: str = "", buy: str = "", share: float = 1, amount: float = 0, when: Any = None
) -> Any:
    """x, had the user sold a share of one holding and bought another with the money, now or on a day. `amount` is
    the money to trade in place of a share; with nothing to sell, it is new money. Taxes and fees are left out."""
    if not (sell or (buy and amount)) or not 0 < share <= 1 or amount < 0:
        raise Fault('write what_if(x, sell="…", buy="…", share=0.5), or what_if(x, buy="…", amount=1000)')
    books, day = await books_of(scope), last_day_of(scope, subject_and_time(scope, None, when)[1][0])
    held = await positions(scope, sell or None, day, "")
    worth, rows = (await held.worth())["value"].to_numpy(), held.rows
    like = Entry("", 0, rows["account"].iloc[0], day or scope.feed.today, "transfer", currency=held.base)
    trades, bought, words = [replace(like, cash=amount)], {}, []
    if sell:
        if not worth.sum() > 0 or amount > worth.sum():
            raise Missing(f"Your files show too little of {sell} with a price on {like.day} to sell that.")
        share = amount / float(worth.sum()) if amount else share
        amount, trades = share * float(worth.sum()), []
        for row, value in zip(rows.itertuples(), worth.tolist(), strict=True):
            sale = replace(
                like, account=row.account, action="sell", symbol=row.symbol, kind=row.kind, cash=share * value
            )
            trades += [replace(sale, quantity=-share * row.quantity)] if row.symbol and row.quantity else []
        words.append(f"selling {'all' if share == 1 else f'{share * 100:.4g}%'} of {sell}")
    if buy:
        entity = await scope.feed.resolve(buy)
        price = await measured(scope, "close" if day else "price", entity, str(day) if day else None)
        if (currency := price.rows["currency"].iloc[0]) not in ("", held.base) and held.base:
            raise Missing(f"{entity.title} is quoted in {currency}, and the money for it is in {held.base}.")
        symbol = next((own for own, each in books.entities.items() if each.symbol == entity.symbol), entity.symbol)
        bought = {symbol: entity}
        quantity = amount / float(price.scalar())
        trades.append(replace(like, action="trade", symbol=symbol, kind="security", quantity=quantity, cash=-amount))
        words.append(f"buying {buy}" + f" for {amount:,.2f}" * (not sell))
    if not trades:
        raise Fault("cash cannot be sold. Write what_if(x, buy=…, amount=…)")
    other = replace(scope, feed=_Supposed(scope.feed, await supposing(books, trades, bought)))
    # The lines that x uses are worked out again too.
    results: dict[int, Any] = {}
    for line in map(scope.work.sheet.line, sorted(scope.work.sheet.behind(scope.line)) if not scope.depth else ()):
        names = {name: results[number] for name, number in line.uses.items()}
        results[line.number] = await replace(other, names=names, line=line).result_of(line)
    names = {**scope.names, **{name: results[at] for name, at in scope.line.uses.items() if at in results}}
    said = f"after {' and '.join(words)}" + f" on {day}" * bool(day)
    return _relabelled(await replace(other, names=names).evaluate(x), said, held.remarks.gaps if sell else ())


def _relabelled(result: Any, said: str, gaps: tuple[str, ...]) -> Any:
    if isinstance(result, list):
        return [_relabelled(part, said, gaps) for part in result]
    if isinstance(result, Display):
        return replace(result, parts=tuple(_relabelled(part, said, gaps) for part in result.parts))
    if not isinstance(result, Value):
        raise Fault("what_if takes a figure of the portfolio first, such as my_weight()")
    note = "The supposed trades are made at the market's price, without fees or taxes."
    return renamed(result, label=f"{result.label} {said}").noting(notes=[note], gaps=gaps)
