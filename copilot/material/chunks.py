"""Cutting prose into sentences and short chunks. Pieces are spans, so each stands in its text letter for letter."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import pairwise

Span = tuple[int, int]

CHUNK_WORDS = 110  # a small model reads about twenty tokens a second
CHARACTERS_PER_WORD = 10  # bounds a piece of text that has few spaces, or none
ABBREVIATIONS = frozenset(
    {"mr", "mrs", "ms", "dr", "prof", "st", "no", "nos", "vs", "inc", "corp", "co", "ltd", "approx", "fig", "sec"}
    | {"jan", "feb", "mar", "apr", "jun", "jul", "aug", "sep", "sept", "oct", "nov", "dec"}
)

_BREAK = re.compile(
    r"""(?P<stop>[.!?])["'”’)\]]*\s+(?=[^\sa-z])  # a sentence's end
    | [。！？]
    | \n[ \t]*\n                                  # a paragraph's
    | \n(?=[ \t]*(?:[-*•|]|\d+[.)]\s))            # before an item of a list or a row of a table
    """,
    re.VERBOSE,
)
_LAST_WORD = re.compile(r"\w*$")


def size(text: str) -> int:
    return max(len(text.split()), len(text) // CHARACTERS_PER_WORD)


def sentences(text: str, max_words: int = CHUNK_WORDS) -> list[Span]:
    """Sentences; one of more than `max_words` is cut at line ends, clauses or, failing those, words."""
    cuts = [0, *(match.end() for match in _BREAK.finditer(text) if not _abbreviated(text, match)), len(text)]
    return [piece for span in pairwise(cuts) for piece in _fit(text, span, max(max_words, 1))]


def chunk_spans(text: str) -> list[Span]:
    """Runs of whole sentences, of like size, so that no scrap is left at the end."""
    total = size(text)
    target = total / (total // CHUNK_WORDS + 1)
    chunks: list[Span] = []
    words = 0
    for start, end in sentences(text):
        more = size(text[start:end])
        if chunks and words < target and words + more <= CHUNK_WORDS + 10:
            chunks[-1], words = (chunks[-1][0], end), words + more
        else:
            chunks.append((start, end))
            words = more
    return chunks


def _abbreviated(text: str, match: re.Match[str]) -> bool:
    if match["stop"] != "." or "\n\n" in match[0]:
        return False
    before = text[max(match.start() - 12, 0) : match.start()]
    word = _LAST_WORD.findall(before)[0]
    numbers_an_item = word.isdigit() and len(word) < 3 and before.rpartition("\n")[2].strip() == word
    return numbers_an_item or word.lower() in ABBREVIATIONS or (len(word) == 1 and word.isalpha())


def _fit(text: str, span: Span, max_words: int) -> Iterator[Span]:
    start, end = span
    room = max_words * CHARACTERS_PER_WORD
    while start < end:
        piece = text[start : min(end, start + room)]
        words = list(re.finditer(r"\S+", piece))
        if len(words) > max_words or start + room < end:
            piece = piece[: words[max_words].start()] if len(words) > max_words else piece
            places = (piece.rfind(mark) + 1 for mark in ("\n", "; ", ", ", " "))
            piece = piece[: next((place for place in places if place > len(piece) / 2), len(piece))]
        if piece.strip():
            yield start + len(piece) - len(piece.lstrip()), start + len(piece.rstrip())
        start += len(piece)
