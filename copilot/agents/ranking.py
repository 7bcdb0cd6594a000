"""What a superlative ranks, which end it wants, and how many."""

import re
from dataclasses import dataclass

from copilot.agents import wording
from copilot.evidence.comparison import PLACES
from copilot.evidence.periods import COUNT, count_of
from copilot.evidence.vocabulary import Measure, Mention, measures

NTH = re.compile(rf"\b({'|'.join(PLACES[1:])}|2nd|3rd|4th|5th)[ -](?=\w+$)", re.IGNORECASE)
EVERY = 1000  # as a ranking's count
Span = tuple[int, int]


@dataclass(frozen=True)
class Ranking:
    measure: Measure
    highest: bool
    count: int = 1
    place: int = 1  # 2 for "the second largest"


def read_ranking(
    text: str, superlatives: dict[str, Span], chosen: list[Mention], hinted: list[Mention], peers: Span | None
) -> Ranking | None:
    kind, (start, end) = min(superlatives.items(), key=lambda item: item[1])
    if not (measure := _ranked(text, start, end, chosen, hinted, peers)):
        return None
    highest = {"highest": True, "lowest": False}.get(kind, (kind == "best") == (measure.better == "higher"))
    number = re.search(rf"(?i)\b{COUNT} $", text[:start]) or re.match(rf"(?i) {COUNT}\b(?!-)", text[end:])
    place = 1
    if (nth := NTH.search(text[:end])) and nth.end() == start:
        place = int(nth[1][0]) if nth[1][0].isdigit() else PLACES.index(nth[1].lower()) + 1
    return Ranking(measure, highest, count_of(number["count"]) if number else 1, place)


def _ranked(
    text: str, start: int, end: int, chosen: list[Mention], hinted: list[Mention], peers: Span | None
) -> Measure | None:
    by = [m for m in chosen if re.search(r"(?i)\b(by|in terms of)\W+$", text[: m.start])]
    beside = [m for m in hinted if m.measure.name != "price" and (0 <= m.start - end <= 1 or 0 <= start - m.end <= 5)]
    nearest = sorted(chosen, key=lambda m: m.start - end if m.start >= end else 2 * (start - m.end))
    of_size = re.match(r"(?i)larg|big|small|top|lead", text[start:]) and not wording.runs_on(text, end)
    of_peer = peers is not None and (0 <= peers[0] - end <= 30 and not any(end <= m.start < peers[0] for m in chosen))
    # In "whichever peer is the largest" nothing follows that it could be largest in.
    of_peer |= bool(of_size and peers and 0 <= start - peers[1] <= 30 and not any(m.start >= peers[1] for m in chosen))
    if by:
        return by[0].measure
    if beside and not any(0 <= m.start - end <= 12 for m in chosen):
        return beside[0].measure
    if of_peer or (of_size and not chosen):
        return measures()["market_cap"]
    return nearest[0].measure if nearest else None
