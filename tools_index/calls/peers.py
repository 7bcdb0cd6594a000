"""Peers from a stock screener's list: the same industry, one listing for each company, largest first."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

from tools_index.calls.builtin import PEERS_OUTPUTS
from tools_index.calls.rows import take, to_table
from tools_index.spec import ToolError

if TYPE_CHECKING:
    import pyarrow as pa

# The screener gives these the price of the security times the company's share count: a market cap that means nothing.
_NOT_A_SHARE = re.compile(
    r"\d%|\b(warrants?|notes?|debentures?|bonds?|pfd|perpetual|subordinated|adw|zones|when[- ]issued)\b"
    r"|\bpreferred (stock|shares?|units?|securities|series|class)|\bpreference\b|\bseries \w+ preferred"
    r"|\brights?\s*$|\brights? (each|to|that)\b|(?<!common )(?<!partnership )(?<!partner )(?<!class a )\bunits?\s*$"
    r"|(?<!american )\bdepositary shares? (each )?rep\w* (a )?1/\d",
    re.IGNORECASE,
)
# Some foreign companies are listed only by receipts for their preferred shares.
_RECEIPT = re.compile(r"\bamerican deposit[ao]ry|\bAD[SR]s?\b", re.IGNORECASE)
_SECURITY = re.compile(
    r"\s*(\(The\)|\(Holding Company\)|\b(New )?(Class|Series) [A-Z]\b|Common (Stock|Shares|Units)|\bOrdinary Shares?"
    r"|\bCapital Stock|\bAmerican Deposit[ao]ry|\bDepositary|\bSponsored AD[SR]|\bAD[SR]s?\b|\bShares of Beneficial).*",
    re.IGNORECASE,
)
_NAMED_AT_MOST = 5


def peers_of(listings: pa.Table, symbol: str, scope: str, source: str) -> tuple[pa.Table, list[str]]:
    """The peers, and the sentences that say how they were chosen."""
    wanted = [output.name for output in PEERS_OUTPUTS if output.name in listings.column_names]
    listings, symbol = listings.select(wanted), symbol.upper()
    spellings = {_ticker(symbol).replace("-", mark) for mark in "-./"}
    company = next(iter(_rows_where(listings, "symbol", spellings)), None)
    if company is None:
        raise ToolError(f"No peers for {symbol}: it is not among the US-listed stocks in {source}.", "empty")
    industry, country = company.get("industry"), company.get("country")
    if not industry:
        raise ToolError(f"No peers for {symbol}: {source} gives it no industry.", "empty")

    alike = companies_among(_rows_where(listings, "industry", {industry.strip()}), other_than=company)
    at_home = scope != "global" and bool(country)
    peers = [row for row in alike if not at_home or row.get("country") == country]
    if not peers:
        remedy = " Ask with scope=global for foreign ones." if alike else ""
        place = f" from {country}" if at_home else ""
        raise ToolError(f"{source} lists no other company{place} in {symbol}'s industry, {industry}.{remedy}", "empty")

    rule = f"and the same country ({country})" if at_home else "in any country"
    notes = [f"Peers of {symbol} are the companies that {source} lists in the same industry ({industry}) {rule}."]
    if larger := alike[: alike.index(peers[0])]:
        names = [f"{row['name']} ({row['symbol']})" for row in larger[:_NAMED_AT_MOST]]
        others = " and others" if len(larger) > _NAMED_AT_MOST else ""
        notes.append(f"Larger foreign peers were left out: {', '.join(names)}{others}.")
    return to_table(peers), notes


def _rows_where(listings: pa.Table, column: str, values: set[str]) -> list[dict[str, Any]]:
    """Only these rows are unpacked: the whole list has thousands."""
    cells = listings[column].to_pylist()
    return list(take(listings, [n for n, cell in enumerate(cells) if cell and cell.strip() in values]).to_pylist())


def companies_among(listings: list[dict[str, Any]], other_than: dict[str, Any] | None = None) -> list[dict[str, Any]]:
    """Each company's largest class of ordinary shares, largest company first."""
    seen = {_issuer(other_than)} if other_than else set()
    companies = []
    for row in sorted(listings, key=lambda row: -(row.get("market_cap") or 0)):
        if row.get("market_cap") and _is_share(row) and _issuer(row) not in seen:
            seen.add(_issuer(row))
            companies.append({**row, "symbol": _ticker(row["symbol"]), "name": _company_name(row)})
    return companies


def _is_share(row: dict[str, Any]) -> bool:
    name = row.get("name") or ""
    if "^" in row["symbol"]:
        return False
    found = _NOT_A_SHARE.search(name)
    return not found or bool(_RECEIPT.search(name) and "prefer" in found[0].lower())


def _ticker(symbol: str) -> str:
    """A share class as the price providers write it: XYZ-B for XYZ/B or XYZ.B."""
    return re.sub(r"[./]", "-", symbol.strip())


def _company_name(row: dict[str, Any]) -> str:
    return _SECURITY.sub("", row.get("name") or "").strip() or row["symbol"]


def _issuer(row: dict[str, Any]) -> str:
    return re.sub(r"\W", "", _company_name(row).lower())
