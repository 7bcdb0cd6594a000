"""The subtask agent for a small model: one action at a time, from choices that code has narrowed."""

import asyncio
import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

from copilot.agents import actions
from copilot.agents.explorer import Explorer
from copilot.agents.meaning import reconsidered
from copilot.agents.previews import preview, stems
from copilot.agents.retrieval import is_own
from copilot.evidence.extract import NAMING, Pick, described, is_numeric, statement_of, words_of
from copilot.evidence.periods import When
from copilot.evidence.sql import QueryError
from copilot.evidence.tables import Table
from copilot.evidence.vocabulary import datasets
from tools_index.schemas import strict_schema
from tools_index.spec import Parameter, Tool, ToolError

COLUMNS_OFFERED = 6
APT = 0.8  # a score from which a tool is preferred to a measure that the words only resemble


class Guided(Explorer):
    several = False

    async def explore(self) -> None:
        # It would call a weak match, and read something irrelevant from it.
        self.matches = [] if self.meant else [match for match in self.matches if not match.weak]
        self.tables = self.meant or self.tables
        if self._is_free and (await self._from_statements() or await self._by_meaning()):
            return
        self.matches = sorted(self.matches, key=lambda match: self._unfitness(match.tool))
        await super().explore()

    async def finds_narrower_line(self) -> bool:
        need = self.need
        narrowed = need.qualified and len(need.measures) == 1 and "statement" in need.measures[0].shapes
        return bool(narrowed and not need.ranking and self._is_free and await self._from_statements())

    @property
    def _is_free(self) -> bool:
        """Whether code may look among a company's usual data, since no tool or table has a better claim."""
        routed = self.subtask.only_tools or self.subtask.avoid_tools or self.meant or any(map(is_own, self.matches))
        return bool(self.entities) and not routed

    @property
    def _asked(self) -> set[str]:
        """The words that say what is wanted."""
        return stems(" ".join([*self.need.unexplained, *self.need.qualified]))

    def _sure(self, columns: list[str]) -> str | None:
        """The one column whose name has all the words asked for, and none that the subtask lacks."""
        said = stems(self.subtask.question)
        named = [column for column in columns if self._asked and self._asked <= stems(column) <= said]
        return max(named, key=lambda column: len(stems(column)), default=None)

    async def _from_statements(self) -> bool:
        """Vendors send far more statement lines than their schemas list, so no search can find those."""
        statements = [d.tool for d in datasets().values() if d.shape == "statement" and d.tool in self.index]
        fiscal = any(point.grain in ("year", "quarter") for point in self.need.when.points)
        if not (fiscal or any(match.name in statements for match in self.matches)):
            return False
        for table in filter(None, await asyncio.gather(*map(self._statement, statements))):
            if column := self._sure(table.columns):
                await self._look_up(replace(self.need, measures=[described(table, column)]), self.entities)
                return True
        return False

    async def _by_meaning(self) -> bool:
        """Unless a tool outside the vocabulary fits well, or one within it has a column of just that name."""
        usual = {dataset.tool for dataset in datasets().values()}
        if any(match.name not in usual and match.score >= APT for match in self.matches[:1]):
            return False
        if any(self._sure(list(tool.outputs)) for tool in self._tools()):
            return False
        need, doubt = await asyncio.to_thread(reconsidered, self.need, self.run.settings.embedder)
        if doubt:
            await self._look_up(need, self.entities)
            self.outcome.gaps.append(doubt)
        return bool(doubt)

    async def _statement(self, tool: str) -> Table | None:
        with suppress(ToolError):
            arguments = {"symbol": self.entities[0].symbol, "period": "annual"}
            return await self.run.fetch(tool, arguments, subtask=self.subtask.id)
        return None

    def _unfitness(self, tool: Tool) -> tuple[bool, bool]:
        """It mostly takes the first tool listed, so that one should suit the subject and return the wanted field."""
        takes_company = any(name in tool.parameters for name in ("symbol", "data"))
        return bool(self.entities) and not takes_company, not self._sure(list(tool.outputs))

    def _offered(self) -> list[dict[str, Any]]:
        fetched = [table for table in self.tables if table.id in self.outcome.tables]
        if not self.matches and any(table.info.tool == "data" for table in self.tables):
            return [actions.plain_schema("sql")]
        if fetched and not self.failure:
            return [actions.read_schema(fetched[-1].id, self._readable(fetched[-1]), [self._pick()], narrowing=False)]
        return [actions.call_schema(tool.name, self._open_arguments(tool)) for tool in self._tools()]

    def _previews(self) -> list[str]:
        # Digits are slow to read, and only SQL needs to see how values are written.
        own = [table for table in self.tables if table.info.tool == "data"]
        fetched = [table for table in self.tables if table.id in self.outcome.tables][-1:]
        shown = [preview(table, self._shown(table), self.model.profile.preview_rows) for table in own]
        return shown + [preview(table, self._readable(table), 0) for table in fetched]

    def _readable(self, table: Table) -> list[str]:
        filled = [column for column in table.columns if table.rows[column].null_count < table.info.row_count]
        ranked = dict(self._columns(table)) | {table.info.date_column or "": -1.0, "symbol": -1.0}
        return sorted(filled, key=lambda column: (-ranked[column], not is_numeric(table, column)))[:COLUMNS_OFFERED]

    def _open_arguments(self, tool: Tool) -> dict[str, Any]:
        """Code knows the company and the dates, so the model is not given the chance to mistype them."""
        schema = strict_schema(tool, self.index.usable(tool), max_parameters=4, max_description=0)
        known = self._known_arguments(tool)
        kept = {
            n: kind for n, kind in schema["properties"].items() if n not in known and self._is_open(tool.parameters[n])
        }
        return schema | {"properties": kept}

    def _is_open(self, parameter: Parameter) -> bool:
        """It fills any optional text with whatever word is at hand, and any number with one of its own."""
        if parameter.required or parameter.choices:
            return True
        if parameter.type == "string":
            return parameter.name in ("query", "symbol") and not self.entities
        return (
            parameter.type in ("integer", "number")
            and parameter.name != "limit"
            and bool(re.search(r"\d", self.need.text))
        )

    def _named_choices(self, tool: Tool) -> dict[str, str]:
        """Arguments that the subtask spells out, such as a country."""
        named = {}
        for name, parameter in tool.parameters.items():
            said = [
                choice
                for choice in map(str, parameter.choices)
                if len(choice) > 3 and set() < stems(choice) <= self._asked
            ]
            places = [word.lower() for word in self.need.unexplained if word.istitle()]
            if said or (name == "country" and places and not parameter.choices):
                named[name] = max(said, key=len) if said else "_".join(places)
        return named

    def _known_arguments(self, tool: Tool) -> dict[str, Any]:
        known: dict[str, Any] = {"symbol": [entity.symbol for entity in self.entities]} if self.entities else {}
        if self.need.when.historical and (window := self.need.when.window(self.run.today)):
            start, end = window[0].isoformat(), min(window[1], self.run.today).isoformat()
            known |= {"start_date": start, "end_date": end} if "start_date" in tool.parameters else {"date": end}
        prices = {name: "prices" for name, parameter in tool.parameters.items() if parameter.type == "table"}
        return {
            name: value
            for name, value in (self._named_choices(tool) | known | prices).items()
            if name in tool.parameters
        }

    def _pick(self) -> Pick:
        """Which rows the subtask's own words ask for."""
        need = self.need
        if need.extreme:
            return "largest" if need.extreme == "highest" else "smallest"
        picks: dict[str, Pick] = {"average": "average", "total": "total", "history": "all"}
        if need.operation != "value":
            return picks.get(need.operation, "change")
        return "all" if need.when.count or need.when.span else "latest"

    def _when(self, period: str) -> When:
        return self.need.when

    async def _call(self, action: actions.Call) -> None:
        known = self._known_arguments(self.index.get(action.tool))
        await super()._call(action.model_copy(update={"arguments": action.arguments | known}))

    async def _read_unasked(self, table: Table) -> None:
        await super()._read_unasked(table)
        numbers = _numbers(table)
        column = self._sure(table.columns) or (numbers[0] if len(numbers) == 1 else None)
        if column and not self.outcome.findings:
            await self._read(actions.Read(action="read", table=table.id, columns=[column], rows=self._pick()))

    async def _read(self, action: actions.Read) -> None:
        table = self.run.tables.get(action.table)
        if table is None or not set(action.columns) <= set(table.columns):
            return await super()._read(action)
        if statement_of(table) and self.entities:
            action.columns = action.columns[:1]
            await self._look_up(replace(self.need, measures=[described(table, action.columns[0])]), self.entities)
        else:
            narrow = "symbol" in table.columns and len(self.entities) == 1 and not self._entity(table).symbol
            where = [actions.Filter(column="symbol", equals=entity.symbol) for entity in self.entities if narrow]
            await super()._read(action.model_copy(update={"where": where}))
        self._doubt(table, action.columns)
        return None

    async def _sql(self, action: actions.Sql) -> None:
        """It invents filters. The result would be traced, and still not what was asked for."""
        filters = re.split(r"(?i)\bwhere\b", action.query, maxsplit=1)[1:]
        for text, number in re.findall(r"'([^']*)'|\b(\d{2,})\b", "".join(filters)):
            if (words := stems(text or number)) and not words & stems(self.run.question.replace(",", "")):
                raise QueryError(f"The query filters by {text or number}, which the question does not mention.")
        await super()._sql(action)

    def _doubt(self, table: Table, columns: list[str]) -> None:
        """It reads something whatever is asked, so what it read counts as the answer only where the words agree."""
        description = self.index.get(table.info.tool).description if table.info.tool in self.index else ""
        read = stems(" ".join([table.info.tool, description[:200], *columns, *map(str, table.info.arguments.values())]))
        chosen_blindly = len(_numbers(table)) > 1 and not self._asked & stems(" ".join(columns))
        if (
            self.outcome.findings
            and self._asked
            and (chosen_blindly or len(self._asked & read) <= len(self._asked - read))
        ):
            wanted, nearest = " ".join(self.need.unexplained), " and ".join(map(words_of, columns))
            self.outcome.gaps.append(f"Nothing is named “{wanted}” in the data; the nearest, {nearest}, is given.")


def _numbers(table: Table) -> list[str]:
    return [column for column in table.columns if is_numeric(table, column) and column not in NAMING]
