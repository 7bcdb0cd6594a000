"""Code's own reading of a request: which measures, of whom, when. It also knows which words it could not explain."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from itertools import pairwise
from typing import Literal

from copilot.agents import wording
from copilot.evidence.comparison import PLACES
from copilot.evidence.findings import Entity
from copilot.evidence.operations import CHANGES, Operation
from copilot.evidence.periods import COUNT, When, blank, count_of, read_when
from copilot.evidence.vocabulary import Measure, Mention, measures, mentions, widened

WORD = re.compile(r"[^\W_][\w&\-]*")
NTH = re.compile(rf"\b({'|'.join(PLACES[1:])}|2nd|3rd|4th|5th)[ -](?=\w+$)", re.IGNORECASE)
EVERY = 1000  # as a ranking's count
SHARES_HELD = re.compile(r"(?<![\w.$])(\d[\d,]*(?:\.\d+)?) (?=(?:·+ )?shares)", re.IGNORECASE)


@dataclass(frozen=True)
class Ranking:
    measure: Measure
    highest: bool
    count: int = 1
    place: int = 1  # 2 for "the second largest"


@dataclass
class Need:
    text: str
    entities: list[Entity] = field(default_factory=list)
    measures: list[Measure] = field(default_factory=list)
    when: When = field(default_factory=When)
    operation: Operation = "value"
    ranking: Ranking | None = None  # among several companies, or for one company over time
    extreme: Literal["highest", "lowest"] | None = None  # a superlative, even of something unknown
    cues: set[str] = field(default_factory=set)  # the keys of [cues] in wording.toml that occur
    hinted: bool = False  # its measure is only suggested, as by "worth"
    hints: list[Measure] = field(default_factory=list)  # all that are suggested, even where none was taken
    firm: str = ""  # whose price target is asked for
    guessed: bool = False  # it names no measure, so a company's price is assumed
    shares_held: str | None = None  # "my 100 shares"
    unexplained: list[str] = field(default_factory=list)
    qualified: list[str] = field(default_factory=list)  # such as "cloud revenue": not the measure, but a part of it

    @property
    def is_analysis(self) -> bool:
        return bool(self.cues & {"analysis", "bear", "bull"}) and not self.measures

    @property
    def has_subject(self) -> bool:
        """Whether it says what is wanted in terms that code knows."""
        return bool(self.measures or self.ranking or self.is_analysis or "peers" in self.cues)

    @property
    def refers(self) -> bool:
        """Whether it points back to something, as "its" does."""
        return bool(wording.pattern("pronoun").search(self.text))

    @property
    def of_company(self) -> bool:
        return self.has_subject and (not self.measures or any(measure.of_company for measure in self.measures))


def entity_pattern(entity: Entity) -> re.Pattern[str]:
    names = sorted(filter(None, {entity.name, *entity.aliases}), key=len, reverse=True)
    spellings = [*(f"(?i:{re.escape(name)})" for name in names), *filter(None, [re.escape(entity.symbol)])]
    return re.compile(rf"(?<![\w&/])\$?(?:{'|'.join(spellings)})(?:['’]s?)?(?![\w&/])")


def read_need(text: str, companies: Sequence[Entity], today: date) -> Need:
    """Raises ValueError where the text holds a date that does not exist."""
    need, text, placed = Need(text), wording.reworded(text), []
    need.firm, rest = _firm(text)
    for entity in sorted(companies, key=lambda entity: -len(entity.name)):
        for found in entity_pattern(entity).finditer(rest):
            placed.append((found.start(), entity))
            rest = blank(rest, *found.span())
    need.entities = list(dict.fromkeys(entity for _, entity in sorted(placed, key=lambda pair: pair[0])))
    if held := SHARES_HELD.search(rest):
        need.shares_held, rest = held[1], blank(rest, *held.span(1))
    named = widened(rest, mentions(rest))
    rest = _without(rest, named)
    hinted = mentions(rest, hints=True)
    # "10-year" is a maturity where Treasuries are the subject, and else a stretch of time.
    rates = bool(re.search(r"(?i)\b(treasur|yield|t-bill)", text)) and not need.entities
    maturities = [hint for hint in hinted if not hint.measure.of_company]
    hinted = [hint for hint in hinted if hint.measure.of_company]
    if rates and maturities:
        named = sorted(named + maturities, key=lambda mention: mention.start)
        rest = re.sub(r"(?i)treasur\w+|yields?", lambda found: "·" * len(found[0]), _without(rest, maturities))
    need.when, rest = read_when(rest, today)
    cues, rest = _take(rest, "cues")
    operations, rest = _take(rest, "operations")
    superlatives, rest = _take(rest, "superlatives")
    need.cues, need.hints = set(cues), [hint.measure for hint in hinted]
    rest = _without(rest, hinted)
    for _, end in superlatives.values():
        rest = blank(rest, *nth.span()) if (nth := NTH.search(text[:end])) else rest
    need.unexplained = [word for word in WORD.findall(re.sub(r"['’]\w*", "", rest)) if not _is_filler(word)]
    # In "open interest" or "high yield" the first word is part of another term.
    hinted = [hint for hint in hinted if hint.measure.name == "price" or not _runs_on(rest, hint.end)]
    need.qualified = [phrase for mention in named if (phrase := _qualified(text, rest, mention))]
    chosen = _divided(text, named) or named or ([] if need.unexplained else _strongest(hinted, need))
    need.measures = list({mention.measure.name: mention.measure for mention in chosen}.values())
    need.hinted = bool(chosen) and not named
    need.operation = _operation(list(operations), need)
    if superlatives and operations and not (chosen or need.unexplained or "peers" in cues):
        chosen = [Mention(0, 0, measures()["price"])]  # "its largest drop" is one in price
    if superlatives:
        need.extreme = "highest" if superlatives.keys() & {"highest", "best"} else "lowest"
        need.ranking = _ranking(text, superlatives, chosen, hinted, cues.get("peers"))
    if "order" in cues and chosen:
        highest = need.ranking.highest if need.ranking else True
        need.ranking = Ranking(
            chosen[0].measure, highest, need.ranking.count if need.ranking and "top" in text else EVERY
        )
    if not need.has_subject and not need.unexplained and need.entities and (operations or "chart" in cues):
        need.measures, need.guessed = [measures()["price"]], True
    return need


def _firm(text: str) -> tuple[str, str]:
    found = wording.pattern("firm").search(text)
    if not found or not found.lastgroup:
        return "", text
    start, end = found.span(found.lastgroup)
    while " " in text[start:end] and _is_filler(first := text[start:end].split()[0]):
        start += len(first) + 1
    name = text[start:end]
    return (
        ("", text)
        if _is_filler(name) or read_when(f"{name} 1", date.max)[0].points
        else (name, blank(text, start, end))
    )


def _without(text: str, found: Sequence[Mention]) -> str:
    for mention in found:
        text = blank(text, mention.start, mention.end)
    return text


def _take(text: str, table: str) -> tuple[dict[str, tuple[int, int]], str]:
    """Where each kind of phrase in the table first stands, and the text without them."""
    places: dict[str, tuple[int, int]] = {}
    for name, pattern in wording.phrases(table).items():
        for found in pattern.finditer(text):
            places.setdefault(name, found.span())
            text = blank(text, *found.span())
    return places, text


def _is_filler(word: str) -> bool:
    return word.lower() in wording.words("filler") or bool(re.fullmatch(rf"(?i){COUNT}", word))


def _runs_on(text: str, position: int) -> bool:
    following = re.match(r" ([a-z]+)", text[position:])
    return bool(following and not _is_filler(following[1]))


def _strongest(hinted: list[Mention], need: Need) -> list[Mention]:
    """One hint is enough; "stock" and "price" are in too many questions to beat any other."""
    if need.cues & {"analysis", "bear", "bull"}:
        return []
    return sorted(hinted, key=lambda mention: mention.measure.name == "price")[:1]


def _qualified(text: str, rest: str, mention: Mention) -> str | None:
    before = re.search(r"([\w&\-]+) $", rest[: mention.start])
    after = re.match(
        r" (?:(?:from|by|per|excluding|without|ex|in(?= [A-Z][a-z])) (?:its |the )?)?([\w&\-]+)", rest[mention.end :]
    )
    if mention.measure.unit == "text":
        return None
    if before and not _is_filler(before[1]):
        return text[before.start() : mention.end]
    return text[mention.start : mention.end + after.end()] if after and not _is_filler(after[1]) else None


def _divided(text: str, named: list[Mention]) -> list[Mention]:
    """One measure as a share or multiple of another becomes a measure of its own."""
    for first, second in pairwise(named):
        between = text[first.end : second.start]
        share = wording.pattern("share_of").search(between)
        if wording.pattern("part_of").search(text[: first.start]):
            first, second, share = second, first, wording.pattern("part_of").search(text)
        comparing = re.search(r"(?i)\bcompar", text) and "to" in between.split()
        if share or (wording.pattern("divided_by").search(between) and not comparing):
            above, below = first.measure, second.measure
            ratio = Measure(
                name=f"{above.name}_over_{below.name}",
                label=f"{above.label} {'as a share of' if share else 'divided by'} {below.label}",
                unit="fraction" if share else above.unit if below.unit == "count" else "ratio",
                formulas=[f"{above.name} / {below.name}"],
            )
            return [Mention(first.start, second.end, ratio), *(m for m in named if m not in (first, second))]
    return []


def _operation(found: list[str], need: Need) -> Operation:
    operation: Operation = found[0] if found else "value"  # type: ignore[assignment]
    stretch = need.when.span or (need.when.count or 0) > 1
    if operation == "value" and "why" in need.cues:
        operation = "change"
    if operation == "value" and "difference" in need.cues and len(need.when.points) == 2 and len(need.entities) < 2:
        operation = "change"
    if operation == "change" and "each" in need.cues:
        return "each_change"
    if operation == "change" and need.cues & {"amount", "difference"} and not re.search(r"(?i)percent|%", need.text):
        return "difference"
    if (
        operation == "value"
        and stretch
        and ("combined" in need.cues or re.search(r"(?i)\btotal\b.*\bover\b", need.text))
    ):
        return "total"
    if operation == "value" and need.cues & {"each", "chart"} and (stretch or not need.when.points):
        return "history"
    return "history" if "chart" in need.cues and operation not in CHANGES else operation


def _ranking(
    text: str,
    superlatives: dict[str, tuple[int, int]],
    chosen: list[Mention],
    hinted: list[Mention],
    peers: tuple[int, int] | None,
) -> Ranking | None:
    kind, (start, end) = min(superlatives.items(), key=lambda item: item[1])
    by = [m for m in chosen if re.search(r"(?i)\b(by|in terms of)\W+$", text[: m.start])]
    beside = [m for m in hinted if m.measure.name != "price" and (0 <= m.start - end <= 1 or 0 <= start - m.end <= 5)]
    nearest = sorted(chosen, key=lambda m: m.start - end if m.start >= end else 2 * (start - m.end))
    of_size = re.match(r"(?i)larg|big|small|top|lead", text[start:]) is not None
    of_size = of_size and not _runs_on(text, end)
    of_peer = peers is not None and (0 <= peers[0] - end <= 30 and not any(end <= m.start < peers[0] for m in chosen))
    if by:
        measure = by[0].measure
    elif beside and not any(0 <= m.start - end <= 12 for m in chosen):
        measure = beside[0].measure
    elif of_peer or (of_size and not chosen):
        measure = measures()["market_cap"]
    elif nearest:
        measure = nearest[0].measure
    else:
        return None
    highest = {"highest": True, "lowest": False}.get(kind, (kind == "best") == (measure.better == "higher"))
    number = re.search(rf"(?i)\b{COUNT} $", text[:start]) or re.match(rf"(?i) {COUNT}\b(?!-)", text[end:])
    nth = NTH.search(text[:end])
    place = (
        1
        if not nth or nth.end() != start
        else int(nth[1][0])
        if nth[1][0].isdigit()
        else PLACES.index(nth[1].lower()) + 1
    )
    return Ranking(measure, highest, count_of(number["count"]) if number else 1, place)
