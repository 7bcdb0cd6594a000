"""The subtask agent: given the retrieved tools, it finds the call and the column that serve one need."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from copilot.agents.prompts import fitting, render
from copilot.evidence.findings import Entity, Unit
from copilot.evidence.tables import Table
from copilot.models import Model, Request
from copilot.runtime.run import Run
from copilot.worksheet.faults import Missing
from copilot.worksheet.feed import Need, Pin
from copilot.worksheet.found import read_found
from tools_index import ToolIndex
from tools_index.calls.units import unit_of
from tools_index.schemas import signature, strict_schema
from tools_index.spec import Tool, ToolError

UNITS: dict[str, Unit] = {
    "money": "money",
    "price": "price",
    "fraction": "fraction",
    "ratio": "ratio",
    "count": "count",
}
MOST_COLUMNS = 60
TEXT = {"type": "string"}


@dataclass
class Agent:
    run: Run
    model: Model
    index: ToolIndex
    subtask: int
    need: Need
    tools: list[Tool]
    known: Sequence[str] = ()  # the results of the lines that this one depends on
    log: list[str] = field(default_factory=list)
    called: tuple[dict[str, Any], Table] | None = None
    failure: str = ""

    async def find(self) -> Pin | None:
        """None where it chose the tool on file, whose columns code knows. Raises Missing."""
        tried = []
        for _ in range(self.model.profile.agent_steps):
            action = await self.run.reply(self.model, self._request(), self._accepted)
            if action in tried or action["action"] == "decline":
                break
            tried.append(action)
            if action["action"] == "call" and action["tool"] == self.need.on_file:
                return None
            try:
                if action["action"] == "read":
                    return self._read(action)
                await self._call(action)
            except (ToolError, Missing) as error:
                self.failure = str(error)
                self.log.append(f"Failed: {action}: {str(error)[:400]}")
        raise Missing(f"No data was found for {self._words}: {(self.failure or 'no tool has it').rstrip('.')}.")

    @property
    def _words(self) -> str:
        need = self.need
        who = need.entity.title if need.entity else need.who
        return ", ".join(filter(None, [need.keywords[0], who, need.when]))

    def _request(self) -> Request:
        actions = [_action("call", tool=_one_of([tool.name]), **self._arguments(tool)) for tool in self.tools]
        if self.called:
            columns = _one_of(self.called[1].columns[: MOST_COLUMNS * 4])
            where = {"type": "array", "items": _object({"column": columns, "equals": TEXT}), "maxItems": 3}
            actions.insert(0, _action("read", column=columns, where=where))
        room = self.model.profile.context_tokens // 4
        messages = render(
            "agent",
            tools=[signature(tool, self.index.usable(tool)) for tool in self.tools],
            today=self.run.today,
            question=self.run.question,
            known=fitting(self.known, room // 4),
            log=fitting(reversed(self.log), room)[::-1],
            need=self._words,
        )
        return Request("agent", messages, {"anyOf": [*actions, _action("decline")]}, 250)

    def _arguments(self, tool: Tool) -> dict[str, Any]:
        """Those that may be null may also be left out, which saves a small model many tokens."""
        if tool.name == self.need.on_file:
            return {}
        properties = strict_schema(tool, self.index.usable(tool))["properties"]
        optional = [name for name, schema in properties.items() if {"type": "null"} in schema.get("anyOf", [])]
        return {"arguments": _object(properties, optional)}

    def _accepted(self, reply: dict[str, Any]) -> dict[str, Any]:
        if reply["action"] == "call" and reply["tool"] not in {tool.name for tool in self.tools}:
            raise ValueError(f"{reply['tool']} is not among the tools")
        if reply["action"] not in ("call", "decline") and not (
            self.called and reply["action"] == "read" and reply["column"]
        ):
            raise ValueError("call a tool first")
        return reply

    async def _call(self, action: dict[str, Any]) -> None:
        given = action.get("arguments") or {}
        arguments = {name: value for name, value in given.items() if value not in (None, "", [])}
        if isinstance(symbols := arguments.get("symbol"), list) and len(symbols) == 1:
            arguments["symbol"] = symbols[0]
        table = await self.run.fetch(action["tool"], arguments, subtask=self.subtask)
        self.called, self.failure = (arguments, table), ""
        self.log.append(
            f"Called {action['tool']} with {arguments}.\n{_preview(table, self.model.profile.preview_rows)}"
        )

    def _read(self, action: dict[str, Any]) -> Pin:
        assert self.called
        (arguments, table), need = self.called, self.need
        where = {part["column"]: part["equals"] for part in action.get("where") or []}
        for_anyone = bool(need.entity and arguments.get("symbol") == need.entity.symbol)
        pin = Pin(
            what=need.what,
            who="" if for_anyone else need.who,
            when=need.when,
            tool=table.info.tool,
            arguments={name: value for name, value in arguments.items() if name != "symbol" or not for_anyone},
            column=action["column"],
            where=where,
        )
        first = int(read_found(table, pin, Entity()).rows["at"].iloc[0])
        row = table.rows.slice(first, 1).to_pylist()[0]
        unit = unit_of(self.index.get(pin.tool), table.info.provider, pin.column, table.info.arguments, row)
        if unit.kind not in UNITS:
            return pin
        return pin.model_copy(update={"unit": UNITS[unit.kind], "scale": unit.scale, "currency": unit.currency or ""})


def _preview(table: Table, rows: int) -> str:
    info, columns = table.info, table.columns[:MOST_COLUMNS]
    dates = f", {info.first_date} to {info.last_date}" if info.first_date else ""
    cells = [
        [" ".join(str(row[column])[:40].split()) for column in columns] for row in table.rows.slice(0, rows).to_pylist()
    ]
    return "\n".join([f"Its table has {info.row_count} rows{dates}:", *(" | ".join(row) for row in [columns, *cells])])


def _object(properties: dict[str, Any], optional: Sequence[str] = ()) -> dict[str, Any]:
    required = [name for name in properties if name not in optional]
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def _one_of(choices: Sequence[str]) -> dict[str, Any]:
    return {"type": "string", "enum": list(choices)}


def _action(name: str, **properties: Any) -> dict[str, Any]:
    return _object({"action": _one_of([name]), **properties})
