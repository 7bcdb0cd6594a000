"""Fetching the tables behind a measure, for one company and one stretch of time."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from typing import Any

from copilot.agents.directory import name_words
from copilot.agents.run import Run
from copilot.evidence.findings import Entity
from copilot.evidence.periods import When
from copilot.evidence.selection import HOLIDAY
from copilot.evidence.tables import Table
from copilot.evidence.timeline import SLACK, YEAR, Timeline, from_column, from_formula
from copilot.evidence.vocabulary import Dataset, Measure, datasets, inputs
from tools_index.spec import ToolError

# Statements of a company from these countries are in this currency, where no vendor says otherwise.
HOME_CURRENCIES = {"United States": "USD"}
WHOLE_UNITS = {"GBp": "GBP", "GBX": "GBP", "ZAc": "ZAR", "ILA": "ILS"}  # only prices are quoted in pence and cents


@dataclass
class Shelf:
    run: Run
    subtask: int | None
    entity: Entity
    when: When
    history: bool = False  # past values are needed, which no snapshot has
    lookback: timedelta = SLACK  # daily rows needed before the first day asked about
    skip: tuple[str, ...] = ()  # providers that have been found to lack the period
    given: Sequence[Table] = ()  # lists of companies from earlier subtasks
    firm: str = ""  # only rows that this firm issued count
    provider: str = ""  # the one that the user asked for
    errors: list[ToolError] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    _fetching: dict[str, asyncio.Future[Table | None]] = field(default_factory=dict)

    async def line(self, measure: Measure) -> Timeline | None:
        """From the first column or formula that has values."""
        for way in self._ways(measure):
            line = await (self._formula(measure, way) if isinstance(way, str) else self._column(measure, *way))
            if line and line.observations:
                return line
        return None

    def _ways(self, measure: Measure) -> list[str | tuple[Dataset, list[str]]]:
        places = [(datasets()[name], columns) for name, columns in measure.at.items()]
        if "prices" in measure.at and self.provider != datasets()["screener"].provider:
            places = [place for place in places if place[0].name != "screener"]  # its prices have no date
        snapshots = [place for place in places if place[0].shape == "snapshot"]
        formulas = measure.formulas if measure.window is None else []
        dated: list[str | tuple[Dataset, list[str]]] = [
            *(place for place in places if place not in snapshots),
            *formulas,
        ]
        if self.history:
            return dated
        snapshots.sort(key=lambda place: place[0].provider != self.provider)
        if self.given and "screener" in measure.at:
            snapshots.insert(0, (datasets()["peers"], measure.at["screener"]))
        # What the statements give is taken from them, so that all such figures share one named period.
        from_statements = measure.shapes == {"statement", "snapshot"} and self._reported(measure)
        if self.run.settings.as_of or self.when.quarterly or (from_statements and not self.when.trailing):
            return [*dated, *snapshots]
        return [*snapshots, *dated]

    @staticmethod
    def _reported(measure: Measure) -> bool:
        first = next(iter(measure.at), None)
        return bool(measure.formulas) or (first is not None and datasets()[first].shape == "statement")

    async def _column(self, measure: Measure, dataset: Dataset, columns: list[str]) -> Timeline | None:
        table = self.given[0] if dataset.name == "peers" else await self.table(dataset)
        if table is None:
            return None
        rows = None
        if dataset.name in ("peers", "screener"):
            spellings = {self.entity.symbol.replace("-", mark) for mark in "-./"}
            rows = [row for row, symbol in enumerate(table.values("symbol")) if symbol in spellings]
        if self.firm and "analyst_firm" in table.columns:
            rows = [row for row, firm in enumerate(table.values("analyst_firm")) if same_firm(firm or "", self.firm)]
            self.errors += [ToolError(f"the data has none from {self.firm}", "empty")] * (not rows)
        lines = [from_column(self.entity, measure, dataset, table, c, rows) for c in columns if c in table.columns]
        line = next((line for line in lines if line.observations), None)
        if line and line.unit in ("money", "price"):
            currency = await self._currency(dataset, table)
            quoted = line.unit == "price" and dataset.name in ("prices", "quote", "targets", "consensus")
            line.currency = currency if quoted else WHOLE_UNITS.get(currency or "", currency)
        if line and dataset.shape == "statement":
            line.quarterly = self.when.quarterly
            annual = await self.table(dataset, annual=True) if line.quarterly else table
            line.year_end = (annual.info.last_date - SLACK).month if annual and annual.info.last_date else 12
        return line

    async def _formula(self, measure: Measure, formula: str) -> Timeline | None:
        named = inputs(formula)
        lines = await asyncio.gather(*(self.line(part) for part in named.values()))
        parts = {name: line for name, line in zip(named, lines, strict=True) if line}
        if len(parts) < len(named):
            return None
        if len({part.currency for part in parts.values() if part.unit in ("money", "price")}) > 1:
            self.errors.append(ToolError("its inputs are in different currencies", "empty"))
            return None
        if self.when.quarterly and "365" in formula:
            formula = formula.replace("365", "91.25")  # a quarter's flows over a quarter's days
        if self.when.quarterly and len({part.dataset.shape for part in parts.values()}) > 1:
            return await replace(self, when=replace(self.when, quarterly=False), _fetching={}).line(measure)
        return from_formula(measure, formula, parts)

    async def table(self, dataset: Dataset, *, annual: bool = False) -> Table | None:
        arguments: dict[str, Any] = {"symbol": self.entity.symbol} if dataset.company else {}
        if dataset.shape == "statement":
            arguments["period"] = "quarter" if self.when.quarterly and not annual else "annual"
        if dataset.shape != "series":
            return await self._fetch(dataset.tool, arguments)
        today = self.run.today
        if self.when.points and self.when.historical:
            start, end = self.when.window(today) or (today, today)
            return None if start > today else await self._between(dataset, arguments, start, min(end, today))
        # Counted back from the newest row, so that stale data still gives a whole window.
        recent = await self._fetch(dataset.tool, arguments)
        if recent is None or not (recent.info.first_date and recent.info.last_date):
            return recent
        last = recent.info.last_date
        start = (self.when.window(last) or (last - YEAR * self.history,))[0] if not self.when.points else last
        if recent.info.first_date <= start - self.lookback + HOLIDAY:
            return recent
        return await self._between(dataset, arguments, start, last) or recent

    async def _between(self, dataset: Dataset, arguments: dict[str, Any], start: date, end: date) -> Table | None:
        dates = {"start_date": (start - self.lookback).isoformat(), "end_date": end.isoformat()}
        return await self._fetch(dataset.tool, arguments | dates)

    async def _fetch(self, tool: str, arguments: dict[str, Any]) -> Table | None:
        async def fetch() -> Table | None:
            try:
                skip = self.skip or await self._others(tool)
                table = await self.run.fetch(tool, arguments, skip=skip, subtask=self.subtask)
            except ToolError as error:
                self.errors.append(error)
                return None
            self.tables.append(table)
            return table

        key = f"{tool} {arguments}"
        if key not in self._fetching:
            self._fetching[key] = asyncio.ensure_future(fetch())
        return await self._fetching[key]

    async def _others(self, tool: str) -> tuple[str, ...]:
        """The tool's other providers, where the one that the user asked for serves it."""
        if not self.provider:
            return ()
        index = await self.run.services.index()
        usable = {provider.name for provider in index.usable(index.get(tool))}
        return tuple(sorted(usable - {self.provider})) if self.provider in usable else ()

    async def _currency(self, dataset: Dataset, table: Table) -> str | None:
        if dataset.currency:
            return dataset.currency
        if dataset.shape != "statement":
            # The currency in a table of metrics is that of the statements, not of the listing.
            stated = None if dataset.tool == datasets()["metrics"].tool else _first(table, "currency")
            listing = stated or self.entity.currency or await self._asked("quote")
            return listing or ("USD" if self.entity.symbol.replace("-", "").isalpha() else None)
        directory = self.run.services.directory
        listed = directory.by_ticker(self.entity.symbol) if directory else None
        reported = _first(table, "reported_currency") or await self._asked("metrics")
        return reported or HOME_CURRENCIES.get(listed.country if listed else "")

    async def _asked(self, dataset: str) -> str | None:
        """The currency that a snapshot names. Its failure is no gap, and its rows are no evidence."""
        try:
            executor = await self.run.services.executor()
            rows = (await executor.call(datasets()[dataset].tool, {"symbol": self.entity.symbol})).rows
        except ToolError:
            return None
        return rows["currency"][0].as_py() if "currency" in rows.column_names else None


def same_firm(listed: str, asked: str) -> bool:
    """Either may be the other's beginning, and "X of Y" may go by its initials."""
    own = "".join(name_words(listed))
    spellings = {"".join(name_words(asked)), re.sub(r"^(\w)\w* of (\w).*", r"\1of\2", asked.lower())}
    return any(own and name and (own.startswith(name) or name.startswith(own)) for name in spellings)


def _first(table: Table, column: str) -> str | None:
    return next(filter(None, table.values(column)), None) if column in table.columns else None
