"""What speaks for each tool, as one number for each kind of evidence. All lie near the range from 0 to 1."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from tools_index.search.corpus import FULL, PASSAGE_KINDS, ZONES, Corpus
from tools_index.search.postings import Postings
from tools_index.search.query import Query

KINDS = ("summary_meaning", "term_meaning", "field_meaning", "words", "terms", "labels", "standing", "company", "place")

_NEIGHBOURS = 400
# BM25F: what a word counts for in each zone, the size above which a zone counts for less, and the saturation.
_ZONE_WEIGHTS = np.array([2.0, 1.5, 1.0, 0.5, 1.0, 0.6, 0.3])
_ZONE_SIZES = np.array([4, 60, 10, 30, 60, 60, 100])
_SATURATION = 1.0
_ZONE_BITS = (np.arange(1 << len(ZONES))[:, None] >> np.arange(len(ZONES))) & 1
_INNER_TERM = 0.4  # "revenue" within "revenue estimate"


@dataclass(frozen=True)
class Scale:
    """How one embedder's similarities map to the common scale, where 0 is unrelated and 1 the same meaning."""

    centre: np.ndarray  # the mean term: a query's similarity to it is its similarity to anything
    unrelated: float
    same: float

    def apply(self, query: np.ndarray, similarities: np.ndarray) -> np.ndarray:
        above = similarities - float(query @ self.centre)
        return np.clip((above - self.unrelated) / (self.same - self.unrelated), 0, 1.2)


def gather(corpus: Corpus, query: Query, vector: np.ndarray, scale: Scale) -> np.ndarray:
    """A row for each tool, a column for each of `KINDS`."""
    standing, takes_symbol, takes_country = corpus.traits[:, :3].T
    terms = {key: 1.0 if longest else _INNER_TERM for key, longest in query.terms.items()}
    return np.column_stack(
        [
            _meaning(corpus, vector, scale),
            _words(corpus, query),
            _covered(corpus.terms, terms, query, len(standing)),
            _covered(corpus.labels, dict.fromkeys(query.phrases, 1.0), query, len(standing)),
            standing,
            takes_symbol * bool(query.names),
            takes_country * query.has_place,
        ]
    )


def _meaning(corpus: Corpus, vector: np.ndarray, scale: Scale) -> np.ndarray:
    """For each kind of passage, how close the tool's closest is."""
    rows, similarities = corpus.vectors.nearest(vector, _NEIGHBOURS)
    owners, tools, values = corpus.passages.gather(rows)
    best = np.zeros((len(corpus.names), len(PASSAGE_KINDS)))
    np.maximum.at(best, (tools, values >> 6), scale.apply(vector, similarities)[owners] * (values & FULL) / FULL)
    # A tool's own summary is as good as a term, or those with a vocabulary would beat one that is asked for by name.
    summary, term = PASSAGE_KINDS.index("summary"), PASSAGE_KINDS.index("term")
    best[:, term] = best[:, [summary, term]].max(axis=1)
    return best


def _words(corpus: Corpus, query: Query) -> np.ndarray:
    """BM25F, as a part of the most that this query could score."""
    total = np.zeros(len(corpus.names))
    for stem, share in query.shares.items():
        tools, zones = corpus.words.get(stem)
        lengths = np.maximum(0.5 + 0.5 * corpus.traits[tools, 3:] / _ZONE_SIZES, 1)
        frequency = (_ZONE_BITS[zones] / lengths) @ _ZONE_WEIGHTS
        total[tools] += share * frequency / (frequency + _SATURATION)
    return total


def _covered(postings: Postings, phrases: dict[str, float], query: Query, count: int) -> np.ndarray:
    """The part of the query that lies within whole phrases of the tool."""
    best: dict[str, np.ndarray] = {}
    for key, weight in phrases.items():
        if key in postings:
            tools, strengths = postings.get(key)
            for stem in key.split():
                row = best.setdefault(stem, np.zeros(count))
                row[tools] = np.maximum(row[tools], strengths * (weight / FULL))
    return sum((query.shares[stem] * best[stem] for stem in sorted(best)), np.zeros(count))
