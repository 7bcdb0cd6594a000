"""Self-direction: once the subtasks have ended, more may be added, within the budget."""

from collections.abc import Sequence

from copilot.agents.planner import reconsider
from copilot.agents.run import Run
from copilot.agents.subtask import keywords_of, need_of
from copilot.errors import BudgetSpent, ModelError
from copilot.evidence.analysis import drivers_of
from copilot.evidence.findings import Finding
from copilot.evidence.vocabulary import measures
from copilot.workflows.conclude import gaps_of
from copilot.workflows.graph import Graph

SHARP = 0.4  # a fall this deep is worth explaining unasked


async def direct(run: Run, graph: Graph, question: str) -> None:
    if any(outcome.interrupted for outcome in run.outcomes.values()):
        return
    need = need_of(run, question, run.companies)
    if not any(subtask.reason for subtask in run.subtasks.values()):
        _follow_hypotheses(run, graph, asked_why="why" in need.cues)
        await graph.finish()
    profile = (await run.services.models.planner()).profile
    for _ in range(profile.replans):
        # A plain question that has been answered is not worth another call.
        if not gaps_of(run) and not (need.is_analysis or "why" in need.cues or len(need.unexplained) > 3):
            return
        try:
            additions = (await reconsider(run, question))[: 2 * profile.max_subtasks - len(run.subtasks)]
        except (BudgetSpent, ModelError):
            return
        for added in additions:
            failed = run.outcomes.get(added.replaces or 0)
            replaces = failed.subtask if failed and failed.gaps else None
            graph.add(
                added.question,
                keywords=added.keywords,
                reason=added.reason or "added by the planner",
                depends_on=run.subtasks[replaces].depends_on if replaces else [],
                replaces=replaces,
                optional=replaces is None,
            )
        if not additions:
            return
        await graph.finish()


def _follow_hypotheses(run: Run, graph: Graph, *, asked_why: bool) -> None:
    """A measure that fell sharply, or whose change was asked about, points to the measures that drive it."""
    known = {(finding.entity, finding.measure) for finding in run.findings if finding.change}
    changes = [(number, f) for number, outcome in sorted(run.outcomes.items()) for f in outcome.findings if f.change]
    notable = [(n, f) for n, f in changes if f.key and f.unit != "money" and (asked_why or _fell_sharply(f))]
    for number, finding in notable[:2]:
        measure = measures().get(finding.measure)
        drivers = [d.label for d in (drivers_of(measure) if measure else []) if (finding.entity, d.name) not in known]
        if drivers and finding.entity.symbol in {company.symbol for company in run.companies}:
            graph.add(
                f"How did {finding.entity.symbol}'s {' and '.join(drivers)} change {finding.period.label}?",
                keywords=drivers,
                reason=_reason(finding, drivers),
                parent=number,
                optional=True,
            )


def _fell_sharply(change: Finding) -> bool:
    return change.unit == "fraction" and float(change.value) < -SHARP


def _reason(finding: Finding, drivers: list[str]) -> str:
    return f"{finding.label} {'fell' if float(finding.value) < 0 else 'rose'}: look at {' and '.join(drivers)}"


async def gather_more(run: Run, graph: Graph, questions: Sequence[str]) -> None:
    """The data that a reviewer ordered."""
    asked = {subtask.question.lower() for subtask in run.subtasks.values()}
    for question in [question for question in questions if question.strip() and question.lower() not in asked][:3]:
        keywords = keywords_of(need_of(run, question, run.companies))
        graph.add(question, keywords=keywords, reason="ordered by the reviewer", optional=True)
    await graph.finish()
