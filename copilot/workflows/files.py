"""What the planner is told of the user's tables. Account numbers were masked when the files were read."""

import asyncio
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from copilot.errors import UsageError
from copilot.material.portfolio.meaning import NoPortfolio, action_of, recognise
from copilot.material.statements import statement_lines
from copilot.material.tables import UserTable
from copilot.material.totals import is_number
from copilot.runtime.run import Run
from copilot.worksheet.own.tables import own_tables

PORTFOLIO = (
    "For the user's own portfolio use portfolio_value(when), portfolio_return(when), and with (who, when), of which "
    "either may be left out: holdings, my_shares, my_gain, my_weight, my_cost, realised_gain, my_income."
)
TABLE = 'Read a table with my_data("column or line", when, other_column="cell"), as in sum(my_data(…)).'
THOROUGH = (
    "Tables join in sql(…). A table that holds a portfolio, and is not called one above, needs a first line "
    "read_as(…). Only the portfolio's functions know sales, splits and cash, so never add up its rows for a holding."
)
UNKNOWN = 'If it lists holdings or trades, begin with read_as("{}", symbol="column", quantity="column").'
LONGEST_CELL = 30


async def files_context(run: Run) -> list[str]:
    if not (tables := [own.read for own in own_tables(run.tables).values()]):
        return []
    thorough = bool((await run.services.models.planner()).profile.replans)
    return await asyncio.to_thread(lambda: list(dict.fromkeys(_lines(tables, thorough))))


def _lines(tables: list[UserTable], thorough: bool) -> Iterator[str]:
    most, cells = (40, 12) if thorough else (12, 4)
    kinds = {table.name: _kind(table) for table in tables}
    shown = [table for table in tables if thorough or not table.section or kinds[table.name]][:most]
    for table in shown:
        name, kind = table.name, kinds[table.name]
        if lines := statement_lines(table):
            labels, periods = (
                list(dict.fromkeys(part)) for part in zip(*((x.label, x.period) for x in lines), strict=True)
            )
            yield f"The user's statement {name} ({_some(periods, most)}) has the lines {_some(labels, 2 * most)}."
            continue
        columns = [_column(table, column, cells, thorough or not kind) for column in table.written]
        if kind == "positions" and not thorough:
            columns = [column for column in columns if "(" in column] or columns
        yield f"The user's {f'portfolio ({kind}) in the ' * bool(kind)}table {name}: {_some(columns, most, None)}."
    if len(shown) < len(tables) and thorough:
        yield f"Further tables: {_some([table.name for table in tables[most:]], most)}."
    if any(kinds.values()):
        yield PORTFOLIO
    if thorough or not all(kind == "positions" for kind in kinds.values()):
        yield TABLE
    if thorough:
        yield THOROUGH
    elif not any(kinds.values()) and _may_hold_tickers(tables[0]):
        yield UNKNOWN.format(tables[0].name)


def _kind(table: UserTable) -> str:
    try:
        return recognise(table).kind
    except NoPortfolio:
        return ""
    except UsageError:
        return "positions or trades"


def _may_hold_tickers(table: UserTable) -> bool:
    words = (column for column in table.rows.columns if pa.types.is_string(column.type))
    return any((pc.mean(pc.match_substring_regex(cells, r"^[A-Z][A-Z.-]{0,6}$")).as_py() or 0) > 0.5 for cells in words)


def _column(table: UserTable, name: str, most: int, every: bool) -> str:
    """With its first few cells where it holds words: for a portfolio and a small model, only tickers and actions."""
    cells = table.rows[name].drop_null()
    if not len(cells) or pa.types.is_nested(cells.type):
        return name
    if pa.types.is_temporal(cells.type):
        return f"{name} ({str(pc.min(cells))[:10]} to {str(pc.max(cells))[:10]})"
    if is_number(cells.type):
        return f"{name} (number)" if every else name
    distinct = [str(cell) for cell in cells.unique()[: most + 1].to_pylist()]
    telling = every or name in ("symbol", "ticker") or any(map(action_of, distinct))
    return f"{name} ({_some(distinct, most)})" if telling else name


def _some(words: list[str], most: int, longest: int | None = 2 * LONGEST_CELL) -> str:
    return ", ".join(" ".join(word.split())[:longest] for word in words[:most]) + ", …" * (len(words) > most)
