import hashlib
import json
from datetime import date, timedelta

import psutil
import pytest

from tools_index.calls import Executor
from tools_index.sample import prices
from tools_index.sample.companies import COMPANIES
from tools_index.sample.serve import FICTIONAL, serve
from tools_index.sample.statements import quarters, years
from tools_index.sample.tools import sample_tools
from tools_index.spec import ToolError

INCOME = "equity.fundamental.income"
PRICES = "equity.price.historical"
BY_SYMBOL = [tool.name for tool in sample_tools() if "symbol" in tool.parameters]


async def test_every_sample_tool_serves_every_company_as_fiction_and_with_no_worker(sample):
    before = set(psutil.Process().children())
    for name in [*BY_SYMBOL, "equity.compare.peers"]:
        arguments = {"symbol": list(COMPANIES)} | ({"scope": "global"} if name.endswith("peers") else {})
        result = await sample.call(name, arguments)
        assert (result.provider, FICTIONAL in result.notes) == ("sample", True)
        column = "for_symbol" if name.endswith("peers") else "symbol"
        assert set(result.rows[column].to_pylist()) == set(COMPANIES)
    assert set(psutil.Process().children()) <= before


@pytest.mark.parametrize("symbol", COMPANIES)
def test_the_statements_add_up(symbol):
    periods = quarters(symbol)
    for period in [*periods, *years(symbol)]:
        income, balance, cash = period.income, period.balance, period.cash
        assert income["total_revenue"] - income["cost_of_revenue"] == income["gross_profit"]
        assert income["total_pre_tax_income"] - income["tax_provision"] == income["net_income"]
        assert balance["total_assets"] == (
            balance["total_liabilities_net_minority_interest"] + balance["total_common_equity"]
        )
        flows = cash["operating_cash_flow"] + cash["investing_cash_flow"] + cash["financing_cash_flow"]
        assert cash["beginning_cash_position"] + flows == balance["cash_and_cash_equivalents"] > 0
        assert cash["free_cash_flow"] == cash["operating_cash_flow"] + cash["capital_expenditure"]
        assert cash["net_income_from_continuing_operations"] == income["net_income"]
    for year in years(symbol):
        within = [period for period in periods if timedelta() <= year.ending - period.ending < timedelta(days=360)]
        assert sum(period.income["total_revenue"] for period in within) == year.income["total_revenue"]
        assert year.ending.month == COMPANIES[symbol].year_ends


@pytest.mark.parametrize("symbol", COMPANIES)
def test_quotes_agree_with_the_bars(symbol):
    bars = prices.bars(symbol)
    assert all(0 < bar["low"] <= min(bar["open"], bar["close"]) <= bar["high"] for bar in bars)
    [quote], [profile] = (serve(name, {"symbol": symbol}) for name in ("equity.price.quote", "equity.profile"))
    assert quote["last_price"] == bars[-1]["close"]
    assert profile["market_cap"] == pytest.approx(quote["last_price"] * profile["shares_outstanding"])


def test_the_market_is_the_same_everywhere_and_in_every_release():
    everything = [serve(name, {"symbol": symbol}) for name in BY_SYMBOL for symbol in COMPANIES]
    assert hashlib.sha256(json.dumps(everything, default=str).encode()).hexdigest()[:16] == "2cb9f934693f0023"


async def test_its_columns_are_the_real_providers(sample, recorded):
    ours_only = {"filing_date", "reported_currency", "eps_ttm"}
    for name in [name for name in BY_SYMBOL if name.startswith("equity.")]:
        real = await recorded.call(name, {"symbol": "AAPL,GM,MSFT"}, "yfinance")
        fictional = await sample.call(name, {"symbol": "KSTW"})
        assert set(fictional.rows.column_names) - set(real.rows.column_names) <= ours_only, name


async def test_peers_name_the_larger_foreign_company_left_out(sample):
    result = await sample.call("equity.compare.peers", {"symbol": "ZPHM"})
    assert result.rows["symbol"].to_pylist() == ["KSTW", "BRMG"]
    assert "Hoshikaze Motor Co. (HSKZ)" in result.notes[1]
    with pytest.raises(ToolError, match="scope=global"):
        await sample.call("equity.compare.peers", {"symbol": "HSKZ"})


async def test_a_search_finds_both_of_two_similar_names(sample):
    assert (await sample.call("equity.search", {"query": "norrowind"})).rows["symbol"].to_pylist() == ["NRWS", "NRWE"]


@pytest.mark.parametrize(
    ("name", "arguments", "provider"),
    [(INCOME, {"symbol": "AAPL"}, None), (INCOME, {"symbol": "AAPL"}, "yfinance"), ("economy.cpi", {}, None)],
)
async def test_nothing_real_is_fetched_beside_it(sample, name, arguments, provider):
    with pytest.raises(ToolError, match="sample market has no"):
        await sample.call(name, arguments, provider)


async def test_it_is_not_used_unless_asked_for(recorded):
    with pytest.raises(ToolError, match="no provider 'sample'"):
        await recorded.call(INCOME, {"symbol": "KSTW"}, "sample")


async def test_a_period_that_had_ended_but_was_not_yet_filed_is_hidden(sample_index):
    filed = years("KSTW")[-1].filed
    for today, latest in ((filed - timedelta(days=1), date(2024, 12, 31)), (filed, date(2025, 12, 31))):
        with Executor(sample_index, as_of=today) as executor:
            result = await executor.call(INCOME, {"symbol": "KSTW", "limit": 1})
        assert (result.rows["period_ending"].to_pylist(), result.notes) == ([latest], (FICTIONAL,))


async def test_no_tool_gives_a_row_from_after_a_past_today(sample_index):
    today = date(2024, 6, 30)
    with Executor(sample_index, as_of=today) as executor:
        for name in BY_SYMBOL:
            result = await executor.call(name, {"symbol": "NMBW"})
            days = [str(v)[:10] for row in result.rows.to_pylist() for v in row.values() if isinstance(v, date)]
            assert max(days, default="") <= str(today)
            assert result.snapshot == (not days) == any("current snapshot" in note for note in result.notes)


async def test_an_end_date_after_today_is_clamped_visibly(sample_index):
    with Executor(sample_index, as_of="2025-03-14") as executor:
        result = await executor.call(PRICES, {"symbol": "KSTW", "start_date": "2025-03-10", "end_date": "2025-12-31"})
        assert (result.arguments["end_date"], result.rows.num_rows) == ("2025-03-14", 5)
        assert "up to 2025-12-31, which lies in the future" in result.notes[0]
        with pytest.raises(ToolError, match="today is 2025-03-14"):
            await executor.call(PRICES, {"symbol": "KSTW", "start_date": "2025-04-01"})
