"""What a submitter hands to workers, and what comes back. Both are JSON in the database."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, field_validator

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
OF_THE_MACHINE = {*MODELS, "embedder", "recordings", "openbb_python", "data", "docs", "home", "verbose", "price"}


class Terms(BaseModel):
    """What holds for every row of one submission."""

    batch: str
    submitter: str
    submitted: float  # by the database's clock
    workflow: Literal["ask", "calc", "report"]
    arguments: dict[str, Any]
    options: dict[str, Any]
    max_cost: float
    max_tokens: int
    timeout: float | None
    model_rate: float | None
    vendor_rate: float | None

    def options_on(self, worker: Settings) -> dict[str, Any]:
        own = worker.model_dump(exclude_unset=True, exclude={"timeout", "max_tokens", "max_cost"})
        displaced = {*MODELS, "price"} if MODELS & own.keys() else set()
        sent = {name: value for name, value in self.options.items() if name not in displaced}
        local = {name: value for name, value in own.items() if name in OF_THE_MACHINE}
        # A cap on dollars is among the options if the user chose it, since only then does it need a known price.
        return own | sent | local | {"max_tokens": self.max_tokens, "timeout": self.timeout}


class Result(BaseModel):
    record: dict[str, Any]  # the answer, as the output has it
    settled: bool = True  # otherwise the budget, the model or a worker got in the way, and it is worth asking again
    spent: str = ""  # where the batch's budget has run out, which cap
    run: str = ""  # the packed run, in base64, from another machine
    report: str = ""  # a report's folder as a ZIP file, in base64

    @field_validator("record")
    @classmethod
    def _whole(cls, record: dict[str, Any]) -> dict[str, Any]:
        shape = no_answer("")
        wrong = [name for name in shape if name != "error" and not isinstance(record.get(name), type(shape[name]))]
        if wrong or not shape["usage"].keys() <= record["usage"].keys():
            raise ValueError(f"it lacks its {next(iter(wrong), 'usage')}")
        return record

    @classmethod
    def failed(cls, cause: str, *, settled: bool = False) -> Result:
        return cls(record=no_answer(cause), settled=settled)


class Row(BaseModel):
    row: int
    id: str
    company: str
    question: str
    fault: str = ""

    def workflow(self, batch: str) -> str:
        return f"{batch}-{self.row}"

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
    return chosen
