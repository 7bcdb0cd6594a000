"""Vendors' replies on disk, a Parquet file each. Anything unreadable is a miss, and a failed write is no loss."""

from __future__ import annotations

import hashlib
import json
import os
import shutil
import time
import uuid
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tools_index.calls.quirks import LIFETIMES

if TYPE_CHECKING:
    import pyarrow as pa

VERSION = 1
_ABOUT = b"fincopilot"


@dataclass(frozen=True)
class Reply:
    """What a provider gave, before any rows are cut."""

    rows: pa.Table
    fetched_at: datetime
    warnings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    cached: bool = False
    incomplete: bool = False  # some of the requests behind it failed
    recorded_on: date | None = None  # where it is from recordings, or from the sample market


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:32]


class Cache:
    def __init__(self, home: Path, source: str) -> None:
        """`source` names where the data comes from; no two sources share a folder."""
        self._root = home / "cache" / f"calls-v{VERSION}"
        self.folder = self._root / source
        self._swept = 0.0

    def get(self, key: str, not_before: datetime) -> Reply | None:
        import pyarrow as pa
        from pyarrow import parquet

        try:
            with parquet.ParquetFile(self.folder / f"{key}.parquet", page_checksum_verification=True) as file:
                about = json.loads(file.schema_arrow.metadata[_ABOUT])
                fetched_at = datetime.fromisoformat(about["fetched_at"])
                if not not_before <= fetched_at <= datetime.now(UTC):
                    return None
                rows = file.read(use_threads=False).replace_schema_metadata()
            recorded_on = date.fromisoformat(about["recorded_on"]) if about["recorded_on"] else None
            return Reply(rows, fetched_at, tuple(about["warnings"]), cached=True, recorded_on=recorded_on)
        except (OSError, ValueError, KeyError, TypeError, pa.ArrowException):
            return None

    def put(self, key: str, reply: Reply) -> None:
        from pyarrow import parquet

        about = json.dumps(
            {"fetched_at": reply.fetched_at, "warnings": reply.warnings, "recorded_on": reply.recorded_on}, default=str
        )
        draft = self.folder / f"{uuid.uuid4().hex}.draft"
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            parquet.write_table(reply.rows.replace_schema_metadata({_ABOUT: about}), draft, write_page_checksum=True)
            draft.replace(self.folder / f"{key}.parquet")
        except OSError:
            with suppress(OSError):
                draft.unlink()
        if time.time() - self._swept > timedelta(hours=1).total_seconds():
            self._sweep()

    def _sweep(self) -> None:
        """Remove what has outlived the longest lifetime, and scratch folders that a power cut left."""
        self._swept = time.time()
        oldest = self._swept - max(LIFETIMES.values()).total_seconds()
        for pattern, remove in (("*/*.parquet", os.unlink), ("*/*.draft", os.unlink), ("*/scratch-*", shutil.rmtree)):
            for path in self._root.glob(pattern):
                with suppress(OSError):
                    if path.stat().st_mtime < oldest:
                        remove(path)
