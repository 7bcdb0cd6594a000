"""The user's documents, searchable by meaning and by word."""

from __future__ import annotations

import hashlib
import os
import re
import sqlite3
from collections.abc import Callable, Container, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from copilot.errors import CopilotError, UsageError
from copilot.material.chunks import Section
from copilot.material.document_readers import MAX_FILE_MB, READERS, read_document
from copilot.material.document_store import DocumentStore, FileRecord, embedded_text, store_path
from copilot.material.files import MEGABYTE, Unreadable, check_size
from copilot.material.relevance import RELEVANT, Lexicon, scores

if TYPE_CHECKING:
    from tools_index.embedding import Embedder

__all__ = ["RELEVANT", "Chunk", "Library"]

MAX_FILES = 20_000
MAX_FOLDER_MB = 2_000
CANDIDATES = 50  # from each of the two searches
NAME_SHARE = 0.4  # of a name's words, the rare ones counting for more, that a chunk must hold to be about it
NAMING_ROWS = 2_000
NAMED = 10  # skipped files that get a notice of their own
KINDS = "PDF, HTML, Markdown, text or Word (.docx)"

Notice = Callable[[str], object]
Progress = Callable[[int, int], object]  # files done, files to do


@dataclass(frozen=True)
class Chunk:
    text: str
    title: str  # the file's name, relative to the folder
    location: str  # "page 3", a heading, or nothing where the file has neither
    score: float = 0.0
    headings: str = ""  # all those above it


class Library:
    """The documents as they were when it was opened. Any thread may search it."""

    def __init__(
        self, chunks: Iterable[tuple[str, Section, bytes]], embedder: Embedder, skipped: dict[str, str]
    ) -> None:
        import faiss
        import numpy as np

        self.skipped = skipped  # file name -> cause, as it follows the name: "is scanned: …"
        self._embedder = embedder
        self._chunks: list[Chunk] = []
        self._index: Any = None
        contexts = []
        for name, section, blob in chunks:
            vector = np.frombuffer(blob, dtype="<f4")
            if self._index is None:
                self._index = faiss.IndexFlatIP(len(vector))
            self._index.add(vector[None])
            self._chunks.append(Chunk(section.text, name, section.location, headings=section.context))
            contexts.append(f"{name.rpartition('.')[0]} {section.context}")
        self._lexicon = Lexicon(f"{context} {c.text}" for context, c in zip(contexts, self._chunks, strict=True))
        self.files = list(dict.fromkeys(chunk.title for chunk in self._chunks))

    @classmethod
    def open(
        cls,
        places: str | Path | Sequence[str | Path],
        *,
        home: Path,
        embedder: Embedder,
        notice: Notice,
        progress: Progress | None = None,
    ) -> Library:
        """Bring the index of each file or folder up to date, and load them as one."""
        given = [places] if isinstance(places, str | Path) else places
        roots = {Path(place).expanduser().resolve(): place for place in given}
        chunks: list[tuple[str, Section, bytes]] = []
        skipped: dict[str, str] = {}
        paths: dict[str, Path] = {}
        for root, place in roots.items():
            if not root.exists():
                raise UsageError(f"The documents folder {place} does not exist. Check the path given to --docs.")
            listed, unlisted = _list(root)
            found, unread = _load(store_path(Path(home), root, embedder.name), listed, embedder, notice, progress)
            # A file that is given twice is read once. Two files of one name are told apart by their folders.
            seen, base = set(paths.values()), root if root.is_dir() else root.parent
            titles = {name: _title(name, base, paths) for name, path in listed.items() if path not in seen}
            chunks += [(titles[name], section, blob) for name, section, blob in found if name in titles]
            skipped |= unlisted | {titles[name]: cause for name, cause in unread.items() if name in titles}
            paths |= {title: listed[name] for name, title in titles.items()}
        library = cls(chunks, embedder, dict(sorted(skipped.items())))

        # A file that should have been readable matters more than a picture beside it.
        names = sorted(library.skipped, key=lambda name: name not in paths)
        problems = [f"{name} {library.skipped[name]}." for name in names[:NAMED]]
        problems += [f"{len(names) - NAMED:,} more files."] if len(names) > NAMED else []
        if not library.files:
            raise UsageError(" ".join([f"{' and '.join(map(str, given))} holds no readable {KINDS} file.", *problems]))
        for problem in problems:
            notice(f"Skipped: {problem}")
        return library

    def search(self, query: str, limit: int = 4, *, naming: str = "") -> list[Chunk]:
        """The best chunks first, relevant or not: compare their scores with `RELEVANT`.

        With `naming`, only those that hold that name, or the telling part of it, as a surname is.
        """
        import numpy as np

        if not query.strip() or limit < 1:
            return []
        wanted = min(max(CANDIDATES, limit), len(self._chunks))
        vector = self._embedder.embed_queries([query])
        coverage = self._lexicon.coverage(query)
        rows = np.union1d(self._index.search(vector, wanted)[1][0], (-coverage).argsort(kind="stable")[:wanted])
        if naming:
            rows = np.array(self._naming(naming), dtype=np.int64)
            if not rows.size:
                return []
        found = scores(vector[0], self._index.reconstruct_batch(rows), coverage[rows], self._embedder)
        if naming:
            found *= self._lexicon.coverage(naming)[rows] ** 0.25  # the whole name is a little surer than a part
        best: dict[str, Chunk] = {}  # copies of one file must not fill the list
        for place in (-found).argsort(kind="stable"):
            chunk = self._chunks[rows[place]]
            best.setdefault(chunk.text, replace(chunk, score=float(found[place])))
        return list(best.values())[:limit]

    def _naming(self, name: str) -> list[int]:
        coverage = self._lexicon.coverage(name)
        # The index of words knows no capitals, and only they tell a name from a common word.
        written = re.compile(rf"\b(?:{'|'.join(re.escape(word) for word in name.split() if not word.islower())})\b")
        rows = [int(row) for row in (-coverage).argsort(kind="stable")[:NAMING_ROWS] if coverage[row] >= NAME_SHARE]
        return [row for row in rows if written.search(f"{self._chunks[row].headings} {self._chunks[row].text}")]


def _title(name: str, folder: Path, taken: Container[str]) -> str:
    for part in reversed(folder.parts):
        if name not in taken:
            break
        name = f"{os.fsencode(part).decode(errors='backslashreplace')}/{name}"
    return name


def _load(
    path: Path, files: dict[str, Path], embedder: Embedder, notice: Notice, progress: Progress | None
) -> tuple[list[tuple[str, Section, bytes]], dict[str, str]]:
    """The chunks in the index at `path`, once it is up to date, and the files that could not be read."""

    def load() -> tuple[list[tuple[str, Section, bytes]], dict[str, str]]:
        with closing(DocumentStore(path)) as store:
            unread = _update(store, files, embedder, notice, progress)
            return list(store.chunks()), unread

    try:
        try:
            return load()
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode & 0xFF not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                raise
            notice("The index of the documents was damaged, and is being built again.")
            path.unlink(missing_ok=True)
            return load()
    except (sqlite3.Error, OSError) as error:
        raise CopilotError(
            f"The index of the documents cannot be written in {path.parent} ({error}). "
            "Free some space there, or set FINCOPILOT_HOME to another folder."
        ) from error


def _list(root: Path) -> tuple[dict[str, Path], dict[str, str]]:
    """The files to read, and those that are not, by name. Hidden files and Word's lock files are no documents."""
    paths: dict[str, Path] = {}
    skipped: dict[str, str] = {}
    base = root if root.is_dir() else root.parent

    def name_of(path: Path) -> str:
        return os.fsencode(path.relative_to(base).as_posix()).decode(errors="backslashreplace")

    def refused(error: OSError) -> None:
        skipped[name_of(Path(error.filename))] = f"cannot be opened ({error.strerror})"

    for folder, folders, files in os.walk(root, onerror=refused) if root.is_dir() else [(str(base), [], [root.name])]:
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
        for link in filter(Path.is_symlink, (Path(folder, name) for name in folders)):
            skipped[name_of(link)] = "is a link to another folder, which is not followed"
        for path in (Path(folder, name) for name in files if not name.startswith((".", "~$"))):
            if path.suffix.lower() in READERS:
                paths[name_of(path)] = path
            else:
                skipped[name_of(path)] = f"is no {KINDS} file"
        if len(paths) + len(skipped) > MAX_FILES:
            raise UsageError(f"{root} holds more than {MAX_FILES:,} files, which is the limit. Give a smaller folder.")
    sizes = (path.stat().st_size / MEGABYTE for path in paths.values() if os.path.isfile(path))  # noqa: PTH113
    if sum(size for size in sizes if size <= MAX_FILE_MB) > MAX_FOLDER_MB:
        raise UsageError(f"{root} holds more than {MAX_FOLDER_MB:,} MB of documents, the limit. Give a smaller folder.")
    return dict(sorted(paths.items())), skipped


def _update(
    store: DocumentStore, paths: dict[str, Path], embedder: Embedder, notice: Notice, progress: Progress | None
) -> dict[str, str]:
    """Index what is new or changed and drop what is gone. Gives the files that could not be read."""
    known = store.files()
    stamps = {name: _stamp(path) for name, path in paths.items()}
    changed = [name for name in paths if name not in known or known[name].stamp != stamps[name]]
    for done, name in enumerate(changed, 1):
        _index(store, FileRecord(name, stamps[name], ""), paths[name], known.get(name), embedder)
        if progress:
            progress(done, len(changed))
    store.remove(known.keys() - paths.keys())  # last, so that a renamed file finds its vectors
    records = store.files().values()
    for record in [record for record in records if record.caveat][:NAMED]:
        notice(f"{record.name} {record.caveat}.")
    return {record.name: record.problem for record in records if record.problem}


def _stamp(path: Path) -> str:
    try:
        status = path.stat()
    except OSError:
        return "missing"
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def _index(store: DocumentStore, record: FileRecord, path: Path, old: FileRecord | None, embedder: Embedder) -> None:
    try:
        check_size(path, MAX_FILE_MB)
        with path.open("rb") as file:
            record = record._replace(digest=hashlib.file_digest(file, "sha256").hexdigest())
        if old and old.digest == record.digest:
            store.restamp(record.name, record.stamp)
            return
        document = read_document(path)
    except Unreadable as error:
        store.put(record._replace(problem=str(error)), [], [])
    except OSError as error:  # may pass, so the file is tried again next time
        store.put(FileRecord(record.name, "", "", f"cannot be opened ({error.strerror})"), [], [])
    else:
        store.put(record._replace(caveat=document.caveat), document.parts, _vectors(store, document.parts, embedder))


def _vectors(store: DocumentStore, chunks: list[Section], embedder: Embedder) -> list[bytes]:
    vectors = {chunk: store.vector(chunk) or b"" for chunk in chunks}
    if new := [chunk for chunk, vector in vectors.items() if not vector]:
        rows = embedder.embed_passages([embedded_text(chunk) for chunk in new])
        vectors.update(zip(new, (row.astype("<f4").tobytes() for row in rows), strict=True))
    return [vectors[chunk] for chunk in chunks]
