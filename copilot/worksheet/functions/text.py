"""Passages of documents, filings, news and the web. They are results like any other, and a writer cites them."""

import re
from datetime import date
from typing import Any

from copilot.evidence.findings import Entity
from copilot.evidence.sources import Passage
from copilot.evidence.tables import Table
from copilot.market.periods import When
from copilot.material.passages import best_sentences, content_of
from copilot.material.web import web_search_tool
from copilot.worksheet.evaluate import Scope, attempt, together
from copilot.worksheet.faults import Fault, Missing
from copilot.worksheet.functions.data import periods_of
from copilot.worksheet.lineage import Cells, Stated
from copilot.worksheet.registry import function
from copilot.worksheet.values import Display, Value, frame
from tools_index.spec import ToolError

GROUP, OWN = "Filings and news", "Documents"
MOST_PASSAGES = 30
MOST_COMPANIES = 8
SHOWN_WORDS = 130  # of an article or a changed paragraph
FORMS = ("10-K", "10-Q", "8-K", "20-F", "40-F", "6-K", "DEF 14A", "S-1")


async def fetch(scope: Scope, tool: str, arguments: dict[str, Any]) -> Table:
    try:
        return await scope.feed.fetch(tool, arguments)
    except ToolError as error:
        raise (Fault if error.kind == "invalid" else Missing)(str(error)) from None


def _quoted(table: Table, row: int, column: str, about: str, entity: Entity, lead: str = "", **fields: Any) -> Value:
    """One passage. `lead` is what a model must know of it beside its words."""
    whole = table.value(row, column)
    cell = table.cell(row, column).model_dump(exclude={"kind"})
    source = Passage(**cell, quote=best_sentences(whole, about), whole=whole, **fields)
    words = " ".join(best_sentences(whole, about, SHOWN_WORDS).split())
    source.shown = source.shown or f"{lead}“{words}” ({source.place})."
    rows = frame([source.quote], Stated([source]), entity=entity.symbol, name=entity.name)
    return Value(rows, f"passage of {source.title}", "text", "passage").noting(notes=table.info.notes)


def _passages(table: Table, about: str, entity: Entity) -> list[Value]:
    found = []
    for number, row in enumerate(table.rows.to_pylist()):
        place = {"title": row["document"], "location": row["location"], "url": row["url"] or None}
        lead = f"Under “{row['heading']}”: " * (row["heading"] not in row["location"] + row["text"])
        if "change" in row:
            words = " ".join(row["words"].split()[:SHOWN_WORDS])
            lead = f"Only this wording has “{words}”: " * bool(words)
            place["location"] = ", ".join(filter(None, [row["location"], row["change"]]))
        found.append(
            _quoted(table, number, "text", row.get("words") or about, entity, lead, shown=row["table"], **place)
        )
    return found


def _count(n: int) -> int:
    if not 1 <= n <= MOST_PASSAGES:
        raise Fault(f"n is from 1 to {MOST_PASSAGES}")
    return n


def _item(item: Any) -> str:
    return str(item).upper().removeprefix("ITEM").strip(" .")


async def _each(scope: Scope, who: Any, find: Any) -> Display:
    """One company's failure is a gap in the whole."""
    if not 1 <= len(entities := await scope.entities(who)) <= MOST_COMPANIES:
        raise Fault(f"texts are read for 1 to {MOST_COMPANIES} companies at a time, not {len(entities)}")
    results = await together(attempt(find(entity)) for entity in entities)
    gaps = tuple(str(result) for result in results if isinstance(result, Missing))
    if not (parts := tuple(part for result in results if isinstance(result, list) for part in result)):
        raise Missing(" ".join(gaps))
    return Display("analysis", parts, gaps=gaps)


def _named(scope: Scope, entity: Entity, form: str, when: Any) -> dict[str, str]:
    if not (known := next((each for each in FORMS if _plain(each) == _plain(form)), "")):
        raise Fault(f"form is one of {', '.join(FORMS)}")
    if not isinstance(when, str | int | None):
        raise Fault('a filing\'s period is quoted text, such as "2021" or "2021-09"')
    periods_of(scope, when)
    return {"symbol": entity.symbol, "name": entity.name or entity.symbol, "form": known, "when": str(when or "")}


def _plain(form: str) -> str:
    return re.sub(r"\W", "", form.upper())


@function(OWN, core=False)
async def documents(scope: Scope, *about: str, n: int = 5) -> Display:
    """The passages of the user's documents on each topic, or with each handle, for an answer in words."""
    topics = [topic for topic in about if topic.strip()]
    table = await fetch(scope, "docs.search", {"about": topics, "n": _count(n)})
    return Display("analysis", tuple(_passages(table, " ".join(topics), Entity())))


@function(GROUP, core=False)
async def filing(
    scope: Scope, who: Any, about: str = "", when: Any = None, form: str = "10-K", item: Any = "", n: int = 5
) -> Display:
    """What a company's SEC filing says on a topic: its business, segments, lawsuits, or why a result changed."""

    async def find(entity: Entity) -> list[Value]:
        arguments = {"about": [about] * bool(about.strip()), "n": _count(n), "item": _item(item)}
        table = await fetch(scope, "docs.search", arguments | {"filing": _named(scope, entity, form, when)})
        return _passages(table, about, entity)

    return await _each(scope, who, find)


@function(GROUP, core=False)
async def risks(scope: Scope, who: Any, about: str = "", when: Any = None, n: int = 6) -> Display:
    """The risk factors in a company's annual report, on a topic or in general."""
    return await filing(scope, who, about, when, "10-K", "1A", n)


async def _changes(scope: Scope, arguments: dict[str, Any], n: int, entity: Entity) -> list[Value]:
    counts = await fetch(scope, "docs.changes", arguments | {"n": 0})
    part = f" in item {arguments['item']}" * bool(arguments["item"])
    found = [
        Value(
            frame([float(row["paragraphs"])], Cells(counts, "paragraphs"), [number]),
            f"number of {row['change']} paragraphs",
            "count",
        ).noting(notes=[f"{row['document']} was compared with {row['earlier']}{part}.", *counts.info.notes])
        for number, row in enumerate(counts.rows.to_pylist())
    ]
    if any(counts.values("paragraphs")):
        found += _passages(await fetch(scope, "docs.changes", arguments | {"n": _count(n)}), "", entity)
    return found


@function(GROUP, core=False)
async def filing_changes(
    scope: Scope, who: Any, when: Any = None, form: str = "10-K", item: Any = "1A", n: int = 8
) -> Display:
    """What was added, removed and reworded since the filing before: item "1A" is the risk factors, "7" the MD&A."""

    async def find(entity: Entity) -> list[Value]:
        return await _changes(scope, {"item": _item(item), "filing": _named(scope, entity, form, when)}, n, entity)

    return await _each(scope, who, find)


@function(OWN, core=False)
async def document_changes(scope: Scope, old: str, new: str, item: Any = "", n: int = 8) -> Display:
    """What was added, removed and reworded between two of the user's documents, by their names."""
    arguments = {"item": _item(item), "before": old, "after": new}
    return Display("analysis", tuple(await _changes(scope, arguments, n, Entity())))


@function(GROUP, core=False)
async def news(scope: Scope, who: Any, about: str = "", when: Any = None, n: int = 6) -> Display:
    """News of a company: what happened, or why its stock moved."""
    [period, *_] = periods_of(scope, when)

    async def find(entity: Entity) -> list[Value]:
        name = entity.name or entity.symbol
        span = {"start_date": period.start and period.start.first, "end_date": period.end and period.end.last}
        company = {"symbol": entity.symbol} | {key: str(min(day, scope.feed.today)) for key, day in span.items() if day}
        calls = [("news.company", company), ("yfinance.news", {"query": name})]
        calls += [("web_search", {"query": f"{name} {about or 'news'}"})] * bool(web_search_tool(scope.feed.as_of))
        found, failures = list[Value](), list[str]()
        for tool, arguments in calls:
            try:
                if not found or tool == "web_search":
                    found += _articles(await scope.feed.fetch(tool, arguments), about, entity, period)[: _count(n)]
            except ToolError as error:
                failures += [str(error)] * (error.kind not in ("empty", "invalid"))
        if not found:
            during = f" for {period}" * (not period.latest)
            raise Missing(" ".join([f"No news of {entity.title} was found{during}.", *failures]))
        return [found[0].noting(notes=failures), *found[1:]]

    return await _each(scope, who, find)


@function(GROUP, core=False)
async def web(scope: Scope, about: str, n: int = 5) -> Display:
    """Pages of the web on any subject, where a search key is set."""
    try:
        table = await scope.feed.fetch("web_search", {"query": about})
    except ToolError as error:
        off = "The web was not searched: that needs PERPLEXITY_API_KEY, and with your own material also --web."
        raise Missing(str(error) if web_search_tool(scope.feed.as_of) else off) from None
    return Display("analysis", tuple(_articles(table, about, Entity(), When())[: _count(n)]))


def _articles(table: Table, about: str, entity: Entity, period: When) -> list[Value]:
    """Those of the period that name the company: most of the topic's words first, and then the newest."""
    names = [re.escape(name) for name in (entity.symbol, *entity.name.split()[:1], *entity.aliases) if len(name) > 1]
    wanted, ranked = content_of(about), []
    for number, row in enumerate(table.rows.to_pylist()):
        column = next((name for name in ("excerpt", "snippet", "body", "title") if (row.get(name) or "").strip()), "")
        day = date.fromisoformat(str(row["date"])[:10]) if row.get("date") else None
        words = f"{row.get('title')} {row.get(column)}"
        early = period.start and (not day or day < period.start.first)
        late = period.end and (not day or day > period.end.last)
        if column and not early and not late and (not names or re.search(rf"\b(?:{'|'.join(names)})\b", words)):
            ranked.append((len(wanted & content_of(words)), day or date.min, -number, column, row))
    found = []
    for _, day, number, column, row in sorted(ranked, key=lambda each: each[:3], reverse=True):
        title = " ".join(str((column != "title" and row.get("title")) or row.get("source") or "headline").split())
        place = {"title": title[:120], "location": str(day) * (day != date.min), "url": row.get("url")}
        found.append(_quoted(table, -number, column, about, entity, **place))
    return found
