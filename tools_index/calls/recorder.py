"""The manifest of a folder that vendors' replies are recorded in. Workers write the bodies."""

from __future__ import annotations

import json
from datetime import date
from pathlib import Path
from typing import Any

from filelock import FileLock

from tools_index.calls.worker.replay import VERSION, read_manifest
from tools_index.spec import ToolError


class Recorder:
    """Adds to what the folder holds. Several processes may record into one."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._manifest = folder / "manifest.json"
        self._save([])

    def add(self, provider: str, entries: list[dict[str, Any]]) -> None:
        if entries:
            self._save([{"provider": provider, **entry, "as_of": str(date.today())} for entry in entries])

    def _save(self, new: list[dict[str, Any]]) -> None:
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with FileLock(self.folder / ".lock"):
                old = read_manifest(self.folder) if self._manifest.exists() else []
                # A request that is made again, as after a 429, keeps its last answer.
                latest = {_request(entry): entry for entry in new}
                kept = [entry for entry in old if _request(entry) not in latest]
                draft = self._manifest.with_suffix(".draft")
                draft.write_text(json.dumps({"version": VERSION, "entries": [*kept, *latest.values()]}, indent=1))
                draft.replace(self._manifest)
        except OSError as error:
            raise ToolError(
                f"Cannot record in {self.folder}: {error.strerror}. Give --record another folder."
            ) from None
        except ValueError as error:
            raise ToolError(f"Cannot record in {self.folder}. {error}") from None


def _request(entry: dict[str, Any]) -> str:
    return json.dumps(
        [entry.get(part) for part in ("method", "host", "path", "query", "dates", "sent")], sort_keys=True
    )
