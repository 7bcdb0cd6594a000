"""The checks on one draft: its figures, its links, and a model's reading of its claims."""

import asyncio
import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from copilot.agents.prompts import render
from copilot.check.draft import check
from copilot.check.figures import sentences
from copilot.check.prose import Prose
from copilot.check.shown import Shown
from copilot.errors import BudgetSpent, ModelError
from copilot.evidence.findings import Finding
from copilot.evidence.formatting import statement
from copilot.evidence.sources import Passage
from copilot.material.links import check_links, links_in
from copilot.models import Model, Request, estimate_tokens
from copilot.runtime.run import Run

SCORES = ("groundedness", "relevance", "coherence")
PASS_MARK = 3  # an approval with a lower score contradicts itself
MOST_OBJECTIONS = 8  # of each kind, so that a round's cost stays flat
QUOTED = 160  # characters of a sentence, in an objection
Score = Annotated[int, Field(ge=1, le=5)]


class Verdict(BaseModel):
    """The model's reply. It names its objections before it decides."""

    objections: list[str] = Field(max_length=3)
    groundedness: Score
    relevance: Score
    coherence: Score
    verdict: Literal["approve", "revise", "more_data"]
    data_requests: list[str] = Field(max_length=2)

    @property
    def approves(self) -> bool:
        return self.verdict == "approve" and min(getattr(self, name) for name in SCORES) >= PASS_MARK


@dataclass
class Assessment:
    """What the checks made of one draft."""

    draft: str
    faults: list[str]  # untraced figures and bad links, which no verdict outweighs
    verdicts: list[Verdict] = field(default_factory=list)  # one for each part of a long draft
    failure: str = ""  # why the model gave no verdict

    @property
    def approved(self) -> bool:
        return bool(self.verdicts) and not self.faults and all(verdict.approves for verdict in self.verdicts)

    @property
    def scores(self) -> dict[str, int]:
        return {name: min(getattr(verdict, name) for verdict in self.verdicts) for name in SCORES if self.verdicts}

    @property
    def data_requests(self) -> list[str]:
        return _distinct([asked for v in self.verdicts if v.verdict == "more_data" for asked in v.data_requests])

    @property
    def objections(self) -> list[str]:
        raised = _distinct([said for verdict in self.verdicts if not verdict.approves for said in verdict.objections])
        raised += [f"The answer leaves this open: {question}" for question in self.data_requests]
        if not raised and not all(verdict.approves for verdict in self.verdicts):
            raised = [self.weakest]
        return self.faults + raised

    @property
    def weakest(self) -> str:
        name = min(SCORES, key=self.scores.__getitem__)
        return f"The reviewer scores the answer's {name} {self.scores[name]} of 5."


async def assess(run: Run, draft: str, shown: Shown, question: str = "") -> Assessment:
    checked, findings = check(draft, shown), shown.findings
    # The model reads the draft as it would be published, with its references rendered.
    judging = _judge(run, question or run.question, checked.prose, findings)
    links, (verdicts, failure) = await asyncio.gather(_bad_links(run, draft, findings), judging)
    return Assessment(draft, _distinct(checked.faults) + _distinct(links), verdicts, failure)


def _distinct(texts: Sequence[str]) -> list[str]:
    lines = (textwrap.shorten(text, 2 * QUOTED + 80, placeholder="…") for text in texts)
    return list(dict.fromkeys(filter(None, lines)))[:MOST_OBJECTIONS]


async def _bad_links(run: Run, draft: str, findings: Sequence[Finding]) -> list[str]:
    passages = [finding.source for finding in findings if isinstance(finding.source, Passage)]
    urls = links_in(draft)
    allowed = {passage.url for passage in passages if passage.url} | (_returned_links(run) if urls else set())
    # An address inside a quotation is its author's word. It is neither cited nor to be fetched.
    quoted = {url for passage in passages if passage.quote in draft for url in links_in(passage.quote)}
    cited = [url for url in urls if url in allowed or url not in quoted]
    bad = await check_links(cited, allowed=allowed, online=not (run.settings.sample or run.settings.recordings))
    return [f"The link {url[:QUOTED]} {reason}. Remove it." for url, reason in bad.items()]


def _returned_links(run: Run) -> set[str]:
    """The cells that are a link. One planted in the middle of an article is not a tool's result."""
    columns = [column for table in run.tables.values() for column in table.rows.columns if "string" in str(column.type)]
    cells = (cell for column in columns for cell in column.to_pylist() if isinstance(cell, str))
    return {cell for cell in cells if re.fullmatch(r"https?://\S+", cell)}


async def _judge(run: Run, question: str, checked: Prose, findings: Sequence[Finding]) -> tuple[list[Verdict], str]:
    try:
        model = await run.services.models.planner()
        requests = _requests(model, question, checked, findings)
        # In turn, so that a spent budget leaves no call running.
        return [await run.reply(model, request, Verdict.model_validate) for request in requests], ""
    except (BudgetSpent, ModelError) as error:
        return [], str(error)


def _requests(model: Model, question: str, checked: Prose, findings: Sequence[Finding]) -> list[Request]:
    """One request, or for a draft too long for the model's context, one for each part of its prose."""
    profile = model.profile
    reply_tokens = min(profile.answer_tokens, profile.context_tokens // 6, 500)
    question = textwrap.shorten(question, profile.context_tokens // 8, placeholder="…")
    fixed = {"question": question, "examples": profile.worked_examples and profile.context_tokens >= 4_000}
    frame = sum(estimate_tokens(text) + 10 for _, text in render("reviewer", **fixed, facts=[], draft="", part=True))
    # Room is left for the reply, and for its repair.
    room = profile.context_tokens - frame - 3 * reply_tokens
    said = {id(finding): _said(finding) for finding in findings}
    cost = {line: estimate_tokens(line) + 2 for line in said.values()}
    parts = _parts(checked, cost, room * 3 // 4)
    requests = []
    for prose, cited in parts:
        # Passages and names are cited without any figure, so they come next.
        spare = sorted(findings, key=lambda f: (-_overlap(f, prose), not f.key))[: profile.findings_shown]
        facts, left = list[str](), room - estimate_tokens(prose)
        for line in dict.fromkeys([*cited, *(said[id(finding)] for finding in spare)]):
            if cost[line] <= left and (line in cited or len(facts) < profile.findings_shown):
                facts.append(line)
                left -= cost[line]
        messages = render("reviewer", **fixed, facts=facts, draft=prose, part=len(parts) > 1)
        requests.append(Request("reviewer", messages, Verdict.model_json_schema(), reply_tokens))
    return requests


def _said(finding: Finding) -> str:
    """A passage is read whole, whichever of its words are cited."""
    return getattr(finding.source, "shown", "") or statement(finding)


def _overlap(finding: Finding, prose: str) -> int:
    words = (
        set(re.findall(r"\w{5,}", finding.value.lower()))
        if finding.unit == "text" and isinstance(finding.value, str)
        else set()
    )
    return sum(word in prose.lower() for word in words)


def _parts(checked: Prose, cost: dict[str, int], room: int) -> list[tuple[str, list[str]]]:
    """Stretches of the draft, each with the findings that it cites, and each fitting the room."""
    text = checked.text
    # The figure check has read the tables. They are shown only where the whole draft fits.
    for skipped in (("![",), ("![", "|")):
        parts: list[tuple[str, list[str]]] = [("", [])]
        left = room
        for start, end in sentences(text):
            if text.startswith(skipped, start):
                continue
            cited = [_said(f.finding) for f in checked.figures if f.finding and start <= f.start < end]
            sentence = text[start:end][: max(room, 1)] + ("\n" if text[end : end + 1] == "\n" else " ")
            needed = estimate_tokens(sentence) + sum(cost[line] for line in set(cited))
            if needed > left and parts[-1][0]:
                parts.append(("", []))
                left = room
            parts[-1] = (parts[-1][0] + sentence, parts[-1][1] + cited)
            left -= needed
        if len(parts) == 1:
            break
    return parts
