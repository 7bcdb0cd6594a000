"""Calling tools: checked arguments, killable workers, fallback between providers, a cache, and a fixed today."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tools_index.calls.dates import date_column
    from tools_index.calls.executor import Executor

__all__ = ["Executor", "date_column"]
_MODULES = {"Executor": "executor", "date_column": "dates"}


def __getattr__(name: str) -> Any:
    # Imported late: loading the index reads `builtin`, and a search should not pay for the rest.
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
