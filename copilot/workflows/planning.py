"""From a question to a checked plan, with its companies resolved once for every agent."""

import asyncio
import re
from contextlib import suppress
from dataclasses import dataclass, field

from copilot.agents import holdings, wording
from copilot.agents.companies import Named, directory, identify, merged
from copilot.agents.fidelity import faithful_plan
from copilot.agents.memory import Memory
from copilot.agents.planner import Plan, ordered, propose
from copilot.agents.run import Run
from copilot.agents.subtask import keywords_of, need_of
from copilot.events import CompaniesResolved, Stage
from copilot.evidence.vocabulary import datasets, inputs
from copilot.plan import Subtask
from tools_index.calls.quirks import in_order
from tools_index.spec import ToolError


@dataclass
class Planned:
    question: str  # as it stands alone, with what a follow-up left unsaid
    subtasks: list[Subtask] = field(default_factory=list)  # none: it needs no data
    query: str | None = None  # a question back to the user


async def plan(run: Run, memory: Memory | None) -> Planned:
    run.emit(Stage(name="planning"))
    question = memory.settled(run.question) if memory else run.question
    need_of(run, question, [])  # refuses an impossible date before any model is paid
    warming = asyncio.create_task(_warm_up(run, question))
    try:
        profile = (await run.services.models.planner()).profile
        context = [
            f"The user's table {table.info.provider}: {', '.join(table.columns[:20])}" for table in run.user_tables
        ]
        context += memory.history if memory else []
        proposal = await propose(run, question, [] if profile.loose_reading else context)
        await warming
    finally:
        warming.cancel()

    named = await _companies(run, question, proposal, trusted=not profile.loose_reading)
    if memory and named.doubts:
        name, candidates = next(iter(named.doubts.items()))
        memory.pending = (question, name, candidates)
        return Planned(question, query=f"Which “{name}” do you mean: {' or '.join(c.title for c in candidates)}?")
    run.companies, run.notes = merged([*run.companies, *named.companies]), named.assumptions
    run.emit(CompaniesResolved(companies=run.companies, notes=run.notes))

    asked = need_of(run, question, run.companies)
    concept = not (asked.entities or asked.when.points or "own" in asked.cues or run.settings.docs)
    if concept and wording.pattern("definition").search(question):
        return Planned(question)
    question = memory.completed(asked) if memory else question
    need = need_of(run, question, run.companies)
    wants_data = need.has_subject or need.entities or need.when.latest or named.unknown or run.user_tables
    if concept and not proposal.subtasks and not wants_data:
        return Planned(question)
    steps = ordered(proposal.subtasks, profile.max_subtasks)
    subtasks = faithful_plan(question, steps, run.companies, run.today, loose=profile.loose_reading)
    for subtask in subtasks:
        subtask.keywords = subtask.keywords or keywords_of(need_of(run, subtask.question, run.companies))
    return Planned(question, subtasks)


async def _companies(run: Run, question: str, proposal: Plan, *, trusted: bool) -> Named:
    """Names are looked up only where the question is about companies, since many places and ideas are also names."""
    if run.user_tables and holdings.settles(run, question):
        return Named()
    proposed = {company.name: company.ticker for company in proposal.companies}
    need = need_of(run, question, [])
    is_concept = wording.pattern("definition").search(question) and not proposed
    suggested = need.hints or (not need.has_subject and _has_ticker(question))
    if is_concept or not (proposed or need.of_company or run.companies or suggested):
        return Named()
    named = await identify(run, question, proposed)
    implied = [name for name in proposed if name.lower() not in question.lower()]
    if (
        implied
        and not named.unknown
        and (trusted or ((need.of_company or need.hints) and not (named.companies or run.companies)))
    ):
        # A company that the question only describes: the model names it, and the list of companies confirms it.
        found = await identify(run, ", ".join(f"{name}'s" for name in implied), proposed)
        listed = [company for company in found.companies if company.name != company.symbol]
        named.implied = [company for company in listed if company not in [*run.companies, *named.companies]]
        named.companies = merged([*named.companies, *listed])
    return named


def _has_ticker(question: str) -> bool:
    return any(word not in wording.words("abbreviations") for word in re.findall(r"\b[A-Z]{1,6}\b", question))


async def _warm_up(run: Run, question: str) -> None:
    """While the planner thinks: the index, the embedder, the list of companies and the likely providers' workers."""
    need = need_of(run, question, [])
    if not (need.has_subject or need.unexplained) or wording.pattern("definition").search(question):
        return
    index, executor = await run.services.index(), await run.services.executor()
    parts = [part for m in need.measures for formula in m.formulas for part in inputs(formula).values()]
    tools = [datasets()[name].tool for measure in [*need.measures, *parts] for name in measure.at]
    if tool := next((tool for tool in tools if tool in index), None):
        executor.warm([provider.name for provider in in_order(tool, list(index.usable(index.get(tool))))[:1]])
    searching = asyncio.to_thread(index.rank, ["price"], 1)
    with suppress(ToolError):
        await asyncio.gather(searching, *([directory(run)] if need.of_company else []))
