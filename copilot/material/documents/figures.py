"""The figures of a passage, in its table's cells or its running text, and the passage as a model is shown it."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate
from string import ascii_uppercase
from typing import Literal

from copilot.material.chunks import sentences
from copilot.material.documents import notation
from copilot.material.documents.notation import DIGITS, SIGN, WORDS, Amount, Period
from copilot.material.documents.parts import Passage, Table

Unit = Literal["money", "per_share", "shares", "fraction", "number"]

_IN_TEXT = re.compile(
    rf"(?<![\w.,/-])(?P<open>[-−]|\()?(?P<sign>{SIGN})? ?(?P<inner>\()?(?P<digits>{DIGITS})(?P<close>\))?"
    rf"(?: ?(?P<after>%|(?i:per ?cent\b(?!age)|(?:{WORDS})\b))|(?(sign)(?P<short>bn|mm|mn|[kKmMbB])\b))?"
    r"(?P<end>\))?(?![\w/]|[.,]\d|-[A-Z]\b)"
)
_NAMES = re.compile(rf"(?i)\b(?:(?:{'|'.join(notation.MONTHS)})[a-z]*\.?|note|item|page|section|form|rule|no\.) ?$")
_BEFORE_MONTH = re.compile(rf" (?:{'|'.join(month.title() for month in notation.MONTHS)})[a-z]*\.?,? \d{{4}}")
_SHARES = re.compile(r"(?i)\bshares\b|\bnumber of (?:options|units)")
_COUNT_OF_SHARES = re.compile(r"(?i)weighted.average.*\bshares\b|\bshares (?:used|outstanding)|number of shares")
_PER_SHARE = re.compile(r"(?i)\bper (?:\w+ ){0,3}(?:share|unit|ADS)\b|\bEPS\b|\b(?:exercise|share|average) price")
_WHOLE = re.compile(r"(?i)par value|numerator|\bfor (?:basic|diluted)")
_PERCENT = re.compile(r"(?i)(?<![\d])%|\bpercent")
_PERCENT_ROW = re.compile(r"(?i)\(%\)|(?<![\d. ]) ?%$|^%|^percent|as a (?:%|percent)")
_COUNTED = re.compile(
    r"(?i)^(?:total |average )?(?:number of|headcount|employees$)|\bratio\b|\((?:in )?(?:years|days)\)"
)
ROUNDING = 0.002  # by which a printed total may differ from the sum of its printed parts


@dataclass(frozen=True)
class Figure:
    handle: str  # "kqa41.B5" for a cell, "kqa17.2" for the second figure of a text
    written: str
    value: float  # in whole units, with its sign; 12% is 0.12
    unit: Unit
    currency: str
    scale: float  # what the printed number was multiplied by
    row: str  # its row's label; in running text, its sentence
    column: str
    period: Period | None
    page: int
    span: tuple[int, int] = (0, 0)  # in the text of a passage that is no table


def figures(passage: Passage) -> list[Figure]:
    return list(_cells(passage, passage.table) if passage.table else _in_text(passage))


def letter(column: int) -> str:
    return (letter(column // 26 - 1) if column >= 26 else "") + chr(ord("A") + column % 26)


def table_text(table: Table, *, numbered: bool = False) -> str:
    """Short, but with all that is needed to read a cell."""
    note = table.scale_note if table.scale_note not in f"{table.title} {table.corner}" else ""
    names = [f"{letter(c)}: {name}".strip() if numbered else name for c, name in enumerate(table.columns)]
    lines = [" ".join(filter(None, [table.title, note and f"({note})"])), " | ".join([table.corner, *names]).strip()]
    for number, row in enumerate(table.rows, table.first_row):
        label = f"{number} {row.label}".strip() if numbered else row.label
        lines.append(" | ".join([label, *row.cells]) if any(row.cells) else row.label)
    return "\n".join(line for line in lines if line.strip("| "))


def render(passage: Passage) -> str:
    """For a prompt. Rows are numbered and columns lettered, so that a cell can be cited by its handle."""
    body = table_text(passage.table, numbered=True) if passage.table else passage.text
    headings = [heading for heading in passage.headings[-2:] if heading not in body]
    place = [passage.document, f"page {passage.page}" if passage.page else "", " > ".join(headings)]
    return f"[{passage.handle}] {', '.join(filter(None, place))}\n{body}"


def quotable(passage: Passage) -> str:
    """Its text. Each row of a table becomes a line that can stand alone, with its columns, scale and currency."""
    rows: dict[str, list[Figure]] = {}
    for figure in figures(passage) if passage.table else ():
        rows.setdefault(figure.handle.partition(".")[2].lstrip(ascii_uppercase), []).append(figure)
    lines = [f"{row[0].row}: {'; '.join(map(_spelled, row))}.".lstrip(": ") for row in rows.values()]
    return "\n\n".join([passage.table.title, *lines]).strip() if passage.table and lines else passage.text


def _spelled(figure: Figure) -> str:
    digits = f"{abs(figure.value) / figure.scale:,.15g}"
    scale = {size: f" {word}" for word, size in notation.SCALES.items()} | {0.01: "%"}
    sign = {"USD": "$", "": ""}.get(figure.currency, f"{figure.currency} ")
    column = f" ({figure.column})" * bool(figure.column)
    return f"{'-' * (figure.value < 0)}{sign}{digits}{scale.get(figure.scale, '')}{column}"


def _cells(passage: Passage, table: Table) -> Iterator[Figure]:
    written = [cell for row in table.rows for cell in row.cells]
    comma = any(re.fullmatch(rf"\D*(?:{notation.COMMA_DIGITS})\D*", cell) for cell in written) and not any(
        re.search(r"\.\d\d?(?!\d)|,\d{3},", cell) for cell in written
    )
    amounts = [[notation.amount(cell, decimal_comma=comma) for cell in row.cells] for row in table.rows]
    group, begun = table.group, 0
    marks = [""] * len(table.columns)  # a column's sign is often printed only in the first row of a group
    for place, (row, found) in enumerate(zip(table.rows, amounts, strict=True)):
        group, begun = (group, begun) if any(row.cells) else (row.label, place)
        is_total = row.label.lower().startswith("total")
        group = "" if group and is_total and _reaches_above(amounts[: place + 1], begun) else group
        opens = not place or not any(amounts[place - 1])
        for column, (name, amount) in enumerate(zip(table.columns, found, strict=True)):
            if not amount:
                continue
            if amount.currency or (amount.suffix == "%" and opens):
                marks[column] = amount.currency or "%"
            elif opens and amount.number and not amount.suffix:
                marks[column] = ""
            unit, scale = _unit(amount, table, row.label, group, name, marks[column])
            currency = notation.currency_in(name) or amount.currency
            currency = table.currency if currency in ("", "USD") and table.currency else currency
            periods = filter(None, map(notation.period_in, (f"{table.corner} {name}", name, row.label, group)))
            spans_years = len(set(notation.YEAR.findall(name))) > 1
            yield Figure(
                f"{passage.handle}.{letter(column)}{table.first_row + place}",
                row.cells[column],
                float(f"{amount.number * scale:.15g}"),
                unit,
                currency if unit in ("money", "per_share") else "",
                scale,
                f"{group.rstrip(':')}: {row.label}".strip(": ") if _needs_group(row.label, table) else row.label,
                name,
                None if spans_years else next(periods, None),
                row.page,
            )
        group = "" if is_total else group  # a total closes its group


def _reaches_above(amounts: list[list[Amount | None]], begun: int) -> bool:
    """Whether the last row adds up more than the group that stands over it. Without indents, only its sum tells."""
    *rows, totals = ([amount.number if amount else 0 for amount in row] for row in amounts)
    column = next((column for column, total in enumerate(totals) if total), 0)
    sums = accumulate((row[column] for row in reversed(rows)), initial=0.0)
    fits = [math.isclose(part, totals[column], rel_tol=ROUNDING) for part in sums]
    own = len(rows) - begun
    return not any(fits[: own + 1]) and any(fits[own + 1 :])


def _needs_group(label: str, table: Table) -> bool:
    return len(label.split()) < 2 or sum(row.label == label for row in table.rows) > 1


def _unit(amount: Amount, table: Table, label: str, group: str, column: str, mark: str) -> tuple[Unit, float]:
    """The nearest words decide: the cell's own, its row's, its column's, its group's, then the table's."""
    money: Unit = "money" if amount.currency or table.currency else "number"
    if amount.suffix == "%":
        return "fraction", 0.01
    if amount.suffix:
        return (money, scale) if (scale := notation.scale_of(amount.suffix)) > 1 else ("number", 1)
    says_percent = _PERCENT.search(column) or _PERCENT_ROW.search(label)
    under_percent = mark == "%" and abs(amount.number) < 1000 and not _COUNTED.search(label)
    if not amount.currency and (under_percent or says_percent):
        return "fraction", 0.01
    own = next((found[0][1] for text in (label, column, group) if (found := notation.scales_in(text))), 0)
    stated = notation.scales_in(table.scale_note)
    scale = own or (stated[0][1] if stated else 1)
    # A long label of a whole amount may mention shares: "Common stock, $0.01 par value per share; 5,000 shares issued".
    short_group = group if len(label.split()) < 6 or re.search(r"(?i)basic|diluted", label) else ""
    for text in (re.sub(r"\([^)]*\d[^)]*\)|[,;:—–-][^,;]*\d.*|\(?except.*", "", label), column, short_group):
        per_share = _PER_SHARE.search(re.sub(r"(?i)\bexcept.*", "", text))
        counts = _COUNT_OF_SHARES.search(text) or (money == "number" and _SHARES.search(text) and not per_share)
        if counts and not amount.currency:
            return "shares", own or _scale_of_shares(table.scale_note)
        if per_share and not _WHOLE.search(text) and (text is not short_group or abs(amount.number) < 1000):
            return "per_share", 1
        if not amount.currency and _COUNTED.search(text):
            return "number", own or 1
    if money == "number" and _SHARES.search(re.sub(r"\(.*?\)", "", table.title)):
        return "shares", own or _scale_of_shares(table.scale_note)
    return money, scale


def _scale_of_shares(note: str) -> float:
    stated = notation.scales_in(note)
    if len(stated) > 1 and (named := re.search(r"(?i)(?<!per )\bshares?\b", note)):
        return next((scale for place, scale in stated if place > named.start()), stated[0][1])
    excepted = re.search(r"(?i)except.*(?<!per )(?<!per-)(?<!common )\bshares?\b", note)
    return stated[0][1] if stated and not excepted else 1


def _in_text(passage: Passage) -> Iterator[Figure]:
    text, count = passage.text, 0
    for start, end in sentences(text):
        for found in _IN_TEXT.finditer(text, start, end):
            suffix = (found["after"] or found["short"] or "").lower()
            named = _NAMES.search(text[max(found.start() - 12, 0) : found.start("digits")])
            dated = notation.is_year(found["digits"]) or _BEFORE_MONTH.match(text, found.end())
            footnote = found["open"] == "(" and found["close"] and len(found["digits"]) == 1
            if not (found["sign"] or suffix) and (named or dated or footnote):
                continue
            # In prose, brackets around a whole amount are an aside. Around its digits alone they are a minus.
            minus = found["open"] in ("-", "−") or found["inner"] or (found["open"] and found["close"] and suffix)
            percent = suffix.startswith(("%", "per"))
            scale = 0.01 if percent else notation.scale_of(suffix)
            after = text[found.end() : found.end() + 30]
            unit: Unit = "fraction" if percent else "shares" if re.match(r" (?:\w+ )?shares\b", after) else "number"
            if found["sign"]:
                unit = "per_share" if re.match(r" (?:per|a) (?:\w+ )?share", after) else "money"
            first = found.start() + (found["open"] == "(" and not minus)
            first += text[first] == " "
            brackets = ("close", "end") if minus and "(" in found[0] else ()
            last = max(map(found.end, ("digits", "after", "short", *brackets)))
            number = float(re.sub("[,'’]", "", found["digits"])) * (-1 if minus else 1)
            count += 1
            yield Figure(
                f"{passage.handle}.{count}",
                text[first:last],
                float(f"{number * scale:.15g}"),
                unit,
                notation.CURRENCIES[found["sign"]] if found["sign"] else "",
                scale,
                text[start:end],
                "",
                None,  # a sentence's year may be that of the figure it compares with
                passage.page,
                (first, last),
            )
