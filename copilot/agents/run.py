"""What the agents of one run share: its day, its budget, its tables and its stream of events."""

from __future__ import annotations

import json
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from copilot import events
from copilot.agents.services import Once, Services
from copilot.evidence.findings import Entity, Finding
from copilot.evidence.rows import days_of
from copilot.evidence.tables import Table, TableInfo
from copilot.models import Budget, Model, Request
from copilot.plan import Outcome, Subtask
from copilot.settings import Settings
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
        self.id = started.run_id
        self.workflow = started.workflow
        self.question = started.question
        self.today = started.today
        self.settings = settings
        self.services = services
        self.budget = budget
        self.emit = emit
        self.folder: Path = settings.home / "runs" / self.id
        self.documents = Once(lambda: services.open_library(settings))
        self.tables: dict[str, Table] = {}
        self.subtasks: dict[int, Subtask] = {}
        self.outcomes: dict[int, Outcome] = {}
        self.companies: list[Entity] = []  # resolved once, for every agent
        self.notes: list[str] = []  # about the whole run, such as which company a name was taken to mean
        self.gaps: list[str] = []  # those that belong to no subtask
        self.interrupted = False  # outside any subtask
        self.model_name = ""

    @property
    def findings(self) -> list[Finding]:
        """In the order of the plan, each once; one that any subtask needs stated is key."""
        found: dict[str, Finding] = {}
        for _, outcome in sorted(self.outcomes.items()):
            for finding in outcome.findings:
                identity = finding.entity.symbol + finding.label + finding.source.model_dump_json()
                if identity not in found or (finding.key and not found[identity].key):
                    found[identity] = finding
        return list(found.values())

    @property
    def user_tables(self) -> list[Table]:
        return [table for table in self.tables.values() if table.info.tool == "data"]

    def restore(self, past: Iterable[events.Event], tables: Mapping[str, Table]) -> None:
        """Takes up the work that an interrupted run had saved."""
        self.tables.update(tables)
        for event in past:
            if isinstance(event, events.CompaniesResolved):
                self.companies, self.notes = event.companies, event.notes
            elif isinstance(event, events.SubtasksAdded):
                self.subtasks.update({subtask.id: subtask for subtask in event.subtasks})
            elif isinstance(event, events.SubtaskFinished) and not event.outcome.interrupted:
                self.outcomes[event.outcome.subtask] = event.outcome

    async def reply(self, model: Model, request: Request, parse: Callable[[Any], T], *, streamed: bool = False) -> T:
        self.model_name = model.name
        return await model.reply(
            request,
            parse,
            budget=self.budget,
            on_exchange=lambda exchange: self.emit(events.ModelReplied(exchange=exchange)),
            on_text=(lambda text: self.emit(events.DraftText(text=text))) if streamed else None,
        )

    async def fetch(
        self, tool: str, arguments: dict[str, Any], *, skip: Sequence[str] = (), subtask: int | None = None
    ) -> Table:
        """Calls a tool and keeps its result whole. An argument may be one of the run's tables. Raises ToolError."""
        self.budget.check()
        executor, began = await self.services.executor(), time.monotonic()
        executor.trust_links(self.question)
        sent = {name: value.rows if isinstance(value, Table) else value for name, value in arguments.items()}
        references = {name: value.id for name, value in arguments.items() if isinstance(value, Table)}
        call = events.ToolCalled(subtask=subtask, tool=tool, arguments=_as_json(arguments | references))
        try:
            result = await executor.call(tool, sent, skip=tuple(skip))
        except ToolError as error:
            self.emit(call.model_copy(update={"error": str(error), "seconds": time.monotonic() - began}))
            raise
        table = self.keep(
            result.rows,
            tool,
            result.provider,
            arguments=_as_json(result.arguments | references),
            fetched_at=result.fetched_at,
            snapshot=result.snapshot,
            notes=list(result.notes),
        )
        done = {"table": table.id, "warnings": list(result.warnings), "seconds": time.monotonic() - began}
        self.emit(call.model_copy(update=done))
        return table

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
        return self.adopt(Table(info, rows))

    def adopt(self, table: Table) -> Table:
        """Adds a table under the id that it has, such as one from an earlier turn of a conversation."""
        self.tables[table.id] = table
        self.emit(events.TableKept(table=table.info))
        return table


def _as_json(arguments: dict[str, Any]) -> dict[str, Any]:
    return dict(json.loads(json.dumps(arguments, default=str)))
