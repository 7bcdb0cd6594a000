"""What a table's columns mean: recognised from its headers, or proposed from outside and then held against the file."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from functools import lru_cache
from itertools import pairwise
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from copilot.errors import UsageError
from copilot.material.layouts import Layout, key, keys, layout_of, vocabulary
from copilot.material.tables import UserTable
from copilot.material.totals import is_number

KINDS = ("positions", "trades")
NUMBERS = (
    "quantity",
    "price",
    "value",
    "unit_cost",
    "cost",
    "amount",
    "gross",
    "fees",
    "commission",
    "sale_price",
    "strike",
    "multiplier",
)
DATES = ("as_of", "acquired", "traded", "date", "sold", "expiry")
WORDS = ("account", "symbol", "name", "action", "side", "type", "currency")
ROLES = (*WORDS, *NUMBERS, *DATES)
ACTIONS = tuple(dict.fromkeys(action for action, _ in vocabulary()["actions"]))
# Rounded prices make a product miss by a little.
TOLERANCE = 0.01


class NoPortfolio(UsageError):
    """A table is not one of holdings or trades. The message goes on from its name."""


class Misread(UsageError):
    """The file speaks against the meaning that was proposed for it."""


@dataclass(frozen=True)
class Meaning:
    kind: str  # positions or trades
    columns: Mapping[str, str]  # from a role to a column's name
    actions: Mapping[str, str] = field(default_factory=dict)  # the file's own words, where the usual ones fail
    layout: Layout = field(default_factory=Layout)
    proposed: bool = False  # by the user or a model

    def describe(self, table: UserTable) -> str:
        roles = ", ".join(f'"{table.headers[name]}" as {role.replace("_", " ")}' for role, name in self.columns.items())
        roles += "".join(f', "{words}" as {action.replace("_", " ")}' for words, action in self.actions.items())
        return self.layout.name * (not self.proposed) or f"{self.kind}, with {roles}"


@lru_cache(maxsize=4096)
def action_of(words: str) -> str | None:
    text = " ".join(words.casefold().replace("_", " ").split())
    return next((action for action, pattern in vocabulary()["actions"] if re.search(pattern, text)), None)


def column_headed(table: UserTable, header: str) -> list[str]:
    """Those with exactly this header come first."""
    found = [name for name, written in table.written.items() if key(header) in keys(written)]
    return sorted(found, key=lambda name: key(table.written[name]) != key(header))


def recognise(
    table: UserTable, kind: str = "", given: Mapping[str, str] | None = None, actions: Mapping[str, str] | None = None
) -> Meaning:
    """Raises `NoPortfolio`, or `UsageError` where the table could be read in two ways, or not in the way given.

    What is `given`, from a role to a column or to "" for none, and the table's own `roles` overrule the headers.
    """
    layout = layout_of(table.written.values(), table.section) or Layout()
    given = {role: name for name, role in table.roles.items() if role} | dict(given or {})
    proposed = bool(kind or given or actions or table.roles)
    if table.section and not layout.name and not proposed:
        raise NoPortfolio("sums up or explains the statement's other sections")
    columns = {role: name for role, name in given.items() if name}
    wanted = vocabulary()["columns"] | {role: [header] * bool(header) for role, header in layout.columns.items()}
    for role, headers in wanted.items():
        found = (name for header in headers for name in column_headed(table, header) if name not in table.roles)
        free = (name for name in found if name not in columns.values() and _suits(table, role, name, layout))
        if role not in given and (name := next(free, None)):
            columns[role] = name
    meaning = Meaning(kind or KINDS[0], columns, actions or {}, layout, proposed)
    if proposed and (faults := faults_of(table, meaning)):
        raise Misread(f"{table.file} cannot be read in that way. {' '.join(faults)}")
    if lacking := _lacking(columns, layout):
        raise NoPortfolio(lacking)
    return replace(meaning, kind=kind or layout.kind or _kind(table, columns))


def _lacking(columns: Mapping[str, str], layout: Layout) -> str:
    if layout.name:
        return ""
    if not columns.keys() & {"symbol", "name"} or not columns.keys() & {"symbol", "quantity"}:
        return "has no column such as Symbol or Ticker"
    if not (columns.keys() & {"quantity", "value"} or columns.keys() >= {"action", "amount"}):
        return "has no column such as Shares or Quantity"
    return ""


def _fits(column: pa.ChunkedArray, role: str) -> bool:
    if role in NUMBERS:
        return is_number(column.type)
    return bool(pa.types.is_temporal(column.type)) if role in DATES else not pa.types.is_floating(column.type)


def _suits(table: UserTable, role: str, name: str, layout: Layout) -> bool:
    """Type and Side head many things, so their words decide."""
    column = table.rows[name]
    if column.null_count == len(column) or not _fits(column, role):
        return False
    if role not in ("action", "side") or role in layout.columns:
        return role not in ("symbol", "name", "type") or not is_number(column.type)
    words = {str(cell).casefold() for cell in column.drop_null().unique().to_pylist()}
    if role == "side":
        return bool(words & {"long", "short"}) or words <= {"l", "s"}
    if words <= {"long", "short", "l", "s", "cash", "margin"} and words != {"s"}:
        return False
    if key(table.written[name]) in ("type", "typ", "side"):
        known = {action_of(word) for word in words}
        return bool(known & {"buy", "sell", "deposit"}) or None not in known
    return True


def _kind(table: UserTable, columns: Mapping[str, str]) -> str:
    if "action" in columns:
        return "trades"
    if columns.keys() & {"as_of", "acquired"} or not columns.keys() & {"date", "traded"}:
        return "positions"
    if "traded" in columns or columns.keys() & {"amount", "fees", "commission"}:
        return "trades"
    if "value" in columns and "quantity" not in columns:
        return "positions"
    return _by_dates(table, columns)


def _by_dates(table: UserTable, columns: Mapping[str, str]) -> str:
    """Under a bare Date, snapshots name the same holdings again on each day, and trades do not."""
    named = table.rows[columns.get("symbol") or columns["name"]].to_pylist()
    accounts = table.rows[columns["account"]].to_pylist() if "account" in columns else [""] * len(named)
    days: dict[date, Counter[Any]] = {}
    for day, *holding in zip(table.rows[columns["date"]].cast(pa.date32()).to_pylist(), accounts, named, strict=True):
        if day:
            days.setdefault(day, Counter())[tuple(holding)] += 1
    held = [days[day] for day in sorted(days)]
    paid = bool(columns.keys() & {"unit_cost", "cost"}) or ("price" in columns and "value" not in columns)
    valued = "value" in columns and key(table.written[columns["value"]]) not in ("value", "totalvalue")
    if valued or len(held) == 1:
        return "trades" if paid and not valued else "positions"
    again = sum(len(one.keys() & other.keys()) for one, other in pairwise(held))
    if not again:
        return "trades"
    recurring = again >= sum(map(len, held[:-1])) / 2 and all(max(day.values()) == 1 for day in held)
    month_ends = all((day + timedelta(4)).month != day.month for day in days)
    signed = pc.min(table.rows[columns["quantity"]]).as_py() < 0
    if recurring and not paid and (month_ends or (not signed and min(map(len, held)) > 1)):
        return "positions"
    if (signed and not month_ends) or (
        paid and (not recurring or ("unit_cost" in columns and max(map(len, held)) == 1))
    ):
        return "trades"
    raise UsageError(
        f"{table.file} is ambiguous: its rows can be what was held on each date, or what was bought on it. "
        f'Rename the column "{table.headers[columns["date"]]}" to "As of" or to "Trade date".'
    )


def faults_of(table: UserTable, meaning: Meaning) -> list[str]:
    """Why a proposed meaning cannot be right. Each fault is a sentence for whoever proposed it."""
    faults = [f"The kind is {' or '.join(KINDS)}, not {meaning.kind!r}."] * (meaning.kind not in KINDS)
    for role, name in meaning.columns.items():
        if role not in ROLES:
            faults.append(f"There is no role {role!r}. The roles are {', '.join(ROLES)}.")
        elif name not in table.rows.column_names:
            faults.append(f"There is no column {name!r}. The columns are {', '.join(table.rows.column_names)}.")
        elif not _fits(table.rows[name], role):
            holds = "numbers" if role in NUMBERS else "dates" if role in DATES else "words"
            faults.append(f"{name} cannot be the {role}, since it does not hold {holds}.")
    faults += [f"{name} has several roles." for name, count in Counter(meaning.columns.values()).items() if count > 1]
    faults += [
        f"There is no action {action!r}. The actions are {', '.join(ACTIONS)}."
        for action in meaning.actions.values()
        if action not in ACTIONS
    ]
    if _lacking(meaning.columns, meaning.layout):
        faults.append("A portfolio needs a symbol, and a quantity or a value.")
    return faults or _arithmetic(table, meaning)


def _arithmetic(table: UserTable, meaning: Meaning) -> list[str]:
    columns, faults = meaning.columns, []
    for each, whole in (("price", "value"), ("unit_cost", "cost"), ("price", "amount")):
        if columns.keys() >= {"quantity", each, whole}:
            cells = zip(*(table.rows[columns[role]].to_pylist() for role in ("quantity", each, whole)), strict=True)
            ratios = [
                abs(quantity * price / stated) for quantity, price, stated in cells if quantity and price and stated
            ]
            slack = TOLERANCE * (5 if whole == "amount" else 1)  # an amount includes fees
            if sum(abs(ratio - 1) <= slack for ratio in ratios) < len(ratios) / 2:
                faults.append(f"{columns['quantity']} times {columns[each]} is not {columns[whole]} in most rows.")
    for total in table.totals:
        for role in ("value", "cost", "amount"):
            if (name := columns.get(role)) in total.stated and total.stated[name] and name not in total.agreeing:
                faults.append(f"{name} does not add up to the total on {table.line_word} {total.line}.")
        if (name := columns.get("price")) in total.agreeing and table.rows.num_rows > 1 and "value" not in columns:
            faults.append(f"{name} is added up on {table.line_word} {total.line}, so it is no price of one share.")
    return faults
