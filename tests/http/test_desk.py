"""A live run, apart from the routes."""

import asyncio
from contextlib import suppress

from copilot.frontends.http.desk import LiveRun


async def test_a_stop_counts_though_it_comes_just_as_a_wait_for_news_times_out():
    async def events():
        with suppress(TimeoutError):
            async with asyncio.timeout(0):
                asyncio.get_running_loop().call_soon(run.cancel)
                await asyncio.Event().wait()
        yield "it went on"

    run = LiveRun("started", events())
    await run.wait()
    assert run.task.cancelled() and run.events == ["started"]
