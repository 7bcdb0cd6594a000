"""Findings from prose: the user's documents, filings, news and web results. Text is searched, never pasted whole."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from itertools import islice
from typing import Any

from copilot.agents.measuring import Measured
from copilot.agents.need import Need
from copilot.agents.run import Run
from copilot.events import ToolCalled
from copilot.evidence.findings import Entity, Finding, Period
from copilot.evidence.rows import day_of
from copilot.evidence.sources import Passage
from copilot.evidence.tables import Table
from copilot.evidence.vocabulary import Dataset, Measure, datasets
from copilot.material.chunks import sentences
from copilot.material.documents import Chunk
from copilot.material.passages import RELEVANT, Hit, best_sentences, search_text
from copilot.material.web import web_search_tool
from copilot.plan import Subtask
from tools_index.calls.rows import to_table
from tools_index.embedding import load_embedder
from tools_index.spec import ToolError

PASSAGES = 3
QUOTE_WORDS = 50
LONG_SENTENCE = 90  # words, up to which a sentence is quoted whole
HEADING_WORDS = 14
CLOSE = 0.75  # of the best passage's score
NEARLY = 0.85
WEB = "web_search"
PROSE_COLUMNS = ("text", "content", "body", "snippet", "excerpt", "summary")
HEADING_COLUMNS = ("risk_factor", "title")
YEARS_BACK = 2  # how far to look for a filing where the latest cannot be had


def prose_column(table: Table) -> str | None:
    return next((column for column in PROSE_COLUMNS if column in table.columns), None)


def is_prose(table: Table) -> bool:
    return prose_column(table) is not None


async def document_quotes(
    run: Run, query: str, limit: int = PASSAGES, *, naming: str = "", skip: Collection[str] = ()
) -> list[tuple[Chunk, str]]:
    """The relevant chunks of the user's documents with their quotes, best first, but for quotes in `skip`."""
    library = await run.documents()

    def search() -> list[tuple[Chunk, str]]:
        chunks = library.search(query, limit + len(skip), naming=naming) if library else []
        # A passage that has the name is worth reading, however little else it shares with the query.
        least = 0 if naming else _least([chunk.score for chunk in chunks], skip)
        quotes = ((chunk, _quote(run, chunk.text, query)) for chunk in chunks if chunk.score >= least)
        return list(islice((pair for pair in quotes if not _overlaps(pair[1], skip)), limit))

    return await asyncio.to_thread(search)


async def from_documents(
    run: Run, query: str, limit: int = PASSAGES, *, naming: str = "", skip: Collection[str] = ()
) -> list[Finding]:
    """The relevant passages of the user's documents. The chunks that they stand in are kept as a table."""
    found = await document_quotes(run, query, limit, naming=naming, skip=skip)
    if not found:
        return []
    rows = [{"file": c.title, "place": c.location, "headings": c.headings, "text": c.text} for c, _ in found]
    table = run.keep(to_table(rows), "docs", "documents", arguments={"query": f"{naming} {query}".strip()})
    findings = [
        _finding(table, row, "text", quote, Entity(), chunk.title, chunk.location)
        for row, (chunk, quote) in enumerate(found)
    ]
    # What a name leads to is often put in other words than the question's, so scores say less there.
    return findings if naming else _weighed(findings, [chunk.score for chunk, _ in found])


def headings_of(run: Run, passage: Passage) -> str:
    table = run.tables[passage.table]
    return str(table.value(passage.row, "headings") or "") if "headings" in table.columns else ""


def web_search(run: Run) -> Callable[[str], Awaitable[list[dict[str, Any]]]] | None:
    return None if run.settings.sample else web_search_tool(run.settings.as_of)


async def from_web(run: Run, query: str, subtask: int, *, skip: Collection[str] = ()) -> list[Finding]:
    """Nothing without a key. The search is called directly, so that it needs no tool index. Raises ToolError."""
    if not (search := web_search(run)):
        return []
    run.budget.check()
    call, began = ToolCalled(subtask=subtask, tool=WEB, arguments={"query": query}), time.monotonic()
    try:
        pages = await search(query)
    except ToolError as error:
        run.emit(call.model_copy(update={"error": str(error), "seconds": time.monotonic() - began}))
        raise
    table = run.keep(to_table(pages), WEB, "perplexity", arguments=call.arguments)
    run.emit(call.model_copy(update={"table": table.id, "seconds": time.monotonic() - began}))
    return await from_table(run, table, query, Entity(), skip=skip)


async def from_table(
    run: Run,
    table: Table,
    query: str,
    entity: Entity,
    *,
    column: str | None = None,
    title: str = "",
    limit: int = PASSAGES,
    skip: Collection[str] = (),
) -> list[Finding]:
    """The passages that bear on the query; without a query, how the first rows open."""
    column = column or prose_column(table) or table.columns[0]
    texts = [str(text or "") for text in table.values(column)]
    heading = next((name for name in HEADING_COLUMNS if name in table.columns and name != column), None)
    headings = [_heading(cell) for cell in table.values(heading)] if heading else [""] * len(texts)

    def search() -> list[Hit]:
        if query:
            hits = search_text(texts, query, load_embedder(run.settings.embedder), limit + len(skip), titles=headings)
            least = _least([hit.score for hit in hits], skip)
            quotes = (h._replace(quote=_quote(run, h.quote, query)) for h in hits if h.score >= least)
        else:
            quotes = (Hit(row, _opening(text), "", 1.0) for row, text in enumerate(texts) if text.strip())
        return list(islice((hit for hit in quotes if not _overlaps(hit.quote, skip)), limit))

    hits, findings = await asyncio.to_thread(search), []
    for row, quote, place, _ in hits:
        named = title or headings[row] or table.info.tool
        findings.append(_finding(table, row, column, quote, entity, named, place or headings[row] * bool(title)))
    return _weighed(findings, [hit.score for hit in hits])


def _heading(cell: object) -> str:
    words = str(cell or "").split()
    return " ".join(words[:HEADING_WORDS]) + "…" * (len(words) > HEADING_WORDS)


def _least(scores: list[float], skip: Collection[str]) -> float:
    """Where the best passages are known already, poor ones must not take their place."""
    return max(RELEVANT, NEARLY * max(scores, default=0)) if skip else RELEVANT


def _overlaps(quote: str, others: Collection[str]) -> bool:
    return any(quote in other or other in quote for other in others)


def _weighed(findings: list[Finding], scores: list[float]) -> list[Finding]:
    """The answer need not state a passage that is far behind the best."""
    return [f.model_copy(update={"key": s >= CLOSE * scores[0]}) for f, s in zip(findings, scores, strict=True)]


async def read_topic(
    run: Run, subtask: Subtask, entity: Entity, measure: Measure, need: Need, *, skip: Collection[str] = ()
) -> Measured:
    """A company's risk factors, discussion, news or description, searched for whatever else the subtask says."""
    name, columns = next(iter(measure.at.items()))
    dataset, errors = datasets()[name], []
    if name == "news" and run.workflow == "ask":  # the other workflows search the web in steps of their own
        with suppress(ToolError):
            query = " ".join([entity.name or entity.symbol, *need.unexplained, "news"])
            if pages := await from_web(run, query, subtask.id):
                return Measured([page.model_copy(update={"entity": entity}) for page in pages])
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
        findings = await from_table(run, table, topic, entity, column=column, title=title, skip=skip)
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
    return best_sentences(text, query, load_embedder(run.settings.embedder), QUOTE_WORDS, whole=LONG_SENTENCE)


def _opening(text: str) -> str:
    start, end = next(iter(sentences(text, LONG_SENTENCE)), (0, 0))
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
