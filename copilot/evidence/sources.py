"""Where a value came from. Every source can be worked out again from stored tables."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import BaseModel, Field


class Cell(BaseModel):
    kind: Literal["cell"] = "cell"
    table: str
    tool: str
    provider: str
    row: int
    column: str
    # Of a document's figure: its file, page, row and column there.
    location: str = Field(default="", exclude_if=lambda location: not location)


class Series(BaseModel):
    """Rows `first_row` to `last_row` of a column, both included, without its empty cells."""

    kind: Literal["series"] = "series"
    table: str
    tool: str
    provider: str
    column: str
    first_row: int
    last_row: int  # below `first_row` where the vendor lists the newest first


class Query(BaseModel):
    """A cell of the result of read-only SQL, in which stored tables go by their ids."""

    kind: Literal["query"] = "query"
    sql: str
    tables: list[str]
    row: int
    column: str


class Passage(BaseModel):
    """Words quoted from a cell of prose: a document's chunk, a filing's section, a search result."""

    kind: Literal["passage"] = "passage"
    table: str
    tool: str
    provider: str
    row: int
    column: str
    quote: str  # stands in the cell, letter for letter
    title: str  # the file's name, or the filing's or page's title
    location: str = ""  # "page 3", or a heading
    url: str | None = None
    # For the run itself, and never stored: the whole cell, and the passage as a model is shown it.
    whole: str = Field(default="", exclude=True)
    shown: str = Field(default="", exclude=True)

    def model_post_init(self, _: object) -> None:
        self.whole = self.whole or self.quote

    @property
    def place(self) -> str:
        return ", ".join(filter(None, (self.title, self.location)))


class Given(BaseModel):
    """A number that stands in the worksheet."""

    kind: Literal["given"] = "given"
    quote: str
    value: float


class Formula(BaseModel):
    """One step of a calculation, over named inputs. Where an input has many rows, it is the ranges that were read."""

    kind: Literal["formula"] = "formula"
    formula: str
    inputs: dict[str, Source]
    label: str = ""  # the step in words
    value: float | None = None  # what it gave


Source = Annotated[Cell | Series | Query | Passage | Given | Formula, Field(discriminator="kind")]
Formula.model_rebuild()


def leaves(source: Source) -> list[Source]:
    """The cells, series, queries and passages that a source finally rests on."""
    if isinstance(source, Formula):
        return [leaf for part in source.inputs.values() for leaf in leaves(part)]
    return [source]


def table_ids(source: Source) -> list[str]:
    found: list[str] = []
    for leaf in leaves(source):
        if isinstance(leaf, Query):
            found += leaf.tables
        elif isinstance(leaf, Cell | Series | Passage):
            found.append(leaf.table)
    return list(dict.fromkeys(found))
