"""Documents that can be searched, and whose passages and figures can be cited by their handles."""

from __future__ import annotations

import hashlib
import itertools
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from copilot.errors import UsageError
from copilot.material.documents.figures import Figure, figures, render
from copilot.material.documents.folders import Notice, Progress, Source, read_folders
from copilot.material.documents.parts import Passage
from copilot.material.documents.readers import read_text
from copilot.material.documents.search import Search
from copilot.material.relevance import RELEVANT
from tools_index.progress import progress_bars

if TYPE_CHECKING:
    from tools_index.embedding import Embedder

TAG_LETTERS = 3
CHARACTERS_PER_TOKEN = 3.3  # filings are full of figures, which take more tokens than prose
CONSIDERED = 40
HANDLE = re.compile(rf"([a-z]{{{TAG_LETTERS},}})([1-9]\d{{0,7}})(\.\w+)?")


class UnknownHandle(UsageError):
    """A citation points nowhere."""


def fetched(name: str, text: str) -> Source:
    """A text that a tool returned, as a document."""
    return Source(name, hashlib.sha256(text.encode(errors="replace")).hexdigest(), read_text(text).passages)


def tokens(text: str) -> int:
    """An estimate."""
    return round(len(text) / CHARACTERS_PER_TOKEN)


class Archive:
    """The documents as they were when it was opened. Any thread may search it."""

    def __init__(self, sources: Iterable[Source], embedder: Embedder, unread: dict[str, str] | None = None) -> None:
        self.unread = unread or {}  # file name -> what was not read, as it follows the name: "is scanned: …"
        self.documents: dict[str, list[Passage]] = {}
        self._embedder = embedder
        self._tags: dict[str, str] = {}  # all the letters of a document's digest -> its name
        distinct = {_letters(source.digest): source for source in reversed(list(sources))}  # a copy adds nothing
        ordered = sorted(distinct)
        lengths = dict.fromkeys(ordered, TAG_LETTERS)
        for first, second in itertools.pairwise(ordered):
            shared = next(place for place, (a, b) in enumerate(zip(first, second, strict=True)) if a != b)
            lengths[first], lengths[second] = max(lengths[first], shared + 1), max(TAG_LETTERS, shared + 1)
        for letters, source in reversed(distinct.items()):
            tag = letters[: lengths[letters]]
            name = f"{source.name} ({tag})" if source.name in self.documents else source.name
            self._tags[letters] = name
            self.documents[name] = [
                replace(passage, document=name, handle=f"{tag}{number}")
                for number, passage in enumerate(source.passages, 1)
            ]

    @classmethod
    def open(
        cls,
        paths: Sequence[str | Path],
        *,
        home: Path,
        embedder: Embedder,
        notice: Notice,
        progress: Progress | None = None,
    ) -> Archive:
        """Files and folders. What is new or changed in them is read, by default under a progress bar."""
        with progress_bars(None) as bar:
            shown = progress or (lambda done, total: bar("Reading the documents", int(100 * done / total), 100))
            sources, unread = read_folders(paths, home=Path(home), notice=notice, progress=shown)
        return cls(sources, embedder, unread)

    @cached_property
    def passages(self) -> list[Passage]:
        return [passage for passages in self.documents.values() for passage in passages]

    def named(self, name: str) -> list[str]:
        """The document of this name, or else those whose names hold it."""
        return [name] if name in self.documents else [each for each in self.documents if name.lower() in each.lower()]

    @cached_property
    def _search(self) -> Search:
        return Search(self.documents, self._embedder)

    def search(self, query: str, limit: int = 4, *, item: str = "") -> list[Passage]:
        """The best passages first, relevant or not: compare their scores with `RELEVANT`."""
        return self._search.best(query, limit, item) if query.strip() and limit > 0 else []

    def gather(self, query: str, budget: int, show: Callable[[Passage], str] = render) -> list[Passage]:
        """What a model should read to answer, within a budget of tokens, in the documents' order.

        Documents that fit are given whole. Otherwise the main statements that the query needs come first.
        """
        everything = self.passages
        if len(everything) < budget and sum(tokens(show(passage)) for passage in everything) <= budget:
            return everything
        found = [passage for passage in self.search(query, CONSIDERED) if passage.score >= RELEVANT]
        statements = self._search.statements(query)
        chosen: dict[str, Passage] = {}
        for passage in [*statements[:2], *found[:1], *statements[2:], *found[1:]]:
            if passage.handle not in chosen and (cost := tokens(show(passage))) <= budget:
                chosen[passage.handle] = passage
                budget -= cost
        return [chosen[passage.handle] for passage in everything if passage.handle in chosen]

    def passage(self, handle: str) -> Passage:
        """By its handle, or by that of one of its figures."""
        found = HANDLE.fullmatch(handle.strip().lower())
        names = [name for letters, name in self._tags.items() if found and letters.startswith(found[1])]
        if not found or len(names) != 1 or int(found[2]) > len(self.documents[names[0]]):
            raise UnknownHandle(f"No passage of the documents has the handle {handle[:40]!r}.")
        return self.documents[names[0]][int(found[2]) - 1]

    def has(self, handle: str) -> bool:
        try:
            return bool(self.passage(handle))
        except UnknownHandle:
            return False

    def figure(self, handle: str) -> Figure:
        passage, place = self.passage(handle), handle.strip().partition(".")[2].upper()
        for figure in figures(passage):
            if figure.handle.partition(".")[2] == place:
                return figure
        raise UnknownHandle(f"{passage.handle} has no figure at {place[:20]!r}.")


def _letters(digest: str) -> str:
    return "".join(chr(ord("a") + byte % 26) for byte in bytes.fromhex(digest))
