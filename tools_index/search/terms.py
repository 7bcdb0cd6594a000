"""The analysts' vocabulary, read from the files in `vocabulary/`."""

from __future__ import annotations

import fnmatch
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from tools_index.search.text import Reader, phrase_key, split

_FOLDER = Path(__file__).with_name("vocabulary")


@dataclass(frozen=True)
class Vocabulary:
    tools: dict[str, list[list[str]]]  # term -> lists of tools that serve it, the best of each first
    fields: dict[str, list[str]]  # term -> output fields that hold it
    lacking: list[str]
    reader: Reader
    places: list[str]
    standing: dict[str, float]
    probes: list[str]

    @classmethod
    def read(cls, folder: Path = _FOLDER) -> Vocabulary:
        files = [tomllib.loads(file.read_text(encoding="utf-8")) for file in sorted(folder.glob("*.toml"))]

        def rows(table: str) -> Iterable[tuple[str, Any]]:
            return (row for file in files for row in file.get(table, {}).items())

        tools: dict[str, list[list[str]]] = {}
        for names, terms in rows("tools"):
            for term in _listed(terms):
                tools.setdefault(term, []).append(names.split())
        fields: dict[str, list[str]] = {}
        for names, terms in rows("fields"):
            for term in _listed(terms):
                fields.setdefault(term, []).extend(names.split())
        return cls(
            tools=tools,
            fields=fields,
            lacking=[term for file in files for term in _listed(file.get("lacking", ""))],
            reader=Reader(
                spellings={other: word for word, others in rows("spellings") for other in _listed(others)},
                filler=[word for file in files for word in file.get("filler", "").split()],
                unstemmed=[word for file in files for word in file.get("unstemmed", "").split()],
            ),
            places=[place for _, places in rows("places") for place in _listed(places)],
            standing={pattern: value for patterns, value in rows("standing") for pattern in patterns.split()},
            probes=[probe for _, probes in rows("probes") for probe in _listed(probes)],
        )

    @property
    def terms(self) -> list[str]:
        return list(dict.fromkeys([*self.tools, *self.fields, *self.lacking]))

    @cached_property
    def keys(self) -> dict[str, str]:
        """Each term's key. One that filler cuts down to a single word ("who owns") is matched by meaning alone."""
        stems = {term: self.reader.stems(term) for term in self.terms}
        return {term: phrase_key(found) for term, found in stems.items() if len(found) >= min(len(split(term)), 2)}

    @cached_property
    def by_key(self) -> dict[str, str]:
        return {key: term for term, key in reversed(self.keys.items())}

    def standing_of(self, name: str) -> float | None:
        patterns = [pattern for pattern in self.standing if fnmatch.fnmatchcase(name, pattern)]
        return self.standing[max(patterns, key=len)] if patterns else None


def _listed(text: str) -> list[str]:
    return [" ".join(item.split()) for item in text.split(",") if item.strip()]
