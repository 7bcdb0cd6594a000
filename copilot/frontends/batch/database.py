"""Joining a database: DBOS for the queues, and our ledger beside it."""

from __future__ import annotations

import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer
from dbos import error as dbos_errors

from copilot.errors import CopilotError, UsageError
from copilot.frontends.batch.orders import FORMAT
from copilot.models.faults import redact

DRIVERS = {"postgres": "postgresql+psycopg", "postgresql": "postgresql+psycopg", "sqlite": "sqlite"}
CONNECT_SECONDS = 10
FAREWELL_SECONDS = 3
POLL_SECONDS = 0.05
APPLICATION = f"fincopilot{FORMAT}"
PROTOCOL = "batch-2"  # of the hand-over; a worker takes only rows that were handed over under its own
UNDER_WAY = ["ENQUEUED", "PENDING"]


def parse_url(text: str) -> sa.URL:
    try:
        url = sa.make_url(text.strip())
        if url.database and url.database != ":memory:":
            return url.set(drivername=DRIVERS[url.get_backend_name()])
    except (sa.exc.ArgumentError, KeyError, ValueError):
        pass
    raise UsageError("--database-url should look like postgresql://USER:PASSWORD@HOST/DATABASE.")


def place(url: sa.URL) -> str:
    return str(url.database) if url.drivername == "sqlite" else f"{url.database} on {url.host or 'this machine'}"


def cause_of(error: Exception) -> str:
    return redact(str(getattr(error, "orig", error)).strip().partition("\n")[0])


def is_away(engine: sa.Engine, error: sa.exc.SQLAlchemyError) -> bool:
    """Whether waiting may mend this, as when a server restarts."""
    passing = isinstance(error, sa.exc.OperationalError | sa.exc.TimeoutError)
    return engine.dialect.name != "sqlite" and (passing or getattr(error, "connection_invalidated", False))


def briefly(farewell: Callable[[], object]) -> None:
    """For tidying up on the way out, which a database that is away must not hold up."""

    def attempt() -> None:
        with suppress(sa.exc.SQLAlchemyError, dbos_errors.DBOSException):
            farewell()

    thread = threading.Thread(target=attempt, daemon=True)
    thread.start()
    thread.join(FAREWELL_SECONDS)


@contextmanager
def connected(url: sa.URL) -> Iterator[sa.Engine]:
    """A failure of the database, now or later, becomes a message with no password in it."""
    remedy = "Check --database-url, and that the database exists."
    if url.drivername == "sqlite":
        remedy = "If it is damaged, delete it to begin anew; `fincopilot runs list` still has the finished answers."
        _close_to_others(Path(place(url)))
        engine = sa.create_engine(url, connect_args={"timeout": 30, "isolation_level": "IMMEDIATE"})
        sa.event.listen(engine, "connect", _tune_sqlite)
    else:
        timeout = {} if "connect_timeout" in url.query else {"connect_timeout": CONNECT_SECONDS}
        engine = sa.create_engine(url, pool_pre_ping=True, pool_size=8, max_overflow=4, connect_args=timeout)
    try:
        if url.drivername == "sqlite":
            _check_file(engine)
        yield engine
    except (sa.exc.SQLAlchemyError, sqlite3.Error, dbos_errors.DBOSException) as error:
        raise CopilotError(f"The database {place(url)} cannot be used: {cause_of(error)}. {remedy}") from error
    finally:
        engine.dispose()


def _close_to_others(file: Path) -> None:
    """SQLite gives its side files the mode of this one. Where it cannot be made, connecting says why."""
    with suppress(OSError):
        file.touch(0o600, exist_ok=False)
    for ending in ("", "-wal", "-shm"):
        with suppress(OSError):
            if (part := Path(f"{file}{ending}")).is_file():
                part.chmod(part.stat().st_mode & 0o700)


def _check_file(engine: sa.Engine) -> None:
    with engine.connect() as connection:
        if (verdict := connection.exec_driver_sql("PRAGMA quick_check(1)").scalar()) != "ok":
            raise sqlite3.DatabaseError(" ".join(str(verdict).split()))


def _tune_sqlite(connection: Any, _: object) -> None:
    for setting in ("journal_mode = WAL", "synchronous = NORMAL", "foreign_keys = ON"):
        connection.execute(f"PRAGMA {setting}")


def cancel_rows(engine: sa.Engine, prefix: str) -> None:
    """Needs no running DBOS, which would take up the rows of a killed process the moment it starts."""
    client = DBOSClient(
        system_database_engine=engine, serializer=DBOSPortableJSONSerializer(), application_name=APPLICATION
    )
    try:
        rows = client.list_workflows(workflow_id_prefix=prefix, status=UNDER_WAY, load_input=False, load_output=False)
        client.cancel_workflows([row.workflow_id for row in rows])
    finally:
        client.destroy()


@contextmanager
def queue(engine: sa.Engine, worker: str, slots: int | None, verbose: bool, *, listen: bool = True) -> Iterator[None]:
    """Runs DBOS, with a queue named after the worker from which it takes at most `slots` rows at once."""
    DBOS(
        config={
            "name": APPLICATION,
            "application_version": PROTOCOL,
            "executor_id": worker,
            "system_database_engine": engine,
            "serializer": DBOSPortableJSONSerializer(),
            "use_listen_notify": False,
            "log_level": "INFO" if verbose else "CRITICAL",
        }
    )
    DBOS.listen_queues([worker])
    DBOS.launch()
    if listen:
        DBOS.register_queue(
            worker, worker_concurrency=slots, polling_interval_sec=POLL_SECONDS, on_conflict="always_update"
        )
    else:
        DBOS.delete_queue(worker)  # a killed start may have left it
    try:
        yield
    finally:
        briefly(lambda: DBOS.delete_queue(worker))
    # Not after an error or Ctrl-C: this waits for threads that may be waiting for the database.
    DBOS.destroy()
