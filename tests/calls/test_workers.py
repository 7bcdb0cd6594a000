import asyncio
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from tests.support.vendor import wait_until
from tools_index.calls import Executor, pool
from tools_index.spec import ToolError

ACME = {"symbol": "ACME"}
HANGING_PROGRAM = """
import asyncio, sys
from pathlib import Path
from tests.support.vendor import Index, tool
from tools_index.calls import Executor
executor = Executor(Index(Path(sys.argv[1]), [tool("prices", "free")]), refresh=True)
asyncio.run(executor.call("prices", {"symbol": "ACME"}))
"""


def running(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.fixture
def workers():
    """Gives the children that were started since the test began."""
    before = set(psutil.Process().children())
    return lambda: [child for child in psutil.Process().children() if child not in before and running(child)]


def test_one_executor_serves_successive_event_loops_and_threads_with_one_worker(executor, vendor, workers):
    asyncio.run(executor.call("prices", {"symbol": "FIRST"}))
    vendor.delay = 0.2
    with ThreadPoolExecutor(4) as threads:
        results = list(threads.map(lambda _: asyncio.run(executor.call("prices", ACME)), range(4)))
    assert [result.rows.num_rows for result in results] == [2] * 4
    assert vendor.asked == ["free/FIRST", "free/ACME"]
    assert len(workers()) == 1


async def test_cancelling_a_call_ends_its_worker_but_not_the_same_call_by_another(executor, vendor, workers):
    vendor.statuses["free/ACME"] = ["hang", 200]
    first, second = (asyncio.create_task(executor.call("prices", ACME)) for _ in range(2))
    await asyncio.to_thread(wait_until, lambda: vendor.asked)
    [stuck] = workers()
    first.cancel()
    assert (await second).rows.num_rows == 2
    assert first.cancelled()
    assert not running(stuck)


async def test_closing_ends_calls_under_way_and_all_workers(executor, vendor, workers):
    vendor.statuses["free/ACME"] = ["hang"]
    executor.warm(["a"])
    call = asyncio.create_task(executor.call("prices", ACME))
    await asyncio.to_thread(wait_until, lambda: vendor.asked)
    assert len(workers()) == 2
    executor.close()
    executor.close()
    assert not workers()
    with pytest.raises(ToolError):
        await call
    with pytest.raises(ToolError, match="closed"):
        await executor.call("prices", ACME)


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_busy_worker_ends_with_its_parent_and_leaves_no_scratch_folder(vendor, home, stop):
    vendor.statuses["free/ACME"] = ["hang"]
    command = [sys.executable, "-c", HANGING_PROGRAM, home]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as parent:
        try:
            wait_until(lambda: vendor.asked)
            [worker] = psutil.Process(parent.pid).children()
            assert list(home.rglob("scratch-*"))
            parent.send_signal(stop)
            wait_until(lambda: not running(worker) and parent.poll() is not None)
        finally:
            parent.kill()
    assert not list(home.rglob("scratch-*"))


async def test_workers_are_bounded_and_idle_ones_end(executor, workers, monkeypatch):
    results = await asyncio.gather(*(executor.call("many", ACME, provider) for provider in "abcdef"))
    assert [result.provider for result in results] == list("abcdef")
    assert len(workers()) == pool.MOST_WORKERS
    monkeypatch.setattr(pool, "IDLE_SECONDS", 0.1)
    await executor.call("prices", ACME)
    wait_until(lambda: not workers())


async def test_a_slow_call_does_not_hold_up_the_next_for_the_same_provider(executor, vendor, monkeypatch):
    monkeypatch.setattr(pool, "PATIENCE", 0.1)
    vendor.statuses["free/SLOW"] = ["hang"]
    slow = asyncio.create_task(executor.call("prices", {"symbol": "SLOW"}))
    await asyncio.to_thread(wait_until, lambda: vendor.asked)
    assert (await executor.call("prices", ACME)).rows.num_rows == 2
    assert not slow.done()
    slow.cancel()


async def test_a_warmed_worker_is_the_one_that_answers(executor, workers):
    executor.warm(["free", "free"])
    [warmed] = workers()
    await executor.call("prices", ACME)
    assert workers() == [warmed]


async def test_a_python_that_cannot_start_is_named(loopback_index, tmp_path):
    loopback_index.openbb_python = str(tmp_path / "gone")
    with Executor(loopback_index) as executor, pytest.raises(ToolError, match=r"Could not start .*gone"):
        executor.warm(["free"])
        await executor.call("prices", ACME)
