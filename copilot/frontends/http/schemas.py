"""What the API takes and gives."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from copilot.answer import Answer, Status, Workflow


class RunRequest(BaseModel, extra="forbid"):
    """The model, the market, the budget and every path are the server's to set, and no request's."""

    question: str = Field(description="For a report, the company.")
    workflow: Workflow = "ask"
    follows: str | None = Field(None, description="The id of the run that this question follows up.")
    files: list[str] = Field([], max_length=10, description="Ids of attached files.")
    review: bool | None = Field(None, description="Have the draft reviewed. By default, as the server is set.")
    wait: bool = Field(False, description="Reply when the run has ended, rather than at once.")


class RunState(BaseModel):
    run_id: str
    workflow: Workflow
    question: str
    started_at: datetime
    status: Status | Literal["running", "interrupted"]
    can_follow: bool = Field(description="Whether a question may name this run in `follows`.")
    result: Answer | None = Field(description="What `ask --json` prints, once the run has finished.")
    html: str | None = Field(description="The answer as safe HTML; each figure's element has `data-figure`.")


class About(BaseModel):
    version: str
    market: Literal["live", "recordings", "sample"]
    file_types: list[str]
    max_file_bytes: int
    max_runs: int


class Refusal(BaseModel):
    detail: str = Field(description="The cause and the remedy, fit to show to a user.")
