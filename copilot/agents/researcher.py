"""The two roles of research: one proposes further questions, and one argues the answer."""

from collections.abc import Sequence

from pydantic import BaseModel, Field

from copilot.agents.prompts import fitting, render
from copilot.check.draft import check
from copilot.check.shown import Shown
from copilot.models import Request
from copilot.runtime.run import Run

MOST_PROPOSED = 3
MOST_POINTS = 12
TOKENS_A_WORD = 2
HEADINGS = ("**For**", "**Against**")


class Proposal(BaseModel):
    questions: list[str] = Field(max_length=MOST_PROPOSED)


class Argument(BaseModel):
    conclusion: str
    supporting: list[str] = Field(max_length=MOST_POINTS)
    opposing: list[str] = Field(max_length=MOST_POINTS)
    unknown: list[str] = Field(max_length=3)

    @property
    def sides(self) -> dict[str, list[str]]:
        points = ([" ".join(point.split()) for point in side] for side in (self.supporting, self.opposing))
        return dict(zip(HEADINGS, points, strict=True))

    @property
    def draft(self) -> str:
        """Its claims, as a reviewer reads them."""
        lists = ["\n- ".join([f"{heading}\n", *points]) for heading, points in self.sides.items() if points]
        return "\n\n".join([self.conclusion, *lists])


async def propose(run: Run, question: str, found: Shown, asked: Sequence[str], sources: str) -> list[str]:
    model = await run.services.models.planner()
    profile = model.profile
    results = fitting(found.lines(profile.findings_shown, named=False), profile.context_tokens // 8)
    variables = {"root": run.question, "asked": asked[-20:], "sources": sources, "most": MOST_PROPOSED}
    messages = render("questioner", question=question, results=results, **variables)
    proposal = await run.reply(
        model, Request("questioner", messages, Proposal.model_json_schema(), 200), Proposal.model_validate
    )
    return [" ".join(each.split()) for each in proposal.questions if each.strip()]


async def argue(
    run: Run,
    shown: Shown,
    length: int,
    *,
    below: Sequence[str],
    gaps: Sequence[str],
    draft: str = "",
    objections: Sequence[str] = (),
) -> Argument:
    """`below` holds the answers to the further questions. A draft with faults goes back once, as a writer's does."""
    model = await run.services.models.worker()
    profile = model.profile
    room = profile.context_tokens // (2 if profile.refers else 4)
    variables = {
        "results": fitting(shown.lines(profile.findings_shown, named=profile.refers), room),
        "below": fitting(below, room // 4),
        "gaps": gaps[:8],
        "length": length,
    }

    async def attempt(draft: str, objections: Sequence[str]) -> Argument:
        again = {"draft": draft, "objections": objections[:8]}
        messages = render("arguer", refers=profile.refers, question=run.question, **again, **variables)
        tokens = min(100 + TOKENS_A_WORD * length, profile.context_tokens // 4)
        request = Request("arguer", messages, Argument.model_json_schema(), tokens)
        return await run.reply(model, request, Argument.model_validate, streamed=True)

    argument = await attempt(draft, objections)
    if profile.refers and (faults := check(argument.draft, shown).faults):
        second = await attempt(argument.draft, faults)
        return second if len(check(second.draft, shown).faults) <= len(faults) else argument
    return argument
