"""Word files. They are read from the XML, since the library's paragraphs leave out insertions and content controls."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from copilot.material.documents.outline import clean
from copilot.material.documents.parts import Element, Grid, Paragraph, Piece
from copilot.material.files import check_unpacked_size

MAX_UNPACKED_MB = 300


def read_word(path: Path, progress: object) -> tuple[list[Element], str]:
    import docx

    check_unpacked_size(path, MAX_UNPACKED_MB)
    document = docx.Document(str(path))
    styles = {style.style_id: style.name or "" for style in document.styles}
    notes = document.element.body.xpath(".//w:footnoteReference | .//w:endnoteReference")
    return list(_elements(document.element.body, styles)), "has footnotes, which are not read" if notes else ""


def _elements(parent: Any, styles: dict[str, str]) -> Iterator[Element]:
    for element in parent:
        kind = str(element.tag).rpartition("}")[2]
        if kind == "p":
            heading = re.fullmatch(r"Title|Heading ([1-9])", styles.get(element.style, ""))
            yield Paragraph(_text(element), level=min(int(heading[1] or 0) + 1, 7) if heading else 0)
        elif kind == "tbl" and not element.xpath(".//w:tbl"):
            yield Grid([list(_cells(row)) for row in element.xpath(".//w:tr")])
        else:
            yield from _elements(element, styles)


def _text(paragraph: Any) -> str:
    runs = paragraph.xpath(".//w:r[not(ancestor::w:del or ancestor::w:moveFrom)]")
    return " ".join(clean("".join(run.text for run in runs)).split())


def _cells(row: Any) -> Iterator[Piece]:
    column = row.grid_before
    for cell in row.xpath(".//w:tc"):
        if text := " ".join(map(_text, cell.xpath(".//w:p"))).strip():
            yield Piece(text, column, column + cell.grid_span)
        column += cell.grid_span
