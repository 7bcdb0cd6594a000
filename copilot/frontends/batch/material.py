"""The files that a batch's answers rest on. Once one of them changes, no earlier answer holds."""

from __future__ import annotations

import hashlib
from collections.abc import Container
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from copilot.material.documents.folders import list_documents
from copilot.runs.database import file_digest
from copilot.settings import Settings


@dataclass(frozen=True)
class Material:
    digest: str
    changed: float  # when the last of the files was written or moved

    @classmethod
    def of(cls, settings: Settings, outputs: Container[Path]) -> Self:
        """What lies in the folders `outputs` is the batch's own work, even among the documents."""
        documents = [path for place in settings.docs for path in list_documents(place.resolve())[0].values()]
        files = [*settings.data, *(path for path in documents if not any(p in outputs for p in path.parents))]
        whole, changed = hashlib.sha256(), 0.0
        for path in filter(Path.is_file, files):
            with suppress(OSError):  # the rows will say that it cannot be read
                whole.update(ascii((str(path), file_digest(path))).encode())
                changed = max(changed, path.stat().st_mtime, path.stat().st_ctime)
        return cls(whole.hexdigest(), changed)
