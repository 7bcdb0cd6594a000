"""What was read, on disk: one SQLite file for each file or folder that the user names."""

from __future__ import annotations

import hashlib
import json
import os
import sqlite3
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from copilot.material.documents.parts import Passage, Row, Table

# Part of the file's name, so that versions never meet. Raise it when the tables, the readers or the passages change.
FORMAT = 2
SCHEMA = """
CREATE TABLE IF NOT EXISTS files (
    name TEXT PRIMARY KEY, stamp TEXT, digest TEXT, problem TEXT, caveat TEXT, passages TEXT
);
CREATE INDEX IF NOT EXISTS files_by_digest ON files (digest);
"""


class FileRecord(NamedTuple):
    name: str
    stamp: str  # size and times: while they stand, the file is not opened
    digest: str
    problem: str = ""  # why it was skipped
    caveat: str = ""


def store_path(home: Path, root: Path) -> Path:
    return home / "documents" / f"{hashlib.sha256(os.fsencode(root)).hexdigest()[:20]}.v{FORMAT}.sqlite"


def remove_older(home: Path) -> None:
    """Indexes of earlier formats hold copies of the user's text, and nothing would ever open or delete them."""
    for version in range(1, FORMAT):
        for path in (home / "documents").glob(f"*.v{version}.sqlite*"):
            path.unlink(missing_ok=True)


class DocumentStore:
    """Each file changes in one transaction, so an interrupted update keeps what it had finished."""

    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        self._db = sqlite3.connect(path, timeout=120)

    def close(self) -> None:
        self._db.close()

    def files(self) -> dict[str, FileRecord]:
        self._db.executescript(SCHEMA)
        rows = self._db.execute("SELECT name, stamp, digest, problem, caveat FROM files")
        return {row[0]: FileRecord(*row) for row in rows}

    def put(self, record: FileRecord, passages: list[Passage]) -> None:
        rows = [(p.text, p.page, p.headings, p.item, p.table and vars(p.table), p.continues) for p in passages]
        with self._db:
            self._db.execute("INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?)", [*record, json.dumps(rows)])

    def copy(self, record: FileRecord) -> bool:
        """Take over the reading of the same bytes under any name, if there is one."""
        query = """INSERT OR REPLACE INTO files SELECT ?, ?, digest, problem, caveat, passages FROM files
                   WHERE digest = ? AND problem = '' LIMIT 1"""
        with self._db:
            return self._db.execute(query, record[:3]).rowcount > 0

    def remove(self, names: Iterable[str]) -> None:
        with self._db:
            self._db.executemany("DELETE FROM files WHERE name = ?", ([name] for name in names))

    def passages(self, name: str) -> list[Passage]:
        return [
            Passage(text, page, tuple(headings), item, table and _table(table), continues)
            for (stored,) in self._db.execute("SELECT passages FROM files WHERE name = ?", [name])
            for text, page, headings, item, table, continues in json.loads(stored)
        ]


def _table(fields: dict) -> Table:
    fields["rows"] = [Row(*row) for row in fields["rows"]]
    return Table(**fields)
