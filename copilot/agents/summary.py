"""The answer to one question of a research tree, with a citation after each sentence that rests on a passage."""

import re
from collections.abc import Sequence

from copilot.agents.previews import stems
from copilot.agents.prompts import fitting, render
from copilot.agents.run import Run
from copilot.agents.writer import Draft, write
from copilot.errors import BadReply, BudgetSpent, ModelError
from copilot.evidence.check import check, sentences, unsupported_names
from copilot.evidence.facts import facts
from copilot.evidence.findings import Finding
from copilot.evidence.formatting import statement
from copilot.evidence.sources import Passage
from copilot.material.links import links_in
from copilot.models import Request

CITED = 0.5  # of a sentence's words, that a passage must hold to be cited for it
GROUNDED = 0.8  # of a small model's sentence, that must stand in the passages or the question
READ_WORDS = 200  # of passages that a small model reads
READER_TOKENS = 100
ONLY_PASSAGES = "The passages that bear most on the question:"


def within(findings: Sequence[Finding], words: int) -> list[Finding]:
    """As many as can be stated in so many words, from the first; at least one."""
    kept: list[Finding] = []
    for finding in findings:
        words -= len(statement(finding).split())
        if words < 0 and kept:
            break
        kept.append(finding)
    return kept


def listed(findings: Sequence[Finding]) -> str:
    lines = facts(findings)
    return "\n".join(f"- {line}" for line in lines) if len(lines) > 1 else "".join(lines)


async def summarise(
    run: Run,
    question: str,
    findings: Sequence[Finding],
    words: int,
    *,
    below: Sequence[str] = (),
    chain: Sequence[Finding] = (),
    final: bool = False,
    draft: str = "",
    objections: Sequence[str] = (),
) -> str:
    """`findings` come best first. `below` are the answers of the questions under this one.

    `chain` holds passages that lead one to the next. A small model reads only those: it would take any look-alike.
    """
    key = [finding for finding in findings if finding.key] or list(findings)
    if not (await run.services.models.worker()).profile.drop_untraced:
        text = await write(
            run,
            question,
            findings,
            context=below,
            words=words,
            draft=draft,
            objections=objections,
            streamed=final,
            complete=False,
        )
        text = cited(text, findings)
        quotes = [finding for finding in key if isinstance(finding.source, Passage)]
        uncited = quotes and not cited_among(text, findings)
        return f"{text}\n\n{listed(within(quotes, words // 3))}" if uncited else text
    # A small model only restates. Below the top, code does that as well, and in no time.
    if not final:
        return " ".join(facts(within(key, words)))
    chosen = within(key, words)
    figures = [finding for finding in chosen if not isinstance(finding.source, Passage)]
    if chosen[0] in figures:
        opening = await write(run, question, figures)
        return "\n\n".join(filter(None, [opening, listed([finding for finding in chosen if finding not in figures])]))
    passages = chain or [finding for finding in key if isinstance(finding.source, Passage)]
    opening = await _read(run, question, within(passages, READ_WORDS), examples=True)
    if not opening and not run.interrupted:
        # Faced with hard passages, a small model may give an example's answer. Without examples it cannot.
        opening = await _read(run, question, within(passages, READ_WORDS), examples=False)
    rest = [finding for finding in key if not _copied(finding, opening)]
    opening = cited(opening, passages)
    room = words - len(opening.split())
    quotes = within(rest, room) if not opening or (rest and len(statement(rest[0]).split()) <= room) else []
    heading = "The sources say:" if opening else ONLY_PASSAGES
    return "\n\n".join(filter(None, [opening, *([heading, listed(quotes)] if quotes else [])]))


async def _read(run: Run, question: str, findings: Sequence[Finding], *, examples: bool) -> str:
    """A small model's short answer from passages, without any sentence that goes beyond them."""
    model = await run.services.models.worker()
    passages = fitting(
        [" ".join(str(finding.value).split()) for finding in findings], model.profile.context_tokens // 3
    )
    messages = render("reader", question=question, passages=passages, examples=examples)
    request = Request("reader", messages, Draft.model_json_schema(), READER_TOKENS)
    try:
        text = (await run.reply(model, request, Draft.model_validate, streamed=True)).answer
    except BadReply:
        return ""
    except (BudgetSpent, ModelError) as error:
        if isinstance(error, ModelError) and not run.budget.usage.model_calls:
            raise
        run.gaps.append(f"The answer was not written up: {error}")
        run.interrupted = True
        return ""
    text = check(text, findings, question=run.question, others=run.companies, drop_untraced=True).text
    known, asked = stems(" ".join(map(statement, findings))), stems(question)
    kept = []
    for start, end in sentences(text):
        sentence, own = text[start:end].strip(), stems(text[start:end])
        grounded = own & known - asked and len(own & (known | asked)) >= GROUNDED * len(own)
        invented = unsupported_names(sentence, findings, question) or links_in(sentence)
        if grounded and not invented and (sentence.endswith((".", "!")) or len(sentence.split()) < 8):
            kept.append(sentence if sentence.endswith((".", "!")) else f"{sentence}.")
    return " ".join(dict.fromkeys(kept))


def place_of(passage: Passage) -> str:
    return ", ".join(filter(None, (passage.title, passage.location)))


def cited(text: str, findings: Sequence[Finding]) -> str:
    """Code cites, since models drop citations or move them: each sentence gets the passages that hold its words."""
    passages = [finding.source for finding in findings if isinstance(finding.source, Passage)]
    asked = {passage.quote: stems(passage.quote) for passage in passages}
    for start, end in reversed(sentences(text)):
        sentence, line = text[start:end].rstrip(), text[text.rfind("\n", 0, start) + 1 :].partition("\n")[0]
        own = stems(sentence)
        if (
            line.startswith(("#", "|", "!["))
            or not own
            or "“" in line
            or any(place_of(p) in sentence for p in passages)
        ):
            continue
        best = max(passages, key=lambda passage: len(own & asked[passage.quote]), default=None)
        if not best:
            continue
        left = own - asked[best.quote]
        second = max(passages, key=lambda passage: len(left & asked[passage.quote]))
        used = [best, second] if len(left & asked[second.quote]) > 1 else [best]
        if len(own & set().union(*(asked[passage.quote] for passage in used))) >= CITED * len(own):
            stop = start + len(re.sub(r"[.!:]$", "", sentence))
            text = f"{text[:stop]} ({'; '.join(dict.fromkeys(map(place_of, used)))}){text[stop:]}"
    return text


def cited_among(text: str, findings: Sequence[Finding]) -> list[Finding]:
    """The passages whose place the text cites."""
    return [
        finding
        for finding in findings
        if isinstance(finding.source, Passage) and re.search(rf"{re.escape(place_of(finding.source))}[);]", text)
    ]


def _copied(finding: Finding, text: str) -> bool:
    own = stems(str(finding.value))
    return len(own & stems(text)) >= 0.9 * len(own)
