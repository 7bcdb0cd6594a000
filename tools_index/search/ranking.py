"""Scores for every tool."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from tools_index.embedding import Embedder
from tools_index.search.corpus import Corpus, VectorCache
from tools_index.search.text import words
from tools_index.spec import Tool


class Searcher:
    def __init__(self, members: Mapping[str, bytes], extra: Sequence[Tool], embedder: Embedder) -> None:
        self._embedder = embedder
        self._corpora = [Corpus.from_members(members), *([Corpus.build(extra, VectorCache(embedder))] if extra else [])]
        self.names = [name for corpus in self._corpora for name in corpus.names]

    def search(self, keywords: Sequence[str], among: set[str]) -> list[tuple[str, float]]:
        text = ", ".join(keywords)
        query, wanted, parts = self._embedder.embed_queries([text]), set(words(text)), []
        for corpus in self._corpora:
            found, rows = corpus.store.search(query, corpus.store.ntotal)
            part = found[0][np.argsort(rows[0])] * 0.6
            for word in wanted:
                part[corpus.postings.get(word, [])] += 0.4 / len(wanted)
            parts.append(part)
        scores = np.concatenate(parts) + [0.1 * name.startswith("equity.") for name in self.names]
        return [
            (self.names[row], float(scores[row].clip(0, 1))) for row in np.argsort(-scores) if self.names[row] in among
        ]

    def reasons(self, keywords: Sequence[str], tool: Tool) -> tuple[str, ...]:
        return ()
