"""Brokers' layouts and the usual headers of a portfolio, as `layouts.toml` lists them."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from typing import Any


@dataclass(frozen=True)
class Layout:
    name: str = ""
    kind: str = ""
    headers: list[str] = field(default_factory=list)
    section: str = ""
    dates: str = ""
    action: str = ""
    columns: dict[str, str] = field(default_factory=dict)
    only: dict[str, str] = field(default_factory=dict)
    summary: dict[str, str] = field(default_factory=dict)


@cache
def vocabulary() -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath("layouts.toml").read_text(encoding="utf-8"))


def key(header: str) -> str:
    return re.sub(r"[\W_]+", "", header.casefold())


def keys(header: str) -> set[str]:
    """ "Qty (Quantity)" goes by its whole text and by "Qty". "Value (%)" is no value."""
    return set() if "%" in header else {key(header), key(re.sub(r"\(.*\)|\[.*\]|\b(USD|EUR|GBP)$", "", header))}


@cache
def _known() -> frozenset[str]:
    return frozenset(key(header) for headers in vocabulary()["columns"].values() for header in headers)


def known_headers(cells: Iterable[str]) -> int:
    return sum(bool(keys(cell) & _known()) for cell in cells)


def layout_of(headers: Iterable[str], section: str = "") -> Layout | None:
    found = {name for header in headers for name in keys(header)}
    for layout in (Layout(**entry) for entry in vocabulary()["layouts"]):
        if key(layout.section) == key(section) and found >= set(map(key, layout.headers)):
            return layout
    return None
