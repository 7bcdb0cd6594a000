"""A saved worksheet, worked out again over the run's stored tables, with no model and no network."""

import asyncio
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import date
from typing import Any

import numpy as np

from copilot import events
from copilot.errors import CopilotError
from copilot.evidence.findings import Entity, Finding
from copilot.evidence.tables import Table
from copilot.runs.saved import SavedRun
from copilot.worksheet.describe import findings_of
from copilot.worksheet.evaluate import Work
from copilot.worksheet.faults import Fault, Missing, UnknownName
from copilot.worksheet.feed import Need, Pin
from copilot.worksheet.functions.time import growth
from copilot.worksheet.lint import checked, pins_of
from copilot.worksheet.parse import Sheet
from copilot.worksheet.values import Display, Value
from tools_index.spec import ToolError

Row = tuple[Value, int]


class StoredFeed:
    """Gives what the run was given, failures included, so that a worksheet takes the same way to its data."""

    cross_check = False

    def __init__(self, saved: SavedRun) -> None:
        as_of = saved.started.options.get("as_of")
        self.today = saved.started.today
        self.as_of = date.fromisoformat(as_of) if as_of else None
        self.tables: Mapping[str, Table] = saved.tables
        calls = [event for event in saved.events if isinstance(event, events.ToolCalled)]
        self._calls = {call.key: call for call in sorted(calls, key=lambda call: bool(call.table))}
        resolved = [event.companies for event in saved.events if isinstance(event, events.CompaniesResolved)]
        self._companies = resolved[-1] if resolved else []

    async def fetch(
        self, tool: str, arguments: dict[str, Any], *, skip: Sequence[str] = (), provider: str = ""
    ) -> Table:
        plain = json.loads(json.dumps(arguments, default=str))
        wanted = events.ToolCalled(subtask=None, tool=tool, arguments=plain, provider=provider.lower(), skip=[*skip])
        call = self._calls.get(wanted.key, wanted)
        if not call.table or call.table not in self.tables:
            raise ToolError(call.error or f"The run stored no reply of {tool}.")
        return self.tables[call.table]

    async def resolve(self, name: str) -> Entity:
        known = [entity for entity in self._companies if name in entity.aliases]
        known += [entity for entity in self._companies if name in (entity.symbol, entity.name)]
        if not known:
            raise UnknownName(name)
        return known[0]

    async def route(self, need: Need) -> Pin | None:
        if not need.on_file:
            raise Missing(f"The run found no tool for {need.what}.")
        return None


class Replay:
    """Raises Fault where the text is no worksheet. `kind` is for those who want to watch the work."""

    def __init__(self, saved: SavedRun, worksheet: str, kind: Callable[[Sheet, list[Pin]], Work] = Work) -> None:
        self.sheet = checked(worksheet)
        self.work = kind(self.sheet, list(pins_of(self.sheet)))
        self.failures: dict[int, str] = {}  # by line
        self._values: dict[int, list[Value]] = {}
        # In a thread, since the caller may or may not be inside an event loop.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(asyncio.run, self._solve(StoredFeed(saved))).result()

    async def _solve(self, feed: StoredFeed) -> None:
        for line in self.sheet.lines:
            try:
                await self.work.line(line, feed)
            except CopilotError as error:
                self.work.results[line.number] = Missing(str(error))
                earlier = (self.failures[number] for number in line.uses.values() if number in self.failures)
                self.failures[line.number] = str(error) or next(earlier, "")

    def rows_of(self, finding: Finding) -> Iterator[tuple[Row, Finding]]:
        """The rows that say what the finding says: its value, unit and currency, for its company and period."""
        for value in self._near(finding):
            if value.unit != finding.unit:
                continue
            if isinstance(finding.value, str):
                equal = (value.rows["value"] == finding.value).to_numpy()
            else:
                equal = np.isclose(value.numbers, finding.value, rtol=1e-9, atol=1e-12)
            for row, again in _found(value, equal, finding):
                if again.currency == finding.currency:
                    yield row, again

    def in_place_of(self, finding: Finding) -> Finding | None:
        """What the worksheet gives for the same measure, company and period."""
        alike = (value for value in self._near(finding) if value.name == finding.measure)
        return next((again for value in alike for _, again in _found(value, True, finding)), None)

    def _near(self, finding: Finding) -> Iterator[Value]:
        """All that an answer may show, beginning with what the finding's own line gave."""
        for number in sorted(self.work.results, key=lambda number: number != finding.line):
            if number not in self._values:
                self._values[number] = _showable(self.work.results[number])
            yield from self._values[number]


def values_in(result: Any) -> list[Value]:
    if isinstance(result, list | tuple | Display):
        parts = result.parts if isinstance(result, Display) else result
        return [value for part in parts for value in values_in(part)]
    return [result] * isinstance(result, Value)


def _showable(result: Any) -> list[Value]:
    """A result, the picks that led to it, what they were picked from, and the changes beside a table's columns."""
    own = values_in(result)
    found = own + [step for value in own for step in value.remarks.via]
    found += [value.pool for value in found if value.pool]
    for value in own if isinstance(result, Display | list) else []:
        with suppress(Fault, Missing):
            found += [growth(value)] if "period" in value.by and not value.change else []
    return found


def _found(value: Value, mask: Any, like: Finding) -> Iterator[tuple[Row, Finding]]:
    mask = mask & (value.rows["entity"] == like.entity.symbol).to_numpy()
    if like.period.end:
        mask &= value.rows["date"].to_numpy().astype("M8[D]") == np.datetime64(like.period.end)
    for position in np.flatnonzero(mask):
        yield (value, int(position)), findings_of(value.taking([position]))[0]
