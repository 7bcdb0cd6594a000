import asyncio
import socket
import time
from contextlib import asynccontextmanager

import pytest

from tools_index.calls import Executor, quirks
from tools_index.spec import ToolError

ACME = {"symbol": "ACME"}


async def failure(executor, *call, **options):
    with pytest.raises(ToolError) as caught:
        await executor.call(*call, **options)
    return caught.value


async def test_throttling_is_waited_out(executor, vendor):
    vendor.statuses["free/ACME"] = [429, 429, 200]
    result = await executor.call("prices", ACME)
    assert result.rows["close"].to_pylist() == [10.5, 11.0]
    assert len(vendor.asked) == 3
    assert sum("429" in warning for warning in result.warnings) == 2
    assert not result.notes


async def test_a_vendor_that_says_how_long_to_wait_is_obeyed_within_reason(executor, vendor):
    await executor.call("prices", {"symbol": "WARM"})
    vendor.statuses = {"free/ACME": [429, 200], "free/LATER": [429]}
    vendor.headers["Retry-After"] = "1"
    started = time.monotonic()
    await executor.call("prices", ACME)
    assert time.monotonic() - started >= 1
    vendor.headers["Retry-After"] = "3600"
    assert (await failure(executor, "prices", {"symbol": "LATER"})).kind == "throttled"
    assert vendor.asked.count("free/LATER") == 1


@pytest.mark.parametrize(
    ("status", "kind", "tries"),
    [(429, "throttled", 4), (401, "unauthorised", 1), (502, "unavailable", 2), (404, "empty", 1)],
)
async def test_each_failure_has_its_own_name_and_a_bounded_number_of_tries(executor, vendor, status, kind, tries):
    vendor.statuses["free/ACME"] = [status]
    error = await failure(executor, "prices", ACME)
    assert (error.kind, len(vendor.asked)) == (kind, tries)
    assert "free" in str(error)
    assert "ACME" in str(error)


async def test_no_rows_is_empty_and_no_network_is_not(loopback_index, vendor, monkeypatch):
    vendor.rows["free/ACME"] = []
    with Executor(loopback_index) as executor:
        assert (await failure(executor, "prices", ACME)).kind == "empty"
    with socket.socket() as deaf, Executor(loopback_index) as executor:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("TEST_VENDOR", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        error = await failure(executor, "prices", ACME)
    assert error.kind == "unavailable"
    assert "Check the network" in str(error)


async def test_a_paywall_falls_back_names_the_provider_and_is_not_retried(executor, vendor, monkeypatch):
    monkeypatch.setenv("PAID_API_KEY", "first-secret")
    vendor.statuses["paid/ACME"] = [403, 200]
    for _ in range(2):
        result = await executor.call("either", ACME)
        assert result.provider == "free"
        assert "PAID_API_KEY" in result.notes[0]
        assert "from free instead" in result.notes[0]
    assert vendor.asked.count("paid/ACME") == 1
    monkeypatch.setenv("PAID_API_KEY", "better-secret")
    assert (await executor.call("either", ACME)).provider == "paid"


async def test_a_missing_key_is_named_and_nothing_is_sent(executor, vendor):
    error = await failure(executor, "paid", ACME)
    assert (error.kind, vendor.asked) == ("missing_key", [])
    assert "set PAID_API_KEY" in str(error)


async def test_a_key_is_in_no_message_row_or_file(executor, vendor, home, monkeypatch):
    monkeypatch.setenv("PAID_API_KEY", "very-secret")
    assert "apikey=***" in str(await failure(executor, "paid", {"symbol": "LEAK"}))
    vendor.rows["paid/ACME"] = [{"source": "https://vendor.example/?k=very-secret"}]
    assert (await executor.call("paid", ACME)).rows.to_pylist() == [{"source": "https://vendor.example/?k=***"}]
    files = [file for file in home.rglob("*") if file.is_file()]
    assert files
    assert not any(b"very-secret" in file.read_bytes() for file in files)


async def test_an_outage_is_not_reported_as_no_data_because_another_provider_has_none(executor, vendor, monkeypatch):
    monkeypatch.setenv("PAID_API_KEY", "some-secret")
    vendor.statuses = {"paid/ACME": [404], "free/ACME": [502]}
    error = await failure(executor, "either", ACME)
    assert error.kind == "unavailable"
    assert str(error).startswith("free is failing (HTTP 502)")


async def test_skipped_and_chosen_providers_are_respected(executor, vendor):
    assert (await executor.call("many", ACME, skip=["a", "b"])).provider == "c"
    vendor.statuses["c/NONE"] = [404]
    assert (await failure(executor, "many", {"symbol": "NONE"}, "c")).kind == "empty"
    assert vendor.asked == ["c/ACME", "c/NONE"]
    assert (await failure(executor, "prices", ACME, skip=["free"])).kind == "empty"
    assert "Use one of: free" in str(await failure(executor, "prices", ACME, "nobody"))


async def test_a_hanging_vendor_meets_a_deadline_and_the_next_call_works(executor, vendor, monkeypatch):
    await executor.call("prices", {"symbol": "WARM"})
    vendor.statuses["free/ACME"] = ["hang"]
    with monkeypatch.context() as patch:
        patch.setattr(quirks, "DEADLINE", 0.3)
        assert (await failure(executor, "prices", ACME)).kind == "timed_out"
    assert (await executor.call("prices", {"symbol": "NEXT"})).rows.num_rows == 2


async def test_a_worker_that_dies_fails_one_call_only(executor):
    assert (await failure(executor, "prices", {"symbol": "CRASH"})).kind == "unavailable"
    assert (await executor.call("prices", ACME)).rows.num_rows == 2


async def test_eight_tickers_at_once_are_bounded_and_duplicates_fetched_once(executor, vendor):
    vendor.delay = 0.05
    symbols = [f"T{number}" for number in range(8)]
    results = await asyncio.gather(*(executor.call("prices", {"symbol": symbol}) for symbol in symbols * 3))
    assert [result.arguments["symbol"] for result in results] == symbols * 3
    assert sorted(vendor.asked) == [f"free/{symbol}" for symbol in symbols]
    assert vendor.most_at_once <= 2


async def test_a_list_of_symbols_is_fanned_out_and_those_missing_are_named(executor, vendor):
    vendor.statuses["free/GONE"] = [404]
    result = await executor.call("prices", {"symbol": ["ACME", "GONE", "BOLT"]})
    assert result.rows["symbol"].to_pylist() == ["ACME", "ACME", "BOLT", "BOLT"]
    assert result.notes[0].startswith("Missing: GONE.")


async def test_the_gate_is_passed_for_each_request_to_a_vendor_and_not_for_the_cache(loopback_index, vendor):
    passed = []

    @asynccontextmanager
    async def gate(provider):
        before = len(vendor.asked)
        yield
        passed.append((provider, len(vendor.asked) - before))

    vendor.statuses["free/ACME"] = [429, 200]
    with Executor(loopback_index, gate=gate) as executor:
        await executor.call("prices", ACME)
        await executor.call("prices", ACME)
    assert passed == [("free", 1), ("free", 1)]
