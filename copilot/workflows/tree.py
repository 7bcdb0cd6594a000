"""The tree of a piece of research. Each question adds its own lines to the run's one worksheet."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field

from copilot.agents.planner import Planner
from copilot.agents.researcher import propose
from copilot.check.shown import Shown
from copilot.errors import BadReply, BudgetSpent, ModelError
from copilot.evidence.findings import Finding
from copilot.material.links import links_in
from copilot.material.passages import content_of
from copilot.material.web import web_search_tool
from copilot.runtime.run import Run
from copilot.workflows.material import material_context
from copilot.workflows.planning import ANOTHER_WAY, Planning, search_line
from copilot.worksheet.faults import Fault
from copilot.worksheet.lint import checked
from copilot.worksheet.parse import Line, calls_in
from copilot.worksheet.present import Picture, Results

GROWTH_SHARE = 0.7  # of the budget; the rest is kept for answering


@dataclass(eq=False)
class Node:
    question: str
    parent: int | None = None  # its place among the nodes
    lines: list[int] = field(default_factory=list)  # of the worksheet
    proposed: list[str] | None = None  # None until the model has been asked
    answer: str = ""


class Tree:
    def __init__(self, run: Run) -> None:
        self.run, self.planning = run, Planning(run, run.question)
        self.solver, self.nodes = self.planning.solver, [Node(run.question)]
        self.gaps: list[str] = []  # what the plan for the user's own question leaves open

    def results(self, node: Node) -> Results:
        """Of its lines that no other uses."""
        final = [line.number for line in self.solver.work.sheet.results if line.number in node.lines]
        return self.solver.results(final) if final else Results()

    def shown(self, node: Node) -> Shown:
        items = [item for item in self.results(node).items if not isinstance(item, Picture)]
        return Shown(items, f"{node.question}\n{self.solver.text}", self.run.companies)

    def context(self, node: Node) -> list[Finding]:
        """A finding belongs to the first question that found it."""
        earlier = self.nodes[: self.nodes.index(node)]
        known = {identity(finding) for other in earlier for finding in self.results(other).findings}
        return [finding for finding in self.results(node).findings if identity(finding) not in known]

    async def plant(self) -> None:
        """Looks up the user's own question."""
        self.run.worksheet = ""  # a resumed run grows the tree again, from the replies that it stored
        await self.planning.settle()
        self.gaps, own = await self.planning.gaps(), self.solver.work.sheet.lines
        await self._add(self.nodes[0], [line.text for line in own], 0, searches=self._searches(self.run.question, own))
        if self.solver.remarks("decline"):  # the searches may have answered some of it
            self.gaps = await self.planning.gaps()

    async def grow(self, most: int) -> None:
        run = self.run
        try:
            while len(self.nodes) < most and not any(outcome.interrupted for outcome in run.outcomes.values()):
                if _budget_used(run) > GROWTH_SHARE:
                    run.notes.append("No further questions were asked, so that the budget would last for the answer.")
                    return
                for node in self.nodes:
                    if node.proposed is None and (node.parent is None or self.context(node)):
                        node.proposed = await self._propose(node)
                if not (chosen := await self._most_relevant()):
                    return
                await self.look_up(chosen, "proposed from its context")
        except (BudgetSpent, ModelError) as error:
            run.gaps.append(f"No further questions were asked: {error}")
            run.interrupted = True

    async def _propose(self, node: Node) -> list[str]:
        settings = self.run.settings
        sources = ["the user's documents"] * bool(settings.docs) + ["the user's tables"] * bool(settings.data)
        sources += ["market data", "SEC filings", "news", *["the web"] * self._searches_web]
        asked = [each.question for each in self.nodes]
        with suppress(BadReply):
            return await propose(self.run, node.question, self.shown(node), asked, ", ".join(sources))
        return []

    def is_new(self, question: str) -> bool:
        """A link that the user did not give was planted in a text, and is never looked up."""
        planted = set(links_in(question)) - set(links_in(self.run.question))
        return not planted and all(content_of(question) != content_of(node.question) for node in self.nodes)

    async def _most_relevant(self) -> Node | None:
        candidates = [
            Node(question=question, parent=place)
            for place, node in enumerate(self.nodes)
            for question in node.proposed or []
            if self.is_new(question)
        ]
        if len(candidates) < 2:
            return next(iter(candidates), None)
        texts = [self.run.question, *(node.question for node in candidates)]
        vectors = await asyncio.to_thread((await self.run.services.embedder()).embed_queries, texts)
        return candidates[int((vectors[1:] @ vectors[0]).argmax())]

    async def look_up(self, node: Node, reason: str) -> None:
        """Plans the question by itself, and mends its lines. Where they fail, the run has no gap for it."""
        run, solver, start = self.run, self.solver, len(self.solver.work.sheet.lines)
        planner = Planner(run, node.question)
        planner.context = await material_context(run, node.question)
        looks, lines = (await run.services.models.planner()).profile.replans, list[Line]()
        with suppress(BadReply, Fault):  # the last valid lines stand; a Fault here is a worksheet that is full
            lines = (await planner.plan()).lines
            while True:
                await self._add(node, [line.text for line in lines], start, reason)
                faults = [str(fault) for number, fault in solver.faults.items() if number > start]
                if faults and planner.may_mend:
                    lines = (await planner.mend("\n".join(faults[:3]))).lines
                elif looks and _calls(lines, "look"):
                    looks, seen = looks - 1, self.shown(node).lines(40, named=False)
                    lines = (await planner.again("\n".join(["The worksheet gave:", *seen, ANOTHER_WAY]))).lines
                else:
                    break
        with suppress(Fault):
            # What is declined or asked back of a further question is not the user's concern.
            kept = [line.text for line in lines if not _calls([line], "decline", "ask", "explain", "look")]
            await self._add(node, kept, start, reason, self._searches(node.question, lines))
        self.nodes.append(node)

    @property
    def _searches_web(self) -> bool:
        return not self.run.settings.sample and bool(web_search_tool(self.run.settings.as_of))

    def _searches(self, question: str, lines: list[Line]) -> list[str]:
        """Every question is put to the documents and to the web, unless its plan has read them."""
        wanted = {
            "documents": self.run.settings.docs and not _calls(lines, "documents", "cell", "document_changes"),
            "web": self._searches_web and not _calls(lines, "web", "news"),
        }
        return [search_line(name, question) for name, needed in wanted.items() if needed]

    async def _add(
        self, node: Node, lines: list[str], start: int, reason: str = "", searches: list[str] | None = None
    ) -> None:
        """Its lines take the place of all after `start`."""
        texts = [*(line.text for line in self.solver.work.sheet.lines[:start]), *lines, *(searches or [])]
        if not texts:
            return
        sheet, numbers = checked("\n".join(texts)), list(range(start + 1, len(texts) + 1))
        parent = None if node.parent is None else self.nodes[node.parent].lines[0]
        why = f"{node.question} ({reason})" * bool(reason)
        await self.solver.solve(sheet, {n: {"parent": parent, "reason": why, "optional": True} for n in numbers})
        node.lines = numbers


def identity(finding: Finding) -> str:
    """A passage is the same whichever search found it."""
    whole = getattr(finding.source, "whole", "")
    return whole or f"{finding.entity.symbol} {finding.label} {finding.period.label} {finding.value}"


def _calls(lines: list[Line], *names: str) -> bool:
    return any(name in names for line in lines for name, _ in calls_in(line.formula))


def _budget_used(run: Run) -> float:
    usage, settings, left = run.budget.usage, run.settings, run.budget.seconds_left
    return max(
        (usage.input_tokens + usage.output_tokens) / settings.max_tokens,
        (usage.cost_usd or 0) / settings.max_cost if settings.max_cost else 0,
        usage.seconds / (usage.seconds + left) if left else 0,
    )
