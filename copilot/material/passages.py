"""Searching long text from tools, such as risk factors, so that it is never pasted whole into a prompt."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from copilot.material.chunks import chunk_spans, sections, sentences, size
from copilot.material.relevance import RELEVANT, Lexicon, passage_vectors, scores

if TYPE_CHECKING:
    from tools_index.embedding import Embedder

__all__ = ["RELEVANT", "Hit", "best_sentences", "search_text"]

# Chunks embedded for one query, which is nearly the whole cost of a search. Words narrow the choice where they can.
EMBEDDED, FEWEST = 24, 6
PROMISING = 0.5  # a chunk's share of the query's words


class Hit(NamedTuple):
    index: int  # type: ignore[assignment]  # which of the texts
    quote: str  # stands in that text, letter for letter
    location: str  # the heading above it, if the text has headings
    score: float


@dataclass(frozen=True)
class _Piece:
    index: int
    quote: str
    location: str
    place: int  # 0 for the chunk that opens its section
    title: str

    @property
    def searched(self) -> str:
        return "\n".join(filter(None, (self.title, self.location, self.quote)))


def search_text(
    texts: list[str], query: str, embedder: Embedder, limit: int = 4, *, titles: Sequence[str] = ()
) -> list[Hit]:
    """The best passages first, relevant or not: compare their scores with `RELEVANT`. Titles are searched too."""
    pieces, lexicon = _cut(tuple(texts), tuple(titles))
    if not pieces or not query.strip() or limit < 1:
        return []
    coverage = lexicon.coverage(query)
    # Where few chunks share a word with the query, openings fill the list: they say what their sections are about.
    rows = sorted(range(len(pieces)), key=lambda row: (-coverage[row], pieces[row].place))
    promising = min(int((coverage >= PROMISING).sum()), EMBEDDED // 2)
    rows = rows[: max(promising or EMBEDDED, FEWEST, limit)]
    chosen = [pieces[row] for row in rows]
    vectors = passage_vectors([piece.searched for piece in chosen], embedder)
    found = scores(embedder.embed_queries([query])[0], vectors, coverage[rows], embedder)
    hits = [Hit(p.index, p.quote, p.location, float(score)) for p, score in zip(chosen, found, strict=True)]
    return sorted(hits, key=lambda hit: -hit.score)[:limit]


def best_sentences(text: str, query: str, embedder: Embedder, max_words: int = 60, *, whole: int = 0) -> str:
    """The sentence that best answers the query, with as many of its neighbours as fit, exactly as they stand.

    A longer sentence is cut, unless it has at most `whole` words.
    """
    if size(text) <= max_words:
        return text.strip()
    spans = sentences(text, max(max_words, whole))
    if not spans:
        return ""
    parts = [text[start:end] for start, end in spans]
    coverage = Lexicon(parts).coverage(query)
    rows = (-coverage).argsort(kind="stable")[:EMBEDDED]
    vectors = passage_vectors([parts[row] for row in rows], embedder)
    merit = coverage * 0
    merit[rows] = scores(embedder.embed_queries([query])[0], vectors, coverage[rows], embedder)

    first = last = int(merit.argmax())
    while True:
        wider = {
            row: (min(first, row), max(last, row))
            for row in (last + 1, first - 1)
            if 0 <= row < len(spans) and size(text[spans[min(first, row)][0] : spans[max(last, row)][1]]) <= max_words
        }
        if not wider:
            return text[spans[first][0] : spans[last][1]]
        first, last = wider[max(wider, key=lambda row: merit[row])]


@lru_cache(maxsize=16)
def _cut(texts: tuple[str, ...], titles: tuple[str, ...]) -> tuple[list[_Piece], Lexicon]:
    pieces: dict[str, _Piece] = {}
    for index, text in enumerate(texts):
        for section in sections(text or ""):
            for place, (start, end) in enumerate(chunk_spans(section.text)):
                piece = _Piece(index, section.text[start:end], section.location, place, titles[index] if titles else "")
                pieces.setdefault(piece.searched, piece)
    return list(pieces.values()), Lexicon(pieces)
