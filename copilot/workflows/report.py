"""A memo on a company: the master directs, the specialists' lines run at once, and the analyst's view is reviewed."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from copilot.agents import analyst
from copilot.agents.conductor import conduct, until_approved
from copilot.agents.master import Directions, direct
from copilot.answer import Answer, Review
from copilot.check.prose import Prose
from copilot.check.shown import Shown, Shows
from copilot.errors import BadReply, BudgetSpent, ModelError
from copilot.events import Notice, Stage
from copilot.evidence.findings import Finding
from copilot.evidence.sources import Passage
from copilot.plan import Assumption
from copilot.runtime.run import Run
from copilot.workflows.conclude import conclude
from copilot.workflows.memo.desks import Section, plans
from copilot.workflows.memo.options import read_options
from copilot.workflows.memo.pages import BY_RULE, View, memo
from copilot.workflows.memo.team import Team
from copilot.workflows.memo.valuing import Valuation

MOST_CALLS, MOST_OF_A_SMALL_MODEL = 12, 4  # beside those for the user's own specialists and files
A_ROUND = 2  # calls: a rewrite and its review
AN_ORDER = 5  # the most that planning the reviewer's questions can take


async def report(run: Run, **arguments: Any) -> Answer:
    options = read_options(**arguments)
    run.emit(Stage(name="planning"))
    team = await Team.for_company(run, options)
    office, valuation = team.office, Valuation(team.office, team.method, team.who)
    team.assign_briefing()
    valuation.look_back(options.assumed)
    await office.work()

    directions = await _directions(team, valuation)
    valuation.choose(directions.assumptions, options.assumed)
    valuation.assign()
    await team.assign_rest(directions)
    await office.work()
    await team.reassign()
    await team.call_in_own()
    for section in office.sections.values():
        await office.gather(section)
    view = View(valuation)
    found = (finding for section in office.sections.values() if not section.optional for finding in section.findings)
    if not view.price and not any(finding.entity.symbol == team.company.symbol for finding in found):
        return conclude(run, Prose(), gaps=[f"No data on {team.company.title} could be had."])

    written, review = await _written(team, view)
    notes, gaps = valuation.remarks
    notes = [*[BY_RULE] * ("rule" in valuation.chosen_by.values()), *run.notes, *notes, *office.notes]
    text = memo(team.company, view, office.sections, written, notes)
    run.notes = []  # they stand in the memo's own list
    items = [*view.findings, *filter(None, [view.table]), *(i for s in office.sections.values() for i in s.items)]
    assumptions = [
        Assumption(name=name, value=number, origin="user" if valuation.chosen_by[name] == "you" else "model")
        for name, number in valuation.numbers.items()
    ]
    extras: dict[str, Any] = {"worksheet": office.solver.text, "assumptions": assumptions, "review": review}
    return conclude(run, text, Shown(items), gaps=[*gaps, *office.gaps], **extras)


async def _directions(team: Team, valuation: Valuation) -> Directions:
    run, office = team.run, team.office
    valuation.choose({}, team.options.assumed)
    for section in office.sections.values():
        await office.gather(section, drawn=False)
    # The master does not see the price, which would draw its assumptions toward it.
    past = list(View(valuation).past.values())
    business, statements = (office.sections[name].findings for name in ("business", "statements"))
    if not (past or statements):
        return Directions()
    facts = [line for part in (business, past, _newest(statements)) for line in Shown(part).lines(60, named=False)]
    rules = team.method.rules
    starts = {name: (rules[name.rpartition("_")[2]].words, number) for name, number in valuation.numbers.items()}
    try:
        return await direct(run, team.company, facts, {} if team.kind else plans().analyses, starts)
    except (BadReply, BudgetSpent, ModelError):
        run.emit(Notice(text="The master gave no usable directions, so the specialists do their standard tasks."))
        return Directions()


def _newest(findings: Sequence[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: str(finding.period.end or "9"), reverse=True)


def _is_quote(finding: Finding) -> bool:
    return isinstance(finding.source, Passage)


def _for_the_analyst(
    view: View, sections: Sequence[Section], quotes: list[str], most: int, *, capable: bool
) -> list[Shows]:
    """The valuation whole, and of each section as many of the newest findings as there is room for."""
    said = [sentence for sentence in (view.position, view.assumed * capable, *quotes * capable) if sentence]
    if not capable:
        growth = [group.get("growth") for group in (view.implied, view.past)]
        own = [*filter(None, [view.price, view.values.get("base"), *growth])]
        changes = [finding for section in sections for finding in section.findings if finding.change]
        return [*said, *own, *changes[:6]]
    own = [*view.findings, *(view.table.findings if view.table else [])]
    queues = [_newest([each for each in section.findings if not _is_quote(each)]) for section in sections]
    in_turn = [queue[place] for place in range(most) for queue in queues if place < len(queue)]
    return [*said, *own, *in_turn[: max(most - len(own), len(queues))]]


async def _written(team: Team, view: View) -> tuple[dict[str, Prose], Review | None]:
    run, office = team.run, team.office
    try:
        profile = (await run.services.models.worker()).profile
        # Code prints the quotations. Given as results, they would hold each sentence of opinion to a citation.
        quoted = [each for name in ("business", "risks") for each in office.sections[name].findings if _is_quote(each)]
        quotes = [f"Its filing says: “{each.value}”" for each in quoted]
        items = _for_the_analyst(
            view, [*office.sections.values()], quotes, profile.findings_shown, capable=profile.refers
        )
        shown = Shown(items, view.assumed, run.companies)

        async def draft(earlier: str = "", objections: Sequence[str] = ()) -> str:
            run.emit(Stage(name="writing"))
            return await analyst.draft(run, team.company, shown, earlier, objections)

        text = await draft()
    except (BudgetSpent, ModelError) as error:
        run.gaps.append(f"The memo has no written view: {error}")
        run.interrupted = True
        return {}, None

    def calls_left() -> int:
        most = MOST_CALLS if profile.refers else MOST_OF_A_SMALL_MODEL
        return most + team.own_calls - run.budget.usage.model_calls

    def stop(review: Review) -> bool:
        return (run.services.termination or until_approved)(review) or calls_left() < A_ROUND

    async def gather(questions: list[str]) -> None:
        nonlocal shown
        if calls_left() >= AN_ORDER + A_ROUND:
            with suppress(BadReply):
                more = await team.order(questions)
                # What was shown keeps its names, so that an earlier draft still means the same.
                shown = Shown(
                    [*shown.items, *(each for each in more[:20] if not _is_quote(each))], shown.question, run.companies
                )

    review = None
    if run.settings.review is not False and calls_left() > 0:
        given = " ".join(item for item in shown.items if isinstance(item, str))
        asked = f"Is the share price of {team.company.title} demanding? An opinion is wanted. Take as given: {given}"
        text, review = await conduct(
            run, text, shown=lambda: shown, rewrite=draft, gather=gather, stop=stop, question=asked
        )
    return analyst.paragraphs(text, shown), review
