"""The user's portfolio on a day, and what happened in it: holdings, cost, gains, income."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from copilot.market.periods import When, read_when
from copilot.material.portfolio.entries import INCOME
from copilot.worksheet.arithmetic import operate, renamed
from copilot.worksheet.evaluate import Scope
from copilot.worksheet.faults import Fault, Missing
from copilot.worksheet.functions.data import periods_of
from copilot.worksheet.own import cells
from copilot.worksheet.own.books import base_of, books_of, chosen, converted, meaning_of
from copilot.worksheet.own.cells import POINTER, worked
from copilot.worksheet.own.history import daily
from copilot.worksheet.own.positions import LIQUID, Positions, gathered, positions
from copilot.worksheet.own.tables import bounds, during, own_tables, within
from copilot.worksheet.parse import calls_in
from copilot.worksheet.registry import as_called, function, function_named
from copilot.worksheet.values import ATOM, Remark, Remarks, Value, frame, stack

GROUP = "Portfolio"
FIFO = "Sales take the oldest lots first (FIFO), and fees are part of cost and proceeds."
SPANS = ("month", "quarter", "year")


def subject_and_time(scope: Scope, who: Any, when: Any) -> tuple[Any, list[When]]:
    """A period may stand first, where no holding is named."""
    if when is None and isinstance(who, str):
        with suppress(ValueError):
            return None, [read_when(who, scope.feed.today)]
    return None if who in ("", "all") else who, periods_of(scope, when)


def last_day_of(scope: Scope, when: When) -> date | None:
    """None for now."""
    (first, last), today = bounds(when, scope.feed.today), scope.feed.today
    if first and first > today:
        raise Missing(f"{when} lies in the future, and today is {today}.")
    return last if last and last < today else None


async def _on_days(
    scope: Scope, who: Any, when: Any, account: str, by: str, figure: Callable[[Positions, bool], Awaitable[Value]]
) -> Value:
    """A figure of what is held at the end of each period."""
    who, whens = subject_and_time(scope, who, when)
    single, found = isinstance(who, str) or (isinstance(who, Value) and not who.by), []
    for each in whens:
        day = last_day_of(scope, each) or (scope.feed.today if whens[1:] else None)
        found.append(await figure(await positions(scope, who, day, account, by), single))
    value = stack(found)
    return value.but(label=value.label.replace("your portfolio", f"your account {account}")) if account else value


@function(GROUP, core=False)
async def portfolio_value(scope: Scope, when: Any = None, *, account: str = "", currency: str = "") -> Value:
    """What the user's whole portfolio is worth, with its cash; over a range, on each trading day."""
    first, *others = periods_of(scope, when)
    if not others and not first.latest and (first.several or first.points[0].grain != "day"):
        return (await daily(scope, None, first, account, currency)).values()

    async def figure(held: Positions, _: bool) -> Value:
        return await held.value(await held.worth(currency), "value of your portfolio", "money", "all")

    return (await _on_days(scope, None, when, account, "", figure)).but(name="portfolio_value")


@function(GROUP, core=False)
async def holdings(
    scope: Scope, who: Any = None, when: Any = None, *, by: str = "holding", account: str = "", currency: str = ""
) -> Value:
    """The value of each of the user's holdings, cash included, largest first. It can be given as `who`. `by` may be
    "sector", "industry", "country", "currency", "account", "kind" or "lot"."""

    async def figure(held: Positions, single: bool) -> Value:
        return await held.value(await held.worth(currency), "value in your portfolio", "money", by, single=single)

    return (await _on_days(scope, who, when, account, by, figure)).but(name="value", among="your holdings")


@function(GROUP, core=False)
async def my_cash(scope: Scope, when: Any = None, *, account: str = "", currency: str = "") -> Value:
    """The user's cash, with money-market funds."""

    async def figure(held: Positions, _: bool) -> Value:
        return await held.value(await held.worth(currency), "cash in your portfolio", "money", "all")

    return (await _on_days(scope, "cash", when or "", account, "", figure)).but(name="cash")


@function(GROUP, core=False)
async def my_shares(
    scope: Scope, who: Any = None, when: Any = None, *, by: str = "holding", account: str = ""
) -> Value:
    """How many shares the user holds or owns."""

    async def figure(held: Positions, single: bool) -> Value:
        _without(held, ("cash",))
        shares = held.read("shares", cells.QUANTITY, "shares held")
        found = await held.value(shares, "number of shares in your portfolio", "count", by, single=single)
        return found.but(unit="raw") if (found.numbers.round(2) != found.numbers).any() else found

    return (await _on_days(scope, who, when, account, by, figure)).but(name="shares")


def _without(held: Positions, kinds: tuple[str, ...]) -> None:
    held.rows = held.rows[~held.rows["kind"].isin(kinds)].reset_index(drop=True)
    if held.rows.empty:
        raise Missing("Nothing but cash is held there.")


@function(GROUP, core=False)
async def my_weight(
    scope: Scope, who: Any = None, when: Any = None, *, by: str = "holding", account: str = ""
) -> Value:
    """Each holding's share of the user's portfolio, cash included; with `by`, the allocation by sector or currency."""
    who, whens = subject_and_time(scope, who, when)
    if whens[1:]:
        raise Fault("my_weight takes one day")
    day = last_day_of(scope, whens[0])
    everything = await positions(scope, None, day, account)
    whole = await everything.value(await everything.worth(), "value of your portfolio", "money", "all")
    parts = await holdings(scope, who, str(day or ""), by=by, account=account, currency=everything.base)
    shares = operate("/", parts, whole.but(name="total", moment=parts.moment))
    label = f"weight in your {f'account {account}' if account else 'portfolio'}"
    rows = shares.rows.assign(entity=parts.rows["entity"], name=parts.rows["name"]) if len(shares.rows) else shares.rows
    return renamed(
        shares.but(rows=rows), label=label, unit="fraction", name="weight", binding=ATOM, details=parts.details
    )


@function(GROUP, core=False)
async def my_cost(
    scope: Scope, who: Any = None, when: Any = None, *, by: str = "holding", account: str = "", currency: str = ""
) -> Value:
    """The cost basis of the user's holdings: what was paid for the shares that are still held, with fees."""

    async def figure(held: Positions, single: bool) -> Value:
        _without(held, LIQUID)
        found = await held.value(await held.cost(currency), "cost basis in your portfolio", "money", by, single=single)
        return _fifo(found, held)

    return (await _on_days(scope, who, when, account, by, figure)).but(name="cost")


def _fifo(value: Value, held: Positions) -> Value:
    return value.noting(notes=[FIFO] * any(entry.action != "hold" for entry in held.books.ledger.portfolio.entries))


async def _gain(held: Positions, by: str, single: bool, currency: str, *, relative: bool) -> Value:
    _without(held, LIQUID)
    worth = await held.worth(currency)
    cost = await held.cost()
    gains = worked(worth["value"] - cost["value"], "value - cost", "unrealised gain", value=worth, cost=cost)
    found = await held.value(gains, "unrealised gain in your portfolio", "money", by, single=single)
    sales = {entry.symbol for entry in held.books.ledger.portfolio.entries if entry.action in ("sell", "close")}
    found = found.noting(
        notes=["Gains that sales have realised are not included."] * bool(sales & {*held.rows["symbol"]})
    )
    if relative:
        paid = worked(cost["value"].abs().where(gains["value"].notna()), "abs(cost)", "cost", cost=cost)
        base = await held.value(paid, "cost", "money", by, single=single)
        label = "unrealised gain on cost in your portfolio"
        ratio = operate("/", found.but(name="gain"), base.but(name="cost"))
        found = renamed(ratio, label=label, unit="fraction", binding=ATOM, details=found.details)
    return _fifo(found, held)


@function(GROUP, core=False)
async def my_gain(
    scope: Scope, who: Any = None, when: Any = None, *, by: str = "holding", account: str = "", currency: str = ""
) -> Value:
    """The user's unrealised gain or loss on each holding: its value less its cost. by="lot" gives each purchase's,
    and by="all" the total."""
    found = await _on_days(scope, who, when, account, by, lambda h, one: _gain(h, by, one, currency, relative=False))
    return found.but(name="gain")


@function(GROUP, core=False)
async def my_gain_percent(
    scope: Scope, who: Any = None, when: Any = None, *, by: str = "holding", account: str = ""
) -> Value:
    """The user's unrealised gain on each holding as a percentage of its cost; by="all" for the whole portfolio."""
    found = await _on_days(scope, who, when, account, by, lambda h, one: _gain(h, by, one, "", relative=True))
    return found.but(name="gain_percent")


async def _events(
    scope: Scope, frame_of: str, who: Any, when: Any, account: str, currency: str
) -> tuple[Positions, When]:
    """The ledger's dated rows within the period."""
    who, (period, *others) = subject_and_time(scope, who, when)
    if others:
        raise Fault('give one period or range, and by="year" or by="month" for its parts')
    books, today = await books_of(scope), scope.feed.today
    rows = await chosen(scope, books, getattr(books.ledger, frame_of)(), who, account)
    days = pd.Series(np.array(rows["date"].tolist(), "M8[s]"))
    wanted = ~(days > pd.Timestamp(today)) & (within(days, period, today) if period.points or period.recent else True)
    remarks = books.remarks | Remarks(
        gaps=("Rows without a date are left out.",) * bool((days.isna() & ~wanted).any() and frame_of != "flows")
    )
    rows = rows[np.asarray(wanted)].reset_index(drop=True)
    listed = rows["symbol"].map(lambda symbol: books.entity(symbol).currency or "")
    rows["currency"] = rows["currency"].where(rows["currency"] != "", listed)
    rows["rows"] = [[place] for place in zip(rows["table"], rows["row"], strict=True)]
    return Positions(scope, books, rows, None, remarks, base_of(rows["currency"], currency)), period


async def _summed(held: Positions, amounts: pd.DataFrame, label: str, period: When, by: str, who: Any) -> Value:
    """Each amount counts at the rate of its own day."""
    rows = held.rows
    days = np.array([day or held.scope.feed.today for day in rows["date"]], "M8[D]")
    amounts, remarks = await converted(held.scope, amounts, rows["currency"], days, held.base)
    held.remarks |= remarks
    single = isinstance(who, str) and rows["entity"].nunique() == 1 and subject_and_time(held.scope, who, None)[0]
    if by not in SPANS:
        found = await gathered(held, amounts, label, "money", by or "all", single=bool(single))
        return found.but(moment=during(period))
    known = np.flatnonzero(amounts["value"].notna())
    known = known[np.argsort(days[known], kind="stable")]
    keys = {"date": days[known], "period": [day.toordinal() for day in days[known].tolist()], "seq": known}
    made = frame(amounts["value"].iloc[known], amounts["origin"].iloc[0], currency=held.base, **keys)
    made = made.assign(**{name: amounts[name].to_numpy()[known] for name in POINTER})
    each = Value(made, label, "money", by=("period",), grain="day", events=True, remarks=held.remarks)
    total: Value = await held.scope.call(function_named("sum"), [each], {"by": by})
    return total


@function(GROUP, core=False)
async def realised_gain(
    scope: Scope, who: Any = None, when: Any = None, *, by: str = "", account: str = "", currency: str = ""
) -> Value:
    """The gain or loss that the user realised by sales in a period, first in, first out. `by` may be "holding",
    "lot", "month" or "year"."""
    held, period = await _events(scope, "realised", who, when, account, currency)
    rows = held.rows
    if rows.empty:
        raise Missing(f"Your files show no such sale {during(period)}".strip() + ", so no gain was realised.")
    cost = held.read("cost", cells.COST, "cost of the shares sold")
    sales = [[place] for place in zip(rows["sale_table"], rows["sale_row"], strict=True)]
    proceeds = held.books.rows.read(rows["proceeds"], sales, cells.SALE, "proceeds")
    gains = worked(proceeds["value"] - cost["value"], "proceeds - cost", "realised gain", proceeds=proceeds, cost=cost)
    held.tell(gains["value"].isna(), "The files do not give both the cost and the proceeds of a sale of {}.")
    found = await _summed(held, gains, "realised gain in your portfolio", period, by, who)
    return found.but(name="realised_gain").noting(notes=[FIFO])


@function(GROUP, core=False)
async def my_income(
    scope: Scope,
    who: Any = None,
    when: Any = None,
    *,
    kind: str = "",
    by: str = "",
    account: str = "",
    currency: str = "",
) -> Value:
    """The dividends and interest that the user received in a period. `kind` may be "dividend", "interest", or as
    negative amounts "fee" or "tax"; `by` may be "holding", "month" or "year"."""
    kind = kind.lower().removesuffix("es" if kind.lower() == "taxes" else "s")
    if kind and kind not in INCOME:
        raise Fault(f"kind is one of {', '.join(INCOME)}")
    held, period = await _events(scope, "income", who, when, account, currency)
    held.rows = held.rows[held.rows["action"].isin([kind] if kind else INCOME[:2])].reset_index(drop=True)
    words = {"": "income from dividends and interest", "fee": "amount of fees outside trades", "tax": "amount of tax"}
    label = words.get(kind, f"{kind} income")
    if held.rows.empty:
        raise Missing(f"Your files list no such {label} {during(period)}".strip() + ".")
    found = await _summed(held, held.read("amount", cells.MONEY, label), f"{label} in your portfolio", period, by, who)
    return found.but(name="income")


@function(GROUP, core=False)
async def my_deposits(scope: Scope, when: Any = None, *, by: str = "", account: str = "", currency: str = "") -> Value:
    """The money that the user put in, less what was taken out. Where the files give no cash, a purchase counts as a
    deposit, and a sale or a dividend as a withdrawal."""
    held, period = await _events(scope, "flows", None, when or "", account, currency)
    if held.rows.empty:
        raise Missing(f"Your files show no deposit or withdrawal {during(period)}".strip() + ".")
    held.tell(held.rows["amount"].isna(), "Shares of {} came or went with no amount, and are left out.")
    amounts = held.read("amount", cells.COST, "deposit")
    return (await _summed(held, amounts, "net amount put into your portfolio", period, by, None)).but(name="deposits")


@function(GROUP, core=False)
def read_as(scope: Scope, table: str = "", **meaning: Any) -> Remark:
    """As a first line: what the columns of a portfolio's table mean, where its headers are not known or were misread.
    kind="positions" or "trades"; a column for any of symbol, quantity, price, value, cost, unit_cost, amount, fees,
    date, acquired, action, account and currency; and the file's words for buy, sell, dividend or deposit."""
    earlier = scope.work.sheet.lines[: scope.line.number - 1]
    called = {name for line in earlier for name, _ in calls_in(line.formula)} - {"read_as"}
    if any(as_called(name).group == GROUP for name in called):
        raise Fault("read_as stands before the lines that read the portfolio")
    meaning_of(own_tables(scope.feed.tables), table, meaning)
    return Remark("pin")
