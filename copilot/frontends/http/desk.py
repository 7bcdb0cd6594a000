"""The runs of one server. A run belongs to no connection, so a page can be reloaded while it goes on."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import ExitStack, aclosing
from dataclasses import dataclass
from typing import Any

from fastapi import HTTPException

from copilot.answer import Answer, Workflow
from copilot.api import Chat, Copilot
from copilot.errors import UsageError
from copilot.events import Event, ModelReplied, RunFinished, RunStarted
from copilot.frontends.http.uploads import Uploads
from copilot.runs.export.charts import pictures
from copilot.runs.store import SavedRun, Store

RECENT_RUNS = 64  # ended runs that stay in memory, each with its conversation
MAX_TURNS = 50


def public(event: Event) -> Event | None:
    """Without prompts, which are large, and without the server's options, which name its files and its model's URL."""
    if isinstance(event, RunStarted):
        return event.model_copy(update={"options": {}})
    return None if isinstance(event, ModelReplied) else event


@dataclass
class Conversation:
    chat: Chat
    turns: int = 0


class LiveRun:
    """Keeps a run's events, so that any number of listeners hear them all, however late or slow they are."""

    def __init__(self, started: RunStarted, rest: AsyncGenerator[Event], conversation: Conversation | None) -> None:
        self.started = started
        self.conversation = conversation
        self.answer: Answer | None = None
        self._events: list[Event] = [public(started) or started]
        self._news = asyncio.Event()
        self._rest = rest
        self.task = asyncio.create_task(self._collect())
        self.task.add_done_callback(lambda _: self._news.set())

    async def _collect(self) -> None:
        async with aclosing(self._rest):
            async for event in self._rest:
                if isinstance(event, RunFinished):
                    self.answer = event.answer
                if shown := public(event):
                    self._events.append(shown)
                    self._news.set()

    async def events(self) -> AsyncIterator[Event]:
        heard = 0
        while heard < len(self._events) or not self.task.done():
            if heard < len(self._events):
                yield self._events[heard]
                heard += 1
            else:
                self._news.clear()
                await self._news.wait()

    async def wait(self) -> None:
        await asyncio.wait([self.task])

    def cancel(self) -> None:
        # A second cancellation would cut short the tidying up after the first.
        if not (self.answer or self.task.cancelling()):
            self.task.cancel()

    async def stop(self) -> None:
        self.cancel()
        await self.wait()


class Desk:
    def __init__(self, copilot: Copilot, max_runs: int) -> None:
        if max_runs < 1:
            raise UsageError("--max-runs must be at least 1.")
        self.settings = copilot._settings
        self.max_runs = max_runs
        self.store = Store(self.settings.home)
        self.uploads = Uploads(self.settings)
        self._copilot = copilot
        self._running: dict[str, LiveRun] = {}
        self._recent: dict[str, LiveRun] = {}
        self._admission = asyncio.Lock()

    async def start(
        self,
        question: str,
        *,
        workflow: Workflow = "ask",
        follows: str | None = None,
        files: Sequence[str] = (),
        **options: Any,
    ) -> LiveRun:
        async with self._admission:
            if len(self._running) >= self.max_runs:
                busy = f"The server is at its limit of runs at once ({self.max_runs})."
                raise HTTPException(429, f"{busy} Wait for one, stop one, or raise --max-runs.", {"Retry-After": "5"})
            if follows and workflow != "ask":
                raise UsageError(f"Only a question can follow an earlier run. Start the {workflow} without `follows`.")
            conversation = self._conversation(follows) if workflow == "ask" else None
            with ExitStack() as held:
                tables, documents = held.enter_context(self.uploads.lent(files))
                options |= {"data": [*self.settings.data, *tables] if tables else None, "docs": documents}
                if conversation:
                    events = conversation.chat.stream(question, **options)
                else:
                    events = self._copilot.stream(question, workflow=workflow, **options)
                started = await anext(events)
                assert isinstance(started, RunStarted)
                run = self._running[started.run_id] = LiveRun(started, events, conversation)
                release = held.pop_all()
            if conversation:
                conversation.turns += 1
            run.task.add_done_callback(lambda _: self._retire(run, release))
            await asyncio.sleep(0)  # a task that is cancelled before it begins would leave the stream open
            return run

    def live(self, run_id: str) -> LiveRun | None:
        return self._running.get(run_id) or self._recent.get(run_id)

    async def saved(self, run_id: str) -> SavedRun:
        try:
            return await asyncio.to_thread(self.store.load, run_id)
        except UsageError as error:
            raise HTTPException(404, str(error)) from None

    async def is_running(self, run_id: str) -> bool:
        """Here, or in another process such as a terminal's."""
        if run_id in self._running:
            return True
        newest = await asyncio.to_thread(self.store.list, RECENT_RUNS)
        return any(run.run_id == run_id and run.status == "running" for run in newest)

    def pictures(self, answer: Answer) -> dict[str, bytes]:
        return pictures(answer, self.store.folder / answer.run_id)

    def can_follow(self, run_id: str) -> bool:
        run = self.live(run_id)
        return bool(run and run.conversation and run.conversation.turns < MAX_TURNS)

    async def stop_all(self) -> None:
        await asyncio.gather(*(run.stop() for run in self._running.values()))

    def _conversation(self, follows: str | None) -> Conversation:
        if not follows:
            return Conversation(self._copilot.chat())
        earlier = self.live(follows)
        if not (earlier and earlier.conversation and self.can_follow(follows)):
            raise HTTPException(
                410,
                f"That conversation is over: the server remembers its last {RECENT_RUNS} runs, and {MAX_TURNS} "
                "questions in one conversation. Ask anew, with the company's name.",
            )
        if any(run.conversation is earlier.conversation for run in self._running.values()):
            raise HTTPException(409, "A question of that conversation is still running. Wait for it, or stop it.")
        return earlier.conversation

    def _retire(self, run: LiveRun, files: ExitStack) -> None:
        self._recent[run.started.run_id] = self._running.pop(run.started.run_id)
        if len(self._recent) > RECENT_RUNS:
            del self._recent[next(iter(self._recent))]
        files.close()
