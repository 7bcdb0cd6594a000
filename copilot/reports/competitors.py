"""The competitor analyst: the company beside its peers, on size, return and the measures chosen for it."""

import asyncio
from collections.abc import Iterator

from copilot.agents.charting import draw, tables_of
from copilot.agents.companies import merged
from copilot.agents.directory import short_name
from copilot.agents.shelf import Shelf
from copilot.charts.plot import Panel, Plot, Trace
from copilot.evidence.comparison import rank
from copilot.evidence.findings import Entity, Finding
from copilot.evidence.periods import When
from copilot.evidence.selection import day
from copilot.evidence.vocabulary import Measure, datasets, measures
from copilot.reports.desks import Task
from copilot.reports.prices import closes, in_period, return_between
from copilot.reports.valuation import is_past, on_last_close
from copilot.reports.wording import listed, name_of, plain
from tools_index.spec import ToolError

PEERS = 4
PLACES = ["first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth"]


async def compare(task: Task) -> None:
    outcome, peers = task.outcome, await _peers(task)
    if not peers:
        return
    own, _ = await closes(task, task.company)
    period = in_period(own, task.options.period) if own else []

    async def of(entity: Entity) -> list[Finding]:
        line, _ = await closes(task, entity) if period else (None, [])
        found = [
            *await asyncio.gather(*(_reported(task, entity, measure) for measure in task.measures)),
            (await on_last_close(task, entity, "pe"))[0] if line else None,
            return_between(line, day(period[0]), day(period[-1])) if line else None,
        ]
        return [finding for finding in found if finding]

    everyone = [task.company, *peers]
    sizes, others = await _sizes(task, everyone), await asyncio.gather(*map(of, everyone))
    rows = [[*filter(None, [size]), *row] for size, row in zip(sizes, others, strict=True)]
    # A measure that no competitor has compares nothing.
    compared = {finding.label for row in rows[1:] for finding in row}
    outcome.findings = [finding for row in rows for finding in row if finding.label in compared]
    outcome.entities = everyone
    by_code = "" if task.run.companies[1:] else ", which share its industry code in the vendor's list"
    outcome.verdicts.append(f"It is compared with {listed([plain(peer.title) for peer in peers])}{by_code}.")
    outcome.gaps += _gaps(task, everyone, rows, bool(period))
    if is_past(task) and any(finding.period.end is None for finding in outcome.findings):
        outcome.notes.append("The competitors' market caps are from the latest stock list, not of the report's date.")
    if plot := _plot(task):
        outcome.charts += await draw(task.run, "peers", plot)


async def _peers(task: Task) -> list[Entity]:
    """Those that the user named; else the master's, filled up from the same industry."""
    named = task.run.companies[1:]
    if named and (task.options.peers or len(named) >= PEERS - 1):
        chooser = "you" if task.options.peers else "the planning model, and confirmed as listed companies"
        task.outcome.notes.append(f"The competitors were named by {chooser}.")
        return named
    arguments = {"symbol": task.company.symbol} | ({"scope": "global"} if task.again else {})
    try:
        table = await task.run.fetch(datasets()["peers"].tool, arguments, subtask=task.subtask.id)
    except ToolError as error:
        if not named:
            task.lacks("competitors", [error])
        return named
    names = table.values("name" if "name" in table.columns else "symbol")
    alike = [Entity(symbol=s, name=short_name(n or s)) for s, n in zip(table.values("symbol"), names, strict=True)]
    task.outcome.notes += table.info.notes
    if named:
        task.outcome.notes.append(f"The planning model named {listed([peer.symbol for peer in named])} as competition.")
    return merged([*named, *alike])[:PEERS]


async def _sizes(task: Task, everyone: list[Entity]) -> list[Finding | None]:
    """For a report of the past, those of its day, if they can be had for all."""
    if is_past(task):
        then = await asyncio.gather(*(on_last_close(task, entity, "market_cap") for entity in everyone))
        if all(finding for finding, _ in then):
            return [finding for finding, _ in then]
    return await asyncio.gather(*(_size(task, entity) for entity in everyone))


async def _size(task: Task, entity: Entity) -> Finding | None:
    """From one list where possible, so that all are of one day."""
    measure, shelf = measures()["market_cap"], Shelf(task.run, task.subtask.id, entity, When())
    line = await shelf.line(measure.model_copy(update={"at": {"screener": measure.at["screener"]}}))
    line = line or await shelf.line(measure)
    return line.finding(line.observations[-1]) if line and line.observations[-1].value else None


async def _reported(task: Task, entity: Entity, measure: Measure) -> Finding | None:
    line = await task.shelf(entity).line(measure)
    return line.finding(line.observations[-1]) if line else None


def _gaps(task: Task, everyone: list[Entity], rows: list[list[Finding]], priced: bool) -> Iterator[str]:
    """One for all the competitors that lack the same. The company's own gaps are other specialists' to name."""
    lacking: dict[str, list[str]] = {}
    for entity, row in zip(everyone[1:], rows[1:], strict=True):
        kinds = {
            "statements": any(finding.measure == measure.name for finding in row for measure in task.measures),
            "prices for the same days": any(finding.change for finding in row) or not priced,
        }
        if absent := [kind for kind, found in kinds.items() if not found]:
            lacking.setdefault(" or ".join(absent), []).append(entity.symbol)
    for what, symbols in lacking.items():
        yield f"No {what} could be had for the competitor{'s' * (len(symbols) > 1)} {listed(symbols)}."


def column_of(finding: Finding) -> str:
    return name_of(finding) + " (latest list)" * (finding.period.end is None)


def _place(company: Entity, order: list[Finding]) -> str:
    symbols = [finding.entity.symbol for finding in order]
    if company.symbol not in symbols:
        return ""
    place, what = symbols.index(company.symbol), "price return" if order[0].change else order[0].label
    rank_words = "highest" if place == 0 else "lowest" if place == len(order) - 1 else f"{PLACES[place]} highest"
    return f"the {rank_words} {what}"


def _plot(task: Task) -> Plot | None:
    findings, ranked = task.outcome.findings, []
    for label in dict.fromkeys(finding.label for finding in findings):
        # Amounts in different currencies are not ranked.
        order = rank([finding for finding in findings if finding.label == label], highest=True)
        if order and len(order) > 1:
            ranked.append(order)
    if not ranked:
        return None
    # Size, and then ratios, which say more than further amounts.
    shown = [ranked[0], *sorted(ranked[1:], key=lambda order: order[0].unit == "money")][:3]
    panels = []
    for order in shown:
        lead, bars = order[0], Trace("", {finding.entity.symbol: float(finding.value) for finding in order})
        panels.append(Panel("ranks", column_of(lead), lead.unit, lead.currency, [bars], task.company.symbol))
    known = any(finding.entity == task.company for order in shown for finding in order)
    subject = task.company if known else shown[0][0].entity
    places = [place for order in shown if (place := _place(subject, order))]
    caption = f"Of those shown, {subject.symbol} has {listed(places)}."
    tables = tables_of([finding for order in shown for finding in order])
    return Plot(
        f"{task.company.title} and its competitors",
        caption,
        panels,
        tables,
    )
