"""What the agents of one run share: its day, its budget, its tables and its stream of events."""

from __future__ import annotations

import asyncio
import json
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from copilot import events
from copilot.evidence.findings import Entity
from copilot.evidence.rows import days_of
from copilot.evidence.tables import Table, TableInfo
from copilot.models import Budget, Model, Request
from copilot.plan import Outcome, Subtask
from copilot.runtime import reading
from copilot.runtime.services import Once, Services
from copilot.settings import Settings
from copilot.worksheet.own_measures import Own, own_measures
from tools_index.spec import ToolError

if TYPE_CHECKING:
    import pyarrow as pa

T = TypeVar("T")


class Run:
    def __init__(
        self,
        started: events.RunStarted,
        settings: Settings,
        services: Services,
        budget: Budget,
        emit: Callable[[events.Event], None],
    ) -> None:
        self.started = started
        self.id = started.run_id
        self.workflow = started.workflow
        self.question = started.question
        self.today = started.today
        self.settings = settings
        self.services = services
        self.budget = budget
        self.emit = emit
        self.folder: Path = settings.home / "runs" / self.id
        self.documents = Once(lambda: services.open_archive(settings))
        self.tables: dict[str, Table] = {}
        self.subtasks: dict[int, Subtask] = {}
        self.outcomes: dict[int, Outcome] = {}
        self.companies: list[Entity] = []  # resolved once, for every agent
        self.notes: list[str] = []  # about the whole run, such as which company a name was taken to mean
        self.doubts: dict[str, list[Entity]] = {}  # names that fit several companies
        self.gaps: list[str] = []  # those that belong to no subtask
        self.interrupted = False  # outside any subtask
        self.model_name = ""
        self.worksheet = ""  # and its pins, as an interrupted run left them
        self.pins = ""
        self.awaited: list[str] = []  # the replies that are outstanding, in words
        self._stored: dict[str, str] = {}  # the tables of the calls that an interrupted run had made
        self._replies: dict[str, str] = {}  # and its models' replies, by their messages
        self._begun: dict[Any, asyncio.Future[Any]] = {}

    @cached_property
    def owns(self) -> dict[str, Own]:
        """The user's own definitions. Raises UsageError."""
        return own_measures(self.settings.home)

    def restore(self, past: Iterable[events.Event], tables: Mapping[str, Table]) -> None:
        """Takes up an interrupted run. Its lines are worked out again, but no call or reply is paid for twice."""
        self.tables.update(tables)
        for event in past:
            if isinstance(event, events.CompaniesResolved):
                self.companies, self.notes = event.companies, event.notes
            elif isinstance(event, events.WorksheetWritten):
                self.worksheet = event.worksheet
            elif isinstance(event, events.ModelReplied):
                self._replies[json.dumps(event.exchange.messages)] = event.exchange.reply
            elif isinstance(event, events.Pinned):
                self.pins += f"{event.line}\n"
            elif isinstance(event, events.ToolCalled) and event.table in self.tables:
                self._stored[event.key] = event.table

    async def once(self, key: Any, make: Callable[[], Awaitable[T]]) -> T:
        """For work that several subtasks need."""
        if key not in self._begun:
            self._begun[key] = asyncio.ensure_future(make())
        result: T = await self._begun[key]
        return result

    async def reply(
        self,
        model: Model,
        request: Request,
        parse: Callable[[Any], T],
        *,
        streamed: bool = False,
        on_text: Callable[[str], None] | None = None,
    ) -> T:
        """With `streamed`, the text goes to the run's listeners as it is written."""
        self.model_name = model.name
        with suppress(KeyError, TypeError, ValueError):
            return parse(json.loads(self._replies.pop(json.dumps(request.messages))))
        reply = model.reply(
            request,
            parse,
            budget=self.budget,
            on_exchange=lambda exchange: self.emit(events.ModelReplied(exchange=exchange)),
            on_text=(lambda text: self.emit(events.DraftText(text=text))) if streamed else on_text,
        )
        return await self._awaiting("the language model", reply)

    async def _awaiting(self, what: str, reply: Awaitable[T]) -> T:
        self.awaited.append(what)
        try:
            return await reply
        finally:
            self.awaited.remove(what)

    async def fetch(
        self,
        tool: str,
        arguments: dict[str, Any],
        *,
        skip: Sequence[str] = (),
        provider: str = "",
        subtask: int | None = None,
    ) -> Table:
        """Calls a tool, once in a run, and keeps its result whole. Raises ToolError."""
        call = events.ToolCalled(
            subtask=subtask, tool=tool, arguments=_as_json(arguments), provider=provider, skip=[*skip]
        )
        if call.key in self._stored:
            return self.tables[self._stored[call.key]]
        return await self.once(call.key, lambda: self._call(call))

    async def _call(self, call: events.ToolCalled) -> Table:
        self.budget.check()
        began = time.monotonic()
        try:
            table, warnings = await self._table(call)
        except ToolError as error:
            self.emit(call.model_copy(update={"error": str(error), "seconds": time.monotonic() - began}))
            raise
        done = {"table": table.id, "warnings": warnings, "seconds": time.monotonic() - began}
        self.emit(call.model_copy(update=done))
        return table

    async def _table(self, call: events.ToolCalled) -> tuple[Table, list[str]]:
        if call.tool in reading.CALLS:
            return await reading.read(self, call.tool, call.arguments), []
        executor = await self.services.executor()
        executor.trust_links(self.question)
        reply = executor.call(call.tool, await self._with_tables(call), call.provider or None, skip=tuple(call.skip))
        result = await self._awaiting("a data vendor", reply)
        table = self.keep(
            result.rows,
            call.tool,
            result.provider,
            arguments=_as_json(result.arguments),
            fetched_at=result.fetched_at,
            snapshot=result.snapshot,
            notes=list(result.notes),
        )
        return table, list(result.warnings)

    async def _with_tables(self, call: events.ToolCalled) -> dict[str, Any]:
        """The arguments, with its rows where a tool that works on a table is given the id of one."""
        named = [name for name, given in call.arguments.items() if isinstance(given, str) and given in self.tables]
        takes = (await self.services.index()).get(call.tool).parameters if named else {}
        named = [name for name in named if name in takes and takes[name].type == "table"]
        return call.arguments | {name: self.tables[call.arguments[name]].rows for name in named}

    def keep(self, rows: pa.Table, tool: str, provider: str, **details: Any) -> Table:
        """Adds a table to the run's evidence, unless it is there already. `details` are fields of TableInfo."""
        from tools_index.calls import date_column

        for table in self.tables.values():
            info = table.info
            same_call = (info.tool, info.provider, info.arguments) == (tool, provider, details.get("arguments", {}))
            if same_call and table.rows.equals(rows):
                return table
        column = date_column(rows)
        days = [day for day in days_of(rows, column) if day] if column else []
        info = TableInfo(
            id=f"t{max((int(name[1:]) for name in self.tables), default=0) + 1}",
            tool=tool,
            provider=provider,
            row_count=rows.num_rows,
            date_column=column if days else None,
            first_date=min(days, default=None),
            last_date=max(days, default=None),
            **{"fetched_at": datetime.now(UTC), **details},
        )
        table = Table(info, rows)
        self.tables[table.id] = table
        self.emit(events.TableKept(table=table.info))
        return table


def _as_json(arguments: dict[str, Any]) -> dict[str, Any]:
    return dict(json.loads(json.dumps(arguments, default=str)))
