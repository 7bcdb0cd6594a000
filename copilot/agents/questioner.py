"""The model's further questions, from the context of one question."""

from collections.abc import Sequence

from pydantic import BaseModel, Field

from copilot.agents import wording
from copilot.agents.prompts import fitting, render
from copilot.agents.run import Run
from copilot.errors import BadReply
from copilot.evidence.facts import facts
from copilot.evidence.findings import Finding
from copilot.material.links import links_in
from copilot.models import Request

MOST = 3
LONGEST = 200  # characters


class Questions(BaseModel):
    questions: list[str] = Field(json_schema_extra={"maxItems": MOST})


async def further_questions(run: Run, context: Sequence[Finding]) -> list[str]:
    model = await run.services.models.planner()
    profile = model.profile
    quotes = [f"“{' '.join(str(f.value).split())}”" for f in context if f.measure == "passage"]
    lines = [*facts([f for f in context if f.key and f.measure != "passage"]), *quotes]
    messages = render(
        "questioner",
        question=run.question,
        facts=fitting(lines[: profile.findings_shown // 2], profile.context_tokens // 4),
        asked=fitting([subtask.question for subtask in run.subtasks.values()][1:], profile.context_tokens // 8),
        most=MOST,
        examples=profile.worked_examples,
    )
    request = Request("questioner", messages, Questions.model_json_schema(), profile.answer_tokens // 3)
    try:
        reply = await run.reply(model, request, Questions.model_validate)
    except BadReply:
        return []
    questions = [" ".join(question.split()) for question in reply.questions[:MOST]]
    # "How can it be cured?" finds any cure. Among companies, "it" is the run's.
    questions = [
        q for q in questions if run.companies or q[1:] != q[1:].lower() or not wording.pattern("pronoun").search(q)
    ]
    # A link can only have been planted in the context, and a question may be sent to a search service.
    return [q for q in questions if len(q.split()) > 1 and len(q) <= LONGEST and not links_in(q)]
