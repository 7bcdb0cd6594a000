"""Runs of a known shape and size on the sample market, for `benchmarks.speed`."""

import asyncio
import itertools
import sys
import time
import tracemalloc
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import timedelta
from pathlib import Path
from unittest import mock

import pyarrow as pa

from copilot import Answer, Copilot
from copilot.testing import instant_model
from tools_index.sample import prices
from tools_index.sample.companies import COMPANIES, LAST_DAY

# Each subtask's dependencies, and how long its call takes. Every level has a slow one, and no path has them all.
GRAPH = {
    1: ([], 5), 2: ([], 2), 3: ([], 2), 4: ([], 3),
    5: ([1], 2), 6: ([2], 5), 7: ([3], 2), 8: ([3, 4], 3),
    9: ([5], 2), 10: ([6], 2), 11: ([7], 5), 12: ([7, 8], 3),
}  # fmt: skip
Ask = Callable[[], Answer]


def answered(answer: Answer) -> Answer:
    if answer.status != "answered":
        sys.exit(f"“{answer.question}” was not answered, so its cost means nothing: {answer.gaps}")
    return answer


def uneven_graph(home: Path, latency: float) -> tuple[float, float, float]:
    """Seconds of a whole warm run, of its longest chain of calls, and of a scheduler that works in waves."""

    async def gauge(number: int) -> list[dict[str, float]]:
        """Read the level of a gauge."""
        await asyncio.sleep(GRAPH[number][1] * latency)
        return [{"level": 100.0 * number}]

    lines = []
    for number, (needs, _) in GRAPH.items():
        lines.append(f'pin("gauge {number}", tool="gauge", arguments={{"number": {number}}}, column="level")')
        lines.append(" + ".join([f'g{number} = find("gauge {number}")', *(f"g{need}" for need in needs)]))
    with Copilot(home=home, sample=True, model=instant_model(), extra_tools=[gauge]) as copilot:
        answered(copilot.calc('market_cap("ZPHM")'))
        began = time.perf_counter()
        answered(copilot.calc("\n".join(lines)))
        seconds = time.perf_counter() - began
    ends: dict[int, int] = {}
    for number, (needs, turns) in GRAPH.items():
        ends[number] = max((ends[need] for need in needs), default=0) + turns
    waves = sum(max(GRAPH[number][1] for number in range(first, first + 4)) for first in (1, 5, 9))
    return seconds, max(ends.values()) * latency, waves * latency


@contextmanager
def many_rows(home: Path, count: int) -> Iterator[Ask]:
    """A volatility over so many daily prices."""
    days = [LAST_DAY - timedelta(days=back) for back in reversed(range(count))]
    bars = [bar | {"date": day} for day, bar in zip(days, itertools.cycle(prices.bars("ZPHM")), strict=False)]
    worksheet = f'volatility("ZPHM", "{days[0]}..{LAST_DAY}")'

    def ask() -> Answer:
        answer = answered(copilot.calc(worksheet))
        assert max(len(table.rows) for table in answer._tables.values()) == count
        return answer

    with (
        mock.patch.object(prices, "bars", lambda symbol: bars),
        Copilot(home=home, sample=True) as copilot,
    ):
        yield ask


@contextmanager
def many_subtasks(home: Path, count: int) -> Iterator[Ask]:
    """So many look-ups, of which no two are alike."""
    cases = itertools.product(range(2025, 2020, -1), ["revenue", "total_assets"], COMPANIES)
    lines = [f'{measure}("{symbol}", "{year}")' for year, measure, symbol in cases][:count]

    def ask() -> Answer:
        answer = answered(copilot.calc("\n".join(lines)))
        assert len(answer.subtasks) == count
        return answer

    with Copilot(home=home, sample=True) as copilot:
        yield ask


def cost(case: Callable[[Path, int], AbstractContextManager[Ask]], home: Path, count: int) -> tuple[float, int]:
    """A warm run's CPU seconds, at best of three; and its peak of Python's memory, plus the tables that it keeps."""
    with case(home, count) as ask:
        ask()
        times = []
        for _ in range(3):
            began = time.process_time()
            ask()
            times.append(time.process_time() - began)
        before = pa.total_allocated_bytes()
        tracemalloc.start()
        _kept = ask()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return min(times), peak + max(0, pa.total_allocated_bytes() - before)
