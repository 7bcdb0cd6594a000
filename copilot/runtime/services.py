"""What outlives a run: models, the tool index, workers and the user's material. Each starts when first needed."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import AbstractAsyncContextManager
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from copilot.market.companies import load_directory
from copilot.models import Models
from copilot.settings import Settings

if TYPE_CHECKING:
    from copilot.material.documents import Archive
    from tools_index import ToolIndex
    from tools_index.calls import Executor
    from tools_index.embedding import Embedder

T = TypeVar("T")
Gate = Callable[[str], AbstractAsyncContextManager[Any]]


class Once(Generic[T]):
    """Slow work done once, in a thread, for any event loop. A failure is tried again by the next caller."""

    def __init__(self, make: Callable[[], T]) -> None:
        self._make = make
        self._lock = threading.Lock()
        self._future: Future[T] | None = None

    def start(self) -> Future[T]:
        with self._lock:
            if self._future is None or (self._future.done() and self._future.exception()):
                self._future = Future()
                self._future.set_running_or_notify_cancel()
                # A daemon, so that Ctrl-C need not wait for an index build.
                threading.Thread(target=self._fill, args=[self._future], daemon=True).start()
            return self._future

    def _fill(self, future: Future[T]) -> None:
        try:
            future.set_result(self._make())
        except Exception as error:
            future.set_exception(error)

    def when_ready(self, use: Callable[[T], object]) -> None:
        """Applies `use` once the value exists, without causing it to be made."""
        if self._future:
            self._future.add_done_callback(lambda done: done.exception() or use(done.result()))

    async def __call__(self) -> T:
        return await asyncio.wrap_future(self.start())


class Services:
    def __init__(
        self,
        settings: Settings,
        *,
        model: Any = None,
        planner_model: Any = None,
        extra_tools: Sequence[Any] = (),
        termination: Any = None,
        gate: Gate | None = None,
    ) -> None:
        self.settings = settings
        self.termination = termination
        self.listeners: list[Callable[[str], None]] = []
        self.models = Models(settings, model=model, planner_model=planner_model, notice=self._notice, gate=gate)
        self.index = Once(self._load_index)
        self.executor = Once(self._start_executor)
        self.embedder = Once(self._load_embedder)
        self.directory = Once(lambda: asyncio.run(load_directory(self.rows)))
        self._extra_tools = list(extra_tools)
        self._gate = gate

    def _notice(self, text: str) -> None:
        for listener in list(self.listeners):
            listener(text)

    async def rows(self, tool: str, arguments: dict[str, Any]) -> list[dict[str, Any]]:
        """For looking a name up: the rows are no evidence, and are kept with no run. Raises ToolError."""
        return list((await (await self.executor()).call(tool, arguments)).rows.to_pylist())

    def _load_embedder(self) -> Embedder:
        from tools_index.embedding import load_embedder

        return load_embedder(self.settings.embedder)

    def _load_index(self) -> ToolIndex:
        from copilot.material.web import web_search_tool
        from tools_index import ToolIndex

        settings = self.settings
        web = None if settings.sample else web_search_tool(settings.as_of)
        return ToolIndex.load(
            home=settings.home,
            embedder=self.embedder.start().result(),
            openbb_python=settings.openbb_python,
            sample=settings.sample,
            extra_tools=[*self._extra_tools, *filter(None, [web])],
            tools=settings.tools,
            providers=settings.providers,
            notice=self._notice,
        )

    def _start_executor(self) -> Executor:
        from tools_index.calls import Executor

        settings, index = self.settings, self.index.start().result()
        return Executor(
            index,
            recordings=settings.recordings,
            as_of=settings.as_of,
            refresh=settings.refresh,
            gate=self._gate,
            record=settings.record,
            contact=settings.contact,
        )

    def open_archive(self, settings: Settings) -> Archive | None:
        """Opened anew for each run, since the files may have changed. Needs no tool index."""
        if not settings.docs:
            return None
        from copilot.material.documents import Archive
        from tools_index.embedding import load_embedder

        embedder = load_embedder(settings.embedder)
        return Archive.open(settings.docs, home=settings.home, embedder=embedder, notice=self._notice)

    def close(self) -> None:
        self.models.close()
        self.executor.when_ready(lambda executor: executor.close())
