"""Reading a run back from its folder."""

import re
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from pydantic import TypeAdapter

from copilot.answer import Answer
from copilot.errors import CopilotError
from copilot.events import Event, RunFinished, RunStarted, TableKept
from copilot.evidence.findings import Figure
from copilot.evidence.tables import Table, TableInfo
from copilot.runs.database import digest, open_to_read

NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,99}")  # of a run or a table; never a path


class DamagedRun(CopilotError):
    """A file of a saved run is missing or cannot be read."""


class StoredTables(Mapping[str, Table]):
    """Each table is read when it is first used."""

    def __init__(self, folder: Path, infos: dict[str, TableInfo]) -> None:
        self._folder = folder
        self._infos = infos
        self._read: dict[str, Table] = {}

    def __getitem__(self, name: str) -> Table:
        import pyarrow as pa
        import pyarrow.parquet as pq

        if name not in self._read:
            info, path = self._infos[name], self._folder / f"{name}.parquet"
            try:
                with pq.ParquetFile(path) as file:
                    self._read[name] = Table(info, file.read())
            except (OSError, pa.ArrowException) as error:
                raise DamagedRun(f"Table {name} cannot be read ({error}). Restore {path}, or ask anew.") from None
        return self._read[name]

    def __contains__(self, name: object) -> bool:
        return name in self._infos

    def __iter__(self) -> Iterator[str]:
        return iter(self._infos)

    def __len__(self) -> int:
        return len(self._infos)


@dataclass
class SavedRun:
    started: RunStarted
    events: list[Event]  # in order, from `started` on
    tables: Mapping[str, Table]
    answer: Answer | None  # the latest; None if the run never finished
    folder: Path
    hashes: dict[str, str] = field(default_factory=dict)  # of each table's file, when it was written
    altered: list[str] = field(default_factory=list)  # the types of the events that no longer match their hash


def read_run(folder: Path) -> SavedRun:
    try:
        with closing(open_to_read(folder)) as database:
            rows = database.execute("SELECT type, body, sha256 FROM events ORDER BY number").fetchall()
            hashes = dict(database.execute("SELECT id, sha256 FROM tables"))
        events = [_event_type().validate_json(body) for _, body, _ in rows]
        if not events or not isinstance(started := events[0], RunStarted):
            raise ValueError("its beginning is missing")
        infos = {event.table.id: event.table for event in events if isinstance(event, TableKept)}
        if not all(NAME.fullmatch(name) for name in [started.run_id, *infos, *hashes]):
            raise ValueError("an id in it is not a plain name")
    except (sqlite3.Error, ValueError) as error:
        cause = str(error).partition("\n")[0]
        raise DamagedRun(f"Run {folder.name} is damaged ({cause}). Restore {folder}, or ask anew.") from None
    tables = StoredTables(folder, infos)
    answer = next((event.answer for event in reversed(events) if isinstance(event, RunFinished)), None)
    if answer:
        answer._tables = tables
    altered = [kind for kind, body, stored in rows if digest(body) != stored]
    return SavedRun(started, events, tables, answer, folder, hashes, altered)


def replaced(figure: Figure) -> str | None:
    """What the writer had put there, where the figure check of format 1 put another figure in its place."""
    return getattr(figure, "replaced", None)


def doubt_about(figure: Figure) -> str:
    """That check sometimes put a wrong figure in the place of a right one."""
    draft = replaced(figure)
    return f"{figure.text} was put in the place of the writer's {draft}, and may be the wrong figure." if draft else ""


@cache
def _event_type() -> TypeAdapter[Event]:
    return TypeAdapter(Event)
