"""Writes one run's events and tables as they happen."""

from __future__ import annotations

import json
import logging
import sqlite3
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import BaseFileLock, FileLock, Timeout

from copilot import events
from copilot.errors import UsageError
from copilot.evidence.tables import Table
from copilot.runs.database import LOCK, LOG, digest, file_digest, open_to_write
from copilot.runs.files import replacing
from copilot.runs.log import describe
from copilot.runs.redaction import Redactor

if TYPE_CHECKING:
    import pyarrow as pa

log = logging.getLogger(__name__)


def _run_lock(folder: Path) -> BaseFileLock:
    """Held while a process works on the run. The system frees it when that process dies, however it dies."""
    return FileLock(folder / LOCK, thread_local=False)


def in_use(folder: Path) -> bool:
    if not (folder / LOCK).exists():
        return False
    # A shared lock where the system has one, so that two who ask at once do not take each other for the run.
    with suppress(ImportError, OSError), (folder / LOCK).open("rb") as file:
        import fcntl

        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        return False
    try:
        with _run_lock(folder).acquire(timeout=0):
            return False
    except OSError as error:
        return isinstance(error, Timeout)


class Recorder:
    """After its first fault it stores nothing more, so what it has stored is a true beginning, fit to resume."""

    def __init__(self, folder: Path, started: events.RunStarted) -> None:
        self._folder = folder
        self._redactor = Redactor()
        self._lock = _run_lock(folder)
        self._database: sqlite3.Connection | None = None
        self._untold: list[events.Event] = []
        try:
            folder.parent.mkdir(parents=True, exist_ok=True)
            folder.mkdir(mode=0o700, exist_ok=True)
            # Listing runs tries the lock for an instant, which must not look like a rival.
            self._lock.acquire(timeout=0.2, poll_interval=0.01)
            self._database = open_to_write(folder)
            self._begin(self._database, started)
        except Timeout:
            raise UsageError(f"Run {folder.name} is still going on. Wait for it to end, or stop it first.") from None
        except (OSError, sqlite3.Error) as error:
            self._give_up(error)
        except BaseException:
            self.close()
            raise

    def record(self, event: events.Event, tables: Mapping[str, Table]) -> list[events.Event]:
        """Never raises. Returns, once, the notice that the run is no longer being saved."""
        if self._database and not isinstance(event, events.DraftText):
            try:
                self._store(self._database, event, tables)
            except Exception as error:
                self._give_up(error)
        notices, self._untold = self._untold, []
        return notices

    def close(self) -> None:
        self._close_database()
        with suppress(OSError):
            self._lock.release()

    def _begin(self, database: sqlite3.Connection, started: events.RunStarted) -> None:
        with database:
            resumed = database.execute("UPDATE run SET status = NULL").rowcount
            if not resumed:
                database.execute("INSERT INTO run VALUES (?, NULL)", [self._insert(database, started)])
        self._log("resumed" if resumed else describe(started))

    def _store(self, database: sqlite3.Connection, event: events.Event, tables: Mapping[str, Table]) -> None:
        with database:
            if isinstance(event, events.TableKept):
                path = self._folder / f"{event.table.id}.parquet"
                _write_parquet(self._redactor.table(tables[event.table.id].rows), path)
                database.execute("REPLACE INTO tables VALUES (?, ?)", [event.table.id, file_digest(path)])
            elif isinstance(event, events.RunFinished):
                database.execute("UPDATE run SET status = ?", [event.answer.status])
            body = self._insert(database, event)
        # From the masked event, since a line may cut a key short, and half a key would not be recognised.
        self._log(describe(type(event).model_validate_json(body) if isinstance(event, events.ToolCalled) else event))

    def _insert(self, database: sqlite3.Connection, event: events.Event) -> str:
        body = self._redactor.json(_as_json(event))
        row = [datetime.now(UTC).isoformat(), event.type, body, digest(body)]
        database.execute("INSERT INTO events VALUES (NULL, ?, ?, ?, ?)", row)
        return body

    def _log(self, line: str | None) -> None:
        if line:
            with (self._folder / LOG).open("a", encoding="utf-8") as file:
                file.write(f"{datetime.now(UTC).isoformat(timespec='milliseconds')} {self._redactor.text(line)}\n")

    def _give_up(self, error: Exception) -> None:
        log.debug("the run could not be saved", exc_info=True)
        self._close_database()
        text = (
            f"This run is not being saved from here on ({error}). "
            f"Check the space and permissions of {self._folder.parent}; earlier runs are unharmed."
        )
        self._untold = [events.Notice(text=self._redactor.text(text))]

    def _close_database(self) -> None:
        if self._database:
            # At rest a run is one plain file, which also opens on a read-only disk. A reader may prevent that.
            with suppress(sqlite3.Error):
                self._database.execute("PRAGMA busy_timeout = 0")
                self._database.execute("PRAGMA journal_mode = DELETE")
            self._database.close()
            self._database = None


def _as_json(event: events.Event) -> str:
    try:
        return event.model_dump_json()
    except ValueError:
        # A model can write half a surrogate pair, which UTF-8 cannot hold.
        return json.dumps(event.model_dump(), default=str, ensure_ascii=False).encode(errors="replace").decode()


def _write_parquet(rows: pa.Table, path: Path) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    for number, field in enumerate(rows.schema):
        # Parquet has no form for a vendor's empty object.
        if "struct<>" in str(field.type):
            texts = [None if cell is None else str(cell) for cell in rows.column(number).to_pylist()]
            rows = rows.set_column(number, field.name, pa.array(texts, pa.string()))
    with replacing(path) as draft:
        pq.write_table(rows, draft, compression="zstd")
