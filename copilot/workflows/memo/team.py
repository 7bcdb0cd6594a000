"""Who works on a report: the company that is meant, the standing specialists, and those that are called in."""

import asyncio
import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Self

from copilot.agents.master import Directions, proposed_ticker
from copilot.agents.planner import Planner
from copilot.errors import BudgetSpent, CopilotError, ModelError, UsageError
from copilot.evidence.findings import Entity, Finding
from copilot.market.companies import goes_by
from copilot.plan import Subtask
from copilot.runtime.run import Run
from copilot.workflows.feed import LiveFeed
from copilot.workflows.material import material_context
from copilot.workflows.memo.desks import Desk, Method, Office, Section, plans
from copilot.workflows.memo.options import Options, Role
from copilot.worksheet.faults import Missing, UnknownName
from copilot.worksheet.kinds import kind_of
from copilot.worksheet.lint import needs_an_agent
from copilot.worksheet.parse import Sheet
from tools_index.sample.companies import FUND_SYMBOL

BENCHMARK = "SPY"
RIVALS = 5
REASSIGNED = "reassigned to its second route"


def _quoted(given: str | Sequence[str]) -> str:
    return json.dumps(given, ensure_ascii=False)


@dataclass
class Team:
    run: Run
    options: Options
    company: Entity
    kind: str
    office: Office
    own_calls: int = 0  # of a model, for the user's own specialists
    _places: dict[str, str] = field(default_factory=dict)

    @classmethod
    async def for_company(cls, run: Run, options: Options) -> Self:
        """Raises CopilotError for an unknown company, and UsageError for a specialist's unknown tool."""
        for role in options.roles:
            index = await run.services.index()
            if unknown := [tool for tool in role.tools if tool not in index]:
                raise UsageError(
                    f"The specialist “{role.name}” is given {unknown[0]}, but there is no such tool. "
                    "Find its name with `fincopilot tools search`."
                )
        company = await _company(run)
        return cls(run, options, company, await kind_of(_feed(run), company), Office(run))

    @property
    def who(self) -> str:
        return _quoted(self.company.symbol)

    @property
    def method(self) -> Method:
        return plans().methods[self.kind or "general"]

    def _filled(self, lines: Sequence[str], topics: Sequence[str] = ("",)) -> list[str]:
        places = {"who": self.who, "name": _quoted(self.company.name or self.company.symbol), **self._places}
        return list(dict.fromkeys(line.format(**places, topic=_quoted(topic)) for line in lines for topic in topics))

    def _open(self, name: str, desk: Desk, topics: Sequence[str] = ("",)) -> None:
        assign, lines = self.office.assign, getattr(desk, self.kind, None) or desk.lines
        self.office.sections[name] = Section(
            desk.role,
            desk.heading,
            desk.optional,
            assign(self._filled(lines), desk.role, optional=desk.optional),
            assign(self._filled(desk.extras, topics), desk.role, optional=True),
            assign(self._filled(desk.charts), desk.role, optional=True),
        )

    def assign_briefing(self) -> None:
        for name, desk in plans().desks.items():
            if desk.briefs:
                self._open(name, desk)

    async def assign_rest(self, directions: Directions) -> None:
        options, settings = self.options, self.run.settings
        rivals = await self._rivals(options.peers or directions.competitors)
        self._places = {
            "period": _quoted(options.period),
            "benchmark": _quoted(options.benchmark or (FUND_SYMBOL if settings.sample else BENCHMARK)),
            "peers": _quoted(rivals) if rivals else f"top(peers({self.who}), {RIVALS})",
        }
        if rivals and not options.peers:
            self.office.notes.append("The model chose the competitors. Name others with `--peers`.")
        for name, desk in plans().desks.items():
            if not desk.briefs and (name != "material" or settings.docs):
                self._open(name, desk, directions.risks or self.method.topics)
        for name in directions.analyses:
            heading = plans().analyses[name]
            self._open(name, Desk(role="Specialist", heading=heading, lines=[f"{name}({{who}})"], optional=True))

    async def _rivals(self, names: Sequence[str]) -> list[str]:
        found = []
        for name in names:
            try:
                entity = await _feed(self.run).resolve(name)
            except (UnknownName, Missing):
                entity = None
            # A ticker that no list knows has no name. The user may mean it; a model has more likely made it up.
            if entity and (self.options.peers or entity.name not in ("", entity.symbol)):
                found.append(entity.symbol)
            else:
                told = self.office.gaps if self.options.peers else self.office.notes
                told.append(f"“{name}” matches no listed company, and is not compared.")
        return [symbol for symbol in dict.fromkeys(found) if symbol != self.company.symbol]

    async def reassign(self) -> None:
        """A specialist that found nothing takes its second route, once. What the first lacked stays a gap."""
        for name, section in self.office.sections.items():
            if (desk := plans().desks.get(name)) and self.office.failed(section):
                fields = {"reason": REASSIGNED, "parent": section.lines[0], "optional": True}
                section.lines += self.office.assign(self._filled(desk.again), desk.role, **fields)
        await self.office.work()

    async def call_in_own(self) -> None:
        """The user's specialists, and one for the user's tables. Each brief is planned as a question is."""
        roles, before = list(self.options.roles), self.run.budget.usage.model_calls
        if self.run.settings.data:
            brief = "What do the user's tables hold on this company, and what is any position in it worth?"
            roles.append(Role(name="From your tables", brief=brief))
        planners = [await self._planner(role.brief, role.tools) for role in roles]
        sheets = await asyncio.gather(*(planner.plan() for planner in planners), return_exceptions=True)
        called = []
        for number, (role, planner, sheet) in enumerate(zip(roles, planners, sheets, strict=True)):
            if isinstance(sheet, Sheet):
                section = self.office.sections[f"own {number}"] = Section(role.name, " ".join(role.name.split()))
                called.append((role, planner, section, self._take(section, sheet, only_tools=role.tools)))
            elif isinstance(sheet, BudgetSpent | ModelError):
                self.office.gaps.append(f"The specialist “{role.name}” has no worksheet: {sheet}")
            else:
                raise sheet
        await self.office.work()
        for role, planner, section, numbers in called:
            if faults := [str(fault) for number, fault in self.office.solver.faults.items() if number in numbers]:
                with suppress(BudgetSpent, ModelError):
                    sheet = await planner.mend("\n".join(faults[:3]))
                    for number in numbers:
                        self.run.subtasks[number].optional = True
                    self._take(section, sheet, only_tools=role.tools, reason=REASSIGNED, parent=numbers[0])
        await self.office.work()
        for role, _, section, _ in called:
            if self.office.failed(section):
                self.office.gaps.append(f"The specialist “{role.name}” found nothing for its brief.")
        self.own_calls = self.run.budget.usage.model_calls - before

    async def order(self, questions: Sequence[str]) -> list[Finding]:
        """More data for the reviewer, from known measures: an agent's search would take too many calls."""
        sheet = await (await self._planner(" ".join(questions))).plan()
        if needs_an_agent(sheet):
            return []
        section = Section("Reviewer", "Ordered by the reviewer", optional=True)
        self.office.sections[f"ordered {len(self.office.sections)}"] = section
        self._take(section, sheet, reason="ordered by the reviewer", optional=True)
        await self.office.work()
        await self.office.gather(section)
        return section.findings

    async def _planner(self, brief: str, tools: Sequence[str] = ()) -> Planner:
        planner = Planner(self.run, f"{self.company.title}: {brief}")
        held = [f"Get all data with find, which may use only: {', '.join(tools)}."] * bool(tools)
        planner.context = await material_context(self.run, brief, *held)
        return planner

    def _take(self, section: Section, sheet: Sheet, **fields: object) -> list[int]:
        numbers = self.office.assign([line.text for line in sheet.lines], section.role, **fields)
        section.lines = [numbers[line.number - 1] for line in sheet.results]
        return numbers


def _feed(run: Run) -> LiveFeed:
    """For what is looked up before there is a line."""
    return LiveFeed(run, Subtask(id=0, question=run.question))


async def _company(run: Run) -> Entity:
    name = " ".join(run.question.split())
    with suppress(UnknownName):
        return await _feed(run).resolve(name)
    with suppress(UnknownName, BudgetSpent, ModelError):
        if ticker := await proposed_ticker(run, name):
            company = await _feed(run).resolve(ticker)
            if await goes_by(company, name, run.services.rows):
                run.notes.append(f"“{name}” was taken to mean {company.title}.")
                return company
    raise CopilotError(f"{UnknownName(name)}. A report is on one company; give others with --peers.")
