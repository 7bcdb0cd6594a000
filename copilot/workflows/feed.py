"""A line's way to its data: keywords, the tool index, and where that settles nothing a subtask agent."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from typing import Any

from copilot import events
from copilot.agents.leads import lead_in
from copilot.agents.offers import TICKERS
from copilot.agents.subtask import Agent
from copilot.evidence.findings import Entity
from copilot.evidence.tables import Table
from copilot.market.assets import asset_named, kind_of
from copilot.market.companies import Resolved, resolve, spelt_alike
from copilot.market.directory import Directory
from copilot.material.web import web_search_tool
from copilot.plan import Subtask
from copilot.runtime.run import Run
from copilot.worksheet.faults import Missing, UnknownName
from copilot.worksheet.feed import Need, Pin
from tools_index.spec import Match, ToolError


@dataclass
class LiveFeed:
    run: Run
    subtask: Subtask
    known: Sequence[str] = ()  # the results of the lines that it depends on
    tools: dict[str, None] = field(default_factory=dict)  # offered or used
    used: dict[str, None] = field(default_factory=dict)  # tables
    _confirmed: dict[str, asyncio.Lock] = field(default_factory=dict)
    _on_file: set[str] = field(default_factory=set)  # the tools on file that an agent of this line has chosen

    @property
    def today(self) -> date:
        return self.run.today

    @property
    def as_of(self) -> date | None:
        return self.run.settings.as_of

    @property
    def cross_check(self) -> bool:
        return self.run.settings.cross_check

    @property
    def tables(self) -> Mapping[str, Table]:
        return self.run.tables

    async def fetch(
        self, tool: str, arguments: dict[str, Any], *, skip: Sequence[str] = (), provider: str = ""
    ) -> Table:
        self.tools[tool] = None
        table = await self.run.fetch(tool, arguments, skip=skip, provider=provider.lower(), subtask=self.subtask.id)
        self.used[table.id] = None
        return table

    async def resolve(self, name: str) -> Entity:
        run = self.run
        if known := next((entity for entity in run.companies if name in entity.aliases), None):
            return known
        found = await self._look_up(name)
        if found.entity not in run.companies:
            run.companies.append(found.entity)
            run.notes += found.notes
            if found.others:
                run.doubts[name] = [found.entity, *found.others]
            run.emit(events.CompaniesResolved(companies=run.companies, notes=run.notes))
        return found.entity

    async def _look_up(self, name: str) -> Resolved:
        """Without telling anyone, since the name may turn out to be no company's. Raises UnknownName or Missing."""

        async def look() -> Resolved:
            try:
                listed, outage = await self.run.services.directory(), None
            except ToolError as error:
                listed, outage = Directory([]), error
            if found := await resolve(name, listed, self.run.services.rows):
                return found
            if outage:
                raise Missing(f"The list of companies could not be had, so “{name}” is unknown: {outage}")
            raise UnknownName(name, spelt_alike(name, listed))

        return await self.run.once(("resolve", name), look)

    async def route(self, need: Need) -> Pin | None:
        always = self.run.settings.agents == "always"
        if need.on_file and self.run.workflow == "calc" and not always:
            return None
        matches = await self._retrieve(need.keywords)
        if not need.on_file:
            return await self._ask(need, await self._with_lead(matches))
        names = [match.name for match in matches]
        own = any(_is_own(match) for match in matches[: names.index(need.on_file) if need.on_file in names else None])
        if not own and not always and (need.on_file in names or not await self._is_usable(need.on_file, matches)):
            return None
        # Once an agent has chosen a statement, the line's other measures in it need none.
        async with self._confirmed.setdefault(need.on_file, asyncio.Lock()):
            if need.on_file in self._on_file and not own:
                return None
            with suppress(Missing):  # where the agent finds nothing better, the tool on file stands
                if pin := await self._ask(need, matches):
                    return pin
            self._on_file.add(need.on_file)
            return None

    async def _with_lead(self, matches: list[Match]) -> list[Match]:
        """A small model's keywords leave out much of what the question says, so its best tool comes second."""
        if self.subtask.only_tools or (await self.run.services.models.worker()).profile.replans:
            return matches
        lead = await lead_in(self.run, self.run.question)
        return list({match.name: match for match in [*matches[:1], lead, *matches] if match}.values())

    async def _is_usable(self, tool: str, matches: list[Match]) -> bool:
        """Whether there is anything to choose: the tool on file, or another that matches well."""
        index = await self.run.services.index()
        return (tool in index and bool(index.usable(index.get(tool)))) or not all(match.weak for match in matches)

    async def _retrieve(self, keywords: Sequence[str]) -> list[Match]:
        index, settings = await self.run.services.index(), self.run.settings
        if self.subtask.only_tools:
            matches = [Match(index.get(name), 1.0) for name in self.subtask.only_tools]
        else:
            matches = await asyncio.to_thread(index.select, keywords, settings.threshold, settings.max_tools)
        matches = [match for match in matches if match.name != "web_search" or web_search_tool(settings.as_of)]
        scores = {match.name: match.score for match in matches}
        self.run.emit(events.ToolsRetrieved(subtask=self.subtask.id, keywords=list(keywords), scores=scores))
        return matches

    async def _ask(self, need: Need, matches: list[Match]) -> Pin | None:
        model, index = await self.run.services.models.worker(), await self.run.services.index()
        subject = await self._subject(need, matches)
        agent = Agent(
            self.run, self, model, index, need, subject, matches[:], lambda words: self._retrieve([words]), self.known
        )
        try:
            pin = await agent.find()
        except Missing as error:
            raise Missing(f"{error}{await self._key_advice(need)}") from None
        finally:
            self.tools |= dict.fromkeys(agent.offered)
        if pin:
            self.run.emit(events.Pinned(line=pin.line))
        return pin

    async def _subject(self, need: Need, matches: list[Match]) -> Entity:
        if need.entity or not need.who:
            return need.entity or Entity()
        asset = asset_named(need.who)
        wanted = any(p.name in TICKERS or p.type == "table" for m in matches for p in m.tool.parameters.values())
        if wanted and not (asset and kind_of(asset.symbol) == "country"):
            with suppress(UnknownName, Missing):
                return (await self._look_up(need.who)).entity
        return asset or Entity(name=need.who)

    async def _key_advice(self, need: Need) -> str:
        """Which key to set, where a tool that lacks one would have served."""
        index, settings = await self.run.services.index(), self.run.settings
        with suppress(ToolError):
            for match in await asyncio.to_thread(index.rank, need.keywords, 3):
                if match.missing_keys and match.score >= settings.threshold and not settings.sample:
                    return f" {match.name} may have it, but needs a key: set {' or '.join(match.missing_keys)}."
        return ""


def _is_own(match: Match) -> bool:
    """Whether it is a good match, and a tool that the user wrote."""
    return match.tool.kind == "user" and not match.weak and match.name != "web_search"
