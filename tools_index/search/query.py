"""Keywords, read: which words say what data is wanted, and which only say whose or where."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations, groupby

from tools_index.search.corpus import LONGEST_PHRASE, ZONES, Corpus
from tools_index.search.terms import Vocabulary
from tools_index.search.text import phrase_key, split

_MAX_WORDS = 60
_REACH = 5  # the words of a phrase lie within this many of each other
_TITLE = sum(1 << ZONES.index(zone) for zone in ("name", "term", "summary"))
# What a word counts for, beside its rarity.
_NAME, _PLACE, _UNKNOWN = 0.1, 0.3, 0.6


@dataclass
class Query:
    text: str = ""  # what is embedded: the keywords without names
    shares: dict[str, float] = field(default_factory=dict)  # stem -> its part of the whole, by rarity
    written: dict[str, str] = field(default_factory=dict)  # stem -> the word as given
    phrases: set[str] = field(default_factory=set)  # keys of all groups of nearby words
    terms: dict[str, bool] = field(default_factory=dict)  # key of a term -> whether no longer term holds it
    names: list[str] = field(default_factory=list)
    has_place: bool = False
    lacking: float = 0.0  # the part that asks for data that no installed tool has


class QueryReader:
    def __init__(self, vocabulary: Vocabulary, corpora: Sequence[Corpus]) -> None:
        self._stem, self._corpora = vocabulary.reader.stem, corpora
        self._terms = set(vocabulary.keys.values())
        self._places = {phrase_key(vocabulary.reader.stems(place)) for place in vocabulary.places}
        self._places.update(*(corpus.places for corpus in corpora))
        self._tools = sum(len(corpus.names) for corpus in corpora)

    def read(self, keywords: Sequence[str]) -> Query:
        query, weights, texts = Query(), dict[str, float](), []
        for keyword in keywords:
            words = split(keyword)[:_MAX_WORDS]
            stems = [self._stem(word) for word in words]
            places = self._place_positions(stems)
            names = self._name_positions(words, stems, places)
            query.names += [words[at] for at in sorted(names)]
            query.has_place |= bool(places)
            kept = [stem for at, stem in enumerate(stems) if stem and at not in names]
            query.phrases.update(phrase_key(kept[at] for at in group) for group in _groups(len(kept)))
            for at, stem in enumerate(stems):
                if stem:
                    weight = self._rarity(stem) * (_NAME if at in names else _PLACE if at in places else 1)
                    weights[stem] = max(weights.get(stem, 0), weight)
                    query.written.setdefault(stem, words[at])
            dropped = names | {at for at, word in enumerate(words) if word.isdigit() and not stems[at]}
            texts.append(" ".join(word for at, word in enumerate(words) if at not in dropped))
        query.text = ", ".join(filter(None, texts)) or ", ".join(keywords)
        query.shares = {stem: weight / sum(weights.values()) for stem, weight in weights.items()}
        found = {key: set(key.split()) for key in sorted(query.phrases & self._terms)}
        query.terms = {key: not any(stems < other for other in found.values()) for key, stems in found.items()}
        query.lacking = sum(query.shares[stem] for stem in sorted(self._lacking(query)))
        return query

    def _lacking(self, query: Query) -> set[str]:
        """Stems of the terms that no tool serves. "Current account balance" holds such a term only by accident."""
        longest = {key: set(key.split()) for key, is_longest in query.terms.items() if is_longest}
        served = {stem for key, stems in longest.items() if len(stems) > 1 and self._is_served(key) for stem in stems}
        unserved = (stems for key, stems in longest.items() if not self._is_served(key) and served.isdisjoint(stems))
        return {stem for stems in unserved for stem in stems}

    def _is_served(self, key: str) -> bool:
        return any(key in corpus.terms for corpus in self._corpora)

    def _rarity(self, stem: str) -> float:
        """BM25's inverse document frequency."""
        count = sum(len(corpus.words.get(stem)[0]) for corpus in self._corpora)
        # Capped, since in so small a collection the rarest words are accidents of wording.
        counted = max(count, self._tools / 100)
        return math.log(1 + (self._tools - counted + 0.5) / (counted + 0.5)) * (1 if count else _UNKNOWN)

    def _place_positions(self, stems: list[str]) -> set[int]:
        spans = (range(at, at + size) for size in (1, 2, 3) for at in range(len(stems) - size + 1))
        return {at for span in spans if phrase_key(stems[i] for i in span) in self._places for at in span}

    def _name_positions(self, words: list[str], stems: list[str], places: set[int]) -> set[int]:
        """Runs of capitalised words that are no term, no place and no tool's title: companies and tickers."""
        said = [at for at, stem in enumerate(stems) if stem]
        groups = ([said[at] for at in group] for group in _groups(len(said)))
        terms = [set(group) for group in groups if phrase_key(stems[at] for at in group) in self._terms]
        names: set[int] = set()
        for capitalised, group in groupby(said, lambda at: words[at][0].isupper() and at not in places):
            run = list(group)
            if not capitalised or self._is_title([stems[at] for at in run]):
                continue
            # Many a name holds a word of the trade. It is only a name where another term says what is wanted.
            wanted_elsewhere = any(term.isdisjoint(run) for term in terms)
            for at in run:
                kept = words[at].isupper() or any({at} < term <= set(run) for term in terms)
                if not any(at in term for term in terms) or (wanted_elsewhere and not kept):
                    names.add(at)
        return names if len(names) < len(said) else {at for at in names if not self._is_title([stems[at]])}

    def _is_title(self, stems: list[str]) -> bool:
        for corpus in self._corpora:
            having = [set(tools[zones & _TITLE > 0].tolist()) for tools, zones in map(corpus.words.get, stems)]
            if set.intersection(*having):
                return True
        return False


def _groups(count: int) -> Iterator[tuple[int, ...]]:
    """Every few positions that lie near each other."""
    for first in range(count):
        for size in range(LONGEST_PHRASE):
            for rest in combinations(range(first + 1, min(first + _REACH, count)), size):
                yield (first, *rest)
