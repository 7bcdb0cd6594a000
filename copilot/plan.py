"""Subtasks, and what becomes of them. Fields that only older runs have are kept as they were stored."""

from typing import Literal

from pydantic import BaseModel, Field

from copilot.evidence.findings import Finding


class Subtask(BaseModel, extra="allow"):
    id: int
    question: str  # a line of the worksheet: a formula, or plain words
    depends_on: list[int] = []
    keywords: list[str] = []
    role: str = ""  # a specialist's name
    only_tools: list[str] = []  # where not empty, these stand in for the search
    reason: str = ""  # why it was added after the first plan
    parent: int | None = None  # the subtask that gave rise to it
    optional: bool = False  # a side line: the question is answered even if this fails


class Assumption(BaseModel, populate_by_name=True, serialize_by_alias=True):
    """A number of the worksheet that no data gave."""

    name: str
    value: float
    origin: Literal["user", "model"] = Field(alias="from")

    def __str__(self) -> str:
        return self.name if self.name == f"{self.value:g}" else f"{self.name} = {self.value:g}"


class Chart(BaseModel):
    title: str
    caption: str  # its key observation; figures in it are traced like any others
    source: str
    path: str  # a PNG file, relative to the run's folder
    tables: list[str] = []


class Outcome(BaseModel, extra="allow"):
    subtask: int
    meaning: str = ""  # its formula in words
    findings: list[Finding] = []  # its first rows
    tools: list[str] = []  # offered or used
    tables: list[str] = []
    gaps: list[str] = []  # each names what is missing, and why
    interrupted: bool = False  # by the budget: a resumed run tries it again

    @property
    def status(self) -> Literal["done", "partial", "failed"]:
        if not self.gaps:
            return "done"
        return "partial" if self.findings else "failed"
