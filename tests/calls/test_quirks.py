"""Providers give the right rows, in a known unit, for the arguments that anyone would write."""

import json
from datetime import date

import pytest

from tools_index.calls import Executor
from tools_index.calls.units import UNKNOWN, Unit, unit_of
from tools_index.spec import Output, Provider, Tool, ToolError

DAY = {"date": "2024-12-31"}


def last(index, result, column):
    row = result.rows.to_pylist()[-1]
    unit = unit_of(index.get(result.tool), result.provider, column, result.arguments, row)
    return row[column] * unit.scale, " ".join(filter(None, (unit.kind, unit.currency, unit.label, unit.basis)))


@pytest.mark.parametrize(
    ("tool", "provider", "arguments", "column", "value", "unit"),
    [
        ("economy.unemployment", "oecd", {"country": "US", "start_date": "2026"}, "value", 0.046, "fraction"),
        ("economy.gdp.nominal", "oecd", {"date": "2024-Q4"}, "value", 29.825e12, "money USD at an annual rate"),
        ("economy.money_measures", None, {"date": "2024-07-15"}, "m2", 21_054.4e9, "money USD"),
        ("economy.money_measures", None, {"date": "2024-07", "adjusted": False}, "m2", 20_987.2e9, "money USD"),
        ("famafrench.international_index_returns", None, {"date": "2025-12"}, "mkt", 0.0293, "fraction"),
        ("currency.price.historical", "ecb", {"symbol": "usd/chf", **DAY}, "close", 0.9412 / 1.0389, "rate"),
        ("currency.price.historical", "yfinance", {"symbol": "EUR/USD", **DAY}, "close", 1.0406, "rate"),
        ("crypto.price.historical", "yfinance", {"symbol": "btc", **DAY}, "close", 93_429, "price USD"),
        ("derivatives.futures.curve", "cboe", {"symbol": "VIX", "end_date": "2024-08-05"}, "price", 23.4, "points"),
        ("ecb.key_interest_rates", None, {"date": "2024-01-31"}, "deposit_facility", 0.04, "fraction"),
        ("fixedincome.rate.effr", "federal_reserve", {}, "volume", 114e9, "money USD"),
        ("jodi.oil.imports", None, {"country": "United States"}, "united_states", 6_196_200, "quantity barrels a day"),
        ("yfinance.funds.info", None, {"symbol": "QQQ"}, "price_to_earnings", 34.04, "ratio"),
        ("equity.fundamental.metrics", "yfinance", {"symbol": "AMZN"}, "debt_to_equity", 0.533, "fraction"),
        ("equity.fundamental.historical_splits", None, {"symbol": "NFLX", "end_date": "2010"}, "numerator", 2, "ratio"),
    ],
)
async def test_a_natural_call_gives_the_figure_in_its_unit(
    index, recorded, tool, provider, arguments, column, value, unit
):
    result = await recorded.call(tool, arguments, provider)
    assert last(index, result, column) == (pytest.approx(value, rel=5e-4), unit)
    assert (await recorded.call(tool, result.asked, provider)).rows == result.rows


@pytest.mark.slow
async def test_every_recorded_endpoint_gives_rows(recorded, recordings):
    calls = {
        (call["provider"], call["endpoint"]): call for call in json.loads((recordings / "coverage.json").read_text())
    }
    for (provider, tool), call in sorted(calls.items()):
        if provider != "sec":  # these take long, and have tests of their own
            assert (await recorded.call(tool, call["params"], provider)).rows.num_rows, tool


async def test_another_companys_rows_are_never_passed_off_as_the_one_asked_about(recorded):
    with pytest.raises(ToolError, match="no data"):
        await recorded.call("equity.shorts.short_interest", {"symbol": "MSFT"}, "finra")


@pytest.mark.parametrize(
    ("output", "unit"),
    [
        (Output("x", "number", unit="percent", multiplier=100), Unit("fraction")),
        (Output("x", "number", unit="percent", multiplier=1), Unit("fraction", 0.01)),
        (Output("x", "number", "As a normalized percent.", "percent", 1), Unit("fraction")),
        (Output("x", "number", "Volume (billions of $).", "currency", 1e9), Unit("money", 1e9, "USD")),
        (Output("x", "number", "Sales, in millions of dollars."), Unit("money", 1e6, "USD")),
        (Output("x", "number", unit="metric_tons", multiplier=1), Unit("quantity", label="metric tons")),
        (Output("x", "number", "Price in dollars per barrel."), UNKNOWN),
        (Output("growth_rate", "number", "The rate of growth."), UNKNOWN),
    ],
)
def test_a_new_providers_units_come_from_its_own_metadata_or_stay_unknown(output, unit):
    tool = Tool("new.tool", "", "fetcher", (Provider("new", outputs=(output,)),))
    assert unit_of(tool, "new", output.name) == unit


def test_a_price_is_in_the_listings_currency_and_statements_are_not_assumed_to_be(index):
    def currency(tool, column, symbol, **row):
        unit = unit_of(index.get(tool), "yfinance", column, {"symbol": symbol}, row)
        return unit.currency, unit.scale

    assert currency("equity.price.historical", "close", "7203.T") == ("JPY", 1)
    assert currency("equity.price.historical", "close", "VOD.L") == (None, 1)
    assert currency("equity.price.quote", "last_price", "VOD.L", currency="GBp") == ("GBP", 0.01)
    assert currency("equity.fundamental.income", "total_revenue", "TSM") == (None, 1)
    assert currency("equity.fundamental.metrics", "market_cap", "TSM", currency="TWD") == ("USD", 1)
    assert currency("equity.fundamental.metrics", "revenue_per_share", "TSM", currency="TWD") == ("TWD", 1)


def mock(folder, host, path, body=None, status=200):
    (folder / "body.json").write_text(json.dumps(body))
    entry = {"host": host, "path": path, "status": status, "body": "body.json"}
    (folder / "manifest.json").write_text(json.dumps({"entries": [entry]}))
    return folder


async def test_nasdaqs_statements_are_in_whole_dollars_like_everyone_elses(index, tmp_path):
    table = {
        "headers": {"value1": "", "value2": "12/31/2024"},
        "rows": [{"value1": "Total Revenue", "value2": "$7,250"}],
    }
    body = {"status": {"rCode": 200}, "data": {"incomeStatementTable": table}}
    with Executor(index, recordings=mock(tmp_path, "api.nasdaq.com", "/api/company/ABC/financials", body)) as executor:
        result = await executor.call("equity.fundamental.income", {"symbol": "ABC"}, "nasdaq")
    assert last(index, result, "revenue") == (7_250_000, "money USD")
    assert result.rows["fiscal_year"].to_pylist() == [2024]


@pytest.mark.parametrize(("status", "body"), [(502, None), (200, {"data": {"rows": []}})])
async def test_a_failed_screener_is_a_failure_and_not_a_lack_of_peers(index, tmp_path, quick_retries, status, body):
    with Executor(index, recordings=mock(tmp_path, "api.nasdaq.com", "/api/screener/stocks", body, status)) as executor:
        with pytest.raises(ToolError, match="not known, since the stock screener failed") as caught:
            await executor.call("equity.compare.peers", {"symbol": "ABC"})
        assert caught.value.kind == "unavailable"
        if status == 502:
            with pytest.raises(ToolError, match=r"^nasdaq is failing \(HTTP 502\)[^.]*\.screener\. Try again later\.$"):
                await executor.call("equity.screener", {})


async def test_an_outage_of_statements_is_named_though_other_requests_succeed(
    index, recordings, tmp_path, quick_retries
):
    entries = json.loads((recordings / "manifest.json").read_text())["entries"]
    failing = [{**entry, "status": 502, "body": None} for entry in entries if "/timeseries/AMZN" in entry["path"]]
    (tmp_path / "manifest.json").write_text(json.dumps({"entries": failing}))
    with Executor(index, recordings=tmp_path) as executor, pytest.raises(ToolError, match="HTTP 502") as caught:
        await executor.call("equity.fundamental.income", {"symbol": "AMZN"})
    assert caught.value.kind == "unavailable"


@pytest.mark.parametrize(
    ("tool", "provider", "arguments", "column", "before", "known", "day"),
    [
        (
            "equity.fundamental.dividends",
            "nasdaq",
            {"symbol": "AAPL"},
            "ex_dividend_date",
            "2023-02-01",
            "2023-02-02",
            "2023-02-10",
        ),
        ("ustreasury.upcoming_auctions", None, {}, "auction_date", "2026-07-15", "2026-07-16", "2026-07-23"),
        ("economy.money_measures", None, {}, "month", "2024-06-29", "2024-06-30", "2024-06-01"),
        ("economy.gdp.real", None, {}, "date", "2024-12-30", "2024-12-31", "2024-10-01"),
    ],
)
async def test_an_event_is_known_once_announced_and_a_period_once_over(
    index, recordings, tool, provider, arguments, column, before, known, day
):
    async def days(today):
        with Executor(index, recordings=recordings, as_of=today) as executor:
            try:
                return (await executor.call(tool, arguments, provider)).rows[column].to_pylist()
            except ToolError:
                return []

    assert max(await days(known)) == date.fromisoformat(day)
    assert date.fromisoformat(day) not in await days(before)


async def test_an_announced_auction_shows_its_size_but_not_its_outcome(index, recordings):
    with Executor(index, recordings=recordings, as_of="2026-01-16") as executor:
        rows = (await executor.call("ustreasury.auction_results", {"start_date": "2026-01"})).rows.to_pylist()
    ahead = [row for row in rows if row["auction_date"] > date(2026, 1, 16)]
    assert {row["auction_date"] for row in ahead} == {date(2026, 1, 20)}
    assert all(row["offering_amount"] and row["bid_to_cover_ratio"] is None for row in ahead)
    assert all(row["bid_to_cover_ratio"] for row in rows if row not in ahead)


async def test_a_recorded_reply_is_dated_by_its_recording_also_from_the_cache(recorded):
    for _ in range(2):
        result = await recorded.call("yfinance.estimates.earnings", {"symbol": "ABBV"})
        assert result.fetched_at.date() == date(2025, 2, 24)
