"""Answers, rows and tools as they leave the product: in JSON types, or as CSV that holds no formula."""

from __future__ import annotations

import csv
import json
import math
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from datetime import date, time
from decimal import Decimal
from typing import TYPE_CHECKING, Any, TextIO

if TYPE_CHECKING:
    import pyarrow as pa

    from copilot.answer import Answer
    from copilot.events import Waiting
    from tools_index import Tool, ToolIndex

_FORMULA_STARTS = ("=", "+", "-", "@")


def answer_json(answer: Answer) -> dict[str, Any]:
    record: dict[str, Any] = json.loads(answer.model_dump_json())
    for figure in record["figures"]:
        if figure["finding"] in record["findings"]:
            del figure["finding"]
    return record


def no_answer(cause: str, run_id: str = "") -> dict[str, Any]:
    """The object that --json promises, for a run that never began or never ended."""
    usage = {"model_calls": 0, "input_tokens": 0, "output_tokens": 0, "cost_usd": 0.0, "seconds": 0.0}
    empty = {"run_id": run_id, "status": "unanswered", "answer": cause, "subtasks": [], "figures": []}
    return empty | {"gaps": [cause], "usage": usage, "error": cause}


def waiting_words(event: Waiting) -> str:
    return f"Waiting for {' and '.join(event.what) or 'the next step'}: no news for {event.seconds:.0f} s."


def json_rows(table: pa.Table) -> list[dict[str, Any]]:
    return [_json_value(row) for row in table.to_pylist()]


def _json_value(value: Any) -> Any:
    match value:
        case dict():
            return {name: _json_value(part) for name, part in value.items()}
        case list() | tuple():
            return [_json_value(part) for part in value]
        case float() | Decimal():
            return float(value) if math.isfinite(value) else None
        case date() | time():
            return value.isoformat()
        case None | bool() | int():
            return value
    return str(value)


def write_csv(stream: TextIO, rows: Iterable[Sequence[Any]], ending: str = "\r\n") -> None:
    csv.writer(stream, lineterminator=ending).writerows([_csv_cell(value) for value in row] for row in rows)


def _csv_cell(value: Any) -> Any:
    if isinstance(value, dict | list):
        return json.dumps(value)
    if isinstance(value, str) and (value.lstrip().startswith(_FORMULA_STARTS) or value.startswith(("\t", "\r"))):
        return f"'{value}"
    return value


def tool_record(index: ToolIndex, tool: Tool) -> dict[str, Any]:
    """All that a caller may want to know of a tool. Each parameter and output names the providers that have it."""
    providers = index.allowed(tool) or tool.providers
    usable = {provider.name for provider in index.usable(tool)}
    fields: dict[str, dict[str, dict[str, Any]]] = {"parameters": {}, "outputs": {}}
    for provider in providers:
        for kind, found in fields.items():
            for field in getattr(provider, kind):
                merged = found.setdefault(field.name, asdict(field) | {"providers": []})
                merged["providers"].append(provider.name)
                if kind == "parameters":
                    merged.pop("joined", None)
                    merged["choices"] = list(dict.fromkeys([*merged["choices"], *field.choices]))
    return {
        "name": tool.name,
        "description": tool.description,
        "kind": tool.kind,
        "providers": [{"name": p.name, "keys": list(p.keys), "usable": p.name in usable} for p in providers],
        "missing_keys": list(index.missing_keys(tool)),
        **{kind: list(found.values()) for kind, found in fields.items()},
        "example": tool.example,
    }
