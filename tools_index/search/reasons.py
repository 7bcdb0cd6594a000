"""Why a tool matched, in words: which term, which field, which choice."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from tools_index.search.corpus import PASSAGE_KINDS, ZONES, Corpus, choices
from tools_index.search.evidence import Scale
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
    """For each tool, the strongest reasons first. Each word of the query is accounted for once."""
    closest: dict[str, str] = {}
    reasons = []
    for tool in tools:
        corpus = next(corpus for corpus in corpora if tool.name in corpus.rows)
        found = list(_lexical(corpus, vocabulary, query, tool))
        if not found:
            closest = closest or _closest(corpora, vector, scale)
            found = [closest.get(tool.name, "nothing in particular")]
        reasons.append(tuple(found[:_MOST]))
    return reasons


def _lexical(corpus: Corpus, vocabulary: Vocabulary, query: Query, tool: Tool) -> Iterator[str]:
    row, left = corpus.rows[tool.name], set(query.shares)

    def held(keys: set[str], table: str) -> list[str]:
        postings = getattr(corpus, table)
        found = (key for key in keys if key in postings and row in postings.get(key)[0])
        return sorted(found, key=lambda key: (-key.count(" "), key))

    for key in held(set(query.terms), "terms"):
        if left.intersection(key.split()):
            left.difference_update(key.split())
            term = vocabulary.by_key[key]
            fields = [field for field in vocabulary.fields.get(term, ()) if field in tool.outputs]
            yield f'term "{term}"' + (f" (field {fields[0]})" if fields else "")
    unexplained = set(query.shares)
    for key in held(query.phrases, "labels"):
        if unexplained.intersection(key.split()) and (label := _label(vocabulary, tool, key)):
            unexplained.difference_update(key.split())
            left.difference_update(key.split())
            yield label
    places: dict[str, list[str]] = {}
    for stem in (stem for stem in query.shares if stem in left and query.written[stem] not in query.names):
        tools, zones = corpus.words.get(stem)
        for bits in zones[tools == row].tolist():
            zone = next(zone for bit, zone in enumerate(ZONES) if bits >> bit & 1)
            places.setdefault(_WHERE[zone], []).append(f'"{query.written[stem]}"')
    yield from (f"{', '.join(words)} in {place}" for place, words in places.items())


def _label(vocabulary: Vocabulary, tool: Tool, key: str) -> str | None:
    labels = [(name, f"field {name}") for name in tool.outputs]
    labels += [(choice, f"choice {name}={choice}") for name, choice in choices(tool)]
    # Stemming hundreds of labels takes milliseconds; a stem's first letters rule most of them out.
    start = key.split()[0][:3]
    likely = (label for label in labels if start in label[0].lower())
    return next((said for text, said in likely if phrase_key(vocabulary.reader.stems(spaced(text))) == key), None)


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
