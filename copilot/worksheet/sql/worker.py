"""The process that runs one query: a JSON line and Arrow tables in, a JSON line and one Arrow table out."""

from __future__ import annotations

import json
import os
import re
import sys
import threading
import time
from typing import TYPE_CHECKING, Any

import psutil

from copilot.worksheet.sql import lineage, rules
from copilot.worksheet.sql.query import MAX_RESULT_BYTES, MAX_RESULT_ROWS, OUT_OF_MEMORY, TOO_MUCH_MEMORY, QueryError

if TYPE_CHECKING:
    import duckdb
    import pyarrow as pa

SETTINGS: dict[str, Any] = {
    "threads": 1,  # so that rows, ties and floating-point sums come out the same each time
    "autoload_known_extensions": False,
    "autoinstall_known_extensions": False,
    "allow_community_extensions": False,
    "python_enable_replacements": False,
    "temp_directory": "",
}
LOCKS = (
    "SET TimeZone = 'UTC'",
    "SET ieee_floating_point_ops = false",  # dividing by zero must never give an infinite figure
    "SET error_on_division_by_zero = false",  # but an empty cell, so that one such row spoils no other
    "SET enable_external_access = false",
    "SET lock_configuration = true",
    "BEGIN TRANSACTION READ ONLY",
)
COLUMNS_SHOWN = 60


class _WithoutPandas:
    """Arrow loads pandas where it finds it, which costs more than a whole query."""

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


def main() -> None:
    sys.meta_path.insert(0, _WithoutPandas())
    import pyarrow as pa

    request = json.loads(sys.stdin.buffer.readline())
    tables = {name: pa.ipc.open_stream(sys.stdin.buffer).read_all() for name in request["sent"]}
    threading.Thread(target=_watch, args=(int(sys.argv[1]), request["memory_bytes"]), daemon=True).start()
    out = sys.stdout.buffer
    try:
        reply, rows = _answer(request, tables)
    except QueryError as error:
        out.write(json.dumps({"error": str(error)}).encode())
    else:
        out.write(json.dumps(reply).encode() + b"\n")
        with pa.ipc.new_stream(out, rows.schema) as writer:
            writer.write_table(rows)
    out.flush()
    os._exit(0)  # there is nothing to tidy, and an orderly exit is slow


def _watch(parent_id: int, memory_bytes: int) -> None:
    """End this process when it outgrows its memory or outlives its parent."""
    me = psutil.Process()
    limit = me.memory_info().rss + memory_bytes
    try:
        parent = psutil.Process(parent_id)
        while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
            if me.memory_info().rss > limit:
                os._exit(OUT_OF_MEMORY)
            time.sleep(0.02)
    finally:
        os._exit(1)


def _answer(request: dict[str, Any], tables: dict[str, pa.Table]) -> tuple[dict[str, Any], pa.Table]:
    import duckdb

    sql = request["sql"]
    schema = {name: rows.column_names for name, rows in tables.items()}
    try:
        connection = _connect(tables, request["memory_bytes"])
        # Both parsers must see one SELECT, so that what is checked is what runs.
        if [statement.type for statement in connection.extract_statements(sql)] != [duckdb.StatementType.SELECT]:
            raise QueryError(rules.ONLY_SELECT)
        query = rules.parse(sql)
        read = rules.tables_read(query, request["known"])
        relation = connection.sql(sql)
        rows = _fetch(relation.order("ALL") if rules.order_is_arbitrary(query) else relation)
    except duckdb.OutOfMemoryException:
        raise QueryError(TOO_MUCH_MEMORY) from None
    except duckdb.Error as error:
        raise QueryError(_explain(error, schema)) from None
    lineages = dict(zip(rows.column_names, lineage.trace(query, schema, rows.num_columns), strict=True))
    derived = {name: sorted(found.columns) if found.derived else [] for name, found in lineages.items()}
    literals = {name: sorted(found.literals) for name, found in lineages.items()}
    alike = [name for name, found in lineages.items() if not found.altered]
    return {"tables": read, "derived": derived, "literals": literals, "alike": alike}, rows


def _connect(tables: dict[str, pa.Table], memory_bytes: int) -> duckdb.DuckDBPyConnection:
    import duckdb

    connection = duckdb.connect(config={**SETTINGS, "memory_limit": f"{memory_bytes}B"})
    for name, rows in tables.items():
        connection.register(name, rows)
    for statement in LOCKS:
        connection.execute(statement)
    return connection


def _fetch(relation: duckdb.DuckDBPyRelation) -> pa.Table:
    """The result, with plain numbers in place of decimals and a name of its own for each column."""
    plain = {"hugeint": "::BIGINT", "decimal": "::DOUBLE"}
    limited = relation.limit(MAX_RESULT_ROWS + 1).project("*")  # as a subquery, repeated names get a number
    columns = ", ".join(f"#{place}{plain.get(kind.id, '')} AS c{place}" for place, kind in enumerate(relation.types, 1))
    rows = limited.project(columns).to_arrow_table().rename_columns(limited.columns)
    if rows.num_rows > MAX_RESULT_ROWS or rows.nbytes > MAX_RESULT_BYTES:
        raise QueryError(
            f"The result has more than {MAX_RESULT_ROWS:,} rows or {MAX_RESULT_BYTES // 2**20} MB. "
            "Aggregate it, or add ORDER BY and LIMIT."
        )
    return rows


def _explain(error: Exception, schema: dict[str, list[str]]) -> str:
    message = " ".join(re.split(r"\n\s*LINE \d+:", str(error))[0].split())[:400]
    if "column" in message.lower():
        for name, columns in schema.items():
            more = ", …" if len(columns) > COLUMNS_SHOWN else "."
            message += f" Columns of {name}: {', '.join(columns[:COLUMNS_SHOWN])}{more}"
    return message


if __name__ == "__main__":
    main()
