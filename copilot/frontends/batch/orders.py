"""What a submitter hands to workers, and what comes back. Both are JSON in the database."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from copilot.engine import checked_question, shaping_options
from copilot.errors import UsageError
from copilot.frontends.batch.rows import Entry
from copilot.frontends.records import no_answer
from copilot.settings import Settings

FORMAT = 1  # of orders, results and the ledger; a worker takes only its own
VENDOR_RATE = 120.0
PLACEHOLDER = re.compile(r"\{(?:company|ticker|symbol|)\}", re.IGNORECASE)
_UNSEEN = re.compile(r"\x1b\[[0-9;]*m|\0")  # colour codes and padding, from a file that a program wrote
MODELS = {"model", "planner_model", "base_url", "context_tokens", "profile"}
# Where a worker has its own of these, they take the place of the submitter's.
OF_THE_MACHINE = {*MODELS, "embedder", "recordings", "openbb_python", "data", "docs", "home", "verbose"}


class Terms(BaseModel):
    """What holds for every row of one submission."""

    batch: str
    submitter: str
    submitted: float  # by the database's clock
    workflow: Literal["ask", "report"]
    arguments: dict[str, Any]
    options: dict[str, Any]
    max_cost: float
    max_tokens: int | None
    timeout: float | None
    model_rate: float | None
    vendor_rate: float | None

    def options_on(self, worker: Settings) -> dict[str, Any]:
        own = worker.model_dump(exclude_unset=True, exclude={"timeout", "max_tokens"})
        sent = {name: value for name, value in self.options.items() if not (name in MODELS and MODELS & own.keys())}
        local = {name: value for name, value in own.items() if name in OF_THE_MACHINE}
        caps = {"max_cost": self.max_cost, "max_tokens": self.max_tokens, "timeout": self.timeout}
        return own | sent | local | caps


class Result(BaseModel):
    record: dict[str, Any]  # the answer, as the output has it
    settled: bool = True  # otherwise an error or the budget got in the way, and it is worth asking again
    run: str = ""  # the packed run, in base64, from another machine
    report: str = ""  # a report's folder as a ZIP file, in base64

    @classmethod
    def failed(cls, cause: str, *, settled: bool = False) -> Result:
        return cls(record=no_answer(cause), settled=settled)


class Row(BaseModel):
    row: int
    id: str
    company: str
    question: str
    fault: str = ""

    @property
    def folder(self) -> str:
        """A name for its report's folder that is safe whatever the company is called."""
        name = re.sub(r"[^\w.-]+", "-", self.company).strip(".-")[:60]
        return f"{self.row:03}-{name}".rstrip("-")


def rows_of(entries: Iterable[Entry], template: str | None) -> list[Row]:
    """With a template, each entry is a company."""
    rows = []
    for number, entry in enumerate(entries, 1):
        text = _UNSEEN.sub("", entry.text.encode(errors="replace").decode()).replace("\xa0", " ")
        question, fault = text.join(PLACEHOLDER.split(template)) if template else text, entry.fault
        try:
            checked_question(text)
            question = checked_question(question)
        except UsageError as error:
            fault = fault or str(error)
        label = entry.id.encode(errors="replace").decode()
        rows.append(Row(row=number, id=label, company=text if template else "", question=question, fault=fault))
    return rows


def options_to_send(settings: Settings) -> dict[str, Any]:
    """The options that were chosen, with no key in them, and with paths that hold in any folder."""
    chosen = {name: value for name, value in shaping_options(settings).items() if name in settings.model_fields_set}
    for name in chosen.keys() & {"recordings", "openbb_python"}:
        chosen[name] = str(Path(chosen[name]).absolute())
    if settings.data:
        chosen["data"] = [str(path.absolute()) for path in settings.data]
    return chosen
