"""Tools of the index as LangChain tools, for anyone's agent."""

from __future__ import annotations

import asyncio
import hashlib
import itertools
import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from pathlib import Path
from typing import Any

from langchain_core.tools import BaseTool, StructuredTool, ToolException

from tools_index.calls.dates import date_column
from tools_index.calls.executor import Executor, Index
from tools_index.schemas import strict_schema
from tools_index.spec import Result, Tool, ToolError

_NAME_LIMIT = 64  # OpenAI's, which also allows no dots
_DESCRIPTION_LIMIT = 600
_CELL_LIMIT = 2000
_TABLES_KEPT = 64


class Toolbox:
    """One executor, and the latest results by name, so that one tool's table can be another's argument."""

    def __init__(self, index: Index, recordings: str | Path | None, as_of: date | str | None) -> None:
        self._index, self._executor = index, Executor(index, recordings=recordings, as_of=as_of)
        self._results: dict[str, Result] = {}
        self._numbers = itertools.count(1)
        self._lock = threading.Lock()

    def wrap(self, tool: Tool, max_rows: int) -> BaseTool:
        async def call(**arguments: Any) -> tuple[str, Result]:
            try:
                result = await self._executor.call(tool.name, self._resolved(tool, arguments))
            except ToolError as error:
                raise ToolException(str(error)) from error
            return _preview(self._keep(result), result, max_rows), result

        def call_and_wait(**arguments: Any) -> tuple[str, Result]:
            # In a thread of its own, since the caller's may be running a loop, as a notebook's is.
            with ThreadPoolExecutor(1) as thread:
                return thread.submit(asyncio.run, call(**arguments)).result()

        schema = strict_schema(tool, self._index.usable(tool))
        return StructuredTool(
            name=function_name(tool.name),
            description=tool.description[:_DESCRIPTION_LIMIT] or tool.name,
            args_schema=schema,
            func=call_and_wait,
            coroutine=call,
            response_format="content_and_artifact",
            handle_tool_error=True,
            metadata={"tool": tool.name},
        )

    def _resolved(self, tool: Tool, arguments: dict[str, Any]) -> dict[str, Any]:
        given = {name: value for name, value in arguments.items() if value is not None}
        for name, parameter in tool.parameters.items():
            if parameter.type == "table" and isinstance(given.get(name), str):
                with self._lock:
                    if given[name] not in self._results:
                        known = ", ".join(self._results) or "none yet; call a tool that fetches data first"
                        raise ToolError(f"There is no table named {given[name][:50]!r}. Tables: {known}.")
                    given[name] = self._results[given[name]].rows
        return given

    def _keep(self, result: Result) -> str:
        with self._lock:
            name = f"t{next(self._numbers)}"
            self._results[name] = result
            if len(self._results) > _TABLES_KEPT:
                del self._results[next(iter(self._results))]
        return name


def function_name(name: str) -> str:
    """A name that every model's API accepts. A long one keeps its end, which says most, and stays unique."""
    plain = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    if len(plain) <= _NAME_LIMIT:
        return plain
    mark = f"{plain.partition('_')[0][:10]}_{hashlib.sha256(name.encode()).hexdigest()[:6]}_"
    return mark + plain[len(mark) - _NAME_LIMIT :]


def _preview(name: str, result: Result, max_rows: int) -> str:
    """Where rows must be left out, the latest are the ones shown."""
    rows = result.rows
    if rows.num_rows > max_rows and (dated := date_column(rows)):
        rows = rows.sort_by([(dated, "descending")])
    shown = [{column: _cell(value) for column, value in row.items()} for row in rows[: max(max_rows, 0)].to_pylist()]
    preview = {"table": name, "provider": result.provider, "row_count": rows.num_rows, "notes": result.notes}
    return json.dumps(preview | {"rows": shown}, default=str, ensure_ascii=False)


def _cell(value: Any) -> Any:
    return f"{value[:_CELL_LIMIT]}…" if isinstance(value, str) and len(value) > _CELL_LIMIT else value
