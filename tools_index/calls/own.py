"""The user's own functions, which run in this process and are never cached."""

from __future__ import annotations

import asyncio
import inspect
import threading
from collections.abc import Callable
from concurrent.futures import Future
from datetime import UTC, datetime
from typing import Any

from tools_index.calls import quirks
from tools_index.calls.cache import Reply
from tools_index.calls.request import Request
from tools_index.calls.rows import to_table
from tools_index.calls.worker.functions import bind
from tools_index.calls.worker.main import describe, redact
from tools_index.keys import credentials
from tools_index.spec import ToolError


async def call_own_tool(request: Request) -> Reply:
    name, function = request.tool.name, request.provider.route["callable"]
    given = {k: v.to_pylist() if hasattr(v, "to_pylist") else v for k, v in request.arguments.items()}
    try:
        arguments = bind(function, given, request.provider.route.get("models"))
    except ValueError as error:
        raise ToolError(f"Wrong arguments for {name}. {describe(error)}") from None
    deadline = asyncio.timeout(quirks.DEADLINE)
    try:
        async with deadline:
            value = await _in_thread(function, arguments)
            rows = to_table(await value if inspect.isawaitable(value) else value)
    except ToolError:
        raise
    except Exception as error:
        if deadline.expired():
            raise ToolError(f"{name} did not answer within {quirks.DEADLINE:g} s.", "timed_out") from None
        raise ToolError(f"{name} failed: {redact(describe(error), credentials())}", "unavailable") from error
    if not rows.num_rows:
        raise ToolError(f"{request.subject} returned nothing.", "empty")
    return Reply(rows, datetime.now(UTC))


async def _in_thread(function: Callable[..., Any], arguments: dict[str, Any]) -> Any:
    """Unlike `asyncio.to_thread`, a function that never returns does not keep the program from ending."""
    if inspect.iscoroutinefunction(function):
        return function(**arguments)
    outcome: Future[Any] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(function(**arguments))
        except (Exception, SystemExit) as error:
            unfit = isinstance(error, SystemExit | StopIteration)  # either would end the caller's loop, not the call
            outcome.set_exception(RuntimeError(repr(error)) if unfit else error)

    threading.Thread(target=run, daemon=True, name="own-tool").start()
    return await asyncio.wrap_future(outcome)
