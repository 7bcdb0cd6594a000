"""Arrow tables, made without `pyarrow.array`: its first use imports pandas, which costs seconds and 100 MB."""

from __future__ import annotations

import io
from array import array
from collections.abc import Sequence
from json import loads
from typing import TYPE_CHECKING, Any

from tools_index.calls.worker.records import encode, to_records

if TYPE_CHECKING:
    import pyarrow as pa


def decode(types: dict[str, str], lines: bytes) -> pa.Table:
    """The table that `worker.records.encode` wrote."""
    import pyarrow as pa
    from pyarrow import json

    schema = pa.schema([(name, pa.type_for_alias(alias)) for name, alias in types.items()])
    if not types:
        return pa.Table.from_batches([], schema)
    # One block, since a row may not straddle two.
    reading = json.ReadOptions(use_threads=False, block_size=len(lines) + 1)
    try:
        return json.read_json(io.BytesIO(lines), reading, json.ParseOptions(explicit_schema=schema))
    except pa.ArrowInvalid:  # Arrow's reader refuses a row of over a megabyte, as one with a whole filing is
        rows = [loads(line) for line in lines.split(b"\n")]
        sent = [(f.name, pa.string() if pa.types.is_timestamp(f.type) else f.type) for f in schema]
        return pa.Table.from_pylist(rows, pa.schema(sent)).cast(schema)


def to_table(value: Any) -> pa.Table:
    """A table from rows, columns, a data frame, a model or a single value."""
    return decode(*encode(to_records(value)))


def take(rows: pa.Table, positions: Sequence[int]) -> pa.Table:
    import pyarrow as pa

    first = positions[0] if positions else 0
    if list(positions) == list(range(first, first + len(positions))):
        return rows.slice(first, len(positions))
    return rows.take(pa.Array.from_buffers(pa.int64(), len(positions), [None, pa.py_buffer(array("q", positions))]))


def without_empty_columns(rows: pa.Table) -> pa.Table:
    return rows.select([name for name in rows.column_names if rows[name].null_count < rows.num_rows])


def with_constant(rows: pa.Table, name: str, value: Any) -> pa.Table:
    return rows.add_column(0, name, to_table([{name: value}] * rows.num_rows)[name])


def stack(by_symbol: dict[str, pa.Table]) -> pa.Table:
    """One table of several symbols' rows, which says whose each row is."""
    import pyarrow as pa

    parts = []
    for symbol, rows in by_symbol.items():
        # Where rows name other symbols (peers, holdings), the one asked about needs a column of its own.
        named = set(map(str, rows["symbol"].to_pylist())) if "symbol" in rows.column_names else None
        if named is None or {name.upper() for name in named} != {symbol.upper()}:
            name = "symbol" if named is None else "for_symbol"
            rows = with_constant(rows, name, symbol.upper())
        parts.append(rows)
    try:
        return pa.concat_tables(parts, promote_options="permissive")
    except (pa.ArrowInvalid, pa.ArrowTypeError):  # a column is text for one symbol and a number for another
        return to_table([row for part in parts for row in part.to_pylist()])
