"""The specialists that read: the company's profile, its risks, the news and the user's own files."""

import asyncio
import re
from collections.abc import Sequence
from contextlib import suppress

from copilot.agents import holdings
from copilot.agents.measuring import measure_of
from copilot.agents.need import Need, entity_pattern
from copilot.agents.prose import from_documents, from_table, read_topic
from copilot.evidence.extract import extract
from copilot.evidence.findings import Finding
from copilot.evidence.formulas import NoValue
from copilot.evidence.periods import When
from copilot.evidence.rows import days_of, oldest_first
from copilot.evidence.sources import Passage
from copilot.evidence.tables import Table
from copilot.evidence.vocabulary import datasets, measures
from copilot.reports.desks import Task
from tools_index.spec import ToolError

WEB = "web_search"
FILINGS = "equity.fundamental.filings"
QUOTES = 5
OWN_ROWS = 3
OWN_COLUMNS = 6


def _distinct(findings: Sequence[Finding]) -> list[Finding]:
    return list({finding.value: finding for finding in findings}.values())[:QUOTES]


async def _topic(task: Task, name: str) -> tuple[list[Finding], list[str], list[str]]:
    read = await read_topic(task.run, task.subtask, task.company, measures()[name], Need(task.subtask.question))
    return read.findings, read.notes, read.gaps


async def _web(task: Task, query: str) -> list[Finding]:
    if WEB not in await task.run.services.index():
        return []
    try:
        table = await task.run.fetch(WEB, {"query": query}, subtask=task.subtask.id)
    except ToolError as error:
        task.outcome.notes.append(f"The web search failed: {error}")
        return []
    return await from_table(task.run, table, "", task.company)


async def describe(task: Task) -> None:
    run, outcome = task.run, task.outcome
    names = ["sector", "industry", *["employees"] * (not run.settings.as_of)]
    measured = await asyncio.gather(
        *(measure_of(run, task.subtask.id, task.company, measures()[n], When()) for n in names)
    )
    outcome.findings = [
        *(finding for one in measured for finding in one.findings),
        *(await _topic(task, "business"))[0],
    ]
    if not outcome.findings:
        task.lacks("profile")


async def read_risks(task: Task) -> None:
    outcome, company = task.outcome, task.company
    opening, notes, gaps = await _topic(task, "discussion" if task.again else "risk_factors")
    found = []
    if opening and isinstance(source := opening[0].source, Passage):
        table = task.run.tables[source.table]
        for topic in task.topics:
            query = f"risk from {topic}" if task.again else topic
            found += await from_table(
                task.run, table, query, company, column=source.column, title=source.title, limit=1
            )
        found += [] if task.again or len(found) >= 3 else opening
    if task.again:
        found += await _web(task, f"{company.name or company.symbol} main business risks")
    outcome.findings = list({f.source.model_dump_json(include={"table", "row", "location"}): f for f in found}.values())
    outcome.findings = _distinct(outcome.findings)
    if not outcome.findings:
        outcome.gaps += gaps or [f"No risks of {company.title} were found."]
        return
    outcome.notes += notes * bool(opening)
    outcome.notes += ["The risk factors could not be had, so risks are quoted from other sources."] * task.again


async def read_news(task: Task) -> None:
    run, outcome, company = task.run, task.outcome, task.company
    if task.again:
        return await _filings(task)
    outcome.findings, errors = await _web(task, f"{company.title} latest news"), []
    try:
        table = await run.fetch(datasets()["news"].tool, {"symbol": company.symbol}, subtask=task.subtask.id)
        items = await from_table(run, table, "", company, column=_told_in(table), limit=table.rows.num_rows)
        outcome.findings += sorted(items, key=lambda item: str(item.period.end or ""), reverse=True)[:QUOTES]
    except ToolError as error:
        errors.append(error)
    outcome.findings = _distinct(outcome.findings)
    if not outcome.findings:
        task.lacks("news", errors)
    return None


def _told_in(table: Table) -> str:
    filled = (
        name for name in ("excerpt", "summary", "body", "text") if name in table.columns and all(table.values(name))
    )
    return next(filled, "title")


async def _filings(task: Task) -> None:
    """What it filed lately is no news, so the gap stays."""
    task.lacks("news")
    with suppress(ToolError):
        table = await task.run.fetch(FILINGS, {"symbol": task.company.symbol}, subtask=task.subtask.id)
        if not {"filing_date", "report_type"} <= set(table.columns):
            return
        days, forms = days_of(table.rows, "filing_date"), table.values("report_type")
        newest = {forms[row]: row for row in oldest_first(days) if forms[row] in ("10-K", "10-Q", "8-K", "20-F", "6-K")}
        for form, row in newest.items():
            fields = {"measure": f"filing_{form}", "label": f"latest {form} filing", "value": str(days[row])}
            source = table.cell(row, "filing_date")
            task.outcome.findings.append(Finding(entity=task.company, unit="date", source=source, **fields))


async def read_material(task: Task) -> None:
    run, outcome, company = task.run, task.outcome, task.company
    first_word = company.name.split()[0] if company.name else ""
    names = entity_pattern(
        company.model_copy(update={"aliases": (*company.aliases, *[first_word] * (len(first_word) > 4))})
    )
    if run.settings.docs:
        name = company.aliases[0] if company.aliases else company.name or company.symbol
        for query in (name, f"{name} results and outlook", f"{name} risks"):
            for finding in await from_documents(run, query):
                assert isinstance(source := finding.source, Passage)
                # The nearest passage may well be about another company.
                text = f"{re.sub(r'[_-]', ' ', source.title)} {source.location} {run.tables[source.table].value(source.row, 'text')}"
                outcome.findings += [finding] * bool(names.search(text))
        outcome.findings = _distinct(outcome.findings)
    for table in run.user_tables:
        await _own_rows(task, table)
    if not outcome.findings:
        outcome.notes.append(f"Nothing on {company.title} was found in your files.")


async def _own_rows(task: Task, table: Table) -> None:
    company, outcome = task.company, task.outcome
    if holdings.shares_in(table, company):
        await holdings.value_positions(task.run, Need(task.subtask.question), [company], table, outcome)
    names, types = entity_pattern(company), dict(zip(table.columns, map(str, table.rows.schema.types), strict=True))
    numeric = [column for column, kind in types.items() if re.match(r"u?int|float|double|decimal", kind)]
    for column in (column for column, kind in types.items() if "string" in kind and numeric):
        cells = table.rows[column].unique().to_pylist()
        if cell := next((cell for cell in cells if cell and names.fullmatch(cell.strip())), None):
            with suppress(NoValue):
                within = {"entity": company, "when": When(), "today": task.run.today, "where": {column: cell}}
                rows = await asyncio.to_thread(extract, table, numeric[:OWN_COLUMNS], "all", limit=OWN_ROWS, **within)  # type: ignore[arg-type]
                own = {"entity": company, "details": {"file": table.info.provider}}
                outcome.findings += [finding.model_copy(update=own) for finding in rows.findings]
                outcome.notes += rows.notes
            return
