"""Whatever a tool returns, as typed columns and lines of JSON that Arrow can read."""

from __future__ import annotations

import dataclasses
import enum
import json
import math
import numbers
import re
from collections.abc import Iterator, Mapping
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

_MOMENT = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)?)?")
_EPOCH = date(1970, 1, 1).toordinal()
_LARGEST_INTEGER = 2**63 - 1


def to_records(value: Any) -> list[dict[str, Any]]:
    """Rows, from a list, a mapping of columns, one record, a data frame, an Arrow table or a single value."""
    if hasattr(value, "to_pylist"):
        value = value.to_pylist()
    elif hasattr(value, "reset_index"):
        counted = value.index.names == [None] and value.index.dtype.kind == "i"
        frame = value.to_frame() if hasattr(value, "to_frame") else value
        return list(frame.reset_index(drop=counted).to_dict("records"))
    value = _unpacked(value)
    if value is None:
        return []
    if isinstance(value, Mapping):
        columns = list(value.values())
        if columns and all(isinstance(column, list) and len(column) == len(columns[0]) for column in columns):
            if len(columns) == 1 and all(isinstance(_unpacked(item), Mapping) for item in columns[0]):
                return to_records(columns[0])
            return [dict(zip(value, row, strict=True)) for row in zip(*columns, strict=True)]
        if len(columns) > 1 and all(isinstance(column, Mapping) for column in columns):
            return [{"key": key, **row} for key, row in value.items()]
        return [dict(value)]
    if isinstance(value, list | tuple | set | Iterator):
        return [dict(item) if isinstance(item, Mapping) else {"value": item} for item in map(_unpacked, value)]
    return [{"value": value}]


def _unpacked(value: Any) -> Any:
    if hasattr(value, "model_dump"):
        return value.model_dump()
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.asdict(value)
    if hasattr(value, "_asdict"):
        return value._asdict()
    return value.tolist() if hasattr(value, "tolist") else value


def encode(records: list[dict[str, Any]]) -> tuple[dict[str, str], bytes]:
    """Arrow's name for each column's type, and the rows. Columns that hold nothing are left out."""
    types, columns = {}, {}
    for name in dict.fromkeys(name for record in records for name in record):
        values = [_plain(record.get(name)) for record in records]
        if any(value is not None for value in values):
            types[str(name)], columns[str(name)] = _typed(values)
    rows = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
    write = json.JSONEncoder(ensure_ascii=False).encode
    return types, "\n".join(map(write, rows)).encode("utf-8", "replace")


def _plain(value: Any) -> Any:
    """None, or a bool, int, float, str, date or datetime."""
    if value is None or type(value) in (int, bool, date):
        return value
    if isinstance(value, enum.Enum):
        return _plain(value.value)
    if isinstance(value, str):
        return str(value) if value.strip() else None
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, float | numbers.Real | Decimal):
        return float(value) if math.isfinite(value) else None
    if type(value).__name__ in ("NaTType", "NAType"):
        return None
    if isinstance(value, datetime):
        # The vendor's own clock is kept: in UTC, a day's close could fall on another date.
        return datetime.combine(value.date(), value.time())
    value = _unpacked(value)
    if isinstance(value, Mapping | list | tuple | set):
        return json.dumps(_nested(value), ensure_ascii=False, default=str) if value else None
    return value if isinstance(value, bool | date) else str(value)


def _nested(value: Any) -> Any:
    value = _unpacked(value)
    if isinstance(value, Mapping):
        return {str(key): _nested(item) for key, item in value.items()}
    return [_nested(item) for item in value] if isinstance(value, list | tuple | set) else _plain(value)


def _typed(values: list[Any]) -> tuple[str, list[Any]]:
    present = [value for value in values if value is not None]
    kinds = {type(value) for value in present}
    if kinds == {bool}:
        return "bool", values
    if kinds == {int} and max(map(abs, present)) <= _LARGEST_INTEGER:
        return "int64", values
    if kinds <= {int, float}:
        return "float64", [None if value is None else float(value) for value in values]
    if kinds <= {date, datetime, str} and (moments := _moments(values)):
        if all(moment is None or moment.time() == time() for moment in moments):
            return "date32", [moment and moment.toordinal() - _EPOCH for moment in moments]
        return "timestamp[us]", [moment and moment.isoformat() for moment in moments]
    return "string", [None if value is None else str(value) for value in values]


def _moments(values: list[Any]) -> list[datetime | None] | None:
    """The values as times, if every one is a date, a time, or the ISO text of one."""
    moments: list[datetime | None] = []
    for value in values:
        if isinstance(value, str):
            try:
                value = datetime.fromisoformat(value[:19].rstrip("Z")) if _MOMENT.fullmatch(value) else None
            except ValueError:
                return None
            if value is None:
                return None
            value = value.replace(tzinfo=None)
        moments.append(datetime.combine(value, time()) if type(value) is date else value)
    return moments
