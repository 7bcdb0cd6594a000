"""Replies saved as `replay` reads them. No header of a request is kept, and no key."""

from __future__ import annotations

import gzip
import hashlib
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, quote, urlsplit

from .replay import SECRET_NAME, fingerprint

# Providers count these from the clock, so tomorrow's replay asks for others.
_MOMENT = re.compile(r"1\d{9}(\d{3})?|.*\b(\d{4}-\d\d-\d\d|\d\d/\d\d/\d{4}).*")


class Tape:
    def __init__(self, folder: Path, secrets: Sequence[str]) -> None:
        self._folder = folder
        self._secrets = {spelled for secret in secrets for spelled in (secret, quote(secret, safe=""))}
        self.entries: list[dict[str, Any]] = []

    def add(self, method: str, url: str, sent: Any, status: int, headers: Any, body: bytes) -> None:
        parts = urlsplit(url)
        query = {
            name: value
            for name, value in parse_qsl(parts.query, keep_blank_values=True)
            if not SECRET_NAME.search(name) and self._scrub(value) == value
        }
        entry: dict[str, Any] = {
            "method": method.upper(),
            "host": parts.netloc.rpartition("@")[2],
            "path": self._scrub(parts.path or "/"),
            "query": {name: value for name, value in query.items() if not _MOMENT.fullmatch(value)},
            "dates": {name: value for name, value in query.items() if _MOMENT.fullmatch(value)},
            "sent": fingerprint(sent),
            "status": status,
            "content_type": headers.get("Content-Type") or "application/octet-stream",
        }
        if location := headers.get("Location"):
            entry["headers"] = {"Location": self._scrub(location)}
        for secret in self._secrets:
            body = body.replace(secret.encode(), b"***")
        if body:
            digest = hashlib.sha256(body).hexdigest()
            entry |= {"body": f"bodies/{digest[:24]}.gz", "gzip": True, "sha256": digest}
            (self._folder / "bodies").mkdir(exist_ok=True)
            (self._folder / entry["body"]).write_bytes(gzip.compress(body, 6, mtime=0))
        self.entries.append(entry)

    def _scrub(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "***")
        return text
