"""A small model often puts a document's figures together wrongly, but seldom twice in the same way."""

from contextlib import suppress
from typing import Any

import numpy as np

from copilot.agents.planner import Planner
from copilot.errors import CopilotError
from copilot.plan import Subtask
from copilot.runtime.run import Run
from copilot.workflows.ahead import NoAgent, aside
from copilot.worksheet.evaluate import Work
from copilot.worksheet.parse import calls_in
from copilot.worksheet.values import Value

DOUBT = "The model wrote this formula twice, and the two did not give the same figure. Check it against the question."


async def doubts(run: Run, planner: Planner, first: Work) -> list[str]:
    """A formula over several cells is written a second time. The first stands either way."""
    cells = sum(name == "cell" for line in first.sheet.lines for name, _ in calls_in(line.formula))
    if not planner.context.menus or cells < 2 or not (figures := _figures(first)):
        return []
    with suppress(CopilotError):
        second, unseen = Work(await planner.afresh(), owns=run.owns), aside(run)
        for line in second.sheet.lines:
            await second.line(line, NoAgent(unseen, Subtask(id=line.number, question=line.text)))
        others = [number for numbers in _figures(second) for number in numbers]
        if all(np.isclose(np.c_[numbers], others, atol=0).any() for numbers in figures):
            return []
    return [DOUBT]


def _figures(work: Work) -> list[list[float]]:
    """Of each result, in each way that it is shown."""
    results: list[Any] = [work.results.get(line.number) for line in work.sheet.results]
    return [
        [*value.numbers, *(value.beside.numbers if value.beside else ())]
        for value in results
        if isinstance(value, Value) and value.unit not in ("text", "date")
    ]
