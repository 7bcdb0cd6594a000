"""The scheduler. Each subtask starts the moment its own dependencies end."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence

from copilot.errors import CopilotError, cuts_short
from copilot.events import SubtaskFinished, SubtasksAdded, SubtaskStarted
from copilot.plan import Outcome, Subtask
from copilot.runtime.run import Run
from tools_index.spec import ToolError

Solver = Callable[[Run, Subtask, list[Outcome]], Awaitable[Outcome]]
AT_ONCE = 16  # vendors and models have tighter limits of their own

log = logging.getLogger(__name__)


class Graph:
    """Works on `run.subtasks` and `run.outcomes`, and skips whatever has an outcome."""

    def __init__(self, run: Run, solve: Solver) -> None:
        self._run = run
        self._solve = solve
        self._ended: dict[int, asyncio.Event] = defaultdict(asyncio.Event)
        self._tasks: dict[int, asyncio.Task[None]] = {}
        self._slots = asyncio.Semaphore(AT_ONCE)

    def extend(self, subtasks: Sequence[Subtask]) -> None:
        """A subtask may depend only on those before it, so the graph can hold no cycle."""
        for subtask in subtasks:
            if subtask.id in self._run.subtasks or any(d not in self._run.subtasks for d in subtask.depends_on):
                raise ValueError(f"subtask {subtask.id} repeats an id, or depends on one that does not precede it")
            self._run.subtasks[subtask.id] = subtask
        self._run.emit(SubtasksAdded(subtasks=list(subtasks)))

    async def finish(self) -> None:
        """Returns when every subtask has an outcome. Those that the budget cut off have a gap that says so."""
        self._launch(list(self._run.subtasks.values()))
        try:
            async with asyncio.timeout(self._run.budget.seconds_left):
                await asyncio.gather(*self._tasks.values())
        except TimeoutError:
            for subtask in list(self._run.subtasks.values()):
                if subtask.id not in self._run.outcomes:
                    self._record(_failure(subtask, "the run reached its time limit (--timeout)", interrupted=True))
        finally:
            for task in self._tasks.values():
                task.cancel()
            await asyncio.gather(*self._tasks.values(), return_exceptions=True)

    def _launch(self, subtasks: Sequence[Subtask]) -> None:
        for subtask in subtasks:
            if subtask.id in self._run.outcomes:
                self._ended[subtask.id].set()
            elif subtask.id not in self._tasks:
                self._tasks[subtask.id] = asyncio.create_task(self._work(subtask))

    async def _work(self, subtask: Subtask) -> None:
        for dependency in subtask.depends_on:
            await self._ended[dependency].wait()
        async with self._slots:
            outcome = await self._attempt(subtask)
        self._record(outcome)

    async def _attempt(self, subtask: Subtask) -> Outcome:
        try:
            self._run.budget.check()
            self._run.emit(SubtaskStarted(subtask=subtask.id))
            return await self._solve(self._run, subtask, [self._run.outcomes[d] for d in subtask.depends_on])
        except (CopilotError, ToolError) as error:
            return _failure(subtask, str(error), interrupted=cuts_short(error))
        except Exception as error:
            # One subtask's fault must not cost the user the others' work.
            log.debug("subtask %d broke off", subtask.id, exc_info=True)
            return _failure(subtask, f"an internal error ({type(error).__name__}: {error})")

    def _record(self, outcome: Outcome) -> None:
        self._run.outcomes[outcome.subtask] = outcome
        self._run.emit(SubtaskFinished(outcome=outcome))
        self._ended[outcome.subtask].set()


def _failure(subtask: Subtask, cause: str, *, interrupted: bool = False) -> Outcome:
    gap = f"“{subtask.question}” was not answered: {cause.rstrip('.')}."
    return Outcome(subtask=subtask.id, gaps=[gap], interrupted=interrupted)
