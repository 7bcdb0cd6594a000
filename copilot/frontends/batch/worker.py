"""Answering the rows that DBOS hands to this process."""

from __future__ import annotations

import asyncio
import base64
import logging
import os
import secrets
import shutil
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import sqlalchemy as sa
from dbos import DBOS, WorkflowSerializationFormat

from copilot.answer import Answer
from copilot.api import Copilot
from copilot.errors import CopilotError
from copilot.frontends.batch import database
from copilot.frontends.batch.ledger import Ledger
from copilot.frontends.batch.limits import SharedBudget
from copilot.frontends.batch.orders import Result, Terms
from copilot.frontends.records import answer_json
from copilot.models.embedded import SERVER_KEY
from copilot.runs.store import Store
from copilot.settings import Settings
from copilot.worksheet.describe import CHANGE
from copilot.worksheet.subject import for_companies

PREFIX = "worker-"  # of the name of one that serves every batch
BEAT_SECONDS = 2.0
IDLE_SECONDS = 120.0  # after which a batch's model and provider processes are let go
# The keys that follow --base-url. Azure's counts, since anybody can have a host under Azure's own domains.
SERVER_KEYS = (SERVER_KEY, "AZURE_OPENAI_API_KEY")
RECORDED = ("run_id", "status", "answer", "subtasks", "figures", "gaps", "usage", "sources", "error")

log = logging.getLogger(__name__)


@DBOS.workflow(name="row", serialization_type=WorkflowSerializationFormat.PORTABLE)
async def answer_row(terms: dict[str, Any], question: str) -> dict[str, Any]:
    return await _answer_row(terms, question)


@DBOS.step(preemptible=True)  # so that cancelling a row stops the work on it, on whichever machine
async def _answer_row(terms: dict[str, Any], question: str) -> dict[str, Any]:
    return (await Worker.of_this_process.answer(Terms(**terms), question)).model_dump()


@dataclass
class _Desk:
    """What the rows of one submission share on this worker."""

    copilot: Copilot
    budget: SharedBudget
    rows: int = 0
    used: float = field(default_factory=time.monotonic)

    def close(self) -> None:
        self.copilot.close()
        self.budget.close()


class Worker:
    of_this_process: ClassVar[Worker]  # DBOS calls a plain function, and runs once in a process

    def __init__(self, name: str, ledger: Ledger, settings: Settings, say: Callable[[str], None]) -> None:
        self.name, self._ledger, self._settings, self._say = name, ledger, settings, say
        self._desks: dict[str, _Desk] = {}
        self._lock = threading.Lock()
        self._leaving = threading.Event()
        self._in_touch_since = self._last_beat = time.monotonic()

    @property
    def seconds_in_touch(self) -> float:
        """For how long the database has been reached without a break."""
        now = time.monotonic()
        return now - self._in_touch_since if now - self._last_beat < 3 * BEAT_SECONDS else 0.0

    @contextmanager
    def on_duty(self) -> Iterator[None]:
        Worker.of_this_process = self
        self._ledger.beat(self.name)
        pulse = threading.Thread(target=self._beat, daemon=True)
        pulse.start()
        try:
            yield
        finally:
            self._leaving.set()
            pulse.join(BEAT_SECONDS)
            self._close_desks(lambda desk: True)
            database.briefly(lambda: self._ledger.sign_off(self.name))

    async def answer(self, terms: Terms, question: str) -> Result:
        try:
            result = await self._answer(terms, question)
        except CopilotError as error:
            result = Result.failed(str(error))
        except Exception as error:
            log.debug("a row broke off", exc_info=True)
            cause = f"Internal error ({type(error).__name__}: {error}). --verbose shows where."
            result = Result.failed(cause, settled=True)
        if self._leaving.is_set():
            # Its model and providers were stopped under it. Left unfinished, the row goes to another worker.
            await asyncio.Event().wait()
        if terms.submitter != self.name:
            self._say(f"{result.record['status']}: {result.record['error'] or question}")
        return result

    async def _answer(self, terms: Terms, question: str) -> Result:
        desk = await asyncio.to_thread(self._take_desk, terms)
        try:
            if spent := desk.budget.refusal:
                return Result.failed(spent).model_copy(update={"spent": spent})
            if terms.workflow == "ask":
                answer, report = await desk.copilot.aask(question), b""
            elif terms.workflow == "calc":
                answer, report = await _sheet(desk.copilot, question, **terms.arguments), b""
            else:
                answer, report = await _report(desk.copilot, question, terms.arguments)
        finally:
            with self._lock:
                desk.rows, desk.used = desk.rows - 1, time.monotonic()
        away = terms.submitter != self.name
        run = await asyncio.to_thread(Store(self._settings.home).pack, answer.run_id) if away else b""
        spent = desk.budget.refusal
        return Result(
            record=_record(answer),
            # Any other failure, such as an unknown ticker, is the row's own and would only happen again.
            settled=not answer.interrupted and (answer.status == "answered" or not spent),
            spent=spent,
            run=base64.b64encode(run).decode(),
            report=base64.b64encode(report).decode(),
        )

    def _take_desk(self, terms: Terms) -> _Desk:
        key, options = terms.model_dump_json(), terms.options_on(self._settings)
        if options.get("base_url") != self._settings.base_url and (held := next(filter(os.getenv, SERVER_KEYS), None)):
            raise CopilotError(f"{self.name} sends its {held} to no server that a batch names. Give it --base-url.")
        budget = SharedBudget(self._ledger, terms, self.name)  # not under the lock: it may wait for the database
        with self._lock:
            if self._leaving.is_set():
                raise CopilotError("The worker is stopping.")
            if key not in self._desks:
                copilot = Copilot(**options, _gate=budget.gate, _budget=budget)
                self._desks[key] = _Desk(copilot, budget)
            self._desks[key].rows += 1
            return self._desks[key]

    def _close_desks(self, chosen: Callable[[_Desk], bool]) -> None:
        with self._lock:
            desks = [self._desks.pop(key) for key, desk in list(self._desks.items()) if chosen(desk)]
        for desk in desks:
            desk.close()

    def _beat(self) -> None:
        away = False
        while not self._leaving.wait(BEAT_SECONDS):
            try:
                self._ledger.beat(self.name)
            except sa.exc.SQLAlchemyError as error:
                if not away:
                    self._say(f"Waiting for the database, which cannot be reached: {database.cause_of(error)}")
                away = True
            else:
                if away or not self.seconds_in_touch:
                    self._in_touch_since = time.monotonic()
                away, self._last_beat = False, time.monotonic()
            self._close_desks(lambda desk: not desk.rows and time.monotonic() - desk.used > IDLE_SECONDS)


def work(settings: Settings, say: Callable[[str], None]) -> None:
    """Takes rows of any batch in the database, until interrupted."""
    name = f"{PREFIX}{secrets.token_hex(4)}"
    with (
        database.connected(database.parse_url(settings.database_url or "")) as engine,
        Worker(name, Ledger(engine), settings, say).on_duty(),
        database.queue(engine, name, settings.concurrency, settings.verbose),
    ):
        say(f"{name} is waiting for rows (Ctrl-C stops it)")
        threading.Event().wait()


async def _sheet(copilot: Copilot, company: str, worksheet: str, assumed: list[str]) -> Answer:
    return await copilot.aask(for_companies(worksheet, [company]), workflow="calc", assumed=assumed)


async def _report(copilot: Copilot, company: str, arguments: dict[str, Any]) -> tuple[Answer, bytes]:
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "report")
        answer = await copilot.aask(company, workflow="report", out=out, **arguments)
        if not answer.files:
            return answer, b""
        return answer, Path(await asyncio.to_thread(shutil.make_archive, str(out), "zip", out)).read_bytes()


def _record(answer: Answer) -> dict[str, Any]:
    whole = answer_json(answer)
    for figure in whole["figures"]:
        figure.pop("finding", None)
    return {key: whole[key] for key in RECORDED} | ({"values": _values(answer)} if answer.workflow == "calc" else {})


def _values(answer: Answer) -> list[dict[str, Any]]:
    """A worksheet's results, unrounded."""
    return [
        {"label": CHANGE * finding.change + finding.label, "of": finding.entity.symbol, "period": finding.period.label}
        | finding.model_dump(include={"value", "unit", "currency"})
        for finding in answer.findings
        if finding.key
    ]
