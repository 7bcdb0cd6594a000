"""How findings are written. Code formats; the model only refers."""

import math
import re

from copilot.evidence.findings import Finding, Unit
from copilot.evidence.sources import Passage

SYMBOLS = {"USD": "$", "EUR": "€", "GBP": "£", "JPY": "¥", "INR": "₹"}
SCALES = ((1e12, "trillion"), (1e9, "billion"), (1e6, "million"))


def format_number(value: float, unit: Unit, currency: str | None = None) -> str:
    """Never fewer than two significant digits, and rounded only here."""
    sign, size = "-" if value < 0 else "", abs(value)
    if unit == "truth":
        return "yes" if value else "no"
    if unit == "quotient":
        share, plain = format_number(value, "fraction"), format_number(value, "raw" if size < 1 else "ratio")
        if size == 0 or size >= 3:
            return format_number(value, "count")
        return f"{share} ({plain})" if size < 1 else f"{plain} ({share})"
    if unit in ("days", "basis_points"):
        return f"{sign}{_digits(size, 0 if size % 1 == 0 else 1)} {unit.replace('_', ' ')}"
    if unit in ("fraction", "percent", "points"):
        size *= 1 if unit == "percent" else 100
        return sign + _digits(size, 2 if size < 10 else 1) + (" percentage points" if unit == "points" else "%")
    if unit == "raw":
        return sign + (_digits(size, 4).rstrip("0").rstrip(".") or "0")
    if unit == "ratio":
        return sign + _digits(size, 2)
    text = (
        _digits(size, 2)
        if unit == "price" and size < 1e6
        else _scaled(size, 0 if unit == "count" and size % 1 == 0 else 2)
    )
    if unit == "count" or not currency:
        return sign + text
    return f"{sign}{SYMBOLS[currency]}{text}" if currency in SYMBOLS else f"{sign}{text} {currency}"


def _digits(size: float, decimals: int) -> str:
    if 0 < size < 0.1:
        decimals = max(decimals, 1 - math.floor(math.log10(size)))
    # 0.12 for 0.1249 would be too coarse for the figure check.
    if abs(round(size, decimals) - size) > size / 101:
        decimals += 1
    return f"{size:,.{decimals}f}"


def _scaled(size: float, decimals: int) -> str:
    for scale, word in SCALES:
        if size >= scale * 0.99995:
            # One decimal, unless that would be off by more than a quarter of a percent.
            size /= scale
            return f"{size:,.{1 if abs(round(size, 1) - size) <= size / 400 else 2}f} {word}"
    return _digits(size, decimals)


def format_value(finding: Finding, *, signed: bool = True) -> str:
    if isinstance(finding.value, str):
        return finding.value
    value = finding.value if signed else abs(finding.value)
    return format_number(value, finding.unit, finding.currency)


def subject(finding: Finding) -> str:
    """For instance "Acme's revenue", or "The 10-year Treasury yield"."""
    owner = finding.entity.name or finding.entity.symbol
    if not owner:
        return f"The {finding.label}"
    # A name may be a possessive already, or a plural.
    ending = "" if owner.endswith(("'s", "’s")) else "'" if owner.endswith("s") else "'s"
    return f"{owner}{ending} {finding.label}"


def _verb(finding: Finding) -> str:
    """The verb agrees with the label's last noun before any preposition or participle: "dividends paid were"."""
    noun = re.split(r" (?:of|on|for|to|per|as|in|from|paid|sold|outstanding|receivable|payable)\b", finding.label)[0]
    plural = bool(re.search(r"[a-rtv-z]s$", noun)) and not re.search(r"(sis|news)$|[÷×−+]", noun)
    return (("is", "are"), ("was", "were"))[bool(finding.period.label) and "snapshot" not in finding.period.label][
        plural
    ]


def sentence(finding: Finding) -> tuple[str, str, str]:
    """The words before the value, the value, and the words after it."""
    details = "; ".join(f"{name}: {text}" for name, text in finding.details.items())
    after = "".join(f" {part}" for part in (finding.period.label, f"({details})" if details else "") if part) + "."
    if finding.winner:
        return f"The {finding.label} is that of {finding.entity.title}: ", format_value(finding), after
    if finding.unit == "truth":
        return f"{subject(finding)}: ", format_value(finding), f",{after}" if after != "." else after
    if finding.change and isinstance(finding.value, float):
        verb = "rose" if finding.value > 0 else "fell" if finding.value < 0 else "changed by"
        return f"{subject(finding)} {verb} ", format_value(finding, signed=False), after
    return f"{subject(finding)} {_verb(finding)} ", format_value(finding), after


def statement(finding: Finding) -> str:
    """The finding as one sentence."""
    if isinstance(finding.source, Passage):
        place = ", ".join(filter(None, (finding.source.title, finding.source.location)))
        return f"“{' '.join(finding.source.quote.split())}” ({place})."
    return "".join(sentence(finding))
