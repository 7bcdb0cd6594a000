"""One small call to each provider, to tell which of them work from here."""

from __future__ import annotations

import asyncio
from collections.abc import Iterable
from typing import Any

from tools_index.calls.executor import Executor, Index
from tools_index.calls.pool import MOST_WORKERS
from tools_index.spec import Result, ToolError

# Calls with a short reply. A provider that is not listed gets the example of its tool with the fewest parameters.
PROBES: dict[str, tuple[str, dict[str, Any]]] = {
    "yfinance": ("equity.price.quote", {"symbol": "MSFT"}),
    "cboe": ("equity.price.quote", {"symbol": "AAPL"}),
    "nasdaq": ("equity.fundamental.dividends", {"symbol": "AAPL"}),
    "tmx": ("equity.price.quote", {"symbol": "RY"}),
    "finra": ("equity.shorts.short_interest", {"symbol": "AAPL"}),
    "sec": ("sec.cik_map", {"symbol": "MSFT"}),
    "federal_reserve": ("fixedincome.rate.effr", {}),
    "fred": ("economy.fred_series", {"symbol": "GDP", "limit": 1}),
    "ecb": ("currency.reference_rates", {}),
    "oecd": ("economy.gdp.real", {"start_date": "2024-01-01", "end_date": "2024-03-31"}),
    "us_treasury": ("ustreasury.upcoming_auctions", {}),
    "deribit": ("deribit.index.price", {}),
    "famafrench": ("famafrench.factors", {"frequency": "annual"}),
    "jodi": ("jodi.gas.production", {"country": "norway", "start_date": "2024-01-01", "end_date": "2024-01-31"}),
}


def probes(index: Index, names: Iterable[str]) -> dict[str, tuple[str, dict[str, Any]]]:
    """For each provider that can be used, the call to try among the tools of these names."""
    found: dict[str, list[tuple[bool, int, str, dict[str, Any]]]] = {}
    for tool in map(index.get, names):
        for provider in index.usable(tool) if tool.kind in ("fetcher", "function") else ():
            listed, arguments = PROBES.get(provider.name, (None, {}))
            takes = {parameter.name for parameter in provider.parameters}
            if listed != tool.name:
                arguments = {name: value for name, value in tool.example.items() if name in takes}
            found.setdefault(provider.name, []).append((listed != tool.name, len(takes), tool.name, arguments))
    return {provider: min(calls, key=lambda call: call[:3])[2:] for provider, calls in sorted(found.items())}


async def probe(executor: Executor, calls: dict[str, tuple[str, dict[str, Any]]]) -> dict[str, Result | ToolError]:
    turns = asyncio.Semaphore(MOST_WORKERS)

    async def attempt(provider: str) -> Result | ToolError:
        async with turns:
            try:
                return await executor.call(*calls[provider], provider)
            except ToolError as error:
                return error

    return dict(zip(calls, await asyncio.gather(*map(attempt, calls)), strict=True))
