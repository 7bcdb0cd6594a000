"""The plan on a terminal, redrawn as its subtasks run."""

from __future__ import annotations

import io
import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from typing import TextIO, cast

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from copilot.frontends.cli import output
from copilot.frontends.cli.progress import Plan, Step

MARKS = {"done": ("✓", "green"), "partial": ("~", "yellow"), "failed": ("✗", "red"), "unfinished": ("·", "dim")}
DRAFT_LINES = 6
BAR_SECONDS = 5.0  # a bar that is not redrawn for this long has ended
_ESCAPES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


@contextmanager
def live_view(plan: Plan) -> Iterator[None]:
    console = output.console(sys.stderr)
    view = _View(plan, console)
    live = Live(
        console=console, get_renderable=view.render, transient=True, redirect_stdout=False, redirect_stderr=False
    )
    try:
        with live, redirect_stderr(cast(TextIO, view.others)):
            yield
    finally:
        if plan.steps:
            console.print(view.steps(list(plan.steps.values()), ended=True))


class _View:
    def __init__(self, plan: Plan, console: Console) -> None:
        self.others = _Others(console)
        self._plan, self._console = plan, console
        self._spinner = Spinner("dots", style="cyan")
        self._began = time.monotonic()

    def render(self) -> RenderableType:
        plan, console = self._plan, self._console
        minutes, seconds = divmod(int(time.monotonic() - self._began), 60)
        below = [Text(line, no_wrap=True) for line in self.others.bar.splitlines()]
        if plan.draft:
            lines = Text(output.printable(plan.draft), "dim italic").wrap(console, console.width)
            below += [Text("Draft, not yet checked:", "yellow"), *lines[-DRAFT_LINES:]]
        below.append(Text.assemble(self._spin(), f" {plan.stage}… ", (f"{minutes}:{seconds:02} {plan.waiting}", "dim")))
        steps, room = list(plan.steps.values()), max(1, (console.height - len(below) - 2) // 3)
        if len(steps) > room:
            ended = sum(step.status != "unfinished" for step in steps)
            below.insert(0, Text(f"  {ended} of {len(steps)} subtasks have ended", "dim"))
            busiest = sorted(steps, key=lambda step: (not step.running, step.status != "unfinished", -step.subtask.id))
            steps = sorted(busiest[:room], key=lambda step: step.subtask.id)
        return Group(self.steps(steps, ended=False), *below)

    def steps(self, steps: list[Step], ended: bool) -> Table:
        grid = Table.grid(padding=(0, 1))
        grid.add_column(no_wrap=True)
        grid.add_column(justify="right", style="dim", no_wrap=True)
        grid.add_column()
        for step in steps:
            mark = self._spin() if step.running and not ended else Text(*MARKS[step.status])
            lines = [Text(step.title), *(Text(text, "dim") for text in (step.origin, step.detail) if text)]
            for line in [] if ended else lines:
                line.truncate(self._console.width - 7, overflow="ellipsis")
            grid.add_row(mark, str(step.subtask.id), Text("\n").join(lines))
        return grid

    def _spin(self) -> Text:
        return cast(Text, self._spinner.render(time.monotonic()))


class _Others(io.TextIOBase):
    """Stands in for stderr. Lines go above the view; the bar of a download or a build is drawn inside it."""

    encoding = "utf-8"

    def __init__(self, console: Console) -> None:
        self._console = console
        self._line = self._bar = ""
        self._drawn = 0.0

    @property
    def bar(self) -> str:
        return self._bar if time.monotonic() - self._drawn < BAR_SECONDS else ""

    def isatty(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._console.file.fileno()

    def write(self, text: str) -> int:
        plain = _ESCAPES.sub("", text)
        if "\r" in plain:
            self._line, self._drawn = "", time.monotonic()
            self._bar = output.printable(plain.rpartition("\r")[2]).strip()
        else:
            whole, _, self._line = (self._line + plain).rpartition("\n")
            if whole.strip():
                self._console.print(output.printable(whole), soft_wrap=True)
        return len(text)
