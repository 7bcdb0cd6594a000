"""What can be called, finding it, and calling it."""

from tools_index.index import ToolIndex
from tools_index.maintenance import IndexChanges, IndexStatus, build_index, index_status, update_index
from tools_index.spec import Match, Result, Tool, ToolError

__all__ = [
    "IndexChanges",
    "IndexStatus",
    "Match",
    "Result",
    "Tool",
    "ToolError",
    "ToolIndex",
    "build_index",
    "index_status",
    "update_index",
]
