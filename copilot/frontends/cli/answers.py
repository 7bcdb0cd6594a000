"""Following a run to its end, and printing its answer."""

from __future__ import annotations

import json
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
from copilot.models import Budget, Usage
from copilot.settings import Settings
from tools_index.home import home_folder


def follow(events: AsyncGenerator[Event], settings: Settings, as_json: bool) -> int:
    """Shows the run as it goes, then its answer. Gives the exit status."""
    run = Followed(events, settings)
    try:
        answer = stopping.run(run.to_the_end())
    except KeyboardInterrupt:
        output.note(run.stopped_note())
        if as_json:
            output.print_json(run.stopped_json())
        raise
    print_answer(answer, settings.home, as_json)
    return int(answer.status == "unanswered")


class Followed:
    def __init__(self, events: AsyncGenerator[Event], settings: Settings) -> None:
        self._events, self._settings = events, settings
        self._run_id = ""
        self._plan = Plan()
        self._spent = Budget()

    async def to_the_end(self) -> Answer:
        with watching(self._plan, self._settings.verbose) as show:
            async with aclosing(self._events):
                async for event in self._events:
                    self._plan.take(event)
                    show(event)
                    if isinstance(event, RunStarted):
                        self._run_id = event.run_id
                    elif isinstance(event, ModelReplied):
                        exchange = event.exchange
                        self._spent.charge(exchange.input_tokens, exchange.output_tokens, exchange.cost_usd)
                    elif isinstance(event, RunFinished):
                        answer = event.answer
        return answer

    def stopped_note(self) -> str:
        if not self._run_id:
            return "Stopped."
        home = self._settings.home
        where = "" if home == home_folder() else f" --home {shlex.quote(str(home))}"
        return f"Stopped. Finished work is saved. To go on: fincopilot runs resume {self._run_id}{where}"

    def stopped_json(self) -> dict[str, Any]:
        steps = self._plan.steps.values()
        subtasks = [step.subtask.model_dump() | {"tools": step.tools, "status": step.status} for step in steps]
        known = {"subtasks": subtasks, "usage": self._spent.usage.model_dump()}
        return output.no_answer(self.stopped_note(), self._run_id) | known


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


def answer_json(answer: Answer) -> dict[str, Any]:
    record: dict[str, Any] = json.loads(answer.model_dump_json())
    for figure in record["figures"]:
        if figure["finding"] in record["findings"]:
            del figure["finding"]
    return record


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
