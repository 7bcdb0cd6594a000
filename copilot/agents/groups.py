"""The listed companies of a sector or an industry that a request names."""

import re
from typing import Any

from copilot.agents.directory import short_name
from copilot.evidence.findings import Entity
from copilot.evidence.tables import Table
from tools_index.calls.peers import companies_among

HOME = "United States"
EVERYTHING = {"us", "american"}  # as in "the largest US company"
KEPT = 30  # from the end that is asked about


def members(table: Table, group: str, *, worldwide: bool, largest: bool) -> tuple[list[Entity], list[str]]:
    """Its companies, and the sentences that say how they were chosen. None where the list has no such group."""
    for column in (column for column in ("sector", "industry") if column in table.columns):
        names = {name for name in table.values(column) if name}
        exact = {name for name in names if name.lower() == group.lower() and not group.islower()}
        fitting = exact or {name for name in names if _fits(group, name, whole=column == "sector")}
        if fitting := names if group.lower() in EVERYTHING else fitting:
            everywhere = companies_among([row for row in table.rows.to_pylist() if row[column] in fitting])
            rows = [row for row in everywhere if worldwide or row.get("country", HOME) == HOME] or everywhere
            place = "" if len(rows) == len(everywhere) else " US"
            kinds = "any sector" if fitting == names else " or ".join(sorted(fitting))
            notes = [f"These are the{place} companies that the stock list has in {kinds}."]
            if largest and rows and (larger := everywhere[: everywhere.index(rows[0])][:3]):
                notes.append(f"Larger foreign ones were left out: {', '.join(_entity(row).title for row in larger)}.")
            return [_entity(row) for row in (rows[:KEPT] if largest else rows[-KEPT:])], notes
    return [], []


def _stems(name: str) -> set[str]:
    return {re.sub(r"(?<=\w{3})(ies|s|y)$", "", word) for word in re.findall(r"[a-z]+", name.lower()) if word != "and"}


def _fits(group: str, name: str, *, whole: bool) -> bool:
    """Each word begins one of the name's, as "tech" does. With `whole`, the name has no others."""
    said, own = _stems(group), _stems(name)
    begun = all(len(word) > 2 and any(other.startswith(word) for other in own) for word in said)
    return bool(said) and begun and (not whole or len(own) == len(said))


def _entity(row: dict[str, Any]) -> Entity:
    return Entity(symbol=row["symbol"], name=short_name(row["name"]))
