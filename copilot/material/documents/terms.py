"""The analyst's terms and the main statements, from terms.toml."""

from __future__ import annotations

import re
import tomllib
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

from copilot.material.documents.parts import Table
from copilot.material.passages import stems, words_of


class Expansion(NamedTuple):
    synonyms: dict[str, list[str]]  # a word of the query -> what filings call the thing that it names
    statements: list[str]  # where those things stand; the statements that the query itself names come first

    @property
    def phrases(self) -> list[str]:
        return list(dict.fromkeys(phrase for phrases in self.synonyms.values() for phrase in phrases))


@cache
def _data() -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath("terms.toml").read_text(encoding="utf-8"))


def statement_of(table: Table) -> str:
    labels = [row.label for row in table.rows]
    title = table.title.replace(" ", "")  # PDFs put spaces inside words
    for name, signs in _data()["statements"].items():
        titled = re.search(signs["title"].replace(" ", ""), title + table.corner.replace(" ", ""), re.IGNORECASE)
        if titled and all(any(re.search(row, label, re.IGNORECASE) for label in labels) for row in signs["rows"]):
            return name
    return ""


def expand(query: str) -> Expansion:
    words = words_of(query)
    stemmed = stems(query)
    synonyms: dict[str, list[str]] = {}
    statements: list[str] = []
    for term in _data()["terms"].values():
        for said in map(stems, term["says"]):
            for start in (place for place in range(len(stemmed)) if stemmed[place : place + len(said)] == said):
                statements += term.get("in", [])
                for word in words[start : start + len(said)]:
                    synonyms.setdefault(word, []).extend(term.get("finds", []))
    return Expansion(synonyms, list(dict.fromkeys(statements)))
