"""The listed companies of a sector or an industry that a request names."""

from typing import Any

from copilot.agents.directory import short_name
from copilot.agents.previews import stems
from copilot.evidence.findings import Entity
from copilot.evidence.tables import Table
from tools_index.calls.peers import companies_among

HOME = "United States"
KEPT = 30  # from the end that is asked about


def members(table: Table, group: str, *, worldwide: bool, largest: bool) -> tuple[list[Entity], list[str]]:
    """Its companies, and the sentences that say how they were chosen. None where the list has no such group."""
    for column in (column for column in ("sector", "industry") if column in table.columns):
        names = {name for name in table.values(column) if name}
        exact = {name for name in names if stems(name) == stems(group)}
        if fitting := exact or {name for name in names if column == "industry" and set() < stems(group) <= stems(name)}:
            everywhere = companies_among([row for row in table.rows.to_pylist() if row[column] in fitting])
            rows = [row for row in everywhere if worldwide or row.get("country", HOME) == HOME] or everywhere
            place = "" if len(rows) == len(everywhere) else f" and the {HOME}"
            notes = [f"The companies are those that the stock list has in {' or '.join(sorted(fitting))}{place}."]
            if largest and rows and (larger := everywhere[: everywhere.index(rows[0])][:3]):
                notes.append(f"Larger foreign ones were left out: {', '.join(_entity(row).title for row in larger)}.")
            return [_entity(row) for row in (rows[:KEPT] if largest else rows[-KEPT:])], notes
    return [], []


def _entity(row: dict[str, Any]) -> Entity:
    return Entity(symbol=row["symbol"], name=short_name(row["name"]))
