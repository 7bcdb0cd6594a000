"""A company's filings, fetched by name from the SEC and read like the user's own files."""

from __future__ import annotations

import asyncio
import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING, Any

from copilot.market.periods import SLACK, When, read_when
from copilot.material.documents import Source, fetched
from copilot.material.documents.folders import read_page
from tools_index.spec import ToolError

if TYPE_CHECKING:
    from copilot.runtime.run import Run

ANNUAL = ("10-K", "20-F", "40-F")
PERIODIC = (*ANNUAL, "10-Q")
CURRENT, RELEASE = ("8-K", "6-K"), "EX-99.1"  # such a report says little, and points to its press release


@dataclass(frozen=True)
class Filing:
    source: Source
    provider: str
    url: str | None = None
    notes: tuple[str, ...] = ()


async def filing_of(run: Run, named: Mapping[str, str], *, earlier: bool = False) -> Filing:
    """`named` has the `symbol`, `name`, `form` and `when`. With `earlier`, the filing before that one."""
    when = read_when(named["when"], run.today)
    if run.settings.sample:
        return await _of_the_sample(run, named, when, earlier)
    listed = await _listed(run, named)
    places = [place for place, row in enumerate(listed) if _is_within(row, when)]
    wanted = f"{named['form']} of {named['name']}" + f" for {when}" * (not when.latest)
    if not places:
        raise ToolError(f"The SEC lists no {wanted} up to {run.today}.", "empty")
    place, notes = places[0], list[str]()
    if not when.latest and len(places) > 1:
        notes.append(f"{len(places)} filings fit the {wanted}, of which the newest was read.")
    try:
        filing = await _read(run, named, listed[place])
    except ToolError as error:
        if not when.latest or error.kind != "empty" or place + 1 == len(listed):
            raise
        notes.append(f"The {_title(named['name'], listed[place])} could not be had, so the one before it was read.")
        filing = await _read(run, named, listed[place := place + 1])
    if earlier and place + 1 == len(listed):
        raise ToolError(f"The SEC lists no {named['form']} before the {filing.source.name}.", "empty")
    filing = await _read(run, named, listed[place + 1]) if earlier else filing
    return Filing(filing.source, filing.provider, filing.url, (*filing.notes, *notes))


async def _listed(run: Run, named: Mapping[str, str]) -> list[dict[str, Any]]:
    """The newest first. A foreign company's annual report stands for a 10-K, and an amendment for nothing."""
    forms = ANNUAL if named["form"] in ANNUAL else (named["form"],)
    arguments = {"symbol": named["symbol"], "form_type": ",".join(forms), "provider": "sec"}
    rows = await run.services.rows("equity.fundamental.filings", arguments)
    rows = [row for row in rows if row["report_type"] in forms and _day(row["filing_date"]) <= run.today]
    return sorted(rows, key=lambda row: row["filing_date"], reverse=True)


def _day(cell: Any) -> date:
    return date.fromisoformat(str(cell)[:10])


def _dated(row: Mapping[str, Any]) -> date:
    """A report goes by the end of its period, and any other filing by the day it was made."""
    return _day((row["report_type"] in PERIODIC and row.get("report_date")) or row["filing_date"])


def _is_within(row: Mapping[str, Any], when: When) -> bool:
    by_day = row["report_type"] not in PERIODIC or any(point.grain == "day" for point in when.points)
    day = _dated(row) if by_day else _dated(row) - SLACK
    return (not when.start or when.start.first <= day) and (not when.end or day <= when.end.last)


def _title(name: str, row: Mapping[str, Any]) -> str:
    form, day = row["report_type"], _dated(row)
    return f"{name} {form} " + (f"for FY{(day - SLACK).year}" if form in ANNUAL else f"of {day}")


async def _read(run: Run, named: Mapping[str, str], row: Mapping[str, Any]) -> Filing:
    async def read() -> Filing:
        [page] = await run.services.rows("sec.htm_file", {"url": url})
        data = page["content"].encode(errors="replace")
        digest = hashlib.sha256(data).hexdigest()
        passages, caveat = await asyncio.to_thread(read_page, data, digest, run.settings.home)
        notes = [f"The {title} {caveat}."] * bool(caveat)
        if row["report_type"] in CURRENT:
            try:
                wanted = {"symbol": named["symbol"], "url": url, "exhibit": RELEASE}
                [release] = await run.services.rows("sec.exhibit", wanted)
                passages += fetched(title, f"# Exhibit 99.1\n\n{release['content']}").passages
            except ToolError:
                notes.append(f"The {title} was read without its exhibits.")
        return Filing(Source(title, digest, passages), "sec", url, tuple(notes))

    url, title = row["report_url"], _title(named["name"], row)
    try:
        return await run.once(("filing", url), read)
    except ToolError as error:
        raise ToolError(f"The {title} could not be read: {error}", error.kind) from None


async def _of_the_sample(run: Run, named: Mapping[str, str], when: When, earlier: bool) -> Filing:
    """The sample market has no EDGAR. Its annual report is a company's description and its risk factors."""
    from tools_index.sample.serve import FICTIONAL

    if named["form"] != "10-K" or earlier:
        raise ToolError("The sample market has one annual report of each company, and no other filing.", "empty")
    company = {"symbol": named["symbol"]}
    year = {"calendar_year": when.end.last.year} if when.end else {}
    risks = await run.services.rows("sec.risk_factors", company | year)
    [profile] = await run.services.rows("equity.profile", company)
    parts = ["# Item 1. Business", profile["long_description"], "# Item 1A. Risk Factors"]
    parts += [f"## {risk['risk_factor']}\n\n{risk['text']}" for risk in risks]
    return Filing(fetched(f"{named['name']} 10-K", "\n\n".join(parts)), "sample", notes=(FICTIONAL,))
