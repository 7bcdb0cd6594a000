"""Documents and filings as calls. Each gives a table, so that a saved run holds all that was read of them."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import TYPE_CHECKING, Any

from copilot.errors import UsageError
from copilot.evidence.tables import Table
from copilot.material.documents import RELEVANT, Archive, Change, Passage, changes, render
from copilot.material.documents.cells import look_up
from copilot.material.documents.figures import quotable
from copilot.runtime.filings import Filing, filing_of
from tools_index.spec import ToolError

if TYPE_CHECKING:
    from copilot.runtime.run import Run

Named = Mapping[str, str] | None  # a filing's symbol, name, form and period; None for the user's documents
KINDS = ("added", "removed", "reworded")
STATEMENT_WORDS = 6
NAMED_UNREAD = 3


@dataclass(frozen=True)
class Shelf:
    archive: Archive
    filings: Mapping[str, Filing] = field(default_factory=dict)  # by their names in the archive

    @property
    def title(self) -> str:
        return f"the {' and the '.join(self.filings)}" if self.filings else "the documents"

    @property
    def notes(self) -> list[str]:
        """What of it was not read."""
        unread = [f"{name} {cause}." for name, cause in self.archive.unread.items()]
        more = [f"{len(unread) - NAMED_UNREAD} more files were not read in full."] * (len(unread) > NAMED_UNREAD)
        return [*unread[:NAMED_UNREAD], *more, *(note for each in self.filings.values() for note in each.notes)]

    def row(self, passage: Passage) -> dict[str, Any]:
        filing = self.filings.get(passage.document)
        location, text = passage.location, quotable(passage)
        if _is_stated(passage):
            text = text if passage.headings[-1] in text else f"{passage.headings[-1]}\n\n{text}"
            if not passage.page:
                location = (
                    f"item {passage.item}" if passage.item else " ".join(location.split()[:STATEMENT_WORDS]) + "…"
                )
        return {
            "document": passage.document,
            "location": location,
            "text": text,
            "table": render(passage) if passage.table else "",
            "heading": "".join(passage.headings[-1:]),
            "handle": passage.handle,
            "url": (filing and filing.url) or "",
        }


def _is_stated(passage: Passage) -> bool:
    """Whether its heading says something by itself, as a risk's does."""
    return not passage.table and len("".join(passage.headings[-1:]).split()) >= STATEMENT_WORDS


async def read(run: Run, tool: str, arguments: dict[str, Any]) -> Table:
    """Raises ToolError: "invalid" where the worksheet must be mended."""
    import pyarrow as pa

    try:
        shelf, rows = await CALLS[tool](run, **arguments)
    except UsageError as error:
        raise ToolError(str(error), "invalid") from None
    names = list(dict.fromkeys(row["document"] for row in rows))
    provider = next(iter(shelf.filings.values())).provider if shelf.filings else ", ".join(names[:3])
    notes = list(dict.fromkeys(shelf.notes))
    return run.keep(pa.Table.from_pylist(rows), "docs", provider, arguments=arguments, notes=notes)


async def _shelf(run: Run, filing: Named, *, with_earlier: bool = False) -> Shelf:
    async def fetch() -> Shelf:
        found = [await filing_of(run, filing or {}, earlier=earlier) for earlier in (False, True)[: 1 + with_earlier]]
        archive = Archive([each.source for each in found], await run.services.embedder())
        return Shelf(archive, dict(zip(archive.documents, found, strict=False)))

    if filing:
        return await run.once(("shelf", *filing.values(), with_earlier), fetch)
    if not (archive := await run.documents()):
        raise UsageError("no documents were given with --docs. For a company's own reports use filing(who, about)")
    return Shelf(archive)


async def _search(run: Run, about: list[str], n: int, item: str = "", filing: Named = None) -> tuple[Shelf, list[dict]]:
    shelf = await _shelf(run, filing)
    archive = shelf.archive
    part = [passage for passage in archive.passages if not item or passage.item == item]
    if not part:
        items = ", ".join(dict.fromkeys(passage.item for passage in archive.passages if passage.item))
        raise ToolError(f"There is no item {item} in {shelf.title}.{f' The items are {items}.' * bool(items)}", "empty")

    def best(query: str) -> list[Passage]:
        if archive.has(query):
            return [archive.passage(query)]
        return [passage for passage in archive.search(query, n, item=item) if passage.score >= RELEVANT]

    ranked = [await asyncio.to_thread(best, query) for query in about] or [_overview(part, n)]
    found = {passage.handle: passage for turn in zip_longest(*ranked) for passage in turn if passage}
    if not found:
        asked = " or ".join(f"“{query[:120]}”" for query in about)
        raise ToolError(" ".join([f"No passage of {shelf.title} bears on {asked}.", *shelf.notes]), "empty")
    return shelf, [shelf.row(passage) for passage in list(found.values())[: max(n, len(about))]]


def _overview(part: list[Passage], n: int) -> list[Passage]:
    """With nothing to search for: how the sections open. Those under a statement, as risks are, come from all over."""
    prose = [passage for passage in part if not passage.table and len(passage.text.split()) > 12]
    if len(part) <= n or not prose:
        return part[:n]
    openings = list({(p.document, p.headings): p for p in reversed(prose)}.values())[::-1]
    stated = list(filter(_is_stated, openings))
    if len(stated) > max(n, len(openings) / 2):
        return [stated[place * len(stated) // n] for place in range(n)]
    return [*openings, *(passage for passage in prose if passage not in openings)][:n]


async def _cell(run: Run, row: str, column: str, table: str, filing: Named = None) -> tuple[Shelf, list[dict]]:
    shelf = await _shelf(run, filing)
    reading = await asyncio.to_thread(look_up, shelf.archive, row, column, table)
    passage = reading.passage
    return shelf, [
        {
            "document": passage.document,
            "page": figure.page,
            "title": (passage.table.title if passage.table else "") or "".join(passage.headings[-1:]),
            "row": figure.row,
            "column": figure.column,
            "printed": figure.written,
            "value": figure.value,
            "unit": "money" if figure.unit == "number" and figure.scale > 1 else figure.unit,
            "currency": figure.currency,
            "label": reading.label,
            "of_year": year,
            "ends": str((figure.period and figure.period.end) or ""),
            "handle": figure.handle,
            "chosen": figure in reading.chosen,
        }
        for year, figure in (reading.series or {0: reading.chosen[0]}).items()
    ]


async def _changes(
    run: Run, item: str, n: int, before: str = "", after: str = "", filing: Named = None
) -> tuple[Shelf, list[dict]]:
    """The `n` largest changes. With none asked for, how many there are of each kind."""
    shelf = await _shelf(run, filing, with_earlier=True)
    names = [*shelf.archive.documents] * 2 if filing else [_one(shelf.archive, name) for name in (after, before)]
    new, old = ([p for p in shelf.archive.documents[name] if not item or p.item == item] for name in names[:2])
    for name, part in zip(names, (new, old), strict=False):
        if not part:
            raise ToolError(f"{name} has no item {item}, so it cannot be compared.", "empty")
    found: list[Change] = await run.once(("changes", *names[:2], item), lambda: asyncio.to_thread(changes, old, new))
    if not n:
        counted = ((kind, sum(change.kind == kind for change in found)) for kind in KINDS)
        return shelf, [{"document": names[0], "earlier": names[1], "change": k, "paragraphs": c} for k, c in counted]
    rows = []
    for change in sorted(found, key=lambda change: -change.size)[:n]:
        for passage, other, words, wording in (
            (change.after, change.before, change.added, "new wording"),
            (change.before, change.after, change.removed, "old wording"),
        ):
            if passage:
                row = shelf.row(passage) | {"text": passage.text, "change": wording if other else change.kind}
                rows.append(row | {"words": " … ".join(words), "other_text": other.text if other else ""})
    return shelf, rows


def _one(archive: Archive, name: str) -> str:
    if len(names := archive.named(name)) != 1:
        raise UsageError(f"“{name}” must name one of the documents: {', '.join(list(archive.documents)[:8])}")
    return names[0]


CALLS: dict[str, Callable[..., Awaitable[tuple[Shelf, list[dict]]]]] = {
    "docs.search": _search,
    "docs.cell": _cell,
    "docs.changes": _changes,
}
