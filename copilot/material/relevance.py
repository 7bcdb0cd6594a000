"""How well a passage answers a query: closeness in meaning, and the query's words that it holds."""

from __future__ import annotations

import math
import re
import sqlite3
import threading
from collections import OrderedDict
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np

    from tools_index.embedding import Embedder

RELEVANT = 0.3  # scores run from 0 to 1; below this a passage is probably about something else
WORDS_WEIGHT = 0.35  # above RELEVANT, so that a name is found even where the embedder makes nothing of it
MAX_TERMS = 40
REMEMBERED_VECTORS = 4096
STOP_WORDS = frozenset(
    re.findall(
        r"\w+",
        """a about according an and any are as at be been by can could describe did do does explain for from had has
        have how i if in into is it its many me mention mentioned mentions much my of on or our s said say says should
        so tell than that the their them there these they this to was we were what when where which who whom whose why
        will with would you your""",
    )
)
# Some embedders put any two texts close together. What a query scores against these is that embedder's zero.
UNRELATED = (
    "The kettle whistled while the cat slept on the windowsill.",
    "Fold the paper twice, then cut along the dotted line.",
    "A light drizzle fell on the empty playground all afternoon.",
    "She hummed an old tune as she tied her shoelaces.",
)

_vectors: OrderedDict[tuple[str, str], np.ndarray] = OrderedDict()
_vectors_lock = threading.Lock()


class Lexicon:
    """Which texts hold which words, by their stems."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._lock = threading.Lock()
        self._index = sqlite3.connect(":memory:", check_same_thread=False)
        self._index.execute("CREATE VIRTUAL TABLE words USING fts5(text, content='', tokenize='porter unicode61')")
        rows = ((row, text.encode(errors="replace").decode()) for row, text in enumerate(texts))
        with self._index:
            self._count = max(self._index.executemany("INSERT INTO words(rowid, text) VALUES (?, ?)", rows).rowcount, 0)

    def __del__(self) -> None:
        self._index.close()

    def coverage(self, query: str, synonyms: Mapping[str, Sequence[str]] | None = None) -> np.ndarray:
        """For each text, the share of the query's words that it holds; a rare word counts for more.

        A text holds a word also where it holds one of that word's synonyms.
        """
        import numpy as np

        held, whole = np.zeros(self._count), 0.0
        for term in _terms(query):
            found = self._matching("rowid", [term, *(synonyms or {}).get(term, ())])
            weight = math.log(1 + self._count / max(len(found), 1))
            held[[row for (row,) in found]] += weight
            whole += weight
        return held / whole if whole else held

    def bm25(self, query: str, phrases: Sequence[str] = ()) -> np.ndarray:
        """For each text, its BM25 score as a share of the best one."""
        import numpy as np

        found = np.zeros(self._count)
        for row, score in self._matching("rowid, -bm25(words)", [*_terms(query), *phrases]):
            found[row] = score
        return found / found.max() if found.any() else found

    def _matching(self, columns: str, phrases: Sequence[str]) -> list[tuple]:
        if not phrases:
            return []
        either = " OR ".join(f'"{phrase}"' for phrase in dict.fromkeys(phrases))
        with self._lock:
            return self._index.execute(f"SELECT {columns} FROM words WHERE words MATCH ?", [either]).fetchall()


def _terms(query: str) -> list[str]:
    words = re.findall(r"[^\W_]+", re.sub(r"\bfy(?=\d{4})", "", query.lower()))
    return [word for word in dict.fromkeys(words) if word not in STOP_WORDS][:MAX_TERMS]


def passage_vectors(texts: Sequence[str], embedder: Embedder) -> np.ndarray:
    """Vectors of passages. The latest are remembered, since a run asks many questions of one filing."""
    import numpy as np

    with _vectors_lock:
        found = {text: _vectors[embedder.name, text] for text in texts if (embedder.name, text) in _vectors}
    if missing := [text for text in dict.fromkeys(texts) if text not in found]:
        found.update(zip(missing, embedder.embed_passages(missing), strict=True))
    with _vectors_lock:
        for text, vector in found.items():
            _vectors[embedder.name, text] = vector
            _vectors.move_to_end((embedder.name, text))
        while len(_vectors) > REMEMBERED_VECTORS:
            _vectors.popitem(last=False)
    return np.stack([found[text] for text in texts])


def scores(query: np.ndarray, vectors: np.ndarray, coverage: np.ndarray, embedder: Embedder) -> np.ndarray:
    zero = float((passage_vectors(UNRELATED, embedder) @ query).mean())
    meaning = ((vectors @ query - zero) / max(1 - zero, 1e-6)).clip(0, 1)
    return (1 - WORDS_WEIGHT) * meaning + WORDS_WEIGHT * coverage
