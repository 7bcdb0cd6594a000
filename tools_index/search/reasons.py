"""Why a tool matched, in words: which term, which field, which choice."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from tools_index.search.corpus import PASSAGE_KINDS, ZONES, Corpus, choices
from tools_index.search.evidence import Scale
from tools_index.search.postings import Postings
from tools_index.search.query import Query
from tools_index.search.terms import Vocabulary
from tools_index.search.text import phrase_key, spaced
from tools_index.spec import Tool

_MOST = 4
_CLOSE = 0.3
_WHERE = {
    "name": "the name",
    "term": "its analysts' terms",
    "summary": "the description",
    "description": "the description",
    "field": "a field's name",
    "choice": "a parameter's choices",
    "field description": "a field's description",
}


def explain(
    corpora: Sequence[Corpus],
    vocabulary: Vocabulary,
    query: Query,
    vector: np.ndarray,
    scale: Scale,
    tools: Sequence[Tool],
) -> list[tuple[str, ...]]:
    """For each tool, the strongest reasons first."""
    closest: dict[str, str] = {}
    reasons = []
    for tool in tools:
        corpus = next(corpus for corpus in corpora if tool.name in corpus.rows)
        found = list(_lexical(corpus, vocabulary, query, tool))
        if not found:
            closest = closest or _closest(corpora, vector, scale)
            found = [closest[tool.name]] if tool.name in closest else []
        reasons.append(tuple(found[:_MOST]))
    return reasons


def _lexical(corpus: Corpus, vocabulary: Vocabulary, query: Query, tool: Tool) -> Iterator[str]:
    row = corpus.rows[tool.name]
    in_terms: set[str] = set()
    for key in _held(corpus.terms, query.terms, row):
        if not in_terms.issuperset(key.split()):
            in_terms.update(key.split())
            yield f'term "{vocabulary.by_key[key]}"' + _field_of(vocabulary, vocabulary.by_key[key], tool)
    in_labels: set[str] = set()
    for key in _held(corpus.labels, query.phrases, row):
        if not in_labels.issuperset(key.split()) and (label := _label(vocabulary, tool, key)):
            in_labels.update(key.split())
            yield label
    places: dict[str, list[str]] = {}
    for stem, word in query.written.items():
        if stem not in in_terms | in_labels and word not in query.names:
            tools, zones = corpus.words.get(stem)
            for bits in zones[tools == row].tolist():
                zone = next(zone for bit, zone in enumerate(ZONES) if bits >> bit & 1)
                places.setdefault(_WHERE[zone], []).append(f'"{word}"')
    yield from (f"{', '.join(words)} in {place}" for place, words in places.items())


def _held(postings: Postings, keys: Iterable[str], row: int) -> list[str]:
    """Those of the keys that the tool has, the longest first."""
    found = (key for key in keys if key in postings and row in postings.get(key)[0])
    return sorted(found, key=lambda key: (-key.count(" "), key))


def _field_of(vocabulary: Vocabulary, term: str, tool: Tool) -> str:
    return next((f" (field {field})" for field in vocabulary.fields.get(term, ()) if field in tool.outputs), "")


def _label(vocabulary: Vocabulary, tool: Tool, key: str) -> str | None:
    starts = [stem[:2] for stem in key.split()]

    def matches(text: str) -> bool:
        # Stemming hundreds of labels takes milliseconds, and the stems' first letters rule most of them out.
        if not all(start in text.lower() for start in starts):
            return False
        return phrase_key(vocabulary.reader.stems(spaced(text))) == key

    for provider in tool.providers:
        for output in provider.outputs:
            if matches(output.name):
                return f"field {output.name}"
    return next((f"choice {name}={choice}" for name, choice in choices(tool) if matches(choice)), None)


def _closest(corpora: Sequence[Corpus], vector: np.ndarray, scale: Scale) -> dict[str, str]:
    closest: dict[str, str] = {}
    for corpus in corpora:
        rows, similarities = corpus.vectors.nearest(vector, 100)
        rows = rows[scale.apply(vector, similarities) > _CLOSE]
        for owner, tool, value in zip(*corpus.passages.gather(rows), strict=True):
            kind = PASSAGE_KINDS[value >> 6]
            what = "the description" if kind == "summary" else f'{kind} "{corpus.passages.keys[rows[owner]]}"'
            closest.setdefault(corpus.names[tool], f"close in meaning to {what}")
    return closest
