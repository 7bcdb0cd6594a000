"""Reading a known measure of one entity from the tables on file."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from copilot.evidence.findings import Entity
from copilot.evidence.tables import Table
from copilot.market.measures import Dataset, Measure, datasets, histories_of, parts_of
from copilot.market.periods import DAYS, SLACK, Grain, fiscal_number
from copilot.worksheet.arithmetic import apply, operate, renamed
from copilot.worksheet.columns import dates_in, read_column, scaled
from copilot.worksheet.evaluate import Scope, together
from copilot.worksheet.faults import Missing
from copilot.worksheet.feed import Need, Pin
from copilot.worksheet.found import read_pin, route
from copilot.worksheet.functions.time import asof, rolling
from copilot.worksheet.values import ATOM, Value, constant
from tools_index.calls.units import Unit, unit_of
from tools_index.spec import Tool, ToolError

FIRST_DAY = "1960-01-01"  # whole histories are fetched, since a later line may look back by any amount
# In these months a fiscal year may go by the year in which it began, as many retailers' do.
EARLY_ENDS = (1, 2)


@dataclass
class Reader:
    scope: Scope
    entity: Entity
    grain: Grain  # of statements; "day" puts the last twelve months' beside each day's price
    provider: str = ""
    skip: Sequence[str] = ()
    errors: list[str] = field(default_factory=list)
    providers: set[str] = field(default_factory=set)  # those that gave a table

    async def history(self, measure: Measure) -> Value | None:
        """Every period that has a value, oldest first. A later way of the measure fills in what the earlier lack."""
        ways: list[Value] = []
        for dataset, columns in measure.places:
            if dataset.shape != "snapshot":
                ways += await self._columns(measure, dataset, columns)
        for formula in measure.formulas:
            if ways and (ways[0].grain == "day" or await self._is_complete(ways, measure)):
                break
            if (worked := await self._formula(measure, formula)) and (not ways or worked.grain == ways[0].grain):
                ways.append(worked)
        if not ways:
            return None
        rows = ways[0].rows
        if len(ways) > 1:
            rows = pd.concat([way.rows for way in ways]).drop_duplicates(["period", "seq"])
            rows = rows.sort_values(["period", "seq"], ignore_index=True)
        return as_measure(ways[0].but(rows=rows, whole=None).noting(*ways), measure)

    async def snapshot(self, measure: Measure, dataset: Dataset, columns: list[str]) -> Value | None:
        if pin := await self._routed(measure, dataset):
            return as_measure(await read_pin(self.scope, pin, self.entity), measure)
        table = await self.table(dataset)
        if table is None or not (column := next((name for name in columns if name in table.columns), None)):
            return None
        taken, as_of = table.info.fetched_at.date(), self.scope.feed.as_of
        if as_of and taken > as_of:
            self.errors.append(f"{dataset.tool} gives only a snapshot of {taken}, which was not known on {as_of}.")
            return None
        value = await self._read(measure, dataset, table, column, None)
        if not dataset.company:
            symbols = table.rows["symbol"].to_pandas().str.strip().str.replace("/", "-").iloc[value.rows["at"]]
            value = value.but(rows=value.rows.assign(entity=symbols.array))
        # The snapshot's date is said with the figure, and is not later than the run's today.
        notes = tuple(note for note in value.remarks.notes if dataset.tool not in note)
        return as_measure(value.but(remarks=replace(value.remarks, notes=notes)), measure) if len(value.rows) else None

    async def table(self, dataset: Dataset, grain: Grain = "", **others: Any) -> Table | None:
        arguments: dict[str, Any] = {"symbol": self.entity.symbol} if dataset.company else {}
        if dataset.shape == "statement":
            arguments["period"] = "annual" if (grain or self.grain) == "year" else "quarter"
        elif dataset.shape == "series":
            arguments["start_date"] = FIRST_DAY
        choice = (
            {"skip": self.skip, "provider": self.provider}
            if dataset.shape != "snapshot"
            else {"provider": self.provider}
        )
        try:
            table = await self.scope.feed.fetch(dataset.tool, arguments, **(others or choice))
        except ToolError as error:
            self.errors += [] if others else [str(error)]
            return None
        if not others:
            self.providers.add(table.info.provider)
        return table

    async def _routed(self, measure: Measure, dataset: Dataset) -> Pin | None:
        keywords = (measure.label.replace("{} ", ""), dataset.keywords)
        entity = self.entity if dataset.company else None
        return await route(
            self.scope, Need(measure.name, keywords, self.entity.symbol * dataset.company, entity, on_file=dataset.tool)
        )

    async def _is_complete(self, ways: list[Value], measure: Measure) -> bool:
        """Whether the ways so far give the newest period of the table, and one for every other that is not blank."""
        table = await self.table(histories_of(measure)[0])
        held = {period for way in ways for period in way.rows["period"]}
        newest = max(way.rows["date"].max() for way in ways if len(way.rows)) if held else None
        if table is None or newest is None or not table.info.last_date:
            return table is None
        return newest.date() >= table.info.last_date and len(held) >= table.info.row_count - 1 - 3 * (
            self.grain != "year"
        )

    async def _columns(self, measure: Measure, dataset: Dataset, columns: list[str]) -> list[Value]:
        if pin := await self._routed(measure, dataset):
            return [await read_pin(self.scope, pin, self.entity)]
        if (table := await self.table(dataset)) is None:
            return []
        dated = dataset.dated or table.info.date_column
        found = []
        for column in [name for name in columns if name in table.columns and dated in table.columns]:
            value = await self._read(measure, dataset, table, column, dated)
            if (other := measure.less.get(column)) in table.columns:
                part = await self._read(measure, dataset, table, other or "", dated)
                found += [operate("-", value, part)] if set(part.rows["period"]) & set(value.rows["period"]) else []
            found += [value] * bool(len(value.rows))
        if dataset.shape == "statement":
            found = [await self._by_fiscal_period(value, measure, dataset, table) for value in found]
        return [value for value in found if len(value.rows)]

    async def _read(self, measure: Measure, dataset: Dataset, table: Table, column: str, dated: str | None) -> Value:
        mask = np.ones(table.info.row_count, dtype=bool)
        for other, pattern in measure.only.items():
            mask &= table.rows[other].to_pandas().astype(str).str.fullmatch(pattern).to_numpy(dtype=bool)
        first = table.rows.slice(0, 1).to_pylist()[0]
        known = unit_of(
            Tool(table.info.tool, "", "fetcher", ()), table.info.provider, column, table.info.arguments, first
        )
        currency = await self._currency(dataset, known) if measure.unit in ("money", "price") else ""
        value = read_column(
            table,
            column,
            label=measure.label,
            unit=measure.unit,
            entity=self.entity,
            dated=dated,
            mask=mask,
            details=dataset.details,
            currency=currency,
            zero_is_blank=dataset.zero_is_blank,
        ).but(events=dataset.shape == "events")
        if dataset.shape == "series" and len(value.rows) and (last := table.info.last_date):
            reason = f"The row for {last} has no {measure.label}, so the one before is given."
            value = value.noting(
                voids=[(self.entity.symbol, last.toordinal(), reason)] * (value.rows["date"].iloc[-1].date() < last)
            )
        value = scaled(value, known.scale)
        return (
            apply(value, np.abs, "abs({})", measure.label) if measure.outflow and (value.numbers < 0).any() else value
        )

    async def _currency(self, dataset: Dataset, known: Unit) -> str:
        """A company may report in another currency than its shares are quoted in."""
        if stated := dataset.currency or known.currency or self.entity.currency:
            return stated
        table = await self.table(datasets()["quote" if dataset.quoted else "metrics"], skip=())
        return str(table.value(0, "currency") or "") if table and "currency" in table.columns else ""

    async def _by_fiscal_period(self, value: Value, measure: Measure, dataset: Dataset, table: Table) -> Value:
        grain: Grain = "year" if self.grain == "year" else "quarter"
        numbers = await self._fiscal_numbers(dataset, table, grain)
        periods = [numbers.get(day.date(), 0) for day in value.rows["date"]]
        rows = value.rows.assign(period=periods, seq=0).query("period > 0").drop_duplicates("period", keep="last")
        nature = "balance" if dataset.balance else "flow"
        value = value.but(rows=rows.reset_index(drop=True), grain=grain, fiscal=True, nature=nature, whole=None)
        if self.grain in ("year", "quarter"):
            return value
        if not dataset.balance:
            value = (
                rolling(value, 4, "mean" if measure.averaged else "sum") if len(value.rows) >= 4 else value.taking([])
            )
        return value.but(grain="ttm", whole=None, remarks=replace(value.remarks, gaps=()))

    async def _fiscal_numbers(self, dataset: Dataset, table: Table, grain: Grain) -> dict[date, int]:
        if stated := _stated_periods(table, grain):
            return stated
        annual = table if grain == "year" else await self.table(dataset, "year")
        newest = annual.info.last_date if annual else None
        month, shift = (newest - SLACK).month if newest else 12, 0
        if newest and month in EARLY_ENDS and (other := await self.table(dataset, "year", skip=[table.info.provider])):
            shifts = [year - fiscal_number("year", day, month) for day, year in _stated_periods(other, "year").items()]
            shift = shifts[0] * (1 if grain == "year" else 4) if shifts else 0
        days = dates_in(table, table.info.date_column or "").tolist()
        return {day: fiscal_number(grain, day, month) + shift for day in days if day}

    async def _formula(self, measure: Measure, formula: str) -> Value | None:
        parts = parts_of(formula)
        found = await together(map(self.history, parts))
        if any(value is None for value in found):
            return None
        # Prices and statements meet on the dates of whichever was asked for.
        target = next((value for value in found if (value.grain == "day") == (self.grain == "day")), found[0])
        try:
            found = [value if value.grain == target.grain else asof(value, target).but(whole=None) for value in found]
            return await work_out(
                self.scope, formula, dict(zip((part.name for part in parts), found, strict=True)), self.grain
            )
        except Missing as error:
            self.errors.append(str(error))
            return None


async def work_out(scope: Scope, formula: str, parts: dict[str, Value], grain: Grain) -> Value:
    names = {**parts, "period_days": constant(DAYS["quarter" if grain == "quarter" else "year"], "period_days")}
    value: Value = await scope.within(names).evaluate(ast.parse(formula, mode="eval").body)
    natures = {part.nature for part in parts.values()}
    if grain == "quarter" and {"flow", "balance"} <= natures and "period_days" not in formula:
        return value.noting(
            notes=["A ratio of a quarter's flow to a balance is for that quarter, and is not annualised."]
        )
    return value


def as_measure(value: Value, measure: Measure) -> Value:
    rows = value.rows if measure.unit in ("money", "price") else value.rows.assign(currency="")
    fields = {"label": measure.label, "unit": measure.unit, "name": measure.name, "binding": ATOM, "change": False}
    return renamed(value.but(rows=rows.assign(since=0)), **fields).noting(notes=[measure.note] * bool(measure.note))


def _stated_periods(table: Table, grain: Grain) -> dict[date, int]:
    """The fiscal year or quarter of each row, newest first, where the vendor names it."""
    if not {"fiscal_year", "fiscal_period"} <= set(table.columns) or not table.info.date_column:
        return {}
    rows = zip(
        dates_in(table, table.info.date_column).tolist(),
        table.values("fiscal_year"),
        table.values("fiscal_period"),
        strict=True,
    )
    named = sorted(((day, int(year), str(part)) for day, year, part in rows if day and year), reverse=True)
    if grain == "year":
        return {day: year for day, year, _ in named}
    return {day: year * 4 + int(part[1]) - 1 for day, year, part in named if part in ("Q1", "Q2", "Q3", "Q4")}
