"""Tools that fit a question better than any that a measure reads. A small planner, told of none, would not use find."""

import asyncio

from copilot.agents.offers import nearest_first
from copilot.market.measures import datasets
from copilot.runtime.run import Run
from tools_index import ToolIndex
from tools_index.schemas import first_sentence
from tools_index.spec import Match

# The language has functions for what these hold: news, filings' texts, and results against the consensus.
SERVED = {"news.company", "yfinance.news", "sec.risk_factors", "sec.legal_proceedings", "sec.segment_revenue"}
SERVED |= {"equity.fundamental.historical_eps", "equity.calendar.earnings"}
CONSIDERED = 20
CLEARLY = 0.09  # better, in score
COLUMNS = 6


async def lead_in(run: Run, question: str) -> Match | None:
    """Looked up once, for the planner and all its agents."""
    index = await run.services.index()
    return await run.once(
        ("lead", question), lambda: asyncio.to_thread(lead_for, question, index, run.settings.threshold)
    )


def lead_for(question: str, index: ToolIndex, threshold: float) -> Match | None:
    on_file = {(each.of(kind) or each).tool for each in datasets().values() for kind in ("security", *each.kinds)}
    matches = [match for match in index.select([question], 0.0, CONSIDERED) if match.tool.kind != "analytics"]
    bar = CLEARLY + max((match.score for match in matches if match.name in on_file | SERVED), default=0)
    return next((match for match in matches if match.score >= max(bar, threshold) and match.name != "web_search"), None)


def described(lead: Match, question: str) -> str:
    columns = nearest_first([name.replace("_", " ") for name in lead.tool.outputs], question, COLUMNS)
    return first_sentence(lead.tool.description, 110) + f" Columns: {', '.join(columns)}" * bool(columns)
