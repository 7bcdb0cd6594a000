"""Runs of a known shape and size on the sample market, for `benchmarks.speed`."""

import itertools
import re
import sys
import time
import tracemalloc
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Any
from unittest import mock

import pyarrow as pa

from copilot import Answer, Copilot
from copilot.models import PROFILES, Request, ScriptedModel
from copilot.testing import SCRIPT, instant_model
from tools_index.sample import prices
from tools_index.sample.companies import COMPANIES, LAST_DAY

# Each subtask's dependencies and model calls. Every level has a slow one, and no path has them all.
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


def plan_of(steps: list[tuple[str, list[int], str]]) -> dict[str, Any]:
    """The planner's reply, from each step's question, dependencies and keyword."""
    subtasks = [
        {"id": number, "question": question, "depends_on": needs, "keywords": [keyword]}
        for number, (question, needs, keyword) in enumerate(steps, 1)
    ]
    return {"companies": [], "subtasks": subtasks}


def gauge(number: int, attempt: int) -> list[dict[str, float]]:
    """Read the level of a gauge."""
    return [{"level": 100.0 * number + attempt}]


def _gauge_reader(request: Request) -> dict[str, Any]:
    """Calls the tool until the subtask has taken its number of turns, then reads the last table."""
    prompt = request.messages[-1][1]
    number, tables = int(re.findall(r"\d+", prompt)[-1]), re.findall(r"Called gauge: table (t\d+)", prompt)
    if len(tables) < GRAPH[number][1] - 1:
        call = {"action": "call", "tool": "gauge", "arguments": {"number": number, "attempt": len(tables)}}
        return {"actions": [call], "done": False}
    return {"actions": [{"action": "read", "table": tables[-1], "columns": ["level"]}], "done": True}


def uneven_graph(home: Path, latency: float) -> tuple[float, float, float]:
    """Seconds of a whole warm run, of its longest chain of model calls, and of a scheduler that works in waves."""
    plan = plan_of([(f"Read gauge {number}", needs, "gauge level") for number, (needs, _) in GRAPH.items()])
    model = instant_model(latency, planner=plan, agent=_gauge_reader)
    with Copilot(home=home, sample=True, model=model, extra_tools=[gauge]) as copilot:
        answered(copilot.ask("Read the gauges"))
        began = time.perf_counter()
        answer = answered(copilot.ask("Read the gauges"))
        seconds = time.perf_counter() - began
    ends: dict[int, int] = {}
    for number, (needs, turns) in GRAPH.items():
        ends[number] = max((ends[need] for need in needs), default=0) + turns
    if answer.usage.model_calls != 2 + sum(turns for _, turns in GRAPH.values()):
        sys.exit(f"The run made {answer.usage.model_calls} model calls, so it is not the graph that was meant.")
    waves = sum(max(GRAPH[number][1] for number in range(first, first + 4)) for first in (1, 5, 9))
    # The planner comes before and the writer after.
    return seconds, (max(ends.values()) + 2) * latency, (waves + 2) * latency


@contextmanager
def many_rows(home: Path, count: int) -> Iterator[Ask]:
    """A volatility over so many daily prices."""
    days = [LAST_DAY - timedelta(days=back) for back in reversed(range(count))]
    bars = [bar | {"date": day} for day, bar in zip(days, itertools.cycle(prices.bars("ZPHM")), strict=False)]
    question = f"What was the volatility of ZPHM from {days[0]} to {LAST_DAY}?"

    def ask() -> Answer:
        answer = answered(copilot.ask(question))
        assert max(len(table.rows) for table in answer._tables.values()) == count
        return answer

    with (
        mock.patch.object(prices, "bars", lambda symbol: bars),
        Copilot(home=home, sample=True, model=instant_model()) as copilot,
    ):
        yield ask


@contextmanager
def many_subtasks(home: Path, count: int) -> Iterator[Ask]:
    """So many look-ups, of which no two are alike."""
    cases = itertools.product(range(2025, 2020, -1), ["revenue", "total assets"], COMPANIES)
    steps = [(f"What was the {measure} of {symbol} in FY{year}?", [], measure) for year, measure, symbol in cases]
    profile = replace(PROFILES["large"], max_subtasks=count)
    model = ScriptedModel(SCRIPT | {"planner": plan_of(steps[:count])}, profile=profile)

    def ask() -> Answer:
        answer = answered(copilot.ask("Survey the field"))
        assert len(answer.subtasks) == count
        return answer

    with Copilot(home=home, sample=True, model=model) as copilot:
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
