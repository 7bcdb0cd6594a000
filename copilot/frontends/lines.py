"""A run's worksheet as its events tell of it: each line with its meaning, its calls and its first results."""

import ast
from collections.abc import Iterable
from contextlib import suppress

from pydantic import BaseModel, Field

from copilot import events
from copilot.evidence.findings import Finding
from copilot.evidence.formatting import format_value
from copilot.worksheet.faults import Fault
from copilot.worksheet.parse import parse

LONGEST_VALUE = 160


class Result(BaseModel):
    of: str = Field(description="Its company and period.")
    label: str
    value: str
    finding: Finding = Field(exclude=True)


class Line(BaseModel):
    subtask: int | None = Field(None, description="None for a line that no subtask worked out, such as a `pin`.")
    text: str
    is_formula: bool = Field(False, description="False for a step of a report or of research, and in older runs.")
    meaning: str = ""
    status: str = Field("", description="waiting, running, done, partial or failed")
    role: str = ""
    reason: str = ""
    calls: list[str] = []
    results: list[Result] = []
    gaps: list[str] = []


def lines_of(past: Iterable[events.Event]) -> list[Line]:
    """The worksheet's lines in their order, and then the subtasks that are not among them."""
    steps: dict[int, Line] = {}
    worksheet = ""
    for event in past:
        match event:
            case events.WorksheetWritten():
                worksheet = event.worksheet
                steps = {number: step for number, step in steps.items() if number <= event.lines}
            case events.SubtasksAdded():
                steps |= {
                    new.id: Line(subtask=new.id, text=new.question, status="waiting", role=new.role, reason=new.reason)
                    for new in event.subtasks
                }
            case events.SubtaskStarted() if step := steps.get(event.subtask):
                step.status = "running"
            case events.ToolCalled() if step := steps.get(event.subtask or 0):
                step.calls = list(dict.fromkeys([*step.calls, _call(event)]))
            case events.SubtaskFinished(outcome=outcome) if step := steps.get(outcome.subtask):
                step.status, step.meaning, step.gaps = outcome.status, outcome.meaning, outcome.gaps
                step.results = [_result(finding) for finding in outcome.findings]
            case events.RunFinished(answer=answer):
                worksheet = answer.worksheet
    lines = []
    with suppress(Fault):  # there is none
        for written in parse(worksheet).lines:
            number = next((number for number, step in steps.items() if step.text == written.text), None)
            line = Line(text="") if number is None else steps.pop(number)
            line.text, line.is_formula = on_one_line(written.text), True
            lines.append(line)
    return [*lines, *steps.values()]


def on_one_line(formula: str) -> str:
    return ast.unparse(ast.parse(formula)) if "\n" in formula else formula


def _call(event: events.ToolCalled) -> str:
    given = ", ".join(str(value) for value in event.arguments.values() if value is not None)
    return f"{event.tool} {_cut(given)}".strip() + " (failed)" * bool(event.error)


def _result(finding: Finding) -> Result:
    of = " ".join(filter(None, [finding.entity.name or finding.entity.symbol, finding.period.label]))
    label = "change in " * finding.change + finding.label
    return Result(of=of, label=label, value=_cut(format_value(finding)), finding=finding)


def _cut(text: str) -> str:
    return text if len(text) <= LONGEST_VALUE else f"{text[:LONGEST_VALUE]}…"
