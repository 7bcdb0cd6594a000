"""A question: plan, solve, write, check."""

from collections.abc import Sequence

from copilot.agents.memory import Memory
from copilot.agents.run import Run
from copilot.agents.subtask import need_of, solve
from copilot.agents.writer import explain, write
from copilot.answer import Answer
from copilot.events import Stage
from copilot.evidence.findings import Finding
from copilot.workflows.conclude import conclude, gaps_of, notes_of, open_outcomes, verdicts_of
from copilot.workflows.direction import direct, gather_more
from copilot.workflows.graph import Graph
from copilot.workflows.planning import Planned, plan

FROM_KNOWLEDGE = "This comes from the model's general knowledge, not from data."


async def ask(run: Run, memory: Memory | None = None) -> Answer:
    planned = Planned(run.question, list(run.subtasks.values())) if run.subtasks else await plan(run, memory)
    if planned.query:
        return conclude(run, planned.query, status="unanswered", gaps=[planned.query], clarification=True)
    if not planned.subtasks:
        run.emit(Stage(name="writing"))
        return conclude(run, await explain(run, planned.question), notes=[FROM_KNOWLEDGE], status="answered")

    run.emit(Stage(name="solving"))
    graph = Graph(run, solve)
    if not run.subtasks:
        graph.extend(planned.subtasks)
    await graph.finish()
    await direct(run, graph, planned.question)

    answer = await _written(run, graph, planned.question, memory or Memory())
    if memory:
        memory.keep(run, need_of(run, planned.question, run.companies), answer)
    return answer


async def _written(run: Run, graph: Graph, question: str, memory: Memory) -> Answer:
    if not run.findings:
        # With nothing found, no model is asked to write: it could only invent.
        verdicts, notes = verdicts_of(run), notes_of(run, [])
        if not gaps_of(run):
            return conclude(run, verdicts, notes=notes, status="answered" if verdicts else "unanswered")
        return conclude(run, verdicts, notes=["I could not answer this.", gaps_of(run)[0], *notes])

    def findings() -> list[Finding]:
        return [*_weighed(run), *(finding.model_copy(update={"key": False}) for finding in memory.findings)]

    async def draft(earlier: str = "", objections: Sequence[str] = ()) -> str:
        run.emit(Stage(name="writing"))
        left, context = await _left_to_write(run, question)
        return await write(run, left, findings(), context=context, draft=earlier, objections=objections)

    text, review = await draft(), None
    if run.settings.review:
        from copilot.agents.conductor import conduct

        text, review = await conduct(
            run, text, findings=findings, rewrite=draft, gather=lambda questions: gather_more(run, graph, questions)
        )
    text = (
        " ".join(filter(None, [verdicts_of(run), text]))
        if text[:1].isalnum()
        else f"{verdicts_of(run)}\n\n{text}".strip()
    )
    charts = [chart for outcome in run.outcomes.values() for chart in outcome.charts]
    text += "".join(f"\n\n![{chart.title}]({chart.path})" for chart in charts)
    return conclude(run, text, findings=findings(), notes=notes_of(run, run.findings), review=review)


async def _left_to_write(run: Run, question: str) -> tuple[str, list[str]]:
    """The question for the writer, and what it must know, where code's verdicts open the answer."""
    if not (verdicts := verdicts_of(run)):
        return question, []
    if not (await run.services.models.worker()).profile.drop_untraced:
        return question, [f"Your text follows these words, so do not repeat them: {verdicts}"]
    # Asked for peers that its facts do not list, a small model invents some.
    steps = [run.subtasks[outcome.subtask].question for outcome in open_outcomes(run) if not outcome.verdicts]
    return " ".join(steps) or question, []


def _weighed(run: Run) -> list[Finding]:
    """Of a side line the answer must state the changes and where they led, but not where they began."""
    asked = {f.source.model_dump_json() for o in open_outcomes(run) for f in o.findings if f.key}
    began = {(f.entity, f.measure, f.period.start) for f in run.findings if f.change}
    return [
        f.model_copy(update={"key": False})
        if not f.change and (f.entity, f.measure, f.period.end) in began and f.source.model_dump_json() not in asked
        else f
        for f in run.findings
    ]
