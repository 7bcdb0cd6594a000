"""The runs of one server. A run belongs to no connection, so a page can be reloaded while it goes on."""

import asyncio
import logging
from collections.abc import AsyncGenerator, AsyncIterator, Iterator, Sequence
from contextlib import ExitStack, aclosing, contextmanager
from typing import Any

from fastapi import HTTPException

from copilot import engine
from copilot.answer import Answer, Workflow
from copilot.api import Copilot
from copilot.errors import UsageError
from copilot.events import Event, ModelReplied, Notice, RunFinished, RunStarted
from copilot.frontends.http.conversations import Conversations
from copilot.frontends.http.uploads import Uploads, ids_in
from copilot.frontends.http.wording import for_the_page
from copilot.runs.export.charts import pictures
from copilot.runs.store import SavedRun, Store, material_of
from copilot.settings import FREE_OPTIONS, PER_RUN, stored_options

RECENT_RUNS = 4  # ended runs that stay in memory, since one that could not be saved is nowhere else

log = logging.getLogger(__name__)


class LiveRun:
    """Keeps a run's events, so that any number of listeners hear them all, however late or slow they are."""

    def __init__(self, started: RunStarted, rest: AsyncGenerator[Event]) -> None:
        self.started = started
        self.answer: Answer | None = None
        self.events: list[Event] = [started]
        self._news = asyncio.Event()
        self._stopped = False  # not `task.cancelling()`, which a timeout inside the run sets too
        self.task = asyncio.create_task(self._collect(rest))
        self.task.add_done_callback(lambda _: self._news.set())

    async def _collect(self, rest: AsyncGenerator[Event]) -> None:
        async with aclosing(rest):
            async for event in rest:
                if isinstance(event, RunFinished):
                    self.answer = event.answer
                if not isinstance(event, ModelReplied):
                    self.events.append(event)
                    self._news.set()

    async def listen(self) -> AsyncIterator[Event]:
        heard = 0
        while heard < len(self.events) or not self.task.done():
            if heard < len(self.events):
                yield self.events[heard]
                heard += 1
            else:
                self._news.clear()
                await self._news.wait()

    async def wait(self) -> None:
        await asyncio.wait([self.task])

    def cancel(self) -> None:
        # A second cancellation would cut short the tidying up after the first.
        if not (self.answer or self._stopped):
            self._stopped = True
            self.task.cancel()

    async def stop(self) -> None:
        self.cancel()
        await self.wait()


def final_answer(run: LiveRun | SavedRun) -> Answer | None:
    """A run that was resumed has stored the answer with which it broke off, which no longer counts."""
    last = next(event for event in reversed(run.events) if not isinstance(event, Notice))
    return last.answer if isinstance(last, RunFinished) else None


def is_unfinished(run: LiveRun | SavedRun) -> bool:
    answer = final_answer(run)
    return not answer or bool(answer.error) or answer.interrupted


class Desk:
    def __init__(self, copilot: Copilot, max_runs: int) -> None:
        if max_runs < 1:
            raise UsageError("--max-runs must be at least 1.")
        self.copilot = copilot
        self.settings = copilot._settings
        self.max_runs = max_runs
        self.store = Store(self.settings.home)
        self.uploads = Uploads(self.settings.home)
        self.conversations = Conversations(self.store)
        self.progress: dict[str, tuple[int, int | None]] = {}  # of downloads and builds, by their labels
        self._running: dict[str, LiveRun] = {}
        self._recent: dict[str, LiveRun] = {}
        self._places = 0  # that are taken, also by runs that have no id yet

    async def start(
        self,
        question: str,
        *,
        workflow: Workflow = "ask",
        follows: str | None = None,
        files: Sequence[str] | None = None,
        **options: Any,
    ) -> LiveRun:
        """Without `files`, a follow-up has those of the turn that it follows."""
        if follows and workflow not in ("ask", "calc"):
            raise UsageError(
                f"Only a question or a worksheet can follow a run. Start the {workflow} without `follows`."
            )
        if follows:
            earlier = await self._followed(follows)
            files = self.files_of(earlier) if files is None else files
            options["follows"] = earlier.started.run_id
        with ExitStack() as held:
            tables, documents = held.enter_context(self.uploads.lent(files or ()))
            options |= {"data": [*self.settings.data, *tables], "docs": documents or self.settings.docs}
            if workflow == "ask":  # as a chat, so that the planner may ask back
                return await self.begin(self.copilot.chat().stream(question, **options), held)
            return await self.begin(self.copilot.stream(question, workflow=workflow, **options), held)

    async def resume(self, run_id: str) -> LiveRun:
        """With the server's own models and workers, and so only under the settings that the run began with."""
        saved = await self.saved(run_id)
        started, stored = saved.started, stored_options(saved.started.options)
        if self.is_running(started.run_id) or not is_unfinished(saved):
            raise HTTPException(409, "There is nothing to resume: this run is going on, or it has finished.")
        with ExitStack() as held:
            held.enter_context(self.uploads.lent(self.files_of(saved)))
            settings = self.settings.changed(**{name: stored[name] for name in stored.keys() & PER_RUN - FREE_OPTIONS})
            now = engine.shaping_options(settings)
            if any(now.get(name) != value for name, value in stored.items()):
                raise HTTPException(
                    409, "This run began with another model, market or day than the server has. Ask again."
                )
            job = engine.Job(started.workflow, started.question, settings, started.arguments, resumed=saved)
            return await self.begin(engine.stream(self.copilot._services, job), held)

    async def find(self, run_id: str) -> LiveRun | SavedRun:
        recent = self._recent.get(run_id)
        # One that was left unfinished may have been resumed in a terminal since.
        if recent and is_unfinished(recent) and await asyncio.to_thread(self.store.has, run_id):
            recent = None
        return self._running.get(run_id) or recent or await self.saved(run_id)

    async def saved(self, run_id: str) -> SavedRun:
        if (live := self._running.get(run_id)) and live.answer:
            await live.wait()  # it is only closing its files
        try:
            return await asyncio.to_thread(self.store.load, run_id)
        except UsageError:
            raise HTTPException(404, "There is no such run. It may have been deleted.") from None

    def is_running(self, run_id: str) -> bool:
        """Here, or in another process such as a terminal's."""
        return run_id in self._running or self.store.is_running(run_id)

    async def stop(self, run_id: str) -> None:
        if run := self._running.get(run_id):
            await run.stop()
        if self.is_running(run_id):
            raise HTTPException(409, "Another process is working on this run. Stop it where it was started.")

    async def stop_all(self) -> None:
        await asyncio.gather(*(run.stop() for run in self._running.values()))

    async def delete(self, run_id: str) -> None:
        """The whole conversation, and the attached files that no other run, saved worksheet or watch has."""
        turns = (await asyncio.to_thread(self.conversations.holding, run_id)).turns
        for turn in turns:
            await self.stop(turn.run_id)
        for turn in reversed(turns):
            self._recent.pop(turn.run_id, None)
            await asyncio.to_thread(self.store.delete, turn.run_id)
        others = await asyncio.to_thread(self.store.list, None)
        sheets = [*self.copilot.sheets.list(), *self.copilot.watches.list()]
        needed = [
            *(path for run in others for path in run.material),
            *(path for s in sheets for path in s.data + s.docs),
        ]
        self.uploads.remove({*self._ids([path for turn in turns for path in turn.material])} - {*self._ids(needed)})

    def files_of(self, run: LiveRun | SavedRun) -> list[str]:
        return self._ids(material_of(run.started))

    def pictures(self, answer: Answer) -> dict[str, bytes]:
        return pictures(answer, self.store.folder / answer.run_id)

    def plain(self, message: str) -> str:
        return for_the_page(message, self.settings.home)

    def public(self, event: Event) -> Event | None:
        """Without prompts, which are large, and without the server's options, which name its files and its model."""
        match event:
            case RunStarted():
                return event.model_copy(update={"options": {}})
            case Notice():
                return Notice(text=self.plain(event.text))
        return None if isinstance(event, ModelReplied) else event

    def note_progress(self, label: str, done: int, total: int | None) -> None:
        if done == total:
            self.progress.pop(label, None)
        else:
            self.progress[label] = done, total

    def _ids(self, paths: Sequence[str]) -> list[str]:
        return ids_in(paths, self.uploads.folder)

    async def _followed(self, run_id: str) -> SavedRun:
        try:
            earlier = await self.saved(run_id)
        except HTTPException:
            raise HTTPException(410, "The turn that this follows is no longer kept. Ask anew, in full.") from None
        if self.is_running(earlier.started.run_id):
            raise HTTPException(409, "The turn that this follows is still running. Wait for it, or stop it.")
        return earlier

    async def begin(self, events: AsyncGenerator[Event], held: ExitStack | None = None) -> LiveRun:
        """What `held` holds is let go when the run ends."""
        with held or ExitStack() as holding:
            holding.enter_context(self.place())
            started = await anext(events)
            assert isinstance(started, RunStarted)
            run = self._running[started.run_id] = LiveRun(started, events)
            release = holding.pop_all()
        run.task.add_done_callback(lambda _: self._retire(run, release))
        await asyncio.sleep(0)  # a task that is cancelled before it begins would leave the stream open
        return run

    @contextmanager
    def place(self) -> Iterator[None]:
        if self._places >= self.max_runs:
            busy = f"The server is at its limit of runs at once ({self.max_runs}). Wait for one, or stop one."
            raise HTTPException(429, busy, {"Retry-After": "5"})
        self._places += 1
        try:
            yield
        finally:
            self._places -= 1

    def _retire(self, run: LiveRun, held: ExitStack) -> None:
        run_id = run.started.run_id
        self._recent[run_id] = self._running.pop(run_id)
        if len(self._recent) > RECENT_RUNS:
            del self._recent[next(iter(self._recent))]
        held.close()
        for gap in run.answer.gaps if run.answer else ():
            if self.plain(gap) != gap:  # the page has not shown the remedy
                log.warning("Run %s: %r", run_id, gap)
