"""What a run gives back."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from datetime import date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Literal

from pydantic import BaseModel, PrivateAttr

from copilot.evidence.findings import Figure, Finding
from copilot.evidence.tables import Table
from copilot.models import Usage
from copilot.plan import Assumption, Chart, Subtask

if TYPE_CHECKING:
    import pandas as pd

Status = Literal["answered", "partial", "unanswered"]
Workflow = Literal["ask", "calc", "report", "research"]


class SubtaskReport(Subtask):
    tools: list[str]
    status: str
    meaning: str = ""


class Citation(BaseModel):
    """One table, document or page that the answer rests on."""

    table: str
    tool: str
    provider: str
    subject: str = ""  # a ticker, or a document's title and place
    data_date: date | None = None  # of the newest row used; None for a snapshot
    fetched_at: datetime
    url: str | None = None

    def __str__(self) -> str:
        dated = f"data of {self.data_date}" if self.data_date else ""
        parts = [f"{self.tool} ({self.provider})", self.subject, dated, f"fetched {self.fetched_at:%Y-%m-%d %H:%M} UTC"]
        return ", ".join(part for part in [*parts, self.url] if part)


class Review(BaseModel):
    rounds: int
    approved: bool
    scores: dict[str, int] = {}  # groundedness, relevance and coherence, from 1 to 5
    objections: list[str] = []  # still open


class TreeNode(BaseModel):
    """One question of a research tree. Its id is that of the subtask that gathered its context."""

    id: int
    parent: int | None
    question: str
    context: list[Finding] = []
    answer: str = ""


class Answer(BaseModel):
    run_id: str
    workflow: Workflow = "ask"
    question: str
    status: Status
    answer: str  # Markdown, without the list of sources; a chart stands in it as ![title](its path)
    subtasks: list[SubtaskReport] = []
    figures: list[Figure] = []
    gaps: list[str] = []
    usage: Usage
    worksheet: str = ""  # `calc` runs it to the same figures, with no model
    assumptions: list[Assumption] = []
    model: str = ""
    sources: list[Citation] = []
    findings: list[Finding] = []
    charts: list[Chart] = []
    review: Review | None = None
    tree: list[TreeNode] = []
    files: list[str] = []  # what a report wrote
    clarification: bool = False  # the answer is a question back to the user
    interrupted: bool = False  # by the budget or a failing model: `runs resume` goes on with it
    error: str | None = None  # why the run broke off

    as_html: ClassVar[Callable[[Answer], str]]  # given by the API, since the exports build on this module

    _tables: Mapping[str, Table] = PrivateAttr(default_factory=dict)
    _folder: Path | None = PrivateAttr(default=None)  # where its charts are

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """Every table of the run, whole, by id."""
        return {name: table.rows.to_pandas() for name, table in self._tables.items()}

    def __str__(self) -> str:
        return self.answer

    def _repr_html_(self) -> str:
        return Answer.as_html(self)
