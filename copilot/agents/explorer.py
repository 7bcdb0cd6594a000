"""The subtask agent's loop, for what code cannot read by itself: the model chooses tools, arguments and columns."""

import asyncio
from dataclasses import dataclass, field
from typing import Any, ClassVar, get_args

from copilot.agents import actions
from copilot.agents.companies import identify
from copilot.agents.lookup import Lookup
from copilot.agents.need import Need
from copilot.agents.previews import preview, ranked_columns, shown_columns
from copilot.agents.prompts import fitting, render
from copilot.agents.retrieval import retrieve
from copilot.agents.run import Run
from copilot.evidence.extract import Pick, extract
from copilot.evidence.findings import Entity, Finding
from copilot.evidence.formatting import statement
from copilot.evidence.formulas import NoValue
from copilot.evidence.periods import When, read_when
from copilot.evidence.sql import QueryError
from copilot.evidence.tables import Table
from copilot.evidence.vocabulary import measures
from copilot.models import Model, Request
from copilot.plan import Outcome, Subtask
from tools_index import ToolIndex
from tools_index.schemas import signature, strict_schema
from tools_index.spec import Match, Tool, ToolError

SPECIALIST_ROUNDS = 3


@dataclass
class Explorer:
    run: Run
    subtask: Subtask
    need: Need
    entities: list[Entity]
    earlier: list[Outcome]
    matches: list[Match]
    outcome: Outcome
    model: Model
    index: ToolIndex
    tables: list[Table] = field(default_factory=list)  # those that it may read, newest last
    meant: list[Table] = field(default_factory=list)  # the user's tables whose columns the subtask is about
    log: list[str] = field(default_factory=list)
    failure: str = ""

    several: ClassVar[bool] = True  # whether one reply may hold more than one action

    async def explore(self) -> None:
        tried: set[str] = set()
        steps = self.model.profile.agent_steps
        for _ in range(min(steps, SPECIALIST_ROUNDS) if self.subtask.role else steps):
            if not (offered := self._offered()):
                break
            turn = await self.run.reply(self.model, self._request(offered), actions.Turn.model_validate)
            fresh = [action for action in turn.actions if action.model_dump_json() not in tried]
            tried.update(action.model_dump_json() for action in fresh)
            succeeded = await asyncio.gather(*map(self._attempt, fresh))
            declined = any(isinstance(action, actions.Decline) for action in fresh)
            if not fresh or declined or (turn.done and all(succeeded) and (self.outcome.findings or self.outcome.gaps)):
                break
        else:
            self.failure = self.failure or "the agent reached its step limit"
        if not self.outcome.findings and not self.outcome.gaps:
            cause = self.failure or "no tool's result holds it"
            self.outcome.gaps.append(f"No data for “{self.subtask.question}”: {cause.rstrip('.')}.")

    async def finds_narrower_line(self) -> bool:
        """Whether a need such as "tangible book value" was served unasked. A capable model finds such a line itself."""
        return False

    # --- What the model is shown

    def _tools(self) -> list[Tool]:
        return [match.tool for match in self.matches[: self.model.profile.tools_shown]]

    def _columns(self, table: Table) -> list[tuple[str, float]]:
        outputs = self.index.get(table.info.tool).outputs if table.info.tool in self.index else {}
        described = {name: outputs[name].description if name in outputs else "" for name in table.columns}
        return ranked_columns(described, self.subtask.question, self.subtask.keywords)

    def _shown(self, table: Table) -> list[str]:
        return shown_columns(table, self._columns(table), 8 * self.model.profile.preview_rows)

    def _offered(self) -> list[dict[str, Any]]:
        calls = [actions.call_schema(t.name, strict_schema(t, self.index.usable(t))) for t in self._tools()]
        reads = [actions.read_schema(t.id, t.columns[:300], get_args(Pick), narrowing=True) for t in self.tables[-6:]]
        sql = [actions.plain_schema("sql")] * bool(
            self.tables and (self.run.user_tables or self.model.profile.free_sql)
        )
        named = actions.measure_schema(list(measures()))
        return [named, *calls, *reads, *sql, actions.plain_schema("search"), actions.plain_schema("decline")]

    def _previews(self) -> list[str]:
        return [preview(table, self._shown(table), self.model.profile.preview_rows) for table in reversed(self.tables)]

    def _request(self, offered: list[dict[str, Any]]) -> Request:
        profile, several = self.model.profile, self.several
        room = profile.context_tokens // 8
        callable_now = any("tool" in action["properties"] for action in offered)
        handed = [statement(f) for outcome in self.earlier for f in outcome.findings if f.key][: profile.findings_shown]
        known = [f"Companies: {', '.join(e.title for e in self.entities[:20])}"] * bool(self.entities)
        known += [*filter(None, [self.subtask.brief]), *(f"Known: {line}" for line in handed)]
        messages = render(
            "agent",
            actions=actions.guides(offered, several=several),
            tools=[signature(tool, self.index.usable(tool)) for tool in self._tools() if callable_now],
            today=self.run.today,
            question=self.run.question,
            subtask=self.subtask.question,
            known=fitting(known, room),
            tables=fitting(self._previews(), 2 * room)[::-1],
            log=fitting(reversed(self.log), room)[::-1],
        )
        return Request("agent", messages, actions.turn_schema(offered, several=several), 600 if several else 200)

    # --- What its actions do

    async def _attempt(self, action: actions.Action) -> bool:
        try:
            await getattr(self, f"_{action.action}")(action)
        except (ToolError, QueryError, NoValue, ValueError) as error:
            self.failure = str(error)
            self.log.append(f"Failed: {action.model_dump_json(exclude_defaults=True)}: {str(error)[:400]}")
            if isinstance(action, actions.Call) and isinstance(error, ToolError) and error.kind != "invalid":
                # Other arguments may still bring rows, but a small model would only repeat itself.
                keep = error.kind == "empty" and self.several
                self.matches = [match for match in self.matches if keep or match.name != action.tool]
            return False
        return True

    def _found(self, findings: list[Finding]) -> None:
        self.outcome.findings += findings
        self.log += [f"Found: {statement(finding)}" for finding in findings[:12]]

    async def _call(self, action: actions.Call) -> None:
        if action.tool not in {match.name for match in self.matches}:
            raise ToolError(f"{action.tool} is not among the tools offered")
        tool = self.index.get(action.tool)
        arguments = {name: value for name, value in action.arguments.items() if value not in (None, "", [])}
        for name, parameter in tool.parameters.items():
            if parameter.type == "table" and name in arguments:
                arguments[name] = self.run.tables.get(str(arguments[name])) or await self._prices()
        table = await self.run.fetch(tool.name, arguments, subtask=self.subtask.id)
        self.tables.append(table)
        self.outcome.tables.append(table.id)
        self.failure = ""
        self.log.append(f"Called {tool.name}: table {table.id}")
        await self._read_unasked(table)

    async def _prices(self) -> Table:
        """An analytic that names no table of the run is given the company's prices."""
        if not self.entities:
            raise ToolError("name one of the tables, such as t1, as its data")
        arguments = {"symbol": self.entities[0].symbol}
        return await self.run.fetch("equity.price.historical", arguments, subtask=self.subtask.id)

    async def _read_unasked(self, table: Table) -> None:
        """Prose is searched at once."""
        from copilot.agents.prose import from_table, is_prose

        if is_prose(table):
            self._found(await from_table(self.run, table, self.subtask.question, self._entity(table)))

    def _entity(self, table: Table) -> Entity:
        symbol = table.info.arguments.get("symbol")
        owner = next((entity for entity in self.entities if entity.symbol == symbol), None)
        analysed = self.entities[0] if len(self.entities) == 1 and "data" in table.info.arguments else Entity()
        return owner or (Entity(symbol=symbol) if isinstance(symbol, str) and "," not in symbol else analysed)

    def _when(self, period: str) -> When:
        return read_when(period, self.run.today)[0]

    async def _read(self, action: actions.Read) -> None:
        table = self.run.tables.get(action.table)
        where = {condition.column: str(condition.equals) for condition in action.where}
        if table is None:
            raise NoValue(f"there is no table {action.table}")
        if unknown := [column for column in [*action.columns, *where] if column not in table.columns]:
            raise NoValue(f"{table.id} has no column {', '.join(unknown)}")
        limit = max(1, self.model.profile.findings_shown // 2 // len(action.columns))
        when, entity = self._when(action.period), self._entity(table)
        selection = extract(
            table, action.columns, action.rows, entity=entity, when=when, today=self.run.today, where=where, limit=limit
        )
        self._found(selection.findings)
        self.outcome.notes += selection.notes
        self.outcome.gaps += [f"No {action.columns[0]} in {table.info.tool} for {p}." for p in selection.missing]

    async def _measure(self, action: actions.MeasureOf) -> None:
        if unknown := [name for name in action.measures if name not in measures()]:
            raise NoValue(f"there is no measure {', '.join(unknown)}")
        named = await identify(self.run, ", ".join(f"${symbol.upper()}" for symbol in action.symbols))
        wanted = [measures()[name] for name in action.measures]
        need = Need(self.subtask.question, named.companies, wanted, self._when(action.period), action.operation)
        await self._look_up(need, named.companies or self.entities)

    async def _look_up(self, need: Need, entities: list[Entity]) -> None:
        found = Outcome(subtask=self.subtask.id)
        await Lookup(self.run, self.subtask, need, found, []).serve(entities)
        self._found(found.findings)
        self.outcome.verdicts += found.verdicts
        self.outcome.notes += found.notes
        self.outcome.gaps += found.gaps
        self.log += [f"Missing: {gap}" for gap in found.gaps]

    async def _sql(self, action: actions.Sql) -> None:
        from copilot.evidence.queries import query_findings

        limit = self.model.profile.findings_shown // 2
        arguments = (action.query, dict(self.run.tables), self.run.question, limit)
        findings, rows = await asyncio.to_thread(query_findings, *arguments)
        self._found(findings)
        self.outcome.notes += [f"Only some of the query's {rows:,} rows are given."] * (rows > limit)

    async def _search(self, action: actions.Search) -> None:
        self.matches = await retrieve(self.run, self.subtask, action.keywords)
        self.outcome.tools += [match.name for match in self.matches]
        weak = all(match.weak for match in self.matches)
        self.log.append(f"Searched for {action.keywords}: {'only weak matches' if weak else 'the tools are new'}")

    async def _decline(self, action: actions.Decline) -> None:
        # The model's words could hold an invented figure, and gaps are not checked.
        reason = "" if any(map(str.isdigit, action.missing)) else action.missing
        cause = self.failure or reason or "no tool serves it"
        self.outcome.gaps.append(f"No data for “{self.subtask.question}”: {cause.rstrip('.')}.")
