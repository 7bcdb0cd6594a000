"""Which tools have a word, a phrase or a passage."""

from __future__ import annotations

import json
from collections.abc import Mapping

import numpy as np

_ENTRY = np.dtype([("tool", "<i4"), ("value", "u1")])


class Postings:
    """For each key, tools by their number, each with a value from 0 to 255."""

    def __init__(self, keys: list[str], starts: np.ndarray, entries: np.ndarray) -> None:
        self.keys = keys
        self._rows = dict(zip(keys, range(len(keys)), strict=True))
        self._starts, self._entries = starts, entries

    @classmethod
    def of(cls, table: Mapping[str, Mapping[int, int]]) -> Postings:
        starts = np.cumsum([0, *map(len, table.values())]).astype("<i4")
        entries = np.array([entry for tools in table.values() for entry in tools.items()], dtype=_ENTRY)
        return cls(list(table), starts, entries)

    @classmethod
    def from_members(cls, members: Mapping[str, bytes], name: str) -> Postings:
        starts = np.frombuffer(members[f"{name}.starts"], dtype="<i4")
        return cls(json.loads(members[f"{name}.json"]), starts, np.frombuffer(members[f"{name}.tools"], dtype=_ENTRY))

    def to_members(self, name: str) -> dict[str, bytes]:
        return {
            f"{name}.json": json.dumps(self.keys).encode(),
            f"{name}.starts": self._starts.tobytes(),
            f"{name}.tools": self._entries.tobytes(),
        }

    def __contains__(self, key: str) -> bool:
        return key in self._rows

    def get(self, key: str) -> tuple[np.ndarray, np.ndarray]:
        """The tools and their values; none for an unknown key."""
        row = self._rows.get(key)
        entries = self._entries[:0] if row is None else self._entries[self._starts[row] : self._starts[row + 1]]
        return entries["tool"], entries["value"]

    def gather(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For many keys by their number: which of them each entry belongs to, its tool and its value."""
        sizes = self._starts[rows + 1] - self._starts[rows]
        owners = np.repeat(np.arange(len(rows)), sizes)
        entries = self._entries[(self._starts[rows] - (np.cumsum(sizes) - sizes))[owners] + np.arange(len(owners))]
        return owners, entries["tool"], entries["value"]
