"""Fetching for a line as soon as the planner has written it, so that its data is cached when the worksheet is whole."""

import asyncio
from contextlib import suppress

from copilot.errors import CopilotError
from copilot.plan import Subtask
from copilot.runtime.run import Run
from copilot.workflows.feed import LiveFeed
from copilot.worksheet.evaluate import Work
from copilot.worksheet.faults import Missing
from copilot.worksheet.feed import Need, Pin
from copilot.worksheet.lint import checked
from copilot.worksheet.parse import Sheet
from tools_index.spec import Match, ToolError


class NoAgent(LiveFeed):
    async def _ask(self, need: Need, matches: list[Match]) -> Pin | None:
        raise Missing("")


def aside(run: Run) -> Run:
    """For work of which the run keeps nothing."""
    return Run(run.started, run.settings, run.services, run.budget, lambda _: None)


class Ahead:
    """Takes the planner's reply piece by piece. The run keeps nothing of this work, since the plan may yet change."""

    def __init__(self, run: Run) -> None:
        self._run = aside(run)
        self._work, self._text = Work(Sheet([])), ""
        self._lines: dict[int, asyncio.Task[None]] = {}
        self._warming = asyncio.create_task(self._warm_up())

    def __call__(self, piece: str) -> None:
        self._text += piece
        if "\n" not in piece or self._run.settings.refresh or self._run.settings.docs:
            return
        with suppress(CopilotError):
            self._work.sheet = checked(self._text.rpartition("\n")[0])
            for line in self._work.sheet.lines[len(self._lines) :]:
                self._lines[line.number] = asyncio.create_task(self._fetch(line.number))

    async def _warm_up(self) -> None:
        """The index and the list of companies. A question on documents may need neither."""
        if self._run.settings.docs:
            return
        services = self._run.services
        with suppress(ToolError):
            await asyncio.gather(asyncio.to_thread((await services.index()).rank, ["price"], 1), services.directory())

    async def _fetch(self, number: int) -> None:
        line = self._work.sheet.line(number)
        await asyncio.gather(*(self._lines[used] for used in line.uses.values()))
        with suppress(Exception):  # the line's real turn reports it
            await self._work.line(line, NoAgent(self._run, Subtask(id=number, question=line.text)))

    def close(self) -> None:
        for task in [self._warming, *self._lines.values()]:
            task.cancel()
