"""Banks, insurers and REITs, whose statements do not mean what an operating company's do."""

import re
from collections.abc import Sequence
from contextlib import suppress

from copilot.evidence.findings import Entity
from copilot.market.measures import datasets
from copilot.worksheet.align import Meaningless
from copilot.worksheet.evaluate import Scope
from copilot.worksheet.feed import Feed
from tools_index.spec import ToolError

# Each kind, with the vendors' names for its industries, and why the usual ratios fail for it.
KINDS = {
    "bank": (
        r"\bbank(s|ers|ing)?\b|savings|thrift|capital markets|mortgage finance",
        "a bank, whose debt and cash are its stock in trade",
    ),
    "insurer": (
        r"insur(?!ance broker)",
        "an insurer, whose cash flow and liabilities are largely its policyholders' money",
    ),
    "reit": (
        r"\breits?\b|real estate investment trust",
        "a REIT, whose profit is after depreciation of property that it buys with new capital",
    ),
}


async def kind_of(feed: Feed, entity: Entity) -> str:
    """By the industry in its profile, or else in the stock list. Empty for any other company, or an unknown one."""
    symbol = {"symbol": entity.symbol}
    places = (("profile", symbol, "industry_category"), ("screener", dict[str, str](), "industry"))
    for dataset, arguments, column in places:
        with suppress(ToolError):
            table = await feed.fetch(datasets()[dataset].tool, arguments)
            if {"symbol", column} <= set(table.columns):
                symbols = [str(symbol).strip().replace("/", "-") for symbol in table.values("symbol")]
                if entity.symbol in symbols and (industry := table.value(symbols.index(entity.symbol), column)):
                    return next((kind for kind, (named, _) in KINDS.items() if re.search(named, industry.lower())), "")
    return ""


async def require_suited(scope: Scope, entity: Entity, kinds: Sequence[str], what: str) -> None:
    """Raises Meaningless for a company of one of these kinds."""
    if kinds and (kind := await scope.once(("kind", entity.symbol), lambda: kind_of(scope.feed, entity))) in kinds:
        raise Meaningless(f"The {what} is not meaningful for {entity.name or entity.symbol}: it is {KINDS[kind][1]}.")
