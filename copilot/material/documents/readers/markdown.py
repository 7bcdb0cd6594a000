"""Markdown and plain text."""

from __future__ import annotations

import re
from pathlib import Path

from copilot.material.documents.outline import clean
from copilot.material.documents.parts import BOLD, Element, Grid, Paragraph, Piece
from copilot.material.files import decode

_BLOCK = re.compile(
    r"^(?P<fence>```|~~~).*\n(?P<code>(?s:.*?))(?:^(?P=fence).*$|\Z)"
    r"|^(?P<marks>#{1,6})[ \t]+(?P<title>.+)$"
    r"|^(?P<underlined>\w[^|\n]{0,120})\n(?P<line>={3,}|-{3,})[ \t]*$"
    r"|^\*\*(?P<bold>[^*\n:]{3,140})\*\*[ \t]*$"
    r"|(?P<table>^[^|\n]*\|.*\n(?:[ \t]*\|.*|[ \t:-]+\|[ \t:|-]*$)(?:\n.*\|.*)*)",
    re.MULTILINE,
)


def read_markdown(path: Path, progress: object) -> tuple[list[Element], str]:
    return markdown_elements(decode(path.read_bytes())[0]), ""


def markdown_elements(text: str) -> list[Element]:
    text = clean(text)
    elements: list[Element] = []
    start = 0
    for found in _BLOCK.finditer(text):
        elements += _paragraphs(text[start : found.start()])
        start = found.end()
        if found["fence"]:
            elements.append(Paragraph(found["code"]))
        elif found["table"]:
            rows = [row for row in found["table"].split("\n") if not re.fullmatch(r"[\s:|]*-[\s:|-]*", row)]
            elements.append(Grid(list(map(_cells, rows))))
        else:
            level = len(found["marks"] or "") or {"=": 1, "-": 2}.get((found["line"] or " ")[0], BOLD)
            title = found["title"] or found["underlined"] or found["bold"]
            elements.append(Paragraph(" ".join(title.strip("#*_ \t").split()), level=level))
    return [*elements, *_paragraphs(text[start:])]


def _paragraphs(text: str) -> list[Paragraph]:
    """The lines of a sentence are joined, and those of a list are left apart."""
    return [Paragraph(re.sub(r"(?<=\S) *\n(?=[a-z])", " ", part)) for part in re.split(r"\n\s*\n", text)]


def _cells(row: str) -> list[Piece]:
    cells = re.split(r"(?<!\\)\|", row.strip().removeprefix("|"))
    texts = (" ".join(re.sub(r"\*\*|__|\\(?=[|$*])", "", cell.replace("<br>", " ")).split()) for cell in cells)
    return [Piece(text, column, column + 1) for column, text in enumerate(texts) if text]
