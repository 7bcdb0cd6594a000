"""Keeping keys out of everything that is stored."""

from __future__ import annotations

import json
import os
import re
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from tools_index.keys import credentials

if TYPE_CHECKING:
    import pyarrow as pa

MARK = "REDACTED"
_SECRET_NAME = re.compile(r"(?:key|(?:^|_)token|secret|password|passwd)(?:_|$)", re.IGNORECASE)
_SECRET_IN_URL = re.compile(r"://[^/:@\s]*:([^/@\s]+)@|[?&][\w-]*(?:key|token|secret)=([^&\s]+)", re.IGNORECASE)
# Such as the "anything" that a local model server is given for a key. Masking it would spoil prose.
_PLAIN_WORD = re.compile(r"[a-z]{,11}")


def _looks_like_a_key(value: str) -> bool:
    a_place = value.startswith("/") and os.path.exists(value)  # noqa: PTH110 (Path.exists raises on a long key)
    return len(value) >= len(MARK) and not _PLAIN_WORD.fullmatch(value) and not a_place


class Redactor:
    """Masks the keys that this process knows. A mask is as long as its key, so figures keep their places."""

    def __init__(self) -> None:
        variables = {**os.environ, **credentials()}
        found = {value.strip() for name, value in variables.items() if _SECRET_NAME.search(name)}
        found |= {"".join(match) for value in variables.values() for match in _SECRET_IN_URL.findall(value)}
        keys = set(filter(_looks_like_a_key, found))
        self._keys = sorted(keys | {quote(key, safe="", errors="replace") for key in keys}, key=len, reverse=True)

    def text(self, text: str) -> str:
        for key in self._keys:
            text = text.replace(key, MARK.ljust(len(key), "X"))
        return text

    def json(self, document: str) -> str:
        """Only texts are masked: a key made of digits must not break a number."""
        if not any(json.dumps(key, ensure_ascii=False)[1:-1] in document for key in self._keys):
            return document
        return json.dumps(self._value(json.loads(document)), ensure_ascii=False)

    def table(self, rows: pa.Table) -> pa.Table:
        """Masks Arrow's own bytes, which reaches cells, nested values, column names and metadata alike."""
        import pyarrow as pa

        if not self._keys:
            return rows
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, rows.schema) as writer:
            writer.write_table(rows)
        masked = original = sink.getvalue().to_pybytes()
        for key in (key.encode(errors="replace") for key in self._keys):
            masked = masked.replace(key, MARK.encode().ljust(len(key), b"X"))
        return rows if masked == original else pa.ipc.open_stream(masked).read_all()

    def _value(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self.text(name): self._value(item) for name, item in value.items()}
        if isinstance(value, list):
            return [self._value(item) for item in value]
        return self.text(value) if isinstance(value, str) else value
