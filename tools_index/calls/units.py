"""What a column's numbers are measured in: from `units.toml`, the row, or what the provider says of the field."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, Literal

from tools_index.calls.quirks import matches
from tools_index.spec import Output, Tool

Kind = Literal["money", "price", "fraction", "ratio", "rate", "count", "points", "quantity", "unknown"]


@dataclass(frozen=True)
class Unit:
    """A cell times `scale` is in whole units of the currency or of the label, or is a fraction: 0.05 for 5%."""

    kind: Kind = "unknown"  # a price is money for each share or contract; a rate is one currency in another
    scale: float = 1.0
    currency: str | None = None  # an ISO code; None where it is not known
    label: str = ""  # what a quantity counts, such as "barrels a day"
    basis: str = ""  # what a reader must know of the figure, such as "at an annual rate"


UNKNOWN = Unit()


def unit_of(
    tool: Tool,
    provider: str,
    column: str,
    arguments: Mapping[str, Any] | None = None,
    row: Mapping[str, Any] | None = None,
) -> Unit:
    """The unit of `column`, or `UNKNOWN`. Some depend on the call's `arguments`, or on other cells of the `row`."""
    served = next((one for one in tool.providers if one.name == provider), None)
    defaults = {p.name: p.default for p in served.parameters} if served else {}
    cells = {name: value for name, value in (row or {}).items() if isinstance(value, str)}
    facts = {**defaults, **{name: value for name, value in (arguments or {}).items() if value is not None}, **cells}
    output = next((o for o in served.outputs if o.name == column), None) if served else None
    rules = [rule for rule in _table()["rule"] if _applies(rule, tool.name, provider, facts)]
    listed = (text for rule in rules for names, text in rule.get("columns", {}).items() if matches(column, names))
    if text := next(listed, None):
        unit = _parse(text)
    elif column == "value" and (named := cells.get("units") or cells.get("unit")):
        unit = _from_words(named) or Unit("quantity", label=named)
    else:
        unit = _from_metadata(output) if output else UNKNOWN
    unit = replace(unit, basis=next((rule["basis"] for rule in rules if "basis" in rule), ""))
    if unit.kind not in ("money", "price"):
        return unit
    source = unit.currency or next((rule["currency"] for rule in rules if "currency" in rule), "row")
    currency = _currency(source, cells, str(facts.get("symbol") or "").upper())
    currency, part = _table()["minor_units"].get(currency, (currency, 1))
    # Where shares are quoted in pence, the company's totals are still in pounds.
    return replace(unit, currency=currency, scale=unit.scale * (part if unit.kind == "price" else 1))


@cache
def _table() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))


def _applies(rule: Mapping[str, Any], tool: str, provider: str, facts: Mapping[str, Any]) -> bool:
    return (
        matches(provider, rule.get("providers", "*"))
        and matches(tool, rule.get("tools", "*"))
        and all(matches(str(facts.get(name)).lower(), wanted) for name, wanted in rule.get("when", {}).items())
    )


def _parse(text: str) -> Unit:
    """`KIND [SCALE] [CURRENCY or label]`, such as "money 1e9 USD" or "quantity 1e3 barrels"."""
    kind, *rest = text.split()
    scale = float(rest.pop(0)) if rest and rest[0][0].isdigit() else 1.0
    if kind == "percent":
        return Unit("fraction", scale / 100)
    if kind in ("money", "price"):
        return Unit(kind, scale, rest[0] if rest else None)  # type: ignore[arg-type]
    return Unit(kind, scale, label=" ".join(rest))  # type: ignore[arg-type]


def _from_metadata(output: Output) -> Unit:
    said = _from_words(output.description)
    if output.unit == "percent":
        # OpenBB's pages multiply a fraction by 100 to show it, and a percent by nothing.
        if output.multiplier == 100 or said == Unit("fraction"):
            return Unit("fraction")
        return Unit("fraction", 0.01) if output.multiplier == 1 else said or UNKNOWN
    if output.unit == "currency":
        money = said if said and said.kind == "money" else Unit("money")
        return money if output.multiplier in (None, 1) else replace(money, scale=output.multiplier or 1)
    if output.unit:
        known = _table()["hints"].get(output.unit)
        return _parse(known or f"quantity {output.multiplier or 1} {output.unit.replace('_', ' ')}")
    return said or UNKNOWN


def _from_words(text: str) -> Unit | None:
    """The unit that a field's description, or a cell that names one, states outright."""
    found = next((unit for pattern, unit in _table()["words"].items() if re.search(pattern, text, re.I)), None)
    return _parse(found) if found else None


def _currency(source: str, cells: Mapping[str, str], symbol: str) -> str | None:
    if source == "pair":
        pair = re.fullmatch(r"[A-Z0-9]{2,}?[-/_]?([A-Z]{3})(=X)?", symbol)
        return pair[1] if pair and len(symbol.removesuffix("=X")) > 4 else None
    if source == "contract":
        return _table()["contracts"].get(symbol.removesuffix("=F"))
    if source not in ("row", "listing", "listing only"):
        return source
    if source != "listing only":
        for name in _table()["currency_columns"]:
            if re.fullmatch("[A-Z]{2}[A-Za-z]", cells.get(name, "")):
                return cells[name]
    if source == "row" or not re.fullmatch(r"[A-Z0-9&.\-/]+", symbol):
        return None
    _, dot, suffix = symbol.rpartition(".")
    return _table()["listings"].get(suffix) if dot and suffix not in ("A", "B") else "USD"
