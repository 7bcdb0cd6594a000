"""Research: grow a tree of questions, most relevant first, then argue the answer from what they found."""

import asyncio
from collections.abc import Sequence
from itertools import zip_longest

from copilot.agents.conductor import conduct
from copilot.agents.researcher import Argument, argue
from copilot.agents.writer import write
from copilot.answer import Answer, Review, TreeNode
from copilot.check.draft import check
from copilot.check.prose import Prose
from copilot.check.shown import Shown, Shows
from copilot.errors import BudgetSpent, ModelError, UsageError
from copilot.events import Stage
from copilot.evidence.findings import Finding
from copilot.plan import Chart
from copilot.runtime.run import Run
from copilot.workflows.conclude import conclude, gaps_of
from copilot.workflows.showing import shown_of
from copilot.workflows.tree import Node, Tree, identity
from copilot.worksheet.assumptions import assumptions_of

QUESTIONS, MOST_QUESTIONS = 6, 100
LENGTH, LONGEST = 250, 5_000  # words
UNARGUED = "No answer could be argued from what was found, so that is only listed."
LISTED = 5
UNKNOWN = "**Still unknown**"


async def research(run: Run, max_questions: int = QUESTIONS, length: int = LENGTH) -> Answer:
    for name, value, most in (("--max-questions", max_questions, MOST_QUESTIONS), ("--length", length, LONGEST)):
        if not isinstance(value, int) or not 1 <= value <= most:
            raise UsageError(f"{name} must be a whole number from 1 to {most:,}, not {value!r}.")
    tree = Tree(run)
    await tree.plant()
    if query := tree.planning.query(may_ask=False):
        asked = check(query, Shown([])).prose
        return conclude(run, asked, status="unanswered", gaps=[query], clarification=True, worksheet=tree.solver.text)
    await tree.grow(max_questions)
    writing = _Writing(tree, max_questions, length)
    await writing.collect()
    text, review = await writing.written() if writing.shown.findings else (Prose(), None)  # a model could only invent
    assumptions = assumptions_of(tree.solver.work.sheet, run.question)
    chosen = ", ".join(str(each) for each in assumptions if each.origin == "model")
    cited = {figure.finding.line for figure in text.figures if figure.finding}
    used = [tree.results(node) for node in tree.nodes if node.parent is None or cited & set(node.lines)]
    notes = [note for results in used for note in results.remarks.notes]
    gaps = [*tree.gaps, *(gap for results in used for gap in results.remarks.gaps)]
    # A search that code added is a gap where it failed or nothing else was found, and not where it found nothing.
    for outcome in (run.outcomes[number] for number in tree.nodes[0].lines):
        gaps += outcome.gaps * (not text.text or run.subtasks[outcome.subtask].question.startswith("web("))
    answer = conclude(
        run,
        text,
        writing.shown,
        notes=[*notes, *[f"The model assumed {chosen}."] * bool(chosen)],
        gaps=gaps,
        worksheet=tree.solver.text,
        assumptions=assumptions,
        review=review,
    )
    answer.tree = [
        TreeNode(
            id=node.lines[0],
            parent=None if node.parent is None else tree.nodes[node.parent].lines[0],
            question=node.question,
            context=context,
            answer=answer.answer if node.parent is None else node.answer,
        )
        for node in tree.nodes
        if (context := tree.context(node)) or (node.parent is None and text.text)
    ]
    return answer


class _Writing:
    def __init__(self, tree: Tree, max_questions: int, length: int) -> None:
        self.tree, self.run, self.max_questions, self.length = tree, tree.run, max_questions, length
        self.shown = Shown([])
        self._collected = 0  # nodes
        self._argued_from = 0  # findings, at the last draft
        self._arguments: dict[str, Argument] = {}  # by their drafts

    async def collect(self) -> None:
        """The best of each question in turn. What was shown keeps its names, so that a draft still means the same."""
        tree, items = self.tree, list[Shows](self.shown.items)
        said = f"{self.run.question}\n{tree.solver.text}"
        each = [(await shown_of(self.run, tree.results(node), said)).items for node in tree.nodes[self._collected :]]
        known = set(map(identity, self.shown.findings))
        for item in (item for turn in zip_longest(*each) for item in turn if item):
            if not isinstance(item, Finding):
                items += [item] * (item not in items)
            elif identity(item) not in known:
                known.add(identity(item))
                items.append(item.model_copy(update={"key": False}))  # the sources are what the answer cites
        self.shown, self._collected = Shown(items, said, self.run.companies), len(tree.nodes)

    async def written(self) -> tuple[Prose, Review | None]:
        run, review = self.run, None
        try:
            draft = await self._draft()
        except (BudgetSpent, ModelError) as error:
            run.gaps.append(f"What was found is given without an argument: {error}")
            run.interrupted = True
            return self._listed(), None
        if run.settings.review is not False:
            draft, review = await conduct(run, draft, shown=lambda: self.shown, rewrite=self._draft, gather=self._more)
        drop = (await run.services.models.worker()).profile.drop_untraced
        if not (text := self._argued(self._arguments[draft], drop)).text:
            run.gaps.append(UNARGUED)
            return self._listed(), review
        return text, review

    async def _draft(self, earlier: str = "", objections: Sequence[str] = ()) -> str:
        run, tree = self.run, self.tree
        run.emit(Stage(name="writing"))
        refers = (await run.services.models.worker()).profile.refers
        if earlier and not refers and self._argued_from == len(self.shown.findings):
            return earlier  # code has checked each sentence, and objections only talk a small model out of its answer
        self._argued_from = len(self.shown.findings)
        below = await self._below(0, refers)
        missing = [*tree.gaps, *gaps_of(run), *(f"Nothing was found on: {question}" for question in self._in_vain)]
        argument = await argue(
            run, self.shown, self.length, below=below * refers, gaps=missing, draft=earlier, objections=objections
        )
        self._arguments[argument.draft] = argument
        return argument.draft

    @property
    def _in_vain(self) -> list[str]:
        return [node.question for node in self.tree.nodes[1:] if not self.tree.results(node).findings]

    async def _below(self, parent: int, refers: bool) -> list[str]:
        """The answers to a question's own further questions, from the leaves upward. One without evidence has none."""

        async def answered(place: int, node: Node) -> str:
            below, shown = await self._below(place, refers), self.tree.shown(node)
            if not node.answer and refers and len(shown.findings) > 1:
                draft = await write(self.run, f"{node.question} (Answer in two sentences.)", shown)
                node.answer = check(draft, shown, drop=True).prose.text
            node.answer = node.answer or shown.in_own_words(shown.items[:2]).text
            return " ".join([f"Asked: {node.question} Answered:", *node.answer.split(), *below])

        nodes = [(place, node) for place, node in enumerate(self.tree.nodes) if node.parent == parent]
        return list(await asyncio.gather(*(answered(*each) for each in nodes if self.tree.context(each[1]))))

    async def _more(self, questions: list[str]) -> None:
        for question in questions:
            if len(self.tree.nodes) < self.max_questions and self.tree.is_new(question):
                await self.tree.look_up(Node(question=question, parent=0), "ordered by the reviewer")
        await self.collect()

    def _argued(self, argument: Argument, drop: bool) -> Prose:
        """Empty unless the conclusion stands and something is cited. A point without evidence is left out."""
        conclusion = check(argument.conclusion, self.shown, drop=drop)
        left = self.length - len(conclusion.prose.text.split())
        kept: dict[str, list[Prose]] = {heading: [] for heading in [*argument.sides, UNKNOWN]}
        sides = ([(heading, point) for point in points] for heading, points in argument.sides.items())
        unknown = [(UNKNOWN, " ".join(point.split())) for point in argument.unknown or self._in_vain[:3]]
        for heading, point in (each for turn in zip_longest(*sides, unknown) for each in turn if each):
            checked = check(point, Shown([], self.run.question) if heading == UNKNOWN else self.shown, drop=True)
            words = len(checked.prose.text.split()) + 1 + 2 * (not kept[heading])
            if checked.prose.text and (checked.used or heading == UNKNOWN) and words <= left:
                kept[heading].append(checked.prose)
                conclusion.used += checked.used
                left -= words
        if not conclusion.prose.text or not conclusion.used:
            return Prose()
        text = conclusion.prose
        for heading, points in kept.items():
            text.plain(f"\n\n{heading}\n" * bool(points))
            for each in points:
                text.extend(each, "\n- ")
        charts = [item for item in self.shown.items if isinstance(item, Chart) and item not in conclusion.used]
        text.extend(self.shown.in_own_words(charts), "\n\n")
        return text

    def _listed(self) -> Prose:
        return self.shown.in_own_words(self.shown.items[:LISTED])
