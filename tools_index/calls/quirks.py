"""What we know of providers and tools that their schemas don't say. Patterns are shell-style, over tool names."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from datetime import timedelta
from fnmatch import fnmatchcase
from functools import lru_cache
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

# Providers spell the same choice differently.
SYNONYMS = [
    {"quarter", "quarterly", "q"},
    {"annual", "annually", "yearly", "year", "fy"},
    {"month", "monthly"},
    {"1d", "day", "daily"},
    {"1W", "week", "weekly", "1wk"},
    {"1M", "monthly", "1mo"},
    {"global", "world", "worldwide"},
    {"united_states", "us", "usa", "u.s.", "america", "united states of america"},
    {"united_kingdom", "uk", "u.k.", "gb", "britain", "great britain"},
    {"euro_area", "euro_area_20", "euro_area20", "eurozone", "euro zone", "euro area"},
    {"turkey", "turkiye"},
    {"czechia", "czech_republic", "czech republic"},
    {"korea", "south_korea", "south korea"},
]

# These read a bare ticker as one of their own market, which would be another company. Unless one is asked for by
# name or is the only provider left, it gets only tickers with its market's suffix.
HOME_MARKETS = {"tmx": (".TO", ".V", ".CN", ".NE")}

# Where the data of these providers is from, unless a call names another country.
HOME_COUNTRIES = {"federal_reserve us_treasury bls usda finra": "United States", "ecb": "Euro area"}

# They are fetched day by day or page by page, so no more is asked of them than the period that is wanted.
EXACT_DATES = "*calendar* *auction* news.* *filings*"

# A link in an argument is fetched only from the provider's own site.
OWN_SITES = {
    "sec": ("sec.gov",),
    "congress_gov": ("congress.gov", "govinfo.gov"),
}

# Requests a second over all processes, at vendors that also want a contact in the User-Agent. The SEC allows ten.
PACED = {"sec": 8}

# Seconds that one call may take. OECD and Congress first download their metadata; SEC parses whole filings.
DEADLINES = {"oecd": 300.0, "congress_gov": 300.0, "sec": 180.0, "imf": 180.0}
DEADLINE = 90.0


@dataclass(frozen=True)
class Quirk:
    """One provider's way with some tools. Both are patterns, and so are the lists of columns."""

    provider: str
    tools: str
    # What is sent
    send: Mapping[str, Any] = field(default_factory=dict)  # unless the caller says otherwise
    send_as_of: Mapping[str, Any] = field(default_factory=dict)  # likewise, when the run's today is fixed
    spell: Mapping[str, str] = field(default_factory=dict)  # a pattern in a symbol, and what to write for it
    any_symbol: bool = False  # it serves more symbols than it lists as choices
    reverse: str = ""  # a switch that does the opposite of what it says
    own_limit: bool = False  # `limit` is never sent: we fetch everything and keep the newest, or the largest
    own_dates: bool = False  # nor are the dates: we cut the rows
    wants_a_date: bool = False  # without a date it gives the latest day, which for a past today is the wrong one
    one_symbol: bool = False  # it takes several symbols, but passes over those that fail
    symbol_in_address: bool = False  # so recordings that never name the symbol need no worker to tell that they lack it
    whole_history: bool = False  # without a start date it gives all it has
    # What comes back
    in_thousands: bool = False  # its amounts, which are given on in whole units
    inverted: str = ""  # columns that hold one over what they are named
    own_symbol: bool = False  # rows of any other symbol are dropped
    months: int = 0  # each row is of a period this long, though dated on one day of it
    own_universe: bool = False  # another provider's list is no stand-in for this one's
    # When it became known
    schedule: str = ""  # the columns that are known before the event; the others are its outcome
    forecast: bool = False  # its dates are those forecast, and it does not say when the forecast was made


_WHEN = "symbol name *date period_ending reporting_time"

QUIRKS = [
    # A limit keeps the oldest targets.
    Quirk("yfinance", "equity.estimates.price_target", own_limit=True),
    # The default limit hides older periods, and a larger one is refused.
    Quirk("yfinance", STATEMENTS, send={"limit": None}, own_limit=True),
    Quirk("yfinance", "equity.* etf.* index.* crypto.* currency.* news.*", one_symbol=True),
    # No exchange has the suffix .A or .B, so these are share classes, which they know as XYZ-B.
    Quirk("yfinance sec", "equity.* etf.* news.* sec.* yfinance.*", spell={r"[./]([AB])$": r"-\1"}),
    Quirk(
        "yfinance", "crypto.price.*", spell={"[/_]": "-", r"^(?!.*-)(?!.{2,}(USD|EUR|GBP|JPY|BTC|ETH)$)(.+)": r"\2-USD"}
    ),
    Quirk("yfinance ecb", "currency.price.*", spell={r"^([A-Z]{3})\W?([A-Z]{3})(=X)?$": r"\1\2"}),
    # Yahoo gives a fund's earnings yield as its P/E, and so on.
    Quirk("yfinance", "yfinance.funds.info", inverted="price_to_*"),
    # Point-in-time mode leaves out later restatements.
    Quirk("sec", STATEMENTS, send={"limit": None}, send_as_of={"pit_mode": True}, own_limit=True),
    Quirk("sec", "equity.fundamental.filings", send={"limit": None}, own_limit=True),
    # It sorts on percent change as text, so a limit keeps arbitrary rows.
    Quirk("nasdaq", "equity.screener", own_limit=True, own_universe=True),
    Quirk("nasdaq", f"{STATEMENTS} equity.estimates.price_target", send={"limit": None}, own_limit=True),
    Quirk("nasdaq", STATEMENTS, in_thousands=True),
    Quirk("nasdaq", "equity.price.* equity.profile equity.fundamental.* equity.estimates.*", symbol_in_address=True),
    Quirk("tmx", STATEMENTS, own_limit=True),
    Quirk("cboe", "*.price.historical", whole_history=True),
    Quirk("cboe", "equity.price.*", symbol_in_address=True),
    Quirk("cboe", "derivatives.futures.curve", spell={r"^\^?VI?X(=F)?$": "VX_EOD"}, wants_a_date=True),
    Quirk("finra", "equity.shorts.* equity.darkpool.*", own_symbol=True),
    # It lists only pairs of the euro, but calculates any other from two of them.
    Quirk("ecb", "currency.price.historical", any_symbol=True),
    # It raises a KeyError unless both dates are passed, if only as nothing.
    Quirk("oecd", "economy.unemployment", send={"start_date": None, "end_date": None}),
    Quirk("oecd", "economy.composite_leading_indicator", months=1),
    Quirk("federal_reserve", "economy.money_measures", reverse="adjusted", months=1),
    Quirk("federal_reserve", "federal_reserve.ny.supply_chain_pressure *.fred_md", months=1),
    Quirk("federal_reserve", "*.fred_qd", months=3),
    Quirk("famafrench", "*.country_portfolio_returns *.international_index_returns", own_dates=True),
    Quirk("jodi", "*", months=1),
    Quirk("*", "fixedincome.government.yield_curve", wants_a_date=True),
    Quirk("*", "equity.calendar.earnings equity.calendar.splits", schedule=f"{_WHEN} numerator denominator *ratio"),
    Quirk("*", "economy.calendar", schedule="date country event category importance"),
    Quirk(
        "*",
        "*auction*",
        schedule="auction_date announcement_date issue_date maturity_date cusip security_* offering_amount reopening",
    ),
    Quirk("*", "economy.gdp.forecast fixedincome.rate.effr_forecast *.company_calendar", forecast=True),
    Quirk("sample", "*", own_limit=True, one_symbol=True, whole_history=True),
]


@lru_cache(maxsize=8192)
def matches(tool: str, patterns: str) -> bool:
    return any(fnmatchcase(tool, pattern) for pattern in patterns.split())


def look_up(table: Mapping[str, T], tool: str) -> T | None:
    """The first entry whose patterns match."""
    return next((value for patterns, value in table.items() if matches(tool, patterns)), None)


def quirk_of(tool: str, provider: Provider) -> Quirk:
    """Everything known of this provider's way with this tool, in one."""
    merged: dict[str, Any] = {}
    for quirk in QUIRKS:
        if matches(provider.name, quirk.provider) and matches(tool, quirk.tools):
            for name in (part.name for part in fields(Quirk)[2:]):
                if value := getattr(quirk, name):
                    merged[name] = merged.get(name, {}) | value if isinstance(value, dict) else value
    known = {parameter.name for parameter in provider.parameters}
    for part in ("send", "send_as_of"):
        merged[part] = {name: value for name, value in merged.get(part, {}).items() if name in known}
    return Quirk(provider.name, tool, **merged)


def covers(provider: Provider, symbol: Any) -> bool:
    suffixes = HOME_MARKETS.get(provider.name)
    symbols = symbol if isinstance(symbol, list | tuple) else str(symbol).split(",")
    return not (suffixes and symbol) or all(str(one).strip().upper().endswith(suffixes) for one in symbols)


def in_order(tool: str, providers: list[Provider]) -> list[Provider]:
    order = look_up(PROVIDER_ORDER, tool) or ()
    return sorted(providers, key=lambda p: order.index(p.name) if p.name in order else len(order))
