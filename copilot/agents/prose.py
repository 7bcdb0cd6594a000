"""Findings from prose: the user's documents, filings, news and web results. Text is searched, never pasted whole."""

import asyncio
from typing import Any

from copilot.agents.measuring import Measured
from copilot.agents.need import Need
from copilot.agents.run import Run
from copilot.evidence.findings import Entity, Finding, Period
from copilot.evidence.rows import day_of
from copilot.evidence.sources import Passage
from copilot.evidence.tables import Table
from copilot.evidence.vocabulary import Dataset, Measure, datasets
from copilot.material.passages import RELEVANT, best_sentences, search_text
from copilot.plan import Subtask
from tools_index.calls.rows import to_table
from tools_index.embedding import load_embedder
from tools_index.spec import ToolError

PASSAGES = 3
QUOTE_WORDS = 50
PROSE_COLUMNS = ("text", "content", "body", "snippet", "excerpt", "summary")
HEADING_COLUMNS = ("risk_factor", "title")
YEARS_BACK = 2  # how far to look for a filing where the latest cannot be had


def prose_column(table: Table) -> str | None:
    return next((column for column in PROSE_COLUMNS if column in table.columns), None)


def is_prose(table: Table) -> bool:
    return prose_column(table) is not None


async def from_documents(run: Run, query: str, limit: int = PASSAGES) -> list[Finding]:
    """The relevant passages of the user's documents. The chunks that they stand in are kept as a table."""
    library = await run.library()
    chunks = (
        [c for c in await asyncio.to_thread(library.search, query, limit) if c.score >= RELEVANT] if library else []
    )
    if not chunks:
        return []
    rows = to_table([{"file": chunk.title, "place": chunk.location, "text": chunk.text} for chunk in chunks])
    table = run.keep(rows, "docs", "documents", arguments={"query": query})
    quotes = await asyncio.to_thread(lambda: [_quote(run, chunk.text, query) for chunk in chunks])
    return [
        _finding(table, row, "text", quote, Entity(), chunk.title, chunk.location)
        for row, (chunk, quote) in enumerate(zip(chunks, quotes, strict=True))
    ]


async def from_table(
    run: Run,
    table: Table,
    query: str,
    entity: Entity,
    *,
    column: str | None = None,
    title: str = "",
    limit: int = PASSAGES,
) -> list[Finding]:
    """The passages that bear on the query; without a query, how the first rows open."""
    column = column or prose_column(table) or table.columns[0]
    texts = [str(text or "") for text in table.values(column)]
    heading = next((name for name in HEADING_COLUMNS if name in table.columns and name != column), None)
    if query:
        hits = await asyncio.to_thread(search_text, texts, query, load_embedder(run.settings.embedder), limit)
        relevant = [hit for hit in hits if hit.score >= RELEVANT]
        quotes = await asyncio.to_thread(lambda: [_quote(run, hit.quote, query) for hit in relevant])
        found = [(hit.index, column, quote, hit.location) for hit, quote in zip(relevant, quotes, strict=True)]
    else:
        rows = [row for row, text in enumerate(texts) if text][:limit]
        found = [(row, column, _opening(texts[row]), "") for row in rows]
    findings = []
    for row, source_column, quote, place in found:
        headed = " ".join(str(table.value(row, heading) or "").split()[:14]) if heading else ""
        named = title or headed or table.info.tool
        findings.append(_finding(table, row, source_column, quote, entity, named, place or headed * bool(title)))
    return findings


async def read_topic(run: Run, subtask: Subtask, entity: Entity, measure: Measure, need: Need) -> Measured:
    """A company's risk factors, discussion, news or description, searched for whatever else the subtask says."""
    name, columns = next(iter(measure.at.items()))
    dataset, errors = datasets()[name], []
    for arguments in _editions(dataset, need, run):
        try:
            table = await run.fetch(dataset.tool, {"symbol": entity.symbol} | arguments, subtask=subtask.id)
        except ToolError as error:
            errors.append(error)
            continue
        year = arguments.get("calendar_year", 0) - dataset.filed_after if arguments else None
        title = f"{entity.name or entity.symbol} {measure.label}{f', FY{year}' if year else ''}" * (name != "news")
        column = next((column for column in columns if column in table.columns), None)
        topic = " ".join(need.unexplained)
        findings = await from_table(run, table, topic, entity, column=column, title=title)
        gaps = [f"Nothing on “{topic}” in the {measure.label} of {entity.title}."] * (not findings)
        notes = [f"The {measure.label} quoted are those of FY{year}; no later filing could be read."] * bool(errors)
        return Measured(findings, notes, gaps)
    return Measured(
        gaps=[f"No {measure.label} for {entity.title}{f' ({need.when})' * bool(str(need.when))}: {errors[0]}"]
    )


def _editions(dataset: Dataset, need: Need, run: Run) -> list[dict[str, Any]]:
    """The arguments to try: the filing of the year asked about, else the latest and then earlier ones."""
    if dataset.filing is None:
        return [{}]
    years = [need.when.points[-1].year] if need.when.points else [run.today.year - n - 1 for n in range(YEARS_BACK)]
    dated = [dataset.filing | {"calendar_year": year + dataset.filed_after} for year in years]
    return dated if need.when.points else [{}, *dated]


def _quote(run: Run, text: str, query: str) -> str:
    return best_sentences(text, query, load_embedder(run.settings.embedder), QUOTE_WORDS)


def _opening(text: str) -> str:
    from copilot.material.chunks import sentences

    start, end = next(iter(sentences(text, QUOTE_WORDS)), (0, 0))
    return text[start:end]


def _finding(table: Table, row: int, column: str, quote: str, entity: Entity, title: str, place: str) -> Finding:
    url = str(table.value(row, "url") or "") if "url" in table.columns else ""
    day = day_of(table.value(row, table.info.date_column)) if table.info.date_column else None
    origin = table.cell(row, column).model_dump(exclude={"kind"})
    source = Passage(**origin, quote=quote, title=title, location=place, url=url or None)
    period = Period(label=f"on {day}", end=day, years=(day.year,)) if day else Period()
    return Finding(
        entity=entity, measure="passage", label="passage", period=period, value=quote, unit="text", source=source
    )
