"""One run from start to end: its events go to the store and to whoever listens."""

import asyncio
import importlib
import logging
import secrets
from collections.abc import AsyncGenerator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from copilot import events, privacy
from copilot.answer import Answer, Workflow
from copilot.check.prose import Prose
from copilot.errors import BudgetSpent, CopilotError, UsageError, cuts_short
from copilot.models import Budget, Usage
from copilot.runs.store import SavedRun, Store
from copilot.runtime.run import Run
from copilot.runtime.services import Services
from copilot.settings import BUDGET_OPTIONS, FREE_OPTIONS, SERVICE_OPTIONS, Settings
from copilot.workflows.conclude import conclude
from tools_index.spec import ToolError

MAX_QUESTION = 2000  # characters
SILENCE = 10.0  # seconds without an event, after which listeners are told what the run waits for
TURNS = 3  # of a conversation, that the planner sees

log = logging.getLogger(__name__)


@dataclass
class Job:
    workflow: Workflow
    question: str
    settings: Settings
    arguments: dict[str, Any] = field(default_factory=dict)  # for the workflow; stored with the run
    context: dict[str, Any] = field(default_factory=dict)  # for the workflow; not stored
    resumed: SavedRun | None = None
    shared_budget: Budget | None = None


def checked_question(question: str) -> str:
    question = question.encode(errors="replace").decode().replace("\0", "").replace("\xa0", " ").strip()
    if not any(character.isalnum() for character in question):
        raise UsageError("The question is empty. Ask one in plain words.")
    if len(question) > MAX_QUESTION:
        raise UsageError(
            f"The question has {len(question):,} characters; the limit is {MAX_QUESTION:,}. "
            "Shorten it, and give long material with --docs or --data."
        )
    return question


def shaping_options(settings: Settings) -> dict[str, Any]:
    options = settings.model_dump(mode="json", exclude=FREE_OPTIONS | SERVICE_OPTIONS)
    if settings.base_url:
        # A URL can carry a key as its password or in its query.
        scheme, _, rest = settings.base_url.partition("://")
        options["base_url"] = f"{scheme}://{rest.partition('?')[0].rpartition('@')[2]}"
    return options


async def stream(services: Services, job: Job) -> AsyncGenerator[events.Event]:
    """Ends with RunFinished, also where the run fails. Closing it early stops the run, which can be resumed."""
    earlier = await asyncio.to_thread(_conversation, job) if job.arguments.get("follows") else []
    if earlier:  # a conversation keeps its files, unless the caller names others or none
        had, chosen = earlier[-1].started.options, job.settings.model_fields_set
        job.settings = job.settings.changed(**{name: had[name] for name in {"data", "docs"} - chosen if had.get(name)})
    models = None if job.workflow == "calc" and not _may_ask_a_model(job) else services.models
    job.settings = await privacy.admit(job.settings, models, earlier[-1].started.options if earlier else None)
    job.context |= {"earlier": [saved.answer for saved in earlier if saved.answer]} if earlier else {}
    started, settings, store = _start(job), job.settings, Store(job.settings.home)
    queue: asyncio.Queue[events.Event | None] = asyncio.Queue()
    loop = asyncio.get_running_loop()

    def emit(event: events.Event) -> None:
        for delivered in [*recorder.record(event, run.tables), event]:
            queue.put_nowait(delivered)

    def notice(text: str) -> None:
        loop.call_soon_threadsafe(emit, events.Notice(text=text))

    timeout = settings.timeout or services.models.default_timeout
    budget = Budget(settings.max_cost, settings.max_tokens, timeout, parent=job.shared_budget, spent=_spent(job))
    run = Run(started, settings, services, budget, emit)
    with store.recording(started) as recorder:
        queue.put_nowait(started)
        if job.resumed:
            run.restore(job.resumed.events, job.resumed.tables)
        services.listeners.append(notice)
        task = asyncio.create_task(_work(run, job))
        task.add_done_callback(lambda _: queue.put_nowait(None))
        try:
            silent = 0.0
            while True:
                try:
                    async with asyncio.timeout(SILENCE):
                        event, silent = await queue.get(), 0.0
                except TimeoutError:
                    silent += SILENCE
                    event = events.Waiting(what=[*dict.fromkeys(run.awaited)], seconds=silent)
                if not event:
                    break
                yield event
            task.result()
        finally:
            services.listeners.remove(notice)
            task.cancel()
            await asyncio.gather(task, return_exceptions=True)


def _conversation(job: Job) -> list[SavedRun]:
    """The run that the job follows, after the few before it."""
    store, runs, follows = Store(job.settings.home), list[SavedRun](), job.arguments["follows"]
    runs.append(store.load(follows))
    job.arguments["follows"] = runs[0].started.run_id  # it may have been `last`, or the beginning of an id
    with suppress(CopilotError):  # an earlier turn may have been pruned
        while len(runs) < TURNS and (follows := runs[0].started.arguments.get("follows")):
            runs.insert(0, store.load(follows))
    return runs


def _may_ask_a_model(job: Job) -> bool:
    """Whether a worksheet may need a subtask agent."""
    from copilot.worksheet.lint import checked, needs_an_agent

    return job.settings.agents == "always" or needs_an_agent(checked(job.question))


def _start(job: Job) -> events.RunStarted:
    if job.resumed:
        return job.resumed.started
    now = datetime.now(UTC)
    return events.RunStarted(
        run_id=f"{now:%Y%m%d-%H%M%S}-{secrets.token_hex(4)}",
        workflow=job.workflow,
        question=job.question,
        today=job.settings.today,
        started_at=now,
        options=shaping_options(job.settings),
        arguments=job.arguments,
        budget=job.settings.model_dump(mode="json", include=BUDGET_OPTIONS, exclude_unset=True),
    )


def _spent(job: Job) -> Usage | None:
    if not job.resumed:
        return None
    exchanges = [event.exchange for event in job.resumed.events if isinstance(event, events.ModelReplied)]
    costs = [exchange.cost_usd for exchange in exchanges]
    return Usage(
        model_calls=len(exchanges),
        input_tokens=sum(exchange.input_tokens for exchange in exchanges),
        output_tokens=sum(exchange.output_tokens for exchange in exchanges),
        cost_usd=None if None in costs else sum(filter(None, costs)),
    )


async def _work(run: Run, job: Job) -> None:
    try:
        await _read_material(run)
        workflow = getattr(importlib.import_module(f"copilot.workflows.{job.workflow}"), job.workflow)
        answer: Answer = await workflow(run, **job.arguments, **job.context)
        if (out := job.arguments.get("out")) and answer.status != "unanswered":
            from copilot.runs.export.folder import write_folder

            answer.files = await asyncio.to_thread(
                write_folder, answer, run.tables, run.folder, Path(out), run.settings
            )
    except BudgetSpent as error:
        answer = conclude(run, Prose(), gaps=[str(error)], interrupted=True)
    except (CopilotError, ToolError) as error:
        run.interrupted |= cuts_short(error)
        answer = _broken(run, str(error))
    except Exception as error:
        log.debug("the run broke off", exc_info=True)
        answer = _broken(run, f"Internal error ({type(error).__name__}: {error}). --verbose shows where.")
    run.emit(events.RunFinished(answer=answer))


async def _read_material(run: Run) -> None:
    if run.settings.data:
        from copilot.material.tables import read_files

        for table in await asyncio.to_thread(read_files, run.settings.data):
            run.keep(table.rows, "data", table.file, arguments={"name": table.name}, notes=list(table.notes))


def _broken(run: Run, cause: str) -> Answer:
    return conclude(run, Prose(), gaps=[cause], error=cause)
