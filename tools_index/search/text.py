"""Text as the lexical search sees it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache

from py_rust_stemmers import SnowballStemmer

# P/E, R&D and 10-K are one word each. Possessives are dropped.
_WORD = re.compile(r"(?<!['’])(?:\b[^\W\d_]{1,2}[/&][^\W\d_]\b|\b\d{1,2}-[KQFkqf]\b|[^\W_]+)|(?<=['’])[^\W_]{3,}")
_JOINERS = str.maketrans("", "", "/&-")
_YEAR = re.compile(r"(fy)?(19|20)\d\d|fy\d\d")
_CAMEL = re.compile(r"(?<=[a-z]{2})(?=[A-Z][a-z])")


def split(text: str) -> list[str]:
    """The words as written."""
    return _WORD.findall(text)


def spaced(name: str) -> str:
    """A path, field or choice as prose: `NetIncomeLoss` and `net_income_loss` have three words each."""
    return re.sub(r"[._\s]+", " ", _CAMEL.sub(" ", name)).strip()


def phrase_key(stems: Iterable[str]) -> str:
    """The same for "revenue growth" and "growth in revenues"."""
    return " ".join(sorted(set(stems)))


class Reader:
    """Turns words into the stems by which they are matched."""

    def __init__(self, spellings: Mapping[str, str], filler: Iterable[str], unstemmed: Iterable[str]) -> None:
        self._spellings, self._filler, self._unstemmed = spellings, frozenset(filler), frozenset(unstemmed)
        self._stemmer = SnowballStemmer("english")
        self.stem = lru_cache(maxsize=50_000)(self._stem)

    def stems(self, text: str) -> list[str]:
        return [stem for word in split(text) if (stem := self.stem(word))]

    def _stem(self, word: str) -> str:
        """Empty for a word that says nothing about which data is wanted."""
        word = word.lower().translate(_JOINERS)
        word = self._spellings.get(word, word)
        if word in self._filler or _YEAR.fullmatch(word):
            return ""
        return word if word in self._unstemmed else self._stemmer.stem_word(word)
