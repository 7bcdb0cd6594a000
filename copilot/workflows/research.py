"""Research: grow a tree of questions, most relevant first, then answer it from the leaves upward."""

import asyncio
from collections.abc import Sequence
from itertools import zip_longest
from typing import Literal

from pydantic import BaseModel, ValidationError

from copilot.agents.conductor import conduct
from copilot.agents.frontier import Open, choose, propose
from copilot.agents.gatherer import ROOT, gather
from copilot.agents.run import Run
from copilot.agents.subtask import need_of
from copilot.agents.summary import ONLY_PASSAGES, cited_among, summarise
from copilot.answer import Answer, TreeNode
from copilot.errors import BudgetSpent, ModelError, UsageError
from copilot.events import Stage
from copilot.evidence.check import check
from copilot.evidence.findings import Finding
from copilot.evidence.sources import Passage
from copilot.runs.files import replacing
from copilot.workflows.conclude import conclude, gaps_of, notes_of, verdicts_of
from copilot.workflows.graph import Graph

QUESTIONS, MOST_QUESTIONS = 6, 100
LENGTH, LONGEST = 250, 5_000  # words
INNER_LENGTH = 80
GROWTH_SHARE = 0.7  # of the budget; the rest is kept for answering


class Journal(BaseModel):
    """What the model has said that no event holds, so that a resumed run does not pay for it again."""

    format: Literal[1] = 1
    proposed: dict[int, list[Open]] = {}  # by the question whose context gave rise to them
    answers: dict[str, str] = {}  # by the ids of the questions that each rests on

    @classmethod
    def of(cls, run: Run) -> "Journal":
        try:
            return cls.model_validate_json((run.folder / "research.json").read_bytes())
        except (OSError, ValidationError):
            return cls()

    def save(self, run: Run) -> None:
        with replacing(run.folder / "research.json") as path:
            path.write_text(self.model_dump_json(), encoding="utf-8")

    @property
    def candidates(self) -> list[Open]:
        return [candidate for candidates in self.proposed.values() for candidate in candidates]


async def research(run: Run, max_questions: int = QUESTIONS, length: int = LENGTH) -> Answer:
    for name, value, most in (("--max-questions", max_questions, MOST_QUESTIONS), ("--length", length, LONGEST)):
        if not isinstance(value, int) or not 1 <= value <= most:
            raise UsageError(f"{name} must be a whole number from 1 to {most:,}, not {value!r}.")
    need_of(run, run.question, [])  # refuses an impossible date
    await run.documents()  # a folder that cannot be read is the run's error, not one question's gap
    run.emit(Stage(name="solving"))
    graph, journal = Graph(run, gather), Journal.of(run)
    if not run.subtasks:
        graph.add(run.question)
    await graph.finish()
    await _grow(run, graph, journal, max_questions)
    if not run.findings:
        # With nothing found, no model is asked to write: it could only invent.
        return conclude(run, verdicts_of(run), notes=["I could not answer this.", *gaps_of(run)[:1]])
    return await _answered(run, graph, journal, max_questions, length)


async def _grow(run: Run, graph: Graph, journal: Journal, max_questions: int) -> None:
    while len(run.subtasks) < max_questions and not any(outcome.interrupted for outcome in run.outcomes.values()):
        if _budget_used(run) > GROWTH_SHARE:
            run.notes.append("No further questions were asked, so that the budget would last for the answer.")
            return
        try:
            for number, outcome in sorted(run.outcomes.items()):
                if number not in journal.proposed and (outcome.findings or number == ROOT):
                    journal.proposed[number] = await propose(run, number)
                    journal.save(run)
        except (BudgetSpent, ModelError) as error:
            run.gaps.append(f"No further questions were asked: {error}")
            run.interrupted = True
            return
        if not (chosen := await choose(run, journal.candidates)):
            return
        reason = f"follows {chosen.name}, named in its context" if chosen.name else "proposed from its context"
        keywords = [chosen.name] * bool(chosen.name)
        graph.add(
            chosen.question, parent=chosen.parent, keywords=keywords, brief=chosen.unmet, reason=reason, optional=True
        )
        await graph.finish()


def _budget_used(run: Run) -> float:
    usage, settings, left = run.budget.usage, run.settings, run.budget.seconds_left
    return max(
        (usage.input_tokens + usage.output_tokens) / settings.max_tokens,
        (usage.cost_usd or 0) / settings.max_cost if settings.max_cost else 0,
        usage.seconds / (usage.seconds + left) if left else 0,
    )


async def _answered(run: Run, graph: Graph, journal: Journal, max_questions: int, length: int) -> Answer:
    small, written_from = (await run.services.models.worker()).profile.drop_untraced, set()

    async def draft(earlier: str = "", objections: Sequence[str] = ()) -> str:
        # Code has checked each sentence of a small model. Objections only talk it out of a right answer.
        if small and _branch_key(run, ROOT) in written_from:
            return earlier
        written_from.add(_branch_key(run, ROOT))
        run.emit(Stage(name="writing"))
        below = await _answers_below(run, journal, ROOT)
        findings = _evidence(run, journal, ROOT)
        return await summarise(
            run,
            run.question,
            findings,
            length,
            below=below,
            chain=_chain(run, journal, ROOT),
            final=True,
            draft=earlier,
            objections=objections,
        )

    async def ask_more(questions: list[str]) -> None:
        for question in questions[: max(max_questions - len(run.subtasks), 0)]:
            if await choose(run, [Open(question=question, parent=ROOT, relevance=0)]):
                graph.add(question, parent=ROOT, reason="ordered by the reviewer", optional=True)
        await graph.finish()

    text, review = await draft(), None
    if run.settings.review is not False:
        text, review = await conduct(
            run, text, findings=lambda: _evidence(run, journal, ROOT), rewrite=draft, gather=ask_more
        )
    charts = "".join(f"\n\n![{c.title}]({c.path})" for outcome in run.outcomes.values() for c in outcome.charts)
    text = f"{verdicts_of(run)}\n\n{text}{charts}".strip()
    # The sources are what the answer cites or takes a figure from. The tree keeps the rest.
    findings = _evidence(run, journal, ROOT)
    figures = check(text, findings, question=run.question, others=run.companies).figures
    used = [*cited_among(text, findings), *(figure.finding for figure in figures)]
    findings = [finding.model_copy(update={"key": finding in used}) for finding in findings]
    gaps = ["No answer could be written from the passages, so they are only quoted."] * (ONLY_PASSAGES in text)
    answer = conclude(run, text, findings=findings, notes=notes_of(run, findings), gaps=gaps, review=review)
    answer.tree = [
        TreeNode(
            id=number,
            parent=run.subtasks[number].parent,
            question=run.subtasks[number].question,
            context=run.outcomes[number].findings,
            answer=answer.answer if number == ROOT else journal.answers.get(_branch_key(run, number), ""),
        )
        for number in sorted(_branch(run, ROOT))
    ]
    return answer


def _children(run: Run, parent: int) -> list[int]:
    """Those that got no context are left out. They gave rise to no questions, so nothing is lost with them."""
    return [n for n, outcome in sorted(run.outcomes.items()) if run.subtasks[n].parent == parent and outcome.findings]


def _branch(run: Run, number: int) -> list[int]:
    return [number, *(below for child in _children(run, number) for below in _branch(run, child))]


def _branch_key(run: Run, number: int) -> str:
    return " ".join(map(str, _branch(run, number)))


async def _answers_below(run: Run, journal: Journal, parent: int) -> list[str]:
    async def answered(number: int) -> str:
        question, key = run.subtasks[number].question, _branch_key(run, number)
        if key not in journal.answers:
            below, findings = await _answers_below(run, journal, number), _evidence(run, journal, number)
            text = await summarise(run, question, findings, INNER_LENGTH, below=below)
            text = " ".join([*run.outcomes[number].verdicts, text])
            journal.answers[key] = check(text, findings, question=run.question, others=run.companies).text
            if not run.interrupted:
                journal.save(run)
        return f"Asked: {question} Answered: {' '.join(journal.answers[key].split())}"

    return list(await asyncio.gather(*map(answered, _children(run, parent))))


def _chain(run: Run, journal: Journal, number: int) -> list[Finding]:
    """The passage that gave a name, what was found under that name, and so on. Empty where no name led anywhere."""
    through = {candidate.question: candidate.through for candidate in journal.proposed.get(number, [])}
    for child in _children(run, number):
        if bridge := [f for f in run.outcomes[number].findings if f.value == through.get(run.subtasks[child].question)]:
            best, *others = run.outcomes[child].findings
            links = {f.value: f for f in [bridge[0], best, *(_chain(run, journal, child) or others[:1])]}
            return [finding.model_copy(update={"key": True}) for finding in links.values()]
    return []


def _evidence(run: Run, journal: Journal, number: int) -> list[Finding]:
    """A question's own findings and those below it, best first: figures, a chain, then the best of each in turn."""
    own = run.outcomes[number].findings
    figures = [finding for finding in own if finding.key and not isinstance(finding.source, Passage)]
    doubtful = {candidate.question for candidate in journal.proposed.get(number, []) if candidate.doubtful}
    below = [
        [
            finding.model_copy(update={"key": False}) if run.subtasks[child].question in doubtful else finding
            for finding in _evidence(run, journal, child)
        ]
        for child in _children(run, number)
    ]
    in_turn = [*own[:2], *(finding for turn in zip_longest(own[2:], *below) for finding in turn if finding)]
    ranked: dict[str, Finding] = {}
    for finding in [*figures, *_chain(run, journal, number), *sorted(in_turn, key=lambda finding: not finding.key)]:
        ranked.setdefault(finding.label + finding.source.model_dump_json(), finding)
    return list(ranked.values())
