"""The user's own positions: which companies a table lists, and what they are worth."""

import asyncio
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from copilot.agents import wording
from copilot.agents.companies import directory, identify
from copilot.agents.directory import Directory
from copilot.agents.measuring import measure_of
from copilot.agents.need import Need, read_need
from copilot.agents.previews import stems
from copilot.agents.run import Run
from copilot.agents.sheet_queries import answer, plan_of
from copilot.agents.sheets import OWN, Reading, column_for, read
from copilot.evidence.extract import currency_of, words_of
from copilot.evidence.findings import Entity, Finding, Period, Unit
from copilot.evidence.formulas import evaluate, plain
from copilot.evidence.periods import read_when
from copilot.evidence.sources import Formula, Given, Source
from copilot.evidence.sql import QueryError
from copilot.evidence.tables import Table
from copilot.evidence.vocabulary import measures, mentions
from copilot.plan import Outcome, Subtask
from tools_index.spec import ToolError

MOST_TICKERS = 200  # each costs a vendor call
MOST_LOTS = 5_000
STATED = 8
POSITION = "position value"
ASKS = {
    "worth": r"worth|(?:market )?values?|valued|valuable|(?:largest|biggest|smallest)(?= (?:holding|position))",
    "weight": r"weight(?:s|ings?|ed)?|allocations?|(?:share|percent(?:age)?|fraction|proportion|much) of(?= my)",
    "gain": r"gain(?:s|ed)?|profits?(?! margin)|loss(?:es)?|lost|winner|loser|p&l",
}
ASIDES = r"best|worst|unreali[sz]ed|current(?:ly)?|now|today|makes?|made|or"
COST_PER_SHARE = (
    "purchase_price", "buy_price", "price_paid", "entry_price", "cost_per_share", "cost_basis_per_share", "unit_cost",
    "average_cost", "avg_cost", "average_price", "avg_price", "cost_price",
)  # fmt: skip
COST_IN_ALL = ("total_cost", "cost_basis", "book_cost", "book_value", "amount_invested", "invested", "cost")


def meant_tables(run: Run, need: Need) -> list[Table]:
    """The user's tables that a request speaks of: by "my", by name, or by a column's name with no company named."""
    asked = stems(need.text)

    def meant(table: Table) -> bool:
        if (
            "own" in need.cues
            or stems(str(table.info.arguments.get("name"))) & asked
            or _is_about(run, table, need.text)
        ):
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
    if column is None:
        return []
    symbols = dict.fromkeys(_symbol(cell) for cell in table.rows[column].unique().to_pylist() if cell)
    if len(symbols) > MOST_TICKERS or table.rows.num_rows > MOST_LOTS:
        run.notes.append(
            f"{table.info.provider} has too many tickers or rows to be joined with market data; "
            "name the companies, or give a shorter file."
        )
        return []
    try:
        listed = await directory(run)
    except ToolError:
        listed = Directory([])
    # The ticker stays as the user wrote it, so that the rows can be found again.
    return [
        listing.entity().model_copy(update={"symbol": symbol})
        if (listing := listed.by_ticker(symbol))
        else Entity(symbol=symbol)
        for symbol in symbols
    ]


def _symbol(cell: object) -> str:
    return str(cell).strip().upper()


def _lots(table: Table, entity: Entity, filters: Mapping[str, list[str]]) -> list[int]:
    """The rows that count shares of the company."""
    tickers, shares = column_for(table, "ticker_columns"), column_for(table, "share_columns")
    if not (tickers and shares):
        return []
    rows = [row for row, cell in enumerate(table.values(tickers)) if _symbol(cell) == entity.symbol]
    rows = [row for row in rows if all(table.value(row, column) in values for column, values in filters.items())]
    return [row for row in rows if isinstance(plain(table.value(row, shares)), float)]


def shares_in(table: Table, entity: Entity, filters: Mapping[str, list[str]] | None = None) -> list[Source]:
    """The cells that count the company's shares: one for each lot."""
    return [table.cell(row, column_for(table, "share_columns") or "") for row in _lots(table, entity, filters or {})]


async def value_positions(
    run: Run,
    need: Need,
    entities: Sequence[Entity],
    table: Table | None,
    into: Outcome,
    filters: Mapping[str, list[str]] | None = None,
) -> None:
    """Shares times price for each company, and their sum in each currency. `filters` choose rows, as of one account."""
    prices = await asyncio.gather(*(measure_of(run, into.subtask, e, measures()["price"], need.when) for e in entities))
    positions = []
    for entity, priced in zip(entities, prices, strict=True):
        lots = shares_in(table, entity, filters) if table else []
        if not table and (held := need.shares_held):
            lots += [Given(quote=f"{held} shares", value=float(held.replace(",", "")))]
        into.notes += priced.notes
        into.gaps += priced.gaps + [f"No number of shares is given for {entity.title}."] * (not lots)
        if lots and priced.findings:
            price = priced.findings[0]
            shares = {f"shares_{number}": lot for number, lot in enumerate(lots, 1)}
            source = Formula(formula=f"({' + '.join(shares)}) * price", inputs={**shares, "price": price.source})
            positions.append(_derived(run, price, POSITION, source))
            into.findings.append(price.model_copy(update={"key": table is None}))
    positions.sort(key=lambda position: position.value, reverse=need.extreme != "lowest")
    if len(entities) > 1:
        chosen = " and ".join(value for values in (filters or {}).values() for value in values)
        whole = f"value of the {chosen} holdings" if chosen else "portfolio value"
        into.findings += _totals(run, positions, whole, "value of the priced {} holdings", len(entities))
    stated = 1 if need.extreme else STATED
    into.findings += [position.model_copy(update={"key": number < stated}) for number, position in enumerate(positions)]
    if need.extreme and len({position.currency for position in positions}) == 1 and len(positions) > 1:
        into.verdicts.append(f"{positions[0].entity.title} is the position with the {need.extreme} value.")
        into.entities = [positions[0].entity]


def _totals(run: Run, amounts: Sequence[Finding], whole: str, part: str, expected: int) -> list[Finding]:
    """One sum for each currency. A sum that lacks a holding is not called the whole."""
    totals = []
    for currency in dict.fromkeys(amount.currency for amount in amounts):
        parts = {f"position_{n}": a for n, a in enumerate(amounts, 1) if a.currency == currency}
        source = Formula(formula=f"sum([{', '.join(parts)}])", inputs={name: a.source for name, a in parts.items()})
        lead = next(iter(parts.values()))
        period = lead.period if len({amount.period for amount in parts.values()}) == 1 else Period()
        label = whole if len(parts) == expected else " ".join(part.format(currency or "").split())
        totals.append(_derived(run, lead.model_copy(update={"entity": Entity(), "period": period}), label, source))
    return totals


def _derived(run: Run, like: Finding, label: str, source: Formula, unit: Unit = "money") -> Finding:
    fields = {"measure": label.replace(" ", "_"), "label": label, "unit": unit, "details": {}, "source": source}
    return like.model_copy(update=fields | {"value": evaluate(source, run.tables), "key": True})


def _reading(run: Run, table: Table, question: str, named: Sequence[Entity] = ()) -> Reading | None:
    """None where the question is not about the table: a company's price is the market's unless it says "my"."""
    reading = read(table, question, [*run.companies, *named], run.today)
    own = [column for column in reading.columns if not mentions(words_of(column), hints=True)]
    of_company = column_for(table, "ticker_columns") in reading.filters
    return None if of_company and not (own or OWN.search(question)) else reading


def _is_about(run: Run, table: Table, question: str) -> bool:
    """Whether the table accounts for the question's names, so that none of them is a company to be looked up."""
    reading = _reading(run, table, question)
    if not reading or any(not word.islower() for word in reading.left if not question.startswith(word)):
        return False
    named = len(reading.columns) + len(reading.filters) + len(reading.excluded)
    return bool(reading.columns) and (named > 1 or not reading.left) and not mentions(reading.rest)


def settles(run: Run, question: str) -> bool:
    """Whether the user's tables say whom the question is about, which a planner could only guess."""
    listed = any(column_for(table, "ticker_columns") for table in run.user_tables)
    if listed and "own" in (need := read_need(question, [], run.today)).cues and not need.unexplained:
        return True
    return any(_is_about(run, table, question) for table in run.user_tables)


async def serve(run: Run, subtask: Subtask, into: Outcome) -> bool:
    """Answers from the user's tables what code can read for itself. False leaves the question to the agent."""
    question = subtask.question
    listed = any(column_for(table, "ticker_columns") for table in run.user_tables)
    by_name = listed and OWN.search(question) and not await asyncio.to_thread(settles, run, question)
    named = (await identify(run, question)).companies if by_name else []
    readings = await asyncio.to_thread(lambda: [_reading(run, table, question, named) for table in run.user_tables])
    # The table that explains most of the question comes first.
    for reading in sorted(filter(None, readings), key=lambda reading: len(reading.left)):
        if reading.is_whole and (plan := plan_of(reading)):
            try:
                await answer(run, reading, plan, into)
            except QueryError as error:
                into.gaps.append(f"{reading.table.info.provider} could not be queried: {error}")
            tickers = column_for(reading.table, "ticker_columns")
            found = [Entity(symbol=_symbol(f.entity.name)) for f in into.findings if f.key]
            into.entities = found if tickers and plan.groups[:1] == [tickers] else []
            return True
        if OWN.search(question) and await _portfolio(run, reading, question, into):
            return True
    return False


async def _portfolio(run: Run, reading: Reading, question: str, into: Outcome) -> bool:
    """Worth, weights and gains, which need the table and the market together."""
    table = reading.table
    asked = {name for name, pattern in ASKS.items() if re.search(rf"(?i)\b(?:{pattern})\b", question)}
    rest = re.sub(rf"(?i)\b(?:{'|'.join([*ASKS.values(), ASIDES])})\b", "", reading.rest)
    when, rest = read_when(rest, run.today)
    tickers, shares = column_for(table, "ticker_columns"), column_for(table, "share_columns")
    grouped = set(reading.columns) - {tickers, shares, *reading.filters, _cost_column(table)}
    grouped |= reading.excluded.keys() | {column for column, *_ in reading.limits}
    if not (asked and tickers and shares) or grouped or not replace(reading, rest=rest).is_whole:
        return False
    if reading.phrases & {"avg", "median", "count"} or (
        "gain" in asked and (when.historical or reading.when.historical)
    ):
        return False
    filters = {column: values for column, values in reading.filters.items() if column != tickers}
    held = [entity for entity in await held_companies(run, table) if _lots(table, entity, filters)]
    named = [entity for entity in held if entity.symbol in map(_symbol, reading.filters.get(tickers, []))]
    if not held:
        return False
    best = re.search(r"(?i)\b(?:(best|winner)|(worst|loser))\b", question)
    extreme = next((name for name in ("highest", "lowest") if name in reading.phrases), None)
    if "gain" in asked and (best or (extreme and re.search(r"(?i)\blos[st]", question))):
        extreme = "highest" if (best[1] if best else extreme == "lowest") else "lowest"
    need = Need(question, when=reading.when if reading.when.historical else when)
    need.extreme = extreme if asked == {"worth"} else None
    await value_positions(run, need, held if "weight" in asked else named or held, table, into, filters)
    positions = [finding for finding in into.findings if finding.label == POSITION]
    further = _weights(run, positions, into) if "weight" in asked else []
    further += _gains(run, table, filters, positions, into) if "gain" in asked else []
    if further:
        _state(further, {entity.symbol for entity in named}, extreme, into)
    return True


def _state(further: list[Finding], named: set[str], extreme: str | None, into: Outcome) -> None:
    """Puts weights or gains in front of the values that they rest on, ranked by the first kind of them."""
    ranked = [f for f in further if f.entity.symbol and f.label == further[-1].label]
    ranked.sort(key=lambda finding: finding.value, reverse=extreme != "lowest")
    shown = named or {finding.entity.symbol for finding in ranked[: 1 if extreme else STATED]}
    if extreme and len(ranked) > 1:
        into.verdicts.append(f"{ranked[0].entity.title} has the {extreme} {ranked[0].label}.")
        into.entities = [ranked[0].entity]
    overall = not (named or extreme)
    stated = [f.model_copy(update={"key": f.entity.symbol in shown if f.entity.symbol else overall}) for f in further]
    into.findings = [*stated, *(finding.model_copy(update={"key": False}) for finding in into.findings)]


def _weights(run: Run, positions: list[Finding], into: Outcome) -> list[Finding]:
    totals = [finding for finding in into.findings if not finding.entity.symbol]
    if len(totals) != 1 or not totals[0].value:
        into.gaps.append("Weights need the values of several holdings in one currency.")
        return []
    label = "weight among the priced holdings" if "priced" in totals[0].label else "portfolio weight"
    return [
        _derived(
            run,
            p,
            label,
            Formula(formula="part / whole", inputs={"part": p.source, "whole": totals[0].source}),
            "fraction",
        )
        for p in positions
    ]


def _cost_column(table: Table) -> str | None:
    return next((column for column in (*COST_PER_SHARE, *COST_IN_ALL) if column in table.columns), None)


def _gains(
    run: Run, table: Table, filters: Mapping[str, list[str]], positions: list[Finding], into: Outcome
) -> list[Finding]:
    cost, shares = _cost_column(table), column_for(table, "share_columns") or ""
    if not cost:
        into.gaps.append(
            f"No gain can be worked out: {table.info.provider} has no column such as Cost or Purchase price."
        )
        return []
    each = cost in COST_PER_SHARE
    into.notes.append(
        f"“{words_of(cost)}” is taken as what was paid {'for one share' if each else 'for all the shares of its row'}. "
        "Gains leave out dividends."
    )
    amounts, shares_of_cost = [], []
    for position in positions:
        rows = _lots(table, position.entity, filters)
        own = f"{cost}_currency"
        paid_in = {table.value(r, own) if own in table.columns else currency_of(table, cost, r) for r in rows}
        if not all(isinstance(plain(table.value(r, cost)), float) for r in rows) or paid_in - {None, position.currency}:
            into.gaps.append(f"No gain for {position.entity.title}: its cost is missing or in another currency.")
            continue
        inputs: dict[str, Source] = {f"cost_{row}": table.cell(row, cost) for row in rows}
        inputs |= {f"shares_{row}": table.cell(row, shares) for row in rows if each}
        paid = Formula(formula=" + ".join(f"cost_{row}" + f" * shares_{row}" * each for row in rows), inputs=inputs)
        both: dict[str, Source] = {"value": position.source, "paid": paid}
        amounts.append(_derived(run, position, "unrealised gain", Formula(formula="value - paid", inputs=both)))
        if evaluate(paid, run.tables) > 0:
            share = Formula(formula="value / paid - 1", inputs=both)
            shares_of_cost.append(_derived(run, position, "gain on cost", share, "fraction"))
    expected = len({_symbol(cell) for cell in table.values(column_for(table, "ticker_columns") or "") if cell})
    whole, part = "total unrealised gain", "unrealised gain of these {} holdings"
    return [*(_totals(run, amounts, whole, part, expected) if len(amounts) > 1 else []), *amounts, *shares_of_cost]
