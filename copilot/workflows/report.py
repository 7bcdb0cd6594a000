"""A company report: the master names specialists, they work at once, and their findings are compiled and reviewed."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from typing import Any

from copilot.agents.run import Run
from copilot.agents.subtask import solve
from copilot.answer import Answer
from copilot.errors import UsageError
from copilot.events import Stage
from copilot.evidence.sources import table_ids
from copilot.evidence.vocabulary import datasets
from copilot.plan import Outcome, Subtask
from copilot.reports import competitors, prices, reading, statements, valuation
from copilot.reports.desks import Task, desk_of
from copilot.reports.master import assemble
from copilot.reports.options import Options, read_options
from copilot.reports.sections import OTHER_TOOLS
from copilot.reports.wording import bullets, merged_notes
from copilot.reports.writing import findings_of, write_up
from copilot.workflows.conclude import conclude, notes_of
from copilot.workflows.direction import gather_more
from copilot.workflows.graph import Graph

WORKERS: dict[str, Callable[[Task], Awaitable[None]]] = {
    "business": reading.describe,
    "prices": prices.analyse_prices,
    "statements": statements.read_statements,
    "valuation": valuation.value,
    "competitors": competitors.compare,
    "news": reading.read_news,
    "material": reading.read_material,
    "risks": reading.read_risks,
}


async def report(
    run: Run,
    out: str | None = None,
    period: str = "1y",
    benchmark: str | None = None,
    peers: Sequence[str] = (),
    roles: Sequence[Mapping[str, Any]] = (),
) -> Answer:
    options = read_options(out, period, benchmark, peers, roles)
    graph = Graph(run, partial(_work, options), lambda subtask, outcome: _reassign(run, graph, subtask, outcome))
    if not run.subtasks:
        run.emit(Stage(name="planning"))
        await _check_tools(run, options)
        graph.extend(await assemble(run, options))
    run.emit(Stage(name="solving"))
    # A run may have been killed between a failure and its reassignment.
    for number, outcome in list(run.outcomes.items()):
        _reassign(run, graph, run.subtasks[number], outcome)
    await graph.finish()
    _hand_back_gaps(run)
    if not any(finding.measure != "industry" for finding in run.findings):
        return conclude(run, "", notes=[f"No data on {run.companies[0].title} could be had."], findings=[])

    text, review = await write_up(run, partial(gather_more, run, graph))
    findings = findings_of(run)
    notes = bullets(merged_notes(notes_of(run, findings)))
    answer = conclude(run, text + "\n\n## Notes" * bool(notes), findings=findings, notes=[notes], review=review)
    if options.out:
        # Late, because exports build on the workflows' results.
        from copilot.runs.export.folder import write_folder

        answer.files = await asyncio.to_thread(write_folder, answer, run.tables, run.folder, options.out, run.settings)
    return answer


async def _check_tools(run: Run, options: Options) -> None:
    for role in options.roles:
        index = await run.services.index()
        if unknown := [tool for tool in role.tools if tool not in index]:
            remedy = "Find its name with `fincopilot tools search`."
            raise UsageError(f"The specialist “{role.name}” is given {unknown[0]}, but there is no such tool. {remedy}")


async def _work(options: Options, run: Run, subtask: Subtask, earlier: list[Outcome]) -> Outcome:
    if (desk := desk_of(subtask)) is None:
        return await solve(run, subtask, earlier)
    outcome = Outcome(subtask=subtask.id)
    await WORKERS[desk.name](Task(run, subtask, options, outcome))
    if subtask.replaces and not outcome.findings and not (await run.services.models.worker()).profile.loose_reading:
        # Where code's second route fails too, a capable model may still know another tool.
        explored = await solve(run, subtask, earlier)
        explored.notes += [OTHER_TOOLS.format(role=subtask.role.lower())] * bool(explored.findings)
        explored.gaps += [] if explored.findings else outcome.gaps
        return explored
    outcome.tables = list(dict.fromkeys(name for finding in outcome.findings for name in table_ids(finding.source)))
    outcome.tools = list(dict.fromkeys(run.tables[name].info.tool for name in outcome.tables))
    return outcome


def _hand_back_gaps(run: Run) -> None:
    """Where a second try got part of the way, what it still lacks is the gap, and not the first try's failure."""
    for number, outcome in list(run.outcomes.items()):
        if (first := run.subtasks[number].replaces) and outcome.status == "partial":
            run.outcomes[first] = run.outcomes[first].model_copy(update={"gaps": outcome.gaps})


def _reassign(run: Run, graph: Graph, subtask: Subtask, outcome: Outcome) -> None:
    """Once, by another route. A specialist that the user has held to certain tools has no other."""
    settled = subtask.replaces or any(other.replaces == subtask.id for other in run.subtasks.values())
    if outcome.status != "failed" or outcome.interrupted or subtask.optional or subtask.only_tools or settled:
        return
    desk = desk_of(subtask)
    graph.add(
        subtask.question,
        keywords=subtask.keywords,
        role=subtask.role,
        avoid_tools=[datasets()[name].tool for name in desk.datasets] if desk else outcome.tools[:1],
        reason=f"reassigned to {desk.again if desk else 'other tools'}",
        parent=subtask.id,
        replaces=subtask.id,
    )
