"""Serving a need that is stated in the vocabulary's terms. Code makes these calls; no model is asked."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from typing import Protocol

from copilot.agents import filings, options, wording
from copilot.agents.directory import short_name
from copilot.agents.groups import members
from copilot.agents.measuring import Measured, measure_of
from copilot.agents.need import Need
from copilot.agents.ranking import Ranking
from copilot.agents.run import Run
from copilot.agents.shelf import Shelf
from copilot.evidence.analysis import Slant, analyse, standard_measures
from copilot.evidence.comparison import combined, difference, grown, multiple, rank, verdict
from copilot.evidence.findings import Entity, Finding
from copilot.evidence.operations import CHANGES, Operation, correlation
from copilot.evidence.periods import When
from copilot.evidence.selection import Selection, at, latest
from copilot.evidence.sources import of_all
from copilot.evidence.tables import Table
from copilot.evidence.vocabulary import Measure, datasets, measures
from copilot.plan import Outcome, Subtask
from tools_index.spec import ToolError

PEERS_NAMED = 12
PEERS_MEASURED = 10  # each costs a vendor call; market caps come with the list, and so cover all
LISTED = 5
PRICES = {"price", "close"}


class Topic(Protocol):
    """A module that reads one kind of list."""

    TOOL: str

    def arguments(self, need: Need, entity: Entity) -> dict[str, str]: ...

    def read(self, need: Need, entity: Entity, table: Table, today: date) -> Selection: ...


TOPICS: dict[str, Topic] = {"filings": filings, "options": options}


@dataclass
class Lookup:
    run: Run
    subtask: Subtask
    need: Need
    outcome: Outcome
    peer_lists: list[Table]

    async def serve(self, entities: Sequence[Entity]) -> None:
        need, entities = self.need, list(entities)
        wanted = list(need.measures)
        if "peers" in need.cues and (need.entities or not self.peer_lists):
            peers = await self._peers(entities)
            # "Against its peers" keeps the company in the comparison.
            entities = [*entities, *peers] if wanted and not need.ranking else peers
            if not entities:
                return
        elif need.group and not entities and not (entities := await self._group()):
            return
        if need.topic:
            await asyncio.gather(*(self._topic(TOPICS[need.topic], entity) for entity in self._bounded(entities)))
        elif "correlation" in need.cues and len(entities) == 2 and {measure.name for measure in wanted} <= PRICES:
            await self._correlate(entities)
        elif need.ranking and (len(entities) > 1 or self.peer_lists):
            ranking = need.ranking
            winners = await self._rank(ranking, entities)
            wanted = [measure for measure in wanted if measure.name != ranking.measure.name]
            named = need.entities and not self.peer_lists
            await self._measure(entities if named else winners, wanted, need.operation)
            entities = winners
        elif need.ranking:
            await self._over_time(need.ranking, entities, wanted)
        elif wanted:
            await self._measure(self._bounded(entities), wanted, need.operation)
        elif self.peer_lists and not need.is_analysis:
            last = not any(self.subtask.id in other.depends_on for other in self.run.subtasks.values())
            for measured in await self._each(entities[:LISTED], measures()["market_cap"], When(), "value"):
                self._take(replace(measured, gaps=[]), key=last)
        if need.is_analysis:
            await asyncio.gather(*(self._analyse(entity) for entity in entities[:LISTED]))
        for finding in self.outcome.findings:
            finding.in_basis_points = finding.unit == "points" and "basis_points" in need.cues
        self.outcome.entities = entities

    async def _topic(self, topic: Topic, entity: Entity) -> None:
        try:
            table = await self.run.fetch(topic.TOOL, topic.arguments(self.need, entity), subtask=self.subtask.id)
        except ToolError as error:
            self.outcome.gaps.append(f"No {self.need.topic} of {entity.title}: {error}")
            return
        self.outcome.tables.append(table.id)
        selection = topic.read(self.need, entity, table, self.run.today)
        gaps = [f"The data on {entity.title} has no {missing}." for missing in selection.missing]
        self._take(Measured(selection.findings, selection.notes, gaps))

    async def _correlate(self, entities: list[Entity]) -> None:
        first, second = await self._each(entities, measures()["close"], self.need.when, "average")
        self.outcome.gaps += first.gaps + second.gaps
        if first.line and second.line:
            selection = correlation(first.line, second.line, self.need.when, self.run.today)
            gaps = [f"No correlation for {missing}." for missing in selection.missing]
            self._take(Measured(selection.findings, selection.notes, gaps))

    async def _over_time(self, ranking: Ranking, entities: list[Entity], wanted: list[Measure]) -> None:
        """With one company a superlative is about time, unless it only says again how that company was chosen."""
        others = [measure for measure in wanted if measure.name != ranking.measure.name]
        if not (others and self.subtask.depends_on and not self.need.entities):
            extreme: Operation = "highest" if ranking.highest else "lowest"
            if self.need.operation in CHANGES:
                extreme = "best_step" if ranking.highest != self.need.falling else "worst_step"
            await self._measure(entities, [ranking.measure], extreme)
            narrowed = self.need.when.historical or self.need.firm or self.run.settings.as_of
            if ranking.measure.name == "price_target" and not narrowed:
                # A target of the last year may have been withdrawn; the consensus says which stand today.
                standing = measures()["high_target" if ranking.highest else "low_target"]
                for measured in await self._each(entities, standing, When(), "value"):
                    self._take(replace(measured, gaps=[]))
        await self._measure(entities, others, self.need.operation)

    def _take(self, measured: Measured, *, key: bool = True) -> None:
        self.outcome.findings += [f if key else f.model_copy(update={"key": False}) for f in measured.findings]
        self.outcome.notes += measured.notes
        self.outcome.gaps += measured.gaps

    def _bounded(self, entities: list[Entity]) -> list[Entity]:
        if not self.peer_lists or len(entities) <= PEERS_MEASURED:
            return entities
        self.outcome.notes.append(f"Only the {PEERS_MEASURED} largest companies were looked up.")
        return entities[:PEERS_MEASURED]

    async def _each(self, entities: Sequence[Entity], measure: Measure, when: When, how: Operation) -> list[Measured]:
        subjects = entities if measure.of_company else [Entity()]
        need, lists = self.need, self.peer_lists
        one = partial(measure_of, self.run, self.subtask.id, firm=need.firm, provider=need.provider)
        return await asyncio.gather(*(one(e, measure, when, how, lists, threshold=need.threshold) for e in subjects))

    async def _measure(self, entities: Sequence[Entity], wanted: Sequence[Measure], operation: Operation) -> None:
        prose = [measure for measure in wanted if "prose" in measure.shapes]
        numeric = [measure for measure in wanted if measure not in prose]
        by_measure = await asyncio.gather(*(self._each(entities, m, self.need.when, operation) for m in numeric))
        for results in by_measure:
            for measured in results:
                self._take(measured)
            leads = [measured.findings[0] for measured in results if measured.findings]
            if amount := self.need.invested:
                self.outcome.findings += [grown(amount, lead, self.run.tables) for lead in leads if lead.change]
            self._across(results[0].findings if len(results) == 1 and operation == "value" else leads)
        if len(by_measure) == 2 and len(entities) < 2 and operation == "value":
            self._across([results[0].findings[0] for results in by_measure if results and results[0].findings])
        if (
            operation in CHANGES
            and (self.need.invested or "return" in self.need.text.lower())
            and {m.name for m in numeric} & PRICES
        ):
            self.outcome.notes.append("The return is that of the price alone, without dividends.")
        for measure in prose:
            from copilot.agents.prose import read_topic

            for entity in entities:
                self._take(await read_topic(self.run, self.subtask, entity, measure, self.need))

    def _across(self, leads: list[Finding]) -> None:
        """The sum or difference of several values, where the question asks for one."""
        if "combined" in self.need.cues and (total := combined(leads, self.run.tables)):
            self.outcome.findings.append(total)
        elif "multiple" in self.need.cues and (times := multiple(leads, self.run.tables)):
            self.outcome.findings.append(times)
        elif "difference" in self.need.cues and (gap := difference(leads, self.run.tables)):
            self.outcome.findings.append(gap)

    async def _peers(self, companies: list[Entity]) -> list[Entity]:
        peers: list[Entity] = []
        for company in companies[:1]:
            arguments = {"symbol": company.symbol} | ({"scope": "global"} if "worldwide" in self.need.cues else {})
            try:
                table = await self.run.fetch(datasets()["peers"].tool, arguments, subtask=self.subtask.id)
            except ToolError as error:
                self.outcome.gaps.append(f"No peers for {company.title}: {error}")
                continue
            self.peer_lists = [table]
            self.outcome.tables.append(table.id)
            names = table.values("name" if "name" in table.columns else "symbol")
            listed = zip(table.values("symbol"), names, strict=True)
            peers = [Entity(symbol=symbol, name=short_name(name or symbol)) for symbol, name in listed]
            more = " and smaller ones" * (len(peers) > PEERS_NAMED)
            tickers = ", ".join(peer.symbol for peer in peers[:PEERS_NAMED])
            self.outcome.verdicts.append(f"The peers of {company.title} are {tickers}{more}.")
            self.outcome.notes += table.info.notes
            if wording.pattern("peer_count").search(self.need.text):
                self.outcome.findings.append(_peer_count(company, table))
        return peers

    async def _group(self) -> list[Entity]:
        need = self.need
        try:
            table = await self.run.fetch(datasets()["screener"].tool, {}, subtask=self.subtask.id)
        except ToolError as error:
            self.outcome.gaps.append(f"No list of companies in “{need.group}”: {error}")
            return []
        smallest = need.ranking and need.ranking.measure.name == "market_cap" and not need.ranking.highest
        companies, notes = members(table, need.group, worldwide="worldwide" in need.cues, largest=not smallest)
        self.peer_lists = [table]
        self.outcome.notes += notes
        self.outcome.gaps += [] if companies else [f"The stock list has no sector or industry named “{need.group}”."]
        return companies

    async def _rank(self, ranking: Ranking, entities: list[Entity]) -> list[Entity]:
        need = self.need
        by_size = ranking.measure.name == "market_cap"
        # In "the largest peer's revenue in 2024", the year and any growth belong to the revenue.
        aside = by_size and any(measure.name != "market_cap" for measure in need.measures)
        when = When() if aside else need.when
        operation: Operation = "value" if aside else need.operation
        stretch = when.span or when.count or any(point.grain != "day" for point in when.points)
        if operation == "value" and stretch and wording.pattern("peak").search(need.text):
            operation = "highest" if ranking.highest else "lowest"
        listed = by_size and self.peer_lists and "market_cap" in self.peer_lists[0].columns
        results = await self._each(entities if listed else self._bounded(entities), ranking.measure, when, operation)
        leads = [measured.findings[0] for measured in results if measured.findings]
        order = rank(leads, ranking.highest)
        if order is None:
            self.outcome.gaps.append(f"The {ranking.measure.label} figures are in different currencies: not ranked.")
        if self.peer_lists and ranking.count > PEERS_MEASURED:
            ranking = replace(ranking, count=PEERS_MEASURED)
        chosen = (order or [])[ranking.place - 1 :][: ranking.count]
        if order and not chosen:
            self.outcome.gaps.append(f"Only {len(order)} companies could be ranked by {ranking.measure.label}.")
        winners = [finding.entity for finding in chosen]
        shown = winners if self.peer_lists and order else entities
        runners_up = [finding.entity for finding in (order or [])[: ranking.count + 2]]
        places = {finding.entity: place for place, finding in enumerate(order or [])}
        for measured in sorted(
            results, key=lambda m: places.get(m.findings[0].entity, 0) if m.findings else len(places)
        ):
            entity = measured.findings[0].entity if measured.findings else None
            if entity in shown or entity in runners_up or not (entity or listed):
                self._take(
                    measured if entity in shown or not entity else replace(measured, notes=[]), key=entity in shown
                )
        if order and chosen and len(order) > 1:
            among = "those listed" if need.group else "the peers" if self.peer_lists else "those compared"
            self.outcome.verdicts.append(verdict(chosen, ranking.highest, among, ranking.place))
        self._across(leads)
        return winners

    async def _analyse(self, entity: Entity) -> None:
        when, today = self.need.when, self.run.today
        shelf, selection = Shelf(self.run, self.subtask.id, entity, when, history=True), Selection()
        lines = [line for line in await asyncio.gather(*map(shelf.line, standard_measures())) if line]
        chosen = {}
        if lines:
            lead = lines[0]
            last = at(lead, when.points[-1], today, selection) if when.points else latest(lead, today, selection)
            placed = {line.measure.name: (line, line.near(last.day)) for line in lines if last and last.day}
            chosen = {name: (line, observation) for name, (line, observation) in placed.items() if observation}
        slant: Slant | None = "bear" if "bear" in self.need.cues else "bull" if "bull" in self.need.cues else None
        self.outcome.findings += analyse(chosen, slant)
        self.outcome.notes += selection.notes
        self.outcome.gaps += [f"No statements of {entity.title} for {period}." for period in selection.missing]
        self.outcome.gaps += [f"Statements of {entity.title} are missing: {error}" for error in shelf.errors]


def _peer_count(company: Entity, peers: Table) -> Finding:
    count = peers.info.row_count
    source = of_all("len", (peers.cell(row, "symbol") for row in range(count)))
    return Finding(
        entity=company, measure="peers", label="number of peers", value=float(count), unit="count", source=source
    )
