"""The final agent. The model words the answer; code sees to it that every key finding is in it, and nothing else."""

import re
from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel

from copilot.agents.previews import stems
from copilot.agents.prompts import fitting, render
from copilot.agents.run import Run
from copilot.errors import BadReply, BudgetSpent, ModelError
from copilot.events import Notice
from copilot.evidence.check import Checked, check, sentences, unsupported_names
from copilot.evidence.facts import facts
from copilot.evidence.findings import Figure, Finding
from copilot.evidence.sources import Passage, leaves
from copilot.models import Request, estimate_tokens

SHARED_WORDS = 0.7  # of a sentence without figures, that must stand in one passage for a small model's to be kept


class Draft(BaseModel):
    answer: str


def _text(reply: dict[str, Any]) -> str:
    text = Draft.model_validate(reply).answer.strip()
    if not text or text.startswith(("{", "[{", "<tool")):
        raise ValueError("`answer` must be prose")
    return text


async def explain(run: Run, question: str) -> str:
    """An answer from the model's own knowledge."""
    model = await run.services.models.worker()
    request = Request(
        "explainer", render("explainer", question=question), Draft.model_json_schema(), model.profile.answer_tokens
    )
    return _without_links(await run.reply(model, request, _text, streamed=True), [])


async def write(
    run: Run,
    question: str,
    findings: Sequence[Finding],
    *,
    context: Sequence[str] = (),
    words: int | None = None,
    draft: str = "",
    objections: Sequence[str] = (),
    streamed: bool = True,
    complete: bool = True,
) -> str:
    """A draft for the figure check. With `complete`, key findings that the model left out follow in code's words.

    Where the model fails after it has served this run, or the budget is spent, code's words are the whole draft.
    """
    model = await run.services.models.worker()
    profile = model.profile
    shown = facts([finding for finding in findings if finding.key] or findings)
    if not profile.drop_untraced:
        shown += [fact for fact in facts(findings) if fact not in shown]
    room = profile.context_tokens - profile.answer_tokens - estimate_tokens(question + draft) - 600
    context = fitting(context, room // 3)
    shown = fitting(shown[: profile.findings_shown], room - sum(map(estimate_tokens, [*context, *objections])))
    variables = {"context": context, "words": words, "draft": draft, "objections": objections, "question": question}
    messages = render("writer", facts=shown, examples=profile.worked_examples, **variables)
    # A model that only restates facts needs no more room than they take.
    length = min(profile.answer_tokens, sum(map(estimate_tokens, shown)) + 40) if profile.drop_untraced else 0
    request = Request(
        "writer", messages, Draft.model_json_schema(), length or max(profile.answer_tokens, 2 * (words or 0))
    )
    try:
        text = _without_links(await run.reply(model, request, _text, streamed=streamed), findings)
    except (BudgetSpent, ModelError) as error:
        if isinstance(error, ModelError) and not isinstance(error, BadReply) and not run.budget.usage.model_calls:
            raise
        run.emit(Notice(text=f"The findings are listed as they are. {error}"))
        run.gaps += [] if isinstance(error, BadReply) else [f"The answer was not written up: {error}"]
        run.interrupted |= not isinstance(error, BadReply)
        text, complete = "", True
    checked = check(text, findings, question=run.question, others=run.companies, drop_untraced=profile.drop_untraced)
    if profile.drop_untraced:
        text = _supported(checked, findings, f"{run.question} {question}")
        checked = check(text, findings, question=run.question, others=run.companies)
    left_out = [f for f in findings if f.key and not _is_stated(f, checked)] if complete or not text else []
    if profile.drop_untraced:
        text = _unrepeated(checked, left_out)
    rest = facts(left_out, among=findings)
    return "\n\n".join(
        filter(None, [text, "\n".join(f"- {fact}" for fact in rest) if len(rest) > 3 else " ".join(rest)])
    )


def _without_links(text: str, findings: Sequence[Finding]) -> str:
    """A link stays only if a tool returned it."""
    from copilot.material.links import links_in

    passages = [leaf for finding in findings for leaf in leaves(finding.source) if isinstance(leaf, Passage)]
    for link in set(links_in(text)) - {passage.url for passage in passages}:
        text = re.sub(rf"!?\[([^\]]*)\]\({re.escape(link)}[^)]*\)", r"\1", text).replace(link, "")
    return text


def _supported(checked: Checked, findings: Sequence[Finding], question: str) -> str:
    """Only the sentences that rest on a finding, each once: a small model's own opinions are too often wrong."""
    quotes = [
        stems(f"{finding.entity.title} {finding.label} {finding.value}")
        for finding in findings
        if finding.unit == "text"
    ]
    kept, seen = [], set[int]()
    for start, end in sentences(checked.text):
        sentence = checked.text[start:end].strip()
        bound = {id(f.finding) for f in checked.figures if start <= f.start < end and _gives_value(f)}
        own = stems(sentence)
        quoted = len(own) > 1 and any(len(own & quote) >= SHARED_WORDS * len(own) for quote in quotes)
        finished = sentence.endswith((".", "!", "”", '"', ")"))
        if (
            (bound - seen or quoted)
            and finished
            and sentence not in kept
            and not unsupported_names(sentence, findings, question)
        ):
            kept.append(sentence.removeprefix("- "))
            seen |= bound
    return " ".join(kept)


def _unrepeated(checked: Checked, restated: Sequence[Finding]) -> str:
    """Without the sentences whose every value code is about to give again, with the period or name that they lack."""
    sources, kept = [finding.source for finding in restated], []
    for start, end in sentences(checked.text):
        values = [f.source for f in checked.figures if start <= f.start < end and _gives_value(f)]
        if not values or any(source not in sources for source in values):
            kept.append(checked.text[start:end])
    return " ".join(kept)


def _gives_value(figure: Figure) -> bool:
    """Whether it is its finding's value, and not only the day of it."""
    if figure.finding is None or figure.finding.unit == "text":
        return False
    return figure.finding.unit == "date" or not re.search(r"\d{4}-\d\d|[A-Z][a-z]{2}", figure.text)


def _is_stated(finding: Finding, checked: Checked) -> bool:
    """With its value, its period and the names that go with it."""
    text = checked.text
    if isinstance(finding.source, Passage):
        own = stems(finding.source.quote)
        return len(own & stems(text)) >= SHARED_WORDS * len(own)
    if isinstance(finding.value, str) and finding.unit == "text":
        return finding.value.lower() in text.lower()
    figures = [figure for figure in checked.figures if figure.finding and figure.finding.source == finding.source]
    period = finding.period
    if period.label.startswith("on ") and period.end:
        day = period.end
        dated = bool(
            re.search(rf"{day}|{day:%b}\w*\.? 0?{day.day}\w*,? {day.year}|{day.day}\w* {day:%b}\w* {day.year}", text)
        )
    else:
        dated = not period.years or str(period.years[-1]) in text
    named = all(name in text for kind, name in finding.details.items() if kind not in ("rating", "period end"))
    return any(map(_gives_value, figures)) and dated and named
