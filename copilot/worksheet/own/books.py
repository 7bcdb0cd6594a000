"""The user's portfolio in a worksheet: the ledger, and the market's names, splits, prices and rates for it."""

import ast
import asyncio
import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from copilot.errors import UsageError
from copilot.evidence.findings import Entity
from copilot.evidence.sources import table_ids
from copilot.evidence.tables import Table
from copilot.market.assets import as_quoted
from copilot.market.directory import ticker_key
from copilot.material.portfolio import Ledger, Meaning, Portfolio, Split, read_portfolio
from copilot.material.portfolio.entries import NO_DATE, Entry
from copilot.material.portfolio.instruments import identify
from copilot.material.portfolio.meaning import ACTIONS, Misread, NoPortfolio, recognise
from copilot.worksheet.columns import dates_in
from copilot.worksheet.evaluate import Scope, attempt, together
from copilot.worksheet.faults import Fault, Missing, UnknownName
from copilot.worksheet.lineage import ranges_of
from copilot.worksheet.own.cells import POINTER, Rows, given, worked
from copilot.worksheet.own.tables import NO_FILES, Own, column_named, own_tables, tables_named
from copilot.worksheet.parse import calls_in
from copilot.worksheet.registry import function_named
from copilot.worksheet.values import Remarks, Value
from tools_index.spec import ToolError

MAX_SECURITIES = 1_000
CLOSED = 6  # the most days that a market stays closed
SUBUNITS = {"GBp": "GBP", "GBX": "GBP", "ZAc": "ZAR", "ILA": "ILS"}  # quoted in hundredths
SPLITS = "equity.fundamental.historical_splits"
READ_AS = 'read_as("TABLE", kind="positions" or "trades", symbol="COLUMN", quantity="COLUMN", …)'


@dataclass(eq=False)
class Books:
    ledger: Ledger
    rows: Rows
    entities: dict[str, Entity]  # by the files' symbol
    remarks: Remarks
    unchecked: dict[str, str] = field(default_factory=dict)  # why a symbol's splits are not known
    supposed: date | None = None  # the day of trades that were never made

    def entity(self, symbol: str, kind: str = "security", currency: str = "") -> Entity:
        if kind == "cash":
            return Entity(symbol=f"Cash in {currency}", name=f"Cash in {currency}")
        return self.entities.get(symbol) or Entity(symbol=symbol, name=symbol)

    def told(self, day: date, symbols: Iterable[str] = ()) -> Remarks:
        """What holds for any figure of that day about these symbols."""
        notes, gaps = self.ledger.doubts(day)
        gaps += [self.unchecked[symbol] for symbol in dict.fromkeys(symbols) if symbol in self.unchecked][:5]
        return self.remarks | Remarks(notes=tuple(notes), gaps=tuple(gaps))


def meaning_of(tables: Mapping[str, Own], table: str, words: Mapping[str, Any]) -> dict[str, Meaning]:
    """What a line `read_as` says, once it is held against the file."""
    own, *others = tables_named(tables, table)
    if others:
        raise Fault(f"read_as takes one table. Choose from {', '.join(tables)}")
    lists = {name: said if isinstance(said, list) else [said] for name, said in words.items()}
    if not all(isinstance(word, str) for said in lists.values() for word in said):
        raise Fault(f"write {READ_AS}, with quoted words only")
    actions = {word: name for name in lists if name in ACTIONS for word in lists[name]}
    roles = {role: "".join(said[:1]) for role, said in lists.items() if role not in (*ACTIONS, "kind")}
    columns = {role: heading and (column_named(own.read, heading) or heading) for role, heading in roles.items()}
    try:
        return {own.read.name: recognise(own.read, "".join(lists.get("kind", [])), columns, actions)}
    except UsageError as error:
        raise Fault(str(error) if str(error).startswith(own.read.file) else f"{own.read.file} {error}") from None


async def books_of(scope: Scope) -> Books:
    if supposed := getattr(scope.feed, "supposed", None):
        return supposed
    calls = [call for line in scope.work.sheet.lines for name, call in calls_in(line.formula) if name == "read_as"]
    books: Books = await scope.once(("books", *map(ast.unparse, calls)), lambda: open_books(scope, calls))
    return books


def _portfolio(tables: Mapping[str, Own], calls: Sequence[ast.Call]) -> Portfolio:
    if not tables:
        raise Missing(NO_FILES)
    meanings: dict[str, Meaning] = {}
    for call in calls:
        try:
            words = {keyword.arg or "": ast.literal_eval(keyword.value) for keyword in call.keywords}
            table = str(ast.literal_eval(call.args[0]) if call.args else words.pop("table", ""))
        except ValueError:
            raise Fault(f"write {READ_AS}, with quoted words only") from None
        meanings |= meaning_of(tables, table, words)
    try:
        return read_portfolio([own.read for own in tables.values()], meanings)
    except NoPortfolio as error:
        raise Fault(f"{error} Read other tables with my_data. If it is one, begin with {READ_AS}") from None
    except Misread as error:
        raise Fault(str(error)) from None
    except UsageError as error:
        raise Missing(str(error)) from None


async def open_books(scope: Scope, calls: Sequence[ast.Call]) -> Books:
    tables = own_tables(scope.feed.tables)
    portfolio = await asyncio.to_thread(_portfolio, tables, calls)
    firsts = portfolio.symbols()
    if len(firsts) > MAX_SECURITIES:
        raise Missing(f"The portfolio has {len(firsts):,} securities, and the limit is {MAX_SECURITIES:,}.")
    found = await together(_resolved(scope, symbol) for symbol in firsts)
    entities = {symbol: entity for symbol, entity in zip(firsts, found, strict=True) if entity}
    brokers = {e.symbol for each in portfolio.readings if each.meaning.layout.name for e in each.entries}
    gaps = []
    for symbol, entity in list(entities.items()):
        # BTC is a coin, and also a fund's ticker.
        listed = await _resolved(scope, f"${symbol}") if ticker_key(symbol) != ticker_key(entity.symbol) else None
        if listed and ticker_key(listed.symbol) == ticker_key(symbol) and listed.name != listed.symbol:
            entities[symbol] = listed
            told = f"{symbol} is taken to be {listed.title}. For {entity.name}, write {entity.symbol} in the file."
            gaps += [told] * (symbol not in brokers)
    notes = [
        f"“{symbol}” in the files is taken to be {entity.title}."
        for symbol, entity in entities.items()
        if ticker_key(symbol) != ticker_key(entity.symbol)
    ]
    splits, closes, unchecked = list[Split](), dict[tuple[str, date], float](), {}

    async def learn(symbol: str) -> None:
        try:
            prices = await history(scope, entities[symbol])
            splits.extend(Split(symbol, *split) for split in await _splits(scope, entities[symbol], prices))
        except Missing:
            unchecked[symbol] = f"It could not be checked whether {symbol} has split since {firsts[symbol]}."
            return
        since = prices.rows[prices.rows["date"] >= pd.Timestamp(firsts[symbol])]
        closes.update({(symbol, day): close for day, close in zip(since["date"].dt.date, since["value"], strict=True)})

    await together(learn(symbol) for symbol in entities if firsts[symbol] != NO_DATE)
    ledger = await asyncio.to_thread(Ledger, portfolio, splits, closes)
    rows = Rows(
        {each.table.name: (tables[each.table.name].stored, each.meaning.columns) for each in portfolio.readings}
    )
    return Books(ledger, rows, entities, Remarks((*ledger.notes, *notes), (*ledger.gaps, *gaps)), unchecked)


async def supposing(books: Books, trades: list[Entry], bought: Mapping[str, Entity]) -> Books:
    try:
        ledger = await asyncio.to_thread(books.ledger.supposing, trades)
    except UsageError as error:
        raise Fault(str(error)) from None
    return replace(books, ledger=ledger, entities={**bought, **books.entities}, supposed=trades[0].day)


async def _resolved(scope: Scope, symbol: str) -> Entity | None:
    with suppress(UnknownName, Missing):
        return await scope.feed.resolve(symbol)
    return None


async def measured(scope: Scope, measure: str, entity: Entity, when: str | None = None) -> Value:
    """In whole units of its currency."""
    value: Value = await scope.call(function_named(measure), [next(iter(entity.aliases), entity.symbol), when], {})
    if value.unit == "price" and (currency := SUBUNITS.get(value.rows["currency"].iloc[0])):
        whole = worked(value.numbers / 100, "hundredths / 100", value.label, hundredths=value.rows)
        return value.but(rows=value.rows.assign(currency=currency, **{name: whole[name] for name in POINTER}))
    return value


async def history(scope: Scope, entity: Entity) -> Value:
    """Every close, adjusted for splits. Whoever takes a day from it sees whether it is there."""
    return (await measured(scope, "close", entity, "all")).but(remarks=Remarks())


async def _splits(scope: Scope, entity: Entity, prices: Value) -> list[tuple[date, float]]:
    """From the table of prices, which is adjusted for exactly these, or else from the vendor's list."""
    for table in (scope.feed.tables[name] for read in ranges_of(prices.rows) for name in table_ids(read)):
        if "split_ratio" in table.columns:
            return _ratios(table, table.values("split_ratio"))
    try:
        table = await scope.feed.fetch(SPLITS, {"symbol": entity.symbol})
    except ToolError as error:
        if error.kind in ("throttled", "timed_out", "unavailable"):
            raise Missing(str(error)) from None
        return []
    if not {"numerator", "denominator"} <= set(table.columns):
        return []
    pairs = zip(table.values("numerator"), table.values("denominator"), strict=True)
    return _ratios(table, [new / old if new and old else None for new, old in pairs])


def _ratios(table: Table, ratios: list[Any]) -> list[tuple[date, float]]:
    days = dates_in(table, table.info.date_column or "date").tolist()
    return [(day, float(ratio)) for day, ratio in zip(days, ratios, strict=True) if day and ratio and 0 < ratio != 1]


def on_days(prices: pd.DataFrame, days: Any) -> pd.DataFrame:
    """For each day, the last row by then. Its value is NaN where that is too old, or there is none."""
    wanted, known = np.asarray(days, "M8[D]"), prices["date"].to_numpy().astype("M8[D]")
    at = np.searchsorted(known, wanted, "right") - 1
    found = prices.iloc[at.clip(0)].reset_index(drop=True)
    return found.assign(value=found["value"].where((at >= 0) & (wanted - known[at] <= np.timedelta64(CLOSED, "D"))))


async def rates(scope: Scope, currency: str, base: str) -> pd.DataFrame:
    """Each day's worth of one unit of the currency in the base. Raises Missing."""
    first, second = as_quoted(currency, base)  # a vendor's two directions differ a little, so one serves both
    for pair in (first + second, second + first):
        found = await attempt(history(scope, Entity(symbol=f"{pair}=X"))) if pair.isalpha() else None
        if isinstance(found, Value):
            rows = found.rows
            if pair.startswith(currency):
                return rows
            return worked(1 / rows["value"], "1 / rate", f"{base} for one {currency}", rate=rows).assign(
                date=rows["date"]
            )
    raise Missing(f"There is no exchange rate from {currency} to {base}.")


async def converted(
    scope: Scope, amounts: pd.DataFrame, currencies: pd.Series, days: Any, base: str
) -> tuple[pd.DataFrame, Remarks]:
    """Amounts in the base currency at each day's rate, or at the newest for no day. NaN where there is no rate."""
    result, remarks = amounts[POINTER].reset_index(drop=True), Remarks()
    for currency in sorted(set(currencies) - {base, ""}):
        at = np.flatnonzero((currencies == currency).to_numpy() & result["value"].notna())
        if not len(at):
            continue
        daily = await attempt(rates(scope, currency, base))
        if isinstance(daily, Missing):
            rate, when = given(math.nan, "", len(at)), ""
        elif days is None:
            rate, when = daily.iloc[[-1] * len(at)], f"the rate of {daily['date'].iloc[-1].date()}"
        else:
            rate, when = on_days(daily, np.broadcast_to(np.asarray(days, "M8[D]"), len(result))[at]), "the day's rate"
        own = result.iloc[at]
        changed = worked(
            own["value"].to_numpy() * rate["value"].to_numpy(),
            "amount * rate",
            f"amount in {base}",
            amount=own,
            rate=rate,
        )
        for name in POINTER:
            result.loc[at, name] = changed[name].to_numpy()
        if changed["value"].isna().any():
            remarks |= Remarks(gaps=(f"Amounts in {currency} are left out where no rate to {base} is known.",))
        else:
            remarks |= Remarks(notes=(f"Amounts in {currency} are converted to {base} at {when}.",))
    return result, remarks


def base_of(currencies: Iterable[str], asked: str = "") -> str:
    """Dollars, unless nothing is in dollars."""
    if asked and not (len(asked) == 3 and asked.isalpha()):
        raise Fault('currency is three letters, such as "EUR"')
    known = pd.Series([currency for currency in currencies if currency], dtype=object)
    return asked.upper() or ("USD" if "USD" in set(known) else "" if known.empty else known.mode().iloc[0])


async def chosen(scope: Scope, books: Books, rows: pd.DataFrame, who: Any, account: str) -> pd.DataFrame:
    """A ledger's rows of these holdings and this account, with the `entity` and `name` of each."""
    if account:
        known = sorted({entry.account for entry in books.ledger.portfolio.entries})
        named = {name: books.ledger.portfolio.names.get(name, "") for name in known}
        wanted = account.casefold().strip("…. ")
        exact = [name for name in known if wanted in (name.casefold().strip("…"), named[name].casefold())]
        if not (found := exact or [name for name in known if wanted in f"{name} {named[name]}".casefold()]):
            listed = ", ".join(f"{name} {named[name]}".strip() for name in known)
            raise Fault(f"the files have no account {account}. They have {listed}")
        rows = rows[rows["account"].isin(found)]
    if who is not None:
        names = list(who.rows["value" if who.constant else "entity"]) if isinstance(who, Value) else who
        symbols = [await symbols_of(scope, books, name) for name in (names if isinstance(names, list) else [names])]
        rows = rows[rows["symbol"].isin([symbol for each in symbols for symbol in each])]
    rows = rows.reset_index(drop=True)
    rows["currency"] = rows["currency"].astype(object).where((rows["kind"] != "cash") | (rows["currency"] != ""), "USD")
    what = list(zip(rows["symbol"], rows["kind"], rows["currency"], strict=True))
    entities = {each: books.entity(*each) for each in set(what)}
    return rows.assign(entity=[entities[each].symbol for each in what], name=[entities[each].name for each in what])


async def symbols_of(scope: Scope, books: Books, name: Any) -> list[str]:
    """What the files call it. Cash has no symbol."""
    if not isinstance(name, str):
        raise Fault("a holding is named by its ticker or name in quotes")
    kinds = {entry.symbol: entry.kind for entry in books.ledger.portfolio.entries}
    kinds |= dict.fromkeys(books.entities, "security")
    written = identify(name, "", "", None)
    if written and written.symbol and written.symbol in kinds:
        return [written.symbol]
    if (written and written.kind == "cash") or name.startswith("Cash in "):
        return ["", *(symbol for symbol, kind in kinds.items() if kind == "money market")]
    if found := [
        symbol for symbol in kinds if name.casefold() in (symbol.casefold(), books.entity(symbol).symbol.casefold())
    ]:
        return found
    listed = ", ".join([symbol for symbol in kinds if symbol][:20])
    if not (entity := await _resolved(scope, name)):
        raise Fault(f"the files have no holding {name}. They have {listed}. For all of them, name none")
    # A company's name stands for each class of its shares.
    by_name = ticker_key(name) != ticker_key(entity.symbol)
    same = [
        s for s, own in books.entities.items() if own.symbol == entity.symbol or (by_name and own.name == entity.name)
    ]
    same = same or [entity.symbol] * (entity.symbol in kinds)
    if not same:
        raise Missing(f"Your files have no holding of {entity.title}. They have {listed}.")
    return same
