"""The planner: a question becomes subtasks with dependencies and search keywords."""

from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import BaseModel, Field, StringConstraints

from copilot.agents.prompts import fitting, render
from copilot.agents.run import Run
from copilot.errors import BadReply
from copilot.events import Notice
from copilot.evidence.formatting import statement
from copilot.models import Request, estimate_tokens
from copilot.plan import Subtask

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class Company(BaseModel):
    name: str
    ticker: str


class Step(BaseModel):
    id: int
    question: Text
    depends_on: list[int]
    keywords: list[str] = Field(json_schema_extra={"maxItems": 3})


class Plan(BaseModel):
    companies: list[Company] = Field(json_schema_extra={"maxItems": 12})
    subtasks: list[Step]


class Addition(BaseModel):
    question: Text
    keywords: list[str]
    reason: str
    replaces: int | None


class Additions(BaseModel):
    subtasks: list[Addition] = Field(json_schema_extra={"maxItems": 3})


async def propose(run: Run, question: str, context: Sequence[str] = ()) -> Plan:
    """The model's plan; a one-step plan where it gives none that can be read."""
    model = await run.services.models.planner()
    profile = model.profile
    schema = Plan.model_json_schema()
    schema["properties"]["subtasks"]["maxItems"] = profile.max_subtasks
    messages = render("planner", question=question, today=run.today, context=context, examples=profile.worked_examples)
    request = Request("planner", messages, schema, max_tokens=60 * profile.max_subtasks + estimate_tokens(question))
    try:
        return await run.reply(model, request, _parse)
    except BadReply:
        run.emit(Notice(text="The model gave no usable plan, so the question is taken as one step."))
        return Plan(companies=[], subtasks=[Step(id=1, question=question, depends_on=[], keywords=[])])


def _parse(reply: dict[str, Any]) -> Plan:
    return Plan.model_validate({"companies": [], **reply})


def ordered(steps: Sequence[Step], limit: int) -> list[Subtask]:
    """Numbered so that each depends only on earlier ones. Unknown ids are dropped, and cycles cut in listed order."""
    waiting, numbers, subtasks = list(steps), dict[int, int](), list[Subtask]()
    listed = {step.id for step in steps}
    while waiting and len(subtasks) < limit:
        ready = (s for s in waiting if all(d in numbers or d == s.id or d not in listed for d in s.depends_on))
        step = next(ready, waiting[0])
        waiting.remove(step)
        depends_on = sorted({numbers[d] for d in step.depends_on if d in numbers})
        twin = next((s for s in subtasks if (s.question, s.depends_on) == (step.question, depends_on)), None)
        numbers[step.id] = twin.id if twin else len(subtasks) + 1
        if not twin:
            keywords = [keyword.strip() for keyword in step.keywords if keyword.strip()]
            subtasks.append(
                Subtask(id=numbers[step.id], question=step.question, depends_on=depends_on, keywords=keywords)
            )
    return subtasks


async def reconsider(run: Run, question: str) -> list[Addition]:
    """Further subtasks, in the light of what the others found or failed to find."""
    model = await run.services.models.planner()
    progress = []
    for number, outcome in sorted(run.outcomes.items()):
        progress.append(f"Subtask {number} ({outcome.status}): {run.subtasks[number].question}")
        progress += [
            f"  {line}" for line in [*map(statement, [f for f in outcome.findings if f.key][:8]), *outcome.gaps]
        ]
    progress = fitting(progress, model.profile.context_tokens // 2)
    messages = render("replanner", question=question, today=run.today, progress=progress)
    try:
        added = await run.reply(
            model, Request("replanner", messages, Additions.model_json_schema(), 400), Additions.model_validate
        )
    except BadReply:
        return []
    asked = {subtask.question.lower() for subtask in run.subtasks.values()}
    return [addition for addition in added.subtasks[:3] if addition.question.lower() not in asked]
