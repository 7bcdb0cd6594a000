"""From a question to a worksheet that has run: faults go back to the planner, a bounded number of times."""

from collections.abc import Sequence
from contextlib import closing, suppress

from copilot.agents.planner import Planner, Turn
from copilot.answer import Answer
from copilot.check.draft import check
from copilot.check.shown import Shown
from copilot.errors import BadReply, BudgetSpent, ModelError
from copilot.events import Stage
from copilot.market.companies import goes_by
from copilot.runtime.run import Run
from copilot.workflows.ahead import Ahead
from copilot.workflows.conclude import gaps_of
from copilot.workflows.material import material_context
from copilot.workflows.second_try import doubts
from copilot.workflows.solving import Solver
from copilot.worksheet.faults import Fault, UnknownName
from copilot.worksheet.feed import Pin
from copilot.worksheet.lint import checked, pins_of, unused_numbers, without_pins
from copilot.worksheet.parse import Sheet, parse
from copilot.worksheet.present import Picture

LONGEST_OUTCOME = 400
LONGEST_SEARCH = 400
ONLY_SEARCHED = "The model's worksheet gave no result, so this is only what a search of the documents found."
ANOTHER_WAY = "Write the whole worksheet again, with what is still needed or another way to that data. Else repeat it."


def conversation(earlier: Sequence[Answer]) -> tuple[list[Turn], list[Pin]]:
    turns, pins = [], []
    for answer in earlier:
        sheet = parse(answer.worksheet) if answer.worksheet else Sheet([])
        told = answer.clarification or answer.workflow != "ask" or not answer.worksheet
        question = "(the user's own worksheet)" if answer.workflow == "calc" else answer.question
        turns.append(Turn(question, without_pins(sheet), " ".join(answer.answer.split())[:LONGEST_OUTCOME] * told))
        pins += pins_of(sheet)
    return turns, pins


def search_line(function: str, question: str) -> str:
    return f"{function}({question[:LONGEST_SEARCH]!r})"


class Planning:
    def __init__(self, run: Run, question: str, turns: Sequence[Turn] = (), pins: Sequence[Pin] = ()) -> None:
        self._run, self._question = run, question
        self.said = "\n".join([*(turn.question for turn in turns), question])
        self.solver = Solver(run, [*pins, *(pins_of(checked(run.pins)) if run.pins else ())])
        self._planner = Planner(run, question, turns)
        self._unknown: dict[str, str] = {}  # names that a worksheet had and the list of companies has not
        self._doubts: list[str] = []

    async def settle(self) -> None:
        run, planner, solver = self._run, self._planner, self.solver
        with closing(Ahead(run)) as ahead:
            await solver.solve(await self._first(ahead))
        replans = (await run.services.models.planner()).profile.replans
        with suppress(BadReply):  # the last valid worksheet stands
            while not any(outcome.interrupted for outcome in run.outcomes.values()):
                causes = [fault.cause for fault in solver.faults.values()]
                self._unknown |= {cause.name: f"{cause}." for cause in causes if isinstance(cause, UnknownName)}
                if solver.faults and planner.may_mend:
                    sheet = await planner.mend("\n".join(map(str, list(solver.faults.values())[:3])))
                elif replans and (
                    solver.remarks("look") or (gaps_of(run) and not solver.results().findings and not solver.faults)
                ):
                    replans = replans - 1 if solver.remarks("look") else 0
                    failures = gaps_of(run)
                    sheet = await planner.again(self._seen(ANOTHER_WAY))
                    self._doubts += failures * sheet.text.startswith("decline(")
                else:
                    return
                if sheet.text == solver.work.sheet.text:
                    return
                await solver.solve(sheet)

    async def search_instead(self) -> None:
        """A small planner sees little of a document, so its failure does not show that the answer is not there."""
        run, solver = self._run, self.solver
        if not run.settings.docs or (await run.services.models.planner()).profile.replans:
            return
        stopped = any(outcome.interrupted for outcome in run.outcomes.values())
        if not (stopped or solver.results().items or solver.remarks("ask") or solver.remarks("explain")):
            await self._append([search_line("documents", self._question)], "no other line gave a result")
            self._doubts += [ONLY_SEARCHED] * bool(solver.results().items)

    async def _first(self, ahead: Ahead) -> Sheet:
        run = self._run
        self._planner.context = await material_context(run, self._planner.said)
        if run.worksheet:
            await self._planner.resumed(run.worksheet)
            return checked(run.worksheet)
        run.emit(Stage(name="planning"))
        try:
            return await self._planner.plan(ahead)
        except BadReply as error:
            self._doubts.append(str(error))
            return Sheet([])

    async def add(self, questions: Sequence[str], reason: str) -> None:
        """Further lines for further questions. The worksheet so far stays, and a failure of theirs is no gap."""
        with suppress(BudgetSpent, ModelError, Fault):
            sheet = await self._planner.again(
                self._seen(f"Write only the further lines that answer: {' '.join(questions[:3])}", keep=True)
            )
            await self._append([line.text for line in sheet.lines], reason)

    async def _append(self, texts: Sequence[str], reason: str) -> None:
        old = self.solver.work.sheet
        known = {line.text for line in old.lines}
        new = [text for text in texts if text not in known]
        fields = {len(old.lines) + number: {"reason": reason, "optional": True} for number in range(1, len(new) + 1)}
        await self.solver.solve(checked("\n".join([old.text, *new])), fields)

    def _seen(self, order: str, *, keep: bool = False) -> str:
        items = [item for item in self.solver.results().items if not isinstance(item, Picture)]
        lines = [*Shown(items).lines(40, named=False), *(f"Missing: {gap}" for gap in gaps_of(self._run))]
        return "\n".join(["The worksheet gave:", *lines, order + " Use no name of the earlier lines." * keep])

    def query(self, *, may_ask: bool) -> str:
        """A question back: the planner's own, or in a conversation one about a name that fits several companies."""
        if asked := self.solver.remarks("ask"):
            return asked[0]
        for name, candidates in self._run.doubts.items() if may_ask else ():
            return f"Which “{name}” do you mean: {' or '.join(entity.title for entity in candidates)}?"
        return ""

    async def gaps(self) -> list[str]:
        """What the plan itself leaves open."""
        run, sheet = self._run, self.solver.work.sheet
        results = self.solver.results()
        gaps, found = list(self._doubts), bool(results.findings)
        gaps += [f"Only the ends of the {label} are shown. Ask for a chart or a statistic." for label in results.cut]
        for reason in self.solver.remarks("decline"):
            words = check(reason, Shown([], self.said), drop=True).prose.text
            gaps.append(f"“{self._question}” cannot be answered{' in full' * found}. {words}".strip())
        # The planner may put a listed company in the place of an unknown name, if that company says that it goes by it.
        for name, gap in self._unknown.items():
            if not any([await goes_by(entity, name, run.services.rows) for entity in run.companies]):
                gaps.append(gap)
        if found and (unused := unused_numbers(self._question, sheet)):
            gaps.append(
                f"The calculation does not use the question's {', '.join(unused)}, so it may not be what was asked."
            )
        return gaps or await doubts(run, self._planner, self.solver.work)
