"""The one stream that every front end, and the store, consumes."""

import json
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
    budget: dict[str, Any] = {}  # the limits that the user set, which also hold when the run is resumed


class Notice(BaseModel):
    type: Literal["notice"] = "notice"
    text: str


class Stage(BaseModel):
    """What the run is busy with between subtasks."""

    type: Literal["stage"] = "stage"
    name: Literal["planning", "solving", "writing", "reviewing"]


class Waiting(BaseModel):
    """Nothing has happened for a while. It is repeated for as long as that lasts, and is not saved."""

    type: Literal["waiting"] = "waiting"
    what: list[str]  # such as "the language model"; empty where the run waits for no model or vendor
    seconds: float


class CompaniesResolved(BaseModel):
    type: Literal["companies_resolved"] = "companies_resolved"
    companies: list[Entity]
    notes: list[str] = []  # what was assumed


class WorksheetWritten(BaseModel):
    """It takes the place of any earlier one. Subtasks beyond its last line are gone, and its new lines follow."""

    type: Literal["worksheet_written"] = "worksheet_written"
    worksheet: str
    lines: int


class Pinned(BaseModel):
    """An agent has found the call and column for a need."""

    type: Literal["pinned"] = "pinned"
    line: str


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
    provider: str = ""  # where one was asked for
    skip: list[str] = []  # providers that were passed over
    table: str | None = None
    error: str | None = None
    warnings: list[str] = []
    seconds: float = 0.0

    @property
    def key(self) -> str:
        """The same for the same request."""
        return json.dumps([self.tool, self.arguments, self.provider, self.skip], sort_keys=True)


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
    | Waiting
    | CompaniesResolved
    | WorksheetWritten
    | Pinned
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
