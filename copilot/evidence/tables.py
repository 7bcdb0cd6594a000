"""Results kept whole, outside every prompt."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import date, datetime
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from copilot.evidence.sources import Cell, Series

if TYPE_CHECKING:
    import pyarrow as pa


class TableInfo(BaseModel):
    """All that is known of a table but its rows."""

    id: str  # "t1", "t2", …: unique in a run, and the table's name in SQL
    tool: str  # a tool's name; "data" and "docs" for the user's own material
    provider: str  # for the user's own material, the file's name
    arguments: dict[str, Any] = {}
    fetched_at: datetime
    row_count: int
    date_column: str | None = None
    first_date: date | None = None
    last_date: date | None = None
    snapshot: bool = False
    notes: list[str] = []


@dataclass(frozen=True)
class Table:
    info: TableInfo
    rows: pa.Table

    @property
    def id(self) -> str:
        return self.info.id

    @property
    def columns(self) -> list[str]:
        return list(self.rows.column_names)

    def value(self, row: int, column: str) -> Any:
        return self.rows[column][row].as_py()

    def values(self, column: str) -> list[Any]:
        return list(self.rows[column].to_pylist())

    def cell(self, row: int, column: str) -> Cell:
        return Cell(table=self.id, tool=self.info.tool, provider=self.info.provider, row=row, column=column)

    def series(self, column: str, first_row: int, last_row: int) -> Series:
        origin = {"table": self.id, "tool": self.info.tool, "provider": self.info.provider}
        return Series(**origin, column=column, first_row=first_row, last_row=last_row)
