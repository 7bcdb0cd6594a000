"""Words choose the candidates, and meaning orders them. So a new document is searched without being embedded."""

from __future__ import annotations

import re
from dataclasses import replace
from itertools import islice, pairwise
from typing import TYPE_CHECKING

from copilot.material.documents.parts import Passage
from copilot.material.documents.terms import expand
from copilot.material.relevance import RELEVANT, Lexicon, passage_vectors, scores

if TYPE_CHECKING:
    import numpy as np

    from tools_index.embedding import Embedder

CANDIDATES = 32  # embedding them is nearly the whole cost of a search
SECOND_SEARCH = 160
COVER_CHARACTERS = 1500  # a filing's first page names its company, form and period
LIKELY = 0.9  # of the best cover's share of the query's words
NAME_WEIGHT = 5  # a cover also holds many words by chance
STATEMENT_DOCUMENTS = 2
OTHER_DOCUMENT = 0.5  # what is left of the word score of a passage whose cover has nothing of the query


class Search:
    def __init__(self, documents: dict[str, list[Passage]], embedder: Embedder) -> None:
        import numpy as np

        self._embedder = embedder
        self._documents = list(documents.values())
        self._passages = [passage for passages in self._documents for passage in passages]
        self._owner = np.repeat(np.arange(len(documents)), [len(passages) for passages in self._documents])
        self._words = Lexicon(f"{_name(p.document)} {' '.join(p.headings)} {p.text}" for p in self._passages)
        self._names = Lexicon(map(_name, documents))
        self._covers = Lexicon(" ".join(p.text for p in found[:30])[:COVER_CHARACTERS] for found in self._documents)

    def best(self, query: str, limit: int, item: str = "") -> list[Passage]:
        expansion = expand(query)
        coverage = self._words.coverage(query, expansion.synonyms)
        if not len(coverage):
            return []
        # BM25 orders better, and coverage says whether even the best has much of the query.
        words = (coverage + self._words.bm25(query, expansion.phrases) * coverage.max()) / 2
        words *= OTHER_DOCUMENT + (1 - OTHER_DOCUMENT) * self._likely(query)[self._owner]
        rows = [int(r) for r in (-words).argsort(kind="stable") if not item or self._passages[r].item == item]
        if not rows:
            return []
        vector = self._embedder.embed_queries([" ".join([query, *expansion.phrases[:4]])])[0]

        def scored(chosen: list[int]) -> dict[int, float]:
            vectors = passage_vectors([_meaning(self._passages[row]) for row in chosen], self._embedder)
            return dict(zip(chosen, map(float, scores(vector, vectors, words[chosen], self._embedder)), strict=True))

        found = scored(rows[: max(CANDIDATES, limit)])
        if max(found.values()) < RELEVANT and (rest := rows[len(found) :]):
            found |= scored(self._openings_first(rest)[:SECOND_SEARCH])
        best: dict[str, Passage] = {}  # repeated text must not fill the list
        for row in sorted(found, key=lambda row: -found[row]):
            best.setdefault(self._passages[row].text, replace(self._passages[row], score=found[row]))
        return list(best.values())[:limit]

    def statements(self, query: str) -> list[Passage]:
        """The main statements in which the query's terms stand, from the documents that it most likely means."""
        likely = self._likely(query)
        places = [place for place in (-likely).argsort(kind="stable") if likely[place] >= LIKELY]
        kinds = expand(query).statements
        each = ([p for kind in kinds for p in main_statement(self._documents[place], kind)] for place in places)
        return [passage for found in islice(filter(None, each), STATEMENT_DOCUMENTS) for passage in found]

    def _likely(self, query: str) -> np.ndarray:
        """For each document, from 0 to 1: how much of the query its name and cover hold, beside the best."""
        words = re.findall(r"[^\W_]+", query.lower())
        run_together = {first: [first + second] for first, second in pairwise(words)}  # as in a file's name
        held = NAME_WEIGHT * self._names.coverage(query, run_together) + self._covers.coverage(query)
        return held / held.max() if held.any() else held + 1

    def _openings_first(self, rows: list[int]) -> list[int]:
        """Where words have failed, the passage that opens a section says best what the section is about."""
        opens = {row: not row or self._passages[row].headings != self._passages[row - 1].headings for row in rows}
        return sorted(rows, key=lambda row: not opens[row])


def main_statement(passages: list[Passage], kind: str) -> list[Passage]:
    """The statement itself, with its further parts: summaries before it are shorter, and the notes come after it."""
    found = [(p, len(p.table.rows)) for p in passages if p.table and p.table.statement == kind]
    longest = max((rows for _, rows in found), default=0)
    first = next((passage for passage, rows in found if rows >= 0.6 * longest), None)
    return [p for p, _ in found if first and 0 <= p.page - first.page <= 1 and p.headings == first.headings]


def _name(document: str) -> str:
    return re.sub(r"\.\w{2,8}$", "", document)


def _meaning(passage: Passage) -> str:
    """Figures mean nothing to an embedder."""
    table = passage.table
    text = "; ".join([table.title, *table.columns, *(row.label for row in table.rows)]) if table else passage.text
    return f"{'. '.join(passage.headings[-2:])[-200:]}\n{text}".lstrip()[:800]
