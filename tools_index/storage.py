"""An index on disk: one ZIP file of JSON, NumPy arrays and a FAISS store.

One file, because replacing it is atomic and each of its members has a checksum. Nothing in it is a pickle.
"""

from __future__ import annotations

import json
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

FORMAT = 1
_FAULTS = (OSError, ValueError, KeyError, TypeError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error)


class UnreadableError(Exception):
    """The file is damaged, or of another format."""


@dataclass(frozen=True)
class Manifest:
    embedder: str
    environment: str
    fingerprint: list[list[str]]
    scanner: str  # digest of the code that read OpenBB
    recipe: str  # digest of the code and vocabulary that made the rest
    built_at: str
    problems: list[str]
    tools: dict[str, dict[str, Any]]  # name -> kind, each provider's keys, and the size of its packed record
    format: int = FORMAT


@dataclass(frozen=True)
class Stored:
    manifest: Manifest
    members: Mapping[str, bytes]

    @property
    def packed_tools(self) -> dict[str, bytes]:
        packed, start = {}, 0
        for name, entry in self.manifest.tools.items():
            packed[name] = self.members["tools.bin"][start : start + entry["size"]]
            start += entry["size"]
        return packed

    @property
    def scan(self) -> dict[str, Any]:
        """OpenBB's routes as they were read, so that a new vocabulary or embedder need not load OpenBB again."""
        return json.loads(zlib.decompress(self.members["routes.json.z"]))


def read(file: Path) -> Stored:
    try:
        with zipfile.ZipFile(file) as archive:
            manifest = json.loads(archive.read("manifest.json"))
            if manifest["format"] != FORMAT:
                raise UnreadableError(f"has format {manifest['format']}, not {FORMAT}")
            members = {name: archive.read(name) for name in manifest.pop("members")}
            return Stored(Manifest(**manifest), members)
    except _FAULTS as error:
        raise UnreadableError("is damaged") from error


def write(file: Path, stored: Stored) -> None:
    """Replace the file in one step. The caller holds its lock, so the draft's name is free."""
    draft = file.with_suffix(".part")
    try:
        with zipfile.ZipFile(draft, "w") as archive:
            manifest = asdict(stored.manifest) | {"members": list(stored.members)}
            archive.writestr("manifest.json", json.dumps(manifest), zipfile.ZIP_DEFLATED)
            for name, content in stored.members.items():
                archive.writestr(name, content)
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)
