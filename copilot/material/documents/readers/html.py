"""HTML, read as a stream of tags. No tree is built, so tags that are never closed cannot make one too deep."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from copilot.material.documents.notation import is_amount
from copilot.material.documents.outline import clean
from copilot.material.documents.parts import BOLD, Element, Grid, Paragraph, Piece
from copilot.material.files import decode

UNSEEN = {"script", "style", "noscript", "template", "nav", "svg", "ix:header"}
HEADINGS = {"title": 1} | {f"h{level}": level for level in range(1, 7)}
BLOCKS = {"p", "div", "li", "dt", "dd", "section", "article", "blockquote", "pre", "caption", "hr", "br", *HEADINGS}
MAX_SPAN = 100
HEADING_CHARACTERS = 300  # a risk factor's heading is a whole sentence


def read_html(path: Path, progress: object) -> tuple[list[Element], str]:
    from lxml import etree

    data = path.read_bytes()
    text, encoding = decode(data)
    if not text.strip():
        return [], ""
    # Outside Unicode, the page's own declaration is better than a guess.
    declared = not encoding.startswith("utf") and b"charset" in data[:2048].lower()
    page = _Page()
    parser = etree.HTMLParser(target=page, encoding=None if declared else "utf-8", huge_tree=True)
    etree.fromstring(data if declared else text.encode(), parser)
    fatal = [error for error in parser.error_log if error.level_name == "FATAL"]
    return page.elements, f"could not be read beyond line {fatal[0].line}" if fatal else ""


class _Style(NamedTuple):
    hidden: bool = False
    bold: bool = False
    raised: bool = False
    level: int = 0


@dataclass
class _Table:
    lines: list[list[Piece]] = field(default_factory=lambda: [[]])
    column: int = 0
    width: int = 0  # of the open cell; 0 between cells
    taken: dict[int, int] = field(default_factory=dict)  # column -> the last line that a cell from above fills
    layout: bool = False  # old pages and mail lay whole articles out in tables


class _Page:
    """The parser's target."""

    def __init__(self) -> None:
        self.elements: list[Element] = []
        self._styles = [_Style()]
        self._tables: list[_Table] = []
        self._runs: list[tuple[str, _Style]] = []

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        css, outer = attributes.get("style", "").replace(" ", "").lower(), self._styles[-1]
        weight = re.search(r"font-weight:(\w+)", css)
        style = _Style(
            outer.hidden or tag in UNSEEN or "hidden" in attributes or "display:none" in css,
            weight[1] in ("bold", "600", "700", "800", "900") if weight else outer.bold or tag in ("b", "strong"),
            outer.raised or tag == "sup" or "vertical-align:super" in css or "position:relative;top:-" in css,
            HEADINGS.get(tag, outer.level),
        )
        self._styles.append(style)
        if style.hidden:
            return
        table = self._open_table()
        if table and (tag == "table" or tag in HEADINGS):
            self.elements.append(Grid(table.lines))
            table.layout, table = True, None
        if tag == "table":
            self._end_block()
            self._tables.append(_Table())
        elif table and tag == "tr":
            table.lines.append([])
            table.column = 0
        elif table and tag in ("td", "th"):
            self._end_block()
            while table.taken.get(table.column, 0) >= len(table.lines):
                table.column += 1
            table.width = _span(attributes, "colspan")
            for column in range(table.column, table.column + table.width):
                table.taken[column] = len(table.lines) + _span(attributes, "rowspan") - 1
        elif tag in BLOCKS or tag in ("td", "th"):
            self._end_block()

    def end(self, tag: str) -> None:
        if self._styles.pop().hidden:
            return
        table = self._open_table()
        if table and tag in ("td", "th"):
            if text := self._take():
                table.lines[-1].append(Piece(text, table.column, table.column + table.width))
            table.column, table.width = table.column + table.width, 0
        elif tag == "table" and self._tables:
            self._tables.pop()
            self._end_block()
            self.elements += [Grid([line for line in table.lines if line])] if table else []
        elif tag in BLOCKS:
            self._end_block()

    def data(self, text: str) -> None:
        if not self._styles[-1].hidden:
            self._runs.append((text, self._styles[-1]))

    def close(self) -> None:
        self._end_block()

    def _open_table(self) -> _Table | None:
        return self._tables[-1] if self._tables and not self._tables[-1].layout else None

    def _take(self) -> str:
        """A raised number is a footnote's mark, and must not become a digit of the figure before it."""
        runs, self._runs = self._runs, []
        texts = (f"({text.strip()})" if style.raised and text.strip().isdigit() else text for text, style in runs)
        text = " ".join(clean("".join(texts)).split())
        return "" if is_amount(text) and all(style.raised for part, style in runs if part.strip()) else text

    def _end_block(self) -> None:
        if (table := self._open_table()) and table.width:
            self._runs.append((" ", _Style()))
            return
        styles = [style for text, style in self._runs if text.strip()]
        text = self._take()
        if text and not re.fullmatch(r"\d{1,3}|(?i:table of contents)", text):  # a filing's page furniture
            bold = len(text) < HEADING_CHARACTERS and all(style.bold for style in styles)
            self.elements.append(Paragraph(text, level=styles[0].level or BOLD * bold))


def _span(attributes: Mapping[str, str], name: str) -> int:
    written = attributes.get(name, "").strip()
    return min(max(int(written[:4]), 1), MAX_SPAN) if written.isdecimal() else 1
