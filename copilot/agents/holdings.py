"""The user's own positions: which companies a table lists, and what they are worth."""

import asyncio
from collections.abc import Sequence

from copilot.agents import wording
from copilot.agents.companies import directory
from copilot.agents.directory import Directory
from copilot.agents.measuring import measure_of
from copilot.agents.need import Need
from copilot.agents.previews import stems
from copilot.agents.run import Run
from copilot.evidence.findings import Entity, Finding, Period
from copilot.evidence.formulas import evaluate
from copilot.evidence.sources import Formula, Given, Source
from copilot.evidence.tables import Table
from copilot.evidence.vocabulary import measures
from copilot.plan import Outcome
from tools_index.spec import ToolError

MOST_ROWS = 200  # each ticker costs a vendor call; larger tables are for SQL
STATED = 8


def column_for(table: Table, kind: str) -> str | None:
    return next((column for column in table.columns if column in wording.words(kind)), None)


def meant_tables(run: Run, need: Need) -> list[Table]:
    """The user's tables that a request speaks of: by "my", by name, or by a column's name with no company named."""
    asked = stems(need.text)

    def meant(table: Table) -> bool:
        if "own" in need.cues or stems(str(table.info.arguments.get("name"))) & asked:
            return True
        return any(stems(column) and stems(column) <= asked for column in table.columns) and not need.entities

    return [table for table in run.user_tables if meant(table)]


def is_about_columns(table: Table, need: Need) -> bool:
    """Whether the table itself holds what is asked for, so that no market data is needed."""
    own = [column for column in table.columns if column != column_for(table, "ticker_columns")]
    asked = stems(need.text)
    return not wants_worth(need) and any(stems(column) and stems(column) <= asked for column in own)


def wants_worth(need: Need) -> bool:
    valued = not need.measures or (need.hinted and need.measures[0].name in ("market_cap", "price"))
    named = [measure.label for measure in need.measures] == ["market cap"] and "market value" in need.text.lower()
    return bool(wording.pattern("worth").search(need.text)) and (valued or named) and not need.unexplained


async def held_companies(run: Run, table: Table) -> list[Entity]:
    column = column_for(table, "ticker_columns")
    if column is None or table.rows.num_rows > MOST_ROWS:
        return []
    try:
        listed = await directory(run)
    except ToolError:
        listed = Directory([])
    symbols = dict.fromkeys(_symbol(cell) for cell in table.values(column) if cell)
    # The ticker stays as the user wrote it, so that the rows can be found again.
    return [
        listing.entity().model_copy(update={"symbol": symbol})
        if (listing := listed.by_ticker(symbol))
        else Entity(symbol=symbol)
        for symbol in symbols
    ]


def _symbol(cell: object) -> str:
    return str(cell).strip().upper()


def shares_in(table: Table, entity: Entity) -> list[Source]:
    """The cells that count the company's shares: one for each lot."""
    tickers, shares = column_for(table, "ticker_columns"), column_for(table, "share_columns")
    if not (tickers and shares):
        return []
    rows = [row for row, cell in enumerate(table.values(tickers)) if _symbol(cell) == entity.symbol]
    return [table.cell(row, shares) for row in rows if isinstance(table.value(row, shares), int | float)]


async def value_positions(run: Run, need: Need, entities: Sequence[Entity], table: Table | None, into: Outcome) -> None:
    """Shares times price for each company, and their sum in each currency."""
    prices = await asyncio.gather(*(measure_of(run, into.subtask, e, measures()["price"], need.when) for e in entities))
    positions = []
    for entity, priced in zip(entities, prices, strict=True):
        given = [
            Given(quote=f"{held} shares", value=float(held.replace(",", ""))) for held in [need.shares_held] if held
        ]
        lots = shares_in(table, entity) if table else list(given)
        into.notes += priced.notes
        into.gaps += priced.gaps + [f"No number of shares is given for {entity.title}."] * (not lots)
        if lots and priced.findings:
            price = priced.findings[0]
            shares = {f"shares_{number}": lot for number, lot in enumerate(lots, 1)}
            source = Formula(formula=f"({' + '.join(shares)}) * price", inputs={**shares, "price": price.source})
            positions.append(_worth(run, price, "position value", source))
            into.findings.append(price.model_copy(update={"key": table is None}))
    currencies = dict.fromkeys(position.currency for position in positions)
    positions.sort(key=lambda position: position.value, reverse=need.extreme != "lowest")
    for currency in currencies if len(entities) > 1 else ():
        parts = {f"position_{n}": p for n, p in enumerate(positions, 1) if p.currency == currency}
        source = Formula(formula=f"sum([{', '.join(parts)}])", inputs={name: p.source for name, p in parts.items()})
        label = "portfolio value" if len(parts) == len(entities) else f"value of the priced {currency} holdings"
        lead = next(iter(parts.values()))
        period = lead.period if len({part.period for part in parts.values()}) == 1 else Period()
        into.findings.append(_worth(run, lead.model_copy(update={"entity": Entity(), "period": period}), label, source))
    into.findings += [position.model_copy(update={"key": number < STATED}) for number, position in enumerate(positions)]
    if need.extreme and len(currencies) == 1 and len(positions) > 1:
        into.notes.insert(0, f"{positions[0].entity.title} is the position with the {need.extreme} value.")
        into.entities = [positions[0].entity]


def _worth(run: Run, like: Finding, label: str, source: Formula) -> Finding:
    fields = {"measure": label.replace(" ", "_"), "label": label, "unit": "money", "details": {}, "source": source}
    return like.model_copy(update=fields | {"value": evaluate(source, run.tables)})
