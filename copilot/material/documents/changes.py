"""What changed between two texts: the paragraphs that were added, removed and reworded."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from typing import Literal

from copilot.errors import UsageError
from copilot.material.documents.parts import Passage

SAME_PARAGRAPH = 0.5  # the share of words, in order, that a reworded paragraph keeps
MAX_PARAGRAPHS = 5_000


@dataclass(frozen=True)
class Change:
    kind: Literal["added", "removed", "reworded"]
    before: Passage | None  # a whole paragraph, under the handle of its first passage
    after: Passage | None
    removed: tuple[str, ...] = ()  # of a reworded paragraph, the runs of words that went
    added: tuple[str, ...] = ()

    @property
    def size(self) -> int:
        """How many words changed, figures and years aside."""
        texts = [*self.removed, *self.added] or [passage.text for passage in (self.before, self.after) if passage]
        return sum(len(re.findall(r"[^\W\d]{2,}", text)) for text in texts)


def paragraphs(passages: Iterable[Passage]) -> list[Passage]:
    """Whole paragraphs of prose, also across a page break. A heading that is a sentence, as a risk's is, counts."""
    found: list[Passage] = []
    above: tuple[str, ...] = ()
    for passage in passages:
        new = [heading for heading in passage.headings if heading not in above and heading not in passage.text]
        found += [replace(passage, text=heading, table=None) for heading in new if len(heading.split()) > 7]
        above = passage.headings
        if passage.continues and found:
            found[-1] = replace(found[-1], text=f"{found[-1].text} {passage.text}")
        elif not passage.table:
            found.append(passage)
    return found


def changes(before: Iterable[Passage], after: Iterable[Passage]) -> list[Change]:
    """In the later text's order, and then what was removed. A paragraph that only moved has not changed."""
    from rapidfuzz import process
    from rapidfuzz.distance import Indel

    old, new = ({_words(p.text): p for p in paragraphs(passages)} for passages in (before, after))
    gone, come = [words for words in old if words not in new], [words for words in new if words not in old]
    if max(len(gone), len(come)) > MAX_PARAGRAPHS:
        raise UsageError(f"More than {MAX_PARAGRAPHS:,} paragraphs differ, which is the limit. Compare one item.")
    alike = process.cdist(come, gone, scorer=Indel.normalized_similarity, score_cutoff=SAME_PARAGRAPH)
    pairs: dict[int, int] = {}
    taken: set[int] = set()
    for row, column in sorted(zip(*alike.nonzero(), strict=True), key=lambda pair: -alike[pair]):
        if row not in pairs and column not in taken:
            pairs[row] = column
            taken.add(column)
    # A paragraph that was split or joined stands whole in the other text.
    old_text, new_text = (f" {' '.join(word for words in side for word in words)} " for side in (old, new))
    found = []
    for row, words in enumerate(come):
        if row in pairs:
            change = _reworded(old[gone[pairs[row]]], new[words])
            if f" {' '.join(words)} " not in old_text or f" {' '.join(gone[pairs[row]])} " not in new_text:
                found.append(change)
        elif f" {' '.join(words)} " not in old_text:
            found.append(Change("added", None, new[words]))
    left = (words for column, words in enumerate(gone) if column not in taken)
    return found + [Change("removed", old[words], None) for words in left if f" {' '.join(words)} " not in new_text]


def _words(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"\w+", text.lower()))


def _reworded(before: Passage, after: Passage) -> Change:
    old, new = before.text.split(), after.text.split()
    steps = SequenceMatcher(None, list(map(_words, old)), list(map(_words, new)), autojunk=False).get_opcodes()
    edits = [step for step in steps if step[0] != "equal"]
    removed = tuple(" ".join(old[start:end]) for _, start, end, _, _ in edits if end > start)
    added = tuple(" ".join(new[start:end]) for _, _, _, start, end in edits if end > start)
    return Change("reworded", before, after, removed, added)
