"""The one stream that every front end, and the store, consumes."""

from datetime import date, datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from copilot.answer import Answer, Review, Workflow
from copilot.evidence.findings import Entity
from copilot.evidence.tables import TableInfo
from copilot.models import Exchange
from copilot.plan import Outcome, Subtask


class RunStarted(BaseModel):
    type: Literal["run_started"] = "run_started"
    run_id: str
    workflow: Workflow
    question: str
    today: date
    started_at: datetime
    options: dict[str, Any] = {}  # the settings that shape a result; never a key
    arguments: dict[str, Any] = {}  # the workflow's own, in JSON types


class Notice(BaseModel):
    type: Literal["notice"] = "notice"
    text: str


class Stage(BaseModel):
    """What the run is busy with between subtasks."""

    type: Literal["stage"] = "stage"
    name: Literal["planning", "solving", "writing", "reviewing"]


class CompaniesResolved(BaseModel):
    type: Literal["companies_resolved"] = "companies_resolved"
    companies: list[Entity]
    notes: list[str] = []  # what was assumed


class SubtasksAdded(BaseModel):
    """The plan, and later each addition to it."""

    type: Literal["subtasks_added"] = "subtasks_added"
    subtasks: list[Subtask]


class SubtaskStarted(BaseModel):
    type: Literal["subtask_started"] = "subtask_started"
    subtask: int


class ToolsRetrieved(BaseModel):
    type: Literal["tools_retrieved"] = "tools_retrieved"
    subtask: int
    keywords: list[str]
    scores: dict[str, float]


class ToolCalled(BaseModel):
    type: Literal["tool_called"] = "tool_called"
    subtask: int | None
    tool: str
    arguments: dict[str, Any]
    table: str | None = None
    error: str | None = None
    warnings: list[str] = []
    seconds: float = 0.0


class TableKept(BaseModel):
    type: Literal["table_kept"] = "table_kept"
    table: TableInfo


class ModelReplied(BaseModel):
    type: Literal["model_replied"] = "model_replied"
    exchange: Exchange


class SubtaskFinished(BaseModel):
    type: Literal["subtask_finished"] = "subtask_finished"
    outcome: Outcome


class DraftText(BaseModel):
    """More of the writer's draft, before any check. The finished answer replaces it."""

    type: Literal["draft_text"] = "draft_text"
    text: str


class Reviewed(BaseModel):
    type: Literal["reviewed"] = "reviewed"
    review: Review


class RunFinished(BaseModel):
    """Always the last event, also where the run failed."""

    type: Literal["run_finished"] = "run_finished"
    answer: Answer


Event = Annotated[
    RunStarted
    | Notice
    | Stage
    | CompaniesResolved
    | SubtasksAdded
    | SubtaskStarted
    | ToolsRetrieved
    | ToolCalled
    | TableKept
    | ModelReplied
    | SubtaskFinished
    | DraftText
    | Reviewed
    | RunFinished,
    Field(discriminator="type"),
]
