"""Data that only guides a report. It comes straight from the executor: it is no evidence, and its failure no gap."""

from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary

from copilot.agents.run import Run
from copilot.evidence.vocabulary import datasets
from tools_index.spec import ToolError

Row = dict[str, Any]
_LISTINGS: WeakKeyDictionary[Run, dict[str, Row]] = WeakKeyDictionary()


async def peek(run: Run, dataset: str, arguments: Row, columns: Sequence[str]) -> list[Row]:
    try:
        rows = (await (await run.services.executor()).call(datasets()[dataset].tool, arguments)).rows
    except ToolError:
        return []
    return list(rows.select([column for column in columns if column in rows.column_names]).to_pylist())


async def listings(run: Run) -> dict[str, Row]:
    """The stock list by ticker, read once for each run."""
    if run not in _LISTINGS:
        rows = await peek(run, "screener", {}, ["symbol", "industry", "market_cap", "last_price"])
        _LISTINGS[run] = {str(row["symbol"]).strip().replace("/", "-"): row for row in rows}
    return _LISTINGS[run]
