"""Handing each row to a worker that has room for it, and taking its result back.

Every worker listens to a queue of its own, so it holds no row that it cannot start, however many batches there are.
Rows that wait are only in the submitter's memory: once that stops, however it stops, no further row starts.
"""

from __future__ import annotations

import math
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from dbos import DBOS, SetWorkflowID, WorkflowStatus

from copilot.frontends.batch.database import POLL_SECONDS, UNDER_WAY
from copilot.frontends.batch.ledger import Ledger
from copilot.frontends.batch.orders import Result, Row, Terms
from copilot.frontends.batch.worker import PREFIX, Worker, answer_row

ROLL_CALL_SECONDS = 1.0
SILENT_SECONDS = 15.0  # after which a worker counts as dead
MOST_TRIES = 4  # of a row whose workers keep dying, since the row itself may be what kills them


@dataclass
class _Loan:
    row: Row
    worker: str
    recalled: bool = False


class Dispatcher:
    """`slots` is how many rows of this batch a worker may have at once."""

    def __init__(self, terms: Terms, ledger: Ledger, own: Worker, slots: int, say: Callable[[str], None]) -> None:
        self._terms, self._ledger, self._own, self._slots, self._say = terms, ledger, own, slots, say
        self._waiting: deque[Row] = deque()
        self._lent: dict[str, _Loan] = {}  # by workflow
        self._tries: Counter[int] = Counter()
        self._workers: dict[str, float] = {}  # those alive, with how many rows each runs at once
        self._began = self._attended = time.monotonic()
        self._warned = False
        self._over = ""  # why no further row is started

    def results(self, rows: Iterable[Row]) -> Iterator[tuple[Row, Result]]:
        """Gives each row once, as it ends."""
        self._waiting.extend(rows)
        called = -math.inf
        while self._waiting or self._lent:
            if time.monotonic() - called > ROLL_CALL_SECONDS:
                called = time.monotonic()
                self._call_the_roll()
            yield from self._collect()
            while self._over and self._waiting:
                yield self._waiting.popleft(), Result.failed(self._over)
            self._hand_out()
            time.sleep(POLL_SECONDS)

    def _hand_out(self) -> None:
        ours = Counter(loan.worker for loan in self._lent.values())
        free = [name for name in self._workers if ours[name] < self._slots]
        if not (free and self._waiting):
            return
        under_way = DBOS.list_workflows(status=UNDER_WAY, load_input=False, load_output=False)
        load = Counter(status.queue_name for status in under_way)
        room = {name: int(min(self._slots - ours[name], self._workers[name] - load[name])) for name in free}
        seats = [name for turn in range(self._slots) for name in free if turn < room[name]]
        for worker in seats[: len(self._waiting)]:
            row = self._waiting.popleft()
            name = row.workflow(self._terms.batch)
            with SetWorkflowID(name):
                DBOS.enqueue_workflow(worker, answer_row, self._terms.model_dump(), row.question)
            self._lent[name] = _Loan(row, worker)

    def _collect(self) -> Iterator[tuple[Row, Result]]:
        found = DBOS.list_workflows(workflow_ids=list(self._lent), load_input=False) if self._lent else []
        statuses = {status.workflow_id: status for status in found}
        for name in list(self._lent):
            status = statuses.get(name)
            if status and status.status in UNDER_WAY:
                continue
            loan = self._lent.pop(name)
            if not (status and status.status == "CANCELLED" and loan.recalled):
                result = _result(status)
                self._over = self._over or result.spent
                yield loan.row, result
            elif self._tries[loan.row.row] < MOST_TRIES:
                DBOS.delete_workflows([name])
                self._waiting.appendleft(loan.row)
            else:
                cause = "Every worker that took this row died. Ask it alone, with --verbose."
                yield loan.row, Result.failed(cause, settled=True)

    def _call_the_roll(self) -> None:
        alive, now = self._ledger.alive(SILENT_SECONDS), time.monotonic()
        self._workers = {name: self._workers[name] for name in self._workers if name in alive}
        for name in sorted(alive - self._workers.keys()):
            if (name == self._own.name or name.startswith(PREFIX)) and (queue := DBOS.retrieve_queue(name)):
                self._workers[name] = queue.worker_concurrency or math.inf
        # While the database was away nobody could give a sign of life, so then only a farewell counts.
        present = alive if self._own.seconds_in_touch > SILENT_SECONDS else self._ledger.alive(math.inf)
        busy = {loan.worker for loan in self._lent.values()} | self._ledger.holders(self._terms.batch)
        for worker in busy - present - {self._own.name}:
            self._recall(worker)
        if (timeout := self._terms.timeout) and now - self._began > timeout:
            self._over = self._over or f"The time limit of {timeout:g} seconds is reached. Raise it with --timeout."
        if self._workers or self._lent:
            self._attended = now
        elif not self._warned and now - self._attended > SILENT_SECONDS:
            self._warned = True
            self._say("No worker of this version is running. Start one: fincopilot batch --worker --database-url URL")

    def _recall(self, worker: str) -> None:
        """Cancelling spares a row that has just finished."""
        self._ledger.write_off(self._terms.batch, worker)
        loans = {name: loan for name, loan in self._lent.items() if loan.worker == worker and not loan.recalled}
        if loans:
            DBOS.cancel_workflows(list(loans))
            self._say(f"{worker} has stopped. Its unfinished rows ({len(loans)}) go to the others.")
        for loan in loans.values():
            loan.recalled = True
            self._tries[loan.row.row] += 1


def _result(status: WorkflowStatus | None) -> Result:
    if status is None or status.status == "CANCELLED":
        return Result.failed("This row was cancelled in the database.")
    if status.status == "SUCCESS":
        return Result.model_validate(status.output)
    return Result.failed(f"The worker failed on this row: {status.error}")
