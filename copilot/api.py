"""The Python API. Every front end is built on it."""

from __future__ import annotations

import weakref
from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import aclosing
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from copilot import engine
from copilot.answer import Answer, Workflow
from copilot.errors import UsageError
from copilot.events import Event, RunFinished
from copilot.models import Budget
from copilot.runs.store import Store
from copilot.runtime.blocking import wait
from copilot.runtime.services import Gate, Services
from copilot.settings import PER_RUN, load_settings, stored_options

if TYPE_CHECKING:
    from copilot.saved import Sheets, Watches


ARGUMENTS = {
    "ask": {"follows"},
    "calc": {"set", "follows", "assumed"},
    "report": {"out", "period", "benchmark", "peers", "roles", "set"},
    "research": {"max_questions", "length"},
}


def _as_html(answer: Answer) -> str:
    from copilot.runs.export import html_fragment

    return html_fragment(answer, answer._tables, answer._folder)


Answer.as_html = _as_html


class Copilot:
    """Answers questions, writes reports and researches. Keyword arguments are named as the command's options are.

    `model` and `planner_model` also take a LangChain chat model, `extra_tools` typed functions or LangChain tools,
    and `termination` a rule for when a review ends. Nothing slow happens before the first question.
    """

    def __init__(
        self,
        *,
        model: Any = None,
        planner_model: Any = None,
        extra_tools: Sequence[Any] = (),
        termination: Any = None,
        _gate: Gate | None = None,
        _budget: Budget | None = None,
        **options: Any,
    ) -> None:
        chosen = {"model": model, "planner_model": planner_model}
        named = {role: choice for role, choice in chosen.items() if isinstance(choice, str)}
        objects = {role: choice for role, choice in chosen.items() if role not in named}
        self._settings = load_settings(**options, **named)
        self._budget = _budget
        self._services = Services(
            self._settings, **objects, extra_tools=extra_tools, termination=termination, gate=_gate
        )
        weakref.finalize(self, self._services.close)

    def stream(self, question: str, *, workflow: Workflow = "ask", **options: Any) -> AsyncGenerator[Event]:
        """The run's events as they happen; the last one holds the answer. For a report, `question` is the company."""
        return engine.stream(self._services, self._job(workflow, question, options))

    async def aask(self, question: str, **options: Any) -> Answer:
        return await answer_of(self.stream(question, **options))

    def ask(self, question: str, **options: Any) -> Answer:
        """A run that fails gives an unanswered Answer with its `error`. Only wrong usage raises."""
        return wait(self.aask(question, **options))

    def calc(self, worksheet: str, set: Mapping[str, Any] | None = None, **options: Any) -> Answer:
        """Runs a worksheet, with other values for the names in `set`. Known measures need no model."""
        return self.ask(worksheet, workflow="calc", set=set, **options)

    def report(self, company: str, out: str | Path | None = None, **options: Any) -> Answer:
        return self.ask(company, workflow="report", out=out, **options)

    def research(self, question: str, **options: Any) -> Answer:
        return self.ask(question, workflow="research", **options)

    @property
    def sheets(self) -> Sheets:
        from copilot.saved import Sheets

        return Sheets(self)

    @property
    def watches(self) -> Watches:
        from copilot.saved import Watches

        return Watches(self)

    def chat(self) -> Chat:
        return Chat(self)

    def close(self) -> None:
        """Stops the workers and the embedded model. Leaving a `with` block, or Python, does so too."""
        self._services.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _job(self, workflow: Workflow, question: str, options: dict[str, Any]) -> engine.Job:
        if workflow not in ARGUMENTS:
            raise UsageError(f"There is no workflow {workflow!r}; choose from {', '.join(ARGUMENTS)}.")
        given = {name: value for name, value in options.items() if value is not None}
        if unknown := given.keys() - PER_RUN - ARGUMENTS[workflow]:
            raise UsageError(f"{workflow} takes no option {', '.join(sorted(unknown))}.")
        arguments = {name: given.pop(name) for name in ARGUMENTS[workflow] & given.keys()}
        if workflow == "report":
            from copilot.workflows.memo.options import read_options

            read_options(**arguments)  # a wrong one is wrong usage, and no failed run
        settings = self._settings.changed(**given)
        if "out" in arguments:
            from copilot.runs.export.folder import checked_folder

            arguments["out"] = str(checked_folder(arguments["out"], settings))
        if workflow == "calc":
            question = _worksheet(question, arguments.pop("set", {}), settings.home)
        else:
            question = engine.checked_question(question)
        return engine.Job(workflow, question, settings, arguments, shared_budget=self._budget)


def _worksheet(text: str, values: Mapping[str, Any], home: Path) -> str:
    from copilot.worksheet.assumptions import with_values
    from copilot.worksheet.faults import Fault
    from copilot.worksheet.lint import checked
    from copilot.worksheet.own_measures import own_measures

    try:
        sheet = checked(text.encode(errors="replace").decode(), own_measures(home))
        return checked(with_values(sheet.text, values)).text
    except Fault as fault:
        raise UsageError(str(fault)) from None


class Chat:
    """A conversation: each question follows the last, whose worksheet the planner edits."""

    def __init__(self, copilot: Copilot) -> None:
        self._copilot = copilot
        self._last: str | None = None

    async def stream(self, question: str, **options: Any) -> AsyncGenerator[Event]:
        job = self._copilot._job("ask", question, {"follows": self._last} | options)
        job.context["chat"] = True
        async with aclosing(engine.stream(self._copilot._services, job)) as events:
            async for event in events:
                if isinstance(event, RunFinished) and not event.answer.error:
                    self._last = event.answer.run_id
                yield event

    async def aask(self, question: str, **options: Any) -> Answer:
        return await answer_of(self.stream(question, **options))

    def ask(self, question: str, **options: Any) -> Answer:
        return wait(self.aask(question, **options))


async def resume(run_id: str, **options: Any) -> AsyncGenerator[Event]:
    """Goes on with an interrupted run, under the options that it began with. A budget may be raised."""
    model = options.pop("model") if not isinstance(options.get("model", ""), str) else None
    given = {name: value for name, value in options.items() if value is not None}
    saved = Store(load_settings(home=given.get("home")).home).load(run_id)
    if saved.answer and not saved.answer.error and not saved.answer.interrupted:
        yield RunFinished(answer=saved.answer)
        return
    stored = stored_options(saved.started.options)
    if any(event.type == "table_kept" and event.table.tool == "data" for event in saved.events):
        # The run has its own copy of the files, which may have been moved or changed since.
        if stored_options(given).get("data") == stored.get("data"):
            given.pop("data", None)
        stored |= {"data": [], "private": True}
    with Copilot(**saved.started.budget | stored | given | ({"model": model} if model else {})) as copilot:
        now = engine.shaping_options(copilot._settings)
        if changed := [name for name, value in stored.items() if now.get(name) != value]:
            was = ", ".join(f"--{name.replace('_', '-')} was {stored[name]}" for name in changed)
            raise UsageError(f"This run began with other options ({was}). Resume it with those, or ask anew.")
        started = saved.started
        job = engine.Job(started.workflow, started.question, copilot._settings, started.arguments, resumed=saved)
        async with aclosing(engine.stream(copilot._services, job)) as events:
            async for event in events:
                yield event


async def answer_of(events: AsyncGenerator[Event]) -> Answer:
    async with aclosing(events):
        return [event.answer async for event in events if isinstance(event, RunFinished)][-1]
