"""A statement with periods across the top, as rows of label, period and value."""

from __future__ import annotations

import re
from datetime import date
from typing import TYPE_CHECKING, NamedTuple

import pyarrow as pa

from copilot.material.headers import currency_in
from copilot.material.spellings import MONTHS, dates_in
from copilot.material.totals import MARKED, is_number

if TYPE_CHECKING:
    from copilot.material.tables import UserTable

SCALES = {
    1e9: r"billions?|bn|mrd|(?:[$€£]|usd|eur|gbp) ?b",
    1e6: r"millions?|mio|mm|mn|(?:[$€£]|usd|eur|gbp) ?m|m ?(?:usd|eur)",
    1e3: r"thousands?|tsd|(?<![\d,.])000s?|(?:[$€£]|usd|eur|gbp) ?k|[kt](?:usd|eur)",
}
# Lines to which "in millions" does not apply, and lines that count something other than money.
PER_SHARE = re.compile(r"(?i)\beps\b|per (\w+ ){0,2}(share|unit)")
UNSCALED = re.compile(r"(?i)%|\b(margin|ratio|rate|percent(age)?|employees|headcount)\b")
COUNTED = re.compile(r"(?i)\b(shares|units)\b")
_YEAR = r"(?:fy ?|fiscal (?:year )?|year )?(?P<year>(?:19|20)\d\d|(?<=fy)\d\d|(?<=fy )\d\d)"
PERIODS = [
    re.compile(rf"{_YEAR} ?[aefp]?"),
    re.compile(rf"q(?P<quarter>[1-4])[ /-]*{_YEAR}"),
    re.compile(rf"{_YEAR}[ /-]*q(?P<quarter>[1-4])"),
    re.compile(r"(?P<quarter>[1-4])q ?(?P<year>(?:20)?\d\d)"),
    re.compile(rf"(?P<month>[a-z]{{3,9}})[ .-]+{_YEAR}"),
    re.compile(rf"{_YEAR}-(?P<month>0[1-9]|1[0-2])"),
]


class Line(NamedTuple):
    label: str
    period: str  # 2024, 2024-Q1, 2024-03 or 2024-03-31
    value: float  # as the file has it
    scale: float  # what that is to be multiplied by
    unit: str  # money, price, fraction, percent or number
    currency: str
    total: bool  # it adds up other lines
    row: int
    column: str


def period_of(header: str) -> str | None:
    text = re.sub(r"\(.*\)", "", header).strip().casefold()
    text = re.sub(r"^(fiscal )?years? end(ed|ing)\b.*?(?=(19|20)\d\d$)", "", text)
    for match in filter(None, (pattern.fullmatch(text) for pattern in PERIODS)):
        parts = match.groupdict()
        year, month = parts["year"].rjust(4, "_").replace("__", "20"), parts.get("month")
        if not month:
            return f"{year}-Q{parts['quarter']}" if "quarter" in parts else year
        if month.isdigit() or month in MONTHS:
            return f"{year}-{MONTHS.get(month) or int(month):02}"
    days: list[date] = dates_in(header, "")
    return days[0].isoformat() if len(days) == 1 else None


def is_statement(headers: list[str]) -> bool:
    periods = [period for header in headers if (period := period_of(header))]
    return len(set(periods)) == len(periods) >= max(len(headers) / 3, 1) and len(periods) < len(headers)


def scale_in(text: str) -> float:
    """The first scale that is named: "in millions, except shares in thousands" is in millions."""
    found = {
        match.start(): scale
        for scale, words in SCALES.items()
        if (match := re.search(rf"(?i)(?<![a-z])(?:{words})(?![a-z\d])", text))
    }
    return found[min(found)] if found else 1.0


def statement_lines(table: UserTable) -> list[Line]:
    """Empty for a table that is no statement."""
    rows = table.rows
    words = [field.name for field in rows.schema if pa.types.is_string(field.type) and field.name in table.written]
    periods = {name: period_of(header) for name, header in table.written.items() if is_number(rows[name].type)}
    if not words or not is_statement(list(table.written.values())):
        return []
    about = f"{table.written[words[0]]} {table.title}"
    exceptions = about.lower().partition("except")[2]
    lines, heading = [], ""
    for row, cells in enumerate(rows.to_pylist()):
        label = " ".join(cells[name] for name in words if cells[name])
        values = {name: cells[name] for name, period in periods.items() if period and cells[name] is not None}
        if not values:
            heading = label.rstrip(":")
            continue
        if heading and re.fullmatch(r"(?i)basic|diluted", label):
            label = f"{heading}, {label.lower()}"
        for name, value in values.items():
            own = (rows.schema.field(name).metadata or {}).get(b"currency", b"").decode()
            currency = own or currency_in(about) or currency_in(table.written[name]) or table.signs.get(name, "")
            scale, unit = scale_in(f"{label} {table.written[name]} {about}"), "money"
            if (row, name) in table.percents:
                scale, unit = 1.0, "fraction"
            elif PER_SHARE.search(label) and not re.search(r"(?i)\bshares\b", label):
                scale, unit = 1.0, "price"
            elif UNSCALED.search(label) and not re.search(r"(?i)gross margin$|exchange rate", label):
                scale, unit = 1.0, "percent" if "%" in label else "number"
            elif COUNTED.match(label) or re.search(r"(?i)(average|diluted|basic|of) shares|shares outstanding", label):
                excepted = re.search(r"(?<!per )(?<!per-)\bshares?\b", exceptions)
                scale, unit = scale_in(f"{label} {exceptions}") if excepted else scale, "number"
            currency = currency.replace("$", "USD") if unit in ("money", "price") else ""
            total = bool(re.search(MARKED, label))
            lines.append(Line(label, periods[name] or "", float(value), scale, unit, currency, total, row, name))
    return lines
