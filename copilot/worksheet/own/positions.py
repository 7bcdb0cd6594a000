"""What is held on one day, and what it is worth and cost."""

import math
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from copilot.evidence.findings import Unit
from copilot.worksheet.evaluate import Scope, attempt, together
from copilot.worksheet.faults import Fault, Missing
from copilot.worksheet.own import cells
from copilot.worksheet.own.books import SUBUNITS, Books, base_of, books_of, chosen, converted, measured
from copilot.worksheet.own.cells import POINTER, either, given, totalled, worked
from copilot.worksheet.values import Remarks, Value, frame

LOOKED_UP = ("sector", "industry", "country")
GROUPS = ("holding", "lot", "account", "kind", "currency", *LOOKED_UP)
NAMED = 5
LIQUID = ("cash", "money market")


@dataclass
class Positions:
    """A row for each holding of each account, or for each lot."""

    scope: Scope
    books: Books
    rows: pd.DataFrame
    day: date | None  # None for now
    remarks: Remarks
    base: str = ""
    moment: str = ""

    def tell(self, mask: Any, what: str, *, gap: bool = True) -> None:
        """`what` has a {} for the holdings."""
        if names := list(dict.fromkeys(self.rows["entity"][np.asarray(mask)])):
            told = (what.format(", ".join(names[:NAMED]) + f" and {len(names) - NAMED} more" * (len(names) > NAMED)),)
            self.remarks |= Remarks(gaps=told) if gap else Remarks(notes=told)

    def read(self, name: str, roles: tuple[str, ...], label: str) -> pd.DataFrame:
        return self.books.rows.read(self.rows[name], list(self.rows["rows"]), roles, label)

    async def worth(self, currency: str = "") -> pd.DataFrame:
        """In one currency, and NaN where it is not known."""
        rows, quotes = self.rows, await self._quotes()
        liquid, held = rows["kind"].isin(LIQUID).to_numpy(), (rows["quantity"] != 0).to_numpy()
        quoted = rows["symbol"].isin(list(quotes)).to_numpy()
        market = pd.concat([given(math.nan, "").assign(currency=""), *(q.rows.iloc[:1] for q in quotes.values())])
        market = market.iloc[pd.Index(list(quotes), dtype=object).get_indexer(rows["symbol"]) + 1]
        price = either(quoted, market, self.read("stated_price", ("price", "value", "quantity"), "price in the file"))
        quantity = either(
            liquid, self.read("quantity", cells.MONEY, "balance"), self.read("quantity", cells.QUANTITY, "shares held")
        )
        product = worked(quantity["value"] * price["value"], "shares * price", "value", shares=quantity, price=price)
        amounts = either(liquid | ~held, quantity, product)
        stated = ~quoted & ~liquid & held & price["value"].notna().to_numpy()
        # What has no market price anywhere is as good as the file says, unless another day is asked for.
        timely = (rows["stated_on"] == self.day) if self.day else rows["kind"] != "security"
        self.tell(stated & timely, "The file's own value is used for {}.", gap=False)
        self.tell(stated & ~timely, "There is no market price for {}, so the value that the file states is used.")
        self.tell(amounts["value"].isna(), "The figure leaves out {}, for which there is no price.")
        listed = market["currency"].to_numpy()
        rows["quoted_in"] = np.where(quoted & (listed != ""), listed, rows["currency"])
        self.base = base_of(rows["quoted_in"][held], currency) or base_of(
            [*rows["currency"], *(self.books.entity(symbol).currency or "" for symbol in rows["symbol"])]
        )
        return await self.in_base(amounts, rows["quoted_in"])

    async def cost(self, currency: str = "") -> pd.DataFrame:
        """A cost that names no currency is in that of the holding's price."""
        rows = self.rows
        listed = rows.get("quoted_in", rows["symbol"].map(lambda symbol: self.books.entity(symbol).currency or ""))
        currencies = rows["currency"].where(rows["currency"] != "", listed.replace(SUBUNITS))
        small = rows["symbol"].map(lambda symbol: self.books.entity(symbol).currency in SUBUNITS)
        self.tell(small & (rows["currency"] == ""), "{} is quoted in hundredths, and its cost is taken as whole units.")
        self.base = self.base or base_of(currencies, currency)
        self.tell(rows["cost"].isna(), "The figure leaves out {}, whose cost the files do not give.")
        return await self.in_base(self.read("cost", cells.COST, "cost"), currencies)

    async def in_base(self, amounts: pd.DataFrame, currencies: pd.Series) -> pd.DataFrame:
        found, remarks = await converted(self.scope, amounts, currencies, self.day, self.base)
        self.remarks |= remarks
        return found

    async def _quotes(self) -> dict[str, Value]:
        rows, entities = self.rows, self.books.entities
        symbols = [
            s for s in rows["symbol"][(rows["kind"] == "security") & (rows["quantity"] != 0)].unique() if s in entities
        ]
        measure, when = ("close", str(self.day)) if self.day else ("price", None)
        found = await together(attempt(measured(self.scope, measure, entities[symbol], when)) for symbol in symbols)
        quotes = {symbol: quote for symbol, quote in zip(symbols, found, strict=True) if isinstance(quote, Value)}
        for quote in quotes.values():
            self.remarks |= Remarks(notes=quote.remarks.notes, gaps=quote.remarks.gaps)
        self.remarks |= Remarks(notes=tuple(str(each) for each in found if isinstance(each, Missing))[:2])
        days = sorted({q.moment[-10:] if not q.grain else str(q.rows["date"].iloc[0].date()) for q in quotes.values()})
        if days and not self.day:
            self.moment = f"at the prices of {days[0]}" + f" to {days[-1]}" * (len(days) > 1)
        return quotes

    async def value(self, amounts: pd.DataFrame, label: str, unit: Unit, by: str, *, single: bool = False) -> Value:
        found = await gathered(self, amounts, label, unit, by, single=single)
        if not self.day:
            return found.but(moment=self.moment)
        rows = found.rows.assign(period=self.day.toordinal(), date=np.full(len(found.rows), self.day, "M8[s]"))
        return found.but(rows=rows, grain="day")


async def positions(scope: Scope, who: Any, day: date | None, account: str, by: str = "") -> Positions:
    """Holdings that are named are there even if none is held."""
    books, then = await books_of(scope), day or scope.feed.today
    ledger = books.ledger
    rows = await scope.once(("held", books, then, by == "lot"), lambda: _held(books, then, by == "lot"))
    rows = await chosen(scope, books, rows, who, account)
    if (who is None or by == "lot") and (rows["quantity"] != 0).any():
        rows = rows[rows["quantity"] != 0].reset_index(drop=True)
    if rows.empty:
        raise Missing(" ".join([f"The files show nothing of that kind held on {then}.", *ledger.gaps[:1]]))
    return Positions(scope, books, rows, day, books.told(then, rows["symbol"][rows["quantity"] != 0]))


async def _held(books: Books, day: date, lots: bool) -> pd.DataFrame:
    held, cash = books.ledger.holdings(day), books.ledger.cash(day)
    if lots:
        each = books.ledger.lots(day).merge(held[["account", "symbol", "stated_price", "stated_on"]])
        each = each.sort_values(["symbol", "acquired"], na_position="first", kind="stable")
        held = each.assign(rows=[[place] for place in zip(each["table"], each["row"], strict=True)])
    amount = cash.pop("amount")
    cash = cash.assign(symbol="", kind="cash", quantity=amount, shares=amount, cost=amount, stated_price=1.0)
    return pd.concat([part for part in (held, cash) if len(part)] or [held], ignore_index=True).reindex(
        columns=held.columns
    )


async def gathered(
    held: Positions, amounts: pd.DataFrame, label: str, unit: Unit, by: str, *, single: bool = False
) -> Value:
    """The amounts that are known, added up by holding, by another of GROUPS, or for "all" into one."""
    if by not in (*GROUPS, "all"):
        raise Fault(f"by is one of {', '.join(GROUPS)}")
    known = amounts["value"].notna().to_numpy()
    if not known.any():
        raise Missing(" ".join(held.remarks.gaps[-2:]) or f"The files give no {label}.")
    rows, amounts = held.rows[known].reset_index(drop=True), amounts[known].reset_index(drop=True)
    named = by in ("holding", "lot") or (single and rows["entity"].nunique() == 1)
    keys: dict[str, Any] = {}
    if by == "lot":
        keys = {"place": np.arange(1, len(rows) + 1), **_lot_words(rows)}
    elif by in LOOKED_UP:
        keys = {by: await _looked_up(held, rows, by)}
    elif by == "currency":
        keys = {"Currency": rows.get("quoted_in", rows["currency"]).replace("", held.base)}
    elif by in ("account", "kind"):
        keys = {by: rows[by]}
    table = pd.DataFrame({"all": 0, **({"entity": rows["entity"]} if named else {}), **keys}, index=rows.index)
    codes = table.groupby(list(table), sort=False, dropna=False).ngroup().to_numpy()
    firsts = np.unique(codes, return_index=True)[1]
    sums = totalled(amounts, codes, label)
    owners = {"entity": rows["entity"], "name": rows["name"], "quoted": rows["kind"] == "security"} if named else {}
    own = {name: np.asarray(part)[firsts] for name, part in (owners | keys).items()}
    currency = held.base * (unit in ("money", "price"))
    made = frame(sums["value"], sums["origin"].iloc[0], currency=currency, **own)
    several = by == "holding" and not (single and len(made) == 1)
    key = ("entity",) * several + tuple(keys)[:1]
    value = Value(made.assign(**{name: sums[name] for name in POINTER}), label, unit, by=key, remarks=held.remarks)
    if by == "lot":
        return value.but(details=tuple(keys)[1:]) if single else _unowned(value, tuple(keys)[1:])
    return value.taking(np.argsort(-value.numbers, kind="stable"))


def _unowned(value: Value, details: tuple[str, ...]) -> Value:
    """Rows of several holdings that are not keyed by them, so that a sum is that of all."""
    rows = value.rows.assign(holding=value.rows["entity"], entity="", name="")
    return value.but(rows=rows, details=("holding", *details))


def _lot_words(rows: pd.DataFrame) -> dict[str, Any]:
    words = {"bought": [str(day) if pd.notna(day) else None for day in rows["acquired"]]}
    return words | ({"sold": list(map(str, rows["date"]))} if "date" in rows else {})


async def _looked_up(held: Positions, rows: pd.DataFrame, measure: str) -> pd.Series:
    entities = held.books.entities
    symbols = [symbol for symbol in rows["symbol"].unique() if symbol in entities]
    found = await together(attempt(measured(held.scope, measure, entities[symbol])) for symbol in symbols)
    words = {s: value.scalar() for s, value in zip(symbols, found, strict=True) if isinstance(value, Value)}
    unknown = held.rows["symbol"].isin(set(symbols) - set(words))
    held.tell(unknown, f"No {measure} is known for {{}}, as for most funds, so it stands under Other.")
    return (
        rows["symbol"].map(words).astype(object).fillna(rows["kind"].map(lambda k: "Cash" if k in LIQUID else "Other"))
    )
