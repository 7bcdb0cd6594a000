"""Handing rows to the queue, and gathering each one's result exactly once."""

from __future__ import annotations

import base64
import hashlib
import io
import json
import platform
import time
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from dbos import DBOS, SetWorkflowID, WorkflowStatus
from filelock import FileLock, Timeout

from copilot.errors import CopilotError
from copilot.frontends.batch import database
from copilot.frontends.batch.database import UNDER_WAY
from copilot.frontends.batch.ledger import Ledger
from copilot.frontends.batch.orders import VENDOR_RATE, Result, Row, Terms, options_to_send
from copilot.frontends.batch.worker import BEAT_SECONDS, Worker, answer_row
from copilot.runs.store import Store
from copilot.settings import Settings

CONCURRENCY = 4
POLL_SECONDS = 0.1
SILENT_SECONDS = 15.0  # after which a worker counts as dead
FRESH_SECONDS = 24 * 3600  # for which an unfinished batch is taken up rather than begun anew
WINDOW = 200  # rows are taken in order, so only the first open ones need watching
ENDED = ["SUCCESS", "ERROR", "CANCELLED", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"]


@dataclass
class Batch:
    rows: list[Row]
    settings: Settings
    reports: Path | None = None  # where given, each row is a report
    arguments: dict[str, Any] = field(default_factory=dict)
    records: dict[int, dict[str, Any]] = field(default_factory=dict)  # by row, as they arrive
    unsettled: int = 0

    def __post_init__(self) -> None:
        self._options = options_to_send(self.settings)
        rows = [row.model_dump() for row in self.rows]
        place = [platform.node(), str(self.settings.home.absolute())]
        identity = json.dumps([place, rows, bool(self.reports), self.arguments, self._options], sort_keys=True)
        # The same command has the same id, which is how running it again goes on where it stopped.
        self.id = hashlib.sha256(identity.encode()).hexdigest()[:16]
        self._name, self._queue = f"submitter-{self.id}", f"batch-{self.id}"

    def run(
        self,
        on_record: Callable[[dict[str, Any]], None],
        deliver: Callable[[], None],
        say: Callable[[str], None],
        *,
        works: bool = True,
    ) -> None:
        """`deliver` is called once all records are there, and before the database forgets them."""
        settings = self.settings
        with self._alone() as file:
            own = sa.URL.create("sqlite", database=str(file))
            with database.connected(database.parse_url(settings.database_url) if settings.database_url else own) as db:
                ledger = Ledger(db)
                ledger.write_off(self.id, self._name)
                if ledger.idle_seconds(self.id) is not None:
                    database.cancel_rows(db, f"{self.id}-")  # they are asked anew, under this submission's budget
                with (
                    Worker(self._name, ledger, settings, say).on_duty(),
                    database.queues(db, self._name, [self._queue] if works else [], settings.verbose),
                ):
                    try:
                        self._gather(self._enqueue(ledger, say), ledger, on_record, say)
                    except KeyboardInterrupt:
                        DBOS.cancel_workflows([status.workflow_id for status in self._statuses(UNDER_WAY)])
                        raise
                    deliver()
                    DBOS.delete_queue(self._queue)
                    if not self.unsettled:
                        self._forget(ledger)
            if not self.unsettled:
                for leftover in file.parent.glob(f"{file.name}*"):
                    leftover.unlink()

    @contextmanager
    def _alone(self) -> Iterator[Path]:
        folder = self.settings.home / "batches"
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(folder / f"{self.id}.lock").acquire(timeout=0)
        except Timeout:
            raise CopilotError("This batch is running already. Wait for it, or stop it and run it again.") from None
        with lock:
            yield folder / f"{self.id}.sqlite"

    def _enqueue(self, ledger: Ledger, say: Callable[[str], None]) -> dict[str, Row]:
        """Gives every row that has a workflow, by that workflow's id."""
        idle = ledger.idle_seconds(self.id)
        if idle is None or idle > FRESH_SECONDS or self.settings.refresh:
            self._forget(ledger)
        ledger.open(self.id)
        known = [status.workflow_id for status in self._statuses(None)]
        kept = {
            status.workflow_id
            for start in range(0, len(known), WINDOW)
            for status in DBOS.list_workflows(workflow_ids=known[start : start + WINDOW], load_input=False)
            if status.status == "SUCCESS" and _result(status).settled
        }
        # The others are asked anew, under this submission's budget.
        DBOS.delete_workflows([name for name in known if name not in kept])
        if known:
            say(f"Going on with an earlier start of this batch: {len(kept):,} of {len(self.rows):,} rows are done.")
        slots = self.settings.concurrency or CONCURRENCY
        DBOS.register_queue(
            self._queue, worker_concurrency=slots, polling_interval_sec=POLL_SECONDS, on_conflict="always_update"
        )
        terms = self._terms(ledger).model_dump()
        waiting = {f"{self.id}-{row.row}": row for row in self.rows if not row.fault}
        for name, row in waiting.items():
            if name not in kept:
                with SetWorkflowID(name):
                    DBOS.enqueue_workflow(self._queue, answer_row, terms, row.question)
        return waiting

    def _terms(self, ledger: Ledger) -> Terms:
        settings = self.settings
        live = not (settings.sample or settings.recordings)
        return Terms(
            batch=self.id,
            submitter=self._name,
            submitted=ledger.now(),
            workflow="report" if self.reports else "ask",
            arguments=self.arguments,
            options=self._options | {"refresh": settings.refresh},
            max_cost=settings.max_cost,
            # Its default is meant for one run, and holds for each row.
            max_tokens=settings.max_tokens if "max_tokens" in settings.model_fields_set else None,
            timeout=settings.timeout,
            model_rate=settings.model_rate,
            vendor_rate=settings.vendor_rate or (VENDOR_RATE if live else None),
        )

    def _gather(
        self,
        waiting: dict[str, Row],
        ledger: Ledger,
        on_record: Callable[[dict[str, Any]], None],
        say: Callable[[str], None],
    ) -> None:
        for row in self.rows:
            if row.fault:
                on_record(self._receive(row, Result.failed(row.fault, settled=True)))
        timeout, began = self.settings.timeout, time.monotonic()
        checked, warned = began, False
        while waiting:
            ended = DBOS.list_workflows(workflow_ids=list(islice(waiting, WINDOW)), status=ENDED, load_input=False)
            for status in ended:
                on_record(self._receive(waiting.pop(status.workflow_id), _result(status)))
            if waiting and time.monotonic() - checked > BEAT_SECONDS:
                checked = time.monotonic()
                self._recover(ledger, say)
                if timeout and checked - began > timeout:  # with no worker left, nobody else would end these
                    DBOS.cancel_workflows([status.workflow_id for status in self._statuses(["ENQUEUED"])])
                if not warned and checked - began > SILENT_SECONDS and self._is_unattended(ledger):
                    warned = True
                    say("No worker is running. Start one: fincopilot batch --worker --database-url URL")
            time.sleep(POLL_SECONDS * (1 if ended else 3))

    def _is_unattended(self, ledger: Ledger) -> bool:
        workers = [name for name in ledger.alive(SILENT_SECONDS) if name.startswith("worker-")]
        return not workers and not self._statuses(["PENDING"]) and bool(self._statuses(["ENQUEUED"]))

    def _recover(self, ledger: Ledger, say: Callable[[str], None]) -> None:
        """DBOS leaves a dead worker's rows pending until somebody names that worker."""
        busy = {status.executor_id or "" for status in self._statuses(["PENDING"])} | ledger.holders(self.id)
        for worker in busy - ledger.alive(SILENT_SECONDS) - {self._name}:
            ledger.write_off(self.id, worker)
            if rows := DBOS.recover_workflows([worker]):
                say(f"{worker} has stopped. Its unfinished rows ({len(rows)}) go to the others.")

    def _receive(self, row: Row, result: Result) -> dict[str, Any]:
        record = row.model_dump(exclude={"fault"}) | result.record | {"report": ""}
        if result.run:
            Store(self.settings.home).unpack(base64.b64decode(result.run))
        if result.report and self.reports:
            with zipfile.ZipFile(io.BytesIO(base64.b64decode(result.report))) as archive:
                archive.extractall(self.reports / row.folder)
            record["report"] = str(self.reports / row.folder)
        self.unsettled += not result.settled
        self.records[row.row] = record
        return record

    def _statuses(self, states: list[str] | None) -> list[WorkflowStatus]:
        return DBOS.list_workflows(workflow_id_prefix=f"{self.id}-", status=states, load_input=False, load_output=False)

    def _forget(self, ledger: Ledger) -> None:
        DBOS.delete_workflows([status.workflow_id for status in self._statuses(None)])
        ledger.forget(self.id)


def _result(status: WorkflowStatus) -> Result:
    if status.status == "SUCCESS":
        return Result.model_validate(status.output)
    causes = {
        "CANCELLED": "No worker took this row before the batch was stopped or its time was up.",
        "MAX_RECOVERY_ATTEMPTS_EXCEEDED": "Every worker that took this row died. Ask it alone, with --verbose.",
    }
    return Result.failed(causes.get(status.status, f"The worker failed on this row: {status.error}"))
