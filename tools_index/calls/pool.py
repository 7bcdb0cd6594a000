"""A few worker processes, shared by all calls. Made of threads, so that it belongs to no event loop."""

from __future__ import annotations

import asyncio
import threading
import time
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from tools_index.calls.process import Launch, Worker

MOST_WORKERS = 4
# This also bounds how many calls a vendor gets from us at once.
MOST_FOR_A_PROVIDER = 2
# A second worker takes seconds to start and 150 MB, so a call first waits this long for a busy one.
PATIENCE = 3.0
IDLE_SECONDS = 300.0
# Providers keep replies in memory; retiring workers keeps those from growing old.
LIFE_SECONDS = 900.0


@dataclass(eq=False)
class _Job:
    extension: str
    message: dict[str, Any]
    deadline: float
    waiting_since: float = field(default_factory=time.monotonic)
    worker: Worker | None = None
    stopped: bool = False


class Pool:
    def __init__(self, launch: Launch) -> None:
        self._launch = launch
        self._changed = threading.Condition()
        self._workers: list[Worker] = []
        self._queue: list[_Job] = []
        self._reaping = False
        self._closed = False

    async def run(self, extension: str, message: dict[str, Any], deadline: float) -> tuple[dict[str, Any], bytes]:
        """Raises TimeoutError, EOFError where the worker died, or OSError where it could not start."""
        job = _Job(extension, message, deadline)
        outcome: Future[tuple[dict[str, Any], bytes]] = Future()
        outcome.set_running_or_notify_cancel()
        with self._changed:
            self._queue.append(job)
        threading.Thread(target=self._serve, args=(job, outcome), daemon=True, name=f"call-{extension}").start()
        try:
            return await asyncio.wrap_future(outcome)
        except BaseException:
            self._stop(job)
            raise

    def warm(self, extension: str) -> None:
        with self._changed, suppress(OSError):  # the call that needs the worker will say why it can't start
            room = len(self._workers) < MOST_WORKERS and not self._closed
            if room and all(worker.extension != extension for worker in self._workers):
                self._start(extension)

    def close(self) -> None:
        with self._changed:
            self._closed = True
            for worker in self._workers:
                worker.kill()
            for worker in list(self._workers):
                self._retire(worker)
            self._changed.notify_all()

    def _serve(self, job: _Job, outcome: Future[tuple[dict[str, Any], bytes]]) -> None:
        try:
            outcome.set_result(self._ask(job, self._acquire(job)))
        except Exception as error:
            outcome.set_exception(error)

    def _ask(self, job: _Job, worker: Worker) -> tuple[dict[str, Any], bytes]:
        # Many providers block where no cancellation reaches them: only killing the process is a deadline.
        timer = threading.Timer(job.deadline, self._stop, [job])
        timer.daemon = True
        timer.start()
        fit = False
        try:
            reply = worker.ask(job.message)
            fit = not reply[0].get("retire")
            return reply
        except EOFError:
            if job.stopped:
                raise TimeoutError from None
            raise
        finally:
            timer.cancel()
            with self._changed:
                job.worker, worker.busy, worker.last_used = None, False, time.monotonic()
                if job.stopped or not fit or worker.last_used - worker.started > LIFE_SECONDS:
                    self._retire(worker)
                self._changed.notify_all()

    def _stop(self, job: _Job) -> None:
        with self._changed:
            job.stopped = True
            if job.worker:
                job.worker.kill()
            self._changed.notify_all()

    def _acquire(self, job: _Job) -> Worker:
        with self._changed:
            try:
                while not (job.stopped or self._closed):
                    if worker := self._worker_for(job):
                        job.worker, worker.busy = worker, True
                        return worker
                    self._changed.wait(PATIENCE / 4)
                raise EOFError
            finally:
                self._queue.remove(job)
                self._changed.notify_all()

    def _worker_for(self, job: _Job) -> Worker | None:
        if next(other for other in self._queue if other.extension == job.extension) is not job:
            return None
        for worker in [worker for worker in self._workers if not worker.busy and not worker.alive]:
            self._retire(worker)
        own = [worker for worker in self._workers if worker.extension == job.extension]
        full = len(self._workers) >= MOST_WORKERS
        # With no room left, a provider that has no worker at all must get its turn: whoever came first goes first.
        earlier = {other.extension for other in self._queue[: self._queue.index(job)]}
        if full and earlier - {worker.extension for worker in self._workers}:
            return None
        if idle := [worker for worker in own if not worker.busy]:
            return idle[0]
        now = time.monotonic()
        if own and not own[0].has_answered and now - own[0].started < PATIENCE * 5:
            job.waiting_since = now  # it is still loading, and a second one would only slow that down
        if own and (len(own) >= MOST_FOR_A_PROVIDER or now - job.waiting_since < PATIENCE):
            return None
        if full:
            spare = [worker for worker in self._workers if not worker.busy]
            if not spare:
                return None
            self._retire(min(spare, key=lambda worker: worker.last_used))
        return self._start(job.extension)

    def _start(self, extension: str) -> Worker:
        self._workers.append(worker := Worker(self._launch, extension))
        if not self._reaping:
            self._reaping = True
            threading.Thread(target=self._reap, daemon=True, name="reap-workers").start()
        return worker

    def _retire(self, worker: Worker) -> None:
        if worker in self._workers:
            self._workers.remove(worker)
            worker.dispose()

    def _reap(self) -> None:
        with self._changed:
            while self._workers:
                self._changed.wait(IDLE_SECONDS / 4)
                for worker in list(self._workers):
                    if not worker.busy and time.monotonic() - worker.last_used > IDLE_SECONDS:
                        self._retire(worker)
            self._reaping = False
