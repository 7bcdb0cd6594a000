"""A market made of the rows that a test writes out, and an agent that knows what to call."""

import asyncio
from dataclasses import dataclass, field
from datetime import UTC, date, datetime

from copilot.evidence.findings import Entity
from copilot.evidence.tables import Table, TableInfo
from copilot.market.assets import asset_named
from copilot.worksheet.evaluate import Work
from copilot.worksheet.lint import checked, pins_of
from tools_index.calls import date_column
from tools_index.calls.rows import to_table
from tools_index.spec import ToolError

TODAY = date(2025, 3, 3)


@dataclass
class Market:
    """`rows` are by the end of a tool's name and its period, as in "income annual", and then by provider.

    In place of rows may stand an error, or a function of the arguments.
    """

    rows: dict
    as_of: date | None = None
    cross_check: bool = False
    currency: str | None = "USD"
    tables: dict = field(default_factory=dict)

    @property
    def today(self):
        return self.as_of or TODAY

    async def fetch(self, tool, arguments, *, skip=(), provider=""):
        name = f"{tool.rpartition('.')[2]} {arguments.get('period', '')}".strip()
        served = self.rows.get(name, {})
        for by, rows in (served if isinstance(served, dict) else {"one": served}).items():
            if by not in skip and provider in ("", by):
                if isinstance(rows, ToolError):
                    raise rows
                return self._keep(tool, by, arguments, to_table(rows(arguments) if callable(rows) else rows))
        raise ToolError(f"Nobody has {tool}.", "empty")

    def _keep(self, tool, provider, arguments, rows):
        column = date_column(rows)
        days = rows[column].to_pylist() if column else [None]
        info = TableInfo(
            id=f"t{len(self.tables) + 1}",
            tool=tool,
            provider=provider,
            arguments=arguments,
            fetched_at=datetime(TODAY.year, TODAY.month, TODAY.day, tzinfo=UTC),
            row_count=rows.num_rows,
            date_column=column,
            first_date=min(days),
            last_date=max(days),
            snapshot=not column,
        )
        return self.tables.setdefault(info.id, Table(info, rows))

    async def resolve(self, name):
        return asset_named(name) or Entity(symbol=name, name=name, currency=self.currency)

    async def route(self, need):
        assert need.on_file, f"no pin serves {need}"

    def calc(self, text):
        """The first line's value. Later lines may be pins."""
        sheet = checked(text)
        return asyncio.run(Work(sheet, pins_of(sheet)).line(sheet.lines[0], self))


def tools_in(request):
    return [way["properties"]["tool"]["enum"][0] for way in request.schema["anyOf"] if "tool" in way["properties"]]


def call(tool, **arguments):
    return {"action": "call", "tool": tool, "arguments": arguments}


def read(column, **where):
    return {"action": "read", "column": column, "where": where}


def finds(tool, column, where=None, **arguments):
    """An agent that calls the tool, and reads the column once it sees a table."""
    return lambda request: read(column, **where or {}) if len(request.messages) > 2 else call(tool, **arguments)
