"""The sample market's answer to a call."""

from __future__ import annotations

from collections.abc import Callable
from datetime import date, timedelta
from itertools import groupby
from typing import Any

from tools_index.sample import prices, prose, snapshots
from tools_index.sample.companies import COMPANIES, LAST_DAY
from tools_index.sample.snapshots import NAMES, Row
from tools_index.sample.statements import statement, years
from tools_index.spec import ToolError

FICTIONAL = "This data is from the sample market: its companies and all their figures are fictional."

_FOR_FUNDS_TOO = ("equity.profile", "equity.price.quote", "equity.price.historical")
_BAR_OF: dict[str, Callable[[date], Any]] = {
    "1d": lambda day: day,
    "1W": lambda day: day.isocalendar()[:2],
    "1M": lambda day: (day.year, day.month),
}


def serve(tool: str, arguments: dict[str, Any], today: date | None = None) -> list[Row]:
    """All the rows; as with a vendor, the executor applies limits. `today` only decides which filing is the latest."""
    arguments = arguments | ({"today": today} if today and tool == "sec.risk_factors" else {})
    if "symbol" in arguments:
        symbol = arguments["symbol"] = arguments["symbol"].upper()
        if symbol not in NAMES:
            raise ToolError(f"The sample market has no {symbol}. Its tickers are {', '.join(NAMES)}.", "empty")
        if symbol not in COMPANIES and tool not in _FOR_FUNDS_TOO:
            raise ToolError(f"{symbol} is a fund, and {tool} has only companies.", "empty")
    if not (rows := _SERVED[tool](**arguments)):
        raise ToolError(f"The sample market has no such data for {tool}. Its tickers are {', '.join(NAMES)}.", "empty")
    return rows


def _search(query: str = "", is_symbol: bool = False) -> list[Row]:
    return [
        {"symbol": symbol, "name": name}
        for symbol, name in NAMES.items()
        if query.lower() in (symbol if is_symbol else f"{symbol} {name}").lower()
    ]


def _screener(**wanted: str) -> list[Row]:
    rows = map(snapshots.listing, COMPANIES)
    return [row for row in rows if all(v in ("all", row[k].lower().replace(" ", "_")) for k, v in wanted.items())]


def _historical(symbol: str, start_date: str = "", end_date: str = "9999", interval: str = "1d") -> list[Row]:
    end = min(end_date[:10], str(LAST_DAY))
    start = start_date[:10] or str(date.fromisoformat(end) - timedelta(days=365))
    days = [bar for bar in prices.bars(symbol) if start <= str(bar["date"]) <= end]
    if not days:
        raise ToolError(f"The sample market has no prices for those days. They end on {LAST_DAY}.", "empty")
    return [_one_bar(list(group)) for _, group in groupby(days, lambda bar: _BAR_OF[interval](bar["date"]))]


def _one_bar(days: list[Row]) -> Row:
    return days[0] | {
        "high": max(bar["high"] for bar in days),
        "low": min(bar["low"] for bar in days),
        "close": days[-1]["close"],
        "volume": sum(bar["volume"] for bar in days),
    }


def _news(symbol: str, start_date: str = "", end_date: str = "9999") -> list[Row]:
    return [item for item in prose.news(symbol) if start_date[:10] <= str(item["date"].date()) <= end_date[:10]]


def _risk_factors(symbol: str, calendar_year: int | None = None, today: date = date.max) -> list[Row]:
    reports = [year for year in years(symbol) if calendar_year in (None, year.ending.year) and year.filed <= today]
    return [{**risk, "filing_date": report.filed} for report in reports[-1:] for risk in prose.risk_factors(symbol)]


_SERVED: dict[str, Callable[..., list[Row]]] = {
    "equity.search": _search,
    "equity.screener": _screener,
    "equity.profile": lambda symbol: [snapshots.profile(symbol)],
    "equity.price.quote": lambda symbol: [snapshots.quote(symbol)],
    "equity.price.historical": _historical,
    "equity.fundamental.income": lambda symbol, period="annual": statement(symbol, "income", period),
    "equity.fundamental.balance": lambda symbol, period="annual": statement(symbol, "balance", period),
    "equity.fundamental.cash": lambda symbol, period="annual": statement(symbol, "cash", period),
    "equity.fundamental.metrics": lambda symbol: [snapshots.metrics(symbol)],
    "equity.estimates.price_target": prices.price_targets,
    "equity.estimates.consensus": lambda symbol: [snapshots.consensus(symbol)],
    "news.company": _news,
    "sec.risk_factors": _risk_factors,
}
