"""What a reader finds in a file, and the passages and tables that are made of it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple


class Piece(NamedTuple):
    """The text of one cell and where it lies across the page: in points, or in the columns of a grid."""

    text: str
    left: float
    right: float


@dataclass
class Paragraph:
    text: str
    page: int = 0  # 0 where the format has no pages
    level: int = 0  # above 0 for a heading; 1 is the outermost

    @property
    def size(self) -> int:
        return len(self.text)


@dataclass
class Grid:
    """The lines of a table as they were laid out, its header among them."""

    lines: list[list[Piece]]
    page: int = 0

    @property
    def size(self) -> int:
        return sum(len(piece.text) + 1 for line in self.lines for piece in line)


Element = Paragraph | Grid
BOLD = 9  # the level of a heading that only its type sets apart


class Row(NamedTuple):
    label: str
    cells: list[str]  # as written, one for each column; all empty in a row that heads a group
    page: int = 0


@dataclass
class Table:
    columns: list[str]  # each column's header lines, joined
    rows: list[Row]
    corner: str = ""  # the header above the rows' labels
    title: str = ""
    scale_note: str = ""  # the words that give its scale: "in millions, except per share data"
    statement: str = ""  # which main statement it is, by its name in terms.toml
    first_row: int = 1  # above 1 in the later parts of a long table
    group: str = ""  # the group of rows that such a part begins in
    currency: str = ""


@dataclass(frozen=True)
class Passage:
    """A paragraph, a run of sentences of a long one, or a table."""

    text: str
    page: int = 0
    headings: tuple[str, ...] = ()  # outermost first
    item: str = ""  # of a filing: "1A", "7", "2.02", and "II-1A" in the second part of a 10-Q
    table: Table | None = field(default=None, compare=False)
    continues: bool = False  # the paragraph began in the passage before
    document: str = ""  # the file's name, relative to its folder
    handle: str = ""  # "kqa41": letters from the document's content, and the passage's number
    score: float = 0.0

    @property
    def title(self) -> str:
        return self.document

    @property
    def location(self) -> str:
        return f"page {self.page}" if self.page else "".join(self.headings[-1:])

    @property
    def pages(self) -> set[int]:
        return {self.page, *(row.page for row in self.table.rows)} if self.table else {self.page}


@dataclass(frozen=True)
class Document:
    passages: list[Passage]
    caveat: str = ""  # what of it could not be read
