"""From a name or ticker, as a worksheet writes it, to one company or other asset. Only data confirms who is meant."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

from copilot.evidence.findings import Entity
from copilot.market.assets import asset_named, kind_of
from copilot.market.directory import Directory, Listing, name_words, short_name
from tools_index.spec import ToolError

Rows = Callable[[str, dict[str, Any]], Awaitable[list[dict[str, Any]]]]

TICKER = re.compile(r"\^?[A-Z0-9]{1,10}(?:[.\-/=][A-Z0-9]{1,4}){0,2}")
LONGEST_TICKER = 5  # without a suffix; a longer word in capitals is a name
WELL_KNOWN = 2e9  # the market cap from which a user is likely to mean a company


@dataclass
class Resolved:
    entity: Entity
    notes: list[str] = field(default_factory=list)
    others: list[Entity] = field(default_factory=list)  # whom the name may mean just as well


async def load_directory(rows: Rows) -> Directory:
    """Raises ToolError."""
    try:
        return Directory(await rows("equity.screener", {}))
    except ToolError:
        return Directory(await rows("equity.search", {"query": ""}))


async def resolve(written: str, listed: Directory, rows: Rows) -> Resolved | None:
    """After a dollar sign stands the ticker of a listed security, whatever else goes by those letters."""
    name = written.strip().removeprefix("$")
    if both := re.fullmatch(rf"(.+) \(({TICKER.pattern})\)", name):
        name = both[1] if listed.by_name(both[1]) or asset_named(both[1]) else both[2]
    if not written.strip().startswith("$") and not (both and name == both[2]) and (asset := asset_named(name)):
        return _asset_or_namesake(asset.model_copy(update={"aliases": (written,)}), name, listed)
    is_ticker = bool(TICKER.fullmatch(name)) and not (name.isalpha() and len(name) > LONGEST_TICKER)
    by_ticker, found = listed.by_ticker(name), listed.by_name(name)
    # In lower case, a word is the ticker only where no company of weight has it as its name.
    if by_ticker and (is_ticker or not found or (name.islower() and by_ticker.size >= found[0].size)):
        return Resolved(by_ticker.entity(written))
    if is_ticker and not (found and found[0].size >= WELL_KNOWN):
        return Resolved((await _profiled(name, rows)).entity(written))
    if found := found or await _searched(name, rows):
        first, *others = (listing.entity(written) for listing in found)
        rivals = " or ".join(other.title for other in others)
        return Resolved(first, [f"“{written}” was taken to mean {first.title}, not {rivals}."] * bool(others), others)
    if name.islower() and name.isalpha() and len(name) <= LONGEST_TICKER and not spelt_alike(name, listed):
        return Resolved((await _profiled(name.upper(), rows)).entity(written))
    return None


def spelt_alike(name: str, listed: Directory) -> str:
    """Only ever offered, never taken: a private company or a brand is often one letter from a listed one."""
    near = listed.misspelt(name, WELL_KNOWN)
    return near.entity().title if near else ""


def _asset_or_namesake(asset: Entity, name: str, listed: Directory) -> Resolved:
    """The asset is meant, unless a well-known company has exactly that ticker. The other one is named."""
    written, by_ticker = asset.aliases[0], listed.by_ticker(name) if name.isupper() else None
    if by_ticker and by_ticker.size >= WELL_KNOWN:
        company = by_ticker.entity(written)
        return Resolved(company, [f"“{written}” was taken to mean {company.title}, not {asset.title}."])
    same = [each for each in listed.by_name(name) if each.name.casefold() == name.casefold()]
    if rival := by_ticker or next((each for each in same if each.size >= WELL_KNOWN), None):
        other = f"not {rival.entity().title}, which is written ${rival.symbol}"
    elif kind_of(asset.symbol) == "coin" and asset.symbol == f"{name}-USD":
        other = f"not a fund with that ticker, which is written ${name}"  # funds are in no list
    else:
        return Resolved(asset)
    return Resolved(asset, [f"“{written}” was taken to mean {asset.title}, {other}."])


async def goes_by(entity: Entity, name: str, rows: Rows) -> bool:
    """Whether the company's own profile mentions the name, as it does a brand or a former name."""
    profile = await _profile(entity.symbol, rows)
    said = f"{entity.name} {profile.get('name')} {profile.get('long_description')}"
    return bool(re.search(rf"(?i)\b{re.escape(name)}\b", said))


async def _profile(ticker: str, rows: Rows) -> dict[str, Any]:
    try:
        return (await rows("equity.profile", {"symbol": ticker}))[0]
    except ToolError:
        return {}


async def _profiled(ticker: str, rows: Rows) -> Listing:
    """A ticker outside the list, as a fund's or a foreign one is, stays exactly as it was written."""
    profile = await _profile(ticker, rows)
    # A company from abroad may report in another currency than it is quoted in.
    currency = profile.get("currency") if profile.get("hq_country") in (None, "United States") else None
    return Listing(ticker, short_name(profile.get("name") or ticker), currency=currency)


async def _searched(name: str, rows: Rows) -> list[Listing]:
    """Funds and companies traded over the counter are in no exchange's list, but a search finds them."""
    try:
        found = Directory(await rows("equity.search", {"query": name})).by_name(name)
    except ToolError:
        return []
    # A fund's name ends in words for what it holds, which name no fund.
    begins = len(found) == 1 and "".join(name_words(found[0].name)).startswith("".join(name_words(name)))
    return found if begins else []
