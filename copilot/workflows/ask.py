"""A question: plan, solve, write, check."""

from collections.abc import Sequence

from copilot.agents.conductor import conduct
from copilot.agents.planner import Turn
from copilot.agents.writer import explain, write
from copilot.answer import Answer, Review
from copilot.check.claims import passages_of
from copilot.check.draft import check
from copilot.check.prose import Prose
from copilot.check.shown import Shown
from copilot.errors import BudgetSpent, ModelError
from copilot.events import Stage
from copilot.evidence.findings import Finding
from copilot.plan import Chart
from copilot.runtime.run import Run
from copilot.workflows.conclude import conclude, gaps_of
from copilot.workflows.planning import Planning, conversation
from copilot.workflows.showing import shown_of
from copilot.worksheet.assumptions import assumptions_of
from copilot.worksheet.present import Grid

FROM_KNOWLEDGE = "This comes from the model's general knowledge, not from data."


async def ask(run: Run, follows: str | None = None, earlier: Sequence[Answer] = (), chat: bool = False) -> Answer:
    """`earlier` are the answers of the conversation so far, of which `follows` names the last."""
    turns, pins = conversation(earlier)
    planning = Planning(run, run.question, turns, pins)
    await planning.settle()
    await planning.search_instead()
    solver = planning.solver
    if query := planning.query(may_ask=chat or bool(earlier)):
        return conclude(
            run, _plain(query), status="unanswered", gaps=[query], clarification=True, worksheet=solver.text
        )

    text, shown, review = await _written(run, planning, turns)
    results, notes = solver.results(), list[str]()
    if solver.remarks("explain"):
        run.emit(Stage(name="writing"))
        text.extend(
            _plain(await explain(run, " ".join([*(turn.question for turn in turns[-1:]), run.question]))), "\n\n"
        )
        notes.append(FROM_KNOWLEDGE)
    assumptions = assumptions_of(solver.work.sheet, planning.said)
    if chosen := [each for each in assumptions if each.origin == "model"]:
        notes.append(f"The model assumed {', '.join(map(str, chosen))}.")
    invented = [
        f"{finding.label} rests on the model's own numbers, and on no data." for finding in results.invented if chosen
    ]
    return conclude(
        run,
        text,
        shown,
        notes=[*results.remarks.notes, *notes],
        gaps=[*results.remarks.gaps, *await planning.gaps(), *invented],
        worksheet=solver.text,
        assumptions=assumptions,
        review=review,
    )


async def _written(run: Run, planning: Planning, turns: Sequence[Turn]) -> tuple[Prose, Shown, Review | None]:
    results = planning.solver.results()
    shown = await shown_of(run, results, f"{planning.said}\n{planning.solver.text}")
    if not shown.findings:
        return shown.in_own_words(), shown, None  # a writer could only invent
    profile = (await run.services.models.worker()).profile
    several = len(shown.findings) > 1 and profile.refers
    if not (results.is_open or several or run.settings.review):
        return shown.in_own_words(), shown, None

    async def draft(earlier: str = "", objections: Sequence[str] = ()) -> str:
        run.emit(Stage(name="writing"))
        before = [turn.question for turn in turns]
        return await write(
            run, run.question, shown, gaps=gaps_of(run), earlier=before, draft=earlier, objections=objections
        )

    async def gather(questions: list[str]) -> None:
        nonlocal shown
        await planning.add(questions, "ordered by the reviewer")
        more = await shown_of(run, planning.solver.results(), shown.question)
        # What was shown keeps its names, so that an earlier draft still means the same.
        shown = Shown(
            [*shown.items, *(item for item in more.items if item not in shown.items)], shown.question, run.companies
        )

    try:
        text, review = await draft(), None
    except (BudgetSpent, ModelError) as error:
        run.gaps.append(f"The results are given without an analysis: {error}")
        run.interrupted = True
        return shown.in_own_words(), shown, None
    if run.settings.review:
        text, review = await conduct(run, text, shown=lambda: shown, rewrite=draft, gather=gather)
    if passages_of(shown) and not check(text, shown, drop=profile.drop_untraced).used:
        run.gaps.append("No answer could be written from the passages that were found, so they are only quoted.")
    return finished(text, shown, drop=profile.drop_untraced, is_open=results.is_open), shown, review


def finished(draft: str, shown: Shown, *, drop: bool, is_open: bool) -> Prose:
    """The checked draft, then the tables and charts that the worksheet ordered. Code's words stand in for a bad one."""
    checked = check(draft, shown, drop=drop)
    used = set(map(id, checked.used))
    asked = [item for item in shown.items if isinstance(item, Finding) and item.key]
    if not checked.used or (not is_open and not checked.untraced and any(id(item) not in used for item in asked)):
        return shown.in_own_words()
    left = [item for item in shown.items if isinstance(item, Grid | Chart) and id(item) not in used]
    left = [item for item in left if isinstance(item, Chart) or any(id(cell) not in used for cell in item.findings)]
    checked.prose.extend(shown.in_own_words(left), "\n\n")
    return checked.prose


def _plain(words: str) -> Prose:
    """A model's words that rest on no data. Any amount in them is marked."""
    return check(words, Shown([])).prose
