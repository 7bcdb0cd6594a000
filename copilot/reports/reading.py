"""The specialists that read: the company's profile, its risks, the news and the user's own files."""

import asyncio
import re
import textwrap
from collections.abc import Sequence
from contextlib import suppress

from copilot.agents import holdings
from copilot.agents.measuring import measure_of
from copilot.agents.need import Need, entity_pattern
from copilot.agents.prose import from_documents, from_table, read_topic
from copilot.evidence import check_terms
from copilot.evidence.extract import extract
from copilot.evidence.figures import sentences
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
HEADING = "risk_factor"
QUOTES = 5
SHORTEST, LONGEST = 6, 90  # words in a quotation
OWN_ROWS = 3
OWN_COLUMNS = 6


def _distinct(findings: Sequence[Finding]) -> list[Finding]:
    first: dict[object, Finding] = {}
    for finding in findings:
        first.setdefault(finding.value, finding)
    return list(first.values())[:QUOTES]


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
    names = ["industry", *["employees"] * (not run.settings.as_of)]
    measured = await asyncio.gather(
        *(measure_of(run, task.subtask.id, task.company, measures()[n], When()) for n in names)
    )
    outcome.findings = [
        *(finding for one in measured for finding in one.findings),
        *(await _topic(task, "business"))[0],
    ]
    if not outcome.findings:
        task.lacks("profile")


async def _on_topic(task: Task, like: Passage, topic: str) -> list[Finding]:
    """How the risk factor opens whose heading is on the topic; without headings, the passage that is."""
    run, table = task.run, task.run.tables[like.table]
    if HEADING in table.columns:
        for hit in await from_table(run, table, topic, task.company, column=HEADING, title=like.title, limit=1):
            assert isinstance(hit.source, Passage)
            place = {"column": like.column, "quote": ""}
            return [hit.model_copy(update={"source": hit.source.model_copy(update=place)})]
    return await from_table(
        run, table, f"risk from {topic}", task.company, column=like.column, title=like.title, limit=1
    )


def _whole(task: Task, finding: Finding) -> Finding:
    """With a whole sentence for a fragment: its own, or where that runs on and on, the text's first."""
    source = finding.source
    assert isinstance(source, Passage)
    table = task.run.tables[source.table]
    text = str(table.value(source.row, source.column) or "")
    if HEADING in table.columns:
        heading = textwrap.shorten(str(table.value(source.row, HEADING) or ""), 300, placeholder="…")
        source = source.model_copy(update={"location": heading.rstrip(".")})
    start, spans = text.find(source.quote), sentences(text)
    around = [(first, last) for first, last in spans if first < start + max(len(source.quote), 1) and last > start]
    candidates = [text[first:last] for first, last in [*([(around[0][0], around[-1][1])] if around else []), *spans]]
    quote = next((words for words in candidates if SHORTEST <= len(words.split()) <= LONGEST), source.quote)
    return finding.model_copy(update={"value": quote, "source": source.model_copy(update={"quote": quote})})


async def read_risks(task: Task) -> None:
    outcome, company = task.outcome, task.company
    opening, notes, gaps = await _topic(task, "discussion" if task.again else "risk_factors")
    found = []
    if opening and isinstance(source := opening[0].source, Passage):
        found = [finding for topic in task.topics for finding in await _on_topic(task, source, topic)]
        # A filing names its gravest risks first.
        found += [] if task.again else opening
    found = [_whole(task, finding) for finding in found]
    if task.again:
        found += await _web(task, f"{company.name or company.symbol} main business risks")
    outcome.findings = _distinct([finding for finding in found if finding.value])
    if not outcome.findings:
        outcome.gaps += gaps or [f"No risks of {company.title} were found."]
        return
    outcome.notes += notes * bool(opening)
    outcome.notes += ["The risk factors could not be had, so risks are quoted from other sources."] * task.again


async def read_news(task: Task) -> None:
    run, outcome, company = task.run, task.outcome, task.company
    if task.again:
        await _filings(task)
        return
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


def _told_in(table: Table) -> str:
    filled = (
        name for name in ("excerpt", "summary", "body", "text") if name in table.columns and all(table.values(name))
    )
    return next(filled, "title")


async def _filings(task: Task) -> None:
    """What it filed lately is no news, so the gap stays."""
    task.still_lacks()
    with suppress(ToolError):
        table = await task.run.fetch(FILINGS, {"symbol": task.company.symbol}, subtask=task.subtask.id)
        if not {"filing_date", "report_type"} <= set(table.columns):
            return
        days, forms = days_of(table.rows, "filing_date"), table.values("report_type")
        newest = {forms[row]: row for row in oldest_first(days) if forms[row] in ("10-K", "10-Q", "8-K", "20-F", "6-K")}
        for form, row in newest.items():
            fields = {"measure": f"filing_{form}", "label": f"latest {form} filing date", "value": str(days[row])}
            source = table.cell(row, "filing_date")
            task.outcome.findings.append(Finding(entity=task.company, unit="date", source=source, **fields))


async def read_material(task: Task) -> None:
    run, outcome, company = task.run, task.outcome, task.company
    if run.settings.docs:
        name = company.aliases[0] if company.aliases else company.name or company.symbol
        queries = (name, f"{name} results and outlook", f"{name} risks")
        found = [finding for query in queries for finding in await from_documents(run, query)]
        outcome.findings = _distinct([finding for finding in found if _names_company(task, finding)])
    for table in run.user_tables:
        await _own_rows(task, table)
    if not outcome.findings:
        outcome.notes.append(f"Nothing on {company.title} was found in your files.")


def _names_company(task: Task, finding: Finding) -> bool:
    """Whether the passage's chunk or file does: the nearest passage may well be about another company."""
    assert isinstance(finding.source, Passage)
    company, source = task.company, finding.source
    short = [
        word
        for word in company.name.split()[:1]
        if len(word) > 4 and word.lower() not in check_terms.words()["common_names"]
    ]
    names = entity_pattern(company.model_copy(update={"aliases": (*company.aliases, *short)}))
    chunk = task.run.tables[source.table].value(source.row, source.column)
    return bool(names.search(f"{re.sub(r'[_/-]', ' ', source.title)} {source.location} {chunk}"))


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
