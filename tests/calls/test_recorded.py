"""The real OpenBB providers, over recorded replies."""

import json
import socket
import subprocess
import sys
from datetime import date, timedelta

import psutil
import pytest

from tools_index import ToolIndex
from tools_index.calls import Executor, date_column
from tools_index.spec import ToolError

TARGETS = "equity.estimates.price_target"
PRICES = "equity.price.historical"
INCOME = "equity.fundamental.income"


def holds(fact, rows):
    rows = [row for row in rows if all(str(row.get(name)) == value for name, value in fact["row"].items())]
    values = [row.get(fact["field"]) for row in rows]
    if fact["op"] == "contains":
        return any(fact["value"] in (value or "") for value in values)
    wanted = fact["value"] if isinstance(fact["value"], str) else pytest.approx(fact["value"], rel=1e-9)
    return wanted in [str(value) if isinstance(value, date) else value for value in values]


async def test_every_recorded_fact_comes_back(recorded, recordings):
    facts = json.loads((recordings / "expected.json").read_text())["facts"]
    wrong = []
    for fact in facts:
        result = await recorded.call(fact["endpoint"], fact["params"], fact["provider"])
        if not holds(fact, result.rows.to_pylist()):
            wrong.append(fact)
    assert len(facts) >= 77
    assert wrong == []


async def test_peers_are_companies_of_the_same_industry_largest_first(recorded):
    result = await recorded.call("equity.compare.peers", {"symbol": "tsla"})
    assert result.rows["symbol"].to_pylist()[:6] == ["GM", "F", "RIVN", "NIO", "OSK", "FSS"]
    assert result.rows["market_cap"][0].as_py() == 67987422224
    rule, left_out = result.notes
    assert "Auto Manufacturing" in rule
    assert "United States" in rule
    assert "Toyota Motor Corporation (TM)" in left_out
    assert not any(character.isdigit() for character in rule + left_out)
    everywhere = await recorded.call("equity.compare.peers", {"symbol": "TSLA", "scope": "global"})
    assert everywhere.rows["symbol"].to_pylist()[:3] == ["TM", "RACE", "GM"]


@pytest.mark.parametrize(
    ("symbol", "peers", "not_peers"),
    [
        ("GOOG", {"META"}, {"GOOG", "GOOGL"}),  # its own classes
        ("META", {"GOOGL"}, {"GOOG"}),  # another's second class
        ("JPM", {"BAC"}, {"HBANL", "HBANP"}),  # preferred shares
        ("TMUS", {"T"}, {"TBB"}),  # notes
        ("GM", {"FFAI"}, {"FFAIW"}),  # warrants
        ("EPD", {"ET"}, set()),  # a partnership's common units are its shares
    ],
)
async def test_each_company_is_a_peer_once_by_its_ordinary_shares(recorded, symbol, peers, not_peers):
    found = set((await recorded.call("equity.compare.peers", {"symbol": symbol})).rows["symbol"].to_pylist())
    assert peers <= found
    assert not not_peers & found


async def test_peers_work_when_they_are_the_only_tool_offered(shared_home, recordings):
    with Executor(ToolIndex.load(home=shared_home, tools=["equity.compare.peers"]), recordings=recordings) as executor:
        assert (await executor.call("equity.compare.peers", {"symbol": "F"})).rows["symbol"][0].as_py() == "TSLA"


@pytest.mark.parametrize("tool", ["equity.compare.peers", "equity.profile", "equity.price.quote", PRICES, INCOME])
async def test_an_unknown_company_is_empty(recorded, tool):
    with pytest.raises(ToolError, match="ZORB") as caught:
        await recorded.call(tool, {"symbol": "ZORB"})
    assert caught.value.kind == "empty"


async def test_a_limit_keeps_the_newest_rows_whatever_the_vendors_order(recorded):
    result = await recorded.call(TARGETS, {"symbol": "GM", "limit": 1})
    [row] = result.rows.to_pylist()
    assert (row["analyst_firm"], row["published_date"], row["price_target"]) == ("Wells Fargo", date(2025, 12, 9), 48)
    assert "more rows dated 2025-12-09" in result.notes[0]
    two = await recorded.call(TARGETS, {"symbol": "GM", "limit": 2})
    assert two.rows["analyst_firm"].to_pylist() == ["Goldman Sachs", "Wells Fargo"]


async def test_a_limit_on_the_screener_keeps_the_largest(recorded):
    everyone = (await recorded.call("equity.screener", {})).rows["market_cap"].drop_null().to_pylist()
    three = (await recorded.call("equity.screener", {"limit": 3})).rows["market_cap"].to_pylist()
    assert sorted(three) == sorted(everyone)[-3:]


async def test_more_periods_than_one_provider_has_come_from_another_or_the_lack_is_told(recorded):
    longer = await recorded.call(INCOME, {"symbol": "AAPL", "period": "quarter", "limit": 10})
    assert (longer.provider, longer.rows.num_rows, longer.notes) == ("sec", 10, ())
    short = await recorded.call(INCOME, {"symbol": "AMZN", "period": "quarter", "limit": 10})
    assert (short.provider, short.rows.num_rows) == ("yfinance", 5)
    assert "fewer periods" in short.notes[0]


async def test_statements_fall_back_to_the_sec_with_all_their_years(recorded):
    result = await recorded.call("equity.fundamental.cash", {"symbol": "PG"})
    assert result.provider == "sec"
    assert result.rows.num_rows > 5


async def test_one_day_of_prices_is_one_row(recorded):
    result = await recorded.call(PRICES, {"symbol": "SPY", "start_date": "2024-08-05", "end_date": "2024-08-05"})
    assert result.rows["date"].to_pylist() == [date(2024, 8, 5)]


async def test_stale_prices_still_come_and_say_where_they_end(recorded):
    result = await recorded.call(PRICES, {"symbol": "JPM"})
    days = result.rows["date"].to_pylist()
    assert (days[-1], days[-1] - days[0] <= timedelta(days=365)) == (date(2025, 6, 13), True)
    assert "stale: it ends on 2025-06-13" in result.notes[0]
    with pytest.raises(ToolError):  # dates that were asked for are never swapped for others
        await recorded.call(PRICES, {"symbol": "JPM", "start_date": "2026-01-01"})


async def test_a_past_today_hides_what_came_later(index, recordings):
    with Executor(index, recordings=recordings, as_of=date(2024, 12, 31)) as executor:
        [target] = (await executor.call(TARGETS, {"symbol": "GM", "limit": 1})).rows.to_pylist()
        assert (target["published_date"], target["price_target"]) == (date(2024, 12, 16), 35)

        days = (await executor.call(PRICES, {"symbol": "AMZN"})).rows["date"].to_pylist()
        assert (days[0], days[-1]) == (date(2024, 1, 2), date(2024, 12, 31))

        income = await executor.call(INCOME, {"symbol": "MSFT"})
        assert max(income.rows[date_column(income.rows)].to_pylist()) == date(2024, 6, 30)
        assert not income.notes  # that year ended long enough ago to have been published

        quote = await executor.call("equity.price.quote", {"symbol": "AMZN"})
        assert quote.snapshot
        assert "current snapshot" in quote.notes[0]


async def test_filing_text_is_from_a_filing_that_was_out_by_then(index, recordings):
    with Executor(index, recordings=recordings, as_of="2025-03-01") as executor:
        risks = await executor.call("sec.risk_factors", {"symbol": "AMZN"})
        assert (set(risks.rows["filing_date"].to_pylist()), risks.snapshot) == ({date(2025, 2, 7)}, False)
        with pytest.raises(ToolError, match="had been made by 2025-03-01"):
            await executor.call("sec.risk_factors", {"symbol": "AMZN", "calendar_year": 2025})


async def test_a_function_of_a_provider_gives_rows_and_not_a_chart(recorded):
    result = await recorded.call("cboe.options.stats", {"symbol": "AAPL"})
    assert result.rows.num_rows > 1


async def test_statuses_are_seen_below_a_provider_that_hides_them(index, recordings, tmp_path, quick_retries):
    manifest = json.loads((recordings / "manifest.json").read_text())
    statuses = {"GM": [429, 429, 429, 429, 200], "AMZN": 502, "TSLA": 403, "NVDA": 429}
    entries = [
        entry | {"status": statuses[symbol], "body": f"{symbol}.body"}
        for symbol in statuses
        for entry in manifest["entries"]
        if entry["id"] == f"yahoo.targets.{symbol}"
        if (tmp_path / f"{symbol}.body").write_bytes((recordings / entry["body"]).read_bytes())
    ]
    (tmp_path / "manifest.json").write_text(json.dumps({"entries": entries}))
    with Executor(index, recordings=tmp_path) as executor:
        result = await executor.call(TARGETS, {"symbol": "GM"})
        assert result.rows.num_rows == 385
        assert "429" in result.warnings[0]
        for symbol, kind in {"AMZN": "unavailable", "TSLA": "unauthorised", "NVDA": "throttled"}.items():
            with pytest.raises(ToolError) as caught:
                await executor.call(TARGETS, {"symbol": symbol})
            assert caught.value.kind == kind


async def test_a_worker_loads_its_own_provider_alone(index, recordings):
    """Loading them all takes ten times as long, and over 700 MB. This fails if OpenBB's private loader changes."""
    before = set(psutil.Process().children())
    with Executor(index, recordings=recordings, refresh=True) as executor:
        await executor.call("fixedincome.rate.effr", {})
        [worker] = set(psutil.Process().children()) - before
        assert worker.memory_info().rss < 350e6


async def test_a_live_call_without_network_says_so_and_leaves_the_users_openbb_folder_untouched(
    index, tmp_path, monkeypatch
):
    settings = tmp_path / ".openbb_platform"
    settings.mkdir()
    with socket.socket() as proxy:
        proxy.bind(("127.0.0.1", 0))  # it never listens, so every request ends here
        address = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        for name in ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"):
            monkeypatch.setenv(name, address)
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.setenv(name, "")
        (settings / "user_settings.json").write_text(json.dumps({"preferences": {"cache_directory": str(tmp_path)}}))
        before = {file: file.is_file() and file.read_bytes() for file in tmp_path.rglob("*")}
        monkeypatch.setenv("HOME", str(tmp_path))
        with Executor(index) as executor, pytest.raises(ToolError, match="Could not reach nasdaq"):
            await executor.call("equity.screener", {}, "nasdaq")
    assert {file: file.is_file() and file.read_bytes() for file in tmp_path.rglob("*")} == before


def test_calls_load_neither_openbb_nor_pandas_into_this_process(shared_home, recordings):
    program = """
import asyncio, sys
from tools_index import ToolIndex
from tools_index.calls import Executor
with Executor(ToolIndex.load(home=sys.argv[1]), recordings=sys.argv[2], as_of="2025-06-30") as executor:
    asyncio.run(executor.call("equity.compare.peers", {"symbol": "GM"}))
    asyncio.run(executor.call("equity.screener", {"limit": 5}))
    asyncio.run(executor.call("equity.fundamental.income", {"symbol": "GM,TSLA", "limit": 2})).rows.to_pylist()
print([name for name in sys.modules if name.startswith(("pandas", "openbb"))])
"""
    output = subprocess.run([sys.executable, "-c", program, shared_home, recordings], capture_output=True, text=True)
    assert output.stdout == "[]\n", output.stderr
