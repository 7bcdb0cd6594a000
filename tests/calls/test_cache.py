import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from tests.support.vendor import ROWS, tool
from tools_index.calls import Executor, quirks
from tools_index.calls.cache import Cache
from tools_index.spec import ToolError

ACME = {"symbol": "ACME"}


async def test_a_reply_is_fetched_once_and_keeps_its_time_of_fetching(loopback_index, executor, vendor):
    first = await executor.call("prices", ACME)
    with Executor(loopback_index) as later:
        second = await later.call("prices", ACME)
    assert (first.cached, second.cached, len(vendor.asked)) == (False, True, 1)
    assert (second.rows, second.fetched_at) == (first.rows, first.fetched_at)


async def test_a_reply_that_another_thread_caches_just_after_a_miss_is_not_fetched_again(executor, vendor, monkeypatch):
    def overtaken(*arguments):
        monkeypatch.setattr(Cache, "get", get)
        missed = get(*arguments)
        with ThreadPoolExecutor(1) as thread:
            thread.submit(asyncio.run, executor.call("prices", ACME)).result()
        return missed

    get = Cache.get
    monkeypatch.setattr(Cache, "get", overtaken)
    assert (await executor.call("prices", ACME)).rows.num_rows == 2
    assert vendor.asked == ["free/ACME"]


async def test_refresh_fetches_anew_and_renews_the_cache(loopback_index, executor, vendor):
    await executor.call("prices", ACME)
    vendor.rows["free/ACME"] = [{"close": 99}]
    with Executor(loopback_index, refresh=True) as fresh:
        assert not (await fresh.call("prices", ACME)).cached
    assert (await executor.call("prices", ACME)).rows.to_pylist() == [{"close": 99}]
    assert len(vendor.asked) == 2


async def test_quotes_expire_long_before_statements(loopback_index, executor, monkeypatch):
    names = ["equity.price.quote", "equity.fundamental.income"]
    loopback_index.tools += [tool(name, "free") for name in names]
    for name in names:
        await executor.call(name, ACME)
    an_hour_later = {tools: lifetime - timedelta(hours=1) for tools, lifetime in quirks.LIFETIMES.items()}
    monkeypatch.setattr(quirks, "LIFETIMES", an_hour_later)
    assert [(await executor.call(name, ACME)).cached for name in names] == [False, True]


async def test_a_failure_is_not_cached(executor, vendor):
    vendor.statuses["free/ACME"] = [404, 200]
    with pytest.raises(ToolError):
        await executor.call("prices", ACME)
    assert (await executor.call("prices", ACME)).rows.num_rows == 2


async def test_a_damaged_file_is_fetched_again(executor, home):
    first = await executor.call("prices", ACME)
    [file] = home.rglob("*.parquet")
    file.write_bytes(file.read_bytes()[:100])
    second = await executor.call("prices", ACME)
    assert (second.cached, second.rows) == (False, first.rows)


async def test_a_full_disk_costs_the_cache_and_not_the_answer(executor, home, monkeypatch):
    def no_space(table, file, **options):
        file.write_bytes(b"half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("pyarrow.parquet.write_table", no_space)
    assert (await executor.call("prices", ACME)).rows.num_rows == 2
    assert not [*home.rglob("*.parquet"), *home.rglob("*.draft")]


async def test_recorded_and_live_data_never_meet(loopback_index, executor, vendor, tmp_path):
    (tmp_path / "body.json").write_text('[{"close": 1.0}]')
    entry = {"host": vendor.url.removeprefix("http://"), "path": "/free/ACME", "body": "body.json"}
    (tmp_path / "manifest.json").write_text(json.dumps({"version": 1, "entries": [entry]}))
    await executor.call("prices", ACME)
    with Executor(loopback_index, recordings=tmp_path) as replaying:
        assert (await replaying.call("prices", ACME)).rows.to_pylist() == [{"close": 1.0}]
        with pytest.raises(ToolError, match="no data"):
            await replaying.call("prices", {"symbol": "BOLT"})
    assert (await executor.call("prices", ACME)).rows.num_rows == len(ROWS)
    assert vendor.asked == ["free/ACME"]


@pytest.mark.parametrize(
    ("manifest", "cause"),
    [
        (None, "Cannot read"),
        ("{", "cannot be used"),
        ("[]", "not a manifest"),
        ('{"version": 2, "entries": []}', "version 2"),
        ('{"entries": [{"host": "a.example"}]}', "lacks a host or a path"),
        ('{"entries": [{"host": "a.example", "path": "/", "body": "../other"}]}', "not a file in that folder"),
    ],
)
def test_an_unusable_recordings_folder_is_refused_at_once(loopback_index, tmp_path, manifest, cause):
    if manifest:
        (tmp_path / "manifest.json").write_text(manifest)
    with pytest.raises(ToolError, match=cause):
        Executor(loopback_index, recordings=tmp_path)
