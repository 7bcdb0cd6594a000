"""The review loop: approve a draft, send objections back to its writer, or order more data."""

from collections.abc import Awaitable, Callable
from typing import Protocol

from copilot import events
from copilot.agents.reviewer import Assessment, assess
from copilot.answer import Review
from copilot.check.shown import Shown
from copilot.errors import BudgetSpent, ModelError
from copilot.runtime.run import Run


class Termination(Protocol):
    """Says after each round whether the review ends. It cannot approve, and `review_rounds` always caps it."""

    def __call__(self, review: Review, /) -> bool: ...


def until_approved(review: Review) -> bool:
    return review.approved


async def conduct(
    run: Run,
    draft: str,
    *,
    shown: Callable[[], Shown],
    rewrite: Callable[[str, list[str]], Awaitable[str]],
    gather: Callable[[list[str]], Awaitable[None]] | None = None,
    stop: Termination | None = None,
    question: str = "",
) -> tuple[str, Review]:
    """The best draft as its writer wrote it, and its review. Each round sees one draft and its objections only.

    `question` is what the draft must answer, where that is not the run's own: a report's is only a company's name.
    """
    stop = stop or run.services.termination or until_approved
    rounds: list[Assessment] = []
    evidence: list[int] = []  # how many findings each draft was written from
    ordered: set[str] = set()
    while True:
        run.emit(events.Stage(name="reviewing"))
        known = shown()
        latest = await assess(run, draft, known, question)
        rounds.append(latest)
        evidence.append(len(known.findings))
        failure = latest.failure
        reported = _review(latest, len(rounds), failure)
        run.emit(events.Reviewed(review=reported))
        if failure or stop(reported) or len(rounds) >= run.settings.review_rounds:
            break
        try:
            questions = [asked for asked in latest.data_requests if asked not in ordered]
            if gather and questions:
                ordered.update(questions)
                await gather(questions)
            draft = await rewrite(draft, latest.objections or [latest.weakest])
        except (BudgetSpent, ModelError) as error:
            failure = str(error)
            break
        repeated = any(draft.split() == earlier.draft.split() for earlier in rounds)
        if not draft.strip() or (repeated and len(shown().findings) == len(known.findings)):
            break
    # A rewrite must earn its place, by a better review or by new data: a weak model's rewrites drift.
    best, _ = max(zip(rounds, evidence, strict=True), key=lambda pair: (_merit(pair[0]), pair[1]))
    review = _review(best, len(rounds), failure)
    if review != reported:
        run.emit(events.Reviewed(review=review))
    return best.draft, review


def _merit(assessment: Assessment) -> tuple[bool, int, int]:
    return assessment.approved, -len(assessment.faults), sum(assessment.scores.values())


def _review(assessment: Assessment, rounds: int, failure: str) -> Review:
    cut_short = [f"The review was cut short: {failure}"] if failure and not assessment.approved else []
    return Review(
        rounds=rounds,
        approved=assessment.approved,
        scores=assessment.scores,
        objections=assessment.objections + cut_short,
    )
