"""A score for every tool: evidence, weighed into a merit, and set against a pass mark."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from tools_index.embedding import Embedder
from tools_index.search.calibration import Calibration, measure_scale
from tools_index.search.corpus import Corpus
from tools_index.search.evidence import KINDS, gather
from tools_index.search.query import Query, QueryReader
from tools_index.search.reasons import explain
from tools_index.search.terms import Vocabulary
from tools_index.search.vectors import VectorCache
from tools_index.spec import THRESHOLD, Tool

# Fitted, and cross-validated, by `python -m benchmarks.retrieval_fit`.
WEIGHTS = {
    "summary_meaning": 2.9,
    "term_meaning": 6.2,
    "field_meaning": 0.4,
    "words": 7.3,
    "terms": 2.2,
    "labels": 0.8,
    "standing": 2.4,
    "company": 1.0,
    "place": 1.7,
}
# A tool passes when its merit is within MARGIN of the best usable tool's, and CLEARANCE above the index's noise.
MARGIN = 5.0
CLEARANCE = 1.6
_LACKING = 8.0  # how far the mark rises for a query that is all about data that no tool has
_SOFTNESS = 2.5  # merit for each unit of the score's log-odds


@dataclass(frozen=True)
class Search:
    """One query, and every tool's merit for it."""

    query: Query
    vector: np.ndarray
    merits: np.ndarray


class Searcher:
    def __init__(
        self, corpora: Sequence[Corpus], calibration: Calibration, vocabulary: Vocabulary, embedder: Embedder
    ) -> None:
        self.names = [name for corpus in corpora for name in corpus.names]
        self._corpora, self._calibration, self._vocabulary, self._embedder = corpora, calibration, vocabulary, embedder
        self.reader = QueryReader(vocabulary, corpora)
        self._weights = np.array([WEIGHTS[kind] for kind in KINDS])

    @classmethod
    def load(cls, members: Mapping[str, bytes], extra: Sequence[Tool], embedder: Embedder) -> Searcher:
        """Over the stored tools, and `extra` ones that are indexed now."""
        vocabulary, corpora = Vocabulary.read(), [Corpus.from_members(members)]
        if extra:
            cache = VectorCache(embedder)
            cache.adopt(corpora[0].vectors)
            corpora.append(Corpus.build(extra, vocabulary, cache))
        return cls(corpora, Calibration.from_members(members), vocabulary, embedder)

    def search(self, keywords: Sequence[str]) -> Search:
        query = self.reader.read(keywords)
        vector = self._embedder.embed_queries([query.text])[0]
        return Search(query, vector, self.evidence(query, vector) @ self._weights)

    def evidence(self, query: Query, vector: np.ndarray) -> np.ndarray:
        return np.concatenate([gather(corpus, query, vector, self._calibration.scale) for corpus in self._corpora])

    def scores(self, search: Search, among: np.ndarray, usable: np.ndarray) -> Iterator[tuple[str, float]]:
        """The tools of the mask `among`, best first. The best of the mask `usable` sets the pass mark."""
        merits = search.merits
        floor = self._calibration.noise + CLEARANCE + _LACKING * search.query.lacking
        mark = max(floor, merits.max(where=usable, initial=-math.inf) - MARGIN)
        scores = 1 / (1 + np.exp((mark - merits) / _SOFTNESS) * (1 - THRESHOLD) / THRESHOLD)
        rows = np.flatnonzero(among)
        return ((self.names[row], float(scores[row])) for row in rows[np.argsort(-merits[rows], kind="stable")])

    def reasons(self, search: Search, tools: Sequence[Tool]) -> list[tuple[str, ...]]:
        return explain(self._corpora, self._vocabulary, search.query, search.vector, self._calibration.scale, tools)

    def noise(self, probes: Sequence[str]) -> float:
        """The mean merit of the best tool for needs that nothing serves."""
        queries = [self.reader.read([probe]) for probe in probes]
        vectors = self._embedder.embed_queries([query.text for query in queries])
        best = [(self.evidence(*pair) @ self._weights).max() for pair in zip(queries, vectors, strict=True)]
        return float(np.mean(best))


def index_members(
    tools: Sequence[Tool], vocabulary: Vocabulary, cache: VectorCache, embedder: Embedder
) -> dict[str, bytes]:
    """All that a search needs of the tools, calibrated for the embedder, as files of the index."""
    corpus = Corpus.build(tools, vocabulary, cache, with_all_terms=True)
    scale = measure_scale(vocabulary.terms, cache.passages(vocabulary.terms), embedder)
    noise = Searcher([corpus], Calibration(scale, 0.0), vocabulary, embedder).noise(vocabulary.probes)
    return corpus.to_members() | Calibration(scale, noise).to_members()
