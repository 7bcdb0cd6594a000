"""Lists of companies: a company's peers, and the whole market narrowed by sector, country or size."""

from typing import Any

import numpy as np
import pandas as pd

from copilot.evidence.findings import Entity
from copilot.evidence.formatting import format_number
from copilot.evidence.tables import Table
from copilot.market.directory import short_name
from copilot.market.measures import datasets
from copilot.worksheet.columns import read_column
from copilot.worksheet.describe import possessive
from copilot.worksheet.evaluate import Scope
from copilot.worksheet.faults import Fault, Missing, nearest
from copilot.worksheet.feed import Need
from copilot.worksheet.pins import filled, route
from copilot.worksheet.registry import function
from copilot.worksheet.values import Value
from tools_index.calls.peers import companies_among
from tools_index.spec import ToolError

GROUPS = ("sector", "industry", "country")
SPELLINGS = {"us": "united states", "usa": "united states", "uk": "united kingdom", "healthcare": "health care"}
ONE_EACH = "The stock list counts each company once, by its largest class of ordinary shares."


@function("Data")
async def peers(scope: Scope, who: Any, worldwide: bool = False) -> Value:
    """The other listed companies of its industry and country, with their market caps, largest first."""
    entity, *others = await scope.entities(who)
    if others:
        raise Fault("peers takes one company")
    arguments = {"symbol": entity.symbol} | ({"scope": "global"} if worldwide else {})
    table = await _table(scope, "peers", arguments, entity)
    via = [who] if isinstance(who, Value) else []
    return _companies(table, None, f"{possessive(entity.name)} peers", scope).noting(*via, via=via)


@function("Data")
async def stocks(
    scope: Scope,
    sector: str = "",
    industry: str = "",
    country: str = "",
    exchange: str = "",
    min_cap: float = 0,
    max_cap: float = 0,
) -> Value:
    """The companies listed in the US, from any country unless one is named, with their market caps, largest first."""
    table = await _table(scope, "screener", {"exchange": exchange.lower()} if exchange else {}, None)
    listed = table.rows.to_pandas()
    listed["country"] = listed.get("country", "")
    wanted = listed["market_cap"].between(min_cap or 1, max_cap or np.inf)
    words = [exchange.upper()] if exchange else []
    for group, asked in zip(GROUPS, (sector, industry, country), strict=True):
        if asked:
            column, name = _group(listed, group, asked)
            wanted &= listed[column].str.strip() == name
            words.append(f"{column} {name}")
    words += [
        f"{side} {format_number(cap, 'money', 'USD')}" for side, cap in (("above", min_cap), ("below", max_cap)) if cap
    ]
    rows = listed[wanted][["symbol", "name", "market_cap"]].reset_index().to_dict("records")
    mask = listed.index.isin([row["index"] for row in companies_among(rows)])
    among = "US-listed companies" + f" ({', '.join(dict.fromkeys(words))})" * bool(words)
    return _companies(table, mask, among, scope).noting(notes=[ONE_EACH])


async def _table(scope: Scope, name: str, arguments: dict[str, Any], entity: Entity | None) -> Table:
    dataset = datasets()[name]
    pin = await route(
        scope, Need(name, (dataset.keywords,), entity.symbol if entity else "", entity, on_file=dataset.tool)
    )
    if pin:
        given = {name: filled(part, entity or Entity()) for name, part in pin.arguments.items()}
        arguments = {name: part for name, part in given.items() if not str(part).startswith("{")}
    try:
        table = await scope.feed.fetch(pin.tool if pin else dataset.tool, arguments)
    except ToolError as error:
        raise (Fault if error.kind == "invalid" else Missing)(str(error)) from None
    if not {"symbol", "market_cap"} <= set(table.columns):
        raise Missing(f"{table.info.tool} gives no tickers with market caps.")
    return table


def _group(listed: pd.DataFrame, group: str, asked: str) -> tuple[str, str]:
    """The column and the vendor's own name. A sector and an industry are often taken for each other."""
    plain = SPELLINGS.get(key := asked.casefold().replace("_", " ").replace(".", "").strip(), key)
    columns = [group] if group == "country" else list(dict.fromkeys([group, "industry", "sector"]))
    names = {column: sorted(set(listed[column].dropna().str.strip())) for column in columns}
    for column in columns:
        for name in names[column]:
            if name.casefold().removesuffix("s") == plain.removesuffix("s"):
                return column, name
    near = {column: known if len(known) <= 15 else nearest(asked, known, 8) for column, known in names.items()}
    choices = "; ".join(f"as {column}: {', '.join(map(repr, known))}" for column, known in near.items() if known)
    raise Fault(f"the stock list has no {group} {asked!r}. Choose one {choices}")


def _companies(table: Table, mask: np.ndarray | None, among: str, scope: Scope) -> Value:
    details = {"entity": "symbol", "name": "name", **{group: group for group in GROUPS}}
    shown = {f"{name}_": column for name, column in details.items()}
    found = read_column(
        table, "market_cap", label="market cap", unit="money", entity=Entity(), mask=mask, details=shown, currency="USD"
    )
    rows = found.rows.drop(columns=["entity", "name"]).rename(columns=lambda name: name.removesuffix("_"))
    rows["entity"] = rows["entity"].str.strip().str.replace("/", "-")
    rows["name"] = rows.get("name", rows["entity"]).map(short_name)
    rows = rows.sort_values("value", ascending=False, ignore_index=True, kind="stable")
    found = found.but(rows=rows, by=("entity",), details=(), among=among, listing=True)
    taken, as_of = table.info.fetched_at.date(), scope.feed.as_of
    notes = tuple(note for note in found.remarks.notes if table.info.tool not in note)
    late = [f"The list of {among} and their market caps are those of {taken}, not of {as_of}."] * bool(
        as_of and taken > as_of
    )
    return found.but(remarks=type(found.remarks)(notes=notes, gaps=tuple(late)))
