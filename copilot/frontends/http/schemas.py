"""What the API takes and gives."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from copilot.answer import Answer, Status, Workflow
from copilot.frontends.http.conversations import LONGEST_TITLE
from copilot.frontends.http.uploads import Upload


class RunRequest(BaseModel, extra="forbid"):
    """The model, the market, the budget and every path are the server's to set, and no request's."""

    question: str = Field(description="For a report, the company; for `calc`, the worksheet.")
    workflow: Workflow = "ask"
    follows: str | None = Field(None, description="The id of the run that this question follows up.")
    files: list[str] | None = Field(
        None, max_length=10, description="Ids of attached files. By default, those of the run that it follows."
    )
    set: dict[str, float | str] | None = Field(None, description="For `calc`: other values for the worksheet's names.")
    review: bool | None = Field(None, description="Have the draft reviewed. By default, as the server is set.")
    wait: bool = Field(False, description="Reply when the run has ended, rather than at once.")


class RunState(BaseModel):
    run_id: str
    workflow: Workflow
    question: str
    started_at: datetime
    status: Status | Literal["running", "interrupted"]
    follows: str | None
    files: list[Upload] = Field(description="Its attached files, as far as they are still kept.")
    can_resume: bool
    can_follow: bool = Field(description="Whether a question may name this run in `follows`.")
    result: Answer | None = Field(description="What `ask --json` prints, once the run has finished.")
    html: str | None = Field(description="The answer as safe HTML; each figure's element has `data-figure`.")
    error: str | None = Field(description="The result's, without what only the server's operator can act on.")
    gaps: list[str] = Field(description="The result's other gaps, likewise.")


class Title(BaseModel, extra="forbid"):
    title: str = Field(max_length=LONGEST_TITLE)


class Edit(BaseModel, extra="forbid"):
    worksheet: str
    changes: dict[int, str] = Field({}, description="New values for inputs, by their places in `inputs`.")


class Corrections(BaseModel, extra="forbid"):
    tables: dict[str, dict[str, str]] = Field(description="By a table's name, each column's role, or empty for none.")


class FunctionHelp(BaseModel):
    name: str
    usage: str
    doc: str


class Progress(BaseModel):
    label: str
    done: int
    total: int | None


class Readiness(BaseModel):
    ready: bool = Field(description="Whether the tool index is loaded.")
    progress: list[Progress] = Field(description="Downloads and builds that are going on.")


class About(BaseModel):
    version: str
    market: Literal["live", "recordings", "sample"]
    file_types: list[str]
    max_file_bytes: int
    max_runs: int


class Refusal(BaseModel):
    detail: str = Field(description="The cause and the remedy, fit to show to a user.")
