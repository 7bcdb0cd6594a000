"""Subtasks, and what becomes of them."""

from typing import Literal

from pydantic import BaseModel

from copilot.evidence.findings import Entity, Finding


class Subtask(BaseModel):
    id: int
    question: str
    depends_on: list[int] = []
    keywords: list[str] = []
    role: str = ""  # a specialist's name
    brief: str = ""  # what that specialist is told besides the question
    only_tools: list[str] = []  # where not empty, these stand in for the search
    avoid_tools: list[str] = []  # a route that has failed already
    reason: str = ""  # why it was added after the first plan
    parent: int | None = None  # the subtask that gave rise to it
    replaces: int | None = None  # the failed subtask whose gaps it closes if it succeeds
    optional: bool = False  # a side line: the question is answered even if this fails


class Chart(BaseModel):
    title: str
    caption: str  # its key observation; figures in it are traced like any others
    source: str
    path: str  # a PNG file, relative to the run's folder
    tables: list[str] = []


class Outcome(BaseModel):
    subtask: int
    findings: list[Finding] = []
    entities: list[Entity] = []  # what "it" or "those" mean to the subtasks that depend on this one
    tools: list[str] = []  # offered or used
    tables: list[str] = []
    charts: list[Chart] = []
    verdicts: list[str] = []  # sentences without figures that open the answer: who the peers are, which is largest
    notes: list[str] = []  # whole sentences that the reader must see
    gaps: list[str] = []  # each names what is missing, and why
    interrupted: bool = False  # by the budget: a resumed run tries it again

    @property
    def status(self) -> Literal["done", "partial", "failed"]:
        if not self.gaps:
            return "done"
        return "partial" if self.findings else "failed"
