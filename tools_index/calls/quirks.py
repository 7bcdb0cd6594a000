"""What we know of providers and tools that their schemas don't say. Patterns are shell-style, over tool names."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from fnmatch import fnmatchcase
from typing import Any, TypeVar

from tools_index.spec import Provider

T = TypeVar("T")

STATEMENTS = "equity.fundamental.income* equity.fundamental.balance* equity.fundamental.cash*"

# Who is asked first. Providers that are not named follow, in the catalogue's order.
PROVIDER_ORDER = {
    "equity.compare.peers": ("fmp", "nasdaq"),
    "equity.screener": ("nasdaq", "yfinance"),
    "equity.search": ("sec", "nasdaq", "cboe"),
    "equity.fundamental.filings": ("sec", "yfinance"),
    STATEMENTS: ("yfinance", "sec", "fmp"),
    "fixedincome.* economy.*": ("federal_reserve", "fred"),
    "derivatives.options.*": ("cboe", "yfinance"),
    "*": ("yfinance", "sec", "cboe", "fmp", "nasdaq"),
}

LIFETIMES = {
    "*.quote *.snapshots *.market_snapshots derivatives.* equity.discovery.* deribit.*": timedelta(minutes=1),
    "*.historical news.* *news*": timedelta(minutes=15),
    "equity.screener equity.compare.peers equity.profile equity.fundamental.metrics": timedelta(hours=1),
    "equity.estimates.* *.calendar* *filings*": timedelta(hours=1),
    "*.search *.cik_map *.symbol_map": timedelta(days=7),
    "equity.fundamental.* sec.*": timedelta(days=1),
    "*": timedelta(hours=6),
}

# Tools whose providers count a default start date back from the clock, and whose rows are plain days.
# We set the start from the run's today, and cut the rows to the dates asked for.
WINDOWS = {
    "*.price.historical *.futures.historical etf.historical": timedelta(days=365),
    "fixedincome.government.treasury_rates fixedincome.rate.effr fixedincome.rate.sofr": timedelta(days=365),
}

# Tools that are about the future, so that a date after the clock's today is no mistake.
LOOKS_AHEAD = "*calendar* *forward* *forecast* *projection* *outlook* *auction* *release* derivatives.*"

# Their `limit` counts reports, series or periods and not rows, so it is always the provider's to apply.
LIMITS_NOT_ROWS = "cftc.cot economy.* federal_reserve.fed_data equity.ownership.form_13f equity.shorts.fails_to_deliver"

# They want a table indexed by entity and time, which OpenBB takes as two more columns.
PANELS = "econometrics.panel_*"
ENTITIES = ("symbol", "country", "entity")

# Without a date these give the latest day there is, which for a past today is the wrong one.
WANTS_A_DATE = "fixedincome.government.yield_curve"

# Providers spell the same choice differently.
SYNONYMS = [
    {"quarter", "quarterly", "q"},
    {"annual", "annually", "yearly", "year", "fy"},
    {"month", "monthly"},
    {"1d", "day", "daily"},
    {"1W", "week", "weekly", "1wk"},
    {"1M", "monthly", "1mo"},
    {"global", "world", "worldwide"},
]

# These read a bare ticker as one of their own market, which would be another company. Unless one is asked for by
# name or is the only provider left, it gets only tickers with its market's suffix.
HOME_MARKETS = {"tmx": (".TO", ".V", ".CN", ".NE")}

# A link in an argument is fetched only from the provider's own site.
OWN_SITES = {
    "sec": ("sec.gov",),
    "congress_gov": ("congress.gov", "govinfo.gov"),
}

# Seconds that one call may take. OECD and Congress first download their metadata; SEC parses whole filings.
DEADLINES = {"oecd": 300.0, "congress_gov": 300.0, "sec": 180.0, "imf": 180.0}
DEADLINE = 90.0


@dataclass(frozen=True)
class Quirk:
    provider: str
    tools: str
    send: Mapping[str, Any] = field(default_factory=dict)  # unless the caller says otherwise
    send_as_of: Mapping[str, Any] = field(default_factory=dict)  # likewise, when the run's today is fixed
    own_limit: bool = False  # `limit` is never sent: we fetch everything and keep the newest, or the largest
    one_symbol: bool = False  # it takes several symbols, but passes over those that fail
    dashed_classes: bool = False  # it knows a share class as XYZ-B, not XYZ.B
    symbol_in_address: bool = False  # so recordings that never name the symbol need no worker to tell that they lack it
    whole_history: bool = False  # without a start date it gives all it has


QUIRKS = [
    # A limit keeps the oldest targets.
    Quirk("yfinance", "equity.estimates.price_target", own_limit=True),
    # The default limit hides older periods, and a larger one is refused.
    Quirk("yfinance", STATEMENTS, send={"limit": None}, own_limit=True),
    Quirk("yfinance", "equity.* etf.* index.* crypto.* currency.* news.*", one_symbol=True, dashed_classes=True),
    Quirk("sec", "*", dashed_classes=True),
    # Point-in-time mode leaves out later restatements.
    Quirk("sec", STATEMENTS, send={"limit": None}, send_as_of={"pit_mode": True}, own_limit=True),
    Quirk("sec", "equity.fundamental.filings", send={"limit": None}, own_limit=True),
    # It sorts on percent change as text, so a limit keeps arbitrary rows.
    Quirk("nasdaq", "equity.screener", own_limit=True),
    Quirk("nasdaq", f"{STATEMENTS} equity.estimates.price_target", send={"limit": None}, own_limit=True),
    Quirk("tmx", STATEMENTS, own_limit=True),
    Quirk("cboe", "*.price.historical", whole_history=True),
    Quirk("cboe", "equity.price.*", symbol_in_address=True),
    Quirk("nasdaq", "equity.price.* equity.profile equity.fundamental.* equity.estimates.*", symbol_in_address=True),
    Quirk("oecd", "economy.unemployment", send={"start_date": None}),
    Quirk("sample", "*", own_limit=True, one_symbol=True, whole_history=True),
]


def matches(tool: str, patterns: str) -> bool:
    return any(fnmatchcase(tool, pattern) for pattern in patterns.split())


def look_up(table: Mapping[str, T], tool: str) -> T | None:
    """The first entry whose patterns match."""
    return next((value for patterns, value in table.items() if matches(tool, patterns)), None)


def quirk_of(tool: str, provider: Provider) -> Quirk:
    """Everything known of this provider's way with this tool, in one."""
    found = [quirk for quirk in QUIRKS if quirk.provider == provider.name and matches(tool, quirk.tools)]
    known = {parameter.name for parameter in provider.parameters}
    return Quirk(
        provider.name,
        tool,
        send={name: value for quirk in found for name, value in quirk.send.items() if name in known},
        send_as_of={name: value for quirk in found for name, value in quirk.send_as_of.items() if name in known},
        own_limit=any(quirk.own_limit for quirk in found),
        one_symbol=any(quirk.one_symbol for quirk in found),
        dashed_classes=any(quirk.dashed_classes for quirk in found),
        symbol_in_address=any(quirk.symbol_in_address for quirk in found),
        whole_history=any(quirk.whole_history for quirk in found),
    )


def covers(provider: Provider, symbol: Any) -> bool:
    suffixes = HOME_MARKETS.get(provider.name)
    symbols = symbol if isinstance(symbol, list | tuple) else str(symbol).split(",")
    return not (suffixes and symbol) or all(str(one).strip().upper().endswith(suffixes) for one in symbols)


def in_order(tool: str, providers: list[Provider]) -> list[Provider]:
    order = look_up(PROVIDER_ORDER, tool) or ()
    return sorted(providers, key=lambda p: order.index(p.name) if p.name in order else len(order))
