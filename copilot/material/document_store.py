"""Moved to copilot.material.documents.store."""

from pathlib import Path

from copilot.material.documents import store


def store_path(home: Path, folder: Path, embedder_name: str) -> Path:
    return store.store_path(home, folder)
