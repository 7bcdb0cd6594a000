"""Keeping the index on disk in step with OpenBB, the embedder and our own vocabulary."""

from __future__ import annotations

import hashlib
import json
import zlib
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from tools_index import storage
from tools_index.catalogue.installation import Installation
from tools_index.embedding import Embedder, load_embedder
from tools_index.home import close_home, home_folder
from tools_index.keys import credentials
from tools_index.progress import Notice, Progress, print_notice, progress_bars
from tools_index.spec import ToolError
from tools_index.storage import Manifest, Stored

_PACKAGE = Path(__file__).parent
# What is stored depends on these files, so a change to one makes the index stale with no version to remember.
_SCANNER = ("catalogue/scan.py", "catalogue/fields.py")
_RECIPE = ("catalogue/rules.py", "schemas.py", "search/*.py", "search/vocabulary/*.toml")


@dataclass(frozen=True)
class IndexStatus:
    state: Literal["current", "stale", "damaged", "missing"]
    reason: str  # why it is not current
    path: Path
    embedder: str
    openbb_core: str
    format: int = storage.FORMAT
    built_at: str | None = None
    tools: int = 0
    usable: int = 0  # with the keys that are set now
    missing_keys: tuple[str, ...] = ()
    problems: tuple[str, ...] = ()  # extensions and routes that could not be read


@dataclass(frozen=True)
class IndexChanges:
    added: tuple[str, ...]
    removed: tuple[str, ...]
    changed: tuple[str, ...]
    tools: int
    embedded: int  # texts that had no stored vector


def index_status(
    *, home: str | Path | None = None, embedder: str | Embedder | None = None, openbb_python: str | Path | None = None
) -> IndexStatus:
    """The state of the index. Builds nothing."""
    return IndexFile(home, embedder, openbb_python).status()


def update_index(
    *,
    home: str | Path | None = None,
    embedder: str | Embedder | None = None,
    openbb_python: str | Path | None = None,
    progress: Progress | None = None,
    notice: Notice | None = None,
) -> IndexChanges:
    """Bring the index up to date, embedding only what changed."""
    return IndexFile(home, embedder, openbb_python).update(progress, notice or print_notice)[1]


def build_index(
    *,
    home: str | Path | None = None,
    embedder: str | Embedder | None = None,
    openbb_python: str | Path | None = None,
    progress: Progress | None = None,
    notice: Notice | None = None,
) -> IndexChanges:
    """Read OpenBB and embed everything anew, whatever is stored."""
    return IndexFile(home, embedder, openbb_python).update(progress, notice or print_notice, anew=True)[1]


class IndexFile:
    """The place of the index for one embedder and one environment."""

    def __init__(self, home: str | Path | None, embedder: str | Embedder | None, python: str | Path | None) -> None:
        self.home = home_folder(home)
        close_home(self.home)
        self.embedder = load_embedder(embedder) if embedder is None or isinstance(embedder, str) else embedder
        self.installation = Installation.find(python)
        key = hashlib.sha256(f"{self.embedder.name}\n{self.installation.environment}".encode()).hexdigest()[:12]
        self.path = self.home / "index" / f"tools-{key}.zip"
        self._scanner, self._recipe = _digest(_SCANNER), _digest(_RECIPE)

    def load(self, progress: Progress | None, notice: Notice) -> Stored:
        stored, state, _ = self._inspect()
        if stored and state == "current":
            return stored
        fresh, changes = self.update(progress, notice)
        if stored and (changes.added or changes.removed or changes.changed):
            added, removed, changed = map(len, (changes.added, changes.removed, changes.changed))
            notice(f"Tools: {added} added, {removed} removed, {changed} changed.")
        return fresh

    def status(self) -> IndexStatus:
        stored, state, reason = self._inspect()
        basics = (state, reason, self.path, self.embedder.name, self.installation.core_version)
        if not stored:
            return IndexStatus(*basics)
        manifest, have = stored.manifest, {name.upper() for name in credentials()}
        lacking = [[set(keys) - have for keys in tool["providers"].values()] for tool in manifest.tools.values()]
        return IndexStatus(
            *basics,
            built_at=manifest.built_at,
            tools=len(manifest.tools),
            usable=sum(not all(providers) for providers in lacking),
            missing_keys=tuple(sorted({key for providers in lacking for keys in providers for key in keys})),
            problems=tuple(manifest.problems),
        )

    def update(self, progress: Progress | None, notice: Notice, anew: bool = False) -> tuple[Stored, IndexChanges]:
        from filelock import FileLock, Timeout

        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            lock = FileLock(self.path.with_suffix(".lock"))
            try:
                lock.acquire(timeout=0)
            except Timeout:
                notice("Another process is building the tool index; waiting for it.")
                lock.acquire()
            try:
                return self._update(progress, notice, anew)
            finally:
                lock.release()
        except OSError as error:
            raise ToolError(
                f"Could not write the tool index in {self.path.parent}: {error.strerror or error}. "
                "Set FINCOPILOT_HOME to a folder that can be written.",
                "unavailable",
            ) from error

    def _update(self, progress: Progress | None, notice: Notice, anew: bool) -> tuple[Stored, IndexChanges]:
        old, state, reason = self._inspect()
        if old and state == "current" and not anew:
            return old, IndexChanges((), (), (), len(old.manifest.tools), 0)
        if not anew:
            notice(f"{reason}; {'updating' if state == 'stale' else 'building'} it now.")
        with progress_bars(progress) as show:
            new, embedded = self._build([] if anew else self._neighbours(), show)
        storage.write(self.path, new)
        for problem in new.manifest.problems:
            notice(problem)
        before, after = old.packed_tools if old else {}, new.packed_tools
        changed = tuple(name for name in after if name in before and before[name] != after[name])
        added, removed = (tuple(sorted(a.keys() - b.keys())) for a, b in ((after, before), (before, after)))
        return new, IndexChanges(added, removed, changed, len(after), embedded)

    def _inspect(self) -> tuple[Stored | None, Literal["current", "stale", "damaged", "missing"], str]:
        if not self.path.exists():
            return None, "missing", "There is no tool index yet"
        try:
            stored = storage.read(self.path)
        except storage.UnreadableError as error:
            return None, "damaged", f"The tool index {error}"
        manifest = stored.manifest
        if manifest.embedder != self.embedder.name:
            return None, "damaged", f"The tool index was made with another embedder, {manifest.embedder}"
        if manifest.fingerprint != self.installation.fingerprint:
            return stored, "stale", "OpenBB has changed since the tool index was built"
        if (manifest.scanner, manifest.recipe) != (self._scanner, self._recipe):
            return stored, "stale", "The tool index was built by another version of fincopilot"
        return stored, "current", ""

    def _neighbours(self) -> list[Stored]:
        """Every readable index in the folder: one may have this OpenBB's routes, or this embedder's vectors."""
        found = []
        for file in sorted(self.path.parent.glob("tools-*.zip")):
            with suppress(storage.UnreadableError):
                found.append(storage.read(file))
        return found

    def _build(self, donors: list[Stored], progress: Progress) -> tuple[Stored, int]:
        from concurrent.futures import ThreadPoolExecutor

        from tools_index.catalogue.records import pack, parse_tool
        from tools_index.catalogue.rules import tool_records
        from tools_index.search.ranking import index_members
        from tools_index.search.terms import Vocabulary
        from tools_index.search.vectors import VectorCache, Vectors

        vectors = VectorCache(self.embedder, lambda done, total: progress("Embedding the tools", done, total))
        for donor in donors:
            if donor.manifest.embedder == self.embedder.name:
                vectors.adopt(Vectors.from_members(donor.members))
        vocabulary, scan = Vocabulary.read(), self._known_scan(donors)
        if scan is None:
            # An embedder that cannot work should say so now, not after OpenBB has loaded.
            self.embedder.embed_queries(["price"])
            # Loading OpenBB keeps one core busy, and the vocabulary does not depend on it.
            with ThreadPoolExecutor(1) as meanwhile:
                embedding = meanwhile.submit(vectors.passages, vocabulary.terms, quiet=True)
                scan = self.installation.scan(lambda done, total: progress("Reading OpenBB's endpoints", done, total))
                embedding.result()
        if not (records := tool_records(scan["routes"])):
            fault = f"The OpenBB in {self.installation.environment} has no endpoint that serves data."
            remedy = "Install a router and a provider, such as openbb-equity and openbb-yfinance."
            raise ToolError(" ".join([fault, *scan["problems"], remedy]), "unavailable")
        packed = {name: pack(record) for name, record in records.items()}
        members = index_members(list(map(parse_tool, records.values())), vocabulary, vectors, self.embedder)
        members |= {"tools.bin": b"".join(packed.values()), "routes.json.z": zlib.compress(json.dumps(scan).encode())}
        manifest = Manifest(
            embedder=self.embedder.name,
            environment=self.installation.environment,
            fingerprint=self.installation.fingerprint,
            scanner=self._scanner,
            recipe=self._recipe,
            built_at=datetime.now(UTC).isoformat(timespec="seconds"),
            problems=scan["problems"],
            tools={
                name: {
                    "kind": record["kind"],
                    "providers": {provider["name"]: provider["keys"] for provider in record["providers"]},
                    "size": len(packed[name]),
                }
                for name, record in records.items()
            },
        )
        return Stored(manifest, members), vectors.embedded

    def _known_scan(self, donors: list[Stored]) -> dict[str, Any] | None:
        wanted = (self.installation.fingerprint, self._scanner)
        return next((d.scan for d in donors if (d.manifest.fingerprint, d.manifest.scanner) == wanted), None)


def _digest(patterns: tuple[str, ...]) -> str:
    files = [file for pattern in patterns for file in sorted(_PACKAGE.glob(pattern))]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:16]
