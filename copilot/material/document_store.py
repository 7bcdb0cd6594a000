"""Chunks and their vectors on disk: one SQLite file for each folder and embedder."""

from __future__ import annotations

import hashlib
import os
import sqlite3
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from copilot.material.chunks import Section

# Part of the file's name, so that versions never meet. Raise it when the tables, the readers or the chunks change.
FORMAT = 1
SCHEMA = """
CREATE TABLE IF NOT EXISTS files (name TEXT PRIMARY KEY, stamp TEXT, digest TEXT, problem TEXT, caveat TEXT);
CREATE TABLE IF NOT EXISTS chunks (
    name TEXT, place INTEGER, text TEXT, location TEXT, context TEXT, key BLOB, vector BLOB, PRIMARY KEY (name, place)
);
CREATE INDEX IF NOT EXISTS chunks_by_key ON chunks (key);
"""


class FileRecord(NamedTuple):
    name: str
    stamp: str  # size and times: while they stand, the file is not opened
    digest: str
    problem: str = ""  # why it was skipped
    caveat: str = ""


def store_path(home: Path, folder: Path, embedder_name: str) -> Path:
    name = hashlib.sha256(os.fsencode(folder) + b"\0" + embedder_name.encode()).hexdigest()[:20]
    return home / "documents" / f"{name}.v{FORMAT}.sqlite"


def embedded_text(chunk: Section) -> str:
    return f"{chunk.context[-200:]}\n{chunk.text}".lstrip()


def _key(chunk: Section) -> bytes:
    return hashlib.sha256(embedded_text(chunk).encode()).digest()[:16]


class DocumentStore:
    """Each file changes in one transaction, so an interrupted update keeps what it had finished."""

    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        self._db = sqlite3.connect(path, timeout=120)

    def close(self) -> None:
        self._db.close()

    def files(self) -> dict[str, FileRecord]:
        self._db.executescript(SCHEMA)
        return {row[0]: FileRecord(*row) for row in self._db.execute("SELECT * FROM files")}

    def vector(self, chunk: Section) -> bytes | None:
        """The vector of the same words in any file: editing or renaming one embeds only what is new."""
        row = self._db.execute("SELECT vector FROM chunks WHERE key = ?", [_key(chunk)]).fetchone()
        return row[0] if row else None

    def put(self, record: FileRecord, chunks: list[Section], vectors: list[bytes]) -> None:
        rows = (
            (record.name, place, chunk.text, chunk.location, chunk.context, _key(chunk), vector)
            for place, (chunk, vector) in enumerate(zip(chunks, vectors, strict=True))
        )
        with self._db:
            self._db.execute("INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?, ?)", record)
            self._db.execute("DELETE FROM chunks WHERE name = ?", [record.name])
            self._db.executemany("INSERT INTO chunks VALUES (?, ?, ?, ?, ?, ?, ?)", rows)

    def restamp(self, name: str, stamp: str) -> None:
        with self._db:
            self._db.execute("UPDATE files SET stamp = ? WHERE name = ?", [stamp, name])

    def remove(self, names: Iterable[str]) -> None:
        with self._db:
            for name in names:
                self._db.execute("DELETE FROM files WHERE name = ?", [name])
                self._db.execute("DELETE FROM chunks WHERE name = ?", [name])

    def chunks(self) -> Iterator[tuple[str, Section, bytes]]:
        query = "SELECT name, text, location, context, vector FROM chunks ORDER BY name, place"
        for name, text, location, context, vector in self._db.execute(query):
            yield name, Section(text, location, context), vector
