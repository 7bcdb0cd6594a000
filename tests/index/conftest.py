import copy
import re
import zlib

import numpy as np
import pytest

from tools_index import ToolIndex
from tools_index.catalogue.installation import Installation
from tools_index.maintenance import IndexFile

FEW = ("/equity/price/quote", "/equity/profile", "/economy/cpi", "/fixedincome/rate/sonia", "/technical/rsi")


@pytest.fixture(scope="session")
def routes(shared_home):
    """All that the scan of the installed OpenBB found."""
    stored = IndexFile(shared_home, None, None).load(None, print)
    return {route["path"]: route for route in stored.scan["routes"]}


class WordEmbedder:
    """Instant, and alike for texts that share words. `shared` adds what all texts have in common, as e5 does."""

    def __init__(self, name="words", shared=0.0):
        self.name, self.shared, self.passages = name, shared, []

    def embed_queries(self, texts):
        rows = np.zeros((len(texts), 257), dtype=np.float32)
        for row, text in zip(rows, texts, strict=True):
            for word in re.findall(r"\w+", text.lower()) or [""]:
                row[zlib.crc32(word.encode()) % 256] += 1
        rows /= np.linalg.norm(rows, axis=1, keepdims=True)
        rows[:, 256] = self.shared
        return rows / np.linalg.norm(rows, axis=1, keepdims=True)

    def embed_passages(self, texts):
        self.passages += texts
        return self.embed_queries(texts)


@pytest.fixture
def word_embedder():
    return WordEmbedder


class SmallOpenBB:
    """Stands in for loading OpenBB, with a few of its real routes. test_environments.py uses real installations."""

    def __init__(self, routes):
        self.routes = {path: copy.deepcopy(routes[path]) for path in FEW}
        self.version, self.scans, self.problems, self.notices = 1, 0, [], []
        self.embedder = WordEmbedder()

    @property
    def options(self):
        return {"embedder": self.embedder, "notice": self.notices.append, "progress": lambda *step: None}

    def load(self, **options):
        return ToolIndex.load(**self.options | options)

    def find(self, python=None):
        return Installation(None, [["core", "openbb", "openbb_core.app", str(self.version)]])

    def scan(self, progress):
        self.scans += 1
        return {"routes": list(self.routes.values()), "problems": self.problems}


@pytest.fixture
def openbb(routes, monkeypatch):
    small = SmallOpenBB(routes)
    monkeypatch.setattr(Installation, "find", small.find)
    monkeypatch.setattr(Installation, "scan", small.scan)
    return small
