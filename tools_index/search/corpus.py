"""What is stored about a set of tools in order to search them."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tools_index.schemas import first_sentence
from tools_index.search.postings import Postings
from tools_index.search.terms import Vocabulary
from tools_index.search.text import phrase_key, spaced
from tools_index.search.vectors import VectorCache, Vectors
from tools_index.spec import Tool

ZONES = ("name", "term", "summary", "description", "field", "choice", "field description")
PASSAGE_KINDS = ("summary", "term", "field")
LONGEST_PHRASE = 4
FULL = 63  # a passage's value holds its kind above its strength, so strengths stop here

_TABLES = ("words", "terms", "labels", "passages")
_PLACE_PARAMETERS = ("country", "counterpart")
_UNKNOWN_STANDING = 0.7
# How well the first, the second and any later tool of a vocabulary entry serve its terms.
_BY_POSITION = (1.0, 0.85, 0.75)
_BY_FIELD = 0.7
_BY_MENTION = 0.9
_EMBEDDED_FIELDS = 120  # a statement's later lines are variants of its earlier ones


@dataclass(frozen=True)
class Corpus:
    names: list[str]
    traits: np.ndarray  # for each tool: standing, takes a symbol, takes a country, then the size of each zone
    places: list[str]  # keys of the countries that tools take
    words: Postings  # stem -> a bit for each zone that has it
    terms: Postings  # key of a vocabulary term -> strength
    labels: Postings  # key of a field, a choice or the end of a name -> strength
    passages: Postings  # the text of each vector -> kind and strength
    vectors: Vectors

    @classmethod
    def build(
        cls, tools: Sequence[Tool], vocabulary: Vocabulary, cache: VectorCache, with_all_terms: bool = False
    ) -> Corpus:
        """`with_all_terms` keeps the vectors of terms that no tool here has, for tools that are added at a start."""
        tables: dict[str, dict[str, dict[int, int]]] = {name: defaultdict(dict) for name in _TABLES}
        ties, stems = Ties(vocabulary, tools), vocabulary.reader.stems
        traits, places = [], set()
        for row, tool in enumerate(tools):
            terms = ties.of(tool)
            zones = [{stem for text in texts for stem in stems(text)} for texts in _zone_texts(tool, terms).values()]
            for bit, zone in enumerate(zones):
                for stem in sorted(zone):
                    tables["words"][stem][row] = tables["words"][stem].get(row, 0) | 1 << bit
            keyed = ((vocabulary.keys[term], strength) for term, strength in terms.items() if term in vocabulary.keys)
            labelled = ((phrase_key(stems(spaced(label))), strength) for label, strength in _labels(tool))
            for table, entries in (("terms", keyed), ("labels", labelled)):
                for key, strength in entries:
                    if key and key.count(" ") < LONGEST_PHRASE:
                        tables[table][key][row] = max(tables[table][key].get(row, 0), round(strength * FULL))
            for kind, text, strength in _passages(tool, terms):
                tables["passages"][text].setdefault(row, PASSAGE_KINDS.index(kind) << 6 | round(strength * FULL))
            countries = _countries(tool)
            places |= {phrase_key(stems(spaced(country))) for country in countries if len(country) > 3}
            standing = vocabulary.standing_of(tool.name)
            takes = ["symbol" in tool.parameters, any(name in tool.parameters for name in _PLACE_PARAMETERS)]
            traits.append([_UNKNOWN_STANDING if standing is None else standing, *takes, *map(len, zones)])
        for term in vocabulary.terms if with_all_terms else ():
            tables["passages"].setdefault(term, {})
        texts = list(tables["passages"])
        return cls(
            names=[tool.name for tool in tools],
            traits=np.array(traits, dtype="<f4"),
            places=sorted(places - {""}),
            vectors=Vectors.of(cache.passages(texts), texts),
            **{name: Postings.of(table) for name, table in tables.items()},
        )

    @cached_property
    def rows(self) -> dict[str, int]:
        return {name: row for row, name in enumerate(self.names)}

    def to_members(self) -> dict[str, bytes]:
        members = {"corpus.json": json.dumps([self.names, self.places]).encode(), "traits": self.traits.tobytes()}
        for name in _TABLES:
            members |= getattr(self, name).to_members(name)
        return members | self.vectors.to_members()

    @classmethod
    def from_members(cls, members: Mapping[str, bytes]) -> Corpus:
        names, places = json.loads(members["corpus.json"])
        return cls(
            names=names,
            traits=np.frombuffer(members["traits"], dtype="<f4").reshape(len(names), -1),
            places=places,
            vectors=Vectors.from_members(members),
            **{name: Postings.from_members(members, name) for name in _TABLES},
        )


class Ties:
    """Ties the vocabulary's terms to tools: by name, by output field, or because a tool mentions one."""

    def __init__(self, vocabulary: Vocabulary, tools: Sequence[Tool]) -> None:
        self._vocabulary = vocabulary
        self._by_name: dict[str, dict[str, float]] = defaultdict(dict)
        self._by_field: dict[str, list[str]] = defaultdict(list)
        for term, lists in vocabulary.tools.items():
            for position, name in (entry for names in lists for entry in enumerate(names)):
                strength = _BY_POSITION[min(position, len(_BY_POSITION) - 1)]
                self._by_name[name][term] = max(self._by_name[name].get(term, 0), strength)
        for term, fields in vocabulary.fields.items():
            for field in fields:
                self._by_field[field].append(term)
        self._served = {term for tool in tools for term in self._by_name.get(tool.name, ())} | set(vocabulary.fields)

    def of(self, tool: Tool) -> dict[str, float]:
        terms = {term: _BY_FIELD for field in tool.outputs for term in self._by_field.get(field, ())}
        title = [self._vocabulary.reader.stems(text) for text in (spaced(tool.name), _summary(tool))]
        if tool.name not in self._by_name and self._vocabulary.standing_of(tool.name) is None:
            # A tool that the vocabulary has never heard of must be able to compete with those that it lists.
            said = {stem for stems in title for stem in stems}
            terms |= {
                term: _BY_MENTION for key, term in self._vocabulary.by_key.items() if said.issuperset(key.split())
            }
        for stems in title:
            for size in range(1, LONGEST_PHRASE + 1):
                for start in range(len(stems) - size + 1):
                    term = self._vocabulary.by_key.get(phrase_key(stems[start : start + size]))
                    if term and term not in self._served:
                        terms[term] = _BY_MENTION
        return terms | self._by_name.get(tool.name, {})


def _zone_texts(tool: Tool, terms: Mapping[str, float]) -> dict[str, list[str]]:
    outputs = tool.outputs.values()
    texts = (
        [spaced(tool.name)],
        list(terms),
        [_summary(tool)],
        [tool.description],
        [spaced(output.name) for output in outputs],
        [spaced(choice) for _, choice in choices(tool)],
        [first_sentence(output.description, 200) for output in outputs],
    )
    return dict(zip(ZONES, texts, strict=True))


def _labels(tool: Tool) -> Iterator[tuple[str, float]]:
    """The short names in a tool that a query may hold whole, each with its strength."""
    parts = tool.name.split(".")
    yield parts[-1], 1.0
    yield ".".join(parts[-2:]), 1.0
    yield from ((name, 0.8) for name in tool.outputs)
    yield from ((choice, 0.6) for name, choice in choices(tool) if name not in _PLACE_PARAMETERS)


def choices(tool: Tool) -> list[tuple[str, str]]:
    parameters = (parameter for provider in tool.providers for parameter in provider.parameters)
    return list(dict.fromkeys((p.name, choice) for p in parameters for choice in p.choices if isinstance(choice, str)))


def _countries(tool: Tool) -> list[str]:
    """Only a long list is surely one of countries; short ones hold regions and words such as "total"."""
    found = [choice for name, choice in choices(tool) if name == "country"]
    return found if len(found) > 40 and tool.name.startswith("economy.") else []


def _summary(tool: Tool) -> str:
    return first_sentence(tool.description, 200)


def _passages(tool: Tool, terms: Mapping[str, float]) -> Iterator[tuple[str, str, float]]:
    yield "summary", f"{spaced(tool.name)}: {tool.description[:200]}", 1.0
    yield from (("term", term, strength) for term, strength in terms.items())
    yield from (("field", spaced(name), 1.0) for name in list(tool.outputs)[:_EMBEDDED_FIELDS])
