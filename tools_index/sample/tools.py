"""The tools that the sample market serves, under OpenBB's names."""

from __future__ import annotations

from datetime import date
from typing import Any

from tools_index.sample.companies import COMPANIES
from tools_index.sample.serve import serve
from tools_index.spec import Output, Parameter, Provider, Tool, ValueType

_SYMBOL = Parameter("symbol", "string", "Symbol to get data for.", required=True)
_SYMBOLS = Parameter("symbol", "string", "Symbols to get data for.", required=True, multiple=True, joined=True)
_LIMIT = Parameter("limit", "integer", "The number of rows to return.")
_DATES = (Parameter("start_date", "date", "First day of the data."), Parameter("end_date", "date", "Last day."))
_PERIOD = Parameter("period", "string", "Length of each period.", default="annual", choices=("annual", "quarter"))
_INTERVAL = Parameter("interval", "string", "Length of each bar.", default="1d", choices=("1d", "1W", "1M"))
_QUERY = Parameter("query", "string", "Part of a company's name or ticker.")
_IS_SYMBOL = Parameter("is_symbol", "boolean", "Whether to search tickers only.", default=False)
_YEAR = Parameter("calendar_year", "integer", "The year in which the annual report's period ended.")
# It has every line that any company has, but for a bank's.
_EXAMPLE = "KSTW"


def sample_tools() -> list[Tool]:
    filters = (
        _filter("sector", {company.industry.sector for company in COMPANIES.values()}),
        _filter("country", {company.country for company in COMPANIES.values()}),
    )
    return [
        _tool("equity.search", "Search for a company's ticker by its name.", _QUERY, _IS_SYMBOL),
        _tool("equity.screener", "List companies with their industries and market caps.", *filters, _LIMIT),
        _tool("equity.profile", "Get a company's name, business, industry and size.", _SYMBOLS),
        _tool("equity.price.quote", "Get the latest quote for a stock.", _SYMBOLS),
        _tool("equity.price.historical", "Get a stock's past prices and volumes.", _SYMBOLS, *_DATES, _INTERVAL),
        _tool("equity.fundamental.income", "Get a company's income statement.", _SYMBOL, _PERIOD, _LIMIT),
        _tool("equity.fundamental.balance", "Get a company's balance sheet.", _SYMBOL, _PERIOD, _LIMIT),
        _tool("equity.fundamental.cash", "Get a company's cash flow statement.", _SYMBOL, _PERIOD, _LIMIT),
        _tool("equity.fundamental.metrics", "Get a company's valuation and financial ratios.", _SYMBOLS),
        _tool("equity.estimates.price_target", "Get analysts' price targets and ratings.", _SYMBOLS, _LIMIT),
        _tool("equity.estimates.consensus", "Get the analysts' consensus target and recommendation.", _SYMBOLS),
        _tool("news.company", "Get news about a company.", _SYMBOLS, *_DATES, _LIMIT),
        _tool("sec.risk_factors", "Get the risk factors from a company's annual report.", _SYMBOL, _YEAR),
    ]


def _filter(name: str, values: set[str]) -> Parameter:
    choices = ("all", *sorted(value.lower().replace(" ", "_") for value in values))
    return Parameter(name, "string", f"Filter by {name}.", default="all", choices=choices)


def _tool(name: str, description: str, *parameters: Parameter) -> Tool:
    example = {"symbol": _EXAMPLE} if parameters[0].name == "symbol" else {}
    # The outputs are read off a real row, so that they cannot drift from what is served.
    row = serve(name, example)[-1]
    outputs = tuple(Output(column, _type(value), column.replace("_", " ")) for column, value in row.items())
    return Tool(name, description, "fetcher", (Provider("sample", parameters, outputs),), example)


def _type(value: Any) -> ValueType:
    kinds: dict[type, ValueType] = {date: "date", str: "string", int: "integer"}
    return next((name for kind, name in kinds.items() if isinstance(value, kind)), "number")
