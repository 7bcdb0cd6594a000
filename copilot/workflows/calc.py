"""A worksheet that the user wrote: no planner and no writer."""

from collections.abc import Sequence

from copilot.answer import Answer
from copilot.runtime.run import Run
from copilot.workflows.conclude import conclude
from copilot.workflows.showing import shown_of
from copilot.workflows.solving import Solver
from copilot.worksheet.assumptions import assumptions_of
from copilot.worksheet.faults import UnknownName
from copilot.worksheet.lint import checked, pins_of


async def calc(
    run: Run, follows: str | None = None, earlier: Sequence[Answer] = (), assumed: Sequence[str] = ()
) -> Answer:
    """With `follows` it is a turn of a conversation. The worksheet is whole, so nothing is taken from `earlier`.

    `assumed` names the assumptions that a model chose, where the worksheet was saved from a question.
    """
    sheet = checked(run.question)
    solver = Solver(run, pins_of(checked(run.pins)) if run.pins else ())
    await solver.solve(sheet)
    results = solver.results()
    shown = await shown_of(run, results, sheet.text)
    faults = [str(fault) for fault in solver.faults.values() if not isinstance(fault.cause, UnknownName)]
    assumptions = [
        each.model_copy(update={"origin": "model"}) if each.name in assumed else each
        for each in assumptions_of(sheet, None)
    ]
    chosen = ", ".join(str(each) for each in assumptions if each.origin == "model")
    return conclude(
        run,
        shown.in_own_words(),
        shown,
        notes=[*results.remarks.notes, *[f"The model assumed {chosen}."] * bool(chosen)],
        gaps=[*results.remarks.gaps, *solver.remarks("decline")],
        worksheet=solver.text,
        assumptions=assumptions,
        error=faults[0] if faults and not shown.items else None,
    )
