"""A table as a model sees it: its name, size and dates, the columns that matter, and a few rows."""

import re
from collections.abc import Iterable, Mapping

from copilot.agents import wording
from copilot.evidence.extract import NAMING
from copilot.evidence.formulas import plain
from copilot.evidence.tables import Table

LONGEST_CELL = 40


def stems(text: str) -> set[str]:
    words = re.findall(r"[a-z0-9]+", text.lower())
    return {
        re.sub(r"(?<=\w{3})(ies|ing|ed|es|s|y|e)$", "", word) for word in words if word not in wording.words("filler")
    }


def relevance(column: str, description: str, wanted: set[str], related: set[str]) -> float:
    """Mostly the share of the column's name that the request holds. Keywords count less; a description breaks ties."""
    name = stems(column)
    held = len(name & wanted) + len(name & related - wanted) / 4
    return held * (1 + held / max(len(name), 1)) + min(len(stems(description) & (wanted | related)), 3) / 8


def ranked_columns(descriptions: Mapping[str, str], request: str, keywords: Iterable[str]) -> list[tuple[str, float]]:
    wanted, related = stems(request), stems(" ".join(keywords))
    scored = [(column, relevance(column, text, wanted, related)) for column, text in descriptions.items()]
    return sorted(scored, key=lambda pair: -pair[1])


def shown_columns(table: Table, ranked: list[tuple[str, float]], limit: int) -> list[str]:
    naming = [table.info.date_column, *(column for column in NAMING if column in table.columns)][:3]
    chosen = list(dict.fromkeys(filter(None, [*naming, *(column for column, _ in ranked)])))[:limit]
    return [column for column in table.columns if column in chosen]


def preview(table: Table, columns: list[str], rows: int) -> str:
    info = table.info
    origin = f"the user's {info.provider}" if info.tool == "data" else f"{info.tool} {info.arguments.get('symbol', '')}"
    dates = f", {info.first_date} to {info.last_date}" if info.first_date else ""
    hidden = len(table.columns) - len(columns)
    lines = [f"Table {info.id} ({origin.strip()}), {info.row_count} rows{dates}:", " | ".join(columns)]
    lines[-1] += f" | ({hidden} more)" if hidden else ""
    lines += [" | ".join(_cell(table, row, column) for column in columns) for row in range(min(rows, info.row_count))]
    return "\n".join(lines)


def _cell(table: Table, row: int, column: str) -> str:
    value = plain(table.value(row, column))
    return f"{value:.6g}" if isinstance(value, float) else " ".join((value or "")[:LONGEST_CELL].split())
