"""What is stored about a set of tools in order to search them."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import faiss
import numpy as np

from tools_index.embedding import Embedder
from tools_index.search.text import words
from tools_index.spec import Tool


def _key(text: str) -> bytes:
    return hashlib.blake2b(text.encode(), digest_size=8).digest()


class VectorCache:
    """Embeds only the texts that no earlier index has."""

    def __init__(self, embedder: Embedder, progress: Callable[[int, int], None] | None = None) -> None:
        self.embedded = 0
        self._embedder, self._progress = embedder, progress
        self._known: dict[bytes, np.ndarray] = {}

    def adopt(self, members: Mapping[str, bytes]) -> None:
        store = faiss.deserialize_index(np.frombuffer(members["vectors.faiss"], dtype=np.uint8))
        for row, vector in enumerate(store.reconstruct_n(0, store.ntotal)):
            self._known[members["vectors.keys"][row * 8 : row * 8 + 8]] = vector

    def passages(self, texts: Sequence[str]) -> np.ndarray:
        new = sorted({text for text in texts if _key(text) not in self._known}, key=len)
        for start in range(0, len(new), 128):
            batch = new[start : start + 128]
            self._known.update(zip(map(_key, batch), self._embedder.embed_passages(batch), strict=True))
            if self._progress:
                self._progress(start + len(batch), len(new))
        self.embedded += len(new)
        return np.array([self._known[_key(text)] for text in texts])


@dataclass
class Corpus:
    names: list[str]
    store: faiss.Index
    keys: bytes
    postings: dict[str, list[int]]

    @classmethod
    def build(cls, tools: Sequence[Tool], vectors: VectorCache) -> Corpus:
        texts = [f"{tool.name.replace('.', ' ').replace('_', ' ')}. {tool.description[:200]}" for tool in tools]
        matrix = vectors.passages(texts)
        store = faiss.IndexFlatIP(matrix.shape[1])
        store.add(matrix)
        postings: dict[str, list[int]] = {}
        for row, tool in enumerate(tools):
            for word in set(words(" ".join([texts[row], *tool.outputs]))):
                postings.setdefault(word, []).append(row)
        return cls([tool.name for tool in tools], store, b"".join(map(_key, texts)), postings)

    def to_members(self) -> dict[str, bytes]:
        lexicon = json.dumps([self.names, self.postings]).encode()
        return {
            "vectors.faiss": faiss.serialize_index(self.store).tobytes(),
            "vectors.keys": self.keys,
            "words.json": lexicon,
        }

    @classmethod
    def from_members(cls, members: Mapping[str, bytes]) -> Corpus:
        names, postings = json.loads(members["words.json"])
        store = faiss.deserialize_index(np.frombuffer(members["vectors.faiss"], dtype=np.uint8))
        return cls(names, store, members["vectors.keys"], postings)
