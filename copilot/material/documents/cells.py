"""Finding the figure that a worksheet names: by its row and column, as it is printed, or by its handle.

Where the words fit figures that differ, none is chosen: the fault lists them with their handles.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise
from string import ascii_uppercase

from copilot.errors import UsageError
from copilot.material.documents import notation
from copilot.material.documents.archive import Archive
from copilot.material.documents.figures import Figure, figures
from copilot.material.documents.parts import Passage
from copilot.material.documents.search import main_statement
from copilot.material.documents.terms import expand
from copilot.material.passages import stems

LISTED = 6
NEARBY_WORDS = 8  # that name a figure in running text
_YEARS = re.compile(r"(?i)(?:FY ?|fiscal )?((?:19|20)\d\d)(?:\.\.(?:FY)?((?:19|20)\d\d))?")
_DATE_WORDS = re.compile(rf"(?i)\b(?:{'|'.join(notation.MONTHS)})[a-z]*\b|\(\w\)|\d+|\bFY")


class NoCell(UsageError):
    """No figure fits, or several do."""


@dataclass(frozen=True)
class Reading:
    passage: Passage
    chosen: list[Figure]
    row: list[Figure]  # all of their row, or of their text

    @property
    def series(self) -> dict[int, Figure]:
        """The same figure in each year, where the row has a column a year."""
        return next((years for years in _yearly(self.row) if self.chosen[0] in years.values()), {})

    @property
    def label(self) -> str:
        figure = self.chosen[0]
        if not self.passage.table:
            return f"figure in “{_nearby(self.passage, figure, self.row)}”"
        # An amount in a label, such as an allowance, would stand in the answer as if it were a result.
        label = re.sub(r"[,;(—–][^,;(]*(?:[$€£] ?\d|\d%|\d,\d).*| ?\((?:Notes? [^)]*|\w)\)", "", figure.row).strip(" $")
        group, _, label = label.rpartition(": ")
        kind = _kind(figure.column) * (bool(self.series) and len(_yearly(self.row)) > 1)
        aside = ", ".join(_in_a_sentence(words) for words in (group, kind) if words)
        return _in_a_sentence(label.rstrip(":") or "unlabelled row") + f" ({aside})" * bool(aside)


def _in_a_sentence(words: str) -> str:
    return words[0].lower() + words[1:] if words[1:].islower() else words


def look_up(archive: Archive, what: str, column: str = "", within: str = "") -> Reading:
    """`within` is a passage's handle, or a part of a document's name. Raises NoCell or UnknownHandle."""
    if "." in what and archive.has(what):
        passage, figure = archive.passage(what), archive.figure(what)
        return Reading(passage, [figure], next(row for row in rows_of(passage) if figure in row))
    passages = _within(archive, within)
    printed = None if notation.is_year(what) else notation.amount(what.strip())
    if printed:
        found = list(_printed(passages, printed, column))
    else:
        found = _labelled(passages, what, column) or (_labelled(passages, column, what) if what.strip() else [])
    if not found:
        raise NoCell(_nothing(passages, what, column, printed=bool(printed)))
    values = {tuple(figure.value for figure in each.chosen) for each in found}
    # The same digits under another label are another figure.
    if len(values) > 1 or (printed and len({each.chosen[0].row for each in found}) > 1 and len(passages) > 1):
        options = [_option(each) for each in found[:LISTED]]
        raise NoCell(
            f"{len(found)} figures fit “{what}”: {'; '.join(options)}. Write the handle in its place, or the row "
            f'and column in full, or add table="{found[0].passage.handle}"'
        )
    return max(found, key=lambda each: (bool(statement_in(each.passage)), len(each.series)))


def _within(archive: Archive, within: str) -> list[Passage]:
    if archive.has(within):
        return [archive.passage(within)]
    if not (names := archive.named(within)):
        known = ", ".join(list(archive.documents)[:LISTED])
        raise NoCell(f"“{within[:60]}” is no handle of a table, and no document's name. The documents are {known}")
    return [passage for name in names for passage in archive.documents[name]]


def rows_of(passage: Passage) -> list[list[Figure]]:
    def row_of(figure: Figure) -> str:
        return figure.handle.partition(".")[2].lstrip(ascii_uppercase) if passage.table else ""

    return [list(row) for _, row in groupby(figures(passage), row_of)]


def _printed(passages: list[Passage], printed: notation.Amount, column: str) -> Iterator[Reading]:
    size, scale = abs(printed.number), 0.01 if printed.suffix == "%" else notation.scale_of(printed.suffix)
    digits = f"{size:.15g}".replace(".", "").strip("0")
    for passage in (each for each in passages if digits in re.sub(r"[,.'’ ]", "", each.text)):
        for row in rows_of(passage):
            named = [chosen[0] for chosen in columns_in(row, column)] if column and passage.table else row
            for figure in named:
                if math.isclose(abs(figure.value), size * (scale if printed.suffix else figure.scale)):
                    yield Reading(passage, [figure], row)


def _labelled(passages: list[Passage], what: str, column: str) -> list[Reading]:
    """A row of that very name before one that only holds its words, and a main statement before a note."""
    wanted, exact, holding = _key(what), list[Reading](), list[Reading]()
    for passage in passages if wanted else ():
        if not passage.table or not set(wanted) <= set(stems(passage.text)):
            continue
        rows = [(row, _names(row[0].row)) for row in rows_of(passage)]
        named = [row for row, names in rows if wanted in names]
        named = named or [row for row, names in rows if ("total", *wanted) in names]
        for row, names in rows:
            if row in named or any(set(wanted) <= set(name) for name in names):
                readings = [Reading(passage, chosen, row) for chosen in columns_in(row, column)]
                (exact if row in named else holding).extend(readings)
    main = _main_statements(passages)
    stated = [each for each in exact if each.passage.handle in main]
    expected = [each for each in stated if statement_in(each.passage) in expand(what).statements]
    rivals = [each for each in holding if each.passage.handle in main or not exact]
    return expected or stated or [*rivals, *exact]


def _main_statements(passages: list[Passage]) -> set[str]:
    """By their handles. A summary, or an affiliate's statement in an exhibit, is none."""
    kinds: dict[tuple[str, str], list[Passage]] = {}
    for passage in filter(statement_in, passages):
        kinds.setdefault((passage.document, statement_in(passage)), []).append(passage)
    return {part.handle for (_, kind), found in kinds.items() for part in main_statement(found, kind)}


def _key(label: str) -> tuple[str, ...]:
    return tuple(stems(re.sub(r"\((?:Notes? [^)]*|\w)\)", "", label)))


def _names(label: str) -> set[tuple[str, ...]]:
    """With and without its group, and what it says in brackets."""
    forms = {label, label.rpartition(": ")[2]}
    return {_key(text) for form in forms for text in (form, re.sub(r"\([^)]*\)", "", form))}


def columns_in(row: list[Figure], column: str) -> list[list[Figure]]:
    """Each way to read `column` in the row."""
    yearly = _yearly(row)
    if not column.strip():
        alone = [[figure] for figure in row if not any(figure in years.values() for years in yearly)]
        return [[years[max(years)]] for years in yearly] or alone
    if named := [[figure] for figure in row if _key(figure.column) == _key(column)]:
        return named
    if not (span := _YEARS.fullmatch(column.strip())):
        return [[figure] for figure in row if set(_key(column)) <= set(_key(figure.column))]
    first, last = sorted([int(span[1]), int(span[2] or span[1])])
    wanted = range(first, last + 1)
    found = [[years[year] for year in wanted] for years in yearly if all(year in years for year in wanted)]
    others = [figure for figure in row if not any(figure in years.values() for years in yearly)]
    found += [[figure] for figure in others if figure.period and figure.period.year == first == last]
    # Beside a year's amount often stands its share of the total.
    return [chosen for chosen in found if chosen[0].unit != "fraction"] or found


def _yearly(row: list[Figure]) -> list[dict[int, Figure]]:
    """Cells whose columns differ only in their year. A quarter, or a balance in mid-year, is in none."""
    kinds: dict[tuple[str, str], list[tuple[notation.Period, Figure]]] = {}
    for figure in row:
        if figure.period and figure.period.months in (0, 12) and notation.period_in(figure.column):
            kinds.setdefault((_kind(figure.column), figure.unit), []).append((figure.period, figure))
    found = []
    for cells in kinds.values():
        years = {period.year: figure for period, figure in sorted(cells, key=lambda cell: cell[0].year)}
        ends = sorted(period.end for period, _ in cells if period.end)
        apart = all(abs(((later - end).days + 182) % 365 - 182) <= 20 for end, later in pairwise(ends))
        found += [years] * (len(years) == len(cells) > 1 and apart)
    return found


def _kind(column: str) -> str:
    """A column's header without its date, and without saying whether it was audited."""
    words = re.findall(r"[^\W\d]+|%", _DATE_WORDS.sub("", column))
    return " ".join(word for word in words if word.lower() not in ("audited", "unaudited"))


def statement_in(passage: Passage) -> str:
    return passage.table.statement if passage.table else ""


def _option(reading: Reading) -> str:
    figure, passage = reading.chosen[0], reading.passage
    title = passage.table.title if passage.table else ""
    title = title if 0 < len(title) < 100 and not title.endswith(".") else passage.location[:100]
    place = ", ".join(filter(None, [f'row "{figure.row[:90]}"', figure.column, title, passage.document]))
    return f'"{figure.handle}" is {figure.written} ({place})'


def _nearby(passage: Passage, figure: Figure, others: list[Figure]) -> str:
    """The words around it, as far as its sentence or the next figure."""
    text, (start, end) = passage.text, figure.span
    opening = max(text.rfind(figure.row, 0, end + len(figure.row)), 0)
    low = max([opening, *(other.span[1] for other in others if other.span[1] <= start)])
    high = min([opening + len(figure.row), *(other.span[0] for other in others if other.span[0] >= end)])
    words = [*text[low:start].split()[-NEARBY_WORDS:], "…", *text[end:high].split()[: NEARBY_WORDS // 2]]
    return " ".join(words).strip(" .,")


def _nothing(passages: list[Passage], what: str, column: str, *, printed: bool) -> str:
    from rapidfuzz import fuzz, process, utils

    if printed:
        return f"No figure is printed as {what}{f' under {column}' * bool(column)}. Copy it, or name its row"
    tables = {
        row.label: passage.table
        for passage in sorted(passages, key=lambda passage: bool(statement_in(passage)))
        if passage.table
        for row in passage.table.rows
        if any(row.cells)
    }
    if same := next((table for label, table in tables.items() if _key(what) in _names(label)), None):
        return f"The row “{what}” has no figure under “{column}”. Its columns are {', '.join(map(repr, same.columns))}"
    near = [
        label
        for words in [what, *expand(what).phrases[:3]]
        for label, _, _ in process.extract(words, list(tables), scorer=fuzz.WRatio, processor=utils.default_process)
    ]
    near = sorted(dict.fromkeys(near), key=lambda label: not tables[label].statement)[:LISTED]
    return f"No table has the row “{what[:80]}”" + f"; the nearest are {', '.join(map(repr, near))}" * bool(near)
