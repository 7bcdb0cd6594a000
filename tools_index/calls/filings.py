"""Text from the filing that was the latest on a past today.

The SEC provider reads the newest filing there is and returns its text undated, so no cutting of rows could help.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import replace
from datetime import date
from typing import Any

from tools_index.calls.cache import Reply
from tools_index.calls.dates import last_day
from tools_index.calls.request import Request
from tools_index.calls.rows import with_constant
from tools_index.spec import ToolError

FILINGS = "equity.fundamental.filings"
FORMS = "10-K,10-Q,20-F,40-F"
_QUARTERLY = "10-Q"


def reads_a_filing(request: Request) -> bool:
    takes = {parameter.name for parameter in request.provider.parameters}
    sec = request.provider.name == "sec" and "calendar_year" in takes
    return sec and "symbol" in request.arguments and "url" not in request.arguments


async def as_filed(
    request: Request, filings: list[dict[str, Any]], today: date, fetch: Callable[[Request], Awaitable[Reply]]
) -> Reply:
    """The reply from the newest filing that suits the request and was out by `today`, with its `filing_date`."""
    by_link = any(parameter.name == "url" for parameter in request.provider.parameters)
    # Tools that take a link count years and quarters by a report's period; the others, by its filing date.
    counted = "report_date" if by_link else "filing_date"
    year, quarter = request.arguments.get("calendar_year"), request.arguments.get("calendar_period")
    suitable = [
        filing
        for filing in filings
        if filing["filing_date"] <= today
        and (day := last_day(filing.get(counted)))
        and year in (None, day.year)
        and quarter in (None, _quarter(day))
        and filing["report_type"] in FORMS.split(",")
        and (quarter or not by_link or filing["report_type"] != _QUARTERLY)
    ]
    if not suitable:
        raise ToolError(f"No filing for {request.subject} had been made by {today}.", "empty")
    filing = max(suitable, key=lambda filing: filing["filing_date"])
    filed = filing["filing_date"]
    which = (
        {"url": filing["report_url"]} if by_link else {"calendar_year": filed.year, "calendar_period": _quarter(filed)}
    )
    reply = await fetch(replace(request, arguments={**request.arguments, **which}))
    if not by_link and "url" in reply.rows.column_names:  # it may have taken a later filing of the same quarter
        taken = reply.rows["url"][0].as_py()
        filed = next((other["filing_date"] for other in filings if other["report_url"] == taken), filed)
    if "filing_date" in reply.rows.column_names:
        return reply
    return replace(reply, rows=with_constant(reply.rows, "filing_date", filed))


def _quarter(day: date) -> str:
    return f"Q{(day.month + 2) // 3}"
