"""One submission of a batch: what an earlier start has finished is kept, and the rest is asked."""

from __future__ import annotations

import base64
import hashlib
import json
import platform
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from dbos import DBOS, WorkflowStatus
from filelock import FileLock, Timeout

from copilot.errors import CopilotError, UsageError
from copilot.frontends.batch import database
from copilot.frontends.batch.database import UNDER_WAY
from copilot.frontends.batch.delivery import Delivery, state_folder
from copilot.frontends.batch.dispatch import Dispatcher
from copilot.frontends.batch.ledger import Ledger
from copilot.frontends.batch.material import Material
from copilot.frontends.batch.orders import VENDOR_RATE, Result, Row, Terms, options_to_send
from copilot.frontends.batch.worker import Worker
from copilot.runs.store import Store
from copilot.settings import Settings

CONCURRENCY = 4
FRESH_SECONDS = 24 * 3600  # after its last finished row, for which a batch is taken up rather than begun anew
PAGE = 200  # results read at once


@dataclass
class Batch:
    rows: list[Row]
    settings: Settings
    delivery: Delivery
    say: Callable[[str], None]
    arguments: dict[str, Any] = field(default_factory=dict)  # of a report, or the `worksheet` to run
    records: dict[int, dict[str, Any]] = field(default_factory=dict)  # by row, as they arrive
    unsettled: int = 0

    def __post_init__(self) -> None:
        self._options = options_to_send(self.settings)
        rows = [row.model_dump() for row in self.rows]
        place = [platform.node(), str(self.settings.home.absolute())]
        options = self._options | ({"docs": str(self.settings.docs[0])} if len(self.settings.docs) == 1 else {})
        identity = json.dumps([place, rows, bool(self.delivery.reports), self.arguments, options], sort_keys=True)
        # The same command has the same id, which is how running it again finds an earlier start. Whether that start
        # still counts depends on the content of the files, so a change to one leaves no stale database behind.
        self.id = hashlib.sha256(identity.encode()).hexdigest()[:16]
        self._name = f"submitter-{self.id}"

    def run(
        self, on_record: Callable[[dict[str, Any]], None], deliver: Callable[[], None], *, works: bool = True
    ) -> None:
        """`deliver` is called once all records are there, and before the database forgets them."""
        settings, slots = self.settings, self.settings.concurrency or CONCURRENCY
        with self._alone() as file:
            own = sa.URL.create("sqlite", database=str(file))
            url = database.parse_url(settings.database_url) if settings.database_url else own
            self._place = database.place(url)
            with database.connected(url) as engine:
                ledger = Ledger(engine)
                ledger.write_off(self.id, self._name)
                if ledger.idle_seconds(self.id) is not None:
                    database.cancel_rows(engine, f"{self.id}-")  # they are asked anew, under this submission's budget
                worker = Worker(self._name, ledger, settings, self.say)
                with worker.on_duty(), database.queue(engine, self._name, slots, settings.verbose, listen=works):
                    try:
                        for record in self._take_up(ledger):
                            on_record(record)
                        rest = [row for row in self.rows if row.row not in self.records]
                        for row, result in Dispatcher(self._terms(ledger), ledger, worker, slots, self.say).results(
                            rest
                        ):
                            on_record(self._receive(row, result))
                    except BaseException:
                        database.briefly(lambda: DBOS.cancel_workflows(self._workflows(UNDER_WAY)))
                        raise
                    deliver()
                    if not self.unsettled:
                        self._forget(ledger)
            if not self.unsettled:
                for leftover in file.parent.glob(f"{file.name}*"):
                    leftover.unlink()

    @contextmanager
    def _alone(self) -> Iterator[Path]:
        folder = state_folder(self.settings)
        try:
            lock = FileLock(folder / f"{self.id}.lock").acquire(timeout=0)
        except Timeout:
            raise CopilotError("This batch is running already. Wait for it, or stop it and run it again.") from None
        with lock:
            yield folder / f"{self.id}.sqlite"

    def _take_up(self, ledger: Ledger) -> Iterator[dict[str, Any]]:
        """The records of the rows that need no asking."""
        reports = self.delivery.reports
        material = Material.of(self.settings, {(reports / row.folder).resolve() for row in self.rows if reports})
        done = {status.workflow_id: _ended(status) for status, result in self._stored() if result.settled}
        if not self._holds(ledger, material, max(done.values(), default=None)):
            done = {}
            self._forget(ledger)
        ledger.open(self.id, material.digest)
        if done:
            since = datetime.fromtimestamp(min(done.values())).astimezone()
            self.say(
                f"Going on with an earlier start of this batch: {len(done):,} of {len(self.rows):,} rows are done, "
                f"the first at {since:%Y-%m-%d %H:%M}. They are marked as kept; --refresh asks them anew."
            )
        rows = {row.workflow(self.id): row for row in self.rows}
        for status, result in self._stored(list(done.keys() & rows.keys())):
            try:
                record = self._receive(rows[status.workflow_id], result, kept=True)
            except (ValueError, zipfile.BadZipFile, zlib.error, UsageError) as error:
                del done[status.workflow_id]
                self._damaged(status, error)
            else:
                yield record
        DBOS.delete_workflows([name for name in self._workflows(None) if name not in done])
        for row in self.rows:
            if row.fault:
                yield self._receive(row, Result.failed(row.fault, settled=True))

    def _holds(self, ledger: Ledger, material: Material, last_finished: float | None) -> bool:
        """Whether an earlier start still counts. Running it again in vain does not keep its answers young."""
        idle = ledger.idle_seconds(self.id)
        if idle is None or self.settings.refresh:
            return False
        if (ledger.now() - last_finished if last_finished else idle) > FRESH_SECONDS:
            return False
        if digest := ledger.material(self.id):
            same = digest == material.digest
        else:  # release 0.1 kept none, so the files must be older than its start
            same = all(material.changed < (status.created_at or 0) / 1000 for status in self._statuses(None))
        if not same:
            self.say("A file of --data or --docs has changed since this batch was last run, so it begins anew.")
        return same

    def _stored(self, names: list[str] | None = None) -> Iterator[tuple[WorkflowStatus, Result]]:
        names = self._workflows(["SUCCESS"]) if names is None else sorted(names, key=lambda name: (len(name), name))
        for start in range(0, len(names), PAGE):
            for status in DBOS.list_workflows(workflow_ids=names[start : start + PAGE], load_input=False):
                try:
                    yield status, Result.model_validate(status.output)
                except ValueError as error:
                    self._damaged(status, error)

    def _damaged(self, status: WorkflowStatus, error: Exception) -> None:
        row, cause = status.workflow_id.rpartition("-")[2], str(error).partition("\n")[0]
        self.say(f"The result of row {row} in the database {self._place} is damaged ({cause}). It is asked anew.")

    def _terms(self, ledger: Ledger) -> Terms:
        settings = self.settings
        live = not (settings.sample or settings.recordings)
        unshaping = settings.model_dump(mode="json", include={"refresh", "price"}, exclude_none=True)
        return Terms(
            batch=self.id,
            submitter=self._name,
            submitted=ledger.now(),
            workflow="report" if self.delivery.reports else "calc" if "worksheet" in self.arguments else "ask",
            arguments=self.arguments,
            options=self._options | unshaping | settings.model_dump(include={"max_cost"}, exclude_unset=True),
            max_cost=settings.max_cost,
            max_tokens=settings.max_tokens,
            timeout=settings.timeout,
            model_rate=settings.model_rate,
            vendor_rate=settings.vendor_rate or (VENDOR_RATE if live else None),
        )

    def _receive(self, row: Row, result: Result, kept: bool = False) -> dict[str, Any]:
        record = row.model_dump(exclude={"fault"}) | result.record | {"report": "", "kept": kept}
        if result.run:
            Store(self.settings.home).unpack(base64.b64decode(result.run))
        if result.report and self.delivery.reports:
            packed = base64.b64decode(result.report)
            record["report"] = str(self.delivery.write_report(row, packed, whole=result.settled))
        self.unsettled += not result.settled
        self.records[row.row] = record
        return record

    def _statuses(self, states: list[str] | None) -> list[WorkflowStatus]:
        return DBOS.list_workflows(workflow_id_prefix=f"{self.id}-", status=states, load_input=False, load_output=False)

    def _workflows(self, states: list[str] | None) -> list[str]:
        return [status.workflow_id for status in self._statuses(states)]

    def _forget(self, ledger: Ledger) -> None:
        DBOS.delete_workflows(self._workflows(None))
        ledger.forget(self.id)


def _ended(status: WorkflowStatus) -> float:
    return (status.updated_at or 0) / 1000
