"""Following a run to its end, and printing its answer."""

from __future__ import annotations

import shlex
import sys
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing
from pathlib import Path
from typing import Any

from copilot.answer import Answer, TreeNode
from copilot.events import Event, ModelReplied, RunFinished, RunStarted
from copilot.frontends.cli import output, stopping
from copilot.frontends.cli.output import counted, one_line, printable
from copilot.frontends.cli.progress import Plan, watching
from copilot.frontends.records import answer_json, no_answer
from copilot.models import Budget, Usage
from copilot.settings import Settings
from tools_index.home import home_folder


def follow(events: AsyncGenerator[Event], settings: Settings, as_json: bool) -> int:
    """Shows the run as it goes, then its answer. Gives the exit status."""
    run = Followed(settings)
    try:
        answer = stopping.run(run.to_the_end(events))
    except KeyboardInterrupt:
        output.note(run.unfinished("The run was stopped."))
        if as_json:
            output.print_json(run.unfinished_json("The run was stopped."))
        raise
    print_answer(answer, settings.home, as_json)
    return int(answer.status == "unanswered")


class Followed:
    """A run, as far as its events have told of it."""

    def __init__(self, settings: Settings) -> None:
        self.plan = Plan()
        self._settings = settings
        self._run_id = ""
        self._spent = Budget()

    def take(self, event: Event) -> None:
        self.plan.take(event)
        if isinstance(event, RunStarted):
            self._run_id = event.run_id
        elif isinstance(event, ModelReplied):
            self._spent.charge(event.exchange.input_tokens, event.exchange.output_tokens, event.exchange.cost_usd)

    async def to_the_end(self, events: AsyncGenerator[Event]) -> Answer:
        with watching(self.plan, self._settings.verbose) as show:
            async with aclosing(events):
                async for event in events:
                    self.take(event)
                    show(event)
                    if isinstance(event, RunFinished):
                        answer = event.answer
        return answer

    def unfinished(self, cause: str) -> str:
        if not self._run_id:
            return cause
        home = self._settings.home
        where = "" if home == home_folder() else f" --home {shlex.quote(str(home))}"
        return f"{cause} Its finished subtasks are saved. To go on: fincopilot runs resume {self._run_id}{where}"

    def unfinished_json(self, cause: str) -> dict[str, Any]:
        steps = self.plan.steps.values()
        subtasks = [step.subtask.model_dump() | {"tools": step.tools, "status": step.status} for step in steps]
        known = {"subtasks": subtasks, "usage": self._spent.usage.model_dump()}
        return no_answer(self.unfinished(cause), self._run_id) | known


def print_answer(answer: Answer, home: Path, as_json: bool) -> None:
    if answer.error:
        output.complain(answer.error)
    if as_json:
        output.print_json(answer_json(answer))
    elif answer.error:
        output.note(summary(answer))
    elif sys.stdout.isatty():
        _print_rendered(answer, home)
    else:
        lists = [f"{title}\n" + "\n".join(lines) for title, lines in _appendices(answer, home) if lines]
        output.say("\n\n".join([answer.answer, *lists, summary(answer)]))


def summary(answer: Answer) -> str:
    parts = [f"Run {answer.run_id}", answer.status]
    if answer.figures:
        parts.append(f"{sum(figure.traced for figure in answer.figures)} of {len(answer.figures)} figures traced")
    return " · ".join([*parts, spending(answer.usage)])


def spending(usage: Usage) -> str:
    cost = "cost unknown" if usage.cost_usd is None else f"${usage.cost_usd:.{4 if 0 < usage.cost_usd < 1 else 2}f}"
    tokens = f"{usage.input_tokens:,} tokens in, {usage.output_tokens:,} out"
    return f"{counted(usage.model_calls, 'model call')} · {tokens} · {cost} · {usage.seconds:.1f} s"


def _print_rendered(answer: Answer, home: Path) -> None:
    from markdown_it import MarkdownIt
    from rich.markdown import Markdown
    from rich.padding import Padding

    body = Markdown("", hyperlinks=False)  # so that a link shows where it leads
    # rich's own parser reads HTML and then drops it, and with it any words between angle brackets.
    body.parsed = MarkdownIt("commonmark", {"html": False}).enable("table").parse(printable(answer.answer))
    console = output.console(sys.stdout)
    console.print(Padding(body, (1, 0, 0, 0), expand=False))
    for title, lines in _appendices(answer, home):
        if lines:
            console.print(f"\n{title}", style="bold yellow" if title == "Gaps" else "bold")
            console.print("\n".join(lines), soft_wrap=True)
    console.print(f"\n{printable(summary(answer))}", style="dim", soft_wrap=True)


def _appendices(answer: Answer, home: Path) -> list[tuple[str, list[str]]]:
    folder = home / "runs" / answer.run_id
    lists = {
        "Gaps": answer.gaps,
        "Review": _review(answer),
        "Sources": [f"{source.table}: {source}" for source in answer.sources],
        "Files": answer.files or [str(folder / chart.path) for chart in answer.charts],
    }
    bulleted = [(title, [f"- {one_line(line)}" for line in lines]) for title, lines in lists.items()]
    return [("Questions", list(_branches(answer.tree, None))), *bulleted]


def _review(answer: Answer) -> list[str]:
    if not (review := answer.review):
        return []
    verdict = f"{'Approved' if review.approved else 'Not approved'} after {counted(review.rounds, 'round')}"
    scores = ", ".join(f"{name} {score}/5" for name, score in review.scores.items())
    return [": ".join(filter(None, [verdict, scores])), *(f"Open objection: {text}" for text in review.objections)]


def _branches(tree: list[TreeNode], parent: int | None, indent: str = "") -> Iterator[str]:
    children = [node for node in tree if node.parent == parent]
    for node in children:
        fork, stem = ("", "") if parent is None else ("└─ ", "   ") if node is children[-1] else ("├─ ", "│  ")
        yield f"{indent}{fork}{one_line(node.question)} ({counted(len(node.context), 'finding')})"
        if node.answer and parent is not None:  # the root's answer is the answer itself
            bar = "│ " if any(other.parent == node.id for other in tree) else "  "
            yield f"{indent}{stem}{bar}{one_line(node.answer, 160)}"
        yield from _branches(tree, node.id, indent + stem)
