"""The words that two texts share, and the few sentences of a passage that are worth quoting."""

import re

from copilot.material.chunks import sentences, size
from copilot.material.relevance import STOP_WORDS

QUOTED_WORDS = 45
LONGEST_SENTENCE = 80  # a longer one is cut


def words_of(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.lower())


def stems(text: str) -> list[str]:
    from py_rust_stemmers import SnowballStemmer

    return SnowballStemmer("english").stem_words(words_of(text))


def content_of(text: str) -> set[str]:
    """The stems of the words that say something."""
    return set(stems(" ".join(word for word in words_of(text) if word not in STOP_WORDS and len(word) > 1)))


def best_sentences(text: str, query: str, max_words: int = QUOTED_WORDS) -> str:
    """The sentence with most of the query's words, and as many neighbours as fit, exactly as they stand."""
    if not (spans := sentences(text, LONGEST_SENTENCE)):
        return ""
    wanted = content_of(query)
    merit = [len(wanted & content_of(text[start:end])) for start, end in spans]
    first = last = merit.index(max(merit))
    while wider := {
        row: (min(first, row), max(last, row))
        for row in (last + 1, first - 1)
        if 0 <= row < len(spans) and size(text[spans[min(first, row)][0] : spans[max(last, row)][1]]) <= max_words
    }:
        first, last = wider[max(wider, key=merit.__getitem__)]
    return text[spans[first][0] : spans[last][1]]
