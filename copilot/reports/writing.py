"""The words that a model adds to a report, and their review."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Sequence

from copilot.agents.conductor import conduct
from copilot.agents.run import Run
from copilot.agents.writer import write
from copilot.answer import Review
from copilot.events import Stage
from copilot.evidence.check import check
from copilot.evidence.findings import Entity, Finding
from copilot.reports.sections import SUMMARY, Section, compile_report, headlines, sections_of

SUMMARY_WORDS = 130
SECTION_WORDS = 80
QUOTED_ONLY = ("business", "news", "material")


def findings_of(run: Run) -> list[Finding]:
    sections = sections_of(run)
    return [*(finding for section in sections.values() for finding in section.findings), *headlines(sections)]


async def write_up(run: Run, gather: Callable[[list[str]], Awaitable[None]]) -> tuple[str, Review | None]:
    """A small model writes the summary alone, and so only that is put before the reviewing model."""
    brief, company = (await run.services.models.worker()).profile.drop_untraced, run.companies[0]
    drafts: dict[str, dict[str, str]] = {}

    async def draft(earlier: str = "", objections: Sequence[str] = ()) -> str:
        run.emit(Stage(name="writing"))
        prose = await _paragraphs(run, brief, drafts.get(earlier, {}), objections)
        text = prose.get(SUMMARY, "") if brief else compile_report(sections_of(run), company, prose)
        drafts[text] = prose
        return text

    def findings() -> list[Finding]:
        return headlines(sections_of(run)) if brief else findings_of(run)

    text, review = await draft(), None
    if text and run.settings.review is not False:
        question = _question(company) if brief else f"Write a report on {company.title}."
        more = None if brief else gather
        text, review = await conduct(run, text, findings=findings, rewrite=draft, gather=more, question=question)
    return compile_report(sections_of(run), company, drafts[text]), review


async def _paragraphs(run: Run, brief: bool, earlier: dict[str, str], objections: Sequence[str]) -> dict[str, str]:
    sections, company = sections_of(run), run.companies[0]

    async def paragraph(heading: str, question: str, findings: list[Finding], words: int | None) -> tuple[str, str]:
        before = earlier.get(heading, "")
        text = await write(
            run,
            question,
            findings,
            words=words,
            draft=before,
            objections=objections if before else (),
            streamed=heading == SUMMARY,
            complete=heading == SUMMARY,
        )
        # The report's structure is code's, and it has no place for a figure that rests on nothing.
        text = re.sub(r"(?m)^\s*(?:#.*|[=-]{3,}\s*|```.*)$", "", text)
        checked = check(text, findings, question=run.question, others=run.companies, drop_untraced=True)
        return heading, re.sub(r"\n\n(?!- )", " ", checked.text.strip()) if brief else checked.text.strip()

    stated = headlines(sections)
    background = [] if brief else [f.model_copy(update={"key": False}) for s in sections.values() for f in _salient(s)]
    background = [f for f in background if all(f.source != headline.source for headline in stated)]
    question = _question(company) + " Summarise it for an investor." * (not brief)
    work = [paragraph(SUMMARY, question, [*stated, *background], None if brief else SUMMARY_WORDS)] if stated else []
    for heading, section in {} if brief else sections.items():
        if section.findings and section.name not in QUOTED_ONLY:
            question = f"{section.question} One paragraph, with no table: tables, quotations and charts follow it."
            work.append(paragraph(heading, question, _optional(section), SECTION_WORDS))
    return earlier | dict(await asyncio.gather(*work))


def _question(company: Entity) -> str:
    return f"How is {company.name or company.symbol} doing?"


def _optional(section: Section) -> list[Finding]:
    """None is key, so that where the model fails, the section keeps code's own sentences."""
    return [f.model_copy(update={"key": False}) for f in sorted(section.findings, key=lambda f: not f.key)]


def _salient(section: Section) -> list[Finding]:
    return [finding for finding in section.findings if finding.key][:8]
