"""The writer words the results. It refers to them, and code renders them."""

from collections.abc import Sequence
from typing import Any

from copilot.agents.prompts import fitting, render
from copilot.check.claims import passages_of
from copilot.check.draft import check
from copilot.check.shown import Shown
from copilot.models import Request
from copilot.runtime.run import Run

SCHEMA = {"type": "object", "properties": {"answer": {"type": "string"}}, "required": ["answer"]}


async def write(
    run: Run,
    question: str,
    shown: Shown,
    *,
    gaps: Sequence[str] = (),
    earlier: Sequence[str] = (),
    draft: str = "",
    objections: Sequence[str] = (),
) -> str:
    """A draft with references. One with faults goes back once, to a model that can mend them."""
    model = await run.services.models.worker()
    profile = model.profile

    async def attempt(draft: str, objections: Sequence[str]) -> str:
        results = fitting(shown.lines(profile.findings_shown, named=profile.refers), profile.context_tokens // 2)
        variables = {"gaps": gaps[:8], "earlier": earlier, "draft": draft, "objections": objections[:8]}
        variables["passages"] = list(passages_of(shown))
        messages = render("writer", refers=profile.refers, results=results, question=question, **variables)
        return await run.reply(
            model, Request("writer", messages, SCHEMA, profile.answer_tokens), _answer, streamed=True
        )

    text = await attempt(draft, objections)
    if profile.refers and (faults := check(text, shown).faults):
        again = await attempt(text, faults)
        return again if len(check(again, shown).faults) <= len(faults) else text
    return text


async def explain(run: Run, question: str) -> str:
    model = await run.services.models.worker()
    request = Request("explainer", render("explainer", question=question), SCHEMA, model.profile.answer_tokens)
    return await run.reply(model, request, _answer, streamed=True)


def _answer(reply: dict[str, Any]) -> str:
    if not isinstance(text := reply["answer"], str) or not text.strip():
        raise ValueError("the answer is empty")
    return text.strip()
