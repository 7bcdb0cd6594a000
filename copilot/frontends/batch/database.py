"""Joining a database: DBOS for the queues, and our ledger beside it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sa
from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer
from dbos import error as dbos_errors

from copilot.errors import CopilotError, UsageError
from copilot.frontends.batch.orders import FORMAT
from copilot.models.faults import redact

DRIVERS = {"postgres": "postgresql+psycopg", "postgresql": "postgresql+psycopg", "sqlite": "sqlite"}
CONNECT_SECONDS = 10
APPLICATION = f"fincopilot{FORMAT}"
UNDER_WAY = ["ENQUEUED", "PENDING"]


def parse_url(text: str) -> sa.URL:
    try:
        url = sa.make_url(text.strip())
        if url.database and url.database != ":memory:":
            return url.set(drivername=DRIVERS[url.get_backend_name()])
    except (sa.exc.ArgumentError, KeyError, ValueError):
        pass
    raise UsageError("--database-url should look like postgresql://USER:PASSWORD@HOST/DATABASE.")


@contextmanager
def connected(url: sa.URL) -> Iterator[sa.Engine]:
    """A failure of the database, now or later, becomes a message with no password in it."""
    if url.drivername == "sqlite":
        engine = sa.create_engine(url, connect_args={"timeout": 30, "isolation_level": "IMMEDIATE"})
        sa.event.listen(engine, "connect", _tune_sqlite)
    else:
        timeout = {} if "connect_timeout" in url.query else {"connect_timeout": CONNECT_SECONDS}
        engine = sa.create_engine(url, pool_pre_ping=True, pool_size=8, max_overflow=4, connect_args=timeout)
    try:
        yield engine
    except (sa.exc.SQLAlchemyError, dbos_errors.DBOSException) as error:
        cause = redact(str(getattr(error, "orig", error)).partition("\n")[0])
        place = url.database if url.drivername == "sqlite" else f"{url.database} on {url.host or 'this machine'}"
        raise CopilotError(
            f"The database {place} cannot be used: {cause}. Check --database-url, and that the database exists."
        ) from error
    finally:
        engine.dispose()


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
def queues(engine: sa.Engine, worker: str, listen: list[str] | None, verbose: bool) -> Iterator[None]:
    """Runs DBOS, which takes rows from the queues in `listen`, or from all."""
    DBOS(
        config={
            "name": APPLICATION,
            "application_version": f"batch-{FORMAT}",
            "executor_id": worker,
            "system_database_engine": engine,
            "serializer": DBOSPortableJSONSerializer(),
            "use_listen_notify": False,
            "log_level": "INFO" if verbose else "CRITICAL",
        }
    )
    if listen is not None:
        DBOS.listen_queues(listen)
    DBOS.launch()
    yield
    # Not after an error or Ctrl-C: this waits for threads that may be waiting for the database.
    DBOS.destroy()
