"""A small model often puts figures together wrongly, but seldom twice in the same way."""

import ast
from contextlib import suppress
from typing import Any

import numpy as np

from copilot.agents.planner import Planner
from copilot.errors import CopilotError
from copilot.plan import Subtask
from copilot.runtime.run import Run
from copilot.workflows.ahead import NoAgent, aside
from copilot.worksheet.evaluate import Work
from copilot.worksheet.lint import needs_an_agent
from copilot.worksheet.parse import Sheet
from copilot.worksheet.values import Value

STEPS = (ast.Call, ast.BinOp, ast.Compare)
DOUBT = "The model wrote this formula twice, and the two did not give the same figure. Check it against the question."


async def doubts(run: Run, planner: Planner, first: Work) -> list[str]:
    """A worksheet that calculates is written a second time. The first stands either way."""
    if not _calculates(first.sheet) or not (await run.services.models.planner()).profile.writes_twice:
        return []
    if not (figures := _figures(first)):
        return []
    with suppress(CopilotError):
        second, unseen = Work(await planner.afresh(), list(first.pins), owns=run.owns), aside(run)
        if second.sheet.text == first.sheet.text:
            return []
        for line in second.sheet.lines:
            await second.line(line, NoAgent(unseen, Subtask(id=line.number, question=line.text)))
        others = np.array([number for numbers in _figures(second) for number in numbers], np.float32)  # rounded
        if all(np.isin(np.array(numbers, np.float32), others).any() for numbers in figures):
            return []
    return [DOUBT]


def _calculates(sheet: Sheet) -> bool:
    """More than look-ups, and nothing that a second try would need an agent for."""
    steps = [sum(isinstance(node, STEPS) for node in ast.walk(line.formula)) for line in sheet.lines]
    return not needs_an_agent(sheet) and (max(steps, default=0) > 1 or any(line.uses for line in sheet.lines))


def _figures(work: Work) -> list[list[float]]:
    """Of each result, in each way that it is shown."""
    results: list[Any] = [work.results.get(line.number) for line in work.sheet.results]
    return [
        [*value.numbers, *(value.beside.numbers if value.beside else ())]
        for value in results
        if isinstance(value, Value) and value.unit not in ("text", "date")
    ]
