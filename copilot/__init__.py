"""An analyst you can audit."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from copilot.answer import Answer
    from copilot.api import Copilot
    from copilot.errors import CopilotError

__all__ = ["Answer", "Copilot", "CopilotError"]

_HOMES = {"Answer": "answer", "Copilot": "api", "CopilotError": "errors"}


def __getattr__(name: str) -> Any:
    # Loaded on use, so that commands which need no agent start quickly.
    if name not in _HOMES:
        raise AttributeError(f"module 'copilot' has no attribute {name!r}")
    return getattr(import_module(f"copilot.{_HOMES[name]}"), name)
