"""A line's way to its data: keywords, the tool index, and where that settles nothing a subtask agent."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from typing import Any

from copilot import events
from copilot.agents.subtask import Agent
from copilot.evidence.findings import Entity
from copilot.evidence.tables import Table
from copilot.market.companies import Resolved, resolve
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
        known = next((entity for entity in self.run.companies if name in entity.aliases), None)
        return known or (await self.run.once(("resolve", name), lambda: self._resolve(name))).entity

    async def _resolve(self, name: str) -> Resolved:
        run, outage = self.run, None
        try:
            listed = await run.services.directory()
        except ToolError as error:
            listed, outage = Directory([]), error
        if not (found := await resolve(name, listed, run.services.rows)):
            raise (
                Missing(f"The list of companies could not be had, so “{name}” is unknown: {outage}")
                if outage
                else UnknownName(name)
            )
        run.companies.append(found.entity)
        run.notes += found.notes
        if found.others:
            run.doubts[name] = [found.entity, *found.others]
        run.emit(events.CompaniesResolved(companies=run.companies, notes=run.notes))
        return found

    async def route(self, need: Need) -> Pin | None:
        always = self.run.settings.agents == "always"
        if need.on_file and self.run.workflow == "calc" and not always:
            return None
        matches = await self._retrieve(need)
        names = [match.name for match in matches]
        if not need.on_file:
            return await self._ask(need, matches)
        own = any(_is_own(match) for match in matches[: names.index(need.on_file) if need.on_file in names else None])
        if need.on_file in names and not own and not always:
            return None
        # Once an agent has chosen a statement, the line's other measures in it need none.
        async with self._confirmed.setdefault(need.on_file, asyncio.Lock()):
            if need.on_file in self._on_file and not own:
                return None
            if (pin := await self._ask(need, matches)) is None:
                self._on_file.add(need.on_file)
            return pin

    async def _retrieve(self, need: Need) -> list[Match]:
        index, settings = await self.run.services.index(), self.run.settings
        if self.subtask.only_tools:
            matches = [Match(index.get(name), 1.0) for name in self.subtask.only_tools]
        else:
            matches = await asyncio.to_thread(index.select, need.keywords, settings.threshold, settings.max_tools)
        matches = [match for match in matches if match.name != "web_search" or web_search_tool(settings.as_of)]
        scores = {match.name: match.score for match in matches}
        self.run.emit(events.ToolsRetrieved(subtask=self.subtask.id, keywords=list(need.keywords), scores=scores))
        return matches

    async def _ask(self, need: Need, matches: list[Match]) -> Pin | None:
        model, index = await self.run.services.models.worker(), await self.run.services.index()
        tools = [
            match.tool
            for place, match in enumerate(matches)
            if place < model.profile.tools_shown or match.name == need.on_file
        ]
        self.tools |= dict.fromkeys(tool.name for tool in tools)
        try:
            pin = await Agent(self.run, model, index, self.subtask.id, need, tools, self.known).find()
        except Missing as error:
            raise Missing(f"{error}{await self._key_advice(need)}") from None
        if pin:
            self.run.emit(events.Pinned(line=pin.line))
        return pin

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
