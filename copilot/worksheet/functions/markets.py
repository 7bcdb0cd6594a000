"""What takes more than one of the market's tables: a return with dividends, and an amount in another currency."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from copilot.market.assets import as_quoted, currency_named, kind_of, pair_of
from copilot.worksheet.align import MONEY
from copilot.worksheet.arithmetic import combine
from copilot.worksheet.describe import operand
from copilot.worksheet.evaluate import Scope, attempt
from copilot.worksheet.faults import Fault
from copilot.worksheet.functions.data import Outage, gathered, keyed
from copilot.worksheet.functions.picks import first
from copilot.worksheet.functions.statistics import sum_
from copilot.worksheet.functions.time import asof, change, rolling, with_opening
from copilot.worksheet.registry import function, function_named
from copilot.worksheet.values import ATOM, Value

TOTAL = "Total return is the change in price plus the dividends that went ex in the period, not reinvested."
TRADING_DAYS = {"month": 21, "quarter": 63, "ttm": 252, "year": 252}


@function("Returns", core=False)
async def total_return(scope: Scope, who: Any, when: Any = "last 1 year") -> Value:
    """A stock's return with dividends: its change in price plus the dividends of the period, not reinvested."""
    prices: Value = await scope.call(function_named("close"), [who, when], {})
    owners = prices.rows["entity"]
    works = [_with_dividends(scope, prices.taking(owners == owner, by=("period",))) for owner in owners.unique()]
    return keyed(await gathered(works), "entity" in prices.by, who, None)


async def _with_dividends(scope: Scope, prices: Value) -> Value:
    prices = with_opening(prices)
    moved, opening = change(prices), first(prices).but(pool=None)
    start, end = prices.rows["date"].iloc[0] + pd.Timedelta(days=1), prices.rows["date"].iloc[-1]
    name, paid = prices.rows["name"].iloc[0], None
    if kind_of(prices.rows["entity"].iloc[0]) == "security":
        paid = await attempt(scope.call(function_named("dividend"), [opening, f"{start.date()}..{end.date()}"], {}))
    if not isinstance(paid, Value) or paid.rows.empty:
        unknown = isinstance(paid, Outage)
        said = [f"No dividend of {name} is on record for that period, so its return is price only."]
        price_only = moved.but(label="total return", name="total_return", change=False, whole=None)
        return price_only.noting(
            gaps=[f"The return of {name} is price only. {paid}"] * unknown, notes=said * (not unknown)
        )
    income = combine(
        sum_(paid).but(by=()), opening, np.divide, "{} / {}", "dividends over the opening price", "fraction"
    )
    total = combine(moved, income.but(grain=""), np.add, "{} + {}", "total return", "fraction")
    keys = {name: moved.rows[name] for name in ("period", "since", "date")}
    remarks = replace(total.remarks, via=())
    return total.but(
        rows=total.rows.assign(**keys), grain="day", name="total_return", whole=None, remarks=remarks
    ).noting(notes=[TOTAL])


@function("Data", core=False)
async def convert(scope: Scope, x: Value, currency: str) -> Value:
    """An amount in another currency, such as "EUR": at its day's exchange rate, or a period's flow at the average."""
    if not (wanted := currency_named(currency)):
        raise Fault(f'{currency!r} is no currency that is known. Write a code, such as "EUR"')
    held = x.rows["currency"]
    if x.unit not in MONEY or (held == "").any():
        raise Fault(f'the currency of {x.label} is not known. If it is an amount, state one with money(x, "USD")')
    parts = [await _converted(scope, x.taking(held == code, whole=None), code, wanted) for code in held.unique()]
    if not parts:
        return x
    rows = pd.concat([part.rows for part in parts], ignore_index=True).assign(currency=wanted)
    fields = {"whole": None, "open_ended": False, "pool": None, "winner": False, "binding": ATOM}
    return x.but(rows=rows, label=f"{operand(x, ATOM)} in {wanted}", **fields).noting(*parts)


async def _converted(scope: Scope, x: Value, held: str, wanted: str) -> Value:
    if held == wanted:
        return x
    base, quote = as_quoted(held, wanted)
    pair, close = pair_of(base, quote), function_named("close")
    if not x.grain:
        rate, how = await scope.call(close, [pair.symbol], {}), "latest close"
    else:
        rate, how = await scope.call(close, [pair.symbol, "all"], {}), "same day's close"
        if x.nature == "flow" and x.grain in TRADING_DAYS:
            rate, how = rolling(rate, TRADING_DAYS[x.grain]), "period's average close"
        # The rates need reach only the days of the amounts.
        rate = asof(rate.but(by=("period",), remarks=replace(rate.remarks, gaps=())), x).but(by=x.by)
    compute, sign = (np.multiply, "*") if held == base else (np.divide, "/")
    result = combine(x, rate.but(name="rate", whole=None), compute, f"{{}} {sign} {{}}", x.label, x.unit)
    keys = x.rows.columns.difference(["value", "origin", "at"])
    lost = [f"There is no {pair.name} rate for some periods of {x.label}."] * (len(result.rows) < len(x.rows))
    rows = result.rows if lost else result.rows.assign(**{name: x.rows[name] for name in keys})
    return result.but(rows=rows).noting(
        notes=[f"An amount in {held} is converted at the {how} of {pair.name}."], gaps=lost
    )
