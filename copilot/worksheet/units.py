"""The unit of a sum, product or quotient, and what cannot be combined."""

from copilot.evidence.findings import Unit
from copilot.worksheet.faults import Fault
from copilot.worksheet.values import PURE, Value

PRODUCTS: dict[frozenset[Unit], Unit] = {
    frozenset({"price", "count"}): "money",
    frozenset({"fraction"}): "fraction",
    frozenset({"fraction", "quotient"}): "fraction",
    frozenset({"fraction", "ratio"}): "fraction",
}
QUOTIENTS: dict[tuple[Unit, Unit], Unit] = {
    ("money", "count"): "price",
    ("money", "price"): "count",
    ("fraction", "fraction"): "ratio",
    ("points", "fraction"): "ratio",
}
# A share times one of these is the same share, written on another scale.
RESCALED: dict[float, Unit] = {100: "percent", 10_000: "raw"}
WORDS = {"money": "a total amount", "price": "an amount per share", "count": "a count", "percent": "a share × 100"}


def of_sum(a: Value, b: Value, sign: str) -> Unit:
    if a.constant or b.constant:
        other = b if a.constant else a
        if other.unit == "quotient" and sign == "-" and _is(b, 1):
            return "fraction"  # after / before - 1
        if other.unit == "fraction" and sign == "+" and (_is(a, 1) or _is(b, 1)):
            return "quotient"  # 1 + growth
        return other.unit
    require_alike(a, b)
    if a.unit == b.unit == "fraction" and sign == "-" and a.name == b.name:
        return "points"
    if a.unit in PURE and a.unit != b.unit:
        return "fraction" if "fraction" in (a.unit, b.unit) else "quotient"
    return "count" if a.unit == "truth" else "raw" if "raw" in (a.unit, b.unit) else a.unit


def require_alike(a: Value, b: Value) -> None:
    """For adding, subtracting and comparing."""
    if a.constant or b.constant or "raw" in (a.unit, b.unit):
        return
    loose = (*PURE, "days", "count", "truth")
    plain = {a.unit, b.unit} <= set(PURE) or ("quotient" in (a.unit, b.unit) and {a.unit, b.unit} <= set(loose))
    if a.unit != b.unit and not plain:
        kinds = [WORDS.get(value.unit, "a pure number") for value in (a, b)]
        raise Fault(f"{a.label} is {kinds[0]} and {b.label} is {kinds[1]}, so they cannot be added or compared")
    if a.nature == b.nature == "flow" and (a.grain == "quarter") != (b.grain == "quarter"):
        raise Fault(f"one of {a.label} and {b.label} covers a quarter and the other a year. Give both one period")


def of_product(a: Value, b: Value) -> Unit:
    if a.constant != b.constant:
        factor, other = (a, b) if a.constant else (b, a)
        if other.unit in ("fraction", "points", "quotient") and len(factor.rows) == 1:
            size = abs(factor.scalar())
            return RESCALED.get(size) or (other.unit if size <= 1 else "quotient")
        return "quotient" if other.unit == "truth" else other.unit
    if known := PRODUCTS.get(frozenset({a.unit, b.unit})):
        return known
    measured = [value.unit for value in (a, b) if value.unit not in (*PURE, "truth")]
    return "quotient" if not measured else measured[0] if len(measured) == 1 else "raw"


def of_quotient(a: Value, b: Value) -> Unit:
    if b.constant:
        return "fraction" if a.unit == "percent" and _is(b, 100) else a.unit
    if a.constant:
        return "quotient"
    if a.change and a.unit == "fraction" and b.unit in ("money", "price", "count"):
        raise Fault(f"the {a.label} is a percentage already, so it is not divided by {WORDS[b.unit]}")
    if {a.nature, b.nature} == {"flow", "balance"}:
        flow, balance = (a, b) if a.nature == "flow" else (b, a)
        if flow.grain == "quarter" and balance.grain == "year":
            raise Fault(f"{flow.label} covers a quarter and {balance.label} is a year's. Give both one period")
    if known := QUOTIENTS.get((a.unit, b.unit)):
        return known
    if a.unit == b.unit:
        return "quotient"
    return a.unit if b.unit in PURE or b.unit in ("count", "days") else "raw"


def _is(value: Value, number: float) -> bool:
    return value.constant and len(value.rows) == 1 and value.scalar() == number
