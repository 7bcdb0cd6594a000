"""A run as it goes, on stderr: a live plan on a terminal, and otherwise a line for each step."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from copilot import events
from copilot.events import Event
from copilot.evidence.formatting import statement
from copilot.frontends.cli.output import counted, note, one_line
from copilot.frontends.records import waiting_words
from copilot.plan import Outcome, Subtask

STAGES = {"planning": "Planning", "solving": "Looking up", "writing": "Writing", "reviewing": "Reviewing"}


@dataclass
class Step:
    subtask: Subtask
    status: str = "unfinished"
    running: bool = False
    tools: list[str] = field(default_factory=list)
    detail: str = ""

    @property
    def title(self) -> str:
        subtask = self.subtask
        return one_line(f"{subtask.role}: {subtask.question}" if subtask.role else subtask.question)

    @property
    def origin(self) -> str:
        after = ", ".join(map(str, self.subtask.depends_on))
        parts = [after and f"after {after}", self.subtask.reason and f"added: {one_line(self.subtask.reason)}"]
        return "; ".join(filter(None, parts))


@dataclass
class Plan:
    """What the events so far say of the run."""

    steps: dict[int, Step] = field(default_factory=dict)
    stage: str = "Starting"
    draft: str = ""
    waiting: str = ""

    def take(self, event: Event) -> None:
        self.waiting = waiting_words(event) if isinstance(event, events.Waiting) else ""
        match event:
            case events.Stage():
                self.stage = STAGES[event.name]
                self.draft = "" if event.name != "reviewing" else self.draft
            case events.DraftText():
                self.draft += event.text
            case events.WorksheetWritten():
                self.steps = {number: step for number, step in self.steps.items() if number <= event.lines}
            case events.SubtasksAdded():
                # A new dict, since the live view reads the old one from another thread.
                self.steps = self.steps | {subtask.id: Step(subtask) for subtask in event.subtasks}
            case events.SubtaskStarted() if step := self.steps.get(event.subtask):
                step.running = True
            case events.ToolsRetrieved() if step := self.steps.get(event.subtask):
                step.tools = list(event.scores)
                step.detail = one_line(f"choosing from {', '.join(step.tools)}")
            case events.ToolCalled() if step := self.steps.get(event.subtask or 0):
                step.detail = _call(event)
            case events.SubtaskFinished(outcome=outcome) if step := self.steps.get(outcome.subtask):
                step.running, step.status, step.tools = False, outcome.status, outcome.tools
                step.detail = one_line(" ".join(outcome.gaps) or _result(outcome), 300)


@contextmanager
def watching(plan: Plan, verbose: bool) -> Iterator[Callable[[Event], None]]:
    """Gives what to call with each event, once the plan has taken it."""
    if verbose:
        from copilot.runs.store import describe

        yield lambda event: note(line) if (line := describe(event)) else None
    elif sys.stderr.isatty():
        from copilot.frontends.cli.live import live_view

        with live_view(plan):
            yield lambda event: note(event.text) if isinstance(event, events.Notice) else None
    else:
        yield lambda event: note(line) if (line := plain_line(plan, event)) else None


def plain_line(plan: Plan, event: Event) -> str:
    match event:
        case events.Notice():
            return event.text
        case events.Stage():
            return f"{plan.stage}…"
        case events.Waiting() if event.seconds % 60 == 30:  # a log needs no line every few seconds
            return plan.waiting
        case events.SubtasksAdded():
            steps = [plan.steps[subtask.id] for subtask in event.subtasks]
            return "\n".join(f"[{s.subtask.id}] {s.title}" + (f" ({s.origin})" if s.origin else "") for s in steps)
        case events.SubtaskFinished(outcome=outcome) if step := plan.steps.get(outcome.subtask):
            return f"[{outcome.subtask}] {step.status}: {step.detail}"
    return ""


def _result(outcome: Outcome) -> str:
    if len(outcome.findings) == 1:
        return statement(outcome.findings[0])
    return outcome.meaning or counted(len(outcome.findings), "finding")


def _call(event: events.ToolCalled) -> str:
    arguments = ", ".join(f"{name}={value}" for name, value in event.arguments.items())
    return one_line(f"{event.tool}({one_line(arguments, 80)})" + (f": {event.error}" if event.error else ""), 300)
