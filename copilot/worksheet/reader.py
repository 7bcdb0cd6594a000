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
from copilot.market.assets import how_quoted, kind_of
from copilot.market.measures import Dataset, Measure, datasets, first_dataset, histories_of, measures, parts_of
from copilot.market.periods import DAYS, SLACK, Grain, When, fiscal_number
from copilot.worksheet import splits
from copilot.worksheet.arithmetic import apply, operate, renamed
from copilot.worksheet.columns import dates_in, read_column, scaled, unit_in
from copilot.worksheet.evaluate import Scope, together
from copilot.worksheet.faults import Missing
from copilot.worksheet.feed import Need, Pin
from copilot.worksheet.found import read_pin
from copilot.worksheet.functions.time import asof, rolling
from copilot.worksheet.pins import FIRST_DAY, route
from copilot.worksheet.values import ATOM, Value, constant
from tools_index.calls.units import Unit
from tools_index.spec import ToolError

# In these months a fiscal year may go by the year in which it began, as many retailers' do.
EARLY_ENDS = (1, 2)
SPLIT_SINCE = 1.45  # today's share count over that of a past day, beyond which a split may lie between
OTHER_BASIS = (
    "Per-share figures are as they were then reported. Prices are adjusted for later splits, and these are not."
)
BY_ITS_END = "A fiscal year is named here by the year in which it ends; the company may call it by the one before."
MIXED = "The vendor worked this period out from figures before and after a split, so it is left out."


@dataclass
class Reader:
    scope: Scope
    entity: Entity
    grain: Grain  # of statements; "day" puts the last twelve months' beside each day's price
    provider: str = ""
    when: When = field(default_factory=When)
    skip: Sequence[str] = ()
    errors: list[ToolError | Missing] = field(default_factory=list)
    providers: set[str] = field(default_factory=set)  # those that gave a table
    newest: date = date.min  # of all the statements that were read
    said: list[tuple[Value, str]] = field(default_factory=list)  # what holds of some rows only
    unnamed: bool = False  # no provider says what the company calls a year that ends early

    async def history(self, measure: Measure) -> Value | None:
        """Every period that has a value, oldest first. A later way of the measure fills in what the earlier lack."""
        if pin := await self.routed(measure):
            value = await read_pin(self.scope, pin, self.need(measure), whole=True)
            return as_measure(value, measure) if value.grain else None
        ways: list[tuple[str, Value]] = []
        for dataset, columns in self.places(measure):
            if dataset.shape != "snapshot" and not (ways and dataset.shape == "events"):
                ways += await self._columns(measure, dataset, columns)
        for formula in measure.formulas:
            first = ways[0][1] if ways else None
            if first and (first.grain == "day" or await self._is_complete([way for _, way in ways], measure)):
                break
            if (worked := await self._formula(measure, formula)) and (not first or worked.grain == first.grain):
                ways.append((formula, worked))
        if not ways:
            return None
        value, held = ways[0][1], set[int]()
        for name, way in ways:
            if name in measure.ways:
                self.said.append((way.taking(~way.rows["period"].isin(held)), measure.ways[name]))
            held |= set(way.rows["period"].tolist())
        if len(ways) > 1:
            rows = pd.concat([way.rows for _, way in ways]).drop_duplicates(["period", "seq"])
            value = value.but(rows=rows.sort_values(["period", "seq"], ignore_index=True))
        return as_measure(value.but(whole=None).noting(*(way for _, way in ways)), measure)

    def explained(self, found: Value) -> Value:
        """With the definitions of the rows that were taken."""
        if found.rows.empty:
            return found
        notes, first, last = [], found.rows["date"].min(), found.rows["date"].max()
        for rows, note in self.said:
            # A day's figure rests on the last statement before it.
            start = first - pd.Timedelta(days=DAYS["year"] * (rows.grain != "day" == found.grain))
            notes += [note] * bool(rows.rows["date"].between(start - SLACK, last + SLACK).any())
        return found.noting(notes=notes + [BY_ITS_END] * self.unnamed)

    async def snapshot(self, measure: Measure, dataset: Dataset, columns: list[str]) -> Value | None:
        table = await self.table(dataset)
        if table is None or not (column := next((name for name in columns if name in table.columns), None)):
            return None
        taken, as_of = table.info.fetched_at.date(), self.scope.feed.as_of
        # A company's sector or home seldom changes, and its date is said with it.
        if as_of and taken > as_of and not (measure.unit == "text" and dataset.name in ("profile", "screener")):
            self.errors.append(Missing(f"only its value on {taken} is known, which was not known on {as_of}."))
            return None
        value = await self._read(measure, dataset, table, column, None)
        if not dataset.company:
            symbols = table.rows["symbol"].to_pandas().str.strip().str.replace("/", "-").iloc[value.rows["at"]]
            value = value.but(rows=value.rows.assign(entity=symbols.array))
        notes = tuple(note for note in value.remarks.notes if dataset.tool not in note)
        return as_measure(value.but(remarks=replace(value.remarks, notes=notes)), measure) if len(value.rows) else None

    def places(self, measure: Measure) -> list[tuple[Dataset, list[str]]]:
        kind = kind_of(self.entity.symbol)
        # The list of stocks takes no ticker, and yet holds nothing else.
        places = [(d.of(kind), columns) for d, columns in measure.places if kind == "security" or d.shape != "snapshot"]
        return [(dataset, columns) for dataset, columns in places if dataset]

    async def table(self, dataset: Dataset, grain: Grain = "", **others: Any) -> Table | None:
        """With `others`, which choose the provider, it is a side question: its failure is nobody's concern."""
        arguments: dict[str, Any] = {"symbol": self.entity.symbol} if dataset.company else {}
        if dataset.shape == "statement":
            arguments["period"] = "annual" if (grain or self.grain) == "year" else "quarter"
        elif dataset.shape == "series":
            arguments["start_date"] = str(FIRST_DAY)
        arguments |= others.pop("arguments", {})
        try:
            choice = others or {"skip": self.skip, "provider": self.provider}
            table = await self.scope.feed.fetch(dataset.tool, arguments, **choice)
        except ToolError as error:
            # Where a table was read and lacks the figure, that further providers have no table is not the cause.
            self.errors += [] if others or (self.skip and error.kind == "empty") else [error]
            return None
        if not others:
            self.providers.add(table.info.provider)
            if dataset.shape == "statement" and not grain:
                self.newest = max(self.newest, table.info.last_date or date.min)
        return table

    def need(self, measure: Measure) -> Need:
        dataset = next((dataset for dataset, _ in self.places(measure)), None) or first_dataset(measure)
        dataset = dataset.of(kind_of(self.entity.symbol)) or dataset
        keywords = (measure.label.replace("{} ", ""), dataset.keywords)
        return Need(measure.name, keywords, self.entity.symbol, self.entity, (self.when,), dataset.tool)

    async def routed(self, measure: Measure) -> Pin | None:
        """None where the tables on file serve."""
        return await route(self.scope, self.need(measure))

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

    async def _columns(self, measure: Measure, dataset: Dataset, columns: list[str]) -> list[tuple[str, Value]]:
        if (table := await self.table(dataset)) is None:
            return []
        dated = dataset.dated or table.info.date_column
        found = []
        for column in [name for name in columns if name in table.columns and dated in table.columns]:
            value = await self._read(measure, dataset, table, column, dated)
            if (other := measure.less.get(column)) in table.columns:
                part = await self._read(measure, dataset, table, other or "", dated)
                shared = set(part.rows["period"]) & set(value.rows["period"])
                found += [(column, operate("-", value, part))] if shared else []
            found += [(column, value)] * bool(len(value.rows))
        if dataset.shape == "statement":
            found = [(name, await self._by_fiscal_period(value, measure, dataset, table)) for name, value in found]
        elif table.info.provider in dataset.as_declared:
            found = [(name, await self._as_declared(value)) for name, value in found]
        return [(name, value) for name, value in found if len(value.rows)]

    async def _read(self, measure: Measure, dataset: Dataset, table: Table, column: str, dated: str | None) -> Value:
        mask = np.ones(table.info.row_count, dtype=bool)
        for other, pattern in measure.only.items():
            mask &= table.rows[other].to_pandas().astype(str).str.fullmatch(pattern).to_numpy(dtype=bool)
        known = unit_in(table, column)
        amount = measure.unit in ("money", "price") and known.kind not in ("points", "rate")
        currency = await self._currency(dataset, known) if amount else ""
        value = read_column(
            table,
            column,
            label=measure.label,
            unit="raw" if known.kind == "rate" else measure.unit,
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
        value = scaled(value, known.scale).noting(notes=how_quoted(self.entity) * (measure.unit == "price"))
        return (
            apply(value, np.abs, "abs({})", measure.label) if measure.outflow and (value.numbers < 0).any() else value
        )

    async def _currency(self, dataset: Dataset, known: Unit) -> str:
        """A company may report in another currency than its shares are quoted in."""
        stated = dataset.currency or known.currency or self.entity.currency
        if stated or kind_of(self.entity.symbol) != "security":
            return stated or ""
        table = await self.table(datasets()["quote" if dataset.quoted else "metrics"], skip=())
        return str(table.value(0, "currency") or "") if table and "currency" in table.columns else ""

    async def _by_fiscal_period(self, value: Value, measure: Measure, dataset: Dataset, table: Table) -> Value:
        grain: Grain = "year" if self.grain == "year" else "quarter"
        numbers = await self._fiscal_numbers(dataset, table, grain)
        periods = [numbers.get(day.date(), 0) for day in value.rows["date"]]
        rows = value.rows.assign(period=periods, seq=0).query("period > 0").drop_duplicates("period", keep="last")
        nature = "balance" if dataset.balance else "flow"
        value = value.but(rows=rows.reset_index(drop=True), grain=grain, fiscal=True, nature=nature, whole=None)
        if measure.unit in ("price", "count") and not dataset.balance:
            value = await self._on_one_basis(value, dataset, table)
        if self.grain in ("year", "quarter"):
            return value
        if not dataset.balance:
            value = (
                rolling(value, 4, "mean" if measure.averaged else "sum") if len(value.rows) >= 4 else value.taking([])
            )
        return value.but(grain="ttm", whole=None, remarks=replace(value.remarks, gaps=()))

    async def _on_one_basis(self, value: Value, dataset: Dataset, table: Table) -> Value:
        counts = splits.share_counts(table)
        value = value.noting(notes=[OTHER_BASIS] * await self._split_since(counts))
        if not splits.jumps(counts):
            return value
        basis = splits.basis_of(counts, await self._splits() or await self._restatements(dataset, table))
        factors = np.array([basis.factors.get(at, 1.0) for at in value.rows["at"]])
        # A change on the year reaches back to the period before those that were asked for.
        later = value.but(rows=value.rows.assign(date=value.rows["date"] + pd.Timedelta(days=DAYS["year"])))
        for factor in np.unique(factors[np.isfinite(factors) & (factors != 1)]):
            last = value.rows["date"][factors == factor].max().date()
            note = f"Figures per share up to {last} are adjusted for later splits of {splits.in_words(factor)} in all."
            self.said += [(rows.taking(factors == factor), note) for rows in (value, later)]
        for day, size in basis.unexplained:
            note = f"The share count changed {size:.3g}-fold after {day}, and no split is on record to adjust for."
            self.said += [(rows.taking(value.rows["date"].dt.date <= day), note) for rows in (value, later)]
        voids = [(self.entity.symbol, period, MIXED) for period in value.rows["period"][np.isnan(factors)]]
        return splits.adjusted(value, factors).noting(voids=voids)

    async def _as_declared(self, value: Value) -> Value:
        if known := await self._splits():
            return splits.adjusted(value, splits.since(value, known))
        return value.noting(notes=["Dividends are as they were declared, with no adjustment for splits."])

    async def _splits(self) -> list[splits.Split]:
        listed = await self.table(datasets()["splits"], skip=())
        return splits.listed_splits(listed) if listed else []

    async def _restatements(self, dataset: Dataset, table: Table) -> list[splits.Split]:
        filed, restated = [
            await self.table(dataset, "year", provider=table.info.provider, arguments=arguments)
            for arguments in ({"pit_mode": True}, {"pit_mode": False} if self.scope.feed.as_of else {})
        ]
        return splits.restated_splits(filed, restated) if filed and restated else []

    async def _split_since(self, counts: pd.DataFrame) -> bool:
        """A past today hides later splits, though the vendor's prices already reflect them."""
        held = counts["shares"].dropna()
        profile = await self.table(datasets()["profile"], skip=()) if self.scope.feed.as_of and len(held) else None
        if profile is None or not (
            columns := [name for name in measures()["shares"].at["profile"] if name in profile.columns]
        ):
            return False
        return not 1 / SPLIT_SINCE < float(profile.value(0, columns[0])) / (held.iloc[0] or 1) < SPLIT_SINCE

    async def _fiscal_numbers(self, dataset: Dataset, table: Table, grain: Grain) -> dict[date, int]:
        if stated := _stated_periods(table, grain):
            return stated
        annual = table if grain == "year" else await self.table(dataset, "year")
        newest = annual.info.last_date if annual else None
        month, shift = (newest - SLACK).month if newest else 12, 0
        if newest and month in EARLY_ENDS:
            other = await self.table(dataset, "year", skip=[table.info.provider])
            stated = _stated_periods(other, "year") if other else {}
            shifts = [year - fiscal_number("year", day, month) for day, year in stated.items()]
            shift = shifts[0] * (1 if grain == "year" else 4) if shifts else 0
            self.unnamed = not shifts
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
            self.errors.append(error)
            return None


async def work_out(scope: Scope, formula: str, parts: dict[str, Value], grain: Grain) -> Value:
    names = {**parts, "period_days": constant(DAYS["quarter" if grain == "quarter" else "year"], "period_days")}
    rebased = [OTHER_BASIS in part.remarks.notes for part in parts.values()]
    if any(rebased) and any(part.grain == "day" or not part.grain for part in parts.values()) and not all(rebased):
        raise Missing(f"The share count has changed much since, as by a split. {OTHER_BASIS}")
    if len(currencies := {code for part in parts.values() for code in part.rows["currency"].unique() if code}) > 1:
        raise Missing(f"Its parts are in {' and '.join(sorted(currencies))}. Write it out, with convert(x, currency).")
    value: Value = await scope.within(names).evaluate(ast.parse(formula, mode="eval").body)
    natures = {part.nature for part in parts.values()}
    if grain == "quarter" and {"flow", "balance"} <= natures and "period_days" not in formula:
        return value.noting(
            notes=["A ratio of a quarter's flow to a balance is for that quarter, and is not annualised."]
        )
    return value


def as_measure(value: Value, measure: Measure) -> Value:
    rows = value.rows if measure.unit in ("money", "price") else value.rows.assign(currency="")
    # An exchange rate is no amount, and nor is a column of unknown unit.
    unit = "raw" if value.unit == "raw" and not measure.formulas else measure.unit
    fields = {"label": measure.label, "unit": unit, "name": measure.name, "binding": ATOM, "change": False}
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
