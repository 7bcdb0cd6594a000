"""Moved to copilot.material.documents.readers."""

from copilot.material.documents.readers import READERS

__all__ = ["READERS"]
