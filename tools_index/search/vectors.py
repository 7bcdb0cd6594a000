"""Passages as vectors in a FAISS store, and never embedding the same passage twice."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import faiss
import numpy as np

from tools_index.embedding import Embedder

_BATCH = 256


@dataclass(frozen=True)
class Vectors:
    store: faiss.Index
    keys: np.ndarray  # a hash of each row's text

    @classmethod
    def of(cls, matrix: np.ndarray, texts: Sequence[str]) -> Vectors:
        # Half precision halves what a start must read.
        store = faiss.IndexScalarQuantizer(matrix.shape[1], faiss.ScalarQuantizer.QT_fp16, faiss.METRIC_INNER_PRODUCT)
        store.add(matrix)
        return cls(store, np.array([_key(text) for text in texts], dtype="<u8"))

    @classmethod
    def from_members(cls, members: Mapping[str, bytes]) -> Vectors:
        store = faiss.deserialize_index(np.frombuffer(members["vectors.faiss"], dtype=np.uint8))
        return cls(store, np.frombuffer(members["vectors.keys"], dtype="<u8"))

    def to_members(self) -> dict[str, bytes]:
        return {"vectors.faiss": faiss.serialize_index(self.store).tobytes(), "vectors.keys": self.keys.tobytes()}

    def nearest(self, query: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The rows most like one vector, best first, and their similarities."""
        # One query is work for one thread; the others would only spin, for ten times as long as it takes.
        threads = faiss.omp_get_max_threads()
        faiss.omp_set_num_threads(1)
        try:
            similarities, rows = self.store.search(query[None], min(count, self.store.ntotal))
        finally:
            faiss.omp_set_num_threads(threads)
        return rows[0], similarities[0]


class VectorCache:
    """Embeds only the texts that no adopted store has."""

    def __init__(self, embedder: Embedder, progress: Callable[[int, int], None] | None = None) -> None:
        self.embedded = 0
        self._embedder, self._progress = embedder, progress
        self._stored: list[tuple[Vectors, dict[int, int]]] = []
        self._new: dict[int, np.ndarray] = {}

    def adopt(self, vectors: Vectors) -> None:
        self._stored.append((vectors, {key: row for row, key in enumerate(vectors.keys.tolist())}))

    def passages(self, texts: Sequence[str], quiet: bool = False) -> np.ndarray:
        found = {text: self._find(_key(text)) for text in texts}
        missing = sorted((text for text, vector in found.items() if vector is None), key=len)
        for start in range(0, len(missing), _BATCH):
            batch = missing[start : start + _BATCH]
            for text, vector in zip(batch, self._embedder.embed_passages(batch), strict=True):
                found[text] = self._new[_key(text)] = vector
            if self._progress and not quiet:
                self._progress(start + len(batch), len(missing))
        self.embedded += len(missing)
        return np.array([found[text] for text in texts], dtype=np.float32)

    def _find(self, key: int) -> np.ndarray | None:
        for vectors, rows in self._stored:
            if key in rows:
                return vectors.store.reconstruct(rows[key])
        return self._new.get(key)


def _key(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest(), "little")
