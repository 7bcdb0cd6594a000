"""Read-only SQL over stored tables, for what no named formula covers.

A model writes the SQL, so each query runs in a process of its own: DuckDB's memory limit is no hard cap and its
interrupt can come late, but a process can always be killed.
"""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from copilot.errors import CopilotError

if TYPE_CHECKING:
    import pyarrow as pa

MAX_SQL_CHARACTERS = 20_000
MAX_RESULT_ROWS = 10_000
MAX_RESULT_BYTES = 32 * 2**20
MEMORY_BYTES = 2**30  # beyond the tables themselves
OUT_OF_MEMORY = 73  # the worker's exit status
EVERY_COLUMN = "*"  # stands for the column in the lineage of count(*)
TOO_MUCH_MEMORY = "The query needs too much memory. Filter or aggregate earlier, and give every join a condition."

# The worker needs nothing else, so it is never handed a key.
_PASSED_ON = ("PATH", "PYTHONHOME", "LD_LIBRARY_PATH", "SYSTEMROOT")


class QueryError(CopilotError):
    """The SQL cannot be run. The message says how to correct it."""


@dataclass(frozen=True)
class QueryResult:
    rows: pa.Table
    tables: list[str]  # those that the query really reads
    derived: dict[str, set[tuple[str, str]]]  # each result column's stored (table, column)s; empty if it proves nothing
    literals: dict[str, list[float]]  # the constants in each result column's arithmetic
    alike: list[str]  # the result columns that keep the unit of what they derive from, as a sum does


def run_query(
    sql: str, tables: Mapping[str, pa.Table], *, seconds: float = 30.0, memory_bytes: int = MEMORY_BYTES
) -> QueryResult:
    """Run one SELECT. The same query over the same tables gives the same rows in the same order."""
    import pyarrow as pa

    if len(sql) > MAX_SQL_CHARACTERS:
        raise QueryError(f"The query is longer than {MAX_SQL_CHARACTERS:,} characters. Write a shorter one.")
    named = [name for name in tables if re.search(rf"(?<!\w){re.escape(name)}(?!\w)", sql, re.IGNORECASE)]
    request = {"sql": sql, "sent": named, "known": list(tables), "memory_bytes": memory_bytes}
    message = pa.BufferOutputStream()
    message.write(json.dumps(request).encode() + b"\n")
    for name in named:
        with pa.ipc.new_stream(message, tables[name].schema) as writer:
            writer.write_table(tables[name])

    head, _, body = _ask_worker(memoryview(message.getvalue()), seconds).partition(b"\n")
    reply = json.loads(head)
    if "error" in reply:
        raise QueryError(reply["error"])
    return QueryResult(
        rows=pa.ipc.open_stream(body).read_all(),
        tables=reply["tables"],
        derived={name: {(table, column) for table, column in pairs} for name, pairs in reply["derived"].items()},
        literals=reply["literals"],
        alike=reply["alike"],
    )


def _ask_worker(message: memoryview, seconds: float) -> bytes:
    environment = {name: os.environ[name] for name in _PASSED_ON if name in os.environ}
    environment["PYTHONPATH"] = os.pathsep.join([*filter(None, sys.path), str(Path(__file__).parents[3])])
    environment["OPENBLAS_NUM_THREADS"] = "1"
    command = [sys.executable, "-P", "-m", "copilot.worksheet.sql.worker", str(os.getpid())]
    try:
        done = subprocess.run(command, input=message, capture_output=True, timeout=seconds, env=environment)
    except subprocess.TimeoutExpired:
        raise QueryError(
            f"The query was stopped after {seconds:g} seconds. Simplify it, and give every join a condition."
        ) from None
    if done.returncode == OUT_OF_MEMORY:
        raise QueryError(TOO_MUCH_MEMORY)
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2] or f"exit status {done.returncode}"
        raise QueryError(f"The SQL engine stopped on this query ({cause[:200]}). Write it more simply.")
    return done.stdout
