"""Watches: conditions that are checked with no model, and reported when they turn true.

An alert is written down as soon as it is found, and crossed off only once it has been handed over. So a check that is
killed may lead to an alert being reported twice, but never to its being lost.
"""

from __future__ import annotations

import ast
import asyncio
import builtins
import hashlib
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel

from copilot.errors import CopilotError, ModelError, UsageError
from copilot.runtime.blocking import wait
from copilot.saved.sheets import Runner, as_usage, of_run, of_text
from copilot.saved.shelf import SavedSheet, Shelf, write
from tools_index.home import private_folder

if TYPE_CHECKING:
    from copilot.answer import Answer

AT_ONCE = 4
LOCK_SECONDS = 0.1
_CALL = re.compile(r"\w\(")
Status = Literal["new", "true", "false", "failed"]


class Alert(BaseModel):
    """A watch has fired, and `text` gives the figures; or it has failed, and `text` gives the cause."""

    name: str
    at: datetime
    text: str
    run_id: str = ""


class Check(BaseModel):
    fired: list[Alert] = []
    failed: list[Alert] = []

    @property
    def names(self) -> dict[str, list[str]]:
        return {kind: list(dict.fromkeys(alert.name for alert in alerts)) for kind, alerts in self}


class Watch(SavedSheet):
    status: Status = "new"  # at its last check
    checked_at: datetime | None = None
    reason: str = ""  # why that failed
    last_alert: Alert | None = None


class _State(BaseModel):
    format: Literal[1] = 1
    condition: str = ""  # a hash: what was known of one condition says nothing of another
    holding: list[str] = []  # the rows of the condition that were last known to be true
    status: Status = "new"
    checked_at: datetime | None = None
    reason: str = ""
    last_alert: Alert | None = None
    unreported: list[Alert] = []


class Watches:
    def __init__(self, copilot: Runner) -> None:
        self._copilot, self._settings = copilot, copilot._settings
        self._shelf = Shelf(self._settings.home / "watches", "watch", "watch list")

    async def aadd(self, name: str, condition: str, *, follows: str | None = None, force: bool = False) -> Watch:
        """`condition` is a formula, or words that are planned now. They may follow up a run, as a question may."""
        from copilot.worksheet.lint import checked, needs_an_agent

        force = force or self._settings.force
        self._shelf.require_free(name, force)
        if not (_CALL.search(condition) or _is_worksheet(condition)):
            from copilot.engine import checked_question

            answer = await self._copilot.aask(f"Yes or no: {checked_question(condition)}", follows=follows)
            sheet = self._planned(name, answer).model_copy(update={"question": condition})
        else:
            sheet = of_text(name, condition, self._settings)
            with as_usage():
                _as_checked(sheet.worksheet)
            if needs_an_agent(checked(sheet.worksheet)):  # its `find`s are pinned now, since a check asks no model
                sheet = self._planned(name, await self._copilot.aask(condition, workflow="calc"))
        self._shelf.put(sheet, force)
        return self._watch(sheet)

    def add(self, name: str, condition: str, **options: Any) -> Watch:
        return wait(self.aadd(name, condition, **options))

    def list(self) -> builtins.list[Watch]:
        return [self._watch(sheet) for sheet in self._shelf.list()]

    def remove(self, name: str) -> None:
        self._shelf.delete(name)
        self._state_file(name).unlink(missing_ok=True)

    @asynccontextmanager
    async def checking(self) -> AsyncIterator[Check]:
        """Checks all on fresh data. Its alerts count as reported only if the block ends well."""
        from filelock import AsyncFileLock

        from copilot.models import ScriptedModel

        lock = AsyncFileLock(private_folder(self._shelf.folder) / ".checking", run_in_executor=False)
        async with await lock.acquire(poll_interval=LOCK_SECONDS):
            sheets, turns = self._shelf.list(), asyncio.Semaphore(AT_ONCE)
            refusal = ModelError("A check asks no model, and this watch now needs one. Add it again.")
            # Workers of its own, since those that have served before may remember their replies.
            options = self._settings.changed(refresh=True, agents="auto").model_dump(exclude_unset=True)
            options |= {"model": ScriptedModel({"*": refusal}), "planner_model": None}

            async def one(sheet: SavedSheet) -> tuple[_State, str]:
                async with turns:
                    return await self._check(fresh, sheet)

            make: Any = type(self._copilot)
            with closing(make(**options, extra_tools=self._copilot._services._extra_tools)) as fresh:
                found = dict(
                    zip((sheet.name for sheet in sheets), await asyncio.gather(*map(one, sheets)), strict=True)
                )
            yield Check(
                fired=[alert for state, _ in found.values() for alert in state.unreported],
                failed=[
                    Alert(name=name, at=datetime.now(UTC), text=state.reason, run_id=run_id)
                    for name, (state, run_id) in found.items()
                    if state.status == "failed"
                ],
            )
            for name, (state, _) in found.items():
                if state.unreported:
                    self._keep(name, state.model_copy(update={"unreported": []}))

    async def acheck(self) -> Check:
        async with self.checking() as check:
            return check

    def check(self) -> Check:
        return wait(self.acheck())

    async def _check(self, copilot: Runner, sheet: SavedSheet) -> tuple[_State, str]:
        from copilot.runs.store import Store

        state, now = self._state(sheet), datetime.now(UTC)
        state.checked_at, answer, verdicts, fired = now, None, dict[str, bool](), False
        try:
            if sheet.fault:
                raise UsageError(sheet.fault)
            options = sheet.options(dict(self._settings)) | ({"assumed": sheet.assumed} if sheet.assumed else {})
            answer = await copilot.aask(_as_checked(sheet.worksheet), workflow="calc", **options)
            verdicts, state.reason = _verdicts(answer), " ".join(answer.gaps[:3])
        except CopilotError as error:
            state.reason = str(error)
        true = {row for row, holds in verdicts.items() if holds}
        if answer and (fired := bool(true - {*state.holding})):
            state.last_alert = Alert(name=sheet.name, at=now, text=answer.answer, run_id=answer.run_id)
            state.unreported.append(state.last_alert)
        # Where data is missing, only a company's own row is known to be false: a count or a maximum may lack its part.
        unknown = {row for row in state.holding if state.reason and (row not in verdicts or row.endswith(":"))}
        state.holding = sorted(true | unknown)
        state.status = "failed" if state.reason else "true" if true else "false"
        self._keep(sheet.name, state)
        if answer and not (fired or state.reason):
            Store(self._settings.home).delete(answer.run_id)  # or cron would fill the disk with them
        return state, answer.run_id if answer else ""

    def _planned(self, name: str, answer: Answer) -> SavedSheet:
        if answer.status != "answered":
            raise CopilotError(f"No watch was added. {' '.join(answer.gaps[:3])}")
        sheet = of_run(name, answer.run_id, self._settings)
        if not any(finding.key and finding.unit == "truth" for finding in answer.findings):
            raise CopilotError(
                f"No watch was added, since this is not true or false:\n{sheet.worksheet}\n"
                "Say it in other words, or write the formula."
            )
        with as_usage():
            _as_checked(sheet.worksheet)
        return sheet

    def _watch(self, sheet: SavedSheet) -> Watch:
        known = self._state(sheet).model_dump(include=set(Watch.model_fields))
        return Watch(**sheet.model_dump(), **known)

    def _state(self, sheet: SavedSheet) -> _State:
        """Where it is damaged the watch begins anew, and so fires if it is true."""
        state = _State()
        with suppress(OSError, ValueError):
            state = _State.model_validate_json(self._state_file(sheet.name).read_bytes())
        condition = hashlib.sha256(sheet.worksheet.encode()).hexdigest()
        if sheet.fault or state.condition == condition:
            return state
        return _State(condition=condition, unreported=state.unreported)

    def _keep(self, name: str, state: _State) -> None:
        if self._shelf.file(name).exists():  # it may have been removed meanwhile
            write(self._state_file(name), state.model_dump_json())

    def _state_file(self, name: str) -> Path:
        return self._shelf.file(name).with_suffix(".state")


def _is_worksheet(text: str) -> bool:
    """Names that mean nothing make it words, as in `AAPL < 200`."""
    from copilot.worksheet.faults import Fault
    from copilot.worksheet.lint import checked

    with suppress(Fault):
        return not isinstance(getattr(checked(text).lines[-1].formula, "value", None), str)
    return False


def _as_checked(worksheet: str) -> str:
    """What a check runs. Raises Fault where it is plain without any data that no result is a condition."""
    from copilot.market.measures import measures
    from copilot.worksheet.faults import Fault
    from copilot.worksheet.parse import parse
    from copilot.worksheet.subject import named_results

    def is_number(formula: ast.expr) -> bool:
        is_sum = isinstance(formula, ast.BinOp) and not isinstance(formula.op, ast.BitAnd | ast.BitOr)
        called = getattr(getattr(formula, "func", None), "id", "")
        return is_sum or called in measures() or isinstance(formula, ast.Constant)

    lines, results = named_results(parse(worksheet))
    formulas = {line.name: line.formula for line in parse("\n".join(lines)).lines}
    if all(is_number(formulas[name]) for name in results):
        written = ast.unparse(formulas[results[-1]])[:80]
        raise Fault(f'{written} is not true or false. Write a condition, such as close("ACME") < 50.')
    return "\n".join([*lines, f"as_it_stands([{', '.join(results)}])"])


def _verdicts(answer: Answer) -> dict[str, bool]:
    """Each condition, for each company where it has several, under a name that it keeps from check to check."""
    from copilot.worksheet.functions.repeating import OF_EACH, VERDICT

    verdicts: dict[str, bool] = {}
    for finding in answer.findings:
        if finding.line == len(answer.subtasks) and finding.unit == "truth" and finding.measure.startswith(VERDICT):
            row = f"{finding.measure}:{finding.entity.symbol * finding.measure.endswith(OF_EACH)}"
            verdicts[row] = verdicts.get(row, False) or bool(finding.value)
    return verdicts
