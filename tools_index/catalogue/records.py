"""Stored tools, parsed only when they are looked at: a question needs a dozen of the thousand."""

from __future__ import annotations

import json
import zlib
from collections.abc import Iterator, Mapping, MutableMapping
from typing import Any

from tools_index.spec import Output, Parameter, Provider, Tool


def pack(record: dict[str, Any]) -> bytes:
    return zlib.compress(json.dumps(record, sort_keys=True).encode())


def parse_tool(record: dict[str, Any]) -> Tool:
    providers = tuple(
        Provider(
            name=provider["name"],
            parameters=tuple(Parameter(**p | {"choices": tuple(p["choices"])}) for p in provider["parameters"]),
            outputs=tuple(Output(**output) for output in provider["outputs"]),
            keys=tuple(provider["keys"]),
            route=provider["route"],
        )
        for provider in record["providers"]
    )
    return Tool(record["name"], record["description"], record["kind"], providers, record["example"])


class Catalogue(MutableMapping[str, Tool]):
    """Tools by name."""

    def __init__(self, packed: Mapping[str, bytes]) -> None:
        self._entries: dict[str, bytes | Tool] = dict(packed)

    def __getitem__(self, name: str) -> Tool:
        entry = self._entries[name]
        if isinstance(entry, bytes):
            entry = self._entries[name] = parse_tool(json.loads(zlib.decompress(entry)))
        return entry

    def __setitem__(self, name: str, tool: Tool) -> None:
        self._entries[name] = tool

    def __delitem__(self, name: str) -> None:
        del self._entries[name]

    def __contains__(self, name: object) -> bool:
        return name in self._entries

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def parsed(self) -> dict[str, Tool]:
        """The tools that have been read or put in, which may differ from the stored ones."""
        return {name: entry for name, entry in self._entries.items() if isinstance(entry, Tool)}
