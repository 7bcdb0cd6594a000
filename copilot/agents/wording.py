"""The tables of wording.toml, compiled."""

import re
import tomllib
from functools import cache
from importlib.resources import files
from typing import Any

from copilot.evidence.vocabulary import phrase_pattern


@cache
def _tables() -> dict[str, Any]:
    return tomllib.loads(files("copilot.agents").joinpath("wording.toml").read_text(encoding="utf-8"))


@cache
def phrases(table: str) -> dict[str, re.Pattern[str]]:
    return {name: phrase_pattern(entries) for name, entries in _tables()[table].items()}


@cache
def pattern(name: str) -> re.Pattern[str]:
    return re.compile(_tables()["patterns"][name], 0 if name == "clause_break" else re.IGNORECASE)


def reworded(text: str) -> str:
    for turn, plain in _tables()["rewordings"].items():
        text = re.sub(turn, plain, text, flags=re.IGNORECASE)
    return text


@cache
def words(name: str) -> frozenset[str]:
    return frozenset(_tables()["words"][name].split())
