"""The stored format: one SQLite file a run, and the steps from each format to the next.

With a file of its own, a run never waits for another's lock, and a fault while writing it can harm no other.
"""

import hashlib
import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from copilot.errors import CopilotError

DATABASE = "run.db"
LOCK = ".lock"
LOG = "run.log"


class NewerFormat(CopilotError):
    """A later fincopilot saved this run."""


def _format_1(database: sqlite3.Connection) -> None:
    database.execute("CREATE TABLE run (started TEXT NOT NULL, status TEXT)")
    database.execute(
        "CREATE TABLE events (number INTEGER PRIMARY KEY, at TEXT NOT NULL, type TEXT NOT NULL,"
        " body TEXT NOT NULL, sha256 TEXT NOT NULL)"
    )
    database.execute("CREATE TABLE tables (id TEXT PRIMARY KEY, sha256 TEXT NOT NULL)")


def _format_2(database: sqlite3.Connection) -> None:
    """Worksheets: further events, and sources that only a worksheet gives again. Older events stand as they are."""


# Step N leads to format N. Only ever append. A step that rewrites an event renews its sha256, if that was right.
MIGRATIONS: list[Callable[[sqlite3.Connection], None]] = [_format_1, _format_2]


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def open_to_write(folder: Path) -> sqlite3.Connection:
    """The caller holds the run's lock."""
    database = sqlite3.connect(folder / DATABASE, check_same_thread=False)
    try:
        version = _version(database, folder)
        # A new file has nothing to lose, so it need not wait for the disk.
        database.execute(f"PRAGMA synchronous = {'NORMAL' if version else 'OFF'}")
        database.execute("PRAGMA journal_mode = WAL")
        _migrate(database, version)
        database.execute("PRAGMA synchronous = NORMAL")
    except BaseException:
        database.close()
        raise
    return database


def open_to_read(folder: Path) -> sqlite3.Connection:
    """Sees one moment of a run that may still grow. An older format is migrated in memory; the file stays as it is."""
    database = sqlite3.connect(f"{(folder / DATABASE).absolute().as_uri()}?mode=ro", uri=True)
    try:
        database.execute("BEGIN")
        version = _version(database, folder)
    except BaseException:
        database.close()
        raise
    if version == len(MIGRATIONS):
        return database
    copy = sqlite3.connect(":memory:")
    with closing(database):
        database.backup(copy)
    _migrate(copy, version)
    return copy


def _version(database: sqlite3.Connection, folder: Path) -> int:
    version: int = database.execute("PRAGMA user_version").fetchone()[0]
    if version > len(MIGRATIONS):
        raise NewerFormat(
            f"Run {folder.name} is stored in format {version}, and this fincopilot reads up to format "
            f"{len(MIGRATIONS)}. Upgrade fincopilot to open it."
        )
    return version


def _migrate(database: sqlite3.Connection, version: int) -> None:
    for number, step in enumerate(MIGRATIONS[version:], version + 1):
        with database:
            database.execute("BEGIN")
            step(database)
            database.execute(f"PRAGMA user_version = {number}")
