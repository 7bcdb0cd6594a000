"""All saved runs: a folder each under `runs/`."""

from __future__ import annotations

import builtins
import secrets
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from itertools import groupby, islice
from pathlib import Path
from typing import Any, Literal, get_args

from pydantic import BaseModel, Field

from copilot.answer import Status, Workflow
from copilot.errors import UsageError
from copilot.events import RunStarted
from copilot.runs.database import DATABASE, NewerFormat, open_to_read
from copilot.runs.log import describe
from copilot.runs.recorder import Recorder, in_use
from copilot.runs.saved import NAME, SavedRun, read_run
from copilot.settings import stored_options

__all__ = ["RunSummary", "SavedRun", "Store", "describe", "material_of"]

_SECOND = len("20250101-120000")  # a run's id begins with the second of its start


class RunSummary(BaseModel):
    run_id: str
    started_at: datetime
    workflow: Workflow | None  # None where the run is unreadable
    question: str  # where the run is unreadable, the reason
    status: Status | Literal["running", "interrupted", "unreadable"]
    follows: str | None = None  # the turn before it, in a conversation
    material: builtins.list[str] = Field([], exclude=True)  # the paths of the user's files


class Store:
    def __init__(self, home: Path | str) -> None:
        self.folder = Path(home) / "runs"
        self._ended: dict[str, tuple[int, RunSummary]] = {}  # each with the time of its file when it was read

    @contextmanager
    def recording(self, started: RunStarted) -> Iterator[Recorder]:
        """Creates the run, or reopens it. Refuses one that is being worked on."""
        if not NAME.fullmatch(started.run_id):
            raise UsageError(f"{started.run_id!r} cannot be a run's id: use letters, digits and dashes.")
        with closing(Recorder(self.folder / started.run_id, started)) as recorder:
            yield recorder

    def load(self, run_id: str) -> SavedRun:
        """Takes an id, the beginning of only one id, or "last"."""
        return read_run(self._find(run_id))

    def has(self, run_id: str) -> bool:
        """Takes a whole id."""
        return bool(NAME.fullmatch(run_id)) and (self.folder / run_id / DATABASE).is_file()

    def is_running(self, run_id: str) -> bool:
        return self.has(run_id) and in_use(self.folder / run_id)

    def list(self, limit: int | None = 20) -> builtins.list[RunSummary]:
        """Newest first."""
        if limit is not None and limit < 0:
            raise UsageError("The number of runs to list cannot be negative.")
        return [*islice(self._summaries(), limit)]

    def prune(self, *, older_than_days: float | None = None, keep: int | None = None) -> builtins.list[str]:
        """Deletes runs and returns their ids. A run stays if it is young enough, among the newest, or running."""
        if older_than_days is None and keep is None:
            raise UsageError("Say which runs to delete: those older than some days, or all but the newest few.")
        if not ((older_than_days or 0) >= 0 and (keep or 0) >= 0):
            raise UsageError("Neither the age nor the number of runs to keep can be negative.")
        now, day = datetime.now(UTC), timedelta(days=1)
        old = [run for run in self.list(None)[keep:] if (now - run.started_at) / day >= (older_than_days or 0)]
        return [run.run_id for run in old if self.delete(run.run_id)]

    def pack(self, run_id: str) -> bytes:
        """The whole run, with its tables and charts, for `unpack` on another machine."""
        from copilot.runs.archive import pack

        return pack(self._find(run_id))

    def unpack(self, packed: bytes) -> str:
        """Adds a packed run and returns its id. A copy that is here already stays, unless this one has got further."""
        from copilot.runs.archive import unpacked

        with unpacked(packed, self.folder) as arrived:
            run_id = arrived.started.run_id
            target = self.folder / run_id
            if target.exists() and _progress(target) < len(arrived.events):
                self.delete(run_id)
            try:
                arrived.folder.rename(target)
            except OSError:
                if not (target / DATABASE).exists():
                    raise
        return run_id

    def _ids(self) -> builtins.list[str]:
        names = (path.name for path in self.folder.iterdir()) if self.folder.is_dir() else ()
        return sorted(filter(NAME.fullmatch, names), reverse=True)

    def _find(self, run_id: str) -> Path:
        if run_id == "last":
            matches = [run.run_id for run in self.list(1)]
        elif not NAME.fullmatch(run_id):
            matches = []
        elif self.has(run_id):
            matches = [run_id]
        else:
            matches = [name for name in self._ids() if name.startswith(run_id)]
        if len(matches) > 1:
            raise UsageError(f"{len(matches)} runs begin with {run_id}, such as {matches[0]}. Give more of the id.")
        if not matches:
            raise UsageError(f"There is no saved run {run_id[:100]!r}. `fincopilot runs list` shows those there are.")
        return self.folder / matches[0]

    def _summaries(self) -> Iterator[RunSummary]:
        for _, names in groupby(self._ids(), key=lambda name: name[:_SECOND]):
            yield from sorted(filter(None, map(self._known, names)), key=lambda run: run.started_at, reverse=True)

    def _known(self, run_id: str) -> RunSummary | None:
        """A server lists its runs often, and one that has ended is read again only if it was resumed."""
        try:
            stamp = (self.folder / run_id / DATABASE).stat().st_mtime_ns
        except OSError:
            return None
        if (known := self._ended.get(run_id)) and known[0] == stamp:
            return known[1]
        run = _summary(self.folder / run_id)
        if run and run.status in get_args(Status):
            self._ended[run_id] = stamp, run
        return run

    def delete(self, run_id: str) -> bool:
        """Takes a whole id. A run that is going on stays."""
        # Renamed first, so that nobody meets half a run.
        folder, doomed = self.folder / run_id, self.folder / f".deleted-{secrets.token_hex(4)}"
        if not NAME.fullmatch(run_id) or in_use(folder):
            return False
        try:
            folder.rename(doomed)
        except FileNotFoundError:
            return False
        shutil.rmtree(doomed, ignore_errors=True)
        self._ended.pop(run_id, None)
        return True


def material_of(started: RunStarted) -> list[str]:
    options = stored_options(started.options)
    return [*options.get("data", []), *options.get("docs", [])]


def _summary(folder: Path) -> RunSummary | None:
    try:
        # Asked first: a new run's folder is there an instant before its database, which may appear as opening fails.
        changed = datetime.fromtimestamp((folder / DATABASE).stat().st_mtime, UTC)
    except OSError:
        return None
    try:
        row = _row(folder)
        if row is None and in_use(folder):
            return None  # it is just beginning
        if not (row := row or _row(folder)):  # it may have begun and ended since it was read
            raise ValueError("its database is empty")
        started = RunStarted.model_validate_json(row[0])
        return RunSummary(
            run_id=folder.name,
            started_at=started.started_at.astimezone(UTC),
            workflow=started.workflow,
            question=started.question,
            status=row[1] or _unfinished(folder),
            follows=started.arguments.get("follows"),
            material=material_of(started),
        )
    except (NewerFormat, sqlite3.Error, ValueError) as error:
        if not folder.exists():
            return None  # deleted just now
        cause = str(error).partition("\n")[0]
        return RunSummary(run_id=folder.name, started_at=changed, workflow=None, question=cause, status="unreadable")


def _row(folder: Path) -> Any:
    """The run's start and its status, or None before they are written."""
    with closing(open_to_read(folder)) as database:
        return database.execute("SELECT started, status FROM run").fetchone()


def _unfinished(folder: Path) -> Status | Literal["running", "interrupted"]:
    if in_use(folder):
        return "running"
    return _row(folder)[1] or "interrupted"  # it may have ended since its status was read


def _progress(folder: Path) -> int:
    try:
        with closing(open_to_read(folder)) as database:
            return int(database.execute("SELECT count(*) FROM events").fetchone()[0])
    except sqlite3.Error:
        return 0
