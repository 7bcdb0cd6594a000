"""From what a reader found to passages: each under its headings and item, and each table with its title and scale."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from copilot.material.chunks import chunk_spans
from copilot.material.documents import grids, notation
from copilot.material.documents.figures import table_text
from copilot.material.documents.parts import BOLD, Element, Grid, Paragraph, Passage, Table
from copilot.material.documents.terms import statement_of

TABLE_ROWS = 70  # a statement stays whole; a longer table is cut, and each part has the header
HEADINGS_IN_A_ROW = 4

_ITEM = re.compile(r"(?i)item\s*(\d\.\d\d|\d{1,2}[A-C]?)\b[\s.:|–—-]*(?-i:[A-Z\[]|$)")
_PART = re.compile(r"(?i)part\s+(I{1,3}|IV)\b[\s.:|–—-]*(other information)?")
_NOTE = re.compile(r"(?i)note\s+\d+\b")
_CONTROLS = re.compile(r"[\x00-\x08\x0e-\x1f\x7f-\x9f\xad\u200b\ufffe\ud800-\udfff]")
_LIGATURES = str.maketrans({"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl", "\xa0": " ", "\f": "\n"})


def clean(text: str) -> str:
    return _CONTROLS.sub("", text.translate(_LIGATURES))


def passages(elements: Iterable[Element]) -> list[Passage]:
    outline = _Outline()
    for element in _tabled(elements):
        if isinstance(element, Table):
            outline.add_table(element)
        else:
            outline.add_paragraph(element)
    outline.keep_headings()
    return [part for passage in outline.found for part in _parts(passage)]


def _tabled(elements: Iterable[Element]) -> Iterator[Paragraph | Table]:
    for element in elements:
        if not isinstance(element, Grid):
            yield element
        elif found := grids.tables(element):
            yield from found
        else:  # a table of words, or one that only lays out a list or a heading
            for line in element.lines:
                texts = [piece.text for piece in line if piece.text]
                yield Paragraph((" | " if len(element.lines) > 1 else " ").join(texts), element.page)


class _Outline:
    def __init__(self) -> None:
        self.found: list[Passage] = []
        self._above: list[Paragraph] = []  # the headings in force
        self._fresh: list[Paragraph] = []  # those under which nothing stands yet
        self._since: list[Paragraph] = []  # all since the last table
        self._item = self._part = self._standing_note = ""

    def add_paragraph(self, paragraph: Paragraph) -> None:
        text = clean(paragraph.text).strip()
        if not text:
            return
        level, short = paragraph.level, len(text) < 160 and "\n" not in text
        if short and (part := _PART.match(text)) and (level or len(text) < 40):
            self._part = "II-" if part[2] else ""  # only a 10-Q numbers its items twice
        if short and (item := _ITEM.match(text)) and (level or not re.search(r"\d$|\w\. \w.*\.$", text[item.end() :])):
            self._item, level = self._part + item[1].upper(), level if 0 < level < BOLD else 1
        elif level == BOLD and _NOTE.match(text):
            level = BOLD - 1
        # A scale that stands alone above prose, as at the head of the notes, holds for the tables to come.
        if len(text) > 200 and self._since and re.fullmatch(r"\(.*\)", self._since[-1].text):
            self._standing_note = notation.scale_note(self._since[-1].text) or self._standing_note
        paragraph = Paragraph(text, paragraph.page, level)
        self._since.append(paragraph)
        if level:
            together = level == BOLD and len(self._fresh) < HEADINGS_IN_A_ROW
            kept = [h for h in self._above if h.level < level or (together and any(h is f for f in self._fresh))]
            if any(heading not in kept for heading in self._fresh):
                self.keep_headings()
            self._above = [*kept, paragraph]
            self._fresh.append(paragraph)
            return
        for place, (start, end) in enumerate(chunk_spans(text)):
            previous = self.found[-1] if self.found and not self._fresh else None
            broken = previous and not previous.table and previous.page < paragraph.page and text[0].islower()
            self._add(Passage(text[start:end], paragraph.page, continues=bool(place or broken)))

    def keep_headings(self) -> None:
        """Headings with nothing under them are text too."""
        if self._fresh:
            self._add(Passage("\n".join(heading.text for heading in self._fresh), self._fresh[0].page))

    def add_table(self, table: Table) -> None:
        page = table.rows[0].page
        since, self._since = self._since, []
        last = next((passage.table for passage in reversed(self.found[-4:]) if passage.table), None)
        if last and _goes_on(last, table, since):
            last.rows += table.rows
            return
        near = [paragraph for paragraph in since if paragraph.page >= page - 1]
        table.title = _title(near) or (last.title if last and not since else "")
        heads = [
            place for place, paragraph in enumerate(near) if paragraph.level and not paragraph.text.startswith("(")
        ]
        section = near[max(min(heads[-1], len(near) - 4), 0) :] if heads else near
        texts = [table.corner, *table.columns[:1] * all(map(notation.scale_note, table.columns))]
        texts += [paragraph.text for paragraph in reversed(section) if paragraph.page == page or paragraph is near[-1]]
        signed = next((code for row in table.rows for cell in row.cells if (code := _sign(cell))), "")
        inherited = last.scale_note if last and not since else self._standing_note if signed else ""
        table.scale_note = next(filter(None, map(notation.scale_note, texts)), inherited)
        table.currency = notation.currency_in(" ".join([table.scale_note, table.corner, *table.columns[:1]])) or signed
        if self.found and not self._fresh and self.found[-1].text == table.title:
            self.found.pop()  # the sentence that leads to a table is shown with it
        self._add(Passage("", page, table=table))

    def _add(self, passage: Passage) -> None:
        headings = tuple(heading.text[:300] for heading in self._above)
        self.found.append(replace(passage, headings=headings, item=self._item))
        self._fresh = []


def _sign(cell: str) -> str:
    return notation.currency_in(cell) if cell and not cell[0].isdigit() and notation.is_amount(cell) else ""


def _goes_on(last: Table, table: Table, between: list[Paragraph]) -> bool:
    """Whether a table is the rest of the last one, after a page break or a gap."""
    if len(last.columns) != len(table.columns):
        return False
    repeated = all(re.sub(r"(?i)\W*\(?continued\)?", "", paragraph.text) in last.title for paragraph in between)
    turned = table.rows[0].page == last.rows[-1].page + 1
    headless = not any(table.columns) and not table.corner and table.rows[0].page - last.rows[-1].page < 2
    return repeated and (headless or (turned and (table.columns, table.corner) == (last.columns, last.corner)))


def _title(before: list[Paragraph]) -> str:
    """The short lines right above a table, or else the sentence that leads to it."""
    lines: list[str] = []
    named = False
    for paragraph in reversed(before[-5:]):
        if len(paragraph.text) > 140 or paragraph.text.endswith((". ", ":")) or paragraph.page != before[-1].page:
            if not lines or paragraph.text.endswith(":"):
                lines.append(re.split(r"(?<=[a-z)]\.)\s+(?=[A-Z])", paragraph.text)[-1])
            break
        if lines and named and not paragraph.level:
            break
        named = named or bool(paragraph.level and not paragraph.text.startswith("("))
        lines.append(paragraph.text)
    return " ".join(" ".join(reversed(lines)).split()[-45:])


def _parts(passage: Passage) -> Iterator[Passage]:
    if not (table := passage.table):
        yield passage
        return
    table.statement, group = statement_of(table), ""
    for start in range(0, len(table.rows), TABLE_ROWS):
        part = replace(table, rows=table.rows[start : start + TABLE_ROWS], first_row=start + 1, group=group)
        group = next((row.label for row in reversed(part.rows) if not any(row.cells)), group)
        yield replace(passage, text=table_text(part), page=part.rows[0].page, table=part)
