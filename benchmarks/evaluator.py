"""A worksheet over daily prices, lineage included, against the same calculation written directly in pandas.

    python -m benchmarks.evaluator [--companies 500] [--years 10]

Both start from one Arrow table for each company, as vendors give them, and must agree. Time is CPU time.
"""

import argparse
import asyncio
import sys
import time
from collections.abc import Callable
from datetime import UTC, date, datetime
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from benchmarks.speed import Figure
from copilot.evidence.findings import Entity
from copilot.evidence.tables import Table, TableInfo
from copilot.worksheet.evaluate import Work
from copilot.worksheet.faults import MAX_COMPANIES
from copilot.worksheet.lint import checked
from tools_index.spec import ToolError

PRICES = "equity.price.historical"
LAST_YEAR = 2024
# A formula over `c`, the closes, and `r`, their daily returns; and the same over a frame that has them as columns.
CASES: dict[str, tuple[str, Callable[[pd.DataFrame], Any]]] = {
    "volatility": ("std(r) * sqrt(252)", lambda rows: rows.groupby("symbol")["r"].std() * 252**0.5),
    "mean fall": ("mean(r[r < -0.02])", lambda rows: rows[rows["r"] < -0.02].groupby("symbol")["r"].mean()),
    "drawdown": (
        'min(c / running(c, "max") - 1)',
        lambda rows: (rows["close"] / rows.groupby("symbol")["close"].cummax() - 1).groupby(rows["symbol"]).min(),
    ),
}


class Prices:
    """A feed of seeded random walks."""

    today, as_of, cross_check = date(LAST_YEAR + 1, 1, 1), None, False

    def __init__(self, companies: int, years: int) -> None:
        days = pd.bdate_range(f"{LAST_YEAR - years + 1}-01-01", f"{LAST_YEAR}-12-31").date
        self.when, chance, dates = f"{days[0]}..{days[-1]}", np.random.default_rng(1), pa.array(days)
        self.by_symbol: dict[str, Table] = {}
        for number in range(companies):
            closes, symbol = 100 * np.exp(chance.normal(0, 0.015, len(days)).cumsum()), f"S{number:04}"
            facts = {"row_count": len(days), "date_column": "date", "first_date": days[0], "last_date": days[-1]}
            call = {"tool": PRICES, "provider": "sample", "arguments": {"symbol": symbol}}
            info = TableInfo(id=f"t{number + 1}", fetched_at=datetime.now(UTC), **call, **facts)
            self.by_symbol[symbol] = Table(info, pa.table({"date": dates, "close": closes}))
        self.tables = {table.id: table for table in self.by_symbol.values()}

    async def fetch(self, tool: str, arguments: dict[str, Any], *, skip: Any = (), provider: str = "") -> Table:
        if tool != PRICES or skip:
            raise ToolError("There are only prices.", "empty")
        return self.by_symbol[arguments["symbol"]]

    async def resolve(self, name: str) -> Entity:
        return Entity(symbol=name, name=name, currency="USD")

    async def route(self, need: Any) -> None:
        return None


async def by_worksheet(feed: Prices, formula: str) -> np.ndarray:
    symbols, results = list(feed.by_symbol), []
    for start in range(0, len(symbols), MAX_COMPANIES):  # the most that one list may name
        lines = [f'c = close({symbols[start : start + MAX_COMPANIES]}, "{feed.when}")']
        work = Work(checked("\n".join([*lines, *["r = growth(c, 1)"] * ("(r" in formula), formula])))
        for line in work.sheet.lines:
            result = await work.line(line, feed)
        results.append(result.rows.sort_values("entity")["value"].to_numpy())
    return np.concatenate(results)


def directly(feed: Prices, formula: str, calculate: Callable[[pd.DataFrame], Any]) -> np.ndarray:
    frames = [table.rows.to_pandas(date_as_object=False).assign(symbol=name) for name, table in feed.by_symbol.items()]
    rows = pd.concat(frames, ignore_index=True)
    if "(r" in formula:
        rows["r"] = rows.groupby("symbol")["close"].pct_change()
    return calculate(rows).to_numpy()


def seconds(feed: Prices, name: str) -> tuple[float, float]:
    formula, calculate = CASES[name]
    began = time.process_time()
    ours, between = asyncio.run(by_worksheet(feed, formula)), time.process_time()
    theirs, ended = directly(feed, formula, calculate), time.process_time()
    if not np.allclose(ours, theirs, rtol=1e-9):
        sys.exit(f"The two disagree on the {name}, so their times mean nothing.")
    return between - began, ended - between


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--companies", type=int, default=500)
    parser.add_argument("--years", type=int, default=10)
    options = parser.parse_args()
    few, many = (Prices(count, options.years) for count in (max(options.companies // 10, 2), options.companies))
    figures = []
    for name in CASES:
        seconds(Prices(2, 1), name)  # imports
        (small, _), (ours, theirs) = seconds(few, name), seconds(many, name)
        figures += [
            Figure(f"Over pandas, {name}", ours / theirs, 2, "x", f"{ours:.2f} s against {theirs:.2f} s"),
            Figure(f"Ten times the companies, {name}", ours / small, 11, "x", f"{small:.2f}, {ours:.2f} s"),
        ]
        print(*figures[-2:], sep="\n", flush=True)
    sys.exit(not all(figure.met for figure in figures))


if __name__ == "__main__":
    main()
